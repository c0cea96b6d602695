//! Every setting of a load, decided by us where the plan is silent.

use crate::Error;
use llmfleet_common::{GpuLayers, Hardware, Settings, Vendor};
use std::{env, num::NonZero};

/// Runtimes stop a token or two before their context is full, and a prompt may come out slightly long.
const CONTEXT_SLACK: u32 = 32;
/// llama.cpp rounds its context up to a multiple of this.
const CONTEXT_STEP: u32 = 256;
/// More layers than any model has.
const EVERY_LAYER: u32 = 999;
/// The prompt tokens of one pass through the model, as in `llama-bench`.
const BATCH_TOKENS: u32 = 512;

/// Makes CUDA number the cards as `llmfleet hardware` does.
pub(crate) const PCI_ORDER: (&str, &str) = ("CUDA_DEVICE_ORDER", "PCI_BUS_ID");

/// What a server must be able to hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capacity {
    /// The tokens of one request's prompt and answer.
    pub depth: u32,
    /// The requests that run at once, each with the whole depth.
    pub slots: u32,
    pub embeds: bool,
}

impl Capacity {
    pub fn of(depth: u32) -> Self {
        Self { depth, slots: 1, embeds: false }
    }

    pub fn tokens(self) -> u32 {
        self.depth.saturating_mul(self.slots)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Choices {
    pub slots: u32,
    pub embeds: bool,
    pub threads: u32,
    /// Of each slot.
    pub context: u32,
    pub gpu_layers: GpuLayers,
    pub flash_attention: bool,
    pub kv_type: String,
    pub batch: u32,
    pub cpu_experts: Option<GpuLayers>,
    pub gpus: Option<Vec<u32>>,
}

impl Choices {
    /// `gpu_usable`: the build can use a GPU of this machine.
    pub(crate) fn new(
        asked: &Settings,
        hardware: &Hardware,
        gpu_usable: bool,
        depth: u32,
    ) -> Result<Self, Error> {
        let refuse = |reason: String| Err(Error::Settings(reason));
        let kv_type = asked.kv_type.as_deref().unwrap_or("f16").to_lowercase();
        if !Settings::KV_TYPES.contains(&kv_type.as_str()) {
            return refuse(format!(
                "`{kv_type}` is not a kv_type; use one of {}",
                Settings::KV_TYPES.join(", ")
            ));
        }
        let quantized_cache = kv_type != "f16";
        if asked.threads == Some(0) {
            return refuse("threads must be 1 or more".into());
        }
        let gpu_layers = match asked.gpu_layers {
            _ if !gpu_usable => GpuLayers::Count(0),
            layers => layers.unwrap_or(GpuLayers::All),
        };
        let all_threads = || std::thread::available_parallelism().map_or(1, NonZero::get) as u32;
        Ok(Self {
            slots: 1,
            embeds: false,
            threads: asked.threads.or(hardware.compute_threads).unwrap_or_else(all_threads),
            context: depth
                .saturating_add(CONTEXT_SLACK)
                .checked_next_multiple_of(CONTEXT_STEP)
                .unwrap_or(depth),
            gpu_layers,
            // On a CPU, flash attention can halve decode speed.
            flash_attention: asked
                .flash_attention
                .unwrap_or(gpu_layers != GpuLayers::Count(0) || quantized_cache),
            kv_type,
            batch: asked.batch.unwrap_or(BATCH_TOKENS),
            cpu_experts: asked.cpu_experts.filter(|&layers| layers != GpuLayers::Count(0)),
            gpus: asked.gpus.clone(),
        })
    }

    pub(crate) fn whole_context(&self) -> u32 {
        self.context.saturating_mul(self.slots)
    }

    pub(crate) fn gpu_layer_count(&self) -> u32 {
        match self.gpu_layers {
            GpuLayers::Count(layers) => layers,
            GpuLayers::All => EVERY_LAYER,
        }
    }

    /// What hides from a program the GPUs that were not chosen.
    pub(crate) fn gpu_variables(&self, hardware: &Hardware) -> Result<Vec<(&'static str, String)>, Error> {
        let all = hardware.inference_gpus().count();
        let Some(gpus) = self.gpus.as_ref().filter(|gpus| gpus.len() < all) else { return Ok(Vec::new()) };
        let is_all = |vendor| hardware.inference_gpus().all(|gpu| gpu.vendor == vendor);
        let variable = if is_all(Vendor::Nvidia) {
            "CUDA_VISIBLE_DEVICES"
        } else if is_all(Vendor::Amd) {
            "HIP_VISIBLE_DEVICES"
        } else {
            return Err(Error::Settings(
                "this runtime chooses `gpus` only among NVIDIA or among AMD cards".into(),
            ));
        };
        Ok(vec![
            (variable, narrowed(env::var(variable).ok().as_deref(), gpus)),
            (PCI_ORDER.0, PCI_ORDER.1.into()),
        ])
    }
}

/// The machine's GPUs are those that `visible` leaves it, so places count within that list.
fn narrowed(visible: Option<&str>, places: &[u32]) -> String {
    let device = |&place: &u32| match visible {
        Some(list) => list.split(',').nth(place as usize).unwrap_or_default().trim().to_owned(),
        None => place.to_string(),
    };
    places.iter().map(device).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cpu_machine;

    fn choose(asked: Settings, gpu_usable: bool) -> Result<Choices, Error> {
        Choices::new(&asked, &cpu_machine(), gpu_usable, 384)
    }

    #[test]
    fn flash_attention_follows_the_device() {
        let on_cpu = choose(Settings::default(), false).unwrap();
        assert_eq!((on_cpu.flash_attention, on_cpu.gpu_layer_count(), on_cpu.threads), (false, 0, 8));
        let on_gpu = choose(Settings::default(), true).unwrap();
        assert_eq!((on_gpu.flash_attention, on_gpu.gpu_layers), (true, GpuLayers::All));
        let kept_off_the_gpu = Settings { gpu_layers: Some(GpuLayers::Count(0)), ..Settings::default() };
        assert!(!choose(kept_off_the_gpu, true).unwrap().flash_attention);
    }

    #[test]
    fn a_quantized_cache_needs_flash_attention() {
        let quantized = Settings { kv_type: Some("Q8_0".into()), ..Settings::default() };
        assert!(choose(quantized.clone(), false).unwrap().flash_attention);
        let without = Settings { flash_attention: Some(false), ..quantized };
        assert!(
            without.refusal("llama.cpp", &[], &cpu_machine(), false).unwrap().contains("flash attention")
        );
    }

    #[test]
    fn chosen_gpus_count_among_the_visible_ones() {
        assert_eq!(narrowed(None, &[0, 2]), "0,2");
        assert_eq!(narrowed(Some("4, GPU-ab, 7"), &[1, 2]), "GPU-ab,7");
    }

    #[test]
    fn the_context_has_room_beyond_the_depth() {
        let context =
            |depth| Choices::new(&Settings::default(), &cpu_machine(), false, depth).unwrap().context;
        assert_eq!([context(384), context(512), context(u32::MAX)], [512, 768, u32::MAX]);
    }
}
