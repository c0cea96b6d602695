//! Which results stand against which.

use crate::Records;
use crate::scope::{Cell, HOSTED, Scope, commonest};
use crate::speed::doubt;
use llmfleet_common::{CompareBy, CompareInquiry, Focus, Scenario, Settings};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Another scenario's leader is worth a note from this lead on.
const CLEAR_LEAD: f64 = 1.1;

/// llm-bench has a key for each half of a pair.
const HALVES: [&str; 2] = ["-mtp", "-ar"];

pub(super) struct Lineup<'a> {
    pub title: String,
    /// Each with its label. The clean ones come first, and the fastest of those first.
    pub sides: Vec<(String, &'a Cell<'a>)>,
    /// Says where another scenario has another leader.
    pub other_leader: Option<String>,
}

/// What the names and the results suggest comparing.
pub(super) fn suggested(scope: &Scope, cells: &[Cell]) -> CompareBy {
    let plain = || cells.iter().filter(|cell| !cell.is_of_a_pair());
    let has_pairs = cells.iter().any(Cell::is_of_a_pair);
    let Some(first) = plain().next() else {
        return if has_pairs { CompareBy::Speculation } else { CompareBy::Machine };
    };
    let variants: BTreeSet<_> = if scope.focus.names.is_empty() {
        plain().map(Cell::variant).collect()
    } else {
        scope.variants.keys().copied().collect()
    };
    let model = scope.variants[first.variant()].model_id;
    let is_served_otherwise = |cell: &Cell| way(cell) != way(first) || cell.variant() != first.variant();
    if variants.iter().any(|key| scope.variants[key].model_id != model) {
        CompareBy::Model
    } else if variants.len() > 1 && scope.focus.tiers.len() != 1 {
        CompareBy::Quant
    } else if plain().any(|cell| cell.place != first.place) {
        CompareBy::Machine
    } else if plain().any(is_served_otherwise) {
        CompareBy::Runtime
    } else if has_pairs {
        CompareBy::Speculation
    } else {
        CompareBy::Machine
    }
}

fn pair_key(key: &str) -> &str {
    HALVES.iter().find_map(|half| key.strip_suffix(half)).unwrap_or(key)
}

/// To name one half of an imported pair is to name both.
pub(super) fn with_both_halves(records: &Records, inquiry: &CompareInquiry) -> Focus {
    let mut focus = inquiry.focus.clone();
    if inquiry.by == Some(CompareBy::Speculation) {
        let is_half = |key: &&str| {
            let is_of_it =
                |name: &String| name != key && pair_key(name) != name && pair_key(name) == pair_key(key);
            pair_key(key) != *key && inquiry.focus.names.iter().any(is_of_it)
        };
        let keys: BTreeSet<_> = records.ledger.lines().map(|line| &*line.series.variant_key).collect();
        focus.names.extend(keys.into_iter().filter(is_half).map(str::to_owned));
    }
    focus
}

fn way<'a>(cell: &Cell<'a>) -> (&'a str, &'a Settings) {
    let series = &cell.newest.visit.series;
    (&series.runtime, &series.settings)
}

/// What a group's sides have in common: a subject, a tier, a place and a way of serving. Each may be empty.
type Ground<'a> = (&'a str, &'a str, &'a str, Option<(&'a str, Settings)>);
/// What tells one side from the others: a place or a variant, and a way of serving.
type Who<'a> = (&'a str, Option<(&'a str, &'a Settings)>);

