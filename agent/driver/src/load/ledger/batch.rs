//! The slots of a batch: what each says, and what all gave in each step of the window.

use crate::load::output::Flow;
use llmfleet_common::text::{CUT_MARK, cut_to_store};
use llmfleet_common::{BatchRun, BatchSlot, LiveSlot, ScriptLine, SlotState, Timing};
use llmfleet_inference::Chunk;
use std::time::Instant;

/// Of a batch's answers together. Its evidence travels as one message, in which JSON may double a text.
const MOST_KEPT_BYTES: usize = 6 << 20;
/// Of the ends of a slot's answer and reasoning that a live event carries: alone, and in a grid.
const SHOWN_BYTES: (usize, usize) = (128 << 10, 256);
/// A shorter stretch of output says nothing of its speed.
const LEAST_FLOW_S: f64 = 0.2;

pub(super) struct Batch {
    run: BatchRun,
    live: Vec<LiveSlot>,
    flows: Vec<Option<AfterFirst>>,
    slot_bytes: usize,
    shown_bytes: usize,
}

/// What a slot has sent after its first chunk.
#[derive(Clone, Copy)]
struct AfterFirst {
    first: Instant,
    last: Instant,
    chunks: u64,
    chars: u64,
}

impl Batch {
    pub(super) fn new(script: &[ScriptLine], shows_text: bool) -> Self {
        let live =
            script.iter().map(|line| LiveSlot { item: line.id.clone(), ..LiveSlot::default() }).collect();
        let run = BatchRun { slots: vec![BatchSlot::default(); script.len()], steps: Vec::new() };
        let shown_bytes = match script {
            _ if !shows_text => 0,
            [_] => SHOWN_BYTES.0,
            _ => SHOWN_BYTES.1,
        };
        let (flows, slot_bytes) = (vec![None; script.len()], MOST_KEPT_BYTES / script.len().max(1));
        Self { run, live, flows, slot_bytes, shown_bytes }
    }

    pub(super) fn live(&self, tokens_per_chunk: f64) -> Vec<LiveSlot> {
        let end =
            |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(self.shown_bytes))..].into();
        let slots = self.live.iter().zip(&self.run.slots).zip(&self.flows).map(|((live, slot), flow)| {
            let rate = |amount: &dyn Fn(AfterFirst) -> f64| {
                let flow = (*flow)?;
                let seconds = (flow.last - flow.first).as_secs_f64();
                (seconds >= LEAST_FLOW_S).then(|| (amount(flow) / seconds).round() as u64)
            };
            LiveSlot {
                tokens_per_s: rate(&|flow| flow.chunks as f64 * tokens_per_chunk),
                chars_per_s: rate(&|flow| flow.chars as f64),
                text: end(&slot.reply.text),
                reasoning: end(&slot.reply.reasoning),
                ..live.clone()
            }
        });
        slots.collect()
    }

    pub(super) fn says(&mut self, slot: usize, chunk: Chunk<'_>, chars: u32) {
        let (live, reply) = (&mut self.live[slot], &mut self.run.slots[slot].reply);
        live.chars += u64::from(chars);
        match &mut self.flows[slot] {
            Some(flow) => {
                (flow.last, flow.chunks, flow.chars) =
                    (chunk.at, flow.chunks + 1, flow.chars + u64::from(chars))
            }
            none => *none = Some(AfterFirst { first: chunk.at, last: chunk.at, chunks: 0, chars: 0 }),
        }
        live.state = if chunk.reasoning.is_empty() { SlotState::Answering } else { SlotState::Reasoning };
        keep(&mut reply.reasoning, chunk.reasoning, self.slot_bytes / 2);
        keep(&mut reply.text, chunk.text, self.slot_bytes.saturating_sub(reply.reasoning.len()));
        reply.is_truncated = reply.text.ends_with(CUT_MARK);
    }

    /// The first slot to end has closed the window.
    pub(super) fn completed(
        &mut self,
        slot: usize,
        timing: &Timing,
        flow: &Flow,
        window: Option<(f64, f64)>,
    ) {
        self.live[slot].state = SlotState::Done;
        let reply = &mut self.run.slots[slot].reply;
        reply.usage = timing.into();
        reply.is_truncated |= timing.finish_reason.as_deref() == Some("length");
        reply.ttft_ms = timing.chunk_us.first().map(|&us| us as f64 / 1e3);
        reply.total_ms = Some(timing.total_us as f64 / 1e3);
        let Some((opened_s, closed_s)) = window else { return };
        self.run.steps.resize(((closed_s - opened_s) / BatchRun::STEP_S) as usize, (0.0, 0));
        for (number, (tokens, chars)) in self.run.steps.iter_mut().enumerate() {
            let edge = |steps: usize| opened_s + steps as f64 * BatchRun::STEP_S;
            let output = flow.between(edge(number), edge(number + 1));
            *tokens += output.tokens.unwrap_or(0.0);
            *chars += output.chars as u32;
        }
    }

    pub(super) fn failed(&mut self, slot: usize, message: &str) {
        self.live[slot].state = SlotState::Failed;
        self.run.slots[slot].error = Some(message.into());
    }

    pub(super) fn close(mut self, script: &[ScriptLine]) -> BatchRun {
        for ((slot, live), line) in self.run.slots.iter_mut().zip(self.live).zip(script) {
            slot.item = live.item;
            slot.prompt = line.messages.last().map(|message| message.content.clone()).unwrap_or_default();
            slot.criteria = line.criteria.clone();
            if live.state == SlotState::Waiting {
                slot.error = Some("the budget did not allow it".into());
            }
        }
        self.run
    }
}

fn keep(kept: &mut String, more: &str, most_bytes: usize) {
    if !more.is_empty() && !kept.ends_with(CUT_MARK) {
        kept.push_str(more);
        cut_to_store(kept, most_bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_kept_is_marked_once() {
        let mut kept = String::new();
        ["ab", "가나", "c", "d"].iter().for_each(|more| keep(&mut kept, more, 7));
        assert_eq!(kept, format!("ab가{CUT_MARK}"));
    }
}
