//! `results exclude` and `results restore`.

use super::yes_sayer;
use crate::rig::{Fleet, SMALL, column, wait_for};
use crate::support::Sandbox;

#[test]
fn a_withdrawal_brings_back_the_older_result_and_then_reopens_the_cell() {
    let sandbox = Sandbox::with_models(&["one"]);
    let (sweep, coverage) = (format!("sweep {SMALL} --runs 1"), format!("coverage {SMALL} --runs 1"));
    let (old, new) = (sandbox.rows(&sweep), sandbox.rows(&format!("{sweep} --rerun")));
    sandbox.refuses("results exclude --sweep last", "--reason");
    sandbox.refuses("results exclude --machine nobody --reason hot", "did you mean");
    sandbox.refuses("results exclude 00000000 --reason hot", "there is no sweep, import or result");

    let night = sandbox.rows("results exclude --sweep last --reason hot");
    assert_eq!((&night["target"], &night["results"]), (&new[0]["sweep"], &1.into()));
    assert_eq!(sandbox.rows("results exclude --sweep last --reason hot"), night);
    assert_eq!(sandbox.rows("results --history"), old);
    let machine = column(&old, "machine").remove(0);
    sandbox.ok(&format!("results exclude --machine {machine} --since 1h --reason fan"));
    assert_eq!(column(&sandbox.rows("results exclude --list"), "reason"), ["hot", "fan"]);
    assert_eq!(column(&sandbox.rows(&coverage), "status"), ["missing"]);

    sandbox.ok(&format!("results restore {}", night["id"].as_str().unwrap()));
    assert!(column(&sandbox.rows("results"), "round").is_empty(), "the machine is still withdrawn");
    let third = sandbox.rows(&sweep);
    sandbox.ok(&format!("results restore --machine {machine}"));
    sandbox.refuses(&format!("results restore --machine {machine}"), "is not withdrawn");
    let rounds = [&third, &new, &old].map(|rows| column(rows, "round").remove(0));
    assert_eq!(column(&sandbox.rows("results --history"), "round"), rounds);
    sandbox.ok(&format!("results exclude {} --reason odd", &rounds[0][28..]));
    sandbox.forget_index();
    assert_eq!(sandbox.rows("results"), new);
}

#[test]
fn withdrawn_answers_are_asked_for_again_and_take_their_scores_with_them() {
    let (mock, sandbox) = yes_sayer();
    let asked = || mock.requests().iter().filter(|seen| seen.body.to_string().contains("Say ")).count();
    let first = sandbox.rows("sweep --suite own.jsonl");
    sandbox.ok("sweep --suite own.jsonl --limit 1");
    assert_eq!(asked(), 2);
    let withdrawal = sandbox.rows(&format!("results exclude {} --reason wrong", column(&first, "sweep")[0]));
    assert_eq!(withdrawal["results"], 2);
    let second = sandbox.rows("sweep --suite own.jsonl");
    assert_eq!(asked(), 4);
    sandbox.ok(&format!("results exclude --result {} --reason wrong", column(&second, "round")[0]));
    sandbox.ok("sweep --suite own.jsonl");
    assert_eq!(asked(), 6);
}

#[test]
fn a_running_sweep_measures_a_withdrawn_cell_again() {
    let fleet = Fleet::start(&["one"]);
    let (_present, mut absent) = (fleet.join("present", ""), fleet.join("absent", ""));
    // The sweep goes on while it waits for this one.
    absent.agent().signal("STOP");
    fleet.home.ok(&format!("sweep {SMALL} --runs 1 --each-machine --detach"));
    let round =
        || wait_for("a result", || column(&fleet.home.rows("results --machine present"), "round").pop());
    let first = round();
    fleet.home.ok("results exclude --machine present --reason hot");
    assert_ne!(round(), first);
}
