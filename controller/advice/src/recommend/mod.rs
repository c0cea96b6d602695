//! The best variant for each machine, or the best machine for a model.

mod choice;
mod cost;
mod limits;
mod yardstick;

pub use cost::Cost;
pub use yardstick::{Category, Fitness};

use crate::noise::Noise;
use crate::scope::{Cell, Missing, Scope, Sweep, commonest};
use crate::scorebook::{Score, Scorebook};
use crate::speed::{Speed, doubt};
use crate::words::{figure, list, percent};
use crate::{Error, Records};
use choice::{Chooser, Contender};
use jiff::Timestamp;
use llmfleet_analysis::divergence::DivergenceSummary;
use llmfleet_common::text::{count, dollars};
use llmfleet_common::{Goal, OutsideMethod, RecommendInquiry, Scenario};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use yardstick::Yardstick;

/// Beside the winner, the runner-up and the frontier.
const MOST_OTHERS: usize = 6;
const MOST_IN_HEADLINE: usize = 4;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recommendation {
    pub headline: String,
    /// What quality stands for: a fitness profile, or the suites that are averaged.
    pub yardstick: Option<String>,
    pub picks: Vec<Pick>,
    pub notes: Vec<String>,
    pub missing: Vec<Missing>,
}

impl Recommendation {
    pub fn is_answered(&self) -> bool {
        self.picks.iter().any(|pick| pick.winner.is_some())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    /// The machine that a variant is picked for, or the models that a machine is picked for.
    pub subject: String,
    /// `None` where nothing is within the limits.
    pub winner: Option<Candidate>,
    pub runner_up: Option<Candidate>,
    /// The rest of the frontier, and then the best of the others.
    pub others: Vec<Candidate>,
    /// All that were weighed.
    pub candidates: usize,
    /// How many methods their speeds were measured by.
    #[serde(default)]
    pub methods: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    #[serde(flatten)]
    pub speed: Speed,
    /// What it needs, at the context that was asked for.
    pub memory_gb: Option<f64>,
    pub quality: Option<Fitness>,
    pub divergence: Option<DivergenceSummary>,
    /// How another tool measured its speed. `None` is llmfleet's own method.
    pub method: Option<OutsideMethod>,
    pub cost: Option<Cost>,
    /// Whether it is within the limits, and none of its method that is and is as clean has both more speed and more quality.
    pub is_on_frontier: bool,
    /// Whether its speed and its quality are both clean and whole.
    pub is_clean: bool,
    pub lost_because: Option<String>,
}

impl Candidate {
    pub fn name(&self) -> String {
        format!("{} with {}", self.speed.variant_key, self.speed.serving())
    }
}

pub fn recommend(records: &Records, inquiry: &RecommendInquiry) -> Result<Recommendation, Error> {
    let scope = Scope::new(records, &inquiry.focus)?.checking_machines()?;
    let prices = cost::Prices::new(&inquiry.costs, &scope)?;
    let seeks_a_machine = !inquiry.focus.names.is_empty();
    let subject = list(&inquiry.focus.names);
    let mut groups = BTreeMap::<&str, Vec<Cell>>::new();
    for cell in scope.cells().filter(|cell| !cell.is_of_a_pair()) {
        groups.entry(if seeks_a_machine { &subject } else { cell.place }).or_default().push(cell);
    }
    if groups.is_empty() {
        let missing = scope.nothing_measured();
        return Ok(Recommendation {
            headline: missing.what.clone(),
            missing: vec![missing],
            ..Recommendation::default()
        });
    }
    let (book, noise) = (Scorebook::new(&scope), Noise::of(records.ledger, Timestamp::MAX));
    let timed: BTreeSet<_> =
        groups.values().flat_map(|cells| one_of_each(cells)).map(Cell::variant).collect();
    let scored: Vec<&[Score]> =
        book.variants().filter(|(key, _)| timed.contains(key)).map(|(_, scores)| scores).collect();
    let yardstick = Yardstick::new(inquiry.profile.as_ref(), &inquiry.focus.suites, &scored);
    let chooser = Chooser { inquiry, book: &book, noise: &noise, yardstick: &yardstick };

    let mut answer = Recommendation { yardstick: yardstick.name(), ..Recommendation::default() };
    let (mut untested, mut elsewhere) = (BTreeSet::new(), Vec::new());
    for (subject, cells) in &groups {
        let scenario = scenario_of(cells, inquiry.limits.context);
        let fitting: Vec<_> = cells.iter().filter(|cell| cell.scenario == scenario).collect();
        let methods = choice::methods(&fitting);
        let contender = |cell| -> Contender {
            let scores = book.beside(Cell::visit(cell));
            let (quality, cost) = (yardstick.fitness(&scores), prices.cost(cell));
            let (memory_gb, breach) =
                limits::check(cell, &scope, &inquiry.limits, quality.as_ref(), cost.as_ref());
            let (is_limited, divergence) = (yardstick.is_limited(&scores), book.divergence(cell.visit()));
            let method = methods.iter().take_while(|&&method| method != cell.method()).count();
            Contender { cell, scores, quality, is_limited, divergence, method, cost, memory_gb, breach }
        };
        let contenders: Vec<_> = fitting.into_iter().map(contender).collect();
        let lacks_quality =
            |one: &&Contender| one.quality.as_ref().is_none_or(|fitness| fitness.score.is_none());
        let owed = contenders.iter().filter(lacks_quality).filter(|one| !one.cell.is_speed_only());
        untested.extend(owed.map(|one| one.cell.variant()));
        let weighed: BTreeSet<_> =
            contenders.iter().map(|one| (one.cell.variant(), one.cell.place)).collect();
        let absent = one_of_each(cells).filter(|cell| !weighed.contains(&(cell.variant(), cell.place)));
        elsewhere.extend(absent.map(|cell| (cell, scenario)));
        answer.picks.push(pick(&chooser, subject, &contenders, seeks_a_machine));
    }
    answer.missing.extend(yardstick.missing(&scope, &Vec::from_iter(untested), &scored));
    if let Some(&(_, scenario)) = elsewhere.first() {
        let cells = || elsewhere.iter().filter(|(_, own)| *own == scenario).map(|(cell, _)| *cell);
        let variants: Vec<_> = cells().map(Cell::variant).collect();
        let sweep = Sweep::new().of(&variants).on(cells().map(|cell| cell.place)).at(scenario);
        answer
            .missing
            .push(sweep.gets(format!("Left out for want of a result at {scenario}: {}.", list(&variants))));
    }
    answer.headline = headline(&answer, inquiry, seeks_a_machine, yardstick.sole_task());
    answer.notes = notes(&answer, inquiry);
    answer.notes.extend(prices.notes(&answer.picks, inquiry));
    Ok(answer)
}

/// The scenarios of a variant in one place stand together.
fn one_of_each<'a, 'b>(cells: &'b [Cell<'a>]) -> impl Iterator<Item = &'b Cell<'a>> {
    cells
        .chunk_by(|one, next| (one.variant(), one.place) == (next.variant(), next.place))
        .map(|alike| &alike[0])
}

