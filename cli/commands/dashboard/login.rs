//! Who may use the dashboard.
//!
//! A login link works once, and becomes a cookie. Browsers send a cookie to every port of its host, so it is
//! tied to a secret first folder too, which another user's server on this machine cannot name.

use crate::output;
use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use llmfleet_common::{Home, Sha256};
use llmfleet_web::notice;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use tempfile::NamedTempFile;

const COOKIE: &str = "llmfleet";
const LOGIN: &str = "/login";
/// A handler that sets one of these itself keeps its own.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

#[derive(Clone)]
pub(super) struct Gate(Arc<Secrets>);

struct Secrets {
    address: SocketAddr,
    folder: String,
    session: String,
    /// The hash of each unused token, and whether its link was printed.
    tokens: Mutex<BTreeMap<Sha256, bool>>,
}

fn secret() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

impl Gate {
    pub(super) fn new(address: SocketAddr) -> Self {
        Self(Arc::new(Secrets { address, folder: secret(), session: secret(), tokens: Mutex::default() }))
    }

    /// To be printed.
    pub(super) fn link(&self) -> String {
        self.new_link(true)
    }

    fn new_link(&self, is_printed: bool) -> String {
        let token = secret();
        self.0.tokens.lock().expect("no holder panics").insert(Sha256::of(&token), is_printed);
        format!("http://{}{LOGIN}?token={token}", self.0.address)
    }

    /// Every user can read a command line, so the browser gets a private file that holds the link.
    pub(super) fn open_browser(&self, home: &Home) -> Option<NamedTempFile> {
        let file =
            tempfile::Builder::new().prefix("dashboard-").suffix(".html").tempfile_in(home.root()).ok()?;
        let page = notice("Opening the dashboard", "Go on", Some(&self.new_link(false)));
        file.as_file().write_all(page.as_bytes()).ok()?;
        let url = url::Url::from_file_path(file.path()).ok()?;
        // Without a desktop it would be a text browser, which takes over the terminal.
        let has_desktop = cfg!(target_os = "macos")
            || ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"].iter().any(|name| std::env::var_os(name).is_some());
        has_desktop.then(|| tokio::task::spawn_blocking(move || webbrowser::open(url.as_str())))?;
        Some(file)
    }

    pub(super) fn around(&self, routes: Router) -> Router {
        Router::new()
            .nest(&format!("/{}", self.0.folder), routes)
            .route(LOGIN, get(log_in).with_state(self.clone()))
            .layer(middleware::from_fn_with_state(self.clone(), guard))
    }

    fn admits(&self, request: &Request) -> Result<(), (StatusCode, &'static str)> {
        let headers = request.headers();
        let host = text(headers, "host").unwrap_or_default();
        // Any port will do, since a tunnel may have another.
        if !["127.0.0.1", "localhost"].contains(&host.rsplit_once(':').map_or(host, |(name, _)| name)) {
            return Err((StatusCode::FORBIDDEN, "The dashboard answers only as 127.0.0.1 or localhost."));
        }
        if request.uri().path() == LOGIN {
            return Ok(());
        }
        let is_own_origin = match text(headers, "origin") {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => request.method().is_safe(),
        };
        if !is_own_origin || text(headers, "sec-fetch-site").is_some_and(|site| site.ends_with("-site")) {
            return Err((StatusCode::FORBIDDEN, "Other sites may not use the dashboard."));
        }
        let cookies = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut cookies =
            cookies.flat_map(|line| line.split(';')).filter_map(|one| one.trim().split_once('='));
        // Comparing hashes takes no longer for a guess that is nearly right.
        let is_session = |(name, value)| name == COOKIE && Sha256::of(value) == Sha256::of(&self.0.session);
        let advice = "Open the last link that `llmfleet dashboard` printed.";
        cookies.any(is_session).then_some(()).ok_or((StatusCode::UNAUTHORIZED, advice))
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

async fn guard(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let mut response = match gate.admits(&request) {
        Ok(()) => next.run(request).await,
        Err((status, why)) => (status, Html(notice("Not logged in", why, None))).into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .entry(HeaderName::from_static(name))
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

#[derive(Deserialize)]
struct Login {
    #[serde(default)]
    token: String,
}

async fn log_in(State(gate): State<Gate>, Query(Login { token }): Query<Login>) -> Response {
    let Secrets { folder, session, tokens, .. } = &*gate.0;
    let Some(was_printed) = tokens.lock().expect("no holder panics").remove(&Sha256::of(&token)) else {
        let advice = "A link works once. Open the last one that `llmfleet dashboard` printed.";
        return (StatusCode::UNAUTHORIZED, Html(notice("Not logged in", advice, None))).into_response();
    };
    if was_printed {
        output::say(format_args!("A browser has logged in. The link for another is\n  {}", gate.link()));
    }
    let cookie = format!("{COOKIE}={session}; Path=/{folder}/; HttpOnly; SameSite=Strict");
    // A redirect would go without the cookie where the link was opened from a file or another site.
    let page = notice("Logged in", "Go on", Some(&format!("/{folder}/index.html")));
    ([(header::SET_COOKIE, cookie)], Html(page)).into_response()
}
