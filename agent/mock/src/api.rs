//! The events of an answer, in each API's words.

use crate::script::Piece;
use crate::{Behavior, Seen};
use serde_json::{Value, json};
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Api {
    OpenAi,
    Completions,
    LlamaCpp,
    Ollama,
    Anthropic,
    Gemini,
    Cohere,
    Bedrock,
}

impl Api {
    pub(crate) fn frame(self, event: Value) -> Vec<u8> {
        match self {
            Self::Ollama => format!("{event}\n").into(),
            Self::Bedrock => aws_frame(&event),
            _ => format!("data: {event}\n\n").into(),
        }
    }

    pub(crate) fn opening(self) -> Option<Vec<u8>> {
        (self == Self::OpenAi).then(|| self.frame(json!({"choices": [{"delta": {"role": "assistant"}}]})))
    }

    pub(crate) fn chunk(self, piece: Piece, so_far: u32) -> Vec<u8> {
        let delta = |delta: Value| json!({"model": "mock", "choices": [{"delta": delta}]});
        let message = |message: Value| json!({"message": message, "done": false});
        let block = |delta: Value| json!({"type": "content_block_delta", "index": 0, "delta": delta});
        let part = |part: Value| json!({"candidates": [{"content": {"parts": [part]}}]});
        let content =
            |content: Value| json!({"type": "content-delta", "delta": {"message": {"content": content}}});
        self.frame(match (self, piece) {
            (Self::OpenAi, Piece::Text(text)) => delta(json!({"content": text})),
            (Self::OpenAi, Piece::Reasoning(text)) => delta(json!({"reasoning_content": text})),
            (Self::OpenAi, Piece::Call { index, name, arguments }) => delta(json!({"tool_calls": [{
                "index": index, "id": format!("call-{index}"),
                "function": {"name": name, "arguments": arguments.to_string()},
            }]})),
            (Self::Ollama, Piece::Text(text)) => message(json!({"content": text})),
            (Self::Ollama, Piece::Reasoning(text)) => message(json!({"thinking": text})),
            (Self::Ollama, Piece::Call { name, arguments, .. }) => {
                message(json!({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}))
            }
            (Self::Completions, Piece::Text(text)) => json!({"choices": [{"text": text}]}),
            (Self::LlamaCpp, Piece::Text(text)) => {
                json!({"content": text, "stop": false, "tokens_predicted": so_far})
            }
            (Self::Anthropic, Piece::Text(text)) => block(json!({"type": "text_delta", "text": text})),
            (Self::Gemini, Piece::Text(text)) => part(json!({"text": text})),
            (Self::Cohere, Piece::Text(text)) => content(json!({"text": text})),
            (Self::Bedrock, Piece::Text(text)) => json!({"contentBlockIndex": 0, "delta": {"text": text}}),
            _ => json!({}),
        })
    }

    pub(crate) fn ending(self, behavior: &Behavior, seen: &Seen, prefill: Duration) -> Vec<u8> {
        let &Seen { prompt_tokens, cached_tokens, output_tokens, max_tokens, .. } = seen;
        let reason = |cut, whole| if output_tokens == max_tokens { cut } else { whole };
        let decode = behavior.per_token * output_tokens.saturating_sub(1);
        let accepted = if seen.body["ignore_eos"] == true { output_tokens } else { output_tokens * 3 / 4 };
        let uncached = prompt_tokens - cached_tokens;
        let events = match self {
            Self::OpenAi | Self::Completions => {
                let usage = behavior.sends_usage.then(|| {
                    json!({"prompt_tokens": prompt_tokens, "completion_tokens": output_tokens,
                           "prompt_tokens_details": {"cached_tokens": cached_tokens}})
                });
                let finish = json!({"choices": [{"delta": {}, "finish_reason": reason("length", "stop")}]});
                let counts = json!({"choices": [], "usage": usage});
                return [self.frame(finish), self.frame(counts), b"data: [DONE]\n\n".into()].concat();
            }
            Self::LlamaCpp => vec![json!({
                "content": "", "stop": true, "stop_type": reason("limit", "eos"),
                "tokens_predicted": output_tokens,
                "timings": {
                    "cache_n": cached_tokens, "prompt_n": uncached, "prompt_ms": prefill.as_secs_f64() * 1e3,
                    "predicted_n": output_tokens, "predicted_ms": decode.as_secs_f64() * 1e3,
                    "draft_n": behavior.drafts.then_some(output_tokens), "draft_n_accepted": accepted,
                },
            })],
            Self::Ollama => vec![json!({
                "done": true, "done_reason": reason("length", "stop"),
                "prompt_eval_count": prompt_tokens, "prompt_eval_duration": prefill.as_nanos() as u64,
                "eval_count": output_tokens, "eval_duration": decode.as_nanos() as u64,
            })],
            Self::Anthropic => vec![
                json!({"type": "message_delta", "delta": {"stop_reason": reason("max_tokens", "end_turn")},
                       "usage": {"input_tokens": uncached, "cache_read_input_tokens": cached_tokens,
                                 "output_tokens": output_tokens}}),
                json!({"type": "message_stop"}),
            ],
            Self::Gemini => vec![json!({
                "candidates": [{"finishReason": reason("MAX_TOKENS", "STOP")}],
                "usageMetadata": {"promptTokenCount": prompt_tokens, "candidatesTokenCount": output_tokens,
                                  "cachedContentTokenCount": cached_tokens},
            })],
            Self::Cohere => vec![json!({"type": "message-end", "delta": {
                "finish_reason": reason("MAX_TOKENS", "COMPLETE"),
                "usage": {"tokens": {"input_tokens": prompt_tokens, "output_tokens": output_tokens},
                          "cached_tokens": cached_tokens},
            }})],
            Self::Bedrock => vec![
                json!({"stopReason": reason("max_tokens", "end_turn")}),
                json!({"usage": {"inputTokens": uncached, "cacheReadInputTokens": cached_tokens,
                                 "outputTokens": output_tokens}}),
            ],
        };
        events.into_iter().flat_map(|event| self.frame(event)).collect()
    }
}

fn aws_frame(event: &Value) -> Vec<u8> {
    let (kind, payload) = event.get("error").map_or(("event", event), |error| ("exception", error));
    let header = [b"\x0d:message-type\x07\x00", &[kind.len() as u8][..], kind.as_bytes()].concat();
    let payload = payload.to_string();
    let lengths = [16 + header.len() + payload.len(), header.len()];
    let mut frame: Vec<u8> = lengths.iter().flat_map(|length| (*length as u32).to_be_bytes()).collect();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(header.into_iter().chain(payload.bytes()));
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}
