use crate::{file, parse, with_variant};
use llmfleet_registry::parse_yaml;

#[track_caller]
fn assert_refused(text: &str, line: u64, cause: &str) {
    let message = parse(text).unwrap_err().to_string();
    assert!(
        message.starts_with(&format!("/lab/registry.yaml:{line}:")) && message.contains(cause),
        "{message}"
    );
    assert_eq!(message.lines().count(), 1, "{message}");
}

#[test]
fn a_wrong_variant_gets_its_line_its_cause_and_the_nearest_name() {
    for (fields, line, cause) in [
        ("paht: /a.gguf", 5, "unknown field `paht`; did you mean `path`?"),
        ("path: /a.gguf\nfmt: ggfu", 6, "did you mean `gguf`?"),
        ("path: /a.gguf\nformat: gguf", 6, "did you mean `fmt`?"),
        ("path: /a.gguf\nbackend: olama", 6, "did you mean `ollama`?"),
        ("path: /a.gguf\ntier: 4bits", 6, "did you mean `4bit`?"),
        ("path: /a.gguf\nsha256: abc", 6, "64 hex digits"),
        ("path: /a.gguf\napprox_size_gb: 4,5", 6, "decimal point"),
        ("path: /a.gguf\npath: /b.gguf", 6, "`path` appears twice"),
        ("path: /a.gguf\nollama: a:b", 4, "both `path` and `ollama`"),
        ("path: /a.gguf\nfmt: gguf\nruntime: mlx", 7, "mlx serves mlx variants"),
        ("path: o/r\nbackend: mtplx\ngeneration_mode: mpt", 7, "did you mean `mtp`?"),
        ("path: '{gguf_dir}/a.gguf'", 5, "unknown name under `defaults` `gguf_dir`"),
        ("path: https://host.example/a.gguf", 5, "goes in `url`"),
        ("path: [a, b]", 5, "a single value"),
        ("quant: Q8_0", 4, "no source"),
        ("download: o/r", 5, "expected `name: value` fields"),
        ("download:\n  repo: o/r\n  revison: a", 7, "did you mean `revision`?"),
        ("download: {repo: o/r}\nrevision: a", 6, "belongs under `download`"),
        ("download: {repo: ../r}", 5, "OWNER/NAME"),
        ("download: {pattern: a}", 5, "needs a `repo`"),
        ("download:\n  repo: o/r\n  pattern: *Q4*", 7, "in quotes"),
        ("build: {repo: o/r}", 4, "needs a `quant`"),
        ("build: {repo: o/r}\nquant: Q8_9", 6, "did you mean `Q8_0`?"),
        ("endpoint: {url: 'localhost:8080'}", 5, "http://"),
    ] {
        assert_refused(&with_variant(fields), line, cause);
    }
}

#[test]
fn a_wrong_file_is_refused_at_its_line() {
    let valid = with_variant("path: /a.gguf");
    assert_refused(
        &format!("{valid}      - {{key: V, path: /b.gguf}}\n"),
        6,
        "duplicate key `V`, first used on line 4",
    );
    assert_refused(&valid.replace("models", "modles"), 1, "did you mean `models`?");
    assert_refused(&valid.replace("key: v", "key: a/b"), 4, "may not hold");
    assert_refused(&valid.replace("    variants", "\tvariants"), 3, "indent with spaces");
    assert_refused("models:\n  - variants: []\n", 2, "needs an `id`");
    assert_refused(&format!("```yaml\n{valid}```\n"), 1, "remove the ``` lines");
    assert_refused("models:\n  id: m\n", 2, "expected a list");
    assert_refused("speed: {runs: 3}\n", 1, "unknown field `speed`");
    assert_refused(&format!("models: []\nx-deep: {}", "[".repeat(100_000)), 2, "");
    assert_refused(&" ".repeat(9 << 20), 1, "limit of 8 MB");
}

#[test]
fn one_run_shows_every_wrong_entry() {
    let text = "models:\n- id: m\n  variants:\n  - {key: a, fmt: x, path: /a}\n  - {key: b, paht: /b}\n";
    let lines: Vec<_> = parse(text).unwrap_err().problems.iter().map(|problem| problem.line).collect();
    assert_eq!(lines, [4, 5]);
}

#[test]
fn no_error_repeats_a_secret() {
    for endpoint in [
        "url: 'https://me:SECRET@host.example'",
        "url: 'https://host.example/v1?key=SECRET'",
        "url: 'https://host.example', key_env: sk-SECRET",
        "url: 'https://host.example', key_env: gsk_SECRETaaaaaaaaaaaaaaaaaaaaaaaa1",
        "url: 'https://host.example', api_key: SECRET",
        "url: 'https://host.example', api_key: SECRET: [",
    ] {
        let message = parse(&with_variant(&format!("endpoint: {{{endpoint}}}"))).unwrap_err().to_string();
        assert!(message.contains(":5:") && !message.contains("SECRET"), "{message}");
    }
}

#[test]
fn other_yaml_files_get_the_same_errors() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Config {
        program: Option<String>,
    }
    assert_eq!(parse_yaml("# empty\n", file()), Ok(Config { program: None }));
    let message = parse_yaml::<Config>("\nprogam: a\n", file()).unwrap_err().to_string();
    assert_eq!(message, "/lab/registry.yaml:2:1: unknown field `progam`; did you mean `program`?");
}
