//! Each variant's newest quality results, and two of them on the items that they share.

use crate::scope::{Scope, Sweep};
use crate::speed::Verdict;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::divergence::DivergenceSummary;
use llmfleet_analysis::ledger::{TaskEntry, Visit};
use llmfleet_analysis::quality::{Estimate, Facet, Paired, QualitySummary, Scale};
use llmfleet_analysis::tasks::TaskSummary;
use llmfleet_common::text::name_matches;
use llmfleet_common::{Caveat, RoundId, Scores, Test};
use llmfleet_registry::{Lane, catalogue};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

/// Panels whose leniency differs by more than this cannot be paired item by item.
const SAME_LENIENCY: f64 = 0.005;
/// One item shows no spread.
const LEAST_FOR_AN_INTERVAL: u32 = 2;
const USUAL_SUITES: [&str; 2] = ["gsm8k", "ifeval"];

/// The same items, asked and scored alike.
pub(crate) type Exam<'a> = (Test, Option<&'a str>);

#[derive(Clone, Copy)]
pub(crate) struct Score<'a> {
    pub entry: &'a TaskEntry,
    pub summary: &'a QualitySummary,
    /// What taking out its judges' leniency adds.
    levelling: f64,
}

impl<'a> Score<'a> {
    pub(crate) fn of(entry: &'a TaskEntry) -> Option<Self> {
        let Some(TaskSummary::Quality(summary)) = &entry.figures else { return None };
        summary.score.map(|_| Self { entry, summary, levelling: 0.0 })
    }

    pub(crate) fn exam(&self) -> Exam<'a> {
        (self.entry.test(), self.summary.scorer.as_deref())
    }

    pub(crate) fn is_clean(&self) -> bool {
        self.entry.status() == Status::Measured
    }

    /// Whether only some of the task's items were asked.
    pub(crate) fn is_limited(&self) -> bool {
        let imported = self.entry.visit.setup.imported.as_ref();
        self.summary.is_limited || imported.is_some_and(|one| one.limits.contains(&Caveat::Partial))
    }

    /// Such a task has a handful of items, and tests a setup more than a model.
    pub(crate) fn is_diagnostic(&self) -> bool {
        let (name, tasks) = (&self.summary.task, &catalogue().tasks);
        let mut diagnostic = tasks.iter().filter(|task| task.lane == Some(Lane::Diagnostic));
        diagnostic.any(|task| task.name == *name || task.suite.as_ref() == Some(name))
    }

    /// Whether both totals are of the same items: the whole task, or equal samples of it.
    fn has_the_items_of(&self, other: &Self) -> bool {
        let is_whole = |score: &Self| !score.is_limited() && !score.summary.is_partial();
        let is_equal_sample = self.is_limited()
            && other.is_limited()
            && self.summary.n.is_some_and(|n| Some(n) == other.summary.n);
        self.exam() == other.exam() && (is_whole(self) && is_whole(other) || is_equal_sample)
    }

    /// The score and its interval: of the whole task, or of the items of one skill.
    pub(crate) fn value(&self, skill: Option<&str>) -> Option<(f64, Option<[f64; 2]>)> {
        let (score, ci95) = match skill {
            None => (self.summary.score?, self.summary.ci95),
            Some(skill) => {
                let groups = self.summary.breakdowns.get(&Facet::Skill)?;
                let group = groups.iter().find(|group| group.name.eq_ignore_ascii_case(skill))?;
                (group.score?, group.ci95)
            }
        };
        let ci95 = ci95.filter(|_| self.summary.n.is_none_or(|n| n >= LEAST_FOR_AN_INTERVAL));
        let level = |value: f64| (value + self.levelling).clamp(0.0, 1.0);
        Some((level(score), ci95.map(|bounds| bounds.map(level))))
    }
}

type Pairing = (RoundId, RoundId, Option<String>);

pub(crate) struct Scorebook<'a> {
    scores: BTreeMap<&'a str, Vec<Score<'a>>>,
    divergences: HashMap<&'a str, Vec<&'a TaskEntry>>,
    read: &'a dyn Fn(RoundId) -> Option<Scores>,
    items: RefCell<HashMap<RoundId, Option<Rc<Scores>>>>,
    pairs: RefCell<HashMap<Pairing, Option<Paired>>>,
}

