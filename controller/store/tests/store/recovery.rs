//! The index can always be thrown away, and the journal is never trusted past a fault.

use crate::records::{id, night, parse, state, write};
use llmfleet_journal::START;
use llmfleet_store::{Error, Store};
use std::fs;
use std::path::Path;
use tempfile::{TempDir, tempdir};

/// A closed store, and what it held.
fn written() -> (TempDir, String) {
    let folder = tempdir().unwrap();
    let mut store = Store::open(folder.path()).unwrap();
    night().into_iter().for_each(|frame| store.append(frame).unwrap());
    store.checkpoint().unwrap();
    let state = state(&store);
    (folder, state)
}

/// The second opening reads the index that the first has built.
fn assert_opens_as(folder: &Path, expected: &str) {
    for _ in 0..2 {
        let mut store = Store::open(folder).unwrap();
        assert_eq!(state(&store), expected);
        store.checkpoint().unwrap();
    }
}

#[test]
fn a_deleted_index_is_rebuilt() {
    let (folder, expected) = written();
    fs::remove_dir_all(folder.path().join("index")).unwrap();
    assert_opens_as(folder.path(), &expected);
}

#[test]
fn a_stale_index_catches_up_from_any_frame() {
    let (frames, expected) = (night(), written().1);
    for indexed in 0..frames.len() {
        let folder = tempdir().unwrap();
        write(folder.path(), &frames[..indexed]);
        let mut store = Store::open(folder.path()).unwrap();
        frames[indexed..].iter().for_each(|frame| store.append(frame.clone()).unwrap());
        drop(store);
        assert_opens_as(folder.path(), &expected);
    }
}

#[test]
fn a_corrupt_index_is_rebuilt() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.fill(0xa5),
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len().min(4000)),
        |bytes| bytes.iter_mut().skip(2000).step_by(1000).for_each(|byte| *byte ^= 1),
    ];
    for (file, damage) in ["db", "conf"].into_iter().flat_map(|file| damages.map(|damage| (file, damage))) {
        let (folder, expected) = written();
        let path = folder.path().join("index").join(file);
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, bytes).unwrap();
        assert_opens_as(folder.path(), &expected);
    }
}

#[test]
fn lost_figures_are_derived_again_and_damaged_ones_are_never_shown() {
    let (folder, expected) = written();
    let path = folder.path().join("index/results");
    fs::remove_file(&path).unwrap();
    assert_opens_as(folder.path(), &expected);
    let sound = fs::read_to_string(&path).unwrap();
    fs::write(&path, sound.replace(r#""median":10.0"#, r#""median":20.0"#)).unwrap();
    let store = Store::open(folder.path()).unwrap();
    assert!(matches!(store.result(parse(id(1))), Err(Error::Index { .. })));
}

#[test]
fn reading_leaves_a_torn_tail_and_stores_nothing() {
    let (folder, expected) = written();
    let path = folder.path().join("journal");
    let torn = [fs::read(&path).unwrap(), b"torn".into()].concat();
    fs::write(&path, &torn).unwrap();
    let mut store = Store::open_to_read(folder.path()).unwrap();
    assert!(store.append(night().remove(0)).unwrap_err().to_string().contains("is read-only"));
    assert_eq!((state(&store), fs::read(&path).unwrap()), (expected, torn));
}

#[test]
fn the_index_of_another_journal_is_rebuilt() {
    let frames = night();
    let reversed: Vec<_> = frames.iter().rev().cloned().collect();
    for others in [&frames[2..6], &reversed, &[&frames[..], &frames[..3]].concat()] {
        let ((own, expected), other) = (written(), tempdir().unwrap());
        write(other.path(), others);
        fs::copy(own.path().join("journal"), other.path().join("journal")).unwrap();
        assert_opens_as(other.path(), &expected);
    }
}

#[test]
fn a_flipped_byte_is_reported_with_its_frames_position_and_nothing_is_cut() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("journal");
    let mut starts = vec![START];
    for frame in night() {
        write(folder.path(), &[frame]);
        starts.push(path.metadata().unwrap().len());
    }
    let whole = fs::read(&path).unwrap();
    for frame in starts.windows(2).step_by(5) {
        let mut flipped = whole.clone();
        flipped[frame[0].midpoint(frame[1]) as usize] ^= 1;
        fs::write(&path, &flipped).unwrap();
        let Err(error @ Error::Journal(_)) = Store::open(folder.path()) else { panic!("it opened") };
        assert!(error.to_string().contains(&format!("damaged at byte {} ", frame[0])), "{error}");
        assert_eq!(fs::read(&path).unwrap(), flipped);
    }
}
