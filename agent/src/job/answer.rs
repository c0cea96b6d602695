//! Answering the controller's questions, several at once.
//!
//! A request can fail through its own question, through another that ran beside it, or through the server. So it
//! counts as failed only once the server has answered a greeting, and the question has been asked alone.

use super::measure::explain;
use super::tasks::{Served, Source};
use super::{Flow, Work, failed};
use jiff::Timestamp;
use llmfleet_common::{
    Answer, Answering, Ask, Chat, Digest, Failure, JobOutcome, News, Question, Reply, Report, SampleId,
    Speaker, Unanswered,
};
use llmfleet_conditions::Guard;
use llmfleet_inference::{Client, Error};
use llmfleet_process::HostLock;
use llmfleet_proto::wire::{Wanted, work_client::WorkClient};
use llmfleet_proto::{MAX_QUESTION_BYTES, from_json, to_json};
use llmfleet_runtimes::Capacity;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// Grading an answer may bring another question, which is not worth another load.
const LINGERING_TIME: Duration = Duration::from_millis(500);
const POLLING_PERIOD: Duration = Duration::from_millis(50);
/// Answers that come within this share a report, and with it a wait for the disk.
const REPORTING_PERIOD: Duration = Duration::from_millis(50);
/// A quick model's questions are fetched this many periods ahead.
const PERIODS_AHEAD: usize = 4;
const LARGEST_PAGE: usize = 1024;
/// The model stays loaded for this long while the controller is away.
const PATIENCE: Duration = Duration::from_secs(60);
const FETCH_TIME: Duration = Duration::from_secs(10);
/// After this many failures in a row, the server itself is in doubt.
const MOST_FAILURES: usize = 8;
const MOST_RESTARTS: u32 = 8;
/// Causes that a question can bring on itself, as by meeting a content filter.
const OWN_FAULTS: [&str; 3] = [REJECTED, "server_error", "stream_error"];
const REJECTED: &str = "rejected";
const GREETING_TOKENS: u32 = 16;

/// What outlasts a crash of the server.
#[derive(Default)]
struct Backlog {
    answered: usize,
    unasked: Vec<Question>,
    doubts: VecDeque<Doubt>,
    /// The server died under one of the doubts, and not under a greeting.
    has_crashed: bool,
}

/// A failure that is held back until the server is known to work.
struct Doubt {
    question: Question,
    error: Error,
    cause: String,
    is_last_try: bool,
}

/// One load of the model.
struct Session<'a> {
    work: &'a Work<'a>,
    answering: Answering,
    served: &'a Served<'a>,
    backlog: &'a mut Backlog,
    client: Arc<Client>,
    speaker: Digest,
    /// Where the questions are timed.
    guard: Option<Guard>,
    failures_in_a_row: usize,
    /// The budget has had no room for several requests at once.
    is_short: bool,
}

impl Work<'_> {
    pub(super) async fn answer(&self, answering: Answering, source: &Source<'_>) -> Flow {
        let (say_waiting, roomy) = (|| self.say_waiting(), self.roomy(answering.context));
        let (lock, slots) = if answering.is_timed {
            (self.until_stopped(HostLock::exclusive(say_waiting)).await?, 1)
        } else {
            (self.until_stopped(HostLock::shared(say_waiting)).await?, roomy.slots)
        };
        let (_lock, capacity) =
            (lock.map_err(failed)?, Capacity { slots, embeds: answering.embeds, ..roomy });
        let (mut backlog, mut restarts) = (Backlog::default(), 0);
        loop {
            let run = async |served: &Served<'_>| {
                let mut session = Session::start(self, answering, served, &mut backlog).await?;
                Box::pin(session.run()).await
            };
            match Box::pin(self.serve(source, capacity, true, run)).await {
                Err(_) if std::mem::take(&mut backlog.has_crashed) && restarts < MOST_RESTARTS => {
                    restarts += 1
                }
                served => return served?.map(drop).map_err(JobOutcome::Failed),
            }
        }
    }

    async fn send(&self, news: News) -> Flow {
        self.until_stopped(self.outbox.send(Report { lease: self.lease, news })).await
    }
}

impl<'a> Session<'a> {
    async fn start(
        work: &'a Work<'a>,
        answering: Answering,
        served: &'a Served<'a>,
        backlog: &'a mut Backlog,
    ) -> Flow<Self> {
        let (stamp, weight_bytes) = (served.load.stamp.clone(), served.load.weight_bytes);
        let speaker = work.job.series.speaker(&stamp.basis);
        work.send(News::Speaking(Box::new(Speaker { id: speaker, stamp, weight_bytes }))).await?;
        let client = Arc::new(Client::new(served.target.clone()).map_err(failed)?.with_budget(work.budget()));
        let guard = answering.is_timed.then(|| work.guard(served.server, &served.load));
        Ok(Self {
            work,
            answering,
            served,
            backlog,
            client,
            speaker,
            guard,
            failures_in_a_row: 0,
            is_short: false,
        })
    }

