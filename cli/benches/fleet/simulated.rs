//! An agent that measures nothing, and reports what a real one would: one delivery for each request, with a
//! time for every token.

use anyhow::{Context, Result};
use jiff::Timestamp;
use llmfleet_common::{
    Ending, EngineTimings, Job, JobOutcome, LeaseId, Machine, News, Report, Round, RoundId, RoundNews,
    Sample, SampleId, SpeedRun, Stamp, Test, Timing,
};
use llmfleet_proto::identity::{Dialer, Token};
use llmfleet_proto::wire::{self, from_agent::Message, to_agent, work_client::WorkClient};
use llmfleet_proto::{PROTOCOL, from_json, to_json};
use serde_json::{from_value, json};
use std::path::PathBuf;
use std::time::Duration;
use tokio_stream::wrappers::UnboundedReceiverStream;

pub(crate) async fn serve(number: usize, profile: usize, token: Token, membership: PathBuf) {
    if let Err(error) = attend(number, profile, &token, membership).await {
        eprintln!("agent {number}: {error:#}");
    }
}

async fn attend(number: usize, profile: usize, token: &Token, membership: PathBuf) -> Result<()> {
    let dialer = Dialer::join(&membership, token, &format!("node-{number}")).await?;
    let (id, run) = (dialer.membership().machine, dialer.start_run()?);
    let machine: Machine = from_value(json!({
        "id": id, "name": format!("node-{number}"), "labels": [], "key_hosts": [],
        "hardware": {
            "chip": format!("Simulated {profile}00"), "arch": "x86_64", "os": "Debian GNU/Linux 12 (bookworm), Linux 6.1.0",
            "cpu_cores": 16, "compute_threads": 16, "cpu_features": ["AVX", "AVX2", "AVX512"], "memory_bytes": 64_u64 << 30,
        },
        "runtimes": [{
            "name": "llama.cpp", "version": "9222", "origin": "pinned", "build": "conda-forge 9222 cpu", "download_bytes": 0,
            "formats": ["gguf"], "reads_split_files": true, "shortfalls": [],
        }],
    }))?;
    let (sender, outgoing) = tokio::sync::mpsc::unbounded_channel();
    let send = move |message| sender.send(wire::FromAgent { message: Some(message) }).is_ok();
    send(Message::Hello(wire::Hello {
        protocol: PROTOCOL,
        version: env!("CARGO_PKG_VERSION").into(),
        json: to_json(&machine),
        clock_unix_ms: Timestamp::now().as_millisecond(),
        run_count: run.count,
        run_nonce: run.nonce,
        ..wire::Hello::default()
    }));
    send(Message::Ready(wire::Ready {}));
    let beat = send.clone();
    tokio::spawn(async move {
        while beat(Message::Heartbeat(wire::Heartbeat::default())) {
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    });

    let mut client = WorkClient::new(dialer.channel());
    let mut incoming = client.attend(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
    while let Some(message) = incoming.message().await? {
        let Some(to_agent::Message::Grant(grant)) = message.message else { continue };
        let (lease, job): (LeaseId, Job) = (grant.lease.parse()?, from_json(&grant.json)?);
        for news in news_of(&job, &machine)? {
            let json = vec![to_json(&Report { lease, news: news() })];
            client.deliver(wire::Delivery { machine: machine.id.to_string(), sweep: None, json }).await?;
        }
        send(Message::Ready(wire::Ready {}));
    }
    Ok(())
}

type Later<'a> = Box<dyn FnOnce() -> News + Send + 'a>;

fn news_of<'a>(job: &'a Job, machine: &Machine) -> Result<Vec<Later<'a>>> {
    let engine = from_value(json!({
        "version": "9222", "build": "conda 9222 cpu_h0000000_0", "device": "CPU", "threads": 16, "context": 8960,
        "settings": {"batch": "512", "cache_ram": "0", "flash_attention": "false", "gpu_layers": "0", "kv_type": "f16", "slots": "1"},
        "cpu_features": ["SSE3", "SSSE3", "AVX", "AVX2", "F16C", "FMA", "AVX512"], "chat_template_sha256": job.basis.model, "shortfalls": [],
    }))?;
    let sha256 = job.subject.weights().context("no weights")?.id.clone();
    let stamp =
        Stamp { basis: job.basis.clone(), machine: Some(machine.stamp()), engine, sha256: Some(sha256) };
    let mut all: Vec<Later> = Vec::new();
    for orders in job.orders.chunk_by(|one, next| {
        one.test.scenario().unwrap_or_default().n_prompt == next.test.scenario().unwrap_or_default().n_prompt
    }) {
        let (rounds, runs): (Vec<_>, _) =
            (orders.iter().map(|order| (RoundId::generate(), order.test)).collect(), orders[0].runs);
        for unit in 0..runs {
            let (rounds, stamp) = (rounds.clone(), (unit == 0).then(|| stamp.clone()));
            let news = move |&(round, test): &(RoundId, Test)| RoundNews {
                round,
                opened: stamp.clone().map(|stamp| Box::new(opened(job, round, test, stamp))),
                sample: Some(Box::new(sample(round, test, unit))),
                ending: (unit + 1 == runs).then_some(Ending::Completed),
                evidence: None,
                spent_usd: None,
            };
            all.push(Box::new(move || News::Rounds(rounds.iter().map(news).collect())));
        }
    }
    all.push(Box::new(|| News::Ended(JobOutcome::Done)));
    Ok(all)
}

fn opened(job: &Job, id: RoundId, test: Test, stamp: Stamp) -> Round {
    let (cell, model) = (job.series.cell(test), (&job.subject.variant).into());
    Round {
        id,
        sweep: job.sweep,
        cell,
        model,
        stamp,
        opened_at: Timestamp::now(),
        load_ms: Some(900.0),
        weight_bytes: Some(4_000_000_000),
        imported: None,
        price: None,
    }
}

fn sample(round: RoundId, test: Test, unit: u32) -> Sample {
    let scenario = test.scenario().unwrap_or_default();
    let (prefill_us, mut random) =
        (u64::from(scenario.n_prompt) * fastrand::u64(495..505), fastrand::Rng::new());
    let mut at = prefill_us;
    let mut next_token = |_| {
        at += random.u64(18_000..22_000);
        at
    };
    let chunk_us: Vec<u64> = (0..scenario.n_gen).map(&mut next_token).collect();
    let timing = Timing {
        prompt_tokens: Some(scenario.n_prompt),
        cached_tokens: Some(0),
        output_tokens: Some(scenario.n_gen),
        chunk_bytes: (0..scenario.n_gen).map(|_| fastrand::u32(1..9)).collect(),
        chunk_totals: (1..=scenario.n_gen).collect(),
        first_answer_us: chunk_us.first().copied(),
        total_us: at,
        chunk_us,
        engine: Some(EngineTimings {
            prefill_tokens: Some(scenario.n_prompt),
            prefill_us: Some(prefill_us),
            ..EngineTimings::default()
        }),
        ..Timing::default()
    };
    Sample {
        id: SampleId::generate(),
        round,
        unit,
        at: Timestamp::now(),
        run: SpeedRun { timing, attempts: 1, ..SpeedRun::default() },
        memory: Default::default(),
        conditions: Default::default(),
        traffic: None,
    }
}
