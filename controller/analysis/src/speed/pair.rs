//! A result with drafts, and the result without them that it may be held against.

use crate::coverage::Status;
use crate::results::Row;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub drafting: &'a Row,
    pub plain: Option<&'a Row>,
}

impl<'a> Pair<'a> {
    /// `None` unless `drafting` is a speculative result on natural prompts, or another tool's. Of several
    /// plain results, it takes the nearest in time.
    pub fn of(drafting: &'a Row, rows: &'a [Row]) -> Option<Self> {
        let is_paired = drafting.settings.prompts.is_some() || drafting.status == Status::Imported;
        drafting.figures.as_ref().filter(|_| is_paired)?;
        let (settings, at) = (drafting.settings.without_speculation()?, drafting.ts?);
        let is_other_half = |row: &&Row| {
            row.settings == settings && row.tg_tps.is_some() && common_ground(row) == common_ground(drafting)
        };
        let distance = |row: &&Row| row.ts.map(|ts| ts.duration_since(at).abs());
        Some(Self { drafting, plain: rows.iter().filter(is_other_half).min_by_key(distance) })
    }

    /// The ratio of the two decode speeds.
    pub fn speedup(self) -> Option<f64> {
        Some(self.drafting.tg_tps? / self.plain?.tg_tps?)
    }
}

/// What both halves must share: the test, the weights, the very machine and its software.
fn common_ground(row: &Row) -> Option<impl PartialEq> {
    let stamp = row.stamp.as_ref()?;
    let basis = &stamp.basis;
    let software = (basis.method, &basis.runtime_build, &basis.os, &basis.driver, &basis.power_mode);
    let (key, machine) = (row.variant_key.as_str(), stamp.machine.as_ref().map(|machine| machine.id));
    let (key, machine) = match row.status {
        // llm-bench has a key for each half, and may not name its machine.
        Status::Imported => (key.strip_suffix("-mtp").or(key.strip_suffix("-ar")).unwrap_or(key), machine),
        _ => (key, Some(machine?)),
    };
    Some((key, &row.runtime, &row.scenario, &stamp.sha256, machine, software))
}
