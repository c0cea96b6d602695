//! Which runtimes and settings serve a variant.

use super::pool::Pools;
use llmfleet_common::{
    BuiltInRuntime, ENDPOINT, Format, MTPLX, OLLAMA, PromptKind, RuntimeOffer, Settings, Source, Subject,
};
use std::collections::BTreeSet;

/// Whatever drafts tokens is measured on each kind of prompt, beside the same settings without drafting. No
/// model drafts for itself, and MTPLX is measured in both its modes unless the plan says.
pub(super) fn settings_for(
    subject: &Subject,
    runtime: &str,
    planned: &[Settings],
    pairs: bool,
) -> Vec<Settings> {
    let all = if planned.is_empty() { vec![Settings::default()] } else { planned.to_vec() };
    let modes = |mut settings: Settings| {
        settings.draft.take_if(|key| *key == subject.variant.key);
        match settings.mtp {
            None if runtime == MTPLX => {
                [false, true].map(|on| Settings { mtp: Some(on), ..settings.clone() }).into()
            }
            _ => vec![settings],
        }
    };
    let paired = |settings: Settings| {
        let Some(plain) = settings.without_speculation().filter(|_| pairs) else { return vec![settings] };
        let halves = |kind| [&plain, &settings].map(|half| Settings { prompts: Some(kind), ..half.clone() });
        PromptKind::ALL.into_iter().flat_map(halves).collect()
    };
    all.into_iter().flat_map(modes).flat_map(paired).collect()
}

/// None where the plan's runtimes rule the variant out.
pub(super) fn runtimes_for(subject: &Subject, asked: &[String], pools: &Pools) -> Vec<String> {
    let variant = &subject.variant;
    let fixed = if matches!(variant.source, Source::Endpoint(_)) {
        Some(ENDPOINT)
    } else {
        variant.runtime.as_deref()
    };
    if let Some(fixed) = fixed {
        let is_asked = asked.is_empty() || asked.iter().any(|name| name == fixed);
        return is_asked.then(|| fixed.to_owned()).into_iter().collect();
    }
    if asked.is_empty() {
        return vec![best_runtime(subject, pools).unwrap_or_else(|| usual_runtime(variant.format))];
    }
    let reads_format = |name: &&String| match pools.offers().find(|offer| offer.name == **name) {
        Some(offer) => offer.formats.contains(&variant.format),
        None => BuiltInRuntime::named(name).is_none_or(|runtime| runtime.format == variant.format),
    };
    asked.iter().filter(reads_format).cloned().collect()
}

fn usual_runtime(format: Format) -> String {
    let usual = BuiltInRuntime::ALL.iter().find(|runtime| runtime.format == format);
    usual.map_or_else(|| format.to_string(), |runtime| runtime.name.to_owned())
}

/// One runtime for every profile, so that a comparison is of hardware: the one that leaves least of it idle.
fn best_runtime(subject: &Subject, pools: &Pools) -> Option<String> {
    let is_split = subject.weights().is_some_and(|weights| weights.is_split());
    let can_serve = |offer: &&RuntimeOffer| {
        BuiltInRuntime::named(&offer.name).is_none_or(|runtime| runtime.is_general)
            && offer.formats.contains(&subject.variant.format)
            && (offer.reads_split_files || !is_split)
    };
    let offers: Vec<_> = pools.offers().filter(can_serve).collect();
    let names: BTreeSet<&str> = offers.iter().map(|offer| offer.name.as_str()).collect();
    let demerit = |name: &&str| {
        let own = || offers.iter().filter(|offer| offer.name == *name);
        // Some files of Ollama's library load in nothing else.
        let is_foreign = matches!(subject.variant.source, Source::Ollama { .. }) && *name != OLLAMA;
        let working = own().filter(|offer| offer.problem.is_none()).count();
        let idle_gpus = own().filter(|offer| offer.leaves_gpu_idle()).count();
        let shortfalls: usize = own().map(|offer| offer.shortfalls.len()).sum();
        let origin = own().map(|offer| offer.origin).min();
        // Describing a runtime of one's own does not change what a bare sweep measures.
        let rank = BuiltInRuntime::ALL.iter().position(|runtime| runtime.name == *name);
        (rank.is_none(), std::cmp::Reverse(working), is_foreign, idle_gpus, shortfalls, origin, rank)
    };
    names.into_iter().min_by_key(demerit).map(str::to_owned)
}
