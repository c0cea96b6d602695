//! Where runtimes' logs go.

use jiff::Timestamp;
use llmfleet_common::{Home, LeaseId, Series};
use std::path::PathBuf;

const MOST_LOGS: usize = 1000;

/// Names sort by age, and the oldest logs make room.
pub(crate) fn new_log(home: &Home, series: &Series, lease: LeaseId) -> PathBuf {
    let entries = std::fs::read_dir(home.logs()).into_iter().flatten().flatten();
    let is_ours = |name: &str| name.starts_with("20") && name.ends_with(".log");
    let mut logs: Vec<_> = entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_ours))
        .map(|entry| entry.path())
        .collect();
    logs.sort();
    for old in logs.iter().rev().skip(MOST_LOGS) {
        std::fs::remove_file(old).ok();
    }
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "._-".contains(*letter);
    let subject: String =
        format!("{}-{}", series.variant_key, series.runtime).chars().filter(is_plain).take(120).collect();
    home.logs().join(format!(
        "{}-{subject}-{}.log",
        Timestamp::now().strftime("%Y%m%dT%H%M%SZ"),
        lease.short()
    ))
}
