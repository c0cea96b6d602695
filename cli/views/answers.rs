//! Single answers, each beside its prompt and what was expected.

use super::quality::{Entry, label, task};
use crate::output;
use anyhow::Result;
use console::style;
use llmfleet_analysis::quality::{QualitySummary, expected, on_five, suspicion};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::text::count;
use llmfleet_common::{BatchSlot, Item, ItemScore, Lack, Outcome, Procedure, Reply, Role, Round, Verdict};
use serde::Serialize;
use serde_json::{Value, json};

/// Of a long text, the start and the end are shown.
const END_LETTERS: usize = 160;
const LABEL_WIDTH: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Right,
    Wrong,
    Unparsable,
    Truncated,
    Failed,
    Unsupported,
    Unasked,
    Unjudged,
}

impl Kind {
    pub(crate) fn of(answer: &ItemScore) -> Self {
        match (answer.lack.filter(|_| answer.score.is_none()), answer.outcome) {
            (Some(Lack::Unsupported), _) => Self::Unsupported,
            (Some(Lack::NotAsked), _) => Self::Unasked,
            (Some(Lack::NoJudge | Lack::NoVerdict), _) => Self::Unjudged,
            (None, Outcome::Right) => Self::Right,
            (None, Outcome::Wrong) => Self::Wrong,
            (None, Outcome::Unparsable) => Self::Unparsable,
            (None, Outcome::Truncated) => Self::Truncated,
            (None, Outcome::Failed) => Self::Failed,
        }
    }

    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Wrong | Self::Unparsable | Self::Truncated | Self::Failed)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

pub(crate) struct Case {
    score: ItemScore,
    /// `None` where an outside scorer kept the prompts.
    item: Option<Item>,
    reply: Option<Reply>,
    suspicion: Option<&'static str>,
}

impl Case {
    pub(crate) fn new(score: ItemScore, item: Option<Item>, reply: Option<Reply>) -> Self {
        let reply = reply.or_else(|| Some(Reply { text: score.response.clone()?, ..Reply::default() }));
        Self { suspicion: suspicion(&score, reply.as_ref()), score, item, reply }
    }

    /// The user's last turn.
    fn prompt(&self) -> Option<&str> {
        let item = self.item.as_ref()?;
        if let Some(Procedure::Likeliest { context, .. }) = &item.procedure {
            return Some(context);
        }
        let opening = item.messages.iter().rfind(|message| message.role == Role::User);
        Some(item.follow_ups.last().or(opening.map(|message| &message.content))?)
    }

    fn expected(&self) -> Option<String> {
        expected(self.item.as_ref()?)
    }

    fn show(&self, is_whole: bool) -> Result<()> {
        let ItemScore { id, repeat, score, detail, verdicts, .. } = &self.score;
        let repeat = if *repeat > 0 { format!(" (repeat {})", repeat + 1) } else { String::new() };
        let score = score.filter(|score| score.fract() > 0.0).map(|score| format!(", scored {score:.2}"));
        let title = format!("{id}{repeat}: {}{}", Kind::of(&self.score), score.unwrap_or_default());
        output::print(style(output::plain(&title)).bold())?;
        let field = |label: &str, text: Option<&str>| print_field(label, text, is_whole);
        let reply = self.reply.as_ref();
        match self.item.as_ref().filter(|item| is_whole && !item.messages.is_empty()) {
            Some(item) => {
                for message in &item.messages {
                    field(json!(message.role).as_str().unwrap_or_default(), Some(&message.content))?;
                }
                for (turn, follow_up) in item.follow_ups.iter().enumerate() {
                    field("assistant", reply.and_then(|reply| reply.earlier.get(turn)).map(String::as_str))?;
                    field("user", Some(follow_up))?;
                }
            }
            None => field("prompt", self.prompt())?,
        }
        field("reasoning", reply.map(|reply| &*reply.reasoning).filter(|text| is_whole && !text.is_empty()))?;
        let said = reply.filter(|reply| reply.likelihoods.is_empty()).map(|reply| reply.text.trim());
        field("answer", said.map(|text| if text.is_empty() { "(no text)" } else { text }))?;
        for call in reply.iter().flat_map(|reply| &reply.tool_calls) {
            field("calls", Some(&format!("{} {}", call.name, call.arguments)))?;
        }
        field("expected", self.expected().as_deref())?;
        field("why", detail.as_deref())?;
        for Verdict { judge, metric, score, rationale, .. } in verdicts.iter().filter(|_| is_whole) {
            let mark = match score {
                Some(score) if metric == Verdict::RUBRIC => format!("{:.0} of 5", on_five(*score)),
                Some(score) => format!("{score:.2}"),
                None => "no verdict".into(),
            };
            field(
                "verdict",
                Some(&format!("{judge}, {metric}: {mark}. {}", rationale.as_deref().unwrap_or_default())),
            )?;
        }
        field("suspect", self.suspicion)?;
        output::print("")
    }
}

