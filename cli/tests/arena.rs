//! The arena over HTTP, and in Chromium.

use crate::rig::{Fleet, Running, wait_for, words};
use crate::support::{Outcome, Sandbox};
use llmfleet_mock::{Behavior, MockEndpoint, Said};
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const KEY: &str = "sk-arena-secret";
const PAIR: &str = "variant0=alpha&variant1=omega";

/// A logged-in browser, and the dashboard that it talks to.
struct Visitor {
    address: String,
    folder: String,
    cookie: String,
    _dashboard: Running,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    head: String,
    body: String,
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let rest = text.split_once(start).unwrap_or_else(|| panic!("no `{start}` in {text}")).1;
    rest.split_once(end).map_or(rest, |(inner, _)| inner)
}

impl Visitor {
    fn of(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command(&words("dashboard --no-open --json"));
        command.env("ALPHA_KEY", KEY);
        let dashboard = Running::start(command);
        let link: Value = wait_for("the login link", || serde_json::from_str(&dashboard.printed()).ok());
        let (address, login) =
            between(link["url"].as_str().unwrap(), "http://", "\n").split_once('/').unwrap();
        let mut visitor = Self {
            address: address.into(),
            folder: "/".into(),
            cookie: String::new(),
            _dashboard: dashboard,
        };
        let head = visitor.send("GET", login, "").head;
        (visitor.folder, visitor.cookie) =
            (between(&head, "Path=", ";").to_owned() + "arena", between(&head, "set-cookie: ", ";").into());
        visitor
    }