/// With a context to hold, speed is judged as near to that depth as anything was measured.
fn scenario_of(cells: &[Cell], context: Option<u32>) -> Scenario {
    let prompts = || cells.iter().map(|cell| cell.scenario.n_prompt);
    let depth =
        context.and_then(|tokens| prompts().filter(|&prompt| prompt <= tokens).max().or(prompts().min()));
    let fitting = cells.iter().filter(|cell| depth.is_none_or(|depth| depth == cell.scenario.n_prompt));
    commonest(fitting.map(|cell| (cell.scenario, (cell.variant(), cell.place)))).expect("a group has a cell")
}

fn pick(chooser: &Chooser, subject: &str, all: &[Contender], seeks_a_machine: bool) -> Pick {
    let mut ranked: Vec<_> = all.iter().collect();
    ranked.sort_by_key(|one| (one.breach.is_some(), chooser.standing(one), chooser.merit(one)));
    let frontier = choice::frontier(&ranked);
    let winner = chooser.winner(&ranked);
    ranked.retain(|one| winner.is_none_or(|winner| !one.is(winner)));
    let elsewhere = |one: &&Contender| {
        winner.is_some_and(|winner| seeks_a_machine && one.cell.place != winner.cell.place)
    };
    let rivals = Some(ranked.iter().copied().filter(elsewhere).collect::<Vec<_>>())
        .filter(|rivals| !rivals.is_empty());
    let rivals = rivals.unwrap_or_else(|| ranked.clone());
    // The best score, where a faster one could not be told from it, and otherwise the next to win.
    let passed_over = rivals
        .first()
        .filter(|first| winner.is_some_and(|winner| chooser.merit(first) < chooser.merit(winner)));
    let runner_up = passed_over.copied().or_else(|| chooser.winner(&rivals)).or(rivals.first().copied());
    ranked.retain(|one| runner_up.is_none_or(|second| !one.is(second)));
    let is_on_frontier = |one: &Contender| frontier.iter().any(|on| on.is(one));
    let (mut others, rest): (Vec<_>, Vec<_>) = ranked.into_iter().partition(|one| is_on_frontier(one));
    others.sort_by_key(|one| Reverse(one.quality.as_ref().map(|fitness| fitness.least.to_bits())));
    others.extend(rest.into_iter().take(MOST_OTHERS));
    let candidate = |one: &Contender, in_full: bool| Candidate {
        speed: Speed::of(one.cell),
        memory_gb: one.memory_gb,
        quality: one.quality.clone(),
        divergence: one.divergence.cloned(),
        method: one.cell.method().map(|(_, method)| method),
        cost: one.cost.clone(),
        is_on_frontier: is_on_frontier(one),
        is_clean: doubt(one.cell.newest) == 0 && one.quality.as_ref().is_none_or(|fitness| fitness.is_clean),
        lost_because: chooser.why_it_lost(one, winner, in_full),
    };
    Pick {
        subject: subject.into(),
        winner: winner.map(|one| candidate(one, true)),
        runner_up: runner_up.map(|one| candidate(one, true)),
        others: others.into_iter().map(|one| candidate(one, false)).collect(),
        candidates: all.len(),
        methods: all.iter().map(|one| one.method + 1).max().unwrap_or(0),
    }
}