impl<'a> Scorebook<'a> {
    /// Quality belongs to the weights, so the question's machines and runtimes do not narrow it.
    pub(crate) fn new(scope: &Scope<'a>) -> Self {
        let lines = scope.records.ledger.lines().filter(|line| !line.tasks.is_empty());
        let cells = lines
            .filter(|line| scope.variants.contains_key(&*line.series.variant_key))
            .flat_map(|line| &line.tasks);
        let (mut all, mut divergences) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for cell in cells {
            let mut lineages = Vec::new();
            for entry in cell.iter().rev().filter(|entry| entry.figures.is_some()) {
                if lineages.contains(&entry.visit.setup.lineage) {
                    continue;
                }
                lineages.push(entry.visit.setup.lineage);
                all.extend(Score::of(entry).filter(|score| is_wanted(&scope.focus.suites, score)));
                if matches!(entry.figures, Some(TaskSummary::Divergence(_))) {
                    divergences.entry(&*entry.visit.series.variant_key).or_default().push(entry);
                }
            }
        }
        all.sort_by_key(Score::exam);
        let mut scores = BTreeMap::<_, Vec<_>>::new();
        for alike in all.chunk_by(|one, next| one.exam() == next.exam()) {
            let scale = Scale::fit(alike.iter().filter_map(|score| score.summary.judged.as_ref()));
            for score in alike {
                let judged = score.summary.estimate().zip(score.summary.judged.as_ref());
                let shift = |(raw, judged): (Estimate, _)| scale.level_score(raw, judged).score - raw.score;
                let levelled = Score { levelling: judged.map_or(0.0, shift), ..*score };
                scores.entry(&*score.entry.visit.series.variant_key).or_default().push(levelled);
            }
        }
        let (items, pairs) = Default::default();
        Self { scores, divergences, read: scope.records.scores, items, pairs }
    }

    pub(crate) fn variants(&self) -> impl Iterator<Item = (&'a str, &[Score<'a>])> {
        self.scores.iter().map(|(key, scores)| (*key, &scores[..]))
    }

    /// Those that hold for a speed result, one for each exam and the most trusted first.
    pub(crate) fn beside(&self, visit: &Visit) -> Vec<Score<'a>> {
        let own = self.scores.get(&*visit.series.variant_key).into_iter().flatten();
        let mut scores: Vec<Score> =
            own.filter(|score| answers_alike(&score.entry.visit, visit)).copied().collect();
        scores.sort_by_key(|score| {
            let is_other_runtime = score.entry.visit.series.runtime != visit.series.runtime;
            let is_less_known = std::cmp::Reverse((score.summary.n, score.entry.at));
            (!score.is_clean(), score.is_limited(), is_other_runtime, is_less_known)
        });
        let mut seen = BTreeSet::new();
        scores.retain(|score| seen.insert(score.exam()));
        scores
    }

    pub(crate) fn divergence(&self, visit: &Visit) -> Option<&'a DivergenceSummary> {
        let own = self.divergences.get(&*visit.series.variant_key)?.iter();
        match &own.filter(|entry| answers_alike(&entry.visit, visit)).max_by_key(|entry| entry.at)?.figures {
            Some(TaskSummary::Divergence(summary)) => Some(summary),
            _ => None,
        }
    }

    /// `None` where either has no items, or they share none, or their judges differ in leniency.
    pub(crate) fn pair(&self, base: &Score, other: &Score, skill: Option<&str>) -> Option<Paired> {
        let items = |score: &Score| {
            let round = score.entry.round;
            let all = self
                .items
                .borrow_mut()
                .entry(round)
                .or_insert_with(|| (self.read)(round).map(Rc::new))
                .clone()?;
            let Some(skill) = skill else { return Some(all) };
            let mut some = Scores::clone(&all);
            some.items
                .retain(|item| item.tags.skill.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(skill)));
            Some(Rc::new(some))
        };
        let pair = || Paired::of(&*items(base)?, &*items(other)?);
        let key = (base.entry.round, other.entry.round, skill.map(str::to_owned));
        let is_fair = (base.levelling - other.levelling).abs() <= SAME_LENIENCY;
        is_fair.then(|| *self.pairs.borrow_mut().entry(key).or_insert_with(pair))?
    }
}

/// The sweep that gives variants the scores that others have, or else those that were asked for or are usual.
pub(crate) fn sweep_for<'a>(
    scope: &Scope,
    variants: &[&str],
    like: impl IntoIterator<Item = &'a Score<'a>>,
) -> Sweep {
    let is_ours = |score: &&Score| {
        matches!(score.entry.test(), Test::Suite(_)) && score.entry.visit.setup.lineage.is_none()
    };
    let like: Vec<_> = like.into_iter().filter(is_ours).map(|score| score.summary).collect();
    let sweep = Sweep::new().of(variants);
    match (&like[..], &scope.focus.suites[..]) {
        ([], []) => sweep.with("--suite", USUAL_SUITES),
        ([], asked) => sweep.with("--suite", asked),
        _ => {
            let limit =
                like.iter().filter(|summary| summary.is_limited).filter_map(|summary| summary.n).max();
            sweep.with("--suite", like.iter().map(|summary| &summary.task)).with("--limit", limit)
        }
    }
}

