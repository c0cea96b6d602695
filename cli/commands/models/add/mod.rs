//! `models add`: from what the user typed or pasted to an entry in the registry.

pub(crate) mod draft;
mod hub;
mod save;
mod target;

use crate::commands::endpoint_flags::{EndpointFlags, served_by};
use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, ProgressLine};
use anyhow::Result;
use llmfleet_artifacts::{Error, Library, gguf::Header};
use llmfleet_common::text::{file_size, nearest};
use llmfleet_common::{Endpoint, Sha256, Source, Variant};
use llmfleet_registry::{Registry, UNKNOWN_QUANT, check_key, check_revision};
use save::Saved;
use serde_json::json;
use std::process::ExitCode;
use target::Target;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet models add unsloth/Qwen3.5-4B-GGUF:Q4_K_M    A Hugging Face repository, or its pasted URL
  llmfleet models add llama3.2:3b                       An Ollama tag
  llmfleet models add ./my-model-Q8_0.gguf              A file, or the URL of one
  llmfleet models add gpt-oss-20b                       A model or key of the catalogue
  llmfleet models add http://localhost:8000             An endpoint's only model; several are listed
  llmfleet models add --url http://localhost:8000/v1 --model qwen3
  llmfleet models add --provider anthropic --model claude-haiku-4-5

For a source of weights, --model sets the model's id.")]
pub(super) struct Args {
    /// OWNER/REPOSITORY[:QUANT], an Ollama tag, a GGUF file or its URL, or a name in the catalogue
    #[arg(required_unless_present_any = ["url", "provider"], conflicts_with = "url")]
    source: Option<String>,
    /// The quantization to take from a repository [default: Q4_K_M], or that of any other source
    #[arg(long)]
    quant: Option<String>,
    /// The repository's commit, tag or branch [default: main]; its commit is what is written
    #[arg(long, value_parser = check_revision)]
    revision: Option<String>,
    /// The hash that the weights must have
    #[arg(long, value_name = "HASH", conflicts_with = "url")]
    sha256: Option<Sha256>,
    /// The variant's name in the registry [default: made from the model and the quantization]
    #[arg(long, value_name = "NAME", value_parser = check_key)]
    key: Option<String>,
    #[command(flatten)]
    endpoint: EndpointFlags,
}

impl Args {
    /// Whether an entry that is already listed cannot be what was asked for.
    fn wants_a_new_entry(&self) -> bool {
        self.key.is_some()
            || self.revision.is_some()
            || self.sha256.is_some()
            || self.endpoint.model.is_some()
    }
}

pub(super) async fn run(args: &Args, context: &Context) -> Result<ExitCode> {
    let (_, registry) = save::read(context)?;
    let variants = match endpoint(args)? {
        Some(mut endpoint) => {
            if endpoint.model.is_empty() {
                match &served_by(&mut endpoint).await?[..] {
                    [only] => endpoint.model.clone_from(only),
                    several => return offer(several, &endpoint, context),
                }
            }
            let variant = draft::variant(Source::Endpoint(endpoint), args.quant.clone());
            vec![Variant { key: args.key.clone().unwrap_or(variant.key), ..variant }]
        }
        None => find(args, &registry.with_built_in(), &context.library()).await?,
    };
    let saved = save::write(context, variants, args.key.is_some())?;
    report(&saved, context)?;
    Ok(ExitCode::SUCCESS)
}

async fn find(args: &Args, registry: &Registry, library: &Library) -> Result<Vec<Variant>> {
    let typed = args.source.as_deref().unwrap_or_default().trim();
    let is_named = |variant: &Variant| {
        [&variant.key, &variant.model_id].iter().any(|name| name.eq_ignore_ascii_case(typed))
    };
    if let Some(variants) = listed(registry, args.quant.as_deref(), is_named) {
        if args.wants_a_new_entry() {
            return Err(bad_input(format!(
                "`{typed}` is listed already; add it with no options, then edit its entry"
            )));
        }
        return Ok(variants);
    }
    if let Some(other) = registry.variants().iter().find(|variant| is_named(variant)) {
        let (_, location) = super::list::describe(&other.source);
        return Err(bad_input(format!(
            "`{typed}` is not listed in that quantization; add it from its source, {location}"
        )));
    }
    let target = Target::parse(typed).map_err(bad_input)?;
    if args.revision.is_some() && !matches!(target, Target::Hub(_)) {
        return Err(bad_input("only a Hugging Face repository takes --revision"));
    }
    let quant = args.quant.clone();
    let mut variant = match target {
        Target::Hub(wanted) => {
            let wanted = wanted.with_options(args)?;
            let known = listed(registry, None, |variant| wanted.is(variant));
            match known.filter(|_| !args.wants_a_new_entry() && wanted.revision.is_none()) {
                Some(variants) => return Ok(variants),
                None => hub::look_up(&wanted, library).await?,
            }
        }
        Target::Weights(source) => {
            let mut variant = draft::variant(source, quant);
            variant.sha256.clone_from(&args.sha256);
            examine(variant, typed, registry, library).await?
        }
    };
    if let Some(model) = &args.endpoint.model {
        draft::rename(&mut variant, model);
    }
    variant.sha256.clone_from(&args.sha256);
    variant.key = args.key.clone().unwrap_or(variant.key);
    Ok(vec![variant])
}

