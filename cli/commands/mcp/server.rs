//! The tools, as the protocol lists and calls them.

use super::compact::compact;
use super::inputs::{Changes, Compare, Coverage, Predict, Recommend, Results, words};
use anyhow::{Result, anyhow};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

/// A command line to answer.
pub(super) struct Job {
    pub words: Vec<String>,
    pub reply: oneshot::Sender<Result<Value>>,
}

pub(super) struct Server {
    jobs: mpsc::Sender<Job>,
}

impl Server {
    pub(super) fn new(jobs: mpsc::Sender<Job>) -> Self {
        Self { jobs }
    }

    async fn call(&self, words: Result<Vec<String>>, rows: usize, has_details: bool) -> CallToolResult {
        let answer = async {
            let (reply, answer) = oneshot::channel();
            self.jobs
                .send(Job { words: words?, reply })
                .await
                .map_err(|_| anyhow!("the server is stopping"))?;
            answer.await?
        };
        match answer.await {
            Ok(answer) => CallToolResult::structured(compact(&answer, rows, has_details)),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        }
    }
}

#[tool_router]
impl Server {
    /// Which model to use: the best variant and runtime for each of the user's machines, or the best machine
    /// for a model, within limits on memory, speed, quality, context and cost. It says why the runner-up lost.
    #[tool(annotations(title = "Recommend a model", read_only_hint = true, open_world_hint = false))]
    async fn recommend(&self, Parameters(input): Parameters<Recommend>) -> CallToolResult {
        self.call(words("recommend", &input), input.shared.rows(), false).await
    }

    /// Measured speed, memory and quality side by side, for machines, quantizations, runtimes, models or two
    /// sweeps. Ratios have intervals, and "within noise" is a verdict.
    #[tool(annotations(title = "Compare", read_only_hint = true, open_world_hint = false))]
    async fn compare(&self, Parameters(input): Parameters<Compare>) -> CallToolResult {
        self.call(words("compare", &input), input.shared.rows(), false).await
    }

    /// The stored results, a row for each variant, machine and test. It also shows which names exist.
    #[tool(annotations(title = "List results", read_only_hint = true, open_world_hint = false))]
    async fn results(&self, Parameters(input): Parameters<Results>) -> CallToolResult {
        let words = input.command().and_then(|command| words(command, &input));
        self.call(words, input.shared.rows(), input.detail).await
    }

    /// Which tests have a result, and why the others have none. A gap's `fix` is the command that closes it.
    #[tool(annotations(title = "Show coverage", read_only_hint = true, open_world_hint = false))]
    async fn coverage(&self, Parameters(input): Parameters<Coverage>) -> CallToolResult {
        self.call(words("coverage", &input), input.shared.rows(), false).await
    }

    /// What got faster, slower, better or worse in the last sweep or since a date, beside what else changed.
    #[tool(annotations(title = "Show changes", read_only_hint = true, open_world_hint = false))]
    async fn changes(&self, Parameters(input): Parameters<Changes>) -> CallToolResult {
        self.call(words("changes", &input), input.shared.rows(), false).await
    }

    /// An estimate of decode speed and fit, with its range, where nothing was measured or for a chip that the
    /// user does not own. It is not a measurement.
    #[tool(annotations(title = "Estimate speed", read_only_hint = true, open_world_hint = false))]
    async fn predict(&self, Parameters(input): Parameters<Predict>) -> CallToolResult {
        self.call(words("predict", &input), input.shared.rows(), false).await
    }
}

#[tool_handler(
    name = "llmfleet",
    instructions = "Benchmarks of language models on the user's own machines. Start with `recommend`. A model has \
                    variants, one for each quantization or host. Read `headline` first. `tg_tps` is decode speed and \
                    `pp_tps` prefill, in tokens a second; scores run from 0 to 1. An absent field is unknown, and never \
                    0. A `marked` or `imported` result has a `reason` to pass on. No tool measures anything: `missing` \
                    and `fix` hold the shell commands that do, for the user to run."
)]
impl ServerHandler for Server {}
