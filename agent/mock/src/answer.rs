//! One scripted answer, in each API's words.

use crate::{Behavior, Fault, Seen};
use axum::body::Body;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use std::{io, time::Duration};
use tokio::time::{Instant, sleep, sleep_until};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Api {
    OpenAi,
    LlamaCpp,
    Ollama,
}

impl Api {
    fn frame(self, event: Value) -> String {
        if self == Self::Ollama { format!("{event}\n") } else { format!("data: {event}\n\n") }
    }

    fn chunk(self, tokens: u32, so_far: u32) -> String {
        let text = " word".repeat(tokens as usize);
        self.frame(match self {
            Self::OpenAi => json!({"model": "mock", "choices": [{"delta": {"content": text}}]}),
            Self::LlamaCpp => json!({"content": text, "stop": false, "tokens_predicted": so_far}),
            Self::Ollama => json!({"message": {"content": text}, "done": false}),
        })
    }

    fn ending(self, behavior: &Behavior, seen: &Seen, prefill: Duration) -> String {
        let &Seen { prompt_tokens, cached_tokens, output_tokens, max_tokens, .. } = seen;
        let reason = if output_tokens == max_tokens { "length" } else { "stop" };
        let decode = behavior.per_token * output_tokens.saturating_sub(1);
        let accepted = if seen.body["ignore_eos"] == true { output_tokens } else { output_tokens * 3 / 4 };
        match self {
            Self::OpenAi => {
                let usage = behavior.sends_usage.then(|| {
                    json!({"prompt_tokens": prompt_tokens, "completion_tokens": output_tokens,
                           "prompt_tokens_details": {"cached_tokens": cached_tokens}})
                });
                let finish = self.frame(json!({"choices": [{"delta": {}, "finish_reason": reason}]}));
                finish + &self.frame(json!({"choices": [], "usage": usage})) + "data: [DONE]\n\n"
            }
            Self::LlamaCpp => self.frame(json!({
                "content": "", "stop": true, "stop_type": "limit", "tokens_predicted": output_tokens,
                "timings": {
                    "cache_n": cached_tokens, "prompt_n": prompt_tokens - cached_tokens,
                    "prompt_ms": prefill.as_secs_f64() * 1e3,
                    "predicted_n": output_tokens, "predicted_ms": decode.as_secs_f64() * 1e3,
                    "draft_n": behavior.drafts.then_some(output_tokens), "draft_n_accepted": accepted,
                },
            })),
            Self::Ollama => self.frame(json!({
                "done": true, "done_reason": reason,
                "prompt_eval_count": prompt_tokens, "prompt_eval_duration": prefill.as_nanos() as u64,
                "eval_count": output_tokens, "eval_duration": decode.as_nanos() as u64,
            })),
        }
    }
}

pub(crate) fn stream(api: Api, behavior: &Behavior, seen: &Seen, fault: Option<Fault>) -> Body {
    let prefill =
        Duration::from_secs_f64(f64::from(seen.prompt_tokens - seen.cached_tokens) / behavior.prefill_tps);
    let first_due = Instant::now() + behavior.delay + prefill;
    let (total, step, per_token) = (seen.output_tokens, behavior.tokens_per_chunk, behavior.per_token);
    let chunks = match fault {
        Some(Fault::ErrorAfter(n) | Fault::CutAfter(n) | Fault::StallAfter(n) | Fault::ExitAfter(n)) => n,
        _ => usize::MAX,
    };
    // Each is due at a fixed time, so that a late one does not delay the rest.
    let text = stream::iter((0..total).step_by(step as usize).take(chunks)).then(move |before| async move {
        let so_far = before.saturating_add(step).min(total);
        sleep_until(first_due + per_token * (so_far - 1)).await;
        Ok(api.chunk(so_far - before, so_far))
    });
    let ending = api.ending(behavior, seen, prefill);
    let ending = match fault {
        Some(Fault::StallAfter(_)) => {
            stream::repeat(()).then(|()| after_pause(Ok(": keep-alive\n\n".into()))).boxed()
        }
        Some(Fault::CutAfter(_)) => {
            stream::once(after_pause(Err(io::ErrorKind::ConnectionAborted.into()))).boxed()
        }
        Some(Fault::ExitAfter(_)) => stream::once(async { crate::llama_server::crash() }).boxed(),
        Some(Fault::ErrorAfter(_)) => {
            stream::iter([Ok(api.frame(json!({"error": {"message": "the engine died"}})) + &ending)]).boxed()
        }
        _ => stream::iter([Ok(ending)]).boxed(),
    };
    let role =
        (api == Api::OpenAi).then(|| api.frame(json!({"choices": [{"delta": {"role": "assistant"}}]})));
    Body::from_stream(stream::iter(role.map(Ok)).chain(text).chain(ending))
}

/// The pause lets what came before reach the client.
async fn after_pause(piece: io::Result<String>) -> io::Result<String> {
    sleep(Duration::from_millis(20)).await;
    piece
}

pub(crate) fn replay(pieces: Vec<(Duration, Vec<u8>)>) -> Body {
    Body::from_stream(stream::iter(pieces).then(|(pause, bytes)| async move {
        sleep(pause).await;
        io::Result::Ok(bytes)
    }))
}
