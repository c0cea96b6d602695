//! From a registry entry to exact files, remembered in the home.

use crate::hashing::{self, Fingerprint};
use crate::hub_cache::CachedRepository;
use crate::names::{base_name, is_inside, shard_names};
use crate::{Error, Library, Repository, disk, fetch, http, local, ollama, repository};
use llmfleet_common::{Origin, Progress, ProgressSink, Sha256, Source, Variant, WeightFile, Weights};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Raised when pins are worked out differently, so that the old ones are passed over.
const PIN_FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Pin {
    weights: Weights,
    /// The pin holds while this is unchanged.
    at_hand: Option<AtHand>,
}

/// The files that the entry itself points at on this machine: a path, or a tag in Ollama's store.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct AtHand {
    files: Vec<WeightFile>,
    fingerprints: Vec<Fingerprint>,
}

impl Library {
    /// Resolves the variant to files, sizes, hashes and header facts, or recalls that. It downloads no weights.
    pub async fn pin(&self, variant: &Variant) -> Result<Weights, Error> {
        self.pin_with_progress(variant, &Progress::silent()).await
    }

    /// `pin`, reporting on the hashing of local files, which takes about a second a gigabyte.
    pub async fn pin_with_progress(
        &self,
        variant: &Variant,
        progress: &ProgressSink,
    ) -> Result<Weights, Error> {
        match self.pinned(variant) {
            Some(weights) => Ok(weights),
            None => self.pin_afresh(variant, true, progress).await,
        }
    }

    /// Asks the source again, and so follows a branch, tag or URL that has moved. If that fails, the old pin
    /// stays.
    pub async fn pin_again(&self, variant: &Variant) -> Result<Weights, Error> {
        self.pin_afresh(variant, false, &Progress::silent()).await
    }

    /// The remembered pin, if it still holds. It uses no network and hashes nothing.
    pub fn pinned(&self, variant: &Variant) -> Option<Weights> {
        let pin: Pin = disk::read_note(&self.pin_path(variant))?;
        (self.at_hand(variant).ok()? == pin.at_hand).then_some(pin.weights)
    }

    /// Whether the variant can run with no download. It uses no network and hashes nothing.
    pub fn holds(&self, variant: &Variant) -> bool {
        let files = self.pinned(variant).map(|weights| weights.files);
        let files =
            files.or_else(|| Some(self.at_hand(variant).ok()??.files)).or_else(|| self.in_hub_cache(variant));
        matches!(variant.source, Source::Endpoint(_))
            || files.is_some_and(|files| files.iter().all(|file| !self.copies(file).is_empty()))
    }

    /// Only what picks the files is part of the key, so editing a note never moves a pin.
    fn pin_path(&self, variant: &Variant) -> PathBuf {
        let Variant { source, format, quant, sha256, .. } = variant;
        self.layout().pin(&hashing::key(&(PIN_FORMAT, source, format, quant, sha256)))
    }

    async fn pin_afresh(
        &self,
        variant: &Variant,
        cache_will_do: bool,
        progress: &ProgressSink,
    ) -> Result<Weights, Error> {
        let at_hand = self.at_hand(variant)?;
        let mut files = match &at_hand {
            Some(at_hand) => at_hand.files.clone(),
            None => self.published(variant, cache_will_do).await?,
        };
        if files.iter().try_fold(0, |sum: u64, file| sum.checked_add(file.bytes)).is_none() {
            return Err(Error::invalid(format!("the size given for {}", variant.key), "check its source"));
        }
        let build =
            matches!(variant.source, Source::Build { .. }).then(|| variant.quant.to_ascii_uppercase());
        // Before hashing, so that a corrupt file is refused at once.
        let facts = match repository::is_folder(variant) {
            true => self.folder_facts(&files, build.as_deref()).await?,
            false => self.gguf_facts(&files).await?,
        };
        for file in &mut files {
            if let Origin::Local { path } = &file.origin {
                file.sha256 = Some(self.sha256(path, progress).await?);
            }
        }
        let keys: Vec<Sha256> = files.iter().map(hashing::file_key).collect();
        let source_id = hashing::combined(&files, &keys);
        let id =
            build.as_ref().map_or(source_id.clone(), |quant| Sha256::of(format!("{source_id} as {quant}")));
        let weights = Weights { id, files, build, required_sha256: variant.sha256.clone(), facts };
        fetch::check_required(&weights, hashing::combined_if_known(&weights.files))?;
        let pin = Pin { weights, at_hand };
        disk::write_note(&self.pin_path(variant), &pin)?;
        Ok(pin.weights)
    }

