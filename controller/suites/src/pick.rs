//! Filters, and the sample of a limited run.

use crate::Error;
use crate::draft::number_of;
use llmfleet_common::text::{name_matches, nearest};
use llmfleet_common::{Item, Pick, Suite};
use std::collections::{BTreeMap, BTreeSet};

type Tag = fn(&Item) -> Option<&str>;

/// The items that `pick` asks for, in the suite's order.
pub fn pick(mut suite: Suite, pick: &Pick) -> Result<Suite, Error> {
    let filters: [(&str, &[String], Tag); 3] = [
        ("id", &pick.ids, |item| Some(&item.id)),
        ("category", &pick.categories, category),
        ("difficulty", &pick.difficulties, difficulty),
    ];
    for (what, patterns, tag) in filters {
        let known: BTreeSet<&str> = suite.items.iter().filter_map(tag).collect();
        if let Some(wrong) =
            patterns.iter().find(|pattern| !known.iter().any(|one| name_matches(pattern, one)))
        {
            let hint =
                nearest(wrong, known).map_or("it has none".into(), |near| format!("did you mean `{near}`?"));
            return Err(Error::Refused(format!("{} has no {what} `{wrong}`; {hint}", suite.name)));
        }
    }
    suite.items.retain(|item| {
        filters.iter().all(|(_, patterns, tag)| {
            let fits = |own| patterns.iter().any(|pattern| name_matches(pattern, own));
            patterns.is_empty() || tag(item).is_some_and(fits)
        })
    });
    if suite.items.is_empty() {
        return Err(Error::Refused(format!("no item of {} passes all the filters; drop one", suite.name)));
    }
    if let Some(limit) = pick.limit {
        let chosen: BTreeSet<usize> = sampling_order(&suite.items).take(limit as usize).collect();
        let numbered = suite.items.into_iter().enumerate();
        suite.items = numbered.filter(|(number, _)| chosen.contains(number)).map(|(_, item)| item).collect();
    }
    Ok(suite)
}

fn category(item: &Item) -> Option<&str> {
    item.tags.category.as_deref()
}

fn difficulty(item: &Item) -> Option<&str> {
    item.tags.difficulty.as_deref()
}

/// The numbers of a bundle's items, or of one item that has no bundle.
type Unit = Vec<usize>;

/// One order for every limit, so that a larger sample holds each smaller. It goes by the hashes of ids, and so
/// not by the order of the file.
fn sampling_order(items: &[Item]) -> impl Iterator<Item = usize> {
    let mut units: BTreeMap<u64, Unit> = BTreeMap::new();
    for (number, item) in items.iter().enumerate() {
        let name =
            item.tags.bundle.as_ref().map_or(format!("item {}", item.id), |name| format!("bundle {name}"));
        units.entry(number_of(&name)).or_default().push(number);
    }
    let mut units: Vec<Unit> = units.into_values().collect();
    units.iter_mut().for_each(|unit| unit.sort_by_cached_key(|&number| number_of(&items[number].id)));
    interleave(units, items, &[category, difficulty], "").into_iter().flatten()
}

/// Every start of the result holds each stratum in proportion: the `n`th of a stratum's `size` units stands at
/// `(n + offset) / size`. The offset is random, so that no stratum is favoured for its size.
fn interleave(units: Vec<Unit>, items: &[Item], tags: &[Tag], above: &str) -> Vec<Unit> {
    let Some((tag, finer)) = tags.split_first() else { return units };
    let mut strata: BTreeMap<&str, Vec<Unit>> = BTreeMap::new();
    for unit in units {
        strata.entry(tag(&items[unit[0]]).unwrap_or_default()).or_default().push(unit);
    }
    let mut placed = Vec::new();
    for (name, units) in strata {
        let path = format!("{above}/{name}");
        let (size, offset) = (units.len() as f64, number_of(&path) as f64 / u64::MAX as f64);
        let ranked = interleave(units, items, finer, &path).into_iter().enumerate();
        placed.extend(ranked.map(|(rank, unit)| ((rank as f64 + offset) / size, unit)));
    }
    placed.sort_by(|one, other| one.0.total_cmp(&other.0));
    placed.into_iter().map(|(_, unit)| unit).collect()
}