/// The chosen answers of one result.
pub(crate) struct Sheet {
    name: String,
    result: TaskResult,
    cases: Vec<Case>,
    /// Those beyond the limit included.
    matching: usize,
    suspect: usize,
}

impl Sheet {
    pub(crate) fn new(entry: &Entry, cases: Vec<Case>, matching: usize, suspect: usize) -> Self {
        Self { name: entry.name.clone(), result: entry.result.clone(), cases, matching, suspect }
    }

    fn suspicions(&self) -> Vec<String> {
        self.result.quality().map(QualitySummary::suspicions).unwrap_or_default()
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Value> {
        let round = &self.result.round;
        self.cases.iter().map(move |case| {
            let (score, reply) = (&case.score, case.reply.as_ref());
            let flags = case.suspicion.map(str::to_owned).into_iter().chain(self.suspicions());
            json!({
                "variant_key": round.cell.variant_key,
                "runtime": round.cell.runtime,
                "suite": task(&self.result),
                "label": label(&self.result),
                "id": score.id,
                "repeat": score.repeat,
                "outcome": Kind::of(score),
                "score": score.score,
                "prompt": case.prompt(),
                "response": reply.map(|reply| &reply.text),
                "reasoning": reply.map(|reply| &reply.reasoning).filter(|text| !text.is_empty()),
                "tool_calls": reply.map(|reply| &reply.tool_calls),
                "expected": case.expected(),
                "why": score.detail,
                "flags": flags.collect::<Vec<_>>(),
                "tags": score.tags,
                "metrics": score.metrics,
                "verdicts": score.verdicts,
                "duels": score.duels,
                "output_tokens": reply.and_then(|reply| reply.usage.output_tokens),
                "round": round.id,
            })
        })
    }

    pub(crate) fn show(&self, is_whole: bool) -> Result<()> {
        let standing = self.result.standing();
        let state = match self.result.quality().map(|summary| summary.outcomes) {
            None => format!("{}, {}", standing.status, standing.reason.unwrap_or_default()),
            Some(outcomes) if outcomes.total() == 0 => "its scorer gave totals only".into(),
            Some(outcomes) => {
                let counts = [
                    (outcomes.right, Kind::Right),
                    (outcomes.wrong, Kind::Wrong),
                    (outcomes.unparsable, Kind::Unparsable),
                    (outcomes.truncated, Kind::Truncated),
                    (outcomes.failed, Kind::Failed),
                    (outcomes.unsupported, Kind::Unsupported),
                    (outcomes.not_asked, Kind::Unasked),
                    (outcomes.no_judge + outcomes.no_verdict, Kind::Unjudged),
                ];
                let counts = counts.iter().filter(|(count, _)| *count > 0);
                counts.map(|(count, kind)| format!("{count} {kind}")).collect::<Vec<_>>().join(", ")
            }
        };
        output::paragraph(&format!("{} on {}: {state}.", self.name, label(&self.result)))?;
        let flagged = (self.suspect > 0)
            .then(|| format!("{} may not be the model's fault", count(self.suspect, "answer")));
        let suspicions: Vec<_> = self.suspicions().into_iter().chain(flagged).collect();
        if !suspicions.is_empty() {
            output::note("suspect:", &format!("{}.", suspicions.join("; ")))?;
        }
        output::print("")?;
        self.cases.iter().try_for_each(|case| case.show(is_whole))?;
        tell_of_more(self.matching, self.cases.len())
    }
}

/// The chosen answers of one batch.
pub(crate) struct BatchAnswers {
    pub round: Round,
    /// Each with its number, from 1.
    pub slots: Vec<(u32, BatchSlot)>,
    pub limit: usize,
}

impl BatchAnswers {
    fn machine(&self) -> Option<&str> {
        self.round.stamp.machine.as_ref().map(|machine| machine.name.as_str())
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Value> {
        let cell = &self.round.cell;
        self.slots.iter().take(self.limit).map(move |(number, slot)| {
            json!({
                "variant_key": cell.variant_key,
                "runtime": cell.runtime,
                "machine": self.machine(),
                "scenario": cell.test.to_string(),
                "slot": number,
                "id": slot.item,
                "prompt": slot.prompt,
                "response": slot.reply.text,
                "reasoning": Some(&slot.reply.reasoning).filter(|text| !text.is_empty()),
                "truncated": slot.reply.is_truncated,
                "error": slot.error,
                "output_tokens": slot.reply.usage.output_tokens,
                "round": self.round.id,
            })
        })
    }

    pub(crate) fn show(&self, is_whole: bool) -> Result<()> {
        let (cell, place) =
            (&self.round.cell, self.machine().map(|name| format!(" at {name}")).unwrap_or_default());
        let answers = count(self.slots.len(), "answer");
        output::paragraph(&format!("{}{place} on {}: {answers}.\n", cell.variant_key, cell.test))?;
        for (number, BatchSlot { item, prompt, reply, error, .. }) in self.slots.iter().take(self.limit) {
            let state = if reply.is_truncated { ": truncated" } else { "" };
            output::print(style(output::plain(&format!("{item} (slot {number}){state}"))).bold())?;
            let reasoning = Some(&*reply.reasoning).filter(|text| is_whole && !text.is_empty());
            let answer = Some(reply.text.trim()).filter(|text| !text.is_empty()).or(Some("(no text)"));
            [
                ("prompt", Some(&**prompt)),
                ("reasoning", reasoning),
                ("answer", answer),
                ("failed", error.as_deref()),
            ]
            .into_iter()
            .try_for_each(|(label, text)| print_field(label, text, is_whole))?;
            output::print("")?;
        }
        tell_of_more(self.slots.len(), self.limit)
    }
}

fn tell_of_more(matching: usize, shown: usize) -> Result<()> {
    match matching.saturating_sub(shown) {
        0 => Ok(()),
        more => output::paragraph(&format!("`--limit {matching}` shows {more} more.\n")),
    }
}

/// The text keeps its own lines, and none of them can pass for one of ours.
fn print_field(label: &str, text: Option<&str>, is_whole: bool) -> Result<()> {
    let Some(text) = text else { return Ok(()) };
    let text = if is_whole { text.into() } else { shortened(text) };
    let (first, rest) = (format!("  {label:<0$}", LABEL_WIDTH - 2), " ".repeat(LABEL_WIDTH));
    let options = textwrap::Options::new(output::width()).initial_indent(&first).subsequent_indent(&rest);
    output::print(textwrap::fill(
        output::plain(&text).trim_end(),
        options.word_splitter(textwrap::WordSplitter::NoHyphenation),
    ))
}

fn shortened(text: &str) -> String {
    let letters: Vec<char> = text.split_whitespace().collect::<Vec<_>>().join(" ").chars().collect();
    let Some(tail) = letters.len().checked_sub(END_LETTERS).filter(|&tail| tail > END_LETTERS + 20) else {
        return letters.into_iter().collect();
    };
    format!("{} […] {}", String::from_iter(&letters[..END_LETTERS]), String::from_iter(&letters[tail..]))
}
