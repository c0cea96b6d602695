//! From a row to an item.

use super::checks::{self, Ignored};
use super::dialects;
use crate::error::Fault;
use crate::node::{Fields, Node, Shape, plain_name};
use crate::parse;
use llmfleet_common::{Item, Message, Role, Tags, Tool, ToolCall};
use serde_json::json;
use std::path::Path;

pub(super) const KEYS: &[&str] = &[
    "id",
    "prompt",
    "system",
    "messages",
    "follow_ups",
    "tools",
    "max_tokens",
    "category",
    "subcategory",
    "difficulty",
    "bundle",
    "skill",
    "check",
    "checks",
    "options",
    "weight",
    "reference",
    "criteria",
    "contexts",
];
/// For people only.
const REMARKS: &[&str] = &["note", "notes", "comment", "comments", "description", "title", "metadata"];
const CONTEXTS_PLACE: &str = "{contexts}";
const SKILLS: [&str; 5] = ["text", "code", "document", "conversation", "structured"];

/// `number` counts from 0, and files that the row names are in `folder`.
pub(super) fn read(
    number: usize,
    mut row: Fields,
    folder: &Path,
    ignored: &mut Ignored,
) -> Result<Item, Fault> {
    row.discard(REMARKS);
    row.entries.retain(|(key, _)| !key.starts_with('_'));
    if !row.has("messages") {
        row.alias("prompt", &["question", "input"]);
    }
    row.alias("messages", &["conversation"]);
    row.alias("reference", &["ideal"]);
    row.alias("contexts", &["context"]);
    if let Some(tags) = row.take("tags").filter(|tags| matches!(tags.shape, Shape::Map(_))) {
        row.add_missing(&tags.fields("`tags`")?);
    }
    let mut item = Item {
        id: row.word("id")?.unwrap_or_else(|| (number + 1).to_string()),
        messages: messages(&mut row)?,
        follow_ups: row.texts("follow_ups")?,
        tools: row.list("tools").into_iter().map(tool).collect::<Result<_, _>>()?,
        max_tokens: row.parsed("max_tokens", parse::max_tokens)?,
        tags: tags(&mut row)?,
        weight: row.parsed("weight", parse::weight)?,
        reference: row.text("reference")?,
        criteria: row.texts("criteria")?,
        contexts: row.texts("contexts")?,
        ..Item::default()
    };
    while let [.., before, last] = item.messages.as_slice()
        && before.role == Role::User
        && last.role == Role::User
    {
        item.follow_ups.insert(0, last.content.clone());
        item.messages.pop();
    }
    show_contexts(&mut item);
    dialects::read(&mut row, &mut item)?;
    checks::read(row, &mut item, folder, ignored)?;
    Ok(item)
}

fn tags(row: &mut Fields) -> Result<Tags, Fault> {
    let skill = |word: &str| {
        let known = SKILLS.into_iter().find(|skill| skill.eq_ignore_ascii_case(word));
        known.map(str::to_owned).ok_or_else(|| format!("`{word}` is not one of {}", SKILLS.join(", ")))
    };
    // `Easy` and `easy` are one group.
    let mut group = |key| Ok(row.word(key)?.map(|word| word.to_lowercase()));
    Ok(Tags {
        category: group("category")?,
        subcategory: group("subcategory")?,
        difficulty: group("difficulty")?,
        bundle: group("bundle")?,
        skill: row.parsed("skill", skill)?,
    })
}

fn messages(row: &mut Fields) -> Result<Vec<Message>, Fault> {
    let mut messages: Vec<_> =
        row.text("system")?.map(|text| Message::new(Role::System, text)).into_iter().collect();
    for node in row.list("messages") {
        messages.push(message(node)?);
    }
    let prompt = row.text("prompt")?.map(|prompt| Message::new(Role::User, prompt));
    messages.extend(prompt.filter(|prompt| messages.last() != Some(prompt)));
    match messages.last().map(|message| message.role) {
        Some(Role::User | Role::Tool) => Ok(messages),
        Some(Role::Assistant) => Err(row.fault(
            "`messages` ends with the assistant; end it with the user, and use `reference` for a reply",
        )),
        _ => Err(row.fault("`prompt` is missing")),
    }
}

fn message(node: Node) -> Result<Message, Fault> {
    let mut fields = node.fields("a message, such as `{role: user, content: Hi}`,")?;
    let role = fields.parsed("role", |word| {
        serde_json::from_value(plain_name(word).into())
            .map_err(|_| format!("`{word}` is not system, user, assistant or tool"))
    })?;
    let role = role.ok_or_else(|| fields.fault("a message needs a `role`"))?;
    let tool_calls: Vec<_> =
        fields.list("tool_calls").into_iter().map(tool_call).collect::<Result<_, _>>()?;
    let content = if tool_calls.is_empty() {
        fields.required("content")?
    } else {
        fields.text("content")?.unwrap_or_default()
    };
    let tool_call_id = fields.word("tool_call_id")?;
    fields.discard(&["name"]);
    fields.finish(&["role", "content", "tool_calls", "tool_call_id"])?;
    Ok(Message { role, content, tool_calls, tool_call_id })
}

/// OpenAI's form wraps the same fields in `function`.
fn unwrapped(node: Node, what: &str) -> Result<Fields, Fault> {
    let mut fields = node.fields(what)?;
    if let Some(function) = fields.take("function") {
        fields.add_missing(&function.fields(what)?);
    }
    fields.discard(&["type", "strict"]);
    Ok(fields)
}

fn tool_call(node: Node) -> Result<ToolCall, Fault> {
    let mut fields = unwrapped(node, "a tool call")?;
    let arguments = fields.take("arguments").map_or(json!({}), Node::value);
    let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
    let call = ToolCall { id: fields.required("id")?, name: fields.required("name")?, arguments };
    fields.finish(&["id", "name", "arguments"]).map(|()| call)
}

fn tool(node: Node) -> Result<Tool, Fault> {
    let mut fields = unwrapped(node, "a tool")?;
    fields.alias("parameters", &["input_schema"]);
    let tool = Tool {
        name: fields.required("name")?,
        description: fields.text("description")?.unwrap_or_default(),
        parameters: fields
            .take("parameters")
            .map_or(json!({"type": "object", "properties": {}}), Node::value),
    };
    fields.finish(&["name", "description", "parameters"]).map(|()| tool)
}

/// The model must see the passages that its answer is held to.
fn show_contexts(item: &mut Item) {
    let Item { messages, contexts, .. } = item;
    let is_shown = |passage: &String| messages.iter().any(|message| message.content.contains(passage.trim()));
    if contexts.iter().all(is_shown) {
        return;
    }
    let numbered = (1..).zip(&*contexts).map(|(number, passage)| format!("[{number}] {}", passage.trim()));
    let passages = numbered.collect::<Vec<_>>().join("\n\n");
    if let Some(message) = messages.iter_mut().find(|message| message.content.contains(CONTEXTS_PLACE)) {
        message.content = message.content.replace(CONTEXTS_PLACE, &passages);
        return;
    }
    if messages[0].role != Role::System {
        messages.insert(0, Message::new(Role::System, "Answer from these passages."));
    }
    messages[0].content = format!("{}\n\n{passages}", messages[0].content.trim_end());
}
