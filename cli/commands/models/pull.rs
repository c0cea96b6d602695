//! `models pull`: pins variants, states the download, and fetches or builds their weights.

use crate::context::Context;
use crate::failure::{bad_input, exit_code};
use crate::output::{self, Column, ProgressLine, Table};
use anyhow::Result;
use llmfleet_artifacts::LocalWeights;
use llmfleet_common::text::{count, file_size};
use llmfleet_common::{Failure, Format, Selection, Variant, Weights};
use llmfleet_registry::Registry;
use llmfleet_runtimes::{Error, Runtimes};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet models pull smollm2-135m-q8_0
  llmfleet models pull 'qwen3.5-*' --yes
  llmfleet models pull --model gpt-oss-20b")]
pub(super) struct Args {
    /// The variants; `*` matches any text [default: those that you wrote or added]
    #[arg(value_name = "KEY", value_delimiter = ',')]
    keys: Vec<String>,
    /// The same as KEY
    #[arg(long = "variant", value_name = "KEY", value_delimiter = ',')]
    variants: Vec<String>,
    /// Only the variants of these models
    #[arg(long = "model", value_name = "ID", value_delimiter = ',')]
    models: Vec<String>,
    /// Ask the source again, and follow a branch, tag or URL that has moved
    #[arg(long)]
    update: bool,
    /// Agree to a download of more than 2 GB
    #[arg(long, short)]
    yes: bool,
}

type Pulled<'a> = (&'a Variant, Result<LocalWeights, Failure>);

pub(super) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let registry = context.registry()?.with_built_in();
    let selection = Selection {
        variants: [args.keys, args.variants].concat(),
        models: args.models,
        ..Selection::default()
    };
    let variants = choose(&registry, &selection)?;
    let (library, runtimes) = (context.library(), context.runtimes()?);

    let progress = ProgressLine::new();
    let hashing = super::wait_for_measurements(&progress).await?;
    let mut pins = Vec::new();
    for variant in &variants {
        let pin = match args.update {
            true => library.pin_again(variant).await,
            false => library.pin_with_progress(variant, &progress.sink()).await,
        };
        pins.push(pin.map_err(Error::from));
    }
    // A question that nobody answers must not hold up a sweep.
    drop(hashing);
    progress.clear();
    output::confirm_download(download_bytes(&runtimes, pins.iter().flatten()).await, args.yes)?;

    let progress = ProgressLine::new();
    let mut pulled: Vec<Pulled<'_>> = Vec::new();
    for (variant, pin) in variants.iter().zip(pins) {
        progress.overall(&format!("{}/{}", pulled.len() + 1, variants.len()));
        let _fetching = super::wait_for_measurements(&progress).await?;
        let outcome = async { runtimes.prepare_weights(&pin?, &progress.sink()).await }.await;
        pulled.push((variant, outcome.map_err(|error| error.failure())));
    }
    progress.clear();
    report(&pulled, context.json)?;
    Ok(exit_code(pulled.iter().all(|(_, outcome)| outcome.is_ok())))
}

fn choose<'a>(registry: &'a Registry, selection: &Selection) -> Result<Vec<&'a Variant>> {
    let is_named = *selection != Selection::default();
    let mut variants = registry.select(selection).map_err(bad_input)?;
    variants
        .retain(|variant| variant.format != Format::Api && (is_named || !registry.is_built_in(&variant.key)));
    match (variants.is_empty(), is_named) {
        (false, _) => Ok(variants),
        (true, true) => {
            Err(bad_input("an endpoint has no weights to pull; measure it with `llmfleet sweep`"))
        }
        (true, false) => {
            Err(bad_input("you have no weights of your own yet; name a key from `llmfleet models list`"))
        }
    }
}

/// Files and tools that several variants share count once.
async fn download_bytes(runtimes: &Runtimes, pins: impl Iterator<Item = &Weights>) -> u64 {
    const NO_RUNTIME: &str = "";
    let mut downloads = BTreeSet::new();
    for weights in pins {
        downloads.extend(runtimes.downloads(NO_RUNTIME, weights).await);
    }
    downloads.iter().fold(0, |sum, download| download.bytes.saturating_add(sum))
}

fn as_json((variant, outcome): &Pulled<'_>) -> Value {
    let (weights, failure) = (outcome.as_ref().ok(), outcome.as_ref().err());
    json!({
        "key": variant.key,
        "files": weights.iter().flat_map(|weights| &weights.files).map(|file| file.to_string_lossy()).collect::<Vec<_>>(),
        "size_bytes": weights.and_then(LocalWeights::size_on_disk),
        "sha256": weights.map(|weights| &weights.sha256),
        "error": failure.map(|failure| &failure.cause),
    })
}

fn report(pulled: &[Pulled<'_>], json: bool) -> Result<()> {
    let mut table = Table::new([Column::text("variant"), Column::number("size"), Column::text("sha256")]);
    let mut ready = Vec::new();
    for (variant, outcome) in pulled {
        match outcome {
            Ok(weights) => {
                let size = weights.size_on_disk().map_or("-".into(), file_size);
                table.row([variant.key.clone(), size, weights.sha256.short().to_owned()]);
                ready.push(&variant.key);
            }
            Err(Failure { cause, log_tail }) => {
                output::error(format_args!("{}: {cause}", variant.key));
                log_tail.iter().for_each(|tail| output::say(output::plain(tail)));
            }
        }
    }
    if json {
        return output::json(&pulled.iter().map(as_json).collect::<Vec<_>>());
    }
    let next = match ready.as_slice() {
        [] => return Ok(()),
        [key] => format!("`llmfleet sweep --variant {key}` measures it."),
        keys => format!(
            "`llmfleet sweep` measures these {} with any others of yours.",
            count(keys.len(), "variant")
        ),
    };
    output::print(table)?;
    output::next_step(&next)
}
