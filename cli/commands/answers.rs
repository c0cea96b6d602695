//! `answers`: what a model got wrong, and what looks like our fault.

use super::results::{Wanted, divergence, scores, stored};
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output;
use crate::views::answers::{BatchAnswers, Case, Kind, Sheet};
use crate::views::quality::{Entry, boards};
use anyhow::Result;
use llmfleet_analysis::quality::suspicion;
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::text::{name_matches, nearest};
use llmfleet_common::{Answer, Attachment, Evidence, Item, ItemScore, Scores, Sha256, Suite, TestKind};
use llmfleet_proto::Call;
use std::collections::{BTreeSet, HashMap};
use std::process::ExitCode;

const ANSWERS_A_CALL: usize = 500;
const DEFAULT_LIMIT: usize = 5;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:
  llmfleet answers --suite smoke
  llmfleet answers --variant smollm2-135m-q8_0 --outcome unparsable,truncated
  llmfleet answers --suite mine.jsonl --id q7
  llmfleet answers --load --variant smollm2-135m-q8_0 --full",
    mut_arg("prompt", |flag| flag.hide(true)),
    mut_arg("generate", |flag| flag.hide(true))
)]
pub(crate) struct Args {
    /// Only these suites and tasks; a file's path names its suite
    #[arg(long = "suite", value_name = "NAME", value_delimiter = ',')]
    suites: Vec<String>,
    /// The answers of batch schedules in place of those of suites
    #[arg(long, conflicts_with_all = ["suites", "outcomes", "suspect"])]
    load: bool,
    /// Only these items, whole, and right ones too; `*` matches any text
    #[arg(long = "id", value_name = "ID", value_delimiter = ',')]
    ids: Vec<String>,
    /// Only these outcomes [default: wrong, unparsable, truncated and failed]
    #[arg(long = "outcome", value_name = "OUTCOME", value_delimiter = ',', ignore_case = true)]
    outcomes: Vec<Kind>,
    /// Only those that look like the fault of a check, a limit or a server
    #[arg(long)]
    suspect: bool,
    /// At most this many of each result, suspect ones first [default: 5, and all with --json or --id]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Whole prompts and answers, with reasoning and every verdict
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    wanted: Wanted,
}

impl Args {
    fn picks(&self, answer: &ItemScore) -> bool {
        let is_named = self.ids.iter().any(|pattern| name_matches(pattern.trim(), &answer.id));
        let kind = Kind::of(answer);
        let is_of_kind = if self.outcomes.is_empty() {
            is_named || kind.is_failure()
        } else {
            self.outcomes.contains(&kind)
        };
        is_of_kind && (is_named || self.ids.is_empty())
    }
}

/// The items of each suite that was needed, by their ids.
type Suites = HashMap<Sha256, HashMap<String, Item>>;

async fn items<'a>(
    scores: &Scores,
    suites: &'a mut Suites,
    connection: &mut Connection,
) -> Result<Option<&'a HashMap<String, Item>>> {
    let Some(hash) = scores.suite() else { return Ok(None) };
    if !suites.contains_key(hash) {
        let attachment: Option<Attachment> = connection.ask(&Call::Attachment(hash.clone())).await?;
        let suite: Option<Suite> = attachment.map(|text| serde_json::from_str(&text.0)).transpose()?;
        let items = suite.into_iter().flat_map(|suite| suite.items);
        suites.insert(hash.clone(), items.map(|item| (item.id.clone(), item)).collect());
    }
    Ok(suites.get(hash))
}

/// Only the answers that are shown are read.
async fn sheet(
    args: &Args,
    entry: &Entry<'_>,
    scores: &Scores,
    limit: usize,
    suites: &mut Suites,
    connection: &mut Connection,
) -> Result<Sheet> {
    let picked = scores.items.iter().filter(|answer| args.picks(answer));
    let (mut shown, others): (Vec<_>, Vec<_>) = picked.partition(|answer| suspicion(answer, None).is_some());
    let suspect = shown.len();
    shown.extend(others.into_iter().filter(|_| !args.suspect));
    let (matching, mut cases) = (shown.len(), Vec::new());
    shown.truncate(limit);
    for page in shown.chunks(ANSWERS_A_CALL) {
        let call = Call::Answers(page.iter().filter_map(|one| one.answer).collect());
        let answers: Vec<Option<Answer>> = connection.ask(&call).await?;
        let replies: HashMap<_, _> =
            answers.into_iter().flatten().map(|one| (one.id, one.reply.ok())).collect();
        let items = items(scores, suites, connection).await?;
        for &score in page {
            let reply = score.answer.and_then(|id| replies.get(&id)?.clone());
            cases.push(Case::new(
                score.clone(),
                items.and_then(|items| items.get(&score.id)).cloned(),
                reply,
            ));
        }
    }
    Ok(Sheet::new(entry, cases, matching, suspect))
}

