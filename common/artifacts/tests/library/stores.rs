//! Files that are already on the machine.

use crate::server::{COMMIT, git_sha1, ollama_manifest};
use crate::*;
use llmfleet_common::Sha256;
use std::fs;

const CACHED: &str = "cache/models--maker--model";

/// As the hub's client lays a file out. Returns the blob.
fn cache(world: &World, name: &str, hash: &str, bytes: &[u8]) -> PathBuf {
    world.write(&format!("{CACHED}/refs/main"), COMMIT);
    let snapshot = world.path(&format!("{CACHED}/snapshots/{COMMIT}"));
    fs::create_dir_all(&snapshot).unwrap();
    std::os::unix::fs::symlink(format!("../../blobs/{hash}"), snapshot.join(name)).unwrap();
    real(world.write(&format!("{CACHED}/blobs/{hash}"), bytes))
}

fn store_blob(world: &World, bytes: &[u8]) -> PathBuf {
    real(world.write(&format!("ollama/blobs/sha256-{}", Sha256::of(bytes)), bytes))
}

fn real(path: impl AsRef<Path>) -> PathBuf {
    fs::canonicalize(path).unwrap()
}

#[tokio::test]
async fn the_hub_cache_is_used_in_place_and_gives_the_same_pin_offline() {
    let mut world =
        World::new(&[("config.json", CONFIG), ("model.safetensors", b"1234"), ("vocab.json", b"{}")]).await;
    let variant = built(REPO, None);
    let config = cache(&world, "config.json", &git_sha1(CONFIG), CONFIG);
    assert!(!world.library().holds(&variant));
    let tensors = cache(&world, "model.safetensors", Sha256::of("1234").as_str(), b"1234");
    assert!(!world.library().holds(&variant));
    let vocabulary = cache(&world, "vocab.json", &git_sha1(b"{}"), b"{}");
    assert!(world.library().holds(&variant));

    let local = world.pull(&variant).await.unwrap();
    assert_eq!(local.files.iter().map(real).collect::<Vec<_>>(), [config, tensors, vocabulary]);
    assert_eq!((world.own_blobs(), world.server.take_ranges().len()), (0, 0));

    let online = world.library().pinned(&variant);
    let _port = world.go_offline();
    assert!(matches!(world.library().pin_again(&variant).await, Err(Error::Unreachable { .. })));
    assert_eq!(world.library().pinned(&variant), online);
    fs::remove_dir_all(world.path("home")).unwrap();
    assert_eq!(world.pull(&variant).await.unwrap(), local);
    assert_eq!(world.library().pinned(&variant), online);
}

#[tokio::test]
async fn a_damaged_file_in_the_hub_cache_is_left_alone_and_not_used() {
    let (sound, damaged) = (model(400), vec![0; model(400).len()]);
    let world = World::new(&[(FILE, &sound)]).await;
    let blob = cache(&world, FILE, Sha256::of(&sound).as_str(), &damaged);
    assert_eq!(read(&world.pull(&on_hub(None)).await.unwrap().files[0]), sound);
    assert_eq!(read(blob), damaged);
}

#[tokio::test]
async fn a_file_that_leaves_the_hub_cache_is_downloaded() {
    let world = World::new(&[(FILE, &model(400))]).await;
    let blob = cache(&world, FILE, Sha256::of(model(400)).as_str(), &model(400));
    world.pull(&on_hub(None)).await.unwrap();
    fs::remove_file(blob).unwrap();
    assert!(!world.library().holds(&on_hub(None)));
    assert_eq!(read(&world.pull(&on_hub(None)).await.unwrap().files[0]), model(400));
}

#[tokio::test]
async fn ollamas_store_comes_first_in_both_of_its_layouts() {
    let world = World::new(&[("tiny", &model(1200))]).await;
    let variant = variant(Source::Ollama { tag: "Tiny:1B".into() });
    let manifest = |bytes| ollama_manifest(&model(bytes)).to_string();
    world.write("ollama/manifests/registry.ollama.ai/library/tiny/1b", manifest(400));
    assert!(!world.library().holds(&variant));
    let old = store_blob(&world, &model(400));
    assert!(world.library().holds(&variant));
    assert_eq!(real(&world.pull(&variant).await.unwrap().files[0]), old);

    let new = store_blob(&world, &model(800));
    store_blob(&world, manifest(800).as_bytes());
    let list =
        serde_json::json!({"manifests": [{"digest": format!("sha256:{}", Sha256::of(manifest(800)))}]});
    world.write("ollama/manifests-v2/ollama.com/library/tiny/1b", list.to_string());
    assert_eq!(real(&world.pull(&variant).await.unwrap().files[0]), new);
    assert_eq!((world.own_blobs(), world.server.take_seen().len()), (0, 0));
}

#[tokio::test]
async fn a_tag_with_an_adapter_is_not_taken_for_its_base_model() {
    let world = World::new(&[]).await;
    store_blob(&world, &model(400));
    let manifest = ollama_manifest(&model(400)).to_string().replace("image.license", "image.adapter");
    world.write("ollama/manifests/registry.ollama.ai/library/tuned/latest", manifest);
    assert_says(&world.refusal(&variant(Source::Ollama { tag: "tuned".into() })).await, &["has an adapter"]);
}

#[tokio::test]
async fn a_changed_local_file_is_pinned_afresh_and_fails_its_old_pin() {
    let world = World::new(&[]).await;
    let (library, variant) = (world.library(), variant(Source::File { path: world.path(FILE) }));
    assert!(!library.holds(&variant));
    world.write(FILE, model(400));
    assert!(library.holds(&variant));
    let old = library.pin(&variant).await.unwrap();
    assert_eq!((&old.id, library.missing_bytes(&old)), (&Sha256::of(model(400)), 0));

    world.write(FILE, model(800));
    assert_eq!(library.pinned(&variant), None);
    assert!(matches!(library.fetch(&old, &recorder().0).await, Err(Error::Changed { .. })));
    assert_eq!(library.pin(&variant).await.unwrap().id, Sha256::of(model(800)));
}

#[tokio::test]
async fn a_file_is_hashed_again_only_when_it_changes() {
    let world = World::new(&[]).await;
    let path = world.write("big", vec![1; 2 << 20]);
    let hash = async || {
        let (sink, events) = recorder();
        let sha256 = world.library().sha256(&path, &sink).await.unwrap();
        (sha256, !events.lock().unwrap().is_empty())
    };
    assert_eq!(hash().await, (Sha256::of(read(&path)), true));
    assert_eq!(hash().await, (Sha256::of(read(&path)), false));

    // Same size, inode and modification time, as `rsync --inplace --times` leaves it.
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    tokio::time::sleep(Duration::from_millis(20)).await;
    world.write("big", vec![2; 2 << 20]);
    fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    assert_eq!(hash().await, (Sha256::of(read(&path)), true));
}
