//! What a model expects at each place of a text, over its whole vocabulary, from `llama-perplexity`.

mod file;

pub use file::{Place, Predictions};

use crate::fault::checked;
use crate::vocabulary::Vocabulary;
use crate::{Error, Fault, Runtimes};
use llmfleet_artifacts::{LocalWeights, ensure_free_space};
use llmfleet_common::text::file_size;
use llmfleet_common::{DivergenceTest, FileContext};
use llmfleet_process::{Scratch, Spec, run};
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

pub(crate) const TOOL: &str = "llama-perplexity";
/// Of one file. A comparison has two.
const MOST_BYTES: u64 = 16_000_000_000;
const TIME_LIMIT: Duration = Duration::from_secs(12 * 3600);

/// The tool, with the model and the settings of a server that has loaded.
#[derive(Clone)]
pub struct Predictor {
    pub(crate) spec: Spec,
    pub(crate) batch: u32,
}

/// Why two models' token ids do not mean the same, if they do not.
pub fn vocabulary_mismatch(one: &LocalWeights, other: &LocalWeights) -> Result<Option<String>, Error> {
    let (Some(one), Some(other)) = (one.files.first(), other.files.first()) else { return Ok(None) };
    Ok(Vocabulary::read(one)?.mismatch(&Vocabulary::read(other)?))
}

impl Runtimes {
    /// Removes the scratch folders that killed processes left.
    pub fn reap_scratch(&self) {
        for parent in [std::env::temp_dir(), self.predictions_folder()] {
            Scratch::reap(&parent);
        }
    }

    /// Beside the weights, since the temporary folder may be small or in RAM.
    fn predictions_folder(&self) -> PathBuf {
        self.built_weights.with_file_name("predictions")
    }

    /// Reads `chunks` whole chunks of `text`. It first makes sure of room for `files` such results.
    pub async fn predict(
        &self,
        predictor: &Predictor,
        weights: &LocalWeights,
        test: &DivergenceTest,
        text: &str,
        chunks: u32,
        files: u64,
    ) -> Result<Predictions, Error> {
        let vocabulary = weights.files.first().map(|file| Vocabulary::read(file)).transpose()?;
        let tokens = vocabulary.as_ref().and_then(Vocabulary::tokens).map_or(0, |tokens| tokens.len());
        let chunk_bytes = (test.compared_in_a_chunk() * file::row_bytes(tokens)) as u64;
        let bytes = u64::from(chunks) * chunk_bytes;
        if bytes > MOST_BYTES {
            return Err(Error::Settings(format!(
                "its token probabilities would take {}, and the limit is {}; set `chunks` to {} or fewer",
                file_size(bytes),
                file_size(MOST_BYTES),
                MOST_BYTES / chunk_bytes
            )));
        }
        let parent = self.predictions_folder();
        fs::create_dir_all(&parent).on_file("create", &parent)?;
        ensure_free_space(&parent, files * bytes)?;
        let folder = Scratch::within(&parent)?;
        let (input, output) = (folder.path().join("text"), folder.path().join("predictions"));
        // The tool drops one line end.
        fs::write(&input, format!("{text}\n")).on_file("write", &input)?;
        let sizes = [
            ("--ctx-size", test.context),
            ("--batch-size", test.context),
            ("--ubatch-size", predictor.batch.min(test.context)),
            ("--chunks", chunks),
        ];
        let spec = predictor.spec.clone().arg("--no-escape").arg("--file").arg(&input);
        let spec = spec.arg("--kl-divergence-base").arg(&output);
        let spec = spec.args(sizes.into_iter().flat_map(|(name, size)| [name.to_owned(), size.to_string()]));
        let said = checked(TOOL, run(&spec, TIME_LIMIT).await?)?;
        // It ends well even where it gave up or the disk filled. The open file outlives its folder.
        File::open(&output).ok().and_then(Predictions::open).ok_or_else(|| Error::Runtime {
            fault: Fault::Other,
            sentence: format!(
                "{TOOL} did not save all its token probabilities; check its log and the free space"
            ),
            log_tail: said.tail(),
        })
    }
}
