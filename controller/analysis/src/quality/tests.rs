use super::*;
use crate::statistics::{Level, krippendorff_alpha, wilson};
use llmfleet_common::{Duel, Lack, Tags, Verdict};
use serde_json::Value;
use std::path::Path;

#[track_caller]
fn assert_near(found: Option<f64>, expected: f64, within: f64) {
    assert!(found.is_some_and(|found| (found - expected).abs() < within), "{found:?} is not {expected}");
}

fn answer(id: impl ToString, score: f64) -> ItemScore {
    let outcome = if score == 1.0 { Outcome::Right } else { Outcome::Wrong };
    ItemScore { id: id.to_string(), score: Some(score), outcome, ..ItemScore::default() }
}

fn scores(items: impl IntoIterator<Item = ItemScore>) -> Scores {
    Scores { items: items.into_iter().collect(), ..Scores::default() }
}

fn passing(count: usize, passes: impl Fn(usize) -> bool) -> Scores {
    scores((0..count).map(|id| answer(id, passes(id).into())))
}

fn verdict(judge: &str, metric: &str, score: Option<f64>) -> Verdict {
    Verdict { judge: judge.into(), metric: metric.into(), score, ..Verdict::default() }
}

/// Scored by the mean of these rubric marks.
fn marked(id: impl ToString, marks: &[(&str, f64)]) -> ItemScore {
    let weight = 1.0 / marks.len() as f64;
    let of_mark = |&(judge, mark): &(&str, f64)| Verdict {
        weight,
        ..verdict(judge, Verdict::RUBRIC, Some((mark - 1.0) / 4.0))
    };
    let judged = ItemScore { verdicts: marks.iter().map(of_mark).collect(), ..answer(id, 0.0) };
    ItemScore { score: rubric_of(&judged), ..judged }
}

#[test]
fn three_outcomes_stay_in_the_denominator_and_a_failure_makes_it_partial() {
    let lacking =
        |id: &str, lack| ItemScore { score: None, outcome: Outcome::Failed, lack, ..answer(id, 0.0) };
    let mut result = scores([
        answer("a", 1.0),
        answer("b", 0.0),
        ItemScore { outcome: Outcome::Unparsable, ..answer("c", 0.0) },
        ItemScore { outcome: Outcome::Truncated, ..answer("d", 0.0) },
    ]);
    let clean = QualitySummary::from(&result);
    assert_eq!((clean.score, clean.n, clean.ci95), (Some(0.25), Some(4), wilson(1, 4)));
    assert_eq!(clean.shares.map(|shares| [shares.unparsable, shares.truncated]), Some([0.25; 2]));
    assert!(clean.marks().is_empty() && !clean.has_gaps());

    result.items.push(lacking("e", Some(Lack::Unsupported)));
    let beyond = QualitySummary::from(&result);
    assert_eq!(beyond.marks(), ["partial: 1 of 5 beyond its context or runtime"]);
    assert!(beyond.score == clean.score && !beyond.has_gaps());
    for lack in [None, Some(Lack::NotAsked)] {
        let summary = QualitySummary::from(&scores([answer("a", 1.0), lacking("f", lack)]));
        assert!(summary.has_gaps() && summary.is_partial() && summary.n == Some(1));
    }
}

#[test]
fn limits_zeros_empty_replies_and_truncation_are_marks() {
    let limited = Scores { is_limited: true, total_items: Some(1319), ..passing(5, |_| false) };
    let summary = QualitySummary::from(&limited);
    assert_eq!(summary.marks(), ["partial: limited to 5 of 1319 items", "every item scored 0"]);
    assert!(!summary.has_gaps() && summary.ci95.unwrap()[1] > 0.4);
    let cut = |id| ItemScore { outcome: Outcome::Truncated, is_empty: true, ..answer(id, 0.0) };
    let summary = QualitySummary::from(&scores([cut("a"), cut("b"), answer("c", 1.0)]));
    assert_eq!(summary.marks(), ["2 of 3 replies are empty", "2 of 3 replies hit the token limit"]);
}

#[test]
fn repeats_and_bundles_do_not_narrow_the_interval() {
    let once = QualitySummary::from(&passing(20, |id| id < 10));
    let again = QualitySummary::from(&scores((0..100).map(|n| answer(n / 5, (n < 50).into()))));
    assert_eq!((again.n, again.ci95), (once.n, once.ci95));
    assert_eq!(again.pass_at, [(1, 0.5), (5, 0.5)]);
    let greedy = Scores { run: Some(Default::default()), ..scores([answer(1, 1.0), answer(1, 1.0)]) };
    assert_eq!(QualitySummary::from(&greedy).pass_at, []);
    let in_bundle = |n: usize| ItemScore {
        tags: Tags { bundle: Some((n / 5).to_string()), ..Tags::default() },
        ..answer(n, 1.0)
    };
    let bundled = QualitySummary::from(&scores((0..100).map(in_bundle)));
    assert_eq!((bundled.n, bundled.bundles, bundled.ci95), (Some(100), Some(20), wilson(20, 20)));
    assert_eq!(bundled.breakdowns[&Facet::Bundle][10].name, "10");
    let stored = serde_json::to_string(&bundled).unwrap();
    assert_eq!(serde_json::from_str::<QualitySummary>(&stored).unwrap(), bundled);
    let large = QualitySummary::from(&scores((0..10_000).map(in_bundle)));
    assert!(serde_json::to_string(&large).unwrap().len() < 1000);
}

