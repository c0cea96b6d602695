//! Reads, fetches and generates suites. `docs/suites.md` describes the formats and the built-in ones.

mod catalogue;
mod causal;
mod divergence;
mod draft;
mod error;
mod formats;
mod memory;
mod needles;
mod node;
mod pick;
mod plan;
mod public;
mod request;
mod settings;
mod source_qa;

pub use catalogue::{BuiltIn, Kind, built_in, built_ins};
pub use error::Error;
pub use pick::pick;
pub use plan::{PlanSuites, Planned, read_plan};
pub use request::{Nominee, Request, Scorers, read_request};
pub use settings::{Settings, parse};

use catalogue::Source;
use llmfleet_artifacts::Library;
use llmfleet_common::{Digest, Item, Procedure, ProgressSink, Suite};
use llmfleet_registry::Problem;
use std::path::{Path, PathBuf};

pub struct Options<'a> {
    /// Relative paths count from here.
    pub folder: &'a Path,
    pub library: &'a Library,
    /// `None` downloads nothing.
    pub download: Option<&'a ProgressSink>,
    /// Of a generated suite.
    pub seed: Option<u32>,
}

#[derive(Debug)]
pub struct Loaded {
    pub name: String,
    /// Changes whenever the items would.
    pub version: String,
    pub kind: Kind,
    pub total: u32,
    pub needs_likelihoods: bool,
    /// `None` where it would take a download that was not allowed.
    pub suite: Option<Suite>,
    pub warnings: Vec<Problem>,
}

impl Loaded {
    fn of(name: &str, kind: Kind, items: Vec<Item>) -> Self {
        let asks_likelihoods = |item: &Item| matches!(item.procedure, Some(Procedure::Likeliest { .. }));
        let total = items.len() as u32;
        Self {
            name: name.into(),
            version: version_of(&items),
            kind,
            warnings: Vec::new(),
            total,
            needs_likelihoods: items.iter().any(asks_likelihoods),
            suite: Some(Suite { name: name.into(), items, total, is_public: kind.is_public() }),
        }
    }
}

fn version_of(content: &impl serde::Serialize) -> String {
    Digest::of(content).to_string().replace('-', "")[..16].into()
}

enum Named<'a> {
    /// With what follows its `=`.
    BuiltIn(&'static BuiltIn, Option<&'a str>),
    Path(PathBuf),
}

/// A file comes before a built-in suite of its name, and a folder after it.
fn find<'a>(name: &'a str, folder: &Path) -> Option<Named<'a>> {
    let path = path_from(folder, name);
    let (head, argument) =
        name.split_once('=').map_or((name, None), |(head, rest)| (head, Some(rest.trim())));
    match catalogue::find(head) {
        Some(built_in) if !path.is_file() => Some(Named::BuiltIn(built_in, argument)),
        _ => (!name.is_empty() && path.exists()).then_some(Named::Path(path)),
    }
}

/// No shell expands the `~` of a path in a file, or after `NAME=`.
fn path_from(folder: &Path, written: &str) -> PathBuf {
    let in_home = written.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| folder.join(written))
}

/// Whether [`load`] has anything to read under this name.
pub fn exists(name: &str, folder: &Path) -> bool {
    find(name, folder).is_some()
}

/// `name` is a built-in suite's, a file or a folder, or `NAME=FILE` for one's own copy of a public set.
pub async fn load(name: &str, options: &Options<'_>) -> Result<Loaded, Error> {
    let (built_in, argument) = match find(name, options.folder).ok_or_else(|| Error::unknown(name))? {
        Named::Path(path) => return formats::load(&path, options).await,
        Named::BuiltIn(built_in, argument) => (built_in, argument),
    };
    let (name, seed) = (built_in.name, options.seed.unwrap_or_default());
    match (&built_in.source, argument) {
        (Source::Public(set), None) => set.load(name, options).await,
        (Source::Public(set), Some(file)) => set.load_file(name, &path_from(options.folder, file)),
        (Source::Repository(text), None) => source_qa::load_built_in(name, text, options).await,
        (Source::Repository(_), Some(file)) => formats::load(&path_from(options.folder, file), options).await,
        (Source::Needles, Some(tokens)) => {
            let context = parse::context(tokens).map_err(Error::Refused)?;
            Ok(Loaded::of(&format!("{name}@{context}"), built_in.kind, needles::items(seed, Some(context))))
        }
        (_, Some(_)) => Err(Error::Refused(format!("`{name}` takes nothing after `=`; write only its name"))),
        (source, None) => Ok(Loaded::of(name, built_in.kind, source.items(seed).unwrap_or_default())),
    }
}
