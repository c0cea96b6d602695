use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs;

fn replayed(path: &Path) -> Result<Vec<Vec<u8>>, Error> {
    let mut payloads = Vec::new();
    Journal::open(path)?.replay(START, |_, _, payload| {
        payloads.push(payload.to_vec());
        Ok::<_, Error>(())
    })?;
    Ok(payloads)
}

/// The file's bytes, and where each frame ends.
fn written(path: &Path, payloads: &[Vec<u8>]) -> (Vec<u8>, Vec<u64>) {
    let mut journal = Journal::open(path).unwrap();
    let ends = payloads.iter().map(|payload| {
        let offset = journal.append(payload).unwrap();
        assert_eq!(&journal.read(offset).unwrap(), payload);
        journal.end()
    });
    let ends = ends.collect();
    (fs::read(path).unwrap(), ends)
}

fn payloads() -> impl Strategy<Value = Vec<Vec<u8>>> {
    prop::collection::vec(prop::collection::vec(1..=255u8, 1..20), 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_file_cut_at_any_byte_keeps_its_whole_frames_and_takes_more(payloads in payloads()) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let (bytes, ends) = written(&path, &payloads);
        for length in 0..=bytes.len() {
            fs::write(&path, &bytes[..length]).unwrap();
            let mut expected = payloads[..ends.iter().filter(|&&end| end <= length as u64).count()].to_vec();
            prop_assert_eq!(&replayed(&path).unwrap(), &expected);
            Journal::open(&path).unwrap().append(b"more").unwrap();
            expected.push(b"more".to_vec());
            prop_assert_eq!(replayed(&path).unwrap(), expected);
        }
    }

    #[test]
    fn a_flipped_bit_is_reported_with_its_frame_and_nothing_is_cut(payloads in payloads()) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let (bytes, ends) = written(&path, &payloads);
        for position in START..bytes.len() as u64 {
            let mut flipped = bytes.clone();
            flipped[position as usize] ^= 0x10;
            fs::write(&path, &flipped).unwrap();
            let frame = ends.iter().copied().rfind(|&end| end <= position).unwrap_or(START);
            let reported = matches!(replayed(&path), Err(Error::Damaged { offset, .. }) if offset == frame);
            prop_assert!(reported, "byte {}", position);
            prop_assert_eq!(fs::read(&path).unwrap(), flipped);
        }
    }
}

#[test]
fn sectors_that_power_loss_left_empty_are_a_torn_tail_only_at_the_end() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let payloads = [vec![1; 100], vec![2; 2000], vec![3; 100]];
    let (bytes, _) = written(&path, &payloads);

    let mut torn = bytes.clone();
    torn[1024..].fill(0);
    fs::write(&path, torn).unwrap();
    assert_eq!(replayed(&path).unwrap(), payloads[..1]);

    let mut holed = bytes;
    holed[1024..1536].fill(0);
    fs::write(&path, holed).unwrap();
    assert!(matches!(replayed(&path), Err(Error::Damaged { .. })));
}

#[test]
fn another_file_or_a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    fs::write(&path, "notes").unwrap();
    assert!(matches!(replayed(&path), Err(Error::Foreign { .. })));
    assert_eq!(fs::read(&path).unwrap(), b"notes");
    fs::write(&path, "llmfleet journal 0002\n").unwrap();
    assert!(matches!(replayed(&path), Err(Error::Newer { version: 2, .. })));
}
