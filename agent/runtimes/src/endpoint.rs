//! Servers that exist already, and their keys.

use crate::Error;
use llmfleet_common::Endpoint;
use llmfleet_inference::{Dialect, Target};

/// Reads the endpoint's key from this process's environment.
pub fn endpoint_target(endpoint: &Endpoint) -> Result<Target, Error> {
    Ok(Target {
        url: endpoint.url.trim_end_matches('/').to_owned(),
        dialect: Dialect::OpenAi,
        model: endpoint.model.clone(),
        api_key: api_key(endpoint, |variable| std::env::var(variable).ok())?,
        context: None,
    })
}

fn api_key(endpoint: &Endpoint, read: impl Fn(&str) -> Option<String>) -> Result<Option<String>, Error> {
    let Some(variable) = endpoint.key_variable() else { return Ok(None) };
    match read(variable).map(|key| key.trim().to_owned()) {
        Some(key) if !key.is_empty() => Ok(Some(key)),
        _ => Err(Error::MissingKey { variable: variable.to_owned(), url: endpoint.url.clone() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_for(url: &str, key_env: Option<&str>) -> Result<Option<String>, Error> {
        let endpoint = Endpoint { url: url.into(), key_env: key_env.map(Into::into), ..Endpoint::default() };
        api_key(&endpoint, |variable| match variable {
            "OPENAI_API_KEY" => Some("openai".into()),
            "OWN_KEY" => Some("own\r\n".into()),
            "BLANK_KEY" => Some(" ".into()),
            _ => None,
        })
    }

    #[test]
    fn the_openai_key_goes_to_openai_alone() {
        assert_eq!(key_for("https://API.openai.com/v1", None).unwrap().as_deref(), Some("openai"));
        for other in [
            "http://api.openai.com/v1",
            "https://api.openai.com.example.org/v1",
            "https://api.openai.com@example.org/v1",
            "https://example.org/api.openai.com",
            "http://localhost:8080/v1",
        ] {
            assert_eq!(key_for(other, None).unwrap(), None, "{other}");
        }
    }

    #[test]
    fn a_named_variable_wins_and_must_hold_a_key() {
        assert_eq!(key_for("https://api.openai.com/v1", Some("OWN_KEY")).unwrap().as_deref(), Some("own"));
        for variable in ["UNSET_KEY", "BLANK_KEY"] {
            let error = key_for("https://api.openai.com/v1", Some(variable)).unwrap_err();
            assert!(error.to_string().contains(variable), "{error}");
        }
    }
}