/// Those with the most sides first. One with a single side is there only if none has more.
pub(super) fn lineups<'a>(scope: &Scope<'a>, cells: &'a [Cell<'a>], by: CompareBy) -> Vec<Lineup<'a>> {
    let takes_the_best = by == CompareBy::Machine && (scope.names_a_model || !scope.focus.tiers.is_empty());
    let takes_part = |cell: &&Cell| match by {
        CompareBy::Speculation => cell.is_of_a_pair() || cell.is_of_an_imported_pair(),
        _ => !cell.is_of_a_pair(),
    };
    let cells: Vec<_> = cells.iter().filter(takes_part).collect();
    let mut grounds = BTreeMap::<Ground, Vec<&Cell>>::new();
    for &cell in &cells {
        let (label, (runtime, settings)) = (&cell.newest.visit.setup.model, way(cell));
        let tier = crate::scope::same_width(&label.tier);
        let ground = match by {
            CompareBy::Machine if takes_the_best => (&*label.model_id, tier, "", None),
            CompareBy::Machine => (cell.variant(), "", "", None),
            CompareBy::Quant => (&*label.model_id, "", cell.place, None),
            CompareBy::Runtime => (&*label.model_id, tier, cell.place, None),
            CompareBy::Speculation => {
                let plain = settings.without_speculation().unwrap_or_else(|| settings.clone());
                let key = if cell.is_of_a_pair() { cell.variant() } else { pair_key(cell.variant()) };
                (key, "", cell.place, Some((runtime, plain)))
            }
            CompareBy::Model | CompareBy::Sweep => ("", "", cell.place, None),
        };
        grounds.entry(ground).or_default().push(cell);
    }
    // A hosted model is an alternative on every machine.
    if by == CompareBy::Model && grounds.len() > 1 {
        let hosted = grounds.remove(&("", "", HOSTED, None)).unwrap_or_default();
        grounds.values_mut().for_each(|local| local.extend(&hosted));
    }
    let picker = Picker { scope, by, takes_the_best };
    let mut lineups: Vec<_> =
        grounds.iter().flat_map(|(ground, cells)| picker.lineups(title(ground), cells)).collect();
    let is_contest = |lineup: &Lineup| lineup.sides.len() > 1;
    if matches!(by, CompareBy::Quant | CompareBy::Model) && !lineups.iter().any(is_contest) {
        let apart = picker.lineups("Different machines".into(), &cells);
        lineups.extend(apart.into_iter().filter(is_contest));
    }
    if lineups.iter().any(is_contest) {
        lineups.retain(is_contest);
    }
    lineups.sort_by_key(|lineup| Reverse(lineup.sides.len()));
    lineups
}

fn title((subject, tier, place, way): &Ground) -> String {
    let mut title = if subject.is_empty() { "Models".to_owned() } else { (*subject).to_owned() };
    title.extend((!tier.is_empty()).then(|| format!(" at {tier}")));
    title.extend((!place.is_empty()).then(|| format!(" on {place}")));
    title.extend(way.as_ref().and_then(|(_, settings)| settings.prompts).map(|kind| format!(", {kind}")));
    title
}

struct Picker<'a, 'b> {
    scope: &'b Scope<'a>,
    by: CompareBy,
    /// Whether each side shows its fastest variant and runtime, and not those that the others have too.
    takes_the_best: bool,
}

