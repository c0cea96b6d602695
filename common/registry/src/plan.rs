//! Plan files, and the plans that ship in the program.

use crate::fields::{Fields, Hints};
use crate::lists::{OneOrMany, Values, located};
use crate::problem::{Fault, Findings, Invalid, Locate, Text, optional, same_word};
use crate::schedule::{read_schedule, time_of_day, webhook};
use crate::settings::{SETTING_NAMES, SettingsEntry, read_settings};
use crate::values::{once_each, read_values, switch, whole};
use crate::{Registry, parse_yaml, runtime_name};
use jiff::{Span, SpanRelativeTo, Unit};
use llmfleet_common::{MachineSelector, Plan, Selection, SpeedMatrix};
use serde::{Deserialize, de::IgnoredAny};
use std::{collections::BTreeMap, fmt::Display, path::Path};

const BUILT_IN_PLANS: &[(&str, &str)] = &[
    ("quick", include_str!("../../../models/plans/quick.yaml")),
    ("speculative", include_str!("../../../models/plans/speculative.yaml")),
    ("divergence", include_str!("../../../models/plans/divergence.yaml")),
    ("smoke", include_str!("../../../models/plans/smoke.yaml")),
    ("full", include_str!("../../../models/plans/full.yaml")),
    ("long", include_str!("../../../models/plans/long.yaml")),
    ("preflight", include_str!("../../../models/plans/preflight.yaml")),
];

/// The text of the plan that ships under `name`.
pub fn built_in_plan(name: &str) -> Option<&'static str> {
    BUILT_IN_PLANS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, text)| *text)
}

pub fn built_in_plan_names() -> Vec<&'static str> {
    BUILT_IN_PLANS.iter().map(|(name, _)| *name).collect()
}

#[derive(Deserialize)]
struct PlanFile {
    name: Option<String>,
    variants: Option<Values>,
    models: Option<Values>,
    runtimes: Option<Values>,
    machines: Option<Values>,
    settings: Option<OneOrMany<Fields<SettingsEntry>>>,
    speed: Option<Fields<SpeedEntry>>,
    max_age: Option<Text>,
    each_machine: Option<Text>,
    priority: Option<Text>,
    schedule: Option<Text>,
    timezone: Option<Text>,
    until: Option<Text>,
    webhook: Option<Text>,
    budget: Option<Text>,
    publish: Option<Fields<PublishEntry>>,
    only: Option<BTreeMap<String, Option<Values>>>,
    // Each of these is read where its files and names can be looked up.
    load: Option<IgnoredAny>,
    batches: Option<IgnoredAny>,
    suites: Option<IgnoredAny>,
    harnesses: Option<IgnoredAny>,
    divergence: Option<IgnoredAny>,
    #[serde(rename = "judges")]
    _judges: Option<IgnoredAny>,
    #[serde(rename = "embedder")]
    _embedder: Option<IgnoredAny>,
    #[serde(rename = "thinking")]
    _thinking: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct SpeedEntry {
    prompt: Option<Values>,
    #[serde(rename = "gen")]
    generate: Option<Values>,
    runs: Option<Text>,
    max_runs: Option<Text>,
    sustained: Option<Text>,
}

#[derive(Deserialize)]
struct PublishEntry {
    site: Option<String>,
    html: Option<String>,
}

const PLAN_HINTS: Hints = &[
    (&["prompt", "gen", "runs", "max_runs", "sustained"], "it belongs under `speed`"),
    (&SETTING_NAMES, "it belongs under `settings`"),
];

/// Reads a plan, and checks the names in it against `registry`.
pub fn parse_plan(text: &str, file: &Path, registry: &Registry) -> Result<Plan, Invalid> {
    let written: Fields<PlanFile> = parse_yaml(text, file)?;
    let mut findings = Findings::default();
    if written.keys().is_empty() {
        findings
            .errors
            .push(Fault::new(written.start(), "the plan is empty; name its `variants` or `models`"));
    }
    findings.errors.extend(written.refuse_unknown(PLAN_HINTS));
    let sections =
        [&written.load, &written.batches, &written.suites, &written.harnesses, &written.divergence];
    let plan = Plan {
        skips_speed: !written.keys().iter().any(|key| same_word(&key.value, "speed"))
            && sections.iter().any(|section| section.is_some()),
        tasks: Vec::new(),
        only: (written.only.iter().flatten())
            .map(|(test, keys)| (test.to_lowercase(), read_variants(keys, registry, &mut findings)))
            .collect(),
        rescores: false,
        budget_usd: findings.keep(optional(&written.budget, parse_dollars)).flatten(),
        assistants: Vec::new(),
        name: written.name.clone(),
        selection: read_selection(&written, registry, &mut findings),
        settings: read_settings(
            written.settings.as_ref().map_or(&[], OneOrMany::items),
            registry,
            &mut findings,
        ),
        speed: written.speed.as_ref().map(|speed| read_speed(speed, &mut findings)).unwrap_or_default(),
        max_age_s: findings.keep(optional(&written.max_age, |text| seconds("`max_age`", text))).flatten(),
        each_machine: findings.keep(optional(&written.each_machine, switch)).flatten().unwrap_or_default(),
        priority: findings.keep(optional(&written.priority, priority)).flatten().unwrap_or_default(),
        schedule: read_schedule(&written.schedule, &written.timezone, &mut findings),
        until: findings.keep(optional(&written.until, time_of_day)).flatten(),
        webhook: findings.keep(optional(&written.webhook, webhook)).flatten(),
        publish: written.publish.as_ref().map(|publish| {
            findings.errors.extend(publish.refuse_unknown(&[]));
            let beside_plan = |path: &String| file.with_file_name(path).to_string_lossy().into_owned();
            let [site, html] = [&publish.site, &publish.html].map(|path| path.as_ref().map(beside_plan));
            llmfleet_common::Publish { site, html }
        }),
    };
    findings.finish(file)?;
    Ok(plan)
}

/// Such as `20` or `$2.50`.
pub fn parse_dollars(text: &str) -> Result<f64, String> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount
        .filter(|amount| amount.is_finite() && *amount >= 0.0)
        .ok_or_else(|| format!("`{text}` is not an amount of US dollars, such as 20 or 2.50"))
}

