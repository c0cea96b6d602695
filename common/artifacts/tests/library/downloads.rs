//! Transfers that break, resume, race and redirect.

use crate::server::Fault;
use crate::*;
use llmfleet_common::{Sha256, Weights};

/// Pinned, with no request on record.
async fn pinned_world() -> (World, Weights, Vec<u8>) {
    let bytes = model(100_000);
    let world = World::new(&[(FILE, &bytes)]).await;
    let weights = world.library().pin(&on_hub(None)).await.unwrap();
    world.server.take_seen();
    (world, weights, bytes)
}

fn leave_partial(world: &World, weights: &Weights, bytes: &[u8]) {
    world.write(&format!("home/weights/partial/{}", weights.id), bytes);
}

async fn assert_fetches(world: &World, bytes: &[u8]) {
    let local = world.pull(&on_hub(None)).await.unwrap();
    assert!(read(&local.files[0]) == bytes && local.files[0].ends_with(FILE));
    assert_eq!(local.sha256, Sha256::of(bytes));
}

#[tokio::test]
async fn a_download_reports_progress_lands_under_its_hash_and_happens_once() {
    let (world, weights, bytes) = pinned_world().await;
    let (sink, events) = recorder();
    world.library().fetch(&weights, &sink).await.unwrap();
    let total = bytes.len() as u64;
    assert_eq!(
        events.lock().unwrap().pop(),
        Some(Progress::transfer(format!("downloading {FILE}"), total, total))
    );
    assert!(read(world.path(&format!("home/weights/blobs/{}", weights.id))) == bytes);
    assert_fetches(&world, &bytes).await;
    assert!(world.library().holds(&on_hub(None)));
    assert_eq!(world.server.take_starts(), [0]);
}

#[tokio::test]
async fn drops_stalls_and_server_errors_are_resumed() {
    let (mut world, _, bytes) = pinned_world().await;
    world.environment.stall_timeout = Duration::from_secs(1);
    let drops = (0..8).map(|_| Fault::DropAfter(1000));
    world.server.content().faults.extend(drops.chain([Fault::Status(503), Fault::StallAfter(1000)]));
    assert_fetches(&world, &bytes).await;
    assert_eq!(world.server.take_starts().last(), Some(&9000));
}

#[tokio::test]
async fn a_large_file_comes_in_pieces_or_whole_where_ranges_are_ignored() {
    for (ignores_range, starts) in [(false, &[0, 1000, 41_000, 81_000][..]), (true, &[0, 1000])] {
        let (mut world, _, bytes) = pinned_world().await;
        world.environment.piece_bytes = 40_000;
        world.server.content().ignores_range = ignores_range;
        world.server.content().faults.push_back(Fault::DropAfter(1000));
        assert_fetches(&world, &bytes).await;
        assert_eq!(world.server.take_starts(), starts);
    }
}

#[tokio::test]
async fn retries_end_and_keep_what_arrived() {
    let (world, weights, bytes) = pinned_world().await;
    let outage = (0..50).map(|_| Fault::Status(502));
    world.server.content().faults.extend([Fault::DropAfter(1000)].into_iter().chain(outage));
    assert!(world.pull(&on_hub(None)).await.unwrap_err().is_transient());
    assert_eq!(world.server.take_seen().len(), 6);
    assert_eq!(world.library().missing_bytes(&weights), bytes.len() as u64 - 1000);
}

#[tokio::test]
async fn whatever_an_earlier_run_left_ends_in_the_right_file() {
    let whole = model(100_000);
    let cases: [(&[u8], bool, &[usize]); 5] = [
        (&whole[..5000], false, &[5000]),
        (&whole[..5000], true, &[5000]),
        (&whole, false, &[]),
        (&[0; 5000], false, &[5000, 0]),
        (&[0; 200_000], false, &[0]),
    ];
    for (left, ignores_range, requests) in cases {
        let (world, weights, bytes) = pinned_world().await;
        leave_partial(&world, &weights, left);
        world.server.content().ignores_range = ignores_range;
        assert_fetches(&world, &bytes).await;
        assert_eq!(world.server.take_starts(), requests);
    }
}

#[tokio::test]
async fn a_file_that_shrank_or_went_asks_for_a_new_pin() {
    let (world, weights, bytes) = pinned_world().await;
    leave_partial(&world, &weights, &bytes[..5000]);
    world.server.content().files.insert(FILE.into(), model(400));
    assert_says(&world.refusal(&on_hub(None)).await, &["has changed or gone", "pin it again"]);
    world.server.content().files.clear();
    assert_says(&world.refusal(&on_hub(None)).await, &["has changed or gone", "pin it again"]);
}

#[tokio::test]
async fn damage_in_transit_or_on_disk_is_never_served() {
    let (world, weights, bytes) = pinned_world().await;
    world.server.content().faults.push_back(Fault::FlipByte);
    assert_says(&world.refusal(&on_hub(None)).await, &[weights.id.as_str(), "discarded"]);
    assert_eq!((world.own_blobs(), world.library().missing_bytes(&weights)), (0, bytes.len() as u64));
    assert_fetches(&world, &bytes).await;
    world.write(&format!("home/weights/blobs/{}", weights.id), vec![0; bytes.len()]);
    assert_fetches(&world, &bytes).await;
}

