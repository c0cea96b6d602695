//! Turning the driver's runs into news of rounds, and deciding when a round has had enough.

use jiff::Timestamp;
use llmfleet_common::stats::Spread;
use llmfleet_common::{
    Conditions, Ending, Job, Order, PeakMemory, Round, RoundId, RoundNews, Sample, SampleId, SpeedRun,
    Spoiler, Stamp, Test, Timing, Traffic,
};
use std::collections::BTreeMap;

/// Where the plan sets no limit, runs are added up to this many, and for this share of the job's time.
const USUAL_MAX_RUNS: u32 = 10;
const ADDED_SHARE: f64 = 0.2;
const LEAST_ADDED_SECONDS: f64 = 3.0;
/// Half the width of the 95% interval of decode speed, as a share of the mean.
const TIGHT_MARGIN: f64 = 0.05;
/// A round discards this many spoiled runs, or as many as it wants runs, before they begin to count.
const LEAST_DISCARDS: u32 = 3;

/// The rounds of one model load.
pub(crate) struct Rounds<'a> {
    job: &'a Job,
    load: Load,
    open: BTreeMap<Test, Tally>,
    added_seconds: f64,
    has_given_up: bool,
}

pub(crate) struct Load {
    pub stamp: Stamp,
    pub load_ms: Option<f64>,
    pub weight_bytes: Option<u64>,
}

pub(crate) struct Observed {
    pub test: Test,
    pub run: SpeedRun,
    pub memory: PeakMemory,
    pub conditions: Conditions,
    pub traffic: Option<Traffic>,
}

#[derive(Default)]
struct Tally {
    /// `None` until there is something to report.
    round: Option<RoundId>,
    wanted: u32,
    max_runs: Option<u32>,
    stored: u32,
    counted: u32,
    /// Of the runs that count.
    seconds: f64,
    speeds: Vec<f64>,
}

impl<'a> Rounds<'a> {
    /// An interrupted round goes on only under the very same stamp. A sustained one has cooled, and never does.
    pub(crate) fn new(job: &'a Job, orders: &[&Order], load: Load) -> Self {
        // An endpoint may charge for each run.
        let is_endpoint = job.subject.variant.endpoint().is_some();
        let tally = |order: &&Order| {
            let max_runs =
                order.max_runs.or(is_endpoint.then_some(order.runs)).map(|most| most.max(order.runs));
            let fresh = || Tally { wanted: order.runs, max_runs, ..Tally::default() };
            let open = order.interrupted.as_ref().filter(|open| open.stamp == load.stamp);
            let resumed = open.filter(|_| matches!(order.test, Test::Speed(_))).map(|open| {
                let mut tally = Tally { round: Some(open.id), ..fresh() };
                open.samples.iter().for_each(|sample| tally.add(&sample.run.timing, &sample.conditions));
                Tally { stored: open.runs_done, ..tally }
            });
            (order.test, resumed.filter(|tally| tally.counted <= tally.most()).unwrap_or_else(fresh))
        };
        Self { job, open: orders.iter().map(tally).collect(), load, added_seconds: 0.0, has_given_up: false }
    }

    /// Closes the resumed rounds that need no more runs.
    pub(crate) fn close_finished(&mut self) -> Vec<RoundNews> {
        let finished =
            self.open.iter().filter(|(_, tally)| tally.counted >= tally.wanted && !tally.wants_more(false));
        let finished: Vec<_> = finished.map(|(test, _)| *test).collect();
        finished.into_iter().filter_map(|test| self.end(test, Ending::Completed)).collect()
    }

    pub(crate) fn keep(&mut self, tests: &[Test]) {
        self.open.retain(|test, _| tests.contains(test));
    }

    /// The tests to run now, and the runs that each needs at least. A sustained one runs last and alone.
    pub(crate) fn due(&self) -> Vec<(Test, u32)> {
        let speed_tests = self.open.keys().filter(|test| matches!(test, Test::Speed(_))).count();
        let due = self.open.iter().take(speed_tests.max(1));
        due.map(|(test, tally)| (*test, tally.wanted.saturating_sub(tally.counted).max(1))).collect()
    }

