//! The seccomp filter. A call that is not named here does not exist for sandboxed code.

use libc::*;

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xc000_00b7;

/// They touch only the caller, its descriptors, or paths that Landlock rules on.
#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Descriptors
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_lseek,
    SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_pipe2, SYS_flock, SYS_fsync, SYS_fdatasync, SYS_ftruncate,
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2,
    // Sockets that exist already
    SYS_sendto, SYS_sendmsg, SYS_recvfrom, SYS_recvmsg, SYS_shutdown, SYS_getsockname, SYS_getpeername,
    SYS_getsockopt, SYS_setsockopt,
    // Paths
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat,
    SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_mkdirat, SYS_unlinkat, SYS_renameat2,
    SYS_linkat, SYS_symlinkat, SYS_umask,
    // Memory
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_membarrier,
    // The process and its threads
    SYS_execve, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_futex, SYS_set_tid_address,
    SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_getcpu, SYS_getpid, SYS_getppid,
    SYS_gettid, SYS_getpgid, SYS_getsid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getgroups,
    SYS_getresuid, SYS_getresgid, SYS_getpriority, SYS_getrusage, SYS_times,
    // Its own signals
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_rt_sigsuspend,
    SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_restart_syscall, SYS_setitimer, SYS_getitimer,
    // The time and the machine
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday, SYS_getrandom,
    SYS_uname, SYS_sysinfo,
];
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_HERE: &[c_long] = &[
    SYS_access, SYS_alarm, SYS_arch_prctl, SYS_creat, SYS_dup2, SYS_epoll_wait, SYS_getpgrp, SYS_getrlimit,
    SYS_link, SYS_lstat, SYS_mkdir, SYS_pause, SYS_pipe, SYS_poll, SYS_readlink, SYS_rename, SYS_rmdir, SYS_select,
    SYS_setrlimit, SYS_stat, SYS_symlink, SYS_time, SYS_unlink, SYS_renameat,
];
/// `renameat`, which `libc` does not name here.
#[cfg(target_arch = "aarch64")]
const ALLOWED_HERE: &[c_long] = &[38];

#[cfg(target_arch = "x86_64")]
pub(super) const FORKS: &[c_long] = &[SYS_fork, SYS_vfork];
#[cfg(target_arch = "aarch64")]
pub(super) const FORKS: &[c_long] = &[];
/// The first argument of each is its target.
pub(super) const SIGNALS: &[c_long] = &[SYS_kill, SYS_tkill, SYS_tgkill];

const ALLOW: sock_filter = verdict(SECCOMP_RET_ALLOW);
const ASK_WARDEN: sock_filter = verdict(SECCOMP_RET_USER_NOTIF);
const DENY: sock_filter = fail(EPERM);

const NAMESPACES: c_int =
    CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS;
const SOCKET_TYPE_MASK: u32 = 0xf;

type Code = Vec<sock_filter>;

pub(super) fn build(with_local_sockets: bool) -> Code {
    let mut code = vec![load(4), skip_unless(AUDIT_ARCH, 1), step(BPF_JMP | BPF_JA, 1)];
    code.extend([verdict(SECCOMP_RET_KILL_PROCESS), load(0)]);
    let mut on = |calls: &[c_long], then: &[sock_filter]| {
        for &call in calls {
            code.push(skip_unless(call as u32, then.len() as u8));
            code.extend(then);
        }
    };
    on(ALLOWED, &[ALLOW]);
    on(ALLOWED_HERE, &[ALLOW]);

    // Before Linux 6.2, Landlock lets a file that is opened for reading be emptied.
    let emptying = (O_ACCMODE | O_TRUNC) as u32;
    let open = |flags| [argument(flags, emptying), when(&[O_TRUNC as u32], DENY), vec![ALLOW]].concat();
    on(&[SYS_openat], &open(2));
    #[cfg(target_arch = "x86_64")]
    on(&[SYS_open], &open(1));

    // Those left out could send signals, or change a file that is only readable.
    let commands = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW];
    on(&[SYS_fcntl], &only(1, &commands.map(|command| command as u32), fail(EINVAL)));
    let requests = [FIOCLEX, FIONCLEX, FIONBIO, FIONREAD];
    on(&[SYS_ioctl], &only(1, &requests.map(|request| request as u32), fail(ENOTTY)));
    let options = [PR_SET_NAME, PR_GET_NAME, PR_SET_PDEATHSIG];
    on(&[SYS_prctl], &only(0, &options.map(|option| option as u32), fail(EINVAL)));
    on(&[SYS_prlimit64, SYS_sched_setaffinity], &only(0, &[0], DENY));

    let foreign = (NAMESPACES | CLONE_PARENT) as u32;
    on(&[SYS_clone], &[argument(0, foreign), when(&[0], ASK_WARDEN), vec![DENY]].concat());
    on(FORKS, &[ASK_WARDEN]);
    on(SIGNALS, &[ASK_WARDEN]);

    // A datagram socket could send to any other.
    let is_local = [argument(0, u32::MAX), vec![skip_unless(AF_UNIX as u32, 4)]].concat();
    let local_stream =
        [is_local, argument(1, SOCKET_TYPE_MASK), when(&[SOCK_STREAM as u32], ALLOW), vec![DENY]].concat();
    on(&[SYS_socketpair], &local_stream);
    if with_local_sockets {
        on(&[SYS_socket], &local_stream);
        on(&[SYS_bind, SYS_listen, SYS_accept, SYS_accept4], &[ALLOW]);
        on(&[SYS_connect], &[ASK_WARDEN]);
    }
    on(&[SYS_socket, SYS_setsid, SYS_setpgid, SYS_fchmod, SYS_fchmodat, SYS_utimensat], &[DENY]);
    code.push(fail(ENOSYS));
    code
}

/// Allows the call with one of these values as an argument.
fn only(index: u32, values: &[u32], otherwise: sock_filter) -> Code {
    [argument(index, u32::MAX), when(values, ALLOW), vec![otherwise]].concat()
}

/// The low half of it, which is all that the kernel reads of these.
fn argument(index: u32, mask: u32) -> Code {
    vec![load(16 + 8 * index), step(BPF_ALU | BPF_AND | BPF_K, mask)]
}

fn when(values: &[u32], then: sock_filter) -> Code {
    values.iter().flat_map(|&value| [skip_unless(value, 1), then]).collect()
}

const fn skip_unless(value: u32, steps: u8) -> sock_filter {
    sock_filter { jf: steps, ..step(BPF_JMP | BPF_JEQ | BPF_K, value) }
}

/// From `seccomp_data`, by offset.
const fn load(offset: u32) -> sock_filter {
    step(BPF_LD | BPF_W | BPF_ABS, offset)
}

const fn fail(errno: c_int) -> sock_filter {
    verdict(SECCOMP_RET_ERRNO | errno as u32)
}

const fn verdict(action: u32) -> sock_filter {
    step(BPF_RET | BPF_K, action)
}

const fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}
