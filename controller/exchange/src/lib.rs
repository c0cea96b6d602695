//! Results in the formats of the outside world.

mod own_file;
mod table;

pub use own_file::{Error, write_own};
pub use table::to_csv;

use llmfleet_analysis::results::Row;

pub fn to_json(rows: &[Row]) -> Vec<u8> {
    let mut json = serde_json::to_vec_pretty(rows).expect("a row has only text as map keys");
    json.push(b'\n');
    json
}
