use super::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn parse(bytes: &[u8]) -> Result<Header, Problem> {
    Header::parse(bytes, bytes.len() as u64)
}

/// Eight layers of two KV heads of 16, so 128 bytes a layer.
fn kv_bytes(architecture: &str, more: &[(&str, Value)]) -> Option<u64> {
    let shape = [
        ("block_count", 8),
        ("embedding_length", 64),
        ("attention.head_count", 4),
        ("attention.head_count_kv", 2),
    ];
    let keys = shape.into_iter().map(|(key, number)| (key, Value::Unsigned(number))).chain(more.to_vec());
    let model = TinyGguf::default().with_text("general.architecture", architecture);
    let model = keys.fold(model, |model, (key, value)| model.with(&format!("{architecture}.{key}"), value));
    parse(&model.bytes()).unwrap().facts().kv_bytes_per_token
}

#[test]
fn a_header_gives_its_facts_and_tensors() {
    let bytes = TinyGguf::default().with("tokenizer.ggml.tokens", Value::LongArray(5000)).bytes();
    let header = parse(&bytes).unwrap();
    let facts = header.facts();
    assert_eq!((facts.context_length, facts.kv_bytes_per_token), (Some(16_384), Some(256)));
    assert_eq!((header.quant(), header.architecture()), (Some("Q8_0"), Some("llama")));
    assert_eq!((header.tensors[0].elements, header.tensors[0].bytes), (64, Some(256)));
    assert_eq!(header.metadata["tokenizer.ggml.tokens"], Value::LongArray(5000));
}

#[test]
fn only_layers_whose_cache_grows_are_counted() {
    let number = Value::Unsigned;
    let window = || ("attention.sliding_window", number(512));
    let slides = Value::Array((0..8).map(|layer| Value::Bool(layer % 2 == 0)).collect());
    let heads = Value::Array([0, 0, 2, 0, 0, 0, 4, 0].map(Value::Signed).into());
    let shared =
        [window(), ("attention.sliding_window_pattern", slides), ("attention.shared_kv_layers", number(2))];
    assert_eq!(kv_bytes("qwen3", &[]), Some(8 * 128));
    assert_eq!(kv_bytes("gpt-oss", &[window()]), Some(4 * 128));
    assert_eq!(kv_bytes("gemma3", &[window()]), Some(128));
    assert_eq!(kv_bytes("gemma4", &shared), Some(3 * 128));
    assert_eq!(kv_bytes("qwen35", &[("full_attention_interval", number(4))]), Some(2 * 128));
    assert_eq!(kv_bytes("jamba", &[("attention.head_count_kv", heads)]), Some(3 * 128));
    assert_eq!(kv_bytes("mamba", &[("attention.head_count", number(0))]), Some(0));
    assert_eq!(kv_bytes("unheard-of", &[window()]), None);
}

#[test]
fn latent_attention_caches_keys_only() {
    let keys =
        [("attention.head_count_kv", 1), ("attention.key_length", 576), ("attention.key_length_mla", 192)];
    assert_eq!(kv_bytes("deepseek2", &keys.map(|(key, n)| (key, Value::Unsigned(n)))), Some(8 * 576 * 2));
}

#[test]
fn other_files_are_named_for_what_they_are() {
    assert!(matches!(parse(b"<!DOCTYPE html>"), Err(Problem::NotGguf)));
    assert!(matches!(parse(b"version 1\noid sha256:"), Err(Problem::LfsPointer)));
    assert!(matches!(parse(b"GGUF\0\0\0\x03"), Err(Problem::Version(_))));
}

#[test]
fn a_huge_claimed_length_is_refused_before_anything_is_read() {
    let start =
        [&b"GGUF\x03\0\0\0"[..], &0u64.to_le_bytes(), &1u64.to_le_bytes(), &(1u64 << 40).to_le_bytes()];
    assert!(matches!(Header::parse(&start.concat()[..], u64::MAX), Err(Problem::Corrupt(_))));
}

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![
        any::<u64>().prop_map(Value::Unsigned),
        any::<i64>().prop_map(Value::Signed),
        (-1e9..1e9).prop_map(Value::Float),
        any::<bool>().prop_map(Value::Bool),
        ".{0,20}".prop_map(Value::Text),
        prop::collection::vec(".{0,5}".prop_map(Value::Text), 0..5).prop_map(Value::Array),
        prop::collection::vec(any::<i64>().prop_map(Value::Signed), 0..5).prop_map(Value::Array),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read(entries in prop::collection::btree_map("x[a-z.]{0,9}", value(), 0..8)) {
        let model = entries.iter().fold(TinyGguf::default(), |model, (key, value)| model.with(key, value.clone()));
        let header = parse(&model.bytes()).unwrap();
        for (key, value) in &entries {
            prop_assert_eq!(&header.metadata[key], value);
        }
    }

    #[test]
    fn every_truncation_is_reported_as_one(cut in any::<prop::sample::Index>()) {
        let bytes = TinyGguf::default().bytes();
        let outcome = parse(&bytes[..cut.index(bytes.len())]);
        let is_cut_short = matches!(outcome, Err(Problem::HeaderCutShort | Problem::TensorsCutShort { .. }));
        prop_assert!(is_cut_short, "{outcome:?}");
    }

    #[test]
    fn a_damaged_header_that_is_accepted_fits_its_file(
        damage in prop::collection::vec((4..380usize, any::<u8>()), 1..4),
    ) {
        let mut bytes = TinyGguf::default().bytes();
        for (place, byte) in damage {
            bytes[place] = byte;
        }
        if let Ok(header) = parse(&bytes) {
            let fits = |tensor: &Tensor| tensor.bytes.unwrap_or(0) <= header.facts().weight_bytes;
            prop_assert!(header.tensors.iter().all(fits));
        }
    }

    #[test]
    fn an_absurd_shape_never_overflows(heads in 1..u64::MAX, size in (1u64 << 62)..u64::MAX) {
        let keys = [("attention.head_count_kv", heads), ("attention.key_length", size)];
        prop_assert_eq!(kv_bytes("llama", &keys.map(|(key, n)| (key, Value::Unsigned(n)))), None);
    }
}
