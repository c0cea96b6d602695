//! Reports on their way to the controller, in order.
//!
//! A fleet's agent also writes them to disk, so it can work on while the controller is away. The file holds
//! one job, and is emptied when that job's end is acknowledged. A report that is sent twice counts once.

use crate::Error;
use crate::link::{Backoff, is_refusal};
use llmfleet_common::{Failure, FileContext, JobOutcome, LeaseId, News, Report, Worker};
use llmfleet_journal::{Journal, START};
use llmfleet_proto::to_json;
use llmfleet_proto::wire::{Delivery, work_client::WorkClient};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use tokio::sync::watch;
use tonic::{Code, transport::Channel};

const BATCH_BYTES: usize = 1 << 20;
/// A healthy link answers within this, which keeps the delivery out of the next measurement.
const USUAL_DELIVERY_TIME: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Started { lease: LeaseId, log: PathBuf },
    Report(Report),
}

pub(crate) struct Outbox {
    waiting: watch::Sender<VecDeque<Vec<u8>>>,
    file: Option<Mutex<Journal>>,
}

impl Outbox {
    /// Each report is acknowledged before the next request starts.
    pub(crate) fn in_memory() -> Self {
        Self { waiting: watch::Sender::default(), file: None }
    }

    /// Also returns the job that the last run left. If that had no end, it is reported as a crash.
    ///
    /// A damaged file is set aside, and the controller has that job's undelivered runs made again.
    pub(crate) fn on_disk(path: &Path) -> Result<(Self, Option<LeaseId>), Error> {
        let opened = Self::open(path);
        let Err(Error::Outbox(llmfleet_journal::Error::Damaged { offset, .. })) = opened else {
            return opened;
        };
        let aside = path.with_added_extension("damaged");
        tracing::error!(
            "{} is damaged at byte {offset}, and is moved to {}",
            path.display(),
            aside.display()
        );
        std::fs::rename(path, aside).on_file("move", path)?;
        Self::open(path)
    }

    fn open(path: &Path) -> Result<(Self, Option<LeaseId>), Error> {
        let mut journal = Journal::open(path)?;
        let (mut waiting, mut last_job, mut unended) = (VecDeque::new(), None, None);
        journal.replay(START, |journal, offset, payload| {
            match serde_json::from_slice(payload).map_err(|_| journal.damaged(offset))? {
                Entry::Started { lease, log } => (last_job, unended) = (Some(lease), Some((lease, log))),
                Entry::Report(report) => {
                    unended.take_if(|_| matches!(report.news, News::Ended(_)));
                    waiting.push_back(to_json(&report));
                }
            }
            Ok::<_, llmfleet_journal::Error>(())
        })?;
        if let Some((lease, log)) = unended {
            let log_tail = Some(llmfleet_process::log_tail(log)).filter(|tail| !tail.is_empty());
            let failure = Failure { cause: "the agent died during the job".into(), log_tail };
            waiting.push_back(to_json(&Report { lease, news: News::Ended(JobOutcome::Crashed(failure)) }));
        }
        Ok((Self { waiting: watch::Sender::new(waiting), file: Some(Mutex::new(journal)) }, last_job))
    }

    pub(crate) fn start_job(&self, lease: LeaseId, log: &Path) {
        self.keep(&Entry::Started { lease, log: log.into() });
    }

    /// Returns once the report is safe: on this disk or the controller's.
    pub(crate) async fn send(&self, report: Report) {
        let json = to_json(&report);
        let is_safe = self.keep(&Entry::Report(report));
        self.waiting.send_modify(|waiting| waiting.push_back(json));
        if is_safe {
            tokio::time::timeout(USUAL_DELIVERY_TIME, self.emptied()).await.ok();
        } else {
            self.emptied().await;
        }
    }

    /// Waits until the controller has all of the job, and forgets it.
    pub(crate) async fn finish_job(&self) {
        self.emptied().await;
        if let Some(Err(error)) = self.journal().map(|mut journal| journal.cut(START)) {
            tracing::warn!("{error}");
        }
    }

    pub(crate) async fn emptied(&self) {
        self.waiting.subscribe().wait_for(VecDeque::is_empty).await.ok();
    }

    fn journal(&self) -> Option<MutexGuard<'_, Journal>> {
        self.file.as_ref().map(|file| file.lock().expect("nothing panics under this lock"))
    }

    fn keep(&self, entry: &Entry) -> bool {
        let Some(mut journal) = self.journal() else { return false };
        let written = journal.append(&to_json(entry)).and_then(|_| journal.sync());
        written
            .inspect_err(|error| tracing::warn!("{error}; waiting for the controller after each run"))
            .is_ok()
    }

    /// Runs until the controller refuses this agent for good.
    pub(crate) async fn deliver(&self, channel: Channel, worker: Worker) -> Error {
        let (mut client, mut backoff) = (WorkClient::new(channel), Backoff::default());
        let (mut waiting, mut room) = (self.waiting.subscribe(), BATCH_BYTES);
        loop {
            let json = first_batch(
                &waiting.wait_for(|waiting| !waiting.is_empty()).await.expect("we hold the sender"),
                room,
            );
            let count = json.len();
            match client
                .deliver(Delivery {
                    machine: worker.machine.to_string(),
                    sweep: worker.sweep.map(|sweep| sweep.to_string()),
                    json,
                })
                .await
            {
                Ok(_) => backoff = Backoff::default(),
                // One report that can never be taken must not hold up the rest.
                Err(status) if matches!(status.code(), Code::InvalidArgument | Code::OutOfRange) => {
                    if count > 1 {
                        room = 0;
                        continue;
                    }
                    tracing::error!("the controller refused a report: {}", status.message());
                    room = BATCH_BYTES;
                }
                Err(status) if is_refusal(&status, self.file.is_some()) => {
                    return Error::Refused(status.message().into());
                }
                Err(_) => {
                    backoff.wait().await;
                    continue;
                }
            }
            self.waiting.send_modify(|waiting| drop(waiting.drain(..count)));
        }
    }
}

/// The first report, and those after it until `room` bytes are filled.
fn first_batch(waiting: &VecDeque<Vec<u8>>, room: usize) -> Vec<Vec<u8>> {
    let mut filled = 0;
    let has_room = |json: &&Vec<u8>| {
        filled += json.len();
        filled - json.len() <= room
    };
    waiting.iter().take_while(has_room).cloned().collect()
}
