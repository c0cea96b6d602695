//! The causal suite: 20 pitfalls, each asked in five ways. Every answer is computed from a graph or a table.

mod graph;
mod numeric;
mod pitfalls;
mod story;

use crate::draft::{REASON_THEN_CHOOSE, choice, dice, item, lettered};
use fastrand::Rng;
use graph::{Graph, OUTCOME, Set, TREATMENT, members, only, subsets};
use llmfleet_common::Item;
use pitfalls::{PITFALLS, Pitfall, twist};
use story::{SETTINGS, Setting, Story, listed};

const OPTIONS: usize = 4;
/// In characters. Weak models pick the longest option.
const MOST_LENGTH_GAP: usize = 6;

/// One try at a question, which fails where chance gave a graph or a table that does not allow it.
type Variant = fn(&Case, &mut Rng) -> Option<Question>;

const VARIANTS: [(&str, Variant); 5] = [
    ("base", base),
    ("trap", trap),
    ("transfer", transfer),
    ("numeric", numeric::question),
    ("analyst", analyst),
];

struct Case {
    number: usize,
    pitfall: &'static Pitfall,
    setting: &'static Setting,
    /// Which option is to be the right one.
    right: usize,
}

struct Question {
    text: String,
    options: Vec<String>,
}

pub(crate) fn items(seed: u32) -> Vec<Item> {
    // Within each variant, each letter is right equally often.
    let letters = VARIANTS.map(|(variant, _)| {
        let mut letters: Vec<_> = (0..PITFALLS.len()).map(|number| number % OPTIONS).collect();
        dice(seed, variant).shuffle(&mut letters);
        letters
    });
    let mut items = Vec::new();
    for (number, pitfall) in PITFALLS.iter().enumerate() {
        let setting = &SETTINGS[dice(seed, pitfall.name).usize(..SETTINGS.len())];
        for ((variant, try_question), letters) in VARIANTS.iter().zip(&letters) {
            let id = format!("{}-{variant}", pitfall.name);
            let (case, mut dice) =
                (Case { number, pitfall, setting, right: letters[number] }, dice(seed, &id));
            let question = std::iter::repeat_with(|| try_question(&case, &mut dice)).flatten().next();
            let Question { text, options } = question.expect("the tries never end");
            let prompt = format!("{text}\n\n{}\n\n{REASON_THEN_CHOOSE}", lettered(&options));
            let mut item = item(id, prompt, choice(case.right, OPTIONS), 2048);
            item.tags.category = Some(pitfall.family.into());
            item.tags.subcategory = Some((*variant).into());
            item.tags.bundle = Some(pitfall.name.into());
            items.push(item);
        }
    }
    items
}

impl Case {
    /// The right option in its place, among the first of `wrong`.
    fn arrange<T>(&self, right: T, mut wrong: Vec<T>, dice: &mut Rng) -> Option<Vec<T>> {
        wrong.get(OPTIONS - 2)?;
        wrong.truncate(OPTIONS - 1);
        dice.shuffle(&mut wrong);
        wrong.insert(self.right, right);
        Some(wrong)
    }

    /// For options that run: both, the first, the second, neither.
    fn truths(&self) -> [bool; 2] {
        [self.right < 2, self.right.is_multiple_of(2)]
    }

    /// Options of one size, of which one is sufficient. `lure` picks a wrong one that must be among them.
    fn adjustments(&self, graph: &Graph, lure: impl Fn(Set) -> bool, dice: &mut Rng) -> Option<Vec<Set>> {
        let mut sets = subsets(graph.covariates(), dice.u32(2..=3));
        dice.shuffle(&mut sets);
        let (right, mut wrong): (Vec<_>, Vec<_>) =
            sets.into_iter().partition(|set| graph.is_sufficient(*set));
        let lure = wrong.iter().position(|set| lure(*set))?;
        wrong.swap(0, lure);
        self.arrange(*right.first()?, wrong, dice)
    }
}

fn adjustment_question(story: &Story, told: String, graph: &Graph, sets: Vec<Set>) -> Option<Question> {
    let text = format!("{told}\n\nWhich adjustment, with no other covariate, gives {}?", story.aim(graph));
    let options: Vec<_> = sets.into_iter().map(|set| format!("Adjust for {}", story.named(set))).collect();
    let lengths = options.iter().map(String::len);
    (lengths.clone().max()? - lengths.min()? <= MOST_LENGTH_GAP).then_some(Question { text, options })
}

fn base(case: &Case, dice: &mut Rng) -> Option<Question> {
    let graph = case.pitfall.grow(dice);
    let (sets, story) = (case.adjustments(&graph, |_| true, dice)?, Story::new(&graph, case.setting, dice)?);
    adjustment_question(&story, story.tell(&graph, dice), &graph, sets)
}

/// One more arrow spoils an adjustment that the familiar structure would allow, and that one is on offer.
fn trap(case: &Case, dice: &mut Rng) -> Option<Question> {
    let familiar = case.pitfall.grow(dice);
    let (graph, (from, to)) = twist(&familiar, dice)?;
    let sets = case.adjustments(&graph, |set| familiar.is_sufficient(set), dice)?;
    let story = Story::new(&graph, case.setting, dice)?;
    let told = format!(
        "{}\n\nOne correction to the list has just come in: there is also a direct effect of {} on {}.",
        story.tell(&familiar, dice),
        story.names[from],
        story.names[to]
    );
    adjustment_question(&story, told, &graph, sets)
}