    fn send(&self, method: &str, path: &str, form: &str) -> Reply {
        let Self { address, folder, cookie, .. } = self;
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        let request = format!(
            "{method} {folder}{path} HTTP/1.1\r\nHost: {address}\r\nOrigin: http://{address}\r\nCookie: {cookie}\r\n\
             Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{form}",
            form.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert!(!reply.contains(KEY), "{reply}");
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    #[track_caller]
    fn get(&self, path: &str) -> String {
        let reply = self.send("GET", path, "");
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.body
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    /// Returns where it leads.
    #[track_caller]
    fn post(&self, path: &str, form: &str) -> String {
        let reply = self.send("POST", path, form);
        assert_eq!(reply.status, 303, "{reply:?}");
        between(&reply.head, "location: ", "\r").into()
    }

    #[track_caller]
    fn refuses(&self, path: &str, form: &str, cause: &str) {
        let reply = self.send("POST", path, form);
        assert!(reply.status == 400 && reply.body.contains(cause), "{reply:?}");
    }

    /// Returns the bout's `id=`.
    #[track_caller]
    fn start(&self, form: &str) -> String {
        between(&self.post("/start", form), "?", "#").into()
    }

    /// Returns each live event that was seen.
    fn await_end(&self, id: &str) -> Vec<Value> {
        let mut events = Vec::new();
        wait_for("the bout's end", || {
            let event = self.json(&format!("/live?{id}"));
            let has_ended = !event["phase"].as_str().unwrap().contains(|sign: char| sign.is_ascii_digit());
            events.push(event);
            has_ended.then_some(())
        });
        events
    }
}

fn with_endpoints(alpha: Behavior, omega: Behavior) -> (Sandbox, [MockEndpoint; 2]) {
    let mocks = [Behavior { key: Some(KEY.into()), ..alpha }, omega].map(MockEndpoint::start);
    let sandbox = Sandbox::new();
    for (mock, flags) in mocks.iter().zip(["--key alpha --key-env ALPHA_KEY", "--key omega"]) {
        let line = format!("models add --url {} --model mock {flags}", mock.url());
        Outcome::from(sandbox.command(&words(&line)).env("ALPHA_KEY", KEY).output().unwrap()).expect(0);
    }
    (sandbox, mocks)
}

fn saying(text: &str, reasoning: &str, per_token_ms: u64) -> Behavior {
    let said = Said { text: text.into(), reasoning: reasoning.into(), ..Said::default() };
    Behavior { per_token: Duration::from_millis(per_token_ms), ..Behavior::replying(move |_| said.clone()) }
}

#[test]
fn a_round_streams_blind_and_its_vote_names_and_rates_the_sides() {
    let page = format!("Here:\n```html\n<html><p>{}</p></html>\n```", "first ".repeat(120));
    let (sandbox, mocks) =
        with_endpoints(saying(&page, "let me think", 25), saying("<b>second</b> answer", "", 1));
    let visitor = Visitor::of(&sandbox);
    assert!(visitor.get("").contains("No rounds yet"));
    let id = visitor.start(&format!("{PAIR}&prompt=Draw%0D%0A%3Cit%3E&thinking=on"));
    let events = visitor.await_end(&id);
    let mut slots = events.iter().flat_map(|event| event["slots"].as_object().unwrap().values());
    let is_streaming = |slot: &Value| {
        slot["text"].as_str().is_some_and(|text| text.contains("first") && text.len() < page.len())
            && slot["reasoning"].as_str().unwrap().contains("think")
            && slot["chars"].as_str().unwrap().parse::<u32>().is_ok()
    };
    assert!(slots.any(is_streaming), "{events:?}");
    assert_eq!(mocks[1].requests().last().unwrap().body["messages"][0]["content"], "Draw\n<it>");

    let blind = [visitor.get(&format!("/bout?{id}")), visitor.get("/export"), json!(events).to_string()];
    for text in &blind {
        assert!(["alpha", "omega", &mocks[0].root()].iter().all(|name| !text.contains(name)), "{text}");
    }
    assert!(blind[0].contains("&lt;b&gt;second") && blind[0].matches("<iframe").count() == 1);
    let first = usize::from(blind[0].find("first first") > blind[0].find("second&lt;"));
    let frame = visitor.send("GET", &format!("/frame?{id}&at={first}-0-0"), "");
    assert!(frame.head.contains("sandbox allow-scripts; default-src 'none'") && !frame.body.contains("```"));

    visitor.refuses("/vote", &format!("{id}&0-0-0=11&1-0-0=3"), "from 1 to 10");
    visitor.refuses("/vote", &format!("{id}&0-0-0=3"), "from 1 to 10");
    visitor.post("/vote", &format!("{id}&{first}-0-0=9&{}-0-0=4", 1 - first));
    visitor.refuses("/vote", &format!("{id}&0-0-0=1&1-0-0=1"), "its vote is closed");
    assert!(visitor.get(&format!("/bout?{id}")).contains("won, 90% to 40%"));

    drop(visitor);
    let visitor = Visitor::of(&sandbox);
    let export = visitor.json("/export");
    let side = &export["rounds"][0]["sides"][first];
    assert!(side["contender"]["variant_key"] == "alpha" && side["vote"]["grade"] == 9, "{side}");
    assert_eq!(export["standings"]["ratings"]["players"][0]["name"], "alpha+thinking=on");
    assert!(visitor.get("").contains(" leads ") && !export.to_string().contains(&mocks[0].root()));

    for line in ["results --load", "results", "sweep list"] {
        assert_eq!(sandbox.run(&words(&format!("{line} --json"))).json(), json!([]), "{line}");
    }
    for line in ["coverage --json", "changes --json", "export --format json --load --history --out -"] {
        assert!(!sandbox.run(&words(line)).stdout.contains("arena"), "{line}");
    }
    visitor.post("/delete", &id);
    assert_eq!(visitor.json("/export")["rounds"], json!([]));
}

#[test]
fn a_cost_is_shown_before_it_is_spent_and_a_failed_side_keeps_its_name() {
    let (sandbox, mocks) = with_endpoints(
        saying("fine", "", 0),
        Behavior::replying(|_| Said::refusing(400, "omega is out of order")),
    );
    sandbox.write("home/prices.yaml", "alpha: {input: 0, output: 1000}\n");
    let (visitor, form) = (Visitor::of(&sandbox), format!("{PAIR}&preset=easy-counter&gen=2000"));
    visitor.refuses("/start", "variant0=alpha&variant1=nobody&prompt=Hi", "no variant `nobody`");
    visitor.refuses("/start", &format!("{PAIR}&prompt=+"), "type a prompt");
    visitor.refuses("/start", &format!("{form}&machine0=away&machine1=away"), "is not online");
    let (before, asking) = (mocks[0].requests().len(), visitor.send("POST", "/start", &form));
    assert!(
        asking.body.contains("alpha costs about $2.00") && mocks[0].requests().len() == before,
        "{asking:?}"
    );

    let id = visitor.start(&format!("{form}&agreed=yes"));
    visitor.await_end(&id);
    let blind = visitor.get(&format!("/bout?{id}")) + &visitor.get("/export");
    assert!(blind.contains("No whole answer") && !blind.contains("omega") && !blind.contains('$'), "{blind}");
    visitor.refuses("/vote", &id, "only a whole answer");
    visitor.post("/reveal", &id);
    assert!(visitor.get(&format!("/bout?{id}")).contains("omega is out of order"));
}

#[test]
fn a_schedule_is_built_run_restarted_and_reviewed() {
    let is_broken = Arc::new(AtomicBool::new(true));
    let breaks = is_broken.clone();
    let fickle = Behavior::replying(move |asked| {
        if asked.contains("traffic light") && breaks.load(Relaxed) {
            Said::refusing(400, "not today")
        } else {
            "word ".repeat(60).into()
        }
    });
    let (sandbox, _mocks) =
        with_endpoints(Behavior::default(), Behavior { per_token: Duration::from_millis(10), ..fickle });
    let visitor = Visitor::of(&sandbox);
    assert_eq!(visitor.get("/schedule").matches("name=\"slots\"").count(), 8);
    visitor.refuses("/schedule", "name=Standard&tasks=&slots=1&times=1", "built-in");
    visitor.refuses("/schedule", "name=big&tasks=&slots=256&times=3", "at most 512");
    visitor.refuses("/schedule", "name=odd&tasks=easy-countr&slots=1&times=1", "did you mean `easy-counter`");
    visitor.refuses("/schedule", "name=none", "has no");
    visitor.post("/schedule", "name=%3Ci%3Emine&tasks=easy&slots=3&times=1&tasks=boss-cube&slots=1&times=2");
    assert!(visitor.get("/batches").contains("&lt;i&gt;mine"));

    let id = visitor.start("variant0=omega&schedule=%3Ci%3Emine");
    visitor.await_end(&id);
    let batches = || visitor.json(&format!("/export?{id}"))["schedule_runs"][0]["batches"].clone();
    let first = batches();
    assert!(first[0]["slots"][1]["error"].to_string().contains("not today"), "{first}");
    assert_eq!(first[2]["slots"][0]["item"], "boss-cube");

    is_broken.store(false, Relaxed);
    visitor.post("/again", &format!("{id}&at=0-0-1"));
    visitor.await_end(&id);
    let second = batches();
    assert!(second[0]["slots"][1]["error"].is_null() && second[0]["slots"][1]["was_restarted"] == true);
    assert_eq!(second[0]["figures"], first[0]["figures"]);

    let checks: String =
        (0..7).map(|check| format!("&0-0-0-{check}={}", ["pass", "fail"][check / 5])).collect();
    assert!(visitor.post("/vote", &format!("{id}&at=0-0-0{checks}")).ends_with("at=1-0-1"));
    let page = visitor.get(&format!("/bout?{id}&show=rated&sort=score"));
    assert!(page.contains("5 of 7") && page.contains("leave out 1 restarted slot"), "{page}");
    assert_eq!(between(&page, "id=\"review\"", "</section>").matches("answer?").count(), 1);
    visitor.post("/unschedule", "saved=%3Ci%3Emine");
    visitor.refuses("/start", "variant0=omega&schedule=%3Ci%3Emine", "no schedule");
}

#[test]
fn a_stopped_run_resumes_at_its_unfinished_batches() {
    let (sandbox, _mocks) = with_endpoints(Behavior::default(), saying(&"word ".repeat(50), "", 30));
    let visitor = Visitor::of(&sandbox);
    visitor.post("/schedule", "name=four&tasks=easy&slots=2&times=4");
    let id = visitor.start("variant0=omega&schedule=four");
    let page = || visitor.get(&format!("/bout?{id}"));
    wait_for("the first batch", || (!page().contains("0 of 4 batches")).then_some(()));
    visitor.post("/stop", &id);
    let figures = || visitor.json("/export")["schedule_runs"][0]["batches"][0]["figures"].clone();
    let before = figures();
    assert!(page().contains("it was stopped") && before.is_object());
    visitor.post("/again", &id);
    visitor.await_end(&id);
    assert!(page().contains("4 of 4 batches") && figures() == before);
}

#[test]
fn a_round_runs_on_the_fleet_and_leaves_no_summary() {
    let fleet = Fleet::start(&["alpha", "omega"]);
    let _members = ["left", "right"].map(|name| fleet.join(name, ""));
    let visitor = Visitor::of(&fleet.home);
    let id = visitor.start(&format!("{PAIR}&prompt=Hello&gen=40&agreed=yes"));
    visitor.await_end(&id);
    visitor.post("/vote", &format!("{id}&0-0-0=5&1-0-0=5"));
    let export = visitor.json("/export");
    let mut machines = [0, 1].map(|side| export["rounds"][0]["sides"][side]["contender"]["machine"].as_str());
    machines.sort();
    assert_eq!(machines, [Some("left"), Some("right")], "{export}");
    assert!(visitor.get("").contains("is level with") && !fleet.home.path("home/summaries").exists());

    let site = fleet.home.path("site");
    let run = fleet.home.run(&words(&format!("export --format site --with-arena --out {}", site.display())));
    let read = |name| std::fs::read_to_string(site.join(name)).unwrap_or_else(|_| panic!("{}", run.stderr));
    let text = read("data/arena.json");
    assert!(
        text.contains("Hello") && text.contains("alpha") && read("data/files.json").contains("arena.json")
    );
    for private in ["machine", "error", "figures", "left", "right"] {
        assert!(!text.contains(&format!("\"{private}\"")), "{text}");
    }
}

#[test]
fn the_fleet_page_does_not_tell_whose_a_blind_side_is() {
    let fleet = Fleet::start(&["alpha", "omega-slow"]);
    let _members = ["left", "right"].map(|name| fleet.join(name, ""));
    let visitor = Visitor::of(&fleet.home);
    let sides = "variant0=alpha&machine0=left&variant1=omega-slow&machine1=right";
    let id = visitor.start(&format!("{sides}&prompt=Hello&gen=4000&agreed=yes"));
    let machines = || fleet.home.rows("fleet list");
    wait_for("a side to stream", || visitor.get(&format!("/live?{id}")).contains("Answering").then_some(()));
    for machine in machines().as_array().unwrap() {
        let shown = json!([machine["state"], machine["detail"], machine["job"]]);
        assert_eq!(shown, json!(["busy", "a blind arena round", null]));
    }
    visitor.post("/reveal", &id);
    assert!(!machines().to_string().contains("blind"));
}

#[test]
#[ignore = "needs Chromium and `npm ci` in controller/web/browser, and downloads a model and Ollama"]
fn the_arena_works_in_chromium() {
    let (mut node, real) = (Command::new("node"), crate::real::stocked());
    node.env("REAL_HOME", real.path("home"));
    node.args(["--test", "arena.test.js"]).env("LLMFLEET", env!("CARGO_BIN_EXE_llmfleet"));
    node.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("controller/web/browser"));
    Outcome::from(node.output().unwrap()).expect(0);
}
