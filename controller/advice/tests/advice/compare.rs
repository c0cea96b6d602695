//! Each form of comparison.

use crate::fleet::{Fleet, focus, imported, says, subject};
use llmfleet_advice::Verdict;
use llmfleet_advice::compare::{Bytes, Comparison, compare};
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::speed::Mark;
use llmfleet_common::stats::Spread;
use llmfleet_common::*;

fn ask(fleet: &Fleet, inquiry: CompareInquiry) -> Comparison {
    fleet.ask(|records| compare(records, &inquiry)).unwrap()
}

fn of(fleet: &Fleet, focus: Focus) -> Comparison {
    ask(fleet, CompareInquiry { focus, ..CompareInquiry::default() })
}

fn labels(answer: &Comparison) -> Vec<(&str, Option<u32>)> {
    answer.groups[0].sides.iter().map(|side| (&*side.label, side.rank)).collect()
}

fn bound(gbps: f64) -> impl FnOnce(&mut SpeedResult) {
    move |result| {
        result.summary.mbu = Spread::of([0.75]);
        result.summary.traffic =
            Some(Traffic { bytes_per_token: 1, limit: BandwidthLimit { gbps, kind: LimitKind::Peak } });
    }
}

#[test]
fn one_variant_is_the_same_bytes_on_each_machine() {
    let mut fleet = Fleet::new();
    fleet.measure_with("a-q4", "mac", 100.0, bound(546.0));
    let alone = of(&fleet, focus(&["a-q4"]));
    assert!(!alone.is_answered());
    assert_eq!(
        alone.missing[0].command,
        "llmfleet sweep --variant a-q4 --machine tower --prompt 1024 --gen 128"
    );

    fleet.measure_with("a-q4", "tower", 180.0, bound(1010.0));
    let answer = of(&fleet, focus(&["A-Q4"]));
    assert_eq!(
        (labels(&answer), answer.groups[0].bytes),
        (vec![("tower", Some(1)), ("mac", Some(2))], Bytes::Same)
    );
    says(&answer.headline, "tower decodes 1.80× (1.72 to 1.88) as fast as mac");
    says(&answer.headline, "1.85× the memory bandwidth, which is about what the speeds show");
    let mac = &answer.groups[0].sides[1];
    says(&mac.why[0], "bound by memory bandwidth, at 75% of the peak of 546 GB/s");
    assert_eq!(mac.pp_ratio.unwrap().verdict, Verdict::WithinNoise);
}

#[test]
fn memory_counts_both_parts_of_a_split_model_and_no_reservation() {
    for (setting, gb) in [
        ((EngineStamp::ON_GPU, "100%"), Some(6.0)),
        ((EngineStamp::ON_GPU, "60%"), Some(9.0)),
        ((EngineStamp::MEMORY, EngineStamp::RESERVED), None),
    ] {
        let mut fleet = Fleet::new();
        fleet.measure_with("a-q4", "tower", 50.0, |result| {
            result.summary.peak_memory = PeakMemory { host_bytes: Some(3 << 30), gpu_bytes: Some(6 << 30) };
            result.round.stamp.engine.as_mut().unwrap().settings.insert(setting.0.into(), setting.1.into());
        });
        assert_eq!(of(&fleet, focus(&["a-q4"])).groups[0].sides[0].speed.peak_gb, gb);
    }
}

#[test]
fn unlike_things_are_named_and_not_put_down_to_hardware() {
    let mut fleet = Fleet::new();
    fleet.measure("a-q4", "tower", 180.0);
    fleet.measure_with("a-q4", "mac", 100.0, |result| {
        result.round.stamp.sha256 = Some(Sha256::of("other"));
        let engine = result.round.stamp.engine.as_mut().unwrap();
        (engine.version, engine.context) = (Some("8000".into()), 4096);
    });
    let answer = of(&fleet, focus(&["a-q4"]));
    says(&answer.headline, "different bytes");
    says(&answer.headline, "an older build of llama.cpp, 8000 against 9222");
    says(&answer.headline, "not the hardware's alone: they differ in weights, runtime build and context");
}

