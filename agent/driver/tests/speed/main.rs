//! From a server's bytes to a round's figures: the client, the driver and the summary together.

mod conditions;
mod load;
mod matrix;
mod pitfalls;

use llmfleet_analysis::speed::{SpeedSummary, summarize};
use llmfleet_common::*;
use llmfleet_driver::{SpeedDriver, Step, Wanted};
use llmfleet_inference::{Client, Dialect, Target};
use llmfleet_mock::{Behavior, MockEndpoint};

fn scenario(n_prompt: u32, n_gen: u32) -> Scenario {
    Scenario { n_prompt, n_gen }
}

fn ollama() -> Dialect {
    Dialect::Ollama { options: Default::default() }
}

fn target(url: String, dialect: Dialect) -> Target {
    Target { url, dialect, model: "gemma4:e4b".into(), api_key: None, context: None }
}

fn mock(dialect: Dialect, behavior: Behavior) -> (MockEndpoint, Target) {
    let mock = MockEndpoint::start(behavior);
    let url = if dialect == Dialect::OpenAi { mock.url() } else { mock.root() };
    (mock, target(url, dialect))
}

/// Everything that a driver reported.
struct Sweep {
    runtime: &'static str,
    steps: Vec<Step>,
}

impl Sweep {
    async fn run(target: Target, scenarios: &[Scenario], runs: u32) -> Self {
        Self::of(target, scenarios.iter().map(|&scenario| Wanted { scenario, runs }).collect()).await
    }

    async fn of(target: Target, wanted: Vec<Wanted>) -> Self {
        let runtime = if target.dialect == Dialect::OpenAi { ENDPOINT } else { LLAMA_CPP };
        let mut driver = SpeedDriver::new(Client::new(target).unwrap(), wanted);
        // The agent drives it on a task of its own.
        let task = tokio::spawn(async move {
            let mut steps = Vec::new();
            while let Some(step) = driver.next().await {
                steps.push(step);
            }
            steps
        });
        Self { runtime, steps: task.await.unwrap() }
    }

    fn runs(&self, scenario: Scenario) -> Vec<SpeedRun> {
        let measured = self.steps.iter().flat_map(|step| match step {
            Step::Measured(runs) => runs.as_slice(),
            _ => &[],
        });
        measured.filter(|(of, _)| *of == scenario).map(|(_, run)| run.clone()).collect()
    }

    fn summary(&self, scenario: Scenario) -> SpeedSummary {
        summary_of(&round(self.runtime, scenario), self.runs(scenario))
    }

    /// "unsupported: ..." or "failed: ...".
    fn dropped(&self, wanted: Scenario) -> String {
        let why = |step: &Step| match step {
            Step::Unsupported { scenario, reason } if *scenario == wanted => {
                Some(format!("unsupported: {reason}"))
            }
            Step::Failed { scenario, cause } if *scenario == wanted => Some(format!("failed: {cause}")),
            _ => None,
        };
        self.steps.iter().filter_map(why).collect()
    }
}

fn round(runtime: &str, scenario: Scenario) -> Round {
    let basis = Basis::on(None, runtime, "mock".into());
    Round {
        id: RoundId::generate(),
        sweep: SweepId::generate(),
        cell: Cell {
            variant_key: "mock".into(),
            runtime: runtime.into(),
            settings: Settings::default(),
            placement: Placement::Once,
            test: Test::Speed(scenario),
        },
        model: ModelLabel {
            model_id: "mock".into(),
            format: Format::Gguf,
            quant: "F16".into(),
            tier: "16bit".into(),
            about: Default::default(),
        },
        stamp: Stamp { basis, machine: None, engine: None, sha256: None },
        opened_at: Default::default(),
        load_ms: None,
        weight_bytes: None,
        imported: None,
        price: None,
    }
}

fn summary_of(round: &Round, runs: Vec<SpeedRun>) -> SpeedSummary {
    let sample = |(run, unit): (SpeedRun, u32)| Sample {
        id: SampleId::generate(),
        round: round.id,
        unit,
        at: round.opened_at,
        run,
        memory: PeakMemory { host_bytes: Some(u64::from(unit) + 100), gpu_bytes: None },
        conditions: Conditions::default(),
        traffic: None,
    };
    summarize(round, &runs.into_iter().zip(0..).map(sample).collect::<Vec<_>>())
}

fn median(spread: Option<stats::Spread>) -> Option<f64> {
    spread.map(|spread| spread.median)
}
