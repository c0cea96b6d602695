//! How variants stand on the catalogue, and on whatever else they have a score for. No such cell is required.

use crate::connection::Connection;
use crate::context::Context;
use crate::scope::Chosen;
use crate::tasks::{PlanText, TaskFlags, Wishes};
use crate::views::quality_coverage::{SPEED_ONLY, Untried, origin_of};
use anyhow::Result;
use llmfleet_analysis::coverage::{Coverage, Line, Remedy, Standing, Status};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::{MTPLX, Plan, Selection, SweepRequest, Test, TestKind};
use llmfleet_proto::Call;
use llmfleet_registry::{CatalogueTask, catalogue};
use std::collections::BTreeSet;
use std::path::Path;

/// A plan's `suites` and `harnesses`, with each task under its default scorer. `remark` ends a task's line.
pub(super) fn sections(tasks: &[&CatalogueTask], remark: impl Fn(&CatalogueTask) -> String) -> String {
    let (native, outside): (Vec<&CatalogueTask>, _) = tasks.iter().partition(|task| task.suite.is_some());
    let entry = |task: &CatalogueTask| match (&task.suite, task.limit) {
        (Some(suite), Some(limit)) => format!("{{name: {suite}, limit: {limit}}}"),
        (suite, _) => suite.as_ref().unwrap_or(&task.name).clone(),
    };
    let section = |(key, tasks): (&str, Vec<&CatalogueTask>)| {
        let lines: String =
            tasks.iter().map(|task| format!("  - {}{}\n", entry(task), remark(task))).collect();
        if tasks.is_empty() { lines } else { format!("{key}:\n{lines}") }
    };
    [("suites", native), ("harnesses", outside)].into_iter().map(section).collect()
}

/// Unless `everyone` is wanted, a variant with no score at all gets no cells, and is returned.
pub(super) async fn add(
    coverage: &mut Coverage,
    mut request: SweepRequest,
    chosen: &Chosen,
    everyone: bool,
    connection: &mut Connection,
    context: &Context,
) -> Result<Untried> {
    let selection = Selection { runtimes: chosen.plan.selection.runtimes.clone(), ..Selection::default() };
    let stored = Call::TaskResults { kind: TestKind::Quality, selection, history: false };
    let mut results: Vec<TaskResult> = connection.ask(&stored).await?;
    results.retain(|result| chosen.is_about(&result.round.cell.variant_key));
    let scored: BTreeSet<_> = results.iter().map(|result| &result.round.cell.variant_key).collect();

    request.subjects.retain(|subject| !chosen.plan.assistants.contains(&subject.variant.key));
    // MTPLX drafts for weights whose quality their MLX variant shows.
    let speed_only =
        request.subjects.iter().filter(|subject| subject.variant.runtime.as_deref() == Some(MTPLX));
    let speed_only: Vec<_> = speed_only.map(|subject| subject.variant.key.clone()).collect();
    let untried =
        request.subjects.extract_if(.., |subject| !everyone && !scored.contains(&subject.variant.key));
    let untried =
        untried.map(|subject| subject.variant.key).filter(|key| !speed_only.contains(key)).collect();

    let mut lines = Vec::new();
    if !request.subjects.is_empty() {
        let in_lanes: Vec<_> = catalogue().tasks.iter().filter(|task| task.lane.is_some()).collect();
        let text = sections(&in_lanes, |_| String::new());
        let plan = Some(PlanText { text: &text, path: Path::new("catalogue") });
        let wishes = Wishes {
            context,
            registry: &chosen.registry,
            plan,
            flags: &TaskFlags::default(),
            may_fetch: false,
        };
        let (tasks, selection) = (wishes.resolve().await?.tasks, request.plan.selection);
        request.plan = Plan { tasks, selection, skips_speed: true, ..Plan::default() };
        lines = connection.ask::<Coverage>(&Call::Coverage(Box::new(request))).await?.lines;
    }
    for line in &mut lines {
        for verdict in &mut line.verdicts {
            verdict.required = false;
            if speed_only.contains(&line.series.variant_key) && !verdict.standing.status.has_figures() {
                verdict.standing =
                    Standing { status: Status::Unsupported, reason: Some(SPEED_ONLY.into()), remedy: None };
            }
        }
    }
    [&mut coverage.lines, &mut lines].into_iter().for_each(drop_imported_scores);
    results.iter().for_each(|result| add_stored(&mut lines, result));
    coverage.lines.extend(lines);
    Ok(Untried { variants: untried, speed_only })
}

/// The planner lists them without knowing which are partial, and [`add_stored`] knows.
fn drop_imported_scores(lines: &mut Vec<Line>) {
    lines.retain_mut(|line| {
        let had_none = line.verdicts.is_empty();
        line.verdicts.retain_mut(|verdict| {
            let is_imported = verdict.standing.status == Status::Imported && !verdict.required;
            verdict.tests.retain(|test| !is_imported || test.kind() != TestKind::Quality);
            !verdict.tests.is_empty()
        });
        had_none || !line.verdicts.is_empty()
    });
}

/// Unless the planner has judged its cell.
fn add_stored(lines: &mut Vec<Line>, result: &TaskResult) {
    let (series, test) = (result.round.cell.series(), result.round.cell.test);
    let mut own = lines.iter().filter(|line| line.series == series).flat_map(|line| &line.verdicts);
    if result.round.imported.is_none() && own.any(|verdict| verdict.tests.contains(&test)) {
        return;
    }
    let mut standing = result.standing().with_origin(result.round.imported.as_ref());
    let is_partial = result.quality().is_some_and(|quality| quality.is_partial())
        || result.round.imported.as_ref().is_some_and(|imported| imported.is_partial());
    if let Some(task) = origin_of(test).task.filter(|task| is_partial && task.lane.is_some()) {
        let is_of_task = |&other: &Test| origin_of(other).task.is_some_and(|own| own.name == task.name);
        let own = lines.iter().filter(|line| line.series.variant_key == series.variant_key);
        let planned = own.flat_map(|line| &line.verdicts).filter(|one| one.tests.iter().any(is_of_task));
        // What no machine can run is no gap to plan for.
        if planned.map(|one| one.standing.status).min() == Some(Status::Unsupported) {
            return;
        }
        (standing.status, standing.remedy) = (Status::Missing, Some(Remedy::Sweep));
    }
    let mut line = Line { series, place: "any machine".into(), verdicts: Vec::new() };
    line.add(test, standing, false);
    lines.push(line);
}
