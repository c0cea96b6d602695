//! What a job has spent on a paid endpoint, told as it goes. Its answers are charged apart, one by one.

use super::Work;
use llmfleet_common::{Answer, Budget, Job, RoundId, RoundNews};
use std::cell::Cell;
use std::time::Duration;

/// An agent that is killed leaves at most this much of its spending untold.
const SPENDING_PERIOD: Duration = Duration::from_secs(5);

pub(crate) struct Bill {
    budget: Budget,
    id: RoundId,
    /// What the controller charges by itself.
    answers_usd: Cell<f64>,
    told_usd: Cell<f64>,
}

impl Bill {
    /// `None` for a variant without a price.
    pub(crate) fn of(job: &Job) -> Option<Self> {
        let budget = Budget::new(job.subject.variant.price?, job.budget_usd);
        Some(Self { budget, id: RoundId::generate(), answers_usd: Cell::new(0.0), told_usd: Cell::new(0.0) })
    }

    /// Leaves on the bill only the tries that broke off, and those that the server did not count.
    pub(super) fn deduct(&self, answers: &[Answer]) {
        self.answers_usd.update(|usd| usd + answers.iter().filter_map(|one| one.cost_usd).sum::<f64>());
    }

    /// `None` while it is as it was last told.
    pub(super) fn news(&self) -> Option<RoundNews> {
        let usd = (self.budget.committed_usd() - self.answers_usd.get()).max(0.0);
        let news = RoundNews { spent_usd: Some(usd), ..RoundNews::of(self.id) };
        (self.told_usd.replace(usd) != usd).then_some(news)
    }
}

impl Work<'_> {
    pub(super) fn budget(&self) -> Option<Budget> {
        self.bill.as_ref().map(|bill| bill.budget.clone())
    }

    /// Tells what `work` spends, however it ends.
    pub(super) async fn charging<Value>(&self, work: impl Future<Output = Value>) -> Value {
        let keep_telling = async {
            loop {
                tokio::time::sleep(SPENDING_PERIOD).await;
                self.report(Vec::new()).await.ok();
            }
        };
        let value = tokio::select! {
            value = work => value,
            never = keep_telling, if self.bill.is_some() => never,
        };
        self.report(Vec::new()).await.ok();
        value
    }
}
