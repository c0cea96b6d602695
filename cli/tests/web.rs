//! The dashboard's login and buttons, and what the site and the report give away.

use crate::rig::{Fleet, Running, SMALL, wait_for};
use crate::support::Sandbox;
use llmfleet_mock::{Behavior, MockEndpoint};
use serde_json::json;
use std::io::{Read, Write};
use std::path::Path;

const HOSTILE_NAME: &str = "<img src=x onerror=alert(1)>";
const HOSTILE_ANSWER: &str = "</pre><script>alert(2)</script> PRIVATE-ANSWER";

struct Dashboard {
    process: Running,
    host: String,
    login: String,
    folder: String,
    cookie: String,
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let rest = text.split_once(start).unwrap_or_else(|| panic!("no `{start}` in {text}")).1;
    rest.split_once(end).unwrap().0
}

impl Dashboard {
    fn open(sandbox: &Sandbox) -> Self {
        let process = sandbox.start("dashboard --json");
        let printed =
            wait_for("the login link", || Some(process.printed()).filter(|text| text.contains('}')));
        let (host, login) = (between(&printed, "http://", "/").into(), between(&printed, "/login", "\""));
        let (login, folder, cookie) = (format!("/login{login}"), String::new(), String::new());
        let dashboard = Self { process, host, login, folder, cookie };
        let answer = dashboard.send(&format!("GET {}", dashboard.login), &dashboard.host, "", "");
        assert!(answer.contains("; HttpOnly; SameSite=Strict"), "{answer}");
        let cookie = format!("Cookie: {}\r\n", between(&answer, "set-cookie: ", ";"));
        Self { folder: between(&answer, "Path=", ";").into(), cookie, ..dashboard }
    }

