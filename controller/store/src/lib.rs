//! The controller's memory: a journal that is the truth, and an index that is rebuilt from it.

mod answers;
mod arena;
mod book;
mod entries;
mod fence;
mod history;
mod imports;
mod index;
mod overlap;
mod rounds;
mod shelf;
mod state;
mod withdrawals;

pub use entries::{CellState, Head, Member, Pace, ScheduleEntry, SeriesState, SweepEntry, Unfinished};
pub use withdrawals::Stored;

use index::{Index, Mark};
use jiff::Timestamp;
use llmfleet_analysis::status::JobEntry;
use llmfleet_common::{
    FileContext, FileError, Invitation, Lease, LeaseId, MachineId, Pass, Record, RoundId, Series, Sha256,
    Subject, SweepId, SweepOutcome, SweepRequest, Worker,
};
use llmfleet_journal::{Journal, START};
use state::State;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The most that opening has to replay after a crash.
const CHECKPOINT_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Journal(#[from] llmfleet_journal::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("the index {} is damaged ({cause}); delete that folder and it is rebuilt", path.display())]
    Index { path: PathBuf, cause: String },
    #[error(
        "{} has a record at byte {offset} that this llmfleet does not know ({cause}); upgrade llmfleet",
        path.display()
    )]
    UnknownRecord { path: PathBuf, offset: u64, cause: serde_json::Error },
}

impl Error {
    fn index(path: &Path, cause: sled::Error) -> Self {
        match cause {
            sled::Error::Io(cause) => FileError { action: "write", path: path.into(), cause }.into(),
            _ => Self::Index { path: path.into(), cause: cause.to_string() },
        }
    }
}

pub struct Store {
    journal: Journal,
    state: State,
    last_frame: Option<(u64, u32)>,
    /// How much of the journal the index holds.
    indexed: u64,
    /// A record reached the journal and not the state, which is therefore wrong until it is replayed.
    is_behind: bool,
}

