//! The arena's calls. Its answers come from sweeps, which no other question counts.

use crate::core::{Core, store_failure};
use crate::service::{Answer, later};
use llmfleet_analysis::arena::{BatchResult, BoutReport, HeatReport};
use llmfleet_common::{ArenaCall, ArenaChange, Bout, BoutId, Evidence, Heat, Pacing, Record, SweepId, Task};
use tonic::Status;

impl Core {
    pub(crate) fn arena(&mut self, call: ArenaCall) -> Result<Answer, Status> {
        Ok(match call {
            ArenaCall::Change(change) => later(self.change_arena(change)?),
            ArenaCall::Bouts => later(Vec::from_iter(self.store.bouts().values().rev().cloned())),
            ArenaCall::Schedules => later(Vec::from_iter(self.store.page_schedules().values().cloned())),
            ArenaCall::Report { bout, answers } => {
                let bout = self.bout(bout)?.clone();
                let heats = bout.heats.iter().map(|heat| self.heat_report(heat, answers));
                later(BoutReport { heats: heats.collect::<Result<_, _>>()?, bout })
            }
        })
    }

    /// Whether the machine has a side of a blind round that is still running, on it or on the other side's.
    pub(crate) fn is_in_blind_round(&self, machine: &str) -> bool {
        let mut rounds = self.sweeps.keys().filter_map(|&sweep| self.blind_round_of(sweep));
        rounds.any(|round| round.sides.iter().any(|side| !side.is_here && side.machine == machine))
    }

    pub(crate) fn blind_round_of(&self, sweep: SweepId) -> Option<&Bout> {
        self.store.sweeps().get(&sweep).filter(|entry| entry.is_arena)?;
        let mut bouts = self.store.bouts().values().rev();
        bouts.find(|bout| bout.heats.iter().any(|heat| heat.sweep == sweep)).filter(|bout| bout.is_blind)
    }

    fn bout(&self, id: BoutId) -> Result<&Bout, Status> {
        self.store.bouts().get(&id).ok_or_else(|| Status::not_found("the arena has no such round or run"))
    }

    fn change_arena(&mut self, change: ArenaChange) -> Result<(), Status> {
        match &change {
            ArenaChange::Opened(bout) if self.bout(bout.id).is_ok() => return Ok(()),
            ArenaChange::Continued { bout, heat } if self.bout(*bout)?.heats.contains(heat) => return Ok(()),
            ArenaChange::Voted { bout, ballots } => {
                let bout = self.bout(*bout)?;
                if bout.is_round() && !bout.is_blind && bout.ballots != *ballots {
                    return Err(Status::invalid_argument(
                        "this round's names are out, so its vote is closed",
                    ));
                }
            }
            ArenaChange::Deleted(id) => {
                let heats = self.store.bouts().get(id).into_iter().flat_map(|bout| &bout.heats);
                let running = heats.map(|heat| heat.sweep).filter(|sweep| self.sweeps.contains_key(sweep));
                for sweep in running.collect::<Vec<_>>() {
                    self.cancel(sweep)?;
                }
            }
            _ => {}
        }
        self.record(vec![Record::Arena(change)])
    }

    fn heat_report(&self, heat: &Heat, answers: bool) -> Result<HeatReport, Status> {
        if !self.store.sweeps().contains_key(&heat.sweep) {
            return Ok(HeatReport::default());
        }
        if !answers {
            return Ok(HeatReport { status: Some(self.sweep_status(heat.sweep)?), ..HeatReport::default() });
        }
        let (report, tasks) = (self.sweep_report(heat.sweep)?, self.stored_request(heat.sweep)?.plan.tasks);
        let mut results = Vec::new();
        for result in report.tasks {
            let task = tasks.iter().find(|task| task.test() == result.round.cell.test);
            let Some(Task::Load(test)) = task else { continue };
            let Pacing::Batch { number, .. } = test.pacing else { continue };
            let levels = match self.store.evidence(result.round.id).map_err(store_failure)? {
                Some(Evidence::Load(run)) => run.levels,
                _ => Vec::new(),
            };
            let slots =
                levels.into_iter().filter_map(|level| level.tally.batch).flat_map(|batch| batch.slots);
            results.push(BatchResult {
                batch: number.saturating_sub(1) as usize,
                result,
                slots: slots.collect(),
            });
        }
        let gap = report.rest.verdicts().find_map(|(_, verdict)| verdict.standing.reason.clone());
        Ok(HeatReport { status: Some(report.status), results, gap })
    }
}
