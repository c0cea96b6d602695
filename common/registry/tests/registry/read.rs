use crate::{parse, seeded, with_variant};
use llmfleet_common::{Endpoint, Format, Selection, Source, Variant};
use llmfleet_registry::{BUILT_IN_REGISTRY, Registry, quant_in, runtime_name, tier_of};
use proptest::prelude::*;

fn variant(fields: &str) -> Variant {
    parse(&with_variant(fields)).unwrap().variants()[0].clone()
}

fn endpoint(fields: &str) -> Endpoint {
    let Source::Endpoint(endpoint) = variant(fields).source else { panic!("{fields} is no endpoint") };
    endpoint
}

#[test]
fn the_shipped_registry_is_valid_and_its_catalogue_needs_no_local_file() {
    let registry = parse(BUILT_IN_REGISTRY).unwrap();
    let catalogue: Vec<_> =
        registry.variants().iter().filter(|variant| registry.is_built_in(&variant.key)).collect();
    assert!(catalogue.len() >= 20);
    for variant in catalogue {
        assert!(variant.approx_size_gb.is_some() && variant.tier != "unknown", "{variant:?}");
        assert_eq!(Registry::built_in().get(&variant.key), Some(variant));
        match &variant.source {
            Source::Hub { pattern: Some(file), path: None, .. } => {
                assert_eq!(quant_in(file).unwrap(), variant.quant)
            }
            Source::Hub { pattern: None, path: None, .. } => assert!(variant.format.is_folder()),
            source => assert!(matches!(source, Source::Build { revision: Some(_), .. }), "{source:?}"),
        }
    }
}

#[test]
#[ignore = "needs llm-bench's registry in ../shared"]
fn llm_bench_s_own_registry_loads_unchanged() {
    let path =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/llm-bench/upstream/models/registry.yaml");
    let text = std::fs::read_to_string(path).unwrap();
    let registry = parse(&text).unwrap();
    assert_eq!(registry.variants().len(), 23);
    assert_eq!(registry.warnings(), []);
    let of_format = |format| registry.variants().iter().filter(|variant| variant.format == format).count();
    assert_eq!((of_format(Format::Gguf), of_format(Format::Mlx)), (14, 9));
    let Source::Hub { pattern, path, .. } = &registry.get("gpt-oss-120b-gguf-q4").unwrap().source else {
        panic!()
    };
    assert_eq!(pattern.as_deref(), Some("Q4_K_M/*"));
    assert!(path.as_ref().unwrap().starts_with("/users/me/models/gguf"));
    assert_eq!(registry.get("deepseek-v4-flash-gguf-iq2xxs").unwrap().runtime.as_deref(), Some("ds4"));
}

#[test]
fn llm_bench_fields_keep_their_meaning() {
    let registry = parse(
        r#"
defaults: {gguf_dir: ~/gguf, retries: 3}
models:
  - id: 3.10
    params_total_b: 8
    notes: shared
    license: mit
    variants:
      - {key: a, fmt: gguf, backend: gguf, path: "{gguf_dir}/a.gguf", quant: Q4_K_M, tier: 4bit, params_total_b: 9,
         params_active_b: 1.5, capabilities: [chat], download: {repo: o/r, pattern: "*a*", revision: 1234e567}}
      - {key: b, fmt: mlx, path: o/mlx, quant: MLX-8bit, tier: 8bit, notes: own, download: {repo: o/other}}
"#,
    )
    .unwrap();
    let [a, b] = registry.variants() else { panic!() };
    assert_eq!((&*a.model_id, a.params_total_b, a.params_active_b), ("3.10", Some(8.0), Some(1.5)));
    assert_eq!(
        (a.notes.as_deref(), b.notes.as_deref(), a.runtime.as_deref()),
        (Some("shared"), Some("own"), None)
    );
    let (revision, pattern) = (Some("1234e567".into()), Some("*a*".into()));
    assert_eq!(
        a.source,
        Source::Hub { repo: "o/r".into(), revision, pattern, path: Some("/users/me/gguf/a.gguf".into()) }
    );
    assert_eq!(b.source, Source::Hub { repo: "o/mlx".into(), revision: None, pattern: None, path: None });
    let warnings: Vec<_> = registry.warnings().iter().map(ToString::to_string).collect();
    assert!(
        warnings[0].starts_with("/lab/registry.yaml:7:5: unknown field `license` is ignored"),
        "{warnings:?}"
    );
    assert!(warnings[1].contains(":11:") && warnings[1].contains("`b` has no `revision`"), "{warnings:?}");
}

#[test]
fn a_key_and_a_source_are_enough() {
    let file = variant("path: weights/Tiny.Q5_K_M.gguf");
    assert_eq!(file.source, Source::File { path: "/lab/weights/Tiny.Q5_K_M.gguf".into() });
    assert_eq!(
        (file.format, &*file.quant, &*file.tier, &*file.family),
        (Format::Gguf, "Q5_K_M", "5bit", "m")
    );
    assert_eq!(variant("ollama: llama3.2").source, Source::Ollama { tag: "llama3.2:latest".into() });
    assert_eq!(variant("ollama: llama3.2:3b").quant, "unknown");
    assert_eq!(variant("url: https://host.example/a-q8_0.gguf?x=1").quant, "Q8_0");
    assert_eq!(variant("build: {repo: o/r}\nquant: q4_k_m").quant, "Q4_K_M");
    let pinned = variant(&format!("download: {{repo: o/r}}\nsha256: {}", "AB".repeat(32)));
    assert_eq!(pinned.sha256.unwrap().as_str(), "ab".repeat(32));
}

