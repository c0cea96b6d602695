//! Which memory a loaded model is read from, and how much of it each token reads.

use llmfleet_common::{
    Accelerator, BandwidthLimit, EngineStamp, GpuLayers, Hardware, LLAMA_CPP, LimitKind, OLLAMA, Series,
    Timing, Traffic,
};
use llmfleet_runtimes::Server;

pub(super) fn is_on_cpu(engine: &EngineStamp) -> bool {
    engine.device == "CPU"
}

/// The chosen GPUs that the runtime names, or all of them where it names them otherwise than the driver does.
pub(super) fn gpus_of<'a>(
    engine: &EngineStamp,
    series: &'a Series,
    hardware: &'a Hardware,
) -> Vec<&'a Accelerator> {
    let chosen = || series.settings.gpus_of(hardware).filter(|_| !is_on_cpu(engine));
    let named: Vec<_> = chosen().filter(|gpu| engine.device.contains(&gpu.name)).collect();
    if named.is_empty() { chosen().collect() } else { named }
}

/// `None` where the model is read from memories of different speeds, or from several at once.
pub(super) fn gpu_limit(
    engine: &EngineStamp,
    series: &Series,
    hardware: &Hardware,
) -> Option<BandwidthLimit> {
    let gpus = gpus_of(engine, series, hardware);
    let (first, gbps) = gpus.first().and_then(|gpu| Some((gpu, gpu.bandwidth_gbps?)))?;
    let has_experts_in_ram = series.settings.cpu_experts.is_some_and(|layers| layers != GpuLayers::Count(0));
    let is_in_one_memory = first.unified || (engine.gpu_percent() == Some(100) && !has_experts_in_ram);
    // These give each card some layers, so the cards take turns.
    let reads_one_at_a_time = gpus.len() == 1 || [LLAMA_CPP, OLLAMA].contains(&series.runtime.as_str());
    let are_alike = gpus.iter().all(|gpu| gpu.bandwidth_gbps == Some(gbps));
    (is_in_one_memory && are_alike && reads_one_at_a_time)
        .then_some(BandwidthLimit { gbps, kind: LimitKind::Peak })
}

/// At the run's mean depth.
pub(super) fn of(timing: &Timing, server: &Server, limit: BandwidthLimit) -> Option<Traffic> {
    let depth = timing.prompt_tokens?.saturating_add(timing.output_tokens? / 2);
    Some(Traffic { bytes_per_token: server.bytes_per_token(depth)?, limit })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    fn limit(runtime: &str, device: &str, on_gpu: &str, cards: &[(&str, f64)]) -> Option<f64> {
        let card = |&(name, gbps): &(&str, f64)| json!({"name": name, "vendor": "nvidia", "unified": false, "bandwidth_gbps": gbps});
        let hardware =
            json!({"memory_bandwidth_gbps": 90, "accelerators": cards.iter().map(card).collect::<Vec<_>>()});
        let series = json!({"variant_key": "m", "runtime": runtime, "settings": {}, "placement": "once"});
        let settings = [(EngineStamp::ON_GPU.into(), on_gpu.into())].into();
        let engine = EngineStamp { device: device.into(), settings, ..EngineStamp::default() };
        Some(gpu_limit(&engine, &from_value(series).unwrap(), &from_value(hardware).unwrap())?.gbps)
    }

    #[test]
    fn a_gpu_result_is_held_against_its_own_memory_or_none() {
        let (l4, h100) = (("L4", 300.0), ("H100", 3350.0));
        assert_eq!(limit(LLAMA_CPP, "CUDA: H100", "100%", &[l4, h100]), Some(3350.0));
        assert_eq!(limit(LLAMA_CPP, "CUDA: L4, L4", "100%", &[l4, l4]), Some(300.0));
        assert_eq!(limit(LLAMA_CPP, "CUDA: L4, H100", "100%", &[l4, h100]), None);
        assert_eq!(limit(LLAMA_CPP, "CUDA: L4", "60%", &[l4]), None);
        assert_eq!(limit("vllm", "CUDA: L4, L4", "100%", &[l4, l4]), None);
        assert_eq!(limit(LLAMA_CPP, "Vulkan: unknown", "100%", &[]), None);
    }
}
