//! Asks macOS's own tools, Metal and the thermal notification.

use super::{Reader, Sensors, lines_where, run_tool};
use crate::Capture;
use crate::capture::{METAL_LIMIT, SW_VERS, SYSCTL, THERMAL_PRESSURE};
use objc2_metal::{MTLCopyAllDevices, MTLDevice};
use std::ffi::{c_char, c_int};

/// Only lines that hold one of these are kept, since the others name units and programs.
const IOREG_KEYS: [&str; 3] = ["\"model\"", "gpu-core-count", "NumANECores"];

unsafe extern "C" {
    fn notify_register_check(name: *const c_char, token: *mut c_int) -> u32;
    fn notify_get_state(token: c_int, state: *mut u64) -> u32;
    safe fn notify_cancel(token: c_int) -> u32;
}

#[link(name = "IOKit", kind = "framework")]
unsafe extern "C" {
    safe fn IOPSGetTimeRemainingEstimate() -> f64;
}

pub(super) fn readers(sensors: Sensors) -> Vec<Reader> {
    let mut readers: Vec<Reader> = vec![
        ("sysctl", || printed(SYSCTL, "/usr/sbin/sysctl", &["hw", "machdep.cpu"], &["hw.", "machdep."])),
        ("sw_vers", || printed(SW_VERS, "/usr/bin/sw_vers", &[], &["Product"])),
        ("ioreg", || ioreg("ioreg-accelerator.txt", "AGXAccelerator", &IOREG_KEYS)),
        ("ioreg", || ioreg("ioreg-neural-engine.txt", "H11ANEIn", &IOREG_KEYS)),
        ("Metal", metal_limit),
        ("pmset", power_mode),
    ];
    if sensors == Sensors::Read {
        readers.push(("the power supply", power_source));
        readers.push(("the thermal notification", thermal_pressure));
    }
    readers
}

/// In the words of `pmset -g batt`.
pub(crate) fn power_source() -> Capture {
    /// `kIOPSTimeRemainingUnlimited` of IOPowerSources.h.
    const ON_MAINS: f64 = -2.0;
    let source = if IOPSGetTimeRemainingEstimate() == ON_MAINS { "AC" } else { "Battery" };
    Capture::with_output("pmset-batt.txt", format!("Now drawing from '{source} Power'\n"))
}

pub(super) fn power_mode() -> Capture {
    printed("pmset-g.txt", "/usr/bin/pmset", &["-g"], &["powermode"])
}

pub(super) fn ioreg(name: &str, class: &str, keys: &[&str]) -> Capture {
    printed(name, "/usr/sbin/ioreg", &["-r", "-d", "1", "-w", "0", "-c", class], keys)
}

fn printed(name: &str, program: &str, args: &[&str], keys: &[&str]) -> Capture {
    let wanted = |line: &str| keys.iter().any(|key| line.contains(key));
    let keep =
        |output: llmfleet_process::Output| Capture::with_output(name, lines_where(&output.stdout, wanted));
    run_tool(program, args).map_or_else(Capture::with_problem, keep)
}

/// Lists the devices, because there is no default one outside a graphical session.
fn metal_limit() -> Capture {
    let limit = MTLCopyAllDevices().firstObject().map(|device| device.recommendedMaxWorkingSetSize());
    limit.map(|bytes| Capture::with_output(METAL_LIMIT, format!("{bytes}\n"))).unwrap_or_default()
}

pub(super) fn thermal_pressure() -> Capture {
    let (mut token, mut level) = (0, 0);
    // SAFETY: the name is a C string, and the token can be written.
    if unsafe { notify_register_check(c"com.apple.system.thermalpressurelevel".as_ptr(), &mut token) } != 0 {
        return Capture::default();
    }
    // SAFETY: the level can be written.
    let status = unsafe { notify_get_state(token, &mut level) };
    notify_cancel(token);
    if status == 0 {
        Capture::with_output(THERMAL_PRESSURE, format!("{level}\n"))
    } else {
        Capture::default()
    }
}
