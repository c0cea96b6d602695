//! NVIDIA's cards, from the three forms of `nvidia-smi`'s output, and its chips with a GPU built in.

use super::{count, hex, number, positive};
use crate::capture::{NVIDIA_CSV, NVIDIA_LIST, NVIDIA_XML};
use crate::peaks::Part;
use crate::{Capture, Description, Gpu, Peak, PeakOrigin, Thermal};
use llmfleet_common::Vendor;

pub(crate) const SILENT: &str = "an NVIDIA GPU is left out, as its driver does not answer";
/// Hardware slowdown, software and hardware thermal slowdown, and the power brake. The power cap is normal.
pub(super) const THROTTLE_REASONS: u64 = 0xe8;
const THROTTLE_ELEMENTS: [&str; 4] =
    ["hw_slowdown", "sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown"];
/// Further than this from the table, the clock means something else for that kind of memory.
const PLAUSIBLE_SHARE_OF_TABLE: std::ops::Range<f64> = 0.7..1.3;
const GB10: &str = "NVIDIA GB10";
/// The number of each module in the device tree, its name and its memory in GB.
const JETSON_MODULES: [(&str, &str, Option<u64>); 7] = [
    ("p3701-", "Jetson AGX Orin", None),
    ("p3767-0000", "Jetson Orin NX", Some(16)),
    ("p3767-0001", "Jetson Orin NX", Some(8)),
    ("p3767-0003", "Jetson Orin Nano", Some(8)),
    ("p3767-0004", "Jetson Orin Nano", Some(4)),
    ("p3767-0005", "Jetson Orin Nano", Some(8)),
    ("p3834-0008", "Jetson AGX Thor", None),
];

pub(crate) struct Listed {
    pub name: String,
    #[cfg_attr(
        target_os = "macos",
        expect(dead_code, reason = "only the reader of a live machine needs it")
    )]
    pub uuid: String,
    /// The profile and UUID of each MIG instance.
    pub instances: Vec<(String, String)>,
}

pub(super) fn add_gpus(capture: &Capture, machine: &mut Description) {
    let mut gpus = cards(capture, &mut machine.problems);
    let driver_was_asked = capture.output(NVIDIA_CSV).contains("name")
        || machine.problems.iter().any(|problem| problem.starts_with(SILENT));
    let is_spark = machine.model.as_ref().is_some_and(|model| model.replace('_', " ").contains("DGX Spark"));
    if is_spark && gpus.is_empty() && !driver_was_asked {
        gpus.push(named(GB10));
    }
    if is_spark || gpus.iter().any(|gpu| gpu.name == GB10) {
        machine.hardware.chip = Some(GB10.into());
    }
    if let Some(module) = jetson(capture) {
        machine.hardware.chip = Some(module.name.clone());
        // The driver, if it answers at all, calls it `Orin (nvgpu)` or `NVIDIA Thor`.
        let built_in = gpus.iter().position(|gpu| gpu.memory_bytes.is_none() || gpu.name.contains("Thor"));
        let driver = built_in.and_then(|index| gpus.remove(index).driver);
        gpus.insert(0, Gpu { driver, ..module });
    }
    for gpu in gpus.iter_mut().filter(|gpu| gpu.unified) {
        gpu.memory_bytes = machine.hardware.memory_bytes;
    }
    machine.gpus.extend(gpus);
}

/// A card of which only the name is known.
pub(super) fn named(name: &str) -> Gpu {
    Gpu { unified: name == GB10, ..Gpu::new(name, Vendor::Nvidia, Part::named(name).peak()) }
}

fn cards(capture: &Capture, problems: &mut Vec<String>) -> Vec<Gpu> {
    let listed = listing(capture.output(NVIDIA_LIST));
    let mut gpus = from_csv(capture.output(NVIDIA_CSV)).unwrap_or_else(|| {
        problems.push(format!("{NVIDIA_CSV} was ignored, as its first line names no `name` column"));
        Vec::new()
    });
    if gpus.is_empty() {
        gpus = from_xml(capture.output(NVIDIA_XML));
    }
    if gpus.is_empty() {
        gpus = listed.iter().map(|card| named(&card.name)).collect();
    }
    for (gpu, card) in gpus.iter_mut().zip(listed).filter(|(_, card)| !card.instances.is_empty()) {
        gpu.mig_instances = Some(card.instances.into_iter().map(|(profile, _)| profile).collect());
    }
    gpus
}

/// Reads `nvidia-smi -L`.
pub(crate) fn listing(text: &str) -> Vec<Listed> {
    let mut cards: Vec<Listed> = Vec::new();
    for line in text.lines() {
        let (line, uuid) = line.trim().split_once(" (UUID: ").unwrap_or((line.trim(), ""));
        let uuid = uuid.trim_end_matches(')').to_owned();
        if let Some((_, name)) = line.strip_prefix("GPU ").and_then(|rest| rest.split_once(": ")) {
            cards.push(Listed { name: name.into(), uuid, instances: Vec::new() });
        } else if let Some((profile, card)) = line.strip_prefix("MIG ").and_then(number).zip(cards.last_mut())
        {
            card.instances.push((profile, uuid));
        }
    }
    cards
}

