//! A list of files, and which of them a variant means.

use crate::Error;
use crate::names::{base_name, has_extension, shard_names};
use globset::GlobBuilder;
use llmfleet_common::{Origin, Sha256, Source, Variant, WeightFile};
use llmfleet_registry::quant_in;
use std::collections::{BTreeMap, BTreeSet};

pub(crate) const CONFIG: &str = "config.json";
/// What describes a model and its tokenizer, beside the safetensors.
const SIDE_FILE_EXTENSIONS: [&str; 5] = ["json", "txt", "model", "jinja", "tiktoken"];
/// Folders in which makers keep the same weights again for other programs.
const OTHER_FORMAT_FOLDERS: [&str; 4] = ["original/", "onnx/", "openvino/", "metal/"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    pub commit: String,
    pub files: Vec<RepositoryFile>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RepositoryFile {
    pub name: String,
    pub bytes: u64,
    pub sha256: Option<Sha256>,
    pub git_sha1: Option<String>,
}

/// A GGUF file, or all the shards of one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GgufModel {
    /// The file to load. As a `pattern` it picks this model.
    pub name: String,
    /// What the name says.
    pub quant: Option<String>,
    pub bytes: u64,
}

impl Repository {
    /// The language models, by name. Vision projectors and importance matrices are left out.
    pub fn gguf_models(&self) -> Vec<GgufModel> {
        let describe = |(name, shards): (String, Vec<&RepositoryFile>)| GgufModel {
            quant: quant_in(&name),
            bytes: shards.iter().fold(0, |sum, shard| shard.bytes.saturating_add(sum)),
            name,
        };
        gguf_groups(&self.files).into_iter().map(describe).collect()
    }
}

impl RepositoryFile {
    pub(crate) fn at(self, origin: Origin) -> WeightFile {
        let Self { name, bytes, sha256, git_sha1 } = self;
        WeightFile { name, bytes, sha256, git_sha1, origin }
    }
}

/// Whether the variant's weights are safetensors with a `config.json`, as against GGUF.
pub(crate) fn is_folder(variant: &Variant) -> bool {
    variant.format.is_folder() || matches!(variant.source, Source::Build { .. })
}

/// The variant's files, complete and in order. `place` names the listing in errors.
pub(crate) fn select(
    variant: &Variant,
    place: &str,
    files: &[RepositoryFile],
) -> Result<Vec<RepositoryFile>, Error> {
    let (pattern, path) = match &variant.source {
        Source::Hub { pattern, path, .. } => (pattern.as_deref(), path.as_deref()),
        _ => (None, None),
    };
    let chosen = if is_folder(variant) {
        select_folder(place, files, pattern, variant.format.is_folder())?
    } else {
        let file_name = path.and_then(|path| path.file_name()?.to_str());
        select_gguf(place, files, pattern, file_name, &variant.quant)?
    };
    let names: BTreeSet<&str> = chosen.iter().map(|file| file.name.as_str()).collect();
    if let Some(lacks) = names.iter().flat_map(|name| shard_names(name)).find(|name| !names.contains(&**name))
    {
        return Err(Error::Incomplete {
            place: place.into(),
            lacks,
            advice: "a split model needs every shard",
        });
    }
    Ok(chosen.into_iter().cloned().collect())
}

/// Each model's files in order, by the name of its first shard.
fn gguf_groups(files: &[RepositoryFile]) -> BTreeMap<String, Vec<&RepositoryFile>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in files.iter().filter(|file| has_extension(&file.name, "gguf")) {
        let base = base_name(&file.name).to_ascii_lowercase();
        if !base.contains("mmproj") && !base.starts_with("imatrix") {
            groups.entry(shard_names(&file.name).swap_remove(0)).or_default().push(file);
        }
    }
    groups.values_mut().for_each(|shards| shards.sort_by_key(|shard| &shard.name));
    groups
}

