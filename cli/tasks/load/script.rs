//! Files of prompts, and traces. Both are rows of fields, under the names that their usual makers give them.

use crate::failure::bad_input;
use crate::output;
use crate::tasks::Resolved;
use anyhow::Result;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use llmfleet_common::text::count;
use llmfleet_common::{
    Ask, Attachment, Chat, Effort, FileContext, LoadScript, LoadSource, Message, Question, Role, ScriptLine,
    SpeedMatrix, Thinking,
};
use llmfleet_files::{Sheet, decoded};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Take};
use std::path::Path;

const MOST_LINES: usize = 500_000;
/// Of what is read, which for a long trace is only its start.
const MOST_BYTES: u64 = 1 << 30;
/// Of the start, which tells the format.
const OPENING_BYTES: u64 = 64 << 10;
const USUAL_MAX_TOKENS: u32 = 512;
const LONGEST_TRACE_S: f64 = 366.0 * 24.0 * 3600.0;
const TEXTS: &[&str] = &["prompt", "text", "textinput", "input", "question", "instruction"];
const TIMES: [&str; 3] = ["ats", "timestampms", "timestamp"];
const PROMPT_LENGTHS: &[&str] =
    &["inputlength", "prompttokens", "inputtokens", "contexttokens", "requesttokens"];
const ANSWER_LENGTHS: &[&str] =
    &["maxtokens", "outputlength", "outputtokens", "generatedtokens", "responsetokens"];

#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub is_timed: bool,
    /// Reading ends after this many lines, or at a line that is this late.
    pub lines: Option<u64>,
    pub seconds: Option<f64>,
}

/// Each with its number in the file, or why it could not be read.
type Rows = Box<dyn Iterator<Item = (usize, Result<Value, String>)>>;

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

fn has_extension(file: &Path, any: &[&str]) -> bool {
    file.extension().is_some_and(|extension| any.iter().any(|one| extension.eq_ignore_ascii_case(one)))
}

fn rows(file: &Path, is_csv: bool) -> Result<Rows> {
    if has_extension(file, &["yaml", "yml"]) {
        return Err(bad_input(format!(
            "{} is YAML; write prompts as JSONL, CSV or one a line",
            file.display()
        )));
    }
    let opened = File::open(file).on_file("read", file).map_err(bad_input)?;
    let (mut rest, mut start) = (decoded(Capped(opened.take(MOST_BYTES + 1))), Vec::new());
    rest.by_ref().take(OPENING_BYTES).read_to_end(&mut start).on_file("read", file).map_err(bad_input)?;
    if start.iter().take(1024).any(|&byte| byte == 0) {
        return Err(bad_input(format!("{} is not UTF-8 text; save it as that", file.display())));
    }
    let opening = start.trim_ascii_start().first().copied().filter(|_| !has_extension(file, &["txt"]));
    let is_json = opening == Some(b'{') || has_extension(file, &["json", "jsonl", "ndjson"]);
    let mut reader = BufReader::new(Cursor::new(start.clone()).chain(rest));
    if is_csv {
        let no_header = "found no header row; name the columns, one of them `prompt` or `input_length`";
        let rows = csv_rows(&String::from_utf8_lossy(&start), reader);
        return rows.ok_or_else(|| bad_input(format!("{}: {no_header}", file.display())));
    }
    if opening == Some(b'[') {
        reader.skip_until(b'[').on_file("read", file).map_err(bad_input)?;
        let rows = std::iter::from_fn(move || next_element(&mut reader).transpose());
        return Ok(Box::new(
            (1..).zip(rows.map(|row| row.map_err(|error| format!("not valid JSON ({error})")))),
        ));
    }
    let lines = (1..)
        .zip(std::iter::from_fn(move || next_line(&mut reader)))
        .flat_map(|(number, line)| match line {
            Ok(line) => line.split('\r').map(|part| (number, Ok(part.to_owned()))).collect(),
            fault => vec![(number, fault)],
        })
        .filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    Ok(Box::new(lines.map(move |(number, line)| {
        let row = line.map_err(|error| format!("cannot read it ({error})")).and_then(|line| match is_json {
            true => serde_json::from_str(&line)
                .map_err(|error| format!("not valid JSON ({error}); write one request a line")),
            false => Ok(line.into()),
        });
        (number, row)
    })))
}

