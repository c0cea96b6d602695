//! How many layers go on the GPU when the plan leaves that to us.

use crate::choices::Choices;
use crate::traffic::{cache_bytes, is_expert, layer_of};
use llmfleet_artifacts::gguf::{Header, Tensor};
use llmfleet_common::GpuLayers;

/// For each card's driver and compute buffers.
const SPARE_BYTES: u64 = 1 << 30;

/// What to try in turn, while a load runs out of memory. `cards` is the memory of each discrete GPU, and
/// `taken` what a draft model holds of it.
pub(crate) fn attempts(
    header: &Header,
    choices: &Choices,
    cards: &[u64],
    taken: u64,
) -> Option<Vec<GpuLayers>> {
    let layers = header.model_integer("block_count").filter(|layers| (1..=4096).contains(layers))?;
    let cache = header.facts().kv_bytes_per_token.unwrap_or(0).checked_mul(choices.whole_context().into())?;
    let cache = cache_bytes(cache, &choices.kv_type)?;
    // llama.cpp fills the GPU from the output layer backwards, and leaves the input table in RAM.
    let mut sizes = vec![cache / layers; layers as usize];
    let output = ["output.weight", "token_embd.weight"]
        .into_iter()
        .find_map(|name| header.tensors.iter().find(|tensor| tensor.name == name));
    sizes.push(output?.bytes?);
    for tensor in header.tensors.iter().filter(|tensor| !stays_in_ram(tensor, choices)) {
        if let Some(layer) = layer_of(tensor).filter(|&layer| layer < layers) {
            sizes[layer as usize] = sizes[layer as usize].checked_add(tensor.bytes?)?;
        }
    }
    let fitting = |room: u64| {
        let left =
            sizes.iter().rev().scan(room, |left, &size| left.checked_sub(size).map(|rest| *left = rest));
        left.count() as u32
    };
    let room = cards.iter().sum::<u64>().saturating_sub(taken);
    let safe = fitting(room.saturating_sub(SPARE_BYTES * cards.len() as u64)).min(layers as u32);
    let whole = (fitting(room) as usize == sizes.len()).then_some(GpuLayers::All);
    let mut attempts: Vec<_> = whole.into_iter().chain([safe, safe * 3 / 4].map(GpuLayers::Count)).collect();
    attempts.dedup();
    Some(attempts)
}

/// The bytes of the experts that `cpu_experts` keeps in RAM, and those of the whole model.
pub(crate) fn expert_bytes_in_ram(header: &Header, choices: &Choices) -> (u64, u64) {
    let bytes = |is_counted: &dyn Fn(&Tensor) -> bool| {
        header.tensors.iter().filter(|tensor| is_counted(tensor)).filter_map(|tensor| tensor.bytes).sum()
    };
    (bytes(&|tensor| stays_in_ram(tensor, choices)), bytes(&|_| true))
}

fn stays_in_ram(tensor: &Tensor, choices: &Choices) -> bool {
    is_expert(tensor)
        && match choices.cpu_experts {
            Some(GpuLayers::Count(first)) => layer_of(tensor).is_some_and(|layer| layer < first.into()),
            layers => layers.is_some(),
        }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{GB, gpu_machine, moe_header};
    use GpuLayers::{All, Count};
    use llmfleet_common::Settings;

    fn for_cards(cards: &[u64], cpu_experts: Option<GpuLayers>) -> Vec<GpuLayers> {
        let settings = Settings { cpu_experts, ..Settings::default() };
        let choices = Choices::new(&settings, &gpu_machine("580"), true, 384).unwrap();
        attempts(&moe_header(), &choices, cards, 0).unwrap()
    }

    #[test]
    fn a_model_gets_the_layers_that_fit() {
        // Ten layers of 5 GB and a little cache, and an output layer of 1 GB.
        assert_eq!(for_cards(&[80 * GB], None), [All, Count(10), Count(7)]);
        assert_eq!(for_cards(&[24 * GB], None), [Count(5), Count(3)]);
        assert_eq!(for_cards(&[24 * GB, 24 * GB], None), [Count(9), Count(6)]);
        assert_eq!(for_cards(&[GB], None), [Count(0)]);
    }

    #[test]
    fn experts_in_ram_make_room_for_every_layer() {
        assert_eq!(for_cards(&[24 * GB], Some(All))[0], All);
        assert_eq!(for_cards(&[24 * GB], Some(Count(2)))[0], Count(5));
    }
}
