//! The parts that several kinds of suite make their items from.

use llmfleet_common::{Check, Item, Message, Role};
use serde_json::Value;

pub(crate) const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// Lets a model reason, and still commit to a letter.
pub(crate) const REASON_THEN_CHOOSE: &str =
    "Think it through, then end with a line of the form \"Answer: LETTER\".";

/// `params` is an object.
pub(crate) fn check(kind: &str, params: Value) -> Check {
    let params = if let Value::Object(params) = params { params } else { Default::default() };
    Check { kind: kind.into(), params }
}

pub(crate) fn item(id: impl Into<String>, prompt: String, check: Check, max_tokens: u32) -> Item {
    Item {
        id: id.into(),
        messages: vec![Message::new(Role::User, prompt)],
        checks: vec![check],
        max_tokens: Some(max_tokens),
        ..Item::default()
    }
}

pub(crate) fn letter(index: usize) -> &'static str {
    &LETTERS[index..=index]
}

/// One a line.
pub(crate) fn lettered(options: &[String]) -> String {
    let lines = LETTERS.chars().zip(options).map(|(letter, option)| format!("{letter}) {}", option.trim()));
    lines.collect::<Vec<_>>().join("\n")
}

pub(crate) fn choice(right: usize, options: usize) -> Check {
    check("choice", serde_json::json!({"answer": letter(right), "choices": &LETTERS[..options]}))
}

/// Random numbers that depend on nothing but `seed` and `purpose`.
pub(crate) fn dice(seed: u32, purpose: &str) -> fastrand::Rng {
    fastrand::Rng::with_seed(number_of(&format!("{seed} {purpose}")))
}

pub(crate) fn number_of(text: &str) -> u64 {
    let hash = llmfleet_common::Sha256::of(text);
    u64::from_str_radix(&hash.as_str()[..16], 16).expect("a hash is hex")
}
