//! Records as JSON, in the shape that format 1 first had. A field that is added must not be needed here.

use llmfleet_common::Record;
use llmfleet_store::Store;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::path::Path;

pub(crate) const AT: &str = "2026-01-02T03:04:05Z";
pub(crate) const SWEEP: u64 = 1;

pub(crate) fn parse<Parsed: DeserializeOwned>(value: Value) -> Parsed {
    serde_json::from_value(value).unwrap()
}

pub(crate) fn id(number: u64) -> Value {
    json!(format!("{number:032x}"))
}

/// Tests are told apart by their prompts.
pub(crate) fn test(number: u64) -> Value {
    json!({"speed": {"n_prompt": 256 * (number + 1), "n_gen": 4}})
}

fn hardware() -> Value {
    json!({"chip": "Example CPU", "arch": "x86_64", "cpu_cores": 8, "memory_bytes": 34_359_738_368u64,
        "accelerators": [{"name": "Example GPU", "vendor": "nvidia", "unified": false, "driver": "1.0"}]})
}

fn series(variant: &str) -> Value {
    json!({"variant_key": variant, "runtime": "llama.cpp", "settings": {"threads": 8},
        "placement": {"profile": "example"}})
}

pub(crate) fn lease(number: u64, machine: u64, variant: &str, tests: &[u64]) -> Value {
    json!({"id": id(number), "sweep": id(SWEEP), "worker": {"machine": id(machine)}, "series": series(variant),
        "tests": tests.iter().copied().map(test).collect::<Vec<_>>(), "at": AT})
}

pub(crate) fn round(number: u64, machine: u64, variant: &str, test_number: u64) -> Value {
    let mut cell = series(variant);
    cell["test"] = test(test_number);
    json!({"id": id(number), "sweep": id(SWEEP), "cell": cell, "opened_at": AT, "load_ms": 400.5,
        "model": {"model_id": "tiny", "format": "gguf", "quant": "Q8_0", "tier": "8bit"},
        "stamp": {
            "basis": {"method": 1, "model": "a".repeat(64), "runtime_build": "example 1"},
            "machine": {"id": id(machine), "name": "box", "profile": "example", "hardware": hardware()},
            "engine": {"version": "1", "build": "example 1", "device": "CPU", "threads": 8, "context": 1024,
                "settings": {"kv_type": "f16"}, "cpu_features": ["AVX2"], "shortfalls": []},
            "sha256": "a".repeat(64)}})
}

pub(crate) fn sample(round: u64, unit: u64) -> Value {
    json!({"id": id(round * 100 + unit), "round": id(round), "unit": unit, "at": AT,
        "memory": {"host_bytes": 1_000_000},
        "run": {"attempts": 1, "timing": {"prompt_tokens": 256, "output_tokens": 4, "finish_reason": "length",
            // Four chunks of 3 bytes, 10 ms apart from 100 ms on.
            "chunk_us": "gqjGgxTgxTgxT", "chunk_bytes": "GAAA",
            "first_answer_us": 100_000, "total_us": 130_100}}})
}

fn machine(number: u64) -> Value {
    json!({"id": id(number), "name": format!("box-{number}"), "labels": ["rack"], "hardware": hardware(),
        "key_hosts": [], "runtimes": [{"name": "llama.cpp", "origin": "pinned", "build": "example 1",
            "download_bytes": 0, "formats": ["gguf"], "reads_split_files": true, "shortfalls": []}]})
}

fn request() -> Value {
    let variant = |key: &str, format: &str, source: Value| {
        json!({"key": key, "model_id": "tiny", "family": "tiny", "format": format, "quant": "Q8_0",
            "tier": "8bit", "source": source})
    };
    let weights = json!({"id": "a".repeat(64), "facts": {"context_length": 8192, "weight_bytes": 1000},
        "files": [{"name": "tiny.gguf", "bytes": 1000, "origin": {"hub": {"repo": "example/tiny", "commit": "0"}}}]});
    let endpoint = json!({"endpoint": {"url": "https://example.com/v1", "model": "tiny"}});
    json!({"id": id(SWEEP), "started_at": AT, "rerun": false,
        "plan": {"name": "nightly", "settings": [], "each_machine": false, "priority": 0,
            "selection": {"variants": [], "models": [], "runtimes": [], "machines": []},
            "speed": {"prompt": [256, 512, 768, 1024], "generate": [4], "runs": 3}},
        "subjects": [
            {"variant": variant("tiny", "gguf", json!({"hub": {"repo": "example/tiny"}})), "pinned": {"weights": weights}},
            {"variant": variant("hosted", "api", endpoint), "pinned": "nothing"}]})
}

