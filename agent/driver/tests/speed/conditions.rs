//! What conditions, order and garbage do to a result.

use super::*;
use llmfleet_analysis::speed::Mark;

const SCENARIO: Scenario = Scenario { n_prompt: 64, n_gen: 101 };

fn summary(test: Test, runs: &[(f64, Conditions)]) -> SpeedSummary {
    let mut round = round(LLAMA_CPP, SCENARIO);
    round.cell.test = test;
    let sample = |((speed, conditions), unit): (&(f64, Conditions), u32)| {
        let chunk_us: Vec<_> = (1..=101).map(|token| (f64::from(token) * 1e6 / speed) as u64).collect();
        let (prompt_tokens, output_tokens, total_us) = (Some(64), Some(101), chunk_us[100]);
        let timing = Timing { prompt_tokens, output_tokens, chunk_us, total_us, ..Timing::default() };
        let limit = BandwidthLimit { gbps: 100.0, kind: LimitKind::Peak };
        Sample {
            id: SampleId::generate(),
            round: round.id,
            unit,
            at: round.opened_at,
            run: SpeedRun { timing, ..SpeedRun::default() },
            memory: PeakMemory::default(),
            conditions: conditions.clone(),
            traffic: Some(Traffic { bytes_per_token: 750_000_000, limit }),
        }
    };
    summarize(&round, &runs.iter().zip(0..).map(sample).collect::<Vec<_>>())
}

fn clean(speeds: &[f64]) -> Vec<(f64, Conditions)> {
    speeds.iter().map(|&speed| (speed, Conditions::default())).collect()
}

fn busy(tolerated: bool) -> (f64, Conditions) {
    (40.0, Conditions { spoilers: vec![Spoiler::CpuBusy], tolerated, ..Conditions::default() })
}

#[test]
fn a_spoiled_run_is_in_no_figure_unless_it_marks_the_result() {
    let decode_power = Some(Power { watts: 50.0, covers: "GPU".into() });
    let metered = (100.0, Conditions { decode_power, ..Conditions::default() });
    let result = summary(Test::Speed(SCENARIO), &[busy(false), metered.clone(), busy(false)]);
    assert_eq!((result.runs, result.discarded_runs, &result.marks), (1, 2, &vec![]));
    let figures = [result.tg_tps, result.mbu, result.watts, result.tokens_per_joule].map(median);
    assert_eq!(figures, [100.0, 0.75, 50.0, 2.0].map(Some));
    let marked = summary(Test::Speed(SCENARIO), &[busy(true), metered]);
    assert_eq!((marked.runs, marked.marks), (2, vec![Mark::Spoiled(Spoiler::CpuBusy)]));
}

#[test]
fn runs_that_scatter_or_slow_down_are_marked() {
    let marks = |speeds| summary(Test::Speed(SCENARIO), &clean(speeds)).marks;
    assert_eq!(marks(&[205.0, 138.0, 154.0, 163.0, 149.0]), [Mark::Unstable { percent: 17 }]);
    assert_eq!(marks(&[100.0, 94.0, 88.0]), [Mark::Drift { percent: -12 }]);
    assert_eq!(marks(&[104.0, 95.0, 100.0]), []);
}

#[test]
fn a_sustained_test_sets_its_end_against_its_start() {
    let runs = [clean(&[100.0; 10]), vec![busy(true)], clean(&[50.0; 20])].concat();
    let result = summary(Test::Sustained { scenario: SCENARIO, seconds: 50 }, &runs);
    let sustained = result.sustained.unwrap();
    assert_eq!((sustained.start_tps, sustained.end_tps, result.marks), (100.0, 50.0, vec![]));
}

#[tokio::test]
async fn garbage_is_quoted_and_the_mock_makes_sense() {
    let verdict = async |behavior| {
        let (_mock, target) = mock(Dialect::LlamaCpp, behavior);
        SpeedDriver::new(Client::new(target).unwrap(), Vec::new()).garbage().await.unwrap()
    };
    assert_eq!(verdict(Behavior::default()).await, None);
    let cause = verdict(Behavior { stop_at: vec![1], ..Behavior::default() }).await.unwrap();
    assert!(cause.contains(r#"it wrote "word""#), "{cause}");
}
