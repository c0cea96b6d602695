//! From a request and the machines to cells, each with where it stands. Sweeps, dry runs and coverage all
//! come through here, so they cannot disagree.

mod estimate;
mod finding;
mod pool;

pub(crate) use finding::Action;
pub(crate) use pool::Pool;

use llmfleet_common::text::nearest;
use llmfleet_common::{
    BuiltInRuntime, ENDPOINT, Format, MTPLX, Machine, MachineSelector, OLLAMA, Origin, Pinned, PromptKind,
    RuntimeOffer, Series, Settings, Source, SpeedMatrix, Subject, SweepRequest, Test,
};
use llmfleet_store::Store;
use pool::Pools;
use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) struct Planned {
    pub request: SweepRequest,
    pub tests: Vec<Test>,
    pub lines: Vec<Line>,
    /// Why a runtime that the plan names is none.
    pub unknown_runtime: Option<String>,
}

/// The cells of one series.
pub(crate) struct Line {
    pub series: Series,
    /// Its place in the request's subjects.
    pub position: usize,
    /// The `model` of its basis, where that is known.
    pub model: Option<String>,
    pub pool: Arc<Pool>,
}

impl Planned {
    /// `own_host` is the name of the controller's host.
    pub(crate) fn new(
        mut request: SweepRequest,
        store: &Store,
        own_host: Option<&str>,
    ) -> Result<Self, String> {
        request.subjects.iter_mut().for_each(|subject| recall_pin(subject, store));
        let selectors = MachineSelector::parse_all(&request.plan.selection.machines)?;
        let mut machines: Vec<&Machine> = match &request.here {
            Some(machine) => vec![machine],
            None => store.members().values().map(|member| &member.machine).collect(),
        };
        let unknown_runtime = check_runtimes(&mut request.plan.selection.runtimes, &machines).err();
        machines
            .retain(|one| MachineSelector::any_matches(&selectors, &one.name, &one.labels, &one.hardware));

        let mut pools = Pools::new(&request, &machines, own_host);
        let mut lines = Vec::new();
        for (position, subject) in request.subjects.iter().enumerate() {
            if request.plan.only_drafts.contains(&subject.variant.key) {
                continue;
            }
            for runtime in runtimes_for(subject, &request.plan.selection.runtimes, &pools) {
                let (pools, model, settings) = match &subject.variant.source {
                    Source::Endpoint(endpoint) => {
                        let model = format!("{} {}", endpoint.url, endpoint.model);
                        (pools.for_endpoint(endpoint), Some(model), &[][..])
                    }
                    _ => {
                        let model = subject.weights().map(|weights| weights.id.to_string());
                        (pools.for_runtime(&runtime), model, &request.plan.settings[..])
                    }
                };
                for settings in settings_for(subject, &runtime, settings) {
                    let model = match &settings.draft {
                        Some(key) => {
                            let draft = subject_of(&request, key).and_then(Subject::weights);
                            model.as_ref().zip(draft).map(|(model, draft)| format!("{model} {}", draft.id))
                        }
                        None => model.clone(),
                    };
                    lines.extend(pools.iter().map(|pool| Line {
                        series: Series {
                            variant_key: subject.variant.key.clone(),
                            runtime: runtime.clone(),
                            settings: settings.clone(),
                            placement: pool.placement.clone(),
                        },
                        position,
                        model: model.clone(),
                        pool: pool.clone(),
                    }));
                }
            }
        }
        let mut seen = BTreeSet::new();
        let is_first: Vec<bool> = lines.iter().map(|line| seen.insert(&line.series)).collect();
        let lines: Vec<_> =
            lines.into_iter().zip(is_first).filter_map(|(line, is_first)| is_first.then_some(line)).collect();
        Ok(Self { tests: tests_for(&request.plan.speed, &lines), request, lines, unknown_runtime })
    }

    pub(crate) fn subject(&self, line: &Line) -> &Subject {
        &self.request.subjects[line.position]
    }

    /// The variant that drafts for the line, which must be among the request's subjects.
    pub(crate) fn draft(&self, line: &Line) -> Option<&Subject> {
        subject_of(&self.request, line.series.settings.draft.as_ref()?)
    }
}

fn subject_of<'a>(request: &'a SweepRequest, key: &str) -> Option<&'a Subject> {
    request.subjects.iter().find(|subject| subject.variant.key == key)
}

/// A name that is not built in must be one that some machine describes.
fn check_runtimes(asked: &mut [String], machines: &[&Machine]) -> Result<(), String> {
    let offered = machines.iter().flat_map(|machine| &machine.runtimes).map(|offer| offer.name.as_str());
    let known: BTreeSet<&str> =
        BuiltInRuntime::ALL.iter().map(|runtime| runtime.name).chain(offered).collect();
    asked.iter_mut().try_for_each(|name| {
        name.make_ascii_lowercase();
        if known.contains(name.as_str()) {
            return Ok(());
        }
        let nearest = nearest(name, known.iter().copied()).unwrap_or_default();
        Err(format!("no machine offers the runtime `{name}`; did you mean `{nearest}`?"))
    })
}