fn select_gguf<'a>(
    place: &str,
    files: &'a [RepositoryFile],
    pattern: Option<&str>,
    file_name: Option<&str>,
    quant: &str,
) -> Result<Vec<&'a RepositoryFile>, Error> {
    let groups = gguf_groups(files);
    if groups.is_empty() {
        let advice = "name one that has, or build the variant from safetensors";
        return Err(Error::Incomplete { place: place.into(), lacks: "GGUF model".into(), advice });
    }
    let having = |test: &dyn Fn(&str) -> bool| -> Vec<String> {
        let passing = groups.iter().filter(|(_, shards)| shards.iter().any(|shard| test(&shard.name)));
        passing.map(|(name, _)| name.clone()).collect()
    };
    let matches = matcher(pattern)?;
    let named = having(&|name| matches(name) && Some(base_name(name)) == file_name);
    let choices = if !named.is_empty() {
        named
    } else if pattern.is_some() {
        having(&matches)
    } else {
        // A lone model is taken unless its name says that it is another quantization.
        having(&|name| quant_in(name).map_or(groups.len() == 1, |found| found.eq_ignore_ascii_case(quant)))
    };
    let (place, wanted) = (place.to_owned(), pattern.unwrap_or(quant).to_owned());
    match choices.as_slice() {
        [only] => Ok(groups[only].clone()),
        [] => Err(Error::NoMatch { place, wanted, choices: groups.into_keys().collect() }),
        _ => Err(Error::Ambiguous { place, wanted, choices }),
    }
}

/// A converter reads only the top folder. MLX models may keep more weights below it, and code beside it.
fn select_folder<'a>(
    place: &str,
    files: &'a [RepositoryFile],
    pattern: Option<&str>,
    for_mlx: bool,
) -> Result<Vec<&'a RepositoryFile>, Error> {
    let matches = matcher(pattern)?;
    let has_standard_weights =
        files.iter().any(|file| file.name.starts_with("model") && is_safetensors(&file.name));
    let is_wanted = |name: &str| {
        let in_reach = match name.contains('/') {
            true => for_mlx && !OTHER_FORMAT_FOLDERS.iter().any(|folder| name.starts_with(folder)),
            false => true,
        };
        // Mistral ships its weights twice.
        let is_second_copy = has_standard_weights && name.starts_with("consolidated");
        let is_used = is_safetensors(name) && matches(name)
            || SIDE_FILE_EXTENSIONS.iter().any(|extension| has_extension(name, extension))
            || for_mlx && has_extension(name, "py");
        in_reach && is_used && !is_second_copy && !name.starts_with('.')
    };
    let mut chosen: Vec<_> = files.iter().filter(|file| is_wanted(&file.name)).collect();
    chosen.sort_by_key(|file| &file.name);
    let lacks = if !chosen.iter().any(|file| is_safetensors(&file.name)) {
        "safetensors file"
    } else if !chosen.iter().any(|file| file.name == CONFIG) {
        CONFIG
    } else {
        return Ok(chosen);
    };
    let advice = "name one that has the model as safetensors with a config.json";
    Err(Error::Incomplete { place: place.into(), lacks: lacks.into(), advice })
}

pub(crate) fn is_safetensors(name: &str) -> bool {
    has_extension(name, "safetensors")
}

pub(crate) fn is_vocabulary(name: &str) -> bool {
    matches!(name, "tokenizer.json" | "vocab.json" | "tekken.json")
        || has_extension(name, "model")
        || has_extension(name, "tiktoken")
}

/// As in the hub's client, `*` crosses folders. A pattern may also fit just the file's own name.
fn matcher(pattern: Option<&str>) -> Result<impl Fn(&str) -> bool, Error> {
    let pattern = pattern.unwrap_or("*");
    let whole = if pattern.ends_with('/') { format!("{pattern}*") } else { pattern.to_owned() };
    let glob = GlobBuilder::new(&whole).case_insensitive(true).build();
    let glob =
        glob.map_err(|error| Error::invalid(format!("the pattern `{pattern}`"), error.kind().to_string()))?;
    let glob = glob.compile_matcher();
    Ok(move |name: &str| name == pattern || glob.is_match(name) || glob.is_match(base_name(name)))
}