    async fn run(&mut self) -> Flow {
        if let Some(guard) = self.guard.as_mut().filter(|_| self.served.server.is_some()) {
            self.work.until_stopped(guard.wait_until_cool(|doing| self.work.say(doing))).await?;
            // A model's first request is slow.
            Box::pin(self.greet()).await?;
        }
        loop {
            Box::pin(self.settle_doubts()).await?;
            let mut page = std::mem::take(&mut self.backlog.unasked);
            if page.is_empty() {
                page = self.await_page().await?;
            }
            if page.is_empty() {
                return Ok(());
            } else if self.answering.is_timed || self.is_short {
                for question in page {
                    Box::pin(self.ask_alone(question, false)).await?;
                }
            } else {
                Box::pin(self.ask_together(page)).await?;
            }
        }
    }

    /// Goes on while there are questions, and starts none once a failure has put the server in doubt.
    async fn ask_together(&mut self, mut page: Vec<Question>) -> Flow {
        let slots = self.served.slots as usize;
        let (free, mut running) = (Arc::new(Semaphore::new(slots)), JoinSet::new());
        loop {
            for question in page.drain(..) {
                let (client, free) = (self.client.clone(), free.clone());
                running.spawn(async move {
                    let Ok(_slot) = free.acquire().await else { return (question, None) };
                    let reply = client.answer(&question).await;
                    if reply.as_ref().is_err_and(casts_doubt) {
                        free.close();
                    }
                    (question, Some(reply))
                });
            }
            let Some(first) = self.work.until_stopped(running.join_next()).await? else { return Ok(()) };
            let (mut done, due) = (vec![first], Instant::now() + REPORTING_PERIOD);
            while running.len() > slots
                && let Ok(Some(next)) = timeout_at(due, running.join_next()).await
            {
                done.push(next);
            }
            done.extend(std::iter::from_fn(|| running.try_join_next()));
            let ahead = (2 * slots + PERIODS_AHEAD * done.len().saturating_sub(slots)).min(LARGEST_PAGE);
            let mut answers = Vec::new();
            for joined in done {
                match joined.map_err(failed)? {
                    (question, Some(Err(Error::OverBudget))) => {
                        self.is_short = true;
                        self.backlog.unasked.push(question);
                    }
                    (question, Some(reply)) => answers.extend(self.answer_or_doubt(question, reply, false)),
                    (question, None) => self.backlog.unasked.push(question),
                }
            }
            if !self.backlog.doubts.is_empty() {
                free.close();
            }
            self.deliver(answers).await?;
            if !free.is_closed() && running.len() <= ahead / 2 {
                page = self.fetch(ahead).await?.unwrap_or_default();
            }
        }
    }

    async fn ask_alone(&mut self, question: Question, is_second_try: bool) -> Flow {
        let work = self.work;
        if let Some(guard) = &mut self.guard {
            work.until_stopped(guard.wait_until_clean(|doing| work.say(doing))).await?;
            guard.begin().await;
        }
        let mut reply = work.until_stopped(Box::pin(self.client.answer(&question))).await?;
        if matches!(reply, Err(Error::OverBudget)) {
            return Err(JobOutcome::OverBudget);
        }
        if let (Some(guard), Ok(reply)) = (&mut self.guard, &mut reply)
            && !guard.end().await.spoilers.is_empty()
        {
            (reply.ttft_ms, reply.total_ms) = (None, None);
        }
        let answer = self.answer_or_doubt(question, reply, is_second_try);
        self.deliver(answer.into_iter().collect()).await
    }

    fn answer_or_doubt(
        &mut self,
        question: Question,
        reply: Result<Reply, Error>,
        is_second_try: bool,
    ) -> Option<Answer> {
        match reply {
            Err(error) if is_failure(&error) => {
                let is_last_try = is_second_try || !error.is_transient();
                self.failures_in_a_row += usize::from(is_last_try);
                if !casts_doubt(&error) && self.failures_in_a_row < MOST_FAILURES {
                    return Some(self.answer_to(&question, Err(error.unanswered())));
                }
                self.backlog.doubts.push_front(Doubt {
                    question,
                    cause: error.to_string(),
                    error,
                    is_last_try,
                });
                None
            }
            reply => {
                self.failures_in_a_row = 0;
                Some(self.answer_to(&question, reply.map_err(|error| error.unanswered())))
            }
        }
    }

