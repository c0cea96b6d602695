//! Seeded stores. Speed comes from a generated fleet export, and quality and load from a mock endpoint.

use crate::program::{Llmfleet, json_of};
use anyhow::Result;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use llmfleet_common::*;
use llmfleet_mock::{Behavior, MockEndpoint};
use serde_json::{Value, from_value, json};
use std::fs;
use std::time::Instant;

pub(crate) struct Size {
    pub name: &'static str,
    models: usize,
    machines: usize,
    nights: i64,
    items: usize,
}

pub(crate) const SMALL: Size = Size { name: "small", models: 1, machines: 2, nights: 2, items: 100 };
/// The usual store has 12 variants on 3 machines for 4 nights, and suites of 1,200 items.
pub(crate) const LARGE: Size = Size { name: "large", models: 12, machines: 10, nights: 4, items: 12_000 };

const HOSTED: usize = 3;
const RUNS: u32 = 3;
const PROMPTS: [u32; 4] = [256, 1024, 4096, 8192];
const ANSWERS: [u32; 2] = [128, 512];
/// With each one's tier and bytes a weight.
const QUANTS: [(&str, &str, f64); 3] =
    [("q4_k_m", "4bit", 0.6), ("q8_0", "8bit", 1.06), ("f16", "16bit", 2.0)];

/// It gets two sums in three right. Few chunks keep its own cost out of the timings.
pub(crate) fn endpoint() -> MockEndpoint {
    let behavior = Behavior::replying(|asked| {
        let numbers = asked.last().split(|letter: char| !letter.is_ascii_digit());
        reply(numbers.filter_map(|number| number.parse::<u64>().ok()).take(2).sum())
    });
    MockEndpoint::start(Behavior { tokens_per_chunk: 16, ..behavior })
}

fn reply(sum: u64) -> String {
    let steps = "I add the ones, then the tens, then the hundreds, and carry what is left over. ".repeat(3);
    format!("{steps}The answer is {}.", sum + u64::from(sum.is_multiple_of(3)))
}

impl Size {
    pub(crate) fn fill(&self, llmfleet: &Llmfleet, endpoint: &MockEndpoint) -> Result<()> {
        let mut rng = Rng::with_seed(1);
        let write = |name: &str, lines: &mut dyn Iterator<Item = Value>| {
            fs::write(llmfleet.home.join(name), lines.map(|line| format!("{line}\n")).collect::<String>())
        };
        fs::create_dir_all(&llmfleet.home)?;
        let results = self.results(&mut rng)?;
        let (first, last) = (json!({"llmfleet_export": 1}), json!({"parcels": results.len()}));
        let parcels = results.iter().map(|result| json!({"result": result}));
        write("fleet.jsonl", &mut [first].into_iter().chain(parcels).chain([last]))?;

        let sums: Vec<_> = (0..self.items).map(|id| (id, rng.u64(..1 << 20), rng.u64(..1 << 20))).collect();
        let item = |&(id, one, other): &(usize, u64, u64)| {
            let (prompt, category) = (format!("What is {one} plus {other}?"), format!("kind-{}", id % 8));
            json!({"id": format!("q{id}"), "prompt": prompt, "check": "number", "answer": one + other, "category": category})
        };
        write("quiz.jsonl", &mut sums.iter().map(item))?;
        let response =
            |&(id, one, other): &_| json!({"id": format!("q{id}"), "response": reply(one + other)});
        write("responses.jsonl", &mut sums.iter().map(response))?;

        for key in (0..HOSTED).map(|number| format!("hosted-{number}")) {
            llmfleet.json(&format!("models add --url {} --model {key} --key {key}", endpoint.url()))?;
        }
        println!(
            "{}: {} speed results, and {} items for {HOSTED} variants",
            self.name,
            results.len(),
            self.items
        );
        for line in [
            "import fleet.jsonl",
            "load --variant hosted-* --concurrency 1,4 --requests 20 --prompt 64 --gen 16",
            "sweep --suite quiz.jsonl --variant hosted-* --yes",
            "score --suite quiz.jsonl --variant hosted-*",
        ] {
            let (mut command, started) = (llmfleet.command(line), Instant::now());
            // A mock needs no quiet host, and must not hold up a real sweep.
            command
                .env("LLMFLEET_HOST_LOCK", llmfleet.home.join("host-lock"))
                .env("LLMFLEET_WAIT_SECONDS", "0");
            json_of(command.arg("--json").current_dir(&llmfleet.home))?;
            println!("  {:6.2} s  {line}", started.elapsed().as_secs_f64());
        }
        Ok(())
    }