async fn show_batches(args: &Args, limit: usize, context: &Context) -> Result<()> {
    let Wanted { filters, history } = &args.wanted;
    let call = Call::TaskResults { kind: TestKind::Load, selection: filters.selection(), history: *history };
    let is_named =
        |id: &str| args.ids.is_empty() || args.ids.iter().any(|pattern| name_matches(pattern.trim(), id));
    let batches = Connection::with(context, async |connection| {
        let (mut results, mut batches) = (connection.ask::<Vec<TaskResult>>(&call).await?, Vec::new());
        results.retain(|result| {
            result.load().is_some_and(|load| load.levels.iter().any(|level| level.batch.is_some()))
        });
        for result in results {
            let evidence: Option<Evidence> = connection.ask(&Call::Evidence(result.round.id)).await?;
            let Some(Evidence::Load(run)) = evidence else { continue };
            let slots =
                run.levels.into_iter().filter_map(|level| level.tally.batch).flat_map(|batch| batch.slots);
            let slots: Vec<_> = (1..).zip(slots).filter(|(_, slot)| is_named(&slot.item)).collect();
            batches.extend((!slots.is_empty()).then_some(BatchAnswers { round: result.round, slots, limit }));
        }
        Ok(batches)
    })
    .await?;
    if context.json {
        return output::json(&batches.iter().flat_map(BatchAnswers::rows).collect::<Vec<_>>());
    }
    if batches.is_empty() {
        output::paragraph("No stored batch matches.")?;
        return output::next_step("`llmfleet load --variant KEY --batches standard` runs a schedule.");
    }
    batches.iter().try_for_each(|batch| batch.show(args.full || !args.ids.is_empty()))?;
    output::note("Next:", "`--id ID` shows one item whole, in every batch that asked it.")
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let limit =
        args.limit.unwrap_or(if context.json || !args.ids.is_empty() { usize::MAX } else { DEFAULT_LIMIT });
    if args.load {
        return show_batches(&args, limit, context).await.map(|()| ExitCode::SUCCESS);
    }
    if divergence::is_greedy(&args.suites) {
        return divergence::show_texts(&args.wanted, &args.ids, limit, context)
            .await
            .map(|()| ExitCode::SUCCESS);
    }
    let sheets = Connection::with(context, async |connection| {
        let results = args.wanted.newest(stored(&args.suites, &args.wanted, connection, context).await?);
        let (mut sheets, mut suites, mut ids) = (Vec::new(), Suites::default(), BTreeSet::new());
        for entry in boards(&results.iter().collect::<Vec<_>>()).iter().flat_map(|board| &board.entries) {
            let scores = scores(entry.result, connection).await?.unwrap_or_default();
            sheets.push(sheet(&args, entry, &scores, limit, &mut suites, connection).await?);
            ids.extend(scores.items.into_iter().filter(|_| !args.ids.is_empty()).map(|answer| answer.id));
        }
        let is_unknown = |pattern: &&String| !ids.iter().any(|id| name_matches(pattern.trim(), id));
        let unknown = args.ids.iter().find(is_unknown);
        match unknown.and_then(|id| Some((id, nearest(id, ids.iter().map(String::as_str))?))) {
            Some((id, near)) => {
                Err(bad_input(format!("no stored result has an item `{id}`; did you mean `{near}`?")))
            }
            None => Ok(sheets),
        }
    })
    .await?;
    if context.json {
        output::json(&sheets.iter().flat_map(Sheet::rows).collect::<Vec<_>>())?;
    } else if sheets.is_empty() {
        output::paragraph("No stored result matches.")?;
        output::next_step("`llmfleet sweep --suite smoke` scores your variants.")?;
    } else {
        sheets.iter().try_for_each(|sheet| sheet.show(args.full || !args.ids.is_empty()))?;
        output::note(
            "Next:",
            "`--id ID` shows one item whole, and `llmfleet score` scores the stored answers again.",
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
