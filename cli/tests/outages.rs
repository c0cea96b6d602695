//! A fleet on a bad night.

use crate::rig::{Fleet, SMALL, column, wait_for, words};

const EIGHT_RUNS: [&str; 8] = ["0", "1", "2", "3", "4", "5", "6", "7"];

fn start_sweep(fleet: &Fleet) {
    fleet.home.ok(&format!("sweep {SMALL} --runs 8 --detach"));
    fleet.wait_for_a_sample();
}

fn outcomes(fleet: &Fleet) -> Vec<String> {
    column(&fleet.home.rows("sweep logs"), "outcome")
}

#[test]
fn an_agent_finishes_into_its_outbox_and_delivers_after_both_were_killed() {
    let mut fleet = Fleet::start(&["slow"]);
    let mut member = fleet.join("box", "");
    start_sweep(&fleet);
    fleet.controller = None;
    member.agent().wait_for_log("is done");
    let outbox = member.home.path("home/agent/outbox");
    wait_for("the job's end on disk", || {
        String::from_utf8_lossy(&std::fs::read(&outbox).unwrap()).contains("\"ended\"").then_some(())
    });
    member.start_again("");

    fleet.start_controller("");
    fleet.home.ok("sweep show --follow");
    assert_eq!(fleet.home.units(), [EIGHT_RUNS]);
    assert_eq!(outcomes(&fleet), ["done"], "nothing ran again");
    wait_for("an empty outbox", || (outbox.metadata().unwrap().len() < 100).then_some(()));
}

#[test]
fn a_watching_command_sees_a_sweep_through_restarts_of_the_controller() {
    let mut fleet = Fleet::start(&["slow"]);
    let _member = fleet.join("box", "");
    let sweep = fleet.home.start(&format!("sweep {SMALL} --runs 8 --json"));
    for _ in 0..2 {
        fleet.wait_for_a_sample();
        fleet.start_controller("");
    }
    assert_eq!(column(&sweep.finish().expect(0).json(), "runs"), ["8"]);
    assert_eq!(
        (fleet.home.units(), outcomes(&fleet)),
        (vec![EIGHT_RUNS.map(String::from).into()], vec!["done".into()])
    );
}

#[test]
fn a_killed_agent_leaves_no_runtime_and_carries_on_with_its_round() {
    let fleet = Fleet::start(&["slow"]);
    let mut member = fleet.join("box", "");
    start_sweep(&fleet);
    member.agent = None;
    wait_for("the runtime's end", || {
        (fleet.home.runtimes_alive() + member.home.runtimes_alive() == 0).then_some(())
    });
    member.start_again("");
    fleet.home.ok("sweep show --follow");
    assert_eq!(fleet.home.units(), [EIGHT_RUNS]);
    assert!(outcomes(&fleet)[0].contains("the agent died"));
}

#[test]
fn term_stops_the_job_and_usr1_lets_it_end() {
    let fleet = Fleet::start(&["slow"]);
    let mut member = fleet.join("box", "");
    start_sweep(&fleet);
    for signal in ["TERM", "USR1"] {
        member.agent().wait_for_log("starting slow");
        member.agent().signal(signal);
        member.agent.take().unwrap().finish().expect(0);
        member.start_again("");
    }
    assert_eq!(outcomes(&fleet), ["stopped", "done"]);
    assert_eq!(fleet.home.units(), [EIGHT_RUNS]);
}

#[test]
fn a_run_during_which_the_agent_stood_still_is_made_again() {
    let fleet = Fleet::start(&["slow"]);
    let mut member = fleet.join("box", "");
    start_sweep(&fleet);
    // Several times, since a pause between two runs spoils neither.
    while outcomes(&fleet).is_empty() {
        member.agent().signal("STOP");
        std::thread::sleep(std::time::Duration::from_secs(4));
        member.agent().signal("CONT");
        std::thread::sleep(std::time::Duration::from_millis(300));
    }
    let rows = fleet.home.rows("sweep show --follow");
    assert_eq!(outcomes(&fleet)[0], "stopped");
    assert_eq!(column(&rows, "runs"), ["8"]);
}

#[test]
fn an_agent_follows_its_controller_to_another_address() {
    let mut fleet = Fleet::start(&[]);
    let mut member = fleet.join("box", "");
    fleet.address = "127.0.0.1:0".into();
    fleet.start_controller("");
    member.agent().wait_for_log("cannot reach the controller");
    member.start_again(&format!("--controller {}", fleet.address));
    fleet.wait_until("box", &["idle"]);
    member.agent = None;
    fleet.wait_until("box", &["offline"]);
    member.start_again("");
    fleet.wait_until("box", &["idle"]);
}

#[test]
fn a_running_controller_is_backed_up_and_restored() {
    let fleet = Fleet::start(&["one", "two"]);
    let mut member = fleet.join("box", "");
    let sweep = |key: &str| fleet.home.rows(&format!("sweep {SMALL} --runs 1 --variant {key}"));
    let saved = sweep("one");
    fleet.home.ok("backup saved");
    fleet.home.refuses("backup saved", "exists");
    member.start_again("");
    sweep("two");

    let whole = std::fs::read(fleet.home.path("saved")).unwrap();
    for cut in [0, 40, whole.len() / 2, whole.len() - 25] {
        fleet.home.write("cut", &whole[..cut]);
        fleet.home.refuses("restore cut", "not a whole backup");
    }
    fleet.home.run(&words("restore saved")).expect(0);
    fleet.wait_until("box", &["idle"]);
    assert_eq!(fleet.home.rows("results"), saved);
    assert_eq!(column(&sweep("two"), "machine"), ["box"]);
}
