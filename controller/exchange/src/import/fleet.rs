//! The export that loses nothing: a first line with the format's version, a line for each parcel, and a last
//! line with their number.

use super::ImportError;
use super::draft::imported;
use super::input::{Document, Input};
use llmfleet_analysis::speed::SpeedSummary;
use llmfleet_common::{Ending, Evidence, OutsideMethod, OutsideTool, Parcel, Test, WholeResult};
use serde::Deserialize;
use std::collections::BTreeMap;

pub(crate) const MARK: &str = "llmfleet_export";
pub(crate) const VERSION: u64 = 1;
pub(crate) const END: &str = "parcels";

pub(super) fn read(input: &Input) -> Result<Vec<Parcel>, ImportError> {
    let documents = input.documents().collect::<Result<Vec<_>, _>>()?;
    let number = |place: Option<&Document>, name: &str| {
        place?.parse::<BTreeMap<String, serde_json::Value>>().ok()?.get(name)?.as_u64()
    };
    if number(documents.first(), MARK) != Some(VERSION) {
        return Err(input.damaged(1, "this export is from a newer llmfleet; upgrade this one"));
    }
    let lines = documents.get(1..documents.len() - 1).unwrap_or_default();
    if number(documents.last(), END) != Some(lines.len() as u64) {
        return Err(input.damaged(input.last_line(), "the export is cut off, or lacks lines"));
    }
    let parcel = |line: &Document| {
        let mut parcel = line.parse()?;
        if let Parcel::Result(result) = &mut parcel {
            result
                .round
                .imported
                .get_or_insert_with(|| imported(OutsideTool::Llmfleet, OutsideMethod::Llmfleet));
            check(result).map_err(|cause| line.damaged(cause))?;
        }
        Ok(parcel)
    };
    lines.iter().map(parcel).collect()
}

pub(super) fn check(result: &WholeResult) -> Result<(), &'static str> {
    let WholeResult { round, ending, samples, evidence, .. } = result;
    if samples.iter().any(|sample| sample.round != round.id || !sample.run.timing.chunk_us.is_sorted()) {
        return Err("a sample is of another result, or its times are out of order");
    }
    let is_whole = match (round.cell.test, evidence) {
        (Test::Answering(_), _) => false,
        (Test::Speed(_) | Test::Sustained { .. }, None) => {
            *ending != Ending::Completed || !samples.is_empty()
        }
        (Test::Speed(_) | Test::Sustained { .. }, Some(Evidence::ReportedSpeed(speed))) => {
            speed.figures.as_ref().is_none_or(|figures| SpeedSummary::deserialize(figures).is_ok())
        }
        (_, None) => *ending != Ending::Completed,
        (Test::Load(_), Some(Evidence::Load(_)))
        | (Test::Suite(_) | Test::Harness(_) | Test::Greedy(_), Some(Evidence::Scores(_)))
        | (Test::Divergence(_), Some(Evidence::Divergence(_))) => true,
        _ => false,
    };
    if !is_whole {
        return Err("the result lacks what its kind of test must hold");
    }
    super::figures::check(result)
}