fn csv_rows(start: &str, whole: impl Read + 'static) -> Option<Rows> {
    let sheet = Sheet::find(start, |name| [TEXTS, PROMPT_LENGTHS].concat().contains(&&*letters(name)))?;
    let (names, has_decimal_commas) = (sheet.header.clone(), sheet.delimiter == b';');
    let field = move |(name, cell): (&str, &str)| {
        let is_time = has_decimal_commas && TIMES.iter().any(|time| *time == letters(name));
        (name.to_owned(), if is_time { cell.replace(',', ".") } else { cell.to_owned() })
    };
    let row = move |cells: csv::StringRecord| {
        if cells.len() < names.len() || cells.iter().skip(names.len()).any(|cell| !cell.is_empty()) {
            return Err(format!("it has {}, and the header {}", count(cells.len(), "cell"), names.len()));
        }
        Ok(names.iter().zip(&cells).map(field).collect())
    };
    let rows = sheet.rows_of(whole, Attachment::MAX_BYTES as u64);
    Some(Box::new(rows.map(move |(line, cells)| (line as usize, cells.and_then(&row)))))
}

/// Fails at its limit, where a `Take` would pass for the file's end.
struct Capped<Inner>(Take<Inner>);

impl<Inner: Read> Read for Capped<Inner> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.0.limit() == 0 {
            let most = MOST_BYTES >> 30;
            let fault = format!("the limit is {most} GB; take its start with --requests or --duration");
            return Err(std::io::Error::other(fault));
        }
        self.0.read(buffer)
    }
}

/// Of an array that has been opened. Read whole, a data set of some hundred megabytes would take gigabytes.
fn next_element(mut reader: impl BufRead) -> serde_json::Result<Option<Value>> {
    loop {
        match reader.fill_buf().map_err(serde_json::Error::io)?.first() {
            Some(b']') => return Ok(None),
            Some(byte) if byte.is_ascii_whitespace() || *byte == b',' => reader.consume(1),
            _ => break,
        }
    }
    let element = reader.take(Attachment::MAX_BYTES as u64);
    Value::deserialize(&mut serde_json::Deserializer::from_reader(element)).map(Some)
}

/// A file of one endless line is refused before it fills the memory.
fn next_line(reader: impl BufRead) -> Option<std::io::Result<String>> {
    let mut line = String::new();
    match reader.take(Attachment::MAX_BYTES as u64).read_line(&mut line) {
        Ok(Attachment::MAX_BYTES) => {
            Some(Err(std::io::Error::other(format!("it is over {} MB", Attachment::MAX_BYTES >> 20))))
        }
        read => read.map(|_| line.lines().next().map(str::to_owned)).transpose(),
    }
}

fn letters(name: &str) -> String {
    name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "")
}

/// Found by their letters alone, so `Request tokens` is `requesttokens`. An empty one is absent.
struct Fields(Map<String, Value>);

