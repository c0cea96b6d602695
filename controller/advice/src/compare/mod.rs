//! Results side by side, with all that differed between them.

mod groups;
mod headline;
mod missing;

use crate::changes::{self, Changes};
use crate::differences::{self, Difference};
use crate::noise::Noise;
use crate::readings::Metric;
use crate::scope::{Cell, Missing, Scope, Sweep};
use crate::scorebook::{Gap, Score, Scorebook};
use crate::speed::{ALPHA, Ratio, Speed, Verdict, doubt, why};
use crate::{Error, Records};
use groups::Lineup;
use jiff::Timestamp;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::divergence::DivergenceSummary;
use llmfleet_common::text::{count, name_matches};
use llmfleet_common::{CompareBy, CompareInquiry};
use missing::{unmeasured, unscored};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const MOST_GROUPS: usize = 9;
/// Pairing reads every item of a result, so beyond this many sides only the leading ones get a gap.
const MOST_PAIRED_SIDES: usize = 12;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub headline: String,
    pub by: CompareBy,
    /// Those with the most sides first.
    pub groups: Vec<Group>,
    /// In place of groups, for two sweeps.
    pub sweeps: Option<Changes>,
    pub notes: Vec<String>,
    pub missing: Vec<Missing>,
}

impl Comparison {
    /// Whether there were two of anything to compare.
    pub fn is_answered(&self) -> bool {
        self.groups.iter().any(|group| group.sides.len() > 1)
            || self.sweeps.as_ref().is_some_and(|one| one.cells > 0)
    }
}

/// Sides on common ground, at one scenario.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub title: String,
    pub n_prompt: u32,
    pub n_gen: u32,
    pub bytes: Bytes,
    /// The clean ones first, and the fastest of those first.
    pub sides: Vec<Side>,
    pub differences: Vec<Difference>,
}