#[test]
fn marked_and_imported_sides_never_rank() {
    let mut fleet = Fleet::new();
    fleet.measure("a-q4", "mac", 100.0);
    fleet.measure_with("a-q4", "tower", 300.0, |result| {
        result.round.imported = imported(&[Caveat::EmptyContext])
    });
    let answer = of(&fleet, focus(&["a-q4"]));
    assert_eq!(
        (labels(&answer), answer.groups[0].sides[1].tg_ratio),
        (vec![("mac", Some(1)), ("tower", None)], None)
    );
    says(&answer.headline, "different methods");

    fleet.measure_with("a-q4", "tower", 180.0, |result| {
        result.summary.marks = vec![Mark::Drift { percent: -20 }]
    });
    let answer = of(&fleet, focus(&["a-q4"]));
    assert_eq!(labels(&answer), [("mac", Some(1)), ("tower", None)]);
    assert_eq!(answer.groups[0].sides[1].tg_ratio.unwrap().verdict, Verdict::Inconclusive);
}

#[test]
fn a_tier_shows_each_machine_on_its_best_runtime() {
    let mut fleet = Fleet::new();
    for (key, machine, speed) in
        [("a-q4", "mac", 80.0), ("a-mlx4", "mac", 100.0), ("a-q4", "tower", 102.0), ("a-q8", "tower", 500.0)]
    {
        fleet.measure(key, machine, speed);
    }
    fleet.score("a-q4", 300);
    let answer = of(&fleet, Focus { tiers: vec!["4-bit".into()], ..focus(&["a"]) });
    let group = &answer.groups[0];
    assert_eq!(
        (labels(&answer), group.bytes),
        (vec![("tower", Some(1)), ("mac", Some(1))], Bytes::Different)
    );
    assert_eq!((group.sides[0].quality[0].score, &*group.sides[1].speed.runtime), (0.75, "mlx"));
    says(&answer.headline, "within noise");
    assert_eq!(answer.missing[0].command, "llmfleet sweep --variant a-mlx4 --suite quiz");
    let runtimes = ask(
        &fleet,
        CompareInquiry { focus: focus(&["a"]), by: Some(CompareBy::Runtime), ..Default::default() },
    );
    assert_eq!(labels(&runtimes), [("mlx (a-mlx4)", Some(1)), ("llama.cpp (a-q4)", Some(2))]);
}

#[test]
fn quantizations_trade_speed_for_quality_on_paired_items() {
    let mut fleet = Fleet::new();
    // Three points are well within the scores' own intervals. Only pairing shows them.
    for (key, speed, right) in [("a-f16", 30.0, 300), ("a-q8", 55.0, 299), ("a-q4", 90.0, 288)] {
        fleet.measure(key, "mac", speed);
        fleet.score(key, right);
    }
    let answer = of(&fleet, focus(&["a"]));
    says(&answer.headline, "a-q4 decodes 3.00× (2.87 to 3.14) as fast as a-f16");
    says(&answer.headline, "loses 3.0 points on quiz over 400 paired items");
    assert_eq!(answer.groups[0].sides[1].quality[0].gap.unwrap().verdict, Verdict::WithinNoise);
}

#[test]
fn many_comparisons_are_corrected_for() {
    let verdict = |rivals: usize| {
        let mut fleet = Fleet::new();
        fleet.measure("best-q4", "mac", 105.5);
        fleet.measure("second-q4", "mac", 100.0);
        (0..rivals).for_each(|number| fleet.measure(&format!("m{number}-q4"), "mac", 99.9));
        of(&fleet, Focus::default()).groups[0].sides[1].tg_ratio.unwrap().verdict
    };
    assert_eq!([verdict(0), verdict(8)], [Verdict::Slower, Verdict::WithinNoise]);
}

