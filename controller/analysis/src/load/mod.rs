//! The figures of one load result. `docs/load.md` defines each.

mod batch;
mod level;
mod marks;

pub use batch::{BatchSummary, Throughput};
pub use level::{Distribution, LevelSummary, Moment};
pub use marks::LoadMark;

use llmfleet_common::{LatencyTarget, LoadHalt, LoadLevel, LoadRun, LoadTally, PeakMemory, Round, Thinking};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadSummary {
    /// What was asked, without the load, such as `p256_g128`. Levels of one workload lie on one curve.
    pub workload: String,
    /// One, or those that a search tried, lightest first.
    pub levels: Vec<LevelSummary>,
    pub target: Option<LatencyTarget>,
    pub search: Option<SearchSummary>,
    pub peak_memory: PeakMemory,
    pub rejected_fields: Vec<String>,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SearchSummary {
    /// The place in `levels` of the highest load that met the target.
    pub best: Option<usize>,
    /// Whether the server missed the target at a higher load. If not, it may hold more than the best.
    pub found_limit: bool,
}

impl LoadSummary {
    pub fn of(round: &Round, run: &LoadRun) -> Self {
        let mut levels: Vec<&LoadLevel> = run.levels.iter().collect();
        levels.sort_by(|one, other| one.pacing.load().total_cmp(&other.pacing.load()));
        let target = run.test.target;
        let search = run.test.search_up_to.map(|_| {
            let best = levels.iter().rposition(|level| level.tally.meets(target.percent));
            let is_fair = |tally: &LoadTally| {
                tally.halt != Some(LoadHalt::Budget)
                    && !tally.client_is_saturated()
                    && tally.client_limit().is_none()
            };
            let above = levels.get(best.map_or(0, |best| best + 1));
            SearchSummary { best, found_limit: above.is_some_and(|level| is_fair(&level.tally)) }
        });
        Self {
            workload: match run.test.thinking {
                Thinking::Off => run.test.source.label(),
                thinking => format!("{}+thinking={thinking}", run.test.source.label()),
            },
            levels: levels.into_iter().map(|level| LevelSummary::of(round, &run.test, level)).collect(),
            target: target.has_limit().then_some(target),
            search,
            peak_memory: run.memory,
            rejected_fields: run.rejected_fields.clone(),
            cost_usd: round.price.and_then(|price| price.of(run.usage())),
        }
    }

    /// The level that stands for the result: the only one, or a search's best.
    pub fn headline(&self) -> Option<&LevelSummary> {
        self.levels.get(self.search.map_or(Some(0), |search| search.best)?)
    }

    /// Why it is not ranked as clean.
    pub fn marks(&self) -> Vec<String> {
        match self.headline() {
            Some(level) => level.marks.iter().map(ToString::to_string).collect(),
            None => vec!["no level met the target".into()],
        }
    }

    /// Whether any of the work was not done. A search is meant to overload its server.
    pub fn falls_short(&self) -> bool {
        self.headline().is_none_or(|level| {
            level.failed > 0 || level.completed == 0 || level.marks.contains(&LoadMark::OverBudget)
        })
    }
}
