//! A result with drafts, and the result without them that it may be held against.

use crate::results::Row;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub drafting: &'a Row,
    pub plain: Option<&'a Row>,
}

impl<'a> Pair<'a> {
    /// `None` unless `drafting` is a speculative result on natural prompts. Of several plain results, it
    /// takes the nearest in time.
    pub fn of(drafting: &'a Row, rows: &'a [Row]) -> Option<Self> {
        drafting.settings.prompts.and(drafting.figures.as_ref())?;
        let (settings, at) = (drafting.settings.without_speculation()?, drafting.ts?);
        let is_other_half = |row: &&Row| {
            row.settings == settings && row.tg_tps.is_some() && common_ground(row) == common_ground(drafting)
        };
        let distance = |row: &&Row| row.ts.map(|ts| ts.duration_since(at).abs());
        Some(Self { drafting, plain: rows.iter().filter(is_other_half).min_by_key(distance) })
    }

    /// The ratio of the two median decode speeds.
    pub fn speedup(self) -> Option<f64> {
        Some(self.drafting.tg_tps? / self.plain?.tg_tps?)
    }
}

/// What both halves must share: the test, the weights, the very machine and its software.
fn common_ground(row: &Row) -> Option<impl PartialEq> {
    let stamp = row.stamp.as_ref()?;
    let basis = &stamp.basis;
    let software = (basis.method, &basis.runtime_build, &basis.os, &basis.driver, &basis.power_mode);
    Some((&row.variant_key, &row.runtime, &row.scenario, &stamp.sha256, stamp.machine.as_ref()?.id, software))
}
