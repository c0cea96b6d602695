//! A real controller under a thousand agents, which are simulated but speak the real protocol over mutual
//! TLS. Both sides share the machine. Linux only; run it on a quiet one:
//!
//! `cargo bench --bench fleet -- [NIGHTS]`

mod pages;
#[path = "../program.rs"]
mod program;
mod simulated;

use anyhow::{Context, Result, ensure};
use llmfleet_artifacts::gguf::TinyGguf;
use llmfleet_common::stats::Spread;
use program::Llmfleet;
use std::fs;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AGENTS: usize = 1000;
const PROFILES: usize = 30;
const VARIANTS: usize = 200;
/// With 8 scenarios of 3 runs each, seven nights store 1,008,000 samples.
const NIGHTS: usize = 7;
const IDLE_TIME: Duration = Duration::from_secs(30);

/// Killed with SIGKILL when it is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

impl Process {
    fn start(llmfleet: &Llmfleet, line: &str) -> Result<Self> {
        Ok(Self(llmfleet.command(line).env("LLMFLEET_LOG", "llmfleet=error").stdout(Stdio::null()).spawn()?))
    }

    /// A field of `/proc/PID/status`.
    fn megabytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
        Ok(value.context("no such field")?.parse::<f64>()? * 1024.0 / 1e6)
    }

    /// Of the threads that it has now.
    fn cpu_seconds(&self) -> Result<f64> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0.id()))?.flatten();
        let nanoseconds = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
        };
        Ok(threads.filter_map(nanoseconds).sum::<f64>() / 1e9)
    }
}

fn main() -> Result<()> {
    let nights = std::env::args().skip(1).find_map(|word| word.parse().ok()).unwrap_or(NIGHTS);
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let llmfleet = Llmfleet::at(folder.path().join("controller"));
    write_registry(&llmfleet)?;
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut controller = start_controller(&llmfleet, port)?;
    let token = llmfleet.json("fleet invite --uses 2000")?["token"].as_str().context("no token")?.to_owned();

    let agent = Process::start(
        &Llmfleet::at(folder.path().join("agent")),
        &format!("agent --join {token} --name idle"),
    )?;
    wait_for_idle(&llmfleet, 1)?;
    sleep(Duration::from_secs(5));
    let before = agent.cpu_seconds()?;
    sleep(IDLE_TIME);
    let share = 100.0 * (agent.cpu_seconds()? - before) / IDLE_TIME.as_secs_f64();
    let (resident, peak) = (agent.megabytes("VmRSS")?, agent.megabytes("VmHWM")?);
    println!("an idle agent: {resident:.1} MB resident ({peak:.1} while it started), {share:.3}% of a core");
    drop(agent);
    llmfleet.json("fleet remove idle")?;

    rlimit_files()?;
    let (runtime, started) = (tokio::runtime::Runtime::new()?, Instant::now());
    for number in 0..AGENTS {
        let membership = folder.path().join(format!("agents/{number}"));
        runtime.spawn(simulated::serve(
            number,
            number % PROFILES,
            token.parse().map_err(anyhow::Error::msg)?,
            membership,
        ));
    }
    wait_for_idle(&llmfleet, AGENTS)?;
    println!("{AGENTS} agents joined and connected in {:.1} s", started.elapsed().as_secs_f64());

    for night in 1..=nights {
        let (started, cpu) = (Instant::now(), controller.cpu_seconds()?);
        llmfleet.json("sweep --runs 3 --rerun --detach")?;
        while llmfleet
            .json("sweep list")?
            .as_array()
            .and_then(|sweeps| sweeps.last())
            .is_some_and(|sweep| sweep["end"].is_null())
        {
            sleep(Duration::from_millis(250));
        }
        let seconds = started.elapsed().as_secs_f64();
        let samples =
            3 * llmfleet.json("sweep list")?[night - 1]["tally"]["measured"].as_u64().context("no tally")?;
        let cpu = controller.cpu_seconds()? - cpu;
        println!(
            "night {night}: {samples} samples stored, {:.0} a second; the controller took {cpu:.1} CPU s of {seconds:.1} s",
            samples as f64 / seconds
        );
    }
    let cells = llmfleet.json("coverage --strict")?.as_array().map_or(0, Vec::len);
    ensure!(cells == VARIANTS * PROFILES * 8, "{cells} cells are covered");
    let journal = llmfleet.home.join("controller/journal").metadata()?.len();
    println!(
        "{cells} cells, a journal of {:.2} GB, a controller of {:.0} MB at most",
        journal as f64 / 1e9,
        controller.megabytes("VmHWM")?
    );
    for line in ["coverage", "coverage --json", "results --variant model-7", "fleet list", "sweep list"] {
        time(&llmfleet, line)?;
    }
    let inquiries = [
        "compare model-7",
        "compare",
        "changes",
        "recommend",
        "recommend model-7",
        "predict model-7",
        "predict model-7 --chip 4090",
    ];
    inquiries.into_iter().try_for_each(|line| time(&llmfleet, line))?;
    runtime.block_on(pages::time(&llmfleet))?;

    runtime.shutdown_background();
    for _ in 0..2 {
        drop(controller);
        let started = Instant::now();
        controller = start_controller(&llmfleet, port)?;
        println!("after kill -9, a new controller answers in {:.2} s", started.elapsed().as_secs_f64());
        let started = Instant::now();
        llmfleet.json("compare model-7")?;
        println!(
            "and its first inquiry, which reads the ledger, in {:.2} s",
            started.elapsed().as_secs_f64()
        );
    }
    Ok(())
}

