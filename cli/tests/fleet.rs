//! A fleet on a good night.

use crate::rig::{Fleet, SMALL, column, unwrapped, wait_for, words};
use crate::support::Sandbox;
use serde_json::Value;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

#[test]
fn identical_machines_split_the_cells_unless_each_is_asked() {
    let fleet = Fleet::start(&["slow-a", "slow-b", "slow-c"]);
    let _members = [fleet.join("left", "--label lab"), fleet.join("right", "")];
    let rows = fleet.home.rows(&format!("sweep {SMALL} --runs 2"));
    assert_eq!(column(&rows, "machine").into_iter().collect::<BTreeSet<_>>().len(), 2);
    assert_eq!(fleet.home.units(), vec![["0", "1"]; 3]);
    fleet.home.ok(&format!("coverage {SMALL} --runs 2 --strict"));

    let each = format!("sweep {SMALL} --runs 1 --variant slow-a --each-machine");
    assert_eq!(column(&fleet.home.rows(&format!("{each} --machine label=lab")), "machine"), ["left"]);
    assert_eq!(column(&fleet.home.rows(&each), "machine"), ["left", "right"]);
    fleet.home.refuses("sweep --machine vendor=apple+label=none", "no machine matches");

    assert!(fleet.get("/healthz").starts_with("HTTP/1.1 200"));
    let metrics = fleet.get("/metrics");
    for line in [
        "llmfleet_samples_total 8",
        "llmfleet_machines{state=\"idle\"} 2",
        "llmfleet_jobs_total{outcome=\"done\"} 5",
    ] {
        assert!(metrics.lines().any(|own| own == line), "{line} is not in\n{metrics}");
    }
}

#[test]
fn the_controllers_own_machine_works_with_one_flag() {
    let mut fleet = Fleet::stopped(Sandbox::with_models(&["one"]));
    fleet.start_controller("--agent");
    wait_for("its agent", || fleet.home.rows("fleet list").get(0).cloned());
    assert_eq!(column(&fleet.home.rows(&format!("sweep {SMALL} --runs 1")), "runs"), ["1"]);
    fleet.home.refuses("controller --listen 127.0.0.1:0", "already running");
    let taken = Sandbox::new().run(&["controller", "--listen", &fleet.address]).expect(1);
    assert!(taken.stderr.contains("choose another with --listen"), "{taken:?}");

    let controller = fleet.controller.take().unwrap();
    controller.signal("TERM");
    controller.finish().expect(0);
    assert_eq!(column(&fleet.home.rows("fleet list"), "state"), ["offline"]);
}

#[test]
fn each_gap_says_why_and_what_closes_it() {
    let fleet = Fleet::start(&["slow-a", "slow-b"]);
    let mut member = fleet.join("box", "");
    let gaps = || {
        let rows = fleet.home.rows(&format!("coverage {SMALL} --runs 200"));
        ["status", "reason", "fix"].map(|field| column(&rows, field))
    };
    assert_eq!(gaps()[2][0], format!("llmfleet sweep --variant slow-a {SMALL} --runs 200"));

    fleet.home.ok(&format!("sweep {SMALL} --runs 200 --detach"));
    fleet.wait_until("box", &["busy"]);
    assert_eq!(gaps()[..2], [["running", "queued"], ["on box", "behind slow-a"]]);
    assert_eq!(fleet.home.rows("fleet list")[0]["job"]["variant_key"], "slow-a");
    assert_eq!(fleet.home.rows("sweep cancel")["end"], "cancelled");
    fleet.wait_until("box", &["idle"]);

    fleet.home.ok("fleet drain box");
    assert_eq!(gaps()[2][1], "llmfleet fleet resume box");
    fleet.home.ok("fleet resume box");
    member.agent = None;
    fleet.wait_until("box", &["offline"]);
    assert!(gaps()[1][1].contains("box is offline since"), "{:?}", gaps());
    fleet.home.run(&["coverage", "--strict"]).expect(1);
}

#[test]
fn a_deadline_leaves_what_does_not_fit_for_a_retry() {
    let fleet = Fleet::start(&["one"]);
    let _member = fleet.join("box", "");
    let outcome = fleet.home.run(&words(&format!("sweep {SMALL} --runs 1 --until 900ms"))).expect(1);
    assert!(unwrapped(&outcome.stdout).contains("(out of time): 0 measured, 1 left"), "{outcome:?}");
    assert_eq!(column(&fleet.home.rows("sweep retry"), "runs"), ["1"]);
}

#[test]
fn a_script_need_not_wait_for_what_it_puts_in_the_background() {
    let (home, node) = (Sandbox::with_models(&["one"]), Sandbox::with_mock_runtime());
    let _controller = home.start("controller --listen 127.0.0.1:0 --metrics 127.0.0.1:0");
    let token = home.rows("fleet invite")["token"].as_str().unwrap().to_owned();
    let _agent = node.start(&format!("agent --join {token} --name box"));
    assert_eq!(column(&home.rows(&format!("sweep {SMALL} --runs 1")), "machine"), ["box"]);
}