#[test]
fn endpoints_get_their_root_and_no_default_key() {
    let theirs = endpoint("fmt: api\nbackend: openai-compatible\npath: https://host.example/api/");
    assert_eq!(
        theirs,
        Endpoint { url: "https://host.example/api/v1".into(), model: "m".into(), ..Endpoint::default() }
    );
    let served = endpoint(
        "fmt: gguf\nbackend: openai-compatible\npath: http://box:80/v1\napi_model: x\napi_key_env: K",
    );
    assert_eq!(
        served,
        Endpoint {
            url: "http://box/v1".into(),
            model: "x".into(),
            key_env: Some("K".into()),
            ..Endpoint::default()
        }
    );
    for (typed, root) in [
        ("http://localhost:8080", "http://localhost:8080/v1"),
        ("https://host.example/v1/chat/completions", "https://host.example/v1"),
        ("https://host.example/v1beta/openai/", "https://host.example/v1beta/openai"),
    ] {
        assert_eq!(endpoint(&format!("endpoint:\n  url: {typed}")).url, root);
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = with_variant("fmt: gguf\npath: /a.gguf\ntier: 4bit\nruntime: llama.cpp\napprox_size_gb: 2");
    let typed =
        with_variant("FMT: GGUF\nPath: /a.gguf  \ntier: 4-bit\nruntime: LlamaCpp\napprox-size-gb: '2'");
    let merged = "x-common: &c {fmt: gguf, tier: 4bit, runtime: llama.cpp, approx_size_gb: 2}\n".to_owned()
        + &with_variant("<<: *c\npath: /a.gguf");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let pasted = clean.replace(' ', "\u{a0}");
    for text in
        [typed, merged, windows, pasted, format!("---\n{clean}...\n"), "# note\n".repeat(500) + &clean]
    {
        assert_eq!(parse(&text).unwrap().variants(), parse(&clean).unwrap().variants(), "{text}");
    }
    for empty in ["", "# nothing yet\n", "models:\n", "models: []\n"] {
        assert_eq!(parse(empty).unwrap().variants(), []);
    }
}

#[test]
fn the_catalogue_fills_in_only_absent_keys() {
    let own = with_variant("path: /a.gguf").replace("key: v", "key: SmolLM2-135M-F16");
    let registry = parse(&own).unwrap().with_built_in();
    assert!(!registry.is_built_in("smollm2-135m-f16") && registry.is_built_in("smollm2-135m-q8_0"));
    assert_eq!(registry.get("smollm2-135m-f16").unwrap().source, Source::File { path: "/a.gguf".into() });
}

#[test]
fn filters_narrow_each_other_and_name_what_was_meant() {
    let registry = Registry::built_in();
    let select = |variants: &[&str], models: &[&str]| {
        let names = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        let selection =
            Selection { variants: names(variants), models: names(models), ..Selection::default() };
        let keys =
            |chosen: Vec<&Variant>| chosen.iter().map(|variant| &*variant.key).collect::<Vec<_>>().join(" ");
        registry.select(&selection).map(keys).unwrap_or_else(|error| error.to_string())
    };
    assert_eq!(
        select(&["*-Q8_0", "*f16"], &["smollm2-135m"]),
        "smollm2-135m-f16 smollm2-135m-q8_0 smollm2-135m-mlx-bf16"
    );
    assert!(select(&["smolm2-135m-q8_0"], &[]).contains("did you mean `smollm2-135m-q8_0`?"));
    assert!(select(&[], &["gtp-oss-20b"]).contains("did you mean `gpt-oss-20b`?"));
    assert!(select(&["*f16"], &["gpt-oss-20b"]).contains("drop one of the two filters"));
}

#[test]
fn runtimes_answer_to_their_usual_spellings() {
    for typed in ["llama.cpp", "LLAMA_CPP", "llamacpp", "llama-server"] {
        assert_eq!(runtime_name(typed), Ok("llama.cpp"));
    }
    assert_eq!(runtime_name("openai-compatible"), Ok("endpoint"));
    assert_eq!(["my-engine", "vllm2"].map(runtime_name), [Ok("my-engine"), Ok("vllm2")]);
    assert!(["", "a b", "../x", "vlm"].into_iter().all(|typed| runtime_name(typed).is_err()));
    assert!(runtime_name("olama").unwrap_err().to_string().contains("did you mean `ollama`?"));
}

#[test]
fn names_give_their_quantization_and_tier() {
    for (name, quant, tier) in [
        ("Qwen3-8B-UD-Q4_K_XL.gguf", "UD-Q4_K_XL", "4bit"),
        ("llama3.2:3b-instruct-q8_0", "Q8_0", "8bit"),
        ("tiny_iq2_xxs.gguf", "IQ2_XXS", "2bit"),
        ("Q4_K_M/big-Q4_K_M-00001-of-00002.gguf", "Q4_K_M", "4bit"),
        ("gpt-oss-20b-mxfp4.gguf", "MXFP4", "4bit"),
        ("model.bf16.gguf", "BF16", "16bit"),
        ("o/gemma-MLX-8bit", "8bit", "8bit"),
    ] {
        assert_eq!((quant_in(name).as_deref(), tier_of(quant)), (Some(quant), tier));
    }
    assert_eq!(quant_in("QwQ-32B-Qwen3.gguf"), None);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_file_is_read_or_refused_at_a_line_it_has(at in 0..600usize, cut in 0..20usize, junk in "[ -~\té\n]{0,6}") {
        let clean = &BUILT_IN_REGISTRY[BUILT_IN_REGISTRY.find("\nmodels:").unwrap()..][..700];
        let text = format!("{}{junk}{}", &clean[..at], &clean[at + cut..]);
        for problem in parse(&text).err().iter().flat_map(|invalid| &invalid.problems) {
            prop_assert!((1..=text.lines().count() as u64 + 1).contains(&problem.line), "{problem}");
        }
    }
}