#[tokio::test]
async fn a_small_file_is_checked_against_its_git_hash() {
    let world = World::new(&[("config.json", CONFIG), ("model.safetensors", b"1")]).await;
    world.library().pin(&built(REPO, None)).await.unwrap();
    world.server.content().faults.push_back(Fault::FlipByte);
    assert_says(&world.refusal(&built(REPO, None)).await, &["config.json", &server::git_sha1(CONFIG)]);
}

#[tokio::test]
async fn a_second_fetch_waits_and_takes_over_when_the_first_is_cancelled() {
    let (world, weights, bytes) = pinned_world().await;
    world.server.content().faults.push_back(Fault::StallAfter(7000));
    let start = |sink: ProgressSink| {
        let (library, weights) = (world.library(), weights.clone());
        tokio::spawn(async move { library.fetch(&weights, &sink).await })
    };
    let until = async |condition: &dyn Fn() -> bool| {
        for _ in 0..3000 {
            if condition() {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        panic!("waited in vain");
    };
    let first = start(recorder().0);
    until(&|| world.library().missing_bytes(&weights) == bytes.len() as u64 - 7000).await;
    let (sink, events) = recorder();
    let (second, third) = (start(sink), start(recorder().0));
    until(&|| events.lock().unwrap().iter().any(|event| event.activity.starts_with("waiting"))).await;
    first.abort();
    assert_eq!(second.await.unwrap().unwrap(), third.await.unwrap().unwrap());
    assert_fetches(&world, &bytes).await;
    assert_eq!(world.server.take_starts(), [0, 7000]);
}

#[tokio::test]
async fn the_token_follows_a_redirect_within_the_hub_and_none_beyond() {
    let bytes = model(400);
    let (mut world, store) = (World::new(&[(FILE, &bytes)]).await, Server::start(&[(FILE, &bytes)]).await);
    world.environment.token_file = Some(world.write("token", "right\n"));
    world.server.content().gate_token = Some("right");
    world.server.content().redirect = Some(String::new());
    world.library().pin(&on_hub(None)).await.unwrap();

    world.server.content().redirect = Some(store.url.clone());
    assert_fetches(&world, &bytes).await;
    world.pull(&variant(Source::Url { url: format!("{}/files/{FILE}", store.url) })).await.unwrap();
    let seen = store.take_seen();
    assert!(seen.len() > 1 && seen.iter().all(|request| request.authorization.is_none()), "{seen:?}");
}

#[tokio::test]
async fn too_little_room_is_found_before_any_request() {
    let (world, mut weights, _) = pinned_world().await;
    weights.files[0].bytes = 1 << 60;
    let error = world.library().fetch(&weights, &recorder().0).await.unwrap_err();
    assert_says(&error.to_string(), &["home/weights has", "free some space"]);
    assert!(world.server.take_seen().is_empty());
}

#[tokio::test]
async fn a_url_without_a_hash_is_held_to_the_version_that_was_pinned() {
    let other = TinyGguf::default().with_tensor_bytes(400).with_integer("general.file_type", 1).bytes();
    let world = World::new(&[(FILE, &model(400))]).await;
    let variant = variant(Source::Url { url: format!("{}/files/{FILE}?signature=secret", world.server.url) });
    let first = world.library().pin(&variant).await.unwrap();
    world.server.content().files.insert(FILE.into(), other.clone());
    let message = world.refusal(&variant).await;
    assert!(message.contains("has changed") && !message.contains("secret"), "{message}");

    assert_ne!(world.library().pin_again(&variant).await.unwrap().id, first.id);
    assert_eq!(world.pull(&variant).await.unwrap().sha256, Sha256::of(other));
    world.server.take_seen();
    assert!(world.pull(&variant).await.unwrap().files[0].ends_with(FILE));
    assert!(world.library().holds(&variant) && world.server.take_seen().is_empty());
}

#[tokio::test]
async fn a_url_of_one_shard_brings_all_and_their_manifest_is_enforced() {
    let world =
        World::new(&[("m-00001-of-00002.gguf", &shard(0)), ("m-00002-of-00002.gguf", &shard(1))]).await;
    let mut variant =
        variant(Source::Url { url: format!("{}/files/m-00001-of-00002.gguf", world.server.url) });
    variant.sha256 = Some(Sha256::of("another manifest"));
    assert_says(&world.refusal(&variant).await, &["the registry demands"]);
    variant.sha256 = None;
    assert_eq!(read(&world.pull(&variant).await.unwrap().files[1]), shard(1));
}

#[tokio::test]
async fn an_ollama_tag_comes_from_its_registry() {
    let world = World::new(&[("tiny", &model(400))]).await;
    let local = world.pull(&variant(Source::Ollama { tag: "tiny:1b".into() })).await.unwrap();
    assert!(local.files[0].ends_with("tiny-1b.gguf") && read(&local.files[0]) == model(400));
    assert!(!world.path("ollama").exists());
    let listed = world.pull(&variant(Source::Ollama { tag: "tiny:list".into() })).await.unwrap();
    assert_eq!(listed.sha256, local.sha256);
}
