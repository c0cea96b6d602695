//! One answer: shown as it arrives, then summed up. Only its text and its calls go to stdout.

use crate::output;
use anyhow::Result;
use llmfleet_common::{Chat, Price, Timing, ToolCall, Usage, text::dollars};
use llmfleet_inference::{Chunk, Client};
use std::io::Write;

#[derive(Default, serde::Serialize)]
pub(super) struct Turn {
    pub text: String,
    reasoning: String,
    pub tool_calls: Vec<ToolCall>,
    prompt_tokens: Option<u32>,
    cached_tokens: Option<u32>,
    output_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
    finish_reason: Option<String>,
    served_model: Option<String>,
    ttft_ms: Option<f64>,
    first_answer_ms: Option<f64>,
    tpot_ms: Option<f64>,
    tg_tps: Option<f64>,
    total_ms: Option<f64>,
    pub cost_usd: Option<f64>,
    pub error: Option<String>,
    error_cause: Option<&'static str>,
}

impl Turn {
    /// A request that fails gives a turn too, with what had arrived.
    pub(super) async fn take(
        client: &mut Client,
        chat: &Chat,
        sets_thinking: bool,
        price: Option<Price>,
        is_quiet: bool,
    ) -> Result<Self> {
        let mut so_far = Self::default();
        let streamed = client.ask(chat, sets_thinking, |chunk| so_far.add(chunk, is_quiet)).await;
        let shown = so_far.text.clone();
        let mut is_cut_short = false;
        let turn = match streamed {
            Err(error) => Self { error: Some(error.to_string()), error_cause: Some(error.cause()), ..so_far },
            Ok(answer) => {
                is_cut_short = answer.is_cut_short();
                let is_empty = answer.timing.chunk_us.is_empty();
                let error = is_empty.then(|| "the server ended the answer without any output".to_owned());
                let (text, reasoning, tool_calls) = (answer.text, answer.reasoning, answer.tool_calls);
                let error_cause = is_empty.then_some("empty");
                Self { text, reasoning, tool_calls, error, error_cause, ..Self::timed(answer.timing, price) }
            }
        };
        if !is_quiet {
            turn.conclude(&shown, is_cut_short, &client.target().model)?;
        }
        Ok(turn)
    }

    fn add(&mut self, chunk: Chunk<'_>, is_quiet: bool) {
        if !is_quiet {
            let ends_reasoning = !chunk.text.is_empty() && self.text.is_empty() && !self.reasoning.is_empty();
            let aside = harmless(chunk.reasoning) + if ends_reasoning { "\n\n" } else { "" };
            if !aside.is_empty() {
                write!(std::io::stderr(), "{}", console::style(aside).dim().for_stderr()).ok();
            }
            // A failure to write shows again when the line is ended.
            output::write(harmless(chunk.text).as_bytes()).ok();
        }
        self.text.push_str(chunk.text);
        self.reasoning.push_str(chunk.reasoning);
    }

    fn timed(timing: Timing, price: Option<Price>) -> Self {
        let (ms, tpot_ms) = (|us: u64| us as f64 / 1e3, timing.ms_per_token());
        Self {
            prompt_tokens: timing.prompt_tokens,
            cached_tokens: timing.cached_tokens,
            output_tokens: timing.output_tokens,
            reasoning_tokens: timing.reasoning_tokens,
            ttft_ms: timing.chunk_us.first().copied().map(ms),
            first_answer_ms: timing.first_answer_us.map(ms),
            tpot_ms,
            tg_tps: tpot_ms.map(|each| 1e3 / each),
            total_ms: Some(ms(timing.total_us)),
            cost_usd: price.and_then(|price| price.of(Usage::from(&timing))),
            finish_reason: timing.finish_reason,
            served_model: timing.served_model,
            ..Self::default()
        }
    }

    fn conclude(&self, shown: &str, is_cut_short: bool, model: &str) -> Result<()> {
        if !self.text.is_empty() {
            output::print(harmless(self.text.strip_prefix(shown).unwrap_or_default()))?;
        } else if !self.reasoning.is_empty() {
            output::say("");
        }
        for call in &self.tool_calls {
            output::print(output::plain(&format!("{}({})", call.name, call.arguments)))?;
        }
        if self.error.is_none() {
            output::say(format_args!("\n{}", self.summary(model)));
        }
        if is_cut_short {
            output::warn("the answer ran out of tokens; raise --max-tokens");
        }
        Ok(())
    }

    fn summary(&self, model: &str) -> String {
        let counted = |tokens: Option<u32>, name: &str, part: Option<u32>, kind: &str| {
            let part = part.filter(|part| *part > 0).map(|part| format!(" ({part} {kind})"));
            Some(format!("{} {name}{}", tokens?, part.unwrap_or_default()))
        };
        let line = |parts: &[Option<String>]| parts.iter().flatten().cloned().collect::<Vec<_>>().join(", ");
        let later_answer = self.first_answer_ms.filter(|_| self.first_answer_ms != self.ttft_ms);
        let times = line(&[
            self.ttft_ms.map(|ms| format!("first token {ms:.0} ms")),
            later_answer.map(|ms| format!("answer from {ms:.0} ms")),
            self.tg_tps.map(|rate| format!("{rate:.1} tokens/s")),
            self.total_ms.map(|ms| format!("{:.2} s in all", ms / 1e3)),
        ]);
        let counts = line(&[
            counted(self.prompt_tokens, "tokens in", self.cached_tokens, "cached"),
            counted(self.output_tokens, "out", self.reasoning_tokens, "reasoning"),
            self.cost_usd.map(dollars),
            self.finish_reason.as_ref().map(|reason| format!("ended by {reason}")),
            self.served_model
                .as_ref()
                .filter(|served| *served != model)
                .map(|served| format!("served as {served}")),
        ]);
        format!("{times}\n{counts}")
    }
}

/// Code keeps its tabs.
fn harmless(text: &str) -> String {
    text.split('\t').map(output::plain).collect::<Vec<_>>().join("\t")
}
