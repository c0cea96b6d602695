//! Sweep after sweep under random kills, partitions and full disks. `LLMFLEET_SOAK_SECONDS` says how long.

use crate::examining::{stored_answers, write_sums};
use crate::faults::{Disk, Network, ip};
use crate::rig::{Fleet, Running, column, words};
use crate::support::Sandbox;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const VARIANTS: [&str; 3] = ["slow-a", "slow-b", "slow-c"];
const ITEMS: usize = 40;
const PLAN: &str =
    "runtimes: [llama.cpp]\nspeed: {prompt: [64], gen: [48], runs: 4, max_runs: 4}\nsuites: [sums.jsonl]\n";
/// A job that crashes three times fails for good, by design.
const MOST_KILLS_A_SWEEP: usize = 2;

/// Megabytes of its own memory, and open files.
fn footprint(process: &Running) -> (u64, usize) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let kilobytes =
        status.lines().find_map(|line| words(line.strip_prefix("RssAnon:")?)[0].parse::<u64>().ok());
    (kilobytes.unwrap() >> 10, std::fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().count())
}

#[test]
#[ignore = "needs root and iproute2"]
fn nothing_is_lost_or_stored_twice_and_nothing_grows() {
    let seconds = std::env::var("LLMFLEET_SOAK_SECONDS").map_or(20, |seconds| seconds.parse().unwrap());
    let (network, mut random) = (Network::new(78), fastrand::Rng::with_seed(seconds));
    let mut fleet = Fleet::stopped(Sandbox::with_models(&VARIANTS));
    let disk = Disk::under(fleet.home.path("home/controller"));
    write_sums(&fleet.home, ITEMS as u32, 16);
    fleet.home.write("plan.yaml", PLAN);
    fleet.address = network.own_address();
    fleet.start_controller("");
    let (homes, token) = ([(); 3].map(|()| Sandbox::with_mock_runtime()), fleet.token("--uses 3"));
    let start = |host: usize| {
        let line = format!("agent --join {token} --name host-{host}");
        Some(Running::start(network.inside(host, &homes[host].command(&words(&line)))))
    };
    let mut agents = [0, 1, 2].map(start);
    (0..3).for_each(|host| fleet.wait_until(&format!("host-{host}"), &["idle"]));

    let (began, mut faults, mut footprints) = (Instant::now(), BTreeMap::<&str, u32>::new(), Vec::new());
    let mut sweeps = 0;
    while began.elapsed().as_secs() < seconds {
        // The controller and the first agent live through the second half, so that a leak would show.
        let is_late = began.elapsed().as_secs() * 2 > seconds;
        fleet.home.ok("sweep plan.yaml --rerun --detach");
        let mut kills = 0;
        for _ in 0..3 {
            std::thread::sleep(Duration::from_millis(random.u64(..3000)));
            let (host, pause) = (random.usize(..3), Duration::from_millis(random.u64(500..6000)));
            let fault = match random.u8(..4) {
                0 if host > 0 && kills < MOST_KILLS_A_SWEEP => {
                    (agents[host], kills) = (None, kills + 1);
                    agents[host] = start(host);
                    "an agent killed"
                }
                1 if !is_late => {
                    fleet.start_controller("");
                    "the controller killed"
                }
                2 => {
                    disk.fill();
                    std::thread::sleep(pause);
                    disk.free();
                    "a full disk"
                }
                _ => {
                    ip(&format!("link set {} down", network.name(host)));
                    // Now and then for longer than a lease lasts.
                    std::thread::sleep(if is_late && random.u8(..12) == 0 { pause * 20 } else { pause });
                    ip(&format!("link set {} up", network.name(host)));
                    "a partition"
                }
            };
            *faults.entry(fault).or_default() += 1;
        }
        let rows = fleet.home.rows("sweep show --follow");
        sweeps += 1;
        let counts = column(&rows, "runs").into_iter().take(3).chain(column(&rows, "n").into_iter().skip(3));
        assert_eq!(counts.collect::<Vec<_>>(), ["4", "4", "4", "40", "40", "40"], "{rows}");
        assert_eq!(stored_answers(&fleet.home), sweeps * VARIANTS.len() * ITEMS);
        let lasting = [fleet.controller.as_ref(), agents[0].as_ref()];
        footprints.extend(is_late.then(|| lasting.map(|process| footprint(process.unwrap()))));
        println!("{:.0?}: sweep {sweeps}, {faults:?}, {:?}", began.elapsed(), footprints.last());
    }
    assert!(fleet.home.units().iter().all(|units| *units == ["0", "1", "2", "3"]));
    for (first, last) in footprints.first().into_iter().flatten().zip(footprints.last().into_iter().flatten())
    {
        assert!(last.0 <= first.0 + first.0 / 2 + 16 && last.1 <= first.1 + 8, "from {first:?} to {last:?}");
    }
}
