//! Which memory a loaded model is read from, and how much of it each token reads.

use llmfleet_common::{
    Accelerator, BandwidthLimit, EngineStamp, GpuLayers, Hardware, LLAMA_CPP, LimitKind, OLLAMA, Series,
    Shortfall, Timing, Traffic,
};
use llmfleet_runtimes::Server;

pub(super) fn is_on_cpu(engine: &EngineStamp) -> bool {
    engine.device == "CPU"
}

/// The GPUs that the runtime names, or every useful one where it names them otherwise than the driver does.
fn gpus_of<'a>(engine: &EngineStamp, hardware: &'a Hardware) -> Vec<&'a Accelerator> {
    let named: Vec<_> =
        hardware.accelerators.iter().filter(|gpu| engine.device.contains(&gpu.name)).collect();
    match named.is_empty() && !is_on_cpu(engine) {
        true => hardware.inference_gpus().collect(),
        false => named,
    }
}

pub(super) fn gpu_of<'a>(engine: &EngineStamp, hardware: &'a Hardware) -> Option<&'a Accelerator> {
    gpus_of(engine, hardware).first().copied()
}

/// `None` where the model is read from memories of different speeds, or from several at once.
pub(super) fn gpu_limit(
    engine: &EngineStamp,
    series: &Series,
    hardware: &Hardware,
) -> Option<BandwidthLimit> {
    let gpus = gpus_of(engine, hardware);
    let (first, gbps) = gpus.first().and_then(|gpu| Some((gpu, gpu.bandwidth_gbps?)))?;
    let is_split = matches!(series.settings.gpu_layers, Some(GpuLayers::Count(_)))
        || engine.shortfalls.iter().any(|one| matches!(one, Shortfall::GpuPartlyUsed { .. }));
    // These give each card some layers, so the cards take turns.
    let reads_one_at_a_time = gpus.len() == 1 || [LLAMA_CPP, OLLAMA].contains(&series.runtime.as_str());
    let are_alike = gpus.iter().all(|gpu| gpu.bandwidth_gbps == Some(gbps));
    (are_alike && reads_one_at_a_time && (first.unified || !is_split))
        .then_some(BandwidthLimit { gbps, kind: LimitKind::Peak })
}

/// At the run's mean depth.
pub(super) fn of(timing: &Timing, server: &Server, limit: BandwidthLimit) -> Option<Traffic> {
    let depth = timing.prompt_tokens?.saturating_add(timing.output_tokens? / 2);
    Some(Traffic { bytes_per_token: server.bytes_per_token(depth)?, limit })
}
