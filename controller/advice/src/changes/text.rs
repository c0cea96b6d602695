//! Changes in sentences, the same in a terminal, a summary and a webhook.

use super::{Change, Changes, Measure};
use crate::differences::Difference;
use crate::speed::Verdict;
use crate::words::{figure, list, percent, points};
use llmfleet_common::text::{count, nats};
use std::collections::{BTreeMap, BTreeSet, HashMap};

impl Measure {
    /// A figure, with its unit.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Score => percent(value),
            Self::Kl => nats(value),
            _ => figure(value) + " tok/s",
        }
    }

    /// A [`Change::change`] or an end of its interval, in [`Self::step_unit`].
    pub fn step(self, change: f64) -> String {
        if self == Self::Kl { format!("{change:+.4}") } else { format!("{:+.1}", change * 100.0) }
    }

    pub fn step_unit(self) -> &'static str {
        match self {
            Self::Score => "points",
            Self::Kl => "nats",
            _ => "%",
        }
    }
}

impl std::fmt::Display for Measure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::TgTps => "decode",
            Self::PpTps => "prefill",
            Self::OutputTps => "output",
            Self::UserTps => "each user",
            Self::Score => "score",
            Self::Kl => "KL divergence",
            Self::Status => "status",
        })
    }
}

fn cells<'a>(changes: impl IntoIterator<Item = &'a Change>) -> usize {
    let cell = |change: &'a Change| (&change.variant_key, &change.runtime, &change.machine, &change.test);
    changes.into_iter().map(cell).collect::<BTreeSet<_>>().len()
}

pub(super) fn headline(found: &Changes, subject: &str) -> String {
    if found.cells == 0 {
        return format!("There is nothing to compare {subject}.");
    }
    let mut verdicts = BTreeMap::<_, Vec<_>>::new();
    found.changes.iter().for_each(|change| verdicts.entry(change.verdict).or_default().push(change));
    let tally = verdicts.into_iter().map(|(verdict, changes)| match verdict {
        Verdict::Failing => format!("{} stopped working", cells(changes)),
        _ => format!("{} got {verdict}", cells(changes)),
    });
    let (all, tally) = (count(found.cells, "cell"), list(tally));
    let suspects =
        Some(cells(&found.suspects)).filter(|&cells| cells > 0).map(|cells| count(cells, "suspect"));
    match (found.changes.is_empty(), suspects) {
        (true, None) => format!("Nothing changed {subject}: {all} within noise."),
        (true, Some(suspects)) => format!("No change is confirmed {subject}, with {suspects} among {all}."),
        (false, None) => format!("Of {all}, {tally} {subject}."),
        (false, Some(suspects)) => format!("Of {all}, {tally} {subject}, with {suspects} besides."),
    }
}

pub(super) fn notes(found: &Changes) -> Vec<String> {
    let notes = [
        (found.cleared > 0).then(|| {
            format!("{} came out within noise when measured again.", count(found.cleared, "suspect"))
        }),
        found
            .suspects
            .iter()
            .any(|one| matches!(one.metric, Measure::OutputTps | Measure::UserTps))
            .then(|| "Running a load test again confirms or clears its suspect.".into()),
        found.sensitivity.map(|share| {
            format!(
                "With this history, the median cell by itself shows a slower decode from about {}.",
                percent(share)
            )
        }),
        (found.new_cells > 0).then(|| match found.cells {
            0 => "No cell has an earlier result. A plan's next turn, or the same sweep with --rerun, is held against \
                  this one."
                .into(),
            _ => format!("{} had no earlier result.", count(found.new_cells, "more cell")),
        }),
    ];
    notes.into_iter().flatten().collect()
}

impl Changes {
    /// One line for each series and figure that moved, the worst first, and a count of those beyond `most`.
    pub fn lines(&self, most: usize) -> Vec<String> {
        let (mut groups, mut numbers) = (Vec::<(bool, Vec<&Change>)>::new(), HashMap::new());
        let marked =
            self.changes.iter().map(|one| (false, one)).chain(self.suspects.iter().map(|one| (true, one)));
        for (is_suspect, change) in marked {
            let Change { variant_key, runtime, machine, metric, verdict, test, .. } = change;
            let key = (
                is_suspect,
                variant_key,
                runtime,
                machine,
                metric,
                verdict,
                machine.is_none().then_some(test),
            );
            let number = *numbers.entry(key).or_insert_with(|| {
                groups.push((is_suspect, Vec::new()));
                groups.len() - 1
            });
            groups[number].1.push(change);
        }
        let others = groups.split_off(most.min(groups.len())).len();
        let lines = groups.iter().map(|(is_suspect, alike)| line(alike, *is_suspect));
        lines.chain((others > 0).then(|| format!("And {others} more."))).collect()
    }
}

/// Tells the first, which is the largest.
fn line(alike: &[&Change], is_suspect: bool) -> String {
    let Change { variant_key, runtime, machine, test, metric, verdict, reason, stamp_changes, .. } = alike[0];
    let mut line =
        format!("{}{verdict}: {variant_key} with {runtime}", if is_suspect { "suspect, " } else { "" });
    line[..1].make_ascii_uppercase();
    line.extend(machine.as_ref().map(|machine| format!(" on {machine}")));
    line += &match (metric, alike[0].before.zip(alike[0].after).zip(alike[0].change)) {
        (Measure::Score, Some(((before, after), change))) => {
            format!(", {} from {} to {} on {test}", points(change), percent(before), percent(after))
        }
        (Measure::Kl, Some(((before, after), _))) => {
            format!(", {metric} from {} to {} on {test}", nats(before), nats(after))
        }
        (_, Some(((before, after), change))) => {
            format!(
                ", {metric} {:+.1}% from {} to {} tok/s at {test}",
                change * 100.0,
                figure(before),
                figure(after)
            )
        }
        (_, None) => format!(", at {test}"),
    };
    line.extend((alike.len() > 1).then(|| format!(" and {}", count(alike.len() - 1, "other scenario"))));
    line.extend(reason.as_ref().map(|reason| format!(" ({reason})")));
    let moved = |Difference { what, values }: &Difference| match &values[..] {
        [before, after] => {
            let [before, after] = [before, after].map(|value| value.as_deref().unwrap_or("unknown"));
            format!("{what} from {before} to {after}")
        }
        _ => what.clone(),
    };
    match stamp_changes.iter().map(moved).collect::<Vec<_>>() {
        moves if moves.is_empty() => line + ". Nothing in the stamp changed.",
        moves => format!("{line}. Changed: {}.", moves.join("; ")),
    }
}
