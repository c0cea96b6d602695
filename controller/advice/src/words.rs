//! Figures and lists inside sentences.

pub(crate) use llmfleet_common::text::{figure, percent};

pub(crate) fn points(difference: f64) -> String {
    format!("{:.1} points", difference.abs() * 100.0)
}

/// Without the digits that the ledger does not keep.
pub(crate) fn tidy(value: f64) -> f64 {
    let scale = 10f64.powi(5 - value.abs().log10().floor().clamp(-12.0, 5.0) as i32);
    (value * scale).round() / scale
}

/// "a, b and c", or the first few and a count of the others.
pub(crate) fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    joined(names, "and")
}

fn joined(names: impl IntoIterator<Item = impl AsRef<str>>, last_word: &str) -> String {
    const MOST: usize = 5;
    let mut seen = std::collections::HashSet::new();
    let mut names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    names.retain(|name| seen.insert(name.clone()));
    if names.len() > MOST {
        let others = names.split_off(MOST - 1).len();
        names.push(format!("{others} more"));
    }
    match names.split_last() {
        Some((last, first)) if !first.is_empty() => format!("{} {last_word} {last}", first.join(", ")),
        _ => names.concat(),
    }
}

pub(crate) fn suggestion(nearest: &[String]) -> String {
    if nearest.is_empty() {
        return "none is known yet".into();
    }
    format!("did you mean {}?", joined(nearest.iter().map(|name| format!("`{name}`")), "or"))
}
