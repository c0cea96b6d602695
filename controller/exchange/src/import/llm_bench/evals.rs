//! The scores of `eval_scores/` and of the two eval CSVs.

use super::{Files, format_of, runtime_of};
use crate::import::draft::{Draft, Subject};
use crate::import::input::{self, Fields, Input};
use crate::import::lm_eval::{Results, scored};
use crate::import::metrics::{AGGREGATED, HEADLINE, lead_with_headline};
use crate::import::{ImportError, Known, file_name};
use jiff::Timestamp;
use llmfleet_common::text::count;
use llmfleet_common::{Caveat, Digest, ItemScore, OutsideMethod, OutsideTool, Reported, Scores};
use llmfleet_registry::{Registry, catalogue};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

/// Options of a score, for writing it in llm-bench's shape again.
pub(crate) const RUN_ID: &str = "run_id";
pub(crate) const ARCHITECTURE: &str = "architecture";
/// The metrics in which its runners count their items.
const SIZES: [&str; 4] = ["samples,none", "n_samples,none", "n_tasks,none", "n_instances,none"];

/// What the path `<time>_<variant>_<suite>/<task>/**/FILE` says.
pub(in crate::import) struct RunFolder {
    id: String,
    at: Timestamp,
    variant: String,
    task: String,
}

impl RunFolder {
    pub(in crate::import) fn of(file: &Path) -> Option<Self> {
        std::path::absolute(file).ok()?.ancestors().skip(1).find_map(|task| {
            let id = file_name(task.parent()?);
            let (time, rest) = id.split_once('_')?;
            let (variant, _) =
                rest.rsplit_once('_').filter(|(_, suite)| ["smoke", "full", "long"].contains(suite))?;
            let at = input::time(time).filter(|_| time.ends_with('Z'))?;
            Some(Self { at, variant: variant.into(), task: file_name(task), id })
        })
    }
}

/// One task of one run.
pub(super) struct Eval {
    run: RunFolder,
    subject: Subject,
    architecture: Option<String>,
    /// Of the CSVs, by subtask and metric.
    rows: Vec<Reported>,
    /// The primary CSV's mean over subtasks.
    mean: Option<Reported>,
    /// Of its own files, with the origins that lm-eval's reader would give them.
    raw: Option<(Scores, Vec<Digest>)>,
}

impl Eval {
    fn new(run: RunFolder, registries: [&Registry; 2]) -> Self {
        let listed = registries.iter().find_map(|registry| registry.get(&run.variant));
        Self {
            subject: listed.map_or_else(|| Subject::named(&run.variant, registries[0]), Subject::of),
            architecture: listed.and_then(|variant| variant.architecture.clone()),
            run,
            rows: Vec::new(),
            mean: None,
            raw: None,
        }
    }

    /// A row's labels are those of the day, and stand where no registry agrees with them.
    fn label(&mut self, row: &Fields) -> Result<(), ImportError> {
        let Some((model_id, quant)) = row.text("model_id").zip(row.text("quant")) else { return Ok(()) };
        let model = &self.subject.model;
        if model.about.family.is_none() || (&model.model_id, &model.quant) != (&model_id, &quant) {
            let mut subject = Subject::new(&self.run.variant, &model_id, format_of(row)?, &quant);
            subject.runtime = row.text("backend").map_or(subject.runtime, |backend| runtime_of(&backend));
            subject.model.tier = row.text("tier").unwrap_or(subject.model.tier);
            subject.model.about.family = row.text("family");
            (self.subject, self.architecture) = (subject, row.text(ARCHITECTURE));
        }
        Ok(())
    }

