//! The table of peak memory bandwidths. A name matches exactly or not at all.

use crate::{Peak, PeakOrigin};
use llmfleet_common::text::memory_gb;
use serde::Deserialize;
use std::sync::LazyLock;

#[derive(Deserialize)]
struct Row {
    name: String,
    gpu_cores: Option<u32>,
    memory_gb: Option<f64>,
    bus_bits: Option<u32>,
    gbps: f64,
}

static TABLE: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut reader =
        csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(&include_bytes!("peaks.csv")[..]);
    reader.deserialize().collect::<Result<_, _>>().expect("the built-in table is valid")
});

/// One bin of a part in the table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ListedPart {
    pub name: &'static str,
    /// These two are set only where the bandwidth depends on them.
    pub gpu_cores: Option<u32>,
    pub memory_gb: Option<f64>,
    pub gbps: f64,
}

pub fn listed_parts() -> impl Iterator<Item = ListedPart> {
    TABLE.iter().map(|&Row { ref name, gpu_cores, memory_gb, gbps, .. }| ListedPart {
        name,
        gpu_cores,
        memory_gb,
        gbps,
    })
}

/// What is known of a part. One name can cover several bins.
#[derive(Default)]
pub(crate) struct Part<'a> {
    pub name: &'a str,
    pub gpu_cores: Option<u32>,
    pub memory_bytes: Option<u64>,
}

impl<'a> Part<'a> {
    pub(crate) fn named(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }

    pub(crate) fn peak(&self) -> Result<Peak, String> {
        let name = self.name;
        match self.possible_bins().as_slice() {
            [] => Err(format!("{name} is not in the bandwidth table")),
            [row] if self.is_surely(row) => Ok(Peak { gbps: row.gbps, origin: PeakOrigin::Table }),
            rows => {
                let figures: Vec<_> = rows.iter().map(|row| row.gbps.to_string()).collect();
                Err(format!(
                    "{name} may have {} GB/s, and nothing read tells its variant",
                    figures.join(" or ")
                ))
            }
        }
    }

    /// The width of the memory bus, where every possible bin has the same.
    pub(crate) fn bus_bits(&self) -> Option<u32> {
        let bins = self.possible_bins();
        let first = bins.first()?.bus_bits;
        first.filter(|_| bins.iter().all(|row| row.bus_bits == first))
    }

    fn possible_bins(&self) -> Vec<&'static Row> {
        let name = self.name.trim_start_matches("NVIDIA ").trim_start_matches("AMD ");
        let fits = |row: &&Row| {
            let cores_fit = row.gpu_cores.zip(self.gpu_cores).is_none_or(|(listed, read)| listed == read);
            let memory = row.memory_gb.zip(self.memory_bytes);
            let memory_fits = memory.is_none_or(|(listed, read)| listed == memory_gb(read).round());
            row.name.eq_ignore_ascii_case(name) && cores_fit && memory_fits
        };
        TABLE.iter().filter(fits).collect()
    }

    fn is_surely(&self, row: &Row) -> bool {
        (row.gpu_cores.is_none() || self.gpu_cores.is_some())
            && (row.memory_gb.is_none() || self.memory_bytes.is_some())
    }
}