fn rlimit_files() -> Result<()> {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    Ok(setrlimit(Nofile, Rlimit { current: getrlimit(Nofile).maximum, ..getrlimit(Nofile) })?)
}

fn write_registry(llmfleet: &Llmfleet) -> Result<()> {
    fs::create_dir_all(&llmfleet.home)?;
    let mut registry = String::from("models:\n");
    for number in 0..VARIANTS {
        let key = format!("model-{number}");
        fs::write(
            llmfleet.home.join(format!("{key}.gguf")),
            TinyGguf::default().with_text("general.name", &key).bytes(),
        )?;
        registry += &format!("  - {{id: {key}, variants: [{{key: {key}, path: {key}.gguf}}]}}\n");
    }
    Ok(fs::write(llmfleet.home.join("registry.yaml"), registry)?)
}

/// Returns once it answers. A command that came sooner would take the home for itself.
fn start_controller(llmfleet: &Llmfleet, port: u16) -> Result<Process> {
    let controller =
        Process::start(llmfleet, &format!("controller --listen 127.0.0.1:{port} --metrics 127.0.0.1:0"))?;
    while std::os::unix::net::UnixStream::connect(llmfleet.home.join("controller/socket")).is_err() {
        sleep(Duration::from_millis(2));
    }
    llmfleet.json("sweep schedules")?;
    Ok(controller)
}

fn wait_for_idle(llmfleet: &Llmfleet, count: usize) -> Result<()> {
    while llmfleet
        .json("fleet list")?
        .as_array()
        .into_iter()
        .flatten()
        .filter(|machine| machine["state"] == "idle")
        .count()
        < count
    {
        sleep(Duration::from_millis(200));
    }
    Ok(())
}

fn time(llmfleet: &Llmfleet, line: &str) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..9 {
        let started = Instant::now();
        let output = llmfleet.command(line).stdout(Stdio::null()).output()?;
        // `changes` also exits with 1 for what it finds, and then reports no error.
        let has_answered =
            output.status.success() || (line.starts_with("changes") && output.stderr.is_empty());
        ensure!(has_answered, "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
        times.push(started.elapsed().as_secs_f64() * 1e3);
    }
    let times = Spread::of(times).context("no times")?;
    println!("llmfleet {line}: {:.0} ms ({:.0} to {:.0})", times.median, times.min, times.max);
    Ok(())
}
