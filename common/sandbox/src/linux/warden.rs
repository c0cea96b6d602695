//! Rules on the calls that the filter cannot: starting a process, which `RLIMIT_NPROC` never denies to root, sending
//! a signal, and connecting to a local socket.

use super::filter::{FORKS, SIGNALS};
use super::group_of;
use crate::Limit;
use crate::census::Census;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::Pid;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{io, mem, ptr};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// `_IOW('!', 3, struct seccomp_notif_addfd)`.
const NOTIF_ADDFD: libc::Ioctl = 0x4018_2103;

pub(crate) struct Warden {
    listener: AsyncFd<OwnedFd>,
    group: Pid,
    tenant: Pid,
    writable: Vec<PathBuf>,
    most_tasks: usize,
    /// Never fewer than are alive, so that counting is seldom needed.
    tasks: usize,
    forks: usize,
}

enum Ruling {
    Proceed,
    Done,
    Refuse(Errno),
}

impl Warden {
    pub(super) fn new(
        listener: OwnedFd,
        group: Pid,
        tenant: Pid,
        most_tasks: usize,
        writable: &[PathBuf],
    ) -> io::Result<Self> {
        // SAFETY: it owns the descriptor, and nothing replaces it.
        let listener = unsafe { AsyncFd::register_with_interest(listener, Interest::READABLE) }?;
        Ok(Self { listener, group, tenant, writable: writable.to_vec(), most_tasks, tasks: 1, forks: 0 })
    }

    /// The processes started since this was last asked, where that is known.
    pub(crate) fn take_forks(&mut self) -> Option<usize> {
        Some(mem::take(&mut self.forks))
    }

    /// Runs until one process too many is asked for, which is then left waiting. Cancel-safe.
    pub(crate) async fn serve(&mut self) -> Limit {
        loop {
            let call = self.next_call().await;
            let (number, first) = (libc::c_long::from(call.data.nr), call.data.args[0]);
            let ruling = if number == libc::SYS_clone || FORKS.contains(&number) {
                if self.tasks >= self.most_tasks {
                    self.tasks = Census::of(self.group, None).tasks;
                }
                if self.tasks >= self.most_tasks {
                    return Limit::Processes;
                }
                let is_thread = number == libc::SYS_clone && first & libc::CLONE_THREAD as u64 != 0;
                self.tasks += 1;
                self.forks += usize::from(!is_thread);
                Ruling::Proceed
            } else if SIGNALS.contains(&number) {
                self.rule_on_signal(call.pid, first as i32)
            } else {
                self.connect_for(&call).unwrap_or(Ruling::Refuse(Errno::ACCESS))
            };
            let (error, flags) = match ruling {
                Ruling::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
                Ruling::Done => (0, 0),
                Ruling::Refuse(errno) => (-errno.raw_os_error(), 0),
            };
            let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
            // SAFETY: the request takes this type. It fails only if the caller has died meanwhile.
            unsafe { self.ioctl(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
        }
    }

    async fn next_call(&self) -> libc::seccomp_notif {
        loop {
            tokio::task::consume_budget().await;
            let ready = self.listener.readable().await;
            let mut state = libc::pollfd { fd: self.listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: one live entry is passed. Receiving would block, so this asks first.
            unsafe { libc::poll(&mut state, 1, 0) };
            match ready {
                Ok(_) if state.revents & libc::POLLIN != 0 => {
                    // SAFETY: the request takes this type, zeroed, and zeroes are valid for all its fields.
                    unsafe {
                        let mut call = mem::zeroed();
                        if self.ioctl(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
                            return call;
                        }
                    }
                }
                Ok(mut ready) if state.revents == 0 => ready.clear_ready(),
                // Every process has gone.
                _ => std::future::pending().await,
            }
        }
    }

    /// Members may signal each other, but not the guard, and only the tenant itself may signal the tenant.
    fn rule_on_signal(&self, sender: u32, target: i32) -> Ruling {
        let Some(pid) = Pid::from_raw(target.max(0)) else { return Ruling::Refuse(Errno::PERM) };
        let tenant = self.tenant.as_raw_pid();
        let is_tenant = |thread: i64| Path::new(&format!("/proc/{tenant}/task/{thread}")).exists();
        match group_of(pid) {
            None => Ruling::Refuse(Errno::SRCH),
            Some(group) if group != self.group || pid == group => Ruling::Refuse(Errno::PERM),
            Some(_) if is_tenant(target.into()) && !is_tenant(sender.into()) => Ruling::Refuse(Errno::PERM),
            Some(_) => Ruling::Proceed,
        }
    }

    /// Connects in the caller's place, since the caller could change the address after it was checked.
    fn connect_for(&self, call: &libc::seccomp_notif) -> Option<Ruling> {
        let [descriptor, address, length, ..] = call.data.args;
        let mut bytes = vec![0; (length as usize).min(size_of::<libc::sockaddr_un>())];
        File::open(format!("/proc/{}/mem", call.pid)).ok()?.read_exact_at(&mut bytes, address).ok()?;
        let path = bytes.get(size_of::<libc::sa_family_t>()..)?.split(|&byte| byte == 0).next()?;
        let path = Path::new(&format!("/proc/{}/cwd", call.pid)).join(OsStr::from_bytes(path));
        let pinned = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let by_descriptor = format!("/proc/self/fd/{}", pinned.as_raw_fd());
        let real = fs::read_link(&by_descriptor).ok()?;
        self.writable.iter().find(|folder| real.starts_with(folder))?;

        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None).ok()?;
        if let Err(errno) = rustix::net::connect(&socket, &SocketAddrUnix::new(by_descriptor).ok()?) {
            return Some(Ruling::Refuse(errno));
        }
        rustix::io::ioctl_fionbio(&socket, false).ok()?;
        let mut replacement = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: socket.as_raw_fd() as u32,
            newfd: descriptor as u32,
            newfd_flags: libc::O_CLOEXEC as u32,
        };
        // SAFETY: the request takes this type.
        unsafe { self.ioctl(NOTIF_ADDFD, &mut replacement) }.then_some(Ruling::Done)
    }

    /// # Safety
    /// `argument` must have the type that `request` takes.
    unsafe fn ioctl<Argument>(&self, request: libc::Ioctl, argument: &mut Argument) -> bool {
        // SAFETY: by the caller's promise.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), request, ptr::from_mut(argument)) >= 0 }
    }
}