/// The frames of one night, with every kind of record. Round 1 completes, 2 fails, 3 is unsupported and 4
/// stays open.
pub(crate) fn night() -> Vec<Vec<Record>> {
    let closed =
        |round, ending: Value| json!({"round_closed": {"round": id(round), "at": AT, "ending": ending}});
    let opened = |number| json!({"round_opened": round(number, 1, "tiny", number - 1)});
    let ended =
        |lease, outcome: Value| json!({"job_ended": {"lease": id(lease), "at": AT, "outcome": outcome}});
    let failure = json!({"cause": "the runtime died", "log_tail": "out of memory"});
    let tally = json!({"measured": 1, "reused": 0, "unsupported": 1, "failed": 1, "left": 1});
    let frames = [
        json!([{"invitation": {"id": "b".repeat(64), "kind": "agent", "uses_left": 1, "expires_at": AT}}]),
        json!([{"pass": {"key": "c".repeat(64), "kind": "agent", "machine": id(2), "name": "box-2",
            "is_revoked": false, "run": {"count": 1, "nonce": 7}}}]),
        json!([{"machine": machine(1)}, {"machine": machine(2)}]),
        json!([{"scheduled": {"name": "nightly", "request": request()}},
            {"scheduled": {"name": "weekly", "request": request()}}, {"unscheduled": {"name": "weekly"}}]),
        json!([{"turn_taken": {"name": "nightly", "due": AT}}, {"sweep_started": request()}]),
        json!([{"leased": lease(1, 1, "tiny", &[0, 1, 2, 3])}]),
        json!([opened(1), {"sample": sample(1, 0)}]),
        json!([{"sample": sample(1, 1)}]),
        json!([{"sample": sample(1, 2)}, closed(1, json!("completed"))]),
        json!([opened(2), closed(2, json!({"failed": failure}))]),
        json!([opened(3), closed(3, json!({"unsupported": {"reason": "beyond the context"}}))]),
        json!([opened(4), {"sample": sample(4, 0)}]),
        json!([ended(1, json!({"crashed": failure}))]),
        json!([{"leased": lease(2, 1, "tiny", &[3])}]),
        json!([{"machine_drained": {"machine": id(1), "drained": true}},
            {"machine_left": {"machine": id(1), "at": AT}}, {"machine_removed": {"machine": id(2)}}]),
        json!([{"sweep_ended": {"sweep": id(SWEEP), "at": AT, "end": "no_machine", "tally": tally,
            "outcome": {"results": [id(1), id(2), id(3)], "gaps": []}}},
            {"sweep_told": {"sweep": id(SWEEP)}}]),
    ];
    frames.map(parse).into()
}

/// Appends the frames, and closes the store with its index up to date.
pub(crate) fn write(folder: &Path, frames: &[Vec<Record>]) {
    let mut store = Store::open(folder).unwrap();
    frames.iter().for_each(|frame| store.append(frame.clone()).unwrap());
    store.checkpoint().unwrap();
}

/// All that the store tells of [`night`].
pub(crate) fn state(store: &Store) -> String {
    let rounds = (1..=4).map(|number| parse(id(number)));
    let rounds: Vec<_> = rounds
        .map(|round| (store.result(round).ok(), store.unfinished(round), store.samples(round).ok()))
        .collect();
    let sweep = parse(id(SWEEP));
    let fleet = (store.members(), store.invitations(), store.passes(), store.latest_pace("example"));
    let work =
        (store.schedules(), store.sweeps(), store.sweep_request(sweep).unwrap(), store.subject("tiny"));
    format!("{fleet:#?}{work:#?}{:#?}", (store.leases(), store.jobs(sweep).unwrap(), store.series(), rounds))
}
