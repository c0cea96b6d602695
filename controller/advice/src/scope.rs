//! From the names in a question to the results that it is about, and to the sweep that would get more.

use crate::words::list;
use crate::{Error, Records, SweepNote};
use llmfleet_analysis::ledger::{SpeedEntry, View, Visit};
use llmfleet_common::text::{name_matches, shell_word};
use llmfleet_common::{
    ENDPOINT, Focus, Hardware, Imported, MachineSelector, OutsideMethod, OutsideTool, Placement, Scenario,
    Selection, Subject, Test,
};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Where several scenarios are measured alike, the one whose prompt is nearest to this speaks for them.
pub(crate) const USUAL: Scenario = Scenario { n_prompt: 1024, n_gen: 128 };
pub(crate) const HOSTED: &str = "endpoint";
/// A longer list makes a command that nobody reads.
const MOST_NAMED: usize = 12;

/// What an answer lacks, and how to get it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    pub what: String,
    pub command: String,
}

pub(crate) struct Label<'a> {
    pub model_id: &'a str,
    pub tier: &'a str,
}

pub(crate) struct Scope<'a> {
    pub records: &'a Records<'a>,
    pub focus: &'a Focus,
    /// Those that the question picks, measured or not.
    pub variants: BTreeMap<&'a str, Label<'a>>,
    /// Whether any of the question's names is a model's.
    pub names_a_model: bool,
    pub view: View<'a>,
    /// The profiles that have one machine, which is then called by its name.
    sole_names: HashMap<&'a str, &'a str>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(records: &'a Records<'a>, focus: &'a Focus) -> Result<Self, Error> {
        let (variants, names_a_model) = picked_variants(records, focus)?;
        let Selection { runtimes, machines, .. } = focus.selection.clone();
        let selection = Selection { runtimes, machines, ..Selection::default() };
        let mut view = records.ledger.select(&selection, &records.members).map_err(Error::Selector)?;
        view.lines.retain(|line| variants.contains_key(&*line.series.variant_key));
        Ok(Self { records, focus, variants, names_a_model, view, sole_names: sole_names(records) })
    }

    pub(crate) fn checking_machines(self) -> Result<Self, Error> {
        self.focus.selection.machines.iter().try_for_each(|text| self.selector(text).map(drop))?;
        Ok(self)
    }

    /// Refuses one that picks none of the machines, where any is known.
    pub(crate) fn selector(&self, text: &str) -> Result<MachineSelector, Error> {
        let selector: MachineSelector = text.parse().map_err(Error::Selector)?;
        let is_picked = |(name, labels, hardware)| selector.matches(name, labels, hardware);
        if self.machines().next().is_some() && !self.machines().any(is_picked) {
            return Err(Error::unknown("machine", text, self.machines().map(|(name, ..)| name)));
        }
        Ok(selector)
    }

    /// The members, and then every machine that has measured.
    pub(crate) fn machines(&self) -> impl Iterator<Item = (&'a str, &'a [String], &'a Hardware)> + use<'a> {
        let members = self.records.members.iter().map(|one| (&*one.name, &*one.labels, &one.hardware));
        members.chain(self.records.ledger.machines().map(|one| (&*one.name, &*one.labels, &one.hardware)))
    }

    /// What a table calls the place of a result. `--machine` takes it too.
    pub(crate) fn place(&self, visit: &'a Visit) -> &'a str {
        match (&visit.series.placement, &visit.machine) {
            (Placement::Machine(_), Some(machine)) => &machine.name,
            (_, Some(machine)) if visit.setup.lineage.is_some() => &machine.name,
            (_, Some(machine)) => self.profile_name(&machine.profile),
            _ if visit.series.runtime == ENDPOINT => HOSTED,
            _ => "an unknown machine",
        }
    }

    pub(crate) fn profile_name<'b>(&self, profile: &'b str) -> &'b str
    where
        'a: 'b,
    {
        self.sole_names.get(profile).copied().unwrap_or(profile)
    }

    pub(crate) fn subject(&self, key: &str) -> Option<&'a Subject> {
        let listed = self.focus.catalogue.iter().find(|subject| subject.variant.key == key);
        listed
            .filter(|subject| subject.weights().is_some())
            .or_else(|| self.records.pinned.get(key))
            .or(listed)
    }

    pub(crate) fn wants(&self, test: Test) -> bool {
        let picks = |wanted: &[u32], tokens| wanted.is_empty() || wanted.contains(&tokens);
        test.scenario().is_some_and(|scenario| {
            picks(&self.focus.prompt, scenario.n_prompt) && picks(&self.focus.generate, scenario.n_gen)
        })
    }

    /// Each speed cell that has a decode speed.
    pub(crate) fn cells(&self) -> impl Iterator<Item = Cell<'a>> {
        self.view.speed().filter_map(|history| {
            let newest = *history.iter().rfind(|entry| entry.figures.tg_tps.is_some())?;
            let Test::Speed(scenario) = newest.test() else { return None };
            self.wants(newest.test()).then(|| Cell {
                place: self.place(&newest.visit),
                scenario,
                newest,
                history,
            })
        })
    }

    /// The newest sweep of that id or plan.
    pub(crate) fn sweep(&self, text: &str) -> Result<&'a SweepNote, Error> {
        let names = |note: &SweepNote| [Some(note.id.short()), note.name.clone()].into_iter().flatten();
        let is_meant = |note: &&SweepNote| {
            names(note).chain([note.id.to_string()]).any(|name| name.eq_ignore_ascii_case(text.trim()))
        };
        let last = || self.records.sweeps.last().filter(|_| text.trim() == "last");
        self.records.sweeps.iter().rev().find(is_meant).or_else(last).ok_or_else(|| {
            let known: Vec<_> = self.records.sweeps.iter().flat_map(names).collect();
            Error::unknown("sweep", text, known.iter().map(String::as_str))
        })
    }

    /// A sweep of what the question names, within its filters.
    pub(crate) fn whole_sweep(&self) -> Sweep {
        let Focus { names, selection, tiers, prompt, generate, .. } = self.focus;
        let sweep = Sweep::new();
        let sweep = if names.is_empty() && tiers.is_empty() {
            sweep.with("--variant", &selection.variants).with("--model", &selection.models)
        } else if self.variants.len() <= MOST_NAMED {
            sweep.with("--variant", self.variants.keys())
        } else {
            sweep.with("--model", self.variants.values().map(|label| label.model_id))
        };
        let sweep = sweep.with("--runtime", &selection.runtimes).with("--machine", &selection.machines);
        sweep.with("--prompt", prompt).with("--gen", generate)
    }

    /// Says why a question has no speed result.
    pub(crate) fn nothing_measured(&self) -> Missing {
        let problem = self.view.speed().filter_map(|history| history.last().copied()).find_map(|entry| {
            let reason = entry.remarks.standing.reason.as_ref().filter(|_| self.wants(entry.test()))?;
            Some(format!(" {} on {}: {reason}.", entry.visit.series, self.place(&entry.visit)))
        });
        let has_none = self.records.ledger.lines().next().is_none();
        let sweep = self.whole_sweep();
        let sweep = if has_none && sweep == Sweep::new() { sweep.word("quick") } else { sweep };
        let what = match &self.focus.names[..] {
            _ if has_none => "No result is stored yet.".to_owned(),
            [] => "No speed result matches.".to_owned(),
            names => format!("No speed result of {} matches.", list(names)),
        };
        sweep.gets(what + &problem.unwrap_or_default())
    }
}

