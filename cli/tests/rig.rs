//! Mock models, commands in the background, and a small fleet of real processes on loopback.

use crate::support::{Outcome, Sandbox};
use llmfleet_artifacts::gguf::TinyGguf;
use serde_json::Value;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(300);
/// One scenario that the mock runtime does in a fraction of a second.
pub(crate) const SMALL: &str = "--runtime llama.cpp --prompt 64 --gen 48";

#[track_caller]
pub(crate) fn wait_for<Value>(what: &str, mut look: impl FnMut() -> Option<Value>) -> Value {
    let started = Instant::now();
    loop {
        if let Some(value) = look() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub(crate) fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// One field of each row.
pub(crate) fn column(rows: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    rows.as_array().unwrap().iter().map(|row| text(&row[field])).collect()
}

/// Prose with its line breaks undone.
pub(crate) fn unwrapped(text: &str) -> String {
    words(text).join(" ")
}

pub(crate) fn mock_runtime() -> PathBuf {
    let mock = Path::new(env!("CARGO_BIN_EXE_llmfleet")).with_file_name("examples/mock-llama-server");
    assert!(mock.exists(), "build it with `cargo build --examples`; `cargo test --workspace` does");
    mock
}

impl Sandbox {
    /// A machine whose llama.cpp is the mock.
    pub(crate) fn with_mock_runtime() -> Self {
        let sandbox = Self::new();
        let mock = mock_runtime();
        sandbox.write("home/agent.yaml", format!("runtimes:\n  llama.cpp: {{program: {mock:?}}}\n"));
        sandbox
    }

    /// Each key gets a file of its name, which tells the mock how to behave.
    pub(crate) fn with_models(keys: &[&str]) -> Self {
        let sandbox = Self::with_mock_runtime();
        let variants = keys.iter().map(|key| {
            let path = sandbox.write_model(key, key);
            format!("      - {{key: {key}, path: {path:?}}}\n")
        });
        let variants: String = variants.collect();
        sandbox.write("home/registry.yaml", format!("models:\n  - id: tiny\n    variants:\n{variants}"));
        sandbox
    }

    pub(crate) fn write_model(&self, key: &str, content: &str) -> PathBuf {
        self.write(
            &format!("weights/{key}.gguf"),
            TinyGguf::default().with_text("general.name", content).bytes(),
        )
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> Outcome {
        self.run(&words(line)).expect(0)
    }

    #[track_caller]
    pub(crate) fn rows(&self, line: &str) -> Value {
        self.ok(&format!("{line} --json")).json()
    }

    /// Exits with 2, and says `cause`.
    #[track_caller]
    pub(crate) fn refuses(&self, line: &str, cause: &str) {
        let outcome = self.run(&words(line)).expect(2);
        assert!(unwrapped(&outcome.stderr).contains(cause), "{line}: {}", outcome.stderr);
    }

    pub(crate) fn start(&self, line: &str) -> Running {
        Running::start(self.command(&words(line)))
    }

    /// The numbers of the stored runs of each result.
    pub(crate) fn units(&self) -> Vec<Vec<String>> {
        let rows = self.ok("export --format json --samples --history --out -").json();
        rows.as_array().unwrap().iter().map(|row| column(&row["samples"], "unit")).collect()
    }

    /// Processes that have a file of this sandbox on their command line, as a runtime has.
    pub(crate) fn runtimes_alive(&self) -> usize {
        let listing = Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap();
        let own = self.path("").to_string_lossy().into_owned();
        let listing = String::from_utf8_lossy(&listing.stdout).into_owned();
        listing.lines().filter(|line| line.contains(&own) && line.contains(".gguf")).count()
    }
}

/// Killed when it is dropped.
pub(crate) struct Running {
    child: Child,
    output: tempfile::TempDir,
}

impl Running {
    pub(crate) fn start(mut command: Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        Self { child: command.stdout(file("out")).stderr(file("err")).spawn().unwrap(), output }
    }

    pub(crate) fn printed(&self) -> String {
        fs::read_to_string(self.output.path().join("out")).unwrap()
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.output.path().join("err")).unwrap()
    }

    #[track_caller]
    pub(crate) fn wait_for_log(&mut self, text: &str) {
        wait_for(text, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let log = self.log();
            assert!(log.contains(text) || !has_ended, "it ended without `{text}`:\n{log}");
            log.contains(text).then_some(())
        });
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    pub(crate) fn finish(mut self) -> Outcome {
        let status = wait_for("a command's end", || self.child.try_wait().unwrap());
        Outcome { code: status.code(), stdout: self.printed(), stderr: self.log() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("--- a command's log:\n{}", self.log());
        }
    }
}

pub(crate) struct Fleet {
    pub controller: Option<Running>,
    pub address: String,
    pub metrics: String,
    pub home: Sandbox,
}

pub(crate) struct Member {
    pub agent: Option<Running>,
    pub home: Sandbox,
}

impl Fleet {
    pub(crate) fn start(keys: &[&str]) -> Self {
        let mut fleet = Self::stopped(Sandbox::with_models(keys));
        fleet.start_controller("");
        fleet
    }

    pub(crate) fn stopped(home: Sandbox) -> Self {
        Self { home, controller: None, address: "127.0.0.1:0".into(), metrics: String::new() }
    }

    /// Kills any that runs, and starts one on the same port.
    pub(crate) fn start_controller(&mut self, flags: &str) {
        self.start_controller_with(|home, line| home.command(&words(line)), flags);
    }

    pub(crate) fn start_controller_with(&mut self, command: impl Fn(&Sandbox, &str) -> Command, flags: &str) {
        self.controller = None;
        let line = format!("controller --listen {} --metrics 127.0.0.1:0 {flags}", self.address);
        let mut controller = Running::start(command(&self.home, &line));
        controller.wait_for_log("listening on");
        let between =
            |start, end| controller.log().split_once(start).unwrap().1.split_once(end).unwrap().0.to_owned();
        (self.address, self.metrics) =
            (between("listening on ", ";"), between("metrics are at http://", "/"));
        self.controller = Some(controller);
    }

    pub(crate) fn token(&self, flags: &str) -> String {
        self.home.rows(&format!("fleet invite {flags}"))["token"].as_str().unwrap().to_owned()
    }

    pub(crate) fn join(&self, name: &str, flags: &str) -> Member {
        let home = Sandbox::with_mock_runtime();
        let agent = Some(home.start(&format!("agent --join {} --name {name} {flags}", self.token(""))));
        self.wait_until(name, &["idle", "busy"]);
        Member { home, agent }
    }

    #[track_caller]
    pub(crate) fn wait_until(&self, name: &str, states: &[&str]) {
        wait_for(&format!("{name} to be {states:?}"), || {
            let machines = self.home.rows("fleet list");
            let mut all = column(&machines, "name").into_iter().zip(column(&machines, "state"));
            all.any(|(own, state)| own == name && states.contains(&state.as_str())).then_some(())
        });
    }

    pub(crate) fn get(&self, path: &str) -> String {
        use std::io::{Read, Write};
        let (mut stream, mut answer) = (std::net::TcpStream::connect(&self.metrics).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    pub(crate) fn wait_for_a_sample(&self) {
        wait_for("a sample", || (!self.get("/metrics").contains("llmfleet_samples_total 0\n")).then_some(()));
    }
}

impl Member {
    /// Kills any that runs, and starts one with no token.
    pub(crate) fn start_again(&mut self, flags: &str) {
        self.agent = None;
        self.agent = Some(self.home.start(&format!("agent {flags}")));
    }

    pub(crate) fn agent(&mut self) -> &mut Running {
        self.agent.as_mut().unwrap()
    }
}
