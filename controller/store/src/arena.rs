//! The arena's bouts and schedules.

use crate::Store;
use crate::state::State;
use llmfleet_common::{ArenaChange, Bout, BoutId, PageSchedule};
use std::collections::BTreeMap;

impl Store {
    pub fn bouts(&self) -> &BTreeMap<BoutId, Bout> {
        &self.state.bouts
    }

    pub fn page_schedules(&self) -> &BTreeMap<String, PageSchedule> {
        &self.state.page_schedules
    }
}

impl State {
    pub(crate) fn change_arena(&mut self, change: ArenaChange) {
        match change {
            ArenaChange::Opened(bout) => self.bouts.insert(bout.id, *bout),
            ArenaChange::Continued { bout, heat } => self.bouts.change(&bout, |bout| bout.heats.push(heat)),
            ArenaChange::Voted { bout, ballots } => self.bouts.change(&bout, |bout| {
                bout.ballots.retain(|earlier| ballots.iter().all(|ballot| ballot.spot != earlier.spot));
                bout.ballots.extend(ballots);
                bout.is_blind = false;
            }),
            ArenaChange::Deleted(bout) => drop(self.bouts.remove(&bout)),
            ArenaChange::ScheduleSaved(schedule) => {
                self.page_schedules.insert(schedule.name.clone(), schedule)
            }
            ArenaChange::ScheduleDeleted(name) => drop(self.page_schedules.remove(&name)),
        }
    }
}
