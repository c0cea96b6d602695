//! One build for the whole fleet.

use crate::fleet::quiet;
use crate::*;
use llmfleet_common::Weights;
use std::sync::atomic::{AtomicU8, Ordering};

fn recipe(hub: &Hub) -> Weights {
    Weights {
        id: Sha256::of("as Q8_0"),
        build: Some("Q8_0".into()),
        ..hub.publish("model.safetensors", b"tensors")
    }
}

/// Each build gives other bytes, as those of two machines may.
async fn build(agent: &Agent, weights: &Weights, builds: &AtomicU8) -> LocalWeights {
    agent.lease(weights);
    let build = || async {
        agent.library.fetch(weights, &quiet()).await?;
        let product = content(builds.fetch_add(1, Ordering::Relaxed), 2 * MIB);
        let path = write(agent.home.weights().join("built/abc/Q8_0.gguf"), &product);
        let (sha256, facts) = (Sha256::of(product), weights.facts.clone());
        Ok::<_, llmfleet_artifacts::Error>(LocalWeights { files: vec![path], sha256, facts })
    };
    agent.supplier.prepare(weights, &quiet(), build).await.unwrap()
}

#[tokio::test]
async fn one_machine_builds_and_all_run_its_bytes() {
    let (hub, mut fleet) = world().await;
    let (weights, builds) = (recipe(&hub), AtomicU8::new(0));
    let agents = ["a", "b", "c"].map(|name| fleet.agent(name));
    for local in futures::future::join_all(agents.iter().map(|agent| build(agent, &weights, &builds))).await {
        assert_is(&local, &content(0, 2 * MIB));
    }
    assert_eq!((builds.into_inner(), hub.requests()), (1, 1));

    // The old agents do not know the new relay's ports.
    fleet.serve();
    fleet.roster.lock().unwrap().jobs.clear();
    for agent in agents.iter().chain([&fleet.agent("later")]) {
        assert_is(&agent.get(&weights, &quiet()).await.unwrap(), &content(0, 2 * MIB));
    }
}

#[tokio::test]
async fn another_machine_takes_over_from_a_builder_that_dies() {
    let (hub, fleet) = world().await;
    let (weights, builds) = (recipe(&hub), AtomicU8::new(0));
    let (dying, heir) = (fleet.agent("dying"), fleet.agent_at("controller", fleet.grpc, None));
    let (began, has_begun) = tokio::sync::oneshot::channel();
    dying.lease(&weights);
    let job = weights.clone();
    let builder = tokio::spawn(async move {
        let hang = || async {
            began.send(()).unwrap();
            std::future::pending::<Result<_, String>>().await
        };
        dying.supplier.prepare(&job, &quiet(), hang).await
    });
    has_begun.await.unwrap();
    let kill = async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        assert_eq!(builds.load(Ordering::Relaxed), 0);
        builder.abort();
    };
    let local = tokio::join!(build(&heir, &weights, &builds), kill).0;
    assert_is(&fleet.agent("a").get(&weights, &quiet()).await.unwrap(), &content(0, 2 * MIB));
    assert!(!stored(&heir.home, "blobs", &local.sha256).exists(), "a build in the relay's home was copied");
}
