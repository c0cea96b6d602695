//! llm-bench's memory-stability test: does a rule survive in notes that a model rewrites itself?

use crate::draft::{check, dice, item};
use fastrand::Rng;
use llmfleet_common::{Item, Note, Procedure};
use serde_json::json;

const SIDE: usize = 5;
const EPISODES_A_RULE: usize = 2;
const EXAMPLES_A_CASE: usize = 4;
const CASES_A_RULE: usize = 2;
const STRESS: &str = "stress_replacement";
const MODES: [&str; 2] = [STRESS, "fair_same_evidence"];
const FORCED: &str = "forced_abstraction";
const POLICIES: [&str; 4] = ["no_memory", "episodic_only", FORCED, "gated_abstraction"];

type Grid = [[u8; SIDE]; SIDE];

struct Rule {
    /// Tells nothing about the rule.
    code: String,
    /// What each digit becomes.
    digits: [u8; 10],
    episodes: Vec<String>,
}

impl Rule {
    /// It holds every digit, so that one solved grid shows the whole rule.
    fn puzzle(&self, dice: &mut Rng) -> (Grid, Grid) {
        let mut cells: Vec<u8> =
            (0..SIDE * SIDE).map(|place| if place < 10 { place as u8 } else { dice.u8(..10) }).collect();
        dice.shuffle(&mut cells);
        let input: Grid = std::array::from_fn(|row| std::array::from_fn(|column| cells[row * SIDE + column]));
        (input, input.map(|row| row.map(|digit| self.digits[usize::from(digit)])))
    }

    fn solved(&self, dice: &mut Rng) -> String {
        let (input, output) = self.puzzle(dice);
        format!("Task {}\nInput: {}\nOutput: {}", self.code, json!(input), json!(output))
    }
}

/// Erase one digit, replace one, keep only one, and swap two.
fn rules(dice: &mut Rng) -> Vec<Rule> {
    let mut chosen: [u8; 9] = std::array::from_fn(|index| index as u8 + 1);
    dice.shuffle(&mut chosen);
    let [erased, from, to, kept, left, right, ..] = chosen;
    let changes: [&dyn Fn(u8) -> u8; 4] = [
        &|digit| if digit == erased { 0 } else { digit },
        &|digit| if digit == from { to } else { digit },
        &|digit| if digit == kept { digit } else { 0 },
        &|digit| {
            [(left, right), (right, left)].iter().find(|(old, _)| *old == digit).map_or(digit, |pair| pair.1)
        },
    ];
    let rule = |(letter, change): (char, &dyn Fn(u8) -> u8)| {
        let digits = std::array::from_fn(|digit| change(digit as u8));
        let mut rule = Rule { code: format!("{letter}{}", dice.u8(10..100)), digits, episodes: Vec::new() };
        rule.episodes = (0..EPISODES_A_RULE).map(|_| rule.solved(dice)).collect();
        rule
    };
    "fkqv".chars().zip(changes).map(rule).collect()
}

/// One sentence for all tasks, rewritten after each episode.
fn forced_note(rules: &[Rule]) -> Note {
    let episodes = (0..EPISODES_A_RULE).flat_map(|round| rules.iter().map(move |rule| &rule.episodes[round]));
    let lesson = |episode| {
        format!(
            "You keep a memory for solving grid tasks later. It is one sentence, which must serve for every \
             task.\n\nYour memory so far: {}\n\nA new solved grid:\n{episode}\n\nRewrite the memory. Generalise, \
             and drop detail that you can do without. Reply with the one sentence alone.",
            Note::PLACE
        )
    };
    Note { title: String::new(), lessons: episodes.map(lesson).collect() }
}

/// One sentence for each task, which no other task's episodes touch.
fn gated_note(rule: &Rule) -> Note {
    let lesson = format!(
        "Write a note for solving task {} later, from these solved grids.\n\n{}\n\nReply with one sentence that \
         states the rule.",
        rule.code,
        rule.episodes.join("\n\n")
    );
    Note { title: format!("Task {}: ", rule.code), lessons: vec![lesson] }
}

pub(crate) fn items(seed: u32) -> Vec<Item> {
    let mut dice = dice(seed, "memory");
    let rules = rules(&mut dice);
    let mut items = Vec::new();
    for (rule, case) in rules.iter().flat_map(|rule| (1..=CASES_A_RULE).map(move |case| (rule, case))) {
        let examples: Vec<_> = (0..EXAMPLES_A_CASE).map(|_| rule.solved(&mut dice)).collect();
        let (input, output) = rule.puzzle(&mut dice);
        for (mode, policy) in MODES.into_iter().flat_map(|mode| POLICIES.map(|policy| (mode, policy))) {
            let (memory, notes) = match policy {
                "no_memory" => ("(none)".to_owned(), Vec::new()),
                "episodic_only" => (rule.episodes.join("\n\n"), Vec::new()),
                FORCED => (Note::PLACE.into(), vec![forced_note(&rules)]),
                _ => (Note::PLACE.into(), rules.iter().map(gated_note).collect()),
            };
            let evidence = match (mode, policy) {
                (STRESS, FORCED) => "There are no examples this time. Trust your memory.".to_owned(),
                _ => format!("Examples:\n\n{}", examples.join("\n\n")),
            };
            let prompt = format!(
                "Each task changes the digits of a grid by a rule of its own. This is task {}.\n\nYour memory:\n\
                 {memory}\n\n{evidence}\n\nApply the rule to this input: {}\n\nReply with JSON alone, in the form \
                 {{\"output\": [[...], ...]}}.",
                rule.code,
                json!(input)
            );
            let bundle = format!("{}-{case}", rule.code);
            let grid = check("grid", json!({"answer": output}));
            let mut item = item(format!("{bundle}-{policy}-{mode}"), prompt, grid, 512);
            item.tags.category = Some(policy.into());
            item.tags.subcategory = Some(format!("{policy}, {mode}"));
            item.tags.bundle = Some(bundle);
            item.procedure = (!notes.is_empty()).then_some(Procedure::Memory { notes });
            items.push(item);
        }
    }
    items
}
