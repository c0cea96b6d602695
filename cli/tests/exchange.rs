//! `import`, `export`, and `results exclude|restore`.

mod exports;
mod imports;
mod published;
mod withdrawals;

use crate::support::Sandbox;
use llmfleet_mock::{Behavior, MockEndpoint};

const HEADER: &str = "ts,model_id,fmt,backend,quant,scenario,generation_mode,n_prompt,n_gen,pp_tps,tg_tps,\
                      peak_mem_gb,wall_s,run_idx,bench_version,variant_key\n";

/// A row of llm-bench's `summary.csv`, of the day `run` in May.
fn summary_row(key: &str, run: u32, tg_tps: f64) -> String {
    format!(
        "2026-05-0{run}T01:00:00+00:00,tiny,gguf,gguf,Q8_0,p64_g48,ar,64,48,900,{tg_tps},0,4.5,{run},0.3,{key}\n"
    )
}

impl Sandbox {
    fn write_summary(&self, name: &str, key: &str, runs: &[(u32, f64)]) {
        let rows: String = runs.iter().map(|&(run, tg_tps)| summary_row(key, run, tg_tps)).collect();
        self.write(name, format!("{HEADER}{rows}"));
    }

    fn journal(&self) -> Vec<u8> {
        std::fs::read(self.path("home/controller/journal")).unwrap()
    }

    fn forget_index(&self) {
        std::fs::remove_dir_all(self.path("home/controller/index")).unwrap();
    }
}

const SUITE: &str = r#"{"id": "a", "prompt": "Say yes.", "check": "contains", "answer": "yes"}
{"id": "b", "prompt": "Say no.", "check": "contains", "answer": "no"}
"#;

fn yes_sayer() -> (MockEndpoint, Sandbox) {
    let mock = MockEndpoint::start(Behavior::replying(|_| "yes"));
    let sandbox = with_endpoint(&mock);
    (mock, sandbox)
}

fn with_endpoint(mock: &MockEndpoint) -> Sandbox {
    let (sandbox, url) = (Sandbox::new(), mock.url());
    let variant = format!("{{key: hosted, fmt: api, path: '{url}', api_model: mock}}");
    sandbox
        .write("home/registry.yaml", format!("models:\n  - id: hosted\n    variants:\n      - {variant}\n"));
    sandbox.write("own.jsonl", SUITE);
    sandbox
}
