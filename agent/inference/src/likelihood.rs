//! How likely a model finds given tokens. llama-server reports only those that it generates, so it is made to
//! generate them; the probabilities that it reports are from before the forcing.

use crate::dialect::llama_cpp::greedy;
use crate::tokenizer::Tokenized;
use crate::{Client, Error, Result};
use llmfleet_common::{Likelihood, Reply, Usage};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashSet;

const FORCING_BIAS: u32 = 1000;
/// Tokens forced in one request.
const LONGEST_RUN: usize = 256;
/// Enough to hold the letters of a multiple choice.
const USUAL_RIVALS: u32 = 64;
/// The server's probabilities are single floats, so a lower logprob arrives as minus infinity.
const LOWEST_LOGPROB: f64 = -104.0;

/// What a model thought of a token that it was given.
#[derive(Debug, Clone, PartialEq)]
pub struct ScoredToken {
    pub id: u32,
    pub text: String,
    pub logprob: f64,
    /// Whether greedy decoding would have written it.
    pub is_greedy: bool,
    /// The likeliest tokens at its place, likeliest first.
    pub top: Vec<Rival>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Rival {
    pub id: u32,
    #[serde(rename = "token")]
    pub text: String,
    pub logprob: f64,
}

#[derive(Deserialize)]
struct Generated {
    id: u32,
    token: String,
    logprob: f64,
    top_logprobs: Vec<Rival>,
}

fn scored(token: Rival, rivals: &[Rival], top: u8) -> ScoredToken {
    let floored = |rival: &Rival| Rival { logprob: rival.logprob.max(LOWEST_LOGPROB), ..rival.clone() };
    let Rival { id, text, logprob } = floored(&token);
    let is_greedy = rivals.first().is_some_and(|best| best.id == id);
    ScoredToken { id, text, logprob, is_greedy, top: rivals.iter().take(top.into()).map(floored).collect() }
}

fn scored_among(id: u32, rivals: &[Rival], top: u8) -> Option<ScoredToken> {
    rivals.iter().find(|rival| rival.id == id).map(|token| scored(token.clone(), rivals, top))
}

impl Client {
    /// Scores each of `tokens[from..]` after those before it, with its `top` likeliest rivals. `from` is at
    /// least 1. Only where the client [tokenizes](Self::tokenizes).
    pub async fn score_tokens(&self, tokens: &[u32], from: usize, top: u8) -> Result<Vec<ScoredToken>> {
        if !self.tokenizes() || from == 0 {
            return Err(Error::Unsupported("say how likely these tokens are"));
        }
        let wanted = tokens.get(from..).unwrap_or_default();
        let ordinary = if wanted.len() > 1 { self.ordinary_among(wanted).await? } else { HashSet::new() };
        let mut all = Vec::new();
        while all.len() < wanted.len() {
            let (before, rest) = tokens.split_at(from + all.len());
            let run = rest.iter().take(LONGEST_RUN).take_while(|id| ordinary.contains(id)).count();
            let mut next = self.force(before, &rest[..run.max(1)], top).await?;
            if next.is_empty() && run > 1 {
                next = self.force(before, &rest[..1], top).await?;
            }
            if next.is_empty() {
                next.push(self.search(before, rest[0], top).await?);
            }
            all.extend(next);
        }
        Ok(all)
    }

    /// Those that a grammar may name. One that names an end token aborts the server, and plain text has none.
    async fn ordinary_among(&self, tokens: &[u32]) -> Result<HashSet<u32>> {
        #[derive(Deserialize)]
        struct Piece {
            id: u32,
            /// Bytes, where it is part of a character.
            piece: Value,
        }
        let body =
            json!({"content": self.detokenize(tokens).await?, "parse_special": false, "with_pieces": true});
        let pieces = self.ask_tokenizer::<Tokenized<Piece>>("tokenize", body).await?.tokens;
        let is_plain = |text: &str| !text.is_empty() && (text.len() < 3 || !text.contains(['<', '[']));
        Ok(pieces.iter().filter(|one| one.piece.as_str().is_some_and(is_plain)).map(|one| one.id).collect())
    }

