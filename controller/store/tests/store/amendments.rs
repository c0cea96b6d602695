//! Imports and withdrawals, across restarts.

use crate::records::{AT, SWEEP, id, night, parse, round, sample, test, write};
use llmfleet_common::{Excluded, Parcel, Record, RoundId};
use llmfleet_store::{CellState, Store};
use serde_json::json;

fn cell(store: &Store, number: u64) -> &CellState {
    store.series().values().next().unwrap().cell(parse(test(number))).unwrap()
}

fn newest(store: &Store, number: u64) -> Option<RoundId> {
    cell(store, number).usable.as_ref().map(|head| head.round)
}

/// Another fleet's result for the night's first cell.
fn theirs(number: u64, closed_at: &str) -> Parcel {
    let mut round = round(number, 9, "tiny", 0);
    round["imported"] = json!({"import": id(0), "tool": "llmfleet", "method": "llmfleet"});
    let result = json!({"round": round, "closed_at": closed_at, "ending": "completed", "samples": [sample(number, 0)]});
    parse(json!({"result": result}))
}

#[test]
fn an_upload_counts_from_its_commit_and_is_ordered_by_time() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &night());
    let (upload, later) = (parse(id(7)), "2026-01-03T00:00:00Z");
    let mut store = Store::open(folder.path()).unwrap();
    let parcels = vec![theirs(11, later), theirs(12, "2026-01-01T00:00:00Z")];
    // A call that lost its answer is made again.
    (0..2).for_each(|_| assert_eq!(store.stage(upload, upload, parcels.clone()).unwrap().added, 2));
    drop(store);

    let mut store = Store::open(folder.path()).unwrap();
    assert_eq!((newest(&store, 0), store.latest_close()), (Some(parse(id(1))), Some(parse(json!(AT)))));
    let import = json!({"id": upload, "source": "there", "tools": [], "at": AT, "results": 0});
    store.commit(upload, parse(import)).unwrap();
    assert_eq!(store.history(cell(&store, 0)).unwrap(), [11, 1, 12].map(|number| parse(id(number))));
    assert_eq!((newest(&store, 0), store.latest_close()), (Some(parse(id(11))), Some(parse(json!(later)))));
    assert_eq!(store.imports()[&upload].results, 2);
}

#[test]
fn a_round_that_is_withdrawn_under_its_job_does_not_count_when_it_closes() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &night());
    let mut store = Store::open(folder.path()).unwrap();
    let what = Excluded::Sweep(parse(id(SWEEP)));
    let rounds = store.rounds_of(&what).unwrap();
    let withdrawal = parse(json!({"id": id(5), "at": AT, "what": what, "reason": "hot", "results": 3}));
    store.append(vec![Record::Withdrawn { withdrawal, rounds }]).unwrap();
    assert_eq!(cell(&store, 3).open, None);
    store
        .append(parse(json!([{"round_closed": {"round": id(4), "at": AT, "ending": "completed"}}])))
        .unwrap();
    assert_eq!((newest(&store, 0), newest(&store, 3), store.latest_close()), (None, None, None));
    store.checkpoint().unwrap();
    drop(store);

    let mut store = Store::open(folder.path()).unwrap();
    store.append(parse(json!([{"restored": {"withdrawal": id(5), "at": AT}}]))).unwrap();
    assert_eq!([newest(&store, 0), newest(&store, 3)], [1, 4].map(|number| Some(parse(id(number)))));
    assert!(cell(&store, 1).problem.is_some() && store.withdrawals().next().is_none());
}
