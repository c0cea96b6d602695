//! Reads other tools' and other fleets' files into parcels for the store.

mod benchpress;
mod compare_llms;
mod draft;
mod figures;
pub(crate) mod fleet;
mod input;
mod llama_bench;
pub(crate) mod llm_bench;
mod lm_eval;
pub(crate) mod metrics;
mod rows;

pub use benchpress::{BenchPressPlace, benchpress_ranking};
pub use draft::chip_as_machine;

use draft::{Draft, Subject};
use input::Input;
use jiff::Timestamp;
use llmfleet_common::text::count;
use llmfleet_common::{
    Digest, FileContext, FileError, ImportId, MachineStamp, OutsideMethod, OutsideTool, Parcel, Scores,
    WholeResult,
};
use llmfleet_registry::Registry;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const MOST_FILES: usize = 500_000;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{}:{line}: {cause}; nothing was imported", path.display())]
    Damaged { path: PathBuf, line: u64, cause: String },
    #[error(
        "{} has no results of llm-bench, llama-bench, lm-eval, BenchPress, compare-llms or ProgramBench, and no \
         export of llmfleet's in the formats `fleet` or `json`",
        .0.display()
    )]
    Unknown(PathBuf),
    #[error("{} is over the limit of {gigabytes} GB; export it in parts, with --model", path.display())]
    TooLarge { path: PathBuf, gigabytes: u64 },
    #[error("{} has over {MOST_FILES} files; name the folder of the results", .0.display())]
    TooMany(PathBuf),
    #[error("{0}")]
    Refused(String),
}

/// What the operator knows beyond the files.
pub struct Known<'a> {
    pub machine: Option<MachineStamp>,
    /// The key to file the results under, where they are of one model.
    pub variant: Option<&'a str>,
    /// Gives labels where no registry is beside the files.
    pub registry: &'a Registry,
    /// Reads a folder of ProgramBench's graded instances.
    pub programbench: &'a dyn Fn(&Path) -> Result<Scores, String>,
}

pub struct Reading {
    pub id: ImportId,
    pub parcels: Vec<Parcel>,
    /// What was left out or assumed, a sentence each.
    pub notes: Vec<String>,
}

impl Reading {
    pub fn results(&self) -> impl Iterator<Item = &WholeResult> {
        self.parcels
            .iter()
            .filter_map(|parcel| if let Parcel::Result(one) = parcel { Some(&**one) } else { None })
    }
}

struct Reader<'a> {
    known: &'a Known<'a>,
    llm_bench: llm_bench::Files,
    drafts: Vec<Draft>,
    /// Of other fleets.
    parcels: Vec<Parcel>,
    graded: BTreeSet<PathBuf>,
    notes: Vec<String>,
}

/// Reads a file, or every file under a folder whose format it knows.
pub fn read(path: &Path, known: &Known) -> Result<Reading, ImportError> {
    let mut reader = Reader {
        known,
        llm_bench: llm_bench::Files::default(),
        drafts: Vec::new(),
        parcels: Vec::new(),
        graded: BTreeSet::new(),
        notes: Vec::new(),
    };
    let is_folder = path.metadata().on_file("read", path)?.is_dir();
    let mut others = Vec::new();
    for file in if is_folder { files_under(path)? } else { vec![path.into()] } {
        if !reader.take(&file, is_folder)? {
            others.push(file);
        }
    }
    for folder in std::mem::take(&mut reader.graded) {
        reader.drafts.push(programbench(&folder, known)?);
    }
    let Reader { llm_bench, mut drafts, mut parcels, mut notes, .. } = reader;
    drafts.extend(llm_bench.finish(&mut notes));
    if drafts.is_empty() && parcels.is_empty() {
        let left_out = || ImportError::Refused(format!("nothing was imported. {}", notes.join(" ")));
        return Err(if notes.is_empty() { ImportError::Unknown(path.into()) } else { left_out() });
    }
    if let Some(first) = others.first() {
        let files = count(others.len(), "other file");
        notes.push(format!("Left out {files} without results to import, such as {}.", first.display()));
    }
    if !parcels.is_empty() && (known.machine.is_some() || known.variant.is_some()) {
        notes.push("Another fleet's results keep their own machines and variants.".into());
    }
    let mut results = draft::finish(drafts, known)?;
    let impossible =
        |cause| ImportError::Refused(format!("{}: {cause}; nothing was imported", path.display()));
    results.iter().try_for_each(figures::check).map_err(impossible)?;
    let of_fleets =
        parcels.iter().filter_map(|one| if let Parcel::Result(one) = one { Some(&**one) } else { None });
    let id = Digest::of(&results.iter().chain(of_fleets).map(|one| one.round.id).collect::<BTreeSet<_>>());
    results.iter_mut().for_each(|result| result.round.sweep = id.into());
    parcels.extend(results.into_iter().map(|result| Parcel::Result(Box::new(result))));
    Ok(Reading { id: id.into(), parcels, notes })
}

