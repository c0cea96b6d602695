//! `export`: stored results as files.

mod gather;
pub(crate) mod pages;

use super::results::{Kind, Wanted};
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output;
use anyhow::Result;
use gather::Gatherer;
use llmfleet_common::text::count;
use llmfleet_common::{Language, Publication, TestKind, WholeResult};
use llmfleet_exchange::export::{
    Error, Listing, Tables, fill_markers, flat_csv, to_csv, to_json, to_json_with_samples, to_llm_bench,
    write_own,
};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet export --format csv
  llmfleet export --format csv --suite gsm8k
  llmfleet export --format json --model smollm2-135m --samples --out -
  llmfleet export --format markdown --out README.md
  llmfleet export --format site --out public/
  llmfleet export --format fleet --out lab.jsonl")]
pub(crate) struct Args {
    /// csv or json (of speed, unless another kind is named), markdown, html, site, llm-bench (its CSVs and
    /// index.json), or fleet (for another fleet's `import`)
    #[arg(long, value_enum, ignore_case = true, hide_possible_values = true)]
    format: Format,
    /// A file, a folder, or `-` for stdout. Only an earlier export is ever replaced, or the lines between a
    /// Markdown file's markers [default: results/, or results/site/]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// With each run's raw timings; JSON only
    #[arg(long, conflicts_with = "kind")]
    samples: bool,
    #[command(flatten)]
    kind: Kind,
    /// Also the prompts and answers of batches and of suites that are your own or gated, and logs that may quote them
    #[arg(long)]
    private_answers: bool,
    /// In a site, also the arena's prompts, answers and votes, as data/arena.json
    #[arg(long)]
    with_arena: bool,
    /// Write the report in Korean; a site has both languages
    #[arg(long)]
    korean: bool,
    #[command(flatten)]
    wanted: Wanted,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One row a cell, for a spreadsheet
    Csv,
    /// The rows of `results --json`
    Json,
    /// Tables, also between the markers of a file of your own
    #[value(alias = "md")]
    Markdown,
    /// llm-bench's summary.csv, eval CSVs and index.json
    LlmBench,
    /// Every result with its samples, for another fleet's `import`
    Fleet,
    /// The dashboard's pages as a static site, in English and Korean
    Site,
    /// A report in one file
    Html,
}

/// What a format comes to.
struct Export {
    /// Each with its name in a folder.
    files: Vec<(String, Vec<u8>)>,
    rows: usize,
    /// For the sections of a file with markers.
    tables: Option<Tables>,
}

