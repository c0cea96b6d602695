//! What one request adds to a level's latencies and counts.

use crate::load::stream::Stream;
use crate::sizing::falls_far_below;
use llmfleet_common::{LatencyTarget, LoadOddities, LoadTally, Timing};

fn ms(us: u64) -> f64 {
    us as f64 / 1e3
}

fn is_over(limit_ms: Option<f64>, ms: f64) -> bool {
    limit_ms.is_some_and(|limit| ms > limit)
}

/// The milliseconds that it waited inside the client.
fn queued_ms(stream: &Stream) -> Option<f64> {
    stream.due_s.map(|due_s| (stream.sent_s - due_s).max(0.0) * 1e3)
}

fn add_arrivals(tally: &mut LoadTally, stream: &Stream, ttft_ms: Option<f64>) {
    tally.ttft.extend(ttft_ms);
    tally.later_ttft.extend(ttft_ms.filter(|_| stream.turn.number > 0));
    tally.ttft_from_schedule.extend(ttft_ms.zip(queued_ms(stream)).map(|(ttft, queued)| ttft + queued));
    tally.chunk_gaps.extend(stream.arrivals.windows(2).map(|pair| (pair[1].at_s - pair[0].at_s) * 1e3));
}

/// The target is judged from the schedule, since that is when a user began to wait.
pub(super) fn add_completed(tally: &mut LoadTally, target: LatencyTarget, stream: &Stream, timing: &Timing) {
    let (ttft_ms, tpot_ms, latency_ms) =
        (timing.chunk_us.first().copied().map(ms), timing.ms_per_token(), ms(timing.total_us));
    let queued_ms = queued_ms(stream);
    tally.completed += 1;
    add_arrivals(tally, stream, ttft_ms);
    tally.first_answer.extend(timing.first_answer_us.map(ms));
    tally.tpot.extend(tpot_ms);
    tally.latency.add(latency_ms);
    tally.latency_from_schedule.extend(queued_ms.map(|queued| queued + latency_ms));
    let queued_ms = queued_ms.unwrap_or(0.0);
    let is_late = is_over(target.ttft_ms, queued_ms + ttft_ms.unwrap_or(latency_ms))
        || is_over(target.tpot_ms, tpot_ms.or_else(|| gap_ms(stream)).unwrap_or(0.0))
        || is_over(target.latency_ms, queued_ms + latency_ms);
    if !is_late {
        tally.good += 1;
        tally.good_tokens += u64::from(timing.output_tokens.unwrap_or(0));
    }
    add_oddities(&mut tally.oddities, stream, timing, tpot_ms);
}

/// Stands in for the time per token where the server does not count. It is never less.
fn gap_ms(stream: &Stream) -> Option<f64> {
    let [first, .., last] = stream.arrivals[..] else { return None };
    Some((last.at_s - first.at_s) * 1e3 / (stream.arrivals.len() - 1) as f64)
}

/// What it did get counts, or the slowest requests would be the ones left out.
pub(super) fn add_cut(tally: &mut LoadTally, target: LatencyTarget, stream: &Stream, cut_s: f64) {
    let since_sent_ms = |at_s: f64| (at_s - stream.sent_s) * 1e3;
    let ttft_ms = stream.arrivals.first().map(|first| since_sent_ms(first.at_s));
    let (open_ms, queued_ms) = (since_sent_ms(cut_s), queued_ms(stream).unwrap_or(0.0));
    tally.cut += 1;
    add_arrivals(tally, stream, ttft_ms);
    let is_late = is_over(target.ttft_ms, queued_ms + ttft_ms.unwrap_or(open_ms))
        || is_over(target.latency_ms, queued_ms + open_ms);
    tally.cut_late += u64::from(is_late);
}

fn add_oddities(odd: &mut LoadOddities, stream: &Stream, timing: &Timing, tpot_ms: Option<f64>) {
    let (turn, is_first) = (stream.turn, stream.turn.number == 0);
    let hides_reasoning = timing.hides_reasoning();
    odd.short += u64::from(turn.is_generated && timing.is_short_of(turn.max_tokens));
    odd.cached += u64::from(is_first && timing.cached_tokens > Some(turn.shared_tokens));
    odd.without_counts += u64::from(timing.prompt_tokens.and(timing.output_tokens).is_none());
    odd.not_streamed += u64::from(timing.output_tokens > Some(1) && tpot_ms.is_none() && !hides_reasoning);
    odd.hidden_reasoning += u64::from(hides_reasoning);
    if let Some(counted) = timing.prompt_tokens.filter(|_| turn.is_generated && is_first) {
        odd.truncated += u64::from(falls_far_below(timing, turn.prompt_tokens.into()));
        odd.sized_prompts += 1;
        odd.sized_tokens_wanted += u64::from(turn.prompt_tokens);
        odd.sized_tokens_counted += u64::from(counted);
    }
}
