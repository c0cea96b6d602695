//! A hub, a file server and an Ollama registry in one, on loopback.

use aws_lc_rs::digest;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use llmfleet_common::Sha256;
use serde_json::json;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub(crate) const REPO: &str = "maker/model";
pub(crate) const COMMIT: &str = "1111111111111111111111111111111111111111";
const PAGE: usize = 3;

/// Befalls one request for a file.
pub(crate) enum Fault {
    DropAfter(usize),
    StallAfter(usize),
    Status(u16),
    FlipByte,
}

#[derive(Debug, Clone)]
pub(crate) struct Seen {
    pub path: String,
    pub range: Option<String>,
    pub authorization: Option<String>,
}

#[derive(Default)]
pub(crate) struct Content {
    pub commit: String,
    pub files: BTreeMap<String, Vec<u8>>,
    pub faults: VecDeque<Fault>,
    pub ignores_range: bool,
    pub gate_token: Option<&'static str>,
    /// Where `resolve` sends its callers, who then ask for `/files/NAME`.
    pub redirect: Option<String>,
    pub seen: Vec<Seen>,
}

#[derive(Clone)]
pub(crate) struct Server {
    pub url: String,
    content: Arc<Mutex<Content>>,
}

impl Server {
    pub(crate) async fn start(files: &[(&str, &[u8])]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let files = files.iter().map(|(name, bytes)| (name.to_string(), bytes.to_vec())).collect();
        let content = Arc::new(Mutex::new(Content { commit: COMMIT.into(), files, ..Content::default() }));
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), content };
        let router = axum::Router::new().fallback(answer).with_state(server.clone());
        tokio::spawn(async { axum::serve(listener, router).await });
        server
    }

    pub(crate) fn content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().unwrap()
    }

    /// The requests since the last call.
    pub(crate) fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.content().seen)
    }

    /// The first byte of each range.
    pub(crate) fn take_starts(&self) -> Vec<usize> {
        self.take_ranges().iter().map(|range| bounds(range).0).collect()
    }

    pub(crate) fn take_ranges(&self) -> Vec<String> {
        self.take_seen().into_iter().filter_map(|seen| seen.range).collect()
    }
}

fn bounds(range: &str) -> (usize, usize) {
    let (first, last) = range.trim_start_matches("bytes=").split_once('-').unwrap();
    (first.parse().unwrap(), last.parse().unwrap())
}

pub(crate) fn git_sha1(bytes: &[u8]) -> String {
    let object = [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat();
    hex::encode(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &object))
}

pub(crate) fn ollama_manifest(model: &[u8]) -> serde_json::Value {
    let layer = |kind: &str, bytes: &[u8]| {
        let (media_type, digest) = (format!("application/vnd.ollama.image.{kind}"), Sha256::of(bytes));
        json!({"mediaType": media_type, "digest": format!("sha256:{digest}"), "size": bytes.len()})
    };
    json!({"schemaVersion": 2, "layers": [layer("license", b"MIT"), layer("model", model)]})
}

