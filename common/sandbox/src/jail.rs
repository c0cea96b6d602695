//! One confined process group, and the watch that keeps it within its limits.
//!
//! The group's leader is a shell outside the confinement, which reads a pipe from us and kills the group when that
//! closes, however we end. It is reaped last, so the group's id cannot pass to a stranger.

use crate::census::Census;
use crate::platform::{self, Warden};
use crate::scratch::{bytes_in, is_empty};
use crate::{Limit, Limits, Policy, SHELL, SandboxError};
use llmfleet_common::FileContext;
use llmfleet_process::Scratch;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until};

const GUARD_SCRIPT: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
const TICK: Duration = Duration::from_millis(50);
/// Looking takes at most about this share of the time, however large the folders.
const REST_PER_LOOK: u32 = 20;
const OPEN_FILES: u64 = 1024;

const ENVIRONMENT: [(&str, &str); 8] = [
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("USER", "sandbox"),
    ("LANG", "C.UTF-8"),
    ("PYTHONUTF8", "1"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    // The order of a set must not change a verdict from one run to the next.
    ("PYTHONHASHSEED", "0"),
    // These two would otherwise reserve address space for every core.
    ("MALLOC_ARENA_MAX", "2"),
    ("OPENBLAS_NUM_THREADS", "1"),
];

#[derive(Clone, Copy)]
pub(crate) struct Group(pub Pid);

impl Group {
    pub(crate) fn kill(self) {
        // This fails only when nothing is left to kill.
        kill_process_group(self.0, Signal::KILL).ok();
    }
}

/// The program that a jail was started with.
pub(crate) struct Tenant {
    pub child: Child,
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

/// Dropping it kills its processes and removes its scratch folder.
pub(crate) struct Jail {
    group: Group,
    tenant: Pid,
    pub warden: Warden,
    pub scratch: Scratch,
    writable: Vec<PathBuf>,
    most_disk_bytes: u64,
    limits: Limits,
    _guard: Child,
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.group.kill();
    }
}

impl Jail {
    pub(crate) async fn start(
        program: &Path,
        args: &[impl AsRef<OsStr>],
        policy: &Policy,
    ) -> Result<(Self, Tenant), SandboxError> {
        let (scratch, limits) = (Scratch::new()?, policy.limits);
        let real = |folder: &PathBuf| folder.canonicalize().on_file("enter", folder);
        let mut writable = policy.writable.iter().map(real).collect::<Result<Vec<_>, _>>()?;
        let most_disk_bytes = disk_bytes(&writable, u64::MAX).await.saturating_add(limits.disk_bytes);
        writable.push(scratch.path().to_owned());

        let mut guard = Command::new(SHELL);
        guard.args(["-c", GUARD_SCRIPT, "llmfleet-guard"]).env_clear().current_dir("/").process_group(0);
        guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let guard = guard.spawn().on_file("start", SHELL)?;
        let group = pid_of(&guard);

        let mut command = platform::command(program, policy, &writable);
        command.args(args).current_dir(&writable[0]).process_group(group.as_raw_pid()).env_clear();
        command.envs(ENVIRONMENT).env("HOME", scratch.path()).env("TMPDIR", scratch.path());
        command.envs(policy.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: between fork and exec, it only makes system calls.
        unsafe { command.pre_exec(move || set_rlimits(limits)) };
        let (mut child, warden) = platform::spawn(command, policy, &writable, group)?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.expect("all three are piped");
        let (group, tenant) = (Group(group), pid_of(&child));
        let jail = Self { group, tenant, warden, scratch, writable, most_disk_bytes, limits, _guard: guard };
        Ok((jail, Tenant { child, stdin, stdout, stderr }))
    }

    pub(crate) fn group(&self) -> Group {
        self.group
    }

    /// Runs until a limit is passed, and must be polled for code to start a process or send a signal.
    ///
    /// A job is what the tenant's children do. They share one CPU limit, and may wait for as long again.
    pub(crate) async fn watch(&mut self, is_job: bool) -> Limit {
        let (started, limits, group) = (Instant::now(), self.limits, self.group.0);
        let (mut next_look, mut waited, mut cpu) = (started + TICK, Duration::ZERO, Duration::ZERO);
        let besides = is_job.then_some(self.tenant);
        loop {
            tokio::select! {
                limit = self.warden.serve() => return limit,
                () = sleep_until(next_look) => {}
            }
            let (folders, most) = (self.writable.clone(), self.most_disk_bytes);
            let look = move || {
                let began = std::time::Instant::now();
                (Census::of(group, besides), bytes_in(&folders, most), began.elapsed())
            };
            let (census, disk_bytes, took) = spawn_blocking(look).await.unwrap_or_default();
            next_look = Instant::now() + if is_job { TICK } else { TICK.max(took * REST_PER_LOOK) };
            if !census.is_busy && census.cpu == cpu {
                waited += TICK;
            }
            cpu = census.cpu;
            let passed = [
                (census.tasks > limits.processes, Limit::Processes),
                (census.memory_bytes > limits.memory_bytes, Limit::Memory),
                (disk_bytes > most, Limit::Disk),
                (is_job && cpu > limits.cpu, Limit::Cpu),
                (is_job && waited > limits.cpu || started.elapsed() > limits.wall, Limit::Wall),
            ];
            if let Some((_, limit)) = passed.into_iter().find(|(is_passed, _)| *is_passed) {
                return limit;
            }
        }
    }

    /// A limit that was passed since the watch last looked.
    pub(crate) async fn breach(&self) -> Option<Limit> {
        let is_untouched = self.writable.len() == 1 && is_empty(self.scratch.path());
        let most = self.most_disk_bytes;
        (!is_untouched && disk_bytes(&self.writable, most).await > most).then_some(Limit::Disk)
    }

    /// Drops it where removing many files blocks nothing.
    pub(crate) async fn close(self) {
        self.group.kill();
        spawn_blocking(move || drop(self)).await.ok();
    }
}

pub(crate) fn pid_of(child: &Child) -> Pid {
    child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a new child has an id")
}

async fn disk_bytes(folders: &[PathBuf], most: u64) -> u64 {
    let folders = folders.to_vec();
    spawn_blocking(move || bytes_in(&folders, most)).await.unwrap_or_default()
}

fn set_rlimits(limits: Limits) -> io::Result<()> {
    let lower = |resource, soft: u64, hard: u64| {
        let ceiling = getrlimit(resource).maximum.unwrap_or(u64::MAX);
        setrlimit(resource, Rlimit { current: Some(soft.min(ceiling)), maximum: Some(hard.min(ceiling)) })
    };
    let seconds = limits.cpu.as_secs_f64().ceil().max(1.0) as u64;
    // The first sends a signal that names the cause, and the second kills code that ignores it.
    lower(Resource::Cpu, seconds, seconds.saturating_add(1))?;
    let past_the_limit = limits.disk_bytes.saturating_add(1);
    lower(Resource::Fsize, past_the_limit, past_the_limit)?;
    lower(Resource::Nofile, OPEN_FILES, OPEN_FILES)?;
    // With 0, Linux would still hand the dump to a crash reporter.
    lower(Resource::Core, 1, 1)?;
    // macOS refuses this one, and relies on the watch.
    #[cfg(target_os = "linux")]
    lower(Resource::As, limits.memory_bytes, limits.memory_bytes)?;
    Ok(())
}
