//! Heat and power at the moment of the capture.

use super::{field, number, positive};
use crate::capture::{PMSET, THERMAL_PRESSURE};
use crate::{Capture, Conditions, Gpu, Thermal};

/// The hwmon drivers that read a CPU.
pub(crate) const CPU_SENSORS: [&str; 4] = ["coretemp", "k10temp", "zenpower", "cpu_thermal"];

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
        power_source: on_battery(capture, &pmset).map(|on_battery| if on_battery { "battery" } else { "ac" }),
        power_mode: mode.and_then(|mode| ["automatic", "low", "high"].get(number::<usize>(mode)?).copied()),
    }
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

fn on_battery(capture: &Capture, pmset: &str) -> Option<bool> {
    if let Some((_, source)) = pmset.split_once("drawing from '") {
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