async fn answer(State(server): State<Server>, request: Request) -> Response {
    let header = |name| {
        request.headers().get(name).map(|value: &axum::http::HeaderValue| value.to_str().unwrap().to_owned())
    };
    let seen = Seen {
        path: request.uri().path().into(),
        range: header("range"),
        authorization: header("authorization"),
    };
    let mut content = server.content();
    content.seen.push(seen.clone());
    let refusal = |status: StatusCode, code| (status, [("x-error-code", code)]).into_response();
    let is_shut =
        content.gate_token.is_some_and(|token| seen.authorization != Some(format!("Bearer {token}")));
    match seen.path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["api", "models", "maker", "model", "revision", revision] => {
            if ["main", "refs%2Fpr%2F1", &content.commit].contains(&revision) {
                axum::Json(json!({"sha": content.commit})).into_response()
            } else {
                // As a mirror answers: with no error code.
                StatusCode::NOT_FOUND.into_response()
            }
        }
        ["api", "models", "maker", "model", "tree", _] => {
            content.page(&server.url, request.uri().query().unwrap())
        }
        ["api", ..] => refusal(StatusCode::UNAUTHORIZED, "RepoNotFound"),
        ["maker" | "files", ..] if is_shut => refusal(StatusCode::UNAUTHORIZED, "GatedRepo"),
        ["maker", "model", "resolve", _, ref name @ ..] => match &content.redirect {
            Some(base) => (StatusCode::FOUND, [("location", format!("{base}/files/{}", name.join("/")))])
                .into_response(),
            None => content.file(&name.join("/"), &seen),
        },
        ["files", ref name @ ..] => content.file(&name.join("/"), &seen),
        ["v2", "library", "tiny", "manifests", "1b"] => {
            axum::Json(ollama_manifest(&content.files["tiny"])).into_response()
        }
        ["v2", "library", "tiny", "manifests", "list"] => {
            let entry = |name| json!({"digest": format!("sha256:{}", Sha256::of(name))});
            axum::Json(json!({"manifests": [entry("mlx"), entry("gguf")]})).into_response()
        }
        ["v2", "library", "tiny", "blobs", digest] if digest.ends_with(Sha256::of("mlx").as_str()) => {
            axum::Json(json!({"layers": []})).into_response()
        }
        ["v2", "library", "tiny", "blobs", digest] if digest.ends_with(Sha256::of("gguf").as_str()) => {
            axum::Json(ollama_manifest(&content.files["tiny"])).into_response()
        }
        ["v2", "library", "tiny", "blobs", digest]
            if digest == format!("sha256:{}", Sha256::of(&content.files["tiny"])) =>
        {
            content.file("tiny", &seen)
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

impl Content {
    fn page(&self, url: &str, query: &str) -> Response {
        let start = query.split_once("cursor=").map_or(0, |(_, cursor)| cursor.parse().unwrap());
        let entry = |(name, bytes): (&String, &Vec<u8>)| {
            let mut entry =
                json!({"type": "file", "path": name, "size": bytes.len(), "oid": git_sha1(bytes)});
            if name.ends_with(".gguf") || name.ends_with(".safetensors") {
                entry["oid"] = git_sha1(b"the pointer").into();
                entry["lfs"] = json!({"oid": Sha256::of(bytes), "size": bytes.len()});
            }
            entry
        };
        let entries: Vec<_> = self.files.iter().skip(start).take(PAGE).map(entry).collect();
        let next = format!("<{url}/behind-the-mirror?recursive=true&cursor={}>; rel=\"next\"", start + PAGE);
        ((start + PAGE < self.files.len()).then_some([("link", next)]), axum::Json(entries)).into_response()
    }

    fn file(&mut self, name: &str, seen: &Seen) -> Response {
        let Some(whole) = self.files.get(name) else { return StatusCode::NOT_FOUND.into_response() };
        let mut response = Response::builder().header("etag", format!("\"{}\"", Sha256::of(whole).short()));
        let mut bytes = whole.clone();
        if let Some(range) = seen.range.as_ref().filter(|_| !self.ignores_range) {
            let (first, last) = bounds(range);
            let last = last.min(whole.len() - 1);
            if first > last {
                return StatusCode::RANGE_NOT_SATISFIABLE.into_response();
            }
            response =
                response.status(206).header("content-range", format!("bytes {first}-{last}/{}", whole.len()));
            bytes = whole[first..=last].to_vec();
        }
        response = response.header("content-length", bytes.len());
        let broken = |start: &[u8], silence| {
            let end = async move {
                tokio::time::sleep(silence).await;
                Err(std::io::Error::other("dropped"))
            };
            Body::from_stream(stream::iter([Ok(Bytes::copy_from_slice(start))]).chain(stream::once(end)))
        };
        let body = match self.faults.pop_front() {
            Some(Fault::Status(status)) => return StatusCode::from_u16(status).unwrap().into_response(),
            Some(Fault::DropAfter(count)) => broken(&bytes[..count], Duration::from_millis(50)),
            Some(Fault::StallAfter(count)) => broken(&bytes[..count], Duration::from_secs(3600)),
            Some(Fault::FlipByte) => {
                bytes[0] ^= 1;
                bytes.into()
            }
            None => bytes.into(),
        };
        response.body(body).unwrap()
    }
}
