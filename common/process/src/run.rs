//! Runs a program to its end.

use crate::spec::create_with_folder;
use crate::{Guarded, ProcessError, Spec, text_tail};
use llmfleet_common::FileContext;
use std::fs::File;
use std::io::Write;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

/// Of a longer stream, at least this much of the end is kept.
const KEPT_BYTES: usize = 8 << 20;
/// Once the group is gone, only a process that left it can keep a pipe open.
const TIME_TO_DRAIN: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The end of what the program printed, for an error message.
    pub fn tail(&self) -> String {
        text_tail(&format!("{}\n{}", self.stdout, self.stderr))
    }
}

/// Nothing that the program started is left running. A failing exit status is no error here.
pub async fn run(spec: &Spec, limit: Duration) -> Result<Output, ProcessError> {
    let mut command = spec.command();
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = Guarded::start(spec, command)?;
    let pipes = (process.child.stdout.take(), process.child.stderr.take());
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let capturing = async { tokio::join!(capture(pipes.0, &mut stdout), capture(pipes.1, &mut stderr)) };
    let running = async {
        let ending = timeout(limit, process.wait()).await;
        process.stop().await;
        ending
    };
    let ending = {
        tokio::pin!(capturing, running);
        tokio::select! {
            _ = &mut capturing => running.await,
            ending = &mut running => {
                let _ = timeout(TIME_TO_DRAIN, capturing).await;
                ending
            }
        }
    };
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if let Some(path) = &spec.log {
        let mut log = create_with_folder(path, File::options().truncate(true))?;
        write!(log, "{stdout}{stderr}").on_file("write", path)?;
    }
    match ending {
        Ok(status) => Ok(Output { status: status?, stdout, stderr }),
        Err(_) => {
            let output_tail = text_tail(&format!("{stdout}\n{stderr}"));
            Err(ProcessError::TimedOut { program: spec.program.clone(), limit, output_tail })
        }
    }
}

async fn capture(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    while pipe.read_buf(kept).await.is_ok_and(|read| read > 0) {
        if kept.len() > 2 * KEPT_BYTES {
            kept.drain(..kept.len() - KEPT_BYTES);
        }
    }
}