impl<'a> Picker<'a, '_> {
    fn who(&self, cell: &Cell<'a>) -> Who<'a> {
        match self.by {
            CompareBy::Machine => (cell.place, None),
            CompareBy::Runtime | CompareBy::Speculation => (cell.variant(), Some(way(cell))),
            _ => (cell.variant(), None),
        }
    }

    /// One for each prompt length that was asked for or that an imported pair has, or else one
    /// at the scenario that most sides have.
    fn lineups(&self, title: String, cells: &[&'a Cell<'a>]) -> Vec<Lineup<'a>> {
        let mut asked = self.scope.focus.prompt.clone();
        if asked.is_empty() && self.by == CompareBy::Speculation {
            let imported = cells.iter().filter(|cell| !cell.is_of_a_pair());
            asked.extend(imported.map(|cell| cell.scenario.n_prompt).collect::<BTreeSet<_>>());
        }
        let prompts = if asked.is_empty() { vec![None] } else { asked.iter().copied().map(Some).collect() };
        let lineup = |prompt: Option<u32>| {
            let fitting =
                cells.iter().filter(|cell| prompt.is_none_or(|tokens| tokens == cell.scenario.n_prompt));
            let scenario = commonest(fitting.map(|cell| (cell.scenario, self.who(cell))))?;
            let sides = self.sides(cells, scenario);
            let other_leader = prompt.is_none().then(|| self.other_leader(cells, &sides)).flatten();
            Some(Lineup { title: title.clone(), sides, other_leader })
        };
        prompts.into_iter().filter_map(lineup).collect()
    }

    fn sides(&self, cells: &[&'a Cell<'a>], scenario: Scenario) -> Vec<(String, &'a Cell<'a>)> {
        let cells = || cells.iter().copied().filter(|cell| cell.scenario == scenario);
        let mut users = HashMap::<_, usize>::new();
        cells().for_each(|cell| *users.entry(way(cell)).or_default() += 1);
        let mut ranked: Vec<_> = cells().collect();
        ranked.sort_by_cached_key(|cell| {
            let (is_foreign, (_, settings)) = (cell.newest.visit.setup.lineage.is_some(), way(cell));
            let usual = (!self.takes_the_best)
                .then(|| Reverse((users[&way(cell)], *settings == Settings::default())));
            (self.who(cell), is_foreign, usual, order(cell))
        });
        ranked.dedup_by_key(|cell| self.who(cell));
        // Each outside method's sides stay together, the commonest first.
        let mut methods = HashMap::<_, usize>::new();
        ranked.iter().for_each(|cell| *methods.entry(cell.method()).or_default() += 1);
        ranked.sort_by_key(|cell| {
            (doubt(cell.newest), Reverse(methods[&cell.method()]), cell.method(), order(cell))
        });
        let is_one_variant = ranked.iter().all(|cell| cell.variant() == ranked[0].variant());
        let label = |cell: &Cell| {
            let series = &cell.newest.visit.series;
            match self.by {
                CompareBy::Machine => cell.place.to_owned(),
                CompareBy::Runtime if is_one_variant => series.serving(),
                CompareBy::Runtime => format!("{} ({})", series.serving(), cell.variant()),
                CompareBy::Speculation => {
                    match (&series.settings.draft, series.settings.without_speculation()) {
                        (Some(draft), _) => format!("draft={draft}"),
                        (None, Some(_)) => "mtp".into(),
                        (None, None) => "plain".into(),
                    }
                }
                _ => cell.variant().to_owned(),
            }
        };
        ranked.iter().map(|&cell| (label(cell), cell)).collect()
    }

    /// Speed falls with depth, and not alike on every side.
    fn other_leader(&self, cells: &[&'a Cell<'a>], sides: &[(String, &'a Cell<'a>)]) -> Option<String> {
        let (leader, lead) = sides.first()?;
        let is_same = |one: &Cell, other: &Cell| {
            std::sync::Arc::ptr_eq(&one.newest.visit.series, &other.newest.visit.series)
        };
        let is_clean = |cell: &&&Cell| doubt(cell.newest) == 0;
        cells.iter().filter(is_clean).filter(|cell| is_same(cell, lead)).find_map(|own| {
            let alike = cells.iter().filter(is_clean).filter(|cell| cell.scenario == own.scenario);
            let mut ahead = alike.filter(|cell| cell.tg_tps() > own.tg_tps() * CLEAR_LEAD);
            let (label, _) = ahead.find_map(|cell| sides.iter().find(|(_, side)| is_same(side, cell)))?;
            Some(format!(
                "At {}, {label} is ahead of {leader}; see --prompt {}.",
                own.scenario, own.scenario.n_prompt
            ))
        })
    }
}

/// Positive numbers order as their bits do.
fn order(cell: &Cell) -> (u8, Reverse<u64>) {
    (doubt(cell.newest), Reverse(cell.tg_tps().to_bits()))
}
