//! Real programs and real downloads.

use crate::rig::{Running, column, wait_for};
use crate::support::{Outcome, Sandbox};
use serde_json::Value;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

/// With this machine's network settings and sensors.
pub(crate) fn online(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_llmfleet"));
    command.args(args).current_dir(sandbox.path("")).env("LLMFLEET_HOME", sandbox.path("home"));
    command.env("HF_HUB_CACHE", sandbox.path("hub")).env("LLMFLEET_HOST_LOCK", sandbox.path("host.lock"));
    command
}

/// A sandbox with the runtimes and weights of the home `LLMFLEET_TEST_HOME`, so that tests do not each build
/// SmolLM2-135M.
pub(crate) fn stocked() -> Sandbox {
    static STOCKING: std::sync::Once = std::sync::Once::new();
    let sandbox = Sandbox::new();
    let Some(stock) = std::env::var_os("LLMFLEET_TEST_HOME").map(PathBuf::from) else { return sandbox };
    STOCKING.call_once(|| {
        let mut pull = online(
            &sandbox,
            &["models", "pull", "smollm2-135m-f16", "smollm2-135m-q8_0", "smollm2-135m-q4_k_m"],
        );
        Outcome::from(pull.env("LLMFLEET_HOME", &stock).output().unwrap()).expect(0);
    });
    std::fs::create_dir_all(sandbox.path("home")).unwrap();
    for folder in ["runtimes", "weights"] {
        std::os::unix::fs::symlink(stock.join(folder), sandbox.path("home").join(folder)).unwrap();
    }
    sandbox
}

#[test]
#[ignore = "downloads a model and two runtimes"]
fn quick_measures_three_quantizations_from_an_empty_home() {
    let sandbox = Sandbox::new();
    let quick = || Outcome::from(online(&sandbox, &["sweep", "quick", "--json"]).output().unwrap()).expect(0);
    let rows = quick().json();
    assert_eq!(column(&rows, "quant"), ["F16", "Q8_0", "Q4_K_M"]);
    for row in rows.as_array().unwrap() {
        assert_eq!([&row["n_prompt"], &row["n_gen"], &row["runs"]], [256, 128, 3]);
        assert!(row["pp_tps"].as_f64() > row["tg_tps"].as_f64() && row["tg_tps"].is_number(), "{row}");
    }
    let again = quick();
    assert_eq!((again.json(), again.stderr), (rows, String::new()));
}

#[test]
#[ignore = "needs the reference server in ../shared"]
fn the_reference_server_is_measured_truly() {
    measure_the_reference_server("1");
}

#[test]
#[ignore = "needs the reference server in ../shared"]
fn the_reference_server_is_measured_truly_in_chunks_of_four_tokens() {
    measure_the_reference_server("4");
}

fn measure_the_reference_server(tokens_per_chunk: &str) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command =
        Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/tools/refserver/run"));
    command.args(["--prefill-tps", "2000", "--itl-ms", "10", "--port", &port.to_string()]);
    command.args(["--tokens-per-chunk", tokens_per_chunk]);
    let _server = Running::start(command);
    wait_for("the reference server", || TcpStream::connect(("127.0.0.1", port)).ok());

    let sandbox = Sandbox::new();
    sandbox.ok(&format!("models add --url http://127.0.0.1:{port} --model reference"));
    for row in sandbox.rows("sweep --prompt 1024,2048 --gen 256 --runs 5").as_array().unwrap() {
        let error = |figure: &str, truth: f64| (row[figure].as_f64().unwrap() / truth - 1.0).abs();
        println!(
            "p{}: prefill {} and decode {} tokens a second",
            row["n_prompt"], row["pp_tps"], row["tg_tps"]
        );
        assert!(error("tg_tps", 100.0) <= 0.02 && error("pp_tps", 2000.0) <= 0.05, "{row}");
    }
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    stream.write_all(b"GET /truth HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    let truth: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_eq!(truth["cached_tokens"], 0, "{truth}");
}
