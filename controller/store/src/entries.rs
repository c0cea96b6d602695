//! What the store knows without reading the journal.

use crate::shelf::Spot;
use jiff::Timestamp;
use llmfleet_analysis::coverage::Standing;
use llmfleet_common::{
    Basis, Digest, Ending, ImportId, Machine, MachineId, Round, RoundId, SweepEnd, SweepId, SweepRequest,
    Tally, Test, Withdrawal,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub machine: Machine,
    pub drained: bool,
    /// When its connection last ended, if the controller saw that.
    pub left_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SweepEntry {
    pub name: Option<String>,
    pub started_at: Timestamp,
    /// The name of the caller's machine, for a sweep that ran there.
    pub here: Option<String>,
    pub ended: Option<(Timestamp, SweepEnd, Tally)>,
    /// Whether it has a webhook that is still to be called.
    pub is_untold: bool,
    pub spent_usd: f64,
    /// Only the arena lists it.
    #[serde(default)]
    pub is_arena: bool,
    pub(crate) frame: u64,
    pub(crate) end_frame: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScheduleEntry {
    pub request: SweepRequest,
    /// The last turn that was taken, or when the plan was scheduled.
    pub last_turn: Timestamp,
}

/// The cells of one series, in the order of their tests.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SeriesState(Vec<(Test, CellState)>);

impl SeriesState {
    pub fn cells(&self) -> &[(Test, CellState)] {
        &self.0
    }

    /// Without the arena's, which only it shows.
    pub fn listed_cells(&self) -> impl Iterator<Item = &(Test, CellState)> {
        self.0.iter().filter(|(test, _)| !test.is_arena())
    }

    pub fn cell(&self, test: Test) -> Option<&CellState> {
        self.position(test).ok().map(|position| &self.0[position].1)
    }

    pub(crate) fn cell_mut(&mut self, test: Test) -> &mut CellState {
        let position = self.position(test).unwrap_or_else(|position| {
            self.0.insert(position, (test, CellState::default()));
            position
        });
        &mut self.0[position].1
    }

    fn position(&self, test: Test) -> Result<usize, usize> {
        self.0.binary_search_by_key(&test, |(test, _)| *test)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CellState {
    /// The newest clean or marked result.
    pub usable: Option<Head>,
    /// The newest result, if that failed or is unsupported.
    pub problem: Option<Head>,
    pub open: Option<RoundId>,
    /// The newest of each way in which another tool measured it. A full run goes before a partial one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imported: Vec<Head>,
    /// Whether this fleet has ever worked on it.
    pub is_own: bool,
    /// The result that was stored last, whether or not it counts.
    pub(crate) last: Option<RoundId>,
}

impl CellState {
    pub(crate) fn close_times(&self) -> impl Iterator<Item = Timestamp> {
        self.usable.iter().chain(&self.problem).map(|head| head.closed_at)
    }
}

/// Enough of a result to plan with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub round: RoundId,
    pub sweep: SweepId,
    /// `None` for an endpoint, and for an imported result.
    pub machine: Option<MachineId>,
    pub basis: Basis,
    pub closed_at: Timestamp,
    pub runs: u32,
    /// Whether some of its items still lack a score.
    pub has_gaps: bool,
    pub standing: Standing,
    pub pace: Option<Pace>,
}

/// How fast a result went, for estimating others.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub n_prompt: u32,
    pub first_token_seconds: f32,
    pub token_seconds: f32,
    pub load_seconds: f32,
    pub weight_bytes: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    pub round: Round,
    pub runs: u32,
    pub(crate) frames: Vec<u64>,
    /// A job may finish a round that was withdrawn under it.
    pub(crate) withdrawals: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WithdrawalEntry {
    pub withdrawal: Withdrawal,
    pub frame: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Closed {
    /// The first opens the round.
    pub frames: Vec<u64>,
    /// Its `SpeedResult`, or else its `TaskResult`.
    pub result: Spot,
    pub is_speed: bool,
    pub is_completed: bool,
    pub at: Timestamp,
    pub sweep: SweepId,
    pub machine: Option<MachineId>,
    /// The cell's result that was stored before this one.
    pub previous: Option<RoundId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outside: Option<Box<Outside>>,
    /// How many withdrawals are about it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub withdrawals: u32,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// What places an imported result among the others.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outside {
    pub imports: Vec<ImportId>,
    /// `None` for another fleet's.
    pub lineage: Option<Digest>,
    pub is_partial: bool,
    pub replaces: Vec<RoundId>,
    pub replaced_by: Vec<RoundId>,
}

impl Closed {
    pub(crate) fn new(round: &Round, frames: Vec<u64>, result: Spot, ending: &Ending, at: Timestamp) -> Self {
        let outside = round.imported.as_ref().map(|imported| Outside {
            imports: imported.also_from.iter().copied().chain([imported.import]).collect(),
            lineage: (!imported.is_like_ours()).then(|| imported.lineage()),
            is_partial: imported.is_partial(),
            replaces: imported.replaces.clone(),
            replaced_by: Vec::new(),
        });
        Self {
            frames,
            result,
            is_speed: round.cell.test.scenario().is_some(),
            is_completed: *ending == Ending::Completed,
            at,
            sweep: round.sweep,
            machine: round.stamp.machine.as_ref().map(|machine| machine.id),
            previous: None,
            outside: outside.map(Box::new),
            withdrawals: 0,
        }
    }

    pub(crate) fn lineage(&self) -> Option<Digest> {
        self.outside.as_ref()?.lineage
    }
}
