//! Decode speed from memory bandwidth. A token takes the time to read its bytes, stretched by what the chip and
//! the quantization waste, and a fixed time for all else.

use llmfleet_common::{Accelerator, Hardware, Vendor};

/// The terms' weights, by least squares on relative error over 163 published llama.cpp results of dense models.
/// The test `leaving_out_one_chip_at_a_time` fits them again, and fails where they differ.
pub const WEIGHTS: [f64; TERMS] = [1.120, 1.199, 0.910, 0.623, 0.321, 4.896, 1.029, 1.274, 1.160];
/// By [`Family`], what four in five of those results are within, as a logarithm, with their own chip left out.
pub const SPREADS: [f64; 3] = [0.077, 0.128, 0.256];
pub const TERMS: usize = 9;

/// The rest is judgement, since the published results have no CPU, no small model and no long prompt.
const CPU_STRETCH: f64 = 1.6;
const CPU_SPREAD: f64 = 0.5;
const GBPS_A_THREAD: f64 = 8.0;
const MOST_UNMEASURED_CPU_GBPS: f64 = 90.0;
const UNLISTED_GPU_GBPS: f64 = 300.0;
const UNKNOWN_BANDWIDTH_SPREAD: f64 = 0.7;

/// Chips that are about as predictable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Apple,
    Graphics,
    /// Cards with HBM, which one stream cannot keep busy, and Intel's.
    Erratic,
}

/// What decodes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Chip {
    pub gbps: f64,
    /// False where the bandwidth is a guess.
    pub is_known: bool,
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Apple { is_before_m5: bool, is_ultra: bool },
    Graphics,
    Hbm,
    Intel,
    Cpu,
}

impl Chip {
    /// Several cards take turns, so the slowest sets the pace.
    pub fn of(hardware: &Hardware) -> Self {
        let gpus = hardware.inference_gpus().map(Self::of_gpu);
        gpus.min_by(|one, other| one.gbps.total_cmp(&other.gbps)).unwrap_or_else(|| Self::of_cpu(hardware))
    }

    pub fn of_gpu(gpu: &Accelerator) -> Self {
        let words = || gpu.name.split([' ', '-']);
        let has_hbm = |word: &str| {
            [
                "A30", "A100", "A800", "B200", "B300", "GH200", "GB200", "H20", "H100", "H200", "H800",
                "V100", "Instinct",
            ]
            .contains(&word)
        };
        let kind = match gpu.vendor {
            Vendor::Apple => Kind::Apple {
                is_before_m5: words().any(|word| matches!(word, "M1" | "M2" | "M3" | "M4")),
                is_ultra: words().any(|word| word == "Ultra"),
            },
            Vendor::Intel => Kind::Intel,
            _ if words().any(has_hbm) => Kind::Hbm,
            _ => Kind::Graphics,
        };
        Self {
            gbps: gpu.bandwidth_gbps.unwrap_or(UNLISTED_GPU_GBPS),
            is_known: gpu.bandwidth_gbps.is_some(),
            kind,
        }
    }

    pub(crate) fn of_cpu(hardware: &Hardware) -> Self {
        let by_threads =
            (GBPS_A_THREAD * f64::from(hardware.compute_threads.unwrap_or(4))).min(MOST_UNMEASURED_CPU_GBPS);
        let gbps = hardware.memory_bandwidth_gbps;
        Self { gbps: gbps.unwrap_or(by_threads), is_known: gbps.is_some(), kind: Kind::Cpu }
    }

    /// `None` for a CPU, of which nothing is fitted.
    pub fn family(self) -> Option<Family> {
        match self.kind {
            Kind::Apple { .. } => Some(Family::Apple),
            Kind::Graphics => Some(Family::Graphics),
            Kind::Hbm | Kind::Intel => Some(Family::Erratic),
            Kind::Cpu => None,
        }
    }

    /// Whether its published results come from builds that are years old.
    pub(super) fn has_old_evidence(self) -> bool {
        matches!(self.kind, Kind::Apple { is_before_m5: true, .. })
    }

    /// Milliseconds, once each is multiplied by its weight.
    pub fn terms(self, bytes_per_token: f64, quant: &str) -> [f64; TERMS] {
        let reading = bytes_per_token / self.gbps / 1e6;
        let (is_apple, is_before_m5, is_ultra) = match self.kind {
            Kind::Apple { is_before_m5, is_ultra } => (true, is_before_m5, is_ultra),
            _ => (false, false, false),
        };
        let is_k_quant = quant.contains("_K") || quant.contains("_k");
        [
            (is_apple, reading),
            (!is_apple, reading),
            (self.kind == Kind::Hbm, reading),
            (self.kind == Kind::Intel, reading),
            (is_apple && is_k_quant, reading),
            (is_before_m5, 1.0),
            (is_apple && !is_before_m5, 1.0),
            (!is_apple, 1.0),
            (is_ultra, 1.0),
        ]
        .map(|(applies, term)| if applies { term } else { 0.0 })
    }

    /// The time that one token takes.
    pub fn seconds(self, bytes_per_token: f64, quant: &str) -> f64 {
        if self.kind == Kind::Cpu {
            return CPU_STRETCH * bytes_per_token / self.gbps / 1e9;
        }
        self.terms(bytes_per_token, quant)
            .iter()
            .zip(WEIGHTS)
            .map(|(term, weight)| term * weight)
            .sum::<f64>()
            / 1e3
    }

    pub(super) fn spread(self) -> f64 {
        let known = self.family().map_or(CPU_SPREAD, |family| SPREADS[family as usize]);
        if self.is_known { known } else { known.hypot(UNKNOWN_BANDWIDTH_SPREAD) }
    }
}
