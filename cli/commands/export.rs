//! `export`: stored results as a file.

use super::results::Wanted;
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output;
use anyhow::Result;
use llmfleet_common::text::count;
use llmfleet_exchange::{Error, to_csv, to_json, write_own};
use llmfleet_proto::Call;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet export --format csv
  llmfleet export --format json --model smollm2-135m --samples --out -")]
pub(crate) struct Args {
    #[arg(long, value_enum, ignore_case = true)]
    format: Format,
    /// A file, a folder, or `-` for stdout. Only an earlier export is ever replaced [default: results/]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// With each run's raw timings; JSON only
    #[arg(long)]
    samples: bool,
    #[command(flatten)]
    wanted: Wanted,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One row a cell, for a spreadsheet
    Csv,
    /// The rows of `results --json`
    Json,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if args.samples && args.format != Format::Json {
        return Err(bad_input("--samples needs --format json"));
    }
    let to_stdout = args.out.as_deref() == Some(Path::new("-"));
    if to_stdout && context.json && args.format != Format::Json {
        return Err(bad_input("stdout cannot hold both CSV and the document of --json; leave out one"));
    }
    let rows = Connection::with(context, async |connection| {
        let mut rows = args.wanted.rows(connection, context).await?;
        for row in rows.iter_mut().filter(|_| args.samples) {
            if let Some(round) = row.round {
                row.samples = Some(connection.ask(&Call::Samples(round)).await?);
            }
        }
        Ok(rows)
    })
    .await?;
    let (content, name) = match args.format {
        Format::Csv => (to_csv(&rows), "speed.csv"),
        Format::Json => (to_json(&rows), "speed.json"),
    };
    if to_stdout {
        output::write(&content)?;
        return Ok(ExitCode::SUCCESS);
    }
    anyhow::ensure!(
        !rows.is_empty(),
        "no stored result matches, so nothing was written; see `llmfleet results`"
    );

    let out = args.out.unwrap_or_else(|| "results/".into());
    let is_folder = out.is_dir() || out.as_os_str().as_encoded_bytes().ends_with(b"/");
    let path = if is_folder { out.join(name) } else { out };
    write_own(&path, &content, &context.home).map_err(|error| match error {
        Error::Foreign(_) => bad_input(error),
        Error::File(_) => error.into(),
    })?;
    if context.json {
        output::json(&json!({"path": path.to_string_lossy(), "rows": rows.len()}))?;
    } else {
        output::paragraph(&format!("Wrote {} to {}.", count(rows.len(), "row"), path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}
