//! Picks, limits, profiles and costs.

use crate::fleet::{Fleet, focus, imported, says};
use llmfleet_advice::recommend::{Recommendation, recommend};
use llmfleet_analysis::speed::Mark;
use llmfleet_common::*;

fn ask(fleet: &Fleet, inquiry: RecommendInquiry) -> Recommendation {
    fleet.ask(|records| recommend(records, &inquiry)).unwrap()
}

fn winner(answer: &Recommendation) -> Option<&str> {
    answer.picks[0].winner.as_ref().map(|one| &*one.speed.variant_key)
}

fn fleet() -> Fleet {
    let mut fleet = Fleet::new();
    for (key, speed, right) in
        [("a-f16", 30.0, 300), ("a-q8", 55.0, 299), ("a-q4", 90.0, 280), ("b-q8", 50.0, 200)]
    {
        fleet.measure(key, "mac", speed);
        fleet.measure(key, "tower", speed * 2.0);
        fleet.score(key, right);
    }
    fleet
}

#[test]
fn the_fastest_that_cannot_be_told_from_the_best_wins() {
    let answer = ask(&fleet(), RecommendInquiry::default());
    says(
        &answer.headline,
        "On mac, run a-q8 with llama.cpp: 55.0 tok/s and quality 74.8%. On tower, run a-q8",
    );
    let (pick, second) = (&answer.picks[0], answer.picks[0].runner_up.as_ref().unwrap());
    assert_eq!(second.speed.variant_key, "a-f16");
    says(second.lost_because.as_ref().unwrap(), "more, which is within noise, and it decodes 0.55× as fast");
    let others: Vec<_> =
        pick.others.iter().map(|one| (&*one.speed.variant_key, one.is_on_frontier)).collect();
    assert_eq!(others, [("a-q4", true), ("b-q8", false)]);
}

#[test]
fn each_limit_rules_out_and_what_is_unknown_does_not_pass() {
    let fleet = fleet();
    let within = |goal, limits| ask(&fleet, RecommendInquiry { goal, limits, ..Default::default() });
    let none = Requirements::default;
    assert_eq!(winner(&within(Goal::Speed, none())), Some("a-q4"));
    assert_eq!(
        winner(&within(Goal::Quality, Requirements { max_memory_gb: Some(6.0), ..none() })),
        Some("a-q4")
    );
    assert_eq!(
        winner(&within(Goal::Quality, Requirements { min_tg_tps: Some(60.0), ..none() })),
        Some("a-q4")
    );
    assert_eq!(
        winner(&within(Goal::Speed, Requirements { min_quality: Some(0.72), ..none() })),
        Some("a-q8")
    );
    let long = within(Goal::Speed, Requirements { context: Some(100_000), ..none() });
    assert_eq!((winner(&long), long.picks[1].winner.is_some()), (Some("a-f16"), false));
    says(&long.headline, "its context ends at 32768 tokens");
    let reasons: String = long.picks[1].others.iter().filter_map(|one| one.lost_because.clone()).collect();
    says(&reasons, "needs 26.2 GB and has 24.0");
    let cheap = within(Goal::Quality, Requirements { max_usd_per_mtok: Some(9.0), ..none() });
    assert!(!cheap.is_answered());
    says(&cheap.headline, "its cost is unknown");
    says(&cheap.notes.concat(), "--price");
}

#[test]
fn a_doubtful_or_untested_result_does_not_beat_a_clean_one() {
    let mut fleet = fleet();
    fleet.measure_with("c-q4", "mac", 900.0, |result| result.summary.marks = vec![Mark::OnBattery]);
    fleet.measure_with("d-q4", "mac", 900.0, |result| {
        result.round.imported = imported(&[Caveat::EmptyContext])
    });
    ["c-q4", "d-q4"].into_iter().for_each(|key| fleet.score(key, 400));
    fleet.measure("e-q4", "mac", 80.0);
    assert_eq!(
        winner(&ask(&fleet, RecommendInquiry { goal: Goal::Speed, ..Default::default() })),
        Some("a-q4")
    );
    let answer = ask(&fleet, RecommendInquiry::default());
    assert_eq!(winner(&answer), Some("a-q8"));
    assert_eq!(answer.missing[0].command, "llmfleet sweep --variant e-q4 --suite quiz");
}

#[test]
fn a_profile_weighs_skills_and_keeps_an_untested_one() {
    let mut fleet = Fleet::new();
    for (key, strong) in [("writer-q4", 0), ("coder-q4", 1)] {
        fleet.measure(key, "mac", 50.0);
        let result = fleet.scored(key, &["text", "code"], |number| number % 2 == strong || number < 200);
        fleet.ledger.add_task(&result);
    }
    let by = |weights: &[(&str, f64)]| {
        let weights = weights.iter().map(|&(name, weight)| (name.into(), weight)).collect();
        ask(
            &fleet,
            RecommendInquiry {
                profile: Some(FitnessProfile { name: "mine".into(), weights }),
                ..Default::default()
            },
        )
    };
    says(
        &by(&[("text", 3.0), ("code", 1.0)]).headline,
        "writer-q4 with llama.cpp: 50.0 tok/s and quality 87.5%",
    );
    let partly = by(&[("code", 1.0), ("document", 1.0)]);
    let fitness = partly.picks[0].winner.as_ref().unwrap().quality.as_ref().unwrap();
    assert_eq!(
        (winner(&partly), fitness.score, fitness.least, fitness.most),
        (Some("coder-q4"), None, 0.5, 1.0)
    );
    says(&partly.missing[0].what, "document");
    says(&partly.missing[0].command, "--suite general");
}

