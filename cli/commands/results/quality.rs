//! `results --suite`: the stored quality results, and their judges.

use super::Wanted;
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output;
use crate::tasks::suites;
use crate::views::quality::{self, judges::Report};
use anyhow::Result;
use llmfleet_analysis::quality::{Facet, Judged, breakdown};
use llmfleet_analysis::tasks::{TaskResult, TaskSummary};
use llmfleet_common::text::{name_matches, nearest, shell_word};
use llmfleet_common::{Evidence, RoundId, Scores, Selection, TestKind};
use llmfleet_proto::Call;
use std::collections::HashMap;
use std::path::Path;

#[derive(clap::Args)]
#[group(id = "judging")]
pub(super) struct Flags {
    /// The judges' agreement, bias and widest disagreements, and the ratings from duels
    #[arg(long, conflicts_with_all = ["load", "divergence"])]
    pub judges: bool,

    /// The rubric's share of the composite score, from 0 to 1 [default: the run's]
    #[arg(long, value_name = "SHARE", value_parser = llmfleet_suites::parse::share, conflicts_with_all = ["load", "divergence"])]
    pub judge_weight: Option<f64>,
}

/// Every cell's results for these suites, or for all. Several may share a label.
pub(crate) async fn stored(
    names: &[String],
    wanted: &Wanted,
    connection: &mut Connection,
    context: &Context,
) -> Result<Vec<TaskResult>> {
    let mut results = wanted.of_kind(TestKind::Quality, connection, context).await?;
    let mut patterns = Vec::new();
    for name in names.iter().map(|name| name.trim()) {
        let pattern = name_of(name, context).await;
        if !results.iter().any(|result| is_of(result, &pattern)) && !suites::is_suite(name) {
            let call = Call::TaskResults {
                kind: TestKind::Quality,
                selection: Selection::default(),
                history: wanted.history,
            };
            let all: Vec<TaskResult> = connection.ask(&call).await?;
            if !all.iter().any(|result| is_of(result, &pattern)) {
                return Err(unknown(name, &all));
            }
        }
        patterns.push(pattern);
    }
    results.retain(|result| patterns.is_empty() || patterns.iter().any(|pattern| is_of(result, pattern)));
    Ok(results)
}

/// A path stands for the suite that it holds, or held.
async fn name_of(name: &str, context: &Context) -> String {
    if let Ok(loaded) = suites::read(name, Path::new(""), None, false, context).await {
        return loaded.name;
    }
    let path = Path::new(name);
    let has_extension = |known| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known));
    let is_file = ["jsonl", "json", "yaml", "yml", "csv", "md"].into_iter().any(has_extension);
    path.file_stem().filter(|_| is_file).map_or(name.into(), |stem| stem.to_string_lossy().into_owned())
}

/// A name may be the task's, the whole label, or a harness's with its task.
fn is_of(result: &TaskResult, pattern: &str) -> bool {
    let label = quality::label(result);
    let stem = label.split([':', '+', '@']).next().unwrap_or_default();
    let task = stem.split_once('/').map_or(stem, |(_, task)| task);
    [&quality::task(result), &label, stem, task].into_iter().any(|name| name_matches(pattern, name))
}

fn unknown(name: &str, stored: &[TaskResult]) -> anyhow::Error {
    let known: Vec<String> = stored.iter().map(quality::task).collect();
    let built_in = llmfleet_suites::built_ins().iter().map(|suite| suite.name);
    let near = nearest(name, known.iter().map(String::as_str).chain(built_in)).unwrap_or_default();
    bad_input(format!("no suite or stored result is called `{name}`; did you mean `{near}`?"))
}

pub(crate) async fn scores(result: &TaskResult, connection: &mut Connection) -> Result<Option<Scores>> {
    let evidence: Option<Evidence> = connection.ask(&Call::Evidence(result.round.id)).await?;
    Ok(if let Some(Evidence::Scores(scores)) = evidence { Some(scores) } else { None })
}

/// With the items of each, where its judges are wanted.
pub(super) async fn gather(
    args: &super::Args,
    context: &Context,
) -> Result<(Vec<TaskResult>, HashMap<RoundId, Scores>)> {
    let (Flags { judges, judge_weight }, names) = (&args.judging, args.kind.suites());
    Connection::with(context, async |connection| {
        let mut results = stored(names, &args.wanted, connection, context).await?;
        results.retain(|result| !judges || result.quality().is_some_and(|summary| summary.judged.is_some()));
        let mut results = args.wanted.newest(results);
        let mut evidence = HashMap::new();
        for result in results.iter_mut().filter(|_| *judges || args.detail || judge_weight.is_some()) {
            let Some(scores) = scores(result, connection).await? else { continue };
            // The index keeps only the shorter breakdowns, and the composite by the run's own weight.
            if let Some(TaskSummary::Quality(summary)) = &mut result.summary {
                summary.breakdowns = Facet::ALL.map(|facet| (facet, breakdown(&scores.items, facet))).into();
                summary.breakdowns.retain(|_, groups| !groups.is_empty());
                summary.judged = Judged::of(&scores, *judge_weight);
            }
            evidence.extend(judges.then_some((result.round.id, scores)));
        }
        Ok((results, evidence))
    })
    .await
}

pub(super) async fn show(args: &super::Args, context: &Context) -> Result<()> {
    let (judges, names) = (args.judging.judges, args.kind.suites());
    let (results, evidence) = gather(args, context).await?;
    let results: Vec<&TaskResult> = results.iter().collect();
    let reports = || quality::boards(&results).into_iter().map(|board| Report::new(board, &evidence));
    match (context.json, judges) {
        (true, true) => output::json(&reports().map(|report| report.json()).collect::<Vec<_>>()),
        (true, false) => output::json(&quality::rows(&results)?),
        (false, true) if results.is_empty() => {
            output::paragraph("No stored result that matches was judged.")?;
            output::next_step("`llmfleet sweep --suite general --judge KEY` has a model mark your variants.")
        }
        (false, false) if results.is_empty() => {
            output::paragraph("No stored result matches.")?;
            let name = shell_word(names.first().map_or("smoke", String::as_str));
            output::next_step(&format!("`llmfleet sweep --suite {name}` scores your variants."))
        }
        (false, true) => {
            reports().try_for_each(|report| report.show(args.detail))?;
            output::note("Next:", "`llmfleet answers --id ID` shows an answer with all its verdicts.")
        }
        (false, false) => {
            quality::show_with(&results, args.detail)?;
            let is_judged =
                results.iter().any(|result| result.quality().is_some_and(|one| one.judged.is_some()));
            if results.iter().all(|result| result.quality().is_none_or(|one| one.outcomes.scored() == 0)) {
                return output::note(
                    "Next:",
                    "`llmfleet compare` holds these scores against each one's speed.",
                );
            }
            let more =
                if is_judged { "`--judges` how far the judges agree" } else { "`--detail` each category" };
            output::note("Next:", &format!("`llmfleet answers` shows what went wrong, and {more}."))
        }
    }
}
