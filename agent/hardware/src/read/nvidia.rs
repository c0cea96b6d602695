//! Asks NVML, or else `nvidia-smi`. Either answer is kept in the forms that `nvidia-smi` prints.

use super::linux::{content, expand};
use super::nvml_child::{CARDS, NvmlChild};
use super::run_tool;
use crate::Capture;
use crate::capture::{NVIDIA_CSV, NVIDIA_LIST};
use crate::interpret::{NVIDIA_SILENT, nvidia_listing};
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use serde::{Deserialize, Serialize};
use std::env;
use std::path::Path;

const SMI_COLUMNS: &str = "name,driver_version,memory.total,clocks.max.memory,mig.mode.current,\
                           temperature.gpu,power.draw,clocks_throttle_reasons.active,power.limit";
/// What only NVML knows.
const NVML_COLUMNS: &str = "memory.bus_width,cuda_cores";
const WSL_SMI: &str = "/usr/lib/wsl/lib/nvidia-smi";

/// The UUIDs serve only to apply `CUDA_VISIBLE_DEVICES`, and are not kept.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Card {
    pub uuid: String,
    name: String,
    row: String,
    /// The profile and UUID of each MIG instance.
    instances: Vec<(String, String)>,
}

pub(super) fn read() -> Capture {
    // Under WSL2 only the tool is known to work.
    let cards = if Path::new(WSL_SMI).exists() {
        from_smi(WSL_SMI)
    } else if has_card() {
        let answer = NvmlChild::start().ask(CARDS).and_then(|line| serde_json::from_str(&line).ok());
        answer.map_or_else(|| from_smi("nvidia-smi"), Ok)
    } else {
        return Capture::default();
    };
    match cards {
        Ok(cards) => capture_of(&only_visible(cards)),
        Err(cause) => Capture::with_problem(format_args!("{NVIDIA_SILENT}: {cause}")),
    }
}

fn has_card() -> bool {
    let is_display_device =
        |uevent: String| uevent.contains("PCI_ID=10DE:") && uevent.contains("PCI_CLASS=30");
    Path::new("/dev/nvidiactl").exists()
        || expand("/sys/bus/pci/devices/*/uevent")
            .iter()
            .filter_map(|path| content(path))
            .any(is_display_device)
}

pub(super) fn from_nvml(nvml: &Nvml) -> Result<Vec<Card>, NvmlError> {
    let driver = nvml.sys_driver_version()?;
    // A card that this process may not open is one that it cannot use.
    let devices = (0..nvml.device_count()?).filter_map(|index| nvml.device_by_index(index).ok());
    devices.map(|device| nvml_card(&device, &driver)).collect()
}

fn nvml_card(device: &Device, driver: &str) -> Result<Card, NvmlError> {
    fn cell(value: Result<impl ToString, NvmlError>) -> String {
        value.map_or_else(|_| "[N/A]".into(), |value| value.to_string())
    }
    let memory = match device.memory_info() {
        // Drivers before 510 lack this call, but their `nvidia-smi` has the figure.
        Err(missing @ NvmlError::FailedToLoadSymbol(_)) => return Err(missing),
        memory => memory,
    };
    let name = device.name()?;
    let row = [
        name.clone(),
        driver.into(),
        cell(memory.map(|memory| memory.total >> 20)),
        cell(device.max_clock_info(Clock::Memory)),
        cell(device.mig_mode().map(|mode| if mode.current == 1 { "Enabled" } else { "Disabled" })),
        cell(device.temperature(TemperatureSensor::Gpu)),
        cell(device.power_usage().map(|milliwatts| f64::from(milliwatts) / 1e3)),
        cell(device.current_throttle_reasons().map(|reasons| format!("{:#x}", reasons.bits()))),
        cell(device.power_management_limit().map(|milliwatts| f64::from(milliwatts) / 1e3)),
        cell(device.memory_bus_width()),
        cell(device.num_cores()),
    ];
    let instance = |index| {
        let instance = device.mig_device_by_index(index).ok()?;
        Some((instance.name().ok()?.rsplit_once("MIG ")?.1.to_owned(), instance.uuid().ok()?))
    };
    let instances = (0..device.mig_device_count().unwrap_or(0)).filter_map(instance).collect();
    Ok(Card { uuid: device.uuid().unwrap_or_default(), name, row: row.join(", "), instances })
}

