//! `models list`, `check`, `pull` and `add`, against a hub on loopback.

use crate::support::{Outcome, Sandbox};
use llmfleet_artifacts::gguf::TinyGguf;
use llmfleet_common::Sha256;
use serde_json::{Value, json};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// A sandbox whose hub has `lab/Tiny-GGUF` and `lab/Maker`, and is in trouble over `lab/Down-GGUF`.
struct Lab {
    sandbox: Sandbox,
    hub: String,
}

impl Lab {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || listener.incoming().flatten().for_each(serve));
        Self { sandbox: Sandbox::new(), hub }
    }

    fn models(&self, args: &str) -> Outcome {
        let args: Vec<&str> = ["models"].into_iter().chain(args.split(' ')).collect();
        self.sandbox.command(&args).env("HF_ENDPOINT", &self.hub).output().unwrap().into()
    }

    fn row(&self, key: &str) -> Value {
        let rows = self.models("list --json").expect(0).json();
        rows.as_array()
            .unwrap()
            .iter()
            .find(|row| row["key"] == key)
            .unwrap_or_else(|| panic!("no {key}"))
            .clone()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.path(name)).unwrap()
    }
}

fn tiny() -> Vec<u8> {
    TinyGguf::default().bytes()
}

fn serve(mut stream: TcpStream) {
    let head: Vec<String> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let file = |name: &str, bytes: usize| json!({"type": "file", "path": name, "lfs": {"oid": Sha256::of(tiny()), "size": bytes}});
    let body = |value: Value| (200, value.to_string().into_bytes());
    let (size, config) = (tiny().len(), json!({"model_type": "llama"}));
    let (status, mut content) = match path {
        _ if path.contains("Down-GGUF") => (503, Vec::new()),
        _ if !path.contains("lab/Tiny-GGUF/")
            && !path.contains("lab/Maker/")
            && path != "/files/Far-Q4_0.gguf" =>
        {
            (404, Vec::new())
        }
        _ if path.ends_with("/revision/main") || path.ends_with(COMMIT) => body(json!({"sha": COMMIT})),
        _ if path.contains("Maker/tree/") => {
            body(json!([file("model.safetensors", 9), file("config.json", config.to_string().len())]))
        }
        _ if path.ends_with("/config.json") => body(config),
        _ if path.contains("/tree/") => body(json!([
            file("Tiny-Q4_K_M.gguf", size),
            file("Tiny-Q8_0.gguf", size),
            file("Tiny-F16.gguf", 3_000_000_000),
            file("mmproj-Q8_0.gguf", size),
        ])),
        _ => (200, tiny()),
    };
    let range =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("range: bytes=").map(String::from));
    let mut status = format!("{status} X");
    if let Some((first, last)) =
        range.as_ref().filter(|_| !content.is_empty()).and_then(|range| range.split_once('-'))
    {
        let whole = if path.contains("F16") { 3_000_000_000 } else { content.len() };
        let (first, last) =
            (first.parse::<usize>().unwrap(), last.parse().unwrap_or(usize::MAX).min(whole - 1));
        content.resize(last + 1, 0);
        content.drain(..first);
        status = format!("206 X\r\ncontent-range: bytes {first}-{last}/{whole}");
    }
    let head = format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", content.len());
    // The client hangs up once it has read a header.
    let _ = stream.write_all(&[head.into_bytes(), content].concat());
}

#[test]
fn a_new_home_lists_the_catalogue_in_80_columns() {
    let lab = Lab::new();
    let row = lab.row("smollm2-135m-q8_0");
    assert_eq!([&row["catalogue"], &row["present"], &row["fits"]], [true, false, true]);
    let table = lab.models("list").expect(0).stdout;
    assert!(table.contains("\ngpt-oss-120b\n  gpt-oss-120b-q4_k_m ") && table.contains("Next:"), "{table}");
    assert!(table.lines().all(|line| line.chars().count() <= 80), "{table}");
    assert!(lab.models("pull").expect(2).stderr.contains("name a key"));
}

