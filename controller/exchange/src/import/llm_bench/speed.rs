//! The runs of `raw/*.json` and `summary.csv`.

use super::{Files, format_of, runtime_of};
use crate::import::draft::{Draft, Subject};
use crate::import::input::{Fields, Input};
use crate::import::{ImportError, Known};
use llmfleet_common::text::count;
use llmfleet_common::{
    Caveat, Digest, Drafts, ENDPOINT, Format, LLAMA_CPP, MTPLX, OutsideMethod, OutsideTool, ReportedRun,
    Scenario, Variant,
};
use llmfleet_registry::Registry;
use std::collections::BTreeMap;

pub(crate) const BENCH_VERSION: &str = "bench_version";
/// What llm-bench takes a record without a version to be.
const CURRENT_VERSION: &str = "0.3";
/// Of the runs that llmfleet measured and wrote in this shape.
pub(crate) const OUR_VERSION: &str = "llmfleet";

pub(super) struct Run {
    subject: Subject,
    scenario: Scenario,
    version: String,
    mode: String,
    figures: ReportedRun,
}

impl Files {
    pub(in crate::import) fn add_runs(
        &mut self,
        input: &Input,
        known: &Known,
        notes: &mut Vec<String>,
    ) -> Result<(), ImportError> {
        let registries = [self.registry_of(&input.path, notes), known.registry];
        let runs = input.rows()?.iter().map(|row| read(row, registries)).collect::<Result<Vec<_>, _>>()?;
        for (origin, run) in runs {
            // A raw file has all that its row has, and more.
            if input.is_json() || !self.runs.contains_key(&origin) {
                self.runs.insert(origin, run);
            }
        }
        Ok(())
    }
}

fn read(row: &Fields, registries: [&Registry; 2]) -> Result<(Digest, Run), ImportError> {
    let (model_id, format, quant) = (row.name("model_id")?, format_of(row)?, row.name("quant")?);
    let runtime = runtime_of(&row.text("backend").unwrap_or_else(|| format.to_string()));
    let mode = row.text("generation_mode").unwrap_or_else(|| "ar".into()).to_lowercase();
    let scenario =
        scenario(&row.name("scenario")?).ok_or_else(|| row.wrong("scenario", "is not like p256_g128"))?;
    let (at, number) = (row.time("ts")?, row.needed("run_idx", row.whole("run_idx")?)?);
    row.needed("tg_tps", row.values.get("tg_tps"))?;
    let tg_tps = row.measured("tg_tps")?;
    // Without the key, which old records lack, and at a precision that a spreadsheet keeps.
    let rate = tg_tps.map(|rate| format!("{rate:.1}"));
    let origin = Digest::of(&(OutsideTool::LlmBench, at, &model_id, format, &quant, scenario, number, rate));

    let key = row.text("variant_key");
    let fits = |variant: &&Variant| {
        let is_named = match &key {
            Some(key) => variant.key.eq_ignore_ascii_case(key),
            None => {
                Subject::of(variant).runtime == runtime && (runtime != MTPLX || variant.key.ends_with(&mode))
            }
        };
        is_named && (&variant.model_id, variant.format, &variant.quant) == (&model_id, format, &quant)
    };
    let listed = registries.iter().find_map(|registry| registry.variants().iter().find(fits));
    let subject = listed.map(Subject::of).unwrap_or_else(|| unlisted(row, key, &model_id, format, &quant));
    let total = |name: &str| {
        let counts = row.values.get("raw")?[name].as_array()?.iter().map(|count| count.as_u64());
        u32::try_from(counts.into_iter().try_fold(0, |sum: u64, count| sum.checked_add(count?))?).ok()
    };
    let drafts = total("drafted_by_depth").filter(|&drafted| drafted > 0).zip(total("accepted_by_depth"));
    let figures = ReportedRun {
        origin: Some(origin),
        at: Some(at),
        number: Some(number),
        prompt_tokens: row.whole("n_prompt")?.filter(|&tokens| tokens > 0 && runtime != MTPLX),
        output_tokens: row.whole("n_gen")?.filter(|&tokens| tokens > 0),
        pp_tps: row.measured("pp_tps")?,
        tg_tps,
        sd: None,
        wall_s: row.measured("wall_s")?,
        peak_mem_gb: row.measured("peak_mem_gb")?,
        drafts: drafts.map(|(drafted, accepted)| Drafts { drafted, accepted }),
    };
    let version = row.text(BENCH_VERSION).map_or(CURRENT_VERSION.into(), |version| version.replace(',', "."));
    Ok((origin, Run { subject: Subject { runtime, ..subject }, scenario, version, mode, figures }))
}

