//! Answering the controller's questions, several at once.

use super::tasks::Served;
use super::{Flow, Work, failed};
use jiff::Timestamp;
use llmfleet_common::{
    Answer, Answering, Chat, Failure, JobOutcome, News, Question, Report, SampleId, Speaker, Unanswered,
};
use llmfleet_inference::{Client, Error};
use llmfleet_proto::wire::{Wanted, work_client::WorkClient};
use llmfleet_proto::{MAX_QUESTION_BYTES, from_json, to_json};
use llmfleet_runtimes::Server;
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
/// After this many failures in a row, the server itself is in doubt.
const MOST_FAILURES: usize = 8;
/// Causes that a question can bring on itself, as by meeting a content filter.
const OWN_FAULTS: [&str; 3] = ["rejected", "server_error", "stream_error"];
const GREETING_TOKENS: u32 = 16;

/// A failure that is held back until an answer shows that the server works.
struct Doubt {
    answer: Answer,
    error: Error,
    /// The question, where it met an outage for the first time.
    to_repeat: Option<Question>,
}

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
        let mut failures: Vec<Doubt> = Vec::new();
        let ask = |question: Question, is_first_try: bool| {
            let (client, free) = (client.clone(), free.clone());
            async move {
                let _slot = free.acquire().await;
                let reply = client.answer(&question).await;
                (question, is_first_try, reply)
            }
        };
        loop {
            self.say(&format!("answering, {answered} done"));
            let page = if running.len() <= slots {
                self.fetch(answering, 2 * slots).await?
            } else {
                Some(Vec::new())
            };
            let patience = if page.is_some() { LINGERING_TIME } else { PATIENCE };
            for question in page.into_iter().flatten() {
                running.spawn(ask(question, true));
            }
            let Some(first) = self.until_stopped(running.join_next()).await? else {
                if busy_at.elapsed() > patience && failures.is_empty() {
                    return Ok(());
                }
                let outage =
                    failures.last().filter(|last| self.may_wait_for(served.server) && last.error.is_outage());
                if let Some(last) = outage {
                    return Err(JobOutcome::Postponed(Failure::new(&last.error)));
                }
                let held: Vec<_> = failures.drain(..).map(|doubt| doubt.answer).collect();
                if !held.is_empty() {
                    self.send(News::Answers { speaker, answers: held }).await?;
                }
                self.until_stopped(tokio::time::sleep(POLLING_PERIOD)).await?;
                continue;
            };
            let mut answers = Vec::new();
            let others: Vec<_> = std::iter::from_fn(|| running.try_join_next()).collect();
            for done in std::iter::once(first).chain(others) {
                let (question, is_first_try, reply) = done.map_err(failed)?;
                let price = self.job.subject.variant.price;
                let cost_usd =
                    reply.as_ref().ok().zip(price).and_then(|(reply, price)| price.of(reply.billed()));
                let error = reply.as_ref().err().cloned();
                let (id, at, reply) =
                    (SampleId::generate(), Timestamp::now(), reply.map_err(|error| error.unanswered()));
                let answer = Answer { id, question: question.key(), machine, at, reply, cost_usd };
                if let (Some(error), Err(Unanswered::Failed(_))) = (error, &answer.reply) {
                    let to_repeat = (is_first_try && error.is_outage()).then_some(question);
                    failures.push(Doubt { answer, error, to_repeat });
                    continue;
                }
                for doubt in failures.drain(..) {
                    match doubt.to_repeat {
                        Some(question) => drop(running.spawn(ask(question, false))),
                        None => answers.push(doubt.answer),
                    }
                }
                answers.push(answer);
            }
            if !answers.is_empty() {
                answered += answers.len();
                self.send(News::Answers { speaker, answers }).await?;
            }
            if let Some(Doubt { error, .. }) = failures.last() {
                let failure = super::measure::explain(error.to_string(), served.server).await?;
                if failures.len() >= MOST_FAILURES {
                    let greeting = Question::chat(Chat::of_prompt("Say OK.", GREETING_TOKENS), 0);
                    if !OWN_FAULTS.contains(&error.cause())
                        || self.until_stopped(Box::pin(client.answer(&greeting))).await?.is_err()
                    {
                        return Err(outcome_of(error, failure));
                    }
                    let answers = failures.drain(..).map(|doubt| doubt.answer).collect();
                    self.send(News::Answers { speaker, answers }).await?;
                }
            }
            busy_at = Instant::now();
        }
    }

    /// A fleet can come back to an endpoint later. A user at their own machine is told at once.
    pub(super) fn may_wait_for(&self, server: Option<&Server>) -> bool {
        server.is_none() && self.worker.sweep.is_none()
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
