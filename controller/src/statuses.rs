//! A sweep's status, for those who ask and those who watch.

use crate::core::{Core, store_failure};
use crate::planning::{Line, Planned};
use crate::sweeps::ActiveSweep;
use llmfleet_analysis::status::{Activity, SweepStatus};
use llmfleet_common::{Placement, Progress, SweepEnd, SweepId, SweepRequest};
use std::collections::BTreeMap;
use tokio::sync::watch;
use tonic::Status;

const MOST_FAILURES_TOLD: usize = 20;
const MOST_ACTIVITIES_TOLD: usize = 50;

/// Places work side by side, and the machines of one place share its work.
pub(crate) fn makespan<'a>(planned: &Planned, lines: impl Iterator<Item = (&'a Line, f64)>) -> u64 {
    let mut places: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    for (line, seconds) in lines.filter(|(_, seconds)| *seconds > 0.0) {
        let place = if planned.request.here.is_some() { "" } else { &line.pool.place };
        let workers =
            if line.series.placement == Placement::Once { 1 } else { line.pool.workers.len().max(1) };
        let (shared, longest) = places.entry(place).or_default();
        *shared += seconds / workers as f64;
        let is_pooled = matches!(line.series.placement, Placement::Pooled { .. });
        let pieces = if is_pooled { workers } else { planned.request.plan.speed.prompt.len() };
        *longest = longest.max(seconds / workers.min(pieces).max(1) as f64);
    }
    places.into_values().map(|(shared, longest)| shared.max(longest).ceil() as u64).max().unwrap_or(0)
}

impl Core {
    pub(crate) fn watch(&mut self, sweep: SweepId) -> Result<watch::Receiver<Option<SweepStatus>>, Status> {
        let status = Some(self.sweep_status(sweep)?);
        let Some(active) = self.sweeps.get(&sweep) else { return Ok(watch::channel(status).1) };
        active.lasting.watchers.send_replace(status);
        Ok(active.lasting.watchers.subscribe())
    }

    pub(crate) fn publish_statuses(&mut self) {
        self.statuses_are_stale = false;
        for (sweep, active) in self.sweeps.iter().filter(|(_, active)| !active.lasting.watchers.is_closed()) {
            let status = self.sweep_status(*sweep).ok();
            active
                .lasting
                .watchers
                .send_if_modified(|shown| std::mem::replace(shown, status.clone()) != status);
        }
    }

    pub(crate) fn stored_request(&self, sweep: SweepId) -> Result<SweepRequest, Status> {
        self.store.sweep_request(sweep).map_err(store_failure)?.ok_or_else(|| no_such_sweep(sweep))
    }

    /// Picks before it asks, since the status of a sweep that was killed takes planning it again.
    pub(crate) fn sweep_statuses(
        &self,
        named: Option<&str>,
        last: usize,
    ) -> Result<Vec<SweepStatus>, Status> {
        let is_meant = |id: &SweepId, name: &Option<String>| {
            named.map(str::trim).is_none_or(|text| {
                let names = [id.to_string(), id.short()];
                names.iter().chain(name).any(|name| name.eq_ignore_ascii_case(text))
            })
        };
        let all = self.store.sweeps().iter();
        let meant: Vec<_> = all.filter(|(id, entry)| !entry.is_arena && is_meant(id, &entry.name)).collect();
        let (earlier, newest) = meant.split_at(meant.len().saturating_sub(last));
        let running = earlier.iter().filter(|(id, entry)| {
            entry.ended.is_none() && (entry.here.is_none() || self.sweeps.contains_key(id))
        });
        running.chain(newest).map(|(id, _)| self.sweep_status(**id)).collect()
    }

    pub(crate) fn sweep_status(&self, id: SweepId) -> Result<SweepStatus, Status> {
        let entry = self.store.sweeps().get(&id).ok_or_else(|| no_such_sweep(id))?;
        // A cancelled sweep goes on until it has scored its answers.
        let is_scoring = self.sweeps.get(&id).is_some_and(|active| active.lasting.desk.is_grading());
        let ended = entry.ended.filter(|_| !is_scoring);
        let mut status = SweepStatus {
            id,
            name: entry.name.clone(),
            started_at: entry.started_at,
            ended_at: ended.map(|(at, ..)| at),
            end: ended.map(|(_, end, _)| end),
            tally: ended.map(|(.., tally)| tally).unwrap_or_default(),
            spent_usd: entry.spent_usd,
            seconds_left: None,
            suspects: 0,
            activities: Vec::new(),
            failures: Vec::new(),
            waiting: None,
        };
        if let Some(active) = self.sweeps.get(&id) {
            let lines = || active.planned.lines.iter().zip(&active.progress);
            let failures = lines().filter_map(|(line, progress)| {
                Some(format!("{}: {}", line.series, progress.failure.as_ref()?))
            });
            status.tally = active.tally();
            status.suspects = active.suspects();
            status.seconds_left =
                Some(makespan(&active.planned, lines().map(|(line, progress)| (line, progress.seconds))));
            status.failures = failures.take(MOST_FAILURES_TOLD).collect();
            status.activities = self.activities(active).take(MOST_ACTIVITIES_TOLD).collect();
            let blocked = || {
                lines().find(|(_, progress)| progress.tally.left > 0).filter(|_| status.activities.is_empty())
            };
            status.waiting = self.write_error.clone().or_else(|| {
                let (line, _) = blocked()?;
                self.hindrance(&line.pool)
                    .map(|(reason, _)| reason)
                    .or_else(|| active.why_postponed(&line.series))
            });
        } else if entry.ended.is_none() {
            status.tally = self.outcome_now(id)?.0;
            match entry.here {
                Some(_) => status.end = Some(SweepEnd::Interrupted),
                None => status.waiting = Some("the fleet's controller is not running".into()),
            }
        }
        Ok(status)
    }

    fn activities<'a>(&'a self, active: &'a ActiveSweep) -> impl Iterator<Item = Activity> + 'a {
        self.sessions.iter().filter_map(|(worker, session)| {
            let grant = self.scheduler.grant(self.scheduler.seat(*worker)?.lease?)?;
            if grant.sweep != active.planned.request.id && self.blind_round_of(grant.sweep).is_some() {
                return None;
            }
            let progress = session
                .activity
                .clone()
                .unwrap_or_else(|| Progress::step(format!("{}: starting", grant.group)));
            active
                .line_numbers
                .contains_key(&grant.group)
                .then(|| Activity { machine: session.name.clone(), progress })
        })
    }
}

fn no_such_sweep(sweep: SweepId) -> Status {
    Status::not_found(format!("there is no sweep {}; see `llmfleet sweep list`", sweep.short()))
}
