//! Running a divergence task.

use super::tasks::{Done, Source};
use super::{Flow, Work};
use crate::rounds::Load;
use llmfleet_common::DivergenceTest;

impl Work<'_> {
    pub(super) async fn run_divergence(
        &self,
        test: &DivergenceTest,
        source: &Source<'_>,
    ) -> Flow<(Load, Done)> {
        let _ = (test, source);
        todo!()
    }
}