fn unlisted(row: &Fields, key: Option<String>, model_id: &str, format: Format, quant: &str) -> Subject {
    let key = key.unwrap_or_else(|| format!("{model_id}__{format}__{quant}"));
    let mut subject = Subject::new(&key, model_id, format, quant);
    subject.model.tier = row.text("tier").unwrap_or(subject.model.tier);
    subject
}

fn scenario(name: &str) -> Option<Scenario> {
    let name = name.to_lowercase();
    let (prompt, generated) = name.strip_prefix('p')?.split_once("_g")?;
    Some(Scenario { n_prompt: prompt.parse().ok()?, n_gen: generated.parse().ok()? })
}

/// llm-bench's means are over all runs of a variant and a scenario, whenever they ran.
pub(super) fn pool(runs: impl Iterator<Item = Run>, notes: &mut Vec<String>) -> Vec<Draft> {
    let (mut pools, mut warm_ups) = (BTreeMap::<_, Vec<Run>>::new(), 0);
    for run in runs {
        let Run { subject: Subject { key, runtime, .. }, scenario, version, mode, .. } = &run;
        let pool = (key.clone(), runtime.clone(), *scenario, version.clone(), mode.clone());
        match run.figures.number {
            Some(0) => warm_ups += 1,
            _ => pools.entry(pool).or_default().push(run),
        }
    }
    notes.extend(
        (warm_ups > 0).then(|| format!("Left out {}, as llm-bench does.", count(warm_ups, "warm-up"))),
    );
    let draft = |((_, runtime, scenario, version, mode), mut runs): (
        (String, String, _, String, String),
        Vec<Run>,
    )| {
        runs.sort_by_key(|run| run.figures.at);
        let (method, limits) =
            if version == OUR_VERSION { (OutsideMethod::Llmfleet, &[][..]) } else { method(&runtime) };
        let subject = runs[0].subject.clone();
        let runs = runs.into_iter().map(|run| run.figures).collect();
        let mut draft = Draft::of_runs(OutsideTool::LlmBench, method, subject, scenario, runs);
        draft.limits = limits.into();
        draft.settings.mtp = (runtime == MTPLX || mode == "mtp").then_some(mode == "mtp");
        draft.options.insert(BENCH_VERSION.into(), version);
        if !["ar", "mtp", "api"].contains(&&*mode) {
            draft.options.insert("generation_mode".into(), mode);
        }
        draft
    };
    pools.into_iter().map(draft).collect()
}

fn method(runtime: &str) -> (OutsideMethod, &'static [Caveat]) {
    use Caveat::*;
    match runtime {
        LLAMA_CPP => (OutsideMethod::LlamaBench, &[EmptyContext, WallIncludesLoad]),
        "mlx" => (OutsideMethod::MlxGenerate, &[WallIncludesLoad]),
        "ds4" => (OutsideMethod::Ds4Bench, &[MemoryWithoutWeights, WallIncludesLoad]),
        MTPLX => (OutsideMethod::MtplxAsk, &[DecodeIncludesPrefill, NominalPrompt, WallIncludesLoad]),
        ENDPOINT => (OutsideMethod::TimedRequest, &[WholeRequestRates, RepeatedPrompt]),
        _ => (OutsideMethod::Unknown, &[]),
    }
}
