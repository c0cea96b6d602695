use super::numeric::{Cell, Counts, two_stages};
use super::*;
use std::collections::BTreeMap;

/// The covariances of a linear model on the graph, with random coefficients, and the treatment's total effect.
fn linear_model(graph: &Graph, dice: &mut Rng) -> (Vec<Vec<f64>>, f64) {
    let size = graph.children.len();
    let weights: Vec<_> = graph.edges().map(|edge| (edge, 0.5 + dice.f64())).collect();
    // How much of each node's own noise reaches each node.
    let mut reach = vec![vec![0.0; size]; size];
    for _ in 0..=size {
        for (source, row) in reach.iter_mut().enumerate() {
            let inflow = |node| {
                weights
                    .iter()
                    .filter(|((_, to), _)| *to == node)
                    .map(|((from, _), weight)| row[*from] * weight)
                    .sum::<f64>()
            };
            *row = (0..size).map(|node| if node == source { 1.0 } else { inflow(node) }).collect();
        }
    }
    let covariance = |one: usize, other: usize| reach.iter().map(|row| row[one] * row[other]).sum();
    let covariances = (0..size).map(|one| (0..size).map(|other| covariance(one, other)).collect());
    (covariances.collect(), reach[TREATMENT][OUTCOME])
}

fn conditioned(covariances: &[Vec<f64>], given: Set) -> Vec<Vec<f64>> {
    members(given).fold(covariances.to_vec(), |old, node| {
        let row = |row: &Vec<f64>| {
            row.iter().zip(&old[node]).map(|(own, its)| own - row[node] * its / old[node][node]).collect()
        };
        old.iter().map(row).collect()
    })
}

#[test]
fn the_graph_rules_agree_with_regression_on_a_linear_model() {
    let mut dice = Rng::with_seed(1);
    for pitfall in PITFALLS.iter().flat_map(|pitfall| [pitfall; 4]) {
        let grown = pitfall.grow(&mut dice);
        let graph = twist(&grown, &mut dice).map_or(grown, |(twisted, _)| twisted);
        let (covariances, effect) = linear_model(&graph, &mut dice);
        for set in (0..=3).flat_map(|size| subsets(graph.covariates(), size)) {
            let left = conditioned(&covariances, set | graph.selected);
            let is_unbiased = (left[TREATMENT][OUTCOME] / left[TREATMENT][TREATMENT] - effect).abs() < 1e-9;
            assert!(
                graph.site.is_some() || graph.is_sufficient(set) == is_unbiased,
                "{}: {graph:?} {set:b}",
                pitfall.name
            );
        }
        for Separation { ends, given, holds } in separations(&graph, graph.nodes(), 0, 2, &mut dice) {
            let left =
                conditioned(&covariances, given)[ends.trailing_zeros() as usize][ends.ilog2() as usize];
            assert_eq!(holds, left.abs() < 1e-9, "{}: {graph:?}", pitfall.name);
        }
    }
}

#[test]
fn a_result_travels_only_with_what_the_site_changes() {
    let graph = PITFALLS[19].grow(&mut Rng::with_seed(1));
    let [a, b, c, mediator] = [3, 4, 5, 6].map(only);
    let extra = graph.covariates() & !(a | b | c | mediator) & !graph.descendants(TREATMENT);
    assert!(graph.is_sufficient(a | b | extra) && graph.is_sufficient(a | c | extra));
    assert!(!graph.is_sufficient(b | c | extra) && !graph.is_sufficient(a | b | extra | mediator));
}

fn counts(cells: [[(u32, u32); 2]; 2]) -> Counts {
    Counts(
        cells.map(|arm| {
            arm.map(|(count, successes)| Cell { count: count.into(), successes: successes.into() })
        }),
    )
}

#[test]
fn the_estimators_give_the_textbook_values() {
    let kidney_stones = counts([[(80, 55), (270, 234)], [(263, 192), (87, 81)]]);
    assert!(
        (kidney_stones.crude() + 0.0457).abs() < 1e-4 && (kidney_stones.standardised() - 0.0537).abs() < 1e-4
    );
    let pearl = counts([[(380, 38), (20, 1)], [(20, 18), (380, 323)]]);
    assert!((pearl.front_door() + 0.045).abs() < 1e-9);
    assert!((counts([[(80, 24), (20, 10)], [(30, 9), (70, 40)]]).wald() - 0.3).abs() < 1e-9);
    // Always: 0.5 × 0.4 + 0.5 × 0.8. Never: 0.75 × 0.2 + 0.25 × 0.6.
    let (never, always) =
        ([[(200, 40), (50, 30)], [(100, 0), (50, 0)]], [[(150, 0), (50, 0)], [(50, 20), (150, 120)]]);
    assert!((two_stages([counts(never), counts(always)]) - 0.3).abs() < 1e-9);
}

#[test]
fn neither_letter_nor_length_gives_the_answer_away() {
    let (mut longest_is_right, mut unequal) = (0, 0);
    for seed in 0..6 {
        let mut letters: BTreeMap<_, u32> = BTreeMap::new();
        for item in items(seed) {
            let answer = item.checks[0].params["answer"].as_str().unwrap().to_owned();
            let is_option = |line: &&str| line.get(1..3) == Some(") ");
            let options: Vec<_> = item.messages[0].content.lines().filter(is_option).collect();
            let lengths = || options.iter().map(|option| option.len() - 3);
            let (least, most) = (lengths().min().unwrap(), lengths().max().unwrap());
            assert!(
                options.len() == 4 && least >= 20 && most <= 80 && most - least <= MOST_LENGTH_GAP,
                "{options:?}"
            );
            assert_eq!(
                options.iter().map(|option| &option[3..]).collect::<std::collections::BTreeSet<_>>().len(),
                4
            );
            if lengths().filter(|length| *length == most).count() == 1 {
                unequal += 1;
                longest_is_right += options
                    .iter()
                    .filter(|option| option.len() - 3 == most && option.starts_with(&answer))
                    .count();
            }
            *letters.entry((item.tags.subcategory, answer)).or_default() += 1;
        }
        assert_eq!(letters.into_values().collect::<Vec<_>>(), [5; 20]);
    }
    assert!(
        (0.12..0.38).contains(&(longest_is_right as f64 / f64::from(unequal))),
        "{longest_is_right} of {unequal}"
    );
}

#[test]
fn a_seed_fixes_the_items() {
    assert_eq!(items(3), items(3));
    assert!(
        items(3)
            .iter()
            .zip(items(4))
            .all(|(one, other)| one.id == other.id && one.messages != other.messages)
    );
}

#[test]
fn every_question_can_be_made_whatever_letter_and_setting_a_seed_draws() {
    let mut dice = Rng::with_seed(2);
    for (number, pitfall) in PITFALLS.iter().enumerate() {
        for (setting, right) in
            SETTINGS.iter().flat_map(|setting| (0..OPTIONS).map(move |right| (setting, right)))
        {
            let case = Case { number, pitfall, setting, right };
            for (variant, try_question) in VARIANTS {
                let is_made = (0..200_000).any(|_| try_question(&case, &mut dice).is_some());
                assert!(is_made, "{}-{variant} with option {right}", pitfall.name);
            }
        }
    }
}
