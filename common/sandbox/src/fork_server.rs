//! A Python that stays in the sandbox and forks for each job, which takes a tenth of the time of starting one.

use crate::census::Census;
use crate::jail::{Jail, Tenant};
use crate::scratch::is_empty;
use crate::{Ending, Finished, Limit, Limits, Policy, Python, SandboxError, capture};
use llmfleet_process::HostLock;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use uuid::Uuid;

const SOURCE: &str = include_str!("fork_server.py");
/// The server's own CPU time is limited too, and this many forks stay far below a second of it.
const JOBS_PER_PROCESS: usize = 300;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trial {
    /// The handler returned, as a token proves that the job never saw.
    Returned,
    /// The exception's type and text.
    Raised(String),
    /// Its process ended or was stopped before the handler did.
    Ended(Ending),
}

/// Runs one job at a time. A job that leaves anything behind is the last of its sandbox.
pub struct ForkServer {
    python: Python,
    handler: &'static str,
    policy: Policy,
    idle: Option<Process>,
}

struct Process {
    jail: Jail,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    output: ChildStderr,
    jobs: usize,
}

impl ForkServer {
    /// Starts nothing yet. `handler` is a Python module with `handle(job: bytes)`. All of a job's processes share
    /// the limit on CPU time, and it may spend as long again on waiting.
    pub fn new(python: &Python, handler: &'static str, limits: Limits) -> Self {
        let policy = Policy { readable: python.folders.clone(), limits, ..Policy::default() };
        Self { python: python.clone(), handler, policy, idle: None }
    }

    pub fn limits(&self) -> Limits {
        self.policy.limits
    }

    /// It holds the shared host lock meanwhile. Dropping the future ends the job.
    pub async fn run(&mut self, job: &[u8]) -> Result<Trial, SandboxError> {
        let _beside_no_measurement = HostLock::shared(|| ()).await?;
        let mut process = match self.idle.take() {
            Some(process) => process,
            None => Box::pin(self.start()).await?,
        };
        let token = Uuid::new_v4().into_bytes();
        let request = [&[0], &token[..], &(job.len() as u64).to_le_bytes(), job].concat();
        let reply = process.exchange(&request, self.limits()).await;
        let forks = process.jail.warden.take_forks();
        let too_many = forks.filter(|&forks| forks > self.limits().processes).map(|_| Limit::Processes);
        let (trial, is_orderly) = match (reply, too_many.or(process.jail.breach().await)) {
            (Err(limit), _) | (_, Some(limit)) => (Trial::Ended(Ending::Stopped(limit)), false),
            (Ok(line), None) => match parse(&line) {
                (Ending::Exited(0), report) if report.starts_with(&token) => (Trial::Returned, true),
                (Ending::Exited(0), report) if !report.is_empty() => {
                    (Trial::Raised(String::from_utf8_lossy(&report).into_owned()), true)
                }
                (ending, _) => (Trial::Ended(ending), false),
            },
        };
        process.jobs += 1;
        let is_alone =
            forks.map_or_else(|| Census::of(process.jail.group().0, None).tasks == 1, |forks| forks == 1);
        if is_orderly && is_alone && is_empty(process.jail.scratch.path()) && process.jobs < JOBS_PER_PROCESS
        {
            self.idle = Some(process);
        } else {
            process.jail.close().await;
        }
        Ok(trial)
    }

    async fn start(&self) -> Result<Process, SandboxError> {
        let program = &self.python.program;
        let (jail, tenant) = Jail::start(program, &["-s", "-c", SOURCE, self.handler], &self.policy).await?;
        let Tenant { mut child, stdin, stdout, stderr } = tenant;
        let mut process =
            Process { jail, requests: stdin, replies: BufReader::new(stdout), output: stderr, jobs: 0 };
        let (mut ready, mut printed) = (String::new(), Vec::new());
        let limit = tokio::select! {
            _ = process.replies.read_line(&mut ready) => None,
            limit = process.jail.watch(false) => Some(limit),
        };
        if ready == "ready\n" {
            return Ok(process);
        }
        process.jail.group().kill();
        capture(&mut process.output, &mut printed, self.limits().output_bytes).await.ok();
        let exit = child.wait().await.map_or(Ending::Signalled(libc::SIGKILL), Ending::from);
        let (ending, stderr) =
            (limit.map_or(exit, Ending::Stopped), String::from_utf8_lossy(&printed).into());
        let cause = Finished { ending, stdout: ready, stderr }.cause();
        Err(SandboxError::Broken { program: program.clone(), cause })
    }
}

impl Process {
    /// The reply is empty if the server has died.
    async fn exchange(&mut self, request: &[u8], limits: Limits) -> Result<String, Limit> {
        let (mut reply, mut printed) = (String::new(), Vec::new());
        let talking = async {
            self.requests.write_all(request).await.ok();
            self.replies.read_line(&mut reply).await.ok();
        };
        tokio::select! {
            biased;
            Err(limit) = capture(&mut self.output, &mut printed, limits.output_bytes) => Err(limit),
            () = talking => Ok(reply),
            limit = self.jail.watch(true) => Err(limit),
        }
    }
}

fn parse(line: &str) -> (Ending, Vec<u8>) {
    let parts = line.split_once(' ').and_then(|(status, report)| {
        Some((ExitStatus::from_raw(status.parse().ok()?).into(), hex::decode(report.trim_end()).ok()?))
    });
    parts.unwrap_or((Ending::Signalled(libc::SIGKILL), Vec::new()))
}