    /// `None` for a run that scored nothing.
    pub(super) fn finish(self) -> Option<Draft> {
        let Self { run, subject, architecture, mut rows, mean, raw } = self;
        let is_whole = raw.is_some() || rows.len() > 1 || rows.iter().any(|row| row.subtask.is_some());
        let (mut scores, of_lm_eval) = raw.unwrap_or_else(|| {
            let is_mean = lead_with_headline(&mut rows) || rows.is_empty();
            let reported = if rows.is_empty() { mean.into_iter().collect() } else { rows };
            (scores_of(&run.task, reported, is_mean), Vec::new())
        });
        let size = scores.reported.iter().find(|one| one.subtask.is_none() && SIZES.contains(&&*one.metric));
        let size = size.map(|size| size.value as u32);
        let headline = scores.reported.first_mut()?;
        headline.n = headline.n.or(size);
        let (n, is_partial) = (headline.n, scores.is_limited || !run.id.ends_with("_full"));
        let listed = catalogue().tasks.iter().find(|task| task.name == run.task);
        scores.total_items = scores.total_items.or(n.and(listed).and_then(|task| task.items));
        scores.is_limited = is_partial || n.zip(scores.total_items).is_some_and(|(n, total)| n < total);
        scores.options.insert(RUN_ID.into(), run.id.clone());
        scores.options.extend(architecture.map(|architecture| (ARCHITECTURE.into(), architecture)));

        let has_several = is_whole && scores.reported.len() > 1;
        let levels = [("headline", true), ("figures", has_several), ("items", !scores.items.is_empty())];
        let origin = |(level, _)| Digest::of(&(OutsideTool::LlmBench, &run.id, &run.task, level));
        let origins = levels.into_iter().filter(|(_, has)| *has).map(origin).chain(of_lm_eval).collect();
        let mut draft =
            Draft::of_scores(OutsideTool::LlmBench, OutsideMethod::Harness, subject, scores, run.at, origins);
        draft.limits.extend(n.is_none().then_some(Caveat::UnknownSize));
        Some(draft)
    }
}

fn scores_of(task: &str, reported: Vec<Reported>, is_mean: bool) -> Scores {
    Scores {
        task: task.into(),
        scorer: Some(OutsideTool::LlmBench.to_string()),
        options: BTreeMap::from_iter(is_mean.then(|| (HEADLINE.into(), AGGREGATED.into()))),
        reported,
        ..Scores::default()
    }
}

impl Files {
    fn eval(&mut self, run: RunFolder, input: &Input, known: &Known, notes: &mut Vec<String>) -> &mut Eval {
        let key = (run.id.clone(), run.task.clone());
        if !self.evals.contains_key(&key) {
            let eval = Eval::new(run, [self.registry_of(&input.path, notes), known.registry]);
            self.evals.insert(key.clone(), eval);
        }
        self.evals.get_mut(&key).expect("it is there now")
    }

    pub(in crate::import) fn add_metrics(
        &mut self,
        input: &Input,
        known: &Known,
        notes: &mut Vec<String>,
    ) -> Result<(), ImportError> {
        let mut without_value = 0;
        for row in input.rows()? {
            let (variant, task, subtask) = (row.name("variant")?, row.name("task")?, row.name("subtask")?);
            row.needed("value", row.values.get("value"))?;
            let Some(value) = row.number("value")? else {
                without_value += 1;
                continue;
            };
            let figure = Reported {
                subtask: Some(subtask.clone()).filter(|subtask| *subtask != task && subtask != AGGREGATED),
                metric: row.name("metric")?,
                value,
                stderr: row.number("stderr")?,
                n: None,
            };
            let run = RunFolder { id: row.name(RUN_ID)?, at: row.time("ts")?, variant, task };
            let eval = self.eval(run, input, known, notes);
            eval.label(&row)?;
            if subtask == AGGREGATED {
                eval.mean = Some(figure);
            } else if !eval
                .rows
                .iter()
                .any(|one| (&one.subtask, &one.metric) == (&figure.subtask, &figure.metric))
            {
                eval.rows.push(figure);
            }
        }
        notes.extend((without_value > 0).then(|| {
            format!("Left out {} without a value in {}.", count(without_value, "row"), input.path.display())
        }));
        Ok(())
    }

    pub(in crate::import) fn add_results(
        &mut self,
        input: &Input,
        run: RunFolder,
        known: &Known,
        notes: &mut Vec<String>,
    ) -> Result<(), ImportError> {
        let file = Results::of(input)?;
        let members: Vec<_> = file.results.keys().collect();
        let mut reported = file.figures(&run.task, &members);
        let is_mean = lead_with_headline(&mut reported);
        if reported.is_empty() {
            notes.push(format!("Left out {}, which has no score.", input.path.display()));
            return Ok(());
        }
        let mut scores = scores_of(&run.task, reported, is_mean);
        file.add_sizes_and_items(&mut scores, &members, &input.path)?;
        scores.items.extend(file.samples.as_array().into_iter().flatten().filter_map(item));
        let origins = file.origins(&scores);
        self.eval(run, input, known, notes).raw.get_or_insert((scores, origins));
        Ok(())
    }
}

/// A sample of SourceQA or of ProgramBench.
fn item(sample: &Value) -> Option<ItemScore> {
    let score = sample["deterministic"]["score"].as_f64().or(sample["resolved"].as_bool().map(f64::from))?;
    let id = sample["id"].as_str().or(sample["instance_id"].as_str())?.into();
    Some(ItemScore { id, ..scored(score.clamp(0.0, 1.0), sample["answer"].as_str()) })
}
