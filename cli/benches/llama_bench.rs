//! llmfleet beside `llama-bench`, on one build and one file. Run it on a quiet machine:
//!
//! `cargo bench --bench llama_bench -- [wall] [decode]`

mod program;

use anyhow::{Context, Result};
use llmfleet_common::stats::Spread;
use program::Llmfleet;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const VARIANT: &str = "smollm2-135m-q8_0";
const PROMPTS: [u32; 3] = [256, 1024, 4096];
const ANSWERS: [u32; 2] = [128, 512];
/// llm-bench starts a process for one warm-up and for each of three runs.
const PROCESSES_PER_SCENARIO: f64 = 4.0;
const ALTERNATIONS: usize = 7;

struct Bench {
    llmfleet: Llmfleet,
    llama_bench: PathBuf,
    file: String,
}

fn main() -> Result<()> {
    let llmfleet = Llmfleet::at(Path::new(env!("CARGO_TARGET_TMPDIR")).join("llama-bench"));
    let file = llmfleet.json(&format!("models pull {VARIANT}"))?[0]["files"][0]
        .as_str()
        .context("no file")?
        .to_owned();
    let runtimes = llmfleet.json("runtimes list")?;
    let llama_cpp = runtimes
        .as_array()
        .into_iter()
        .flatten()
        .find(|runtime| runtime["name"] == "llama.cpp")
        .context("no llama.cpp")?;
    let llama_bench = Path::new(llama_cpp["program"].as_str().context("llama.cpp is not installed")?)
        .canonicalize()?
        .with_file_name("llama-bench");
    println!("llama.cpp {}, {VARIANT}, {}", llama_cpp["build"], llmfleet.json("hardware")?["chip"]);

    let bench = Bench { llmfleet, llama_bench, file };
    let parts: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_asked = |part: &str| parts.is_empty() || parts.iter().any(|asked| asked == part);
    if is_asked("decode") {
        [256, 1024].into_iter().try_for_each(|depth| bench.compare_decode(depth))?;
    }
    if is_asked("wall") {
        bench.compare_wall_time()?;
    }
    Ok(())
}

impl Bench {
    /// Into an empty store, since a result that differs from an earlier one is measured twice.
    fn sweep(&self, matrix: &str) -> Result<Value> {
        std::fs::remove_dir_all(self.llmfleet.home.join("controller")).ok();
        self.llmfleet.json(&format!("sweep --variant {VARIANT} --runtime llama.cpp {matrix}"))
    }

    /// With the settings of a result of ours.
    fn llama_bench(&self, like: &Value, test: &str) -> Result<Value> {
        let engine = &like["stamp"]["engine"];
        let flash_attention = u8::from(engine["settings"]["flash_attention"] == "true");
        let arguments =
            format!("{test} -r 1 -ngl 999 -o json -t {} -fa {flash_attention}", engine["threads"]);
        program::json_of(Command::new(&self.llama_bench).args(["-m", &self.file]).args(arguments.split(' ')))
    }

    fn compare_wall_time(&self) -> Result<()> {
        let list = |numbers: &[u32]| numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let started = Instant::now();
        let rows = self.sweep(&format!("--prompt {} --gen {}", list(&PROMPTS), list(&ANSWERS)))?;
        let ours = started.elapsed().as_secs_f64();
        let runs: Vec<_> = rows.as_array().into_iter().flatten().map(|row| row["runs"].to_string()).collect();
        println!("llmfleet: {ours:.0} s, with {} runs", runs.join(", "));

        let mut theirs = 0.0;
        for (prompt, answer) in PROMPTS.into_iter().flat_map(|prompt| ANSWERS.map(|answer| (prompt, answer)))
        {
            let started = Instant::now();
            self.llama_bench(&rows[0], &format!("-p {prompt} -n {answer}"))?;
            println!("llama-bench -p {prompt} -n {answer}: {:.1} s", started.elapsed().as_secs_f64());
            theirs += PROCESSES_PER_SCENARIO * started.elapsed().as_secs_f64();
        }
        println!("llm-bench's way: {theirs:.0} s, from one process for each scenario, counted four times");
        println!("llmfleet takes {:.3} of that time; the target is at most 0.333", ours / theirs);
        Ok(())
    }

    fn compare_decode(&self, depth: u32) -> Result<()> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ALTERNATIONS {
            let row = &self.sweep(&format!("--prompt {depth} --gen 128 --runs 1"))?[0];
            ours.extend(row["tg_tps"].as_f64());
            theirs.extend(self.llama_bench(row, &format!("-p 0 -n 128 -d {depth}"))?[0]["avg_ts"].as_f64());
        }
        let (ours, theirs) = Spread::of(ours).zip(Spread::of(theirs)).context("no decode speed")?;
        let shown = |speed: Spread| {
            format!("{:.1} ({:.1} to {:.1}, n={})", speed.median, speed.min, speed.max, speed.n)
        };
        let difference = 100.0 * (ours.median / theirs.median - 1.0);
        println!(
            "decode at {depth}: llmfleet {}, llama-bench {}: {difference:+.1}%; the target is within 5%",
            shown(ours),
            shown(theirs)
        );
        Ok(())
    }
}
