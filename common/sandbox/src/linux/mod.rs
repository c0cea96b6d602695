//! Landlock confines files, and seccomp everything else.

mod filter;
mod warden;

pub(crate) use warden::Warden;

use crate::census::Census;
use crate::jail::pid_of;
use crate::{Policy, SandboxError};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use llmfleet_common::FileContext;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use rustix::process::Pid;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, ptr};
use tokio::process::{Child, Command};

/// An older kernel enforces what it knows of it, and the filter refuses the calls that it would miss.
const LANDLOCK: ABI = ABI::V6;
/// Not all of `/usr`, where containers keep an application and its keys.
const SYSTEM: &[&str] = &[
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/nix/store",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/sys/devices/system/cpu",
];
/// `USER_HZ`, which is the same on every architecture that we run on.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

pub(crate) fn command(program: &Path, _: &Policy, _: &[PathBuf]) -> Command {
    Command::new(program)
}

pub(crate) fn spawn(
    mut command: Command,
    policy: &Policy,
    writable: &[PathBuf],
    group: Pid,
) -> Result<(Child, Warden), SandboxError> {
    let unavailable = |why: String| SandboxError::Unavailable(why);
    let rules = rules(policy, writable).map_err(|cause| unavailable(format!("Landlock failed: {cause}")))?;
    let rules = rules.ok_or_else(|| {
        unavailable(
            "this kernel has no Landlock; grade on macOS, or on Linux 5.13 or later with it on".into(),
        )
    })?;
    let program = PathBuf::from(command.as_std().get_program());
    let (ours, theirs) = UnixStream::pair().on_file("start", &program)?;
    let filter = filter::build(policy.multiprocessing);
    // SAFETY: between fork and exec, it only makes system calls.
    unsafe { command.pre_exec(move || confine(&rules, &filter, &theirs)) };
    let child = command.spawn();
    let Some(listener) = receive(&ours) else {
        // The program's own faults come after the listener was sent.
        let cause = child.err().map_or("no listener".into(), |cause| cause.to_string());
        return Err(unavailable(format!("this system refuses a seccomp filter with a listener: {cause}")));
    };
    let child = child.on_file("start", &program)?;
    let warden = Warden::new(listener, group, pid_of(&child), policy.limits.processes, writable);
    Ok((child, warden.on_file("watch", &program)?))
}

/// `None` where the kernel has no Landlock.
fn rules(policy: &Policy, writable: &[PathBuf]) -> Result<Option<OwnedFd>, RulesetError> {
    let (all, read) = (AccessFs::from_all(LANDLOCK), AccessFs::from_read(LANDLOCK));
    let file = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
    let shared_memory = policy.multiprocessing.then_some("/dev/shm");
    let rules = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(SYSTEM, read))?
        .add_rules(path_beneath_rules(&policy.readable, read))?
        .add_rules(path_beneath_rules(["/dev/null"], file))?
        .add_rules(path_beneath_rules(shared_memory, file | AccessFs::MakeReg | AccessFs::RemoveFile))?
        .add_rules(path_beneath_rules(writable, all & !(AccessFs::MakeBlock | AccessFs::MakeChar)))?;
    Ok(rules.into())
}

fn confine(rules: &OwnedFd, filter: &[libc::sock_filter], parent: &UnixStream) -> io::Result<()> {
    let done = |result: libc::c_long| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    let (mut of_this_process, no_capabilities) = ([CAPABILITY_VERSION_3, 0], [0_u32; 6]);
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: each pointer is to a live value of the layout that its call expects, and the last call returns a
    // new descriptor.
    let listener = unsafe {
        done(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
        // With this set, root does not get its capabilities back at exec.
        done(libc::syscall(libc::SYS_prctl, libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize))?;
        done(libc::syscall(libc::SYS_capset, of_this_process.as_mut_ptr(), no_capabilities.as_ptr()))?;
        done(libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0))?;
        OwnedFd::from_raw_fd(
            done(libc::syscall(libc::SYS_seccomp, mode, flags, ptr::from_ref(&program)))? as i32
        )
    };
    let (mut space, sent) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [listener.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&sent));
    sendmsg(parent, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

fn receive(child: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    recvmsg(child, &mut [IoSliceMut::new(&mut [0])], &mut control, flags).ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }
}

pub(crate) fn members(group: Pid) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter(|&pid| group_of(pid) == Some(group)).collect()
}

fn group_of(pid: Pid) -> Option<Pid> {
    // SAFETY: it takes no pointer. A kernel thread's group is 0, which `rustix::process::getpgid` cannot return.
    Pid::from_raw(unsafe { libc::getpgid(pid.as_raw_pid()) }.max(0))
}

pub(crate) fn usage(pid: Pid) -> Option<Census> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    // SAFETY: it takes no pointer.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    Some(Census {
        tasks: field(20)?.max(1) as usize,
        memory_bytes: field(24)? * page_bytes,
        cpu: CLOCK_TICK * (14..=17).map(field).sum::<Option<u64>>()? as u32,
        is_busy: matches!(*fields.first()?, "R" | "D"),
    })
}
