//! Runs code that a model wrote: with no network, no secrets and no files but its own, and within limits.

mod census;
mod fork_server;
mod jail;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;
mod policy;
mod python;
mod scratch;
#[cfg(test)]
mod tests;

pub use fork_server::{ForkServer, Trial};
pub use policy::{Limit, Limits, Policy};
pub use python::Python;

use jail::{Jail, Tenant};
use llmfleet_common::{FileContext, FileError};
use llmfleet_process::{HostLock, text_tail};
use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

const SHELL: &str = "/bin/sh";

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("generated code is not run without a sandbox, and {0}")]
    Unavailable(String),
    #[error("{} does not work in the sandbox: {cause}", program.display())]
    Broken { program: PathBuf, cause: String },
    #[error("there is no Python 3.10 or later with sqlite3 on PATH, and installing one failed: {0}")]
    NoPython(String),
    #[error(transparent)]
    File(#[from] FileError),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Ending {
    #[error("it exited with status {0}")]
    Exited(i32),
    #[error("it died of signal {0}")]
    Signalled(i32),
    #[error(transparent)]
    Stopped(Limit),
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        match status.signal() {
            Some(libc::SIGXCPU) => Self::Stopped(Limit::Cpu),
            Some(libc::SIGXFSZ) => Self::Stopped(Limit::Disk),
            Some(signal) => Self::Signalled(signal),
            None => Self::Exited(status.code().unwrap_or_default()),
        }
    }
}

impl Finished {
    /// How it ended, with the last thing that it complained of.
    pub fn cause(&self) -> String {
        match text_tail(&self.stderr).lines().next_back() {
            Some(line) => format!("{} ({line})", self.ending),
            None => self.ending.to_string(),
        }
    }
}

/// Whether this machine has a sandbox.
pub async fn check() -> Result<(), SandboxError> {
    let finished = run_unlocked(Path::new(SHELL), &["-c", ":"], b"", &Policy::default()).await?;
    match finished.ending {
        Ending::Exited(0) => Ok(()),
        _ => Err(SandboxError::Unavailable(format!("this machine's does not work: {}", finished.cause()))),
    }
}

/// Runs `program`, an absolute path that the policy can read, to its end. It holds the shared host lock
/// meanwhile. Dropping the future ends all its processes.
pub async fn run(
    program: &Path,
    args: &[impl AsRef<OsStr> + Sync],
    stdin: &[u8],
    policy: &Policy,
) -> Result<Finished, SandboxError> {
    let _beside_no_measurement = HostLock::shared(|| ()).await?;
    run_unlocked(program, args, stdin, policy).await
}

async fn run_unlocked(
    program: &Path,
    args: &[impl AsRef<OsStr> + Sync],
    input: &[u8],
    policy: &Policy,
) -> Result<Finished, SandboxError> {
    let (mut jail, Tenant { mut child, mut stdin, stdout, stderr }) =
        Jail::start(program, args, policy).await?;
    let (mut printed, mut complained) = (Vec::new(), Vec::new());
    let (group, most) = (jail.group(), policy.limits.output_bytes);
    let exit = async {
        let status = child.wait().await;
        // What it left running would keep the pipes open.
        group.kill();
        Ok(status)
    };
    let feed = async move {
        // A program need not read its input.
        stdin.write_all(input).await.ok();
        Ok(())
    };
    let running = async {
        tokio::try_join!(
            exit,
            feed,
            capture(stdout, &mut printed, most),
            capture(stderr, &mut complained, most)
        )
    };
    let ended = tokio::select! {
        ended = running => ended,
        limit = jail.watch(false) => Err(limit),
    };
    let ending = match (ended, jail.breach().await) {
        (Err(limit), _) | (_, Some(limit)) => Ending::Stopped(limit),
        (Ok((status, ..)), None) => status.on_file("wait for", program)?.into(),
    };
    jail.close().await;
    let [stdout, stderr] = [printed, complained].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Finished { ending, stdout, stderr })
}

/// Keeps what has come so far, if it is cancelled.
async fn capture(mut pipe: impl AsyncRead + Unpin, kept: &mut Vec<u8>, most: usize) -> Result<(), Limit> {
    while pipe.read_buf(kept).await.is_ok_and(|read| read > 0) {
        if kept.len() > most {
            kept.truncate(most);
            return Err(Limit::Output);
        }
    }
    Ok(())
}
