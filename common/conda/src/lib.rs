//! Installs pinned conda-forge packages, with no root and no other tool.

mod error;
mod prefix;
mod progress;
mod relayed;
mod solve;
#[cfg(test)]
mod tests;

pub use error::CondaError;
pub use prefix::{Package, Prefix};
pub use relayed::{Archive, Upstream};

use llmfleet_common::{FileContext, FileError, Progress, ProgressSink, Sha256};
use llmfleet_process::FileLock;
use progress::InstallProgress;
use rattler::install::Installer;
use rattler::package_cache::PackageCache;
use rattler_conda_types::{Channel, ChannelConfig, RepoDataRecord};
use solve::Index;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

const DEFAULT_CHANNEL: &str = "conda-forge";
const CHANNEL_VARIABLE: &str = "LLMFLEET_CONDA_CHANNEL";
/// The index gives packed sizes only. llama.cpp and its libraries grow 4.6 times.
const UNPACKED_PER_PACKED_BYTE: u64 = 5;

/// A spec is a conda match spec, such as `llama.cpp=9222=cpu*`. Each gets a prefix of its own, because
/// runtimes ship clashing libraries.
#[derive(Clone)]
pub struct Conda {
    folder: PathBuf,
    channel: String,
    upstream: Option<Arc<dyn Upstream>>,
}

impl Conda {
    /// Touches nothing yet. `folder` must be absolute, since programs are patched with their prefix.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let channel = env::var(CHANNEL_VARIABLE).ok().filter(|channel| !channel.is_empty());
        Self {
            folder: folder.into(),
            channel: channel.unwrap_or_else(|| DEFAULT_CHANNEL.into()),
            upstream: None,
        }
    }

    /// Installs then ask `upstream` for everything, and reach no channel themselves.
    pub fn through(self, upstream: Arc<dyn Upstream>) -> Self {
        Self { upstream: Some(upstream), ..self }
    }

    /// The finished install of `spec`. Reads one small file.
    pub fn installed(&self, spec: &str) -> Option<Prefix> {
        Prefix::read(&self.prefix_path(spec))
    }

    /// Installs `spec` unless that is done. What a failed or cancelled install left is replaced.
    pub async fn install(&self, spec: &str, progress: &ProgressSink) -> Result<Prefix, CondaError> {
        if let Some(prefix) = self.installed(spec) {
            return Ok(prefix);
        }
        let index = Index::new(self, spec)?;
        let path = self.prefix_path(spec);
        progress(Progress::step(format!("resolving {spec}")));
        let _installing = FileLock::take(path.with_added_extension("lock")).await?;
        if let Some(prefix) = self.installed(spec) {
            return Ok(prefix);
        }
        let mut records = match &self.upstream {
            Some(upstream) => relayed::solve(upstream.as_ref(), &index, progress).await?,
            None => index.solve(index.this_host()?).await?,
        };
        let wanted = index.wanted(&records)?;
        remove_folder(&path)?;
        self.check_free_space(spec, &records)?;
        let archives = path.with_added_extension("archives");
        let prefix = Prefix::new(path, &wanted, &records);
        if let Some(upstream) = &self.upstream {
            relayed::fetch(upstream.as_ref(), &index, &mut records, &archives, progress).await?;
        }
        Installer::new()
            .with_package_cache(PackageCache::new(self.package_cache()))
            .with_download_client(index.client())
            .with_reporter(InstallProgress::new(&wanted, &records, progress.clone()))
            .install(&prefix.path, records)
            .await
            .map_err(|cause| index.explain(&cause))?;
        remove_folder(&archives)?;
        prefix.mark_finished()?;
        Ok(prefix)
    }

    /// The highest version that the channel has of `spec` for this platform, as for `llama.cpp=*=cpu*`.
    pub async fn newest(&self, spec: &str) -> Result<String, CondaError> {
        Index::new(self, spec)?.newest().await
    }

    fn channel(&self) -> Result<Channel, CondaError> {
        let here = env::current_dir().unwrap_or_else(|_| PathBuf::from("/"));
        Channel::from_str(&self.channel, &ChannelConfig::default_with_root_dir(here))
            .map_err(|_| CondaError::BadChannel)
    }

    fn prefix_path(&self, spec: &str) -> PathBuf {
        let words = spec.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).take(3).collect();
        self.folder.join("prefixes").join(format!("{}-{}", words.join("-"), Sha256::of(spec).short()))
    }

    fn package_cache(&self) -> PathBuf {
        self.folder.join("packages")
    }

    /// A prefix is made of hard links into the package cache, so only new packages take space.
    fn check_free_space(&self, spec: &str, records: &[RepoDataRecord]) -> Result<(), CondaError> {
        let packages = records.iter().map(|record| &record.package_record);
        let missing = packages.filter(|package| {
            let unpacked = format!("{}-{}-{}", package.name.as_normalized(), package.version, package.build);
            !self.package_cache().join(unpacked).exists()
        });
        let packed = missing.filter_map(|package| package.size).fold(0, u64::saturating_add);
        let needed = packed.saturating_mul(UNPACKED_PER_PACKED_BYTE);
        let disk = rustix::fs::statvfs(&self.folder).map_err(Into::into).on_file("read", &self.folder)?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        if free < needed {
            return Err(CondaError::NoSpace { spec: spec.into(), folder: self.folder.clone(), needed, free });
        }
        Ok(())
    }
}

fn remove_folder(path: &Path) -> Result<(), FileError> {
    match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.on_file("remove", path),
    }
}
