use llmfleet_common::{Item, Pick, Suite, Tags};
use llmfleet_suites::{built_in, pick};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeSet;

fn sample(suite: &Suite, limit: usize) -> Vec<Item> {
    pick(suite.clone(), &Pick { limit: Some(limit as u32), ..Pick::default() }).unwrap().items
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn samples_are_nested_in_proportion_and_free_of_the_files_order(sizes in prop::collection::vec(1..14usize, 1..4)) {
        let item = |(category, number): (usize, usize)| Item {
            id: format!("{category}-{number}"),
            tags: Tags { category: Some(category.to_string()), difficulty: Some((number % 2).to_string()), ..Tags::default() },
            ..Item::default()
        };
        let numbered = sizes.iter().enumerate().flat_map(|(category, size)| (0..*size).map(move |number| (category, number)));
        let suite = Suite { items: numbered.map(item).collect(), ..Suite::default() };
        let reversed = Suite { items: suite.items.iter().rev().cloned().collect(), ..Suite::default() };
        let ids = |items: Vec<Item>| items.into_iter().map(|item| item.id).collect::<BTreeSet<_>>();
        let mut smaller = BTreeSet::new();
        for limit in 1..=suite.items.len() {
            let chosen = ids(sample(&suite, limit));
            prop_assert!(chosen.len() == limit && chosen.is_superset(&smaller));
            prop_assert_eq!(&chosen, &ids(sample(&reversed, limit)));
            for (category, size) in sizes.iter().enumerate() {
                let count = chosen.iter().filter(|id| id.starts_with(&format!("{category}-"))).count();
                prop_assert!((count as f64 - (limit * size) as f64 / suite.items.len() as f64).abs() < 2.0);
            }
            smaller = chosen;
        }
    }
}

#[test]
fn a_sample_spans_the_categories_and_keeps_bundles_whole() {
    let (general, causal) = (built_in("general").unwrap(), built_in("causal").unwrap());
    assert_eq!(
        sample(&general, 8).into_iter().map(|item| item.tags.category).collect::<BTreeSet<_>>().len(),
        8
    );
    let bundles = |limit| {
        sample(&causal, limit).into_iter().map(|item| item.tags.bundle).collect::<BTreeSet<_>>().len()
    };
    assert_eq!([5, 20, 21, 500].map(bundles), [1, 4, 5, 20]);
}

#[test]
fn filters_ignore_case_and_refuse_what_matches_nothing() {
    let words = |text: &str| text.split_whitespace().map(String::from).collect();
    let general = built_in("general").unwrap();
    let picked = |ids, categories, difficulties| {
        let wanted = Pick {
            ids: words(ids),
            categories: words(categories),
            difficulties: words(difficulties),
            limit: None,
        };
        pick(general.clone(), &wanted)
            .map(|suite| (suite.items.len(), suite.total))
            .map_err(|error| error.to_string())
    };
    assert_eq!(picked("", "Coding META", ""), Ok((30, 120)));
    assert_eq!(picked("coding-0*", "", "easy"), Ok((3, 120)));
    assert_eq!(
        picked("", "codng", ""),
        Err("general has no category `codng`; did you mean `coding`?".into())
    );
    assert!(picked("coding-01", "meta", "").unwrap_err().contains("passes all the filters"));
}
