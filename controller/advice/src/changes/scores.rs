//! Holding a score or a KL divergence against its cell's last result.

use super::{ALPHA, Change, Changes, Inspection, Measure};
use crate::scorebook::{Gap, Score, Scorebook, half_width, is_wanted};
use crate::speed::Verdict;
use llmfleet_analysis::divergence::DivergenceSummary;
use llmfleet_analysis::ledger::TaskEntry;
use llmfleet_analysis::tasks::TaskSummary;

struct Step<'a> {
    metric: Measure,
    /// Before and after.
    results: [(&'a TaskEntry, Option<f64>); 2],
    gap: Gap,
}

impl<'a> Step<'a> {
    fn of_scores(book: &Scorebook, parts: &[Vec<&'a TaskEntry>; 2]) -> Option<Self> {
        let newest = |part: &[&'a TaskEntry]| part.iter().rev().find_map(|entry| Score::of(entry));
        let (before, after) = (newest(&parts[0])?, newest(&parts[1])?);
        // Equal scores need no reading of their items.
        let gap = if (before.summary.score, before.summary.n) == (after.summary.score, after.summary.n) {
            Gap { verdict: Verdict::WithinNoise, ..Gap::normal(0.0, None) }
        } else {
            Gap::of(book, &before, &after, None)?
        };
        let results = [before, after].map(|score| (score.entry, score.summary.score));
        Some(Self { metric: Measure::Score, results, gap })
    }

    /// By their intervals, which errs toward noise, since both read the same text.
    fn of_divergence(parts: &[Vec<&'a TaskEntry>; 2]) -> Option<Self> {
        let newest = |part: &[&'a TaskEntry]| -> Option<(_, &DivergenceSummary)> {
            let entry = *part.last()?;
            if let Some(TaskSummary::Divergence(summary)) = &entry.figures {
                Some((entry, summary))
            } else {
                None
            }
        };
        let ((earlier, before), (later, after)) = (newest(&parts[0])?, newest(&parts[1])?);
        let margin =
            before.kl_ci95.zip(after.kl_ci95).map(|(one, other)| half_width(one).hypot(half_width(other)));
        // An estimate errs low, so it is no change from an exact figure.
        let gap = Gap::normal(after.kl? - before.kl?, margin.filter(|_| before.top_k == after.top_k));
        Some(Self { metric: Measure::Kl, results: [(earlier, before.kl), (later, after.kl)], gap })
    }
}

impl<'a> Inspection<'a> {
    pub(super) fn judge_scores(
        &self,
        histories: impl Iterator<Item = Vec<&'a TaskEntry>>,
        found: &mut Changes,
    ) {
        let (book, mut steps) = (Scorebook::new(self.scope), Vec::new());
        let is_asked = |entry: &&TaskEntry| {
            Score::of(entry).is_none_or(|score| is_wanted(&self.scope.focus.suites, &score))
        };
        for history in histories.filter(|history| history.iter().all(is_asked)) {
            let Some(parts) = self.open(&history, found) else { continue };
            steps.extend(Step::of_scores(&book, &parts).or_else(|| Step::of_divergence(&parts)));
        }
        Gap::correct(steps.iter_mut().map(|step| &mut step.gap), ALPHA);
        for Step { metric, results: [(earlier, before), (later, after)], gap } in steps {
            let is_change = matches!(gap.verdict, Verdict::Better | Verdict::Worse);
            let verdict = if is_change && metric == Measure::Kl {
                Verdict::of_quality(-gap.difference)
            } else {
                gap.verdict
            };
            if is_change { &mut found.changes } else { &mut found.within_noise }.push(Change {
                metric,
                before,
                after,
                change: Some(gap.difference),
                ci95: gap.ci95,
                p: gap.p,
                ..self.change(earlier, later, verdict)
            });
        }
    }
}
