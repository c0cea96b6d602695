//! What the kernel knows about the members of a process group.

pub(crate) use platform::{living_members, peak_rss};

#[cfg(target_os = "linux")]
mod platform {
    use std::fs;

    pub(crate) fn living_members(group: i32) -> Vec<i32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_member = |pid: &i32| {
            fs::read(format!("/proc/{pid}/stat"))
                .is_ok_and(|stat| group_if_living(&String::from_utf8_lossy(&stat)) == Some(group))
        };
        pids.filter(is_member).collect()
    }

    /// The fields are those of proc_pid_stat(5), counted from the one after the name.
    fn group_if_living(stat: &str) -> Option<i32> {
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let (state, group, threads) = (*fields.first()?, fields.get(2)?, *fields.get(17)?);
        // A zombie's memory is held until its last thread has gone.
        let dead = matches!(state, "Z" | "X") && matches!(threads, "0" | "1");
        group.parse().ok().filter(|_| !dead)
    }

    pub(crate) fn peak_rss(pid: i32) -> Option<u64> {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(peak.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
    }

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let stat =
            |state, threads| format!("7 (a) Z 1 2) {state} 1 42 0 0 0 0 0 0 0 0 0 0 0 0 20 0 {threads} 0");
        assert_eq!(group_if_living(&stat("S", 1)), Some(42));
        assert_eq!(group_if_living(&stat("Z", 4)), Some(42));
        assert_eq!(group_if_living(&stat("Z", 1)), None);
    }
}

#[cfg(target_os = "macos")]
mod platform {
    use std::mem::MaybeUninit;

    const MOST_MEMBERS: usize = 4096;

    pub(crate) fn living_members(group: i32) -> Vec<i32> {
        let mut pids = vec![0; MOST_MEMBERS];
        let bytes = size_of_val(pids.as_slice()) as i32;
        // SAFETY: the buffer is writable for the stated number of bytes.
        unsafe { libc::proc_listpgrppids(group, pids.as_mut_ptr().cast(), bytes) };
        pids.retain(|&pid| pid > 0 && usage(pid).is_some_and(|usage| usage.ri_proc_exit_abstime == 0));
        pids
    }

    /// The footprint counts Metal buffers but no mapped files, and the resident size has no recorded peak,
    /// so the larger of the two is the best lower bound.
    pub(crate) fn peak_rss(pid: i32) -> Option<u64> {
        usage(pid).map(|usage| usage.ri_lifetime_max_phys_footprint.max(usage.ri_resident_size))
    }

    fn usage(pid: i32) -> Option<libc::rusage_info_v4> {
        let mut usage = MaybeUninit::<libc::rusage_info_v4>::zeroed();
        // SAFETY: the buffer has the type that the flavour names, and zeroes are valid for all its fields.
        unsafe {
            let status = libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V4, usage.as_mut_ptr().cast());
            (status == 0).then(|| usage.assume_init())
        }
    }
}
