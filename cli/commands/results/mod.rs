//! `results`: what is stored.

pub(super) mod divergence;
mod quality;

pub(super) use quality::{scores, stored};

use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output;
use crate::scope::Filters;
use crate::views;
use anyhow::Result;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::results::{Row, SpeedResult};
use llmfleet_analysis::status::Overview;
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::text::{name_matches, nearest};
use llmfleet_common::{Round, Selection, Source, Test, TestKind};
use llmfleet_proto::Call;
use std::collections::HashMap;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet results
  llmfleet results --variant smollm2-135m-q8_0 --prompt 256 --detail
  llmfleet results --suite gsm8k
  llmfleet results --suite general --judges")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<super::exclude::Action>,
    #[command(flatten)]
    kind: Kind,
    /// Every figure with its spread, and what it ran on; for quality, each category and difficulty
    #[arg(long)]
    detail: bool,
    #[command(flatten)]
    judging: quality::Flags,
    #[command(flatten)]
    wanted: Wanted,
}

#[derive(clap::Args)]
#[group(id = "kind", multiple = false)]
pub(crate) struct Kind {
    /// Quality results: of these suites, suite files and tasks, or of all if none is named
    #[arg(long = "suite", value_name = "NAME", value_delimiter = ',', num_args = 0..)]
    suites: Option<Vec<String>>,
    /// Load tests and batches
    #[arg(long)]
    load: bool,
    /// KL divergence and compared greedy answers
    #[arg(long)]
    divergence: bool,
}

impl Kind {
    pub(crate) fn asked(&self) -> Option<TestKind> {
        let flags = [
            (self.divergence || divergence::is_greedy(self.suites()), TestKind::Divergence),
            (self.suites.is_some(), TestKind::Quality),
            (self.load, TestKind::Load),
        ];
        flags.into_iter().find_map(|(is_asked, kind)| is_asked.then_some(kind))
    }

    pub(crate) fn suites(&self) -> &[String] {
        self.suites.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, clap::Args)]
pub(crate) struct Wanted {
    /// Every result that a cell has had, newest first
    #[arg(long)]
    pub history: bool,
    #[command(flatten)]
    pub filters: Filters,
}

impl Wanted {
    pub(crate) async fn rows(&self, connection: &mut Connection, context: &Context) -> Result<Vec<Row>> {
        let call = Call::Results { selection: self.filters.selection(), history: self.history };
        let results: Vec<SpeedResult> = connection.ask(&call).await?;
        check_names(&self.filters, results.iter().map(|one| &one.round).collect(), connection, context)
            .await?;
        let picked = results.into_iter().filter(|result| self.has_lengths(result.round.cell.test));
        let mut rows: Vec<_> = picked.map(Row::of_result).collect();
        Row::add_speedups(&mut rows);
        note_changed_weights(&mut rows, context)?;
        Ok(rows)
    }

    /// `suites` narrows quality alone.
    pub(crate) async fn tasks(
        &self,
        kind: TestKind,
        suites: &[String],
        connection: &mut Connection,
        context: &Context,
    ) -> Result<Vec<TaskResult>> {
        match kind {
            TestKind::Quality => Ok(self.newest(stored(suites, self, connection, context).await?)),
            _ => self.of_kind(kind, connection, context).await,
        }
    }

    async fn of_kind(
        &self,
        kind: TestKind,
        connection: &mut Connection,
        context: &Context,
    ) -> Result<Vec<TaskResult>> {
        let call = Call::TaskResults { kind, selection: self.filters.selection(), history: self.history };
        let results: Vec<TaskResult> = connection.ask(&call).await?;
        check_names(&self.filters, results.iter().map(|one| &one.round).collect(), connection, context)
            .await?;
        Ok(results)
    }

    pub(crate) fn has_lengths(&self, test: Test) -> bool {
        let (scenario, Filters { prompt, generate, .. }) =
            (test.scenario().unwrap_or_default(), &self.filters);
        let picks = |wanted: &[u32], tokens| wanted.is_empty() || wanted.contains(&tokens);
        picks(prompt, scenario.n_prompt) && picks(generate, scenario.n_gen)
    }

    /// One quality result for each variant and label, unless the history is wanted.
    pub(crate) fn newest(&self, results: Vec<TaskResult>) -> Vec<TaskResult> {
        if self.history { results } else { views::quality::newest(results) }
    }
}