#[test]
#[cfg(target_os = "linux")]
fn mlx_is_measured_on_linux_only_when_it_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .write("models/registry.yaml", "models: [{id: m, variants: [{key: on-mlx, fmt: mlx, path: ./m}]}]");
    sandbox.write("models/m/config.json", r#"{"model_type": "llama"}"#);
    sandbox.write("models/m/model.safetensors", "");
    let cell = |flags| sandbox.rows(&format!("coverage --model m --prompt 96 --gen 12 {flags}"))[0].clone();
    assert!(cell("")["reason"].as_str().unwrap().contains("`--runtime mlx`"));
    let statuses = ["", "--runtime mlx", "--variant on-mlx"].map(|flags| cell(flags)["status"].clone());
    assert_eq!(statuses, ["unsupported", "missing", "missing"]);
    let swept = sandbox.run(&["sweep", "--model", "m", "--yes", "--json"]).json();
    assert_eq!(swept[0]["status"], "unsupported", "{swept}");
}

#[test]
fn list_shows_a_file_s_size_and_what_cannot_fit() {
    let lab = Lab::new();
    lab.sandbox.write("models/a.gguf", tiny());
    lab.sandbox.write(
        "models/registry.yaml",
        "models: [{id: m, variants: [{key: a, path: a.gguf}, {key: vast, path: b.gguf, approx_size_gb: 900000},
          {key: hosted, endpoint: {url: 'https://host.example'}}]}]",
    );
    let facts = |key| ["size_bytes", "present", "fits"].map(|field| lab.row(key)[field].clone());
    assert_eq!(facts("a"), [json!(tiny().len()), json!(true), json!(true)]);
    assert_eq!(facts("vast")[1..], [false, false]);
    assert_eq!(facts("hosted"), [Value::Null, Value::Null, Value::Null]);
    assert!(lab.models("check").expect(0).stderr.contains("`vast` names"));
}

#[test]
fn check_names_the_line_of_a_wrong_registry_or_plan() {
    let lab = Lab::new();
    lab.sandbox
        .write("bad.yaml", "models:\n  - id: m\n    variants:\n      - {key: a, fmt: ggfu, path: /a}\n");
    let refused = lab.models("check --registry bad.yaml --json").expect(2);
    assert!(refused.stderr.contains("bad.yaml:4:") && refused.stderr.contains("did you mean `gguf`?"));
    assert_eq!(refused.json()["errors"][0]["line"], 4);
    lab.sandbox.write("night.yaml", "name: night\nmodels: gtp-oss-20b\n");
    assert!(lab.models("check night.yaml").expect(2).stderr.contains("night.yaml:2:9: unknown model"));
    assert!(lab.models("check").expect(0).stdout.contains("is valid"));
}

#[test]
fn a_repository_is_pinned_to_its_commit_and_then_pulled() {
    let lab = Lab::new();
    assert_eq!(lab.models("add lab/Tiny-GGUF --json").expect(0).json()[0]["key"], "tiny-q4_k_m");
    let pasted = format!("add {}/lab/Tiny-GGUF/blob/main/Tiny-Q8_0.gguf", lab.hub);
    assert!(lab.models(&pasted).expect(0).stdout.contains("Added tiny-q8_0"));
    let registry = lab.read("home/registry.yaml");
    assert!(
        registry.starts_with(llmfleet_registry::BUILT_IN_REGISTRY)
            && registry.ends_with(&format!("\"{COMMIT}\"\n"))
    );
    assert!(lab.models("add lab/Tiny-GGUF:q8_0").expect(0).stdout.contains("already"));
    assert_eq!(lab.read("home/registry.yaml"), registry);

    assert_eq!(lab.row("tiny-q8_0")["present"], false);
    let pulled = lab.models("pull --json").expect(0).json();
    assert_eq!(pulled.as_array().unwrap().len(), 2);
    assert_eq!(fs::read(pulled[1]["files"][0].as_str().unwrap()).unwrap(), tiny());
    assert_eq!(lab.row("tiny-q8_0")["present"], true);
}

