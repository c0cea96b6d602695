//! Turning the driver's runs into news of rounds.

use jiff::Timestamp;
use llmfleet_common::{
    Ending, Job, Order, PeakMemory, Round, RoundId, RoundNews, Sample, SampleId, SpeedRun, Stamp, Test,
};
use std::collections::BTreeMap;

/// The rounds of one model load.
pub(crate) struct Rounds<'a> {
    job: &'a Job,
    load: Load,
    open: BTreeMap<Test, Tally>,
}

pub(crate) struct Load {
    pub stamp: Stamp,
    pub load_ms: Option<f64>,
    pub weight_bytes: Option<u64>,
}

struct Tally {
    /// `None` until there is something to report.
    round: Option<RoundId>,
    done: u32,
    wanted: u32,
}

impl<'a> Rounds<'a> {
    /// An interrupted round goes on only under the very same stamp.
    pub(crate) fn new(job: &'a Job, orders: &[&Order], load: Load) -> Self {
        let tally = |order: &&Order| {
            let resumed = order.interrupted.as_ref().filter(|open| open.stamp == load.stamp);
            let done = resumed.map_or(0, |open| open.runs_done);
            (order.test, Tally { round: resumed.map(|open| open.id), done, wanted: order.runs })
        };
        Self { job, open: orders.iter().map(tally).collect(), load }
    }

    pub(crate) fn runs_left(&self) -> impl Iterator<Item = (Test, u32)> {
        self.open.iter().map(|(test, tally)| (*test, tally.wanted.saturating_sub(tally.done)))
    }

    /// Such as "run 2 of 3".
    pub(crate) fn next_run(&self, test: Test) -> String {
        self.open
            .get(&test)
            .map(|tally| format!("run {} of {}", tally.done + 1, tally.wanted))
            .unwrap_or_default()
    }

    /// The last run closes its round in the same report, so no crash can come between them.
    pub(crate) fn add_run(&mut self, test: Test, run: SpeedRun, memory: PeakMemory) -> Option<RoundNews> {
        let mut news = self.news(test)?;
        let tally = self.open.get_mut(&test)?;
        let sample = Sample {
            id: SampleId::generate(),
            round: news.round,
            unit: tally.done,
            at: Timestamp::now(),
            run,
            memory,
        };
        tally.done += 1;
        news.sample = Some(Box::new(sample));
        news.ending = (tally.done >= tally.wanted).then_some(Ending::Completed);
        Some(news)
    }

    pub(crate) fn end(&mut self, test: Test, ending: Ending) -> Option<RoundNews> {
        Some(RoundNews { ending: Some(ending), ..self.news(test)? })
    }

    fn news(&mut self, test: Test) -> Option<RoundNews> {
        let tally = self.open.get_mut(&test)?;
        let is_new = tally.round.is_none();
        let id = *tally.round.get_or_insert_with(RoundId::generate);
        let opened = is_new.then(|| Round {
            id,
            sweep: self.job.sweep,
            cell: self.job.series.cell(test),
            model: (&self.job.subject.variant).into(),
            stamp: self.load.stamp.clone(),
            opened_at: Timestamp::now(),
            load_ms: self.load.load_ms,
            weight_bytes: self.load.weight_bytes,
        });
        Some(RoundNews { round: id, opened: opened.map(Box::new), sample: None, ending: None })
    }
}
