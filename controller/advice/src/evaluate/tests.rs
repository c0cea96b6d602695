use super::*;
use llmfleet_analysis::coverage::{Line, Standing, Status};
use llmfleet_analysis::results::Row;
use llmfleet_analysis::speed::SpeedSummary;
use llmfleet_common::stats::Spread;
use llmfleet_common::{ItemScore, Placement, Scenario, Scores, Series, Test, Usage, Variant};
use serde_json::json;

fn variant(key: &str) -> Variant {
    let fields = json!({"key": key, "model_id": key, "family": key, "format": "gguf", "quant": "Q8_0",
        "tier": "8bit", "source": {"file": {"path": "/m.gguf"}}});
    serde_json::from_value(fields).unwrap()
}

fn answers(scores: impl IntoIterator<Item = Option<f64>>) -> Answers {
    let item = |(id, score): (usize, _)| ItemScore { id: id.to_string(), score, ..ItemScore::default() };
    let items: Vec<_> = scores.into_iter().enumerate().map(item).collect();
    let usage = Usage { prompt_tokens: Some(500), output_tokens: Some(100), ..Usage::default() };
    let readings = vec![Reading { usage, total_ms: Some(9e4), ..Reading::default() }; items.len()];
    Answers { scores: Scores { items, ..Scores::default() }, readings }
}

fn right(count: usize, of: usize) -> Answers {
    answers((0..of).map(|index| Some(f64::from(index < count))))
}

fn speed(status: Status) -> Row {
    let (variant_key, runtime) = ("a".into(), "llama.cpp".into());
    let series = Series { variant_key, runtime, settings: Default::default(), placement: Placement::Once };
    let mut line = Line { series, place: String::new(), verdicts: Vec::new() };
    let standing = Standing { status, reason: Some("busy".into()), remedy: None };
    line.add(Test::Speed(Scenario { n_prompt: 1024, n_gen: 128 }), standing, true);
    let row = Row::of_line(&line).next().unwrap();
    Row { pp_tps: Some(1000.0), tg_tps: Some(50.0), peak_mem_gb: Some(3.0), ..row }
}

fn terms(metric: Metric, operator: Operator, threshold: f64) -> Terms {
    let criteria = vec![Criterion { name: "it".into(), metric, operator, threshold }];
    Terms { criteria, max_seconds: 2.0, current_model: None }
}

fn finding(answers: &Answers, speed: Option<&Row>, terms: &Terms) -> Finding {
    let trial = Trial { variant: &variant("a"), is_current: false, answers: Ok(answers), speed };
    evaluate(&[trial], terms).candidates.remove(0).criteria.remove(0)
}

#[test]
fn a_partial_or_missing_figure_passes_under_no_operator() {
    let (partial, failed) = (answers([Some(1.0), None]), speed(Status::Failed));
    let metrics = [Metric::OverallScore, Metric::JsonValidity, Metric::Latency, Metric::MemoryGb];
    for (metric, operator) in metrics.into_iter().flat_map(|one| Operator::ALL.map(|other| (one, other))) {
        let found = finding(&partial, Some(&failed), &terms(metric, operator, 1.0));
        assert_eq!((found.verdict, found.measured), (Outcome::NotMeasured, None));
    }
}

#[test]
fn the_threshold_itself_passes_and_few_scenarios_settle_little() {
    let at_least = terms(Metric::OverallScore, Operator::AtLeast, 0.8);
    let verdict = |answers, terms| Some(finding(&answers, None, terms)).map(|one| (one.verdict, one.certain));
    assert_eq!(verdict(answers([0.7, 0.9, 0.8].map(Some)), &at_least), Some((Outcome::Pass, Some(false))));
    assert_eq!(verdict(right(99, 100), &at_least), Some((Outcome::Pass, Some(true))));
    assert_eq!(verdict(right(50, 100), &at_least), Some((Outcome::Fail, Some(true))));
    let above = terms(Metric::PassRate, Operator::Above, 0.8);
    assert_eq!(verdict(right(8, 10), &above), Some((Outcome::Fail, Some(false))));
}

#[test]
fn local_latency_follows_the_measured_speed_and_carries_its_marks() {
    let (answers, marked) = (right(2, 2), speed(Status::Marked));
    let found = |metric| finding(&answers, Some(&marked), &terms(metric, Operator::AtMost, 3.0));
    assert_eq!(
        (found(Metric::Latency).measured, found(Metric::LatencyScore).measured),
        (Some(2.5), Some(0.75))
    );
    assert!(found(Metric::Latency).note.unwrap().ends_with("is marked: busy"));
}

#[test]
fn an_unsteady_speed_leaves_a_latency_unsettled() {
    let limit = terms(Metric::Latency, Operator::AtMost, 3.0);
    for (runs, certain) in [([49.5, 50.0, 50.5], true), ([35.0, 50.0, 65.0], false)] {
        let figures = SpeedSummary { tg_tps: Spread::of(runs), ..SpeedSummary::default() };
        let row = Row { figures: Some(figures), ..speed(Status::Measured) };
        assert_eq!(finding(&right(2, 2), Some(&row), &limit).certain, Some(certain));
    }
}

#[test]
fn memory_counts_both_parts_of_a_split_model_and_no_reservation() {
    let limit = terms(Metric::MemoryGb, Operator::AtMost, 8.0);
    let verdict = |row: &Row| finding(&right(1, 1), Some(row), &limit).verdict;
    let whole = Row { peak_gpu_mem_gb: Some(6.0), gpu_percent: Some(100), ..speed(Status::Measured) };
    assert_eq!(verdict(&whole), Outcome::Pass);
    assert_eq!(verdict(&Row { gpu_percent: Some(60), ..whole.clone() }), Outcome::Fail);
    assert_eq!(verdict(&Row { memory_reserved: Some(true), ..whole }), Outcome::NotMeasured);
}

#[test]
fn the_current_model_stays_until_another_is_shown_to_be_better() {
    let (old, new, best) = (variant("old"), variant("new"), right(40, 40));
    for (own, winner) in [(39, "old"), (25, "new"), (10, "new")] {
        let own = right(own, 40);
        let trials = [(&old, &own), (&new, &best)].map(|(variant, answers)| Trial {
            variant,
            is_current: variant.key == "old",
            answers: Ok(answers),
            speed: None,
        });
        let found = evaluate(&trials, &terms(Metric::OverallScore, Operator::AtLeast, 0.5));
        assert_eq!((found.recommended_model.as_deref(), found.keep_current), (Some(winner), winner == "old"));
    }
}