#[test]
fn a_model_gets_its_best_machine_by_speed_or_by_cost() {
    let fleet = fleet();
    let costs = CostTerms {
        hardware_usd: vec![("*".into(), 3000.0), ("mac".into(), 0.0)],
        watts: vec![("mac".into(), 60.0), ("tower".into(), 450.0)],
        api: Some(("hosted".into(), Price::new(1.0, 4.0))),
        ..CostTerms::default()
    };
    let by = |goal| {
        ask(
            &fleet,
            RecommendInquiry { focus: focus(&["a-q8"]), goal, costs: costs.clone(), ..Default::default() },
        )
    };
    says(&by(Goal::Quality).headline, "For a-q8, run a-q8 with llama.cpp on tower");
    says(&by(Goal::Quality).notes.concat(), "tower breaks even after 10.8 months of 72.3 million tokens");
    says(&by(Goal::Cost).headline, "on mac: 55.0 tok/s, quality 74.8% and $0.045 a million tokens");
}

#[test]
fn speeds_of_unlike_methods_are_not_ranked_together() {
    let mut fleet = Fleet::new();
    for (key, speed, method) in [
        ("a-q4", 50.0, OutsideMethod::MlxGenerate),
        ("b-q4", 40.0, OutsideMethod::MlxGenerate),
        ("c-q4", 90.0, OutsideMethod::Ds4Bench),
    ] {
        let by_it = imported(&[]).map(|one| Imported { method, ..one });
        fleet.measure_with(key, "mac", speed, |result| result.round.imported = by_it);
        fleet.score(key, 300);
    }
    for goal in [Goal::Speed, Goal::Quality] {
        let answer = ask(&fleet, RecommendInquiry { goal, ..Default::default() });
        assert_eq!(winner(&answer), Some("a-q4"));
        assert!(answer.picks[0].winner.as_ref().unwrap().is_on_frontier);
        says(&answer.headline, "unlike methods");
        says(answer.picks[0].others[0].lost_because.as_ref().unwrap(), "another method");
        assert_eq!(answer.headline.contains("rests on a single task, quiz"), goal == Goal::Quality);
    }
}

#[test]
fn a_smoke_run_does_not_beat_a_whole_one() {
    let mut fleet = Fleet::new();
    for (key, score, is_smoke) in [("a-q8", 1.0, true), ("a-q4", 0.86, false)] {
        fleet.measure(key, "mac", 50.0);
        fleet.total(key, "gsm8k", score, None, is_smoke);
    }
    assert_eq!(winner(&ask(&fleet, RecommendInquiry::default())), Some("a-q4"));
}

#[test]
fn divergence_tells_apart_quantizations_that_tie_or_have_no_score() {
    let mut fleet = Fleet::new();
    for (key, speed, kl) in [("a-q8", 55.0, 0.002), ("a-q4", 90.0, 0.05)] {
        fleet.measure(key, "mac", speed);
        fleet.diverge(key, "a-f16", kl);
    }
    for _ in ["unscored", "tied"] {
        let pick = ask(&fleet, RecommendInquiry::default()).picks.remove(0);
        assert_eq!(pick.winner.unwrap().divergence.unwrap().kl, Some(0.05));
        says(
            &pick.runner_up.unwrap().lost_because.unwrap(),
            "its KL divergence from a-f16 is 0.00200 against the winner's 0.0500",
        );
        ["a-q8", "a-q4"].into_iter().for_each(|key| fleet.score(key, 300));
    }
}

#[test]
fn a_speed_within_noise_does_not_buy_a_higher_divergence() {
    let mut fleet = Fleet::new();
    for (key, speed, kl) in [("a-q8", 89.5, 0.002), ("a-q4", 90.0, 0.05)] {
        fleet.measure(key, "mac", speed);
        fleet.diverge(key, "a-f16", kl);
    }
    for _ in ["unscored", "tied"] {
        let answer = ask(&fleet, RecommendInquiry::default());
        assert_eq!(winner(&answer), Some("a-q8"));
        says(answer.picks[0].runner_up.as_ref().unwrap().lost_because.as_ref().unwrap(), "0.0500 against");
        ["a-q8", "a-q4"].into_iter().for_each(|key| fleet.score(key, 300));
    }
    assert_eq!(
        winner(&ask(&fleet, RecommendInquiry { goal: Goal::Speed, ..Default::default() })),
        Some("a-q4")
    );
}
