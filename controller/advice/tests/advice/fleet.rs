//! A ledger that tests fill.

use jiff::{SignedDuration, Timestamp};
use llmfleet_advice::{Records, SweepNote};
use llmfleet_analysis::divergence::DivergenceSummary;
use llmfleet_analysis::ledger::Ledger;
use llmfleet_analysis::load::{LevelSummary, LoadSummary};
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::speed::SpeedSummary;
use llmfleet_analysis::tasks::{TaskResult, TaskSummary};
use llmfleet_common::stats::Spread;
use llmfleet_common::*;
use serde_json::{from_value, json};
use std::collections::{BTreeMap, HashMap};

pub(crate) const USUAL: Test = Test::Speed(Scenario { n_prompt: 1024, n_gen: 128 });

#[derive(Default)]
pub(crate) struct Fleet {
    pub ledger: Ledger,
    pub machines: Vec<Machine>,
    pub sweeps: Vec<SweepNote>,
    pub pinned: BTreeMap<String, Subject>,
    scores: HashMap<RoundId, Scores>,
    seconds: i64,
}

/// Keys read `MODEL-QUANT`, with q4 at 4 GB, q8 at 8 GB and f16 at 15 GB. A key with `mlx` is of that format.
pub(crate) fn subject(key: &str) -> Subject {
    let (model, quant) = key.rsplit_once('-').unwrap();
    let (tier, gb): (_, u64) = [("8bit", 8), ("16bit", 15)]
        .into_iter()
        .find(|(tier, _)| quant.ends_with(&tier[..tier.len() - 3]))
        .unwrap_or(("4bit", 4));
    let variant = json!({
        "key": key, "model_id": model, "family": model, "format": if key.contains("mlx") { "mlx" } else { "gguf" },
        "quant": quant.to_uppercase(), "tier": tier, "source": {"url": {"url": "https://example.org/weights"}},
    });
    let facts = ModelFacts {
        weight_bytes: gb * 1_000_000_000,
        context_length: Some(32_768 * gb as u32 / 4),
        kv_bytes_per_token: Some(131_072),
        ..ModelFacts::default()
    };
    let weights =
        Weights { id: Sha256::of(key), files: Vec::new(), build: None, required_sha256: None, facts };
    Subject { variant: from_value(variant).unwrap(), pinned: Pinned::Weights(weights) }
}

pub(crate) fn focus(names: &[&str]) -> Focus {
    Focus { names: names.iter().map(|&name| name.into()).collect(), ..Focus::default() }
}

pub(crate) fn imported(limits: &[Caveat]) -> Option<Imported> {
    from_value(json!({"import": ImportId::generate(), "tool": "llama-bench", "method": "llama_bench", "limits": limits})).unwrap()
}

impl Fleet {
    /// A Mac of 546 GB/s and 48 GB, and a tower whose card has 1,010 GB/s and 24 GB.
    pub(crate) fn new() -> Self {
        let machine = |(name, gpu, vendor, gb, gbps): (&str, &str, &str, u64, f64)| {
            let gpu = json!({"name": gpu, "vendor": vendor, "unified": vendor == "apple", "memory_bytes": gb << 30, "bandwidth_gbps": gbps});
            let hardware =
                json!({"chip": format!("{name} 1"), "memory_bytes": 64_u64 << 30, "accelerators": [gpu]});
            let machine = json!({"id": MachineId::generate(), "name": name, "labels": [], "runtimes": [], "key_hosts": [], "hardware": hardware});
            from_value(machine).unwrap()
        };
        let machines = [
            ("mac", "Apple M4 Max", "apple", 48, 546.0),
            ("tower", "NVIDIA GeForce RTX 4090", "nvidia", 24, 1010.0),
        ];
        let mut fleet = Self { machines: machines.map(machine).into(), ..Self::default() };
        fleet.next_sweep();
        fleet
    }

    pub(crate) fn now(&mut self) -> Timestamp {
        self.seconds += 1;
        Timestamp::UNIX_EPOCH + SignedDuration::from_secs(self.seconds)
    }

    pub(crate) fn next_sweep(&mut self) -> SweepNote {
        let note = SweepNote { id: SweepId::generate(), name: None, started_at: self.now() };
        self.sweeps.push(note.clone());
        note
    }

    fn round(&mut self, key: &str, machine: &str, test: Test) -> Round {
        let subject = self.pinned.entry(key.into()).or_insert_with(|| subject(key));
        let machine = self.machines.iter().find(|one| one.name == machine).unwrap().stamp();
        let (weights, runtime) =
            (subject.weights().unwrap(), if key.contains("mlx") { "mlx" } else { LLAMA_CPP });
        let placement = Placement::Profile(machine.profile.clone());
        let cell = Cell {
            variant_key: key.into(),
            runtime: runtime.into(),
            settings: Settings::default(),
            placement,
            test,
        };
        let stamp = Stamp {
            basis: Basis::on(None, runtime, weights.id.to_string()),
            machine: Some(machine),
            engine: Some(EngineStamp {
                version: Some("9222".into()),
                context: 8192,
                ..EngineStamp::default()
            }),
            sha256: Some(weights.id.clone()),
        };
        let round = Round::new(self.sweeps.last().unwrap().id, cell, &subject.variant, stamp);
        Round { weight_bytes: Some(weights.facts.weight_bytes), ..round }
    }

