//! Who may join a fleet, and what each member may do.

use crate::rig::{Fleet, Member, SMALL, column, wait_for};
use crate::support::Sandbox;
use llmfleet_common::MachineId;
use llmfleet_proto::identity::{Dialer, Token};
use llmfleet_proto::wire::{self, work_client::WorkClient};
use llmfleet_proto::{Call, Operator};
use serde_json::Value;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use tonic::Code;

#[test]
fn a_token_works_as_often_and_as_long_as_it_says() {
    let (mut fleet, stranger) = (Fleet::start(&[]), Sandbox::new());
    let (twice, brief, revoked) = (fleet.token("--uses 2"), fleet.token("--expires 1s"), fleet.token(""));
    let homes = [Sandbox::new(), Sandbox::new()];
    let _agents = homes.each_ref().map(|home| home.start(&format!("agent --join {twice} --name twin")));
    ["twin", "twin-2"].iter().for_each(|name| fleet.wait_until(name, &["idle"]));
    fleet.start_controller("");
    stranger.refuses(&format!("agent --join {twice}"), "has been used up");
    std::thread::sleep(std::time::Duration::from_secs(1));
    stranger.refuses(&format!("agent --join {brief}"), "expired at");
    fleet.home.ok("fleet invite --revoke");
    stranger.refuses(&format!("agent --join {revoked}"), "expired at");
    stranger.refuses(&format!("agent --join {}", &revoked[..50]), "cut short");
    stranger.refuses(&format!("agent --join {}", fleet.token("--operator")), "for an operator");
    stranger.refuses("agent", "has not joined");
    let journal = fs::read(fleet.home.path("home/controller/journal")).unwrap();
    assert!(!String::from_utf8_lossy(&journal).contains(&twice[6..30]));
}

#[test]
fn a_wrong_or_absent_controller_gets_no_secret_and_a_clear_message() {
    let (mut right, wrong) = (Fleet::start(&[]), Fleet::start(&[]));
    let mut token: Token = right.token("").parse().unwrap();
    right.controller = None;
    let absent = Sandbox::new().run(&["agent", "--join", &token.to_string()]).expect(1);
    assert!(
        absent.stderr.contains("cannot reach the controller") && absent.stderr.contains(&right.address),
        "{absent:?}"
    );

    token.addresses = vec![wrong.address.clone()];
    Sandbox::new().refuses(&format!("agent --join {token}"), "its CA differs");
    token.authority = wrong.token("").parse::<Token>().unwrap().authority;
    Sandbox::new().refuses(&format!("agent --join {token}"), "is not known to this controller");
}

#[test]
fn a_removed_machine_is_cut_off_in_the_middle_of_its_job() {
    let mut fleet = Fleet::start(&["slow"]);
    let mut member = fleet.join("box", "");
    fleet.home.ok(&format!("sweep {SMALL} --runs 500 --detach"));
    fleet.wait_for_a_sample();
    fleet.home.refuses("fleet remove bx", "`box`");
    fleet.home.ok("fleet remove box");
    assert!(member.agent.take().unwrap().finish().expect(2).stderr.contains("not in the fleet any more"));
    fleet.home.ok("sweep cancel");
    fleet.start_controller("");
    member.home.refuses("agent", "not in the fleet any more");
    assert_eq!(fleet.home.rows("fleet list"), serde_json::json!([]));
    member.start_again(&format!("--join {} --name box", fleet.token("")));
    fleet.wait_until("box", &["idle"]);
}

fn copy_of(member: &Member) -> Sandbox {
    let copy = Sandbox::new();
    copy.write(
        "home/agent/membership.json",
        fs::read(member.home.path("home/agent/membership.json")).unwrap(),
    );
    copy
}

#[test]
fn a_copy_of_an_agents_home_must_join_again() {
    let fleet = Fleet::start(&[]);
    let mut member = fleet.join("box", "");
    member.agent().wait_for_log("connected");
    let membership = member.home.path("home/agent/membership.json");
    wait_for("the welcome", || {
        fs::read_to_string(&membership).unwrap().contains("\"is_run_known\":true").then_some(())
    });
    let (beside, in_turn, with_token) = (copy_of(&member), copy_of(&member), copy_of(&member));
    beside.refuses("agent", "is a copy");

    member.start_again("");
    member.agent().wait_for_log("connected");
    member.agent = None;
    in_turn.refuses("agent", "is a copy");
    in_turn.refuses("agent", "has not joined");
    let _clone = with_token.start(&format!("agent --join {} --name clone", fleet.token("")));
    member.start_again("");
    ["box", "clone"].iter().for_each(|name| fleet.wait_until(name, &["idle"]));
}

