//! Installing through another machine, which solves for this one and hands over the packages.

use crate::solve::Index;
use crate::{Conda, CondaError};
use futures::future::BoxFuture;
use llmfleet_common::{Origin, ProgressSink, Sha256, WeightFile};
use rattler_conda_types::{GenericVirtualPackage, RepoDataRecord, Subdir};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use url::Url;

/// The way to a machine that reaches the channel.
pub trait Upstream: Send + Sync {
    /// What [`Conda::answer`] says to `question` there.
    fn ask<'a>(
        &'a self,
        question: String,
        progress: &'a ProgressSink,
    ) -> BoxFuture<'a, Result<String, CondaError>>;

    /// Checked copies somewhere under `folder`, in order and under their own file names.
    fn fetch<'a>(
        &'a self,
        archives: &'a [Archive],
        folder: &'a Path,
        progress: &'a ProgressSink,
    ) -> BoxFuture<'a, Result<Vec<PathBuf>, CondaError>>;
}

/// One package's file in a channel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Archive {
    pub platform: String,
    pub name: String,
    pub bytes: u64,
    pub sha256: Sha256,
}

impl Archive {
    pub fn at(&self, origin: Origin) -> WeightFile {
        let sha256 = Some(self.sha256.clone());
        WeightFile { name: self.name.clone(), bytes: self.bytes, sha256, git_sha1: None, origin }
    }

    fn of(record: &RepoDataRecord) -> Option<Self> {
        let package = &record.package_record;
        Some(Self {
            platform: package.subdir.clone(),
            name: record.identifier.to_file_name(),
            bytes: package.size?,
            sha256: hex::encode(package.sha256?).parse().ok()?,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Question {
    spec: String,
    platform: Subdir,
    host: Vec<GenericVirtualPackage>,
}

impl Conda {
    /// Solves another machine's spec for its platform, from this machine's channel and no other.
    pub async fn answer(&self, question: &str) -> Result<String, CondaError> {
        let Question { spec, platform, host } = serde_json::from_str(question)
            .map_err(|cause| CondaError::Failed { spec: "a package".into(), cause: cause.to_string() })?;
        let mut index = Index::new(self, &spec)?;
        if index.spec.url.is_some() || index.spec.channel.is_some() || index.spec.name.as_exact().is_none() {
            let cause = "the controller passes on only packages of its own channel, by name".into();
            return Err(CondaError::BadSpec { spec, cause });
        }
        index.platform = platform;
        let mut records = index.solve(host).await?;
        for record in &mut records {
            // The channel's address may hold a token.
            let place =
                format!("controller:{}/{}", record.package_record.subdir, record.identifier.to_file_name());
            (record.url, record.channel) = (place.parse().map_err(|cause| index.explain(&cause))?, None);
        }
        serde_json::to_string(&records).map_err(|cause| index.explain(&cause))
    }

    /// Where this machine's channel has `archive`. No name leads anywhere else.
    pub fn locate(&self, archive: &Archive) -> Result<WeightFile, CondaError> {
        let Archive { platform, name, .. } = archive;
        let is_plain = |part: &str| {
            !part.starts_with('.') && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c))
        };
        let is_package = is_plain(name) && (name.ends_with(".conda") || name.ends_with(".tar.bz2"));
        let platform = platform.parse::<Subdir>().ok().filter(|_| is_package && is_plain(platform));
        let channel = self.channel()?;
        let url =
            platform.and_then(|platform| channel.base_url.url().join(&format!("{platform}/{name}")).ok());
        let url = url.ok_or_else(|| CondaError::Failed {
            spec: format!("{name:?}"),
            cause: "it is not a package of the controller's channel".into(),
        })?;
        Ok(archive.at(match url.to_file_path() {
            Ok(path) if url.scheme() == "file" => Origin::Local { path },
            _ => Origin::Url { url: url.into(), version: None },
        }))
    }
}

pub(crate) async fn solve(
    upstream: &dyn Upstream,
    index: &Index,
    progress: &ProgressSink,
) -> Result<Vec<RepoDataRecord>, CondaError> {
    let question = Question { spec: index.text.clone(), platform: index.platform, host: index.this_host()? };
    let question = serde_json::to_string(&question).map_err(|cause| index.explain(&cause))?;
    serde_json::from_str(&upstream.ask(question, progress).await?).map_err(|cause| index.explain(&cause))
}

/// Points each record at a copy under `folder`.
pub(crate) async fn fetch(
    upstream: &dyn Upstream,
    index: &Index,
    records: &mut [RepoDataRecord],
    folder: &Path,
    progress: &ProgressSink,
) -> Result<(), CondaError> {
    let failed = |cause: &str| CondaError::Failed { spec: index.text.clone(), cause: cause.into() };
    let archives: Option<Vec<_>> = records.iter().map(Archive::of).collect();
    let archives = archives.ok_or_else(|| failed("the channel's index lacks a package's size or SHA-256"))?;
    for (record, path) in records.iter_mut().zip(upstream.fetch(&archives, folder, progress).await?) {
        record.url = Url::from_file_path(path).map_err(|()| failed("the home is not an absolute path"))?;
    }
    Ok(())
}
