//! The one line that lets a machine join.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use llmfleet_common::{PassKind, Sha256};
use std::{fmt, str::FromStr};

const PREFIX: &str = "llmf1-";
const CHECK_DIGITS: usize = 4;

/// It has no `Debug`, so that it reaches no log.
#[derive(Clone, PartialEq)]
pub struct Token {
    pub kind: PassKind,
    /// Each `host:port`. Any one that answers will do.
    pub addresses: Vec<String>,
    /// The fingerprint of the controller's CA.
    pub authority: Sha256,
    pub(crate) secret: [u8; 16],
}

impl Token {
    pub fn generate(kind: PassKind, addresses: Vec<String>, authority: Sha256) -> Self {
        let mut secret = [0; 16];
        aws_lc_rs::rand::fill(&mut secret).expect("the system has randomness");
        Self { kind, addresses, authority, secret }
    }

    /// What the controller keeps of it.
    pub fn id(&self) -> Sha256 {
        Sha256::of(self.secret)
    }
}

fn check_digits(body: &str) -> String {
    Sha256::of(body).as_str()[..CHECK_DIGITS].to_owned()
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = hex::decode(self.authority.as_str()).map_err(|_| fmt::Error)?;
        let kind = [u8::from(self.kind == PassKind::Operator)];
        let body = URL_SAFE_NO_PAD
            .encode([&kind[..], &self.secret, &authority, self.addresses.join(",").as_bytes()].concat());
        write!(formatter, "{PREFIX}{body}{}", check_digits(&body))
    }
}

impl FromStr for Token {
    type Err = &'static str;

    /// Forgives the line breaks and quotes that pasting adds.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text: String =
            text.chars().filter(|&letter| letter.is_ascii_graphic() && !"\"'\\".contains(letter)).collect();
        let rest = text
            .strip_prefix(PREFIX)
            .ok_or("that is not a token; `llmfleet fleet invite` on the controller prints one")?;
        let read = || {
            let (body, _) = rest
                .split_at_checked(rest.len().checked_sub(CHECK_DIGITS)?)
                .filter(|(body, check)| check_digits(body) == *check)?;
            let bytes = URL_SAFE_NO_PAD.decode(body).ok()?;
            let (kind, rest) = bytes.split_first()?;
            let (secret, rest) = rest.split_first_chunk()?;
            let (authority, addresses) = rest.split_at_checked(32)?;
            Some(Self {
                kind: if *kind == 1 { PassKind::Operator } else { PassKind::Agent },
                addresses: str::from_utf8(addresses).ok()?.split(',').map(str::to_owned).collect(),
                authority: hex::encode(authority).parse().ok()?,
                secret: *secret,
            })
        };
        read().ok_or("the token is cut short or mistyped; copy all of it again")
    }
}

/// `host` or `host:port`, as `host:port`.
pub fn check_address(text: &str) -> Result<String, String> {
    let text = text.trim();
    let bracketed = text.parse::<std::net::Ipv6Addr>().map_or(text.into(), |address| format!("[{address}]"));
    let authority = bracketed.parse::<tonic::codegen::http::uri::Authority>().ok().filter(|authority| {
        !authority.host().is_empty()
            && !text.contains([',', '@'])
            && (authority.port().is_some() || authority.host() == bracketed)
    });
    let authority =
        authority.ok_or_else(|| format!("`{text}` is not an address; write HOST or HOST:PORT"))?;
    Ok(format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(crate::DEFAULT_PORT)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_survives_pasting_and_no_other_change() {
        let addresses = vec!["studio.local:7411".into(), "[fd00::1]:7411".into()];
        let token =
            Token { secret: [7; 16], ..Token::generate(PassKind::Operator, addresses, Sha256::of("ca")) };
        let text = token.to_string();
        let pasted = format!("\u{feff}'{}\r\n  {}'\n", &text[..40], &text[40..]);
        assert!(pasted.parse() == Ok(token));
        for position in PREFIX.len()..text.len() {
            assert!(text[..position].parse::<Token>().is_err(), "cut at {position}");
            let other = if &text[position..=position] == "a" { "b" } else { "a" };
            let mistyped = format!("{}{other}{}", &text[..position], &text[position + 1..]);
            assert!(mistyped.parse::<Token>().is_err(), "changed at {position}");
        }
    }

    #[test]
    fn an_address_gets_the_default_port() {
        for (typed, full) in
            [("box", "box:7411"), ("10.0.0.2:99", "10.0.0.2:99"), ("fd00::1", "[fd00::1]:7411")]
        {
            assert_eq!(check_address(typed).as_deref(), Ok(full));
        }
        for wrong in ["", "http://box", "box:port", "box:99999", "a,b", ":7411"] {
            assert!(check_address(wrong).is_err(), "{wrong}");
        }
    }
}