impl Store {
    /// The caller must hold the folder's lock.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        Self::over(Journal::open(&folder.join("journal"))?, folder)
    }

    /// It refuses every record. The folder is a writable one, whose journal may be a link to a read-only one.
    pub fn open_to_read(folder: &Path) -> Result<Self, Error> {
        let journal = folder.join("journal");
        Self::over(Journal::open_to_read(&journal.canonicalize().on_file("read", &journal)?)?, folder)
    }

    fn over(mut journal: Journal, folder: &Path) -> Result<Self, Error> {
        let index_path = folder.join("index");
        let (mut state, mark) = match load_matching(&index_path, &journal) {
            Ok(Some((state, mark))) => (state, Some(mark)),
            Ok(None) | Err(Error::Index { .. }) => {
                std::fs::remove_dir_all(&index_path).on_file("remove", &index_path)?;
                (State::load(Index::open(&index_path)?)?, None)
            }
            Err(error) => return Err(error),
        };
        let (mut indexed, mut last_frame) = mark.map_or((START, None), |mark| (mark.end, mark.last_frame));
        journal.replay(indexed, |journal, frame, payload| {
            if frame - indexed >= CHECKPOINT_BYTES {
                state.save();
                state.index.checkpoint(&Mark { end: frame, last_frame, modified: None })?;
                indexed = frame;
            }
            last_frame = Some((frame, crc32fast::hash(payload)));
            state.apply(journal, frame, decode(journal, frame, payload)?)
        })?;
        Ok(Self { journal, state, last_frame, indexed, is_behind: false })
    }

    /// The records are stored together or not at all, and are durable after [`Self::sync`].
    pub fn append(&mut self, records: Vec<Record>) -> Result<(), Error> {
        if records.is_empty() {
            return Ok(());
        }
        let payload = index::encode(&records);
        let frame = self.journal.append(&payload)?;
        self.last_frame = Some((frame, crc32fast::hash(&payload)));
        let applied = self.state.apply(&self.journal, frame, records);
        self.is_behind |= applied.is_err();
        applied
    }

    /// After an error nothing more may be acknowledged, and the store must be opened again.
    pub fn sync(&mut self) -> Result<(), Error> {
        if self.is_behind {
            return Err(self.journal.damaged(self.last_frame.map_or(START, |(frame, _)| frame)).into());
        }
        Ok(self.journal.sync()?)
    }

    pub fn wants_checkpoint(&self) -> bool {
        self.journal.end() - self.indexed >= CHECKPOINT_BYTES
    }

    /// Brings the index up to date. Failing loses nothing.
    pub fn checkpoint(&mut self) -> Result<(), Error> {
        if self.indexed < self.journal.end() {
            self.sync()?;
            self.state.save();
            let mark = Mark {
                end: self.journal.end(),
                last_frame: self.last_frame,
                modified: modified(&self.journal),
            };
            self.state.index.checkpoint(&mark)?;
            self.indexed = mark.end;
        }
        Ok(())
    }

    pub fn members(&self) -> &BTreeMap<MachineId, Member> {
        &self.state.members
    }

    pub fn invitations(&self) -> &BTreeMap<Sha256, Invitation> {
        &self.state.invitations
    }

    pub fn passes(&self) -> &BTreeMap<MachineId, Pass> {
        &self.state.passes
    }

    pub fn schedules(&self) -> &BTreeMap<String, ScheduleEntry> {
        &self.state.schedules
    }

    pub fn journal_bytes(&self) -> u64 {
        self.journal.end()
    }

    pub fn sweeps(&self) -> &BTreeMap<SweepId, SweepEntry> {
        &self.state.sweeps
    }

    /// A variant as the last sweep of it pinned it.
    pub fn subject(&self, key: &str) -> Option<&Subject> {
        self.state.subjects.get(key)
    }

    /// Each with the tests that it may still report on.
    pub fn leases(&self) -> &BTreeMap<LeaseId, Lease> {
        &self.state.leases
    }

    pub fn series(&self) -> &BTreeMap<Series, SeriesState> {
        &self.state.series
    }

    pub fn unfinished(&self, round: RoundId) -> Option<&Unfinished> {
        self.state.unfinished.get(&round)
    }

    pub fn latest_pace(&self, profile: &str) -> Option<Pace> {
        self.state.paces.get(profile).copied()
    }

    pub fn sweep_request(&self, sweep: SweepId) -> Result<Option<SweepRequest>, Error> {
        let Some(entry) = self.sweeps().get(&sweep) else { return Ok(None) };
        Ok(read_frame(&self.journal, entry.frame)?.into_iter().find_map(|record| match record {
            Record::SweepStarted(request) if request.id == sweep => Some(*request),
            _ => None,
        }))
    }

    /// `None` until the sweep has ended.
    pub fn sweep_outcome(&self, id: SweepId) -> Result<Option<SweepOutcome>, Error> {
        let Some(frame) = self.sweeps().get(&id).and_then(|entry| entry.end_frame) else { return Ok(None) };
        Ok(read_frame(&self.journal, frame)?.into_iter().find_map(|record| match record {
            Record::SweepEnded { sweep, outcome, .. } if sweep == id => Some(*outcome),
            _ => None,
        }))
    }

    /// When the last result closed. After the clock has been set back, that is in the future.
    pub fn latest_close(&self) -> Option<Timestamp> {
        self.state.latest_close
    }

    /// The sweep's jobs that have ended, in the order in which they started.
    pub fn jobs(&self, sweep: SweepId) -> Result<Vec<(Worker, JobEntry)>, Error> {
        self.state.index.scan(&state::jobs_prefix(sweep))
    }
}

/// The index, if it was made from this very journal. A journal that something else has changed is read
/// again from its start, which checks every frame.
fn load_matching(path: &Path, journal: &Journal) -> Result<Option<(State, Mark)>, Error> {
    let index = Index::open(path)?;
    let Some(mark) = index.mark()? else {
        let empty = Mark { end: START, last_frame: None, modified: None };
        return if index.is_empty() { Ok(Some((State::load(index)?, empty))) } else { Ok(None) };
    };
    if journal.end() < mark.end {
        let path = journal.path().display();
        tracing::warn!(
            "{path} had {} bytes and now has {}; what came after is gone",
            mark.end,
            journal.end()
        );
        return Ok(None);
    }
    let has_last_frame = mark.last_frame.is_none_or(|(frame, checksum)| {
        journal.read(frame).is_ok_and(|payload| crc32fast::hash(&payload) == checksum)
    });
    let is_untouched = journal.end() > mark.end || modified(journal) == mark.modified;
    if has_last_frame && is_untouched { Ok(Some((State::load(index)?, mark))) } else { Ok(None) }
}

fn modified(journal: &Journal) -> Option<SystemTime> {
    journal.path().metadata().and_then(|metadata| metadata.modified()).ok()
}

fn read_frame(journal: &Journal, frame: u64) -> Result<Vec<Record>, Error> {
    decode(journal, frame, &journal.read(frame)?)
}

fn decode(journal: &Journal, offset: u64, payload: &[u8]) -> Result<Vec<Record>, Error> {
    serde_json::from_slice(payload).map_err(|cause| Error::UnknownRecord {
        path: journal.path().into(),
        offset,
        cause,
    })
}
