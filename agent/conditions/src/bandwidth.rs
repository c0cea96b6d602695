//! The bandwidth that a result on the CPU is held against.

use crate::Guard;
use llmfleet_common::{BandwidthLimit, Hardware, LimitKind};
use llmfleet_hardware::measure_read_bandwidth;
use std::fs;
use std::path::Path;
use std::time::Duration;

/// The measurement takes 1 GiB or more, beside the loaded model.
const LEAST_AVAILABLE_BYTES: u64 = 2 << 30;
/// A virtual machine's bandwidth can double or halve as its host moves it.
const LIFETIME: Duration = Duration::from_secs(3600);

/// The peak where that is known. Otherwise the CPU's read speed, which `cache` keeps for an hour.
pub async fn cpu_limit(
    hardware: &Hardware,
    cache: &Path,
    guard: &mut Guard,
    say: impl Fn(&str),
) -> Option<BandwidthLimit> {
    if let Some(gbps) = hardware.memory_bandwidth_gbps {
        return Some(BandwidthLimit { gbps, kind: LimitKind::Peak });
    }
    let machine = (hardware.profile(), hardware.power_mode.clone());
    let kept = kept_in(cache, &machine);
    let available =
        guard.watcher().now().await.available_bytes.filter(|&bytes| bytes >= LEAST_AVAILABLE_BYTES);
    if available.is_none() || kept.is_some_and(|kept| kept.kind == LimitKind::CpuRead) {
        return kept;
    }
    guard.wait_until_clean(&say).await;
    if kept.is_some() && guard.patience().is_spent() {
        return kept;
    }
    say("measuring memory bandwidth");
    let within_room =
        Hardware { memory_bytes: available.map(|bytes| bytes.saturating_mul(2)), ..hardware.clone() };
    guard.begin().await;
    let measured = tokio::task::spawn_blocking(move || measure_read_bandwidth(&within_room)).await.ok()??;
    let is_clean = guard.take_note().await.spoilers.is_empty();
    let kind = if is_clean { LimitKind::CpuRead } else { LimitKind::BusyCpuRead };
    let limit = BandwidthLimit { gbps: measured.median, kind };
    if let Err(error) = llmfleet_files::replace(cache, serde_json::json!((machine, limit)).to_string()) {
        tracing::warn!("{error}, so bandwidth will be measured again");
    }
    Some(limit)
}

fn kept_in(cache: &Path, machine: &(String, Option<String>)) -> Option<BandwidthLimit> {
    let age = fs::metadata(cache).ok()?.modified().ok()?.elapsed().ok()?;
    let (measured_on, limit): ((String, Option<String>), _) =
        serde_json::from_slice(&fs::read(cache).ok()?).ok()?;
    (measured_on == *machine && age < LIFETIME).then_some(limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_serves_its_own_machine_for_an_hour() {
        let (cache, machine) = (tempfile::NamedTempFile::new().unwrap(), ("epyc".to_owned(), None));
        let limit = BandwidthLimit { gbps: 39.0, kind: LimitKind::CpuRead };
        fs::write(&cache, serde_json::json!((&machine, limit)).to_string()).unwrap();
        assert_eq!(kept_in(cache.path(), &machine), Some(limit));
        assert_eq!(kept_in(cache.path(), &("xeon".into(), None)), None);
        cache.as_file().set_modified(std::time::SystemTime::now() - LIFETIME).unwrap();
        assert_eq!(kept_in(cache.path(), &machine), None);
    }
}
