//! What a page asks for several times a second while its sweeps run.

use super::parts::{NONE, spot_name};
use llmfleet_analysis::arena::{BoutReport, HeatReport};
use llmfleet_common::{LiveSlot, SlotState, Spot};
use serde_json::{Map, Value, json};

/// Changes whenever the page has to be drawn again.
pub(super) fn phase(report: &BoutReport) -> String {
    let of_heat = |heat: &HeatReport| match &heat.status {
        Some(status) if heat.is_running() => status.tally.left.to_string(),
        _ => "ended".into(),
    };
    format!("{} {}", report.bout.is_blind, report.heats.iter().map(of_heat).collect::<Vec<_>>().join(" "))
}

pub(super) fn slot_id(spot: Spot) -> String {
    format!("slot-{}", spot_name(spot))
}

/// A blind round's words are all ours, since the sweep's name its variant and its machine.
fn doing(heat: &HeatReport, is_blind: bool) -> String {
    let Some(status) = &heat.status else { return String::new() };
    match (&status.waiting, status.activities.first()) {
        (Some(_), _) if is_blind => "It cannot go on just now. Show the names to see why.".into(),
        (Some(why), _) => format!("Waiting: {why}"),
        (None, Some(first)) if !is_blind && first.progress.load.is_none() => {
            let share = first.progress.bytes.and_then(|(done, all)| (done * 100).checked_div(all));
            format!(
                "{}{}",
                first.progress.activity,
                share.map(|share| format!(", {share}%")).unwrap_or_default()
            )
        }
        (None, _) => "Getting ready, or waiting for its turn".into(),
    }
}

fn parts(slot: &LiveSlot) -> Value {
    let state = match slot.state {
        SlotState::Waiting => "Reading the prompt",
        SlotState::Reasoning => "Reasoning",
        SlotState::Answering => "Answering",
        SlotState::Done => "Done",
        SlotState::Failed => "Failed",
    };
    let rate = |sign: &str, rate: Option<u64>| rate.map_or(NONE.into(), |rate| format!("{sign}{rate}"));
    json!({
        "kind": slot.state,
        "state": state,
        "tokens": rate("≈ ", slot.tokens_per_s),
        "chars": rate("", slot.chars_per_s),
        "length": slot.chars.to_string(),
        "text": slot.text,
        "reasoning": slot.reasoning,
    })
}

/// The texts of each slot that streams, by the id of its element.
pub fn live(report: &BoutReport) -> Value {
    let (bout, mut slots, mut note) = (&report.bout, Map::new(), String::new());
    for (place, (asked, heat)) in bout.heats.iter().zip(&report.heats).enumerate() {
        match heat.live() {
            Some((batch, load)) => {
                for (slot, shown) in load.slots.iter().enumerate() {
                    let spot = Spot { heat: place, batch, slot: asked.restarts.unwrap_or(slot) };
                    slots.insert(slot_id(spot), parts(shown));
                }
                if !bout.is_round() {
                    note = format!("Batch {} of {} is running.", batch + 1, bout.batches.len());
                }
            }
            None if !heat.is_running() => {}
            None if bout.is_round() => {
                let waiting = json!({"state": doing(heat, bout.is_blind), "tokens": NONE, "chars": NONE, "length": NONE});
                slots.insert(slot_id(Spot { heat: place, batch: 0, slot: 0 }), waiting);
            }
            None if note.is_empty() => note = doing(heat, false),
            None => {}
        }
    }
    json!({"phase": phase(report), "note": note, "slots": slots})
}
