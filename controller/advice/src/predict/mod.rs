//! Decode speed and fit where nothing was measured. No figure here is a measurement.

mod estimate;
mod forecaster;
pub mod model;

pub use estimate::{Guess, Work};

use crate::scope::{Missing, Scope, Sweep, USUAL};
use crate::words::figure;
use crate::{Error, Records};
use forecaster::{Forecaster, results, unlikeness};
use llmfleet_common::{Focus, Hardware, MachineSelector, PredictInquiry, Prospect, Scenario, Selection};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_IN_HEADLINE: usize = 3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    pub headline: String,
    pub n_prompt: u32,
    pub n_gen: u32,
    /// By variant, the fastest first.
    pub estimates: Vec<Estimate>,
    pub notes: Vec<String>,
    pub missing: Vec<Missing>,
}

impl Prediction {
    /// Whether it has a speed, or knows that there is none to be had.
    pub fn is_answered(&self) -> bool {
        self.estimates.iter().any(|one| one.estimated_tg_tps.is_some() || one.fit == Fit::No)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub variant_key: String,
    pub machine: String,
    pub is_owned: bool,
    pub estimated_tg_tps: Option<f64>,
    /// Four measurements in five should fall within it.
    pub range80: Option<[f64; 2]>,
    /// What it is drawn from, or why there is none.
    pub basis: String,
    pub fit: Fit,
    pub needs_gb: Option<f64>,
    /// What a model can use.
    pub has_gb: Option<f64>,
    /// The stored result of this very cell, if there is one. The estimate is made without it.
    pub measured_tg_tps: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fit {
    Yes,
    /// The weights and the cache fit, with little room for the runtime.
    Tight,
    /// Only with some layers in RAM.
    Partly,
    No,
    Unknown,
}

impl std::fmt::Display for Fit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

struct Target<'a> {
    name: String,
    hardware: &'a Hardware,
    is_owned: bool,
}

pub fn predict(records: &Records, inquiry: &PredictInquiry) -> Result<Prediction, Error> {
    let focus = &inquiry.focus;
    let scope = Scope::new(records, focus)?;
    let first = |asked: &[u32], usual| asked.first().copied().unwrap_or(usual);
    let scenario = Scenario {
        n_prompt: first(&focus.prompt, USUAL.n_prompt),
        n_gen: first(&focus.generate, USUAL.n_gen),
    };
    let (hosted, subjects): (Vec<_>, Vec<_>) = scope
        .variants
        .keys()
        .filter_map(|key| scope.subject(key))
        .partition(|subject| subject.variant.endpoint().is_some());
    if let Some(subject) = hosted.first().filter(|_| subjects.is_empty()) {
        return Err(Error::Hosted(subject.variant.key.clone()));
    }
    let selection = Selection { runtimes: focus.selection.runtimes.clone(), ..Selection::default() };
    let everything = Focus { selection, ..Focus::default() };
    let (targets, fleet) = (targets(&scope, inquiry)?, Scope::new(records, &everything)?);
    let results = results(&fleet, scenario);

    let mut answer =
        Prediction { n_prompt: scenario.n_prompt, n_gen: scenario.n_gen, ..Prediction::default() };
    let forecasters: Vec<_> =
        targets.iter().map(|target| Forecaster::new(target, &results, scenario)).collect();
    for subject in &subjects {
        let known =
            results.values().flat_map(BTreeMap::values).filter_map(|own| own.get(&*subject.variant.key));
        let known = known.copied().min_by_key(|entry| (unlikeness(entry, scenario), entry.round));
        let mut own: Vec<_> =
            forecasters.iter().map(|forecaster| forecaster.estimate(subject, known)).collect();
        own.sort_by_key(|one| std::cmp::Reverse(one.estimated_tg_tps.map(f64::to_bits)));
        answer.estimates.extend(own);
    }
    let unmeasured = || {
        answer.estimates.iter().filter(|one| {
            one.is_owned && one.measured_tg_tps.is_none() && (one.range80.is_some() || one.needs_gb.is_none())
        })
    };
    let variants: Vec<_> = unmeasured().map(|one| one.variant_key.as_str()).collect();
    let sweep = Sweep::new().of(&variants).on(unmeasured().map(|one| one.machine.as_str())).at(scenario);
    let missing =
        (!variants.is_empty()).then(|| sweep.gets("An undisturbed measurement would replace the estimate."));
    answer.missing.extend(missing);
    if subjects.is_empty() {
        answer
            .missing
            .push(scope.whole_sweep().gets("Its size is unknown, since the registry does not list it."));
    }
    if forecasters.iter().any(|one| one.chip.has_old_evidence() && one.anchors.is_empty()) {
        answer.notes.push("The published results of M1 to M4 chips are of llama.cpp builds from 2023 and 2024. Newer builds are faster, by up to a third on an Ultra.".into());
    }
    if answer.estimates.iter().any(|one| !one.is_owned && one.has_gb.is_none()) {
        answer.notes.push("Give a chip's memory with --memory to learn whether the model fits.".into());
    }
    answer.headline = headline(&answer);
    Ok(answer)
}

fn targets<'a>(scope: &Scope<'a>, inquiry: &'a PredictInquiry) -> Result<Vec<Target<'a>>, Error> {
    let asked = &inquiry.focus.selection.machines;
    let prospect = |is_owned| {
        move |one: &'a Prospect| Target { name: one.name.clone(), hardware: &one.hardware, is_owned }
    };
    let mut targets: Vec<_> = inquiry.prospects.iter().map(prospect(false)).collect();
    if !targets.is_empty() && asked.is_empty() {
        return Ok(targets);
    }
    let selectors = asked.iter().map(|text| scope.selector(text)).collect::<Result<Vec<_>, _>>()?;
    let mut profiles = BTreeMap::<String, Vec<_>>::new();
    for (name, labels, hardware) in scope.machines() {
        if MachineSelector::any_matches(&selectors, name, labels, hardware) {
            profiles.entry(hardware.profile()).or_default().push((name, hardware));
        }
    }
    if profiles.is_empty() {
        targets.extend(inquiry.here.iter().map(prospect(true)));
    }
    targets.extend(profiles.into_iter().map(|(profile, alike)| {
        let (name, hardware) = alike[0];
        Target {
            name: if alike.iter().all(|(own, _)| *own == name) { name.into() } else { profile },
            hardware,
            is_owned: true,
        }
    }));
    Ok(targets)
}

fn headline(answer: &Prediction) -> String {
    let clause = |one: &Estimate| {
        let (subject, size) = (format!("{} on {}", one.variant_key, one.machine), |gb: Option<f64>| {
            figure(gb.unwrap_or_default())
        });
        let fit = match one.fit {
            Fit::Unknown => {
                one.needs_gb.map(|gb| format!(", and needs about {} GB", figure(gb))).unwrap_or_default()
            }
            Fit::Yes => format!(", in about {} of its {} GB", size(one.needs_gb), size(one.has_gb)),
            Fit::Tight => format!(", and barely fits its {} GB", size(one.has_gb)),
            Fit::Partly => format!(
                ", partly in RAM, since it needs about {} GB and has {}",
                size(one.needs_gb),
                size(one.has_gb)
            ),
            Fit::No => {
                return format!(
                    "{subject} does not fit: it needs about {} GB and has {}.",
                    size(one.needs_gb),
                    size(one.has_gb)
                );
            }
        };
        match one.estimated_tg_tps.zip(one.range80) {
            Some((tps, [low, high])) => format!(
                "{subject} should decode about {} tok/s ({} to {}){fit}.",
                figure(tps),
                figure(low),
                figure(high)
            ),
            None => format!("{subject} has no estimate: {}.", one.basis),
        }
    };
    let mut shown: Vec<_> = answer.estimates.iter().collect();
    shown.sort_by_key(|one| (one.estimated_tg_tps.is_none(), one.measured_tg_tps.is_some()));
    let clauses: Vec<_> = shown.into_iter().take(MOST_IN_HEADLINE).map(clause).collect();
    if clauses.is_empty() {
        return "There is nothing to estimate.".into();
    }
    format!("Estimated, not measured, after a {}-token prompt: {}", answer.n_prompt, clauses.join(" "))
}
