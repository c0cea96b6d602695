//! Runtimes described in `agent.yaml`. A script notes how it was started, and a mock answers on its port.

use crate::write_script;
use llmfleet_artifacts::Library;
use llmfleet_common::{Hardware, Home, RuntimeOffer, Settings, Shortfall};
use llmfleet_inference::{Client, Prompt, Request};
use llmfleet_mock::{Behavior, MockEndpoint};
use llmfleet_runtimes::{Capacity, Error, Runtimes, Server};
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;
use tempfile::TempDir;

/// Notes its arguments and waits.
const SERVER: &str = r#"case $1 in *version) echo 'engine 1.2.3'; exit;; esac
echo "$* visible=$CUDA_VISIBLE_DEVICES pid=$$ " > "$0.tmp"; mv "$0.tmp" "$0.started"; exec sleep 600"#;

struct Lab(TempDir);

impl Lab {
    fn new() -> Self {
        let lab = Self(tempfile::tempdir().unwrap());
        write_script(&lab.path("engine"), SERVER);
        fs::create_dir(lab.path("my {model}")).unwrap();
        fs::write(lab.path("my {model}/config.json"), r#"{"eos_token_id": [2, 7]}"#).unwrap();
        lab
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// On a machine with two cards.
    fn runtimes(&self, entry: &str) -> Runtimes {
        let home = Home::new(self.0.path());
        fs::write(home.agent_config(), format!("runtimes:\n  own: {entry}\n")).unwrap();
        let card = |name| json!({"name": name, "vendor": "nvidia", "unified": false});
        let hardware: Hardware =
            serde_json::from_value(json!({"accelerators": [card("A"), card("B")]})).unwrap();
        Runtimes::new(&home, hardware, Library::new(&home)).unwrap()
    }

    async fn offer(&self, entry: &str) -> RuntimeOffer {
        self.runtimes(entry).offers().await.pop().unwrap()
    }

    async fn load(&self, entry: &str, settings: Value) -> Result<Server, Error> {
        let mut weights = crate::local(vec![self.path("my {model}/config.json")]);
        weights.facts.context_length = Some(500);
        let capacity = Capacity { slots: 6, ..Capacity::of(384) };
        let settings: Settings = serde_json::from_value(settings).unwrap();
        self.runtimes(entry)
            .start_with_draft("own", &weights, None, &settings, capacity, &self.path("log"))
            .await
    }

    /// Also returns what the script noted.
    async fn start(&self, entry: &str, settings: Value) -> (Server, MockEndpoint, String) {
        let answer = async {
            let noted = eventually(|| fs::read_to_string(self.path("engine.started")).ok()).await;
            (
                MockEndpoint::on_port(word_after("--port ", &noted).parse().unwrap(), Behavior::default()),
                noted,
            )
        };
        let (server, (mock, noted)) =
            tokio::join!(async { self.load(entry, settings).await.unwrap() }, answer);
        (server, mock, noted)
    }
}

fn word_after<'a>(opening: &str, text: &'a str) -> &'a str {
    text.split_once(opening).unwrap().1.split(' ').next().unwrap()
}

