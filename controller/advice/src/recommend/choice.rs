//! Who wins, and why the others do not.

use super::yardstick::Yardstick;
use super::{Cost, Fitness};
use crate::noise::Noise;
use crate::readings::Metric;
use crate::scope::Cell;
use crate::scorebook::{Gap, Score, Scorebook};
use crate::speed::{Ratio, Verdict, doubt};
use crate::words::{figure, points};
use llmfleet_analysis::divergence::DivergenceSummary;
use llmfleet_common::text::dollars;
use llmfleet_common::{Goal, OutsideMethod, OutsideTool, RecommendInquiry};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A wider gap in quality is never called a tie, however few items make it uncertain.
const WIDEST_TIE: f64 = 0.05;

pub(super) struct Contender<'a> {
    pub cell: &'a Cell<'a>,
    pub scores: Vec<Score<'a>>,
    pub quality: Option<Fitness>,
    /// Whether its quality rests on a sample of a task.
    pub is_limited: bool,
    pub divergence: Option<&'a DivergenceSummary>,
    /// Its method's place in [`methods`]. Speeds rank only within one method.
    pub method: usize,
    pub cost: Option<Cost>,
    pub memory_gb: Option<f64>,
    /// The first limit that it is not known to meet.
    pub breach: Option<String>,
}

impl Contender<'_> {
    pub(super) fn is(&self, other: &Self) -> bool {
        self.cell.newest.round == other.cell.newest.round
    }

    /// What is untested counts for nothing.
    fn least_quality(&self) -> Option<f64> {
        self.quality.as_ref().map(|fitness| fitness.least)
    }

    fn usd_per_mtok(&self) -> Option<f64> {
        self.cost.as_ref()?.usd_per_mtok
    }

    fn doubt(&self) -> (u8, bool, bool) {
        (
            doubt(self.cell.newest),
            self.quality.as_ref().is_some_and(|fitness| !fitness.is_clean),
            self.is_limited,
        )
    }

    /// Whether its KL divergence is clearly the lower of two that compare.
    fn diverges_less_than(&self, other: &Self) -> bool {
        let both = self.divergence.zip(other.divergence).filter(|(own, other)| are_alike(own, other));
        let intervals = both.and_then(|(own, other)| own.kl_ci95.zip(other.kl_ci95));
        intervals.is_some_and(|([_, highest], [lowest, _])| highest < lowest)
    }

    /// What tells two quantizations of one model apart where their scores do not.
    fn divergence_beside(&self, winner: &Self) -> Option<String> {
        let [own, best] = [self, winner].map(|one| &one.cell.visit().setup.model.model_id);
        let lead = self.least_quality().zip(winner.least_quality()).map(|(own, best)| own - best);
        if own != best
            || self.cell.variant() == winner.cell.variant()
            || lead.is_some_and(|lead| lead.abs() > WIDEST_TIE)
        {
            return None;
        }
        let nats = |one: &DivergenceSummary| one.kl.map(llmfleet_common::text::nats);
        match (self.divergence, winner.divergence) {
            (_, Some(best)) if best.reference == self.cell.variant() => {
                Some(format!("the winner's KL divergence from it is {}", nats(best)?))
            }
            (Some(own), _) if own.reference == winner.cell.variant() => {
                Some(format!("its KL divergence from the winner is {}", nats(own)?))
            }
            (Some(own), Some(best)) if are_alike(own, best) => {
                let (reference, own, best) = (&own.reference, nats(own)?, nats(best)?);
                Some(format!("its KL divergence from {reference} is {own} against the winner's {best}"))
            }
            _ => None,
        }
    }
}

fn are_alike(one: &DivergenceSummary, other: &DivergenceSummary) -> bool {
    (&one.reference, &one.text, one.context, one.top_k)
        == (&other.reference, &other.text, other.context, other.top_k)
}

