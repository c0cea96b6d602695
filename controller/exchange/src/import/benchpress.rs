//! BenchPress's `results/<model>.json`. The last entry of each prompt counts.

use super::draft::{Draft, Subject};
use super::input::{Document, Input, time};
use super::{ImportError, Known};
use llmfleet_analysis::quality::{DEFAULT_JUDGE_WEIGHT, Place, composite, rank_paired};
use llmfleet_analysis::statistics::mean;
use llmfleet_common::{
    Caveat, Digest, Evidence, ItemScore, Lack, Outcome, OutsideMethod, OutsideTool, Reported, Scores, Tags,
    Usage, Verdict, WholeResult,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::path::Path;

const TASK: &str = "benchpress";
/// As its leaderboard shows it, which leaves empty replies out of G-Eval's mean.
const SHOWN_COMPOSITE: &str = "benchpress_composite";
/// Its files do not say which model gave the G-Eval marks.
const G_EVAL_JUDGE: &str = "DeepEval";
/// A mean mark of 4 out of 5.
const PASS: f64 = 0.75;

#[derive(Deserialize)]
struct File<'a> {
    model_name: String,
    #[serde(borrow)]
    runs: BTreeMap<String, Vec<&'a RawValue>>,
}

#[derive(Deserialize, Serialize)]
struct Entry {
    timestamp: String,
    api_model: Option<String>,
    content: Option<String>,
    error: Option<String>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    #[serde(default)]
    auto_checks: Checks,
    #[serde(default)]
    judge_scores: BTreeMap<String, Mark>,
    /// From before it had several judges.
    judge_score: Option<f64>,
    judge_rationale: Option<String>,
    judge_model: Option<String>,
    deepeval_scores: Option<BTreeMap<String, Option<f64>>>,
    deepeval_avg: Option<f64>,
}

