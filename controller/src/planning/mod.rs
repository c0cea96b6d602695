//! From a request and the machines to cells, each with where it stands. Sweeps, dry runs and coverage all
//! come through here, so they cannot disagree.

mod estimate;
mod finding;
mod pool;

pub(crate) use finding::Action;
pub(crate) use pool::Pool;

use llmfleet_common::{
    ENDPOINT, Format, Machine, MachineSelector, OLLAMA, Origin, Pinned, RuntimeOffer, Series, Settings,
    Source, Subject, SweepRequest, Test,
};
use llmfleet_store::Store;
use pool::Pools;
use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) struct Planned {
    pub request: SweepRequest,
    pub tests: Vec<Test>,
    pub lines: Vec<Line>,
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
        machines
            .retain(|one| MachineSelector::any_matches(&selectors, &one.name, &one.labels, &one.hardware));

        let mut pools = Pools::new(&request, &machines, own_host);
        let default_settings = [Settings::default()];
        let mut lines = Vec::new();
        for (position, subject) in request.subjects.iter().enumerate() {
            for runtime in runtimes_for(subject, &request.plan.selection.runtimes, &pools) {
                let (pools, model, settings) = match &subject.variant.source {
                    Source::Endpoint(endpoint) => {
                        let model = format!("{} {}", endpoint.url, endpoint.model);
                        (vec![pools.for_endpoint(endpoint)], Some(model), &[][..])
                    }
                    _ => {
                        let model = subject.weights().map(|weights| weights.id.to_string());
                        (pools.for_runtime(&runtime), model, &request.plan.settings[..])
                    }
                };
                for settings in if settings.is_empty() { &default_settings } else { settings } {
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
        let lines =
            lines.into_iter().zip(is_first).filter_map(|(line, is_first)| is_first.then_some(line)).collect();
        Ok(Self { tests: request.plan.speed.tests(), request, lines })
    }

    pub(crate) fn subject(&self, line: &Line) -> &Subject {
        &self.request.subjects[line.position]
    }
}

/// An operator's second machine has no pins of its own. A local file's is not recalled, since only its own
/// machine can tell that it has not changed.
fn recall_pin(subject: &mut Subject, store: &Store) {
    if subject.pinned == Pinned::Nothing
        && let Some(known) = store.subject(&subject.variant.key)
        && (&known.variant.source, &known.variant.quant) == (&subject.variant.source, &subject.variant.quant)
        && let Some(weights) = known.weights()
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
        return vec![best_runtime(subject, pools).unwrap_or_else(|| variant.format.to_string())];
    }
    let reads_format = |name: &&String| match pools.offers().find(|offer| offer.name == **name) {
        Some(offer) => offer.formats.contains(&variant.format),
        None => *name != ENDPOINT && variant.format != Format::Api,
    };
    asked.iter().filter(reads_format).cloned().collect()
}

/// One runtime for every profile, so that a comparison is of hardware: the one that leaves least of it idle.
fn best_runtime(subject: &Subject, pools: &Pools) -> Option<String> {
    let is_split = subject.weights().is_some_and(|weights| weights.is_split());
    let can_serve = |offer: &&RuntimeOffer| {
        offer.formats.contains(&subject.variant.format) && (offer.reads_split_files || !is_split)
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
        (std::cmp::Reverse(working), is_foreign, idle_gpus, shortfalls, own().map(|offer| offer.origin).min())
    };
    names.into_iter().min_by_key(demerit).map(str::to_owned)
}
