//! A plan's `suites`, and `--suite`.

use super::{Resolved, Wishes};
use anyhow::Result;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Quality")]
pub(crate) struct SuiteFlags {
    /// Score this suite in place of measuring speed: a name from `llmfleet suites list`, or a file
    #[arg(long = "suite", value_name = "NAME_OR_FILE", value_delimiter = ',')]
    pub names: Vec<String>,
}

impl SuiteFlags {
    /// The same flags again, each safe to paste into a shell.
    pub(crate) fn words(&self) -> Vec<String> {
        self.names.iter().map(|name| format!("--suite {}", crate::scope::shell_word(name))).collect()
    }
}

pub(super) async fn resolve(_wishes: &Wishes<'_>, _resolved: &mut Resolved) -> Result<()> {
    Ok(())
}