#[test]
fn instructions_weigh_the_figures_that_count_them() {
    let with = |id, count: f64, share: f64| {
        let metrics = [("instructions", count), ("inst_level_strict", share), ("prompt_level_loose", share)];
        ItemScore {
            metrics: metrics.map(|(name, value)| (name.to_owned(), value)).into(),
            ..answer(id, share)
        }
    };
    let metrics = QualitySummary::from(&scores([with("a", 3.0, 1.0), with("b", 1.0, 0.0)])).metrics;
    assert_eq!(Vec::from_iter(metrics.into_values()), [0.75, 0.5]);
}

#[test]
fn totals_alone_claim_no_more_than_they_know() {
    let of = |value, stderr, n| {
        let reported = vec![Reported { metric: "acc".into(), value, stderr, n, subtask: None }];
        let summary = QualitySummary::from(&Scores { reported, ..Scores::default() });
        (summary.score, summary.n, summary.ci95)
    };
    assert_eq!(of(0.81, None, None), (Some(0.81), None, None));
    assert_eq!(of(0.81, None, Some(100)), (Some(0.81), Some(100), wilson(81, 100)));
    assert_eq!(of(0.0, Some(0.0), Some(20)).2, wilson(0, 20));
    assert_eq!(of(12.5, Some(0.1), None), (None, None, None));
}

#[test]
fn pairing_finds_what_two_intervals_cannot() {
    let (base, other) = (passing(100, |id| id < 50), passing(100, |id| (5..65).contains(&id)));
    let paired = Paired::of(&base, &other).unwrap();
    assert_eq!((paired.n, paired.gained, paired.lost, paired.test), (100, 15, 5, PairedTest::Mcnemar));
    assert_near(Some(paired.p), 0.041389, 1e-6);
    assert!(paired.ci95[0] > 0.0 && paired.is_significant());
    let ranks = |places: Vec<Place>| places.iter().map(Place::to_string).collect::<Vec<_>>();
    assert_eq!(ranks(rank_paired(&[&base, &other])), ["2", "1"]);
    let apart = [50, 60, 10].map(|right| (f64::from(right) / 100.0, wilson(right, 100).unwrap()));
    assert_eq!(ranks(rank(&apart)), ["1=", "1=", "3"]);

    let same = Paired::of(&base, &passing(20, |_| true)).unwrap();
    assert!(same.n == 20 && same.p == 1.0 && same.ci95[0] < -0.1 && same.ci95[1] > 0.1);
    assert_eq!(Paired::of(&base, &Scores { scorer: Some("lm-eval".into()), ..other }), None);
}

#[test]
fn a_lenient_panel_gives_no_lead() {
    let result = |panel: &[(&str, f64)]| scores((0..12).map(|id| marked(id, panel)));
    let (kind, fair, harsh) = (("kind", 5.0), ("fair", 4.0), ("harsh", 3.0));
    let results =
        [result(&[kind, fair]), result(&[fair, harsh]), result(&[kind, fair, harsh]), result(&[harsh])];
    let summaries = results.each_ref().map(QualitySummary::from);
    let scale = Scale::fit(summaries.iter().filter_map(|summary| summary.judged.as_ref()));
    assert!(scale.is_linked && summaries[0].score > summaries[1].score);
    for summary in &summaries {
        let judged = summary.judged.as_ref().unwrap();
        assert_near(scale.level(judged).composite.map(|one| one.score), 0.75, 1e-6);
        assert_near(Some(scale.level_score(summary.estimate().unwrap(), judged).score), 0.75, 1e-6);
    }
    let audit = Audit::of(&results.each_ref().map(|scores| ("model", scores)));
    assert_near(audit.judges.iter().find(|one| one.judge == "kind").unwrap().bias, 1.0, 1e-6);
    assert_eq!((audit.disagreements[0].gap, audit.disagreements.len(), audit.agreements.len()), (2, 30, 3));

    let apart = [result(&[kind]), result(&[harsh])].map(|scores| Judged::of(&scores, None).unwrap());
    assert!(!Scale::fit(&apart).is_linked && Scale::fit(&apart[..1]).is_linked);
}

