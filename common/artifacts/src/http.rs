//! GET requests, with the rules for the token, redirects, ranges and retries.

use crate::{Environment, Error};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode, redirect};
use std::ops::Range;
use std::time::Duration;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 10;
const SMALL_REQUEST_RETRIES: u32 = 2;
/// Far above a page of a listing, a manifest or a `config.json`.
pub(crate) const MAX_DOCUMENT_BYTES: usize = 32 << 20;

pub(crate) struct Http {
    client: Client,
    hub: Url,
    authorization: Option<HeaderValue>,
    retry_pause: Duration,
}

impl Http {
    pub(crate) fn new(environment: &Environment) -> Result<Self, Error> {
        let hub = web_address(&environment.hub_url, "HF_ENDPOINT")?;
        let authorization = environment.read_token().map(|token| bearer(&token)).transpose()?;
        // Sizes, offsets and hashes are those of the bytes as stored, so nothing may be decoded.
        let client = Client::builder()
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate()
            .user_agent(concat!("llmfleet/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(environment.stall_timeout)
            .build()
            .map_err(|error| Error::Unreachable { host: host(&hub), cause: root_cause(error) })?;
        Ok(Self { client, hub, authorization, retry_pause: environment.retry_pause })
    }

    pub(crate) fn hub(&self) -> &Url {
        &self.hub
    }

    pub(crate) fn has_token(&self) -> bool {
        self.authorization.is_some()
    }

    /// Follows redirects by hand: the token goes along only until the first one that leaves the hub.
    pub(crate) async fn get(&self, first: &Url, headers: &HeaderMap) -> Result<Response, Error> {
        let mut url = first.clone();
        let mut on_hub = true;
        for _ in 0..=MAX_REDIRECTS {
            on_hub &= url.origin() == self.hub.origin();
            let mut request = self.client.get(url.clone()).headers(headers.clone());
            if let Some(authorization) = self.authorization.as_ref().filter(|_| on_hub) {
                request = request.header(header::AUTHORIZATION, authorization);
            }
            let response = request.send().await.map_err(|error| transport_error(&url, error))?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            let Some(location) = text(&response, header::LOCATION).filter(|_| status.is_redirection()) else {
                let hub_code = text(&response, HeaderName::from_static("x-error-code")).map(str::to_owned);
                return Err(Error::Status { url: shown(&url), status: status.as_u16(), hub_code });
            };
            let next = url.join(location).ok();
            url = next
                .filter(|next| next.scheme() == "https" || next.scheme() == url.scheme())
                .ok_or_else(|| bad_answer(&url, "redirects to an insecure or invalid address"))?;
        }
        Err(bad_answer(first, &format!("redirects more than {MAX_REDIRECTS} times")))
    }

    /// That part of the file, or all of it where the server ignores ranges.
    pub(crate) async fn get_part(&self, url: &Url, Range { start, end }: Range<u64>) -> Result<Part, Error> {
        let range = format!("bytes={start}-{}", end.saturating_sub(1));
        let range = HeaderValue::try_from(range).expect("digits are a valid value");
        let response = self.get(url, &HeaderMap::from_iter([(header::RANGE, range)])).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            return Ok(Part { start: 0, file_bytes: response.content_length(), response });
        }
        match text(&response, header::CONTENT_RANGE).and_then(content_range) {
            Some((from, file_bytes)) if from == start => Ok(Part { start, file_bytes, response }),
            _ => Err(bad_answer(url, "sent another range than the one asked for")),
        }
    }

    /// At least the first byte of `range`, and no more than it.
    pub(crate) async fn read_range(&self, url: &Url, range: Range<u64>) -> Result<Vec<u8>, Error> {
        self.retrying(|| async {
            let mut part = self.get_part(url, range.clone()).await?;
            let mut bytes = read_up_to(&mut part.response, (range.end - part.start) as usize).await?;
            let unwanted = (range.start - part.start) as usize;
            if bytes.len() <= unwanted {
                return Err(ended_early(url));
            }
            Ok(bytes.split_off(unwanted))
        })
        .await
    }

    pub(crate) async fn json<T: serde::de::DeserializeOwned>(
        &self,
        url: &Url,
        accept: &'static str,
    ) -> Result<(T, HeaderMap), Error> {
        let headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(accept))]);
        self.retrying(|| async {
            let mut response = self.get(url, &headers).await?;
            let body = read_up_to(&mut response, MAX_DOCUMENT_BYTES + 1).await?;
            if body.len() > MAX_DOCUMENT_BYTES {
                return Err(bad_answer(url, &format!("sent over {} MB", MAX_DOCUMENT_BYTES >> 20)));
            }
            let value = serde_json::from_slice(&body);
            Ok((
                value.map_err(|_| bad_answer(url, "did not send the expected JSON"))?,
                response.headers().clone(),
            ))
        })
        .await
    }

    /// A host that cannot be reached is not tried again, so that having no network is reported at once.
    pub(crate) async fn retrying<T, Attempt>(&self, attempt: impl Fn() -> Attempt) -> Result<T, Error>
    where
        Attempt: Future<Output = Result<T, Error>>,
    {
        for failures in 0..SMALL_REQUEST_RETRIES {
            match attempt().await {
                Err(error) if error.is_transient() && !matches!(error, Error::Unreachable { .. }) => {}
                outcome => return outcome,
            }
            self.pause(failures).await;
        }
        attempt().await
    }

    pub(crate) async fn pause(&self, earlier_failures: u32) {
        tokio::time::sleep(self.retry_pause * (1 << earlier_failures)).await;
    }
}

