//! Speculative decoding beside the same cell without it.

use super::grouped;
use super::results::{heading_with, percent, with_spread};
use crate::output::{self, Column, Table};
use anyhow::Result;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::results::Row;
use llmfleet_analysis::speed::Pair;
use llmfleet_common::{Drafts, PromptKind, RoundId, Settings};
use std::collections::HashSet;

fn pairs(rows: &[Row]) -> impl Iterator<Item = Pair<'_>> {
    rows.iter().filter(|row| row.test == "speed").filter_map(|row| Pair::of(row, rows))
}

/// The rounds that [`show`] has a place for.
pub(super) fn rounds(rows: &[Row]) -> HashSet<RoundId> {
    pairs(rows).flat_map(|pair| [Some(pair.drafting), pair.plain]).filter_map(|row| row?.round).collect()
}

pub(super) fn show(rows: &[Row]) -> Result<()> {
    let title = |pair: &Pair| {
        let row = pair.drafting;
        let place = heading_with(row, &Settings { prompts: None, ..row.settings.clone() });
        format!("{}, up to {} tokens, on {place}", row.variant_key, row.n_gen)
    };
    for (title, pairs) in grouped(pairs(rows), title) {
        output::paragraph(&title)?;
        output::print(format_args!("{}\n", table(&pairs)))?;
    }
    Ok(())
}

fn table(pairs: &[Pair]) -> Table {
    let titles = ["plain\ntok/s", "drafting\ntok/s", "n", "speed-up", "accepted\nof drafted"];
    let mut table = Table::new([Column::text("prompt")].into_iter().chain(titles.map(Column::number)));
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    let speed = |row: &Row| {
        let mark = if row.status == Status::Marked { "*" } else { "" };
        Some(with_spread(row.figures.as_ref()?.tg_tps?) + mark)
    };
    let drafts = |pair: &Pair| pair.drafting.figures.as_ref()?.drafts;
    for pair in pairs {
        let cells = [
            pair.drafting.settings.prompts.map(|kind| kind.to_string()),
            pair.plain.and_then(speed),
            speed(pair.drafting),
            Some(format!("{}, {}", pair.plain.map_or(0, |row| row.runs), pair.drafting.runs)),
            pair.speedup().map(times),
            drafts(pair).map(accepted),
        ];
        table.row(cells.map(or_dash));
    }
    let has = |kind| pairs.iter().any(|pair| pair.drafting.settings.prompts == Some(kind));
    if pairs.len() == PromptKind::ALL.len() && PromptKind::ALL.into_iter().all(has) {
        let product: Option<f64> = pairs.iter().map(|pair| pair.speedup()).product();
        let mean = product.map(|product| times(product.powf((pairs.len() as f64).recip())));
        let total = Drafts::total(pairs.iter().filter_map(drafts)).map(accepted);
        table.row([
            "overall".into(),
            String::new(),
            String::new(),
            String::new(),
            or_dash(mean),
            or_dash(total),
        ]);
    }
    table
}

pub(super) fn times(speedup: f64) -> String {
    format!("{speedup:.2}×")
}

/// Such as "75% (36/48)".
pub(super) fn accepted(drafts: Drafts) -> String {
    format!("{} ({}/{})", percent(drafts.acceptance()), drafts.accepted, drafts.drafted)
}
