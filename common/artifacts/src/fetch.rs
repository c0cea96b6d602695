//! From pinned weights to checked files on this machine.

use crate::download::Download;
use crate::hub_cache::CachedRepository;
use crate::{Error, Library, disk, hashing, http, hub, incoming, names, ollama};
use llmfleet_common::{FileContext, ModelFacts, Origin, ProgressSink, Sha256, WeightFile, Weights};
use std::fs;
use std::path::PathBuf;
use url::Url;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalWeights {
    /// In the order of `Weights::files`, side by side under their real names. They may be symbolic links.
    pub files: Vec<PathBuf>,
    /// The file's hash, or that of the manifest of several.
    pub sha256: Sha256,
    pub facts: ModelFacts,
}

impl LocalWeights {
    /// `None` if a file has gone.
    pub fn size_on_disk(&self) -> Option<u64> {
        self.files.iter().map(|file| Some(file.metadata().ok()?.len())).sum()
    }
}

/// A checked copy of one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalFile {
    pub path: PathBuf,
    pub sha256: Sha256,
}

impl Library {
    /// What `fetch` would still download. It goes by sizes and hashes nothing.
    pub fn missing_bytes(&self, weights: &Weights) -> u64 {
        self.bytes_to_download(weights.files.iter().filter(|file| self.copies(file).is_empty()))
    }

    /// Finds or downloads every file and checks its hash. Dropping the future stops it, and the next call
    /// resumes.
    pub async fn fetch(&self, weights: &Weights, progress: &ProgressSink) -> Result<LocalWeights, Error> {
        if let Some(file) = weights.files.iter().find(|file| !names::is_inside(&file.name)) {
            return Err(Error::invalid(
                format!("the file name {:?}", file.name),
                "it must stay in its folder",
            ));
        }
        check_required(weights, hashing::combined_if_known(&weights.files))?;
        let _in_use = self.hold(&weights.files).await?;
        let mut copies = Vec::new();
        for file in &weights.files {
            copies.push(self.find(file, progress).await?);
        }
        let absent =
            weights.files.iter().zip(&copies).filter(|(_, copy)| copy.is_none()).map(|(file, _)| file);
        let (to_download, absent_bytes) =
            (self.bytes_to_download(absent.clone()), absent.map(|file| file.bytes).sum::<u64>());
        if to_download > 0 {
            self.make_room(to_download).await?;
        }

        let total = weights.file_bytes();
        let mut done = total - absent_bytes;
        let (mut paths, mut hashes) = (Vec::new(), Vec::new());
        for (file, copy) in weights.files.iter().zip(copies) {
            let LocalFile { path, sha256 } = match copy {
                Some(copy) => copy,
                None => {
                    let overall = (done, total);
                    done += file.bytes;
                    self.download(file, overall, progress).await?
                }
            };
            paths.push(path);
            hashes.push(sha256);
        }
        let sha256 = hashing::combined(&weights.files, &hashes);
        check_required(weights, Some(sha256.clone()))?;
        let files = self.under_real_names(&weights.files, paths, &sha256)?;
        Ok(LocalWeights { files, sha256, facts: weights.facts.clone() })
    }

    /// [`fetch`](Self::fetch) for one file, which keeps no name. The caller [holds](Self::hold) it.
    pub async fn fetch_file(&self, file: &WeightFile, progress: &ProgressSink) -> Result<LocalFile, Error> {
        if let Some(copy) = self.find(file, progress).await? {
            return Ok(copy);
        }
        self.make_room(self.remainder(file)).await?;
        self.download(file, (0, file.bytes), progress).await
    }

    /// Whether [`find`](Self::find) has anything to check. It goes by sizes and hashes nothing.
    pub fn may_have(&self, file: &WeightFile) -> bool {
        !self.copies(file).is_empty()
    }

