//! Against a server that we did not write.

use super::*;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

#[tokio::test]
#[ignore = "builds and runs ../shared/tools/refserver, and needs a quiet machine"]
async fn the_reference_server_is_measured_within_its_tolerances() {
    for tokens_per_chunk in ["1", "4"] {
        let mut server = tokio::process::Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../../shared/tools/refserver/run"
        ))
        .args(["--prefill-tps", "2000", "--itl-ms", "10", "--tokens-per-chunk", tokens_per_chunk])
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .expect("the reference server starts");
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();

        let matrix = [scenario(256, 64), scenario(256, 128), scenario(1024, 128), scenario(4096, 128)];
        let sweep = Sweep::run(target(url.clone(), Dialect::OpenAi), &matrix, 3).await;
        for scenario in matrix {
            let summary = sweep.summary(scenario);
            let (decode, prefill) = (median(summary.tg_tps).unwrap(), median(summary.pp_tps).unwrap());
            println!("{scenario}, {tokens_per_chunk} a chunk: decode {decode:.2}, prefill {prefill:.0}");
            assert!((decode / 100.0 - 1.0).abs() < 0.02 && (prefill / 2000.0 - 1.0).abs() < 0.05);
            assert_eq!(
                (median(summary.prompt_tokens), summary.marks),
                (Some(scenario.n_prompt.into()), vec![])
            );
        }
        assert_eq!(truth(&url).await["cached_tokens"], 0);
    }
}

async fn truth(url: &str) -> serde_json::Value {
    let address = url.trim_start_matches("http://").trim_end_matches("/v1");
    let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
    socket.write_all(b"GET /truth HTTP/1.1\r\n\r\n").await.unwrap();
    socket.shutdown().await.unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).await.unwrap();
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}
