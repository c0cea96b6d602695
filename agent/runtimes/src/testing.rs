//! Machines and models for the unit tests.

use llmfleet_artifacts::gguf::{Header, Tensor, Value};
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

pub(crate) const GB: u64 = 1 << 30;

/// Ten layers, each with 1 GB that every token reads and 4 GB in 8 experts, of which 2 are used. The input
/// table and the output layer have 1 GB each, and a token adds 512 bytes to each layer's cache.
pub(crate) fn moe_header() -> Header {
    let numbers = [
        ("block_count", 10),
        ("expert_count", 8),
        ("expert_used_count", 2),
        ("embedding_length", 128),
        ("attention.head_count", 2),
    ];
    let numbers = numbers.map(|(key, number)| (format!("moe.{key}"), Value::Unsigned(number)));
    let name = ("general.architecture".to_owned(), Value::Text("moe".into()));
    let tensor =
        |name: String, bytes| Tensor { name, shape: vec![128, 128], elements: 0, bytes: Some(bytes) };
    let parts = [("attn_k", GB / 2), ("attn_v", GB / 2), ("ffn_up_exps", 4 * GB)];
    let layers = (0..10)
        .flat_map(|layer| parts.map(|(part, bytes)| tensor(format!("blk.{layer}.{part}.weight"), bytes)));
    let ends = ["token_embd.weight", "output.weight"].map(|name| tensor(name.into(), GB));
    Header {
        metadata: numbers.into_iter().chain([name]).collect(),
        tensors: layers.chain(ends).collect(),
        file_bytes: 52 * GB,
    }
}
