//! A finished install, and the marker that proves it.

use llmfleet_common::{FileContext, FileError, Sha256};
use rattler_conda_types::RepoDataRecord;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::{fs, io};

const MARKER: &str = "llmfleet-installed.json";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prefix {
    pub path: PathBuf,
    /// Of the package that was asked for, such as `9222`.
    pub version: String,
    /// Its build string, such as `cpu_mkl_h1234567_0`.
    pub build: String,
    /// Everything that was installed, by name.
    pub packages: Vec<Package>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    /// Without any user name or password.
    pub url: String,
    pub sha256: Option<Sha256>,
}

impl Prefix {
    /// The path of one of its programs.
    pub fn program(&self, name: &str) -> PathBuf {
        self.path.join("bin").join(name)
    }

    pub(crate) fn new(path: PathBuf, wanted: &RepoDataRecord, records: &[RepoDataRecord]) -> Self {
        let mut packages: Vec<_> = records.iter().map(Package::of).collect();
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        let wanted = &wanted.package_record;
        Self { path, version: wanted.version.to_string(), build: wanted.build.to_string(), packages }
    }

    /// A torn marker counts as none. So does that of a moved prefix, whose programs hold the old path.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        let prefix: Self = serde_json::from_slice(&fs::read(path.join(MARKER)).ok()?).ok()?;
        let in_place = prefix.path == path || prefix.path.canonicalize().ok()? == path.canonicalize().ok()?;
        in_place.then_some(prefix)
    }

    pub(crate) fn mark_finished(&self) -> Result<(), FileError> {
        let marker = self.path.join(MARKER);
        let json = serde_json::to_vec_pretty(self).map_err(io::Error::from);
        json.and_then(|json| fs::write(&marker, json)).on_file("write", &marker)
    }
}

impl Package {
    fn of(record: &RepoDataRecord) -> Self {
        let mut url = record.url.clone();
        // These fail only for a URL that cannot hold credentials.
        let _ = (url.set_username(""), url.set_password(None));
        let package = &record.package_record;
        let sha256 = package.sha256.and_then(|digest| hex::encode(digest).parse().ok());
        Self { name: package.name.as_normalized().into(), url: url.into(), sha256 }
    }
}
