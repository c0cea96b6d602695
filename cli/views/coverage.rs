//! Coverage: the matrix, its totals, and each gap with the command that closes it.

use super::matrix::{self, symbol};
use super::quality_coverage::{self, SPEED_ONLY, Untried, origin_of};
use super::{grouped, some_of};
use crate::output;
use anyhow::Result;
use llmfleet_analysis::coverage::{Coverage, Line, Remedy, Standing, Status, Verdict};
use llmfleet_common::text::{count, shell_word};
use llmfleet_common::{Settings, Test, TestKind};
use llmfleet_registry::Lane;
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
    #[serde(flatten)]
    quality: Option<QualityFields>,
}

/// The catalogue's fields are null for a task outside it.
#[derive(Serialize)]
struct QualityFields {
    scorer: &'static str,
    task: Option<&'static str>,
    dimension: Option<&'static str>,
    lane: Option<Lane>,
    directional: bool,
}

impl QualityFields {
    fn of(test: Test) -> Option<Self> {
        let origin = origin_of(test);
        (test.kind() == TestKind::Quality).then(|| Self {
            scorer: origin.scorer,
            task: origin.task.map(|task| task.name.as_str()),
            dimension: origin.task.map(|task| task.dimension.as_str()),
            lane: origin.task.and_then(|task| task.lane),
            directional: origin.task.is_some_and(|task| task.directional),
        })
    }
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
            quality: QualityFields::of(*test),
        })
    })
}

pub(crate) fn fix(standing: &Standing, variants: &[&str], command: SweepCommand) -> Option<String> {
    Some(match standing.remedy.as_ref()? {
        Remedy::Wait => return None,
        Remedy::Sweep => command(variants),
        Remedy::Invite => "llmfleet fleet invite".into(),
        Remedy::StartAgent { machine } => format!("llmfleet agent  # on {machine}"),
        Remedy::Resume { machine } => format!("llmfleet fleet resume {}", shell_word(machine)),
        Remedy::AllowEndpoint { .. } => format!("{} --here", command(variants)),
    })
}

/// The line's tests of some kinds, if it has any.
pub(crate) fn only(line: &Line, is_wanted: impl Fn(TestKind) -> bool) -> Option<Line> {
    let mut line = line.clone();
    line.verdicts.iter_mut().for_each(|verdict| verdict.tests.retain(|test| is_wanted(test.kind())));
    line.verdicts.retain(|verdict| !verdict.tests.is_empty());
    Some(line).filter(|line| !line.verdicts.is_empty())
}

pub(super) fn show_totals(cells: impl Iterator<Item = (Status, usize)>) -> Result<()> {
    let mut totals: BTreeMap<Status, usize> = BTreeMap::new();
    cells.for_each(|(status, cells)| *totals.entry(status).or_default() += cells);
    // A no-break space keeps each symbol with its word.
    let total = |(status, cells): (&Status, _)| format!("{}\u{a0}{cells}\u{a0}{status}", symbol(*status));
    output::print("")?;
    output::paragraph(&totals.iter().rev().map(total).collect::<Vec<_>>().join("   "))
}

pub(crate) fn show(coverage: &Coverage, untried: &Untried, all: bool, command: SweepCommand) -> Result<()> {
    if coverage.lines.is_empty() {
        output::paragraph("There is no cell to show.")?;
        return output::next_step(
            "`llmfleet sweep quick` measures a small model, and `llmfleet models add` adds yours.",
        );
    }
    let [timed, scored] = [true, false].map(|is_timed| {
        let part = |line| only(line, |kind| matches!(kind, TestKind::Speed | TestKind::Load) == is_timed);
        Coverage { lines: coverage.lines.iter().filter_map(part).collect(), ..Coverage::default() }
    });
    if !timed.lines.is_empty() {
        matrix::show(&timed, all)?;
        show_totals(timed.verdicts().map(|(_, verdict)| (verdict.standing.status, verdict.tests.len())))?;
    }
    if !scored.lines.is_empty() {
        if !timed.lines.is_empty() {
            output::print("")?;
        }
        quality_coverage::show(&scored, &untried.speed_only)?;
    }

    let most = if all { usize::MAX } else { MOST_GAPS };
    let gaps =
        coverage.verdicts().filter(|(_, verdict)| verdict.required && verdict.standing.reason.is_some());
    show_reasons(gaps, most, Some(command))?;
    let obstacles = scored.verdicts().filter(|(_, Verdict { standing, required, .. })| {
        let reason = standing.reason.as_deref().unwrap_or_default();
        let is_partial = standing.status == Status::Missing && reason.contains("partial");
        !required && (is_obstacle(standing.status) || is_partial) && reason != SPEED_ONLY
    });
    show_reasons(obstacles, most, None)?;
    quality_coverage::show_untried(untried)?;
    let can_catch_up = scored.verdicts().any(|(_, verdict)| verdict.standing.status.is_gap());
    let remedies: BTreeSet<_> =
        coverage.required_gaps().filter_map(|(_, verdict)| verdict.standing.remedy.as_ref()).collect();
    output::next_step(&match remedies.first() {
        None if can_catch_up => "`llmfleet coverage --plan` writes a plan for the missing tasks.".into(),
        None => "`llmfleet results` shows the figures.".into(),
        Some(Remedy::Sweep)
            if scored.verdicts().any(|(_, one)| !one.required && one.standing.status.is_gap()) =>
        {
            format!(
                "`{}` measures the missing speeds, and `llmfleet coverage --plan` writes a plan with the tasks too.",
                command(&[])
            )
        }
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
    let obstacles =
        coverage.verdicts().filter(|(_, verdict)| verdict.required && is_obstacle(verdict.standing.status));
    show_reasons(obstacles, MOST_GAPS, None)
}

fn is_obstacle(status: Status) -> bool {
    matches!(status, Status::Failed | Status::Unsupported | Status::Stale)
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
        let tests = || group.iter().flat_map(|(_, verdict)| &verdict.tests);
        let what = match tests().all(|test| test.kind() == TestKind::Quality) {
            true => format!(
                "{} of {}",
                some_of(tests().map(|&test| origin_of(test).name), MOST_NAMED),
                some_of(keys(), MOST_NAMED)
            ),
            false => {
                format!("{} of {} on {places}", count(cells(group), "cell"), some_of(keys(), MOST_NAMED))
            }
        };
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
            "`llmfleet coverage --all` has {}.",
            count(groups.len() - most, "more reason")
        ))?;
    }
    Ok(())
}
