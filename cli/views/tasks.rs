//! A sweep's cells beyond the speed matrix, each kind in its own view.

use super::{divergence, load, quality};
use crate::output;
use anyhow::Result;
use llmfleet_analysis::coverage::{Coverage, Standing, Status};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::{Cell, TestKind};
use serde_json::{Value, json};

struct View {
    kind: TestKind,
    rows: fn(&[&TaskResult]) -> Result<Vec<Value>>,
    show: fn(&[&TaskResult]) -> Result<()>,
    next_step: &'static str,
}

const VIEWS: [View; 3] = [
    View {
        kind: TestKind::Quality,
        rows: quality::rows,
        show: quality::show,
        next_step: "`llmfleet answers` shows what went wrong, and `llmfleet compare MODEL` what a quantization costs.",
    },
    View {
        kind: TestKind::Load,
        rows: load::rows,
        show: load::show,
        next_step: "`llmfleet results --load` shows every stored level.",
    },
    View {
        kind: TestKind::Divergence,
        rows: divergence::rows,
        show: divergence::show,
        next_step: "`llmfleet results --divergence` shows these again, and with `--detail` any answers that differ.",
    },
];

pub(crate) struct Tasks {
    results: Vec<TaskResult>,
    gaps: Vec<(Cell, Standing)>,
}

impl Tasks {
    /// `rest` has the cells without a result.
    pub(crate) fn new(results: Vec<TaskResult>, rest: &Coverage) -> Self {
        let mut gaps = Vec::new();
        for (line, verdict) in rest.verdicts() {
            let tests = verdict.tests.iter().filter(|test| test.scenario().is_none());
            gaps.extend(tests.map(|&test| (line.series.cell(test), verdict.standing.clone())));
        }
        Self { results, gaps }
    }

    /// A score that lacks some of its items is a gap too.
    pub(crate) fn statuses(&self) -> impl Iterator<Item = Status> {
        let unfinished = self.results.iter().filter(|result| result.has_gaps());
        let stored = self.results.iter().map(|result| result.standing().status);
        stored
            .chain(unfinished.map(|_| Status::Missing))
            .chain(self.gaps.iter().map(|(_, standing)| standing.status))
    }

    pub(crate) fn rows(&self) -> Result<Vec<Value>> {
        let mut rows = Vec::new();
        for (view, results) in self.by_view() {
            rows.extend((view.rows)(&results)?);
        }
        rows.extend(self.gaps.iter().map(|(cell, standing)| {
            let name = if cell.test.kind() == TestKind::Quality { "suite" } else { "scenario" };
            json!({
                "variant_key": cell.variant_key,
                "runtime": cell.runtime,
                "test": cell.test.kind(),
                name: cell.test.to_string(),
                "status": standing.status,
                "reason": standing.reason,
            })
        }));
        Ok(rows)
    }

    pub(crate) fn show(&self) -> Result<()> {
        self.by_view().try_for_each(|(view, results)| (view.show)(&results))?;
        self.gaps.iter().try_for_each(|(cell, Standing { status, reason, .. })| {
            let reason = reason.as_deref().unwrap_or_default();
            output::note("-", &format!("{}, {}: {status}, {reason}.", cell.series(), cell.test))
        })
    }

    pub(crate) fn next_step(&self) -> String {
        self.by_view()
            .next()
            .map_or("`llmfleet coverage` shows what is missing.", |(view, _)| view.next_step)
            .into()
    }

    fn by_view(&self) -> impl Iterator<Item = (&'static View, Vec<&TaskResult>)> {
        let results =
            |kind| self.results.iter().filter(|result| result.round.cell.test.kind() == kind).collect();
        VIEWS
            .iter()
            .map(move |view| (view, results(view.kind)))
            .filter(|(_, results): &(_, Vec<_>)| !results.is_empty())
    }
}
