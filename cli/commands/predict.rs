//! `predict`: speed and fit where nothing was measured.

use super::inquiry::{FocusArgs, inquire, positive};
use crate::context::Context;
use crate::failure::{bad_input, exit_code};
use crate::views;
use anyhow::Result;
use llmfleet_advice::Error;
use llmfleet_common::text::name_matches;
use llmfleet_common::{Accelerator, Hardware, Inquiry, Pinned, PredictInquiry, Prospect, Source, Vendor};
use llmfleet_hardware::{ListedPart, listed_parts};
use llmfleet_registry::parse_yaml;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;

const GPU_MEMORY: &str = include_str!("../../models/gpu-memory.yaml");
const BRANDS: [&str; 11] =
    ["amd", "apple", "arc", "geforce", "gtx", "intel", "nvidia", "radeon", "rtx", "rx", "tesla"];
/// Of memory that the GPU shares with the system.
const USABLE_SHARE: f64 = 0.75;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet predict smollm2-360m-q8_0
  llmfleet predict qwen3.5-4b --chip 'RTX 5090' --chip 'M4 Max' --prompt 4096
  llmfleet predict qwen3.5-4b --chip 'M3 Ultra' --memory 96")]
pub(crate) struct Args {
    /// Variants or models; `*` matches any text
    #[arg(value_name = "NAME", required_unless_present_any = ["variants", "models"])]
    names: Vec<String>,
    /// A GPU or an Apple chip that you do not own [default: your machines]
    #[arg(long = "chip", value_name = "NAME", value_delimiter = ',')]
    chips: Vec<String>,
    /// The memory that the chip is sold with [default: a listed card's own]
    #[arg(long, value_name = "GB", value_parser = positive, requires = "chips")]
    memory: Option<f64>,
    /// The peak bandwidth of a chip that is not listed, in GB/s
    #[arg(long, value_name = "GBPS", value_parser = positive, requires = "chips")]
    bandwidth: Option<f64>,
    #[command(flatten)]
    focus: FocusArgs,
}

fn words(name: &str) -> BTreeSet<String> {
    let words = name.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase);
    // As in `rtx4090`.
    let unbranded =
        |word: String| BRANDS.iter().fold(&*word, |word, brand| word.trim_start_matches(brand)).to_owned();
    words.map(unbranded).filter(|word| !word.is_empty()).collect()
}

/// Every bin and size of the part that `name` spells, or else of each part that has its words.
fn prospects(name: &str, memory_gb: Option<f64>, gbps: Option<f64>) -> Result<Vec<Prospect>> {
    let asked = words(name);
    let mut parts: Vec<_> =
        listed_parts().filter(|part| !asked.is_empty() && words(part.name).is_superset(&asked)).collect();
    if gbps.is_some() || parts.iter().any(|part| words(part.name) == asked) {
        parts.retain(|part| words(part.name) == asked);
    }
    if let Some(gbps) = gbps {
        return Ok(vec![prospect(
            parts.first().map_or(name, |part| part.name),
            name.into(),
            memory_gb,
            gbps,
        )]);
    }
    if parts.is_empty() {
        let as_typed =
            listed_parts().map(|part| part.name.trim_start_matches("GeForce ").trim_start_matches("Apple "));
        let unknown = Error::unknown("chip", name, as_typed);
        return Err(bad_input(format!("{unknown} For another, give its --bandwidth")));
    }
    if parts.iter().any(|part| part.memory_gb.is_some() && part.memory_gb == memory_gb) {
        parts.retain(|part| part.memory_gb == memory_gb);
    }
    let sold: BTreeMap<u32, Vec<String>> = parse_yaml(GPU_MEMORY, Path::new("gpu-memory.yaml"))?;
    let of_part = |part: &ListedPart| {
        let listed = sold.iter().filter(|(_, names)| names.iter().any(|name| name == part.name));
        let mut sizes: Vec<_> = listed.map(|(&gb, _)| Some(f64::from(gb))).collect();
        if sizes.is_empty() || memory_gb.or(part.memory_gb).is_some() {
            sizes = vec![memory_gb.or(part.memory_gb)];
        }
        let has_bins = parts.iter().filter(|other| other.name == part.name).count() > 1;
        let bin = match (part.gpu_cores, part.memory_gb) {
            (Some(cores), _) if has_bins => format!(", {cores} GPU cores"),
            (None, None) if has_bins => format!(", {:.0} GB/s", part.gbps),
            _ => String::new(),
        };
        let label = |size: Option<f64>| {
            format!("{}{bin}{}", part.name, size.map(|gb| format!(", {gb} GB")).unwrap_or_default())
        };
        sizes.into_iter().map(|size| prospect(part.name, label(size), size, part.gbps)).collect::<Vec<_>>()
    };
    Ok(parts.iter().flat_map(of_part).collect())
}

