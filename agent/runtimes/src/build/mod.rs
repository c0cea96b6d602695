//! Builds GGUF weights from a maker's safetensors: converted once to F16, then quantized from that.

mod convert;
mod tokenizer;
mod tools;

pub(crate) use convert::converter_source;
pub(crate) use tools::TOOLS;

use crate::{Error, Kind, Runtimes};
use convert::{MakerFiles, convert};
use llmfleet_artifacts::ensure_free_space;
use llmfleet_common::{FileContext, Progress, ProgressSink, Sha256, Weights};
use llmfleet_process::FileLock;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokenizer::Original;
use tools::{Tools, publish};

const TIME_FOR_A_STEP: Duration = Duration::from_secs(12 * 3600);
/// The converter holds its output twice while it files it.
const COPIES_WHILE_CONVERTING: u64 = 2;

/// The same for every quantization of one model.
pub(crate) fn files_id(weights: &Weights) -> Sha256 {
    Sha256::of(serde_json::json!(weights.files).to_string())
}

/// Where a build's files go.
pub(crate) struct Recipe {
    folder: PathBuf,
    quant: String,
}

impl Recipe {
    /// `None` for weights that are only fetched.
    pub(crate) fn of(weights: &Weights, built_weights: &Path) -> Option<Self> {
        // The type becomes a file name and an argument.
        let safe =
            |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_uppercase() } else { '_' };
        let quant = weights.build.as_ref()?.chars().map(safe).collect();
        Some(Self { folder: built_weights.join(files_id(weights).short()), quant })
    }

    pub(crate) fn product(&self) -> PathBuf {
        self.file(&self.quant)
    }

    /// The file that is made straight from the maker's.
    pub(crate) fn converted(&self) -> PathBuf {
        self.file(self.converted_type())
    }

    /// Types with a wider range would lose it on the way through F16.
    fn converted_type(&self) -> &str {
        if matches!(self.quant.as_str(), "BF16" | "F32") { &self.quant } else { "F16" }
    }

    fn file(&self, quant: &str) -> PathBuf {
        self.folder.join(format!("{quant}.gguf"))
    }
}

impl Runtimes {
    pub(crate) async fn build(
        &self,
        weights: &Weights,
        recipe: &Recipe,
        progress: &ProgressSink,
    ) -> Result<(), Error> {
        progress(Progress::step(format!("preparing to build {}", recipe.quant)));
        let _building = FileLock::take(recipe.folder.join("lock")).await?;
        if recipe.product().exists() {
            return Ok(());
        }
        let work = Work::start(recipe.folder.join("work"))?;
        let tools = async {
            let server = self.provide(&Kind::LlamaCpp, self.quantizer_source()?, progress).await?;
            Ok(Tools::beside(&server))
        };
        let tools = if recipe.converted().exists() {
            tools.await?
        } else {
            let (tools, (raw, original)) =
                tokio::try_join!(tools, self.fetch_and_convert(weights, &work.0, progress))?;
            finish_conversion(&raw, &original, recipe, &tools, &work.0, progress).await?;
            tools
        };
        if !recipe.product().exists() {
            ensure_free_space(&recipe.folder, weights.facts.weight_bytes)?;
            progress(Progress::step(format!("quantizing to {}", recipe.quant)));
            let draft = work.0.join("quantized.gguf");
            tools.quantize(&recipe.converted(), &draft, &recipe.quant, None).await?;
            publish(&draft, &recipe.product())?;
        }
        Ok(())
    }

    async fn fetch_and_convert(
        &self,
        weights: &Weights,
        work: &Path,
        progress: &ProgressSink,
    ) -> Result<(PathBuf, Original), Error> {
        const TOKENIZER: &str = "tokenizer.json";
        if !weights.files.iter().any(|file| file.name == TOKENIZER) {
            return Err(Error::Unbuildable(format!("it has no {TOKENIZER} to check the build against")));
        }
        let while_converting = weights.file_bytes().saturating_mul(COPIES_WHILE_CONVERTING);
        ensure_free_space(work, self.library.missing_bytes(weights).saturating_add(while_converting))?;
        let maker = Weights { required_sha256: None, ..weights.clone() };
        let (converter, fetched) = tokio::try_join!(
            async { self.provide(&Kind::Ollama, converter_source()?, progress).await },
            async { Ok(self.library.fetch(&maker, progress).await?) },
        )?;
        let files: MakerFiles =
            weights.files.iter().map(|file| file.name.clone()).zip(fetched.files).collect();
        progress(Progress::step("converting to GGUF"));
        let tokenizer_json = files[TOKENIZER].clone();
        let original = tokio::task::spawn_blocking(move || Original::read(&tokenizer_json)).await;
        let original = original
            .map_err(|cause| Error::Unbuildable(format!("its {TOKENIZER} is broken ({cause})")))??;
        Ok((convert(&converter, files, original.adds_bos, work).await?, original))
    }
}

/// The converter labels its output F16 but keeps BF16 tensors, so even F16 goes through the quantizer.
async fn finish_conversion(
    raw: &Path,
    original: &Original,
    recipe: &Recipe,
    tools: &Tools,
    work: &Path,
    progress: &ProgressSink,
) -> Result<(), Error> {
    progress(Progress::step("checking the tokenizer"));
    let rule = original.find_rule(raw, tools, work).await?;
    progress(Progress::step(format!("writing {}", recipe.converted_type())));
    let draft = work.join("converted.gguf");
    tools.quantize(raw, &draft, recipe.converted_type(), Some(rule)).await?;
    fs::remove_file(raw).on_file("remove", raw)?;
    if !original.agrees_with(&draft, tools, work).await? {
        return Err(tokenizer::mismatch());
    }
    publish(&draft, &recipe.converted())
}

/// A folder for drafts. Its name is fixed, so the next build removes what a killed one left.
struct Work(PathBuf);

impl Work {
    fn start(folder: PathBuf) -> Result<Self, Error> {
        drop(Self(folder.clone()));
        fs::create_dir(&folder).on_file("create", &folder)?;
        Ok(Self(folder))
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
