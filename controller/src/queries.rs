//! Answers that change nothing.

use crate::core::Core;
use crate::planning::{Action, Line, Planned};
use crate::statuses::makespan;
use llmfleet_analysis::coverage::{self, Coverage, Remedy, Standing, Status as CellStatus};
use llmfleet_analysis::status::Overview;
use llmfleet_common::{Endpoint, Placement, SweepRequest, Task, Test};
use llmfleet_store::CellState;
use std::collections::{BTreeMap, BTreeSet};
use tonic::Status;

type Hindrance = Option<(String, Remedy)>;

impl Core {
    pub(crate) fn overview(&self) -> Overview {
        // An import must not make a sweep fetch the catalogue's variant of the same key.
        let own = self
            .store
            .series()
            .iter()
            .filter(|(_, stored)| stored.listed_cells().any(|(_, cell)| cell.is_own));
        let keys: BTreeSet<&String> = own.map(|(series, _)| &series.variant_key).collect();
        let all = self.store.series().iter().filter(|(_, stored)| stored.listed_cells().next().is_some());
        let all = all.map(|(series, _)| &series.variant_key);
        Overview {
            serves_fleet: self.fleet.is_some(),
            machines: self.store.members().len(),
            variants_imported: all.filter(|key| !keys.contains(key)).cloned().collect(),
            variants_with_results: keys.into_iter().cloned().collect(),
        }
    }

    pub(crate) fn coverage(&self, mut request: SweepRequest) -> Result<Coverage, Status> {
        request.started_at = self.start_time();
        let planned = self.plan_new(request)?;
        let mut hindrances = BTreeMap::new();
        let (mut lines, mut seconds) = (Vec::new(), Vec::new());
        let (mut unfetched, mut fetched) = (BTreeSet::new(), BTreeSet::new());
        let (mut cost_usd, mut unpriced) = (0.0, BTreeSet::new());
        for line in planned.lines.iter().filter(|line| !line.tests.is_empty()) {
            let stored = self.store.series().get(&line.series);
            let mut shown = shown_line(line);
            let mut wanted = Vec::new();
            for &test in line.tests.iter() {
                let mut finding = planned.find(line, stored, test);
                if finding.action == Action::Measure {
                    let hindrance = hindrances
                        .entry(&*line.pool as *const _)
                        .or_insert_with(|| self.hindrance(&line.pool));
                    finding.standing = self.explain(line, test, finding.standing, hindrance);
                    wanted.push(test);
                    cost_usd += planned.cost_usd(line, test);
                    let variants = planned.bills(line, test).into_iter().map(|(subject, _)| &subject.variant);
                    let hosted = variants
                        .filter(|one| one.price.is_none() && one.endpoint().is_some_and(Endpoint::is_hosted));
                    unpriced.extend(hosted.map(|variant| variant.key.clone()));
                    unfetched.extend(planned.tasks.get(&test).into_iter().flat_map(Task::assistants));
                }
                shown.add(test, finding.standing, true);
            }
            let others = stored.iter().flat_map(|stored| stored.cells());
            for (test, cell) in others.filter(|(test, _)| line.tests.binary_search(test).is_err()) {
                if let Some(standing) = imported_standing(cell) {
                    shown.add(*test, standing, false);
                // A task that the plan does not describe cannot be judged stale.
                } else if test.scenario().is_some() && cell.is_own {
                    shown.add(*test, planned.find(line, stored, *test).standing, false);
                }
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
        Ok(Coverage {
            imported: self.imported_lines(&lines),
            lines,
            seconds: makespan(&planned, seconds.into_iter()),
            unfetched,
            cost_usd,
            unpriced,
        })
    }

    fn imported_lines(&self, planned: &[coverage::Line]) -> Vec<coverage::Line> {
        let planned: BTreeSet<_> = planned.iter().map(|line| &line.series).collect();
        let others = self.store.series().iter().filter(|(series, _)| !planned.contains(series));
        let lines = others.filter_map(|(series, stored)| {
            let standings =
                stored.cells().iter().filter_map(|(test, cell)| Some((*test, imported_standing(cell)?)));
            let mut standings = standings.peekable();
            standings.peek()?;
            let place = match &series.placement {
                Placement::Once => "endpoint".into(),
                Placement::Profile(profile) => profile.clone(),
                Placement::Machine(machine) => machine.short(),
                Placement::Pooled { .. } => "any machine".into(),
            };
            let mut line = coverage::Line { series: series.clone(), place, verdicts: Vec::new() };
            standings.for_each(|(test, standing)| line.add(test, standing, false));
            Some(line)
        });
        lines.collect()
    }

    pub(crate) fn seconds_to_cover(&self, planned: &Planned) -> u64 {
        let seconds = planned.lines.iter().map(|line| {
            let stored = self.store.series().get(&line.series);
            let is_wanted = |test: &Test| planned.find(line, stored, *test).action == Action::Measure;
            let wanted: Vec<_> = line.tests.iter().copied().filter(is_wanted).collect();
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
        let test = if test.is_examined() { Test::Answering(0) } else { test };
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
}

/// Of a cell that has nothing but imported results, and that no plan asks for.
fn imported_standing(cell: &CellState) -> Option<Standing> {
    let head = cell.usable.as_ref().or(cell.imported.last()).filter(|_| !cell.is_own)?;
    Some(Standing { status: CellStatus::Imported, ..head.standing.clone() })
}

fn shown_line(line: &Line) -> coverage::Line {
    coverage::Line { series: line.series.clone(), place: line.pool.place.clone(), verdicts: Vec::new() }
}
