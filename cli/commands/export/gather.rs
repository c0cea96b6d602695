//! Asks the controller for the results that an export's flags pick.

use super::Args;
use crate::commands::results;
use crate::connection::Connection;
use crate::context::Context;
use crate::views::tasks::Tasks;
use anyhow::Result;
use llmfleet_analysis::results::{Row, SpeedResult};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::{Answer, Attachment, Evidence, Parcel, Speaker, TestKind, WholeResult};
use llmfleet_exchange::export::Tables;
use llmfleet_proto::Call;
use serde_json::Value;
use std::collections::{BTreeSet, HashSet};

/// Keeps a line of the export, and a call to the controller, small.
const ANSWERS_A_PARCEL: usize = 128;

pub(super) struct Gatherer<'a> {
    pub args: &'a Args,
    pub connection: &'a mut Connection,
    pub context: &'a Context,
}

impl Gatherer<'_> {
    fn wants(&self, kind: TestKind) -> bool {
        self.args.kind().is_none_or(|asked| asked == kind)
    }

    pub(super) async fn speed_rows(&mut self) -> Result<Vec<Row>> {
        let mut rows = self.args.wanted.rows(self.connection, self.context).await?;
        for row in rows.iter_mut().filter(|_| self.args.samples) {
            if let Some(round) = row.round {
                row.samples = Some(self.connection.ask(&Call::Samples(round)).await?);
            }
        }
        Ok(rows)
    }

    async fn tasks(&mut self, kind: TestKind, history: bool) -> Result<Vec<TaskResult>> {
        let mut wanted = self.args.wanted.clone();
        wanted.history = history;
        match kind {
            _ if !self.wants(kind) => Ok(Vec::new()),
            TestKind::Quality => {
                let names = self.args.suites.as_deref().unwrap_or_default();
                Ok(wanted.newest(results::stored(names, &wanted, self.connection, self.context).await?))
            }
            _ => {
                self.connection
                    .ask(&Call::TaskResults { kind, selection: wanted.filters.selection(), history })
                    .await
            }
        }
    }

    pub(super) async fn task_rows(&mut self, kind: TestKind) -> Result<Vec<Value>> {
        Tasks::new(self.tasks(kind, self.args.wanted.history).await?, &Default::default()).rows()
    }

    pub(super) async fn tables(&mut self) -> Result<Tables> {
        let speed = if self.wants(TestKind::Speed) { self.speed_rows().await? } else { Vec::new() };
        Ok(Tables {
            speed: speed.iter().map(serde_json::to_value).collect::<Result<_, _>>()?,
            quality: self.task_rows(TestKind::Quality).await?,
            load: self.task_rows(TestKind::Load).await?,
            divergence: self.task_rows(TestKind::Divergence).await?,
        })
    }

    /// Each result with all that it holds, oldest first.
    pub(super) async fn whole(&mut self, kind: TestKind, history: bool) -> Result<Vec<WholeResult>> {
        let bare = |round, closed_at, ending| WholeResult {
            round,
            closed_at,
            ending,
            samples: Vec::new(),
            evidence: None,
        };
        let mut results: Vec<_> = if kind == TestKind::Speed && self.wants(kind) {
            let filters = &self.args.wanted.filters;
            let found: Vec<SpeedResult> =
                self.connection.ask(&Call::Results { selection: filters.selection(), history }).await?;
            let picks = |wanted: &[u32], tokens| wanted.is_empty() || wanted.contains(&tokens);
            let picked = found.into_iter().filter(|one| {
                let scenario = one.round.cell.test.scenario().unwrap_or_default();
                picks(&filters.prompt, scenario.n_prompt) && picks(&filters.generate, scenario.n_gen)
            });
            picked.map(|one| bare(one.round, one.closed_at, one.ending)).collect()
        } else {
            self.tasks(kind, history)
                .await?
                .into_iter()
                .map(|one| bare(one.round, one.closed_at, one.ending))
                .collect()
        };
        results.sort_by_key(|result| result.closed_at);
        for result in &mut results {
            if kind == TestKind::Speed {
                result.samples = self.connection.ask(&Call::Samples(result.round.id)).await?;
            }
            if result.samples.is_empty() {
                result.evidence = self.connection.ask(&Call::Evidence(result.round.id)).await?;
            }
        }
        Ok(results)
    }

    /// Every result of every time, with the suites and the answers that its scores name.
    pub(super) async fn parcels(&mut self) -> Result<Vec<Parcel>> {
        let (mut parcels, mut suites, mut answered) = (Vec::new(), BTreeSet::new(), HashSet::new());
        for kind in [TestKind::Speed, TestKind::Load, TestKind::Quality, TestKind::Divergence] {
            for result in self.whole(kind, true).await? {
                if let Some(Evidence::Scores(scores)) = &result.evidence {
                    suites.extend(scores.suite().cloned());
                    let ids =
                        scores.items.iter().filter_map(|item| item.answer).filter(|&id| answered.insert(id));
                    let round = &result.round;
                    let speaker = Box::new(Speaker {
                        id: round.cell.series().speaker(&round.stamp.basis),
                        stamp: round.stamp.clone(),
                        weight_bytes: round.weight_bytes,
                    });
                    for ids in ids.collect::<Vec<_>>().chunks(ANSWERS_A_PARCEL) {
                        let answers: Vec<Option<Answer>> =
                            self.connection.ask(&Call::Answers(ids.into())).await?;
                        let answers = answers.into_iter().flatten().collect();
                        parcels.push(Parcel::Answers {
                            speaker: speaker.clone(),
                            sweep: round.sweep,
                            answers,
                        });
                    }
                }
                parcels.push(Parcel::Result(Box::new(result)));
            }
        }
        for id in suites {
            let suite: Option<Attachment> = self.connection.ask(&Call::Attachment(id)).await?;
            parcels.extend(suite.map(Parcel::Attachment));
        }
        Ok(parcels)
    }
}
