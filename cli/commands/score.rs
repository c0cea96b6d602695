//! `score`: checks answers that exist already, in a file or in the store.

mod report;
mod responses;

use super::sweep::rescore::rescore;
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::{bad_input, exit_code};
use crate::scope::Scope;
use crate::tasks::suites::{self, SuiteFlags, suite_error};
use crate::{output, views};
use anyhow::Result;
use futures::{StreamExt, stream};
use llmfleet_analysis::quality::QualitySummary;
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_checks::Checker;
use llmfleet_common::{Ending, Evidence, Scores, SuiteRun, exit};
use llmfleet_grading::{Exam, Model, grade};
use llmfleet_proto::Call;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

/// Enough to keep every core's sandbox busy.
const ITEMS_AT_ONCE: usize = 256;
const MEASURING_FLAGS: [&str; 10] = [
    "runs",
    "max_runs",
    "sustained",
    "each_machine",
    "prompt",
    "generate",
    "divergence",
    "text",
    "context",
    "chunks",
];
const STORE_FLAGS: [&str; 8] =
    ["plan", "variants", "models", "runtimes", "machines", "judges", "pairwise", "repeats"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet score --suite gsm8k --responses answers.jsonl
  llmfleet score --suite mine.yaml    After a check is fixed; no model is asked again")]
#[command(mut_args = reword)]
pub(crate) struct Args {
    /// A JSONL file of {id, response}; several lines for one id are repeats [default: the stored answers]
    #[arg(long, value_name = "FILE", requires = "suite", conflicts_with_all = STORE_FLAGS)]
    responses: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

/// The scope is a sweep's, so that the same flags name the same answers.
fn reword(arg: clap::Arg) -> clap::Arg {
    match arg.get_id().as_str() {
        "plan" => arg.help("A plan whose suites are scored again, in place of --suite"),
        "suite" => arg.help("A name from `llmfleet suites list`, or a file").required_unless_present("plan"),
        id if MEASURING_FLAGS.contains(&id) => arg.hide(true),
        _ => arg,
    }
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match &args.responses {
        Some(path) => score_file(path, &args.scope.tasks.suites, context).await,
        None => Box::pin(score_stored(&args.scope, context)).await,
    }
}

async fn score_file(path: &Path, flags: &SuiteFlags, context: &Context) -> Result<ExitCode> {
    let [name] = flags.names.as_slice() else {
        return Err(bad_input("a file of responses belongs to one suite; name only that one"));
    };
    let loaded = suites::read(name, Path::new(""), flags.seed, true, context).await.map_err(suite_error)?;
    let whole = loaded.suite.expect("downloading was allowed");
    // All of it, so that a line which the filters leave out is not taken for a wrong id.
    let mut responses = responses::read(path, &whole)?;
    let suite = Arc::new(llmfleet_suites::pick(whole, &flags.pick()).map_err(bad_input)?);
    let checker = Checker::new(&context.home);
    checker.prepare(&suite.items).await.map_err(bad_input)?;

    let candidate =
        Model { seat: 0, name: path.display().to_string(), model_id: String::new(), context: None };
    let gradings = suite.items.iter().enumerate().map(|(number, item)| {
        let (oracle, checker) = (responses.remove(&item.id).unwrap_or_default(), &checker);
        let run = SuiteRun { repeats: oracle.0.len() as u32, ..SuiteRun::default() };
        let (suite, candidate) = (suite.clone(), candidate.clone());
        let exam = Exam { run, suite, candidate, rivals: Vec::new(), judges: Vec::new(), embedder: None };
        async move { (number, grade(&exam, item, &oracle, checker).await) }
    });
    let mut graded: Vec<_> = stream::iter(gradings).buffer_unordered(ITEMS_AT_ONCE).collect().await;
    graded.sort_by_key(|(number, _)| *number);
    let scores = Scores {
        task: loaded.name,
        total_items: Some(suite.total),
        is_limited: suite.items.len() < suite.total as usize,
        items: graded.into_iter().flat_map(|(_, scores)| scores).collect(),
        ..Scores::default()
    };
    let mut summary = QualitySummary::from(&scores);
    summary.partial.iter_mut().for_each(|why| *why = why.replace("not asked yet", "missing from the file"));
    if context.json {
        output::json(&report::of_file(&summary, &scores.items))?;
    } else {
        report::show(&summary, &scores.items)?;
    }
    Ok(exit_code(summary.score.is_some() && !summary.has_gaps()))
}

async fn score_stored(scope: &Scope, context: &Context) -> Result<ExitCode> {
    let chosen = scope.choose(context, true).await?;
    Connection::with(context, async |connection| {
        let Some(report) = Box::pin(rescore(chosen, connection, context)).await? else {
            return Ok(ExitCode::from(exit::INTERRUPTED));
        };
        let results: Vec<&TaskResult> = report.tasks.iter().collect();
        let again = scope.sweep_command(&[]);
        anyhow::ensure!(!results.is_empty(), "no answer to these items is stored; `{again}` asks for them");
        let (mut scored, mut is_whole) = (Vec::new(), true);
        for result in &results {
            let evidence = connection.ask(&Call::Evidence(result.round.id)).await?;
            let Some(Evidence::Scores(scores)) = evidence else {
                is_whole &= !matches!(result.ending, Ending::Failed(_));
                continue;
            };
            is_whole &= !QualitySummary::from(&scores).has_gaps();
            scored.push((result.round.id, scores));
        }
        if context.json {
            output::json(&report::of_store(views::quality::rows(&results)?, &scored))?;
        } else {
            views::quality::show(&results)?;
            output::note(
                "Next:",
                &match is_whole {
                    true => "`llmfleet answers --suite NAME` shows what was wrong.".into(),
                    false => format!("`{again}` asks for what is missing."),
                },
            )?;
        }
        Ok(exit_code(is_whole && !scored.is_empty()))
    })
    .await
}