#[test]
fn a_certificate_that_is_due_or_useless_renews_by_itself() {
    let fleet = Fleet::start(&[]);
    let mut member = fleet.join("box", "");
    member.agent = None;
    fleet.wait_until("box", &["offline"]);
    let path = member.home.path("home/agent/membership.json");
    let mut membership: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    (membership["renew_after"], membership["certificate"]) = ("2020-01-01T00:00:00Z".into(), "".into());
    fs::write(&path, membership.to_string()).unwrap();
    member.start_again("");
    fleet.wait_until("box", &["idle"]);
}

#[test]
fn an_operator_uses_the_cli_from_a_second_machine_until_removed() {
    let fleet = Fleet::start(&[]);
    let (_member, laptop) = (fleet.join("box", ""), Sandbox::with_models(&["theirs"]));
    laptop.refuses(&format!("fleet join {}", fleet.token("")), "for an agent");
    laptop.write("home/agent.yaml", "name: laptop\n");
    laptop.ok(&format!("fleet join {}", fleet.token("--operator")));
    let rows = laptop.rows(&format!("sweep {SMALL} --runs 1"));
    assert_eq!(column(&rows, "machine"), ["box"]);
    assert_eq!(fleet.home.rows("results"), rows);

    fleet.home.ok("fleet remove operator@laptop");
    assert!(laptop.run(&["results"]).expect(1).stderr.contains("not in the fleet any more"));
    laptop.ok("fleet leave");
    assert_eq!(laptop.rows("results"), serde_json::json!([]));
}

#[test]
fn keys_and_the_socket_are_for_their_owner_alone() {
    let fleet = Fleet::start(&[]);
    let member = fleet.join("box", "");
    let secrets = [
        fleet.home.path("home/controller"),
        fleet.home.path("home/controller/authority.pem"),
        member.home.path("home/agent/membership.json"),
        fleet.home.rows("backup")["path"].as_str().unwrap().into(),
    ];
    for path in secrets {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[tokio::test]
async fn an_agents_certificate_does_only_that_agents_work() {
    let fleet = Fleet::start(&["one"]);
    let (_member, home) = (fleet.join("box", ""), Sandbox::new());
    let dialer =
        Dialer::join(&home.path("membership"), &fleet.token("").parse().unwrap(), "probe").await.unwrap();
    let own = dialer.membership().machine.unwrap();
    let other: MachineId = column(&fleet.home.rows("fleet list"), "id")[0].parse().unwrap();

    let refusal = Operator::new(dialer.channel()).ask::<Value>(&Call::Machines).await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied);
    let deliver = async |machine: MachineId, json| {
        let delivery = wire::Delivery { machine: machine.to_string(), sweep: None, json };
        WorkClient::new(dialer.channel()).deliver(delivery).await.err().map(|status| status.code())
    };
    assert_eq!(deliver(own, vec![]).await, None);
    assert_eq!(deliver(other, vec![]).await, Some(Code::PermissionDenied));
    assert_eq!(deliver(own, vec![b"{not json".into()]).await, Some(Code::InvalidArgument));
    assert_eq!(
        deliver(own, vec![vec![b' '; llmfleet_proto::MAX_AGENT_MESSAGE_BYTES]]).await,
        Some(Code::OutOfRange)
    );

    let mut machine = fleet.home.rows("fleet list")[0].clone();
    // It also has fields that a machine's description lacks, as a newer agent's would.
    machine["key_hosts"] = serde_json::json!([]);
    let greet = async |protocol| {
        let hello = wire::Hello { protocol, json: machine.to_string().into(), ..wire::Hello::default() };
        let first = wire::FromAgent { message: Some(wire::from_agent::Message::Hello(hello)) };
        WorkClient::new(dialer.channel()).attend(futures::stream::iter([first])).await.unwrap_err()
    };
    assert_eq!(greet(llmfleet_proto::PROTOCOL).await.code(), Code::PermissionDenied);
    assert!(
        greet(llmfleet_proto::PROTOCOL + 1).await.message().contains("upgrade llmfleet on the controller")
    );

    assert_eq!(column(&fleet.home.rows(&format!("sweep {SMALL} --runs 1")), "machine"), ["box"]);
}