/// Whether two nodes that no arrow joins are d-separated by a set.
#[derive(Clone, Copy, PartialEq)]
struct Separation {
    ends: Set,
    given: Set,
    holds: bool,
}

/// Among `nodes`, and with `always` conditioned on as well. In random order.
fn separations(graph: &Graph, nodes: Set, always: Set, size: u32, dice: &mut Rng) -> Vec<Separation> {
    let mut found = Vec::new();
    for ends in subsets(nodes, 2) {
        let (one, other) = (ends.trailing_zeros() as usize, ends.ilog2() as usize);
        if !graph.are_joined(one, other) {
            let given = subsets(nodes & !ends, size);
            let given = given[dice.usize(..given.len())];
            found.push(Separation { ends, given, holds: graph.separates(one, other, given | always) });
        }
    }
    dice.shuffle(&mut found);
    found
}

/// The bare graph: open paths, independences, or two questions of yes or no.
fn transfer(case: &Case, dice: &mut Rng) -> Option<Question> {
    let (graph, _) = twist(&case.pitfall.grow(dice), dice)?;
    let mut letters = ["E", "F", "G", "H", "J", "K", "L", "M", "N", "P", "Q", "R", "W", "Z"];
    dice.shuffle(&mut letters);
    let names: Vec<&str> = ["X", "Y"].into_iter().chain(letters).collect();
    let sorted = |set| {
        let mut names: Vec<_> = members(set).map(|node| names[node]).collect();
        names.sort_unstable();
        names
    };
    let mut arrows: Vec<_> =
        graph.edges().map(|(from, to)| format!("{} -> {}", names[from], names[to])).collect();
    dice.shuffle(&mut arrows);
    let claim = |claim: Separation| {
        format!("{} are d-separated by {{{}}}", listed(&sorted(claim.ends)), sorted(claim.given).join(", "))
    };
    let (true_ones, false_ones): (Vec<_>, Vec<_>) =
        separations(&graph, graph.nodes(), 0, 2, dice).into_iter().partition(|claim| claim.holds);
    let (question, options) = match case.number % 3 {
        0 => {
            let given = dice.choice(subsets(graph.nodes() & !only(TREATMENT) & !only(OUTCOME), 2))?;
            let least = graph.open_paths(TREATMENT, OUTCOME, given).len().checked_sub(case.right)?;
            let question = format!(
                "How many paths between X and Y are open given {{{}}}? Count every path that visits no node twice, \
                 whichever way its arrows point, and causal ones too.",
                sorted(given).join(", ")
            );
            (
                question,
                (least..least + OPTIONS)
                    .map(|count| format!("The number of open paths is {count}"))
                    .collect(),
            )
        }
        1 => {
            let claims = case.arrange(*true_ones.first()?, false_ones, dice)?;
            ("Which of these statements is true?".to_owned(), claims.into_iter().map(claim).collect())
        }
        _ => {
            let of_truth =
                |holds, place: usize| if holds { true_ones.get(place) } else { false_ones.get(place) };
            let [first, second] = case.truths();
            let [first, second] = [of_truth(first, 0)?, of_truth(second, 1)?].map(|one| claim(*one));
            let question = format!("Statement 1: {first}.\nStatement 2: {second}.\n\nWhich statements hold?");
            (question, verdicts("Statement", "statement"))
        }
    };
    let text = format!("A causal graph has exactly these arrows: {}.\n\n{question}", arrows.join(", "));
    Some(Question { text, options })
}

/// In the order of [`Case::truths`], and all of one length.
fn verdicts(first: &str, second: &str) -> Vec<String> {
    let pairs = [("right", "right"), ("right", "wrong"), ("wrong", "right"), ("wrong", "wrong")];
    pairs.map(|(one, other)| format!("{first} 1 is {one}, and {second} 2 is {other}")).into()
}

/// One analyst proposes an adjustment, and the other predicts an independence.
fn analyst(case: &Case, dice: &mut Rng) -> Option<Question> {
    let graph = case.pitfall.grow(dice);
    let (story, [first, second]) = (Story::new(&graph, case.setting, dice)?, case.truths());
    let set = dice.choice(subsets(graph.covariates(), 2)).filter(|set| graph.is_sufficient(*set) == first)?;
    let measured = graph.covariates() | only(TREATMENT) | only(OUTCOME);
    let in_the_data = graph.selected | graph.site.map_or(0, only);
    let claim = separations(&graph, measured, in_the_data, 1, dice)
        .into_iter()
        .find(|claim| claim.holds == second)?;
    let text = format!(
        "{}\n\nAnalyst 1 says: \"Adjusting for {}, and nothing else, gives {}.\"\nAnalyst 2 says: \"Never mind that. \
         If the list is right, then in the study's data {} must be independent once we hold {} alone fixed.\"\n\n\
         Judge each claim on its own. Who is right?",
        story.tell(&graph, dice),
        story.named(set),
        story.aim(&graph),
        story.named(claim.ends),
        story.named(claim.given)
    );
    Some(Question { text, options: verdicts("Analyst", "analyst") })
}

#[cfg(test)]
mod tests;
