//! What got faster, slower, better or worse, by more than each cell's own noise.

mod company;
mod scores;
mod text;
mod timed;

pub use timed::Screen;

use crate::differences::{self, Difference};
use crate::noise::Noise;
use crate::scope::{Missing, Scope, Sweep};
use crate::speed::Verdict;
use crate::{Error, Records, SweepNote};
use jiff::Timestamp;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::ledger::{Entry, SpeedEntry, TaskEntry};
use llmfleet_common::text::local_time;
use llmfleet_common::{ChangesInquiry, SweepId, Test, TestKind};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

/// For speed, for load and for quality, so that one sweep in twenty at most has a false alarm.
const ALPHA: f64 = 0.05 / 3.0;
/// Beyond this many cells, those that did not change are only counted.
const MOST_STEADY_CELLS: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub headline: String,
    /// The sweep that was judged, unless a date was given.
    pub sweep: Option<SweepId>,
    /// Those that had an earlier result to be held against.
    pub cells: usize,
    /// Those that had none.
    pub new_cells: usize,
    /// The worst first.
    pub changes: Vec<Change>,
    /// Beyond their noise once, and not measured again undisturbed.
    pub suspects: Vec<Change>,
    /// Listed where they are few.
    pub within_noise: Vec<Change>,
    /// Suspects whose second measurement was within noise.
    pub cleared: usize,
    /// The least loss of decode speed that the median cell would show by itself half of the time, as a share.
    pub sensitivity: Option<f64>,
    pub notes: Vec<String>,
    pub missing: Vec<Missing>,
}

impl Changes {
    /// Whether something was measured, and nothing got worse or is suspected of it.
    pub fn passes(&self) -> bool {
        self.cells + self.new_cells > 0
            && !self.changes.iter().chain(&self.suspects).any(|change| change.verdict.is_regression())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub variant_key: String,
    /// With the settings that were asked of it.
    pub runtime: String,
    /// `None` for quality and divergence, which belong to the weights.
    pub machine: Option<String>,
    pub test: String,
    pub metric: Measure,
    pub verdict: Verdict,
    /// For a rate, the mean of the sweeps since it last moved.
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// A share of `before` for a rate, and otherwise a difference.
    pub change: Option<f64>,
    pub ci95: Option<[f64; 2]>,
    /// Corrected for the number of tests.
    pub p: Option<f64>,
    /// Each with its value before and after.
    pub stamp_changes: Vec<Difference>,
    pub status: Status,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    TgTps,
    PpTps,
    /// Of a load test.
    OutputTps,
    /// Of a load test whose requests come at a set pace.
    UserTps,
    Score,
    Kl,
    Status,
}

/// Which of a cell's results are judged, and against which.
#[derive(Clone, Copy)]
enum Window {
    Sweep(SweepId),
    Since(Timestamp),
    Between { earlier: SweepId, later: SweepId },
}

impl Window {
    /// What came before, and what is judged.
    fn split<'a, 'b, Figures>(self, history: &'b [&'a Entry<Figures>]) -> [&'b [&'a Entry<Figures>]; 2] {
        let of = |sweep| {
            let start = history.iter().position(|entry| entry.visit.sweep == sweep)?;
            Some(start..history.iter().rposition(|entry| entry.visit.sweep == sweep)? + 1)
        };
        match self {
            Self::Since(moment) => {
                history.split_at(history.partition_point(|entry| entry.at < moment)).into()
            }
            Self::Sweep(sweep) => {
                of(sweep).map_or([history, &[]], |own| [&history[..own.start], &history[own]])
            }
            Self::Between { earlier, later } => {
                [earlier, later].map(|sweep| &history[of(sweep).unwrap_or_default()])
            }
        }
    }
}

