//! What a sweep found out about each candidate.

use crate::commands::results::scores;
use crate::connection::Connection;
use crate::context::Context;
use anyhow::Result;
use llmfleet_advice::evaluate::{Answers, Reading, Trial};
use llmfleet_analysis::coverage::Standing;
use llmfleet_analysis::results::Row;
use llmfleet_analysis::status::SweepReport;
use llmfleet_checks::Checker;
use llmfleet_common::{Answer, Scores, Series, Suite, Variant};
use llmfleet_proto::Call;
use llmfleet_suites::Scorers;
use std::collections::HashMap;

const ANSWERS_AT_ONCE: usize = 500;

pub(super) struct Gathered {
    speeds: Vec<Row>,
    /// The error says why there are none.
    answers: Vec<(Series, Result<Answers, String>)>,
}

impl Gathered {
    pub(super) async fn of(
        report: SweepReport,
        suite: &Suite,
        scorers: &Scorers,
        connection: &mut Connection,
        context: &Context,
    ) -> Result<Self> {
        let SweepReport { status, results, tasks, rest } = report;
        let why = |standing: Standing| match (standing.reason, status.end) {
            (Some(reason), _) => reason,
            (None, Some(end)) => format!("its scenarios were not asked (sweep {end})"),
            (None, None) => "its scenarios were not asked".into(),
        };
        let (mut answers, checker) = (Vec::new(), Checker::new(&context.home));
        for result in &tasks {
            let read = match scores(result, connection).await? {
                Some(scores) => Ok(read(scores, suite, scorers, &checker, connection).await?),
                None => Err(why(result.standing())),
            };
            answers.push((result.round.cell.series(), read));
        }
        let gaps = rest.verdicts().filter(|(_, one)| one.tests.iter().any(|test| test.scenario().is_none()));
        answers.extend(gaps.map(|(line, gap)| (line.series.clone(), Err(why(gap.standing.clone())))));
        let speeds = results.into_iter().map(Row::of_result).chain(rest.lines.iter().flat_map(Row::of_line));
        Ok(Self { speeds: speeds.collect(), answers })
    }

    /// One for each machine that a candidate's speed was wanted on, and at least one.
    pub(super) fn trials<'a>(&'a self, variants: &'a [Variant], current: &[String]) -> Vec<Trial<'a>> {
        let mut trials = Vec::new();
        for variant in variants {
            let speeds = self.speeds.iter().filter(|row| row.variant_key == variant.key);
            let mut speeds: Vec<_> = speeds.map(Some).collect();
            speeds.resize(speeds.len().max(1), None);
            for speed in speeds {
                let own = self.answers.iter().filter(|(series, _)| series.variant_key == variant.key);
                let is_foreign = |series: &Series| speed.is_some_and(|row| row.runtime != series.runtime);
                let answers = match own.min_by_key(|(series, answers)| (is_foreign(series), answers.is_err()))
                {
                    Some((_, answers)) => answers.as_ref().map_err(String::as_str),
                    None => Err("no machine can run it"),
                };
                trials.push(Trial { variant, is_current: current.contains(&variant.key), answers, speed });
            }
        }
        trials
    }
}

/// The scorers read the stored answers, so changing one asks nothing again.
async fn read(
    mut scores: Scores,
    suite: &Suite,
    scorers: &Scorers,
    checker: &Checker,
    connection: &mut Connection,
) -> Result<Answers> {
    let items: HashMap<_, _> = suite.items.iter().map(|item| (&item.id, item)).collect();
    let mut readings = Vec::new();
    for page in scores.items.chunks_mut(ANSWERS_AT_ONCE) {
        let call = Call::Answers(page.iter().filter_map(|one| one.answer).collect());
        let stored: Vec<Option<Answer>> = connection.ask(&call).await?;
        let replies: HashMap<_, _> =
            stored.into_iter().flatten().filter_map(|answer| Some((answer.id, answer.reply.ok()?))).collect();
        for one in page {
            let Some((reply, item)) = one.answer.and_then(|id| replies.get(&id)).zip(items.get(&one.id))
            else {
                // Without its answer the scorers would be of the other scenarios alone.
                one.score = None;
                one.detail.get_or_insert_with(|| "the answer is not stored; add --rerun".into());
                readings.push(Reading::default());
                continue;
            };
            let marks = scorers.marks(item, reply, checker).await;
            readings.push(Reading { marks, usage: reply.usage, total_ms: reply.total_ms });
        }
    }
    Ok(Answers { scores, readings })
}
