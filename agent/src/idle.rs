//! Staying small while there is nothing to do.

/// Unmaps this program's code and constants, most of which an idle process has read once and will not read for
/// hours. The kernel maps back whatever is read again, and may give the rest to a model.
#[cfg(target_os = "linux")]
pub(crate) fn shed_unused_code() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mapping = |line: &str| {
        let mut fields = line.split_whitespace();
        let (start, end) = fields.next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        // The loader writes to the read-only data that comes later in the file.
        let is_file_start = (fields.next()?, fields.next()?) == ("r--p", "00000000");
        Some((range, is_file_start))
    };
    let mappings: Vec<_> = maps.lines().filter_map(mapping).collect();
    let own = shed_unused_code as fn() as usize;
    let Some(code) = mappings.iter().position(|(range, _)| range.contains(&own)) else { return };
    let constants = mappings[..code]
        .last()
        .filter(|(range, is_file_start)| *is_file_start && range.end == mappings[code].0.start);
    for (range, _) in constants.into_iter().chain([&mappings[code]]) {
        // SAFETY: these parts of the executable are never written, so the file has the same bytes.
        unsafe { libc::madvise(range.start as *mut libc::c_void, range.len(), libc::MADV_DONTNEED) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn shed_unused_code() {}
