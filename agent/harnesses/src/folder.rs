//! A run's folder: its driver, its data, and the files that the harness writes.

use crate::{Error, Harness};
use llmfleet_common::{Attachment, FileContext, FileError, HarnessRun, Sha256};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const KIT: &str = include_str!("../python/kit.py");
const MOST_KEPT: usize = 200;

/// Only `output` outlasts it.
pub(crate) struct RunFolder(PathBuf);

/// What a driver says beside the harness's own files.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Note {
    /// Of the whole task.
    pub total: Option<u32>,
    pub asked: Option<u32>,
    pub failure: Option<String>,
    pub is_unsupported: bool,
}

impl RunFolder {
    /// Names sort by age, and the oldest folders beside `path` make room.
    pub(crate) fn create(path: PathBuf) -> Result<Self, FileError> {
        let others = path.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let mut others: Vec<_> = others.map(|entry| entry.path()).collect();
        others.sort();
        for old in others.iter().rev().skip(MOST_KEPT).chain([&path]) {
            fs::remove_dir_all(old).ok();
        }
        for part in ["input", "output"].map(|part| path.join(part)) {
            fs::create_dir_all(&part).on_file("create", &part)?;
        }
        Ok(Self(path))
    }

    pub(crate) fn fill(
        &self,
        harness: &Harness,
        job: &serde_json::Value,
        run: &HarnessRun,
        attachments: &BTreeMap<Sha256, Attachment>,
    ) -> Result<(), Error> {
        write(&self.driver(), harness.driver)?;
        write(&self.driver().with_file_name("kit.py"), KIT)?;
        write(&self.0.join("job.json"), &job.to_string())?;
        for (name, id) in &run.files {
            let lost =
                || Error::Refused(format!("`{name}` did not come with the job; start the sweep again"));
            write(&self.0.join("input").join(name), &attachments.get(id).ok_or_else(lost)?.0)?;
        }
        Ok(())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn driver(&self) -> PathBuf {
        self.0.join("driver/driver.py")
    }

    pub(crate) fn output(&self) -> PathBuf {
        self.0.join("output")
    }

    pub(crate) fn note(&self) -> Note {
        let file = crate::readers::find_one(&self.output(), |name| name == "llmfleet.json");
        file.and_then(|file| crate::readers::json(&file)).unwrap_or_default()
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        for part in ["input", "driver"] {
            fs::remove_dir_all(self.0.join(part)).ok();
        }
    }
}

fn write(path: &Path, text: &str) -> Result<(), FileError> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .on_file("write", path)
}
