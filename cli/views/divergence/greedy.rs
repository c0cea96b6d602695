//! Greedy answers: how alike each pair is, and two texts side by side.

use super::{nulls, row};
use crate::output::{self, Column, Table};
use anyhow::Result;
use console::style;
use llmfleet_analysis::divergence::{Pair, pairs};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::{Likeness, Test};
use serde::Serialize;
use serde_json::{Value, json};

/// Of a long prompt, the end is shown.
const PROMPT_LETTERS: usize = 240;

/// One for each pair, and one for each result that has none.
pub(super) fn rows(results: &[&TaskResult]) -> Vec<Value> {
    let of_pair = |(pair, result): (&Pair, &TaskResult)| {
        let mut figures = json!(pair);
        figures["noise"] = pair.is_noise().into();
        figures["embedder"] = json!(result.greedy().map(|summary| &summary.embedder));
        row(result, "greedy", figures)
    };
    let alone =
        results.iter().filter(|result| result.greedy().is_none_or(|summary| summary.pairs.is_empty()));
    let alone = alone.map(|result| row(result, "greedy", nulls(json!(Pair::default()))));
    pairs(results).into_iter().map(of_pair).chain(alone).collect()
}

pub(super) fn show(test: Test, results: &[&TaskResult]) -> Result<()> {
    let newest = results.iter().map(|result| result.closed_at).max().map(output::local_time);
    output::paragraph(&format!("Greedy answers to {test}, {}", newest.unwrap_or_default()))?;
    let pairs = pairs(results);
    if pairs.is_empty() {
        return Ok(());
    }
    let figures = ["identical", "parts\nat", "word\noverlap", "length\nratio", "cosine"].map(Column::number);
    let mut table = Table::new([Column::text("pair")].into_iter().chain(figures));
    for (pair, _) in &pairs {
        table.row([
            format!("{}\nand {}", pair.one, if pair.is_noise() { "itself" } else { &pair.other }),
            format!("{:.0}/{}", pair.identical * f64::from(pair.n), pair.n),
            parting(pair.first_token, pair.first_word).unwrap_or_else(|| "-".into()),
            format!("{:.2}", pair.word_jaccard),
            format!("{:.2}", pair.len_ratio),
            pair.cos_sim.map_or("-".into(), |cosine| format!("{cosine:.3}")),
        ]);
    }
    output::print(format_args!("{table}\n"))?;
    let embeds =
        results.iter().any(|result| result.greedy().is_some_and(|summary| summary.embedder.is_some()));
    let legend = [
        "A model with itself shows run-to-run noise. \"Parts at\" is the median place of the first difference.",
        if embeds { "" } else { " `--embedder embeddinggemma-300m-q8_0` adds the cosine." },
        if pairs.iter().all(|(pair, _)| pair.is_noise()) {
            " Pairs need several variants, several `--runtime`s or `--each-machine`."
        } else {
            ""
        },
    ];
    output::paragraph(&legend.concat())
}

fn parting(token: Option<u32>, word: Option<u32>) -> Option<String> {
    token.map(|place| format!("token {place}")).or(word.map(|place| format!("word {place}")))
}

/// Two answers to one prompt.
#[derive(Serialize)]
pub(crate) struct Texts {
    pub id: String,
    pub prompt: Option<String>,
    pub one: String,
    pub other: String,
    pub response: Option<String>,
    pub other_response: Option<String>,
    #[serde(flatten)]
    pub likeness: Likeness,
}

impl Texts {
    pub(crate) fn show(&self) -> Result<()> {
        let Likeness { first_token, first_word, word_jaccard, cos_sim, .. } = self.likeness;
        let cosine = cos_sim.map(|cosine| format!(", cosine {cosine:.3}")).unwrap_or_default();
        let verdict = parting(first_token, first_word).map_or("identical".into(), |place| {
            format!("parts at {place}, word overlap {word_jaccard:.2}{cosine}")
        });
        output::print(style(output::plain(&format!("{}: {verdict}", self.id))).bold())?;
        if let Some(prompt) = &self.prompt {
            let start = prompt.char_indices().nth_back(PROMPT_LETTERS).map_or(0, |(at, _)| at);
            let cut = if start > 0 { "[…] " } else { "" };
            output::note("prompt:", &format!("{cut}{}", prompt[start..].replace('\n', " ")))?;
        }
        let other = if self.one == self.other { "its second answer" } else { &self.other };
        let mut table = Table::new([&*self.one, other].map(|name| Column::text(output::plain(name))));
        table.row([&self.response, &self.other_response].map(|text| match text.as_deref().map(str::trim) {
            None => "(not stored)".into(),
            Some("") => "(no text)".into(),
            Some(text) => text.to_owned(),
        }));
        output::print(format_args!("{table}\n"))
    }
}
