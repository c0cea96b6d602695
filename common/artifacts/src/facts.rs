//! Reads a model's header or `config.json`, from a copy on this machine or else by HTTP range.

use crate::gguf::{Header, Problem};
use crate::http::MAX_DOCUMENT_BYTES;
use crate::repository::{CONFIG, is_safetensors};
use crate::{Error, Library, config, disk};
use llmfleet_common::{FileContext, ModelFacts, Origin, WeightFile};
use std::sync::Arc;

/// A header is mostly its vocabulary: 2 MB for a small one, 16 MB for the largest.
const FIRST_READ_BYTES: u64 = 2 << 20;

impl Library {
    pub(crate) async fn gguf_facts(&self, files: &[WeightFile]) -> Result<ModelFacts, Error> {
        let (first, others) = files.split_first().expect("every source gives a file");
        let header = self.header(first).await?;
        let unusable = |problem| Err(Error::Gguf { file: label(first), problem });
        let shards = header.integer("split.count").unwrap_or(1).max(1);
        if shards != files.len() as u64 {
            return unusable(Problem::ShardCount { declared: shards, named: files.len() });
        }
        if header.architecture() == Some("clip") {
            return unusable(Problem::Projector);
        }
        // Nothing else says how long a local shard should be.
        for shard in others.iter().filter(|shard| matches!(shard.origin, Origin::Local { .. })) {
            self.header(shard).await?;
        }
        Ok(ModelFacts { weight_bytes: files.iter().map(|file| file.bytes).sum(), ..header.facts() })
    }

    pub(crate) async fn folder_facts(
        &self,
        files: &[WeightFile],
        build: Option<&str>,
    ) -> Result<ModelFacts, Error> {
        let file = files.iter().find(|file| file.name == CONFIG && file.bytes <= MAX_DOCUMENT_BYTES as u64);
        let invalid =
            |what| Error::invalid(what, "the model needs a config.json that is a JSON object under 32 MB");
        let file = file.ok_or_else(|| invalid("the model's folder".to_owned()))?;
        let text = match self.copies(file).first() {
            Some(path) => std::fs::read(path).on_file("read", path)?,
            None => self.extended(file, Vec::new(), file.bytes).await?,
        };
        let tensor_bytes =
            files.iter().filter(|file| is_safetensors(&file.name)).map(|file| file.bytes).sum();
        config::facts(&text, tensor_bytes, build).ok_or_else(|| invalid(label(file)))
    }

    async fn header(&self, file: &WeightFile) -> Result<Header, Error> {
        if let Origin::Local { path } = file.origin.clone() {
            return disk::blocking(move |_| Header::read(&path)).await;
        }
        // A copy that cannot be read is not fatal: the server has a sound one.
        let copies = self.copies(file);
        if let Some(header) =
            disk::blocking(move |_| copies.iter().find_map(|path| Header::read(path).ok())).await
        {
            return Ok(header);
        }
        let mut start = Vec::new();
        loop {
            let length = (start.len() as u64 * 2).max(FIRST_READ_BYTES).min(file.bytes);
            let bytes = Arc::new(self.extended(file, start, length).await?);
            let (shared, file_bytes) = (bytes.clone(), file.bytes);
            match disk::blocking(move |_| Header::parse(shared.as_slice(), file_bytes)).await {
                Err(Problem::HeaderCutShort) if length < file.bytes => start = Arc::unwrap_or_clone(bytes),
                outcome => return outcome.map_err(|problem| Error::Gguf { file: label(file), problem }),
            }
        }
    }

    /// Grows `start`, the beginning of the served file, to `length` bytes.
    async fn extended(&self, file: &WeightFile, mut start: Vec<u8>, length: u64) -> Result<Vec<u8>, Error> {
        let (http, url) = (self.http()?, self.url(file)?);
        while (start.len() as u64) < length {
            let more = http.read_range(&url, start.len() as u64..length).await;
            start.extend(more.map_err(|error| self.explain(file, error))?);
        }
        Ok(start)
    }
}

fn label(file: &WeightFile) -> String {
    match &file.origin {
        Origin::Local { path } => path.display().to_string(),
        Origin::Hub { repo, .. } => format!("{repo}/{}", file.name),
        Origin::Url { .. } | Origin::Ollama { .. } => file.name.clone(),
    }
}
