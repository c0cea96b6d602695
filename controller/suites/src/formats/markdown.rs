//! compare-llms's tests: one Markdown file each.

use super::table::{extension, read_text, stem};
use super::yaml;
use crate::Error;
use crate::error::Fault;
use crate::node::{Fields, Node, Shape};
use llmfleet_common::{FileContext, Item, Message, Role, Tags};
use llmfleet_registry::Invalid;
use std::path::{Path, PathBuf};

/// Each asks for a whole page.
const PAGE_TOKENS: u32 = 8192;

pub(super) fn load(path: &Path) -> Result<Vec<Item>, Error> {
    let (mut items, mut problems) = (Vec::<Item>::new(), Vec::new());
    for file in if path.is_dir() { tests_in(path)? } else { vec![path.into()] } {
        match read(&read_text(&file)?, &file) {
            Ok(item) if items.iter().any(|earlier| earlier.id == item.id) => {
                problems.push(
                    Fault::new(1, format!("the id `{}` is repeated; rename the file", item.id))
                        .in_file(&file),
                );
            }
            Ok(item) => items.push(item),
            Err(invalid) => problems.extend(invalid.problems),
        }
    }
    if problems.is_empty() { Ok(items) } else { Err(Invalid { problems })? }
}

fn tests_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listed.on_file("read", folder).map_err(Error::Unreadable)?;
    files.retain(|file| {
        let stem = stem(file);
        extension(file) == "md" && !stem.starts_with('.') && !stem.eq_ignore_ascii_case("readme")
    });
    files.sort();
    if files.is_empty() {
        let folder = folder.display();
        return Err(Error::Refused(format!(
            "{folder} holds no Markdown tests; name one file of another format"
        )));
    }
    Ok(files)
}

fn read(text: &str, file: &Path) -> Result<Item, Invalid> {
    let lines: Vec<&str> = text.lines().collect();
    let is_rule = |line: &&str| line.trim() == "---";
    let start = lines.iter().position(|line| !line.trim().is_empty()).filter(|&first| is_rule(&lines[first]));
    let end =
        start.and_then(|start| Some(start + 1 + lines[start + 1..].iter().position(is_rule)?)).unwrap_or(0);
    let front = yaml::read(&lines[..end].join("\n"), file)?;
    let item = || {
        let mut front: Fields = front.fields("the front matter")?;
        let mut group = |key| Ok(front.word(key)?.map(|word| word.to_lowercase()));
        let tags = Tags { category: group("category")?, difficulty: group("difficulty")?, ..Tags::default() };
        Ok(Item {
            id: stem(file),
            messages: vec![Message::new(Role::User, prompt(&lines, end)?)],
            max_tokens: Some(PAGE_TOKENS),
            tags,
            criteria: front.list("checks").into_iter().map(criterion).collect::<Result<_, _>>()?,
            ..Item::default()
        })
    };
    item().map_err(|fault: Fault| fault.invalid(file))
}

fn criterion(node: Node) -> Result<String, Fault> {
    match &node.shape {
        // `- Gravity: balls fall` was meant as one text.
        Shape::Map(entries) if entries.len() == 1 && !entries[0].0.eq_ignore_ascii_case("label") => {
            Ok(format!("{}: {}", entries[0].0, entries[0].1.clone().text("checks")?))
        }
        Shape::Map(_) => {
            let mut fields = node.fields("a check")?;
            let label = fields.required("label")?;
            Ok(fields.word("verify")?.map_or(label.clone(), |verify| format!("{label} ({verify})")))
        }
        _ => node.text("checks"),
    }
}

/// The first fenced block under `## Prompt`.
fn prompt(lines: &[&str], from: usize) -> Result<String, Fault> {
    let mut rest = (1..).zip(lines).skip(from);
    let is_heading = |line: &str| {
        line.starts_with('#') && line.trim_matches(['#', ' ', ':']).eq_ignore_ascii_case("prompt")
    };
    let (heading, _) = rest
        .find(|(_, line)| is_heading(line))
        .ok_or_else(|| Fault::new(1, "found no `## Prompt` heading"))?;
    let opening =
        rest.find(|(_, line)| ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)));
    let (number, opening) =
        opening.ok_or_else(|| Fault::new(heading, "put the prompt in a ``` block below this"))?;
    let opening = opening.trim();
    let mark = &opening[..1];
    let fence = &opening[..opening.len() - opening.trim_start_matches(mark).len()];
    let body = &lines[number as usize..];
    let closes =
        |line: &&str| line.trim().starts_with(fence) && line.trim().trim_start_matches(mark).is_empty();
    let end = body.iter().position(closes).ok_or_else(|| Fault::new(number, "this block is never closed"))?;
    let prompt = body[..end].join("\n");
    if prompt.trim().is_empty() { Err(Fault::new(number, "the prompt is empty")) } else { Ok(prompt) }
}