    fn results(&self, rng: &mut Rng) -> Result<Vec<WholeResult>> {
        let machines = (0..self.machines).map(machine).collect::<Result<Vec<_>>>()?;
        let variants = (0..self.models).flat_map(|model| QUANTS.map(|quant| variant(model, quant)));
        let (variants, mut results) = (variants.collect::<Result<Vec<_>>>()?, Vec::new());
        for night in 0..self.nights {
            let mut at =
                "2026-03-01T00:00:00Z".parse::<Timestamp>()? + SignedDuration::from_hours(48 * night);
            let sweep = SweepId::generate();
            for (machine, gbps) in &machines {
                for (variant, bytes) in &variants {
                    for scenario in PROMPTS
                        .into_iter()
                        .flat_map(|n_prompt| ANSWERS.map(|n_gen| Scenario { n_prompt, n_gen }))
                    {
                        at += SignedDuration::from_secs(5);
                        let round = round(sweep, machine, variant, *bytes, scenario);
                        let token_us =
                            *bytes as f64 / gbps / 700.0 * (1.0 + f64::from(scenario.n_prompt) / 5e4);
                        let samples =
                            (0..RUNS).map(|unit| sample(&round, unit, at, scenario, token_us, rng)).collect();
                        results.push(WholeResult {
                            round,
                            closed_at: at,
                            ending: Ending::Completed,
                            samples,
                            evidence: None,
                        });
                    }
                }
            }
        }
        Ok(results)
    }
}

/// With its bandwidth in GB/s.
fn machine(number: usize) -> Result<(Machine, f64)> {
    let (chip, gbps) = (format!("Card {number}"), 300.0 + 120.0 * number as f64);
    let gpu = json!({"name": chip, "vendor": "nvidia", "unified": false, "memory_bytes": 48_u64 << 30, "bandwidth_gbps": gbps});
    let hardware = json!({"chip": chip, "memory_bytes": 64_u64 << 30, "accelerators": [gpu]});
    let machine = json!({
        "id": MachineId::generate(), "name": format!("box-{number}"), "labels": [], "runtimes": [], "key_hosts": [],
        "hardware": hardware,
    });
    Ok((from_value(machine)?, gbps))
}

/// With the bytes of its weights.
fn variant(model: usize, (quant, tier, bytes_each): (&str, &str, f64)) -> Result<(Variant, u64)> {
    let id = format!("model-{model}");
    let variant = json!({
        "key": format!("{id}-{quant}"), "model_id": id, "family": id, "format": "gguf", "quant": quant.to_uppercase(),
        "tier": tier, "source": {"url": {"url": "https://example.org/weights"}},
    });
    Ok((from_value(variant)?, ((3 + model) as f64 * 1e9 * bytes_each) as u64))
}

fn round(sweep: SweepId, machine: &Machine, variant: &Variant, bytes: u64, scenario: Scenario) -> Round {
    let (machine, sha256) = (machine.stamp(), Sha256::of(&variant.key));
    let cell = Cell {
        variant_key: variant.key.as_str().into(),
        runtime: LLAMA_CPP.into(),
        settings: Settings::default(),
        placement: Placement::Profile(machine.profile.clone()),
        test: Test::Speed(scenario),
    };
    let stamp = Stamp {
        basis: Basis::on(None, LLAMA_CPP, sha256.to_string()),
        machine: Some(machine),
        engine: Some(EngineStamp { version: Some("9222".into()), context: 16_384, ..EngineStamp::default() }),
        sha256: Some(sha256),
    };
    Round { weight_bytes: Some(bytes), ..Round::new(sweep, cell, variant, stamp) }
}

fn sample(
    round: &Round,
    unit: u32,
    at: Timestamp,
    scenario: Scenario,
    token_us: f64,
    rng: &mut Rng,
) -> Sample {
    let pace = token_us * (0.99 + 0.02 * rng.f64());
    let mut now = pace * f64::from(scenario.n_prompt) / 30.0;
    let arrival = |_| {
        now += pace * (0.9 + 0.2 * rng.f64());
        now as u64
    };
    let chunk_us: Vec<_> = (0..scenario.n_gen).map(arrival).collect();
    let timing = Timing {
        prompt_tokens: Some(scenario.n_prompt),
        cached_tokens: Some(0),
        output_tokens: Some(scenario.n_gen),
        chunk_bytes: chunk_us.iter().map(|_| rng.u32(1..9)).collect(),
        first_answer_us: chunk_us.first().copied(),
        total_us: now as u64,
        chunk_us,
        ..Timing::default()
    };
    Sample {
        id: SampleId::generate(),
        round: round.id,
        unit,
        at,
        run: SpeedRun { timing, attempts: 1, ..SpeedRun::default() },
        memory: PeakMemory { host_bytes: Some(1 << 30), gpu_bytes: round.weight_bytes },
        conditions: Conditions::default(),
        traffic: None,
    }
}
