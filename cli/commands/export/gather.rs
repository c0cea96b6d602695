//! Asks the controller for the results that an export's flags pick.

use super::Args;
use crate::connection::Connection;
use crate::context::Context;
use crate::output;
use crate::views::tasks::Tasks;
use anyhow::Result;
use llmfleet_analysis::results::Row;
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::text::count;
use llmfleet_common::{
    Answer, Attachment, Evidence, Parcel, Round, RoundId, SampleId, Speaker, Test, TestKind, WholeResult,
};
use llmfleet_exchange::export::{FleetFile, Tables, redact_summary};
use llmfleet_proto::Call;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};
use std::collections::{BTreeSet, HashSet};

/// The controller does nothing else while it reads one call's results.
const RESULTS_A_CALL: usize = 256;
/// Keeps a line of the export small.
const ANSWERS_A_PARCEL: usize = 128;

pub(super) struct Gatherer<'a> {
    pub args: &'a Args,
    pub connection: &'a mut Connection,
    pub context: &'a Context,
}

impl Gatherer<'_> {
    fn wants(&self, kind: TestKind) -> bool {
        self.args.kind.asked().is_none_or(|asked| asked == kind)
    }

    pub(super) async fn speed_rows(&mut self) -> Result<Vec<Row>> {
        let mut rows = self.args.wanted.rows(self.connection, self.context).await?;
        if self.args.samples {
            let rounds: Vec<_> = rows.iter().filter_map(|row| row.round).collect();
            let results: Vec<WholeResult> = self.whole(&rounds).await?;
            rows.iter_mut().zip(results).for_each(|(row, result)| row.samples = Some(result.samples));
        }
        Ok(rows)
    }

    async fn tasks(&mut self, kind: TestKind, history: bool) -> Result<Vec<TaskResult>> {
        if !self.wants(kind) {
            return Ok(Vec::new());
        }
        let mut wanted = self.args.wanted.clone();
        wanted.history = history;
        let mut results = wanted.tasks(kind, self.args.kind.suites(), self.connection, self.context).await?;
        if !self.args.private_answers {
            results.iter_mut().for_each(redact_summary);
        }
        Ok(results)
    }

    pub(super) async fn task_rows(&mut self, kind: TestKind) -> Result<Vec<Value>> {
        Tasks::new(self.tasks(kind, self.args.wanted.history).await?, &Default::default()).rows()
    }

    pub(super) async fn tables(&mut self) -> Result<Tables> {
        let speed = if self.wants(TestKind::Speed) { self.speed_rows().await? } else { Vec::new() };
        let bare =
            speed.into_iter().map(|row| serde_json::to_value(Row { figures: None, stamp: None, ..row }));
        Ok(Tables {
            speed: bare.collect::<Result<_, _>>()?,
            quality: self.task_rows(TestKind::Quality).await?,
            load: self.task_rows(TestKind::Load).await?,
            divergence: self.task_rows(TestKind::Divergence).await?,
        })
    }

    /// The oldest of each cell first.
    pub(super) async fn rounds(&mut self, kind: TestKind, history: bool) -> Result<Vec<RoundId>> {
        if kind != TestKind::Speed || !self.wants(kind) {
            let mut results = self.tasks(kind, history).await?;
            results.sort_by_key(|result| result.closed_at);
            return Ok(results.iter().map(|result| result.round.id).collect());
        }
        let wanted = &self.args.wanted;
        let call = Call::Rounds { kind, selection: wanted.filters.selection(), history };
        let rounds: Vec<(Test, RoundId)> = self.connection.ask(&call).await?;
        Ok(rounds.into_iter().rev().filter(|(test, _)| wanted.has_lengths(*test)).map(|(_, id)| id).collect())
    }

    /// Each [`WholeResult`], or its JSON.
    pub(super) async fn whole<Whole: DeserializeOwned>(&mut self, rounds: &[RoundId]) -> Result<Vec<Whole>> {
        let mut results = Vec::new();
        for some in rounds.chunks(RESULTS_A_CALL) {
            let call = Call::Whole { rounds: some.into(), has_private_answers: self.args.private_answers };
            results.extend(self.connection.ask::<Vec<Whole>>(&call).await?);
        }
        Ok(results)
    }

    /// Every result of every time, with the suites and the answers that its scores name.
    pub(super) async fn fleet(&mut self) -> Result<FleetFile> {
        let mut file = FleetFile::default();
        for some in self.rounds(TestKind::Speed, true).await?.chunks(RESULTS_A_CALL) {
            self.whole::<Box<RawValue>>(some).await?.iter().for_each(|result| file.add_result(result));
        }
        let (mut suites, mut answered, mut private) = (BTreeSet::new(), HashSet::new(), 0);
        for kind in [TestKind::Load, TestKind::Quality, TestKind::Divergence] {
            for round in self.rounds(kind, true).await? {
                let Some(result) = self.whole::<WholeResult>(&[round]).await?.pop() else { continue };
                match &result.evidence {
                    Some(Evidence::Scores(scores)) if scores.is_public || self.args.private_answers => {
                        suites.extend(scores.suite().cloned());
                        let ids = scores.items.iter().filter_map(|item| item.answer);
                        let ids: Vec<_> = ids.filter(|&id| answered.insert(id)).collect();
                        self.add_answers(&result.round, &ids, &mut file).await?;
                    }
                    Some(Evidence::Scores(scores)) => private += usize::from(!scores.items.is_empty()),
                    _ => {}
                }
                file.add_result(&result);
            }
        }
        for id in suites {
            let suite: Option<Attachment> = self.connection.ask(&Call::Attachment(id)).await?;
            suite.into_iter().for_each(|suite| file.add(&Parcel::Attachment(suite)));
        }
        if private > 0 {
            output::say(format_args!(
                "Left out the private prompts and answers of {}; --private-answers includes them.",
                count(private, "score")
            ));
        }
        Ok(file)
    }

    async fn add_answers(&mut self, round: &Round, ids: &[SampleId], file: &mut FleetFile) -> Result<()> {
        let speaker = Box::new(Speaker {
            id: round.cell.series().speaker(&round.stamp.basis),
            stamp: round.stamp.clone(),
            weight_bytes: round.weight_bytes,
        });
        for some in ids.chunks(ANSWERS_A_PARCEL) {
            let answers: Vec<Option<Answer>> = self.connection.ask(&Call::Answers(some.into())).await?;
            let answers = answers.into_iter().flatten().collect();
            file.add(&Parcel::Answers { speaker: speaker.clone(), sweep: round.sweep, answers });
        }
        Ok(())
    }
}
