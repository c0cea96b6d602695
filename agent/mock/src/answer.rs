//! One scripted answer, each chunk at its time.

use crate::api::Api;
use crate::script::Piece;
use crate::{Behavior, Fault, Seen};
use axum::body::Body;
use futures::{StreamExt, stream};
use serde_json::json;
use std::{io, time::Duration};
use tokio::time::{Instant, sleep, sleep_until};

/// Without a script, every token is one and the same word.
pub(crate) fn stream(
    api: Api,
    behavior: &Behavior,
    seen: &Seen,
    scripted: Option<Vec<Piece>>,
    fault: Option<Fault>,
) -> Body {
    let prefill =
        Duration::from_secs_f64(f64::from(seen.prompt_tokens - seen.cached_tokens) / behavior.prefill_tps);
    let first_due = Instant::now() + behavior.delay + prefill;
    let (total, per_token) = (seen.output_tokens, behavior.per_token);
    let step = if scripted.is_some() { 1 } else { behavior.tokens_per_chunk };
    let chunks = match fault {
        Some(Fault::ErrorAfter(n) | Fault::CutAfter(n) | Fault::StallAfter(n) | Fault::ExitAfter(n)) => n,
        _ => usize::MAX,
    };
    let text = stream::iter((0..total).step_by(step as usize).take(chunks)).then(move |before| {
        let so_far = before.saturating_add(step).min(total);
        let piece = match &scripted {
            Some(pieces) => pieces[before as usize].clone(),
            None => Piece::Text(" word".repeat((so_far - before) as usize)),
        };
        async move {
            // Each is due at a fixed time, so that a late one does not delay the rest.
            sleep_until(first_due + per_token * (so_far - 1)).await;
            Ok(api.chunk(piece, so_far))
        }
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
            let error = api.frame(json!({"error": {"message": "the engine died"}}));
            stream::iter([Ok([error, ending].concat())]).boxed()
        }
        _ => stream::iter([Ok(ending)]).boxed(),
    };
    Body::from_stream(stream::iter(api.opening().map(Ok)).chain(text).chain(ending))
}

/// The pause lets what came before reach the client.
async fn after_pause(piece: io::Result<Vec<u8>>) -> io::Result<Vec<u8>> {
    sleep(Duration::from_millis(20)).await;
    piece
}

pub(crate) fn replay(pieces: Vec<(Duration, Vec<u8>)>) -> Body {
    Body::from_stream(stream::iter(pieces).then(|(pause, bytes)| async move {
        sleep(pause).await;
        io::Result::Ok(bytes)
    }))
}