    async fn settle_doubts(&mut self) -> Flow {
        while !self.backlog.doubts.is_empty() {
            Box::pin(self.check_server()).await?;
            while let Some(Doubt { question, cause, is_last_try, .. }) = self.backlog.doubts.pop_front() {
                let others = self.backlog.doubts.len();
                if is_last_try {
                    self.deliver(vec![self.answer_to(&question, Err(Unanswered::Failed(cause)))]).await?;
                } else {
                    Box::pin(self.ask_alone(question, true)).await?;
                }
                if self.backlog.doubts.len() > others {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Ends the load, or the job, if the newest failure is the server's.
    async fn check_server(&mut self) -> Flow {
        let Backlog { doubts, has_crashed, .. } = &mut *self.backlog;
        let Some(newest) = doubts.front_mut() else { return Ok(()) };
        let failure = explain(newest.cause.clone(), self.served.server).await.inspect_err(|crash| {
            let cause = crash.failure().map_or("", |failure| &failure.cause);
            (newest.cause, *has_crashed) = (format!("it brings the server down: {cause}"), true);
        })?;
        if self.failures_in_a_row >= MOST_FAILURES {
            if !OWN_FAULTS.contains(&newest.error.cause()) {
                return Err(outcome_of(&newest.error, failure));
            }
            self.failures_in_a_row = 0;
        }
        self.greet().await
    }

    async fn greet(&self) -> Flow {
        let greeting = if self.answering.embeds {
            Question::new(Ask::Embeddings { texts: vec!["OK".into()] }, 0)
        } else {
            Question::chat(Chat::of_prompt("Say OK.", GREETING_TOKENS), 0)
        };
        match self.work.until_stopped(Box::pin(self.client.answer(&greeting))).await? {
            Err(error) if is_failure(&error) && error != Error::OverBudget => {
                Err(outcome_of(&error, explain(error.to_string(), self.served.server).await?))
            }
            _ => Ok(()),
        }
    }

    fn answer_to(&self, question: &Question, reply: Result<Reply, Unanswered>) -> Answer {
        let price = self.work.job.subject.variant.price;
        let cost_usd = reply.as_ref().ok().zip(price).and_then(|(reply, price)| price.of(reply.billed()));
        let machine = self.served.load.stamp.machine.as_ref().map(|machine| machine.id);
        Answer {
            id: SampleId::generate(),
            question: question.key(),
            machine,
            at: Timestamp::now(),
            reply,
            cost_usd,
        }
    }

    async fn deliver(&mut self, answers: Vec<Answer>) -> Flow {
        if answers.is_empty() {
            return Ok(());
        }
        self.backlog.answered += answers.len();
        // Embeddings are not streamed, and so were never on it.
        if let Some(bill) = self.work.bill.as_ref().filter(|_| !self.answering.embeds) {
            bill.deduct(&answers);
            // A job that has just been stopped still hands these answers in.
            self.work.report(Vec::new()).await.ok();
        }
        self.work.send(News::Answers { speaker: self.speaker, answers }).await
    }

    /// Empty once no more questions are to be expected.
    async fn await_page(&self) -> Flow<Vec<Question>> {
        let (since, count) =
            (Instant::now(), if self.answering.is_timed { 1 } else { 2 * self.served.slots });
        loop {
            match self.fetch(count as usize).await? {
                Some(page) if !page.is_empty() || since.elapsed() > LINGERING_TIME => return Ok(page),
                None if since.elapsed() > PATIENCE => return Ok(Vec::new()),
                _ => self.work.until_stopped(sleep(POLLING_PERIOD)).await?,
            }
        }
    }

    /// `None` while the controller is away.
    async fn fetch(&self, count: usize) -> Flow<Option<Vec<Question>>> {
        let work = self.work;
        work.say(&format!("answering, {} done", self.backlog.answered));
        let wanted = Wanted {
            machine: work.worker.machine.to_string(),
            sweep: work.worker.sweep.map(|sweep| sweep.to_string()),
            lease: work.lease.to_string(),
            json: to_json(&self.answering),
            count: count as u32,
        };
        let mut client = WorkClient::new(work.channel.clone()).max_decoding_message_size(MAX_QUESTION_BYTES);
        let Ok(Ok(page)) = work.until_stopped(timeout(FETCH_TIME, client.fetch(wanted))).await? else {
            return Ok(None);
        };
        from_json(&page.into_inner().json).map(Some).map_err(|status| failed(status.message()))
    }
}

/// A question that the model cannot take is no failure.
fn is_failure(error: &Error) -> bool {
    matches!(error.unanswered(), Unanswered::Failed(_))
}

/// A server that rejects a question has read it, and works.
fn casts_doubt(error: &Error) -> bool {
    is_failure(error) && error.cause() != REJECTED
}

/// An endpoint that is away or overloaded may be back later in the night.
pub(super) fn outcome_of(error: &Error, failure: Failure) -> JobOutcome {
    match error {
        Error::OverBudget => JobOutcome::OverBudget,
        _ if error.is_transient() => JobOutcome::Postponed(failure),
        _ => JobOutcome::Failed(failure),
    }
}
