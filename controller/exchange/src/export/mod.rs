//! Stored results as files.

mod llm_bench;
mod markdown;
mod markers;
mod own_file;
mod private;
mod table;

pub use llm_bench::{Listing, to_llm_bench};
pub use markdown::Tables;
pub use markers::fill_markers;
pub use own_file::{is_own, write_own};
pub use private::{redact, redact_summary};
pub use table::{flat_csv, to_csv};

use crate::import::fleet;
use llmfleet_common::packed::unpack;
use llmfleet_common::{FileError, Parcel};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{} exists and is not an unchanged export of llmfleet's; move it, or name another file with --out",
        .0.display()
    )]
    Foreign(PathBuf),
    #[error("{}:{line}: {cause}; the file was left as it is", path.display())]
    Markers { path: PathBuf, line: usize, cause: String },
    #[error("llm-bench's files are of one machine, and these results are of {0}; choose one with --machine")]
    SeveralMachines(String),
    #[error(transparent)]
    File(#[from] FileError),
}

pub fn to_json(rows: &impl Serialize) -> Vec<u8> {
    let mut json = serde_json::to_vec_pretty(rows).expect("a row has only text as map keys");
    json.push(b'\n');
    json
}

/// Stored samples pack their numbers, and other programs want lists.
pub fn to_json_with_samples(rows: &impl Serialize) -> Vec<u8> {
    let mut document = serde_json::to_value(rows).expect("a row has only text as map keys");
    change_chunks(&mut document, &|packed| Some(unpack::<u64>(packed.as_str()?)?.into()));
    to_json(&document)
}

pub(crate) fn change_chunks(value: &mut Value, change: &impl Fn(&Value) -> Option<Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| change_chunks(item, change)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match name.starts_with("chunk_").then(|| change(field)).flatten() {
                    Some(changed) => *field = changed,
                    None => change_chunks(field, change),
                }
            }
        }
        _ => {}
    }
}

/// What `import` reads back whole.
pub struct FleetFile {
    lines: Vec<u8>,
    parcels: usize,
    pub results: usize,
}

impl Default for FleetFile {
    fn default() -> Self {
        Self { lines: format!("{}\n", json!({fleet::MARK: fleet::VERSION})).into(), parcels: 0, results: 0 }
    }
}

impl FleetFile {
    pub fn add(&mut self, parcel: &Parcel) {
        self.add_line(parcel);
    }

    /// A [`Parcel::Result`], of a `WholeResult` or of its JSON.
    pub fn add_result(&mut self, result: &impl Serialize) {
        self.results += 1;
        self.add_line(&BTreeMap::from([("result", result)]));
    }

    fn add_line(&mut self, parcel: &impl Serialize) {
        self.parcels += 1;
        serde_json::to_writer(&mut self.lines, parcel).expect("our types have only text as map keys");
        self.lines.push(b'\n');
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.lines.extend(format!("{}\n", json!({fleet::END: self.parcels})).bytes());
        self.lines
    }
}
