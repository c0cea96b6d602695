//! Every reading command, MCP tool and dashboard page, on a small store and on one of ten times the usual size.
//! No model is needed. Run it on a quiet machine:
//!
//! `cargo bench --bench features -- [--llmfleet PATH] [--keep DIR]`

#[path = "../program.rs"]
mod program;
mod servers;
mod store;

use anyhow::{Result, ensure};
use clap::Parser;
use program::Llmfleet;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};
use store::{LARGE, SMALL};

const TARGET_MS: f64 = 20.0;
const MOST_RUNS: usize = 7;
/// No further run of a feature starts after this.
const TIME_FOR_EACH: Duration = Duration::from_millis(150);

/// Each is timed as a table and as JSON.
const READING: [&str; 22] = [
    "models list",
    "suites list",
    "suites show general",
    "suites show quiz.jsonl",
    "sweep list",
    "sweep show",
    "results",
    "results --history",
    "results --variant model-0-q8_0 --detail",
    "results --suite",
    "results --load",
    "results --divergence",
    "coverage",
    "coverage full",
    "compare model-0",
    "compare hosted-0 hosted-1",
    "changes --since 2026-03-02",
    "recommend",
    "predict smollm2-360m-q8_0 --chip 4090",
    "answers",
    "score --suite quiz.jsonl --responses responses.jsonl",
    "import --list",
];
const WITH_ONE_OUTPUT: [&str; 9] = [
    "--help",
    "export --format csv --out -",
    "export --format json --out -",
    "export --format markdown --out -",
    "export --format fleet --out -",
    "export --format llm-bench --machine box-0 --out llm-bench",
    "export --format html --out report.html",
    "export --format site --out site",
    "import fleet.jsonl",
];

#[derive(Parser)]
struct Args {
    #[arg(long, default_value = env!("CARGO_BIN_EXE_llmfleet"))]
    llmfleet: PathBuf,
    /// Leave the two homes in this new folder, for a profiler
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Milliseconds on the small store and on the large one, each without a controller and with one.
#[derive(Default)]
struct Timings {
    rows: BTreeMap<String, [Option<f64>; 4]>,
    column: usize,
    failures: Vec<String>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let (args, scratch) = (Args::parse(), tempfile::tempdir()?);
    let folder = std::path::absolute(args.keep.as_deref().unwrap_or(scratch.path()))?;
    let (endpoint, mut timings) = (store::endpoint(), Timings::default());
    for size in [SMALL, LARGE] {
        let program = std::path::absolute(&args.llmfleet)?;
        let llmfleet = Llmfleet { program, ..Llmfleet::at(folder.join(size.name)) };
        size.fill(&llmfleet, &endpoint)?;
        timings.fill_column(&llmfleet).await?;
        let _controller = servers::start_controller(&llmfleet).await?;
        timings.fill_column(&llmfleet).await?;
    }
    timings.print();
    ensure!(timings.failures.is_empty(), "{}", timings.failures.join("\n"));
    Ok(())
}

impl Timings {
    async fn fill_column(&mut self, llmfleet: &Llmfleet) -> Result<()> {
        let both_ways = READING.iter().flat_map(|line| [line.to_string(), format!("{line} --json")]);
        for line in both_ways.chain(WITH_ONE_OUTPUT.map(String::from)) {
            self.time(&line, async || run(llmfleet, &line)).await;
        }
        servers::time_tools(llmfleet, self).await?;
        servers::time_pages(llmfleet, self).await?;
        self.column += 1;
        Ok(())
    }

    /// The median counts.
    async fn time(&mut self, feature: &str, mut once: impl AsyncFnMut() -> Result<()>) {
        let (first, mut runs) = (Instant::now(), Vec::new());
        while runs.len() < MOST_RUNS && first.elapsed() < TIME_FOR_EACH {
            let started = Instant::now();
            if let Err(error) = once().await {
                return self.failures.push(format!("{feature}: {error}"));
            }
            runs.push(1e3 * started.elapsed().as_secs_f64());
        }
        let median = llmfleet_common::stats::Spread::of(runs).map(|spread| spread.median);
        self.rows.entry(feature.into()).or_default()[self.column] = median;
    }

    fn print(&self) {
        let worst = |row: &[Option<f64>]| row.iter().flatten().copied().fold(0.0, f64::max);
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by(|one, other| worst(other.1).total_cmp(&worst(one.1)));
        println!("\n| Milliseconds | Small | With a controller | Large | With a controller |");
        println!("|---|--:|--:|--:|--:|");
        for (feature, row) in &rows {
            let cells = row.map(|ms| ms.map_or("failed".into(), |ms| format!("{ms:.1}")));
            println!("| `{feature}` | {} |", cells.join(" | "));
        }
        let within = rows.iter().filter(|(_, row)| worst(&row[..2]) < TARGET_MS).count();
        println!("\n{within} of {} take under {TARGET_MS} ms on the small store", rows.len());
    }
}

/// Exit code 1 is an answer too, such as that something got slower, unless nothing was printed.
fn run(llmfleet: &Llmfleet, line: &str) -> Result<()> {
    let output = llmfleet.command(line).current_dir(&llmfleet.home).stdin(Stdio::null()).output()?;
    let has_answered =
        output.status.success() || output.status.code() == Some(1) && !output.stdout.is_empty();
    ensure!(has_answered, "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
