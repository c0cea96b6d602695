//! Holds the watcher to its targets on a quiet machine, with the real binary and a real runtime.

use llmfleet_conditions::{Guard, Workload};
use serde_json::Value;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

const USAGE: &str = "usage: cargo bench -p llmfleet-conditions --bench hog -- LLMFLEET HOME VARIANT READ_TEST
READ_TEST is the path of likwid-bench or sysbench";
const QUIET_RUNS: u32 = 20;
const HOGGED_RUNS: u32 = 15;
const WATCHED_SAMPLES: u32 = 10;
const SAMPLE_TIME: Duration = Duration::from_secs(2);
const BANDWIDTH_TURNS: usize = 3;

fn output_of(program: &str, args: &[&str]) -> String {
    let output =
        Command::new(program).args(args).output().unwrap_or_else(|cause| panic!("{program}: {cause}"));
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn number(value: &Value) -> f64 {
    value.as_f64().expect("the figure is known")
}

struct Llmfleet<'a> {
    program: &'a str,
    home: &'a str,
    variant: &'a str,
}

impl Llmfleet<'_> {
    fn json(&self, args: &[&str]) -> Value {
        let output = output_of(self.program, &[args, &["--home", self.home, "--json"]].concat());
        serde_json::from_str(&output).expect("it prints JSON")
    }

    fn sweep(&self, runs: u32) -> Value {
        let matrix =
            format!("sweep --runtime llama.cpp --prompt 256 --gen 128 --runs {runs} --rerun --yes --variant");
        let args: Vec<_> = matrix.split(' ').chain([self.variant]).collect();
        self.json(&args)[0]["figures"].take()
    }

    /// One thread spins for `busy`, once `delay` has passed.
    fn sweep_with_hog(&self, delay: Duration, busy: Duration) -> Value {
        let has_ended = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(delay);
                let start = Instant::now();
                while start.elapsed() < busy && !has_ended.load(Ordering::Relaxed) {}
            });
            let figures = self.sweep(HOGGED_RUNS);
            has_ended.store(true, Ordering::Relaxed);
            figures
        })
    }
}

fn is_spoiled(figures: &Value) -> bool {
    figures["marks"].as_array().into_iter().flatten().any(|mark| mark.get("spoiled").is_some())
}

fn own_cpu_seconds() -> f64 {
    let mut time = libc::timespec::default();
    // SAFETY: the time can be written.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

#[tokio::main(flavor = "current_thread")]
async fn watcher_percent_of_a_core() -> f64 {
    let gpu = llmfleet_hardware::detect().inference_gpus().next().cloned();
    let (start, used) = (Instant::now(), own_cpu_seconds());
    let mut guard = Guard::new(Workload { process_group: Some(std::process::id()), gpu });
    for _ in 0..WATCHED_SAMPLES {
        guard.begin().await;
        tokio::time::sleep(SAMPLE_TIME).await;
        assert!(guard.end().await.foreign_cores.is_some(), "the watcher reads this machine");
    }
    100.0 * (own_cpu_seconds() - used) / start.elapsed().as_secs_f64()
}

fn read_test_gbps(program: &str, threads: f64) -> f64 {
    let (args, before, unit) = match program.ends_with("sysbench") {
        true => (
            format!(
                "memory --threads={threads} --time=2 --memory-oper=read --memory-block-size=512M --memory-total-size=1T --memory-scope=local run"
            ),
            "transferred (",
            f64::from(1 << 20),
        ),
        false => (
            format!(
                "-t {} -W N:1GB:{threads}",
                if cfg!(target_arch = "x86_64") { "load_avx" } else { "load" }
            ),
            "MByte/s:",
            1e6,
        ),
    };
    let output = output_of(program, &args.split(' ').collect::<Vec<_>>());
    let figure =
        output.split_once(before).and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<f64>().ok());
    figure.expect("the read test prints its speed") * unit / 1e9
}

/// Ours and the read test's, taking turns.
fn bandwidths(llmfleet: &Llmfleet, read_test: &str) -> [f64; 2] {
    let turn = |_| {
        let ours = llmfleet.json(&["hardware"])["bandwidth_gbps"]["cpu_read"].take();
        (number(&ours["median"]), read_test_gbps(read_test, number(&ours["threads"])))
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..BANDWIDTH_TURNS).map(turn).unzip();
    [ours, theirs].map(|turns| llmfleet_common::stats::Spread::of(turns).expect("there were turns").median)
}

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let [program, home, variant, read_test] = args.as_slice() else {
        eprintln!("{USAGE}");
        // `cargo test --all-targets` runs it without arguments.
        return ExitCode::from(if args.is_empty() { 0 } else { 2 });
    };
    let (llmfleet, mut missed) = (Llmfleet { program, home, variant }, false);
    let mut check = |is_met: bool, text: String| {
        println!("{} {text}", if is_met { "met   " } else { "MISSED" });
        missed |= !is_met;
    };

    let quiet = llmfleet.sweep(QUIET_RUNS);
    let (runs, discarded) = (number(&quiet["runs"]), number(&quiet["discarded_runs"]));
    let share = runs / (runs + discarded);
    check(
        share >= 0.9 && !is_spoiled(&quiet),
        format!("quiet: {runs} runs count, {discarded} left out, marks {}", quiet["marks"]),
    );

    let run = Duration::from_secs_f64(number(&quiet["wall_ms"]["median"]) / 1e3);
    let hogged = llmfleet.sweep_with_hog(Duration::from_secs(3) + 4 * run, Duration::from_secs(20));
    let caught = number(&hogged["discarded_runs"]);
    check(
        caught > 0.0 && !is_spoiled(&hogged),
        format!("hog: {caught} left out for {}, marks {}", hogged["discarded_for"], hogged["marks"]),
    );
    let [calm, busy] = [&quiet, &hogged].map(|figures| number(&figures["tg_tps"]["median"]));
    check(
        (busy / calm - 1.0).abs() <= 0.05,
        format!("decode: {busy:.1} tok/s with the hog, {calm:.1} without"),
    );

    let cost = watcher_percent_of_a_core();
    check(cost < 0.5, format!("watching: {cost:.3}% of a core"));
    let [ours, theirs] = bandwidths(&llmfleet, read_test);
    check(
        (ours / theirs - 1.0).abs() <= 0.1,
        format!("bandwidth: {ours:.1} GB/s, and {theirs:.1} by {read_test}"),
    );
    ExitCode::from(u8::from(missed))
}
