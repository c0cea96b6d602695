//! The bandwidth that a result on the CPU is held against.

use crate::Guard;
use llmfleet_common::{BandwidthLimit, Hardware, LimitKind};
use llmfleet_hardware::measure_read_bandwidth;
use std::fs;
use std::path::Path;

/// The measurement takes 1 GiB or more, beside the loaded model.
const LEAST_AVAILABLE_BYTES: u64 = 2 << 30;

/// The peak where that is known. Otherwise the CPU's read speed, measured once and kept in `cache`.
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
    let kept: Option<((String, Option<String>), BandwidthLimit)> =
        fs::read(cache).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let kept = kept.filter(|(measured_on, _)| *measured_on == machine).map(|(_, limit)| limit);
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