    /// Three runs within half a percent of each other. It is not yet in the ledger.
    pub(crate) fn result(&mut self, key: &str, machine: &str, tg_tps: f64) -> SpeedResult {
        let round = self.round(key, machine, USUAL);
        let runs = |median: f64| Spread::of([0.995, 1.0, 1.005].map(|share| median * share));
        let peak_memory =
            PeakMemory { host_bytes: round.weight_bytes.map(|bytes| bytes + (1 << 30)), gpu_bytes: None };
        let summary = SpeedSummary {
            runs: 3,
            tg_tps: runs(tg_tps),
            pp_tps: runs(1000.0),
            ttft_ms: runs(1024.0),
            peak_memory,
            ..SpeedSummary::default()
        };
        SpeedResult { round, ending: Ending::Completed, closed_at: self.now(), summary }
    }

    pub(crate) fn measure(&mut self, key: &str, machine: &str, tg_tps: f64) {
        self.measure_with(key, machine, tg_tps, |_| {});
    }

    pub(crate) fn measure_with(
        &mut self,
        key: &str,
        machine: &str,
        tg_tps: f64,
        change: impl FnOnce(&mut SpeedResult),
    ) {
        let mut result = self.result(key, machine, tg_tps);
        change(&mut result);
        self.ledger.add_speed(&result);
    }

    /// Of 400 items, which take `skills` in turn, those that `is_right` picks.
    pub(crate) fn scored(
        &mut self,
        key: &str,
        skills: &[&str],
        is_right: impl Fn(usize) -> bool,
    ) -> TaskResult {
        let item = |number: usize| ItemScore {
            id: number.to_string(),
            outcome: if is_right(number) { Outcome::Right } else { Outcome::Wrong },
            score: Some(f64::from(is_right(number))),
            tags: Tags { skill: Some(skills[number % skills.len()].into()), ..Tags::default() },
            ..ItemScore::default()
        };
        let scores = Scores { task: "quiz".into(), items: (0..400).map(item).collect(), ..Scores::default() };
        let mut round = self.round(key, "mac", Test::Suite(TaskId::new("quiz".into(), Digest::of(&0))));
        round.cell.placement = Placement::Pooled { needs: Vec::new(), machine: None };
        let summary = TaskSummary::of(&round, &Evidence::Scores(scores.clone()));
        self.scores.insert(round.id, scores);
        TaskResult { round, ending: Ending::Completed, closed_at: self.now(), summary }
    }

    /// Another tool's total, without its items.
    pub(crate) fn total(&mut self, key: &str, task: &str, score: f64, n: Option<u32>, is_limited: bool) {
        let mut result = self.scored(key, &["text"], |_| true);
        self.scores.remove(&result.round.id);
        result.round.cell.test = Test::Suite(TaskId::new(task.into(), Digest::of(&0)));
        result.round.imported = imported(&[]);
        if let Some(TaskSummary::Quality(summary)) = &mut result.summary {
            (summary.task, summary.score, summary.n) = (task.into(), Some(score), n);
            (summary.ci95, summary.is_limited) = (n.map(|_| [score - 0.2, score]), is_limited);
        }
        self.ledger.add_task(&result);
    }

    pub(crate) fn diverge(&mut self, key: &str, reference: &str, kl: f64) {
        let round = self.round(key, "mac", Test::Divergence(TaskId::new("kl".into(), Digest::of(&0))));
        let (kl, kl_ci95) = (Some(kl), Some([0.9 * kl, 1.1 * kl]));
        let summary = DivergenceSummary { reference: reference.into(), kl, kl_ci95, ..Default::default() };
        let (summary, closed_at) = (Some(TaskSummary::Divergence(summary.into())), self.now());
        self.ledger.add_task(&TaskResult { round, ending: Ending::Completed, closed_at, summary });
    }

    pub(crate) fn load(&mut self, key: &str, level: LevelSummary) {
        let round = self.round(key, "mac", Test::Load(TaskId::new("c8".into(), Digest::of(&0))));
        let summary = LoadSummary { levels: vec![level], ..LoadSummary::default() };
        let (summary, closed_at) = (Some(TaskSummary::Load(summary.into())), self.now());
        self.ledger.add_task(&TaskResult { round, ending: Ending::Completed, closed_at, summary });
    }

    /// It gets the first `right` of 400 items right.
    pub(crate) fn score(&mut self, key: &str, right: usize) {
        let result = self.scored(key, &["text", "code"], |number| number < right);
        self.ledger.add_task(&result);
    }

    pub(crate) fn ask<Answer>(&self, question: impl FnOnce(&Records) -> Answer) -> Answer {
        question(&Records {
            ledger: &self.ledger,
            members: self.machines.iter().collect(),
            sweeps: self.sweeps.clone(),
            pinned: &self.pinned,
            scores: &|round| self.scores.get(&round).cloned(),
        })
    }
}

#[track_caller]
pub(crate) fn says(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
