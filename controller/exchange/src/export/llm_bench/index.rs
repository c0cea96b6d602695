//! `index.json`: what each variant has, and lacks, of the speed matrix and the catalogue's tasks.

use super::{OUR_VERSION, Scored, iso, labels, with};
use llmfleet_common::{LLAMA_CPP, MTPLX, Round, SpeedMatrix};
use llmfleet_registry::{CatalogueTask, Lane, catalogue};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

const STATUSES: [&str; 7] =
    ["measured", "directional", "diagnostic", "missing", "optional", "speed_only", "unsupported"];

/// What the registry says of a variant, and results do not.
#[derive(Default)]
pub struct Listing {
    pub architecture: Option<String>,
    pub approx_size_gb: Option<f64>,
    pub is_held: bool,
}

pub(super) fn of(
    variants: BTreeMap<&String, &Round>,
    runs: &[Value],
    scored: &[Scored],
    listing: &dyn Fn(&str) -> Listing,
) -> Value {
    let entry = |(key, round): (&String, &Round)| {
        let scored: Vec<_> = scored.iter().filter(|one| one.result.round.cell.variant_key == *key).collect();
        let Listing { architecture, approx_size_gb, is_held } = listing(key);
        let logprobs = (round.cell.runtime == LLAMA_CPP).then_some("logprobs");
        let capabilities =
            ["chat", "code_eval_chat", "completions", "tool_use_eval"].into_iter().chain(logprobs);
        let rest = json!({
            "capabilities": capabilities.collect::<BTreeSet<_>>(),
            "architecture": scored.first().map_or(architecture.into(), |one| one.rows[0]["architecture"].clone()),
            "approx_size_gb": approx_size_gb,
            "exists_locally": is_held,
            "speed": speed(&runs.iter().filter(|run| run["variant_key"] == **key).collect::<Vec<_>>()),
            "evals": evals(&round.cell.runtime, &scored),
        });
        with(with(json!({"key": key}), labels(round)), rest)
    };
    let entries: Vec<_> = variants.into_iter().map(entry).collect();
    let total = |of: fn(&Value) -> Option<u64>| entries.iter().filter_map(of).sum::<u64>();
    let newest = scored.iter().map(|one| iso(one.result.closed_at));
    json!({
        // That of the newest result, so that the same results give the same file.
        "generated_at": newest.chain(runs.iter().filter_map(|run| Some(run["ts"].as_str()?.into()))).max(),
        "bench_version": OUR_VERSION,
        "registry_path": "models/registry.yaml",
        "variants": entries,
        "totals": {
            "variants": entries.len(),
            "speed_complete": total(|one| Some((one["speed"]["scenarios_measured"] == one["speed"]["scenarios_total"]).into())),
            "evals_started": total(|one| Some((one["evals"]["tasks_measured"] != 0).into())),
            "evals_missing_required": total(|one| one["evals"]["coverage_summary"]["missing"].as_u64()),
        },
    })
}

fn speed(runs: &[&Value]) -> Value {
    let matrix = SpeedMatrix::default();
    let is_done =
        |name: &String| runs.iter().filter(|run| run["scenario"] == **name).count() >= matrix.runs as usize;
    json!({
        "scenarios_measured": matrix.tests().iter().map(ToString::to_string).filter(is_done).count(),
        "scenarios_total": matrix.tests().len(),
        "last_measured": runs.iter().filter_map(|run| run["ts"].as_str()).max(),
    })
}

/// Unlike in llm-bench, a partial run leaves its task to be done.
fn evals(runtime: &str, scored: &[&Scored]) -> Value {
    let listed = |one: &Scored| catalogue().task(&one.scores.task).filter(|task| task.lane.is_some());
    let whole = scored.iter().filter(|one| !one.is_partial);
    let done: BTreeSet<_> = whole.filter_map(|one| Some(listed(one)?.name.as_str())).collect();
    let extra: BTreeSet<_> =
        scored.iter().filter(|one| listed(one).is_none()).map(|one| &one.scores.task).collect();
    let cell = |task: &CatalogueTask| Some(coverage(task, task.lane?, runtime, done.contains(&*task.name)));
    let coverage: Vec<_> = catalogue().tasks.iter().filter_map(cell).collect();
    let required = || coverage.iter().filter(|cell| cell["required"] == true && cell["supported"] == true);
    let tasks = required().filter(|cell| cell["measured"] == true).filter_map(|cell| cell["task"].as_str());
    let tasks: BTreeSet<_> = tasks.collect();
    let tally = |status: &str| {
        (status.into(), coverage.iter().filter(|cell| cell["status"] == status).count().into())
    };
    let summary: Map<_, _> =
        STATUSES.into_iter().map(tally).chain([("total".into(), coverage.len().into())]).collect();
    json!({
        "tasks_measured": tasks.len(),
        "tasks_supported": required().count(),
        "tasks": tasks,
        "coverage": coverage,
        "coverage_summary": summary,
        "extra_tasks": extra,
        "last_measured": scored.iter().map(|one| one.result.closed_at).max().map(iso),
    })
}

fn coverage(task: &CatalogueTask, lane: Lane, runtime: &str, is_measured: bool) -> Value {
    let is_speed_only = runtime == MTPLX;
    let is_supported = is_measured || (!is_speed_only && (!task.likelihoods || runtime == LLAMA_CPP));
    let confidence = match lane {
        Lane::Diagnostic => "diagnostic",
        _ if task.directional => "directional",
        _ => "measured",
    };
    json!({
        "dim": task.dimension,
        "task": task.name,
        "runner": task.harness.as_ref().unwrap_or(&task.name),
        "lane": if is_speed_only { "mtplx_speedup".into() } else { lane.to_string() },
        "required": lane == Lane::Primary && !is_speed_only,
        "supported": is_supported,
        "measured": is_measured,
        "confidence": confidence,
        "status": match lane {
            _ if is_measured => confidence,
            _ if is_speed_only => "speed_only",
            _ if !is_supported => "unsupported",
            Lane::Diagnostic => "diagnostic",
            Lane::Optional => "optional",
            Lane::Primary => "missing",
        },
    })
}
