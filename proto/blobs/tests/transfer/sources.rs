//! Where the relay gets a file, and what the cache keeps.

use crate::fleet::{quiet, weights_of};
use crate::*;
use llmfleet_artifacts::{Environment, Library};
use llmfleet_blobs::upload;
use llmfleet_common::{Origin, Weights};

fn local(path: PathBuf, content: &[u8]) -> Weights {
    weights_of("m.gguf", content.len() as u64, Sha256::of(content), Origin::Local { path })
}

#[tokio::test]
async fn three_agents_at_once_cause_one_download_and_see_its_progress() {
    let ((hub, fleet), model) = (world().await, content(1, 3 * MIB));
    let mut weights = hub.publish("m.gguf", &model);
    let mut unhashed = hub.publish("config.json", b"{}").files.remove(0);
    unhashed.sha256 = None;
    weights.files.push(unhashed);
    let agents = [
        fleet.agent("a"),
        fleet.agent_at("b", fleet.grpc, None),
        fleet.agent_at("controller", fleet.grpc, None),
    ];
    let (progress, downloaded) = watch_for("downloading", || ());
    for local in futures::future::join_all(agents.iter().map(|agent| agent.get(&weights, &progress))).await {
        let files: Vec<_> = local.unwrap().files.iter().map(|path| fs::read(path).unwrap()).collect();
        assert!(files == [&model[..], b"{}"]);
    }
    assert_eq!(hub.requests(), 2);
    assert!(!downloaded.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_file_comes_from_the_machine_that_has_it_and_not_from_one_with_a_damaged_copy() {
    let ((hub, fleet), model) = (world().await, content(2, 2 * MIB));
    let origin = Origin::Local { path: "/elsewhere/m.gguf".into() };
    let weights = weights_of("m.gguf", model.len() as u64, Sha256::of(&model), origin);
    for (name, content) in [("damaged", content(3, model.len())), ("sound", model.clone())] {
        let peer = fleet.agent(name);
        write(peer.home.root().join(format!("ollama/blobs/sha256-{}", weights.id)), content);
        tokio::spawn(async move { peer.supplier.run().await });
    }
    assert_is(&fleet.agent("a").get(&weights, &quiet()).await.unwrap(), &model);

    // By now the machines stand by, so the hub is not needed for a file that one of them has.
    let published = hub.publish("other.gguf", b"other");
    write(stored(&fleet.home("sound"), "blobs", &published.id), "other");
    assert_is(&fleet.agent("b").get(&published, &quiet()).await.unwrap(), b"other");
    assert_eq!(hub.requests(), 0);
}

#[tokio::test]
async fn the_relay_opens_no_path_of_the_operators() {
    let (_, fleet) = world().await;
    let (path, agent) = (write(fleet.folder.path().join("m.gguf"), "private"), fleet.agent("a"));
    agent.lease(&local(path, b"private"));
    let elsewhere = local("/elsewhere".into(), b"private");
    let error = agent.supplier.prepare(&elsewhere, &quiet(), || async { Err("") }).await.unwrap_err();
    assert!(
        error.to_string().starts_with("neither the controller nor a connected machine has m.gguf"),
        "{error}"
    );
}

#[tokio::test]
async fn an_upload_is_copied_once_from_another_home_and_linked_in_the_same() {
    let (_, fleet) = world().await;
    let blobs = fleet.home("controller").weights().join("blobs");
    let laptop = Library::with_environment(&fleet.home("laptop"), Environment::default());
    for (seed, library, copies) in [(1, &fleet.library, 0), (2, &laptop, 1)] {
        let model = content(seed, 2 * MIB);
        let weights = local(write(fleet.folder.path().join(format!("{seed}.gguf")), &model), &model);
        upload(fleet.operator(), &weights, library, &quiet()).await.unwrap();
        let (progress, sent) = watch_for("sending", || ());
        upload(fleet.operator(), &weights, library, &progress).await.unwrap();
        assert_eq!((count(&blobs), sent.lock().unwrap().len()), (copies, 0));
        assert_is(
            &fleet.agent("a").get(&local("/elsewhere".into(), &model), &quiet()).await.unwrap(),
            &model,
        );
    }
}

#[tokio::test]
async fn eviction_takes_the_least_recently_used_of_our_own_files_that_nobody_holds() {
    let (hub, fleet) = world().await;
    let (home, library) = (fleet.home("controller"), fleet.library.clone().with_limit(Some(4 * MIB as u64)));
    let models: Vec<_> =
        (0..5).map(|seed| hub.publish(&format!("{seed}.gguf"), &content(seed, MIB))).collect();
    let users = write(fleet.folder.path().join("own.gguf"), content(9, 9 * MIB));
    upload(fleet.operator(), &local(users.clone(), &content(9, 9 * MIB)), &library, &quiet()).await.unwrap();
    let stray = write(home.weights().join("blobs/notes.txt"), "mine");
    write(home.weights().join("built/abc/lock"), "");
    let built = write(home.weights().join("built/abc/F16.gguf"), content(8, MIB));

    let held = library.hold(&models[0].files).await.unwrap();
    for index in [0, 1, 2, 3, 1, 4] {
        library.fetch(&models[index], &quiet()).await.unwrap();
    }
    let kept = || models.iter().map(|model| stored(&home, "blobs", &model.id).exists()).collect::<Vec<_>>();
    assert_eq!((kept(), built.exists()), (vec![true, true, false, true, true], false));
    library.clone().with_limit(Some(0)).make_room(0).await.unwrap();
    assert_eq!(kept(), [true, false, false, false, false]);
    drop(held);
    library.with_limit(Some(0)).make_room(0).await.unwrap();
    assert_eq!((kept(), users.exists(), stray.exists()), (vec![false; 5], true, true));
}