/// The methods of these speeds: llmfleet's own, then those that time decoding after the prompt, the commonest first.
pub(super) fn methods(cells: &[&Cell]) -> Vec<Option<(OutsideTool, OutsideMethod)>> {
    let mut found = BTreeMap::<_, (bool, usize)>::new();
    for cell in cells {
        let (has_false_decode, users) = found.entry(cell.method()).or_default();
        *has_false_decode |= !cell.has_true_decode();
        *users += 1;
    }
    let mut found = Vec::from_iter(found);
    found.sort_by_key(|&(method, (has_false_decode, users))| {
        (method.is_some(), has_false_decode, Reverse(users))
    });
    found.into_iter().map(|(method, _)| method).collect()
}

pub(super) struct Chooser<'a> {
    pub inquiry: &'a RecommendInquiry,
    pub book: &'a Scorebook<'a>,
    pub noise: &'a Noise,
    pub yardstick: &'a Yardstick<'a>,
}

impl Chooser<'_> {
    /// Lower is better. Only those of one standing compete on their figures.
    pub(super) fn standing(&self, one: &Contender) -> impl Ord + use<> {
        let lacks_the_goal = match self.inquiry.goal {
            Goal::Quality => one.quality.is_none(),
            Goal::Speed => false,
            Goal::Cost => one.usd_per_mtok().is_none(),
        };
        let has_false_decode = self.inquiry.goal != Goal::Quality && !one.cell.has_true_decode();
        (lacks_the_goal, one.doubt(), has_false_decode)
    }

    /// Lower is better. Numbers that are not negative order as their bits do.
    pub(super) fn merit(&self, one: &Contender) -> impl Ord + use<> {
        let quality = one.least_quality().filter(|_| self.inquiry.goal == Goal::Quality);
        let cost = one.usd_per_mtok().filter(|_| self.inquiry.goal == Goal::Cost);
        (
            Reverse(quality.map(f64::to_bits)),
            one.method,
            cost.map(f64::to_bits),
            Reverse(one.cell.tg_tps().to_bits()),
        )
    }

    /// `ranked` is in the order of standing and merit, with those beyond a limit last.
    pub(super) fn winner<'a, 'b>(&self, ranked: &[&'b Contender<'a>]) -> Option<&'b Contender<'a>> {
        let first = *ranked.first().filter(|first| first.breach.is_none())?;
        let peers = ranked
            .iter()
            .copied()
            .take_while(|one| one.breach.is_none() && self.standing(one) == self.standing(first));
        let speed =
            |one: &Contender| Some(Ratio::of(one.cell, first.cell, Metric::Decode, self.noise)?.verdict);
        let tied = match (self.inquiry.goal, first.least_quality()) {
            (Goal::Quality, Some(best)) => {
                let near = peers.take_while(|one| one.least_quality() >= Some(best - WIDEST_TIE));
                let mut faster = frontier(&near.collect::<Vec<_>>());
                faster.retain(|one| matches!(speed(one), Some(Verdict::Faster | Verdict::Inconclusive)));
                faster.into_iter().find(|one| one.is(first) || self.is_tie(first, one))
            }
            (Goal::Speed, _) => {
                let near = peers.take_while(|one| speed(one) == Some(Verdict::WithinNoise));
                near.min_by_key(|one| Reverse(one.least_quality().map(f64::to_bits)))
            }
            _ => None,
        };
        let best = tied.unwrap_or(first);
        let is_as_good = |one: &&Contender| {
            let speed = Ratio::of(one.cell, best.cell, Metric::Decode, self.noise);
            one.breach.is_none()
                && self.standing(one) == self.standing(best)
                && one.least_quality() >= best.least_quality()
                && speed.is_some_and(|speed| speed.verdict == Verdict::WithinNoise)
        };
        let nearer = ranked.iter().copied().filter(|one| one.diverges_less_than(best)).filter(is_as_good);
        let nearest = nearer.min_by_key(|one| one.divergence.and_then(|own| own.kl).map(f64::to_bits));
        nearest.filter(|_| self.inquiry.goal == Goal::Quality).or(Some(best))
    }

    fn gap(&self, base: &Contender, other: &Contender) -> Option<Gap> {
        self.yardstick.gap(self.book, &base.scores, &other.scores)
    }

    fn is_tie(&self, best: &Contender, other: &Contender) -> bool {
        best.least_quality() == other.least_quality()
            || self.gap(best, other).is_some_and(|gap| gap.verdict == Verdict::WithinNoise)
    }

    /// `in_full` also tests its gap in quality, which reads the items of both.
    pub(super) fn why_it_lost(
        &self,
        one: &Contender,
        winner: Option<&Contender>,
        in_full: bool,
    ) -> Option<String> {
        if one.breach.is_some() {
            return one.breach.clone();
        }
        let winner = winner.filter(|winner| !winner.is(one))?;
        let reason = self.shortfall(one, winner, in_full);
        Some(match one.divergence_beside(winner) {
            Some(divergence) => format!("{reason}; {divergence}"),
            None => reason,
        })
    }

    fn shortfall(&self, one: &Contender, winner: &Contender, in_full: bool) -> String {
        let goal = self.inquiry.goal;
        if self.standing(one) != self.standing(winner) {
            return match &one.cell.newest.remarks.standing.reason {
                _ if goal == Goal::Quality && one.quality.is_none() && winner.quality.is_some() => {
                    "its quality is not measured".into()
                }
                _ if goal == Goal::Cost
                    && one.usd_per_mtok().is_none()
                    && winner.usd_per_mtok().is_some() =>
                {
                    "its cost is unknown".into()
                }
                _ if one.is_limited && !winner.is_limited && one.doubt().0 == winner.doubt().0 => {
                    "its quality is of only a part of a task".into()
                }
                Some(reason) if one.doubt().0 >= winner.doubt().0 => {
                    format!("its speed is not clean: {reason}")
                }
                _ => "its quality is partial, marked or imported".into(),
            };
        }
        let speed = match Ratio::of(one.cell, winner.cell, Metric::Decode, self.noise) {
            None => "its speed was measured by another method".into(),
            Some(Ratio { verdict: Verdict::WithinNoise, .. }) => "its speed is within noise".into(),
            Some(Ratio { ratio, .. }) => format!("it decodes {}× as fast", figure(ratio)),
        };
        if let (Goal::Cost, Some(own), Some(best)) = (goal, one.usd_per_mtok(), winner.usd_per_mtok())
            && one.method == winner.method
        {
            return format!("a million tokens cost {} against {}", dollars(own), dollars(best));
        }
        let Some((own, best)) = one.quality.as_ref().zip(winner.quality.as_ref()) else { return speed };
        let untested = own
            .categories
            .iter()
            .zip(&best.categories)
            .find(|(own, best)| own.score.is_none() && best.score.is_some());
        let lead = own.least - best.least;
        let is_noise =
            || in_full && self.gap(winner, one).is_some_and(|gap| gap.verdict == Verdict::WithinNoise);
        match untested {
            Some((category, _)) if lead < 0.0 => format!("it is untested on {}, and {speed}", category.name),
            _ if lead == 0.0 => format!("it scores the same, and {speed}"),
            _ => {
                let noise = if is_noise() { ", which is within noise," } else { "," };
                format!(
                    "it scores {} {}{noise} and {speed}",
                    points(lead),
                    if lead > 0.0 { "more" } else { "less" }
                )
            }
        }
    }
}

/// Those within the limits that none of their method beats in both speed and quality, fastest first. A doubtful result is held
/// against the others, and never they against it.
pub(super) fn frontier<'a, 'b>(all: &[&'b Contender<'a>]) -> Vec<&'b Contender<'a>> {
    let mut able: Vec<_> =
        all.iter().copied().filter(|one| one.breach.is_none() && one.quality.is_some()).collect();
    able.sort_by_key(|one| {
        (Reverse(one.cell.tg_tps().to_bits()), Reverse(one.least_quality().map(f64::to_bits)))
    });
    let mut frontier: Vec<&Contender> = Vec::new();
    for one in able {
        if !frontier.iter().any(|faster| {
            faster.method == one.method
                && faster.doubt() <= one.doubt()
                && faster.least_quality() >= one.least_quality()
        }) {
            frontier.push(one);
        }
    }
    frontier
}