#[test]
fn an_agent_runs_only_what_its_own_settings_name() {
    let fleet = Fleet::start(&["one"]);
    let mut member = fleet.join("box", "");
    fleet.home.refuses("sweep --runtime sh", "no machine offers the runtime `sh`");
    fleet.home.ok("models add --url https://models.invalid/v1 --model hosted --key hosted --key-env HOME");
    let gaps = fleet.home.rows("coverage --variant hosted");
    assert_eq!(gaps[0]["reason"], "no agent can call models.invalid");

    let _other = fleet.join("other", "");
    member.agent = None;
    member.home.refuses("agent --name other", "another machine is called `other`");
}

#[test]
fn agents_that_exit_when_idle_serve_a_sweep_that_waited_for_them() {
    let fleet = Fleet::start(&["one"]);
    fleet.home.refuses("sweep", "fleet invite");
    fleet.home.ok(&format!("sweep {SMALL} --runs 1 --detach"));
    let node = Sandbox::with_mock_runtime();
    node.write("token", fleet.token("") + "\r\n");
    node.ok("agent --join-file token --exit-when-idle");
    assert_eq!(fleet.home.rows("sweep list")[0]["tally"]["measured"], 1);
}

fn next_call(listener: &TcpListener, status: u16) -> Value {
    let mut request = BufReader::new(listener.accept().unwrap().0);
    let head = (&mut request).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length =
        head.filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok()).last();
    let mut body = vec![0; length.unwrap()];
    request.read_exact(&mut body).unwrap();
    write!(request.get_mut(), "HTTP/1.1 {status} X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        .unwrap();
    serde_json::from_slice(&body).unwrap()
}

#[test]
fn a_recurring_plan_measures_afresh_each_turn_and_reports_those_it_missed() {
    let (mut fleet, webhook) = (Fleet::start(&["one"]), TcpListener::bind("127.0.0.1:0").unwrap());
    let _member = fleet.join("box", "");
    let plan = format!(
        "runtimes: llama.cpp\nspeed: {{prompt: 64, gen: 48, runs: 1}}\nschedule: '* * * * *'\ntimezone: UTC\nwebhook: http://{}/hook\n",
        webhook.local_addr().unwrap()
    );
    fleet.home.write("night.yaml", plan);
    fleet.home.ok("sweep night.yaml --once");
    let (failed, repeated) = (next_call(&webhook, 500), next_call(&webhook, 200));
    assert_eq!(failed, repeated);
    assert!(repeated["text"].as_str().unwrap().contains("finished: 1 measured"), "{repeated}");
    assert_eq!(std::fs::read_dir(fleet.home.path("home/summaries")).unwrap().count(), 1);

    fleet.home.ok("sweep night.yaml");
    assert_eq!(column(&fleet.home.rows("sweep schedules"), "name"), ["night"]);
    // As if the controller had been off for two turns.
    fleet.controller = None;
    let mut store = llmfleet_store::Store::open(&fleet.home.path("home/controller")).unwrap();
    let due = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(2);
    store.append(vec![llmfleet_common::Record::TurnTaken { name: "night".into(), due }]).unwrap();
    drop(store);
    fleet.start_controller("");
    assert_eq!(next_call(&webhook, 200)["sweep"]["end"], "missed");
    wait_for("a fresh result", || (fleet.home.units().len() >= 2).then_some(()));

    fleet.home.refuses("sweep unschedule nihgt", "`night`");
    fleet.home.ok("sweep unschedule night");
    assert_eq!(fleet.home.rows("sweep schedules"), serde_json::json!([]));
}

#[test]
fn an_agent_keeps_its_hours_and_sets_its_services_aside_while_it_works() {
    let (fleet, node) = (Fleet::start(&["one"]), Sandbox::with_mock_runtime());
    let (runtimes, log) =
        (std::fs::read_to_string(node.path("home/agent.yaml")).unwrap(), node.path("services"));
    let configure = |overnight: String| {
        node.write("home/agent.yaml", format!("{runtimes}overnight:\n  time_zone: UTC\n  {overnight}\n"))
    };
    let later = |hours| {
        (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours)).strftime("%H:00").to_string()
    };
    configure(format!("hours: {}-{}", later(3), later(4)));
    let agent = node.start(&format!("agent --join {} --name box", fleet.token("")));
    fleet.wait_until("box", &["resting"]);
    let sweep = fleet.home.start(&format!("sweep {SMALL} --runs 1"));
    wait_for("the reason", || sweep.log().contains("box is resting: outside its hours").then_some(()));

    drop(agent);
    configure(format!("pause: [{{stop: 'echo stop >> {0}', start: 'echo start >> {0}'}}]", log.display()));
    let _agent = node.start("agent");
    sweep.finish().expect(0);
    wait_for("the service", || (std::fs::read_to_string(&log).unwrap() == "stop\nstart\n").then_some(()));
}

#[test]
fn a_long_sweep_finds_a_broken_variant_at_its_start() {
    let fleet = Fleet::start(&["slow", "corrupt"]);
    let _member = fleet.join("box", "");
    fleet.home.ok(&format!("sweep {SMALL} --runs 1 --variant slow"));
    fleet.home.ok("sweep --runtime llama.cpp --prompt 64 --gen 512 --runs 1000 --detach");
    let status = wait_for("the failure", || {
        Some(fleet.home.rows("sweep list")[1].clone()).filter(|status| status["tally"]["failed"] == 1)
    });
    assert_eq!([&status["tally"]["left"], &status["tally"]["measured"]], [1, 0]);
    assert!(
        status["seconds_left"].as_u64().unwrap() > 2 * 3600,
        "durations are learnt from results: {status}"
    );
}