/// The power limit of each card that states one, in watts.
pub(super) fn power_limits(capture: &Capture) -> impl Iterator<Item = f64> {
    let mut rows = capture.output(NVIDIA_CSV).lines().map(|row| row.split(','));
    let column =
        rows.next().and_then(|mut titles| titles.position(|title| title.trim().starts_with("power.limit")));
    rows.filter_map(move |mut cells| positive(cells.nth(column?)?))
}

/// Reads `--query-gpu` with any columns, with or without units. `None` where it names no GPUs.
fn from_csv(text: &str) -> Option<Vec<Gpu>> {
    let mut rows = text.lines().filter(|line| !line.trim().is_empty());
    let Some(header) = rows.next() else { return Some(Vec::new()) };
    let columns: Vec<_> =
        header.split(',').map(|title| title.split_whitespace().next().unwrap_or("")).collect();
    columns.contains(&"name").then_some(())?;
    let gpus = rows.filter_map(|row| {
        let cells: Vec<_> = row.split(',').map(str::trim).collect();
        let cell = |wanted: &str| cells.get(columns.iter().position(|column| *column == wanted)?).copied();
        let reasons = cell("clocks_event_reasons.active").or(cell("clocks_throttle_reasons.active"));
        card(cell, reasons.and_then(hex).map(|reasons| reasons & THROTTLE_REASONS != 0))
    });
    Some(gpus.collect())
}

/// Reads `nvidia-smi -q -x`.
fn from_xml(xml: &str) -> Vec<Gpu> {
    let gpus = xml.split("<gpu id=").skip(1).filter_map(|gpu| {
        // MIG instances come first, with memory sizes of their own.
        let whole = gpu.split_once("</mig_devices>").map_or(gpu, |(_, rest)| rest);
        let value = |column: &str| match column {
            "name" => element(gpu, "product_name"),
            "driver_version" => element(xml, "driver_version"),
            "mig.mode.current" => element(gpu, "current_mig"),
            "memory.total" => element(element(whole, "fb_memory_usage")?, "total"),
            "clocks.max.memory" => element(element(whole, "max_clocks")?, "mem_clock"),
            "temperature.gpu" => element(whole, "gpu_temp"),
            "power.draw" => element(whole, "average_power_draw").or(element(whole, "power_draw")),
            _ => None,
        };
        let any_is =
            |state| THROTTLE_ELEMENTS.iter().any(|reason| gpu.contains(&format!("reason_{reason}>{state}<")));
        card(value, (any_is("Active") || any_is("Not Active")).then(|| any_is("Active")))
    });
    gpus.collect()
}

fn element<'a>(xml: &'a str, tag: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim())
}

/// `value` gives a column of `--query-gpu`.
fn card<'a>(value: impl Fn(&str) -> Option<&'a str>, throttled: Option<bool>) -> Option<Gpu> {
    let is_known = |text: &&str| !text.is_empty() && !text.starts_with('[') && *text != "N/A";
    let value = |column| value(column).filter(is_known);
    let name = value("name")?;
    let memory_bytes =
        value("memory.total").and_then(count::<u32>).map(|mebibytes| u64::from(mebibytes) << 20);
    let mut gpu = Gpu {
        driver: value("driver_version").map(String::from),
        memory_bytes,
        cores: value("cuda_cores").and_then(count),
        mig_instances: (value("mig.mode.current") == Some("Enabled")).then(Vec::new),
        temperature_c: value("temperature.gpu").and_then(positive),
        power_w: value("power.draw").and_then(positive),
        thermal: throttled.map(Thermal::throttled_if),
        ..named(name)
    };
    if !gpu.unified {
        let part = Part { memory_bytes, ..Part::named(name) };
        gpu.peak = peak(
            &part,
            value("clocks.max.memory").and_then(count),
            value("memory.bus_width").and_then(count),
        );
    }
    Some(gpu)
}

fn peak(part: &Part, max_clock_mhz: Option<u32>, bus_bits: Option<u32>) -> Result<Peak, String> {
    let listed = part.peak();
    let Some((clock, bits)) = max_clock_mhz.zip(bus_bits.or(part.bus_bits())) else { return listed };
    let gbps = 2.0 * f64::from(clock) * f64::from(bits) / 8000.0;
    match listed {
        Ok(listed) if !PLAUSIBLE_SHARE_OF_TABLE.contains(&(gbps / listed.gbps)) => Ok(listed),
        _ => Ok(Peak { gbps, origin: PeakOrigin::Device }),
    }
}

fn jetson(capture: &Capture) -> Option<Gpu> {
    let compatible =
        capture.file("/proc/device-tree/compatible").filter(|list| list.contains("nvidia,tegra"))?;
    // The list starts with the most exact match.
    let mentions = JETSON_MODULES.iter().filter_map(|module| Some((compatible.find(module.0)?, module)));
    let (name, gigabytes) = mentions.min().map_or(("Jetson", None), |(_, &(_, name, size))| (name, size));
    let in_table =
        if name.ends_with("Nano") && compatible.contains("-super") { "Jetson Orin Nano Super" } else { name };
    let peak = Part { memory_bytes: gigabytes.map(|size| size << 30), ..Part::named(in_table) }.peak();
    Some(Gpu { unified: true, ..Gpu::new(name, Vendor::Nvidia, peak) })
}
