//! AMD's and Intel's GPUs, from sysfs or `rocm-smi --json`.

use super::{conditions, count, field, hex, pci_names, positive};
use crate::capture::ROCM_SMI;
use crate::peaks::Part;
use crate::{Capture, Gpu, Peak, PeakOrigin, Thermal};
use llmfleet_common::Vendor;
use serde_json::{Map, Value};
use std::ops::Range;
use std::str::FromStr;

pub(crate) const KFD_NODES: &str = "/sys/class/kfd/kfd/topology/nodes";
const NODE: &str = "properties";
const NODE_MEMORY: &str = "mem_banks/0/properties";
/// AMD numbers its cards in this range, and its APUs outside it.
const AMD_CARDS: Range<u64> = 0x6000..0x8000;
const STRIX_HALO: u64 = 0x1586;
const INTEL_INTEGRATED_SLOT: &str = "0000:00:02.0";

pub(super) fn all(capture: &Capture) -> Vec<Gpu> {
    let cards = capture.children("/sys/class/drm").into_iter();
    let mut gpus: Vec<_> = cards.filter_map(|card| from_sysfs(capture, &format!("{card}/device"))).collect();
    if !gpus.iter().any(|gpu| gpu.vendor == Vendor::Amd) {
        gpus.extend(from_rocm_smi(capture.output(ROCM_SMI)));
    }
    gpus
}

fn from_sysfs(capture: &Capture, folder: &str) -> Option<Gpu> {
    let file = |name| capture.file(format!("{folder}/{name}"));
    let uevent = |key| field(file("uevent")?, key, '=');
    let device = hex(uevent("PCI_ID")?.split_once(':')?.1)?;
    let revision = file("revision").and_then(hex);
    let mut gpu = match uevent("DRIVER")? {
        "amdgpu" => {
            let mut gpu = amd(device, revision, file("mem_info_vram_total"), file("mem_info_gtt_total"));
            gpu.driver = capture.file("/sys/module/amdgpu/version").map(String::from);
            add_compute_node(capture, device, &mut gpu);
            gpu
        }
        "i915" | "xe" => {
            let unified = uevent("PCI_SLOT_NAME") == Some(INTEL_INTEGRATED_SLOT);
            Gpu { unified, ..identified(Vendor::Intel, device, revision) }
        }
        _ => return None,
    };
    (gpu.temperature_c, gpu.thermal, gpu.power_w) = sensors(capture, folder);
    Some(gpu)
}

/// A card's temperature, thermal state and watts.
pub(super) fn sensors(capture: &Capture, folder: &str) -> (Option<f64>, Option<Thermal>, Option<f64>) {
    let sensors = capture.children(&format!("{folder}/hwmon"));
    let (celsius, thermal) = conditions::hottest(capture, &sensors);
    let slowed = ["thermal", "prochot"]
        .map(|reason| capture.file(format!("{folder}/tile0/gt0/freq0/throttle/reason_{reason}")));
    let slowed = slowed.into_iter().flatten().map(|flag| Thermal::throttled_if(flag != "0"));
    let mut power_files =
        sensors.iter().flat_map(|sensor| ["average", "input"].map(|kind| format!("{sensor}/power1_{kind}")));
    let microwatts = power_files.find_map(|path| positive(capture.file(path)?));
    (celsius, slowed.chain(thermal).max(), microwatts.map(|microwatts| microwatts / 1e6))
}

fn from_rocm_smi(json: &str) -> Vec<Gpu> {
    let report: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
    let driver = report.get("system").and_then(|system| system["Driver version"].as_str());
    let gpus = report.values().filter_map(|card| {
        let text = |key: &str| card[key].as_str();
        let device = ["Device ID", "Card Model", "Card model"].into_iter().find_map(|key| hex(text(key)?))?;
        let (vram, gtt) = (text("VRAM Total Memory (B)"), text("GTT Total Memory (B)"));
        Some(Gpu {
            driver: driver.map(String::from),
            temperature_c: text("Temperature (Sensor edge) (C)").and_then(positive),
            power_w: text("Average Graphics Package Power (W)").and_then(positive),
            ..amd(device, text("Device Rev").and_then(hex), vram, gtt)
        })
    });
    gpus.collect()
}

fn amd(device: u64, revision: Option<u64>, vram: Option<&str>, gtt: Option<&str>) -> Gpu {
    let unified = !AMD_CARDS.contains(&device);
    // An APU's VRAM is only what the firmware set aside. Models go to GTT where that is larger.
    let memory_bytes = vram.and_then(count).max(gtt.and_then(count).filter(|_| unified));
    Gpu { unified, memory_bytes, ..identified(Vendor::Amd, device, revision) }
}

fn identified(vendor: Vendor, device: u64, revision: Option<u64>) -> Gpu {
    let (maker, products) =
        if vendor == Vendor::Amd { ("AMD", pci_names::AMD) } else { ("Intel", pci_names::INTEL) };
    match *pci_names::names(products, device, revision) {
        [name] => Gpu::new(name, vendor, Part::named(name).peak()),
        [] => {
            let revision = revision.map(|number| format!(":{number:02x}")).unwrap_or_default();
            let name = format!("{maker} GPU {device:04x}{revision}");
            Gpu::new(name, vendor, Err("its PCI id is not in the table".into()))
        }
        ref names => Gpu::new(names.join(" or "), vendor, Err("its PCI revision was not read".into())),
    }
}

/// The RAM that AMD's compute driver sees.
pub(super) fn ram_bytes(capture: &Capture) -> Option<u64> {
    let sizes = cpu_nodes(capture).filter_map(|node| node_value(capture, node, NODE_MEMORY, "size_in_bytes"));
    sizes.reduce(u64::saturating_add)
}

fn cpu_nodes(capture: &Capture) -> impl Iterator<Item = &str> {
    let nodes = capture.children(KFD_NODES).into_iter();
    nodes.filter(|node| node_value::<u32>(capture, node, NODE, "cpu_cores_count").is_some())
}

fn node_value<T: FromStr + Default + PartialEq>(
    capture: &Capture,
    node: &str,
    file: &str,
    key: &str,
) -> Option<T> {
    count(field(capture.file(format!("{node}/{file}"))?, key, ' ')?)
}

/// Adds what AMD's compute driver knows: the compute units, and an APU's bus and the speed of its RAM.
fn add_compute_node(capture: &Capture, device: u64, gpu: &mut Gpu) {
    let property = |node, key| node_value::<u32>(capture, node, NODE, key);
    let memory = |node, key| node_value::<u32>(capture, node, NODE_MEMORY, key);
    let mut nodes = capture.children(KFD_NODES).into_iter();
    let Some(node) = nodes.find(|node| property(node, "device_id").map(u64::from) == Some(device)) else {
        return;
    };
    gpu.cores =
        property(node, "simd_count").zip(property(node, "simd_per_cu")).map(|(simds, each)| simds / each);
    // Some kernels count an LPDDR bus twice, so a width that the chip cannot have is not believed.
    let widest = if device == STRIX_HALO { 256 } else { 128 };
    let bits = memory(node, "width").filter(|&bits| gpu.unified && bits <= widest);
    let megatransfers = cpu_nodes(capture).find_map(|node| memory(node, "mem_clk_max"));
    if let (Err(_), Some(bits), Some(megatransfers)) = (&gpu.peak, bits, megatransfers) {
        gpu.peak = Ok(Peak {
            gbps: f64::from(bits) * f64::from(megatransfers) / 8000.0,
            origin: PeakOrigin::Device,
        });
    }
}
