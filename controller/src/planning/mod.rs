//! From a request and the machines to cells, each with where it stands. Sweeps, dry runs and coverage all
//! come through here, so they cannot disagree.

mod estimate;
mod finding;
mod lines;
mod pool;
mod serving;
mod tasks;

pub(crate) use finding::Action;
pub(crate) use pool::Pool;
pub(crate) use tasks::LEAST_CONTEXT;

use llmfleet_common::text::nearest;
use llmfleet_common::{
    Basis, BuiltInRuntime, Digest, Machine, MachineSelector, Origin, Pinned, Series, Subject, SweepRequest,
    Task, Test,
};
use llmfleet_store::Store;
use pool::Pools;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const MOST_CELLS: usize = 1_000_000;

pub(crate) struct Planned {
    pub request: SweepRequest,
    pub tasks: BTreeMap<Test, Task>,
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
    /// In order. A variant that only judges or embeds has none.
    pub tests: Arc<[Test]>,
}

impl Line {
    /// What the machines of its pool would run it on, or the first of them.
    pub(crate) fn basis(&self) -> Basis {
        Basis { model: self.model.clone().unwrap_or_default(), ..self.pool.bases[0].clone() }
    }

    pub(crate) fn speaker(&self) -> Digest {
        self.series.speaker(&self.basis())
    }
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
        // Answers are scored again whichever machine gave them.
        if request.plan.rescores && request.here.is_some() {
            machines.extend(store.members().values().map(|member| &member.machine));
        }
        let unknown_runtime = check_runtimes(&mut request.plan.selection.runtimes, &machines).err();
        machines
            .retain(|one| MachineSelector::any_matches(&selectors, &one.name, &one.labels, &one.hardware));

        tasks::name_counterparts(&mut request.plan, &request.subjects, &machines);
        let mut pools = Pools::new(&request, &machines, own_host);
        let tasks = request.plan.tasks.iter().map(|task| (task.test(), task.clone())).collect();
        let lines = lines::lines(&request, &tasks, &mut pools, store);
        let cells: usize = lines.iter().map(|line| line.tests.len()).sum();
        if cells > MOST_CELLS {
            return Err(format!(
                "this makes {cells} cells, and the limit is {MOST_CELLS}; ask for fewer at once"
            ));
        }
        Ok(Self { request, tasks, lines, unknown_runtime })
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
