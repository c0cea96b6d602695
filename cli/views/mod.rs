//! The controller's answers, laid out for reading.

pub(crate) mod advice;
pub(crate) mod answers;
pub(crate) mod coverage;
pub(crate) mod detail;
pub(crate) mod divergence;
mod imported;
pub(crate) mod load;
pub(crate) mod machines;
mod matrix;
mod pairs;
pub(crate) mod quality;
pub(crate) mod quality_coverage;
pub(crate) mod results;
pub(crate) mod tasks;

use crate::output::{local_time, rough_duration};
use llmfleet_analysis::status::{Recurring, SweepStatus};
use llmfleet_common::text::{figure, with_settings};

/// Such as "3/24 cells, 1 to repeat, about 12 min left".
pub(crate) fn sweep_progress(status: &SweepStatus) -> String {
    let due = status.tally.total() - status.tally.reused;
    let time_left = status
        .seconds_left
        .filter(|&seconds| seconds > 0)
        .map(|seconds| format!(", about {} left", rough_duration(seconds)));
    let repeats =
        if status.suspects > 0 { format!(", {} to repeat", status.suspects) } else { String::new() };
    format!("{}/{due} cells{repeats}{}", due - status.tally.left, time_left.unwrap_or_default())
}

pub(crate) fn recurrence(recurring: &Recurring) -> String {
    let Recurring { name, schedule, next } = recurring;
    let next = next
        .map_or("it has no further turn".into(), |next| format!("its next turn is at {}", local_time(next)));
    format!("{name} recurs at `{}` in {}; {next}.", schedule.cron, schedule.timezone)
}

/// The first few, each once, and a count of the others.
fn some_of<'a>(names: impl IntoIterator<Item = &'a str>, most: usize) -> String {
    let mut seen = std::collections::HashSet::new();
    let names: Vec<&str> = names.into_iter().filter(|name| seen.insert(*name)).collect();
    match names.split_at_checked(most) {
        Some((first, others)) if others.len() > 1 => {
            format!("{} and {} more", first.join(", "), others.len())
        }
        _ => names.join(", "),
    }
}

/// Keeps the order in which keys first appear.
pub(crate) fn grouped<Item, Key: Eq + std::hash::Hash + Clone>(
    items: impl IntoIterator<Item = Item>,
    key_of: impl Fn(&Item) -> Key,
) -> Vec<(Key, Vec<Item>)> {
    let (mut groups, mut numbers) = (Vec::<(Key, Vec<Item>)>::new(), std::collections::HashMap::new());
    for item in items {
        let number = *numbers.entry(key_of(&item)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[number].1.push(item);
    }
    groups
}
