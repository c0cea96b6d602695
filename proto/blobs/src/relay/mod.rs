//! The controller's side: who may ask for what, and the answer to each conversation.

mod builds;
mod listen;
mod obtain;
mod peers;

pub use listen::Operator;

use crate::pipe::Pipe;
use crate::wire::{frame::Kind, refusal::Reason};
use crate::{Error, handover};
use futures::future::BoxFuture;
use llmfleet_artifacts::{Environment, Library, file_key};
use llmfleet_common::{Home, MachineId, Origin, Progress, ProgressSink, Sha256, WeightFile, Weights};
use llmfleet_conda::Conda;
use llmfleet_process::HostLock;
use obtain::{Flight, Shelf};
use peers::Peers;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};
use tokio::sync::{Semaphore, watch};

/// Each takes a window of memory, and more would only share the same link.
const MOST_SENDS: usize = 16;
const PACKAGE_CACHE_BYTES: u64 = 10_000_000_000;
const JOB_CHECK_EVERY: Duration = Duration::from_secs(5);
const REPORT_EVERY: Duration = Duration::from_millis(100);

/// The weights of the job that a machine holds now: its model's and any draft's, or none.
pub type Allow = Arc<dyn Fn(MachineId) -> BoxFuture<'static, Vec<Weights>> + Send + Sync>;

/// Gets each file once, and passes it on to the machines whose jobs need it.
#[derive(Clone)]
pub struct Relay(Arc<Shared>);

struct Shared {
    weights: Library,
    /// Apart from the weights, so that a package with the hash of a model leads to nothing.
    packages: Library,
    conda: Conda,
    allow: Allow,
    started: Instant,
    peers: Peers,
    flights: InUse<(Shelf, Sha256), Flight>,
    builds: InUse<Sha256, builds::Site>,
    sends: Semaphore,
    /// A solve holds the channel's whole index in memory.
    solutions: tokio::sync::Mutex<HashMap<String, String>>,
}

#[derive(Clone, Copy)]
struct Caller {
    machine: Option<MachineId>,
    is_operator: bool,
}

impl Relay {
    /// Touches nothing yet.
    pub fn new(home: &Home, library: Library, allow: Allow) -> Self {
        let packages = Home::new(home.runtimes().join("relayed"));
        // A caching mirror is silent while it fetches a large package itself.
        let patient = Environment { stall_timeout: Duration::from_secs(180), ..Environment::default() };
        Self(Arc::new(Shared {
            weights: library,
            packages: Library::with_environment(&packages, patient).with_limit(Some(PACKAGE_CACHE_BYTES)),
            conda: Conda::new(home.runtimes()),
            allow,
            started: Instant::now(),
            peers: Peers::default(),
            flights: InUse::default(),
            builds: InUse::default(),
            sends: Semaphore::new(MOST_SENDS),
            solutions: tokio::sync::Mutex::default(),
        }))
    }

    async fn converse(&self, caller: Caller, mut pipe: Pipe) {
        let outcome = match self.answer(caller, &mut pipe).await {
            Ok(()) | Err(Error::Link { .. }) => return,
            Err(refused @ Error::Refused(_)) => refused,
            Err(error) => on_controller(&error),
        };
        tracing::debug!(machine = ?caller.machine, "a transfer ended: {outcome}");
        handover::conclude::<()>(&mut pipe, &Err(outcome)).await;
    }

    async fn answer(&self, caller: Caller, pipe: &mut Pipe) -> Result<(), Error> {
        match (pipe.next(&Progress::silent()).await?, caller.machine) {
            (Kind::Upload(file), _) if caller.is_operator => self.accept_upload(&file, pipe).await,
            (Kind::Get(key), Some(machine)) => {
                let with_file = |weights: Weights| {
                    let mut files = weights.files.iter().cloned().chain(self.0.weights.product(&weights));
                    let file = files.find(|file| file_key(file).as_str() == key)?;
                    Some((weights, file))
                };
                let (weights, file) =
                    self.job_of(machine).await?.into_iter().find_map(with_file).ok_or_else(outside_job)?;
                self.during_job(machine, &weights, self.send(Shelf::Weights, &file, pipe)).await
            }
            (Kind::Build(id), Some(machine)) => {
                let is_meant = |weights: &Weights| weights.id.as_str() == id && weights.build.is_some();
                let weights =
                    self.job_of(machine).await?.into_iter().find(is_meant).ok_or_else(outside_job)?;
                self.during_job(machine, &weights, self.arrange_build(&weights, pipe)).await
            }
            (Kind::GetPackage(archive), Some(_)) => {
                let file = self.0.conda.locate(&serde_json::from_str(&archive)?)?;
                self.send(Shelf::Packages, &file, pipe).await
            }
            (Kind::Solve(question), Some(_)) => {
                let (progress, reports) = reporter();
                let solution = reporting(pipe, reports, self.solve(question, &progress)).await??;
                pipe.send(Kind::Solution(solution)).await
            }
            (Kind::StandBy(_), Some(machine)) => self.0.peers.stand_by(machine, pipe).await,
            (Kind::Give(ticket), Some(machine)) => self.accept_gift(machine, ticket, pipe).await,
            _ => Err(Error::refused(
                Reason::Final,
                "the controller does not take that request from this caller",
            )),
        }
    }

    async fn job_of(&self, machine: MachineId) -> Result<Vec<Weights>, Error> {
        Some((self.0.allow)(machine).await).filter(|all| !all.is_empty()).ok_or_else(no_job)
    }