/// A speed cell as one method has measured it.
#[derive(Clone)]
pub(crate) struct Cell<'a> {
    pub place: &'a str,
    pub scenario: Scenario,
    /// Of those that have a decode speed.
    pub newest: &'a SpeedEntry,
    /// Oldest first.
    pub history: Vec<&'a SpeedEntry>,
}

impl<'a> Cell<'a> {
    pub(crate) fn variant(&self) -> &'a str {
        &self.newest.visit.series.variant_key
    }

    pub(crate) fn visit(&self) -> &'a Visit {
        &self.newest.visit
    }

    pub(crate) fn tg_tps(&self) -> f64 {
        self.newest.figures.tg_tps.map_or(0.0, |figure| figure.median())
    }

    /// MTPLX drafts for weights whose quality their MLX variant shows.
    pub(crate) fn is_speed_only(&self) -> bool {
        self.visit().series.runtime == llmfleet_common::MTPLX
    }

    /// `None` is llmfleet's own. Speeds compare only where this is equal.
    pub(crate) fn method(&self) -> Option<(OutsideTool, OutsideMethod)> {
        self.visit().setup.foreign().map(|imported| (imported.tool, imported.method))
    }

    /// Whether its decode speed is that of decoding alone, after its prompt.
    pub(crate) fn has_true_decode(&self) -> bool {
        self.visit().setup.foreign().is_none_or(Imported::has_true_decode)
    }

    /// A speculative pair's halves answer other prompts than the matrix does.
    pub(crate) fn is_of_a_pair(&self) -> bool {
        self.newest.visit.series.settings.prompts.is_some()
    }

    /// Another tool measures its pairs on the matrix's prompts.
    pub(crate) fn is_of_an_imported_pair(&self) -> bool {
        let settings = &self.visit().series.settings;
        self.method().is_some() && (settings.mtp.is_some() || settings.draft.is_some())
    }
}