#[test]
fn a_large_download_states_its_size_and_needs_a_yes() {
    let lab = Lab::new();
    lab.models("add lab/Tiny-GGUF --quant f16").expect(0);
    let refused = lab.models("pull tiny-f16").expect(2).stderr;
    assert!(refused.contains("3.0 GB") && refused.contains("--yes"), "{refused}");
    assert!(lab.models("pull tiny-f61").expect(2).stderr.contains("did you mean `tiny-f16`?"));
}

#[test]
fn one_failed_pull_leaves_the_others_to_finish() {
    let lab = Lab::new();
    lab.sandbox.write(
        "models/registry.yaml",
        "models: [{id: m, variants: [{key: gone, download: {repo: lab/Gone}}, {key: ok, quant: Q8_0, download: {repo: lab/Tiny-GGUF}}]}]",
    );
    let pulled = lab.models("pull --json").expect(1).json();
    assert!(pulled[0]["error"].as_str().unwrap().contains("does not exist"));
    assert_eq!(pulled[1]["sha256"], Sha256::of(tiny()).as_str());
}

#[test]
fn a_wrong_source_is_refused_and_nothing_is_written() {
    let lab = Lab::new();
    lab.sandbox.write("page.gguf", "<html>not found</html>");
    for (args, cause) in [
        ("lab/Tiny-GGUF:Q8_1", "did you mean `lab/Tiny-GGUF:Q8_0`?"),
        ("lab/Gone-GGUF", "does not exist"),
        ("lab/Tiny-GGUF --key smollm2-135m-f16", "is taken"),
        ("gpt-oss-20b --quant Q2_K", "its source, unsloth/gpt-oss-20b-GGUF"),
        ("absent.gguf", "there is no file"),
        ("page.gguf", "GGUF"),
        ("--url https://host.example/v1", "--model"),
        ("--url https://me:SECRET@host.example --model m", "password"),
        ("--url https://host.example --model m --key-env sk-SECRET", "never the key"),
    ] {
        let refused = lab.models(&format!("add {args}")).expect(2).stderr;
        assert!(refused.contains(cause) && !refused.contains("SECRET"), "{args}: {refused}");
    }
    assert!(!lab.sandbox.path("home/registry.yaml").exists());
}

