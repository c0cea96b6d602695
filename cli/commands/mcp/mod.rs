//! `mcp`: the answers of other commands, for a coding assistant.

mod compact;
mod inputs;
mod server;

use super::{Command, changes, compare, coverage, inquiry, predict, recommend, results};
use crate::context::Context;
use crate::failure::bad_input;
use anyhow::{Result, anyhow};
use clap::Parser;
use rmcp::{ServiceExt, transport::stdio};
use serde_json::{Value, json};
use server::{Job, Server};
use std::collections::BTreeMap;
use std::process::ExitCode;
use tokio::sync::mpsc;

#[derive(clap::Args)]
#[command(
    after_help = "A read-only server on stdin and stdout, which the assistant starts itself. Its tools are
recommend, compare, results, coverage, changes and predict.

Example:
  claude mcp add llmfleet -- llmfleet mcp"
)]
pub(crate) struct Args {}

pub(crate) async fn run(_args: Args, context: &Context) -> Result<ExitCode> {
    let (jobs, mut queue) = mpsc::channel::<Job>(1);
    let serve = async {
        let service = Server::new(jobs).serve(stdio()).await;
        let refusal = |error| anyhow!("no MCP session began ({error}); let an MCP client start this command");
        service.map_err(refusal)?.waiting().await?;
        Ok(ExitCode::SUCCESS)
    };
    // One call at a time, since each may take the home's lock.
    let work = async {
        while let Some(Job { words, reply }) = queue.recv().await {
            if !reply.is_closed() {
                // The client may have given up meanwhile.
                let _ = reply.send(Box::pin(answer(words, context)).await);
            }
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = serve => outcome,
        never = work => never,
    }
}

/// What the command of these words prints with `--json`.
async fn answer(words: Vec<String>, context: &Context) -> Result<Value> {
    let parsed = crate::Cli::try_parse_from(["llmfleet".to_owned()].into_iter().chain(words));
    let question = match parsed.map_err(refusal)?.command {
        Command::Recommend(args) => recommend::question(*args, context)?,
        Command::Compare(args) => compare::question(*args, context)?,
        Command::Changes(args) => changes::question(*args, context)?,
        Command::Predict(args) => predict::question(*args, context)?,
        Command::Results(args) => return Ok(table(results::rows(&args, context).await?)),
        Command::Coverage(args) => return Ok(table(coverage::rows(&args, context).await?)),
        _ => unreachable!("each tool is one of these commands"),
    };
    inquiry::ask(question, context).await
}

/// Without the usage, which is of the command line.
fn refusal(error: clap::Error) -> anyhow::Error {
    let text = error.to_string();
    bad_input(text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
}

/// The counts are of all rows, however few are shown.
fn table(rows: Vec<Value>) -> Value {
    let mut statuses = BTreeMap::<&str, usize>::new();
    rows.iter()
        .filter_map(|row| row["status"].as_str())
        .for_each(|one| *statuses.entry(one).or_default() += 1);
    let next = rows.is_empty().then_some(
        "Nothing matches. In a shell, `llmfleet sweep` measures the user's variants, `llmfleet sweep --suite NAME` \
         scores them, and `llmfleet sweep quick` tries a small model.",
    );
    json!({"total": rows.len(), "statuses": statuses, "next": next, "rows": rows})
}
