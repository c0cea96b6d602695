//! Describes this machine, without root.
//!
//! Reading is kept apart from interpreting: a [`Capture`] is text from a live machine or a saved folder, and
//! [`describe`] is a pure function of it.

mod capture;
mod description;
mod gauges;
mod interpret;
mod measure;
mod peaks;
mod read;
mod reading;

pub use capture::{Capture, CaptureError};
pub use description::{Conditions, CoreTier, Description, Gpu, Peak, PeakOrigin};
pub use gauges::{Gauges, Workload};
pub use interpret::describe;
pub use llmfleet_common::Thermal;
pub use measure::{ReadBandwidth, measure_read_bandwidth};
pub use peaks::{ListedPart, listed_parts};
#[cfg(target_os = "linux")]
pub use read::serve_nvml;
pub use reading::{Covers, CpuTime, Meter, MeterValue, QuotaPeriods, Reading, Swap};

use llmfleet_common::Hardware;
use read::Sensors;

/// States the peak bandwidth, in GB/s, of a chip whose figure is unknown.
pub const PEAK_VARIABLE: &str = "LLMFLEET_PEAK_GBPS";

/// The nominal facts of this machine. Blocks for milliseconds, or up to a deadline if a driver hangs.
pub fn detect() -> Hardware {
    let machine = describe(&read::this_machine(Sensors::Skip));
    for problem in &machine.problems {
        tracing::warn!("{problem}");
    }
    machine.hardware
}

/// Whether the machine draws on its battery now. It starts no program.
pub fn on_battery() -> bool {
    interpret::on_battery(&read::power_source()) == Some(true)
}

impl Capture {
    /// What [`detect`] reads, and the sensors too. It holds no serial number or other identifier.
    pub fn of_this_machine() -> Self {
        read::this_machine(Sensors::Read)
    }
}
