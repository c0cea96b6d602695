//! A key and a secret header reach their server, and no file or output, even when the server repeats them.

use crate::rig::{Fleet, Running, words};
use crate::support::{Outcome, Sandbox};
use llmfleet_mock::{Behavior, Fault, MockEndpoint, Said};
use std::path::Path;
use std::process::Command;

const KEY: &str = "sk-test-PLANTED-0123456789";
const TOKEN: &str = "team-00-PLANTED-9876543210";
const MARKER: &str = "PLANTED";
const SPEED: &str = "--prompt 32 --gen 16 --runs 1";

/// One repeats both secrets in its answers, one in a refusal and one inside a stream.
fn servers() -> [(&'static str, MockEndpoint); 3] {
    let echo = format!("You sent {KEY} and {TOKEN} to me");
    let event = format!("data: {}\n\n", serde_json::json!({"error": {"message": echo}}));
    let breaks = Fault::Replay(vec![(Default::default(), event.into_bytes())]);
    let said = Said { text: echo.clone(), reasoning: echo.clone(), ..Said::default() };
    [
        ("tells", Behavior::replying(move |_| said.clone())),
        ("refuses", Behavior::replying(move |_| Said::refusing(401, &echo))),
        ("breaks", Behavior { fault: Some(breaks), ..Behavior::default() }),
    ]
    .map(|(key, behavior)| (key, MockEndpoint::start(behavior)))
}

fn home_for(servers: &[(&str, MockEndpoint)]) -> Sandbox {
    let variant = |(key, server): &(&str, MockEndpoint)| {
        let secrets = "key_env: LAB_KEY, header_env: {X-Team-Token: TEAM_TOKEN}";
        format!("      - {{key: {key}, endpoint: {{url: \"{}\", model: mock, {secrets}}}}}\n", server.url())
    };
    let (home, variants) = (Sandbox::new(), servers.iter().map(variant).collect::<String>());
    home.write("home/registry.yaml", format!("models:\n  - id: mock\n    variants:\n{variants}"));
    home.write("one.jsonl", r#"{"id": "q", "prompt": "What did I send?", "check": "exact", "answer": "no"}"#);
    home.write("batch.yaml", "name: mine\nsuite: one.jsonl\ngen: 32\nbatches: [{items: [q]}]\n");
    home
}

fn with_secrets(home: &Sandbox, line: &str) -> Command {
    let mut command = home.command(&words(line));
    command.envs([("LAB_KEY", KEY), ("TEAM_TOKEN", TOKEN), ("LLMFLEET_LOG", "trace"), ("RUST_LOG", "trace")]);
    command
}

/// Returns what it printed.
fn run_cleanly(home: &Sandbox, line: &str) -> String {
    let Outcome { code, stdout, stderr } = with_secrets(home, line).output().unwrap().into();
    let told = stderr.lines().filter(|line| line.starts_with("error")).collect::<String>();
    assert!(matches!(code, Some(0 | 1)), "{line}: {told}");
    assert_eq!(stdout.lines().chain(stderr.lines()).find(|line| line.contains(MARKER)), None, "{line}");
    stdout
}

fn assert_clean(path: &Path) {
    if path.is_dir() {
        path.read_dir().unwrap().for_each(|entry| assert_clean(&entry.unwrap().path()));
    } else if path.is_file() {
        let bytes = std::fs::read(path).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(MARKER), "{}", path.display());
    }
}

fn measure_and_export(home: &Sandbox, servers: &[(&str, MockEndpoint)]) {
    run_cleanly(home, &format!("sweep {SPEED}"));
    run_cleanly(home, "sweep --suite one.jsonl");
    run_cleanly(home, "load --variant tells,refuses --concurrency 1 --requests 2 --prompt 32 --gen 16");
    run_cleanly(home, "load --variant tells --batches batch.yaml");
    assert!(run_cleanly(home, "answers --full").contains("You sent [key] and [key] to me"));
    for line in ["sweep logs", "coverage", "export --format fleet --out all.jsonl", "backup copy"] {
        run_cleanly(home, line);
    }
    assert_clean(&home.path(""));
    let seen = servers[0].1.requests();
    assert!(seen.iter().all(|seen| seen.headers["x-team-token"] == TOKEN));
    assert_eq!(seen[0].authorization, Some(format!("Bearer {KEY}")));
}

#[test]
fn no_secret_is_kept_or_shown_on_one_machine() {
    let servers = servers();
    let home = home_for(&servers);
    for (key, _) in &servers {
        run_cleanly(&home, &format!("ask --variant {key} Hello"));
        assert!(run_cleanly(&home, &format!("ask --variant {key} Hello --json")).contains("[key]"));
    }
    measure_and_export(&home, &servers);
}

#[test]
fn no_secret_is_kept_or_shown_on_a_fleet() {
    let [tells, refuses, _] = servers();
    let servers = [tells, refuses];
    let (mut fleet, member) = (Fleet::stopped(home_for(&servers)), Sandbox::new());
    fleet.start_controller_with(with_secrets, "");
    let for_each_host = |value: &str| {
        let entry = |(_, server): &(&str, MockEndpoint)| format!("  \"{}\": {value}\n", server.root());
        servers.iter().map(entry).collect::<String>()
    };
    let (keys, hosts) = (for_each_host("LAB_KEY"), for_each_host("{header_env: {X-Team-Token: TEAM_TOKEN}}"));
    member.write("home/agent.yaml", format!("keys:\n{keys}hosts:\n{hosts}"));
    let agent =
        Running::start(with_secrets(&member, &format!("agent --join {} --name box", fleet.token(""))));
    fleet.wait_until("box", &["idle"]);
    measure_and_export(&fleet.home, &servers);
    assert_clean(&member.path(""));
    assert!(!agent.log().contains(MARKER) && !fleet.controller.unwrap().log().contains(MARKER));
}
