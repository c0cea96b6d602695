//! How far the judges of a task agree, and the ratings from their duels.

use super::{answers, quality};
use crate::boards::boards;
use crate::language::Translate;
use crate::page::Page;
use crate::parts::clipped;
use crate::parts::table::{Cell, Table};
use crate::source::Data;
use llmfleet_analysis::quality::{Audit, Ratings};
use maud::{Markup, html};

/// Each result's items are read from the journal.
const MOST_RESULTS: usize = 30;
const MOST_DISAGREEMENTS: usize = 5;

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let mut boards = boards(page, data);
    boards.retain(|board| board.rows.iter().any(|row| row.summary.judged.is_some()));
    let (choice, Some(board)) = quality::choose(page, &boards) else {
        return page.empty("No task has been judged yet.", "llmfleet sweep --suite general --judge KEY");
    };
    let rows = &board.rows[..board.rows.len().min(MOST_RESULTS)];
    let read: Vec<_> =
        rows.iter().filter_map(|row| Some((row.name(page), answers::scores(data, row)?))).collect();
    let named: Vec<_> = read.iter().map(|(name, scores)| (name.as_str(), scores)).collect();
    let (audit, ratings) =
        (Audit::of(&named), Ratings::of(read.iter().map(|(_, scores)| scores)).unwrap_or_default());
    let two_places = |value: Option<f64>| Some(Cell::written(value?, |value| format!("{value:.2}")));
    let share = |share: Option<f64>| Some(Cell::written(share? * 100.0, |share| format!("{share:.0}")));
    let judges = Table::new(page, "judges", &audit.judges)
        .text("Judge", |one| Some(Cell::text(page.shown(&one.judge))))
        .number("Mean mark", "1–5", |one| two_places(one.mean))
        .number("Bias", "points", |one| Some(Cell::written(one.bias?, |bias| format!("{bias:+.2}"))))
        .number("Marks", "1 / 2 / 3 / 4 / 5", |one| {
            Some(Cell::keyed(one.mean?, html! { (one.histogram.map(|n| n.to_string()).join(" / ")) }))
        })
        .number("Unreadable", "%", |one| share(one.unreadable))
        .number("Flips with the order", "%", |one| share(one.flips));
    let agreements = Table::new(page, "agreements", &audit.agreements)
        .text("Judges", |one| Some(Cell::text(page.shown(&one.judges.join(" · ")))))
        .number("Answers", "", |one| Some(Cell::count(one.n)))
        .number("κ", "", |one| two_places(one.kappa))
        .number("Quadratic κ", "", |one| two_places(one.quadratic_kappa))
        .number("Mean gap", "points", |one| two_places(Some(one.mean_gap)))
        .number("Within a point", "%", |one| share(Some(one.within_one)));
    let is_ranked = board.rows.iter().all(|row| row.summary.marks().is_empty());
    let players = Table::new(page, "ratings", &ratings.players)
        .text("Variant", |one| Some(Cell::text(page.shown(&one.name))))
        .number("Rank", "", |one| {
            one.place.filter(|_| is_ranked).map(|place| Cell::keyed(place.rank.into(), html! { (place) }))
        })
        .number("Rating", "95% interval", |one| {
            let range = one.ci95.map(|[low, high]| format!(" {low:.0}–{high:.0}")).unwrap_or_default();
            Some(Cell::keyed(one.rating, html! { (format!("{:.0}", one.rating)) small { (range) } }))
        })
        .number("Won", "", |one| Some(Cell::count(one.wins)))
        .number("Tied", "", |one| Some(Cell::count(one.ties)))
        .number("Lost", "", |one| Some(Cell::count(one.losses)));
    let alpha = audit.alpha.map(|alpha| {
        page.tf("Krippendorff's α is {0}: 1 is full agreement, and 0 is chance.", &[&format!("{alpha:.2}")])
    });
    let may_quote = read.iter().all(|(_, scores)| answers::may_quote(page, scores));
    let disagreements = html! { @for one in audit.disagreements.iter().take(MOST_DISAGREEMENTS).filter(|_| may_quote) {
        h3 { (one.result) " · " (one.id) }
        dl.facts { @for opinion in &one.opinions {
            dt { (page.shown(&opinion.judge)) }
            dd { strong { (opinion.mark) } " " (clipped(opinion.rationale.as_deref().unwrap_or_default(), 600)) }
        } }
    } };
    let apart = if ratings.is_connected {
        ""
    } else {
        page.t("Some of these never met, even through others, so their ratings cannot be compared.")
    };
    html! {
        (page.filters([choice]))
        @if rows.len() < board.rows.len() { p.muted { (page.tf("From the best {0} of {1} results.", &[&rows.len(), &board.rows.len()])) } }
        (page.card(&board.name, page.t("Bias is how far a judge marks above the panel. The leaderboard takes it out."), judges.show()))
        (page.card("Agreement", &alpha.unwrap_or_default(), agreements.show()))
        (page.card("Ratings from duels", apart, players.show()))
        (page.card("The widest disagreements", "", disagreements))
    }
}
