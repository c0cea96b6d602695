//! The morning's answers, and the second measurement of a suspect.

use crate::rig::{Fleet, SMALL, column, unwrapped, wait_for, words};
use crate::support::Sandbox;
use jiff::Timestamp;
use llmfleet_common::{Ending, Record, RoundId, SampleId, SweepId};
use llmfleet_mock::{Behavior, MockEndpoint};
use llmfleet_store::Store;
use serde_json::Value;
use std::fs;

fn rounds(home: &Sandbox) -> usize {
    home.rows("results --history").as_array().unwrap().len()
}

/// Gives the cell's newest result a later sweep that decoded ten times as fast, and was measured twice.
fn forge_a_faster_past(home: &Sandbox) {
    let real = column(&home.rows("results"), "round")[0].parse().unwrap();
    let mut store = Store::open(&home.path("home/controller")).unwrap();
    let (mut round, samples) = (store.round(real).unwrap(), store.samples(real).unwrap());
    round.sweep = SweepId::generate();
    for _ in 0..2 {
        round.id = RoundId::generate();
        let mut records = vec![Record::RoundOpened(Box::new(round.clone()))];
        for mut sample in samples.clone() {
            (sample.id, sample.round) = (SampleId::generate(), round.id);
            sample.run.timing.chunk_us.iter_mut().zip(0..).for_each(|(at, token)| *at = 9000 + token * 200);
            records.push(Record::Sample(Box::new(sample)));
        }
        records.push(Record::RoundClosed {
            round: round.id,
            at: Timestamp::now(),
            ending: Ending::Completed,
        });
        store.append(records).unwrap();
    }
    store.checkpoint().unwrap();
}

/// A busy test machine can mark a result, which keeps it a suspect.
fn slowdown(changes: &Value) -> &Value {
    let all = ["changes", "suspects"].into_iter().flat_map(|list| changes[list].as_array().unwrap());
    all.into_iter().find(|one| one["metric"] == "tg_tps" && one["verdict"] == "slower").unwrap()
}

#[test]
fn each_question_is_answered_or_says_what_is_missing() {
    let sandbox = Sandbox::with_models(&["quick", "slow"]);
    let unmeasured = sandbox.run(&words("compare quick")).expect(1).stdout;
    assert!(unmeasured.contains("llmfleet sweep --variant quick"), "{unmeasured}");
    sandbox.refuses("compare quikc", "did you mean `quick`");
    sandbox.refuses("recommend --profile code-asistant", "`code-assistant`");
    sandbox.write("mine.yaml", "profiles:\n  mine:\n    text: -1\n");
    sandbox.refuses("recommend --profile mine.yaml", "mine.yaml:");
    sandbox.refuses("changes --since soon", "give a date");

    sandbox.ok(&format!("sweep {SMALL} --runs 2"));
    let group = &sandbox.rows("compare tiny")["groups"][0];
    assert_eq!((group["sides"].as_array().unwrap().len(), &group["bytes"]), (2, &"different".into()));
    assert!(unwrapped(&sandbox.ok("compare quick slow").stdout).starts_with("tiny on "));
    sandbox.ok("changes");

    sandbox.write("home/fitness.yaml", "profiles:\n  Mine: {Code: 2, quiz: 1}\n");
    let advice = sandbox.rows("recommend --profile mine --price 900 --watts 50 --api 2");
    assert!(advice["picks"][0]["winner"]["cost"]["usd_per_mtok"].as_f64().unwrap() > 0.0, "{advice}");
    assert!(advice["missing"][0]["command"].as_str().unwrap().ends_with("--suite general,quiz"), "{advice}");
    sandbox.run(&words("recommend --min-speed 1000000")).expect(1);

    let both = sandbox.ok("predict smollm2-360m-q8_0 --chip 4090 --chip m4-max --memory 64").stdout;
    assert!(both.contains("4090, 24 GB") && both.contains("cores, 64 GB"), "{both}");
    let estimate = &sandbox.rows("predict smollm2-360m-q8_0 --chip 4090")["estimates"][0];
    let [low, middle, high] =
        [&estimate["range80"][0], &estimate["estimated_tg_tps"], &estimate["range80"][1]].map(Value::as_f64);
    assert!(
        low < middle && middle < high && estimate["fit"] == "yes" && estimate.get("tg_tps").is_none(),
        "{estimate}"
    );
}

#[test]
fn a_suspect_is_measured_once_more_across_a_restart_and_told_in_the_summary() {
    let mut fleet = Fleet::start(&["slow"]);
    let _member = fleet.join("box", "");
    let sweep = format!("sweep {SMALL} --runs 3 --rerun");
    fleet.home.ok(&sweep);
    fleet.controller = None;
    forge_a_faster_past(&fleet.home);
    fleet.start_controller("");

    fleet.home.ok(&format!("{sweep} --detach --until 1h"));
    wait_for("the first round", || (rounds(&fleet.home) >= 4).then_some(()));
    fleet.start_controller("");
    let shown = fleet.home.rows("sweep show --follow");
    assert_eq!((rounds(&fleet.home), &shown), (5, &fleet.home.rows("results")));
    let status = &fleet.home.rows("sweep list")[1];
    assert_eq!((&status["end"], &status["tally"]["measured"]), (&"finished".into(), &1.into()));

    let changes = fleet.home.run(&words("changes --json")).expect(1).json();
    assert!(slowdown(&changes)["change"].as_f64().unwrap() < -0.9, "{changes}");
    let summaries = fs::read_dir(fleet.home.path("home/summaries")).unwrap();
    let summaries: String = summaries.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(summaries.contains(changes["headline"].as_str().unwrap()), "{summaries}");
    assert!(summaries.contains("lower: slow with llama.cpp on box, decode -9"), "{summaries}");

    fleet.home.ok("results exclude --sweep last --reason heat");
    for _ in 0..2 {
        let side = &fleet.home.run(&words("compare slow --json")).json()["groups"][0]["sides"][0];
        assert_eq!(side["tg_tps"], 5000.0, "a withdrawn result counts for nothing");
        fleet.start_controller("");
    }
}

#[test]
fn a_priced_endpoint_is_measured_again_only_from_a_budget() {
    let endpoint = MockEndpoint::start(Behavior::default());
    for (flags, new_rounds) in [("", 1), ("--budget 1", 2)] {
        let (sandbox, sweep) = (Sandbox::new(), "sweep --prompt 64 --gen 48 --runs 3 --rerun");
        sandbox.ok(&format!("models add --url {} --model hosted --key hosted", endpoint.url()));
        sandbox.write("home/prices.yaml", "hosted: {input: 1, output: 1}\n");
        sandbox.ok(sweep);
        forge_a_faster_past(&sandbox);
        let told = sandbox.ok(&format!("{sweep} {flags}")).stderr;
        assert_eq!(rounds(&sandbox), 3 + new_rounds, "{flags}");
        assert_eq!(told.contains("measured a second time"), new_rounds == 2, "{told}");
    }
}
