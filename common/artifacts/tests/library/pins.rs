//! Which files a variant means, and when that is asked again.

use crate::server::{COMMIT, Fault};
use crate::*;
use llmfleet_artifacts::gguf::Value;
use llmfleet_common::{Origin, Sha256};

#[tokio::test]
async fn a_pin_reads_only_the_header_and_is_then_remembered() {
    let vocabulary = Value::LongArray(200_000);
    let bytes =
        TinyGguf::default().with("tokenizer.ggml.tokens", vocabulary).with_tensor_bytes(4 << 20).bytes();
    let world = World::new(&[(FILE, &bytes)]).await;
    world.server.content().faults.push_back(Fault::Status(503));
    let mut variant = on_hub(None);
    assert_eq!(world.library().pinned(&variant), None);

    let weights = world.library().pin(&variant).await.unwrap();
    assert_eq!(weights.id, Sha256::of(&bytes));
    assert_eq!(weights.files[0].origin, Origin::Hub { repo: REPO.into(), commit: COMMIT.into() });
    assert_eq!(
        (weights.facts.context_length, weights.facts.weight_bytes),
        (Some(16_384), bytes.len() as u64)
    );
    assert_eq!(world.server.take_ranges(), ["bytes=0-2097151", "bytes=0-2097151", "bytes=2097152-4194303"]);

    variant.notes = Some("a new note".into());
    assert_eq!(world.library().pin(&variant).await.unwrap(), weights);
    assert_eq!(world.library().missing_bytes(&weights), bytes.len() as u64);
    assert!(!world.library().holds(&variant));
    assert!(world.server.take_seen().is_empty());

    world.server.content().ignores_range = true;
    assert_eq!(world.library().pin_again(&variant).await.unwrap(), weights);
}

#[tokio::test]
async fn a_moved_branch_is_followed_only_on_request_or_by_a_changed_entry() {
    let world = World::new(&[(FILE, &model(400))]).await;
    let (library, variant) = (world.library(), on_hub(None));
    let first = library.pin(&variant).await.unwrap();
    world.server.content().commit = "2".repeat(40);
    world.server.content().files.insert(FILE.into(), model(800));
    assert_eq!(library.pin(&variant).await.unwrap(), first);
    assert_eq!(library.pin(&on_hub(Some("*"))).await.unwrap().id, Sha256::of(model(800)));
    library.pin_again(&variant).await.unwrap();
    assert_eq!(library.pinned(&variant).unwrap().id, Sha256::of(model(800)));
}

#[tokio::test]
async fn shards_lie_side_by_side_and_hash_alike_wherever_they_came_from() {
    let (first, second) = ("m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf");
    let world = World::new(&[
        (&format!("Q8_0/{first}"), &shard(0)),
        (&format!("Q8_0/{second}"), &shard(1)),
        ("Q8_0/mmproj-Q8_0.gguf", b"projector"),
        ("Q8_0/README.md", b"words"),
    ])
    .await;
    let manifest = format!("{}  {first}\n{}  {second}\n", Sha256::of(shard(0)), Sha256::of(shard(1)));
    for pattern in [None, Some("Q8_0/*"), Some("q8_0/"), Some(second)] {
        let local = world.pull(&on_hub(pattern)).await.unwrap();
        assert!(local.files[0].ends_with(first));
        assert_eq!(local.files[1..], [local.files[0].with_file_name(second)]);
        assert_eq!((read(&local.files[1]), local.sha256), (shard(1), Sha256::of(&manifest)));
    }

    let own = variant(Source::File { path: world.write(second, shard(1)) });
    assert_says(&world.refusal(&own).await, &[first, "no such file"]);
    let files = vec![world.write(first, shard(0)), world.path(second)];
    let LocalWeights { files: pulled, sha256, facts } = world.pull(&own).await.unwrap();
    assert_eq!((pulled, sha256), (files, Sha256::of(&manifest)));
    assert!(facts.weight_bytes > 0);

    world.server.content().files.remove(&format!("Q8_0/{second}"));
    assert_says(&world.refusal(&on_hub(Some("*"))).await, &[second, "every shard"]);
    let renamed = variant(Source::File { path: world.write("renamed.gguf", shard(0)) });
    assert_says(&world.refusal(&renamed).await, &["2 shard", "original names"]);
}

#[tokio::test]
async fn an_unclear_pattern_lists_the_choices_and_a_path_settles_it() {
    let (plain, dynamic) = ("m-Q4_K_M.gguf", "m-UD-Q4_K_M.gguf");
    let world = World::new(&[(plain, &model(400)), (dynamic, &model(800)), ("mmproj-F16.gguf", b"x")]).await;
    let choices = format!("one of: {plain}, {dynamic}");
    assert_says(&world.refusal(&on_hub(Some("*Q4_K_M*"))).await, &["several", &choices]);
    assert!(world.refusal(&on_hub(Some("*F16*"))).await.ends_with(&choices));
    assert_says(&world.refusal(&on_hub(None)).await, &["matches `Q8_0`", &choices]);
    assert_says(&world.refusal(&on_hub(Some("[a"))).await, &["pattern `[a` is not valid"]);
    let by_quant = Variant { quant: "q4_k_m".into(), ..on_hub(None) };
    assert_eq!(world.pull(&by_quant).await.unwrap().sha256, Sha256::of(model(400)));

    let (pattern, path) = (Some("*Q4_K_M*".into()), Some(world.path(dynamic)));
    let with_path = variant(Source::Hub { repo: REPO.into(), revision: None, pattern, path });
    assert_eq!(world.pull(&with_path).await.unwrap().sha256, Sha256::of(model(800)));
    let path = world.write(dynamic, model(1200));
    assert_eq!(world.pull(&with_path).await.unwrap().files, [path]);

    let listing = world.library().list_repository(REPO, Some("refs/pr/1")).await.unwrap();
    let quants: Vec<_> = listing.gguf_models().into_iter().filter_map(|model| model.quant).collect();
    assert_eq!(quants, ["Q4_K_M", "UD-Q4_K_M"]);
}