    /// Such as "run 2 of 3".
    pub(crate) fn next_run(&self, test: Test) -> String {
        let Some(tally) = self.open.get(&test) else { return String::new() };
        match test {
            Test::Sustained { seconds, .. } => format!("{:.0} of {seconds} s", tally.seconds),
            _ if tally.counted >= tally.wanted => format!("run {}, to narrow the spread", tally.counted + 1),
            _ => format!("run {} of {}", tally.counted + 1, tally.wanted),
        }
    }

    /// Whether the last request was spoiled and counts all the same, since too many before it were.
    pub(crate) fn has_given_up(&self) -> bool {
        self.has_given_up
    }

    /// Takes the runs of one request. `is_hopeless`: the machine will not become clean.
    pub(crate) fn add_request(&mut self, runs: Vec<Observed>, is_hopeless: bool) -> Vec<RoundNews> {
        self.has_given_up = false;
        let Some(longest) = runs.iter().max_by_key(|one| one.run.timing.total_us) else { return Vec::new() };
        let seconds = longest.run.timing.total_us as f64 / 1e6;
        let was_added = self.open.get(&longest.test).is_some_and(|tally| tally.counted >= tally.wanted);
        self.added_seconds += if was_added { seconds } else { 0.0 };
        let allowance = (self.planned_seconds(longest) * ADDED_SHARE).max(LEAST_ADDED_SECONDS);
        let has_time = self.added_seconds + seconds <= allowance;
        runs.into_iter().filter_map(|run| self.add_run(run, is_hopeless, has_time)).collect()
    }

    /// How long the job's speed tests take at the pace of one run. Those of one prompt length share requests.
    fn planned_seconds(&self, pace: &Observed) -> f64 {
        let timing = &pace.run.timing;
        let first_token_seconds = timing.chunk_us.first().map_or(0.0, |&us| us as f64 / 1e6);
        let prompt_token_seconds =
            first_token_seconds / f64::from(pace.test.scenario().map_or(1, |scenario| scenario.n_prompt));
        let token_seconds = timing.tokens_per_second().map_or(0.0, f64::recip);
        let mut longest = BTreeMap::<u32, f64>::new();
        for order in &self.job.orders {
            let Test::Speed(scenario) = order.test else { continue };
            let run = f64::from(scenario.n_prompt) * prompt_token_seconds
                + f64::from(scenario.n_gen) * token_seconds;
            let seconds = longest.entry(scenario.n_prompt).or_default();
            *seconds = seconds.max(run * f64::from(order.runs));
        }
        longest.values().sum()
    }

    /// The last run closes its round in the same report, so no crash can come between them.
    fn add_run(&mut self, observed: Observed, is_hopeless: bool, has_time: bool) -> Option<RoundNews> {
        let Observed { test, run, memory, mut conditions, traffic } = observed;
        let mut news = self.news(test)?;
        let tally = self.open.get_mut(&test)?;
        let unit = tally.stored;
        let is_done = tally.take(test, &run.timing, &mut conditions, is_hopeless, has_time);
        self.has_given_up |= conditions.tolerated && matches!(test, Test::Speed(_));
        let (id, at) = (SampleId::generate(), Timestamp::now());
        news.sample =
            Some(Box::new(Sample { id, round: news.round, unit, at, run, memory, conditions, traffic }));
        if is_done {
            self.open.remove(&test);
            news.ending = Some(Ending::Completed);
        }
        Some(news)
    }

    pub(crate) fn end(&mut self, test: Test, ending: Ending) -> Option<RoundNews> {
        let news = self.news(test)?;
        self.open.remove(&test);
        Some(RoundNews { ending: Some(ending), ..news })
    }

    fn news(&mut self, test: Test) -> Option<RoundNews> {
        let tally = self.open.get_mut(&test)?;
        let opened = tally.round.is_none().then(|| Box::new(new_round(self.job, test, &self.load)));
        tally.round = tally.round.or(opened.as_ref().map(|round| round.id));
        Some(RoundNews { opened, ..RoundNews::of(tally.round?) })
    }
}

pub(crate) fn new_round(job: &Job, test: Test, load: &Load) -> Round {
    let round = Round::new(job.sweep, job.series.cell(test), &job.subject.variant, load.stamp.clone());
    Round { load_ms: load.load_ms, weight_bytes: load.weight_bytes, ..round }
}