/// The files that could hold results, without those that llm-bench itself leaves out of its own.
fn files_under(root: &Path) -> Result<Vec<PathBuf>, ImportError> {
    let root = &root.canonicalize().on_file("read", root)?;
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_foreign = name.starts_with('.') || name == "node_modules";
        entry.depth() == 0 || !(is_foreign || llm_bench::leaves_out(entry.path()))
    };
    let walk = walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for (seen, entry) in walk.into_iter().filter_entry(is_wanted).enumerate() {
        let entry = match entry {
            _ if seen >= MOST_FILES => return Err(ImportError::TooMany(root.clone())),
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                let cause = error.into_io_error().unwrap_or_else(|| std::io::ErrorKind::Other.into());
                return Err(FileError { action: "read", path, cause }.into());
            }
            Ok(entry) => entry,
        };
        if entry.file_type().is_file() && ["json", "jsonl", "csv"].contains(&&*extension(entry.path())) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Reader<'_> {
    /// False for a file of no known format.
    fn take(&mut self, path: &Path, is_among_others: bool) -> Result<bool, ImportError> {
        let name = file_name(path);
        if name.ends_with(".eval.json") {
            let whole = std::path::absolute(path).on_file("read", path)?;
            let instance = whole.parent().unwrap_or(&whole);
            self.graded.insert(instance.parent().filter(|_| is_among_others).unwrap_or(instance).into());
            return Ok(true);
        }
        // They are read with the results that they belong to.
        if is_among_others && lm_eval::results_beside(path).is_some() {
            return Ok(true);
        }
        let run = llm_bench::RunFolder::of(path);
        if is_among_others && run.is_some() && !name.starts_with("results_") {
            return Ok(true);
        }
        let input = Input::read(path)?;
        if !input.is_json() && extension(path) == "json" {
            return Err(input.damaged(1, "this is not JSON"));
        }
        let names = input.names()?;
        let has = |wanted: &[&str]| wanted.iter().all(|one| names.iter().any(|name| name == one));
        let known = self.known;
        if has(&[fleet::MARK]) {
            self.parcels.extend(fleet::read(&input)?);
        } else if has(&["variant_key", "stamp", "figures", "n_prompt"]) {
            self.parcels.extend(rows::read(&input, &mut self.notes)?);
        } else if has(&["model_id", "scenario", "run_idx"]) {
            self.llm_bench.add_runs(&input, known, &mut self.notes)?;
        } else if has(&["variant", "task", "run_id", "metric"]) {
            self.llm_bench.add_metrics(&input, known, &mut self.notes)?;
        } else if let Some(run) = run.filter(|_| has(&["results"])) {
            self.llm_bench.add_results(&input, run, known, &mut self.notes)?;
        } else if has(&["model_filename", "avg_ts"]) {
            self.drafts.extend(llama_bench::read(&input, known)?);
        } else if has(&["results", "config"]) {
            self.drafts.extend(lm_eval::read(&input, known, &mut self.notes)?);
        } else if has(&["doc_id", "resps"]) && !is_among_others {
            let alone = || input.damaged(1, "lm-eval's samples need their `results_*.json` beside them");
            return self.take(&lm_eval::results_beside(path).ok_or_else(alone)?, false);
        } else if has(&["model_name", "runs"]) {
            self.drafts.extend(benchpress::read(&input, known)?);
        } else if has(&["exportedAt"]) {
            self.drafts.extend(compare_llms::read(&input, known)?);
        } else if let Some(column) = llm_bench::lacking_column(path, &names) {
            return Err(input.damaged(1, format!("`{column}` is missing")));
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

/// Its files name neither the model nor the time.
fn programbench(folder: &Path, known: &Known) -> Result<Draft, ImportError> {
    let unnamed = || ImportError::Refused("ProgramBench's files name no model; add --variant KEY".into());
    let subject = Subject::named(known.variant.ok_or_else(unnamed)?, known.registry);
    let scores = (known.programbench)(folder).map_err(ImportError::Refused)?;
    let changed = folder.metadata().and_then(|about| about.modified()).on_file("read", folder)?;
    let origin = Digest::of(&(OutsideTool::Programbench, &subject.key, &scores.items));
    let at = Timestamp::try_from(changed).unwrap_or_default();
    Ok(Draft::of_scores(OutsideTool::Programbench, OutsideMethod::Harness, subject, scores, at, vec![origin]))
}
