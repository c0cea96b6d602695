//! Asks a channel's index about one spec.

use crate::{Conda, CondaError, error};
use llmfleet_common::FileContext;
use rattler::package_cache::PackageCache;
use rattler_conda_types::{
    Channel, GenericVirtualPackage, MatchSpec, Matches, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::{Gateway, RepoData};
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};
use std::error::Error;
use std::fs;
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A caching mirror is silent while it fetches a large package itself.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(180);
const SOLVE_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(crate) struct Index {
    conda: Conda,
    channel: Channel,
    pub platform: Subdir,
    client: reqwest::Client,
    pub text: String,
    pub spec: MatchSpec,
}

impl Index {
    pub(crate) fn new(conda: &Conda, text: &str) -> Result<Self, CondaError> {
        let failed = |cause: String| CondaError::Failed { spec: text.into(), cause };
        let spec = MatchSpec::from_str(text, ParseStrictness::Lenient)
            .map_err(|cause| CondaError::BadSpec { spec: text.into(), cause: cause.to_string() })?;
        let channel = conda.channel()?;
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

    /// What this machine offers to packages, such as its glibc and CUDA driver.
    pub(crate) fn this_host(&self) -> Result<Vec<GenericVirtualPackage>, CondaError> {
        let host = VirtualPackage::detect(&VirtualPackageOverrides::from_env(), None);
        Ok(host.map_err(|cause| self.explain(&cause))?.into_iter().map(Into::into).collect())
    }

    /// All that must be installed for the spec on `host`, the package that it names included.
    pub(crate) async fn solve(
        &self,
        host: Vec<GenericVirtualPackage>,
    ) -> Result<Vec<RepoDataRecord>, CondaError> {
        let available = self.query(true).await?;
        if self.matching(&available).next().is_none() {
            return Err(self.not_found());
        }
        let index = self.clone();
        let solving = tokio::task::spawn_blocking(move || index.solve_among(&available, host));
        solving.await.map_err(|cause| self.explain(&cause))?
    }

    /// The package that the spec names.
    pub(crate) fn wanted(&self, records: &[RepoDataRecord]) -> Result<RepoDataRecord, CondaError> {
        records.iter().find(|record| self.spec.matches(*record)).cloned().ok_or_else(|| self.not_found())
    }

    pub(crate) fn explain(&self, cause: &dyn Error) -> CondaError {
        error::explain(cause, &self.text, self.place(), &self.conda.folder)
    }

    fn solve_among(
        &self,
        available: &[RepoData],
        host: Vec<GenericVirtualPackage>,
    ) -> Result<Vec<RepoDataRecord>, CondaError> {
        let task = SolverTask {
            specs: vec![self.spec.clone()],
            virtual_packages: host,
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