pub(crate) struct Part {
    pub response: Response,
    pub start: u64,
    pub file_bytes: Option<u64>,
}

impl Part {
    pub(crate) fn version(&self) -> Option<&str> {
        text(&self.response, header::ETAG).or_else(|| text(&self.response, header::LAST_MODIFIED))
    }
}

/// `what` names the address in an error, which never quotes it.
pub(crate) fn web_address(text: &str, what: &str) -> Result<Url, Error> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::invalid(what, "write an address that starts with https:// or http://"))
}

/// Appends `segments`, escaping each.
pub(crate) fn below<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    url.path_segments_mut().expect("a web address has a path").pop_if_empty().extend(segments);
    url
}

/// Without credentials and query, which may be secret.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(crate) fn bad_answer(url: &Url, problem: &str) -> Error {
    Error::BadAnswer { url: shown(url), problem: problem.into() }
}

pub(crate) fn ended_early(url: &Url) -> Error {
    Error::Interrupted { host: host(url), cause: "the file ended early".into() }
}

pub(crate) async fn next_chunk(response: &mut Response) -> Result<Option<bytes::Bytes>, Error> {
    response.chunk().await.map_err(|error| transport_error(response.url(), error))
}

pub(crate) async fn read_up_to(response: &mut Response, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while bytes.len() < limit
        && let Some(chunk) = next_chunk(response).await?
    {
        bytes.extend_from_slice(&chunk);
    }
    bytes.truncate(limit);
    Ok(bytes)
}

fn bearer(token: &str) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
        Error::invalid("the token in HF_TOKEN or the hub's token file", "keep it on one line")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn text(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// The start and the file's size, from `bytes 10-99/100`.
fn content_range(value: &str) -> Option<(u64, Option<u64>)> {
    let (range, size) = value.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()))
}

fn host(url: &Url) -> String {
    url[url::Position::BeforeHost..url::Position::AfterPort].to_owned()
}

fn transport_error(url: &Url, error: reqwest::Error) -> Error {
    let host = host(url);
    if error.is_connect() {
        Error::Unreachable { host, cause: root_cause(error) }
    } else {
        Error::Interrupted { host, cause: root_cause(error) }
    }
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause.to_string()
}
