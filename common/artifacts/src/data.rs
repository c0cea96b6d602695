//! Small files of data, which are downloaded whole and left to the caller to keep.

use crate::hashing::Hasher;
use crate::http::{self, Http, MAX_DOCUMENT_BYTES};
use crate::{Error, Library, hub};
use llmfleet_common::Sha256;
use reqwest::header::HeaderMap;
use url::Url;

impl Library {
    /// Where callers keep them. Nothing in it is evicted.
    pub fn data_folder(&self) -> std::path::PathBuf {
        self.layout().root().with_file_name("data")
    }

    pub async fn download_data(&self, url: &str, sha256: &Sha256) -> Result<Vec<u8>, Error> {
        let url = http::web_address(url, "the address of the data")?;
        let bytes = whole(self.http()?, &url).await?;
        check(&url, sha256.as_str(), Sha256::of(&bytes).as_str())?;
        Ok(bytes)
    }

    /// A file of a data set on the hub. Without `sha256`, it must have the hash that the hub lists for it.
    pub async fn download_from_dataset(
        &self,
        repo: &str,
        commit: &str,
        name: &str,
        sha256: Option<&Sha256>,
    ) -> Result<Vec<u8>, Error> {
        let (http, page) = (self.http()?, format!("datasets/{repo}"));
        let explain = |error| hub::explain(http, &page, error);
        let url = http::below(http.hub(), page.split('/').chain(["resolve", commit]).chain(name.split('/')));
        let bytes = whole(http, &url).await.map_err(explain)?;
        let mut hasher = Hasher::new(bytes.len() as u64, true);
        hasher.update(&bytes);
        let found = hasher.finish();
        if let Some(sha256) = sha256 {
            return check(&url, sha256.as_str(), found.sha256.as_str()).map(|()| bytes);
        }
        let api = http::below(http.hub(), std::iter::once("api").chain(page.split('/')));
        let files = hub::tree(http, &api, commit).await.map_err(explain)?;
        match files.into_iter().find(|file| file.name == name).map(|file| (file.sha256, file.git_sha1)) {
            Some((Some(listed), _)) => check(&url, listed.as_str(), found.sha256.as_str())?,
            Some((_, Some(listed))) => check(&url, &listed, &found.git_sha1.unwrap_or_default())?,
            _ => return Err(http::bad_answer(&api, &format!("lists no hash for {name}"))),
        }
        Ok(bytes)
    }
}

async fn whole(http: &Http, url: &Url) -> Result<Vec<u8>, Error> {
    http.retrying(|| async {
        http::read_up_to(&mut http.get(url, &HeaderMap::new()).await?, MAX_DOCUMENT_BYTES).await
    })
    .await
}

fn check(url: &Url, expected: &str, found: &str) -> Result<(), Error> {
    if expected.eq_ignore_ascii_case(found) {
        return Ok(());
    }
    Err(http::bad_answer(url, &format!("sent a file with the hash {found} in place of {expected}")))
}