/// Refuses a variant or a model that nothing knows. `found` is what the filters picked.
async fn check_names(
    filters: &Filters,
    found: Vec<&Round>,
    connection: &mut Connection,
    context: &Context,
) -> Result<()> {
    let Filters { variants, models, .. } = filters;
    if found.is_empty() && !models.is_empty() {
        check_in_registry(Selection { models: models.clone(), ..Selection::default() }, context)?;
    }
    // A result outlives its entry in the registry, so either may know a name.
    let has_result =
        |pattern: &&String| found.iter().any(|round| name_matches(pattern, &round.cell.variant_key));
    for pattern in variants.iter().filter(|pattern| !has_result(pattern)) {
        let overview: Overview = connection.ask(&Call::Overview).await?;
        let measured = &overview.variants_with_results | &overview.variants_imported;
        let in_registry = || {
            check_in_registry(Selection { variants: vec![pattern.clone()], ..Selection::default() }, context)
        };
        if !measured.iter().any(|key| name_matches(pattern, key))
            && let Err(error) = in_registry()
        {
            let near = nearest(pattern, measured.iter().map(String::as_str));
            return Err(near.map_or(error, |key| {
                bad_input(format!("unknown variant `{pattern}`; did you mean `{key}`?"))
            }));
        }
    }
    Ok(())
}

/// A variant that this home has never pinned gives no answer either way, unless it is a file that is here.
fn note_changed_weights(rows: &mut [Row], context: &Context) -> Result<()> {
    let (registry, library) = (context.registry()?.with_built_in(), context.library());
    let mut current = HashMap::new();
    // Another tool does not say what bytes it measured.
    for row in rows.iter_mut().filter(|row| row.status != Status::Imported) {
        let Some((variant, stamp)) = registry.get(&row.variant_key).zip(row.stamp.as_ref()) else { continue };
        let pinned =
            current.entry(&variant.key).or_insert_with(|| library.pinned(variant).map(|weights| weights.id));
        row.weights_changed = match pinned {
            Some(id) => row.status.is_covered() && !stamp.basis.model.starts_with(id.as_str()),
            None => matches!(&variant.source, Source::File { path } if path.exists()),
        };
    }
    Ok(())
}

fn check_in_registry(selection: Selection, context: &Context) -> Result<()> {
    context.registry()?.with_built_in().select(&selection).map(drop).map_err(bad_input)
}

impl Args {
    async fn speeds(&self, context: &Context) -> Result<Vec<Row>> {
        Connection::with(context, async |connection| self.wanted.rows(connection, context).await).await
    }

    async fn tasks(&self, kind: TestKind, context: &Context) -> Result<views::tasks::Tasks> {
        let results = Connection::with(context, async |connection| {
            self.wanted.of_kind(kind, connection, context).await
        })
        .await?;
        Ok(views::tasks::Tasks::new(results, &Default::default()))
    }
}

/// What `--json` prints.
pub(super) async fn rows(args: &Args, context: &Context) -> Result<Vec<serde_json::Value>> {
    match args.kind.asked() {
        Some(TestKind::Quality) => {
            views::quality::rows(&quality::gather(args, context).await?.0.iter().collect::<Vec<_>>())
        }
        Some(kind) => args.tasks(kind, context).await?.rows(),
        None => args.speeds(context).await?.iter().map(|row| Ok(serde_json::to_value(row)?)).collect(),
    }
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if let Some(action) = args.action {
        return super::exclude::run(action, context).await;
    }
    let is_of_judges = args.judging.judges || args.judging.judge_weight.is_some();
    match args.kind.asked().or(is_of_judges.then_some(TestKind::Quality)) {
        Some(TestKind::Quality) => return quality::show(&args, context).await.map(|()| ExitCode::SUCCESS),
        Some(kind) => return show_tasks(kind, &args, context).await,
        None => {}
    }
    let rows = args.speeds(context).await?;
    if context.json {
        output::json(&rows)?;
    } else if rows.is_empty() {
        output::paragraph("No stored result matches.")?;
        let is_agent_alone = context.home.agent_membership().exists()
            && !context.home.operator_membership().exists()
            && !context.home.fleet_lock().exists();
        output::next_step(if is_agent_alone {
            "this machine's results are with its fleet; run this on the controller's machine."
        } else {
            "`llmfleet sweep` measures your variants, and `llmfleet sweep quick` a small model."
        })?;
    } else if args.detail {
        rows.iter().try_for_each(views::detail::show)?;
        output::note(
            "Next:",
            "`llmfleet export --format json --samples` writes these with every run's timings.",
        )?;
    } else {
        views::results::show(&rows)?;
        output::note(
            "Next:",
            "`--detail` shows every figure and its stamp, and `llmfleet coverage` what is missing.",
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn show_tasks(kind: TestKind, args: &Args, context: &Context) -> Result<ExitCode> {
    let tasks = args.tasks(kind, context).await?;
    if context.json {
        output::json(&tasks.rows()?)?;
    } else if tasks.statuses().next().is_none() {
        output::paragraph("No stored result matches.")?;
        output::next_step(match kind {
            TestKind::Load => "`llmfleet load --variant KEY` measures one under load.",
            _ => "`llmfleet sweep divergence` compares a small model's quantizations.",
        })?;
    } else {
        tasks.show()?;
        if kind == TestKind::Divergence && args.detail {
            divergence::show_texts(&args.wanted, &[], usize::MAX, context).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
