//! The speed rows of `export --format json`, with or without their samples.

use super::ImportError;
use super::draft::imported;
use super::fleet::check;
use super::input::{Document, Input};
use jiff::Timestamp;
use llmfleet_analysis::coverage::Status;
use llmfleet_common::text::count;
use llmfleet_common::{
    About, Caveat, Cell, Digest, Ending, Evidence, Failure, Format, ModelLabel, OutsideMethod, OutsideTool,
    Parcel, Placement, ReportedSpeed, Round, Sample, Scenario, Settings, Stamp, SweepId, Test, Timing,
    WholeResult,
};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct Row {
    variant_key: String,
    model_id: String,
    fmt: Format,
    quant: String,
    tier: String,
    runtime: String,
    settings: Settings,
    scenario: String,
    n_prompt: u32,
    n_gen: u32,
    status: Status,
    reason: Option<String>,
    load_s: Option<f64>,
    weight_bytes: Option<u64>,
    ts: Timestamp,
    sweep: SweepId,
    round: Digest,
    log_tail: Option<String>,
    figures: Option<Value>,
    stamp: Stamp,
    samples: Option<Value>,
}

pub(super) fn read(input: &Input, notes: &mut Vec<String>) -> Result<Vec<Parcel>, ImportError> {
    let (mut parcels, mut others) = (Vec::new(), 0);
    for document in input.documents() {
        let document = document?;
        let fields = document.fields()?;
        let is_speed = fields.values.contains_key("n_prompt") && fields.text("round").is_some();
        match fields.text("status").as_deref() {
            Some("imported") => others += 1,
            _ if is_speed => parcels.push(Parcel::Result(Box::new(result(document)?))),
            _ => others += 1,
        }
    }
    notes.extend((others > 0).then(|| {
        format!(
            "Left out {} that a fleet's own speed test did not give; `--format fleet` has all.",
            count(others, "row")
        )
    }));
    Ok(parcels)
}

fn result(document: Document) -> Result<WholeResult, ImportError> {
    let row: Row = document.parse()?;
    let scenario = Scenario { n_prompt: row.n_prompt, n_gen: row.n_gen };
    let test = test(&row.scenario, scenario)
        .ok_or_else(|| document.damaged("`scenario` is not that of its lengths"))?;
    let reason = row.reason.unwrap_or_default();
    let ending = match row.status {
        Status::Failed => Ending::Failed(Failure { cause: reason, log_tail: row.log_tail }),
        Status::Unsupported => Ending::Unsupported { reason },
        _ => Ending::Completed,
    };
    let mut samples = row.samples.unwrap_or_else(|| Value::Array(Vec::new()));
    pack_chunks(&mut samples);
    let samples =
        Vec::<Sample>::deserialize(samples).map_err(|_| document.damaged("`samples` cannot be read"))?;
    let mut origin = imported(OutsideTool::Llmfleet, OutsideMethod::Llmfleet);
    let figures = row.figures.filter(|_| samples.is_empty());
    if figures.is_some() {
        (origin.origins, origin.limits) = (vec![row.round], vec![Caveat::NoSamples]);
    }
    let placement =
        row.stamp.machine.as_ref().map_or(Placement::Once, |one| Placement::Profile(one.profile.clone()));
    let round = Round {
        // The result's own id is kept for the result with its samples.
        id: if figures.is_some() { Digest::of(&row.round) } else { row.round }.into(),
        sweep: row.sweep,
        cell: Cell {
            variant_key: row.variant_key,
            runtime: row.runtime,
            settings: row.settings,
            placement,
            test,
        },
        model: ModelLabel {
            model_id: row.model_id,
            format: row.fmt,
            quant: row.quant,
            tier: row.tier,
            about: About::default(),
        },
        stamp: row.stamp,
        opened_at: samples.first().map_or(row.ts, |sample| sample.at),
        load_ms: row.load_s.map(|seconds| seconds * 1e3),
        weight_bytes: row.weight_bytes,
        price: None,
        imported: Some(origin),
    };
    let evidence = figures
        .map(|figures| Evidence::ReportedSpeed(ReportedSpeed { runs: Vec::new(), figures: Some(figures) }));
    let result = WholeResult { round, closed_at: row.ts, ending, samples, evidence };
    check(&result).map_err(|cause| document.damaged(cause))?;
    Ok(result)
}

fn test(name: &str, scenario: Scenario) -> Option<Test> {
    let rest = name.strip_prefix(&scenario.to_string())?;
    let Some(time) = rest.strip_prefix('_') else { return rest.is_empty().then_some(Test::Speed(scenario)) };
    let seconds = time.parse::<jiff::SignedDuration>().ok()?.as_secs().try_into().ok()?;
    Some(Test::Sustained { scenario, seconds })
}

fn pack_chunks(samples: &mut Value) {
    crate::export::change_chunks(samples, &|numbers| {
        let timing = Timing { chunk_us: Vec::deserialize(numbers).ok()?, ..Timing::default() };
        Some(serde_json::to_value(timing).ok()?["chunk_us"].take())
    });
}
