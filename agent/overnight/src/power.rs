//! Whether the machine draws on a battery, asked often enough that no program is started for it.

#[cfg(target_os = "macos")]
pub(crate) fn on_battery() -> bool {
    /// `kIOPSTimeRemainingUnlimited` of IOPowerSources.h.
    const ON_MAINS: f64 = -2.0;
    #[link(name = "IOKit", kind = "framework")]
    unsafe extern "C" {
        safe fn IOPSGetTimeRemainingEstimate() -> f64;
    }
    IOPSGetTimeRemainingEstimate() != ON_MAINS
}

#[cfg(target_os = "linux")]
pub(crate) fn on_battery() -> bool {
    draws_on_battery("/sys/class/power_supply".as_ref())
}

#[cfg(target_os = "linux")]
fn draws_on_battery(supplies: &std::path::Path) -> bool {
    supplies.read_dir().into_iter().flatten().flatten().any(|supply| {
        let says = |file, word| {
            std::fs::read_to_string(supply.path().join(file)).is_ok_and(|text| text.trim() == word)
        };
        // A mouse has a battery too.
        says("type", "Battery") && !says("scope", "Device") && says("status", "Discharging")
    })
}

#[cfg(target_os = "linux")]
#[test]
fn only_the_machines_own_battery_counts() {
    let folder = tempfile::tempdir().unwrap();
    let add = |name: &str, scope: &str, status: &str| {
        let supply = folder.path().join(name);
        std::fs::create_dir(&supply).unwrap();
        for (file, word) in [("type", "Battery"), ("scope", scope), ("status", status)] {
            std::fs::write(supply.join(file), format!("{word}\n")).unwrap();
        }
        draws_on_battery(folder.path())
    };
    assert!(!draws_on_battery(&folder.path().join("none")));
    assert!(!add("mouse", "Device", "Discharging"));
    assert!(!add("BAT0", "System", "Not charging"));
    assert!(add("BAT1", "System", "Discharging"));
}
