//! A comparison in sentences.

use super::{Bytes, Group, Quality, Side};
use crate::differences::{MACHINE, RUNTIME, WEIGHTS};
use crate::scorebook::half_width;
use crate::speed::{Ratio, Verdict};
use crate::words::{figure, list, points};
use llmfleet_analysis::coverage::Status;
use llmfleet_common::{CompareBy, PromptKind};

const MOST_TRADES: usize = 3;
/// Within this factor of each other, the ratio of two bandwidths accounts for the ratio of two speeds.
const EXPLAINS: f64 = 1.2;

pub(super) fn of(groups: &[Group], by: CompareBy) -> String {
    let group = &groups[0];
    let (leader, base) = (&group.sides[0], group.baseline());
    let opening = format!("{}, after a {}-token prompt", group.title, group.n_prompt);
    let Some(second) = group.sides.get(1) else {
        let only = if by == CompareBy::Machine { "machine" } else { "side" };
        return format!(
            "{opening}: {} is the only {only}, at {} tok/s.",
            leader.label,
            figure(leader.speed.tg_tps)
        );
    };
    let mut sentences = match by {
        CompareBy::Speculation => vec![speculation(groups)],
        CompareBy::Quant => {
            let others = group.sides.iter().filter(|side| !side.is_baseline).take(MOST_TRADES);
            let trades: Vec<_> =
                others.map(|side| against(side, base, side.tg_ratio) + &quality(side, "and")).collect();
            vec![format!("{opening}: {}.", trades.join(". "))]
        }
        _ if leader.is_baseline => {
            let race = against(leader, second, second.tg_ratio.map(Ratio::inverse));
            vec![format!("{opening}: {race}{}.", quality(second, &format!("while {}", second.label)))]
        }
        _ => {
            vec![format!("{opening}: {}{}.", against(leader, base, leader.tg_ratio), quality(leader, "and"))]
        }
    };
    if by == CompareBy::Machine {
        sentences.push(bytes(group));
        sentences.extend(why(group, leader, if leader.is_baseline { second } else { base }));
    }
    if leader.rank.is_none() {
        sentences.push("No side is clean, so none is ranked.".into());
    }
    sentences.join(" ")
}

fn against(side: &Side, other: &Side, ratio: Option<Ratio>) -> String {
    let (name, other_name) = (named(side), named(other));
    let speeds = format!("{} against {} tok/s", figure(side.speed.tg_tps), figure(other.speed.tg_tps));
    match ratio {
        None => format!(
            "{name} and {other_name} were measured by different methods, so their speeds do not compare"
        ),
        Some(ratio) => match ratio.verdict {
            Verdict::WithinNoise => format!("{name} decodes within noise of {other_name}, {speeds}"),
            Verdict::Inconclusive => {
                let [own, theirs] = [side, other].map(|one| figure(one.speed.tg_tps));
                format!(
                    "{name} decodes {own} tok/s against {theirs} for {other_name}, on runs too few or too disturbed for a verdict"
                )
            }
            _ => format!("{name} decodes {ratio} as fast as {other_name}, {speeds}"),
        },
    }
}

fn named(side: &Side) -> String {
    match side.speed.status {
        Status::Measured => side.label.clone(),
        status => format!("{} ({status})", side.label),
    }
}

/// Goes on from a clause about the side, with its largest gap that is not noise, or else the one
/// on the most items. A diagnostic speaks only where no other task compares.
fn quality(side: &Side, link: &str) -> String {
    let gaps = || side.quality.iter().filter_map(|quality| Some((quality, quality.gap?)));
    let is_clear = |verdict| matches!(verdict, Verdict::Better | Verdict::Worse);
    let weight = |quality: &Quality, gap: &crate::Gap| {
        let (is_clear, size) = (is_clear(gap.verdict), gap.difference.abs());
        let margin = gap.ci95.map(half_width).filter(|&margin| margin > 0.0 && !is_clear);
        let items = gap.paired_items.or(quality.n).filter(|_| !is_clear);
        let strength = (size / margin.unwrap_or(1.0)).to_bits();
        (!quality.is_diagnostic, is_clear, gap.ci95.is_some(), items, !quality.is_limited, strength)
    };
    let Some((quality, gap)) = gaps().max_by_key(|(quality, gap)| weight(quality, gap)) else {
        return String::new();
    };
    let items = gap.paired_items.map(|items| format!(" over {items} paired items")).unwrap_or_default();
    let partly =
        if quality.status == Status::Measured { String::new() } else { format!(" ({})", quality.status) };
    let kind = if quality.is_diagnostic { "the diagnostic " } else { "" };
    let (size, suite) = (points(gap.difference), format!("{kind}{}", quality.suite));
    match gap.verdict {
        Verdict::Worse => format!(", {link} loses {size} on {suite}{partly}{items}"),
        Verdict::Better => format!(", {link} gains {size} on {suite}{partly}{items}"),
        Verdict::WithinNoise => {
            format!(", {link} scores within noise on {suite}{partly}, {size} apart{items}")
        }
        _ => format!(", {link} scores {size} apart on {suite}{partly}, with no interval"),
    }
}

