//! Answers that change nothing.

use crate::core::{Core, store_failure};
use crate::planning::{Action, Line, Planned};
use crate::statuses::makespan;
use llmfleet_analysis::coverage::{self, Coverage, Remedy, Standing, Status as CellStatus};
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::status::Overview;
use llmfleet_common::text::name_matches;
use llmfleet_common::{MachineSelector, Selection, Series, SweepRequest, Test};
use std::collections::{BTreeMap, BTreeSet};
use tonic::Status;

type Hindrance = Option<(String, Remedy)>;

impl Core {
    pub(crate) fn overview(&self) -> Overview {
        let keys: BTreeSet<&String> = self.store.series().keys().map(|series| &series.variant_key).collect();
        Overview {
            serves_fleet: self.fleet.is_some(),
            machines: self.store.members().len(),
            variants_with_results: keys.into_iter().cloned().collect(),
        }
    }

    pub(crate) fn coverage(&self, mut request: SweepRequest) -> Result<Coverage, Status> {
        request.started_at = self.start_time();
        let planned = self.plan_new(request)?;
        let mut hindrances = BTreeMap::new();
        let (mut lines, mut seconds) = (Vec::new(), Vec::new());
        let (mut unfetched, mut fetched) = (BTreeSet::new(), BTreeSet::new());
        for line in &planned.lines {
            let stored = self.store.series().get(&line.series);
            let mut shown = shown_line(line);
            let mut wanted = Vec::new();
            for &test in &planned.tests {
                let mut finding = planned.find(line, stored, test);
                if finding.action == Action::Measure {
                    let hindrance = hindrances
                        .entry(&*line.pool as *const _)
                        .or_insert_with(|| self.hindrance(&line.pool));
                    finding.standing = self.explain(line, test, finding.standing, hindrance);
                    wanted.push(test);
                }
                shown.add(test, finding.standing, true);
            }
            let others = stored.iter().flat_map(|stored| stored.cells()).map(|(test, _)| *test);
            for test in others.filter(|test| planned.tests.binary_search(test).is_err()) {
                shown.add(test, planned.find(line, stored, test).standing, false);
            }
            if !wanted.is_empty() {
                seconds.push((line, self.line_seconds(&planned, line, &wanted)));
                unfetched.extend(line.series.variant_keys());
            }
            if !self.holders(line).is_empty() {
                fetched.extend(line.series.variant_keys());
            }
            lines.push(shown);
        }
        let unfetched = unfetched.difference(&fetched).map(|&key| key.clone()).collect();
        Ok(Coverage { lines, seconds: makespan(&planned, seconds.into_iter()), unfetched })
    }

    pub(crate) fn seconds_to_cover(&self, planned: &Planned) -> u64 {
        let seconds = planned.lines.iter().map(|line| {
            let stored = self.store.series().get(&line.series);
            let is_wanted = |test: &Test| planned.find(line, stored, *test).action == Action::Measure;
            let wanted: Vec<_> = planned.tests.iter().copied().filter(is_wanted).collect();
            (line, if wanted.is_empty() { 0.0 } else { self.line_seconds(planned, line, &wanted) })
        });
        makespan(planned, seconds)
    }

    fn line_seconds(&self, planned: &Planned, line: &Line, tests: &[Test]) -> f64 {
        let (setup, tasks) = planned.estimate(line, tests, &self.store);
        setup + tasks.iter().map(|task| task.seconds).sum::<f64>()
    }

    /// Adds what the fleet is doing about a gap, or why it does nothing.
    fn explain(&self, line: &Line, test: Test, gap: Standing, hindrance: &Hindrance) -> Standing {
        let standing =
            |status, reason, remedy| Standing { status, reason: Some(reason), remedy: Some(remedy) };
        if let Some(session) =
            self.scheduler.worker_on(&line.series, test).and_then(|worker| self.sessions.get(&worker))
        {
            return standing(CellStatus::Running, format!("on {}", session.name), Remedy::Wait);
        }
        let want =
            self.scheduler.wants_of(&line.series).find(|want| want.tasks.iter().any(|task| task.id == test));
        match (want, hindrance.clone().filter(|_| !line.pool.workers.is_empty())) {
            (Some(_), Some((why, remedy))) => standing(CellStatus::Queued, why, remedy),
            (Some(want), None) => {
                if let Some(why) = self.sweeps.values().find_map(|active| active.why_postponed(&line.series))
                {
                    return standing(CellStatus::Queued, why, Remedy::Wait);
                }
                let mut running = want
                    .workers
                    .iter()
                    .filter_map(|worker| self.scheduler.grant(self.scheduler.seat(*worker)?.lease?));
                let reason = running
                    .next()
                    .map_or("about to start".into(), |grant| format!("behind {}", grant.group.variant_key));
                standing(CellStatus::Queued, reason, Remedy::Wait)
            }
            (None, Some((why, remedy))) => {
                standing(gap.status, format!("{}; {why}", gap.reason.unwrap_or_default()), remedy)
            }
            (None, None) => gap,
        }
    }

    /// A cell shows its newest usable result, and a failure only while it has none.
    pub(crate) fn results(&self, selection: &Selection, history: bool) -> Result<Vec<SpeedResult>, Status> {
        let machines = MachineSelector::parse_all(&selection.machines).map_err(Status::invalid_argument)?;
        let picks = |patterns: &[String], name: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| name_matches(pattern, name))
        };
        let is_picked = |series: &Series| {
            picks(&selection.variants, &series.variant_key) && picks(&selection.runtimes, &series.runtime)
        };
        let ran_on_picked = |result: &SpeedResult| match &result.round.stamp.machine {
            Some(machine) => {
                let member = self.store.members().get(&machine.id);
                let labels = member.map_or(&machine.labels, |member| &member.machine.labels);
                MachineSelector::any_matches(&machines, &machine.name, labels, &machine.hardware)
            }
            None => machines.is_empty(),
        };
        let mut results = Vec::new();
        for (_, cell) in self
            .store
            .series()
            .iter()
            .filter(|(series, _)| is_picked(series))
            .flat_map(|(_, stored)| stored.cells())
        {
            let (usable, problem) = (cell.usable.as_ref(), cell.problem.as_ref());
            let mut next =
                if history { problem.or(usable) } else { usable.or(problem) }.map(|head| head.round);
            while let Some(round) = next {
                let (result, previous) = self.store.result(round).map_err(store_failure)?;
                next = previous.filter(|_| history);
                if picks(&selection.models, &result.round.model.model_id) && ran_on_picked(&result) {
                    results.push(result);
                }
            }
        }
        Ok(results)
    }
}

fn shown_line(line: &Line) -> coverage::Line {
    coverage::Line { series: line.series.clone(), place: line.pool.place.clone(), verdicts: Vec::new() }
}
