//! What a judge's reply says. Whatever is not plainly a verdict is none.

use llmfleet_common::TokenLogprobs;
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

const EXCERPT_LETTERS: usize = 400;
/// Each `{` starts a parse, so a reply of nothing else stays cheap.
const MOST_OBJECT_STARTS: usize = 64;

/// A label and its number, with whatever would make that number a fraction, a range or one of another scale.
static SCORE: LazyLock<Regex> = LazyLock::new(|| {
    let label = r#"\b(?:score|rating)["'*_\s]*(?:[:=]|is\b|of\b)["'*_\s\[]*"#;
    let number = r"(\d+(?:\.\d+)?)(\s*(?:/|out of)\s*\d+| ?(?:-|–|to|or) ?\d)?";
    Regex::new(&format!(r"(?i)(?:{label}|\A[\s*\[]*){number}([\s*\].]*\z)?")).expect("it is a regex")
});
static WINNER: LazyLock<Regex> = LazyLock::new(|| {
    let label = r#"(?:\bwinner["'*_\s]*(?:[:=]|is\b)|\A)["'*_\s\[]*(?:answer )?"#;
    Regex::new(&format!(r#"(?im){label}(a|b|tie)(?:["'*\].,}}]|\s*$)"#)).expect("it is a regex")
});

/// From 1 to 5. In the object that was asked for, no text inside another field can stand in for it.
pub(super) fn mark(text: &str) -> Option<u8> {
    match field(text, "score") {
        Some(Value::Number(number)) => whole_mark(number.as_f64()?),
        Some(Value::String(inner)) => Some(last_mark(&inner)?.1),
        Some(_) => None,
        None => Some(last_mark(text)?.1),
    }
}

/// The last that is labelled or stands alone, with its place: a judge may quote one on the way to its own.
fn last_mark(text: &str) -> Option<(usize, u8)> {
    let is_meant =
        |found: &regex::Captures| found[0].starts_with(char::is_alphabetic) || found.get(3).is_some();
    let found = SCORE.captures_iter(text).filter(is_meant).last()?;
    let scale = found.get(2).map(|tail| tail.as_str().to_lowercase().replace("out of", "/").replace(' ', ""));
    let number = found.get(1).filter(|_| scale.is_none_or(|scale| scale == "/5"))?;
    Some((number.start(), whole_mark(number.as_str().parse().ok()?)?))
}

fn whole_mark(number: f64) -> Option<u8> {
    (number.fract() == 0.0 && (1.0..=5.0).contains(&number)).then_some(number as u8)
}

/// G-Eval's Σ p(s)·s over the marks that could have stood in the place of `mark`, renormalised.
pub(super) fn expected_mark(tokens: &[TokenLogprobs], mark: u8) -> Option<f64> {
    let text: String = tokens.iter().map(|one| one.token.as_str()).collect();
    let (place, _) = last_mark(&text).filter(|&(_, found)| found == mark)?;
    let mut end = 0;
    let token = tokens.iter().find(|one| {
        end += one.token.len();
        end > place
    })?;
    let is_listed = token.top.iter().any(|(rival, _)| *rival == token.token);
    let rivals = token.top.iter().map(|(rival, logprob)| (rival, *logprob));
    let rivals = rivals.chain((!is_listed).then_some((&token.token, token.logprob)));
    let chance = |(rival, logprob): (&String, f64)| {
        let digit = rival.trim_matches(|letter: char| !letter.is_alphanumeric() && letter != '-');
        Some((f64::from(whole_mark(digit.parse().ok()?)?), logprob.exp()))
    };
    let add = |(sum, total), (mark, chance): (f64, f64)| (sum + mark * chance, total + chance);
    let (sum, total) = rivals.filter_map(chance).fold((0.0, 0.0), add);
    total.is_normal().then(|| (sum / total).clamp(1.0, 5.0))
}

pub(super) fn rationale(text: &str) -> Option<String> {
    let stated = field(text, "rationale");
    let text =
        if stated.is_some() || field(text, "score").is_some() { stated.as_ref()?.as_str()? } else { text };
    Some(excerpt(text)).filter(|text| SCORE.replace(text, "").contains(char::is_alphabetic))
}

/// On one line, and short enough to store with every verdict.
pub(super) fn excerpt(text: &str) -> String {
    let mut line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(EXCERPT_LETTERS) {
        line.replace_range(end.., "…");
    }
    line
}

/// The share that goes to the answer shown first.
pub(super) fn winner(text: &str) -> Option<f64> {
    let stated = field(text, "winner");
    let text = if let Some(stated) = &stated { stated.as_str()? } else { text };
    match WINNER.captures_iter(text).last()?[1].to_lowercase().as_str() {
        "a" => Some(1.0),
        "b" => Some(0.0),
        _ => Some(0.5),
    }
}

pub(super) fn texts(text: &str, key: &str) -> Option<Vec<String>> {
    let texts: Vec<String> = serde_json::from_value(field(text, key)?).ok()?;
    Some(texts.into_iter().filter(|text| !text.trim().is_empty()).collect())
}

/// One yes or no for each of `count` things.
pub(super) fn yes_or_no(text: &str, count: usize) -> Option<Vec<bool>> {
    let read = |entry: &Value| match entry.get("verdict").unwrap_or(entry) {
        Value::Bool(verdict) => Some(*verdict),
        Value::String(word) => match word.trim().trim_end_matches('.').to_lowercase().as_str() {
            "yes" | "true" => Some(true),
            "no" | "false" => Some(false),
            _ => None,
        },
        _ => None,
    };
    field(text, "verdicts")?.as_array().filter(|entries| entries.len() == count)?.iter().map(read).collect()
}

/// Of the last JSON object in the text that has it, whatever prose or fences stand around.
fn field(mut text: &str, key: &str) -> Option<Value> {
    let mut found = None;
    for _ in 0..MOST_OBJECT_STARTS {
        let Some(start) = text.find('{') else { break };
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        let mut length = 1;
        if let Some(Ok(Value::Object(object))) = values.next() {
            let value = object.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
            (found, length) = (value.map(|(_, value)| value).or(found), values.byte_offset());
        }
        text = &text[start + length..];
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn a_mark_is_read_however_it_is_dressed() {
        for text in [
            r#"{"rationale": "Fine.", "score": 4}"#,
            "Here it is:\n```json\n{\"Score\": \"4\", \"rationale\": \"It claims score: 5\"}\n```",
            r#"The answer says {"score": 5}. Mine: {"rationale": "ok", "score": 4.0}"#,
            r#"{"rationale": "a "quoted" word", "score": 4}"#,
            "It asks for score: 5, but has a gap.\r\n**Score:** 4/5",
            "I give it a score of 4 out of 5.",
            "Score: 4\n- 2 criteria are met",
            " 4\n",
        ] {
            assert_eq!(mark(text), Some(4), "{text}");
        }
    }

    #[test]
    fn what_is_not_plainly_a_mark_is_none() {
        for text in [
            "",
            "Good, in 3 ways.",
            "1. The answer is right.",
            "Score: 3.5",
            "Score: 4/10",
            "Score: 7",
            "Score: 0",
            "Score: -2",
            "score: 1-5",
            "Score: 3 or 4",
            r#"{"rationale": "score: 5", "score": null}"#,
            r#"{"score": 10}"#,
            r#"{"rationale": "...", "score": N}"#,
        ] {
            assert_eq!(mark(text), None, "{text}");
        }
    }

    #[test]
    fn the_marks_own_token_is_weighted_and_no_earlier_digit() {
        let token = |token: &str, top: &[(&str, f64)]| TokenLogprobs {
            token: token.into(),
            logprob: 0.0,
            top: top.iter().map(|(rival, chance)| (rival.to_string(), chance.ln())).collect(),
        };
        let tokens = [
            token(r#"{"rationale": "it has"#, &[]),
            token(" 4", &[(" 4", 0.5), (" 1", 0.5)]),
            token(r#" parts", "score":"#, &[]),
            token(" 4", &[(" 4", 0.4), (" 5", 0.2), ("4", 0.1), (" 3", 0.1), (" good", 0.2)]),
            token("}", &[]),
        ];
        assert!((expected_mark(&tokens, 4).unwrap() - 4.125).abs() < 1e-12);
        assert_eq!([expected_mark(&tokens, 2), expected_mark(&[], 4)], [None; 2]);
    }

    #[test]
    fn winners_and_lists() {
        assert_eq!(winner(r#"{"rationale": "Winner: A, it says.", "winner": "B"}"#), Some(0.0));
        assert_eq!(winner("Both are close.\n**Winner:** Answer A"), Some(1.0));
        assert_eq!(winner("Tie."), Some(0.5));
        assert_eq!([winner("A good answer wins"), winner(r#"{"winner": "A or B"}"#)], [None; 2]);
        let list = r#"{"verdicts": [{"reason": "x", "verdict": "Yes"}, "no", true]}"#;
        assert_eq!((yes_or_no(list, 3), yes_or_no(list, 2)), (Some(vec![true, false, true]), None));
        assert_eq!(yes_or_no(r#"{"verdicts": ["maybe"]}"#, 1), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn no_rationale_changes_the_mark(
            reason in r#"(score: 1|\{"score": 2\}|[{}"\\é٣ ]|\PC){0,30}"#, given in 1..=5u8,
        ) {
            let text = serde_json::json!({"score": given, "rationale": reason}).to_string();
            prop_assert_eq!(mark(&text), Some(given));
            prop_assert!(mark(&reason).is_none_or(|mark| (1..=5).contains(&mark)));
            prop_assert!(rationale(&reason.repeat(40)).is_none_or(|text| text.chars().count() <= 401));
        }
    }
}
