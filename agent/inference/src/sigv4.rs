//! AWS Signature Version 4, for Bedrock.

use crate::AwsCredentials;
use aws_lc_rs::hmac;
use jiff::Timestamp;
use llmfleet_common::Sha256;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Position, Url};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// One segment of a path.
pub(crate) fn encoded(segment: &str) -> String {
    utf8_percent_encode(segment, RESERVED).to_string()
}

/// The header lines that sign a POST of JSON with no query.
pub(crate) fn sign(
    credentials: &AwsCredentials,
    region: &str,
    url: &Url,
    body: &[u8],
    at: Timestamp,
) -> String {
    let (day, time) = (at.strftime("%Y%m%d").to_string(), at.strftime("%Y%m%dT%H%M%SZ").to_string());
    let mut added = vec![("x-amz-date", time.as_str())];
    added.extend(credentials.session_token.as_deref().map(|token| ("x-amz-security-token", token)));
    let usual =
        [("content-type", "application/json"), ("host", &url[Position::BeforeHost..Position::AfterPort])];
    let signed = || usual.iter().chain(&added);
    let names = signed().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let headers: String = signed().map(|(name, value)| format!("{name}:{value}\n")).collect();
    // The path is encoded already, and is encoded again.
    let path = url.path().split('/').map(encoded).collect::<Vec<_>>().join("/");
    let request = format!("POST\n{path}\n\n{headers}\n{names}\n{}", Sha256::of(body));

    let scope = format!("{day}/{region}/bedrock/aws4_request");
    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", Sha256::of(request));
    let secret = format!("AWS4{}", credentials.secret).into_bytes();
    let signature = scope.split('/').chain([text.as_str()]).fold(secret, |key, part| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    });
    let authorization = format!(
        "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={}",
        credentials.access_key_id,
        hex::encode(signature)
    );
    added.push(("authorization", &authorization));
    added.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_are_those_of_botocore() {
        let model = encoded("us.amazon.nova-micro-v1:0");
        let url = format!("https://bedrock-runtime.us-east-1.amazonaws.com/model/{model}/converse-stream");
        let body =
            r#"{"messages":[{"role":"user","content":[{"text":"Hi"}]}],"inferenceConfig":{"maxTokens":16}}"#;
        for (token, names, signature) in [
            (None, "", "c30f184b97ec85bd6030852706babae40a7870ca2ccad8262dca4844c4f093c2"),
            (
                Some("test-token".into()),
                ";x-amz-security-token",
                "72906e3f7ce66f2a469f66e41b35a61a01acba305c8f01ceaf5e75ff5083620b",
            ),
        ] {
            let credentials = AwsCredentials {
                access_key_id: "TESTKEYID".into(),
                secret: "test-secret".into(),
                session_token: token,
            };
            let at = "2026-01-02T03:04:05Z".parse().unwrap();
            let lines = sign(&credentials, "us-east-1", &url.parse().unwrap(), body.as_bytes(), at);
            let expected = format!(
                "authorization: AWS4-HMAC-SHA256 Credential=TESTKEYID/20260102/us-east-1/bedrock/aws4_request, \
                 SignedHeaders=content-type;host;x-amz-date{names}, Signature={signature}\r\n"
            );
            assert!(
                lines.starts_with("x-amz-date: 20260102T030405Z\r\n") && lines.ends_with(&expected),
                "{lines}"
            );
        }
    }
}
