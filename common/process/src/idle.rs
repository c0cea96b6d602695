//! Staying small while there is nothing to do.

/// Unmaps this program's code, most of which an idle process has run once and will not run for hours. The
/// kernel maps back whatever is run again, and may give the rest to a model.
#[cfg(target_os = "linux")]
pub fn shed_unused_code() {
    let (maps, own) =
        (std::fs::read_to_string("/proc/self/maps").unwrap_or_default(), shed_unused_code as fn() as usize);
    let range = |line: &str| {
        let (start, end) = line.split_once(" r-xp ")?.0.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    if let Some(code) = maps.lines().filter_map(range).find(|range| range.contains(&own)) {
        // SAFETY: the range is the executable's code, which is never written, so the file has the same bytes.
        unsafe { libc::madvise(code.start as *mut libc::c_void, code.len(), libc::MADV_DONTNEED) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn shed_unused_code() {}
