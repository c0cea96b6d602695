//! `/metrics` in Prometheus's text format, and `/healthz`.

use crate::core::{Core, Handle};
use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::{Router, extract::State, response::IntoResponse, routing::get};
use llmfleet_analysis::status::MachineState;
use llmfleet_common::{JobOutcome, Tally};
use std::collections::BTreeMap;

/// Since the controller started.
#[derive(Default)]
pub(crate) struct Counters {
    pub samples: u64,
    pub refused_reports: u64,
    jobs: BTreeMap<&'static str, u64>,
}

const OUTCOMES: [&str; 5] = ["done", "stopped", "postponed", "failed", "crashed"];

impl Counters {
    pub(crate) fn count_job(&mut self, outcome: &JobOutcome) {
        *self.jobs.entry(outcome.word()).or_default() += 1;
    }
}

pub(crate) fn router(core: Handle) -> Router {
    Router::new().route("/metrics", get(metrics)).route("/healthz", get(health)).with_state(core)
}

/// Healthy means that the core answers, and that its last write succeeded.
async fn health(State(core): State<Handle>) -> (StatusCode, String) {
    match core.call(|core| Ok(core.write_error.clone())).await {
        Ok(None) => (StatusCode::OK, "ok\n".into()),
        Ok(Some(error)) => (StatusCode::SERVICE_UNAVAILABLE, error + "\n"),
        Err(status) => (StatusCode::SERVICE_UNAVAILABLE, format!("{}\n", status.message())),
    }
}

async fn metrics(State(core): State<Handle>) -> Result<impl IntoResponse, StatusCode> {
    let text = core.call(|core| Ok(render(core))).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

/// Every label is a word of ours, so none needs escaping.
fn render(core: &Core) -> String {
    let mut text = String::new();
    let mut family = |name: &str, help: &str, values: Vec<(String, u64)>| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP llmfleet_{name} {help}\n# TYPE llmfleet_{name} {kind}\n");
        values.iter().for_each(|(labels, value)| text += &format!("llmfleet_{name}{labels} {value}\n"));
    };
    let alone = |value: u64| vec![(String::new(), value)];
    let label = |name: &str, word: &dyn std::fmt::Display| format!("{{{name}=\"{word}\"}}");

    let states: Vec<_> = core.store.members().values().map(|member| core.state_of(member).0).collect();
    let in_state =
        |state| (label("state", &state), states.iter().filter(|own| **own == state).count() as u64);
    family("machines", "Machines of the fleet.", MachineState::ALL.map(in_state).into());
    family("sweeps_running", "Sweeps that have not ended.", alone(core.sweeps.len() as u64));
    let Tally { measured, reused, unsupported, failed, left } =
        core.sweeps.values().map(|active| active.tally()).sum();
    let cells = [
        ("measured", measured),
        ("reused", reused),
        ("unsupported", unsupported),
        ("failed", failed),
        ("left", left),
    ];
    family(
        "sweep_cells",
        "Cells of the running sweeps.",
        cells.map(|(state, cells)| (label("state", &state), cells as u64)).into(),
    );
    let ended = |outcome| (label("outcome", &outcome), core.counters.jobs.get(outcome).copied().unwrap_or(0));
    family("jobs_total", "Jobs that have ended.", OUTCOMES.map(ended).into());
    family("samples_total", "Samples delivered under a valid lease.", alone(core.counters.samples));
    family(
        "reports_refused_total",
        "Reports that came after their lease.",
        alone(core.counters.refused_reports),
    );
    family("journal_bytes", "The size of the journal.", alone(core.store.journal_bytes()));
    family("store_failing", "1 while writes fail.", alone(core.write_error.is_some().into()));
    text
}
