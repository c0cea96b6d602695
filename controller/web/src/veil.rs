//! Takes addresses, paths and machines' names out of a text that is published.
//!
//! Logs and the causes of failures are never published at all. This is for names and for our own sentences.

use crate::places::Places;
use std::net::IpAddr;

const HIDDEN: &str = "…";

fn is_separator(letter: char) -> bool {
    letter.is_whitespace() || "\"'`(),;=<>".contains(letter)
}

pub(crate) fn veiled(text: &str, places: &Places) -> String {
    if let Some(alias) = places.alias(text) {
        return alias;
    }
    // A path may have spaces.
    if is_path(text) {
        return file_name(text).into();
    }
    let mut text = text.to_owned();
    if text.contains(is_separator) {
        for name in places.names().filter(|name| name.contains(is_separator)) {
            text = text.replace(name, &places.alias(name).unwrap_or_default());
        }
    }
    let (mut veiled, mut rest) = (String::with_capacity(text.len()), text.as_str());
    while let Some(mut piece) = rest.split_inclusive(is_separator).next() {
        // A URL's query has separators, and may have a key.
        if piece.contains("://") {
            piece = rest.split_inclusive(char::is_whitespace).next().unwrap_or(piece);
        }
        rest = &rest[piece.len()..];
        let word = piece.trim_end_matches(is_separator).trim_end_matches(['.', ':']);
        match places.alias(word) {
            Some(alias) => veiled.push_str(&alias),
            None if is_address(word) => veiled.push_str(HIDDEN),
            None if is_path(word) => veiled.push_str(file_name(word)),
            None => veiled.push_str(word),
        }
        veiled.push_str(&piece[word.len()..]);
    }
    veiled
}

fn is_path(word: &str) -> bool {
    word.len() > 1
        && (["/", "~/", "./", "../"].iter().any(|start| word.starts_with(start))
            || word.contains(":/") && !word.contains("://"))
}

/// A folder's name may be a user's.
fn file_name(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_data =
        [".gguf", ".safetensors", ".jsonl", ".yaml", ".csv"].iter().any(|ending| name.ends_with(ending));
    if is_data { name } else { HIDDEN }
}

fn is_address(word: &str) -> bool {
    let (host, port) = word.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).unzip();
    let host = host.unwrap_or(word);
    let is_local = [".local", ".lan", ".internal", "localhost"].iter().any(|ending| host.ends_with(ending));
    let ends_in_domain = host.rsplit_once('.').is_some_and(|(_, last)| last.chars().all(char::is_alphabetic));
    word.contains("://")
        || is_local
        || [word, host.trim_matches(['[', ']'])].iter().any(|one| one.parse::<IpAddr>().is_ok())
        || (ends_in_domain && (port.is_some() || host.contains('@')))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn public(text: &str) -> String {
        veiled(text, &Places::default())
    }

    #[test]
    fn addresses_and_paths_go() {
        assert_eq!(public("ask http://box:80/v1?key=k, then 10.0.0.7:80."), "ask …, then ….");
        assert_eq!(public("pretrained=/home/ann/m.gguf in (~/work)"), "pretrained=m.gguf in (…)");
        assert_eq!(public("/home/ann/my models/m.gguf"), "m.gguf");
        assert_eq!(public("ann@box.example on mac.local or [::1]:80"), "… on … or …");
    }

    #[test]
    fn the_names_of_models_and_tasks_stay() {
        for name in [
            "qwen3.5:4b",
            "llama.cpp",
            "Qwen/Qwen3-8B",
            "gsm8k:50+thinking=on",
            "lm-eval 0.4.9",
            "3 / 4",
            "pass@1",
        ] {
            assert_eq!(public(name), name);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]
        #[test]
        fn no_text_around_a_url_saves_it(before in "\\PC{0,20}", after in "\\PC{0,20}") {
            let text = public(&format!("{before} https://secret-host/v1 {after}"));
            prop_assert!(!text.contains("secret-host"));
        }
    }
}