impl Fields {
    fn of(row: Value) -> Result<Self, String> {
        let is_filled =
            |value: &Value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty());
        match row {
            Value::Object(fields) => Ok(Self(
                fields
                    .into_iter()
                    .filter(|(_, value)| is_filled(value))
                    .map(|(name, value)| (letters(&name), value))
                    .collect(),
            )),
            Value::String(_) => Self::of(serde_json::json!({ "prompt": row })),
            _ => Err("expected a text or an object with a `prompt`".into()),
        }
    }

    fn get(&self, names: &[&str]) -> Option<&Value> {
        names.iter().find_map(|name| self.0.get(*name))
    }

    fn text(&self, names: &[&str]) -> Option<String> {
        match self.get(names)? {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            Value::Array(parts) => parts.iter().map(|part| part["text"].as_str()).collect(),
            _ => None,
        }
    }

    fn list(&self, names: &[&str]) -> impl Iterator<Item = &Value> {
        self.get(names).and_then(Value::as_array).into_iter().flatten()
    }

    fn tokens(&self, names: &[&str], most: u32) -> Result<Option<u32>, String> {
        let name = if names == PROMPT_LENGTHS { "prompt" } else { "answer" };
        let whole =
            |value: &Value| number(value).filter(|n| n.fract() == 0.0 && (0.0..=most.into()).contains(n));
        let read = |value: &Value| {
            whole(value).map(|n| n as u32).ok_or_else(|| {
                format!(
                    "the {name}'s length is {:.40}, which is not a whole number from 0 to {most}",
                    value.to_string()
                )
            })
        };
        self.get(names).map(read).transpose()
    }

    /// CSV has the list as a text.
    fn blocks(&self) -> Result<Vec<u64>, String> {
        let blocks = match self.get(&["hashids"]) {
            Some(Value::String(text)) => serde_json::from_str(text),
            Some(list) => serde::Deserialize::deserialize(list),
            None => Ok(Vec::new()),
        };
        blocks.map_err(|_| "its `hash_ids` are no list of whole numbers, such as [0, 1]".into())
    }

    /// A bare `timestamp` is milliseconds in JSON, as Mooncake's, and seconds in CSV, as BurstGPT's.
    fn seconds(&self, is_csv: bool) -> Option<f64> {
        let units = [1.0, 1e3, if is_csv { 1.0 } else { 1e3 }];
        let (value, per_second) =
            TIMES.into_iter().zip(units).find_map(|(name, unit)| Some((self.get(&[name])?, unit)))?;
        number(value).map(|number| number / per_second).or_else(|| {
            let text = value.as_str()?.trim();
            let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
            Some(text.parse::<Timestamp>().ok().or_else(in_utc)?.as_microsecond() as f64 / 1e6)
        })
    }

    /// The first request, and the user's later turns.
    fn conversation(&self) -> Result<(Vec<Message>, Vec<String>), String> {
        let mut messages: Vec<_> =
            self.text(&["system"]).map(|text| Message::new(Role::System, text)).into_iter().collect();
        for message in self.list(&["messages", "conversations"]) {
            let message = Self::of(message.clone())?;
            let role =
                match message.text(&["role", "from"]).unwrap_or_default().trim().to_lowercase().as_str() {
                    "system" | "developer" => Role::System,
                    "user" | "human" => Role::User,
                    "assistant" | "gpt" | "chatgpt" | "bard" | "bing" | "model" => Role::Assistant,
                    _ => return Err("a message's `role` is not system, user or assistant".into()),
                };
            messages.extend(message.text(&["content", "value"]).map(|text| Message::new(role, text)));
        }
        // In ShareGPT's, the model's own replies take the place of the recorded ones.
        if self.get(&["conversations"]).is_some() {
            messages.retain(|message| message.role != Role::Assistant);
        }
        let turns = self.list(&["turns"]).filter_map(|turn| turn.as_str().map(str::to_owned));
        let asked = self.text(TEXTS).into_iter().chain(turns).map(|text| Message::new(Role::User, text));
        let is_history = self.get(&["messages"]).is_some();
        messages.extend(asked.filter(|_| !is_history));
        let users = || {
            messages.iter().enumerate().filter(|(_, message)| message.role == Role::User).map(|(at, _)| at)
        };
        let first_request = if is_history { users().next_back() } else { users().next() };
        let later = messages.split_off(first_request.map_or(0, |at| at + 1));
        let follow_ups = later.into_iter().filter(|message| message.role == Role::User);
        Ok((messages, follow_ups.map(|message| message.content).collect()))
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

/// `None` for a request without tokens, which is how traces record a failure.
fn line_of(row: Value, is_timed: bool, is_csv: bool) -> Result<Option<ScriptLine>, String> {
    let fields = Fields::of(row)?;
    let (messages, follow_ups) = fields.conversation()?;
    let prompt_tokens =
        fields.tokens(PROMPT_LENGTHS, SpeedMatrix::MAX_PROMPT)?.filter(|_| messages.is_empty());
    let max_tokens = fields.tokens(ANSWER_LENGTHS, SpeedMatrix::MAX_GENERATE)?;
    if [prompt_tokens, max_tokens].contains(&Some(0))
        || (messages.is_empty() && fields.get(&["conversations"]).is_some())
    {
        return Ok(None);
    }
    if messages.is_empty() && prompt_tokens.is_none() {
        return Err("it has no `prompt`, no `messages` with a user's, and no `input_length`".into());
    }
    let timed = || {
        fields
            .seconds(is_csv)
            .ok_or("it has no `timestamp` that is a number, or a date like 2024-05-10 13:00:00")
    };
    Ok(Some(ScriptLine {
        id: fields.text(&["id"]).unwrap_or_default(),
        at_s: if is_timed { timed()? } else { 0.0 },
        messages,
        follow_ups,
        prompt_tokens: prompt_tokens.unwrap_or(0),
        blocks: fields.blocks()?,
        max_tokens: max_tokens.unwrap_or(0),
        criteria: fields.list(&["criteria"]).filter_map(|one| one.as_str().map(str::to_owned)).collect(),
    }))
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
