//! The load test: a source of requests, a pacing and a stop rule.
//!
//! A level's streams run on `lane`s, which are threads of their own. A token costs a `stream` a few additions,
//! and all else is worked out in the `ledger` when a request ends.

mod arrivals;
mod descriptors;
mod lane;
mod ledger;
mod level;
mod output;
mod search;
mod source;
mod stream;
mod warm_up;
mod window;

use level::Level;
use llmfleet_common::{
    Budget, LiveLoad, LoadLevel, LoadRun, LoadTally, LoadTest, Pacing, PeakMemory, ScriptLine,
};
use llmfleet_inference::{Client, Patience};
use source::Source;
use std::time::Duration;
use warm_up::WarmUp;

/// For a server to notice that the last level's requests were cut.
const DRAINING_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Request(#[from] llmfleet_inference::Error),
    #[error("the server truncated a prompt of {wanted} tokens to {counted}; raise its context length")]
    Truncates { wanted: u32, counted: u32 },
    #[error(
        "the client may have {limit} open files, too few for {streams} streams; raise the hard limit (`ulimit \
         -Hn`, or a service's LimitNOFILE) to {needed}"
    )]
    Descriptors { streams: u32, limit: u64, needed: u64 },
    #[error("the client cannot start a thread for its streams: {0}")]
    Thread(#[from] std::io::Error),
}

/// Sends nothing between levels, so the caller can watch the machine around each.
pub struct LoadDriver {
    client: Client,
    test: LoadTest,
    source: Source,
    warm_up: WarmUp,
    levels: Vec<LoadLevel>,
    engines: Vec<lane::Engine>,
}

impl LoadDriver {
    /// Checks the endpoint and learns how it counts, with a few requests that are not measured.
    pub async fn warmed_up(
        mut client: Client,
        test: LoadTest,
        script: Vec<ScriptLine>,
        budget: Option<Budget>,
    ) -> Result<Self, LoadError> {
        if let Some(silence) = test.timeout_s.map(Duration::from_secs_f64) {
            let patience =
                Patience { first_token: silence, per_prompt_token: Duration::ZERO, next_token: silence };
            client = client.with_patience(patience);
        }
        let mut source = Source::new(&test, script);
        let warm_up = WarmUp::run(&mut client, &mut source, budget).await?;
        Ok(Self { client, test, source, warm_up, levels: Vec::new(), engines: Vec::new() })
    }

    /// `None` once the test is done.
    pub fn upcoming(&self) -> Option<Pacing> {
        search::next(&self.test, &self.levels)
    }

    /// Dropping the future ends every stream.
    pub async fn measure(
        &mut self,
        pacing: Pacing,
        show: impl FnMut(LiveLoad),
    ) -> Result<LoadTally, LoadError> {
        descriptors::make_room(pacing)?;
        if self.levels.last().is_some_and(|level| level.tally.cut > 0) {
            tokio::time::sleep(DRAINING_TIME).await;
        }
        let source = self.source.renewed();
        self.warm_up.fill_cache(&self.client, &source).await?;
        let level = Level::new(&self.test, pacing, source, &self.warm_up, self.warm_up.budget.clone());
        level.run(&self.client, &mut self.engines, show).await
    }

    pub fn keep(&mut self, level: LoadLevel) {
        self.levels.push(level);
    }

    pub fn levels(&self) -> &[LoadLevel] {
        &self.levels
    }

    pub fn finish(self, memory: PeakMemory) -> LoadRun {
        let rejected_fields = self.client.rejected_fields().iter().map(ToString::to_string).collect();
        LoadRun { test: self.test, levels: self.levels, warm_up: self.warm_up.usage, rejected_fields, memory }
    }
}
