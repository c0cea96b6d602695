//! The pinned builds and a real model.

use crate::{PINNED, runtimes_of, silent};
use llmfleet_artifacts::gguf::Header;
use llmfleet_artifacts::{Library, LocalWeights};
use llmfleet_common::{Format, Home, LLAMA_CPP, OLLAMA, Settings, Sha256, Source, Variant, Weights};
use llmfleet_inference::{Answer, Client, Prompt, Request};
use llmfleet_runtimes::{Error, Runtimes};
use std::time::Duration;
use std::{env, fs};

pub(crate) fn smollm(quant: &str) -> Variant {
    Variant {
        key: format!("smollm2-135m-{}", quant.to_lowercase()),
        model_id: "smollm2-135m".into(),
        family: "smollm".into(),
        architecture: None,
        params_total_b: None,
        params_active_b: None,
        format: Format::Gguf,
        runtime: None,
        quant: quant.into(),
        tier: "unknown".into(),
        approx_size_gb: None,
        notes: None,
        source: Source::Build {
            repo: "HuggingFaceTB/SmolLM2-135M-Instruct".into(),
            revision: Some("12fd25f77366fa6b3b4b768ec3050bf629380bac".into()),
        },
        sha256: None,
        company: None,
        launch_date: None,
        price: None,
    }
}

#[tokio::test]
#[ignore = "downloads both runtimes and a model, about 500 MB"]
async fn three_built_quantizations_serve_alike_on_both_runtimes() {
    // An agent runs all this in a task of its own.
    tokio::spawn(build_and_serve()).await.unwrap();
}

pub(crate) fn home_and_runtimes(scratch: &tempfile::TempDir) -> (Home, Runtimes) {
    // The tests may share a home, whose config each rewrites.
    static CONFIG: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = CONFIG.lock().unwrap();
    let root = env::var_os("LLMFLEET_TEST_HOME").map_or(scratch.path().to_owned(), Into::into);
    fs::create_dir_all(&root).unwrap();
    let home = Home::new(root.canonicalize().unwrap());
    let users_config = fs::read_to_string(home.agent_config());
    let runtimes = runtimes_of(&home, users_config.as_deref().unwrap_or(PINNED));
    (home, runtimes)
}

#[tokio::test]
#[ignore = "downloads Python, MLX and a model, about 400 MB"]
async fn mlx_installs_itself_forces_the_length_and_caches_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let (home, runtimes) = home_and_runtimes(&scratch);
    let build = async || runtimes.offers().await.into_iter().find(|offer| offer.name == "mlx").unwrap().build;
    let before = build().await;
    runtimes.install("mlx", &silent()).await.unwrap();
    assert_eq!(build().await, before);
    let variant = llmfleet_registry::Registry::built_in().get("smollm2-135m-mlx-bf16").unwrap().clone();
    let weights = Library::new(&home).pin(&variant).await.unwrap();
    let local = runtimes.prepare_weights(&weights, &silent()).await.unwrap();
    let log = home.logs().join("mlx.log");
    let server = runtimes.start("mlx", &local, &Settings::default(), 128, &log).await.unwrap();
    // 134,515,008 weights at two bytes each, and 23,040 bytes of cache a token.
    assert_eq!(server.bytes_per_token(100), Some(269_030_016 + 2_304_000));
    let client = Client::new(server.target()).unwrap();
    let request = Request { prompt: Prompt::Chat("What is the capital of France?".into()), max_tokens: 12 };
    for _ in 0..2 {
        let Answer { text, timing, .. } = client.generate(&request).await.unwrap();
        assert!(text.contains("Paris"), "{text}");
        assert_eq!((timing.output_tokens, timing.cached_tokens.unwrap_or(0)), (Some(12), 0));
    }
    server.stop().await;

    let broken = crate::local(vec![scratch.path().join("config.json")]);
    fs::write(&broken.files[0], "{}").unwrap();
    let error = runtimes.start("mlx", &broken, &Settings::default(), 128, &log).await.err().unwrap();
    assert!(error.to_string().contains("safetensors"), "{error}");
}

async fn a_draft_reports_what_was_accepted(
    runtimes: &Runtimes,
    model: &LocalWeights,
    draft: &LocalWeights,
    home: &Home,
) {
    let settings =
        Settings { draft: Some("draft".into()), threads: Some(1), batch: Some(64), ..Settings::default() };
    let log = home.logs().join("draft.log");
    let server = runtimes
        .start_with_draft(
            LLAMA_CPP,
            model,
            Some(draft),
            &settings,
            llmfleet_runtimes::Capacity::of(128),
            &log,
        )
        .await
        .unwrap();
    let request = Request { prompt: Prompt::Chat("Count from 1 to 20.".into()), max_tokens: 24 };
    let answer = Client::new(server.target()).unwrap().generate(&request).await.unwrap();
    assert!(answer.timing.drafts.unwrap().accepted > 0);
    assert_eq!(server.stamp().settings["draft_sha256"], draft.sha256.to_string());
    assert_eq!(server.bytes_per_token(0), None);
    server.stop().await;
}