    /// Ends `work` with the machine's lease, so that a machine which hangs holds up nobody.
    async fn during_job(
        &self,
        machine: MachineId,
        weights: &Weights,
        work: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let job_ends = async {
            loop {
                tokio::time::sleep(JOB_CHECK_EVERY).await;
                if self.job_of(machine).await?.iter().all(|now| now.id != weights.id) {
                    return Err(no_job());
                }
            }
        };
        tokio::select! {
            outcome = work => outcome,
            ended = job_ends => ended,
        }
    }

    async fn send(&self, shelf: Shelf, file: &WeightFile, pipe: &mut Pipe) -> Result<(), Error> {
        let obtained = self.obtain(shelf, file, pipe).await?.ok_or_else(|| {
            let name = &file.name;
            Error::refused(
                Reason::Final,
                format!("neither the controller nor a connected machine has {name}; start the sweep again on the machine that does"),
            )
        })?;
        let (progress, reports) = reporter();
        let turn = async {
            if self.0.sends.available_permits() == 0 {
                progress(Progress::step("waiting for the controller's other transfers"));
            }
            (self.0.sends.acquire().await, beside_others(&progress).await)
        };
        let (_turn, lock) = reporting(pipe, reports, turn).await?;
        let _lock = lock?;
        handover::give(pipe, self.library(shelf), file, &obtained.copy, &Progress::silent()).await
    }

    /// Solutions are kept, so like machines get the same builds and the index is read once for them.
    async fn solve(&self, question: String, progress: &ProgressSink) -> Result<String, Error> {
        const MOST_KEPT: usize = 256;
        let mut solutions = self.0.solutions.lock().await;
        if let Some(solution) = solutions.get(&question) {
            return Ok(solution.clone());
        }
        let _lock = beside_others(progress).await?;
        progress(Progress::step("reading the package index on the controller"));
        let solution = self.0.conda.answer(&question).await?;
        if solutions.len() < MOST_KEPT {
            solutions.insert(question, solution.clone());
        }
        Ok(solution)
    }

    async fn accept_upload(&self, file: &str, pipe: &mut Pipe) -> Result<(), Error> {
        let file = without_path(&serde_json::from_str(file)?);
        if file.sha256.is_none() {
            return Err(Error::Unexpected);
        }
        let _held = self.0.weights.hold(std::slice::from_ref(&file)).await?;
        let announced = handover::ready(pipe, &Progress::silent()).await?;
        // A file that is here already must not keep the operator waiting for a measurement, and its hash
        // is remembered.
        if self.0.weights.find(&file, &Progress::silent()).await?.is_none() {
            let (progress, reports) = reporter();
            let _lock = reporting(pipe, reports, beside_others(&progress)).await??;
            handover::take(pipe, &self.0.weights, &file, &announced, &Progress::silent()).await?;
        }
        handover::conclude(pipe, &Ok(())).await;
        Ok(())
    }

    fn library(&self, shelf: Shelf) -> &Library {
        match shelf {
            Shelf::Weights => &self.0.weights,
            Shelf::Packages => &self.0.packages,
        }
    }
}

/// The controller opens no path of the operator's.
fn without_path(file: &WeightFile) -> WeightFile {
    match file.origin {
        Origin::Local { .. } => llmfleet_artifacts::by_hash(file),
        _ => file.clone(),
    }
}

fn on_controller(error: &Error) -> Error {
    Error::refused(error.reason(), format!("on the controller, {error}"))
}

fn no_job() -> Error {
    Error::refused(Reason::NoJob, "the controller has no such job for this machine any more")
}

fn outside_job() -> Error {
    Error::refused(Reason::Final, "the controller passes on only the files of this machine's job")
}

async fn beside_others(progress: &ProgressSink) -> Result<HostLock, Error> {
    let on_wait = || progress(Progress::step("waiting for a measurement on the controller's machine"));
    Ok(HostLock::shared_for_peer(on_wait).await?)
}

type Reports = watch::Receiver<Option<Progress>>;

/// A sink, and its newest report.
fn reporter() -> (ProgressSink, Reports) {
    let (newest, reports) = watch::channel(None);
    (Arc::new(move |progress| drop(newest.send_replace(Some(progress)))), reports)
}

/// Tells the caller how `work` is getting on, and gives it up if the caller leaves.
async fn reporting<T>(
    pipe: &mut Pipe,
    mut reports: Reports,
    work: impl Future<Output = T>,
) -> Result<T, Error> {
    let Pipe { outgoing, incoming } = pipe;
    let forward = async {
        loop {
            let newest = reports.borrow_and_update().clone();
            if let Some(progress) = newest
                && let Err(error) = outgoing.report(&progress).await
            {
                return error;
            }
            tokio::time::sleep(REPORT_EVERY).await;
            if reports.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    };
    let unheard = Progress::silent();
    tokio::select! {
        biased;
        value = work => Ok(value),
        error = forward => Err(error),
        word = incoming.next(&unheard) => Err(word.err().unwrap_or(Error::Unexpected)),
    }
}

/// Values that callers with the same key share, for as long as any of them does.
struct InUse<Key, Value>(Mutex<HashMap<Key, Weak<Value>>>);

impl<Key, Value> Default for InUse<Key, Value> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Hash + Eq, Value> InUse<Key, Value> {
    fn join(&self, key: Key, start: impl FnOnce() -> Value) -> Arc<Value> {
        let mut values = locked(&self.0);
        values.retain(|_, value| value.strong_count() > 0);
        let entry = values.entry(key).or_default();
        let value = entry.upgrade().unwrap_or_else(|| Arc::new(start()));
        *entry = Arc::downgrade(&value);
        value
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
