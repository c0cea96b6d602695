//! Running a harness task.

use super::tasks::{Done, Served};
use super::{Flow, Work};

impl Work<'_> {
    pub(super) async fn run_harness(
        &self,
        test: &llmfleet_common::HarnessRun,
        served: &Served<'_>,
        budget_usd: Option<f64>,
    ) -> Flow<Done> {
        let _ = (test, served, budget_usd);
        todo!()
    }
}
