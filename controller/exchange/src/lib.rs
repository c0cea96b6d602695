//! Results in the formats of the outside world.

mod own_file;
mod table;

pub use own_file::{Error, write_own};
pub use table::to_csv;

use llmfleet_analysis::results::Row;
use llmfleet_common::packed::unpack;
use serde_json::Value;

pub fn to_json(rows: &[Row]) -> Vec<u8> {
    let mut document = serde_json::to_value(rows).expect("a row has only text as map keys");
    spell_out_chunks(&mut document);
    let mut json = serde_json::to_vec_pretty(&document).expect("a value is JSON already");
    json.push(b'\n');
    json
}

/// Stored samples pack their numbers, and other programs want lists.
fn spell_out_chunks(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(spell_out_chunks),
        Value::Object(fields) => {
            for (name, field) in fields {
                match field.as_str().filter(|_| name.starts_with("chunk_")).and_then(unpack::<u64>) {
                    Some(numbers) => *field = numbers.into(),
                    None => spell_out_chunks(field),
                }
            }
        }
        _ => {}
    }
}