#[test]
fn a_duel_counts_once_whichever_sides_hold_it() {
    let side = |own: &str, rival: &str, wins: fn(usize) -> bool| {
        let duel = |id| Duel {
            candidate: own.into(),
            rival: rival.into(),
            share: Some(wins(id).into()),
            ..Duel::default()
        };
        scores((0..40).map(|id| ItemScore { duels: vec![duel(id)], ..answer(id, 1.0) }))
    };
    let (strong, weak) = (side("strong", "weak", |id| id < 32), side("weak", "strong", |id| id >= 32));
    let ratings = Ratings::of([&strong, &weak]).unwrap();
    assert_eq!(Ratings::of([&weak]).as_ref(), Some(&ratings));
    let [best, worst] = &ratings.players[..] else { panic!("{ratings:?}") };
    assert_eq!((best.name.as_str(), best.wins, best.losses, worst.place.unwrap().rank), ("strong", 32, 8, 2));
    assert_near(Some(best.rating - worst.rating), 400.0 * (32.5f64 / 8.5).log10(), 1e-6);
    assert!(!Ratings::of([&strong, &side("x", "y", |_| true)]).unwrap().is_connected);
    assert_eq!(Ratings::of([&passing(3, |_| true)]), None);
}

#[test]
fn equal_players_are_seldom_ranked_apart() {
    let mut random = fastrand::Rng::with_seed(3);
    let is_apart = |_: &u32| {
        let games = (0..40).map(|prompt| (prompt, ["one", "other"], f64::from(random.bool())));
        !Ratings::of_games(games.collect()).unwrap().players[0].place.unwrap().is_tied
    };
    let apart = (0..100).filter(is_apart).count();
    assert!(apart <= 8, "{apart} of 100");
}

fn benchpress(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/quality/benchpress");
    std::fs::read_to_string(folder.join(name)).unwrap()
}

/// With `marks_empty`, its empty replies are known as such.
fn benchpress_result(model: &str, marks_empty: bool) -> Judged {
    let file: Value = serde_json::from_str(&benchpress(&format!("results/{model}.json"))).unwrap();
    let item = |(id, history): (&String, &Value)| {
        let entry = history.as_array().unwrap().last().unwrap();
        let marks = entry["judge_scores"].as_object().unwrap().iter();
        let marks: Vec<_> =
            marks.map(|(judge, mark)| (judge.as_str(), mark["score"].as_f64().unwrap())).collect();
        let mut item = ItemScore { is_empty: marks_empty && entry["content"] == "", ..marked(id, &marks) };
        item.verdicts
            .extend(Verdict::G_EVAL.map(|name| verdict("g", name, entry["deepeval_scores"][name].as_f64())));
        item
    };
    Judged::of(&scores(file["runs"].as_object().unwrap().iter().map(item)), None).unwrap()
}

#[test]
#[ignore = "needs BenchPress's result files in ../shared"]
fn benchpress_composites() {
    let composite = |judged: Judged| judged.composite.map(|one| one.score);
    let best = benchpress_result("gpt-5.3", true);
    assert_near(best.rubric.map(on_five), 4.83125, 1e-9);
    // BenchPress rounds each prompt's G-Eval to four places before it takes the mean.
    assert_near(best.g_eval, 0.967581, 1e-5);
    assert_near(composite(best), 0.962697, 1e-5);
    assert_near(composite(benchpress_result("gpt-5", false)), 0.862, 5e-4);
    assert_near(composite(benchpress_result("gpt-5", true)), 0.773, 5e-4);
}

#[test]
#[ignore = "needs BenchPress's scores in ../shared"]
fn benchpress_judges() {
    let table = benchpress("scores-48-models.csv");
    let mut rows = table.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let (head, mut models, mut units) = (rows.next().unwrap(), BTreeMap::<_, Scores>::new(), Vec::new());
    for row in rows {
        let marks: Vec<_> =
            (2..6).filter_map(|column| Some((head[column], row[column].parse().ok()?))).collect();
        units.push(marks.iter().map(|&(_, mark)| mark).collect());
        models.entry(row[0]).or_default().items.push(marked(row[1], &marks));
    }
    assert_near(krippendorff_alpha(&units, Level::Ordinal), 0.748055, 1e-6);
    let audit = Audit::of(&models.iter().map(|(name, scores)| (*name, scores)).collect::<Vec<_>>());
    assert_near(audit.alpha, 0.748055, 1e-6);
    for Agreement { kappa, within_one, .. } in audit.agreements {
        assert!((0.415..0.625).contains(&kappa.unwrap()) && (0.925..0.995).contains(&within_one));
    }
    let biases: Vec<f64> = audit.judges.iter().map(|judge| judge.bias.unwrap()).collect();
    let span =
        biases.iter().fold(0.0f64, |most, one| biases.iter().fold(most, |most, other| most.max(one - other)));
    assert_near(Some(span), 0.31, 0.03);
}
