//! Servers that exist already, and their keys.

use crate::Error;
use llmfleet_common::Endpoint;
use llmfleet_inference::{AwsCredentials, Dialect, Remote, Target};

/// As a key's variable, it stands for AWS's three.
const AWS_KEY_ID: &str = "AWS_ACCESS_KEY_ID";
const AWS_BEARER_KEY: &str = "AWS_BEARER_TOKEN_BEDROCK";

/// Reads the endpoint's secrets from this process's environment.
pub fn endpoint_target(endpoint: &Endpoint) -> Result<Target, Error> {
    target_with(endpoint, |variable| std::env::var(variable).ok())
}

fn target_with(endpoint: &Endpoint, read: impl Fn(&str) -> Option<String>) -> Result<Target, Error> {
    let find = |variable: &str| read(variable).map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
    let need = |variable: &str| {
        find(variable)
            .ok_or_else(|| Error::MissingKey { variable: variable.to_owned(), url: endpoint.url.clone() })
    };
    let mut remote = Remote { endpoint: endpoint.clone(), ..Remote::default() };
    for (header, variable) in &endpoint.header_env {
        remote.secret_headers.insert(header.clone(), need(variable)?);
    }
    let signs = match endpoint.key_variable() {
        Some(AWS_BEARER_KEY) => find(AWS_BEARER_KEY).is_none() && find(AWS_KEY_ID).is_some(),
        variable => variable == Some(AWS_KEY_ID),
    };
    if signs {
        remote.aws = Some(AwsCredentials {
            access_key_id: need(AWS_KEY_ID)?,
            secret: need("AWS_SECRET_ACCESS_KEY")?,
            session_token: find("AWS_SESSION_TOKEN"),
        });
    }
    Ok(Target {
        url: endpoint.url.trim_end_matches('/').to_owned(),
        model: endpoint.model.clone(),
        api_key: endpoint.key_variable().filter(|_| !signs).map(need).transpose()?,
        dialect: Dialect::Remote(remote.into()),
        context: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target_for(url: &str, key_env: Option<&str>) -> Result<Target, Error> {
        let endpoint = Endpoint { url: url.into(), key_env: key_env.map(Into::into), ..Endpoint::default() };
        target_with(&endpoint, |variable| match variable {
            "OPENAI_API_KEY" => Some("openai".into()),
            "OWN_KEY" => Some("own\r\n".into()),
            "BLANK_KEY" => Some(" ".into()),
            "AWS_ACCESS_KEY_ID" | "AWS_SECRET_ACCESS_KEY" => Some("hidden".into()),
            _ => None,
        })
    }

    fn key_for(url: &str, key_env: Option<&str>) -> Result<Option<String>, Error> {
        target_for(url, key_env).map(|target| target.api_key)
    }

    #[test]
    fn aws_credentials_sign_where_bedrock_has_no_key_and_nowhere_else() {
        for (variable, signs) in [(AWS_BEARER_KEY, true), (AWS_KEY_ID, true), ("OWN_KEY", false)] {
            let Target { dialect, api_key, .. } = target_for("https://host.example", Some(variable)).unwrap();
            assert!(!format!("{dialect:?}").contains("hidden"));
            let Dialect::Remote(remote) = dialect else { panic!("an endpoint is remote") };
            assert_eq!((remote.aws.is_some(), api_key.is_none()), (signs, signs), "{variable}");
        }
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
