//! Machines for the unit tests.

use llmfleet_common::{Accelerator, Hardware, Vendor};

pub(crate) fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

pub(crate) fn cpu_machine() -> Hardware {
    Hardware {
        compute_threads: Some(8),
        cpu_features: strings(&["AVX", "AVX2", "AVX512", "AVX512_BF16"]),
        ..Hardware::default()
    }
}

pub(crate) fn gpu_machine(driver: &str) -> Hardware {
    let gpu = Accelerator {
        name: "NVIDIA GeForce RTX 4090".into(),
        vendor: Vendor::Nvidia,
        memory_bytes: Some(24 << 30),
        unified: false,
        driver: Some(driver.into()),
        bandwidth_gbps: None,
    };
    Hardware { accelerators: vec![gpu], ..cpu_machine() }
}
