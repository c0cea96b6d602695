//! The MCP server, by plain JSON-RPC and through the official client.

use crate::rig::{SMALL, column, words};
use crate::support::{Outcome, Sandbox};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

const SDK: &str = "mcp==2.4.1";
const TOOLS: [&str; 6] = ["changes", "compare", "coverage", "predict", "recommend", "results"];

struct Session {
    server: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Session {
    fn start(sandbox: &Sandbox) -> Self {
        let mut server =
            sandbox.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut session = Self { replies: BufReader::new(server.stdout.take().unwrap()).lines(), server };
        let client = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(session.ask("initialize", &hello)["serverInfo"]["name"], "llmfleet");
        session.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        session
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: &Value) -> Value {
        self.send(&json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params}));
        let reply: Value = serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap();
        reply.get("result").unwrap_or_else(|| panic!("{reply}")).clone()
    }

    fn call(&mut self, tool: &str, arguments: &Value) -> Value {
        self.ask("tools/call", &json!({"name": tool, "arguments": arguments}))
    }

    fn end(mut self) {
        assert!(self.server.wait().unwrap().success() && self.replies.next().is_none());
    }
}

fn fill(sandbox: &Sandbox) {
    sandbox.write("sums.jsonl", r#"{"prompt": "1+1", "check": "number", "answer": 2, "max_tokens": 4}"#);
    sandbox.ok(&format!("sweep {SMALL} --runs 2"));
    sandbox.ok("sweep --suite sums.jsonl");
}

/// Each with the command that it stands for.
fn calls() -> Vec<(&'static str, Value, &'static str)> {
    vec![
        ("recommend", json!({"goal": "speed", "min_speed": 1}), "recommend --goal speed --min-speed 1"),
        ("compare", json!({"names": ["tiny"], "by": "quant"}), "compare tiny --by quant"),
        ("results", json!({"variant": ["slow"], "gen": [48]}), "results --variant slow --gen 48"),
        ("results", json!({"kind": "quality"}), "results --suite"),
        (
            "coverage",
            json!({"prompt": [64], "status": ["missing"], "max_rows": 500}),
            "coverage --prompt 64 --status missing",
        ),
        ("changes", json!({}), "changes"),
        (
            "predict",
            json!({"names": ["smollm2-360m-q8_0"], "chip": ["4090"]}),
            "predict smollm2-360m-q8_0 --chip 4090",
        ),
    ]
}

fn without_bulk(value: &Value) -> Value {
    let is_bulk = |key: &str| ["stamp", "figures", "breakdowns", "reported"].contains(&key);
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, value)| !value.is_null() && !is_bulk(key));
            kept.map(|(key, value)| (key.clone(), without_bulk(value))).collect()
        }
        Value::Array(values) => values.iter().map(without_bulk).collect(),
        other => other.clone(),
    }
}

#[track_caller]
fn assert_same(result: &Value, command: &str, sandbox: &Sandbox) {
    let (printed, given) =
        (sandbox.run(&words(&format!("{command} --json"))).json(), &result["structuredContent"]);
    assert_ne!(printed, json!([]), "{command}");
    assert_eq!(if printed.is_array() { &given["rows"] } else { given }, &without_bulk(&printed), "{result}");
}

#[test]
fn each_tool_gives_its_commands_answer_and_leaves_the_home_free() {
    let sandbox = Sandbox::with_models(&["quick", "slow"]);
    let mut session = Session::start(&sandbox);
    let tools = &session.ask("tools/list", &json!({}))["tools"];
    assert_eq!(column(tools, "name"), TOOLS);
    for tool in tools.as_array().unwrap() {
        let mut fields = tool["inputSchema"]["properties"].as_object().unwrap().values();
        assert!(fields.all(|field| field["description"].is_string()), "{tool}");
        assert_eq!(tool["annotations"]["readOnlyHint"], true);
    }
    let empty = session.call("results", &json!({}));
    assert!(empty["structuredContent"]["next"].as_str().unwrap().contains("llmfleet sweep"));
    std::fs::File::open(sandbox.path("home/controller/lock")).unwrap().try_lock().unwrap();

    fill(&sandbox);
    for (tool, arguments, command) in calls() {
        assert_same(&session.call(tool, &arguments), command, &sandbox);
    }
    let cut = &session.call("results", &json!({"max_rows": 1, "detail": true}))["structuredContent"];
    assert_eq!([&cut["total"], &cut["truncated"]["left_out"]["rows"]], [2, 1]);
    assert!(cut["rows"][0]["stamp"].is_object());
    session.end();
}

#[test]
fn bad_arguments_are_tool_errors_and_none_names_a_file_or_a_flag() {
    let sandbox = Sandbox::with_models(&["quick"]);
    let file = sandbox.write("notes", "private");
    sandbox.write("folder/one.md", "private");
    let mut session = Session::start(&sandbox);
    for (tool, arguments, cause) in [
        ("compare", json!({"names": ["quikc"]}), "did you mean `quick`"),
        ("compare", json!({"names": ["--help"]}), "unknown"),
        ("recommend", json!({"min_speed": -1}), "give a number above 0"),
        ("recommend", json!({"min_sped": 1}), "min_sped"),
        ("recommend", json!({"goal": "fame"}), "quality"),
        ("recommend", json!({"profile": "notes"}), "read no files"),
        ("results", json!({"suite": ["gsm8k, folder"]}), "read no files"),
        ("results", json!({"suite": ["gsm8k=notes"]}), "read no files"),
        ("coverage", json!({"plan": file}), "read no files"),
        ("coverage", json!({"plan": "--plan"}), "built-in plan"),
    ] {
        let result = session.call(tool, &arguments);
        let text = result["content"][0]["text"].as_str().unwrap();
        assert!(result["isError"] == true && text.contains(cause), "{arguments}: {result}");
    }
    session.end();
}

#[test]
#[ignore = "installs the official Python SDK"]
fn the_official_client_calls_each_tool() {
    let run = |command: &mut Command| Outcome::from(command.output().unwrap()).expect(0);
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mcp-client");
    let python = environment.join("bin/python");
    run(Command::new("python3").args(["-m", "venv"]).arg(&environment));
    run(Command::new(&python).args(["-m", "pip", "install", "--quiet", SDK]));

    let sandbox = Sandbox::with_models(&["quick", "slow"]);
    fill(&sandbox);
    let asked: Vec<_> = calls().into_iter().map(|(tool, arguments, _)| json!([tool, arguments])).collect();
    let mut client = Command::new(python);
    client.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/cli/tests/mcp_client.py")).current_dir(sandbox.path(""));
    client.arg(env!("CARGO_BIN_EXE_llmfleet")).arg(sandbox.path("home")).arg(json!(asked).to_string());
    let seen = run(&mut client).json();
    assert_eq!(seen["tools"], json!(TOOLS));
    for (number, (_, _, command)) in calls().into_iter().enumerate() {
        assert_same(&seen["results"][number], command, &sandbox);
    }
}
