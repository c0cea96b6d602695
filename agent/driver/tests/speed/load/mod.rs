//! Load tests against a mock, from its bytes to a level's figures. Bounds on times are loose, and the
//! ledger's own tests have the exact ones.

mod patterns;
mod pitfalls;

use crate::{mock, round, scenario};
use llmfleet_analysis::load::{LevelSummary, LoadMark, LoadSummary};
use llmfleet_common::*;
use llmfleet_driver::LoadDriver;
use llmfleet_inference::{Client, Dialect};
use llmfleet_mock::{Behavior, Seen};
use std::time::Duration;

fn generated(prompt: u32, generate: u32) -> LoadSource {
    let (prompt, generate) = (Lengths::Fixed(prompt), Lengths::Fixed(generate));
    LoadSource::Generated { prompt, generate, turns: 1, pause_s: 0.0, shared_prefix: 0.0 }
}

fn users(concurrency: u32, requests: u64) -> LoadTest {
    LoadTest {
        source: generated(64, 20),
        pacing: Pacing::Users { concurrency, ramp_s: 0.0 },
        stop: StopRule { requests: Some(requests), seconds: None },
        target: LatencyTarget::default(),
        search_up_to: None,
        thinking: Thinking::Off,
        slots: None,
        timeout_s: None,
        seed: 0,
    }
}

fn paced(ms_per_token: u64) -> Behavior {
    Behavior { per_token: Duration::from_millis(ms_per_token), ..Behavior::default() }
}

struct Load {
    run: LoadRun,
    summary: LoadSummary,
    /// The measured requests, without the warm-up's.
    seen: Vec<Seen>,
    live: Vec<LiveLoad>,
}

impl Load {
    async fn of(test: LoadTest, behavior: Behavior) -> Self {
        Self::with(test, Vec::new(), None, behavior).await
    }

    async fn scripted(pacing: Pacing, lines: Vec<ScriptLine>, behavior: Behavior) -> Self {
        let script = LoadScript {
            name: "own".into(),
            attachment: Sha256::of(""),
            lines: lines.len() as u64,
            effort: Effort::default(),
            context: 0,
            seconds: 0.0,
            pause_s: 0.0,
            is_verbatim: false,
            arena: None,
        };
        let test =
            LoadTest { source: LoadSource::Script(script), pacing, timeout_s: Some(2.0), ..users(1, 6) };
        Self::with(test, lines, None, behavior).await
    }

    async fn with(
        test: LoadTest,
        script: Vec<ScriptLine>,
        budget: Option<Budget>,
        behavior: Behavior,
    ) -> Self {
        let (mock, target) = mock(Dialect::OpenAi, behavior);
        let mut driver =
            LoadDriver::warmed_up(Client::new(target).unwrap(), test, script, budget).await.unwrap();
        let (warm_up, mut live) = (mock.requests().len(), Vec::new());
        while let Some(pacing) = driver.upcoming() {
            let tally = driver.measure(pacing, |now| live.push(now)).await.unwrap();
            driver.keep(LoadLevel { pacing, tally, conditions: Conditions::default() });
        }
        let stored = serde_json::to_string(&driver.finish(PeakMemory::default())).unwrap();
        let run: LoadRun = serde_json::from_str(&stored).unwrap();
        let summary = LoadSummary::of(&round(ENDPOINT, scenario(0, 0)), &run);
        Self { run, summary, seen: mock.requests().split_off(warm_up), live }
    }

    fn level(&self) -> &LevelSummary {
        self.summary.headline().unwrap()
    }

    /// Without those that a busy machine earns.
    fn marks(&self) -> Vec<LoadMark> {
        let is_chance = |mark: &&LoadMark| {
            matches!(
                mark,
                LoadMark::ClientSaturated { .. }
                    | LoadMark::AsForSpeed(llmfleet_analysis::speed::Mark::NotStreamed)
            )
        };
        self.level().marks.iter().filter(|mark| !is_chance(mark)).cloned().collect()
    }
}

#[track_caller]
fn assert_near(value: Option<f64>, truth: f64, share: f64) {
    assert!(value.is_some_and(|value| (value / truth - 1.0).abs() <= share), "{value:?} is not {truth}");
}
