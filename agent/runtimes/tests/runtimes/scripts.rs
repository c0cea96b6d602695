//! Programs that are missing, old or failing. Nothing here uses the network.

use crate::{PINNED, runtimes_of, silent, write_script};
use llmfleet_common::{
    Home, LLAMA_CPP, ModelFacts, OLLAMA, Origin, ProgramOrigin, Settings, Sha256, WeightFile, Weights,
};
use llmfleet_runtimes::{Error, Runtimes};
use std::collections::BTreeSet;
use std::fs;
use tempfile::TempDir;

struct Scripted {
    folder: TempDir,
    runtimes: Runtimes,
}

impl Scripted {
    /// A `llama-server` that counts its starts, and runs `on_load` when it is given a model.
    fn new(on_load: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let runtimes = runtimes_of(
            &Home::new(folder.path()),
            "runtimes: {llama.cpp: {program: .}, ollama: {pinned: true}}",
        );
        let scripted = Self { folder, runtimes };
        scripted.rewrite(on_load);
        scripted
    }

    fn rewrite(&self, on_load: &str) {
        let script = format!(
            "echo >> \"$0.starts\"\n\
             case $1 in --version) echo 'version: 7 (abc)' >&2;; --model) {on_load};; esac\n"
        );
        write_script(&self.folder.path().join("llama-server"), &script);
    }

    fn starts(&self) -> u64 {
        self.folder.path().join("llama-server.starts").metadata().unwrap().len()
    }

    async fn start_error(&self, runtime: &str, files: &[&str]) -> Error {
        let weights = crate::local(files.iter().map(Into::into).collect());
        let log = self.folder.path().join("log");
        self.runtimes.start(runtime, &weights, &Settings::default(), 384, &log).await.err().unwrap()
    }
}

#[tokio::test]
async fn a_script_is_probed_each_time_and_its_build_changes_with_it() {
    let scripted = Scripted::new("exit 1");
    let first = scripted.runtimes.offers().await.remove(0);
    assert_eq!(
        (first.version.as_deref(), first.origin, &first.problem),
        (Some("7"), ProgramOrigin::Configured, &None)
    );
    let starts = scripted.starts();
    assert_eq!(scripted.runtimes.offers().await[0], first);
    assert!(scripted.starts() > starts);

    scripted.rewrite("exit 100");
    assert_ne!(scripted.runtimes.offers().await[0].build, first.build);
}

#[tokio::test]
async fn an_old_or_missing_program_is_a_problem_of_its_offer_alone() {
    let scripted = Scripted::new("echo 'error: invalid argument: --fit' >&2; exit 1");
    let offers = scripted.runtimes.offers().await;
    assert!(offers[0].problem.as_ref().unwrap().contains("invalid argument: --fit"), "{offers:?}");
    assert_eq!(offers[1].problem, None);

    fs::remove_file(scripted.folder.path().join("llama-server")).unwrap();
    let problem = scripted.runtimes.offers().await.remove(0).problem.unwrap();
    assert!(problem.contains("llama-server") && problem.contains("agent.yaml"), "{problem}");
}

#[tokio::test]
async fn a_killed_load_fails_at_once_with_its_log() {
    let scripted = Scripted::new(r#"echo "$*"; kill -9 $$"#);
    let error = scripted.start_error(LLAMA_CPP, &["model.gguf"]).await;
    assert!(error.is_out_of_memory(), "{error}");
    let arguments = error.failure().log_tail.unwrap();
    for expected in ["--model model.gguf", "--host 127.0.0.1", "--ctx-size 512", "--cache-ram 0", "--fit off"]
    {
        assert!(arguments.contains(expected), "{arguments}");
    }
}

#[tokio::test]
async fn a_misspelt_or_absent_runtime_says_so() {
    let scripted = Scripted::new("exit 1");
    assert!(scripted.start_error("olama", &["a"]).await.to_string().contains("did you mean `ollama`"));
    assert!(matches!(scripted.start_error(OLLAMA, &["a"]).await, Error::NotInstalled { .. }));
}

#[tokio::test]
async fn the_quantizations_of_one_model_share_their_downloads() {
    let folder = tempfile::tempdir().unwrap();
    let runtimes = runtimes_of(&Home::new(folder.path()), PINNED);
    let file = WeightFile {
        name: "model.safetensors".into(),
        bytes: 1234,
        sha256: Some(Sha256::of("model")),
        git_sha1: None,
        origin: Origin::Hub { repo: "maker/model".into(), commit: "0".repeat(40) },
    };
    let mut all = BTreeSet::new();
    for quant in ["F16", "Q8_0"] {
        let (id, files, build) = (Sha256::of(quant), vec![file.clone()], Some(quant.into()));
        let weights = Weights { id, files, build, required_sha256: None, facts: ModelFacts::default() };
        assert!(!runtimes.holds_weights(&weights));
        all.extend(runtimes.downloads(OLLAMA, &weights).await);
    }
    let both_runtimes: u64 = runtimes.offers().await[..2].iter().map(|offer| offer.download_bytes).sum();
    assert_eq!(all.iter().map(|download| download.bytes).sum::<u64>(), both_runtimes + 1234);

    // The machine's own Ollama may be too new to convert.
    let own = runtimes_of(&Home::new(folder.path()), "runtimes: {ollama: {program: /bin/sh}}");
    let (id, build) = (Sha256::of(""), Some("F16".into()));
    let weights =
        Weights { id, files: vec![file], build, required_sha256: None, facts: ModelFacts::default() };
    assert!(own.downloads(OLLAMA, &weights).await.iter().any(|download| download.id == OLLAMA));
}

#[tokio::test]
async fn a_program_that_needs_no_install_can_be_used_from_a_spawned_task() {
    let Scripted { folder: _kept, runtimes } = Scripted::new("exit 1");
    let task = tokio::spawn(async move {
        runtimes.install(LLAMA_CPP, &silent()).await.unwrap();
        runtimes.offers().await.remove(0).download_bytes
    });
    assert_eq!(task.await.unwrap(), 0);
}