pub fn changes(records: &Records, inquiry: &ChangesInquiry) -> Result<Changes, Error> {
    let scope = Scope::new(records, &inquiry.focus)?.checking_machines()?;
    let (window, start, subject) = match (inquiry.since, &inquiry.sweep) {
        (Some(moment), _) => (Window::Since(moment), moment, format!("since {}", local_time(moment))),
        (None, named) => {
            let named = named.as_ref().map(|text| scope.sweep(text)).transpose()?;
            let Some((sweep, at)) = last_sweep(&scope, named) else {
                let named = named.map(|note| note.id);
                let missing = match named {
                    Some(id) => scope
                        .whole_sweep()
                        .word("--rerun")
                        .gets(format!("Sweep {} measured nothing that matches.", id.short())),
                    None => scope.nothing_measured(),
                };
                return Ok(Changes {
                    headline: missing.what.clone(),
                    sweep: named,
                    missing: vec![missing],
                    ..Changes::default()
                });
            };
            let note = records.sweeps.iter().find(|note| note.id == sweep);
            let start = note.map_or(at, |note| note.started_at);
            (Window::Sweep(sweep), start, format!("in sweep {} of {}", sweep.short(), local_time(start)))
        }
    };
    Ok(Inspection::new(&scope, window, start).run(&subject))
}

/// The cells that two sweeps both measured.
pub(crate) fn between(scope: &Scope, names: &[String]) -> Result<Changes, Error> {
    let [earlier, later] = names else { return Err(Error::NotTwoSweeps) };
    let (earlier, later) = (scope.sweep(earlier)?, scope.sweep(later)?);
    if earlier.id == later.id {
        return Err(Error::NotTwoSweeps);
    }
    let (window, start) =
        (Window::Between { earlier: earlier.id, later: later.id }, earlier.started_at.max(later.started_at));
    Ok(Inspection::new(scope, window, start).run(&format!(
        "from sweep {} to sweep {}",
        earlier.id.short(),
        later.id.short()
    )))
}

/// Greedy answers are held against each other, and not against their past.
fn judged_tasks<'a>(scope: &Scope<'a>) -> impl Iterator<Item = Vec<&'a TaskEntry>> {
    scope.view.tasks().filter(|history| !matches!(history[0].test(), Test::Greedy(_)))
}

/// The sweep of the newest result, with that result's time, or else `named` if it has any result.
fn last_sweep(scope: &Scope, named: Option<&SweepNote>) -> Option<(SweepId, Timestamp)> {
    fn newest<Figures>(
        history: Vec<&Entry<Figures>>,
        named: Option<&SweepNote>,
    ) -> Option<(Timestamp, SweepId)> {
        let entry = history.iter().rfind(|entry| named.is_none_or(|note| note.id == entry.visit.sweep))?;
        Some((entry.at, entry.visit.sweep))
    }
    let speed = scope.view.speed().filter_map(|history| newest(history, named));
    let mut results = speed.chain(judged_tasks(scope).filter_map(|history| newest(history, named)));
    if named.is_some() { results.next() } else { results.max() }.map(|(at, sweep)| (sweep, at))
}

struct Inspection<'a> {
    scope: &'a Scope<'a>,
    window: Window,
    /// What closed before this is the history that noise is learnt from.
    start: Timestamp,
    noise: Noise,
    /// By the addresses of two visits, which a job's cells share.
    stamp_changes: RefCell<HashMap<[usize; 2], Vec<Difference>>>,
}

impl<'a> Inspection<'a> {
    fn new(scope: &'a Scope<'a>, window: Window, start: Timestamp) -> Self {
        Self {
            scope,
            window,
            start,
            noise: Noise::of(scope.records.ledger, start),
            stamp_changes: RefCell::default(),
        }
    }

    fn run(&self, subject: &str) -> Changes {
        let mut found = Changes { sweep: self.sweep(), ..Changes::default() };
        let Scope { focus, view, .. } = self.scope;
        let asks_speed = !(focus.prompt.is_empty() && focus.generate.is_empty());
        let asks_suites = !focus.suites.is_empty();
        let tasks = |kind: TestKind| {
            let is_asked = if kind == TestKind::Quality {
                asks_suites || !asks_speed
            } else {
                !asks_suites && !asks_speed
            };
            judged_tasks(self.scope).filter(move |history| is_asked && history[0].test().kind() == kind)
        };
        if asks_speed || !asks_suites {
            let speeds = view.speed().filter(|history| self.scope.wants(history[0].test()));
            let suspects = self.judge_timed(speeds, &mut found);
            found.missing.extend(rerun(&suspects, self.scope));
        }
        self.judge_timed(tasks(TestKind::Load), &mut found);
        self.judge_scores(tasks(TestKind::Quality).chain(tasks(TestKind::Divergence)), &mut found);
        if found.cells > MOST_STEADY_CELLS {
            found.within_noise.clear();
        }
        let size = |change: &Change| std::cmp::Reverse(change.change.map(|share| share.abs().to_bits()));
        [&mut found.changes, &mut found.suspects]
            .into_iter()
            .for_each(|all| all.sort_by_key(|one| (one.verdict, size(one))));
        let lack = match self.window {
            _ if found.cells > 0 => None,
            Window::Between { .. } => Some("The two sweeps measured no cell in common."),
            _ => (found.new_cells == 0).then_some("Nothing that matches was measured in that time."),
        };
        found.missing.extend(lack.map(|what| self.scope.whole_sweep().word("--rerun").gets(what)));
        found.headline = text::headline(&found, subject);
        found.notes = text::notes(&found);
        found
    }

