//! Backups: one file, in the journal's own format.
//!
//! Its first frame holds the CA and the operator's own files, its last says that it is whole, and the journal's frames
//! are between them. Restoring stages those files beside the controller, which takes them at its next start.

use crate::{AUTHORITY_FILE, Error, make_private};
use jiff::Timestamp;
use llmfleet_common::{FileContext, FileError, Home, Record};
use llmfleet_files::write_secret;
use llmfleet_journal::Journal;
use llmfleet_proto::to_json;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

const LAST_FRAME: &[u8] = b"end of backup";
const JOURNAL_FILE: &str = "journal";

#[derive(Serialize, Deserialize)]
struct FirstFrame {
    made_at: Timestamp,
    #[serde(flatten)]
    texts: BTreeMap<String, Option<String>>,
}

/// The name of each text in a backup, and where it lives in a home.
fn texts(home: &Home) -> [(&'static str, PathBuf); 4] {
    [
        ("authority", home.controller().join(AUTHORITY_FILE)),
        ("registry", home.registry()),
        ("prices", home.prices()),
        ("fitness", home.fitness_profiles()),
    ]
}

pub fn staged(home: &Home) -> PathBuf {
    home.controller().join("restored")
}

/// Copies the journal up to `end`, checking every frame. `to` must not exist, and is for its owner alone.
pub fn write(home: &Home, end: u64, to: &Path) -> Result<(), Error> {
    let mut first = FirstFrame { made_at: Timestamp::now(), texts: BTreeMap::new() };
    for (name, path) in texts(home).into_iter().filter(|(_, path)| path.exists()) {
        first.texts.insert(name.into(), Some(llmfleet_files::read_text(&path)?));
    }
    let draft = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to)).on_file("write", to)?;
    let mut backup = Journal::open(draft.path())?;
    backup.append(&to_json(&first))?;
    for payload in Journal::open_to_read(&home.controller().join(JOURNAL_FILE))?.payloads(end) {
        backup.append(&payload?)?;
    }
    backup.append(LAST_FRAME)?;
    backup.sync()?;
    Ok(draft.persist_noclobber(to).map(drop).map_err(|error| error.error).on_file("write", to)?)
}

/// Checks the whole backup before anything is staged. Returns when it was made.
pub fn stage(from: &Path, home: &Home) -> Result<Timestamp, Error> {
    let not_whole = |_| Error::NotABackup(from.into());
    let backup = Journal::open_to_read(from).map_err(|error| match error {
        llmfleet_journal::Error::Foreign { .. } => not_whole(()),
        error => error.into(),
    })?;
    let mut payloads = backup.payloads(backup.end()).map(|payload| payload.map_err(|_| not_whole(())));
    let first: FirstFrame =
        serde_json::from_slice(&payloads.next().ok_or(not_whole(()))??).map_err(|_| not_whole(()))?;

    make_private(&home.controller())?;
    let draft = tempfile::tempdir_in(home.controller()).on_file("write", home.controller())?;
    let mut journal = Journal::open(&draft.path().join(JOURNAL_FILE))?;
    loop {
        match payloads.next().ok_or(not_whole(()))?? {
            payload if payload == LAST_FRAME => break,
            payload => journal.append(&payload)?,
        };
    }
    let revocations = revocations(home);
    if !revocations.is_empty() {
        journal.append(&to_json(&revocations))?;
    }
    journal.sync()?;
    for (name, _) in texts(home) {
        if let Some(Some(text)) = first.texts.get(name) {
            write_secret(&draft.path().join(name), text.as_bytes())?;
        }
    }
    fs::rename(draft.path(), staged(home)).on_file("write", staged(home))?;
    Ok(first.made_at)
}

/// The removals and the closed tokens in as much of the home's journal as can be read. Going back in time must
/// let nobody in again.
fn revocations(home: &Home) -> Vec<Record> {
    let Ok(journal) = Journal::open_to_read(&home.controller().join(JOURNAL_FILE)) else { return Vec::new() };
    let frames = journal.payloads(journal.end()).map_while(|payload| String::from_utf8(payload.ok()?).ok());
    // Parsing every sample would take most of the restore's time.
    let likely =
        frames.filter(|frame| frame.contains("\"machine_removed\"") || frame.contains("\"invitation\""));
    let records = likely.flat_map(|frame| serde_json::from_str::<Vec<Record>>(&frame).unwrap_or_default());
    let revokes = |record: &Record| match record {
        Record::MachineRemoved { .. } => true,
        Record::Invitation(invitation) => {
            invitation.uses_left == 0 || invitation.expires_at <= Timestamp::now()
        }
        _ => false,
    };
    records.filter(revokes).collect()
}

/// What the staged files replace is kept beside them. After a crash half way, the next start goes on.
pub(crate) fn take_staged(home: &Home) -> Result<(), FileError> {
    let staged = staged(home);
    if !staged.exists() {
        return Ok(());
    }
    let index = home.controller().join("index");
    if index.exists() {
        fs::remove_dir_all(&index).on_file("remove", &index)?;
    }
    let suffix = format!("before-{}", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"));
    let files = [(JOURNAL_FILE, home.controller().join(JOURNAL_FILE))].into_iter().chain(texts(home));
    for (name, path) in files.filter(|(name, _)| staged.join(name).exists()) {
        if path.exists() {
            fs::rename(&path, path.with_added_extension(&suffix)).on_file("move", &path)?;
        }
        fs::rename(staged.join(name), &path).on_file("write", &path)?;
    }
    fs::remove_dir(&staged)
        .and_then(|()| File::open(home.controller())?.sync_all())
        .on_file("remove", &staged)
}
