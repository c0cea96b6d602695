//! The ledger's order, filters and stored form.

use crate::fleet::{Fleet, imported};
use llmfleet_analysis::ledger::{Ledger, Page, Slip};
use llmfleet_common::Selection;
use llmfleet_common::stats::Spread;
use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};

fn contents(ledger: &Ledger) -> Vec<String> {
    let speed = ledger.lines().flat_map(|line| &line.speed).flatten().map(|entry| {
        let visit = &entry.visit;
        format!(
            "{:?}",
            (entry.round, entry.at, entry.figures, &entry.remarks, visit.sweep, &visit.machine, &visit.setup)
        )
    });
    let tasks = ledger.lines().flat_map(|line| &line.tasks).flatten();
    speed.chain(tasks.map(|entry| format!("{:?}", (entry.round, &entry.figures)))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, cases: 24, ..ProptestConfig::default() })]

    #[test]
    fn pages_hold_what_was_added_in_any_order_less_what_was_removed(
        drawn in vec((0..3usize, option::of(1.0..1e4f64), option::of(0.1..1.0f64), any::<bool>(), any::<bool>()), 1..20),
        seed: u64,
    ) {
        let (mut fleet, mut slips, mut removed) = (Fleet::new(), Vec::new(), Vec::new());
        for (variant, speed, mbu, has_machine, is_removed) in drawn {
            let mut result = fleet.result(["a-q4", "a-q8", "b-q4"][variant], "mac", 1.0);
            (result.summary.tg_tps, result.summary.mbu) = (Spread::of(speed), Spread::of(mbu));
            result.round.stamp.machine.take_if(|_| !has_machine);
            slips.push(Slip::of_speed(&result));
            if is_removed { removed.push(result.round.id) } else { fleet.ledger.add_speed(&result) }
        }
        let scored = fleet.scored("a-q4", &["text"], |number| number < 7);
        fleet.ledger.add_task(&scored);
        slips.push(Slip::of_task(&scored));
        fastrand::Rng::with_seed(seed).shuffle(&mut slips);

        let (slips, parts): (Vec<_>, Vec<_>) = slips.into_iter().unzip();
        let mut read = Ledger::default();
        parts.into_iter().flatten().for_each(|(id, part)| read.learn(id, part));
        for page in Page::all_of(slips).into_iter().chain([Page::removing(&removed)]) {
            read.read(serde_json::from_slice(&serde_json::to_vec(&page).unwrap()).unwrap()).unwrap();
        }
        prop_assert_eq!(contents(&read), contents(&fleet.ledger));
    }

    #[test]
    fn a_damaged_page_is_refused(speed in "[A-Za-z0-9+/]{4,200}") {
        let page = serde_json::from_value(serde_json::json!({"removed": [], "speed": speed, "tasks": []})).unwrap();
        prop_assert_eq!(Ledger::default().read(page), None);
    }
}

#[test]
fn a_selection_narrows_and_each_method_has_its_own_history() {
    let mut fleet = Fleet::new();
    for (key, machine) in [("a-q4", "mac"), ("a-q4", "mac"), ("a-q4", "tower"), ("b-q4", "tower")] {
        fleet.measure(key, machine, 50.0);
    }
    fleet.measure_with("a-q4", "mac", 70.0, |result| result.round.imported = imported(&[]));
    let lengths = |selection| {
        fleet.ledger.select(&selection, &[]).unwrap().speed().map(|all| all.len()).collect::<Vec<_>>()
    };
    assert_eq!(lengths(Selection::default()), [2, 1, 1, 1]);
    assert_eq!(lengths(Selection { machines: vec!["vendor=apple".into()], ..Selection::default() }), [2, 1]);
    assert_eq!(lengths(Selection { models: vec!["B".into()], ..Selection::default() }), [1]);
}
