//! What a sweep is about to do.

use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, Column, Table, rough_duration};
use crate::views;
use anyhow::Result;
use llmfleet_agent::Station;
use llmfleet_analysis::coverage::{Coverage, Line};
use llmfleet_common::text::{count, dollars, file_size};
use llmfleet_common::{Placement, SweepRequest, Weights};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

const UNASKED_USD: f64 = 1.0;

/// Files and programs that several variants share count once.
pub(crate) async fn download_bytes(
    request: &SweepRequest,
    coverage: &Coverage,
    here: Option<&Station>,
    context: &Context,
) -> u64 {
    let weights_of =
        |key: &str| request.subjects.iter().find(|subject| subject.variant.key == key)?.weights();
    let Some(station) = here else {
        let library = context.library();
        let files = |weights: &Weights| format!("{:?}", weights.files);
        let unfetched = coverage.unfetched.iter().filter_map(|key| weights_of(key));
        let sizes: BTreeMap<_, _> =
            unfetched.map(|weights| (files(weights), library.missing_bytes(weights))).collect();
        return sizes.values().sum();
    };
    let mut downloads = BTreeSet::new();
    for (line, _) in coverage.required_gaps() {
        for weights in line.series.variant_keys().filter_map(|key| weights_of(key)) {
            downloads.extend(station.runtimes.downloads(&line.series.runtime, weights).await);
        }
    }
    for (key, weights) in request.plan.assistants.iter().filter_map(|key| Some((key, weights_of(key)?))) {
        if coverage.unfetched.contains(key)
            && let Some((line, _)) = coverage.required_gaps().next()
        {
            downloads.extend(station.runtimes.downloads(&line.series.runtime, weights).await);
        }
    }
    downloads.iter().map(|download| download.bytes).sum()
}

fn cells_to_measure(coverage: &Coverage) -> usize {
    coverage.required_gaps().map(|(_, verdict)| verdict.tests.len()).sum()
}

fn summary(coverage: &Coverage, download: u64) -> String {
    let cells = count(cells_to_measure(coverage), "cell");
    let download = if download > 0 {
        format!("{} to download", file_size(download))
    } else {
        "nothing to download".into()
    };
    let cost = if coverage.cost_usd > 0.0 {
        format!("; about {} to pay", dollars(coverage.cost_usd))
    } else {
        String::new()
    };
    format!("{cells} to measure, in roughly {}; {download}{cost}.", rough_duration(coverage.seconds))
}

/// A budget is agreement enough, and needs every price.
pub(super) fn confirm_cost(coverage: &Coverage, budget_usd: Option<f64>, yes: bool) -> Result<()> {
    let unpriced = coverage.unpriced.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    if !unpriced.is_empty() {
        let remedy = "add it to prices.yaml in the home";
        if budget_usd.is_some() {
            return Err(bad_input(format!(
                "the budget cannot be kept without the price of {unpriced}; {remedy}"
            )));
        }
        output::warn(format_args!("the estimate lacks the price of {unpriced}; {remedy}"));
    }
    let cost = dollars(coverage.cost_usd);
    match budget_usd {
        Some(budget) if coverage.cost_usd > budget => {
            output::warn(format_args!(
                "all of it would cost about {cost}, so it may stop at its budget of {}",
                dollars(budget)
            ));
        }
        None if coverage.cost_usd > UNASKED_USD => {
            output::confirm(
                &format!("cost about {cost}"),
                &format!("This costs about {cost}."),
                "nothing was spent",
                yes,
            )?;
        }
        _ => {}
    }
    Ok(())
}

pub(super) fn announce(coverage: &Coverage, download: u64) {
    if coverage.seconds > 0 {
        output::say(summary(coverage, download));
    }
}

pub(super) fn show(coverage: &Coverage, download: u64, command: &str, json: bool) -> Result<()> {
    if json {
        return output::json(&json!({
            "to_measure": cells_to_measure(coverage),
            "download_bytes": download,
            "estimate_s": coverage.seconds,
            "estimate_usd": coverage.cost_usd,
            "unpriced": coverage.unpriced,
            "cells": views::coverage::rows(coverage, &|_| command.into()).filter(|row| row.required).collect::<Vec<_>>(),
        }));
    }
    let mut table = Table::new([
        Column::text("variant"),
        Column::text("runtime"),
        Column::text("on"),
        Column::number("to\nmeasure"),
        Column::number("stored"),
    ]);
    let row_of = |line: &&Line| (line.series.variant_key.clone(), line.series.serving(), place(line));
    for ((variant, runtime, place), lines) in views::grouped(&coverage.lines, row_of) {
        let cells = |is_counted: fn(llmfleet_analysis::coverage::Status) -> bool| {
            let counted = lines
                .iter()
                .flat_map(|line| &line.verdicts)
                .filter(|verdict| verdict.required && is_counted(verdict.standing.status));
            counted.map(|verdict| verdict.tests.len()).sum::<usize>().to_string()
        };
        let (to_measure, stored) = (cells(|status| status.is_gap()), cells(|status| status.is_covered()));
        table.row([variant, runtime, place, to_measure, stored]);
    }
    output::print(format_args!("{table}\n"))?;
    views::coverage::show_obstacles(coverage)?;
    if cells_to_measure(coverage) == 0 {
        output::paragraph("There is nothing to measure.")?;
        return output::next_step(
            "`llmfleet results` shows what is stored, and `--rerun` measures it again.",
        );
    }
    if coverage.seconds == 0 {
        return output::next_step("nothing can be measured until that is put right.");
    }
    output::paragraph(&summary(coverage, download))?;
    output::next_step("run the command again without `--dry-run`.")
}

fn place(line: &Line) -> String {
    if line.series.placement == Placement::Once { "-".into() } else { line.place.clone() }
}
