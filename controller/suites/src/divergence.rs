//! The prompts whose greedy answers are compared.

use llmfleet_common::{Item, Message, Procedure, Role, Tags};
use llmfleet_registry::parse_yaml;
use serde::Deserialize;
use std::path::Path;

const MAX_TOKENS: u32 = 256;

#[derive(Deserialize)]
struct Prompt {
    language: String,
    category: String,
    prompt: String,
}

pub(crate) fn items() -> Vec<Item> {
    let text = include_str!("../../../models/suites/divergence.yaml");
    let prompts: Vec<Prompt> = parse_yaml(text, Path::new("divergence.yaml")).expect("a test reads it");
    let item = |(number, Prompt { language, category, prompt }): (usize, Prompt)| Item {
        id: format!("{language}-{:02}", number % 10 + 1),
        messages: vec![Message::new(Role::User, prompt.trim_end())],
        max_tokens: Some(MAX_TOKENS),
        tags: Tags { category: Some(category), subcategory: Some(language), ..Tags::default() },
        procedure: Some(Procedure::Greedy),
        ..Item::default()
    };
    prompts.into_iter().enumerate().map(item).collect()
}
