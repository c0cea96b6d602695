//! llama.cpp's quantizer and tokenizer.

use super::TIME_FOR_A_STEP;
use crate::Error;
use crate::fault::checked;
use crate::program::tool_beside;
use crate::vocabulary::RULE_KEY;
use llmfleet_common::FileContext;
use llmfleet_common::LLAMA_CPP;
use llmfleet_process::{Spec, run};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub(crate) const TOOLS: [&str; 2] = ["llama-quantize", "llama-tokenize"];

pub(super) struct Tools {
    quantizer: PathBuf,
    tokenizer: PathBuf,
}

impl Tools {
    pub(super) fn beside(server: &Path) -> Self {
        let [quantizer, tokenizer] =
            TOOLS.map(|name| tool_beside(server, name).unwrap_or(server.with_file_name(name)));
        Self { quantizer, tokenizer }
    }

    /// Writes `from` with tensors of type `quant`, and with another splitting rule if one is given.
    pub(super) async fn quantize(
        &self,
        from: &Path,
        to: &Path,
        quant: &str,
        rule: Option<&str>,
    ) -> Result<(), Error> {
        let new_rule = rule.map(|rule| ["--override-kv".to_owned(), format!("{RULE_KEY}=str:{rule}")]);
        let spec =
            Spec::new(&self.quantizer).args(new_rule.into_iter().flatten()).args([from, to]).arg(quant);
        checked(LLAMA_CPP, run(&spec, TIME_FOR_A_STEP).await?).map(drop)
    }

    pub(super) async fn tokenize(&self, model: &Path, text_file: &Path) -> Result<Option<Vec<u32>>, Error> {
        let spec = Spec::new(&self.tokenizer).args(["--ids", "--no-escape", "--model"]).arg(model);
        let output = checked(LLAMA_CPP, run(&spec.arg("--file").arg(text_file), TIME_FOR_A_STEP).await?)?;
        Ok(output.stdout.lines().find_map(|line| serde_json::from_str(line).ok()))
    }
}

/// Gives a finished file its name, so that a file of that name is always whole.
pub(super) fn publish(draft: &Path, path: &Path) -> Result<(), Error> {
    File::open(draft).and_then(|file| file.sync_all()).on_file("write", draft)?;
    Ok(fs::rename(draft, path).on_file("write", path)?)
}
