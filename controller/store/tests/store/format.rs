//! A journal that was written once must open in every later version.

use crate::records::{SWEEP, id, night, parse, state, write};
use llmfleet_common::{Ending, SweepEnd};
use llmfleet_store::Store;

/// [`night`], as the store wrote it. It must never be written again.
const FORMAT_1: &[u8] = include_bytes!("format-1.journal");

#[test]
fn a_journal_of_format_1_opens_whole() {
    let [old, new] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    write(new.path(), &night());
    std::fs::write(old.path().join("journal"), FORMAT_1).unwrap();
    let (store, fresh) = (Store::open(old.path()).unwrap(), Store::open(new.path()).unwrap());
    assert_eq!(std::fs::read(old.path().join("journal")).unwrap(), FORMAT_1);
    // Positions in the journal move as records gain fields.
    let without_positions = |store| {
        let state = state(store);
        let is_position = |line: &str| {
            line.trim().trim_start_matches("frame: ").trim_end_matches(',').parse::<u64>().is_ok()
        };
        state.lines().filter(|line| !is_position(line)).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(without_positions(&store), without_positions(&fresh));

    let result = store.result(parse(id(1))).unwrap();
    assert_eq!((result.ending, result.summary.runs), (Ending::Completed, 3));
    assert_eq!(result.summary.tpot_ms.unwrap().median, 10.0);
    assert_eq!(store.samples(parse(id(1))).unwrap(), fresh.samples(parse(id(1))).unwrap());
    assert!(matches!(store.result(parse(id(2))).unwrap().ending, Ending::Failed(_)));
    assert_eq!(store.unfinished(parse(id(4))).unwrap().runs, 1);
    assert!(matches!(store.sweeps()[&parse(id(SWEEP))].ended, Some((_, SweepEnd::NoMachine, _))));
    assert!(store.members()[&parse(id(1))].drained && store.passes()[&parse(id(2))].is_revoked);
    assert_eq!([store.members().len(), store.schedules().len(), store.invitations().len()], [1; 3]);
}