async fn build_and_serve() {
    let scratch = tempfile::tempdir().unwrap();
    let (home, runtimes) = home_and_runtimes(&scratch);
    let before = runtimes.offers().await;

    let mut built = Vec::new();
    for quant in ["F16", "Q8_0", "Q4_K_M"] {
        let weights = Library::new(&home).pin(&smollm(quant)).await.unwrap();
        let local = runtimes.prepare_weights(&weights, &silent()).await.unwrap();
        assert!(runtimes.holds_weights(&weights));
        let header = Header::read(&local.files[0]).unwrap();
        assert_eq!((header.quant(), header.text("tokenizer.ggml.pre")), (Some(quant), Some("smollm")));
        let other_bytes = Weights { required_sha256: Some(Sha256::of("other")), ..weights };
        assert!(matches!(
            runtimes.prepare_weights(&other_bytes, &silent()).await,
            Err(Error::WrongHash { .. })
        ));
        built.push(local);
    }
    for runtime in [LLAMA_CPP, OLLAMA] {
        runtimes.install(runtime, &silent()).await.unwrap();
    }
    for (before, after) in before[..2].iter().zip(runtimes.offers().await) {
        assert_eq!(
            (&after.build, &after.shortfalls, after.download_bytes),
            (&before.build, &before.shortfalls, 0)
        );
    }

    for weights in &built {
        let modified = || weights.files[0].metadata().unwrap().modified().unwrap();
        let untouched = modified();
        let on_llama_cpp = serve(&runtimes, LLAMA_CPP, weights, &home).await;
        assert_eq!(serve(&runtimes, OLLAMA, weights, &home).await, on_llama_cpp);
        assert_eq!(modified(), untouched);
    }
    a_draft_reports_what_was_accepted(&runtimes, &built[1], &built[2], &home).await;
    bad_files_are_explained(&runtimes, &built[2], &home).await;
    the_end_of_ollamas_runner_is_noticed(&runtimes, &built[2], &home).await;
}

/// Returns the length of the prompt that the model read, and the hash of its chat template.
async fn serve(runtimes: &Runtimes, runtime: &str, weights: &LocalWeights, home: &Home) -> (u32, Sha256) {
    let settings = Settings { threads: Some(1), ..Settings::default() };
    let log = home.logs().join(format!("{runtime}.log"));
    let server = runtimes.start(runtime, weights, &settings, 384, &log).await.unwrap();
    let stamp = server.stamp().clone();
    let client = Client::new(server.target()).unwrap();
    let question = Prompt::Chat("In 2024, what is the capital of France?".into());
    let request = Request { prompt: question, max_tokens: 16 };
    let answer = client.generate(&request).await.unwrap();
    let memory = server.peak_memory();
    println!("{runtime}: {:?}, loaded in {:.0} ms, {memory:?}, {stamp:?}", answer.text, server.load_ms());

    assert!(answer.text.contains("Paris"));
    assert_eq!((stamp.threads, stamp.context), (Some(1), 512));
    let offer = runtimes.offers().await.into_iter().find(|offer| offer.name == runtime).unwrap();
    assert_eq!((stamp.version, stamp.shortfalls), (offer.version, offer.shortfalls));
    let held = memory.host_bytes.unwrap() + memory.gpu_bytes.unwrap_or(0);
    assert!(held > weights.files[0].metadata().unwrap().len());
    // The model's table is tied to its output, so a token reads all of the file but its header.
    let unread = weights.files[0].metadata().unwrap().len() - server.bytes_per_token(0).unwrap();
    assert!(unread < 2_500_000, "{unread}");
    assert!(server.exit_error().is_none());
    server.stop().await;
    assert!(client.generate(&request).await.is_err());
    (answer.timing.prompt_tokens.unwrap(), stamp.chat_template_sha256.unwrap())
}

async fn the_end_of_ollamas_runner_is_noticed(runtimes: &Runtimes, weights: &LocalWeights, home: &Home) {
    let settings = Settings { kv_type: Some("q8_0".into()), ..Settings::default() };
    let server =
        runtimes.start(OLLAMA, weights, &settings, 9000, &home.logs().join("runner.log")).await.unwrap();
    let stamp = server.stamp();
    assert_eq!((stamp.context, stamp.settings["kv_type"].as_str()), (8192, "q8_0"));
    let unload = serde_json::json!({"model": server.target().model, "keep_alive": 0});
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    http.post(format!("{}/api/generate", server.target().url)).json(&unload).send().await.unwrap();
    let noticed = async {
        while server.exit_error().is_none() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), noticed).await.unwrap();
    server.stop().await;
}

async fn bad_files_are_explained(runtimes: &Runtimes, good: &LocalWeights, home: &Home) {
    let folder = tempfile::tempdir().unwrap();
    let whole = fs::read(&good.files[0]).unwrap();
    let mut unknown = whole.clone();
    for at in memchr::memmem::find_iter(&whole[..4096], "llama") {
        unknown[at..at + 5].copy_from_slice(b"zebra");
    }
    for (bytes, advice) in [(&whole[..whole.len() / 2], "again"), (&unknown, "llmfleet runtimes update")] {
        let bad =
            LocalWeights { sha256: Sha256::of(advice), ..crate::local(vec![folder.path().join("bad.gguf")]) };
        fs::write(&bad.files[0], bytes).unwrap();
        for runtime in [LLAMA_CPP, OLLAMA] {
            let log = home.logs().join("bad.log");
            let error = runtimes.start(runtime, &bad, &Settings::default(), 384, &log).await.err().unwrap();
            println!("{error}");
            assert!(error.to_string().contains(advice));
        }
    }
}
