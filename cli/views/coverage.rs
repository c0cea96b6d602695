//! Coverage: the matrix, its totals, and each gap with the command that closes it.

use super::matrix::{self, symbol};
use super::{grouped, some_of};
use crate::output;
use crate::scope::shell_word;
use anyhow::Result;
use llmfleet_analysis::coverage::{Coverage, Line, Remedy, Standing, Status, Verdict};
use llmfleet_common::Settings;
use llmfleet_common::text::count;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

const MOST_GAPS: usize = 12;
/// A command whose list of variants would be longer names none.
const LONGEST_LIST: usize = 60;
const MOST_NAMED: usize = 3;

/// Gives the `sweep` command for some variants, or for all.
pub(crate) type SweepCommand<'a> = &'a dyn Fn(&[&str]) -> String;

#[derive(Serialize)]
pub(crate) struct CoverageRow<'a> {
    variant_key: &'a str,
    runtime: &'a str,
    settings: &'a Settings,
    profile: &'a str,
    test: String,
    status: Status,
    reason: Option<&'a str>,
    pub required: bool,
    fix: Option<String>,
}

pub(crate) fn rows<'a>(
    coverage: &'a Coverage,
    command: SweepCommand<'a>,
) -> impl Iterator<Item = CoverageRow<'a>> {
    coverage.verdicts().flat_map(move |(line, verdict)| {
        let fix = fix(&verdict.standing, &[&line.series.variant_key], command).filter(|_| verdict.required);
        verdict.tests.iter().map(move |test| CoverageRow {
            variant_key: &line.series.variant_key,
            runtime: &line.series.runtime,
            settings: &line.series.settings,
            profile: &line.place,
            test: test.to_string(),
            status: verdict.standing.status,
            reason: verdict.standing.reason.as_deref(),
            required: verdict.required,
            fix: fix.clone(),
        })
    })
}

fn fix(standing: &Standing, variants: &[&str], command: SweepCommand) -> Option<String> {
    Some(match standing.remedy.as_ref()? {
        Remedy::Wait => return None,
        Remedy::Sweep => command(variants),
        Remedy::Invite => "llmfleet fleet invite".into(),
        Remedy::StartAgent { machine } => format!("llmfleet agent  # on {machine}"),
        Remedy::Resume { machine } => format!("llmfleet fleet resume {}", shell_word(machine)),
        Remedy::AllowEndpoint { .. } => format!("{} --here", command(variants)),
    })
}

pub(crate) fn show(coverage: &Coverage, all: bool, command: SweepCommand) -> Result<()> {
    if coverage.lines.is_empty() {
        output::paragraph("There is no cell to show.")?;
        return output::next_step(
            "`llmfleet sweep quick` measures a small model, and `llmfleet models add` adds yours.",
        );
    }
    matrix::show(coverage, all)?;
    let mut totals: BTreeMap<Status, usize> = BTreeMap::new();
    for (_, verdict) in coverage.verdicts() {
        *totals.entry(verdict.standing.status).or_default() += verdict.tests.len();
    }
    // A no-break space keeps each symbol with its word.
    let totals: Vec<_> = totals
        .iter()
        .rev()
        .map(|(status, cells)| format!("{}\u{a0}{cells}\u{a0}{status}", symbol(*status)))
        .collect();
    output::print("")?;
    output::paragraph(&totals.join("   "))?;

    let gaps =
        coverage.verdicts().filter(|(_, verdict)| verdict.required && verdict.standing.reason.is_some());
    show_reasons(gaps, if all { usize::MAX } else { MOST_GAPS }, Some(command))?;
    let remedies: BTreeSet<_> =
        coverage.required_gaps().filter_map(|(_, verdict)| verdict.standing.remedy.as_ref()).collect();
    output::next_step(&match remedies.first() {
        None => "`llmfleet results` shows the figures.".into(),
        Some(Remedy::Sweep) => {
            format!("`{}` measures the gaps; add `--dry-run` to see what that takes.", command(&[]))
        }
        Some(_) => {
            "`llmfleet coverage --watch` follows the fleet, and `llmfleet fleet list` shows its machines."
                .into()
        }
    })
}

/// What a sweep will not measure, or has failed to before.
pub(crate) fn show_obstacles(coverage: &Coverage) -> Result<()> {
    let is_obstacle = |(_, verdict): &(&Line, &Verdict)| {
        verdict.required
            && matches!(verdict.standing.status, Status::Failed | Status::Unsupported | Status::Stale)
    };
    show_reasons(coverage.verdicts().filter(is_obstacle), MOST_GAPS, None)
}

fn show_reasons<'a>(
    verdicts: impl Iterator<Item = (&'a Line, &'a Verdict)>,
    most: usize,
    command: Option<SweepCommand>,
) -> Result<()> {
    let cells =
        |group: &[(&Line, &Verdict)]| group.iter().map(|(_, verdict)| verdict.tests.len()).sum::<usize>();
    let mut groups = grouped(verdicts, |(_, verdict)| &verdict.standing);
    groups.sort_by_key(|(standing, group)| (standing.status, std::cmp::Reverse(cells(group))));
    for (standing, group) in groups.iter().take(most) {
        let keys = || group.iter().map(|(line, _)| line.series.variant_key.as_str());
        let places = some_of(group.iter().map(|(line, _)| line.place.as_str()), 2);
        let reason = standing.reason.as_deref().unwrap_or_default();
        let what = format!("{} of {} on {places}", count(cells(group), "cell"), some_of(keys(), MOST_NAMED));
        output::note(&format!("{}:", standing.status), &format!("{reason} ({what})"))?;
        let variants: Vec<&str> = keys().collect::<BTreeSet<_>>().into_iter().collect();
        if let Some(fix) = command.and_then(|command| {
            fix(standing, if variants.join(",").len() > LONGEST_LIST { &[] } else { &variants }, command)
        }) {
            output::command(&fix)?;
        }
    }
    if groups.len() > most {
        output::paragraph(&format!(
            "{} more are in `llmfleet coverage --all`.",
            count(groups.len() - most, "reason")
        ))?;
    }
    Ok(())
}