fn bytes(group: &Group) -> String {
    match (group.bytes, &group.sides[0].speed.sha256) {
        (Bytes::Same, Some(hash)) => format!("All ran the same bytes, SHA-256 {}.", hash.short()),
        (Bytes::Unproven, _) => "A side has no hash, so the bytes are not proven the same.".into(),
        _ => "These are different bytes, so quality may differ too.".into(),
    }
}

/// A gap is put down to the hardware only where the software is the same.
fn why(group: &Group, side: &Side, other: &Side) -> Option<String> {
    let position = |side: &Side| group.sides.iter().position(|one| one.label == side.label);
    let (one, two) = position(side).zip(position(other))?;
    let software = [WEIGHTS, RUNTIME, "method", "runtime build", "settings", "context"];
    let differing = group.differences.iter().filter(|all| all.values[one] != all.values[two]);
    let differing: Vec<_> =
        differing.map(|all| all.what.as_str()).filter(|what| software.contains(what)).collect();
    let hindered = [other, side].into_iter().find_map(|side| {
        let reason = side.why.iter().find(|reason| !reason.contains("memory bandwidth"))?;
        Some(format!("On {}: {reason}.", side.label))
    });
    let bandwidth = side.speed.bandwidth_gbps.zip(other.speed.bandwidth_gbps).map(|(own, theirs)| {
        let unexplained = (side.speed.tg_tps / other.speed.tg_tps) / (own / theirs);
        let explains = unexplained.ln().abs() <= EXPLAINS.ln();
        let verdict =
            if explains { "which is about what the speeds show" } else { "which does not explain it" };
        format!("{} has {}× the memory bandwidth, {verdict}.", side.label, figure(own / theirs))
    });
    let caution = (!differing.is_empty())
        .then(|| format!("The gap is not the hardware's alone: they differ in {}.", list(&differing)));
    let sentences: Vec<_> = hindered.or(bandwidth).into_iter().chain(caution).collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// The first pair's speed-up over its kinds of prompt, or an imported one's over its lengths.
fn speculation(groups: &[Group]) -> String {
    let first = groups[0].sides.iter().find(|side| !side.is_baseline).unwrap_or(&groups[0].sides[0]);
    let is_same = |side: &&Side| {
        (&side.label, &side.speed.variant_key, &side.speed.machine)
            == (&first.label, &first.speed.variant_key, &first.speed.machine)
    };
    let ratio = |group: &Group| {
        let mut kinds = PromptKind::ALL.into_iter().map(|kind| kind.to_string());
        let kind = kinds.find(|kind| group.title.ends_with(&format!(", {kind}")));
        let kind = kind.unwrap_or_else(|| format!("a {}-token prompt", group.n_prompt));
        Some((kind, group.sides.iter().find(is_same)?.tg_ratio?))
    };
    let ratios: Vec<_> = groups.iter().filter_map(ratio).collect();
    let subject = format!("With {}, {} on {}", named(first), first.speed.variant_key, first.speed.machine);
    let Some(mean) = llmfleet_analysis::statistics::mean(ratios.iter().map(|(_, one)| one.ratio.ln())) else {
        return format!("{subject} has no plain half that was measured alike.");
    };
    let kinds =
        ratios.iter().map(|(kind, one)| format!("{}× on {kind} ({})", figure(one.ratio), one.verdict));
    format!("{subject} decodes {}× as fast as without: {}.", figure(mean.exp()), list(kinds))
}

pub(super) fn notes(groups: &[Group]) -> Vec<String> {
    let sides = || groups.iter().flat_map(|group| &group.sides);
    let mut notes = Vec::new();
    if sides().any(|side| side.speed.runs == 1) {
        notes.push("A single run has no interval; measure at least three with --runs.".into());
    }
    let sampled = sides().flat_map(|side| &side.quality).filter(|one| one.is_limited && one.gap.is_none());
    let is_also_whole = |sample: &&Quality| {
        sides().flat_map(|side| &side.quality).any(|one| one.suite == sample.suite && !one.is_limited)
    };
    let sampled = list(sampled.filter(is_also_whole).map(|one| &one.suite));
    if !sampled.is_empty() {
        notes.push(format!(
            "A side ran only a part of {sampled}, which compares with a whole run only on paired items."
        ));
    }
    let undecided =
        sides().flat_map(|side| &side.quality).filter_map(|quality| Some((quality, quality.gap?)));
    let undecided = undecided.filter(|(_, gap)| gap.verdict == Verdict::WithinNoise);
    let short = undecided.filter_map(|(quality, gap)| {
        Some((gap.items_needed.filter(|&n| Some(n) > gap.paired_items.map(u64::from))?, quality, gap))
    });
    if let Some((needed, quality, gap)) = short.min_by_key(|(needed, ..)| *needed) {
        let (size, suite) = (points(gap.difference), &quality.suite);
        notes.push(format!(
            "Within noise is not equal: it takes about {needed} items to show a gap of {size} on {suite}."
        ));
    }
    let is_apart =
        |group: &&Group| group.sides.iter().any(|side| side.speed.machine != group.sides[0].speed.machine);
    if groups.iter().filter(is_apart).any(|group| {
        group.differences.iter().any(|one| one.what == MACHINE)
            && group.sides.iter().all(|side| side.label != side.speed.machine)
    }) {
        notes.push("The sides ran in different places, so the gap is not the models' alone.".into());
    }
    notes
}