impl Export {
    fn one(name: impl Into<String>, content: Vec<u8>, rows: usize) -> Self {
        Self { files: vec![(name.into(), content)], rows, tables: None }
    }
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if args.samples && args.format != Format::Json {
        return Err(bad_input("--samples needs --format json"));
    }
    let to_stdout = args.out.as_deref() == Some(Path::new("-"));
    if to_stdout && matches!(args.format, Format::LlmBench | Format::Site) {
        return Err(bad_input("this format is several files; name a folder with --out"));
    }
    let is_pages = matches!(args.format, Format::Site | Format::Html);
    if args.korean && !is_pages {
        return Err(bad_input("--korean needs --format site or html"));
    }
    if args.with_arena && args.format != Format::Site {
        return Err(bad_input("--with-arena needs --format site"));
    }
    if is_pages && (args.kind.asked().is_some_and(|kind| kind != TestKind::Quality) || args.wanted.history) {
        return Err(bad_input(
            "pages have every kind of result and its history; narrow them with --variant, --machine or --suite",
        ));
    }
    if to_stdout && context.json && args.format != Format::Json {
        return Err(bad_input(
            "stdout cannot hold both this format and the document of --json; leave out one",
        ));
    }
    let export = Connection::with(context, async |connection| {
        build(&mut Gatherer { args: &args, connection, context }).await
    })
    .await?;
    if to_stdout {
        output::write(&export.files[0].1)?;
        return Ok(ExitCode::SUCCESS);
    }
    anyhow::ensure!(
        export.rows > 0,
        "no stored result matches, so nothing was written; see `llmfleet results`"
    );
    if args.format == Format::Site {
        let folder = args.out.unwrap_or_else(|| "results/site".into());
        pages::write_site(&export.files, &folder, &context.home)?;
        if context.json {
            let files: Vec<_> = export
                .files
                .iter()
                .map(|(name, _)| folder.join(name).to_string_lossy().into_owned())
                .collect();
            output::json(&json!({"path": folder.to_string_lossy(), "files": files}))?;
        } else {
            output::paragraph(&format!(
                "Wrote {}. Open {}.",
                count(export.files.len(), "file"),
                folder.join("index.html").display()
            ))?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    write(&export, &args.out.unwrap_or_else(|| "results/".into()), context)?;
    Ok(ExitCode::SUCCESS)
}

async fn build(from: &mut Gatherer<'_>) -> Result<Export> {
    let (format, context) = (from.args.format, from.context);
    Ok(match (format, from.args.kind.asked()) {
        (Format::Csv, None) => {
            from.speed_rows().await.map(|rows| Export::one("speed.csv", to_csv(&rows), rows.len()))?
        }
        (Format::Json, None) => {
            let rows = from.speed_rows().await?;
            let json = if from.args.samples { to_json_with_samples(&rows) } else { to_json(&rows) };
            Export::one("speed.json", json, rows.len())
        }
        (Format::Csv | Format::Json, Some(kind)) => {
            let (rows, name) = (from.task_rows(kind).await?, json!(kind));
            let (ending, content) =
                if format == Format::Csv { ("csv", flat_csv(&rows)) } else { ("json", to_json(&rows)) };
            Export::one(format!("{}.{ending}", name.as_str().unwrap_or_default()), content, rows.len())
        }
        (Format::Site | Format::Html, _) => {
            let Args { wanted: Wanted { filters, .. }, kind, private_answers, korean, .. } = from.args;
            let publication = Publication {
                selection: filters.selection(),
                prompt: filters.prompt.clone(),
                generate: filters.generate.clone(),
                suites: kind.suites().into(),
                has_private_answers: *private_answers,
            };
            let report = (format == Format::Html).then_some(if *korean {
                Language::Korean
            } else {
                Language::English
            });
            let arena = if from.args.with_arena { Some(pages::arena(from.connection).await?) } else { None };
            let files = pages::files(report, &publication, arena.as_deref(), from.connection).await?;
            Export { rows: files.len(), files, tables: None }
        }
        (Format::Markdown, _) => {
            let tables = from.tables().await?;
            let export = Export::one("results.md", tables.to_markdown().into(), tables.len());
            Export { tables: Some(tables), ..export }
        }
        (Format::LlmBench, _) => {
            let mut rounds = from.rounds(TestKind::Speed, from.args.wanted.history).await?;
            rounds.extend(from.rounds(TestKind::Quality, true).await?);
            let mut results: Vec<WholeResult> = from.whole(&rounds).await?;
            results.sort_by_key(|result| result.closed_at);
            let (registry, library) = (context.registry()?.with_built_in(), context.library());
            let listing = |key: &str| {
                registry.get(key).map_or_else(Listing::default, |variant| Listing {
                    architecture: variant.architecture.clone(),
                    approx_size_gb: variant.approx_size_gb,
                    is_held: variant.endpoint().is_some() || library.holds(variant),
                })
            };
            let files = to_llm_bench(&results, &listing).map_err(refusal)?;
            let files = files.into_iter().map(|(name, content)| (name.into(), content)).collect();
            Export { files, rows: results.len(), tables: None }
        }
        (Format::Fleet, _) => {
            let file = from.fleet().await?;
            let results = file.results;
            Export::one("fleet.jsonl", file.finish(), results)
        }
    })
}

fn refusal(error: Error) -> anyhow::Error {
    if matches!(error, Error::File(_)) { error.into() } else { bad_input(error) }
}

fn write(export: &Export, out: &Path, context: &Context) -> Result<()> {
    let is_folder =
        export.files.len() > 1 || out.is_dir() || out.as_os_str().as_encoded_bytes().ends_with(b"/");
    let place = |name: &str| {
        if is_folder { out.join(name) } else { out.into() }
    };
    let files: Vec<_> = export.files.iter().map(|(name, content)| (place(name), &content[..])).collect();
    let path = if let [(only, _)] = &files[..] { only } else { out };

    let tables = export.tables.as_ref().filter(|_| path.is_file());
    let sections = tables.map(|tables| fill_markers(path, |name| tables.section(name))).transpose();
    let sections = sections.map_err(refusal)?.flatten();
    let said = match &sections {
        Some(filled) => {
            anyhow::ensure!(
                !filled.is_empty(),
                "no result belongs in a section of {}, so it is as it was",
                path.display()
            );
            format!("Filled {} of {}.", count(filled.len(), "section"), path.display())
        }
        None => {
            write_own(&files, &context.home).map_err(|error| match error {
                Error::Foreign(_) if tables.is_some() => bad_input(format!(
                    "{error}, or add the lines `<!-- llmfleet:BEGIN -->` and `<!-- llmfleet:END -->`"
                )),
                _ => refusal(error),
            })?;
            let is_report = export.files[0].0 == llmfleet_web::publish::REPORT_FILE;
            let what = if is_report { "the report".into() } else { count(export.rows, "row") };
            format!("Wrote {what} to {}.", path.display())
        }
    };
    if !context.json {
        return output::paragraph(&said);
    }
    let files: Vec<_> = files.iter().map(|(path, _)| path.to_string_lossy()).collect();
    output::json(
        &json!({"path": path.to_string_lossy(), "rows": export.rows, "files": files, "sections": sections}),
    )
}
