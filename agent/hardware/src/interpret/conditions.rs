//! Heat and power at the moment of the capture.

use super::{field, number, nvidia, positive};
use crate::capture::{PMSET, THERMAL_PRESSURE};
use crate::{Capture, Conditions, Gpu, Thermal};

/// The hwmon drivers that read a CPU.
pub(crate) const CPU_SENSORS: [&str; 4] = ["coretemp", "k10temp", "zenpower", "cpu_thermal"];
pub(crate) const PLATFORM_PROFILE: &str = "/sys/firmware/acpi/platform_profile";
pub(crate) const JETSON_MODE: &str = "/var/lib/nvpmodel/status";

pub(super) fn of(capture: &Capture, gpus: &[Gpu]) -> Conditions {
    let mut sensors = capture.children("/sys/class/hwmon");
    sensors.retain(|sensor| {
        capture.file(format!("{sensor}/name")).is_some_and(|name| CPU_SENSORS.contains(&name))
    });
    let (cpu_temperature_c, cpu) = hottest(capture, &sensors);
    // The levels of OSThermalNotification.h: nominal, moderate, heavy, trapping and sleeping.
    let pressure = number::<u8>(capture.output(THERMAL_PRESSURE)).map(|level| match level {
        0 => Thermal::Nominal,
        1 => Thermal::Warm,
        _ => Thermal::Throttled,
    });
    let pmset = capture.outputs(PMSET).collect::<Vec<_>>().join("\n");
    let speed_limit = field(&pmset, "CPU_Speed_Limit", '=').and_then(number::<u8>);
    let intel_mac = speed_limit.map(|percent| Thermal::throttled_if(percent < 100));
    let mode = field(&pmset, "powermode", ' ').or(field(&pmset, "lowpowermode", ' '));
    Conditions {
        thermal: gpus.iter().map(|gpu| gpu.thermal).chain([cpu, pressure, intel_mac]).flatten().max(),
        cpu_temperature_c,
        gpu_temperature_c: gpus.iter().filter_map(|gpu| gpu.temperature_c).reduce(f64::max),
        power_source: on_battery(capture).map(|on_battery| if on_battery { "battery" } else { "ac" }),
        power_mode: mode.or(capture.file(PLATFORM_PROFILE)).and_then(|mode| match mode {
            "0" | "balanced" | "balanced-performance" => Some("automatic"),
            "1" | "low-power" | "quiet" | "cool" => Some("low"),
            "2" | "performance" => Some("high"),
            _ => None,
        }),
    }
}

/// The settings that bound the machine's power, for its stamp.
pub(super) fn power_settings(capture: &Capture, conditions: &Conditions) -> Option<String> {
    let caps = capture.system_files.iter().filter(|(path, _)| path.ends_with("/power1_cap"));
    let limits = nvidia::power_limits(capture).chain(caps.filter_map(|(_, cap)| Some(positive(cap)? / 1e6)));
    let jetson = capture.file(JETSON_MODE).and_then(|status| number::<u32>(field(status, "pmode", ':')?));
    let mut parts: Vec<_> = conditions.power_mode.map(String::from).into_iter().collect();
    parts.extend(jetson.map(|mode| format!("nvpmodel {mode}")));
    parts.extend(limits.map(|watts| format!("GPU limit {watts:.0} W")));
    parts.dedup();
    Some(parts.join(", ")).filter(|text| !text.is_empty())
}

/// The highest temperature of these hwmon folders, and whether any sensor that states a limit is at it.
pub(super) fn hottest(capture: &Capture, folders: &[&str]) -> (Option<f64>, Option<Thermal>) {
    let celsius = |path: &str| Some(positive(capture.file(path)?)? / 1e3);
    let files = folders.iter().flat_map(|folder| capture.children(folder));
    let inputs = files.filter(|path| path.ends_with("_input") && path.contains("/temp"));
    let readings: Vec<_> =
        inputs.filter_map(|path| Some((celsius(path)?, celsius(&path.replace("_input", "_crit"))))).collect();
    let verdicts = readings.iter().filter_map(|&(now, limit)| Some(Thermal::throttled_if(now >= limit?)));
    (readings.iter().map(|&(now, _)| now).reduce(f64::max), verdicts.max())
}

pub(crate) fn on_battery(capture: &Capture) -> Option<bool> {
    if let Some((_, source)) = capture.outputs(PMSET).find_map(|text| text.split_once("drawing from '")) {
        return Some(!source.starts_with("AC Power"));
    }
    let statuses = capture.children("/sys/class/power_supply").into_iter().filter_map(|supply| {
        let file = |name| capture.file(format!("{supply}/{name}"));
        // A mouse has a battery too.
        file("status").filter(|&status| {
            status != "Unknown" && file("type") == Some("Battery") && file("scope") != Some("Device")
        })
    });
    statuses.map(|status| status == "Discharging").max()
}

#[test]
fn only_the_machines_own_battery_counts() {
    let mut capture = Capture::default();
    let mut add = |name: &str, scope: &str, status: &str| {
        let files = [("type", "Battery"), ("scope", scope), ("status", status)];
        let files = files.map(|(file, word)| (format!("/sys/class/power_supply/{name}/{file}"), word.into()));
        capture.system_files.extend(files);
        on_battery(&capture)
    };
    assert_eq!(add("mouse", "Device", "Discharging"), None);
    assert_eq!(add("BAT0", "System", "Not charging"), Some(false));
    assert_eq!(add("BAT1", "System", "Discharging"), Some(true));
}
