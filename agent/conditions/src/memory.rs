//! Keeping a model from driving the machine into swap: a check before it loads, and a watch after.

use llmfleet_common::text::memory_gb;
use llmfleet_common::{GpuLayers, Hardware, Settings, Vendor, Weights};
use llmfleet_hardware::Reading;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

const SWAP_SPAN: Duration = Duration::from_secs(10);
const LEAST_AVAILABLE_BYTES: u64 = 64 << 20;
/// Linux swaps idle pages out to cache a large file, which is harmless while this much is available.
const AMPLE_BYTES: u64 = 2 << 30;
const MOST_SWAPPED_BYTES: u64 = 256 << 20;
const MOST_SWAPPED_BYTES_WITH_AMPLE: u64 = 2 << 30;

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum MemoryError {
    #[error(
        "the model needs {:.2} GB of RAM and {:.2} GB are available, so it was not loaded; {REMEDY}",
        memory_gb(*.needed), memory_gb(*.available)
    )]
    NoRoom { needed: u64, available: u64 },
    #[error("the model was stopped, as the machine swapped out {:.1} GB within seconds; {REMEDY}", memory_gb(*.0))]
    Swapping(u64),
    #[error("the model was stopped, as the machine's memory ran out; {REMEDY}")]
    Exhausted,
}

const REMEDY: &str = "close other programs, or choose a smaller quantization or a shorter --prompt";

/// Whether the part of the model that no card can hold fits the RAM that is available. It counts the least
/// that the model needs, and leaves the rest to the watch.
pub fn check_room(
    weights: &Weights,
    depth: u32,
    settings: &Settings,
    hardware: &Hardware,
    now: &Reading,
) -> Result<(), MemoryError> {
    let is_quantized = settings.kv_type.as_ref().is_some_and(|kind| !kind.eq_ignore_ascii_case("f16"));
    let needed = weights.memory_needed(if is_quantized { depth / 4 } else { depth });
    // What firmware sets aside for an AMD APU is not part of RAM.
    let cards = settings.gpus_of(hardware).filter(|gpu| !gpu.unified || gpu.vendor == Vendor::Amd);
    let cards = cards.filter(|_| settings.gpu_layers != Some(GpuLayers::Count(0)));
    let needed = cards.fold(needed, |left, gpu| left.saturating_sub(gpu.memory_bytes.unwrap_or(u64::MAX)));
    match now.available_bytes {
        Some(available) if needed > available => Err(MemoryError::NoRoom { needed, available }),
        _ => Ok(()),
    }
}

/// The recent values of the counter of bytes swapped out.
#[derive(Default)]
pub(crate) struct MemoryWatch(VecDeque<(Instant, u64)>);

impl MemoryWatch {
    pub(crate) fn shortage(&mut self, now: Instant, reading: &Reading) -> Option<MemoryError> {
        if reading.available_bytes.is_some_and(|bytes| bytes < LEAST_AVAILABLE_BYTES) {
            return Some(MemoryError::Exhausted);
        }
        let total = reading.swap?.out_bytes;
        self.0.retain(|&(at, _)| now - at <= SWAP_SPAN);
        self.0.push_back((now, total));
        let swapped = total.saturating_sub(self.0.front()?.1);
        let has_ample = reading.available_bytes >= Some(AMPLE_BYTES);
        let most = if has_ample { MOST_SWAPPED_BYTES_WITH_AMPLE } else { MOST_SWAPPED_BYTES };
        (swapped > most).then_some(MemoryError::Swapping(swapped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_hardware::Swap;
    use serde_json::{from_value, json};

    fn reading(available_mib: u64, swapped_mib: u64) -> Reading {
        let swap = Some(Swap { in_bytes: 0, out_bytes: swapped_mib << 20 });
        Reading { available_bytes: Some(available_mib << 20), swap, ..Reading::default() }
    }

    #[test]
    fn only_fast_swapping_on_a_full_machine_stops_a_model() {
        let after = |seconds, available_mib, swapped_mib: u64| {
            let (start, mut watch) = (Instant::now(), MemoryWatch::default());
            assert_eq!(watch.shortage(start, &reading(8000, 5000)), None);
            watch.shortage(start + Duration::from_secs(seconds), &reading(available_mib, 5000 + swapped_mib))
        };
        assert_eq!(after(2, 500, 300), Some(MemoryError::Swapping(300 << 20)));
        assert_eq!((after(2, 8000, 300), after(60, 500, 300)), (None, None));
        assert_eq!(after(2, 10, 0), Some(MemoryError::Exhausted));
    }

    #[test]
    fn a_card_takes_its_share_and_unified_memory_counts_once() {
        let weights = json!({"id": "0".repeat(64), "files": [], "facts": {"weight_bytes": 30_u64 << 30}});
        let weights: Weights = from_value(weights).unwrap();
        let fits = |unified: bool, now: Reading| {
            let gpu =
                json!({"name": "G", "vendor": "nvidia", "unified": unified, "memory_bytes": 24_u64 << 30});
            let hardware = from_value(json!({"accelerators": [gpu]})).unwrap();
            check_room(&weights, 256, &Settings::default(), &hardware, &now).is_ok()
        };
        assert!(fits(false, reading(8000, 0)) && fits(true, Reading::default()));
        assert!(!fits(false, reading(4000, 0)) && !fits(true, reading(8000, 0)));
    }
}
