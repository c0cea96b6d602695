//! Three agents with no way to the internet, each in a network namespace of its own, through a night on
//! which everything breaks. The runtime, the weights and the hub are real.

use crate::faults::{Network, ip};
use crate::real::online;
use crate::rig::{Fleet, Running, column, wait_for, words};
use crate::support::Sandbox;
use axum::body::Body;
use axum::extract::Request;
use futures::TryStreamExt;
use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const MATRIX: &str = "--variant smollm2-135m-q8_0,smollm2-135m-q4_k_m --runtime llama.cpp --prompt 64 --gen 48 --runs 4 --each-machine";
const SAFETENSORS_BYTES: u64 = 269_060_552;

type Served = Arc<Mutex<BTreeMap<String, u64>>>;

/// Stands before the real hub, and counts the bytes that it serves of each path.
fn counting_hub(runtime: &tokio::runtime::Runtime) -> (String, Served) {
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let (served, client) = (Served::default(), reqwest::Client::new());
    let counts = served.clone();
    let forward = async move |request: Request| {
        let path = request.uri().path().to_owned();
        let mut headers = request.headers().clone();
        headers.remove("host");
        let answer = client
            .request(request.method().clone(), format!("{hub}{}", request.uri()))
            .headers(headers)
            .send()
            .await
            .unwrap();
        let (status, headers) = (answer.status(), answer.headers().clone());
        let count = move |bytes: &axum::body::Bytes| {
            *counts.lock().unwrap().entry(path.clone()).or_default() += bytes.len() as u64
        };
        (status, headers, Body::from_stream(answer.bytes_stream().inspect_ok(count)))
    };
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
    (url, served)
}

#[test]
#[ignore = "needs root and iproute2, and downloads a model and two runtimes"]
fn a_fleet_survives_kills_a_partition_and_blocked_udp() {
    let (network, runtime) = (Network::new(77), tokio::runtime::Runtime::new().unwrap());
    let (hub, served) = counting_hub(&runtime);
    let mut fleet = Fleet::stopped(Sandbox::new());
    fleet.address = network.own_address();
    let on_controller = |home: &Sandbox, line: &str| {
        let mut command = online(home, &words(line));
        command.env("HF_ENDPOINT", &hub);
        command
    };
    fleet.start_controller_with(on_controller, "");

    let homes = [Sandbox::new(), Sandbox::new(), Sandbox::new()];
    let (token, host_lock) = (fleet.token("--uses 3"), fleet.home.path("host.lock"));
    let start_agent = |host: usize| {
        let inner = homes[host].command(&words(&format!("agent --join {token} --name host-{host}")));
        let mut command = network.inside(host, &inner);
        command.env("LLMFLEET_HOST_LOCK", &host_lock);
        Running::start(command)
    };
    ip(&format!("-n {} rule add ipproto udp blackhole", network.name(0)));
    let mut agents = [0, 1, 2].map(|host| Some(start_agent(host)));
    (0..3).for_each(|host| fleet.wait_until(&format!("host-{host}"), &["idle"]));
    Running::start(on_controller(&fleet.home, &format!("sweep {MATRIX} --detach"))).finish().expect(0);

    let measuring = |hosts: &[usize]| {
        wait_for("a run", || {
            let details = column(&fleet.home.rows("fleet list"), "detail");
            hosts.iter().copied().find(|&host| details[host].contains(", run "))
        })
    };
    let host = measuring(&[0, 1, 2]);
    let (server, _) =
        network.processes(host).into_iter().find(|(_, program)| program == "llama-server").unwrap();
    assert!(Command::new("kill").args(["-9", &server]).status().unwrap().success());
    wait_for("the crash", || {
        column(&fleet.home.rows("sweep logs"), "outcome")
            .iter()
            .any(|job| job.contains("crashed"))
            .then_some(())
    });

    let host = measuring(&[0, 1, 2]);
    agents[host] = None;
    wait_for("its runtime's end", || network.processes(host).is_empty().then_some(()));
    agents[host] = Some(start_agent(host));

    let cut_off = measuring(&[(host + 1) % 3, (host + 2) % 3]);
    ip(&format!("link set {} down", network.name(cut_off)));
    std::thread::sleep(Duration::from_secs(2));
    fleet.start_controller_with(on_controller, "");
    // Longer than a lease.
    std::thread::sleep(Duration::from_secs(65));
    let reasons = column(&fleet.home.rows(&format!("coverage {MATRIX}")), "reason");
    assert!(
        reasons.iter().any(|reason| reason.contains(&format!("host-{cut_off} is offline"))),
        "{reasons:?}"
    );
    ip(&format!("link set {} up", network.name(cut_off)));

    let rows = fleet.home.start("sweep show --follow --json").finish().expect(0).json();
    fleet.home.ok(&format!("coverage {MATRIX} --strict"));
    assert_eq!(fleet.home.units(), vec![["0", "1", "2", "3"]; 6]);
    let hashes = column(&rows, "sha256");
    assert!(hashes.chunks(3).all(|same| same.iter().all(|hash| *hash == same[0])), "{hashes:?}");
    let served = served.lock().unwrap().clone();
    assert_eq!(
        served.iter().find(|(path, _)| path.ends_with("/model.safetensors")).map(|(_, bytes)| *bytes),
        Some(SAFETENSORS_BYTES)
    );
    let datagrams = [0, 1, 2].map(|host| network.datagrams_received(host));
    assert!(datagrams[0] == 0 && datagrams[1..].iter().all(|&count| count > 1000), "{datagrams:?}");
    drop(agents);
    wait_for("every process's end", || (0..3).all(|host| network.processes(host).is_empty()).then_some(()));
}
