//! Ollama's tags, its store (which is only ever read) and its registry.

use crate::disk::read_note;
use crate::http::{self, Http};
use crate::names::shard_name;
use crate::{Environment, Error};
use llmfleet_common::{Origin, Sha256, WeightFile};
use serde::Deserialize;
use std::fs;
use std::path::{Path, PathBuf};
use url::Url;

pub(crate) const DEFAULT_HOST: &str = "registry.ollama.ai";
/// What `manifests-v2` calls the default host.
const DEFAULT_HOST_ALIAS: &str = "ollama.com";
const MANIFEST_TYPE: &str = "application/vnd.docker.distribution.manifest.v2+json";
const MODEL_LAYER_TYPE: &str = "application/vnd.ollama.image.model";
const ADAPTER_LAYER_TYPE: &str = "application/vnd.ollama.image.adapter";

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Layer>>,
    /// In a list, the model once for each engine.
    #[serde(default)]
    manifests: Vec<Manifest>,
    /// In a list's entry, the blob that holds the entry's manifest.
    digest: Option<Sha256>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: Sha256,
    size: u64,
}

/// `[[HOST/]NAMESPACE/]MODEL[:TAG]`
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Name<'a> {
    written: &'a str,
    host: Option<&'a str>,
    namespace: &'a str,
    model: &'a str,
    tag: &'a str,
}

/// Where an Ollama store keeps the file.
pub fn blob_path(store: &Path, sha256: &Sha256) -> PathBuf {
    store.join("blobs").join(format!("sha256-{sha256}"))
}

impl<'a> Name<'a> {
    pub(crate) fn parse(written: &'a str) -> Result<Self, Error> {
        let mut parts = written.rsplitn(3, '/');
        let last = parts.next().unwrap_or_default();
        let (model, tag) = last.split_once(':').unwrap_or((last, "latest"));
        let (namespace, host) = (parts.next().unwrap_or("library"), parts.next());
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        if ![namespace, model, tag]
            .into_iter()
            .chain(host.iter().flat_map(|host| host.split(':')))
            .all(is_plain)
        {
            return Err(Error::invalid(format!("the Ollama name {written:?}"), "write it as MODEL:TAG"));
        }
        let host = host.filter(|host| ![DEFAULT_HOST, DEFAULT_HOST_ALIAS].contains(host));
        Ok(Self { written, host, namespace, model, tag })
    }

    /// The model's files, where one of `stores` has them all.
    pub(crate) fn stored(&self, stores: &[PathBuf]) -> Result<Option<Vec<WeightFile>>, Error> {
        let layouts = [
            ("manifests-v2", self.host.unwrap_or(DEFAULT_HOST_ALIAS)),
            ("manifests", self.host.unwrap_or(DEFAULT_HOST)),
        ];
        let in_store = |store: &Path, (folder, host)| {
            let parts = [host, self.namespace, self.model, self.tag];
            let mut manifest: Manifest =
                read_note(&parts.into_iter().try_fold(store.join(folder), child_in_any_case)?)?;
            let listed = std::mem::take(&mut manifest.manifests).into_iter().map(|entry| {
                entry.digest.as_ref().and_then(|digest| read_note(&blob_path(store, digest))).unwrap_or(entry)
            });
            let is_there =
                |file: &WeightFile| file.sha256.iter().all(|hash| blob_path(store, hash).is_file());
            let mut choices =
                [manifest].into_iter().chain(listed).filter_map(|manifest| self.files(manifest));
            choices.find(|files| files.as_ref().map_or(true, |files| files.iter().all(is_there)))
        };
        stores
            .iter()
            .find_map(|store| layouts.into_iter().find_map(|layout| in_store(store, layout)))
            .transpose()
    }

    pub(crate) async fn published(
        &self,
        http: &Http,
        environment: &Environment,
    ) -> Result<Vec<WeightFile>, Error> {
        let url = self.url(environment, "manifests", self.tag)?;
        let mut manifest: Manifest = match http.json(&url, MANIFEST_TYPE).await {
            Err(Error::Status { status: 400 | 401 | 404, .. }) => {
                return Err(Error::NoOllamaTag { tag: self.written.into() });
            }
            answer => answer?.0,
        };
        for digest in std::mem::take(&mut manifest.manifests).into_iter().filter_map(|entry| entry.digest) {
            let (listed, _) = http.json(&self.blob_url(environment, &digest)?, MANIFEST_TYPE).await?;
            if let Some(files) = self.files(listed) {
                return files;
            }
        }
        self.files(manifest).ok_or_else(|| Error::Incomplete {
            place: format!("Ollama's `{}`", self.written),
            lacks: "GGUF weights".into(),
            advice: "choose a tag that is neither a cloud model nor for MLX",
        })?
    }

    pub(crate) fn blob_url(&self, environment: &Environment, sha256: &Sha256) -> Result<Url, Error> {
        self.url(environment, "blobs", &format!("sha256:{sha256}"))
    }

    fn url(&self, environment: &Environment, kind: &str, item: &str) -> Result<Url, Error> {
        let registry =
            self.host.map_or(environment.ollama_registry.clone(), |host| format!("https://{host}"));
        let registry = http::web_address(&registry, &format!("the registry of `{}`", self.written))?;
        Ok(http::below(&registry, ["v2", self.namespace, self.model, kind, item]))
    }

    /// Several model layers are the shards of one model. `None` where there is none.
    fn files(&self, manifest: Manifest) -> Option<Result<Vec<WeightFile>, Error>> {
        let mut layers = manifest.layers?;
        if layers.iter().any(|layer| layer.media_type == ADAPTER_LAYER_TYPE) {
            return Some(Err(Error::Adapter { tag: self.written.into() }));
        }
        layers.retain(|layer| layer.media_type == MODEL_LAYER_TYPE);
        let (stem, count) = (format!("{}-{}", self.model, self.tag), layers.len());
        let file = |(layer, number): (Layer, usize)| WeightFile {
            name: if count == 1 { format!("{stem}.gguf") } else { shard_name(&stem, number, count, ".gguf") },
            bytes: layer.size,
            sha256: Some(layer.digest),
            git_sha1: None,
            origin: Origin::Ollama { tag: self.written.into() },
        };
        (count > 0).then(|| Ok(layers.into_iter().zip(1..).map(file).collect()))
    }
}

/// Ollama compares names without regard to letter case.
fn child_in_any_case(folder: PathBuf, name: &str) -> Option<PathBuf> {
    let mut entries = fs::read_dir(folder).ok()?.flatten();
    entries.find(|entry| entry.file_name().eq_ignore_ascii_case(name)).map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_fills_in_what_it_leaves_out() {
        let parts = |written| Name::parse(written).map(|n| (n.host, n.namespace, n.model, n.tag)).ok();
        assert_eq!(parts("qwen3"), Some((None, "library", "qwen3", "latest")));
        assert_eq!(parts("ollama.com/me/qwen2.5:0.5b"), Some((None, "me", "qwen2.5", "0.5b")));
        assert_eq!(parts("box:5000/me/m:Q8_0"), Some((Some("box:5000"), "me", "m", "Q8_0")));
        for written in ["", "m:", "../m", "m:..", "a/b/c/d", "user@box/me/m", "m:a:b"] {
            assert_eq!(parts(written), None, "{written:?}");
        }
    }
}
