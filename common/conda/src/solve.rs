//! Asks a channel's index about one spec.

use crate::{Conda, CondaError, error};
use llmfleet_common::FileContext;
use rattler::package_cache::PackageCache;
use rattler_conda_types::{
    Channel, ChannelConfig, MatchSpec, Matches, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::{Gateway, RepoData};
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};
use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A caching mirror is silent while it fetches a large package itself.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(180);
const SOLVE_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(crate) struct Index {
    conda: Conda,
    channel: Channel,
    platform: Subdir,
    client: reqwest::Client,
    text: String,
    spec: MatchSpec,
}

impl Index {
    pub(crate) fn new(conda: &Conda, text: &str) -> Result<Self, CondaError> {
        let failed = |cause: String| CondaError::Failed { spec: text.into(), cause };
        let spec = MatchSpec::from_str(text, ParseStrictness::Lenient)
            .map_err(|cause| CondaError::BadSpec { spec: text.into(), cause: cause.to_string() })?;
        let here = env::current_dir().unwrap_or_else(|_| PathBuf::from("/"));
        let channel = Channel::from_str(&conda.channel, &ChannelConfig::default_with_root_dir(here))
            .map_err(|_| CondaError::BadChannel)?;
        let platform =
            Subdir::current().ok_or_else(|| failed("conda has no name for this platform".into()))?;
        let client = reqwest::Client::builder()
            .user_agent(concat!("llmfleet/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT)
            .build()
            .map_err(|cause| failed(cause.source().unwrap_or(&cause).to_string()))?;
        Ok(Self { conda: conda.clone(), channel, platform, client, text: text.into(), spec })
    }

    pub(crate) fn client(&self) -> reqwest::Client {
        self.client.clone()
    }

    pub(crate) async fn newest(&self) -> Result<String, CondaError> {
        let available = self.query(false).await?;
        let newest = self.matching(&available).map(|record| &record.package_record.version).max();
        newest.map(ToString::to_string).ok_or_else(|| self.not_found())
    }

    /// The package that the spec names, and all that must be installed for it, itself included.
    pub(crate) async fn solve(&self) -> Result<(RepoDataRecord, Vec<RepoDataRecord>), CondaError> {
        let available = self.query(true).await?;
        if self.matching(&available).next().is_none() {
            return Err(self.not_found());
        }
        let index = self.clone();
        let solving = tokio::task::spawn_blocking(move || index.solve_among(&available));
        let records = solving.await.map_err(|cause| self.explain(&cause))??;
        let wanted =
            records.iter().find(|record| self.spec.matches(*record)).ok_or_else(|| self.not_found())?;
        Ok((wanted.clone(), records))
    }

    pub(crate) fn explain(&self, cause: &dyn Error) -> CondaError {
        error::explain(cause, &self.text, self.place(), &self.conda.folder)
    }

    fn solve_among(&self, available: &[RepoData]) -> Result<Vec<RepoDataRecord>, CondaError> {
        let host = VirtualPackage::detect(&VirtualPackageOverrides::from_env(), None)
            .map_err(|cause| self.explain(&cause))?;
        let task = SolverTask {
            specs: vec![self.spec.clone()],
            virtual_packages: host.into_iter().map(Into::into).collect(),
            timeout: Some(SOLVE_TIMEOUT),
            ..SolverTask::from_iter(available)
        };
        let solution = resolvo::Solver.solve(task);
        let unsolvable = |cause: String| CondaError::Unsolvable { spec: self.text.clone(), cause };
        Ok(solution.map_err(|cause| unsolvable(cause.to_string().trim_end().into()))?.records)
    }

    /// The gateway is not kept, as it maps the whole index into memory that a model is about to need.
    async fn query(&self, with_dependencies: bool) -> Result<Vec<RepoData>, CondaError> {
        let cache = self.conda.folder.join("index");
        fs::create_dir_all(&cache).on_file("create", &cache)?;
        let gateway = Gateway::builder()
            .with_client(self.client())
            .with_cache_dir(cache)
            .with_package_cache(PackageCache::new(self.conda.package_cache()))
            .finish();
        let query =
            gateway.query([self.channel.clone()], [self.platform, Subdir::NoArch], [self.spec.clone()]);
        Ok(query.recursive(with_dependencies).await.map_err(|cause| self.explain(&cause))?.repodata)
    }

    fn matching<'a>(&'a self, available: &'a [RepoData]) -> impl Iterator<Item = &'a RepoDataRecord> {
        available.iter().flat_map(RepoData::iter).filter(|record| self.spec.matches(*record))
    }

    /// The channel's host or folder. The rest of a URL may hold a token.
    fn place(&self) -> &str {
        let url = self.channel.base_url.url();
        url.host_str().unwrap_or(url.path())
    }

    fn not_found(&self) -> CondaError {
        let (channel, platform) = (self.place().into(), self.platform.to_string());
        CondaError::NotFound { spec: self.text.clone(), channel, platform }
    }
}