#[test]
fn a_speculative_pair_is_held_against_its_own_plain_half() {
    let mut fleet = Fleet::new();
    for (kind, speed) in PromptKind::ALL.into_iter().zip([50.0, 100.0, 200.0]) {
        for (draft, speed) in [(None, 50.0), (Some("tiny-q4".into()), speed)] {
            let settings = Settings { draft, prompts: Some(kind), ..Settings::default() };
            fleet.measure_with("a-q4", "mac", speed, |result| result.round.cell.settings = settings);
        }
    }
    says(
        &of(&fleet, focus(&["a-q4"])).headline,
        "2.00× as fast as without: 1.00× on prose (within noise), 2.00× on code (faster)",
    );
}

#[test]
fn two_sweeps_compare_the_cells_that_both_measured() {
    let mut fleet = Fleet::new();
    for speed in [100.0, 70.0, 130.0] {
        fleet.measure("a-q4", "mac", speed);
        fleet.measure("a-q4", "mac", speed);
        fleet.next_sweep();
    }
    let sweeps = [0, 2].map(|number| fleet.sweeps[number].id.short()).into();
    let change =
        ask(&fleet, CompareInquiry { sweeps, ..Default::default() }).sweeps.unwrap().changes.remove(0);
    assert_eq!((change.before, change.after, change.verdict), (Some(100.0), Some(130.0), Verdict::Faster));
}

#[test]
fn an_unknown_name_gets_the_nearest_and_an_unmeasured_one_its_sweep() {
    let mut fleet = Fleet::new();
    fleet.measure("qwen-q4", "mac", 50.0);
    let listed = |name| Focus { catalogue: vec![subject("gemma-q8")], ..focus(&[name]) };
    assert_eq!(of(&fleet, listed("gemma-q8")).missing[0].command, "llmfleet sweep --variant gemma-q8");
    let refusal = |focus| {
        fleet
            .ask(|records| compare(records, &CompareInquiry { focus, ..Default::default() }))
            .unwrap_err()
            .to_string()
    };
    says(&refusal(listed("gema-q8")), "did you mean `gemma-q8`, ");
    says(&refusal(Focus { tiers: vec!["8bit".into()], ..listed("qwen") }), "its tiers are 4bit");
    let selection = Selection { machines: vec!["towr".into()], ..Selection::default() };
    says(&refusal(Focus { selection, ..listed("qwen") }), "unknown machine `towr`; did you mean `tower`");
}

#[test]
fn neither_a_diagnostic_nor_a_smoke_run_speaks_for_quality() {
    let mut fleet = Fleet::new();
    for (key, score, is_smoke) in [("a-q8", 1.0, true), ("a-q4", 0.86, false)] {
        fleet.measure(key, "mac", 50.0);
        fleet.total(key, "sourceqa", score, Some(1), false);
        fleet.total(key, "gsm8k", score, None, is_smoke);
        fleet.total(key, "mbpp", score / 10.0, None, false);
    }
    let answer = of(&fleet, focus(&["a"]));
    says(&answer.headline, "scores 1.4 points apart on mbpp (imported), with no interval");
    says(&answer.notes.concat(), "only a part of gsm8k");
    let side = answer.groups[0].sides.iter().find(|side| !side.is_baseline).unwrap();
    let verdicts: Vec<_> = side.quality.iter().map(|one| one.gap.map(|gap| gap.verdict)).collect();
    assert_eq!(verdicts, [None, Some(Verdict::Inconclusive), Some(Verdict::Inconclusive)]);
}

#[test]
fn an_imported_pair_has_a_key_for_each_half() {
    let mut fleet = Fleet::new();
    for (key, mtp, speed) in [("a-ar", false, 25.0), ("a-mtp", true, 40.0), ("b-ar", false, 9.0)] {
        fleet.measure_with(key, "mac", speed, |result| {
            (result.round.imported, result.round.cell.settings.mtp) = (imported(&[]), Some(mtp));
        });
    }
    for names in [&[][..], &["a"], &["a-mtp"]] {
        let by = Some(CompareBy::Speculation);
        let answer = ask(&fleet, CompareInquiry { focus: focus(names), by, ..Default::default() });
        says(&answer.headline, "a-mtp on mac decodes 1.60× as fast as without: 1.60× on a 1024-token prompt");
    }
}
