//! `models list`: size, presence and fit, from what is on disk.

use crate::context::Context;
use crate::output::{self, Column, Table};
use anyhow::Result;
use llmfleet_artifacts::Library;
use llmfleet_common::text::{file_size, memory_gb};
use llmfleet_common::{Format, Progress, Source, SpeedMatrix, Variant, Weights};
use llmfleet_runtimes::Runtimes;
use serde::Serialize;
use std::process::ExitCode;

/// The share of memory above which a model leaves too little for the runtime's buffers and the system.
const TIGHT_SHARE: f64 = 0.85;

#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  llmfleet models list
  llmfleet models list --catalogue --json")]
pub(super) struct Args {
    /// Also show the built-in catalogue's variants that the registry lacks
    #[arg(long, alias = "catalog")]
    catalogue: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    key: &'a str,
    model_id: &'a str,
    family: &'a str,
    fmt: Format,
    quant: &'a str,
    tier: &'a str,
    runtime: Option<&'a str>,
    source: &'static str,
    location: String,
    /// A catalogue entry that the user has not added.
    catalogue: bool,
    size_bytes: Option<u64>,
    size_is_estimate: bool,
    /// Null for an endpoint, like `fits`.
    present: Option<bool>,
    /// The weights, with the default matrix's KV cache once the model's header has been read.
    memory_needed_gb: Option<f64>,
    fits: Option<bool>,
    #[serde(skip)]
    is_tight: bool,
}

impl Row<'_> {
    /// Whether a sweep that names no variant takes it.
    fn is_own(&self) -> bool {
        !self.catalogue || self.present == Some(true)
    }
}

struct Machine {
    library: Library,
    runtimes: Runtimes,
    memory_bytes: Option<u64>,
}

pub(super) async fn run(args: &Args, context: &Context) -> Result<ExitCode> {
    let registry = context.registry()?;
    let registry = if args.catalogue { registry.with_built_in() } else { registry };
    let runtimes = context.runtimes()?;
    let memory_bytes = runtimes.hardware().model_memory_bytes();
    let machine = Machine { library: context.library(), runtimes, memory_bytes };
    let mut rows = Vec::new();
    for variant in registry.variants() {
        rows.push(machine.row(variant, registry.is_built_in(&variant.key)).await);
    }
    if context.json {
        output::json(&rows)?;
    } else {
        print(&rows, memory_bytes)?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Machine {
    async fn row<'a>(&self, variant: &'a Variant, catalogue: bool) -> Row<'a> {
        let has_weights = variant.format != Format::Api;
        let pinned = self.library.pinned(variant);
        let present = match &pinned {
            Some(weights) => self.runtimes.holds_weights(weights),
            None => !matches!(variant.source, Source::Build { .. }) && self.library.holds(variant),
        };
        let exact_bytes = match &pinned {
            Some(weights) if weights.build.is_none() => Some(weights.file_bytes()),
            Some(weights) if present => self.built_bytes(weights).await,
            _ => whole_file_bytes(variant),
        };
        let stated_bytes = variant.approx_size_gb.map(|gigabytes| (gigabytes * 1e9) as u64);
        let size_bytes =
            exact_bytes.or(stated_bytes).or(pinned.as_ref().map(|weights| weights.facts.weight_bytes));
        let needed = pinned.as_ref().map(memory_needed).or(size_bytes).filter(|_| has_weights);
        let share = needed.zip(self.memory_bytes).map(|(needed, memory)| needed as f64 / memory as f64);
        let (source, location) = describe(&variant.source);
        Row {
            key: &variant.key,
            model_id: &variant.model_id,
            family: &variant.family,
            fmt: variant.format,
            quant: &variant.quant,
            tier: &variant.tier,
            runtime: variant.runtime.as_deref(),
            source,
            location,
            catalogue,
            size_bytes,
            size_is_estimate: size_bytes.is_some() && exact_bytes.is_none(),
            present: has_weights.then_some(present),
            memory_needed_gb: needed.map(|bytes| (memory_gb(bytes) * 100.0).round() / 100.0),
            fits: share.map(|share| share <= 1.0),
            is_tight: share.is_some_and(|share| share > TIGHT_SHARE),
        }
    }

    /// For weights that are built already, so that preparing them only finds the file.
    async fn built_bytes(&self, weights: &Weights) -> Option<u64> {
        self.runtimes.prepare_weights(weights, &Progress::silent()).await.ok()?.size_on_disk()
    }
}

/// The size of a local file that has not been pinned yet. One shard would understate its model.
fn whole_file_bytes(variant: &Variant) -> Option<u64> {
    let (Source::File { path } | Source::Hub { path: Some(path), .. }) = &variant.source else { return None };
    let file = path.metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
    (!path.file_name()?.to_string_lossy().contains("-of-0")).then_some(file.len())
}

fn memory_needed(weights: &Weights) -> u64 {
    let longest = SpeedMatrix::default()
        .tests()
        .into_iter()
        .filter_map(|test| Some(test.scenario()?.tokens()))
        .max()
        .unwrap_or(0);
    weights.memory_needed(weights.facts.context_length.map_or(longest, |limit| limit.min(longest)))
}

/// The kind of source, and where it is.
pub(super) fn describe(source: &Source) -> (&'static str, String) {
    match source {
        Source::File { path } => ("file", path.display().to_string()),
        Source::Hub { repo, .. } => ("hub", repo.clone()),
        // A query may be a signature.
        Source::Url { url } => ("url", url.split('?').next().unwrap_or(url).to_owned()),
        Source::Ollama { tag } => ("ollama", tag.clone()),
        Source::Build { repo, .. } => ("build", repo.clone()),
        Source::Endpoint(endpoint) => ("endpoint", endpoint.url.clone()),
    }
}

fn cells(row: &Row<'_>) -> [String; 7] {
    let answer = |known: Option<bool>| known.map_or("-", |yes| if yes { "yes" } else { "no" });
    let about = if row.size_is_estimate { "~" } else { "" };
    let size = row.size_bytes.map_or("-".into(), |bytes| format!("{about}{}", file_size(bytes)));
    let fits = if row.fits == Some(true) && row.is_tight { "tight" } else { answer(row.fits) };
    let (key, yours) = (format!("  {}", row.key), answer(Some(row.is_own())));
    [&key, &size, answer(row.present), fits, yours, row.source, &row.fmt.to_string()].map(String::from)
}

fn print(rows: &[Row<'_>], memory_bytes: Option<u64>) -> Result<()> {
    if rows.is_empty() {
        output::print("The registry has no variants.")?;
        return output::next_step("`llmfleet models list --catalogue` shows well-known ones to add.");
    }
    let mut table = Table::new([
        Column::text("model\n  variant"),
        Column::number("size"),
        Column::text("here"),
        Column::text("fits"),
        Column::text("yours").optional(),
        Column::text("source").optional(),
        Column::text("format").optional(),
    ]);
    for model in rows.chunk_by(|one, other| one.model_id == other.model_id) {
        table.row([model[0].model_id, "", "", "", "", "", ""].map(String::from));
        model.iter().for_each(|row| table.row(cells(row)));
    }
    output::print(table)?;
    if let Some(bytes) = memory_bytes {
        output::print(format_args!(
            "\nA model can use {:.1} GB of memory on this machine.",
            memory_gb(bytes)
        ))?;
    }
    output::next_step(if rows.iter().any(Row::is_own) {
        "`llmfleet sweep` measures yours; `llmfleet models pull` only fetches them."
    } else {
        "`llmfleet models add KEY` makes one yours, and `llmfleet sweep` measures yours."
    })
}
