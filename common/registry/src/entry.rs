//! One entry of the file, checked and filled in to a [`Variant`].

use crate::fields::Fields;
use crate::prices::read_price;
use crate::problem::{Fault, Locate, Text, one_of, optional, same_word};
use crate::quant::{HOSTED, TIERS, UNKNOWN_QUANT, buildable_quant, quant_in, tier_of};
use crate::runtime::{built_in_runtime, runtime_name};
use crate::schema::{ModelEntry, VariantEntry};
use crate::source::{Places, SourceReader};
use jiff::civil::Date;
use llmfleet_common::{BuiltInRuntime, ENDPOINT, Format, Sha256, Source, Variant};

const MAX_KEY_BYTES: usize = 200;

/// A key is typed in comma-separated filters and ends up in file names.
pub fn check_key(key: &str) -> Result<String, String> {
    if key.is_empty() || key.len() > MAX_KEY_BYTES {
        Err(format!("a key has 1 to {MAX_KEY_BYTES} bytes"))
    } else if key.starts_with(['-', '.'])
        || key.contains(|letter: char| letter.is_control() || "*,/\\".contains(letter))
    {
        Err(format!("the key `{key}` may not hold `*`, `,` or a slash, nor start with `-` or `.`"))
    } else {
        Ok(key.to_owned())
    }
}

/// What the variants of one model share.
pub(crate) struct Model<'a> {
    entry: &'a ModelEntry,
    id: String,
    architecture: Option<&'static str>,
    launch_date: Option<Date>,
    params_total_b: Option<f64>,
    params_active_b: Option<f64>,
}

impl<'a> Model<'a> {
    pub(crate) fn read(entry: &'a Fields<ModelEntry>) -> Result<Self, Fault> {
        let id = text(&entry.id).ok_or_else(|| Fault::new(entry.start(), "the model needs an `id`"))?;
        Ok(Self {
            entry,
            id,
            architecture: optional(&entry.architecture, |name| {
                one_of("architecture", name, &["dense", "moe"])
            })?,
            launch_date: optional(&entry.launch_date, read_date)?,
            params_total_b: optional(&entry.params_total_b, amount)?,
            params_active_b: optional(&entry.params_active_b, amount)?,
        })
    }

    pub(crate) fn variant(
        &self,
        entry: &Fields<VariantEntry>,
        places: &Places<'_>,
        warnings: &mut Vec<Fault>,
    ) -> Result<Variant, Fault> {
        let key = optional(&entry.key, check_key)?;
        let key = key.ok_or_else(|| Fault::new(entry.start(), "the variant needs a `key`"))?;
        let runtime = read_runtime(entry)?;
        let built_in = runtime.as_deref().and_then(BuiltInRuntime::named);
        let stated_format = optional(&entry.fmt, read_format)?.or(built_in.map(|runtime| runtime.format));
        let served_by_endpoint = runtime.as_deref() == Some(ENDPOINT);
        let reader =
            SourceReader { entry, model_id: &self.id, format: stated_format, served_by_endpoint, places };
        let source = reader.read(warnings)?;
        let format = match (&source, stated_format) {
            (Source::Endpoint(_), _) => Format::Api,
            (Source::Url { .. } | Source::Ollama { .. } | Source::Build { .. }, Some(format))
                if format.is_folder() =>
            {
                let message = format!("{format} weights come from `path` or `download` alone");
                return Err(Fault::new(entry.start(), message));
            }
            (_, format) => format.unwrap_or(Format::Gguf),
        };
        if let Some(&BuiltInRuntime { name, format: serves, .. }) = built_in
            && serves != format
        {
            let at = entry
                .runtime
                .as_ref()
                .or(entry.backend.as_ref())
                .map_or(entry.start(), |name| name.referenced);
            return Err(Fault::new(at, format!("{name} serves {serves} variants, and this one is {format}")));
        }
        let sha256 = optional(&entry.sha256, str::parse::<Sha256>)?;
        if let (Some(hash), Format::Api) = (&entry.sha256, format) {
            return Err(Fault::new(hash.referenced, "an endpoint has no weights to hash; remove `sha256`"));
        }
        if let Some(price) = entry.price.as_ref().filter(|_| format != Format::Api) {
            return Err(Fault::new(price.start(), "only an endpoint has a price; remove `price`"));
        }
        let quant = read_quant(entry, &source)?;
        let tier = optional(&entry.tier, |tier| one_of("tier", tier, TIERS))?;
        Ok(Variant {
            key,
            model_id: self.id.clone(),
            family: self.entry.family.clone().unwrap_or_else(|| self.id.clone()),
            architecture: self.architecture.map(str::to_owned),
            params_total_b: self.params_total_b.or(optional(&entry.params_total_b, amount)?),
            params_active_b: self.params_active_b.or(optional(&entry.params_active_b, amount)?),
            format,
            runtime: runtime.filter(|name| name != ENDPOINT),
            tier: tier
                .unwrap_or_else(|| if format == Format::Api { HOSTED } else { tier_of(&quant) })
                .to_owned(),
            quant,
            approx_size_gb: optional(&entry.approx_size_gb, amount)?.filter(|size| *size > 0.0),
            notes: entry.notes.clone().or_else(|| self.entry.notes.clone()),
            source,
            sha256,
            company: text(&self.entry.company),
            launch_date: self.launch_date,
            price: entry.price.as_ref().map(read_price).transpose()?,
        })
    }
}