#[tokio::test]
async fn a_build_is_one_folder_that_its_quantizations_share() {
    let world = World::new(&[
        ("README.md", b"words"),
        ("config.json", CONFIG),
        ("consolidated.safetensors", b"again"),
        ("model.safetensors", &[7; 1600]),
        ("modeling.py", b"code"),
        ("original/model.safetensors", b"again"),
        ("tokenizer.json", b"{}"),
    ])
    .await;
    // The demanded hash is that of the built file.
    let q8 = Variant { sha256: Some(Sha256::of("built")), ..built(REPO, None) };
    let f16 = Variant { quant: "f16".into(), ..built(REPO, None) };
    let local = world.pull(&q8).await.unwrap();
    let folder = local.files[0].parent().unwrap();
    assert_eq!(
        local.files,
        ["config.json", "model.safetensors", "tokenizer.json"].map(|name| folder.join(name))
    );
    assert_eq!(read(&local.files[0]), CONFIG);

    let library = world.library();
    let (q8_weights, f16_weights) = (library.pin(&q8).await.unwrap(), library.pin(&f16).await.unwrap());
    assert_ne!(q8_weights.id, f16_weights.id);
    assert_eq!((q8_weights.facts.weight_bytes, q8_weights.facts.context_length), (850, Some(8192)));
    assert_eq!((f16_weights.build.as_deref(), library.missing_bytes(&f16_weights)), (Some("F16"), 0));
    assert_eq!((world.pull(&f16).await.unwrap().files, world.own_blobs()), (local.files, 3));
}

#[tokio::test]
async fn an_mlx_folder_hashes_as_its_repository_does() {
    let files: [(&str, &[u8]); 3] =
        [("config.json", CONFIG), ("model.safetensors", b"1"), ("mtp/w.safetensors", b"2")];
    let world = World::new(&files).await;
    let paths = files.map(|(name, bytes)| world.write(&format!("mlx/{name}"), bytes));
    world.write("mlx/.cache/download.json", "{}");
    let mlx = |variant| Variant { format: Format::Mlx, ..variant };
    let own = world.pull(&mlx(variant(Source::File { path: world.path("mlx") }))).await.unwrap();
    assert_eq!(own.files, paths);
    assert_eq!(own.sha256, world.pull(&mlx(on_hub(None))).await.unwrap().sha256);
}

#[tokio::test]
async fn each_refusal_says_what_to_do() {
    let mut world = World::new(&[(FILE, &model(400))]).await;
    assert_says(
        &world.refusal(&built("maker/typo", None)).await,
        &["maker/typo", "check the name", "set HF_TOKEN"],
    );
    assert_says(&world.refusal(&built(REPO, Some("v9"))).await, &["no revision `v9`"]);
    assert_says(&world.refusal(&built(REPO, None)).await, &["has no safetensors file"]);
    assert_says(&world.refusal(&built("../model", None)).await, &["OWNER/NAME"]);
    assert_says(
        &world.refusal(&variant(Source::Ollama { tag: "tiny:9b".into() })).await,
        &["no model `tiny:9b`"],
    );

    world.server.content().gate_token = Some("right");
    assert_says(&world.refusal(&on_hub(None)).await, &["is gated", "accept its licence", "set HF_TOKEN"]);
    for token in ["hf_secret", "hf_secret\nsecond line"] {
        world.environment.token = Some(token.into());
        let error = world.pull(&on_hub(None)).await.unwrap_err();
        assert_says(&error.to_string(), &["HF_TOKEN"]);
        assert!(!format!("{error} {error:?}").contains("hf_secret"));
    }

    world.environment.token = None;
    let _port = world.go_offline();
    assert_says(&world.refusal(&on_hub(None)).await, &["cannot reach 127.0.0.1", "check the network"]);
}

#[tokio::test]
async fn a_corrupt_file_is_refused_with_its_name() {
    let whole = model(4000);
    let world = World::new(&[(FILE, &whole[..2000])]).await;
    assert_says(&world.refusal(&on_hub(None)).await, &[FILE, "cut short: it has 2000 bytes"]);
    let page = variant(Source::File { path: world.write("page.gguf", "<html>") });
    assert_says(&world.refusal(&page).await, &["page.gguf is not a GGUF file"]);
}

#[tokio::test]
async fn the_demanded_hash_is_enforced_before_anything_downloads() {
    let world = World::new(&[(FILE, &model(400))]).await;
    let demanding = |bytes| Variant { sha256: Some(Sha256::of(bytes)), ..on_hub(None) };
    assert_says(&world.refusal(&demanding(model(800))).await, &[Sha256::of(model(400)).as_str(), "demands"]);
    assert_eq!(world.own_blobs(), 0);
    world.pull(&demanding(model(400))).await.unwrap();
}

#[tokio::test]
async fn a_name_cannot_leave_the_home() {
    let world = World::new(&[("../../../../out-Q8_0.gguf", &model(400)), (FILE, &model(400))]).await;
    let mut weights = world.library().pin(&on_hub(Some("*"))).await.unwrap();
    assert_eq!(weights.files[0].name, FILE);
    weights.files[0].name = "../../../../out.gguf".into();
    let outcome = world.library().fetch(&weights, &recorder().0).await;
    assert!(matches!(outcome, Err(Error::Invalid { .. })), "{outcome:?}");
}
