//! `suites`: what can be scored.

use crate::context::Context;
use crate::output::{self, Column, Table};
use crate::tasks::suites::{read, suite_error};
use anyhow::Result;
use llmfleet_common::text::{count, shell_word};
use llmfleet_common::{Item, Pick, Procedure, Role, Suite};
use llmfleet_suites::{Kind, built_ins, parse};
use serde_json::{Value, json};
use std::path::Path;
use std::process::ExitCode;

/// More than these are shown a line each.
const MOST_SHOWN_WHOLE: usize = 3;
const LEAST_OPENING_CHARS: usize = 16;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet suites list
  llmfleet suites show general --category reasoning --difficulty hard
  llmfleet suites show my-questions.csv")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the built-in suites
    #[command(after_help = "Example:\n  llmfleet suites list")]
    List,
    /// Check a suite, and show its items. A public set is downloaded
    #[command(
        after_help = "Examples:\n  llmfleet suites show smoke\n  llmfleet suites show causal --id 'berkson-*' --full"
    )]
    Show(Show),
}

#[derive(clap::Args)]
struct Show {
    /// A name from `llmfleet suites list`, a file or a folder
    #[arg(value_name = "NAME_OR_FILE")]
    suite: String,
    /// Only these items; `*` matches any text
    #[arg(long = "id", value_name = "ID", value_delimiter = ',')]
    ids: Vec<String>,
    /// Only the items of these categories
    #[arg(long = "category", value_name = "NAME", value_delimiter = ',')]
    categories: Vec<String>,
    /// Only the items of these difficulties
    #[arg(long = "difficulty", value_name = "NAME", value_delimiter = ',')]
    difficulties: Vec<String>,
    /// The sample that a run with this limit takes
    #[arg(long, value_name = "N", value_parser = parse::limit)]
    limit: Option<u32>,
    /// Of a generated suite
    #[arg(long, value_name = "N", value_parser = parse::seed)]
    seed: Option<u32>,
    /// Whole prompts, checks and references, however many items there are
    #[arg(long)]
    full: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match args.action.unwrap_or(Action::List) {
        Action::List => list(context)?,
        Action::Show(args) => show(args, context).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(context: &Context) -> Result<()> {
    let suites = built_ins().iter();
    if context.json {
        let rows = suites
            .map(|one| json!({"name": one.name, "kind": one.kind, "items": one.items, "about": one.about}));
        return output::json(&rows.collect::<Vec<_>>());
    }
    let mut table = Table::new([
        Column::text("suite"),
        Column::number("items"),
        Column::text("from"),
        Column::text("tests"),
    ]);
    for suite in suites {
        let origin = match suite.kind {
            Kind::Own | Kind::File => "llmfleet",
            Kind::Generated => "a seed",
            Kind::Public => "download",
            Kind::Gated => "HF_TOKEN",
        };
        table.row([suite.name.into(), suite.items.to_string(), origin.into(), suite.about.into()]);
    }
    output::print(table)?;
    output::next_step(
        "`llmfleet suites show NAME` shows the items, and `llmfleet sweep --suite NAME` scores your variants.",
    )
}

async fn show(args: Show, context: &Context) -> Result<()> {
    let Show { suite: name, ids, categories, difficulties, limit, seed, full } = args;
    let loaded = read(&name, Path::new(""), seed, true, context).await.map_err(suite_error)?;
    let pick = Pick { ids, categories, difficulties, limit };
    let Suite { items, total, .. } =
        llmfleet_suites::pick(loaded.suite.unwrap_or_default(), &pick).map_err(suite_error)?;
    if context.json {
        let (name, kind, version) = (loaded.name, loaded.kind, loaded.version);
        return output::json(
            &json!({"name": name, "kind": kind, "version": version, "total": total, "items": items}),
        );
    }
    if full || items.len() <= MOST_SHOWN_WHOLE {
        items.iter().try_for_each(show_whole)?;
    } else {
        output::print(format_args!("{}\n", table(&items)))?;
    }
    let part = if items.len() < total as usize { format!("{} of ", items.len()) } else { String::new() };
    output::paragraph(&format!(
        "{}: {part}{}, version {}.",
        loaded.name,
        count(total as usize, "item"),
        loaded.version
    ))?;
    let name = shell_word(&name);
    output::note(
        "Next:",
        &format!("`--id ID` shows an item whole, and `llmfleet sweep --suite {name}` scores your variants."),
    )
}

fn checks_of(item: &Item) -> String {
    let mut kinds: Vec<_> = item.checks.iter().map(|check| check.kind.as_str()).collect();
    kinds.dedup();
    match &item.procedure {
        Some(Procedure::Likeliest { .. }) => "likeliest".into(),
        Some(Procedure::Greedy) => "compared".into(),
        _ if kinds.is_empty() => "judges".into(),
        _ => kinds.join(", "),
    }
}

fn table(items: &[Item]) -> Table {
    let tag = |tag: &Option<String>| tag.clone().unwrap_or_default();
    let cells = |item: &Item| {
        [item.id.clone(), tag(&item.tags.category), tag(&item.tags.difficulty), checks_of(item)]
    };
    let (titles, rows) =
        (["id", "category", "difficulty", "checks"], items.iter().map(cells).collect::<Vec<_>>());
    let widest = |column: usize| rows.iter().map(|row| console::measure_text_width(&row[column])).max();
    let used: Vec<_> = (0..titles.len()).filter(|&column| widest(column) > Some(0)).collect();
    let taken: usize =
        used.iter().map(|&column| 2 + titles[column].len().max(widest(column).unwrap_or(0))).sum();
    let room = output::width().saturating_sub(taken).max(LEAST_OPENING_CHARS);
    let columns = used.iter().map(|&column| Column::text(titles[column]));
    let mut table = Table::new(columns.chain([Column::text("prompt").optional()]));
    for (item, row) in items.iter().zip(&rows) {
        let asked = item.messages.iter().rfind(|message| message.role == Role::User);
        let words: Vec<_> =
            asked.iter().flat_map(|message| message.content.split_whitespace()).take(room).collect();
        let opening = console::truncate_str(&words.join(" "), room, "…").into_owned();
        table.row(used.iter().map(|&column| row[column].clone()).chain([opening]));
    }
    table
}

fn show_whole(item: &Item) -> Result<()> {
    let tags = &item.tags;
    let tags = [&tags.category, &tags.subcategory, &tags.difficulty, &tags.bundle, &tags.skill];
    let tags: Vec<_> = tags.into_iter().flatten().map(String::as_str).collect();
    output::print(
        console::style(output::plain(format!("{}  {}", item.id, tags.join(", ")).trim_end())).bold(),
    )?;
    let mut parts: Vec<(String, String)> = Vec::new();
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    for message in &item.messages {
        let calls = message.tool_calls.iter().map(|call| format!("{}({})", call.name, call.arguments));
        parts.push((plain(&json!(message.role)), message.content.clone() + &calls.collect::<String>()));
    }
    parts.extend(item.follow_ups.iter().map(|text| ("user, after a reply".into(), text.clone())));
    parts.extend(
        item.tools.iter().map(|tool| {
            (format!("tool {}", tool.name), format!("{}\n{}", tool.description, tool.parameters))
        }),
    );
    match &item.procedure {
        Some(Procedure::Likeliest { continuations, right, .. }) => {
            let mark = |(number, text)| format!("{} {text}\n", if number == *right { '*' } else { '-' });
            parts.push(("likeliest".into(), continuations.iter().enumerate().map(mark).collect()));
        }
        Some(Procedure::Needle(needle)) => parts.push(("hidden in a long text".into(), needle.fact.clone())),
        Some(Procedure::Memory { .. } | Procedure::Greedy) | None => {}
    }
    for check in &item.checks {
        let params = check.params.iter().map(|(key, value)| format!("{key}: {}\n", plain(value).trim_end()));
        parts.push((format!("check {}", check.kind), params.collect()));
    }
    parts.extend(item.reference.clone().map(|text| ("reference".into(), text)));
    let criteria: String = item.criteria.iter().map(|criterion| format!("- {criterion}\n")).collect();
    parts.extend((!criteria.is_empty()).then(|| ("criteria".into(), criteria)));
    for (label, text) in parts {
        output::print(format_args!("  {}", console::style(output::plain(&label)).dim()))?;
        output::plain(&text).lines().try_for_each(|line| output::print(format!("    {line}").trim_end()))?;
    }
    output::print("")
}
