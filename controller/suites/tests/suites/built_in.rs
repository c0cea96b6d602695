use crate::{Folder, block_on};
use llmfleet_checks::Checker;
use llmfleet_common::{Home, Item, Outcome, Reply};
use llmfleet_suites::{built_in, built_ins};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const SANDBOXED: [&str; 2] = ["python", "sql"];

fn tally<'a>(items: &'a [Item], tag: impl Fn(&'a Item) -> &'a Option<String>) -> BTreeMap<&'a str, usize> {
    items.iter().fold(BTreeMap::new(), |mut counts, item| {
        *counts.entry(tag(item).as_deref().unwrap()).or_default() += 1;
        counts
    })
}

#[test]
fn every_suite_is_valid_and_as_large_as_it_is_listed() {
    for listed in built_ins() {
        let loaded = Folder::empty().load(listed.name).unwrap();
        assert_eq!((loaded.name.as_str(), loaded.total), (listed.name, listed.items));
        assert_eq!(loaded.suite, built_in(listed.name));
        let items = loaded.suite.map(|suite| suite.items).unwrap_or_default();
        assert_eq!(items.iter().map(|item| &item.id).collect::<BTreeSet<_>>().len(), items.len());
        for item in &items {
            assert_eq!(llmfleet_grading::validate(item), Ok(()), "{}", item.id);
        }
    }
}

#[test]
fn the_own_suites_have_their_stated_shape() {
    let general = built_in("general").unwrap().items;
    assert_eq!(Vec::from_iter(tally(&general, |item| &item.tags.category).into_values()), [15; 8]);
    let skills = tally(&general, |item| &item.tags.skill);
    assert!(skills.len() == 5 && skills.values().all(|count| *count >= 10), "{skills:?}");
    assert!(general.iter().all(|item| !item.checks.is_empty() && !item.criteria.is_empty()));

    let pages = built_in("pages").unwrap().items;
    let tiers = [("easy", 8), ("medium", 4), ("hard", 2), ("boss", 2)];
    assert_eq!(tally(&pages, |item| &item.tags.difficulty), tiers.into());
    assert!(pages.iter().all(|item| item.checks.is_empty() && item.criteria.len() >= 6));

    for item in built_in("rag").unwrap().items {
        assert!(item.contexts.iter().all(|passage| item.messages[0].content.contains(passage)));
    }
}

/// The `_wrong` of each item in the files below `folder`.
fn wrong_replies(folder: &Path) -> BTreeMap<String, String> {
    let mut replies = BTreeMap::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            replies.extend(wrong_replies(&path));
            continue;
        }
        let file: Value =
            llmfleet_registry::parse_yaml(&std::fs::read_to_string(&path).unwrap(), &path).unwrap();
        for item in file["items"].as_array().into_iter().flatten() {
            replies.extend(
                item["_wrong"].as_str().map(|wrong| (item["id"].as_str().unwrap().into(), wrong.into())),
            );
        }
    }
    replies
}

async fn misses(checker: &Checker, item: &Item, text: &str) -> Vec<Option<String>> {
    let (reply, mut misses) = (Reply { text: text.into(), ..Reply::default() }, Vec::new());
    for check in item.checks.iter().filter(|check| llmfleet_checks::kinds().any(|kind| kind == check.kind)) {
        let mark = checker.mark(check, item, &reply, &[&reply]).await;
        assert_ne!(mark.outcome, Outcome::Failed, "{}: {mark:?}", item.id);
        misses.extend((mark.outcome != Outcome::Right).then_some(mark.detail));
    }
    misses
}

fn hold_replies_against_checks(sandboxed: bool) {
    let wrong = wrong_replies(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../models/suites"));
    let mut items: Vec<_> =
        ["smoke", "general", "rag"].iter().flat_map(|name| built_in(name).unwrap().items).collect();
    items
        .retain(|item| item.checks.iter().any(|check| SANDBOXED.contains(&check.kind.as_str())) == sandboxed);
    let (home, mut faults) = (tempfile::tempdir().unwrap(), Vec::new());
    let checker = Checker::new(&Home::new(home.path()));
    block_on(async {
        checker.prepare(&items).await.unwrap();
        for item in &items {
            let missed = misses(&checker, item, item.reference.as_ref().unwrap()).await;
            faults.extend(
                (!missed.is_empty()).then(|| format!("{}: the reference fails: {missed:?}", item.id)),
            );
            let generic = ["", "Bananas are yellow.", &item.messages.last().unwrap().content];
            // Repeating the prompt may hit a phrase, but never a computed answer.
            let echoes = usize::from(
                item.checks.iter().all(|check| ["choice", "python", "sql"].contains(&&*check.kind)),
            );
            for text in generic[..2 + echoes].iter().copied().chain(wrong.get(&item.id).map(String::as_str)) {
                if misses(&checker, item, text).await.is_empty() {
                    faults.push(format!("{}: {text:?} passes", item.id));
                }
            }
        }
    });
    assert!(items.len() >= 10 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_reference_passes_its_checks_and_wrong_replies_do_not() {
    hold_replies_against_checks(false);
}

#[test]
#[ignore = "needs Python and the sandbox"]
fn each_reference_program_passes_its_tests_and_wrong_ones_do_not() {
    hold_replies_against_checks(true);
}

fn grid_after(text: &str, label: &str) -> Vec<u64> {
    let line = text.split(label).nth(1).unwrap().lines().next().unwrap();
    serde_json::from_str::<Vec<Vec<u64>>>(line).unwrap().concat()
}

#[test]
fn a_memory_item_follows_from_what_it_shows_and_only_stress_withholds_that() {
    let items = built_in("memory-stability").unwrap().items;
    assert_eq!(Vec::from_iter(tally(&items, |item| &item.tags.subcategory).into_values()), [8; 8]);
    for item in items {
        let prompt = &item.messages[0].content;
        assert_eq!(item.procedure.is_some(), prompt.contains("{memory}"));
        let Some((_, examples)) = prompt.split_once("Examples:") else {
            assert!(item.id.ends_with("forced_abstraction-stress_replacement"));
            continue;
        };
        let rule: BTreeMap<_, _> =
            grid_after(examples, "Input: ").into_iter().zip(grid_after(examples, "Output: ")).collect();
        let input = grid_after(prompt, "this input: ");
        let output: Vec<_> = input.iter().map(|digit| rule[digit]).collect();
        assert_ne!(input, output);
        assert_eq!(item.checks[0].params["answer"], json!(output.chunks(5).collect::<Vec<_>>()));
    }
}

#[test]
fn names_are_forgiving_and_mistakes_get_the_nearest() {
    let folder = Folder::with(&[("pages/notes.txt", ""), ("gsm8k.jsonl", r#"{"prompt": "Hi"}"#)]);
    assert_eq!(folder.load("MMLU_Pro").unwrap().name, "mmlu-pro");
    assert_eq!(folder.load("pages").unwrap().total, 16);
    assert_eq!(folder.load("gsm8k.jsonl").unwrap().name, "gsm8k.jsonl");
    assert_eq!(folder.load("needles=4096").unwrap().name, "needles@4096");
    assert!(folder.refusal("gsm8").contains("did you mean `gsm8k`?"));
    assert!(folder.refusal("smoke=3").contains("takes nothing"));
    assert!(folder.refusal("gsm8k=gsm8k.jsonl").starts_with("gsm8k.jsonl:1:1: `question` is missing"));
}
