//! Which of a machine's hardware a build leaves idle.

use llmfleet_common::{Hardware, Shortfall};

/// The instruction sets that change speed markedly. Good builds often leave out the smaller extensions.
const DECISIVE_FEATURES: [&str; 5] = ["AVX", "AVX2", "AVX512", "NEON", "DOTPROD"];

/// How much of a model is on the GPU, beside what the plan asked for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct GpuShare {
    pub percent: u8,
    /// The plan limited the GPU's layers to what it holds.
    pub as_planned: bool,
}

impl GpuShare {
    pub(crate) fn all_or_nothing(uses_gpu: bool) -> Self {
        Self { percent: if uses_gpu { 100 } else { 0 }, as_planned: false }
    }
}

/// `cpu_features` are the build's, where they are known.
pub(crate) fn shortfalls(
    hardware: &Hardware,
    gpu: GpuShare,
    cpu_features: Option<&[String]>,
) -> Vec<Shortfall> {
    let idle_gpu = match gpu.percent {
        _ if gpu.as_planned => None,
        0 => hardware.inference_gpus().next().map(|gpu| Shortfall::GpuUnused { gpu: gpu.name.clone() }),
        percent @ ..100 => Some(Shortfall::GpuPartlyUsed { percent }),
        _ => None,
    };
    let idle_vectors = cpu_features.filter(|_| gpu.percent < 100).and_then(|used| {
        let decisive = hardware.cpu_features.iter().filter(|name| DECISIVE_FEATURES.contains(&name.as_str()));
        let missing: Vec<_> = decisive.filter(|name| !used.contains(name)).cloned().collect();
        (!missing.is_empty()).then_some(Shortfall::VectorInstructionsUnused { missing })
    });
    idle_gpu.into_iter().chain(idle_vectors).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu_machine, gpu_machine, strings};

    #[test]
    fn only_decisive_instructions_count() {
        let on_cpu = GpuShare::all_or_nothing(false);
        let missing = strings(&["AVX", "AVX2", "AVX512"]);
        assert_eq!(shortfalls(&cpu_machine(), on_cpu, Some(&missing)), []);
        assert_eq!(shortfalls(&cpu_machine(), on_cpu, None), []);
        assert_eq!(
            shortfalls(&cpu_machine(), on_cpu, Some(&strings(&["SSE3"]))),
            [Shortfall::VectorInstructionsUnused { missing }]
        );
    }

    #[test]
    fn an_idle_gpu_counts_unless_the_plan_asked_for_it() {
        let machine = gpu_machine("580.65");
        let found = |percent, as_planned| shortfalls(&machine, GpuShare { percent, as_planned }, None);
        assert_eq!(found(0, false), [Shortfall::GpuUnused { gpu: "NVIDIA GeForce RTX 4090".into() }]);
        assert_eq!(found(60, false), [Shortfall::GpuPartlyUsed { percent: 60 }]);
        assert_eq!(found(0, true), []);
        assert_eq!(found(60, true), []);
    }

    #[test]
    fn the_cpu_does_not_matter_to_a_model_that_is_all_on_the_gpu() {
        assert_eq!(shortfalls(&gpu_machine("580.65"), GpuShare::all_or_nothing(true), Some(&[])), []);
    }
}
