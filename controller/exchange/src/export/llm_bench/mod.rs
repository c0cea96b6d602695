//! The files that llm-bench's dashboard and site read.

mod index;

pub use index::Listing;

use super::Error;
use super::table::write;
use crate::import::llm_bench::{ARCHITECTURE, BENCH_VERSION, FULL, OUR_VERSION, PRIMARY, RUN_ID, SUMMARY};
use crate::import::metrics::{AGGREGATED, HEADLINE};
use jiff::Timestamp;
use llmfleet_analysis::quality::QualitySummary;
use llmfleet_analysis::speed::summarize;
use llmfleet_common::stats::Spread;
use llmfleet_common::text::memory_gb;
use llmfleet_common::{
    ENDPOINT, Ending, Evidence, Format, LLAMA_CPP, Reported, ReportedRun, Round, Sample, Scores, Settings,
    Test, WholeResult,
};
use llmfleet_registry::catalogue;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const RUN_COLUMNS: &str = "ts model_id fmt backend artifact_type quant scenario generation_mode n_prompt n_gen \
                           pp_tps tg_tps peak_mem_gb wall_s run_idx bench_version variant_key tier";
const EVAL_COLUMNS: &str = "variant model_id fmt backend artifact_type quant tier family architecture dim task \
                            run_id ts subtask metric value stderr";

/// Each file's name and content. Of speed it takes the newest results, and of quality all.
pub fn to_llm_bench(
    results: &[WholeResult],
    listing: &dyn Fn(&str) -> Listing,
) -> Result<Vec<(&'static str, Vec<u8>)>, Error> {
    let completed = || results.iter().filter(|result| result.ending == Ending::Completed);
    let has_both =
        |test| matches!(test, Test::Speed(scenario) if scenario.n_prompt > 0 && scenario.n_gen > 0);
    let timed: Vec<_> = completed().filter(|result| has_both(result.round.cell.test)).collect();
    let machines = timed.iter().filter_map(|result| result.round.stamp.machine.as_ref());
    let machines: BTreeMap<_, _> =
        machines.map(|machine| (&machine.profile, machine.name.as_str())).collect();
    if machines.len() > 1 {
        return Err(Error::SeveralMachines(machines.into_values().collect::<Vec<_>>().join(", ")));
    }
    let mut runs: Vec<_> = timed.into_iter().flat_map(run_rows).collect();
    runs.sort_by(|one, other| one["ts"].as_str().cmp(&other["ts"].as_str()));

    let mut scored: Vec<_> = completed().filter_map(|result| Scored::of(result, listing)).collect();
    scored.sort_by_key(|one| one.result.closed_at);
    let mut headlines = BTreeMap::new();
    for one in &scored {
        let best = headlines.entry((&one.result.round.cell.variant_key, &one.scores.task)).or_insert(one);
        if one.is_partial <= best.is_partial {
            *best = one;
        }
    }
    let full: Vec<_> =
        scored.iter().flat_map(|one| &one.rows).filter(|row| row["subtask"] != AGGREGATED).collect();
    let csv = |columns: &str, rows: Vec<&Value>| {
        let titles: Vec<_> = columns.split_whitespace().collect();
        write(&titles, rows.into_iter().map(|row| titles.iter().map(|&title| row[title].clone()).collect()))
    };
    let rounds = completed().map(|result| (&result.round.cell.variant_key, &result.round));
    Ok(vec![
        (SUMMARY, csv(RUN_COLUMNS, runs.iter().collect())),
        (FULL, csv(EVAL_COLUMNS, full)),
        (PRIMARY, csv(EVAL_COLUMNS, headlines.values().map(|one| &one.rows[0]).collect())),
        ("index.json", super::to_json(&index::of(rounds.collect(), &runs, &scored, listing))),
    ])
}

fn labels(round: &Round) -> Value {
    let model = &round.model;
    json!({
        "model_id": model.model_id,
        "fmt": model.format,
        "backend": match &*round.cell.runtime {
            LLAMA_CPP => "gguf",
            ENDPOINT => "openai-compatible",
            other => other,
        },
        "artifact_type": match model.format {
            Format::Gguf => "gguf_file",
            Format::Mlx | Format::Safetensors => "hf_repo",
            Format::Api => "endpoint",
        },
        "quant": model.quant,
        "tier": model.tier,
        "family": model.about.family,
    })
}

fn with(mut row: Value, more: Value) -> Value {
    if let (Value::Object(row), Value::Object(more)) = (&mut row, more) {
        row.extend(more);
    }
    row
}

fn iso(at: Timestamp) -> String {
    at.strftime("%FT%T+00:00").to_string()
}

