//! `doctor` and `man`.

use crate::rig::{Fleet, column, words};
use crate::support::Sandbox;
use serde_json::Value;

fn finding<'a>(findings: &'a Value, check: &str) -> (&'a str, &'a str) {
    let found = findings.as_array().unwrap().iter().find(|finding| finding["check"] == check).unwrap();
    (found["verdict"].as_str().unwrap(), found["detail"].as_str().unwrap())
}

#[test]
fn each_broken_part_is_named_and_the_others_are_still_checked() {
    let sandbox = Sandbox::with_mock_runtime();
    assert!(!column(&sandbox.rows("doctor"), "verdict").contains(&"fault".into()));
    sandbox.write("home/agent.yaml", "runtimes:\n  llama.cpp: {program: /bin/false}\n");
    sandbox.write("home/registry.yaml", "models: [{id: tiny, variants: [{key: 1, pth: x}]}]\n");
    let findings = sandbox.run(&words("doctor --json")).expect(1).json();
    assert_eq!([finding(&findings, "llama.cpp").0, finding(&findings, "store").0], ["fault", "ok"]);
    assert!(finding(&findings, "registry").1.contains("registry.yaml:1:"), "{findings}");
}

#[test]
fn an_agent_learns_whether_its_controller_answers_and_agrees_on_the_time() {
    let mut fleet = Fleet::start(&["tiny"]);
    let member = fleet.join("box", "");
    let findings = member.home.rows("doctor");
    assert_eq!([finding(&findings, "controller").0, finding(&findings, "clock").0], ["ok", "ok"]);
    fleet.controller = None;
    let findings = member.home.run(&words("doctor --json")).expect(1).json();
    assert!(finding(&findings, "controller").1.contains("cannot reach the controller"), "{findings}");
}

#[test]
fn every_command_has_a_man_page_and_an_example() {
    let sandbox = Sandbox::new();
    sandbox.ok("man pages");
    let pages: Vec<_> =
        std::fs::read_dir(sandbox.path("pages")).unwrap().map(|page| page.unwrap().path()).collect();
    assert!(pages.contains(&sandbox.path("pages/llmfleet-sweep-show.1")));
    let has_example = |page: &&std::path::PathBuf| std::fs::read_to_string(page).unwrap().contains("Example");
    assert_eq!(pages.iter().filter(|page| !has_example(page)).collect::<Vec<_>>(), [&pages[0]; 0]);
}
