//! A program in a process group that ends when its owner does.
//!
//! The group's leader is a shell that reads a pipe from us. However we end, the kernel closes that pipe and
//! the shell stops its own group. A group's id cannot be reused until its leader is reaped, which we do
//! last, so no signal can reach a stranger.

use crate::spec::create_with_folder;
use crate::{ProcessError, Spec, group};
use llmfleet_common::FileContext;
use rustix::process::{Pid, Signal, kill_process_group};
use std::fs::File;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

const SHELL: &str = "/bin/sh";
const GUARD_SCRIPT: &str = "trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";
const TIME_TO_EXIT: Duration = Duration::from_secs(3);
/// A killed server still has to unmap its model and release its GPU.
const TIME_TO_DIE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

/// Dropping it stops the group in the background; [`stop`](Self::stop) also waits until it is gone.
#[derive(Debug)]
pub struct Guarded {
    pub(crate) child: Child,
    guard: Child,
    group: Pid,
    program: PathBuf,
    peak_rss: AtomicU64,
}

impl Guarded {
    /// Must be called inside a Tokio runtime.
    pub fn spawn(spec: &Spec) -> Result<Self, ProcessError> {
        let mut command = spec.command();
        if let Some(path) = &spec.log {
            let log = create_with_folder(path, File::options().truncate(true))?;
            command.stdout(log.try_clone().on_file("write", path)?).stderr(log);
        }
        Self::start(spec, command)
    }

    pub(crate) fn start(spec: &Spec, mut command: Command) -> Result<Self, ProcessError> {
        if let Some(folder) = &spec.current_dir {
            folder.metadata().on_file("enter", folder)?;
        }
        let mut guard =
            Spec::new(SHELL).args(["-c", GUARD_SCRIPT, "llmfleet-guard"]).current_dir("/").command();
        let guard = guard.stdin(Stdio::piped()).process_group(0).spawn().on_file("start", SHELL)?;
        let group = guard.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a new child has an id");
        let child = command.process_group(group.as_raw_pid()).spawn().on_file("start", &spec.program)?;
        Ok(Self { child, guard, group, program: spec.program.clone(), peak_rss: AtomicU64::new(0) })
    }

    /// The program's process id, until it is known to have exited.
    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// How the program ended, if it has. What it started may still run.
    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Waits for the program to end. Cancel-safe.
    pub async fn wait(&mut self) -> Result<ExitStatus, ProcessError> {
        self.child.wait().await.map_err(|cause| ProcessError::Lost { program: self.program.clone(), cause })
    }

    /// The sum of the group's peak resident sizes in bytes, mapped files included. A process that has
    /// exited counts only if an earlier call saw it.
    pub fn peak_rss(&self) -> Option<u64> {
        let now = self.workers().filter_map(group::peak_rss).sum();
        Some(self.peak_rss.fetch_max(now, Ordering::Relaxed).max(now)).filter(|&bytes| bytes > 0)
    }

    /// Asks the whole group to exit, kills what stays, and returns once its memory is free.
    pub async fn stop(mut self) {
        self.signal(Signal::TERM);
        let _ = timeout(TIME_TO_EXIT, self.emptied()).await;
        self.signal(Signal::KILL);
        // The program itself may have left the group.
        let _ = self.child.start_kill();
        let _ = timeout(TIME_TO_DIE, self.emptied()).await;
        let _ = self.guard.wait().await;
    }

    async fn emptied(&mut self) {
        let _ = self.child.wait().await;
        while self.workers().next().is_some() {
            sleep(POLL).await;
        }
    }

    fn workers(&self) -> impl Iterator<Item = i32> {
        let guard = self.group.as_raw_pid();
        group::living_members(guard).into_iter().filter(move |&member| member != guard)
    }

    fn signal(&self, signal: Signal) {
        // This fails only when nothing is left to signal.
        let _ = kill_process_group(self.group, signal);
    }
}
