//! Running a load task.

use super::tasks::{Done, Served};
use super::{Flow, Work};

impl Work<'_> {
    pub(super) async fn run_load(
        &self,
        test: &llmfleet_common::LoadTest,
        served: &Served<'_>,
        budget_usd: Option<f64>,
    ) -> Flow<Done> {
        let _ = (test, served, budget_usd);
        todo!()
    }
}
