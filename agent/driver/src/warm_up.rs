//! Requests that are not measured. They also find the fields that a server rejects and how it counts.

use crate::prompt::{frame_words, passage_words};
use crate::sizing::Sizer;
use llmfleet_inference::{Client, Result};

/// The least that some hosted APIs accept, and enough to get past a model's opening control tokens.
pub(crate) const SHORT_ANSWER_TOKENS: u32 = 16;
/// One full batch on llama.cpp, whose first use is slower than its second.
const BATCH_TOKENS: u32 = 512;
const MOST_REPEATS: usize = 4;
/// A server is warm once a request takes at least this share of the time of the one before.
const STEADY_SHARE: f64 = 0.9;

/// `shortest` and `longest` are the prompt lengths that will be measured.
pub(crate) async fn warm_up(
    client: &mut Client,
    sizer: &mut Sizer,
    shortest: u32,
    longest: u32,
) -> Result<()> {
    let mut previous_us = loop {
        match short_request(client, sizer).await {
            Err(error) if client.drop_rejected_field(&error) => {}
            other => break other?,
        }
    };
    match longer_requests(client, sizer, shortest, longest).await {
        // The scenarios that are too long find that out for themselves.
        Err(error) if error.beyond_context().is_some() => {}
        other => other?,
    }
    for _ in 0..MOST_REPEATS {
        let took_us = short_request(client, sizer).await?;
        if took_us as f64 >= previous_us as f64 * STEADY_SHARE {
            break;
        }
        previous_us = took_us;
    }
    Ok(())
}

async fn short_request(client: &Client, sizer: &mut Sizer) -> Result<u64> {
    Ok(sizer.ask_in_words(client, frame_words(), SHORT_ANSWER_TOKENS).await?.timing.total_us)
}

async fn longer_requests(client: &Client, sizer: &mut Sizer, shortest: u32, longest: u32) -> Result<()> {
    sizer.ask(client, shortest.min(BATCH_TOKENS), SHORT_ANSWER_TOKENS).await?;
    // Longer prompts repeat the passage, so its count gives theirs without a long prefill.
    let whole_passage = frame_words() + passage_words();
    if !client.tokenizes() && sizer.words_for(longest) > whole_passage {
        sizer.ask_in_words(client, whole_passage, SHORT_ANSWER_TOKENS).await?;
    }
    Ok(())
}