impl Tally {
    /// Settles in `conditions` whether the run counts, and returns whether the round is complete.
    fn take(
        &mut self,
        test: Test,
        timing: &Timing,
        conditions: &mut Conditions,
        is_hopeless: bool,
        has_time: bool,
    ) -> bool {
        if let Test::Sustained { seconds, .. } = test {
            // Heat is what this test measures, and a rest to measure again would undo it.
            conditions.spoilers.retain(|spoiler| *spoiler != Spoiler::Throttled);
            conditions.tolerated = !conditions.spoilers.is_empty();
            self.add(timing, conditions);
            return self.counted >= self.wanted && self.seconds >= f64::from(seconds);
        }
        let is_hopeless =
            is_hopeless || self.stored.saturating_sub(self.counted) >= self.wanted.max(LEAST_DISCARDS);
        let is_stuck = is_hopeless && !conditions.spoilers.is_empty();
        conditions.tolerated = is_stuck && self.counted < self.wanted;
        self.add(timing, conditions);
        self.counted >= self.wanted && (is_stuck || !self.wants_more(has_time))
    }

    fn add(&mut self, timing: &Timing, conditions: &Conditions) {
        self.stored += 1;
        if conditions.counts() {
            self.counted += 1;
            self.seconds += timing.total_us as f64 / 1e6;
            self.speeds.extend(timing.tokens_per_second());
        }
    }

    fn most(&self) -> u32 {
        self.max_runs.unwrap_or(USUAL_MAX_RUNS.max(self.wanted))
    }

    /// A limit that the plan states holds whatever the time.
    fn wants_more(&self, has_time: bool) -> bool {
        let is_loose = Spread::of(self.speeds.iter().copied())
            .is_some_and(|spread| spread.relative_margin().is_none_or(|margin| margin > TIGHT_MARGIN));
        is_loose && self.counted < self.most() && (has_time || self.max_runs.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_common::Scenario;

    const SCENARIO: Scenario = Scenario { n_prompt: 16, n_gen: 101 };

    /// Feeds runs round and round until the round ends. A negative speed is a throttled run.
    /// Gives `.` for a clean run, `x` for a discarded one and `!` for a spoiled one that counts.
    fn course(test: Test, max_runs: Option<u32>, has_time: bool, speeds: &[f64]) -> String {
        let (mut tally, mut course) = (Tally { wanted: 3, max_runs, ..Tally::default() }, String::new());
        for speed in speeds.iter().cycle() {
            let total_us = (1e8 / speed.abs()) as u64;
            let timing = Timing {
                output_tokens: Some(101),
                chunk_us: (0..=100).map(|token| total_us * token / 100).collect(),
                total_us,
                ..Timing::default()
            };
            let spoilers = if *speed < 0.0 { vec![Spoiler::Throttled] } else { Vec::new() };
            let mut conditions = Conditions { spoilers, ..Conditions::default() };
            let is_done = tally.take(test, &timing, &mut conditions, false, has_time);
            course.push(if conditions.tolerated {
                '!'
            } else if conditions.counts() {
                '.'
            } else {
                'x'
            });
            if is_done {
                break;
            }
        }
        course
    }

    #[test]
    fn spoiled_runs_are_measured_again_until_that_proves_useless() {
        let course = |speeds| course(Test::Speed(SCENARIO), Some(3), true, speeds);
        assert_eq!(course(&[100.0, -50.0]), ".x.x.");
        assert_eq!(course(&[-50.0]), "xxx!!!");
    }

    #[test]
    fn runs_are_added_only_to_a_loose_result_and_within_the_limits() {
        let runs =
            |max_runs, has_time, speeds| course(Test::Speed(SCENARIO), max_runs, has_time, speeds).len();
        assert_eq!(runs(None, true, &[100.0, 101.0]), 3);
        assert_eq!(runs(None, true, &[100.0, 105.0]), 4);
        let noisy = &[100.0, 150.0];
        assert_eq!([runs(None, true, noisy), runs(None, false, noisy)], [10, 3]);
        assert_eq!([runs(Some(3), true, noisy), runs(Some(12), false, noisy)], [3, 12]);
    }

    #[test]
    fn a_sustained_test_lasts_its_time_and_heat_does_not_spoil_it() {
        let test = Test::Sustained { scenario: SCENARIO, seconds: 6 };
        assert_eq!(course(test, Some(3), false, &[100.0, -50.0]), "....");
    }
}
