//! Runtime packages through the relay.

use super::{Retry, Supplier};
use crate::Error;
use crate::wire::frame::Kind;
use futures::FutureExt;
use futures::future::BoxFuture;
use llmfleet_artifacts::{Environment, Library};
use llmfleet_common::{Home, ModelFacts, Origin, ProgressSink, Sha256, WeightFile, Weights};
use llmfleet_conda::{Archive, Conda, CondaError, Upstream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

impl Supplier {
    /// Installs into `home` from the controller's channel, with no network of its own.
    pub fn conda(&self, home: &Home) -> Conda {
        Conda::new(home.runtimes()).through(Arc::new(self.clone()))
    }

    async fn solve(&self, question: &str, progress: &ProgressSink) -> Result<String, Error> {
        match self.link.call(Kind::Solve(question.into())).await?.next(progress).await? {
            Kind::Solution(solution) => Ok(solution),
            _ => Err(Error::Unexpected),
        }
    }
}

impl Upstream for Supplier {
    fn ask<'a>(
        &'a self,
        question: String,
        progress: &'a ProgressSink,
    ) -> BoxFuture<'a, Result<String, CondaError>> {
        async move {
            let mut retry = Retry::new(progress);
            loop {
                match self.solve(&question, progress).await {
                    Ok(solution) => return Ok(solution),
                    Err(error) => retry.after(error).await.map_err(relayed)?,
                }
            }
        }
        .boxed()
    }

    fn fetch<'a>(
        &'a self,
        archives: &'a [Archive],
        folder: &'a Path,
        progress: &'a ProgressSink,
    ) -> BoxFuture<'a, Result<Vec<PathBuf>, CondaError>> {
        async move {
            let library = Library::with_environment(&Home::new(folder), Environment::default());
            let files =
                archives.iter().map(|archive| archive.at(Origin::Local { path: PathBuf::new() })).collect();
            let facts = ModelFacts::default();
            let set = Weights { id: Sha256::of(""), files, build: None, required_sha256: None, facts };
            let _held = library.hold(&set.files).await.map_err(|error| relayed(error.into()))?;
            let ask = |position: usize, _: &WeightFile| {
                Ok(Kind::GetPackage(serde_json::to_string(&archives[position])?))
            };
            Ok(self.get_all(&library, &set, ask, progress).await.map_err(relayed)?.files)
        }
        .boxed()
    }
}

fn relayed(error: Error) -> CondaError {
    CondaError::Relayed { message: error.to_string(), is_transient: error.is_transient() }
}