fn headline(
    answer: &Recommendation,
    inquiry: &RecommendInquiry,
    seeks_a_machine: bool,
    sole_task: Option<String>,
) -> String {
    let sentence = |Pick { subject, winner, runner_up, .. }: &Pick| {
        let opening = format!("{} {subject}", if seeks_a_machine { "For" } else { "On" });
        let place = |one: &Candidate| {
            if seeks_a_machine { format!(" on {}", one.speed.machine) } else { String::new() }
        };
        let Some(winner) = winner else {
            let nearest = runner_up
                .as_ref()
                .and_then(|one| Some((one.name() + &place(one), one.lost_because.as_ref()?)));
            let nearest = nearest.map(|(name, why)| format!(": for {name}, {why}")).unwrap_or_default();
            return format!("{opening}, nothing is within the limits{nearest}.");
        };
        let figures = [
            Some(format!("{} tok/s", figure(winner.speed.tg_tps))),
            winner.quality.as_ref().map(|fitness| match fitness.score {
                Some(score) => format!("quality {}", percent(score)),
                None => format!(
                    "quality {} to {} with a category untested",
                    percent(fitness.least),
                    percent(fitness.most)
                ),
            }),
            winner
                .cost
                .as_ref()
                .and_then(|cost| Some(format!("{} a million tokens", dollars(cost.usd_per_mtok?)))),
        ];
        let doubt = if winner.is_clean { "" } else { ", on figures that are not clean" };
        format!(
            "{opening}, run {}{}: {}{doubt}.",
            winner.name(),
            place(winner),
            list(figures.into_iter().flatten())
        )
    };
    let mut sentences: Vec<_> = answer.picks.iter().take(MOST_IN_HEADLINE).map(sentence).collect();
    let others = answer.picks.len().saturating_sub(MOST_IN_HEADLINE);
    sentences.extend((others > 0).then(|| format!("The table has {}.", count(others, "more machine"))));
    let mut winners = answer.picks.iter().filter_map(|pick| pick.winner.as_ref());
    let weighs_quality = inquiry.goal == Goal::Quality || inquiry.limits.min_quality.is_some();
    if weighs_quality && winners.clone().any(|winner| winner.quality.is_some()) {
        sentences.extend(sole_task.map(|task| format!("Quality rests on a single task, {task}.")));
    }
    if answer.picks.iter().any(|pick| pick.winner.is_some() && pick.methods > 1) {
        sentences.push(
            "Speeds were measured by unlike methods, and rank only within one, so another may be faster."
                .into(),
        );
    }
    if inquiry.goal == Goal::Quality && !seeks_a_machine && winners.any(|winner| winner.quality.is_none()) {
        sentences.push("Where no quality is measured, this is only the fastest.".into());
    }
    sentences.join(" ")
}

fn notes(answer: &Recommendation, inquiry: &RecommendInquiry) -> Vec<String> {
    let winners = || answer.picks.iter().filter_map(|pick| pick.winner.as_ref());
    let mut notes = Vec::new();
    let mut marks = BTreeMap::<_, Vec<_>>::new();
    for (reason, winner) in winners().filter_map(|winner| Some((winner.speed.reason.as_ref()?, winner))) {
        marks.entry(reason).or_default().push(&winner.speed.machine);
    }
    let marks = marks.into_iter().take(MOST_IN_HEADLINE);
    notes.extend(marks.map(|(reason, machines)| format!("Not clean on {}: {reason}.", list(machines))));
    let partial =
        winners().filter_map(|winner| winner.quality.as_ref()).flat_map(|fitness| &fitness.categories);
    let partial: BTreeSet<_> =
        partial.filter_map(|one| Some(format!("{} ({})", one.name, one.reason.as_ref()?))).collect();
    notes.extend((!partial.is_empty()).then(|| format!("Quality is not clean for {}.", list(&partial))));
    let shallowest = winners().map(|winner| winner.speed.n_prompt).min();
    if let Some((context, depth)) =
        inquiry.limits.context.zip(shallowest).filter(|(context, depth)| depth * 2 <= *context)
    {
        notes.push(format!(
            "Speed was measured after {depth} tokens, and is lower with {context} in the context."
        ));
    }
    notes
}