fn from_smi(program: &str) -> Result<Vec<Card>, String> {
    let ask = |args: &[&str]| match run_tool(program, args)? {
        output if output.status.success() => Ok(output.stdout),
        output => {
            Err(format!("nvidia-smi ended with {} ({})", output.status, output.tail().replace('\n', " ")))
        }
    };
    let rows = ask(&[&format!("--query-gpu={SMI_COLUMNS}"), "--format=csv,noheader"])?;
    let cards = nvidia_listing(&ask(&["-L"])?).into_iter().zip(rows.lines());
    let cards = cards.map(|(listed, row)| Card {
        uuid: listed.uuid,
        name: listed.name,
        row: format!("{row}, [N/A], [N/A]"),
        instances: listed.instances,
    });
    Ok(cards.collect())
}

pub(super) fn only_visible(cards: Vec<Card>) -> Vec<Card> {
    visible(cards, env::var("CUDA_VISIBLE_DEVICES").ok().as_deref())
}

/// As in CUDA, an entry is a number or the start of a UUID, and a wrong one ends the list.
fn visible(cards: Vec<Card>, selection: Option<&str>) -> Vec<Card> {
    let Some(selection) = selection else { return cards };
    let select = |entry: &str| match entry.parse::<usize>() {
        Ok(index) => cards.get(index).cloned(),
        Err(_) if entry.starts_with("GPU-") => {
            cards.iter().find(|card| card.uuid.starts_with(entry)).cloned()
        }
        Err(_) if entry.starts_with("MIG-") => cards.iter().find_map(|card| {
            let instance = card.instances.iter().find(|(_, uuid)| uuid.starts_with(entry))?;
            Some(Card { instances: vec![instance.clone()], ..card.clone() })
        }),
        Err(_) => None,
    };
    selection.split(',').map(str::trim).map_while(select).collect()
}

fn capture_of(cards: &[Card]) -> Capture {
    let mut capture = Capture::with_output(NVIDIA_CSV, format!("{SMI_COLUMNS},{NVML_COLUMNS}\n"));
    for (index, card) in cards.iter().enumerate() {
        capture.merge(Capture::with_output(NVIDIA_CSV, format!("{}\n", card.row)));
        capture.merge(Capture::with_output(NVIDIA_LIST, format!("GPU {index}: {}\n", card.name)));
        for (profile, _) in &card.instances {
            capture.merge(Capture::with_output(NVIDIA_LIST, format!("  MIG {profile}\n")));
        }
    }
    capture
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::describe;

    const FAKE_SMI: &str = r#"#!/bin/sh
if [ "$1" = -L ]; then
    echo 'GPU 0: NVIDIA L4 (UUID: GPU-aaaa)'
    echo 'GPU 1: NVIDIA H100 PCIe (UUID: GPU-bbbb)'
    echo '  MIG 3g.40gb     Device  0: (UUID: MIG-cccc)'
    echo '  MIG 1g.10gb     Device  1: (UUID: MIG-dddd)'
else
    echo 'NVIDIA L4, 580.1, 23034 MiB, 6251 MHz, [N/A], 40, 16.1 W, 0x0000000000000001, 72.00 W'
    echo 'NVIDIA H100 PCIe, 580.1, 81559 MiB, 1593 MHz, Enabled, 40, 50.0 W, 0x0000000000000001, [N/A]'
fi
"#;

    /// A shell writes the script: a file that this process had open for writing may be busy to run.
    fn smi_with(script: &str) -> Result<Vec<Card>, String> {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("nvidia-smi").display().to_string();
        run_tool("/bin/sh", &["-c", "printf %s \"$1\" > \"$0\"; chmod +x \"$0\"", &program, script]).unwrap();
        from_smi(&program)
    }

    #[test]
    fn only_visible_cards_count_and_no_uuid_is_kept() {
        let cards = smi_with(FAKE_SMI).unwrap();
        let names = |selection| {
            let capture = capture_of(&visible(cards.clone(), selection));
            assert!(!format!("{capture:?}").contains("UUID"));
            describe(&capture).hardware.accelerators.into_iter().map(|gpu| gpu.name).collect::<Vec<_>>()
        };
        assert_eq!(names(None), ["NVIDIA L4", "NVIDIA H100 PCIe MIG 3g.40gb"]);
        assert_eq!(names(Some("0,7,1")), ["NVIDIA L4"]);
        assert_eq!(describe(&capture_of(&cards)).hardware.power_mode.unwrap(), "GPU limit 72 W");
        assert_eq!(names(Some("GPU-aa")), ["NVIDIA L4"]);
        assert_eq!(names(Some("MIG-dddd")), ["NVIDIA H100 PCIe MIG 1g.10gb"]);
        assert!(names(Some("")).is_empty() && names(Some("-1")).is_empty());
    }

    #[test]
    fn a_failing_tool_gives_its_own_words() {
        let failure = smi_with("#!/bin/sh\necho 'Driver/library version mismatch'; exit 18").err().unwrap();
        assert_eq!(failure, "nvidia-smi ended with exit status: 18 (Driver/library version mismatch)");
    }
}
