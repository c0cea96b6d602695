//! `coverage --plan`: a plan for the catalogue's gaps.

use super::catalogue::sections;
use crate::failure::bad_input;
use crate::output;
use crate::views::quality_coverage::origin_of;
use anyhow::Result;
use llmfleet_analysis::coverage::{Coverage, Status};
use llmfleet_artifacts::Environment;
use llmfleet_common::text::{count, shell_word};
use llmfleet_common::{Plan, Task, Test, TestKind, ability};
use llmfleet_registry::{CatalogueTask, catalogue};
use serde_json::json;
use std::collections::BTreeSet;
use std::path::Path;

/// Only a file that starts so is replaced, since `--plan FILE` could be taken for the plan to check.
const HEADING: &str = "# The gaps that `llmfleet coverage --plan` found, most valuable first.\n";

struct Gap<'a> {
    task: &'static CatalogueTask,
    variants: BTreeSet<&'a str>,
}

pub(super) fn write(file: &Path, coverage: &Coverage, plan: &Plan, as_json: bool) -> Result<()> {
    let has_token = Environment::of_process().read_token().is_some();
    // A suite's data is fetched by the command itself, before any cell runs.
    let is_gated =
        |gap: &Gap| gap.task.suite.is_some() && gap.task.needs.iter().any(|need| need == ability::HUB_TOKEN);
    let (gated, gaps): (Vec<_>, Vec<_>) = gaps(coverage).partition(|gap| is_gated(gap) && !has_token);
    let slow = coverage
        .required_gaps()
        .filter(|(_, verdict)| verdict.tests.iter().any(|test| test.scenario().is_some()));
    let mut untimed: BTreeSet<&str> = slow.map(|(line, _)| line.series.variant_key.as_str()).collect();
    // A plan's settings are not carried over, so their speed gaps would stay.
    let timed = if plan.settings.is_empty() { std::mem::take(&mut untimed) } else { BTreeSet::new() };
    let variants: BTreeSet<&str> = gaps.iter().flat_map(|gap| &gap.variants).chain(&timed).copied().collect();
    let has_speed = !timed.is_empty();
    let mut left_out: Vec<_> = gated
        .iter()
        .map(|gap| format!("{} is left out, since its data is gated; set HF_TOKEN.", gap.task.name))
        .collect();
    left_out.extend(
        untimed
            .iter()
            .map(|key| format!("The speed of {key} is left out; `llmfleet coverage` has its command.")),
    );

    let text = (!gaps.is_empty() || has_speed).then(|| text(&gaps, &variants, plan, &timed, &left_out));
    let is_printed = file == Path::new("-");
    if let Some(text) = text.as_ref().filter(|_| !is_printed) {
        if file.exists() && !std::fs::read_to_string(file).is_ok_and(|old| old.starts_with(HEADING)) {
            let file = file.display();
            return Err(bad_input(format!(
                "{file} is no catch-up plan, and is left as it is; name another file, or check it with `llmfleet coverage {file}`"
            )));
        }
        llmfleet_files::save(file, text)?;
    }
    if as_json {
        let task =
            |gap: &Gap| json!({"task": gap.task.name, "lane": gap.task.lane, "variants": gap.variants});
        let (file, tasks) = (Some(file).filter(|_| text.is_some() && !is_printed), gaps.iter().map(task));
        return output::json(
            &json!({"file": file, "plan": text, "tasks": tasks.collect::<Vec<_>>(), "left_out": left_out}),
        );
    }
    match text {
        Some(text) if is_printed => output::write(text.as_bytes()),
        Some(_) => {
            let (tasks, variants) = (count(gaps.len(), "task"), count(variants.len(), "variant"));
            let speed = if has_speed { " and the speed matrix" } else { "" };
            output::paragraph(&format!(
                "{} has {tasks}{speed} for {variants}. {}",
                file.display(),
                left_out.join(" ")
            ))?;
            let file = shell_word(&file.to_string_lossy());
            output::next_step(&format!(
                "`llmfleet sweep {file}` runs it; add `--dry-run` to see what that takes."
            ))
        }
        None => {
            output::paragraph(&format!("No gap can be closed, so no plan is written. {}", left_out.join(" ")))
        }
    }
}

/// A whole result by any scorer, or an imported one, leaves no gap.
fn gaps(coverage: &Coverage) -> impl Iterator<Item = Gap<'_>> {
    let gap_of = |task: &'static CatalogueTask| {
        let is_of_task = |test: &Test| {
            test.kind() == TestKind::Quality && origin_of(*test).task.is_some_and(|own| own.name == task.name)
        };
        let cells = coverage
            .verdicts()
            .filter(|(_, verdict)| !verdict.required && verdict.tests.iter().any(is_of_task));
        let cells: Vec<_> = cells
            .map(|(line, verdict)| (line.series.variant_key.as_str(), verdict.standing.status))
            .collect();
        let with = |holds: fn(Status) -> bool| -> BTreeSet<&str> {
            cells.iter().filter(|(_, status)| holds(*status)).map(|(key, _)| *key).collect()
        };
        Gap { task, variants: &with(Status::is_gap) - &with(Status::has_figures) }
    };
    catalogue()
        .tasks
        .iter()
        .filter(|task| task.lane.is_some())
        .map(gap_of)
        .filter(|gap| !gap.variants.is_empty())
}

fn text(
    gaps: &[Gap],
    variants: &BTreeSet<&str>,
    plan: &Plan,
    timed: &BTreeSet<&str>,
    left_out: &[String],
) -> String {
    let mut text = HEADING.to_owned();
    text.extend(left_out.iter().map(|sentence| format!("# {sentence}\n")));
    text += "name: catch-up\nvariants:\n";
    text.extend(variants.iter().map(|key| format!("  - {}\n", json!(key))));
    let filters = [("runtimes", &plan.selection.runtimes), ("machines", &plan.selection.machines)];
    text.extend(
        filters
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(key, names)| format!("{key}: {}\n", json!(names))),
    );
    let remark = |task: &CatalogueTask| {
        let lacking = gaps.iter().find(|gap| gap.task.name == task.name).map_or(0, |gap| gap.variants.len());
        let lane = task.lane.map(|lane| lane.to_string()).unwrap_or_default();
        format!("  # {lane}, missing for {}", count(lacking, "variant"))
    };
    text += &sections(&gaps.iter().map(|gap| gap.task).collect::<Vec<_>>(), remark);
    if !timed.is_empty() {
        let speed = &plan.speed;
        text += &format!("speed:\n  prompt: {:?}\n  gen: {:?}\n", speed.prompt, speed.generate);
        text.extend(speed.max_runs.map(|most| format!("  runs: {}\n  max_runs: {most}\n", speed.runs)));
    }
    let tests = gaps.iter().filter_map(|gap| Some((name_in_plan(gap.task)?, &gap.variants)));
    let only: String = tests
        .chain([(Plan::SPEED.into(), timed)])
        .filter(|(_, lacking)| !lacking.is_empty() && *lacking != variants)
        .map(|(name, lacking)| format!("  {name}: {}\n", json!(lacking)))
        .collect();
    if only.is_empty() { text } else { format!("{text}only:\n{only}") }
}

fn name_in_plan(task: &CatalogueTask) -> Option<String> {
    task.suite.clone().or_else(|| Some(Task::Harness(catalogue().run(&task.name).ok()?).name()))
}