    /// As many of the first of `run` as the server could be made to write.
    async fn force(&self, before: &[u32], run: &[u32], top: u8) -> Result<Vec<ScoredToken>> {
        let generated = match self.generate_these(before, run, top.max(1).into()).await {
            // It cannot write part of a character, and an older one has no tokens in its grammars.
            Err(error @ Error::Refused { .. }) if error.beyond_context().is_none() => Vec::new(),
            other => other?,
        };
        let forced = generated.into_iter().zip(run).take_while(|(token, id)| token.id == **id);
        let score = |(Generated { id, token, logprob, top_logprobs }, _)| {
            scored(Rival { id, text: token, logprob }, &top_logprobs, top)
        };
        Ok(forced.map(score).collect())
    }

    /// Finds a token that cannot be forced among ever more rivals.
    async fn search(&self, before: &[u32], id: u32, top: u8) -> Result<ScoredToken> {
        for count in [256, 4096, i32::MAX as u32] {
            if let Some(found) = scored_among(id, &self.rivals(before, count).await?, top) {
                return Ok(found);
            }
        }
        Err(Error::Unsupported("say how likely a token is"))
    }

    async fn rivals(&self, before: &[u32], count: u32) -> Result<Vec<Rival>> {
        let whole_character = self.tokenize("a", false).await?;
        let generated =
            self.generate_these(before, &whole_character[..whole_character.len().min(1)], count).await?;
        Ok(generated.into_iter().next().map(|token| token.top_logprobs).unwrap_or_default())
    }

    async fn generate_these(&self, before: &[u32], run: &[u32], rivals: u32) -> Result<Vec<Generated>> {
        #[derive(Deserialize)]
        struct Completion {
            #[serde(default)]
            completion_probabilities: Vec<Generated>,
        }
        let mut call = greedy(before, run.len() as u32);
        (call.body["n_probs"], call.body["cache_prompt"]) = (json!(rivals), json!(true));
        call.body["response_fields"] = json!(["completion_probabilities"]);
        match run {
            [only] => call.body["logit_bias"] = json!([[only, FORCING_BIAS]]),
            _ => {
                call.body["grammar"] =
                    run.iter().fold("root ::=".into(), |rule, id| format!("{rule} <[{id}]>")).into()
            }
        }
        let wait = self.patience.for_prompt((before.len() + 4 * run.len()) as u32);
        Ok(self.fetch::<Completion>(&call, wait).await?.completion_probabilities)
    }

    /// Tokenizes as lm-eval does: the context's last blanks belong to the continuation, whose tokens are those
    /// of the whole text beyond the context's count.
    pub(crate) async fn likelihoods(&self, context: &str, continuations: &[String]) -> Result<Reply> {
        if !self.tokenizes() {
            return Err(Error::Unsupported("say how likely a text is; only llama.cpp can"));
        }
        let mut before = self.tokenize(context.trim_end(), true).await?;
        let mut endings = Vec::new();
        for continuation in continuations {
            let whole = self.tokenize(&format!("{context}{continuation}"), true).await?;
            endings.push(match whole.get(before.len()..) {
                Some(own @ [_, ..]) => own.to_vec(),
                _ => self.tokenize(continuation, false).await?,
            });
        }
        if before.is_empty() {
            let properties: Value = self.ask_tokenizer("props", Value::Null).await?;
            let mut marks =
                ["bos_token", "eos_token"].into_iter().filter_map(|name| properties[name].as_str());
            before = self.tokenize(marks.find(|mark| !mark.is_empty()).unwrap_or("\n"), false).await?;
        }
        let is_choice = endings.iter().filter(|ending| ending.len() == 1).count() > 1;
        let rivals = if is_choice { self.rivals(&before, USUAL_RIVALS).await? } else { Vec::new() };
        let mut likelihoods = Vec::new();
        for ending in &endings {
            let known = if let [only] = ending[..] { scored_among(only, &rivals, 0) } else { None };
            let scores = match known {
                Some(known) => vec![known],
                None => self.score_tokens(&[&before[..], ending].concat(), before.len(), 0).await?,
            };
            likelihoods.push(Likelihood {
                logprob: scores.iter().map(|token| token.logprob).sum(),
                tokens: scores.len() as u32,
                is_greedy: scores.iter().all(|token| token.is_greedy),
            });
        }
        let read = before.len() + endings.iter().map(Vec::len).sum::<usize>();
        let usage = Usage { prompt_tokens: Some(read as u64), output_tokens: Some(0), ..Usage::default() };
        Ok(Reply { likelihoods, usage, ..Reply::default() })
    }
}
