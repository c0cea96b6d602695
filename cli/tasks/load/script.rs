//! Files of prompts and traces, as the lines that a load test sends.

mod fields;
mod rows;

use crate::failure::bad_input;
use crate::output;
use crate::tasks::Resolved;
use anyhow::Result;
use fields::line_of;
use llmfleet_common::text::count;
use llmfleet_common::{
    Ask, Attachment, Chat, Effort, LoadScript, LoadSource, Question, ScriptLine, Thinking,
};
use rows::{has_extension, rows};
use std::path::Path;

const MOST_LINES: usize = 500_000;
const USUAL_MAX_TOKENS: u32 = 512;
const LONGEST_TRACE_S: f64 = 366.0 * 24.0 * 3600.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub is_timed: bool,
    /// Reading ends after this many lines, or at a line that is this late.
    pub lines: Option<u64>,
    pub seconds: Option<f64>,
}

pub(super) fn name_of(file: &Path) -> String {
    output::plain(&file.file_stem().unwrap_or_default().to_string_lossy())
}

/// At least one line. `max_tokens` is 0 where the file has none.
pub(super) fn read(file: &Path, reading: Reading) -> Result<Vec<ScriptLine>> {
    let is_csv = has_extension(file, &["csv", "tsv"]);
    let (mut lines, mut empty, mut text_bytes) = (Vec::<ScriptLine>::new(), 0, 0);
    for (number, row) in rows(file, is_csv)? {
        let at = |fault: String| bad_input(format!("{}:{number}: {fault}", file.display()));
        let Some(mut line) = row.and_then(|row| line_of(row, reading.is_timed, is_csv)).map_err(at)? else {
            empty += 1;
            continue;
        };
        let since_s = line.at_s - lines.first().map_or(line.at_s, |first| first.at_s);
        if reading.lines == Some(lines.len() as u64) || reading.seconds.is_some_and(|most| since_s > most) {
            break;
        }
        let texts = line.messages.iter().map(|message| &message.content).chain(&line.follow_ups);
        text_bytes += texts.map(String::len).sum::<usize>();
        if lines.len() == MOST_LINES || text_bytes > Attachment::MAX_BYTES {
            let most = Attachment::MAX_BYTES >> 20;
            return Err(at(format!(
                "the limit is {MOST_LINES} requests and {most} MB; take its start with --requests or --duration"
            )));
        }
        if since_s.abs() > LONGEST_TRACE_S {
            return Err(at("its time is more than a year from the first; check the unit".into()));
        }
        if line.id.is_empty() && !reading.is_timed {
            line.id = (lines.len() + 1).to_string();
        }
        lines.push(line);
    }
    if empty > 0 {
        output::warn(format_args!(
            "{}: left out {} without any tokens",
            file.display(),
            count(empty, "request")
        ));
    }
    let unsized_answers =
        lines.iter().filter(|line| line.messages.is_empty() && line.max_tokens == 0).count();
    if unsized_answers > 0 {
        let (file, requests) = (file.display(), count(unsized_answers, "request"));
        output::warn(format_args!(
            "{file}: `output_length` is missing from {requests}; it is `gen`, or else {USUAL_MAX_TOKENS}"
        ));
    }
    lines.sort_by(|one, other| one.at_s.total_cmp(&other.at_s));
    let first_s = lines.first().ok_or_else(|| bad_input(format!("{} has no requests", file.display())))?.at_s;
    lines.iter_mut().for_each(|line| line.at_s = ((line.at_s - first_s) * 1e6).round() / 1e6);
    Ok(lines)
}

/// A real prompt gets room to think on top of its limit. A generated one has its length, whatever fills it.
pub(super) fn limited(mut lines: Vec<ScriptLine>, limit: Option<u32>, thinking: Thinking) -> Vec<ScriptLine> {
    for line in &mut lines {
        let own = Some(line.max_tokens).filter(|&tokens| tokens > 0);
        let allowance = if line.messages.is_empty() { 0 } else { thinking.allowance() };
        line.max_tokens = limit.or(own).unwrap_or(USUAL_MAX_TOKENS).saturating_add(allowance);
    }
    lines
}

pub(super) fn attach(
    name: String,
    mut lines: Vec<ScriptLine>,
    pause_s: f64,
    is_verbatim: bool,
    resolved: &mut Resolved,
) -> Result<LoadSource> {
    let (mut effort, mut context) = (Effort::default(), 0);
    for line in &mut lines {
        let chat = Chat { messages: line.messages.clone(), max_tokens: line.max_tokens, ..Chat::default() };
        let question = Question::new(Ask::Chat { chat, follow_ups: line.follow_ups.clone() }, 0);
        // A generated prompt may come out a little long.
        context = context
            .max(question.rough_context().saturating_add(line.prompt_tokens + line.prompt_tokens / 16 + 32));
        line.prompt_tokens += question.rough_prompt_tokens();
        let turns = 1 + line.follow_ups.len() as u64;
        effort.requests += turns;
        effort.prompt_tokens +=
            turns * u64::from(line.prompt_tokens) + turns * (turns - 1) / 2 * u64::from(line.max_tokens);
        effort.output_tokens += u64::from(question.most_output_tokens());
    }
    let attachment = Attachment(serde_json::to_string(&lines)?);
    let (seconds, lines) = (lines.last().map_or(0.0, |last| last.at_s), lines.len() as u64);
    let script = LoadScript {
        name,
        attachment: attachment.id(),
        lines,
        effort,
        context,
        seconds,
        pause_s,
        is_verbatim,
        arena: None,
    };
    if !resolved.attachments.contains(&attachment) {
        resolved.attachments.push(attachment);
    }
    Ok(LoadSource::Script(script))
}

#[cfg(test)]
mod tests;
