//! Gets a variant's weights onto this machine, and says beforehand what that downloads.

use crate::build::{Recipe, converter_source};
use crate::program::{Source, tool_beside};
use crate::{Error, Kind, Runtimes, build};
use llmfleet_artifacts::LocalWeights;
use llmfleet_common::{Origin, ProgressSink, WeightFile, Weights};
use std::collections::BTreeSet;

/// Something that is still to be fetched. Variants that share it give equal values, so a set counts it once.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Download {
    /// A runtime's name, or a hash that stands for the files of some weights.
    pub id: String,
    pub bytes: u64,
}

impl Runtimes {
    /// What measuring `weights` on `runtime` would download: the runtime, the tools of a build, and the files.
    pub async fn downloads(&self, runtime: &str, weights: &Weights) -> BTreeSet<Download> {
        let mut programs: Vec<_> =
            self.config.kind(runtime).ok().map(|kind| (kind, self.source(kind))).into_iter().collect();
        let mut downloads = BTreeSet::new();
        if !self.holds_weights(weights) {
            let mut file_bytes = self.library.missing_bytes(weights);
            if let Some(recipe) = Recipe::of(weights, &self.built_weights) {
                programs.push((&Kind::LlamaCpp, self.quantizer_source()));
                if recipe.converted().exists() {
                    file_bytes = 0;
                } else {
                    programs.push((&Kind::Ollama, converter_source()));
                }
            }
            downloads.insert(Download { id: build::files_id(weights).to_string(), bytes: file_bytes });
        }
        downloads.extend(programs.into_iter().filter_map(|(kind, source)| {
            Some(Download { id: kind.to_string(), bytes: self.install_bytes(kind, &source.ok()?) })
        }));
        downloads.retain(|download| download.bytes > 0);
        downloads
    }

    /// Whether the weights can load without a download or a build.
    pub fn holds_weights(&self, weights: &Weights) -> bool {
        match Recipe::of(weights, &self.built_weights) {
            Some(recipe) => {
                recipe.product().exists()
                    || self.library.product(weights).is_some_and(|relayed| self.library.may_have(&relayed))
            }
            None => {
                let is_gone =
                    |file: &WeightFile| matches!(&file.origin, Origin::Local { path } if !path.exists());
                self.library.missing_bytes(weights) == 0 && !weights.files.iter().any(is_gone)
            }
        }
    }

    /// Fetches the weights, or builds them once, installing the tools that it needs.
    pub async fn prepare_weights(
        &self,
        weights: &Weights,
        progress: &ProgressSink,
    ) -> Result<LocalWeights, Error> {
        let Some(recipe) = Recipe::of(weights, &self.built_weights) else {
            return Ok(self.library.fetch(weights, progress).await?);
        };
        let file = recipe.product();
        if !file.exists() {
            self.build(weights, &recipe, progress).await?;
        }
        let sha256 = self.library.sha256(&file, progress).await?;
        match weights.required_sha256.clone() {
            Some(required) if required != sha256 => Err(Error::WrongHash { built: sha256, required }),
            _ => Ok(LocalWeights { files: vec![file], sha256, facts: weights.facts.clone() }),
        }
    }

    /// The machine's llama.cpp if it came with the tools of a build, else the pinned one.
    pub(crate) fn quantizer_source(&self) -> Result<Source, Error> {
        match self.source(&Kind::LlamaCpp)? {
            Source::Own(server, _)
                if build::TOOLS.iter().any(|tool| tool_beside(&server, tool).is_none()) =>
            {
                self.pin(&Kind::LlamaCpp).map(Source::Pinned)
            }
            source => Ok(source),
        }
    }
}