    fn at_hand(&self, variant: &Variant) -> Result<Option<AtHand>, Error> {
        let files = match &variant.source {
            Source::File { path } => Some(local::files(variant, path)?),
            // An empty or partial set of files there is a download that was never finished.
            Source::Hub { path: Some(path), .. } => {
                local::files(variant, path).ok().filter(|files| files.iter().any(|file| file.bytes > 0))
            }
            Source::Ollama { tag } => ollama::Name::parse(tag)?.stored(&self.environment().ollama_stores)?,
            _ => None,
        };
        let Some(files) = files else { return Ok(None) };
        let fingerprint = |file: &WeightFile| match &file.origin {
            Origin::Local { path } => Some(Fingerprint::of(path)),
            _ => None,
        };
        let fingerprints = files.iter().filter_map(fingerprint).collect::<Result<_, _>>()?;
        Ok(Some(AtHand { files, fingerprints }))
    }

    async fn published(&self, variant: &Variant, cache_will_do: bool) -> Result<Vec<WeightFile>, Error> {
        match &variant.source {
            Source::Hub { repo, revision, .. } | Source::Build { repo, revision } => {
                match self.list_repository(repo, revision.as_deref()).await {
                    Ok(listing) => hub_files(variant, repo, &listing),
                    Err(error) => self.in_hub_cache(variant).filter(|_| cache_will_do).ok_or(error),
                }
            }
            Source::Ollama { tag } => {
                ollama::Name::parse(tag)?.published(self.http()?, self.environment()).await
            }
            Source::Url { url } => self.at_url(variant, url).await,
            Source::File { path } => local::files(variant, path),
            Source::Endpoint(_) => Err(Error::NoWeights { key: variant.key.clone() }),
        }
    }

    fn in_hub_cache(&self, variant: &Variant) -> Option<Vec<WeightFile>> {
        let (Source::Hub { repo, revision, .. } | Source::Build { repo, revision }) = &variant.source else {
            return None;
        };
        let listing =
            CachedRepository::new(self.environment().hub_cache.as_ref()?, repo).list(revision.as_deref())?;
        let files = hub_files(variant, repo, &listing).ok()?;
        // A program that loaded only the tensors leaves a snapshot without a tokenizer.
        let has_vocabulary = files.iter().any(|file| repository::is_vocabulary(&file.name));
        (has_vocabulary || !repository::is_folder(variant)).then_some(files)
    }

    async fn at_url(&self, variant: &Variant, url: &str) -> Result<Vec<WeightFile>, Error> {
        let (http, first) = (self.http()?, http::web_address(url, &format!("the URL of {}", variant.key))?);
        let paths = shard_names(first.path());
        let sha256 = variant.sha256.clone().filter(|_| paths.len() == 1);
        let mut files = Vec::new();
        for path in paths {
            let mut url = first.clone();
            url.set_path(&path);
            let part = http.retrying(|| http.get_part(&url, 0..1)).await?;
            files.push(WeightFile {
                name: Some(base_name(&path))
                    .filter(|name| is_inside(name))
                    .unwrap_or("model.gguf")
                    .to_owned(),
                bytes: part
                    .file_bytes
                    .ok_or_else(|| http::bad_answer(&url, "does not state the file's size"))?,
                sha256: sha256.clone(),
                git_sha1: None,
                origin: Origin::Url { version: part.version().map(str::to_owned), url: url.into() },
            });
        }
        Ok(files)
    }
}

fn hub_files(variant: &Variant, repo: &str, listing: &Repository) -> Result<Vec<WeightFile>, Error> {
    let origin = Origin::Hub { repo: repo.into(), commit: listing.commit.clone() };
    let chosen = repository::select(variant, repo, &listing.files)?;
    Ok(chosen.into_iter().map(|file| file.at(origin.clone())).collect())
}