    fn sweep(&self) -> Option<SweepId> {
        match self.window {
            Window::Sweep(sweep) | Window::Between { later: sweep, .. } => Some(sweep),
            Window::Since(_) => None,
        }
    }

    /// With no figures yet.
    fn change<Figures>(
        &self,
        before: &'a Entry<Figures>,
        after: &'a Entry<Figures>,
        verdict: Verdict,
    ) -> Change {
        let visits = [before, after].map(|entry| Arc::as_ptr(&entry.visit).addr());
        let differing = || differences::between(&[before, after]);
        let is_of_a_machine = matches!(after.test().kind(), TestKind::Speed | TestKind::Load);
        Change {
            variant_key: after.visit.series.variant_key.clone(),
            runtime: after.visit.series.serving(),
            machine: is_of_a_machine.then(|| self.scope.place(&after.visit).into()),
            test: after.test().to_string(),
            metric: Measure::Status,
            verdict,
            before: None,
            after: None,
            change: None,
            ci95: None,
            p: None,
            stamp_changes: self.stamp_changes.borrow_mut().entry(visits).or_insert_with(differing).clone(),
            status: after.status(),
            reason: after.remarks.standing.reason.clone(),
        }
    }

    /// Counts a cell, and reports it if it no longer works. Returns the results with figures, if both sides have any.
    fn open<Figures>(
        &self,
        history: &[&'a Entry<Figures>],
        found: &mut Changes,
    ) -> Option<[Vec<&'a Entry<Figures>>; 2]> {
        let [before, after] = self.window.split(history);
        let (newest, works) = (*after.last()?, |entry: &&Entry<Figures>| entry.status().has_figures());
        let [earlier, later] =
            [before, after].map(|part| part.iter().copied().filter(works).collect::<Vec<_>>());
        let Some(last) = earlier.last() else {
            found.new_cells += usize::from(!later.is_empty());
            return None;
        };
        found.cells += 1;
        // A second round that fails leaves the first standing.
        let has_worked = later.last().is_some_and(|entry| entry.visit.sweep == newest.visit.sweep);
        if !has_worked && (before.last().is_some_and(works) || !later.is_empty()) {
            let stamp_changes = last.visit.setup.basis.changes(&newest.visit.setup.basis).into_iter();
            let stamp_changes =
                stamp_changes.map(|what| Difference { what: what.into(), values: Vec::new() }).collect();
            found.changes.push(Change { stamp_changes, ..self.change(last, newest, Verdict::Failing) });
        }
        has_worked.then_some([earlier, later])
    }
}

/// The sweep that measures the suspects again.
fn rerun(suspects: &[&SpeedEntry], scope: &Scope) -> Option<Missing> {
    let variants: Vec<_> = suspects.iter().map(|entry| entry.visit.series.variant_key.as_str()).collect();
    let scenarios = || suspects.iter().filter_map(|entry| entry.test().scenario());
    let sweep = Sweep::new()
        .of(&variants)
        .with("--runtime", suspects.iter().map(|entry| &entry.visit.series.runtime))
        .on(suspects.iter().map(|entry| scope.place(&entry.visit)))
        .with("--prompt", scenarios().map(|scenario| scenario.n_prompt))
        .with("--gen", scenarios().map(|scenario| scenario.n_gen));
    (!suspects.is_empty())
        .then(|| sweep.word("--rerun").gets("A suspect needs a second, undisturbed measurement."))
}
