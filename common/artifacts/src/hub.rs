//! The Hugging Face hub's API. It asks only for what mirrors serve too.

use crate::http::{self, Http};
use crate::names::is_inside;
use crate::{Error, Repository, RepositoryFile};
use reqwest::header::{self, HeaderMap};
use serde::Deserialize;
use url::Url;

pub(crate) const DEFAULT_REVISION: &str = "main";
/// A page has 1,000 entries.
const MAX_PAGES: usize = 100;
const JSON: &str = "application/json";

#[derive(Deserialize)]
struct Revision {
    sha: String,
}

#[derive(Deserialize)]
struct Entry {
    r#type: String,
    path: String,
    #[serde(default)]
    size: u64,
    oid: Option<String>,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    oid: String,
    size: u64,
}

impl From<Entry> for RepositoryFile {
    fn from(Entry { path: name, size, oid, lfs, .. }: Entry) -> Self {
        match lfs {
            // The entry's own `oid` is that of the pointer, not of the content.
            Some(large) => Self { name, bytes: large.size, sha256: large.oid.parse().ok(), git_sha1: None },
            None => Self { name, bytes: size, sha256: None, git_sha1: oid.filter(|oid| is_git_hash(oid)) },
        }
    }
}

pub(crate) async fn list(http: &Http, repo: &str, revision: Option<&str>) -> Result<Repository, Error> {
    let api = http::below(http.hub(), ["api", "models"].into_iter().chain(segments(repo)?));
    let url = http::below(&api, ["revision", revision.unwrap_or(DEFAULT_REVISION)]);
    let commit = match http.json::<Revision>(&url, JSON).await {
        Ok((Revision { sha }, _)) if is_git_hash(&sha) => sha,
        Ok(_) => return Err(http::bad_answer(&url, "named no commit")),
        Err(error) => return Err(explain_revision(http, &api, repo, revision, error).await),
    };
    let files = tree(http, &api, &commit).await.map_err(|error| explain(http, repo, error))?;
    Ok(Repository { commit, files })
}

/// The files at `commit` of the model or data set whose API address is `api`.
pub(crate) async fn tree(http: &Http, api: &Url, commit: &str) -> Result<Vec<RepositoryFile>, Error> {
    let mut url = http::below(api, ["tree", commit]);
    url.set_query(Some("recursive=true"));
    let mut files = Vec::new();
    for _ in 0..MAX_PAGES {
        let (entries, headers) = http.json::<Vec<Entry>>(&url, JSON).await?;
        let usable = entries.into_iter().filter(|entry| entry.r#type == "file" && is_inside(&entry.path));
        files.extend(usable.map(RepositoryFile::from));
        let Some(query) = next_page_query(&headers) else { return Ok(files) };
        url.set_query(Some(query));
    }
    Err(http::bad_answer(&url, "lists more than 100,000 files"))
}

pub(crate) fn file_url(http: &Http, repo: &str, commit: &str, name: &str) -> Result<Url, Error> {
    Ok(http::below(http.hub(), segments(repo)?.chain(["resolve", commit]).chain(name.split('/'))))
}

/// Turns the hub's refusals into what the user can do about them.
pub(crate) fn explain(http: &Http, repo: &str, error: Error) -> Error {
    let Error::Status { url, status, hub_code } = &error else { return error };
    if !url.starts_with(&http::shown(http.hub())) {
        return error;
    }
    let page = http::shown(&http::below(http.hub(), repo.split('/')));
    let sent_token = http.has_token();
    match (hub_code.as_deref(), status) {
        (Some("GatedRepo"), _) => Error::Gated { page, sent_token },
        (Some("RepoNotFound"), _) | (None, 401 | 403) => Error::NoRepository { page, sent_token },
        (None, 404) if url.contains("/api/models/") => Error::NoRepository { page, sent_token },
        _ => error,
    }
}

/// A mirror's bare 404 does not say which is missing, so the default revision is asked for as well.
async fn explain_revision(http: &Http, api: &Url, repo: &str, revision: Option<&str>, error: Error) -> Error {
    let default = http::below(api, ["revision", DEFAULT_REVISION]);
    let lacks_revision = match &error {
        Error::Status { hub_code: Some(code), .. } => code == "RevisionNotFound",
        Error::Status { status: 404, .. } => {
            revision.is_some() && http.json::<Revision>(&default, JSON).await.is_ok()
        }
        _ => false,
    };
    if lacks_revision {
        Error::NoRevision { repo: repo.into(), revision: revision.unwrap_or(DEFAULT_REVISION).into() }
    } else {
        explain(http, repo, error)
    }
}

pub(crate) fn is_git_hash(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn segments(repo: &str) -> Result<std::str::Split<'_, char>, Error> {
    let plain = repo.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if plain && is_inside(repo) && repo.matches('/').count() <= 1 {
        Ok(repo.split('/'))
    } else {
        Err(Error::invalid(format!("the repository name {repo:?}"), "write it as OWNER/NAME"))
    }
}

/// Only the query is taken, since a mirror may pass on a link to the hub behind it.
fn next_page_query(headers: &HeaderMap) -> Option<&str> {
    let mut links =
        headers.get(header::LINK)?.to_str().ok()?.split('<').filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| parameters.contains("rel=\"next\""))?;
    Some(target.split_once('?')?.1)
}