    fn send(&self, request: &str, host: &str, headers: &str, form: &str) -> String {
        let (mut stream, mut answer) = (std::net::TcpStream::connect(&self.host).unwrap(), String::new());
        let body = format!(
            "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}\r\n\r\n{form}",
            form.len()
        );
        let request = format!("{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{headers}{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn get(&self, page: &str) -> String {
        self.send(&format!("GET {}{page}", self.folder), &self.host, &self.cookie, "")
    }

    fn post(&self, action: &str, form: &str) -> String {
        let headers = format!("{}Origin: http://{}\r\n", self.cookie, self.host);
        self.send(&format!("POST {}{action}", self.folder), &self.host, &headers, form)
    }

    fn wait_for(&self, page: &str, text: &str) -> String {
        wait_for(text, || Some(self.get(page)).filter(|page| page.contains(text)))
    }
}

fn status(answer: &str) -> &str {
    &answer[9..12]
}

#[test]
fn only_the_browser_that_logged_in_reads_or_drives_it() {
    let sandbox = Sandbox::new();
    let dashboard = Dashboard::open(&sandbox);
    let Dashboard { host, login, folder, cookie, .. } = &dashboard;
    let page = dashboard.get("index.html");
    assert!(page.contains("llmfleet sweep quick") && page.contains("default-src 'none'"), "{page}");

    let (read, drive) = (format!("GET {folder}index.html"), format!("POST {folder}start"));
    let refusals = [
        (&*format!("GET {login}"), &**host, String::new(), "401"),
        ("GET /", host, String::new(), "401"),
        (&read, host, "Cookie: llmfleet=guess\r\n".into(), "401"),
        (&read, "rebound.example", cookie.clone(), "403"),
        (&read, host, format!("{cookie}Sec-Fetch-Site: same-site\r\n"), "403"),
        (&drive, host, cookie.clone(), "403"),
        (&drive, host, format!("{cookie}Origin: http://127.0.0.1:1\r\n"), "403"),
        (&drive, host, format!("{cookie}Origin: null\r\n"), "403"),
    ];
    for (request, host, headers, expected) in refusals {
        let answer = dashboard.send(request, host, &headers, "");
        assert_eq!((status(&answer), answer.contains(folder)), (expected, false), "{request} {headers}");
    }
    let next = format!("GET /login{}", between(&dashboard.process.log(), "/login", "\n"));
    assert_eq!(status(&dashboard.send(&next, host, "", "")), "200");
    for form in ["plan=night.yaml", "suite=--help", "variant=nothing", "home=elsewhere"] {
        assert_eq!(status(&dashboard.post("start", form)), "400", "{form}");
    }
    for page in ["nothing.html", "result.html?id=7", "model.html", "machine.html?machine=x", "sweep.html"] {
        assert_eq!(status(&dashboard.get(page)), "404", "{page}");
    }
}

#[test]
fn it_starts_a_sweep_without_a_fleet() {
    let (sandbox, endpoint) = (Sandbox::new(), MockEndpoint::start(Behavior::replying(|_| "4".to_owned())));
    sandbox.ok(&format!("models add --url {} --model mock --key mock", endpoint.url()));
    let dashboard = Dashboard::open(&sandbox);
    assert!(dashboard.get("coverage.html").contains("<code>llmfleet sweep --variant mock</code>"));
    assert_eq!(status(&dashboard.post("start", "plan=&variant=mock&suite=smoke")), "303");
    assert!(dashboard.wait_for("fleet.html", "finished").contains("--variant=mock --suite=smoke"));
    assert!(dashboard.get("quality.csv").contains("mock,mock"));
    dashboard.process.signal("TERM");
    dashboard.process.finish().expect(0);
}

#[test]
fn it_yields_to_a_fleet_whose_sweeps_it_cancels_and_which_publishes() {
    let mut fleet = Fleet::stopped(Sandbox::with_models(&["tiny-a", "tiny-slow"]));
    let dashboard = Dashboard::open(&fleet.home);
    fleet.start_controller("");
    let _member = fleet.join("secret-host", "");
    let machine = between(&dashboard.get("fleet.html"), "name=\"id\" value=\"", "\"").to_owned();
    dashboard.post("drain", &format!("id={machine}"));
    fleet.wait_until("secret-host", &["drained"]);
    dashboard.post("resume", &format!("id={machine}"));
    let long = format!("sweep {SMALL} --variant tiny-slow --runs 1000 --detach");
    let sweep = fleet.home.rows(&long)["id"].as_str().unwrap().to_owned();
    dashboard.wait_for("fleet.html", "<strong>secret-host</strong>");
    dashboard.post("cancel", &format!("id={sweep}"));
    assert!(dashboard.get(&format!("sweep.html?id={sweep}")).contains("cancelled"));

    let plan = "variants: tiny-a\nruntimes: llama.cpp\nspeed: {prompt: 64, gen: 48}\npublish: {site: public, html: out.html}\n";
    fleet.home.write("plans/night.yaml", plan);
    fleet.home.ok("sweep plans/night.yaml");
    let unattended = fleet.home.path("home/published/night");
    wait_for("the controller's copy", || unattended.join("report.html").exists().then_some(()));
    assert!(dashboard.get("speed.html").contains("secret-host"));
    for folder in [fleet.home.path("plans"), unattended] {
        let text = all_text(&folder);
        assert!(text.contains("tiny-a") && text.contains("속도") && !text.contains("secret-host"));
    }
}

/// Paths and contents.
fn all_text(folder: &Path) -> String {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|one| one.file_type().is_file());
    let text =
        |path: &Path| format!("{:?}{}", path.strip_prefix(folder), std::fs::read_to_string(path).unwrap());
    files.map(|file| text(file.path())).collect()
}

