//! How far raters agree beyond chance. `None` where all marks are the same, so that chance explains it all.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Weighting {
    Plain,
    Linear,
    Quadratic,
}

/// Of two raters' marks for the same things.
pub(crate) fn cohen_kappa(pairs: &[(u8, u8)], weighting: Weighting) -> Option<f64> {
    let distance = |one: u8, other: u8| match (weighting, f64::from(one.abs_diff(other))) {
        (Weighting::Plain, gap) => gap.min(1.0),
        (Weighting::Linear, gap) => gap,
        (Weighting::Quadratic, gap) => gap * gap,
    };
    let (mut firsts, mut seconds) = (BTreeMap::<u8, f64>::new(), BTreeMap::<u8, f64>::new());
    for &(first, second) in pairs {
        *firsts.entry(first).or_default() += 1.0;
        *seconds.entry(second).or_default() += 1.0;
    }
    let observed: f64 = pairs.iter().map(|&(first, second)| distance(first, second)).sum();
    let against = |first| seconds.iter().map(|(&second, count)| count * distance(first, second)).sum::<f64>();
    let by_chance: f64 = firsts.iter().map(|(&first, count)| count * against(first)).sum();
    (by_chance > 0.0).then(|| 1.0 - observed * pairs.len() as f64 / by_chance)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Level {
    Nominal,
    Ordinal,
    Interval,
}

/// Each unit holds the marks that one thing got, from however many raters.
pub(crate) fn krippendorff_alpha(units: &[Vec<f64>], level: Level) -> Option<f64> {
    let mut units: Vec<Vec<f64>> = units.iter().filter(|marks| marks.len() > 1).cloned().collect();
    let mut all = units.concat();
    all.sort_unstable_by(f64::total_cmp);
    if all.first() == all.last() {
        return None;
    }
    if level == Level::Ordinal {
        // The ordinal distance is that between mid-ranks.
        for mark in units.iter_mut().flatten() {
            let (below, up_to) = (all.partition_point(|x| x < mark), all.partition_point(|x| x <= mark));
            *mark = (below + up_to) as f64 / 2.0;
        }
    }
    let within: f64 = units.iter().map(|marks| disagreement(marks.clone(), level)).sum();
    Some(1.0 - within / disagreement(units.concat(), level))
}

/// The distances of all ordered pairs, over one less than the number of marks.
fn disagreement(mut marks: Vec<f64>, level: Level) -> f64 {
    let count = marks.len() as f64;
    let distances = if level == Level::Nominal {
        marks.sort_unstable_by(f64::total_cmp);
        count * count - marks.chunk_by(f64::eq).map(|same| (same.len() as f64).powi(2)).sum::<f64>()
    } else {
        let mean = marks.iter().sum::<f64>() / count;
        2.0 * count * marks.iter().map(|mark| (mark - mean).powi(2)).sum::<f64>()
    };
    distances / (count - 1.0)
}
