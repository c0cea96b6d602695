//! A plan's `suites`, and `--suite`.

use super::{Resolved, Wishes};
use crate::context::Context;
use anyhow::Result;
use llmfleet_common::{Pick, Suite, SuiteRun, Thinking};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Quality")]
pub(crate) struct SuiteFlags {
    /// Score this suite in place of measuring speed: a name from `llmfleet suites list`, or a file
    #[arg(id = "suite", long, value_name = "NAME_OR_FILE", value_delimiter = ',')]
    pub names: Vec<String>,
    #[arg(long)]
    pub limit: Option<u32>,
    #[arg(long = "id")]
    pub ids: Vec<String>,
    #[arg(long = "category")]
    pub categories: Vec<String>,
    #[arg(long = "difficulty")]
    pub difficulties: Vec<String>,
    #[arg(long)]
    pub thinking: Option<Thinking>,
    #[arg(long = "judge")]
    pub judges: Vec<String>,
    #[arg(long)]
    pub embedder: Option<String>,
    #[arg(long)]
    pub pairwise: bool,
    #[arg(long)]
    pub repeats: Option<u32>,
    #[arg(long)]
    pub temperature: Option<f64>,
    #[arg(long)]
    pub max_tokens: Option<u32>,
    #[arg(long)]
    pub judge_weight: Option<f64>,
    #[arg(long)]
    pub seed: Option<u32>,
}

impl SuiteFlags {
    /// The same flags again, each safe to paste into a shell.
    pub(crate) fn words(&self) -> Vec<String> {
        self.names.iter().map(|name| format!("--suite {}", crate::scope::shell_word(name))).collect()
    }

    pub(crate) fn pick(&self) -> Pick {
        let Self { ids, categories, difficulties, limit, .. } = self.clone();
        Pick { ids, categories, difficulties, limit }
    }
}

/// Whether `name` is that of a built-in suite, a file or a folder.
pub(crate) fn is_suite(name: &str) -> bool {
    let _ = name;
    todo!()
}

/// The run that the flags ask for, with its `content`, and the items that it picked. It downloads a public set.
/// The attachment that `content` names is `Attachment(serde_json::to_string(&suite)?)`.
pub(crate) async fn load(name: &str, flags: &SuiteFlags, context: &Context) -> Result<(SuiteRun, Suite)> {
    let _ = (name, flags, context);
    todo!()
}

pub(super) async fn resolve(_wishes: &Wishes<'_>, _resolved: &mut Resolved) -> Result<()> {
    Ok(())
}
