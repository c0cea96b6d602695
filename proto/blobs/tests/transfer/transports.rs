//! Resuming, falling back, and what is refused.

use crate::fleet::quiet;
use crate::network::{tcp_link, udp_link};
use crate::*;
use llmfleet_blobs::PrepareError;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering;

#[tokio::test]
async fn quic_alone_resumes_from_what_is_there() {
    let ((hub, fleet), model) = (world().await, content(1, 3 * MIB));
    let (weights, (dead_grpc, _link)) = (hub.publish("m.gguf", &model), tcp_link(None).await);
    let agent = fleet.agent_at("a", dead_grpc, Some(fleet.quic));
    write(stored(&agent.home, "partial", &weights.id), &model[..MIB + 7]);
    let (progress, received) = watch_for("receiving", || ());
    assert_is(&agent.get(&weights, &progress).await.unwrap(), &model);
    assert_eq!(received.lock().unwrap()[0], MIB as u64 + 7);
}

#[tokio::test]
async fn blocked_udp_falls_back_and_is_not_tried_again() {
    let (hub, fleet) = world().await;
    let (blocked, datagrams) = udp_link(fleet.quic, 0).await;
    let agent = fleet.agent_at("a", fleet.grpc, Some(blocked));
    assert_is(&agent.get(&hub.publish("1.gguf", b"one"), &quiet()).await.unwrap(), b"one");
    assert!(datagrams.load(Ordering::Relaxed) > 0);
    let start = std::time::Instant::now();
    // The first connection may still be saying goodbye.
    while datagrams.swap(0, Ordering::Relaxed) > 0 && start.elapsed().as_secs() < 30 {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    assert_is(&agent.get(&hub.publish("2.gguf", b"two"), &quiet()).await.unwrap(), b"two");
    assert_eq!(datagrams.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn udp_that_stops_midway_is_finished_over_grpc() {
    let ((hub, fleet), model) = (world().await, content(2, 6 * MIB));
    let agent = fleet.agent_at("a", fleet.grpc, Some(udp_link(fleet.quic, 3 * MIB).await.0));
    let (progress, received) = watch_for("receiving", || ());
    assert_is(&agent.get(&hub.publish("m.gguf", &model), &progress).await.unwrap(), &model);
    assert!(received.lock().unwrap().is_sorted(), "it started over");
}

#[tokio::test]
async fn damaged_bytes_are_discarded_and_fetched_again() {
    let ((hub, fleet), model) = (world().await, content(3, 2 * MIB));
    let (weights, agent) = (hub.publish("m.gguf", &model), fleet.agent("a"));
    let blob = stored(&fleet.home("controller"), "blobs", &weights.id);
    let damage =
        move || fs::File::options().write(true).open(&blob).unwrap().write_all_at(b"rot", 9).unwrap();
    assert_is(&agent.get(&weights, &watch_for("receiving", damage).0).await.unwrap(), &model);
    assert_eq!(hub.requests(), 2);
}

#[tokio::test]
async fn a_restart_of_the_controller_is_outwaited_and_held_weights_need_none() {
    let ((hub, mut fleet), model) = (world().await, content(4, 24 * MIB));
    let (weights, (grpc, link)) = (hub.publish("m.gguf", &model), tcp_link(Some(fleet.grpc)).await);
    let agent = fleet.agent_at("a", grpc, None);
    let partial = stored(&agent.home, "partial", &weights.id);
    let restart = async {
        while fs::metadata(&partial).map_or(true, |partial| partial.len() == 0) {
            tokio::task::yield_now().await;
        }
        link.send_replace(None);
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        fleet.serve();
        link.send_replace(Some(fleet.grpc));
    };
    let (progress, waits) = watch_for("waiting for the controller", || ());
    assert_is(&tokio::join!(agent.get(&weights, &progress), restart).0.unwrap(), &model);
    assert_eq!((hub.requests(), waits.lock().unwrap().is_empty()), (1, false));
    link.send_replace(None);
    assert_is(&agent.get(&weights, &quiet()).await.unwrap(), &model);
}

#[tokio::test]
async fn revocation_ends_a_running_transfer() {
    let ((hub, fleet), model) = (world().await, content(5, 24 * MIB));
    let (weights, agent) = (hub.publish("m.gguf", &model), fleet.agent("a"));
    let revoked = agent.revoked.clone();
    let outcome = agent.get(&weights, &watch_for("receiving", move || revoked.cancel()).0).await;
    let Err(PrepareError::Transfer(error)) = outcome else { panic!("{outcome:?}") };
    assert_eq!(error.to_string(), "the controller passes files only to machines of its fleet");
    assert!(!error.is_transient());
    assert_eq!(count(agent.home.weights().join("blobs")), 0);
}

#[tokio::test]
async fn a_file_outside_the_job_is_refused_even_if_the_relay_has_it() {
    let (hub, fleet) = world().await;
    let (own, other) = (hub.publish("own.gguf", b"own"), hub.publish("other.gguf", b"other"));
    fleet.agent("first").get(&other, &quiet()).await.unwrap();
    for agent in [fleet.agent("a"), fleet.agent_at("b", fleet.grpc, None)] {
        agent.lease(&own);
        let outcome = agent.supplier.prepare(&other, &quiet(), || async { Err("") }).await;
        let Err(PrepareError::Transfer(error)) = outcome else { panic!("{outcome:?}") };
        assert_eq!(error.to_string(), "the controller passes on only the files of this machine's job");
        assert!(!error.is_transient());
    }
}
