//! Takes a file from a connected machine that has it.

use super::{Relay, beside_others, locked, without_path};
use crate::pipe::Pipe;
use crate::wire::{Answer, Ask, frame::Kind, refusal::Reason};
use crate::{Error, handover};
use llmfleet_artifacts::{LocalFile, by_hash};
use llmfleet_common::{MachineId, Origin, Progress, ProgressSink, WeightFile};
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use tokio::sync::{mpsc, watch};

/// For a look at file sizes. A machine that says it has the file may then take as long as it needs.
const TIME_TO_ANSWER: Duration = Duration::from_secs(5);
/// For each machine. A first failure may be the fault of the link, or of what an earlier giver left.
const MOST_TRIES: usize = 3;

#[derive(Default)]
pub(super) struct Peers {
    standing: Mutex<HashMap<MachineId, mpsc::UnboundedSender<Arc<Search>>>>,
    searches: Mutex<HashMap<u64, Weak<Search>>>,
    tickets: AtomicU64,
}

struct Search {
    ticket: u64,
    file: WeightFile,
    progress: ProgressSink,
    state: watch::Sender<State>,
    /// One machine gives at a time.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    unanswered: HashSet<MachineId>,
    have_it: HashSet<MachineId>,
    is_receiving: bool,
    failed: HashSet<MachineId>,
    outcome: Option<Result<LocalFile, Error>>,
}

/// The searches that wait for one machine, which they stop doing when it leaves.
struct Asked(MachineId, Vec<Weak<Search>>);

impl Asked {
    fn note(&self, is_meant: impl Fn(&Search) -> bool, has: bool) {
        for search in self.1.iter().filter_map(Weak::upgrade).filter(|search| is_meant(search)) {
            search.state.send_modify(|state| {
                state.unanswered.remove(&self.0);
                if has {
                    state.have_it.insert(self.0)
                } else {
                    state.have_it.remove(&self.0)
                };
            });
        }
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        self.note(|_| true, false);
    }
}

impl Peers {
    pub(super) async fn stand_by(&self, machine: MachineId, pipe: &mut Pipe) -> Result<(), Error> {
        let (queue, mut searches) = mpsc::unbounded_channel();
        locked(&self.standing).insert(machine, queue);
        let (mut asked, unheard) = (Asked(machine, Vec::new()), Progress::silent());
        loop {
            tokio::select! {
                search = searches.recv() => {
                    // The machine has called again.
                    let Some(search): Option<Arc<Search>> = search else { return Ok(()) };
                    asked.1.retain(|search| search.strong_count() > 0);
                    asked.1.push(Arc::downgrade(&search));
                    // A URL may hold a secret, and helps nobody to find a copy.
                    let file = match search.file.origin {
                        Origin::Url { .. } => by_hash(&search.file),
                        _ => search.file.clone(),
                    };
                    pipe.send(Kind::Ask(Ask { ticket: search.ticket, file: serde_json::to_string(&file)? })).await?;
                }
                word = pipe.next(&unheard) => {
                    let Kind::Answer(Answer { ticket, has }) = word? else { return Err(Error::Unexpected) };
                    asked.note(|search| search.ticket == ticket, has);
                }
            }
        }
    }

    /// `None` if no machine has the file, or if there is no hash to check a machine's copy against.
    pub(super) async fn ask_around(
        &self,
        file: &WeightFile,
        progress: &ProgressSink,
    ) -> Result<Option<LocalFile>, Error> {
        if file.sha256.is_none() && file.git_sha1.is_none() {
            return Ok(None);
        }
        let mut failed = Vec::new();
        loop {
            let search = self.start(file, progress, &failed);
            let mut state = search.state.subscribe();
            let answered = state.wait_for(|state| state.unanswered.is_empty() || state.outcome.is_some());
            drop(tokio::time::timeout(TIME_TO_ANSWER, answered).await);
            if !state.borrow().have_it.is_empty() {
                progress(Progress::step(format!("waiting for a machine that has {}", file.name)));
            }
            drop(
                state
                    .wait_for(|state| {
                        state.outcome.is_some() || (state.have_it.is_empty() && !state.is_receiving)
                    })
                    .await,
            );
            let ended = search.state.send_replace(State::default());
            match ended.outcome {
                Some(outcome) => return outcome.map(Some),
                None if ended.failed.is_empty() => return Ok(None),
                None => failed.extend(ended.failed),
            }
        }
    }

    fn start(&self, file: &WeightFile, progress: &ProgressSink, failed: &[MachineId]) -> Arc<Search> {
        let mut standing = locked(&self.standing);
        standing.retain(|_, queue| !queue.is_closed());
        let has_tries =
            |machine: &MachineId| failed.iter().filter(|one| *one == machine).count() < MOST_TRIES;
        let unanswered: HashSet<_> = standing.keys().copied().filter(has_tries).collect();
        let search = Arc::new(Search {
            ticket: self.tickets.fetch_add(1, Ordering::Relaxed),
            file: file.clone(),
            progress: progress.clone(),
            state: watch::Sender::new(State { unanswered: unanswered.clone(), ..State::default() }),
            turn: tokio::sync::Mutex::default(),
        });
        let mut searches = locked(&self.searches);
        searches.retain(|_, search| search.strong_count() > 0);
        searches.insert(search.ticket, Arc::downgrade(&search));
        for machine in &unanswered {
            let _ = standing[machine].send(search.clone());
        }
        search
    }
}

/// Marks the search as receiving, until the gift ends in any way.
struct Receiving<'a>(&'a Search);

impl Drop for Receiving<'_> {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| state.is_receiving = false);
    }
}

impl Relay {
    pub(super) async fn accept_gift(
        &self,
        machine: MachineId,
        ticket: u64,
        pipe: &mut Pipe,
    ) -> Result<(), Error> {
        let unwanted =
            || Error::refused(Reason::Final, "the controller does not need that file from this machine");
        let search =
            locked(&self.0.peers.searches).get(&ticket).and_then(Weak::upgrade).ok_or_else(unwanted)?;
        let announced = handover::ready(pipe, &Progress::silent()).await?;
        // A machine that waited here would be kept from measuring.
        let _turn = search.turn.try_lock().map_err(|_| unwanted())?;
        search.state.send_modify(|state| state.is_receiving = true);
        let _receiving = Receiving(&search);
        let take = async {
            let _lock = beside_others(&search.progress).await?;
            handover::take(pipe, &self.0.weights, &without_path(&search.file), &announced, &search.progress)
                .await
        };
        let taken = take.await;
        // The machine may come back over gRPC, so a broken link gets no verdict.
        if !matches!(taken, Err(Error::Link { .. })) {
            handover::conclude(pipe, &taken).await;
        }
        search.state.send_modify(|state| match taken {
            Err(error) if error.is_transient() || matches!(error, Error::Refused(_) | Error::Unexpected) => {
                state.failed.insert(machine);
            }
            outcome => state.outcome = Some(outcome),
        });
        Ok(())
    }
}
