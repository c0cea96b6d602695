//! What pages read, and the part of it that a page is about.

use crate::page::Page;
use llmfleet_advice::Records;
use llmfleet_analysis::ledger::{Entry, SpeedEntry, TaskEntry, View, Visit};
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::status::{JobEntry, MachineStatus, Recurring, SweepStatus};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::text::name_matches;
use llmfleet_common::{
    Answer, ENDPOINT, Evidence, Focus, Publication, RoundId, Sample, SampleId, Sha256, Suite, SweepId, Test,
    TestKind,
};

/// What the ledger does not hold. A read that fails gives nothing, and the caller reports it.
pub trait Source {
    fn speed_result(&self, round: RoundId) -> Option<SpeedResult>;
    fn task_result(&self, round: RoundId) -> Option<TaskResult>;
    fn samples(&self, round: RoundId) -> Vec<Sample>;
    fn evidence(&self, round: RoundId) -> Option<Evidence>;
    fn answer(&self, id: SampleId) -> Option<Answer>;
    fn suite(&self, id: &Sha256) -> Option<Suite>;
    fn sweep(&self, id: SweepId) -> Option<SweepStatus>;
    fn jobs(&self, sweep: SweepId) -> Vec<JobEntry>;
    fn machines(&self) -> Vec<MachineStatus>;
    fn schedules(&self) -> Vec<Recurring>;
}

pub(crate) const UNKNOWN_PLACE: &str = "unknown machine";

#[derive(Clone)]
pub(crate) struct Data<'a> {
    pub source: &'a dyn Source,
    pub records: &'a Records<'a>,
    pub publication: &'a Publication,
    pub view: View<'a>,
    /// The one profile that the page is about.
    pub place: Option<&'a str>,
}

/// Its profile, or what stands for one.
pub(crate) fn place_of(visit: &Visit) -> &str {
    match &visit.machine {
        Some(machine) => &machine.profile,
        None if visit.series.runtime == ENDPOINT => ENDPOINT,
        None => UNKNOWN_PLACE,
    }
}

impl<'a> Data<'a> {
    /// By the filters in the page's URL.
    pub(crate) fn filtered(&self, page: &Page<'a>) -> Self {
        let [variant, model, runtime, place] =
            ["variant", "model", "runtime", "machine"].map(|key| page.asked(key));
        let mut data = Self { place, ..self.clone() };
        data.view.lines.retain(|line| {
            variant.is_none_or(|key| line.series.variant_key == key)
                && runtime.is_none_or(|name| line.series.runtime == name)
                && model.is_none_or(|id| line.setup().is_some_and(|setup| setup.model.model_id == id))
        });
        data
    }

    /// The same question for `llmfleet-advice`.
    pub(crate) fn focus(&self, page: &Page) -> Focus {
        let Publication { mut selection, prompt, generate, suites, .. } = self.publication.clone();
        let lists = [
            ("variant", &mut selection.variants),
            ("model", &mut selection.models),
            ("runtime", &mut selection.runtimes),
            ("machine", &mut selection.machines),
        ];
        for (key, list) in lists {
            page.asked(key).into_iter().for_each(|name| *list = vec![name.into()]);
        }
        Focus { selection, prompt, generate, suites, ..Focus::default() }
    }

    fn wants<Figures>(&self, entry: &Entry<Figures>) -> bool {
        let Publication { prompt, generate, suites, .. } = self.publication;
        let picks = |wanted: &[u32], tokens| wanted.is_empty() || wanted.contains(&tokens);
        let is_suite = |label: String| {
            let stem = label.split([':', '+', '@']).next().unwrap_or_default();
            let names = [&label, stem, stem.rsplit('/').next().unwrap_or_default()];
            suites.iter().any(|pattern| names.iter().any(|name| name_matches(pattern, name)))
        };
        let test = entry.test();
        self.place.is_none_or(|place| place_of(&entry.visit) == place)
            && test.scenario().is_none_or(|own| picks(prompt, own.n_prompt) && picks(generate, own.n_gen))
            && (suites.is_empty() || test.kind() != TestKind::Quality || is_suite(test.to_string()))
    }

    /// Each speed cell's results, oldest first.
    pub(crate) fn histories(&self) -> impl Iterator<Item = Vec<&'a SpeedEntry>> {
        self.view.speed().filter(|history| self.wants(history[history.len() - 1]))
    }

    pub(crate) fn speeds(&self) -> Vec<&'a SpeedEntry> {
        self.histories().map(|history| current(&history)).collect()
    }

    pub(crate) fn tasks(&self, kind: TestKind) -> Vec<&'a TaskEntry> {
        let newest = self.view.tasks().map(|history| current(&history));
        newest.filter(|entry| entry.test().kind() == kind && self.wants(entry)).collect()
    }
}

/// A cell shows its newest usable result, and a failure only while it has none.
fn current<'a, Figures>(history: &[&'a Entry<Figures>]) -> &'a Entry<Figures> {
    history.iter().rfind(|entry| entry.status().has_figures()).unwrap_or(&history[history.len() - 1])
}

/// The tests that have figures, the one that the most results share first.
pub(crate) fn tests_of(entries: &[&SpeedEntry]) -> Vec<Test> {
    const USUAL_PROMPT: u32 = 1024;
    let mut counts = std::collections::BTreeMap::<Test, usize>::new();
    for entry in entries {
        *counts.entry(entry.test()).or_default() += usize::from(entry.figures.tg_tps.is_some());
    }
    let distance = |test: Test| test.scenario().map(|scenario| scenario.n_prompt.abs_diff(USUAL_PROMPT));
    let commonest = counts.iter().min_by_key(|&(&test, &count)| (std::cmp::Reverse(count), distance(test)));
    let commonest = commonest.map(|(&test, _)| test);
    commonest.into_iter().chain(counts.into_keys().filter(|&test| Some(test) != commonest)).collect()
}
