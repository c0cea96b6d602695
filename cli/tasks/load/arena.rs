//! The arena's prompts and schedules, as batches.

use super::{batches, built_in_schedule, script};
use crate::failure::bad_input;
use crate::tasks::Resolved;
use anyhow::Result;
use llmfleet_common::{
    Bout, BoutPrompt, Heat, LatencyTarget, LoadSource, LoadTest, Message, Pacing, PageSchedule, Role,
    ScriptLine, StopRule,
};
use llmfleet_registry::parse_yaml;
use std::path::Path;

/// For a prompt that states no limit. A whole page must fit.
pub(crate) const USUAL_MAX_TOKENS: u32 = 4096;
/// A run's page lists them all.
const MOST_SLOTS: u64 = 512;

pub(crate) fn presets() -> Vec<BoutPrompt> {
    let items = llmfleet_suites::built_in("pages").into_iter().flat_map(|suite| suite.items);
    let presets = items.map(|mut item| BoutPrompt {
        text: item.messages.pop().map(|message| message.content).unwrap_or_default(),
        item: Some(item.id),
        tier: item.tags.difficulty,
        checks: item.criteria,
        max_tokens: item.max_tokens.unwrap_or(USUAL_MAX_TOKENS),
    });
    presets.collect()
}

pub(crate) fn standard_schedule() -> Result<PageSchedule> {
    Ok(parse_yaml(built_in_schedule("standard")?, Path::new("standard"))?)
}

/// Each batch's slots, as places in [`presets`].
pub(crate) fn slots_of(schedule: &PageSchedule) -> Result<Vec<Vec<usize>>> {
    let sizes = schedule.batches.iter().map(|batch| u64::from(batch.concurrency) * u64::from(batch.repeat));
    if sizes.fold(0, u64::saturating_add) > MOST_SLOTS {
        return Err(bad_input(format!(
            "a schedule here has at most {MOST_SLOTS} answers; `llmfleet load --batches` runs larger ones"
        )));
    }
    let (presets, batches) = (presets(), batches::of_pages(&schedule.batches).map_err(bad_input)?);
    let place = |line: &ScriptLine| presets.iter().position(|preset| preset.item.as_ref() == Some(&line.id));
    Ok(batches.iter().map(|lines| lines.iter().filter_map(place).collect()).collect())
}

pub(crate) fn tasks_of(bout: &Bout, heat: &Heat) -> Result<Resolved> {
    let mut resolved = Resolved::default();
    for &batch in &heat.batches {
        let slots =
            (0..bout.batches[batch].len()).filter(|&slot| heat.restarts.is_none_or(|only| only == slot));
        let lines = slots.filter_map(|slot| bout.prompt(batch, slot)).map(|prompt| ScriptLine {
            id: prompt.item.clone().unwrap_or_default(),
            messages: vec![Message::new(Role::User, &prompt.text)],
            max_tokens: prompt.max_tokens,
            ..ScriptLine::default()
        });
        let lines = script::limited(lines.collect(), None, bout.thinking);
        let pacing = Pacing::Batch { number: batch as u32 + 1, slots: lines.len() as u32 };
        // A round asks exactly what was typed. A schedule repeats its prompts, which must stay out of caches.
        let mut source = script::attach("arena".into(), lines, 0.0, bout.is_round(), &mut resolved)?;
        if let LoadSource::Script(script) = &mut source {
            script.arena = Some(heat.sweep);
        }
        let test = LoadTest {
            source,
            pacing,
            stop: StopRule::default(),
            target: LatencyTarget::default(),
            search_up_to: None,
            thinking: bout.thinking,
            slots: None,
            timeout_s: None,
            seed: 0,
        };
        super::add(test, &mut resolved);
    }
    Ok(resolved)
}
