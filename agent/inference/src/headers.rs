//! The headers of every request to a target, with its secrets.

use crate::{AwsCredentials, Error, Result, Target, sigv4};
use llmfleet_registry::{Provider, USUAL_AWS_REGION};
use std::collections::BTreeMap;
use url::Url;

pub(crate) struct Headers {
    lines: String,
    /// With the region to sign for.
    aws: Option<(AwsCredentials, String)>,
}

impl Headers {
    pub(crate) fn new(target: &Target, provider: &Provider, root: &Url) -> Result<Self> {
        let (remote, host) = (target.dialect.remote(), root.host_str().unwrap_or_default());
        let secrets = target.secrets();
        if root.scheme() != "https" && !secrets.is_empty() && Provider::at(host).is_some() {
            return Err(Error::Setup(format!("the key for {host} goes over https only")));
        }
        let usual = [
            ("user-agent", concat!("llmfleet/", env!("CARGO_PKG_VERSION"))),
            ("accept", "*/*"),
            ("content-type", "application/json"),
        ];
        let mut all: BTreeMap<String, String> = usual.map(|(name, value)| (name.into(), value.into())).into();
        all.extend(provider.headers.clone());
        all.extend(target.api_key.as_ref().map(|key| match &provider.key_header {
            Some(name) => (name.clone(), key.clone()),
            None => ("authorization".into(), format!("Bearer {key}")),
        }));
        let own =
            remote.iter().flat_map(|remote| remote.endpoint.headers.iter().chain(&remote.secret_headers));
        all.extend(own.map(|(name, value)| (name.to_ascii_lowercase(), value.clone())));
        let mut texts = all.iter().flat_map(|(name, value)| [name.as_str(), value]).chain(secrets);
        if texts.any(|text| text.contains(char::is_control)) {
            return Err(Error::BadKey);
        }
        let in_host = host.split('.').skip_while(|label| !label.starts_with("bedrock-runtime")).nth(1);
        let aws = remote.and_then(|remote| {
            let region = remote.endpoint.region.as_deref().or(in_host).unwrap_or(USUAL_AWS_REGION);
            Some((remote.aws.clone()?, region.to_owned()))
        });
        Ok(Self { lines: all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect(), aws })
    }

    /// The whole request. A signature expires, so this is done at the last moment.
    pub(crate) fn request(&self, opening: &str, url: &Url, body: &[u8]) -> Vec<u8> {
        let sign = |(credentials, region): &(_, String)| {
            sigv4::sign(credentials, region, url, body, jiff::Timestamp::now())
        };
        let signature = self.aws.as_ref().map(sign).unwrap_or_default();
        let length =
            if body.is_empty() { String::new() } else { format!("content-length: {}\r\n", body.len()) };
        [opening.as_bytes(), self.lines.as_bytes(), signature.as_bytes(), length.as_bytes(), b"\r\n", body]
            .concat()
    }
}
