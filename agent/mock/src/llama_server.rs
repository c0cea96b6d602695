//! A program that stands in for `llama-server`.

use crate::routes::{Model, serve};
use crate::{Behavior, Fault};
use axum::{Json, routing::get};
use serde_json::json;
use std::{net::TcpListener, path::Path, process::exit, time::Duration};

/// The vector instructions of both x86 and Arm, so that no machine finds the build wanting.
const ALL_FEATURES: &str = "SSE3 SSSE3 AVX AVX2 F16C FMA AVX512 NEON DOTPROD";

/// Reads llama-server's arguments and serves until it is killed. A word in the model file's name picks a
/// script:
///
/// | Word | Effect |
/// |---|---|
/// | `oom` | Runs out of memory while loading |
/// | `corrupt` | Finds the file corrupt, as it does any that does not start with `GGUF` |
/// | `crash` | Loads, then exits in the middle of its first answer |
/// | `fragile` | Answers 1, and exits at a prompt that says POISON |
/// | `slow` | Takes 20 ms a token, not 2 |
/// | `scalar` | Uses no vector instructions |
pub fn llama_server_main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let given = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let value = |flags: &[&str]| {
        arguments.windows(2).find(|pair| flags.contains(&pair[0].as_str())).map(|pair| pair[1].as_str())
    };
    if given("--version") {
        return eprintln!("version: 9000 (0000000)\nbuilt as a mock");
    }
    if given("--list-devices") {
        return println!("Available devices:");
    }
    if given("--help") {
        return println!("a mock of llama-server");
    }

    let model = Path::new(value(&["-m", "--model"]).unwrap_or_default());
    let named = |word: &str| model.file_name().is_some_and(|name| name.to_string_lossy().contains(word));
    let threads = value(&["-t", "--threads"]).unwrap_or("1");
    let features = if named("scalar") { "SSE3" } else { ALL_FEATURES };
    let features: String = features.split(' ').map(|feature| format!("{feature} = 1 | ")).collect();
    eprintln!(
        "system_info: n_threads = {threads} (n_threads_batch = {threads}) / {threads} | CPU : {features}"
    );
    if named("oom") {
        fail("ggml_backend_cpu_buffer_type_alloc_buffer: failed to allocate buffer of size 92160000000");
    }
    if named("corrupt") || !std::fs::read(model).is_ok_and(|bytes| bytes.starts_with(b"GGUF")) {
        fail("gguf_init_from_file_impl: invalid magic characters, expected 'GGUF'");
    }

    let context = value(&["-c", "--ctx-size"]).map_or(4096, |tokens| tokens.parse().expect("a context size"));
    let drafts = value(&["--model-draft"]).is_some_and(|draft| Path::new(draft).is_file());
    let behavior = Behavior {
        context,
        per_token: Duration::from_millis(if named("slow") { 20 } else { 2 }),
        drafts,
        fault: named("crash").then_some(Fault::ExitAfter(3)),
        ..if named("fragile") { Behavior::replying(fragile) } else { Behavior::default() }
    };
    let properties = json!({
        "default_generation_settings": {"n_ctx": context}, "total_slots": 1, "model_path": model,
        "chat_template": "{{ messages[0].content }}", "build_info": "b9000-0000000",
    });
    let address =
        format!("{}:{}", value(&["--host"]).unwrap_or("127.0.0.1"), value(&["--port"]).unwrap_or("0"));
    let listener = TcpListener::bind(&address).unwrap_or_else(|_| fail("couldn't bind HTTP server socket"));
    eprintln!("main: server is listening on http://{address}");
    serve(
        listener,
        Model::new(behavior)
            .router()
            .route("/props", get(Json(properties)))
            .route("/slots", get(Json(json!([{"speculative": drafts}])))),
        std::future::pending(),
    );
}

fn fragile(asked: &crate::Asked) -> &'static str {
    if asked.last().contains("POISON") { crash() } else { "The answer is 1." }
}

pub(crate) fn crash() -> ! {
    fail("ggml.c:1: GGML_ASSERT(the mock was told to crash) failed")
}

fn fail(last_words: &str) -> ! {
    eprintln!("{last_words}");
    exit(1)
}
