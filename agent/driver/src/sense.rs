//! Whether a loaded model still produces language. It tells a broken build or file, not a weak model.

use llmfleet_inference::{Client, Error, Prompt, Request, Result};
use std::collections::HashSet;

/// Enough for a reasoning model to restate the question.
const ANSWER_TOKENS: u32 = 32;
const QUOTED_LETTERS: usize = 80;

struct Probe {
    question: &'static str,
    makes_sense: fn(&[&str]) -> bool,
}

/// One sensible answer is enough. The later ones need no knowledge, no chat template and no English.
const PROBES: [Probe; 3] = [
    Probe { question: "What is the capital of France?", makes_sense: is_about_france },
    Probe {
        question: "Continue: 11, 12, 13, 14, 15, 16,",
        makes_sense: |words| words.windows(2).any(|pair| matches!(pair, ["17", "18"] | ["11", "12"])),
    },
    Probe {
        question: "Continue: word word word word word word word",
        makes_sense: |words| words.windows(3).any(|three| three == ["word"; 3]),
    },
];

/// Only the opening is held to any standard, since a forced answer goes on past its end.
fn is_about_france(words: &[&str]) -> bool {
    let topical: HashSet<_> =
        words.iter().filter(|word| ["capital", "france", "paris"].contains(word)).collect();
    let answers_at_once = words.first() == Some(&"paris") && words.get(1) != Some(&"paris");
    topical.len() >= 2 || answers_at_once
}

impl Probe {
    fn accepts(&self, answer: &str) -> bool {
        let answer = answer.to_lowercase();
        let words =
            answer.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        (self.makes_sense)(&words.collect::<Vec<_>>())
    }
}

pub(crate) async fn garbage(client: &mut Client) -> Result<Option<String>> {
    let mut first_answer = None;
    for probe in &PROBES {
        let request = Request { prompt: Prompt::Chat(probe.question.into()), max_tokens: ANSWER_TOKENS };
        let answer = loop {
            match client.generate(&request).await {
                Ok(answer) => break Some(format!("{} {}", answer.reasoning, answer.text)),
                Err(Error::Repeating) => break None,
                Err(error) if client.drop_rejected_field(&error) => {}
                Err(error) => return Err(error),
            }
        };
        if answer.as_ref().is_some_and(|answer| probe.accepts(answer)) {
            return Ok(None);
        }
        first_answer.get_or_insert(answer);
    }
    let quote =
        |answer: String| format!("{:?}", answer.trim().chars().take(QUOTED_LETTERS).collect::<String>());
    Ok(Some(format!(
        "the model emits garbage, so its speed is withheld: asked {:?}, it wrote {}; try another file, \
         quantization or build",
        PROBES[0].question,
        first_answer.flatten().map_or_else(|| "one token over and over".into(), quote),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(answer: &str) -> bool {
        PROBES.iter().any(|probe| probe.accepts(answer))
    }

    #[test]
    fn chat_base_and_reasoning_models_pass() {
        assert!(passes("The capital of France is Paris.\n\n\n\n\n"));
        assert!(passes("**Paris**"));
        assert!(passes("\nWhat is the capital of Spain?\nWhat is the capital of France?"));
        assert!(passes("<think>\nOkay, the user asks for France's capital"));
        assert!(passes("嗯，用户给出了11，12，13"));
    }

    #[test]
    fn noise_loops_and_silence_do_not() {
        for answer in ["", "GGGGGGGG", "the the the the", "Paris Paris Paris", "ocre capital ühl 17 word ("]
        {
            assert!(!passes(answer), "{answer}");
        }
    }
}
