//! llmfleet and its peers against one reference server, each report beside the server's own `/truth`. Run it
//! on a quiet machine:
//!
//! `cargo bench --bench load -- --refserver PATH --aiperf PATH --guidellm PATH --vllm-bench PATH --tokenizer DIR`

mod clients;
mod cost;

use anyhow::{Context, Result};
use clap::Parser;
use clients::{Client, Report, Shape};
use cost::Cost;
use llmfleet_common::stats::Spread;
use serde::Deserialize;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};

#[derive(Parser)]
struct Args {
    /// A server that takes --ttft-ms and --itl-ms, prints its URL, and tells its own timings at /truth
    #[arg(long)]
    refserver: PathBuf,
    #[arg(long)]
    aiperf: Option<PathBuf>,
    #[arg(long)]
    guidellm: Option<PathBuf>,
    #[arg(long)]
    vllm_bench: Option<PathBuf>,
    /// A folder with a Hugging Face tokenizer, which each peer needs
    #[arg(long)]
    tokenizer: Option<PathBuf>,
    /// Time this binary in place of the one just built
    #[arg(long, default_value = env!("CARGO_BIN_EXE_llmfleet"))]
    llmfleet: PathBuf,
    /// `peers`, `many` or both
    #[arg(default_values = ["peers", "many"], value_parser = ["peers", "many"])]
    parts: Vec<String>,
    /// Eight streams for a few seconds, to see that every client runs. Its figures mean nothing
    #[arg(long)]
    tiny: bool,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

const PEERS: Shape =
    Shape { streams: 1024, requests: 3072, prompt: 256, generate: 128, ramp_s: 5, token_ms: 50 };
/// Each answer outlasts the ramp by a minute, so all streams are open for that long.
const MANY: Shape = Shape { streams: 10_000, requests: 10_000, generate: 326, token_ms: 200, ..PEERS };
const TURNS: usize = 5;
const TINY: Shape = Shape { streams: 8, requests: 24, generate: 24, ramp_s: 1, ..PEERS };

#[derive(Deserialize)]
struct Truth {
    output_tokens: u64,
    mean_ttft_ms: f64,
    mean_tpot_ms: f64,
}

struct Run {
    report: Report,
    truth: Truth,
    cost: Cost,
}

impl Run {
    fn cpu_us_per_token(&self) -> f64 {
        self.cost.cpu_s * 1e6 / self.truth.output_tokens as f64
    }
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let mut targets = Vec::new();
    if args.parts.iter().any(|part| part == "peers") {
        targets.extend(args.beside_peers(if args.tiny { TINY } else { PEERS })?);
    }
    if args.parts.iter().any(|part| part == "many") {
        targets.extend(args.many_streams(if args.tiny { TINY } else { MANY })?);
    }
    println!();
    targets
        .iter()
        .for_each(|(is_met, target)| println!("{} {target}", if *is_met { "met:   " } else { "MISSED:" }));
    Ok(if targets.iter().all(|(is_met, _)| *is_met) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

type Target = (bool, String);

impl Args {
    fn beside_peers(&self, shape: Shape) -> Result<Vec<Target>> {
        announce(shape);
        let ours = self.run(Client::Llmfleet, &self.llmfleet, shape)?;
        let (report, truth) = (&ours.report, &ours.truth);
        let near = |name: &str, ours: f64, truth: f64| {
            let error = (ours - truth).abs();
            (error <= (truth / 100.0).max(2.0), format!("{name} within 1% or 2 ms: off by {error:.2} ms"))
        };
        let mut targets = vec![
            all_completed(report, shape),
            near("mean TTFT", report.ttft_ms, truth.mean_ttft_ms),
            near("time per token", report.tpot_ms, truth.mean_tpot_ms),
        ];
        let peers = [
            (Client::VllmBench, &self.vllm_bench),
            (Client::Aiperf, &self.aiperf),
            (Client::Guidellm, &self.guidellm),
        ];
        for (peer, program) in peers {
            match program
                .as_ref()
                .context("its path was not given")
                .and_then(|program| Ok((program, self.run(peer, program, shape)?)))
            {
                Err(error) => targets.push((false, format!("{peer} did not run: {error}"))),
                Ok((program, theirs)) if peer == Client::VllmBench => {
                    targets.extend(self.halves_of_vllm_bench(program, shape, [&ours, &theirs])?);
                }
                Ok(_) => {}
            }
        }
        Ok(targets)
    }

    /// CPU time moves by a tenth from one run to the next, so the two take more turns and the median counts.
    fn halves_of_vllm_bench(&self, program: &Path, shape: Shape, first: [&Run; 2]) -> Result<[Target; 2]> {
        let shares = |[ours, theirs]: [&Run; 2]| {
            let memory = ours.cost.peak_bytes as f64 / theirs.cost.peak_bytes as f64;
            [ours.cpu_us_per_token() / theirs.cpu_us_per_token(), memory]
        };
        let mut turns = vec![shares(first)];
        while turns.len() < TURNS {
            let ours = self.run(Client::Llmfleet, &self.llmfleet, shape)?;
            turns.push(shares([&ours, &self.run(Client::VllmBench, program, shape)?]));
        }
        Ok([(0, "CPU per token"), (1, "memory")].map(|(column, name)| {
            let Spread { median, min, max, .. } =
                Spread::of(turns.iter().map(|turn| turn[column])).expect("there was a turn");
            (
                median <= 0.5,
                format!("at most half of vllm-bench's {name}: {median:.3} ({min:.2} to {max:.2})"),
            )
        }))
    }

    fn many_streams(&self, shape: Shape) -> Result<Vec<Target>> {
        announce(shape);
        let Run { report, truth, .. } = self.run(Client::LlmfleetOnOneCore, &self.llmfleet, shape)?;
        // Against the stated time too, in case the server itself fell behind.
        let errors =
            [truth.mean_tpot_ms, shape.token_ms.into()].map(|ms| (report.tpot_ms / ms - 1.0).abs() * 100.0);
        let error = errors[0].max(errors[1]);
        let accuracy = format!("time per token within 2% at {} streams: off by {error:.2}%", shape.streams);
        Ok(vec![all_completed(&report, shape), (error <= 2.0, accuracy)])
    }

    fn run(&self, client: Client, program: &Path, shape: Shape) -> Result<Run> {
        let mut start = Command::new(&self.refserver);
        start.args(["--ttft-ms", "100", "--itl-ms", &shape.token_ms.to_string()]).stdout(Stdio::piped());
        let mut server = Server(start.spawn().context("cannot start the reference server")?);
        let mut url = String::new();
        BufReader::new(server.0.stdout.take().context("no output")?).read_line(&mut url)?;
        let root = url.trim().strip_suffix("/v1").context("the reference server printed no URL")?;

        let folder = tempfile::tempdir()?;
        let mut command =
            client.command(&std::path::absolute(program)?, root, shape, self.tokenizer.as_deref())?;
        let cost = cost::of(command.current_dir(&folder), folder.path())?;
        let ask = async {
            reqwest::Client::builder()
                .no_proxy()
                .build()?
                .get(format!("{root}/truth"))
                .send()
                .await?
                .json()
                .await
        };
        let truth: Truth = tokio::runtime::Runtime::new()?.block_on(ask)?;
        let run = Run { report: client.report(folder.path())?, truth, cost };
        let Run { report, truth, cost } = &run;
        println!(
            "{client:<20} {:>6} {:>7.1} us {:>6.0} MB {:>8.1} ({:.1}) {:>8.2} ({:.2})",
            report.completed,
            run.cpu_us_per_token(),
            cost.peak_bytes as f64 / 1e6,
            report.ttft_ms,
            truth.mean_ttft_ms,
            report.tpot_ms,
            truth.mean_tpot_ms,
        );
        Ok(run)
    }
}

fn announce(Shape { streams, requests, prompt, generate, ramp_s, token_ms }: Shape) {
    println!(
        "\n{streams} streams, {requests} requests of {prompt} + {generate} tokens, {token_ms} ms a token, a {ramp_s} s ramp"
    );
    println!("client                 done  CPU/token    memory  TTFT ms (true)  ms a token (true)");
}

fn all_completed(report: &Report, shape: Shape) -> Target {
    let Shape { requests, streams, .. } = shape;
    (
        report.completed == requests,
        format!("no failure at {streams} streams: {} of {requests} completed", report.completed),
    )
}
