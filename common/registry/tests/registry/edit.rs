use crate::{file, parse, seeded, user_home, with_variant};
use llmfleet_common::{Source, Variant};
use llmfleet_registry::{BUILT_IN_REGISTRY, Registry, add_variants};
use proptest::prelude::*;

fn new_variant(fields: &str) -> Variant {
    Variant { key: "new".into(), ..parse(&with_variant(fields)).unwrap().variants()[0].clone() }
}

fn add(text: &str, variant: Variant) -> String {
    add_variants(text, file(), user_home(), &[variant]).unwrap_or_else(|invalid| panic!("{invalid}\n{text}"))
}

#[test]
fn an_entry_follows_the_last_model_in_the_file_s_own_style() {
    let above = "\u{feff}# é\r\nmodels: # all\r\n- id: old\r\n  variants:\r\n  - {key: old, path: /old.gguf}  # mine\r\n";
    let below = "\r\n# Folders\r\ndefaults: {}\r\n";
    let entry = "\r\n- id: m\r\n  variants:\r\n  - key: new\r\n    fmt: gguf\r\n    quant: Q8_0\r\n    path: /a-Q8_0.gguf\r\n";
    assert_eq!(
        add(&format!("{above}{below}"), new_variant("path: /a-Q8_0.gguf")),
        format!("{above}{entry}{below}")
    );

    let wide = "models:\n    -   id: old\n        variants: []";
    let added = add(wide, new_variant("path: /a.gguf"));
    assert!(added.contains("\n    -   id: m\n        variants:\n            -   key: new\n"), "{added}");
}

#[test]
fn every_shape_of_file_takes_an_entry_and_keeps_its_comments() {
    for text in [
        "",
        "# kept",
        "defaults:\n  a: b # kept\n",
        "models:\n# kept\n",
        "models: [] # kept\n",
        "models: ~\n# kept\ndefaults: {}\n",
        "---\nmodels:\n  -\n    id: a # kept\n...\n",
        "  models:\n    - id: a\n      notes: |\n        # kept\n",
        "models: [{id: é}] # kept\n",
        "{\"models\": []} # kept",
    ] {
        let added = add(text, new_variant("path: /a.gguf"));
        assert!(parse(&added).unwrap().get("new").is_some(), "{added}");
        assert_eq!(added.contains("# kept"), !text.is_empty(), "{added}");
    }
}

#[test]
fn every_source_is_written_as_it_reads() {
    for fields in [
        &format!("download: {{repo: o/r, pattern: '*Q4_0*', revision: '123'}}\nsha256: {}", "12".repeat(32)),
        "fmt: mlx\npath: o/r-4bit",
        "url: https://host.example/a.gguf?download=true",
        "ollama: llama3.2:3b\nruntime: ollama\ntier: 4bit",
        "build: {repo: o/r}\nquant: F16",
        "endpoint: {url: 'http://localhost:1', model: 'o/m:free', key_env: KEY}",
    ] {
        let variant = new_variant(fields);
        assert_eq!(parse(&add("", variant.clone())).unwrap().variants(), [variant]);
    }
}

#[test]
fn adding_a_catalogue_entry_makes_it_the_user_s_own() {
    let variant = Registry::built_in().get("smollm2-135m-q8_0").unwrap().clone();
    let marked = "q8_0\n        catalogue: true\n";
    assert_eq!(add(BUILT_IN_REGISTRY, variant.clone()), BUILT_IN_REGISTRY.replacen(marked, "q8_0\n", 1));
    assert!(!parse(&add("", variant)).unwrap().with_built_in().is_built_in("smollm2-135m-q8_0"));

    let flow = "models: [{id: é, variants: [{key: new, catalogue: yes, path: /a.gguf}]}]";
    assert_eq!(add(flow, parse(flow).unwrap().variants()[0].clone()), flow.replace("yes", "false"));
}

#[test]
fn an_edit_that_would_change_other_entries_is_refused() {
    let shared_mark =
        "models:\n- id: m\n  variants:\n  - &a {key: a, catalogue: true, path: /a}\n  - {<<: *a, key: b}\n";
    let first = parse(shared_mark).unwrap().variants()[0].clone();
    let refused = add_variants(shared_mark, file(), user_home(), &[first]).unwrap_err();
    assert!(refused.to_string().contains("by hand"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_survives_being_written(name in "[^\\pC\\s{/][^\\pC{/]{0,12}[a-z:#']", notes in "[ -~\n\té]{0,20}") {
        let source = Source::File { path: format!("/models/{name}").into() };
        let variant = Variant { model_id: name, notes: Some(notes), source, ..new_variant("path: /a.gguf") };
        let before = with_variant("path: /old.gguf # kept");
        let added = add(&before, variant.clone());
        prop_assert!(added.starts_with(&before));
        prop_assert_eq!(parse(&added).unwrap().get("new").cloned(), Some(variant));
    }
}