fn text(field: &Option<Text>) -> Option<String> {
    field.as_ref().map(|text| text.value.trim().to_owned()).filter(|text| !text.is_empty())
}

fn amount(text: &str) -> Result<f64, String> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    number
        .ok_or_else(|| format!("`{text}` is not a number such as 8 or 4.5; use a decimal point and no unit"))
}

/// A month alone stands for its first day.
fn read_date(text: &str) -> Result<Date, String> {
    (text.parse().or_else(|_| format!("{text}-01").parse()))
        .map_err(|_| format!("`{text}` is not a date such as 2026-03-17"))
}

fn read_format(name: &str) -> Result<Format, crate::UnknownName> {
    Ok(match one_of("format", name, &["gguf", "mlx", "safetensors", "api"])? {
        "gguf" => Format::Gguf,
        "mlx" => Format::Mlx,
        "safetensors" => Format::Safetensors,
        _ => Format::Api,
    })
}

/// llm-bench's `backend: gguf` only repeats the format, so it leaves the choice open.
fn read_runtime(entry: &Fields<VariantEntry>) -> Result<Option<String>, Fault> {
    let backend = entry.backend.clone().filter(|backend| !same_word(&backend.value, "gguf"));
    let backend = optional(&backend, built_in_runtime)?.map(|runtime| runtime.name.to_owned());
    optional(&entry.generation_mode, |mode| one_of("generation mode", mode, &["mtp", "ar"]))?;
    Ok(optional(&entry.runtime, |name| runtime_name(name).map(str::to_lowercase))?.or(backend))
}

fn read_quant(entry: &Fields<VariantEntry>, source: &Source) -> Result<String, Fault> {
    let file_name = |path: &std::path::Path| quant_in(&path.file_name()?.to_string_lossy());
    let spelled_out = match source {
        Source::Build { .. } => {
            let quant = optional(&entry.quant, buildable_quant)?;
            return quant
                .map(str::to_owned)
                .ok_or("`build` needs a `quant`, such as Q4_K_M")
                .at(entry.start());
        }
        Source::Endpoint(_) => Some(HOSTED.to_owned()),
        Source::File { path } | Source::Hub { path: Some(path), .. } => file_name(path),
        Source::Hub { pattern: Some(name), .. }
        | Source::Hub { repo: name, .. }
        | Source::Ollama { tag: name } => quant_in(name),
        Source::Url { url } => url.split('?').next().and_then(|url| file_name(url.as_ref())),
    };
    Ok(text(&entry.quant).or(spelled_out).unwrap_or_else(|| UNKNOWN_QUANT.to_owned()))
}
