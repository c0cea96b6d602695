//! What got faster, slower, better or worse, by more than each cell's own noise.

mod speed;
mod text;

pub use speed::Screen;

use crate::differences::{self, Difference};
use crate::noise::Noise;
use crate::scope::{Missing, Scope, Sweep};
use crate::scorebook::{Gap, Score, Scorebook, is_wanted};
use crate::speed::Verdict;
use crate::{Error, Records};
use jiff::Timestamp;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::ledger::Entry;
use llmfleet_common::{ChangesInquiry, SweepId, TestKind};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

/// For speed, and again for quality, so that one sweep in twenty at most has a false alarm.
const ALPHA: f64 = 0.025;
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
    /// The least loss of decode speed that the median cell would show half of the time, as a share.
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
    /// `None` for quality, which belongs to the weights.
    pub machine: Option<String>,
    pub test: String,
    pub metric: Measure,
    pub verdict: Verdict,
    /// For speed, the mean of the sweeps since it last moved.
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// A share of `before` for speed, and a difference of scores for quality.
    pub change: Option<f64>,
    pub ci95: Option<[f64; 2]>,
    /// After Holm's correction.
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
    Score,
    Status,
}

impl std::fmt::Display for Measure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::TgTps => "decode",
            Self::PpTps => "prefill",
            Self::Score => "score",
            Self::Status => "status",
        })
    }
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
        (Some(moment), _) => (Window::Since(moment), moment, format!("since {}", text::day(moment))),
        (None, named) => {
            let named = named.as_ref().map(|text| scope.sweep(text).map(|note| note.id)).transpose()?;
            let Some((sweep, at)) = last_sweep(&scope, named) else {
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
            (Window::Sweep(sweep), start, format!("in sweep {} of {}", sweep.short(), text::day(start)))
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

/// The sweep of the newest result, or of the newest that `named` has, with that result's time.
fn last_sweep(scope: &Scope, named: Option<SweepId>) -> Option<(SweepId, Timestamp)> {
    fn newest<Figures>(
        history: Vec<&Entry<Figures>>,
        named: Option<SweepId>,
    ) -> Option<(Timestamp, SweepId)> {
        let is_judged =
            |entry: &&&Entry<Figures>| matches!(entry.test().kind(), TestKind::Speed | TestKind::Quality);
        let entry = history
            .iter()
            .rev()
            .filter(is_judged)
            .find(|entry| named.is_none_or(|id| id == entry.visit.sweep))?;
        Some((entry.at, entry.visit.sweep))
    }
    let speed = scope.view.speed().filter_map(|history| newest(history, named));
    speed
        .chain(scope.view.tasks().filter_map(|history| newest(history, named)))
        .max()
        .map(|(at, sweep)| (sweep, at))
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
        self.judge_speed(&mut found);
        self.judge_quality(&mut found);
        if found.cells > MOST_STEADY_CELLS {
            found.within_noise.clear();
        }
        let size = |change: &Change| std::cmp::Reverse(change.change.map(|share| share.abs().to_bits()));
        [&mut found.changes, &mut found.suspects]
            .into_iter()
            .for_each(|all| all.sort_by_key(|one| (one.verdict, size(one))));
        if found.cells == 0 {
            let what = match self.window {
                Window::Between { .. } => "The two sweeps measured no cell in common.",
                _ if found.new_cells == 0 => "Nothing that matches was measured in that time.",
                _ => "No cell has an earlier result to be held against.",
            };
            found.missing.push(self.scope.whole_sweep().word("--rerun").gets(what));
        }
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
        let is_of_a_machine = after.test().kind() == TestKind::Speed;
        Change {
            variant_key: after.visit.series.variant_key.clone(),
            runtime: crate::words::serving(&after.visit.series),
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

    fn judge_quality(&self, found: &mut Changes) {
        let focus = self.scope.focus;
        let (book, mut gaps) = (Scorebook::new(self.scope), Vec::new());
        let is_asked = !focus.suites.is_empty() || (focus.prompt.is_empty() && focus.generate.is_empty());
        for history in
            self.scope.view.tasks().filter(|all| is_asked && all[0].test().kind() == TestKind::Quality)
        {
            let scores = || history.iter().filter_map(|entry| Score::of(entry));
            if !scores().all(|score| is_wanted(&focus.suites, &score)) {
                continue;
            }
            let Some(parts) = self.open(&history, found) else { continue };
            let [Some(before), Some(after)] = parts.map(|part| part.into_iter().rev().find_map(Score::of))
            else {
                continue;
            };
            // Equal scores need no reading of their items.
            let is_equal = (before.summary.score, before.summary.n) == (after.summary.score, after.summary.n);
            let same = Gap { verdict: Verdict::WithinNoise, ..Gap::normal(0.0, None) };
            gaps.extend(
                if is_equal { Some(same) } else { Gap::of(&book, &before, &after, None) }
                    .map(|gap| (before, after, gap)),
            );
        }
        Gap::correct(gaps.iter_mut().map(|(.., gap)| gap), ALPHA);
        for (before, after, Gap { difference, ci95, p, verdict, .. }) in gaps {
            let is_change = matches!(verdict, Verdict::Better | Verdict::Worse);
            if is_change { &mut found.changes } else { &mut found.within_noise }.push(Change {
                metric: Measure::Score,
                before: before.summary.score,
                after: after.summary.score,
                change: Some(difference),
                ci95,
                p,
                ..self.change(before.entry, after.entry, verdict)
            });
        }
    }
}

/// The sweep that measures the suspects again.
fn rerun(suspects: &[&llmfleet_analysis::ledger::SpeedEntry], scope: &Scope) -> Option<Missing> {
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