/// A local model that works and one that crashes, endpoints that talk and judge, and one that is away.
fn hostile_home() -> (Sandbox, String) {
    let sandbox = Sandbox::with_models(&["tiny-a", "tiny-crash"]);
    let config = std::fs::read_to_string(sandbox.path("home/agent.yaml")).unwrap();
    sandbox.write("home/agent.yaml", format!("name: secret-host\n{config}"));
    sandbox.run(&crate::rig::words(&format!("sweep {SMALL}")));
    sandbox.run(&crate::rig::words(&format!("sweep {SMALL} --rerun")));
    let endpoint =
        MockEndpoint::start(Behavior::replying(|asked| match asked.last().starts_with("PRIVATE") {
            true => HOSTILE_ANSWER.to_owned(),
            false => json!({"rationale": HOSTILE_ANSWER, "score": 4}).to_string(),
        }));
    let url = endpoint.url();
    for (model, key) in [(HOSTILE_NAME, "one"), ("/srv/secret-user/m.gguf", "two"), ("judge", "judge")] {
        sandbox.run(&["models", "add", "--url", &url, "--model", model, "--key", key]).expect(0);
    }
    let item = |n| json!({"id": format!("{HOSTILE_NAME}{n}"), "prompt": format!("PRIVATE-PROMPT {n}"), "check": "rubric", "category": format!("{HOSTILE_NAME}{}", n % 2)});
    sandbox.write("own.jsonl", (0..4).map(|n| format!("{}\n", item(n))).collect::<String>());
    sandbox.ok("sweep --suite own.jsonl --variant one,two --judge judge --yes");
    sandbox.run(&crate::rig::words("load --variant one --concurrency 1,2 --requests 4"));
    drop(endpoint);
    (sandbox, between(&format!("{url}/"), "//", "/").into())
}

#[test]
fn what_is_published_names_nothing_private_and_has_no_dead_link() {
    let (sandbox, address) = hostile_home();
    sandbox.ok("export --format site --out out --private-answers");
    assert!(all_text(&sandbox.path("out")).contains("&lt;script&gt;alert(2)&lt;/script&gt; PRIVATE-ANSWER"));
    sandbox.ok("export --format site --out out");
    sandbox.ok("export --format html --out out/");
    let (text, own) = (all_text(&sandbox.path("out")), sandbox.path("").to_string_lossy().into_owned());
    for secret in ["secret-host", "secret-user", "PRIVATE-", "<img", &address, &own] {
        let found = text
            .find(secret)
            .map(|at| String::from_utf8_lossy(&text.as_bytes()[at.saturating_sub(200)..at + 20]));
        assert_eq!(found, None, "{secret}");
    }
    for page in ["out", "out/ko"].iter().flat_map(|folder| sandbox.path(folder).read_dir().unwrap().flatten())
    {
        let html = std::fs::read_to_string(page.path()).unwrap_or_default();
        let links = html.split(" href=\"").skip(1).filter_map(|rest| rest.split(['"', '#']).next());
        for link in links.filter(|link| !link.is_empty()) {
            assert!(page.path().with_file_name("").join(link).is_file(), "{link} in {page:?}");
        }
    }

    sandbox.write("out/CNAME", "mine");
    sandbox.ok("export --format site --out out --variant one");
    std::fs::remove_file(sandbox.path("out/report.html")).unwrap();
    assert!(!all_text(&sandbox.path("out")).contains("tiny-a") && sandbox.path("out/CNAME").exists());
    sandbox.write("out/index.html", "mine");
    sandbox.refuses("export --format site --out out", "not an unchanged export");
    sandbox.run(&crate::rig::words("export --format html --variant nothing")).expect(1);
}

#[test]
#[ignore = "needs Chromium, `npm ci` in controller/web/browser, and llm-bench's results"]
fn every_page_works_in_chromium() {
    let (sandbox, _) = hostile_home();
    let mut node = std::process::Command::new("node");
    node.args(["--test", "pages.test.js"]).env("LLMFLEET", env!("CARGO_BIN_EXE_llmfleet"));
    node.env("HOSTILE_HOME", sandbox.path("home"));
    node.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("controller/web/browser"));
    assert!(node.status().unwrap().success());
}
