//! llm-bench's `results/` folder. Its CSVs are made from its raw files, so all are gathered before any counts.

mod evals;
mod speed;

pub(super) use evals::RunFolder;
pub(crate) use evals::{ARCHITECTURE, RUN_ID};
pub(crate) use speed::{BENCH_VERSION, OUR_VERSION};

use super::draft::Draft;
use super::input::Fields;
use super::{ImportError, file_name};
use llmfleet_common::{BuiltInRuntime, Digest, Format, LLAMA_CPP};
use llmfleet_registry::Registry;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const RAW: &str = "raw";
const EVAL_SCORES: &str = "eval_scores";
pub(crate) const SUMMARY: &str = "summary.csv";
pub(crate) const FULL: &str = "eval_summary_full.csv";
pub(crate) const PRIMARY: &str = "eval_summary_primary.csv";

#[derive(Default)]
pub(super) struct Files {
    /// By the folder of results that each is beside.
    registries: BTreeMap<PathBuf, Registry>,
    runs: BTreeMap<Digest, speed::Run>,
    /// By the run's id and the task.
    evals: BTreeMap<(String, String), evals::Eval>,
}

impl Files {
    pub(super) fn finish(self, notes: &mut Vec<String>) -> Vec<Draft> {
        let mut drafts = speed::pool(self.runs.into_values(), notes);
        drafts.extend(self.evals.into_values().filter_map(evals::Eval::finish));
        drafts
    }

    /// The registry beside the file's folder of results, which is empty where there is none.
    fn registry_of(&mut self, file: &Path, notes: &mut Vec<String>) -> &Registry {
        let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
        let inner = file.ancestors().find(|folder| folder.ends_with(RAW) || folder.ends_with(EVAL_SCORES));
        let results = inner.unwrap_or(&file).parent().unwrap_or(&file);
        self.registries.entry(results.into()).or_insert_with(|| {
            let path = results.join("../models/registry.yaml");
            let Ok(text) = llmfleet_files::read_text(&path) else { return Registry::default() };
            Registry::parse(&text, &path, Some(Path::new("/"))).unwrap_or_else(|problem| {
                notes.push(format!("The registry beside the results gave no labels: {problem}"));
                Registry::default()
            })
        })
    }
}

/// Whether it is a checkout's or its results' file that llm-bench counts as no result: an archive, a
/// preflight, a trace, the site.
pub(super) fn leaves_out(path: &Path) -> bool {
    let is_results =
        |folder: &Path| [SUMMARY, FULL, PRIMARY, EVAL_SCORES].iter().any(|own| folder.join(own).exists());
    let (name, Some(parent)) = (file_name(path), path.parent()) else { return false };
    if parent.ends_with(RAW) {
        return false;
    }
    let is_own = [RAW, EVAL_SCORES, SUMMARY, FULL, PRIMARY].contains(&&*name);
    (!is_own && parent.ends_with("results") && is_results(parent))
        || (name != "results" && is_results(&parent.join("results")))
}

/// Of a file that is llm-bench's by its place, and that no reader knows.
pub(super) fn lacking_column(path: &Path, names: &[String]) -> Option<&'static str> {
    let is_raw = path.parent().is_some_and(|folder| folder.ends_with(Path::new("results").join(RAW)));
    let needed: &[&str] = match &*file_name(path) {
        FULL | PRIMARY => &["variant", "task", "run_id", "metric"],
        name if name == SUMMARY || is_raw => &["model_id", "scenario", "run_idx"],
        _ => RunFolder::of(path).map(|_| &["results"])?,
    };
    needed.iter().copied().find(|column| !names.iter().any(|name| name == column))
}

fn format_of(row: &Fields) -> Result<Format, ImportError> {
    let known = [Format::Gguf, Format::Mlx, Format::Safetensors, Format::Api];
    let name = row.name("fmt")?;
    let format = known.into_iter().find(|format| format.to_string().eq_ignore_ascii_case(&name));
    format.ok_or_else(|| row.wrong("fmt", "is not gguf, mlx or api"))
}

fn runtime_of(backend: &str) -> String {
    let backend = backend.to_lowercase();
    let built_in = BuiltInRuntime::ALL.iter().find(|runtime| runtime.other_names.contains(&&*backend));
    if backend == "gguf" { LLAMA_CPP.into() } else { built_in.map_or(backend, |runtime| runtime.name.into()) }
}
