//! Picks one model from a Hugging Face repository, and pins its commit.

use super::{Args, draft, refusal, unchecked};
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_artifacts::{GgufModel, Library, Repository};
use llmfleet_common::text::nearest;
use llmfleet_common::{Format, Source, Variant};
use llmfleet_registry::buildable_quant;

/// What llama.cpp's `-hf` takes when it is given none.
const USUAL_QUANT: &str = "Q4_K_M";

#[derive(Debug, PartialEq)]
pub(super) struct Wanted {
    pub(super) repo: String,
    pub(super) revision: Option<String>,
    pub(super) quant: Option<String>,
    pub(super) file: Option<String>,
}

impl Wanted {
    pub(super) fn with_options(self, args: &Args) -> Result<Self> {
        if let (Some(one), Some(other)) = (&self.quant, &args.quant)
            && !one.eq_ignore_ascii_case(other)
        {
            return Err(bad_input(format!("the source says {one} and --quant says {other}; give one")));
        }
        let quant = self.quant.or_else(|| args.quant.as_deref().map(str::to_ascii_uppercase));
        Ok(Self { quant, revision: args.revision.clone().or(self.revision), ..self })
    }

    /// Whether a listed variant is what was asked for.
    pub(super) fn is(&self, variant: &Variant) -> bool {
        let (repo, pattern) = match &variant.source {
            Source::Hub { repo, pattern, .. } => (repo, pattern.as_ref()),
            Source::Build { repo, .. } => (repo, None),
            _ => return false,
        };
        repo.eq_ignore_ascii_case(&self.repo)
            && self.quant.as_ref().is_none_or(|quant| quant.eq_ignore_ascii_case(&variant.quant))
            && self.file.as_ref().is_none_or(|file| pattern == Some(file))
    }

    fn hub_source(&self, revision: Option<String>, pattern: Option<String>) -> Source {
        Source::Hub { repo: self.repo.clone(), revision, pattern, path: None }
    }
}

pub(super) async fn look_up(wanted: &Wanted, library: &Library) -> Result<Variant> {
    let listing = match library.list_repository(&wanted.repo, wanted.revision.as_deref()).await {
        Ok(listing) => listing,
        // Only the listing tells a repository of GGUF files from one to build, unless its name does.
        Err(error) if wanted.file.is_some() || wanted.repo.to_ascii_lowercase().contains("gguf") => {
            let quant =
                wanted.quant.clone().or_else(|| wanted.file.is_none().then(|| USUAL_QUANT.to_owned()));
            return unchecked(
                draft::variant(wanted.hub_source(wanted.revision.clone(), wanted.file.clone()), quant),
                error,
            );
        }
        Err(error) => return Err(refusal(error)),
    };
    let models = listing.gguf_models();
    if models.is_empty() && wanted.file.is_none() {
        return from_safetensors(wanted, listing);
    }
    let model = choose(wanted, &models).map_err(bad_input)?;
    let source = wanted.hub_source(Some(listing.commit), Some(model.name.clone()));
    let variant = draft::variant(source, model.quant.clone().or(wanted.quant.clone()));
    Ok(Variant { approx_size_gb: Some(draft::gigabytes(model.bytes)), ..variant })
}

fn choose<'a>(wanted: &Wanted, models: &'a [GgufModel]) -> Result<&'a GgufModel, String> {
    let repo = &wanted.repo;
    let names = || models.iter().map(|model| model.name.as_str());
    if let Some(file) = &wanted.file {
        let is_named = |model: &&GgufModel| draft::without_shard(&model.name) == draft::without_shard(file);
        let exact = models.iter().find(|model| model.name == *file);
        let hint = nearest(file, names()).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        return exact.or(models.iter().find(is_named)).ok_or(format!("{repo} has no model `{file}`{hint}"));
    }
    if let [only] = models
        && (wanted.quant.is_none() || only.quant.is_none())
    {
        return Ok(only);
    }
    let quant = wanted.quant.as_deref().unwrap_or(USUAL_QUANT);
    let having =
        |quant: &str| models.iter().filter(|model| model.quant.as_deref() == Some(quant)).collect::<Vec<_>>();
    // Some of Unsloth's repositories have a type only as their dynamic mix.
    let matching = Some(having(quant))
        .filter(|exact| !exact.is_empty())
        .unwrap_or_else(|| having(&format!("UD-{quant}")));
    match matching.as_slice() {
        [only] => Ok(only),
        [] => {
            let offered: Vec<&str> =
                models.iter().map(|model| model.quant.as_ref().unwrap_or(&model.name).as_str()).collect();
            let closest = nearest(quant, offered.iter().copied()).unwrap_or_default();
            Err(format!(
                "{repo} has no {quant}; did you mean `{repo}:{closest}`? It has {}",
                offered.join(", ")
            ))
        }
        several => {
            let files: Vec<&str> = several.iter().map(|model| model.name.as_str()).collect();
            Err(format!(
                "{repo} has several {quant} models; add `{repo}:FILE` with one of {}",
                files.join(", ")
            ))
        }
    }
}

fn from_safetensors(wanted: &Wanted, listing: Repository) -> Result<Variant> {
    let repo = &wanted.repo;
    let tensors: Vec<_> = listing.files.iter().filter(|file| file.name.ends_with(".safetensors")).collect();
    if tensors.is_empty() {
        return Err(bad_input(format!("{repo} has neither GGUF nor safetensors weights; name one that has")));
    }
    let revision = Some(listing.commit.clone());
    let says = |words: &[&str]| {
        repo.to_ascii_lowercase().split(['/', '-', '_', '.']).any(|word| words.contains(&word))
    };
    // Weights that are quantized already cannot be converted.
    let is_quantized = says(&["fp8", "fp4", "nvfp4", "awq", "gptq", "w4a16", "w8a8"]);
    if says(&["mlx"]) || is_quantized {
        let format = if says(&["mlx"]) { Format::Mlx } else { Format::Safetensors };
        let bytes = tensors.iter().fold(0, |sum, file| file.bytes.saturating_add(sum));
        let variant = draft::variant(wanted.hub_source(revision, None), wanted.quant.clone());
        return Ok(Variant { format, approx_size_gb: Some(draft::gigabytes(bytes)), ..variant });
    }
    let quant = buildable_quant(wanted.quant.as_deref().unwrap_or(USUAL_QUANT)).map_err(bad_input)?;
    crate::output::say(format_args!(
        "{repo} has no GGUF files, so {quant} will be built from its safetensors."
    ));
    Ok(draft::variant(Source::Build { repo: repo.clone(), revision }, Some(quant.to_owned())))
}
