//! A file from the relay's disk to an agent's, hashed and synced, with both ends in this process on loopback.
//! `cargo bench -p llmfleet-blobs -- [MIB]`

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/transfer/fleet.rs"]
mod fleet;

use fleet::{Fleet, quiet, weights_of};
use llmfleet_common::Origin;
use std::fs::{self, File};
use std::io::Write;
use std::time::Instant;

const RUNS: usize = 5;

#[tokio::main]
async fn main() {
    let mebibytes: u64 = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1024);
    let (fleet, bytes) = (Fleet::start(""), mebibytes << 20);
    let path = fleet.folder.path().join("model.gguf");
    let mut file = File::create(&path).unwrap();
    let block: Vec<u8> =
        (0..1u32 << 18).flat_map(|word| word.wrapping_mul(0x9e37_79b9).to_le_bytes()).collect();
    (0..mebibytes).for_each(|_| file.write_all(&block).unwrap());
    file.sync_all().unwrap();
    let sha256 = fleet.library.sha256(&path, &quiet()).await.unwrap();
    let weights = weights_of("model.gguf", bytes, sha256, Origin::Local { path });
    llmfleet_blobs::upload(fleet.operator(), &weights, &fleet.library, &quiet()).await.unwrap();
    let weights = weights_of("model.gguf", bytes, weights.id, Origin::Local { path: "/elsewhere".into() });

    // An agent on QUIC gets a gRPC port that never answers, so that no fallback can pass for QUIC.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (name, grpc, quic) in
        [("QUIC", silent.local_addr().unwrap(), Some(fleet.quic)), ("gRPC", fleet.grpc, None)]
    {
        let mut speeds = Vec::new();
        for _ in 0..RUNS {
            let (agent, start) = (fleet.agent_at("agent", grpc, quic), Instant::now());
            agent.get(&weights, &quiet()).await.unwrap();
            speeds.push(bytes as f64 / 1e6 / start.elapsed().as_secs_f64());
            fs::remove_dir_all(agent.home.root()).unwrap();
        }
        speeds.sort_by(f64::total_cmp);
        let (median, least, most) = (speeds[RUNS / 2], speeds[0], speeds[RUNS - 1]);
        println!(
            "{name}: {median:.0} MB/s (median of {RUNS} runs of {mebibytes} MiB, {least:.0} to {most:.0})"
        );
    }
}