/// The scenario that the most have, each `Who` counting once, and of those the nearest to the usual one.
pub(crate) fn commonest<Who: Ord>(measured: impl IntoIterator<Item = (Scenario, Who)>) -> Option<Scenario> {
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    measured.into_iter().for_each(|(scenario, who)| holders.entry(scenario).or_default().push(who));
    let rank = |(scenario, mut who): (Scenario, Vec<Who>)| {
        who.sort_unstable();
        who.dedup();
        (Reverse(who.len()), distance(scenario, USUAL), scenario)
    };
    holders.into_iter().map(rank).min().map(|(.., scenario)| scenario)
}

/// Orders scenarios by how unlike `to` they are, in prompt first.
pub(crate) fn distance(scenario: Scenario, to: Scenario) -> (u32, u32) {
    let apart = |one: u32, other: u32| ((f64::from(one) / f64::from(other)).ln().abs() * 1e3) as u32;
    (apart(scenario.n_prompt, to.n_prompt), apart(scenario.n_gen, to.n_gen))
}

fn picked_variants<'a>(
    records: &'a Records,
    focus: &'a Focus,
) -> Result<(BTreeMap<&'a str, Label<'a>>, bool), Error> {
    let mut known = BTreeMap::new();
    for Subject { variant, .. } in &focus.catalogue {
        known.insert(&*variant.key, Label { model_id: &variant.model_id, tier: &variant.tier });
    }
    // A result's label wins, since a sweep corrects a registry that misnames a file's quantization.
    let mut last_key = "";
    for line in records.ledger.lines().filter(|line| !line.speed.is_empty() || !line.tasks.is_empty()) {
        let key = &*line.series.variant_key;
        if std::mem::replace(&mut last_key, key) != key
            && let Some(setup) = line.setup()
        {
            known.insert(key, Label { model_id: &setup.model.model_id, tier: &setup.model.tier });
        }
    }
    type Field<'a> = fn(&'a str, &Label<'a>) -> &'a str;
    let (key, model, tier): (Field, Field, Field) =
        (|key, _| key, |_, label| label.model_id, |_, label| same_width(label.tier));
    let values = |field: Field<'a>| known.iter().map(move |(key, label)| field(key, label));
    let matching = |pattern: &str, field: Field<'a>| -> BTreeSet<&str> {
        known
            .keys()
            .zip(values(field))
            .filter(|(_, value)| name_matches(pattern, value))
            .map(|(key, _)| *key)
            .collect()
    };
    let (mut picks, mut names_a_model) = (Vec::new(), false);
    let tiers: Vec<String> =
        focus.tiers.iter().map(|tier| same_width(&tier.to_lowercase().replace('-', "")).into()).collect();
    let Selection { variants, models, .. } = &focus.selection;
    let filters = [("variant", variants, key), ("model", models, model), ("tier", &tiers, tier)];
    for (kind, patterns, field) in filters.into_iter().filter(|(_, patterns, _)| !patterns.is_empty()) {
        let mut picked = BTreeSet::new();
        for pattern in patterns {
            let found = Some(matching(pattern, field)).filter(|found| !found.is_empty());
            picked.extend(found.ok_or_else(|| Error::unknown(kind, pattern, values(field)))?);
        }
        picks.push(picked);
    }
    let mut named = BTreeSet::new();
    for name in &focus.names {
        let mut found = matching(name, key);
        if found.is_empty() {
            (found, names_a_model) = (matching(name, model), true);
        }
        if found.is_empty() {
            return Err(Error::unknown("variant or model", name, values(key).chain(values(model))));
        }
        named.extend(found);
    }
    let own_tiers = || named.iter().map(|key| same_width(known[key].tier));
    let is_asked = |own| tiers.is_empty() || tiers.iter().any(|tier| name_matches(tier, own));
    if !named.is_empty() && !own_tiers().any(is_asked) {
        return Err(Error::NoSuchTier {
            names: list(&focus.names),
            asked: list(&tiers),
            tiers: list(own_tiers()),
        });
    }
    picks.extend((!named.is_empty()).then_some(named));
    known.retain(|key, _| picks.iter().all(|picked| picked.contains(key)));
    Ok((known, names_a_model))
}

