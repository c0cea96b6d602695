//! `results`: what is stored.

use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output;
use crate::scope::Filters;
use crate::views;
use anyhow::Result;
use llmfleet_analysis::results::{Row, SpeedResult};
use llmfleet_analysis::status::Overview;
use llmfleet_common::text::{name_matches, nearest};
use llmfleet_common::{Selection, Source, TestKind};
use llmfleet_proto::Call;
use std::collections::HashMap;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet results
  llmfleet results --variant smollm2-135m-q8_0 --prompt 256 --detail")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<super::exclude::Action>,

    /// Quality in place of speed: of these suites and tasks, or of all
    #[arg(long = "suite", value_name = "NAME", value_delimiter = ',', num_args = 0.., group = "kind")]
    suites: Option<Vec<String>>,

    /// Load tests and batches in place of speed
    #[arg(long, group = "kind")]
    load: bool,

    /// KL divergence in place of speed
    #[arg(long, group = "kind")]
    divergence: bool,

    /// Every figure with its spread, and what it ran on
    #[arg(long)]
    detail: bool,
    #[command(flatten)]
    wanted: Wanted,
}

#[derive(clap::Args)]
pub(crate) struct Wanted {
    /// Every result that a cell has had, newest first
    #[arg(long)]
    history: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Wanted {
    pub(crate) async fn rows(&self, connection: &mut Connection, context: &Context) -> Result<Vec<Row>> {
        let call = Call::Results { selection: self.filters.selection(), history: self.history };
        let results: Vec<SpeedResult> = connection.ask(&call).await?;
        let Filters { prompt, generate, variants, models, .. } = &self.filters;
        if results.is_empty() && !models.is_empty() {
            check_in_registry(Selection { models: models.clone(), ..Selection::default() }, context)?;
        }
        // A result outlives its entry in the registry, so either may know a name.
        let has_result = |pattern: &&String| {
            results.iter().any(|result| name_matches(pattern, &result.round.cell.variant_key))
        };
        for pattern in variants.iter().filter(|pattern| !has_result(pattern)) {
            let measured = connection.ask::<Overview>(&Call::Overview).await?.variants_with_results;
            let in_registry = || {
                check_in_registry(
                    Selection { variants: vec![pattern.clone()], ..Selection::default() },
                    context,
                )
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
        let picks = |wanted: &[u32], tokens| wanted.is_empty() || wanted.contains(&tokens);
        let mut rows: Vec<_> = results
            .into_iter()
            .map(Row::of_result)
            .filter(|row| picks(prompt, row.n_prompt) && picks(generate, row.n_gen))
            .collect();
        Row::add_speedups(&mut rows);
        note_changed_weights(&mut rows, context)?;
        Ok(rows)
    }
}

/// A variant that this home has never pinned gives no answer either way, unless it is a file that is here.
fn note_changed_weights(rows: &mut [Row], context: &Context) -> Result<()> {
    let (registry, library) = (context.registry()?.with_built_in(), context.library());
    let mut current = HashMap::new();
    for row in rows {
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

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if let Some(action) = args.action {
        return super::exclude::run(action, context).await;
    }
    let kinds = [
        (args.suites.is_some(), TestKind::Quality),
        (args.load, TestKind::Load),
        (args.divergence, TestKind::Divergence),
    ];
    if let Some((_, kind)) = kinds.into_iter().find(|(is_asked, _)| *is_asked) {
        return show_tasks(kind, &args, context).await;
    }
    let rows =
        Connection::with(context, async |connection| args.wanted.rows(connection, context).await).await?;
    if context.json {
        output::json(&rows)?;
    } else if rows.is_empty() {
        output::paragraph("No stored result matches.")?;
        output::next_step(
            "`llmfleet sweep` measures your variants, and `llmfleet sweep quick` a small model.",
        )?;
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
    let call =
        Call::TaskResults { kind, selection: args.wanted.filters.selection(), history: args.wanted.history };
    let results = Connection::with(context, async |connection| connection.ask(&call).await).await?;
    let tasks = views::tasks::Tasks::new(results, &Default::default());
    if context.json {
        output::json(&tasks.rows()?)?;
    } else if tasks.statuses().next().is_none() {
        output::paragraph("No stored result matches.")?;
        output::next_step(match kind {
            TestKind::Load => "`llmfleet load --variant KEY` measures one under load.",
            TestKind::Divergence => "`llmfleet sweep divergence` compares a small model's quantizations.",
            TestKind::Quality | TestKind::Speed => "`llmfleet sweep --suite smoke` scores your variants.",
        })?;
    } else {
        tasks.show()?;
    }
    Ok(ExitCode::SUCCESS)
}
