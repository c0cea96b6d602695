//! `sandbox-exec` confines everything, and the watch alone limits memory and processes.

use crate::census::Census;
use crate::{Limit, Policy, SandboxError};
use rustix::process::Pid;
use std::ffi::OsString;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::process::{Child, Command};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
const MOST_MEMBERS: usize = 16_384;

/// Not every `sysctl`, since one gives the environment of other processes.
const PROFILE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.usrstack64" "kern.version"))
(allow file-read* file-map-executable (literal "/") (subpath "/System/Library") (subpath "/System/Cryptexes")
  (subpath "/System/Volumes/Preboot/Cryptexes") (subpath "/bin") (subpath "/usr/bin") (subpath "/usr/lib")
  (subpath "/usr/share") (subpath "/private/var/db/timezone") (subpath "/private/var/select")
  (subpath "/opt/homebrew/Cellar") (subpath "/usr/local/Cellar") (subpath "/opt/local/lib") (subpath "/nix/store")
  (literal "/dev/random" "/dev/urandom" "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null"))
"#;

pub(crate) struct Warden;

impl Warden {
    pub(crate) fn take_forks(&mut self) -> Option<usize> {
        None
    }

    pub(crate) async fn serve(&mut self) -> Limit {
        std::future::pending().await
    }
}

pub(crate) fn command(program: &Path, policy: &Policy, writable: &[PathBuf]) -> Command {
    let (mut command, mut profile) = (Command::new(SANDBOX_EXEC), PROFILE.to_owned());
    let mut writing = "file-read* file-map-executable file-write*".to_owned();
    if policy.multiprocessing {
        profile += "(allow ipc-posix-sem ipc-posix-shm)\n(allow system-socket (socket-domain AF_UNIX))\n";
        writing += " network-bind network-inbound network-outbound";
    }
    let readable = policy.readable.iter().filter_map(|path| path.canonicalize().ok());
    let readable = readable.map(|path| ("file-read* file-map-executable", path));
    // Paths go in as parameters, so that none needs quoting.
    for (number, (operations, path)) in
        readable.chain(writable.iter().map(|path| (&*writing, path.clone()))).enumerate()
    {
        profile += &format!("(allow {operations} (subpath (param \"PATH{number}\")))\n");
        let mut definition = OsString::from(format!("PATH{number}="));
        definition.push(path);
        command.arg("-D").arg(definition);
    }
    command.arg("-p").arg(profile).arg(program);
    command
}

pub(crate) fn spawn(
    mut command: Command,
    _: &Policy,
    _: &[PathBuf],
    _: Pid,
) -> Result<(Child, Warden), SandboxError> {
    let refusal = |cause| SandboxError::Unavailable(format!("{SANDBOX_EXEC} does not start: {cause}"));
    Ok((command.spawn().map_err(refusal)?, Warden))
}

pub(crate) fn members(group: Pid) -> Vec<Pid> {
    let mut pids = vec![0; MOST_MEMBERS];
    let bytes = size_of_val(pids.as_slice()) as i32;
    // SAFETY: the buffer is writable for the stated number of bytes.
    unsafe { libc::proc_listpgrppids(group.as_raw_pid(), pids.as_mut_ptr().cast(), bytes) };
    pids.into_iter().filter_map(Pid::from_raw).collect()
}

/// CPU time is left to each process's own limit, since its unit here differs between chips.
pub(crate) fn usage(pid: Pid) -> Option<Census> {
    let mut task = MaybeUninit::<libc::proc_taskinfo>::zeroed();
    let bytes = size_of_val(&task) as i32;
    // SAFETY: the buffer has the type that the flavour names, and zeroes, which a dead process leaves, are valid.
    let task = unsafe {
        libc::proc_pidinfo(pid.as_raw_pid(), libc::PROC_PIDTASKINFO, 0, task.as_mut_ptr().cast(), bytes);
        task.assume_init()
    };
    Some(Census {
        tasks: task.pti_threadnum.max(1) as usize,
        memory_bytes: task.pti_resident_size,
        cpu: Duration::ZERO,
        is_busy: task.pti_numrunning > 0,
    })
}
