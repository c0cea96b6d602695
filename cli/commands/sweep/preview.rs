//! What a sweep is about to do.

use crate::context::Context;
use crate::output::{self, Column, Table, rough_duration};
use crate::views;
use anyhow::Result;
use llmfleet_agent::Station;
use llmfleet_analysis::coverage::{Coverage, Line};
use llmfleet_common::text::{count, file_size};
use llmfleet_common::{Placement, SweepRequest, Weights};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

/// Files and programs that several variants share count once.
pub(super) async fn download_bytes(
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
    format!("{cells} to measure, in roughly {}; {download}.", rough_duration(coverage.seconds))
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
    for line in &coverage.lines {
        let cells = |is_counted: fn(llmfleet_analysis::coverage::Status) -> bool| {
            let counted = line
                .verdicts
                .iter()
                .filter(|verdict| verdict.required && is_counted(verdict.standing.status));
            counted.map(|verdict| verdict.tests.len()).sum::<usize>().to_string()
        };
        let (to_measure, stored) = (cells(|status| status.is_gap()), cells(|status| status.is_covered()));
        table.row([
            line.series.variant_key.clone(),
            views::runtime_label(&line.series),
            place(line),
            to_measure,
            stored,
        ]);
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