fn prospect(part: &str, name: String, memory_gb: Option<f64>, gbps: f64) -> Prospect {
    let has = |words: &[&str]| words.iter().any(|word| part.to_lowercase().contains(word));
    let vendor = match () {
        () if has(&["apple"]) => Vendor::Apple,
        () if has(&["arc ", "intel"]) => Vendor::Intel,
        () if has(&["radeon", "instinct", "amd"]) => Vendor::Amd,
        () => Vendor::Nvidia,
    };
    let unified = has(&["apple", "gb10", "jetson", "8060s"]);
    let memory_bytes =
        memory_gb.map(|gb| (gb * if unified { USABLE_SHARE } else { 1.0 } * f64::from(1 << 30)) as u64);
    let gpu = Accelerator {
        name: part.into(),
        vendor,
        memory_bytes,
        unified,
        driver: None,
        bandwidth_gbps: Some(gbps),
    };
    Prospect { name, hardware: Hardware { accelerators: vec![gpu], ..Hardware::default() } }
}

pub(super) fn question(args: Args, context: &Context) -> Result<Inquiry> {
    // Of several chips, `--memory` is for those that have none of their own.
    let has_memory = |one: &Prospect| one.hardware.accelerators[0].memory_bytes.is_some();
    let chips = args.chips.iter().map(|name| match prospects(name, None, args.bandwidth)? {
        listed if args.chips.len() > 1 && listed.iter().all(has_memory) => Ok(listed),
        _ => prospects(name, args.memory, args.bandwidth),
    });
    let prospects = chips.collect::<Result<Vec<_>>>()?.concat();
    let mut focus = args.focus.focus(args.names, context)?;
    if focus.prompt.len() > 1 || focus.generate.len() > 1 {
        return Err(bad_input("an estimate is for one scenario; give one --prompt and one --gen"));
    }
    let library = context.library();
    let patterns = [&focus.names[..], &focus.selection.variants, &focus.selection.models].concat();
    for subject in &mut focus.catalogue {
        let variant = &mut subject.variant;
        if patterns
            .iter()
            .any(|pattern| name_matches(pattern, &variant.key) || name_matches(pattern, &variant.model_id))
        {
            subject.pinned = library.pinned(variant).map_or(Pinned::Nothing, Pinned::Weights);
            // Pinning a file would hash it, and its size will do.
            if let Source::File { path } = &variant.source {
                let size = path
                    .metadata()
                    .ok()
                    .filter(std::fs::Metadata::is_file)
                    .map(|file| file.len() as f64 / 1e9);
                variant.approx_size_gb = variant.approx_size_gb.or(size);
            }
        }
    }
    let here = prospects
        .is_empty()
        .then(|| Prospect { name: "this machine".into(), hardware: llmfleet_hardware::detect() });
    Ok(Inquiry::Predict(PredictInquiry { focus, prospects, here }))
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let inquiry = question(args, context)?;
    Ok(exit_code(inquire(inquiry, views::advice::prediction, context).await?.is_answered()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chip_is_found_as_people_write_it_with_each_of_its_bins() {
        let names = |name, memory| {
            prospects(name, memory, None).unwrap().into_iter().map(|one| one.name).collect::<Vec<_>>()
        };
        for name in ["4090", "rtx4090", "NVIDIA GeForce RTX 4090"] {
            assert_eq!(names(name, None), ["GeForce RTX 4090, 24 GB"]);
        }
        assert_eq!(names("m4-max", None), ["Apple M4 Max, 32 GPU cores", "Apple M4 Max, 40 GPU cores"]);
        assert_eq!(names("RTX 3060", Some(12.0)), ["GeForce RTX 3060, 12 GB"]);
        assert_eq!(names("H100", None).len(), 3);
        assert!(prospects("RTX 4091", None, None).unwrap_err().to_string().contains("`RTX 4090`"));
    }

    #[test]
    fn every_size_is_of_a_listed_part() {
        let sold: BTreeMap<u32, Vec<String>> = parse_yaml(GPU_MEMORY, Path::new("")).unwrap();
        for name in sold.values().flatten() {
            assert!(listed_parts().any(|part| part.name == name), "{name}");
        }
    }
}