/// Whatever drafts tokens is measured on each kind of prompt, beside the same settings without drafting. No
/// model drafts for itself, and MTPLX is measured in both its modes unless the plan says.
fn settings_for(subject: &Subject, runtime: &str, planned: &[Settings]) -> Vec<Settings> {
    let all = if planned.is_empty() { vec![Settings::default()] } else { planned.to_vec() };
    let modes = |mut settings: Settings| {
        settings.draft.take_if(|key| *key == subject.variant.key);
        match settings.mtp {
            None if runtime == MTPLX => {
                [false, true].map(|on| Settings { mtp: Some(on), ..settings.clone() }).into()
            }
            _ => vec![settings],
        }
    };
    let paired = |settings: Settings| {
        let Some(plain) = settings.without_speculation() else { return vec![settings] };
        let halves = |kind| [&plain, &settings].map(|half| Settings { prompts: Some(kind), ..half.clone() });
        PromptKind::ALL.into_iter().flat_map(halves).collect()
    };
    all.into_iter().flat_map(modes).flat_map(paired).collect()
}

/// A plan of pairs alone has no use for prompt lengths.
fn tests_for(speed: &SpeedMatrix, lines: &[Line]) -> Vec<Test> {
    if !lines.is_empty() && lines.iter().all(|line| line.series.settings.prompts.is_some()) {
        return SpeedMatrix { prompt: vec![PromptKind::TOKENS], ..speed.clone() }.tests();
    }
    speed.tests()
}

/// An operator's second machine has no pins of its own. A local file's is not recalled, since only its own
/// machine can tell that it has not changed.
fn recall_pin(subject: &mut Subject, store: &Store) {
    if subject.pinned == Pinned::Nothing
        && let Some(known) = store.subject(&subject.variant.key)
        && known.variant.source == subject.variant.source
        && let Some(weights) = known.weights()
        && (weights.build.is_none() || known.variant.quant == subject.variant.quant)
        && !weights.files.iter().any(|file| matches!(file.origin, Origin::Local { .. }))
    {
        subject.pinned = known.pinned.clone();
    }
}

/// None where the plan's runtimes rule the variant out.
fn runtimes_for(subject: &Subject, asked: &[String], pools: &Pools) -> Vec<String> {
    let variant = &subject.variant;
    let fixed = if matches!(variant.source, Source::Endpoint(_)) {
        Some(ENDPOINT)
    } else {
        variant.runtime.as_deref()
    };
    if let Some(fixed) = fixed {
        let is_asked = asked.is_empty() || asked.iter().any(|name| name == fixed);
        return is_asked.then(|| fixed.to_owned()).into_iter().collect();
    }
    if asked.is_empty() {
        return vec![best_runtime(subject, pools).unwrap_or_else(|| usual_runtime(variant.format))];
    }
    let reads_format = |name: &&String| match pools.offers().find(|offer| offer.name == **name) {
        Some(offer) => offer.formats.contains(&variant.format),
        None => BuiltInRuntime::named(name).is_none_or(|runtime| runtime.format == variant.format),
    };
    asked.iter().filter(reads_format).cloned().collect()
}

fn usual_runtime(format: Format) -> String {
    let usual = BuiltInRuntime::ALL.iter().find(|runtime| runtime.format == format);
    usual.map_or_else(|| format.to_string(), |runtime| runtime.name.to_owned())
}

/// One runtime for every profile, so that a comparison is of hardware: the one that leaves least of it idle.
fn best_runtime(subject: &Subject, pools: &Pools) -> Option<String> {
    let is_split = subject.weights().is_some_and(|weights| weights.is_split());
    let can_serve = |offer: &&RuntimeOffer| {
        BuiltInRuntime::named(&offer.name).is_none_or(|runtime| runtime.is_general)
            && offer.formats.contains(&subject.variant.format)
            && (offer.reads_split_files || !is_split)
    };
    let offers: Vec<_> = pools.offers().filter(can_serve).collect();
    let names: BTreeSet<&str> = offers.iter().map(|offer| offer.name.as_str()).collect();
    let demerit = |name: &&str| {
        let own = || offers.iter().filter(|offer| offer.name == *name);
        // Some files of Ollama's library load in nothing else.
        let is_foreign = matches!(subject.variant.source, Source::Ollama { .. }) && *name != OLLAMA;
        let working = own().filter(|offer| offer.problem.is_none()).count();
        let idle_gpus = own().filter(|offer| offer.leaves_gpu_idle()).count();
        let shortfalls: usize = own().map(|offer| offer.shortfalls.len()).sum();
        let origin = own().map(|offer| offer.origin).min();
        // Describing a runtime of one's own does not change what a bare sweep measures.
        let rank = BuiltInRuntime::ALL.iter().position(|runtime| runtime.name == *name);
        (rank.is_none(), std::cmp::Reverse(working), is_foreign, idle_gpus, shortfalls, origin, rank)
    };
    names.into_iter().min_by_key(demerit).map(str::to_owned)
}
