//! Stored results as files.

mod llm_bench;
mod markdown;
mod markers;
mod own_file;
mod table;

pub use llm_bench::{Listing, to_llm_bench};
pub use markdown::Tables;
pub use markers::fill_markers;
pub use own_file::{check_own, write_own};
pub use table::{flat_csv, to_csv};

use crate::import::fleet;
use llmfleet_common::packed::unpack;
use llmfleet_common::{FileError, Parcel};
use serde::Serialize;
use serde_json::{Value, json};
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
    let mut document = serde_json::to_value(rows).expect("a row has only text as map keys");
    // Stored samples pack their numbers, and other programs want lists.
    change_chunks(&mut document, &|packed| Some(unpack::<u64>(packed.as_str()?)?.into()));
    let mut json = serde_json::to_vec_pretty(&document).expect("a value is JSON already");
    json.push(b'\n');
    json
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
pub fn to_fleet(parcels: &[Parcel]) -> Vec<u8> {
    let mut lines = format!("{}\n", json!({fleet::MARK: fleet::VERSION})).into_bytes();
    for parcel in parcels {
        serde_json::to_writer(&mut lines, parcel).expect("our types have only text as map keys");
        lines.push(b'\n');
    }
    lines.extend(format!("{}\n", json!({fleet::END: parcels.len()})).bytes());
    lines
}
