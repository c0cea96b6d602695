//! From a user's file or folder to items.

mod checks;
mod csv;
mod dialects;
mod item;
mod json;
mod markdown;
mod table;
pub(crate) mod yaml;

pub(crate) use table::{Table, read_text};

use crate::error::{Fault, all};
use crate::node::Fields;
use crate::{Error, Kind, Loaded, Options, catalogue, public, source_qa};
use checks::Ignored;
use llmfleet_common::{FileContext, Item};
use llmfleet_registry::Invalid;
use std::collections::HashMap;
use std::path::Path;

pub(crate) async fn load(path: &Path, options: &Options<'_>) -> Result<Loaded, Error> {
    let folder = path.parent().unwrap_or(path);
    if path.is_dir() || table::extension(path) == "md" {
        return Ok(Loaded::of(&name_of(path)?, Kind::File, markdown::load(path)?));
    }
    let table = Table::read(path)?;
    if let Some(loaded) = public::load_recognised(&table, path) {
        return loaded;
    }
    let name = name_of(path)?;
    if table.rows.iter().all(|row| row.has("repo") && row.has("question")) {
        return source_qa::load(&name, Kind::File, table.rows, path, options).await;
    }
    let mut ignored = Ignored::new();
    let items = items(table.rows, path, |number, row| item::read(number, row, folder, &mut ignored))?;
    let warning = |(key, line)| {
        Fault::new(line, format!("`{key}` is ignored; start its name with `_` if that is meant"))
            .in_file(path)
    };
    Ok(Loaded {
        warnings: ignored.into_iter().map(warning).collect(),
        ..Loaded::of(&name, Kind::File, items)
    })
}

/// The file's name without its extension. It keeps that where it would pass for a built-in suite.
pub(crate) fn name_of(path: &Path) -> Result<String, Error> {
    let path = if path.is_dir() { path.canonicalize() } else { Ok(path.into()) }
        .on_file("read", path)
        .map_err(Error::Unreadable)?;
    let whole = path.file_name().unwrap_or_default().to_string_lossy();
    if path.is_dir() {
        return Ok(if catalogue::find(&whole).is_some() { format!("{whole}/") } else { whole.into() });
    }
    let stem = table::stem(&path);
    Ok(match catalogue::find(&stem) {
        Some(_) if stem == whole => format!("./{whole}"),
        Some(_) => whole.into(),
        None => stem,
    })
}

/// Reads each row, numbered from 0, and checks the items.
pub(crate) fn items(
    rows: Vec<Fields>,
    file: &Path,
    mut read: impl FnMut(usize, Fields) -> Result<Item, Fault>,
) -> Result<Vec<Item>, Invalid> {
    let mut lines = HashMap::new();
    let checked = rows.into_iter().enumerate().map(|(number, row)| {
        let line = row.line;
        let item = read(number, row)?;
        let id = &item.id;
        if let Some(first) = lines.insert(id.clone(), line) {
            return Err(Fault::new(line, format!("the id `{id}` is repeated from line {first}; change one")));
        }
        // One without checks is only answered, for judges, voters or a load test.
        if !item.checks.is_empty() {
            llmfleet_grading::validate(&item)
                .map_err(|cause| Fault::new(line, format!("item `{id}`: {cause}")))?;
        }
        Ok(item)
    });
    all(checked, file)
}

/// The rows of a file that is compiled in.
pub(crate) fn built_in_rows(text: &str) -> Vec<Fields> {
    let file = Path::new("built-in.yaml");
    let rows = yaml::read(text, file).and_then(|root| table::rows_of(root, file));
    rows.unwrap_or_else(|invalid| panic!("tests read every built-in suite: {invalid}"))
}

pub(crate) fn built_in(text: &str) -> Vec<Item> {
    let read = |(number, row)| {
        item::read(number, row, Path::new(""), &mut Ignored::new()).expect("tests read every built-in suite")
    };
    built_in_rows(text).into_iter().enumerate().map(read).collect()
}