pub(crate) fn same_width(tier: &str) -> &str {
    if matches!(tier, "fp16" | "bf16") { "16bit" } else { tier }
}

/// A name that two profiles have had would join their results, so neither gets it.
fn sole_names<'a>(records: &'a Records) -> HashMap<&'a str, &'a str> {
    let known: BTreeSet<_> = records.ledger.machines().map(|one| (&*one.profile, &*one.name)).collect();
    let (mut names, mut profiles) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
    for (profile, name) in &known {
        *names.entry(*profile).or_default() += 1;
        *profiles.entry(*name).or_default() += 1;
    }
    known.into_iter().filter(|(profile, name)| names[profile] == 1 && profiles[name] == 1).collect()
}

/// A `sweep` command in the making.
#[derive(Clone, PartialEq)]
pub(crate) struct Sweep(String);

impl Sweep {
    pub(crate) fn new() -> Self {
        Self("llmfleet sweep".into())
    }

    pub(crate) fn word(self, word: &str) -> Self {
        Self(format!("{} {}", self.0, shell_word(word)))
    }

    /// A flag without values is left out.
    pub(crate) fn with(self, flag: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut seen = BTreeSet::new();
        let values = values.into_iter().map(|value| value.to_string());
        let values: Vec<_> = values.filter(|value| seen.insert(value.clone())).collect();
        if values.is_empty() { self } else { self.word(flag).word(&values.join(",")) }
    }

    /// With no flag where they are too many to list.
    pub(crate) fn of(self, variants: &[&str]) -> Self {
        let variants: BTreeSet<_> = variants.iter().collect();
        if variants.len() <= MOST_NAMED { self.with("--variant", variants) } else { self }
    }

    /// With no flag where they are too many to list, or where one of them has no machine.
    pub(crate) fn on<'a>(self, places: impl IntoIterator<Item = &'a str>) -> Self {
        let places: BTreeSet<_> = places.into_iter().collect();
        let are_machines = places.iter().all(|place| *place != HOSTED && !place.contains(' '));
        if are_machines && places.len() <= MOST_NAMED { self.with("--machine", places) } else { self }
    }

    pub(crate) fn at(self, scenario: Scenario) -> Self {
        self.with("--prompt", [scenario.n_prompt]).with("--gen", [scenario.n_gen])
    }

    pub(crate) fn gets(self, what: impl Into<String>) -> Missing {
        Missing { what: what.into(), command: self.0 }
    }
}