    /// The files of the right size that may be `file`.
    pub(crate) fn copies(&self, file: &WeightFile) -> Vec<PathBuf> {
        let environment = self.environment();
        let mut places = Vec::new();
        if let Origin::Local { path } = &file.origin {
            places.push(path.clone());
        }
        let learnt = || disk::read_note(&self.layout().alias(&hashing::file_key(file)));
        if let Some(sha256) = file.sha256.clone().or_else(learnt) {
            places.extend([self.layout().blob(&sha256), self.layout().link(&sha256)]);
            places.extend(environment.ollama_stores.iter().map(|store| ollama::blob_path(store, &sha256)));
        }
        if let (Origin::Hub { repo, commit }, Some(cache)) = (&file.origin, &environment.hub_cache) {
            places.extend(CachedRepository::new(cache, repo).places(commit, file));
        }
        places.retain(|path| {
            fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() == file.bytes)
        });
        places
    }

    /// Where the file is served.
    pub(crate) fn url(&self, file: &WeightFile) -> Result<Url, Error> {
        match (&file.origin, &file.sha256) {
            (Origin::Hub { repo, commit }, _) => hub::file_url(self.http()?, repo, commit, &file.name),
            (Origin::Url { url, .. }, _) => http::web_address(url, &format!("the URL of {}", file.name)),
            (Origin::Ollama { tag }, Some(sha256)) => {
                ollama::Name::parse(tag)?.blob_url(self.environment(), sha256)
            }
            (Origin::Ollama { tag }, None) => Err(Error::NoOllamaTag { tag: tag.clone() }),
            (Origin::Local { path }, _) => {
                if fs::metadata(path).on_file("read", path)?.is_file() {
                    fs::File::open(path).on_file("read", path)?;
                }
                Err(Error::Changed { file: path.display().to_string() })
            }
        }
    }

    /// Rewords a server's refusal of `file`.
    pub(crate) fn explain(&self, file: &WeightFile, error: Error) -> Error {
        match (&file.origin, self.http()) {
            (Origin::Hub { repo, .. }, Ok(http)) => hub::explain(http, repo, error),
            _ => error,
        }
    }

    fn bytes_to_download<'a>(&self, absent: impl Iterator<Item = &'a WeightFile>) -> u64 {
        let served = absent.filter(|file| !matches!(file.origin, Origin::Local { .. }));
        served.map(|file| self.remainder(file)).sum()
    }

    pub(crate) fn remainder(&self, file: &WeightFile) -> u64 {
        let partial = fs::metadata(self.layout().partial(&hashing::file_key(file)));
        file.bytes.checked_sub(partial.map_or(0, |partial| partial.len())).unwrap_or(file.bytes)
    }

    /// A copy on this machine with the right hash. One that is damaged or may not be read is passed over.
    pub async fn find(&self, file: &WeightFile, progress: &ProgressSink) -> Result<Option<LocalFile>, Error> {
        for path in self.copies(file) {
            if fs::File::open(&path).is_err() {
                continue;
            }
            let hashes = self.hashes(&path, &file.name, file.git_sha1.is_some(), progress).await?;
            let is_damaged_blob = path.starts_with(self.layout().root())
                && !matches!(file.origin, Origin::Local { .. })
                && !path.ends_with(hashes.sha256.as_str());
            if !is_damaged_blob && hashes.check(file).is_ok() {
                return Ok(Some(LocalFile { path, sha256: hashes.sha256 }));
            }
        }
        Ok(None)
    }

    async fn download(
        &self,
        file: &WeightFile,
        overall: (u64, u64),
        progress: &ProgressSink,
    ) -> Result<LocalFile, Error> {
        let (url, layout) = (self.url(file)?, self.layout());
        let lock = incoming::lock(layout, file, progress).await?;
        // Whoever held the lock may have finished the job.
        if let Some(copy) = self.find(file, progress).await? {
            return Ok(copy);
        }
        let (http, piece_bytes) = (self.http()?, self.environment().piece_bytes);
        let download = Download { http, layout, url, file, piece_bytes, progress, overall };
        download.run(lock).await.map_err(|error| self.explain(file, error))
    }

    fn under_real_names(
        &self,
        files: &[WeightFile],
        paths: Vec<PathBuf>,
        sha256: &Sha256,
    ) -> Result<Vec<PathBuf>, Error> {
        let is_as_registered = |(file, found): (&WeightFile, &PathBuf)| matches!(&file.origin, Origin::Local { path } if path == found);
        if files.iter().zip(&paths).all(is_as_registered) {
            return Ok(paths);
        }
        let view = self.layout().view(sha256);
        let link = |(file, target): (&WeightFile, &PathBuf)| {
            let link = view.join(&file.name);
            disk::link(&link, target)?;
            Ok(link)
        };
        files.iter().zip(&paths).map(link).collect()
    }
}

/// For a build, the registry's hash is that of the result, which whoever builds it checks.
pub(crate) fn check_required(weights: &Weights, found: Option<Sha256>) -> Result<(), Error> {
    match (&weights.required_sha256, found, weights.files.first()) {
        (Some(required), Some(found), Some(first)) if *required != found && weights.build.is_none() => {
            let others = if weights.files.len() > 1 { " and the files beside it" } else { "" };
            Err(Error::WrongWeights {
                file: format!("{}{others}", first.name),
                required: required.clone(),
                found,
            })
        }
        _ => Ok(()),
    }
}