fn run_rows(result: &WholeResult) -> Vec<Value> {
    let (round, settings) = (&result.round, &result.round.cell.settings);
    let runs = match &result.evidence {
        Some(Evidence::ReportedSpeed(speed)) => speed.runs.clone(),
        _ => result
            .samples
            .iter()
            .filter(|one| one.conditions.counts())
            .map(|one| run_of(round, one))
            .collect(),
    };
    let outside = round.imported.as_ref().filter(|imported| !imported.is_like_ours());
    let version =
        outside.map(|one| one.options.get(BENCH_VERSION).cloned().unwrap_or_else(|| one.tool.to_string()));
    // llm-bench pools the runs of one mode, and has no other column for settings.
    let mode = match settings.mtp {
        Some(true) => "mtp",
        _ if round.cell.runtime == ENDPOINT => "api",
        _ => "ar",
    };
    let mode = format!("{mode} {}", Settings { mtp: None, ..settings.clone() });
    let row = |(number, run): (u32, ReportedRun)| {
        let figures = json!({
            "ts": iso(run.at.unwrap_or(result.closed_at)),
            "scenario": round.cell.test.to_string(),
            "generation_mode": mode.trim_end(),
            "n_prompt": run.prompt_tokens.or(round.cell.test.scenario().map(|scenario| scenario.n_prompt)),
            "n_gen": run.output_tokens.or(round.cell.test.scenario().map(|scenario| scenario.n_gen)),
            "pp_tps": run.pp_tps,
            "tg_tps": run.tg_tps,
            "peak_mem_gb": run.peak_mem_gb,
            "wall_s": run.wall_s,
            "run_idx": run.number.unwrap_or(number),
            "bench_version": version.as_deref().unwrap_or(OUR_VERSION),
            "variant_key": round.cell.variant_key,
        });
        with(labels(round), figures)
    };
    (1..).zip(runs).map(row).collect()
}

fn run_of(round: &Round, sample: &Sample) -> ReportedRun {
    let (summary, timing) = (summarize(round, std::slice::from_ref(sample)), &sample.run.timing);
    let only = |spread: Option<Spread>| spread.map(|spread| spread.mean);
    ReportedRun {
        at: Some(sample.at),
        prompt_tokens: timing.prompt_tokens,
        output_tokens: timing.output_tokens,
        pp_tps: only(summary.pp_tps),
        tg_tps: only(summary.tg_tps),
        wall_s: only(summary.wall_ms).map(|ms| ms / 1e3),
        peak_mem_gb: sample.memory.host_bytes.map(memory_gb),
        ..ReportedRun::default()
    }
}

struct Scored<'a> {
    result: &'a WholeResult,
    scores: &'a Scores,
    is_partial: bool,
    /// The headline first.
    rows: Vec<Value>,
}

impl<'a> Scored<'a> {
    fn of(result: &'a WholeResult, listing: &dyn Fn(&str) -> Listing) -> Option<Self> {
        let Some(Evidence::Scores(scores)) = &result.evidence else { return None };
        let (round, summary) = (&result.round, QualitySummary::from(scores));
        let (key, stated_id) = (&round.cell.variant_key, scores.options.get(RUN_ID));
        let is_partial = stated_id.map_or(summary.is_partial(), |id| !id.ends_with("_full"));
        let ts = result.closed_at.strftime("%Y%m%dT%H%M%SZ").to_string();
        let own_id = || format!("{ts}_{key}_{}", if is_partial { "smoke" } else { "full" });
        let figures = if scores.reported.is_empty() {
            vec![own_figure(scores, summary.score?)]
        } else {
            scores.reported.clone()
        };
        let is_mean = scores.options.get(HEADLINE).is_some_and(|headline| headline == AGGREGATED);
        let common = json!({
            "variant": key,
            "architecture": scores.options.get(ARCHITECTURE).cloned().or_else(|| listing(key).architecture),
            "dim": dimension(&scores.task),
            "task": scores.task,
            "run_id": stated_id.cloned().unwrap_or_else(own_id),
            "ts": ts,
        });
        let common = with(labels(round), common);
        let row = |Reported { subtask, metric, value, stderr, .. }| {
            let subtask = subtask.unwrap_or_else(|| if is_mean { AGGREGATED } else { &scores.task }.into());
            with(
                common.clone(),
                json!({"subtask": subtask, "metric": metric, "value": value, "stderr": stderr}),
            )
        };
        Some(Self { result, scores, is_partial, rows: figures.into_iter().map(row).collect() })
    }
}

fn dimension(task: &str) -> &'static str {
    let listed = catalogue().task(task).or_else(|| catalogue().task(task.strip_suffix("_instruct")?));
    listed.map_or("other", |task| &task.dimension)
}

/// A plain standard error holds only for independent items of equal weight.
fn own_figure(scores: &Scores, value: f64) -> Reported {
    let ids: BTreeSet<_> =
        scores.items.iter().map(|item| item.tags.bundle.as_ref().unwrap_or(&item.id)).collect();
    let is_plain = ids.len() == scores.items.len() && scores.items.iter().all(|item| item.weight.is_none());
    let spread = Spread::of(scores.items.iter().filter_map(|item| item.score)).filter(|_| is_plain);
    let stderr = spread.and_then(|spread| Some(spread.sd? / f64::from(spread.n).sqrt()));
    Reported { subtask: None, metric: "score,none".into(), value, stderr, n: None }
}