#[derive(Default, Deserialize, Serialize)]
struct Checks {
    #[serde(default)]
    flags: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Mark {
    score: Option<f64>,
    rationale: Option<String>,
    judged_at: Option<String>,
}

#[derive(Deserialize)]
struct Prompts {
    prompts: Vec<Prompt>,
}

#[derive(Deserialize)]
struct Prompt {
    id: String,
    category: Option<String>,
    subcategory: Option<String>,
    difficulty: Option<String>,
}

pub(super) fn read(input: &Input, known: &Known) -> Result<Vec<Draft>, ImportError> {
    input
        .documents()
        .filter_map(|document| document.and_then(|one| model(one, input, known)).transpose())
        .collect()
}

fn model(document: Document, input: &Input, known: &Known) -> Result<Option<Draft>, ImportError> {
    let file: File = document.parse()?;
    let (mut entries, mut latest) = (BTreeMap::new(), None);
    for (id, last) in file.runs.iter().filter_map(|(id, history)| Some((id, document.part(history.last()?))))
    {
        let mut entry: Entry = last.parse()?;
        if let Some(score) = entry.judge_score.filter(|_| entry.judge_scores.is_empty()) {
            let mark = Mark { score: Some(score), rationale: entry.judge_rationale.take(), judged_at: None };
            entry.judge_scores.insert(entry.judge_model.take().unwrap_or_else(|| "judge".into()), mark);
        }
        let marks = entry.judge_scores.values().filter_map(|mark| mark.score).map(|mark| (mark - 1.0) / 4.0);
        let g_evals = entry.deepeval_scores.iter().flat_map(|scores| scores.values().flatten().copied());
        if !marks.chain(g_evals).chain(entry.deepeval_avg).all(|mark| (0.0..=1.0).contains(&mark)) {
            return Err(last.damaged(format!("{id} has a mark outside 1 to 5, or G-Eval outside 0 to 1")));
        }
        let answered = time(&entry.timestamp).ok_or_else(|| last.damaged("`timestamp` is not a time"))?;
        let judged = entry.judge_scores.values().filter_map(|mark| time(mark.judged_at.as_ref()?));
        latest = latest.max(judged.chain([answered]).max());
        entries.insert(id, entry);
    }
    let Some(at) = latest else { return Ok(None) };
    let prompts = prompts_beside(&input.path)?;
    let origin = Digest::of(&(OutsideTool::Benchpress, &entries));
    entries.retain(|id, _| prompts.as_ref().is_none_or(|prompts| prompts.contains_key(*id)));
    let has_g_eval = entries.values().any(|entry| entry.deepeval_avg.is_some());
    let tags = |id: &str| prompts.as_ref().and_then(|prompts| prompts.get(id).cloned()).unwrap_or_default();
    let items: Vec<_> = entries.iter().map(|(id, entry)| item(id, entry, tags(id), has_g_eval)).collect();

    let scored = items.iter().filter_map(|item| item.score);
    let n = Some(scored.clone().count() as u32);
    let figures = [("composite", mean(scored)), (SHOWN_COMPOSITE, shown_composite(entries.values()))];
    let figure = |(metric, value): (&str, Option<f64>)| {
        Some(Reported { subtask: None, metric: metric.into(), value: value?, stderr: None, n })
    };
    let usage = |entry: &Entry| Usage {
        prompt_tokens: entry.input_tokens,
        output_tokens: entry.output_tokens,
        ..Usage::default()
    };
    let total_items = prompts.as_ref().map(|prompts| prompts.len() as u32);
    let empty = items.iter().filter(|item| item.is_empty).count() as u32;
    let scores = Scores {
        task: TASK.into(),
        scorer: Some(OutsideTool::Benchpress.to_string()),
        total_items,
        is_limited: Some(items.len() as u32) < total_items,
        reported: figures.into_iter().filter_map(figure).collect(),
        usage: entries.values().map(usage).sum(),
        items,
        ..Scores::default()
    };
    // Its leaderboard goes by the file's name.
    let is_in_place = input.path.parent().is_some_and(|folder| folder.ends_with("results"));
    let stem = input.path.file_stem().and_then(|stem| stem.to_str()).filter(|_| is_in_place);
    let key = stem.unwrap_or(file.model_name.trim());
    let model_id = entries.values().find_map(|entry| entry.api_model.as_deref()).unwrap_or(key);
    let subject = Subject::hosted(key, model_id, known.registry);
    let mut draft =
        Draft::of_scores(OutsideTool::Benchpress, OutsideMethod::Judges, subject, scores, at, vec![origin]);
    draft.limits.extend((empty > 0 && has_g_eval).then_some(Caveat::EmptyReplies { count: empty }));
    Ok(Some(draft))
}

/// The tags of each prompt, where the prompt file is at hand.
fn prompts_beside(results: &Path) -> Result<Option<BTreeMap<String, Tags>>, ImportError> {
    let mut places = ["../evals/default.json", "../prompts.json", "prompts.json"]
        .map(|name| results.with_file_name(name))
        .into_iter();
    let Some(path) = places.find(|path| path.is_file()) else { return Ok(None) };
    let input = Input::read(&path)?;
    let Some(Ok(Prompts { prompts })) = input.documents().next().transpose()?.map(Document::parse) else {
        return Ok(None);
    };
    let tagged = |Prompt { id, category, subcategory, difficulty }| {
        (id, Tags { category, subcategory, difficulty, ..Tags::default() })
    };
    Ok(Some(prompts.into_iter().map(tagged).collect()))
}

fn item(id: &str, entry: &Entry, tags: Tags, has_g_eval: bool) -> ItemScore {
    let base = ItemScore { id: id.into(), tags, ..ItemScore::default() };
    // Its errors can quote a request.
    if entry.error.as_ref().is_some_and(|error| !error.is_empty()) {
        return ItemScore { outcome: Outcome::Failed, detail: Some("the request failed".into()), ..base };
    }
    let is_empty = entry.content.as_deref().unwrap_or_default().trim().is_empty();
    let rubric = |(judge, mark): (&String, &Mark)| Verdict {
        judge: judge.clone(),
        metric: Verdict::RUBRIC.into(),
        score: mark.score.map(|mark| (mark - 1.0) / 4.0),
        rationale: mark.rationale.clone(),
        ..Verdict::default()
    };
    let g_eval = |metric: &str| {
        let given = entry.deepeval_scores.as_ref().and_then(|scores| *scores.get(metric)?);
        let score = given.or((is_empty && has_g_eval).then_some(0.0))?;
        Some(Verdict {
            judge: G_EVAL_JUDGE.into(),
            metric: metric.into(),
            score: Some(score),
            ..Verdict::default()
        })
    };
    let mut parts: [Vec<Verdict>; 2] = [
        entry.judge_scores.iter().map(rubric).collect(),
        Verdict::G_EVAL.into_iter().filter_map(g_eval).collect(),
    ];
    let [rubric, g_eval] = parts.each_ref().map(|part| mean(part.iter().filter_map(|verdict| verdict.score)));
    let share = if rubric.is_some() && g_eval.is_some() { DEFAULT_JUDGE_WEIGHT } else { 1.0 };
    for part in &mut parts {
        let weight = share / part.iter().filter(|verdict| verdict.score.is_some()).count().max(1) as f64;
        part.iter_mut().for_each(|verdict| verdict.weight = weight);
    }
    let score = composite(rubric, g_eval, DEFAULT_JUDGE_WEIGHT).or(is_empty.then_some(0.0));
    ItemScore {
        outcome: if score >= Some(PASS) { Outcome::Right } else { Outcome::Wrong },
        score,
        lack: score.is_none().then_some(Lack::NoVerdict),
        response: entry.content.clone(),
        detail: Some(entry.auto_checks.flags.join("; ")).filter(|flags| !flags.is_empty()),
        verdicts: parts.concat(),
        is_empty,
        ..base
    }
}

/// It counts only the judges that marked every answer, and rounds at each step.
fn shown_composite<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<f64> {
    let answered: Vec<_> =
        entries.filter(|entry| entry.error.as_ref().is_none_or(String::is_empty)).collect();
    let rounded = |value: f64, digits: usize| format!("{value:.digits$}").parse().unwrap_or(value);
    let of_judge = |judge: &String| {
        let marks = answered.iter().map(|entry| entry.judge_scores.get(judge)?.score);
        Some(rounded(marks.sum::<Option<f64>>()? / answered.len() as f64, 2))
    };
    let rubric =
        mean(answered.first()?.judge_scores.keys().filter_map(of_judge)).map(|mark| (mark - 1.0) / 4.0);
    let g_eval = mean(answered.iter().filter_map(|entry| entry.deepeval_avg)).map(|score| rounded(score, 4));
    composite(rubric, g_eval, DEFAULT_JUDGE_WEIGHT).map(|score| rounded(score, 4))
}

#[derive(Serialize)]
pub struct BenchPressPlace {
    pub variant_key: String,
    /// As its leaderboard has them.
    pub benchpress_rank: usize,
    pub benchpress_composite: f64,
    /// With every reply on one denominator.
    pub score: f64,
    /// By paired tests of those scores.
    #[serde(flatten)]
    pub place: Place,
}

/// BenchPress's leaderboard in its own order, beside the places that its items can tell apart.
pub fn benchpress_ranking<'a>(results: impl Iterator<Item = &'a WholeResult>) -> Vec<BenchPressPlace> {
    let entrant = |result: &'a WholeResult| {
        let Some(Evidence::Scores(scores)) = &result.evidence else { return None };
        let shown = scores.reported.iter().find(|one| one.metric == SHOWN_COMPOSITE)?;
        Some((&result.round.cell.variant_key, shown.value, scores))
    };
    let mut entrants: Vec<_> = results.filter_map(entrant).collect();
    entrants.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(other.0)));
    let places = rank_paired(&entrants.iter().map(|(.., scores)| *scores).collect::<Vec<_>>());
    let row =
        |(index, ((key, shown, scores), place)): (usize, ((&String, f64, &Scores), Place))| BenchPressPlace {
            variant_key: key.clone(),
            benchpress_rank: index + 1,
            benchpress_composite: shown,
            score: scores.reported[0].value,
            place,
        };
    entrants.into_iter().zip(places).enumerate().map(row).collect()
}
