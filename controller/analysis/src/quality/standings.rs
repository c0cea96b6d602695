//! The results of one suite on one scale, and their ranks.

use super::{Estimate, Judged, Place, QualitySummary, Scale, rank};
use llmfleet_common::Digest;
use std::collections::HashSet;

#[derive(Clone, Copy)]
pub struct Contestant<'a> {
    pub summary: Option<&'a QualitySummary>,
    /// Differs between results that another tool ran in different ways.
    pub lineage: Option<Digest>,
}

/// Each list is in the order of the contestants.
pub struct Standings {
    pub scale: Scale,
    /// As the whole panel would have given them.
    pub scores: Vec<Option<Estimate>>,
    pub places: Vec<Option<Place>>,
}

impl Standings {
    pub fn of(contestants: &[Contestant]) -> Self {
        let panels = || contestants.iter().filter_map(|one| one.summary?.judged.as_ref());
        let scale = Scale::fit(panels());
        let level = |one: &Contestant| {
            let (own, judged) = (one.summary?.estimate()?, &one.summary?.judged);
            Some(judged.as_ref().map_or(own, |judged| scale.level_score(own, judged)))
        };
        let scores: Vec<_> = contestants.iter().map(level).collect();
        let rests_on_judges = |judged: &Judged| judged.judges.iter().any(|one| one.share_of_score != 0.0);
        let is_comparable = scale.is_linked || !panels().any(rests_on_judges);
        let places = if is_comparable { places(contestants, &scores) } else { vec![None; scores.len()] };
        Self { scale, scores, places }
    }
}

/// Only clean results are ranked, and only among others that were measured alike.
pub fn places(contestants: &[Contestant], figures: &[Option<Estimate>]) -> Vec<Option<Place>> {
    let ranked = |(one, figure): (&Contestant, &Option<Estimate>)| {
        let figure = figure.filter(|_| one.summary.is_some_and(|summary| summary.marks().is_empty()))?;
        Some((one.lineage, (figure.score, figure.ci95)))
    };
    let ranked: Vec<_> = contestants.iter().zip(figures).map(ranked).collect();
    let (lineages, scores): (HashSet<_>, Vec<_>) = ranked.iter().flatten().copied().unzip();
    let mut places = rank(&scores).into_iter().filter(|_| scores.len() > 1 && lineages.len() == 1);
    ranked.iter().map(|one| one.and_then(|_| places.next())).collect()
}