impl Group {
    pub fn baseline(&self) -> &Side {
        self.sides.iter().find(|side| side.is_baseline).unwrap_or(&self.sides[0])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bytes {
    /// Every side loaded weights with the same SHA-256.
    Same,
    Different,
    /// A side has no hash.
    Unproven,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Side {
    pub label: String,
    /// One more than the clean sides that decode clearly faster. Only a clean side has one.
    pub rank: Option<u32>,
    pub is_baseline: bool,
    #[serde(flatten)]
    pub speed: Speed,
    /// Over the baseline's. `None` for the baseline, and for a side that was measured by another method.
    pub tg_ratio: Option<Ratio>,
    pub pp_ratio: Option<Ratio>,
    pub why: Vec<String>,
    pub quality: Vec<Quality>,
    pub divergence: Option<DivergenceSummary>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    /// With its scorer, where that is not llmfleet.
    pub suite: String,
    pub score: f64,
    pub n: Option<u32>,
    pub ci95: Option<[f64; 2]>,
    pub status: Status,
    pub reason: Option<String>,
    /// Whether only some of the task's items were asked.
    #[serde(default)]
    pub is_limited: bool,
    /// Whether the task tests a setup more than a model.
    #[serde(default)]
    pub is_diagnostic: bool,
    /// Less the baseline's. `None` where the two are not of the same items, and cannot be paired.
    pub gap: Option<Gap>,
}

pub fn compare(records: &Records, inquiry: &CompareInquiry) -> Result<Comparison, Error> {
    let focus = groups::with_both_halves(records, inquiry);
    let scope = Scope::new(records, &focus)?.checking_machines()?;
    if !inquiry.sweeps.is_empty() || inquiry.by == Some(CompareBy::Sweep) {
        let mut changes = changes::between(&scope, &inquiry.sweeps)?;
        let (notes, missing) = (std::mem::take(&mut changes.notes), std::mem::take(&mut changes.missing));
        let (headline, groups) = (changes.headline.clone(), Vec::new());
        return Ok(Comparison {
            headline,
            by: CompareBy::Sweep,
            groups,
            sweeps: Some(changes),
            notes,
            missing,
        });
    }
    let cells: Vec<_> = scope.cells().collect();
    let by = inquiry.by.unwrap_or_else(|| groups::suggested(&scope, &cells));
    let mut lineups = groups::lineups(&scope, &cells, by);
    if lineups.is_empty() {
        let missing = match by {
            CompareBy::Speculation => Sweep::new()
                .word("speculative")
                .gets("No speculative pair matches. A plan measures one with `draft: KEY` or `mtp: true`."),
            _ => scope.nothing_measured(),
        };
        let (groups, notes) = Default::default();
        return Ok(Comparison {
            headline: missing.what.clone(),
            by,
            groups,
            sweeps: None,
            notes,
            missing: vec![missing],
        });
    }
    let mut missing = Vec::from_iter(unmeasured(&scope, &lineups, by));
    let left_out = lineups.split_off(lineups.len().min(MOST_GROUPS));
    if let Some(name) = &inquiry.baseline
        && !lineups.iter().flat_map(|lineup| &lineup.sides).any(|(label, cell)| is_called(name, label, cell))
    {
        let labels = lineups.iter().flat_map(|lineup| &lineup.sides).map(|(label, _)| label.as_str());
        return Err(Error::unknown("baseline", name, labels));
    }

    let (noise, book) = (Noise::of(records.ledger, Timestamp::MAX), Scorebook::new(&scope));
    let judge = Judge { by, baseline: inquiry.baseline.as_deref(), noise: &noise, book: &book };
    let mut groups: Vec<_> = lineups.iter().map(|lineup| judge.group(lineup)).collect();
    let sides = groups.iter_mut().flat_map(|group| &mut group.sides);
    let (ratios, gaps): (Vec<_>, Vec<_>) =
        sides.map(|side| ([&mut side.tg_ratio, &mut side.pp_ratio], &mut side.quality)).unzip();
    Ratio::correct(ratios.into_iter().flatten().flatten());
    Gap::correct(gaps.into_iter().flatten().filter_map(|quality| quality.gap.as_mut()), ALPHA);
    groups.iter_mut().zip(&lineups).for_each(|(group, lineup)| judge.rank(group, lineup));

    missing.extend(unscored(&scope, &book, &lineups));
    let mut notes = headline::notes(&groups);
    notes.extend(lineups[0].other_leader.clone());
    if !left_out.is_empty() {
        notes.push(format!(
            "{} left out; narrow with --machine or --model.",
            count(left_out.len(), "more group")
        ));
    }
    Ok(Comparison { headline: headline::of(&groups, by), by, groups, sweeps: None, notes, missing })
}

fn is_called(name: &str, label: &str, cell: &Cell) -> bool {
    [label, cell.variant(), &cell.newest.visit.setup.model.quant].iter().any(|own| name_matches(name, own))
}

struct Judge<'a> {
    by: CompareBy,
    baseline: Option<&'a str>,
    noise: &'a Noise,
    book: &'a Scorebook<'a>,
}

impl Judge<'_> {
    fn group(&self, lineup: &Lineup) -> Group {
        let entries: Vec<_> = lineup.sides.iter().map(|(_, cell)| cell.newest).collect();
        let mut builds = entries.clone();
        let mut seen = BTreeSet::new();
        builds.retain(|entry| seen.insert(entry.visit.setup.engine.as_ref().map(|engine| &engine.version)));
        let baseline = self.baseline_of(lineup);
        let base = lineup.sides[baseline].1;
        let base_scores = self.book.beside(&base.newest.visit);
        let side = |(number, (label, cell)): (usize, &(String, &Cell))| {
            let ratio = |metric| (number != baseline).then(|| Ratio::of(cell, base, metric, self.noise))?;
            let against = if number < MOST_PAIRED_SIDES { &base_scores[..] } else { &[] };
            Side {
                label: label.clone(),
                rank: None,
                is_baseline: number == baseline,
                speed: Speed::of(cell),
                tg_ratio: ratio(Metric::Decode),
                pp_ratio: ratio(Metric::Prefill),
                why: why(cell.newest, builds.iter().copied()),
                quality: self.quality(cell, against),
                divergence: self.book.divergence(&cell.newest.visit).cloned(),
            }
        };
        let hashes: Vec<_> = entries.iter().map(|entry| entry.visit.setup.sha256.as_ref()).collect();
        let bytes = match hashes.iter().flatten().collect::<BTreeSet<_>>().len() {
            2.. => Bytes::Different,
            _ if !hashes.contains(&None) => Bytes::Same,
            // The halves of an imported pair have two keys for the same weights.
            _ if self.by == CompareBy::Speculation => Bytes::Unproven,
            _ if lineup.sides.iter().any(|(_, cell)| cell.variant() != base.variant()) => Bytes::Different,
            _ => Bytes::Unproven,
        };
        Group {
            title: lineup.title.clone(),
            n_prompt: base.scenario.n_prompt,
            n_gen: base.scenario.n_gen,
            bytes,
            sides: lineup.sides.iter().enumerate().map(side).collect(),
            differences: differences::between(&entries),
        }
    }

    fn baseline_of(&self, lineup: &Lineup) -> usize {
        let sides = || lineup.sides.iter().enumerate();
        let named =
            self.baseline.and_then(|name| sides().find(|(_, (label, cell))| is_called(name, label, cell)));
        let usual = || match self.by {
            CompareBy::Quant => sides().max_by_key(|(_, (_, cell))| {
                let setup = &cell.newest.visit.setup;
                let bits =
                    crate::scope::same_width(&setup.model.tier).trim_end_matches("bit").parse::<u8>().ok();
                (
                    setup.lineage.is_none(),
                    setup.weight_bytes,
                    bits,
                    std::cmp::Reverse(cell.tg_tps().to_bits()),
                )
            }),
            CompareBy::Speculation => sides()
                .find(|(_, (_, cell))| cell.newest.visit.series.settings.without_speculation().is_none()),
            _ => None,
        };
        named.or_else(usual).map_or(0, |(number, _)| number)
    }

    /// One score for each task, since pairing finds the items that two runs of it share.
    fn quality(&self, cell: &Cell, base_scores: &[Score]) -> Vec<Quality> {
        let (mut scores, mut seen) = (self.book.beside(&cell.newest.visit), BTreeSet::new());
        scores.retain(|score| seen.insert(suite_name(score)));
        let quality = |score: &Score| {
            let (suite, (value, ci95)) = (suite_name(score), score.value(None)?);
            let base = base_scores.iter().find(|base| suite_name(base) == suite);
            let base = base.filter(|base| base.entry.round != score.entry.round);
            Some(Quality {
                suite,
                score: value,
                n: score.summary.n,
                ci95,
                status: score.entry.status(),
                reason: score.entry.remarks.standing.reason.clone(),
                is_limited: score.is_limited(),
                is_diagnostic: score.is_diagnostic(),
                gap: base.and_then(|base| Gap::of(self.book, base, score, None)),
            })
        };
        let mut all: Vec<_> = scores.iter().filter_map(quality).collect();
        all.sort_by(|one, other| one.suite.cmp(&other.suite));
        all
    }

    /// A side shares the rank of the first that it cannot be told from.
    fn rank(&self, group: &mut Group, lineup: &Lineup) {
        let mut first = 0;
        let clean = lineup.sides.iter().take_while(|(_, cell)| doubt(cell.newest) == 0);
        for (number, (_, cell)) in clean.enumerate() {
            let is_shown = group.sides[first].is_baseline;
            let afresh = || Ratio::of(cell, lineup.sides[first].1, Metric::Decode, self.noise);
            let ratio = if is_shown { group.sides[number].tg_ratio } else { afresh() };
            if ratio.is_some_and(|ratio| ratio.verdict == Verdict::Slower) {
                first = number;
            }
            group.sides[number].rank = Some(first as u32 + 1);
        }
    }
}

fn suite_name(score: &Score) -> String {
    let summary = score.summary;
    let thinking = summary.thinking.filter(|thinking| *thinking != llmfleet_common::Thinking::Off);
    let mut name = summary.task.clone();
    name.extend(thinking.map(|thinking| format!("+thinking={thinking}")));
    name.extend(summary.scorer.as_ref().map(|scorer| format!(" ({scorer})")));
    name
}
