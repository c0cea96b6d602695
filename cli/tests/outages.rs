//! A fleet on a bad night.

use crate::faults::Disk;
use crate::rig::{Fleet, Running, SMALL, column, wait_for, words};
use crate::support::Sandbox;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
    let (stolen, leaked) = (Sandbox::new(), fleet.token(""));
    stolen.write("home/agent.yaml", "name: laptop\n");
    stolen.ok(&format!("fleet join {}", fleet.token("--operator")));
    fleet.home.ok("backup saved");
    fleet.home.ok("fleet remove operator@laptop");
    fleet.home.ok("fleet invite --revoke");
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
    assert!(stolen.run(&["results"]).expect(1).stderr.contains("not in the fleet any more"));
    Sandbox::new().refuses(&format!("agent --join {leaked}"), "expired");
}

#[test]
fn a_watcher_that_stops_reading_holds_nothing_up() {
    let fleet = Fleet::start(&["slow"]);
    let _member = fleet.join("box", "");
    let watcher = fleet.home.start(&format!("sweep {SMALL} --runs 8 --json"));
    fleet.wait_for_a_sample();
    watcher.signal("STOP");
    let rows = fleet.home.rows("sweep show --follow");
    watcher.signal("CONT");
    assert_eq!(watcher.finish().expect(0).json(), rows);
}

#[test]
fn a_download_that_fails_for_now_is_tried_again_later() {
    let (fleet, is_up) = (Fleet::start(&[]), Arc::new(AtomicBool::new(true)));
    let (runtime, switch) = (tokio::runtime::Runtime::new().unwrap(), is_up.clone());
    let serve = async move || {
        let file = ([("etag", "\"one\"")], llmfleet_artifacts::gguf::TinyGguf::default().bytes());
        switch.load(Ordering::SeqCst).then_some(file).ok_or(axum::http::StatusCode::SERVICE_UNAVAILABLE)
    };
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/tiny.gguf", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
    fleet.home.write(
        "home/registry.yaml",
        format!("models: [{{id: tiny, variants: [{{key: tiny, url: '{url}'}}]}}]"),
    );
    fleet.home.ok(&format!("sweep {SMALL} --runs 1 --detach"));

    is_up.store(false, Ordering::SeqCst);
    let _member = fleet.join("box", "");
    wait_for("the reason", || {
        fleet.home.rows("sweep list")[0]["waiting"].as_str()?.contains("to be tried again").then_some(())
    });
    is_up.store(true, Ordering::SeqCst);
    assert_eq!(column(&fleet.home.rows("sweep show --follow"), "runs"), ["1"]);
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_under_the_controller_or_an_agent_only_delays_the_night() {
    let (home, node) = (Sandbox::with_models(&["slow-a", "slow-b"]), Sandbox::new());
    let (ours, theirs) = (Disk::under(home.path("home/controller")), Disk::under(node.path("home")));
    node.write("home/agent.yaml", std::fs::read(home.path("home/agent.yaml")).unwrap());
    let mut fleet = Fleet::stopped(home);
    fleet.start_controller("");
    let _agent = node.start(&format!("agent --join {} --name box", fleet.token("")));
    start_sweep(&fleet);

    ours.fill();
    wait_for("a failing health check", || fleet.get("/healthz").contains("the disk is full").then_some(()));
    ours.free();
    theirs.fill();
    fleet.wait_until("box", &["resting"]);
    theirs.free();
    fleet.home.ok("sweep show --follow");
    assert_eq!(fleet.home.units(), [EIGHT_RUNS; 2]);
    assert!(fleet.get("/healthz").starts_with("HTTP/1.1 200"));
}

#[test]
#[ignore = "needs faketime"]
fn clocks_that_are_an_hour_off_or_step_back_change_no_result() {
    let shifted = |hours: &'static str| {
        move |home: &Sandbox, line: &str| {
            let preload =
                Command::new("faketime").args(["now", "printenv", "LD_PRELOAD"]).output().unwrap().stdout;
            let mut command = home.command(&words(line));
            command.env("LD_PRELOAD", String::from_utf8(preload).unwrap().trim()).env("FAKETIME", hours);
            command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("NO_FAKE_STAT", "1");
            command
        }
    };
    let (mut fleet, node) = (Fleet::stopped(Sandbox::with_models(&["one"])), Sandbox::with_mock_runtime());
    fleet.start_controller_with(shifted("+1h"), "");
    let _agent =
        Running::start(shifted("-1h")(&node, &format!("agent --join {} --name box", fleet.token(""))));
    let sweep = format!("sweep {SMALL} --runs 1 --rerun --until 30m");
    let first = column(&fleet.home.rows(&sweep), "round");
    assert!(fleet.home.ok("fleet list").stdout.contains("its clock is 2 h 00 min behind"));

    fleet.start_controller("");
    assert_ne!(column(&fleet.home.rows(&sweep), "round"), first);
}
