//! `backup` and `restore`.

use crate::connection::{Connection, start_own};
use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, local_time};
use anyhow::Result;
use jiff::ZonedDateTime;
use llmfleet_common::FileContext;
use llmfleet_common::text::file_size;
use llmfleet_controller::backup;
use llmfleet_proto::Call;
use serde_json::json;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

const RETRY_PERIOD: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(after_help = "Example:
  llmfleet backup /mnt/safe/

The file holds every result, the fleet's members and the key of its CA, so keep it private.")]
pub(crate) struct BackupArgs {
    /// A new file, or a folder [default: the current folder]
    path: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(after_help = "Example:
  llmfleet restore llmfleet-2027-03-01-0700.backup

A running controller starts again from the backup. What it replaces stays in the home.")]
pub(crate) struct RestoreArgs {
    file: PathBuf,
}

fn refuse_remote(context: &Context) -> Result<()> {
    if context.home.operator_membership().exists() {
        return Err(bad_input("this home uses a controller on another machine; run the command there"));
    }
    Ok(())
}

pub(crate) async fn backup(args: BackupArgs, context: &Context) -> Result<ExitCode> {
    refuse_remote(context)?;
    let given = args.path.unwrap_or_else(|| ".".into());
    let name = ZonedDateTime::now().strftime("llmfleet-%F-%H%M%S.backup").to_string();
    let path = std::path::absolute(if given.is_dir() { given.join(name) } else { given.clone() })
        .on_file("write", &given)?;
    if path.symlink_metadata().is_ok() {
        return Err(bad_input(format!(
            "{} exists, and a backup replaces nothing; name a new file",
            path.display()
        )));
    }
    let end = Connection::with(context, async |connection| connection.ask(&Call::JournalEnd).await).await?;
    backup::write(&context.home, end, &path)?;
    let bytes = path.metadata().on_file("read", &path)?.len();
    if context.json {
        output::json(&json!({"path": path.to_string_lossy(), "bytes": bytes}))?;
    } else {
        output::paragraph(&format!(
            "Wrote {} ({}). It holds the fleet's key, so keep it private.",
            path.display(),
            file_size(bytes)
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) async fn restore(args: RestoreArgs, context: &Context) -> Result<ExitCode> {
    refuse_remote(context)?;
    args.file.metadata().on_file("read", &args.file).map_err(bad_input)?;
    let made_at = backup::stage(&args.file, &context.home).map_err(|error| match error {
        llmfleet_controller::Error::NotABackup(_) => bad_input(error),
        error => error.into(),
    })?;
    // Whoever next holds the home takes the backup: a running controller, or else this command.
    while backup::staged(&context.home).exists() {
        match start_own(&context.home).await? {
            Some(controller) => controller.stop().await?,
            None => tokio::time::sleep(RETRY_PERIOD).await,
        }
    }
    if context.json {
        output::json(&json!({"made_at": made_at}))?;
    } else {
        let folder = context.home.controller();
        output::paragraph(&format!(
            "Restored the backup of {}. What it replaced is kept in {}.",
            local_time(made_at),
            folder.display()
        ))?;
        output::next_step(
            "check `llmfleet fleet list`: a machine that joined since then needs a new token.",
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
