//! How a sweep's cells stand. An ended sweep keeps that, whatever is measured later.

use crate::core::{Core, store_failure};
use crate::planning::{Action, Planned};
use jiff::Timestamp;
use llmfleet_analysis::coverage::{Coverage, Line, Standing, Status as CellStatus, Verdict};
use llmfleet_analysis::status::SweepReport;
use llmfleet_common::{Gap, Record, SweepEnd, SweepId, SweepOutcome, Tally};
use tonic::Status;

impl Core {
    pub(crate) fn sweep_report(&self, sweep: SweepId) -> Result<SweepReport, Status> {
        let status = self.sweep_status(sweep)?;
        let outcome = self.outcome(sweep)?;
        let (mut results, mut tasks) = (Vec::new(), Vec::new());
        for round in outcome.results {
            match self.store.task_result(round).map_err(store_failure)? {
                Some(result) => tasks.push(result),
                None => results.push(self.store.result(round).map_err(store_failure)?),
            }
        }
        let line = |Gap { series, place, tests, is_unsupported, reason }| {
            let status = if is_unsupported { CellStatus::Unsupported } else { CellStatus::Missing };
            let standing = Standing { status, reason: Some(reason), remedy: None };
            Line { series, place, verdicts: vec![Verdict { standing, required: true, tests }] }
        };
        Ok(SweepReport {
            status,
            results,
            tasks,
            rest: Coverage { lines: outcome.gaps.into_iter().map(line).collect(), ..Coverage::default() },
        })
    }

    /// As it was at the sweep's end, or as it is now.
    pub(crate) fn outcome(&self, sweep: SweepId) -> Result<SweepOutcome, Status> {
        match self.store.sweep_outcome(sweep).map_err(store_failure)? {
            Some(outcome) => Ok(outcome),
            None => Ok(self.outcome_now(sweep)?.1),
        }
    }

    pub(crate) fn ending(&self, sweep: SweepId, end: SweepEnd) -> Result<Record, Status> {
        let (tally, outcome) = self.outcome_now(sweep)?;
        Ok(Record::SweepEnded { sweep, at: Timestamp::now(), end, tally, outcome: Box::new(outcome) })
    }

    pub(crate) fn outcome_now(&self, sweep: SweepId) -> Result<(Tally, SweepOutcome), Status> {
        match self.sweeps.get(&sweep) {
            Some(active) => Ok(self.outcome_of(&active.planned)),
            None => Ok(self.outcome_of(&self.plan(self.stored_request(sweep)?)?)),
        }
    }

    pub(crate) fn outcome_of(&self, planned: &Planned) -> (Tally, SweepOutcome) {
        let active = self.sweeps.get(&planned.request.id);
        let (mut tallies, mut outcome) = (Vec::new(), SweepOutcome::default());
        for line in &planned.lines {
            let (stored, first_gap) = (self.store.series().get(&line.series), outcome.gaps.len());
            let hindrance = std::cell::LazyCell::new(|| self.hindrance(&line.pool));
            for &test in line.tests.iter() {
                if let Some(own) = active.and_then(|active| active.own_result(&line.series, test)) {
                    tallies.push(own.tally);
                    outcome.results.push(own.round);
                    continue;
                }
                let finding = planned.find(line, stored, test);
                // While a sweep does not run, what is stored is not its work.
                let is_foreign = finding.head.is_some_and(|head| {
                    head.sweep != planned.request.id && head.closed_at >= planned.request.started_at
                });
                let is_left = finding.action == Action::Measure || (active.is_none() && is_foreign);
                tallies.push(if is_left {
                    Tally { left: 1, ..Tally::default() }
                } else {
                    planned.tally(&finding)
                });
                if let Some(head) = finding.head.filter(|_| !is_left) {
                    outcome.results.push(head.round);
                    continue;
                }
                let is_unsupported = !is_left && finding.standing.status == CellStatus::Unsupported;
                let reason = match &*hindrance {
                    _ if !is_left || line.pool.workers.is_empty() || planned.request.plan.rescores => {
                        finding.standing.reason.unwrap_or_default()
                    }
                    Some((why, _)) => why.clone(),
                    None => match active.map_or(0, |active| active.lasting.desk.open_questions(&line.series))
                    {
                        0 => "not reached".into(),
                        open => {
                            format!("{} still unanswered", llmfleet_common::text::count(open, "question"))
                        }
                    },
                };
                match outcome.gaps[first_gap..].iter_mut().find(|gap| gap.reason == reason) {
                    Some(gap) => gap.tests.push(test),
                    None => {
                        let (series, place) = (line.series.clone(), line.pool.place.clone());
                        outcome.gaps.push(Gap { series, place, tests: vec![test], is_unsupported, reason });
                    }
                }
            }
        }
        for own in active.into_iter().flat_map(|active| &active.lost_results) {
            tallies.push(own.tally);
            outcome.results.push(own.round);
        }
        (tallies.into_iter().sum(), outcome)
    }
}
