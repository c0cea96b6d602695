//! Providers and prices.

use crate::{file, parse, user_home, with_variant};
use llmfleet_common::Endpoint;
use llmfleet_registry::{Prices, Provider, add_variants, check_endpoint};

fn endpoint(fields: &str) -> Endpoint {
    let registry = parse(&with_variant(&format!("endpoint: {{{fields}}}"))).unwrap();
    registry.variants()[0].endpoint().unwrap().clone()
}

#[test]
fn a_provider_fills_in_its_url_and_its_key_on_its_own_host_alone() {
    for (fields, url, key) in [
        ("provider: Anthropic", "https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY")),
        (
            "provider: anthropic, url: 'https://gateway.example/a/v1/messages'",
            "https://gateway.example/a/v1",
            None,
        ),
        ("provider: anthropic, url: 'http://api.anthropic.com'", "http://api.anthropic.com/v1", None),
        (
            "provider: google, url: 'http://box/v1beta/models/m:streamGenerateContent?alt=sse'",
            "http://box/v1beta",
            None,
        ),
        ("provider: ollama, url: 'http://box:11434/v1/'", "http://box:11434", None),
        ("provider: ollama, url: 'http://box/chatbot/api/chat'", "http://box/chatbot", None),
        ("provider: lmstudio", "http://localhost:1234/v1", None),
        (
            "provider: groq, url: 'https://api.groq.com', key_env: MINE",
            "https://api.groq.com/openai/v1",
            Some("MINE"),
        ),
        (
            "provider: azure, url: 'https://r.openai.azure.com'",
            "https://r.openai.azure.com/openai/v1",
            Some("AZURE_OPENAI_API_KEY"),
        ),
        (
            "provider: bedrock, region: eu-west-1",
            "https://bedrock-runtime.eu-west-1.amazonaws.com",
            Some("AWS_BEARER_TOKEN_BEDROCK"),
        ),
        ("url: 'https://api.anthropic.com/v1'", "https://api.anthropic.com/v1", None),
    ] {
        let read = endpoint(fields);
        assert_eq!((read.url.as_str(), read.key_variable()), (url, key), "{fields}");
        assert_eq!(check_endpoint(read.clone()), Ok(read));
    }
}

#[test]
fn rules_follow_the_host_where_the_api_is_openais() {
    for (fields, rules) in [
        ("provider: openai", "openai"),
        ("provider: openai, url: 'http://box'", Provider::COMPATIBLE),
        ("url: 'https://api.mistral.ai/v1'", "mistral"),
        ("url: 'https://api.anthropic.com/v1'", Provider::COMPATIBLE),
    ] {
        assert_eq!(Provider::of(&endpoint(fields)).unwrap().name, rules, "{fields}");
    }
}

#[test]
fn a_wrong_endpoint_is_refused_without_its_secret() {
    for (fields, cause) in [
        ("provider: antropic", "did you mean `anthropic`"),
        ("provider: azure", "needs a `url`"),
        ("provider: vllm, headers: {Authorization: Bearer SECRET}", "header_env"),
        ("provider: vllm, header_env: {X-Key: sk-SECRET}", "never the key"),
        ("provider: vllm, headers: {X-Note: \"a\\r\\nSECRET: b\"}", "line end"),
        ("provider: vllm, proxy: 'http://me:SECRET@proxy'", "HTTPS_PROXY"),
        ("provider: gemini, url: 'https://host.example/v1beta?key=SECRET'", "query"),
        ("provider: bedrock, region: evil.example/SECRET", "region"),
        ("provider: vllm, requests_per_minute: 0", "whole numbers"),
    ] {
        let error = parse(&with_variant(&format!("endpoint: {{{fields}}}"))).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("SECRET"), "{fields}: {error}");
    }
}

#[test]
fn every_field_is_written_as_it_reads() {
    let text = "models: [{id: m, company: Lab, launch_date: 2026-03, variants: [{key: v, endpoint: {provider: openrouter,
        params: {provider: {order: [a, b]}, temperature: null}, headers: {X-Title: 7}, header_env: {X-Key: KEY},
        ca_file: ~/ca.pem, proxy: 'http://proxy:3128', requests_per_minute: 60, tokens_per_minute: 90_000}}]}]";
    let registry = parse(text).unwrap();
    let variant = &registry.variants()[0];
    assert_eq!((variant.company.as_deref(), variant.launch_date), (Some("Lab"), "2026-03-01".parse().ok()));
    let written = add_variants("", file(), user_home(), registry.variants()).unwrap();
    assert_eq!(parse(&written).unwrap().variants(), registry.variants());
}

#[test]
fn a_price_may_rise_with_the_prompt() {
    let table = |long| Prices::parse(&format!("v: {{input: 1, output: 2, long_prompt: {long}}}"), file());
    let registry = parse(&with_variant("endpoint: {url: 'http://localhost:1/v1', model: m}")).unwrap();
    let price = table("{above: 200_000, input: 2, output: 3}").unwrap().of(&registry.variants()[0]).unwrap();
    assert_eq!([200_000, 1_000_000].map(|prompt| price.of_tokens(prompt, 0)), [0.2, 2.0]);
    assert!(table("{input: 2, output: 3}").unwrap_err().to_string().contains("needs `above`"));
}

#[test]
fn the_nearest_price_wins_and_a_built_in_one_holds_on_its_host_alone() {
    let input = |fields: &str, table: &str| {
        let prices = Prices::parse(table, file()).unwrap();
        parse(&with_variant(fields)).unwrap().with_prices(&prices).variants()[0]
            .price
            .map(|price| price.input)
    };
    let haiku = "endpoint: {provider: anthropic, model: claude-haiku-4-5-20251001}";
    assert_eq!(input(haiku, ""), Some(1.0));
    assert_eq!(input(haiku, "\u{feff}Claude-Haiku-4-5: {Input: $2, output: 0}\r\n"), Some(2.0));
    assert_eq!(input(haiku, "claude-haiku-4-5: {input: 2, output: 0}\nv: {input: 3, output: 0}"), Some(3.0));
    assert_eq!(
        input(&format!("{haiku}\nprice: {{input: 4, output: 0}}"), "v: {input: 3, output: 0}"),
        Some(4.0)
    );
    assert_eq!(input("endpoint: {provider: vllm, model: claude-haiku-4-5}", ""), None);
    for wrong in ["m: {input: -1, output: 0}", "m: {input: 1}", "m: {input: 1, output: 1, cached: 1}", "m: 1"]
    {
        assert!(Prices::parse(wrong, file()).unwrap_err().to_string().contains(":1:"), "{wrong}");
    }
}