pub(crate) fn is_wanted(suites: &[String], score: &Score) -> bool {
    let names = [score.summary.task.clone(), score.entry.test().to_string()];
    suites.is_empty() || suites.iter().any(|suite| names.iter().any(|name| name_matches(suite, name)))
}

/// Whether they have the same weights and the same type of KV cache. An import knows its weights by name alone.
fn answers_alike(one: &Visit, other: &Visit) -> bool {
    let kv_type = |visit: &Visit| visit.series.settings.kv_type.as_deref().unwrap_or("f16").to_lowercase();
    let is_named_only = one.setup.lineage.or(other.setup.lineage).is_some();
    // A draft's id follows that of the weights.
    (is_named_only || other.setup.basis.model.starts_with(&one.setup.basis.model))
        && kv_type(one) == kv_type(other)
}

/// One score less another.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Gap {
    pub difference: f64,
    pub ci95: Option<[f64; 2]>,
    /// After Holm's correction over the answer's gaps.
    pub p: Option<f64>,
    /// The items that were paired. `None` where only the totals could be compared.
    pub paired_items: Option<u32>,
    /// How many items would show a true gap of this size four times in five.
    pub items_needed: Option<u64>,
    /// Cohen's d, of paired items.
    pub effect_size: Option<f64>,
    pub verdict: Verdict,
}

impl Gap {
    /// On paired items where both have them, and otherwise from the intervals of totals over the same items.
    pub(crate) fn of(book: &Scorebook, base: &Score, other: &Score, skill: Option<&str>) -> Option<Self> {
        if let Some(Paired { n, difference, ci95, p, items_needed, effect_size, .. }) =
            book.pair(base, other, skill)
        {
            let (ci95, p) = (n >= LEAST_FOR_AN_INTERVAL).then_some((ci95, p)).unzip();
            return Some(Self {
                paired_items: Some(n),
                items_needed,
                effect_size,
                ..Self::new(difference, ci95, p)
            });
        }
        let ((low, low_ci), (high, high_ci)) =
            base.value(skill).zip(other.value(skill)).filter(|_| base.has_the_items_of(other))?;
        let margin = low_ci.zip(high_ci).map(|(one, other)| half_width(one).hypot(half_width(other)));
        Some(Self::normal(high - low, margin))
    }

    /// From the half-width of its 95% interval.
    pub(crate) fn normal(difference: f64, margin: Option<f64>) -> Self {
        use statrs::distribution::{ContinuousCDF, Normal};
        let margin = margin.filter(|&margin| margin > 0.0);
        let p = |margin: f64| {
            2.0 * Normal::standard().sf(difference.abs() / margin * llmfleet_analysis::statistics::Z_95)
        };
        Self::new(difference, margin.map(|margin| [difference - margin, difference + margin]), margin.map(p))
    }

    fn new(difference: f64, ci95: Option<[f64; 2]>, p: Option<f64>) -> Self {
        Self {
            difference,
            ci95,
            p,
            paired_items: None,
            items_needed: None,
            effect_size: None,
            verdict: Verdict::Inconclusive,
        }
        .judged(crate::speed::ALPHA)
    }

    fn judged(self, alpha: f64) -> Self {
        let verdict = match self.p {
            None => Verdict::Inconclusive,
            Some(p) if p < alpha => Verdict::of_quality(self.difference),
            Some(_) => Verdict::WithinNoise,
        };
        Self { verdict, ..self }
    }

    pub(crate) fn correct<'a>(family: impl IntoIterator<Item = &'a mut Self>, alpha: f64) {
        let (gaps, p_values): (Vec<_>, Vec<_>) =
            family.into_iter().filter_map(|gap| gap.p.map(|p| (gap, p))).unzip();
        for (gap, p) in gaps.into_iter().zip(llmfleet_analysis::statistics::holm(&p_values)) {
            *gap = Self { p: Some(p), ..*gap }.judged(alpha);
        }
    }
}

pub(crate) fn half_width([low, high]: [f64; 2]) -> f64 {
    (high - low) / 2.0
}
