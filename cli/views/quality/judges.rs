//! The judges of a suite: their agreement and bias, the widest disagreements, and the ratings from duels.

use super::parts::print_grid;
use super::rows::{judged_row, merged};
use super::{Board, print_table, show_judged, show_notes, whole_percent};
use crate::output::{self, Column};
use anyhow::Result;
use llmfleet_analysis::quality::{Audit, JudgeReport, Ratings};
use llmfleet_common::{RoundId, Scores};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

const FIRST_DISAGREEMENTS: usize = 5;

pub(crate) struct Report<'a> {
    board: Board<'a>,
    audit: Audit,
    ratings: Option<Ratings>,
}

impl<'a> Report<'a> {
    pub(crate) fn new(board: Board<'a>, evidence: &HashMap<RoundId, Scores>) -> Self {
        let named =
            board.entries.iter().filter_map(|one| Some((&*one.name, evidence.get(&one.result.round.id)?)));
        let named: Vec<_> = named.collect();
        let (audit, mut ratings) = (Audit::of(&named), Ratings::of(named.iter().map(|(_, scores)| *scores)));
        if board.entries.iter().any(|entry| !entry.marks().is_empty()) {
            ratings.iter_mut().flat_map(|all| &mut all.players).for_each(|player| player.place = None);
        }
        Self { board, audit, ratings }
    }

    pub(crate) fn json(&self) -> Value {
        let Self { board, audit, ratings } = self;
        let results = board.entries.iter().map(|entry| {
            let name = json!({"variant_key": entry.result.round.cell.variant_key, "name": entry.name});
            merged(name, judged_row(entry.levelled.as_ref()))
        });
        let head = json!({
            "suite": super::task(board.entries[0].result),
            "label": board.label,
            "one_scale": board.is_linked,
            "results": results.collect::<Vec<_>>(),
            "ratings": ratings,
        });
        merged(head, json!(audit))
    }

    pub(crate) fn show(&self, detail: bool) -> Result<()> {
        let Self { board, audit, ratings } = self;
        output::paragraph(&board.label)?;
        show_judged(board)?;
        ratings.iter().try_for_each(show_ratings)?;
        show_judges(audit, detail)?;
        show_agreement(audit)?;
        let shown = audit.disagreements.iter().take(if detail { usize::MAX } else { FIRST_DISAGREEMENTS });
        for one in shown {
            output::paragraph(&format!("The judges are {} apart on {} of {}:", one.gap, one.id, one.result))?;
            for opinion in &one.opinions {
                let reason = opinion.rationale.as_deref().unwrap_or_default();
                output::note("-", &format!("{} gave {}. {reason}", opinion.judge, opinion.mark))?;
            }
            output::print("")?;
        }
        show_notes(board)
    }
}

fn show_ratings(ratings: &Ratings) -> Result<()> {
    print_table(
        &ratings.players,
        &[
            (Column::number("rank"), &|one| one.place.map(|place| place.to_string())),
            (Column::text("in duels"), &|one| Some(one.name.clone())),
            (Column::number("rating"), &|one| Some(format!("{:.0}", one.rating))),
            (Column::number("95% interval"), &|one| {
                Some(one.ci95.map_or("too few items".into(), |[low, high]| format!("{low:.0}-{high:.0}")))
            }),
            (Column::number("won"), &|one| Some(one.wins.to_string())),
            (Column::number("tied"), &|one| Some(one.ties.to_string())),
            (Column::number("lost"), &|one| Some(one.losses.to_string())),
        ],
    )?;
    if ratings.is_connected {
        return Ok(());
    }
    output::note(
        "note:",
        "some of these never met, even through others; sweep them together to compare them.\n",
    )
}

fn show_judges(audit: &Audit, detail: bool) -> Result<()> {
    print_table(
        &audit.judges,
        &[
            (Column::text("judge"), &|one| Some(one.judge.clone())),
            (Column::number("mean\nmark"), &|one| Some(format!("{:.2}", one.mean?))),
            (Column::number("bias"), &|one| Some(format!("{:+.2}", one.bias?))),
            (Column::number("marks of\n1/2/3/4/5"), &|one| {
                one.mean.map(|_| one.histogram.map(|n| n.to_string()).join("/"))
            }),
            (Column::number("unread-\nable"), &|one| one.unreadable.map(whole_percent)),
            (Column::number("flips with\nthe order"), &|one| one.flips.map(whole_percent)),
        ],
    )?;
    let by_judge = |title: &str, means: fn(&JudgeReport) -> &BTreeMap<String, f64>| {
        let cells =
            |one| means(one).iter().map(|(name, mean)| (name.clone(), format!("{mean:.2}"))).collect();
        print_grid(title, audit.judges.iter().map(|one| (one.judge.clone(), cells(one))).collect())
    };
    if detail {
        by_judge("variant", |one| &one.by_result)?;
        by_judge("category", |one| &one.by_category)?;
        by_judge("difficulty", |one| &one.by_difficulty)?;
    }
    Ok(())
}

fn show_agreement(audit: &Audit) -> Result<()> {
    let coefficient = |value: Option<f64>| Some(value.map_or("-".into(), |value| format!("{value:.2}")));
    print_table(
        &audit.agreements,
        &[
            (Column::text("agreement"), &|one| Some(one.judges.join(" and "))),
            (Column::number("n"), &|one| Some(one.n.to_string())),
            (Column::number("κ"), &|one| coefficient(one.kappa)),
            (Column::number("quadratic κ"), &|one| coefficient(one.quadratic_kappa)),
            (Column::number("mean gap"), &|one| coefficient(Some(one.mean_gap))),
            (Column::number("within 1").optional(), &|one| Some(whole_percent(one.within_one))),
        ],
    )?;
    let bias = "Bias is how far a judge marks above the panel's average, and is taken out of the figures.";
    let sentences = [
        audit.judges.iter().any(|judge| judge.bias.is_some()).then(|| bias.to_owned()),
        audit.alpha.map(|alpha| {
            format!("Krippendorff's α over all judges is {alpha:.2}: 1 is full agreement, 0 chance.")
        }),
        audit
            .g_eval_divergence
            .map(|gap| format!("Rubric and G-Eval are {:.0} points of 100 apart on average.", 100.0 * gap)),
    ];
    let sentences: Vec<_> = sentences.into_iter().flatten().collect();
    if sentences.is_empty() { Ok(()) } else { output::paragraph(&format!("{}\n", sentences.join(" "))) }
}
