//! Answering the controller's questions, several at once.

use super::tasks::Served;
use super::{Flow, Work, failed};
use jiff::Timestamp;
use llmfleet_common::{
    Answer, Answering, Failure, JobOutcome, News, Question, Report, SampleId, Speaker, Unanswered,
};
use llmfleet_inference::{Client, Error};
use llmfleet_proto::wire::{Wanted, work_client::WorkClient};
use llmfleet_proto::{MAX_QUESTION_BYTES, from_json, to_json};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// Grading an answer may bring another question, which is not worth another load.
const LINGERING_TIME: Duration = Duration::from_millis(500);
const POLLING_PERIOD: Duration = Duration::from_millis(50);
/// The model stays loaded for this long while the controller is away.
const PATIENCE: Duration = Duration::from_secs(60);
const FETCH_TIME: Duration = Duration::from_secs(10);
/// This many failures in a row are the server's fault, and not the questions'.
const MOST_FAILURES: usize = 8;

impl Work<'_> {
    pub(super) async fn answer(&self, answering: Answering, served: &Served<'_>) -> Flow {
        let stamp = served.load.stamp.clone();
        let (speaker, machine) =
            (self.job.series.speaker(&stamp.basis), stamp.machine.as_ref().map(|one| one.id));
        let weight_bytes = served.load.weight_bytes;
        self.send(News::Speaking(Box::new(Speaker { id: speaker, stamp, weight_bytes }))).await?;

        let client = Arc::new(Client::new(served.target.clone()).map_err(failed)?);
        let (slots, free) = (served.slots as usize, Arc::new(Semaphore::new(served.slots as usize)));
        let (mut running, mut busy_at, mut answered) = (JoinSet::new(), Instant::now(), 0);
        // Held back until an answer shows that the server works.
        let mut failures: Vec<(Answer, Error)> = Vec::new();
        loop {
            self.say(&format!("answering, {answered} done"));
            let page = if running.len() <= slots {
                self.fetch(answering, 2 * slots).await?
            } else {
                Some(Vec::new())
            };
            let patience = if page.is_some() { LINGERING_TIME } else { PATIENCE };
            for question in page.into_iter().flatten() {
                let (client, free) = (client.clone(), free.clone());
                running.spawn(async move {
                    let _slot = free.acquire().await;
                    (question.key(), client.answer(&question).await)
                });
            }
            let Some(first) = self.until_stopped(running.join_next()).await? else {
                if busy_at.elapsed() > patience && failures.is_empty() {
                    return Ok(());
                }
                let held: Vec<_> = failures.drain(..).map(|(answer, _)| answer).collect();
                if !held.is_empty() {
                    self.send(News::Answers { speaker, answers: held }).await?;
                }
                self.until_stopped(tokio::time::sleep(POLLING_PERIOD)).await?;
                continue;
            };
            let mut answers = Vec::new();
            for done in std::iter::once(first).chain(std::iter::from_fn(|| running.try_join_next())) {
                let (question, reply) = done.map_err(failed)?;
                let price = self.job.subject.variant.price;
                let cost_usd =
                    reply.as_ref().ok().zip(price).and_then(|(reply, price)| price.of(reply.billed()));
                let error = reply.as_ref().err().cloned();
                let (id, at, reply) =
                    (SampleId::generate(), Timestamp::now(), reply.map_err(|error| error.unanswered()));
                let answer = Answer { id, question, machine, at, reply, cost_usd };
                match (error, &answer.reply) {
                    (Some(error), Err(Unanswered::Failed(_))) => failures.push((answer, error)),
                    _ => answers.extend(failures.drain(..).map(|(failed, _)| failed).chain([answer])),
                }
            }
            if !answers.is_empty() {
                answered += answers.len();
                self.send(News::Answers { speaker, answers }).await?;
            }
            if let Some((_, error)) = failures.last() {
                let failure = super::measure::explain(error.to_string(), served.server).await?;
                if failures.len() >= MOST_FAILURES {
                    return Err(outcome_of(error, failure));
                }
            }
            busy_at = Instant::now();
        }
    }

    /// `None` while the controller is away.
    async fn fetch(&self, answering: Answering, count: usize) -> Flow<Option<Vec<Question>>> {
        let wanted = Wanted {
            machine: self.worker.machine.to_string(),
            sweep: self.worker.sweep.map(|sweep| sweep.to_string()),
            lease: self.lease.to_string(),
            json: to_json(&answering),
            count: count as u32,
        };
        let mut client = WorkClient::new(self.channel.clone()).max_decoding_message_size(MAX_QUESTION_BYTES);
        let fetched = self.until_stopped(tokio::time::timeout(FETCH_TIME, client.fetch(wanted))).await?;
        let Ok(Ok(page)) = fetched else { return Ok(None) };
        from_json(&page.into_inner().json).map(Some).map_err(|status| failed(status.message()))
    }

    async fn send(&self, news: News) -> Flow {
        self.until_stopped(self.outbox.send(Report { lease: self.lease, news })).await
    }
}

/// An endpoint that is away or overloaded may be back later in the night.
pub(super) fn outcome_of(error: &Error, failure: Failure) -> JobOutcome {
    if error.is_transient() { JobOutcome::Postponed(failure) } else { JobOutcome::Failed(failure) }
}
