//! A model store for one of our Ollamas. It holds links to weights, never copies.
//!
//! We write a model's manifest ourselves: `ollama create` sets the time of a GGUF file through its link.

use crate::Error;
use crate::server::MODEL_NAME;
use llmfleet_common::{FileContext, Sha256};
use llmfleet_files::replace;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub(crate) const WEIGHTS: &str = "application/vnd.ollama.image.model";
pub(super) const TEMPLATE: &str = "application/vnd.ollama.image.template";
const CONFIG: &str = "application/vnd.docker.container.image.v1+json";
const MANIFESTS: &str = "manifests";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Layer {
    pub media_type: String,
    digest: String,
    size: u64,
}

impl Layer {
    pub(crate) fn sha256(&self) -> Option<Sha256> {
        self.digest.parse().ok()
    }
}

#[derive(Debug, Deserialize)]
pub(crate) struct Manifest {
    pub config: Layer,
    pub layers: Vec<Layer>,
}

impl Manifest {
    pub(crate) fn layer(&self, media_type: &str) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.media_type == media_type)
    }
}

pub(crate) struct Store {
    pub folder: PathBuf,
}

impl Store {
    /// The store of which `file` is a blob, if it is one.
    pub(super) fn around(file: &Path) -> Option<Self> {
        let blobs = file.parent().filter(|folder| folder.ends_with("blobs"))?;
        Some(Self { folder: blobs.parent()?.to_owned() })
    }

    pub(crate) fn blob(&self, sha256: &Sha256) -> PathBuf {
        llmfleet_artifacts::ollama_blob_path(&self.folder, sha256)
    }

    pub(crate) fn link(&self, media_type: &str, file: &Path, sha256: &Sha256) -> Result<Layer, Error> {
        let size = file.metadata().on_file("read", file)?.len();
        let (blobs, link) = (self.folder.join("blobs"), self.blob(sha256));
        fs::create_dir_all(&blobs).on_file("create", &blobs)?;
        match std::os::unix::fs::symlink(file, &link) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            linked => linked.on_file("create", &link)?,
        }
        Ok(Layer { media_type: media_type.to_owned(), digest: format!("sha256:{sha256}"), size })
    }

    pub(super) fn write(&self, media_type: &str, content: &[u8]) -> Result<Layer, Error> {
        let sha256 = Sha256::of(content);
        replace(&self.blob(&sha256), content)?;
        Ok(Layer {
            media_type: media_type.to_owned(),
            digest: format!("sha256:{sha256}"),
            size: content.len() as u64,
        })
    }

    pub(super) fn read(&self, layer: &Layer) -> Option<Vec<u8>> {
        fs::read(self.blob(&layer.sha256()?)).ok()
    }

    pub(super) fn add_model(&self, config: &[u8], layers: &[Layer]) -> Result<(), Error> {
        let manifest = json!({"schemaVersion": 2, "config": self.write(CONFIG, config)?, "layers": layers});
        Ok(replace(&self.folder.join(MANIFESTS).join(MODEL_NAME).join("latest"), manifest.to_string())?)
    }

    /// Every model, in the order of their names: `manifests/HOST/OWNER/MODEL/TAG`.
    pub(crate) fn manifests(&self) -> impl Iterator<Item = Manifest> {
        let mut paths = vec![self.folder.join(MANIFESTS)];
        for _ in 0..4 {
            let entries = paths.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
            paths = entries.map(|entry| entry.path()).collect();
        }
        paths.sort();
        paths.into_iter().filter_map(|path| serde_json::from_slice(&fs::read(path).ok()?).ok())
    }
}