/// The listed variants that `is_meant` accepts, if there are any.
fn listed(
    registry: &Registry,
    quant: Option<&str>,
    is_meant: impl Fn(&Variant) -> bool,
) -> Option<Vec<Variant>> {
    let has_quant = |variant: &Variant| quant.is_none_or(|quant| variant.quant.eq_ignore_ascii_case(quant));
    let meant: Vec<Variant> =
        registry.variants().iter().filter(|one| is_meant(one) && has_quant(one)).cloned().collect();
    (!meant.is_empty()).then_some(meant)
}

/// `None` for a source of weights.
fn endpoint(args: &Args) -> Result<Option<Endpoint>> {
    let flags = &args.endpoint;
    let url = match args.source.as_deref().map(str::trim) {
        None => flags.url.as_deref(),
        Some(typed) if flags.provider.is_some() || target::is_endpoint(typed) => Some(typed),
        Some(_) if flags.are_given() => {
            return Err(bad_input("only an endpoint takes --key-env and its kin; downloads use HF_TOKEN"));
        }
        Some(_) => return Ok(None),
    };
    if args.revision.is_some() || args.sha256.is_some() {
        return Err(bad_input("an endpoint has no weights, so it takes neither --revision nor --sha256"));
    }
    flags.endpoint(url).map(Some)
}

fn offer(models: &[String], endpoint: &Endpoint, context: &Context) -> Result<ExitCode> {
    if context.json {
        let row = |model| json!({"model_id": model, "source": "endpoint", "location": endpoint.url, "added": false});
        output::json(&models.iter().map(row).collect::<Vec<_>>())?;
    } else {
        output::print(output::plain(&format!("{} serves:\n  {}", endpoint.url, models.join("\n  "))))?;
        output::next_step("Nothing is added yet. Run this again with `--model NAME`.")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Checks that the weights exist and are GGUF, and fills in what they say of themselves.
async fn examine(
    mut variant: Variant,
    typed: &str,
    registry: &Registry,
    library: &Library,
) -> Result<Variant> {
    let progress = ProgressLine::new();
    let is_here = library.holds(&variant);
    let _hashing = if is_here { Some(super::wait_for_measurements(&progress).await?) } else { None };
    // A bare word may as well be a misspelt key, so it is never taken on trust.
    let is_bare_word = matches!(variant.source, Source::Ollama { .. }) && !typed.contains(':');
    let weights = match library.pin_with_progress(&variant, &progress.sink()).await {
        Ok(weights) => weights,
        Err(error) if is_bare_word => {
            let names = registry.variants().iter().flat_map(|variant| [&*variant.key, &*variant.model_id]);
            let hint = nearest(typed, names).map(|name| format!(" (the nearest listed name is `{name}`)"));
            return Err(bad_input(format!(
                "`{typed}` is not a file or a listed name{}, and as an Ollama tag: {error}",
                hint.unwrap_or_default()
            )));
        }
        Err(error) => return unchecked(variant, error),
    };
    if is_here && variant.quant == UNKNOWN_QUANT {
        let local = library.fetch(&weights, &progress.sink()).await?;
        if let Some(quant) = Header::read(&local.files[0])?.quant() {
            variant =
                Variant { sha256: variant.sha256, ..draft::variant(variant.source, Some(quant.to_owned())) };
        }
    }
    variant.approx_size_gb = Some(draft::gigabytes(weights.file_bytes()));
    Ok(variant)
}

/// A source that cannot be reached just now may still be right; one that answers "no" is not.
fn unchecked(variant: Variant, error: Error) -> Result<Variant> {
    if !error.is_transient() {
        return Err(refusal(error));
    }
    output::warn(format_args!("the entry is not checked or pinned: {error}"));
    Ok(variant)
}

fn refusal(error: Error) -> anyhow::Error {
    let is_a_failed_write = matches!(&error, Error::File(file) if file.action != "read");
    if error.is_transient() || is_a_failed_write { error.into() } else { bad_input(error) }
}

fn report(saved: &[Saved], context: &Context) -> Result<()> {
    let file = context.registry_path.to_string_lossy();
    if context.json {
        let row = |Saved { variant, is_new }: &Saved| {
            let (source, location) = super::list::describe(&variant.source);
            json!({
                "key": variant.key, "model_id": variant.model_id, "quant": variant.quant, "source": source,
                "location": location, "approx_size_gb": variant.approx_size_gb, "added": is_new, "registry": file,
            })
        };
        return output::json(&saved.iter().map(row).collect::<Vec<_>>());
    }
    for Saved { variant, is_new } in saved {
        let size = variant.approx_size_gb.map(|size| format!(" ({})", file_size((size * 1e9) as u64)));
        let (key, size) = (&variant.key, size.unwrap_or_default());
        output::print(output::plain(&match is_new {
            true => format!("Added {key}{size} to {file}"),
            false => format!("{key} is already in {file}"),
        }))?;
    }
    output::next_step(&match saved {
        [only] => format!("`llmfleet sweep --variant {}` measures it.", only.variant.key),
        _ => "`llmfleet sweep` measures them.".to_owned(),
    })
}