fn read_selection(written: &PlanFile, registry: &Registry, findings: &mut Findings) -> Selection {
    let machine = |name: &str| name.parse::<MachineSelector>().map(|_| name.into());
    let selection = Selection {
        variants: read_variants(&written.variants, registry, findings),
        models: read_names(
            &written.models,
            |name| registry.check_model(name).map(|()| name.into()),
            findings,
        ),
        runtimes: read_names(&written.runtimes, |name| runtime_name(name).map(str::to_lowercase), findings),
        machines: read_names(&written.machines, machine, findings),
    };
    if let Some(variants) = &written.variants {
        findings.keep(registry.select(&selection).at(variants.referenced));
    }
    selection
}

fn read_variants(keys: &Option<Values>, registry: &Registry, findings: &mut Findings) -> Vec<String> {
    read_names(keys, |name| registry.check_variant(name).map(|()| name.into()), findings)
}

/// As on the command line, `a, b` is two names.
fn read_names<E: Display>(
    values: &Option<Values>,
    check: impl Fn(&str) -> Result<String, E>,
    findings: &mut Findings,
) -> Vec<String> {
    let listed = values.iter().flat_map(located);
    let names = listed.flat_map(|(names, at)| names.split(',').map(move |name| (name.trim(), at)));
    once_each(names.filter_map(|(name, at)| findings.keep(check(name).at(at))).collect())
}

fn read_speed(speed: &Fields<SpeedEntry>, findings: &mut Findings) -> SpeedMatrix {
    findings.errors.extend(speed.refuse_unknown(&[]));
    let default = SpeedMatrix::default();
    let prompt = |text: &str| whole("`prompt`", text, SpeedMatrix::MIN_PROMPT..=SpeedMatrix::MAX_PROMPT);
    let generate = |text: &str| whole("`gen`", text, SpeedMatrix::MIN_GENERATE..=SpeedMatrix::MAX_GENERATE);
    let runs = optional(&speed.runs, |text| whole("`runs`", text, 1..=SpeedMatrix::MAX_RUNS));
    let runs = findings.keep(runs).flatten();
    let least = runs.unwrap_or(default.runs);
    let max_runs = optional(&speed.max_runs, |text| whole("`max_runs`", text, least..=SpeedMatrix::MAX_RUNS));
    SpeedMatrix {
        prompt: read_values(&speed.prompt, prompt, findings).unwrap_or(default.prompt),
        generate: read_values(&speed.generate, generate, findings).unwrap_or(default.generate),
        runs: least,
        max_runs: findings.keep(max_runs).flatten().or(runs),
        sustained_s: findings.keep(optional(&speed.sustained, sustained)).flatten(),
    }
}

fn priority(text: &str) -> Result<i32, String> {
    text.parse().map_err(|_| format!("`priority` takes a whole number such as 10 or -1, not `{text}`"))
}

fn sustained(text: &str) -> Result<u32, String> {
    let seconds =
        u32::try_from(seconds("`sustained`", text)?).ok().filter(|s| *s <= SpeedMatrix::MAX_SUSTAINED_S);
    seconds.ok_or_else(|| format!("`sustained` takes at most 24h, not `{text}`"))
}

/// `field` names the text in the error.
pub fn seconds(field: &str, text: &str) -> Result<u64, String> {
    // `1M` could be a month, and in lower case would pass for a minute.
    let span = text.to_lowercase().parse::<Span>().ok().filter(|_| !text.ends_with('M'));
    let total = span.and_then(|span| span.total((Unit::Second, SpanRelativeTo::days_are_24_hours())).ok());
    total
        .filter(|seconds| *seconds >= 1.0)
        .map(|seconds| seconds as u64)
        .ok_or_else(|| format!("{field} takes a time such as 30min, 12h, 7d or 2w, not `{text}`"))
}
