//! Saved output, through the code that reads a live machine's.

use llmfleet_hardware::{Capture, Description, Thermal, describe, detect};
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

fn load(files: &[(&str, &[u8])]) -> Result<Description, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    Capture::load(folder.path()).map(|capture| describe(&capture)).map_err(|error| error.to_string())
}

#[test]
fn this_machine_reads_back_as_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let capture = Capture::of_this_machine();
    capture.save(folder.path()).unwrap();
    assert_eq!(Capture::load(folder.path()).unwrap(), capture);
    assert!(capture.save(folder.path()).unwrap_err().to_string().contains("is not empty"));
    let hardware = detect();
    assert_eq!(describe(&capture).hardware, hardware);
    assert_eq!(hardware.arch.as_deref(), Some(std::env::consts::ARCH));
    assert!(hardware.chip.is_some() && hardware.os.is_some() && hardware.memory_bytes > Some(100 << 20));
    assert!(hardware.compute_threads.is_some() && hardware.compute_threads <= hardware.cpu_cores);
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let csv = "name, memory.total [MiB]\nNVIDIA L4, 23034 MiB\n";
    let clean = load(&[("nvidia-smi-query-gpu.csv", csv.as_bytes())]).unwrap();
    assert_eq!(clean.gpus[0].memory_bytes, Some(23034 << 20));
    let marked = format!("\u{feff}{}", csv.replace('\n', "\r\n"));
    let wide: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [marked.as_bytes(), &wide] {
        assert_eq!(load(&[("NVIDIA-SMI-query-gpu.CSV", content)]).unwrap(), clean);
    }
}

#[test]
fn a_wrong_folder_or_file_is_named() {
    assert!(load(&[("notes.txt", b"hello")]).unwrap_err().contains("holds no saved hardware output"));
    let broken = load(&[("fs.json", b"{\n\"/proc/meminfo\": 7}")]).unwrap_err();
    assert!(broken.contains("fs.json is not the JSON that was expected") && broken.contains("line 2"));
    assert!(load(&[("sysctl.txt", &vec![b'x'; 65_000_000])]).unwrap_err().contains("past 64 MB"));
    assert!(
        load(&[("nvidia-smi-query-gpu.csv", b"0, L4")]).unwrap().problems[0].contains("no `name` column")
    );
}

/// The machine in the shape of a capture's `expected.json`.
fn as_expected(machine: &Description) -> Value {
    let gpus = machine.gpus.iter().map(|gpu| {
        json!({
            "name": gpu.name, "cores": gpu.cores, "unified": gpu.unified,
            "memory_mib": gpu.memory_bytes.map(|bytes| bytes >> 20),
            "peak_gb_s": gpu.peak.as_ref().ok().map(|peak| peak.gbps),
            "mig_enabled": gpu.mig_instances.is_some(),
            "mig_instances": gpu.mig_instances.clone().unwrap_or_default(),
        })
    });
    let gpu = machine.gpus.first();
    let state = json!({
        "temperature_c": gpu.and_then(|gpu| gpu.temperature_c),
        "power_w": gpu.and_then(|gpu| gpu.power_w),
        "throttled": machine.conditions.thermal.map(|thermal| thermal == Thermal::Throttled),
        "power_source": machine.conditions.power_source,
    });
    let mut states = state.clone();
    states["load"] = state;
    json!({
        "chip": machine.hardware.chip, "model": machine.model, "memory_bytes": machine.hardware.memory_bytes,
        "cpu": { "physical": machine.hardware.cpu_cores, "tiers": machine.core_tiers },
        "gpus": gpus.collect::<Vec<_>>(), "state": states,
    })
}

/// Compares what both sides have a field for. A null expectation matters only for a bandwidth.
fn compare(path: String, expected: &Value, found: &Value, differences: &mut Vec<String>) {
    let is_peak = path.ends_with("peak_gb_s");
    match (expected, found) {
        (Value::Null, _) if !is_peak => {}
        (Value::Object(expected), Value::Object(found)) => {
            for (key, found) in found.iter().filter(|(key, _)| expected.contains_key(*key)) {
                compare(format!("{path}.{key}"), &expected[key], found, differences);
            }
        }
        (Value::Array(expected), Value::Array(found)) if expected.len() == found.len() => {
            for (expected, found) in expected.iter().zip(found) {
                compare(path.clone(), expected, found, differences);
            }
        }
        _ => {
            let tolerance = if is_peak { 0.03 } else { 0.0 };
            let numbers = expected.as_f64().zip(found.as_f64());
            if !numbers
                .map_or(expected == found, |(expected, found)| (found / expected - 1.0).abs() <= tolerance)
            {
                differences.push(format!("{path} is {found}"));
            }
        }
    }
}

#[test]
#[ignore = "needs the shared hardware captures"]
fn real_captures_give_their_expected_values() {
    let captures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/hardware/captures");
    let mut folders: Vec<_> = fs::read_dir(captures).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.retain(|folder| folder.is_dir());
    folders.sort();
    assert_eq!(folders.len(), 23);
    let mut differences = Vec::new();
    for folder in folders {
        let expected: Value =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let more = folder.join(if expected["needs_other_units"].is_null() { "load" } else { "other-units" });
        let merged = tempfile::tempdir().unwrap();
        for entry in [&folder, &more].into_iter().flat_map(fs::read_dir).flatten() {
            let entry = entry.unwrap();
            std::os::unix::fs::symlink(entry.path(), merged.path().join(entry.file_name())).unwrap();
        }
        let found = as_expected(&describe(&Capture::load(merged.path()).unwrap()));
        compare(folder.file_name().unwrap().display().to_string(), &expected, &found, &mut differences);
    }
    let known = [
        // The capture lacks the PCI revision that tells these three apart.
        "amd-rx-9070-xt.gpus.name is \"Radeon RX 9070 or Radeon RX 9070 GRE or Radeon RX 9070 XT\"",
        "amd-rx-9070-xt.gpus.peak_gb_s is null",
        // This is what a model can use, where the expected value is the firmware's share.
        "amd-strix-point-apu.gpus.memory_mib is 15679",
    ];
    assert_eq!(differences, known);
}