#[test]
fn every_kind_of_source_becomes_an_entry() {
    let lab = Lab::new();
    let hash = Sha256::of(tiny());
    let layer = json!({"mediaType": "application/vnd.ollama.image.model", "digest": format!("sha256:{hash}"), "size": tiny().len()});
    lab.sandbox.write(
        "user/.ollama/models/manifests/registry.ollama.ai/library/tiny/1b",
        json!({"layers": [layer]}).to_string(),
    );
    lab.sandbox.write(&format!("user/.ollama/models/blobs/sha256-{hash}"), tiny());
    let file = lab.sandbox.write("weights/mine.gguf", tiny()).canonicalize().unwrap();
    for (args, key, source) in [
        ("weights/../weights/mine.gguf", "mine-q8_0", "file"),
        ("tiny:1b", "tiny-1b-q8_0", "ollama"),
        (&format!("{}/files/Far-Q4_0.gguf", Lab::new().hub), "far-q4_0", "url"),
        ("lab/Maker:Q6_K", "maker-q6_k", "build"),
        ("--url https://host.example --model lab/Big:free --key-env LAB_KEY", "big-free-api", "endpoint"),
        ("--url https://other.example --model lab/Big:free", "big-free-api-2", "endpoint"),
        ("gpt-oss-20b", "gpt-oss-20b-q4_k_m", "hub"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct:F16", "smollm2-135m-f16", "build"),
    ] {
        lab.models(&format!("add {args}")).expect(0);
        let row = lab.row(key);
        assert_eq!((&row["source"], &row["catalogue"]), (&json!(source), &json!(false)), "{args}");
    }
    assert_eq!(lab.row("mine-q8_0")["location"], file.to_str().unwrap());
    assert_eq!(lab.row("smollm2-135m-q8_0")["catalogue"], true);
}

#[test]
fn a_hub_in_trouble_gives_an_unpinned_entry_and_says_so() {
    let lab = Lab::new();
    assert!(lab.models("add lab/Down-GGUF:Q5_0").expect(0).stderr.contains("not checked or pinned"));
    assert!(lab.models("check").expect(0).stderr.contains("`down-q5_0` has no `revision`"));
}

#[test]
fn commands_at_once_all_add_and_the_file_keeps_its_link_mode_and_comments() {
    let lab = Lab::new();
    let real = lab.sandbox.write("dotfiles/lab.yaml", "# mine\nmodels: []\n");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&real, lab.sandbox.path("link.yaml")).unwrap();
    let start = |number: u32| {
        let model = format!("m{number}");
        let args =
            ["models", "add", "--registry", "link.yaml", "--url", "https://host.example", "--model", &model];
        lab.sandbox.command(&args).stdout(Stdio::null()).spawn().unwrap()
    };
    for mut command in (0..8).map(start).collect::<Vec<_>>() {
        assert!(command.wait().unwrap().success());
    }
    assert_eq!(lab.models("check --registry link.yaml --json").expect(0).json()["variants"], 8);
    assert!(
        lab.read("dotfiles/lab.yaml").starts_with("# mine\n") && lab.sandbox.path("link.yaml").is_symlink()
    );
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(lab.sandbox.path("dotfiles")).unwrap().count(), 1);
}

/// A machine that describes the runtime `own`, with one small GGUF variant and one endpoint that it hosts.
fn lab_with_own_runtime() -> Lab {
    let lab = Lab::new();
    let own = "{command: [/bin/sh, '{model}', '{port}', '{batch}'], formats: [gguf]}";
    lab.sandbox
        .write("home/agent.yaml", format!("local_endpoints: ['{}']\nruntimes:\n  own: {own}\n", lab.hub));
    lab.sandbox.write("tiny.gguf", tiny());
    lab.models("add ./tiny.gguf --key tiny").expect(0);
    lab.models(&format!("add --url {}/v1 --model m --key hosted", lab.hub)).expect(0);
    lab
}

#[test]
fn a_plan_may_name_a_runtime_that_the_machine_describes() {
    let Lab { sandbox, .. } = lab_with_own_runtime();
    let plan =
        "variants: tiny\nruntimes: Own\nspeed: {prompt: 32, gen: 8}\nsettings: [{batch: 64}, {threads: 2}]";
    sandbox.write("plan.yaml", plan);
    let planned = sandbox.run(&["sweep", "plan.yaml", "--dry-run", "--json"]).expect(0).json();
    assert_eq!(planned["to_measure"], 1, "{planned}");
    assert!(planned["cells"].to_string().contains("own cannot run with threads=2"), "{planned}");

    let misspelt = sandbox.run(&["sweep", "--variant", "tiny", "--runtime", "onw", "--dry-run"]).expect(2);
    assert!(misspelt.stderr.contains("did you mean `own`?"), "{}", misspelt.stderr);
}

#[test]
fn an_endpoint_that_the_machine_hosts_is_planned_on_its_profile() {
    let Lab { sandbox, .. } = lab_with_own_runtime();
    let cell = |key| {
        sandbox.run(&["sweep", "--variant", key, "--dry-run", "--json"]).expect(0).json()["cells"][0].clone()
    };
    let (profile, hosted) = (cell("tiny")["profile"].clone(), cell("hosted"));
    assert_eq!((&hosted["profile"], &hosted["status"]), (&profile, &json!("missing")));
    sandbox.write("home/agent.yaml", "");
    assert_ne!(cell("hosted")["profile"], profile);
}