async fn eventually<T>(look: impl Fn() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(found) = look() {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it did not happen within a minute");
}

#[tokio::test]
async fn a_described_runtime_starts_as_written_and_answers() {
    let lab = Lab::new();
    let entry = r#"{command: [./engine, "{model}", --port, "{port}", -c, "{context}", -t, "{threads}", '{"a":1}'],
        ready: health, formats: [mlx], version: [--version], request: {seed: 1}, quirks: [no_ignore_eos],
        options: {flash_attention: {true: [--fa], false: []}}, defaults: {flash_attention: true}}"#;
    let (server, mock, noted) = lab.start(entry, json!({"threads": 3})).await;
    assert!(
        noted.contains("/my {model} --port ") && noted.contains(r#"-c 500 -t 3 {"a":1} --fa "#),
        "{noted}"
    );
    let stamp = server.stamp();
    assert_eq!((stamp.version.as_deref(), stamp.device.as_str()), (Some("1.2.3"), "CPU"));
    assert_eq!(stamp.shortfalls, [Shortfall::GpuUnused { gpu: "A".into() }]);
    assert_eq!(json!(stamp.settings), json!({"flash_attention": "true", "on_gpu": "0%", "threads": "3"}));

    let request = Request { prompt: Prompt::Chat("hello".into()), max_tokens: 4 };
    let answer = Client::new(server.target()).unwrap().generate(&request).await.unwrap();
    assert_eq!(answer.timing.output_tokens, Some(4));
    let body = &mock.requests()[0].body;
    assert_eq!((&body["seed"], &body["logit_bias"]), (&json!(1), &json!({"2": -10000, "7": -10000})));
    server.stop().await;
}

#[tokio::test]
async fn a_fall_to_the_cpu_is_caught_and_reserved_memory_is_labelled() {
    let settings = || json!({"gpus": [1], "kv_type": "fp8"});
    let (fallen, _mock, noted) = Lab::new().start("{like: vllm, program: engine}", settings()).await;
    assert!(noted.contains("--tensor-parallel-size 1 ") && noted.contains("--kv-cache-dtype fp8"), "{noted}");
    assert_eq!((word_after("--max-num-seqs ", &noted), &*fallen.stamp().settings["slots"]), ("6", "6"));
    assert!(!word_after("visible=", &noted).contains(','), "{noted}");
    assert_eq!((fallen.stamp().gpu_percent(), fallen.stamp().shortfalls.len()), (Some(0), 1));

    let lab = Lab::new();
    write_script(&lab.path("engine"), &format!("echo device_config=cuda,\n{SERVER}"));
    let (server, ..) = lab.start("{like: vllm, program: engine}", settings()).await;
    let stamp = server.stamp();
    assert_eq!(
        (stamp.device.as_str(), stamp.gpu_percent(), stamp.reserves_memory()),
        ("CUDA: B", Some(100), true)
    );
    assert_eq!(stamp.shortfalls, []);
}

#[tokio::test]
async fn a_setting_that_cannot_be_honoured_is_refused() {
    let lab = Lab::new();
    for (settings, reason) in [
        (json!({"threads": 2}), "cannot run with threads=2"),
        (json!({"kv_type": "q4_0"}), "cannot run with kv_type=q4_0"),
        (json!({"gpus": [2]}), "the machine has 2 GPUs"),
    ] {
        let error = lab.load("{like: sglang, program: engine}", settings).await.err().unwrap();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn other_arguments_are_another_build_and_an_absent_program_is_a_problem() {
    let lab = Lab::new();
    let plain = lab.offer("{like: vllm, program: engine}").await;
    assert_eq!((plain.name.as_str(), &plain.problem), ("own", &None));
    assert_ne!(
        lab.offer("{like: vllm, program: engine, extra_args: [--enforce-eager]}").await.build,
        plain.build
    );
    let absent = lab.offer("{command: [llmfleet-absent, '{model}', '{port}'], formats: [gguf]}").await;
    assert!(absent.problem.unwrap().contains("put `llmfleet-absent` on PATH"));
}

/// Like a real engine, it runs the container beyond the reach of our signals, joined to it by its input alone.
#[cfg(target_os = "linux")]
const CONTAINER_ENGINE: &str = r#"case $1 in
image) echo sha256:0123456789abcdef0123;;
container) cat "$0.pid";;
run) echo "$*" > "$0.run"; while [ "$1" != 0123456789abcdef ]; do shift; done; shift
    cat | setsid sh -c 'echo $$ > "$0.pid"; exec sh "$@"' "$0" "$@";;
esac"#;

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_container_ends_when_its_client_is_killed() {
    use rustix::process::{Pid, getpgid};
    let lab = Lab::new();
    write_script(&lab.path("docker"), CONTAINER_ENGINE);
    let [engine, docker] = ["engine", "docker"].map(|name| lab.path(name).display().to_string());
    let entry = format!(
        "{{command: [{engine}, '{{model}}', --port, '{{port}}'], ready: /health, formats: [safetensors], \
         env: {{TOKEN: s3cret}}, container: {{image: 'lab/engine:v1.5', engine: {docker}}}}}"
    );
    let (server, _mock, noted) = lab.start(&entry, json!({})).await;
    let run = fs::read_to_string(lab.path("docker.run")).unwrap();
    for part in
        ["--gpus=all", "--publish=127.0.0.1:", "\"target=/model/config.json\",readonly", "--env=TOKEN "]
    {
        assert!(run.contains(part) && !run.contains("s3cret"), "{run}");
    }
    assert!(noted.starts_with("/model --port"), "{noted}");
    assert_eq!((server.stamp().version.as_deref(), server.peak_memory().host_bytes), (Some("1.5"), None));
    let inside = word_after("pid=", &noted);
    let group = getpgid(Pid::from_raw(inside.parse().unwrap())).unwrap();
    assert_eq!(server.process_group(), group.as_raw_pid().cast_unsigned());

    // As when llmfleet is killed, this only closes the pipe that the group's guard reads.
    drop(server);
    let is_running = || fs::read(format!("/proc/{inside}/cmdline")).is_ok_and(|words| !words.is_empty());
    eventually(|| (!is_running()).then_some(())).await;
}
