//! One task's scores against speed, price and launch date.

use super::speed::{Lineup, Metric};
use crate::boards::{Board, Row};
use crate::language::Translate;
use crate::page::Page;
use crate::parts::chart::{COLOURS, Chart, Paint, Point, Scale, thinned, traces};
use crate::parts::figures::{Measure, Trust};
use crate::source::{Data, place_of};
use jiff::tz::TimeZone;
use maud::{Markup, html};
use std::collections::HashMap;

type Dot = (String, Paint, Point);

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>, board: &Board) -> Markup {
    let chart = |title: &str, hint: &str, x: (&str, Scale), dot: &dyn Fn(&Row) -> Option<Dot>| {
        let (mut dots, note): (Vec<Dot>, _) = thinned(page, board.rows.iter().filter_map(dot).collect());
        // A few dots that have no machine's colour are named in the legend.
        if dots.len() <= COLOURS && dots.iter().all(|(_, paint, _)| *paint == Paint(None)) {
            for (number, (name, paint, point)) in dots.iter_mut().enumerate() {
                (*name, *paint) = (std::mem::take(&mut point.label), Paint(Some(number)).reshaped(number));
            }
        }
        let chart =
            Chart { x, y: page.t("Score (%)"), traces: traces(dots), is_joined: false, diagonal: None };
        page.card(title, hint, html! { (chart.show(page)) (note) })
    };
    let point =
        |row: &Row, x| Some(Point { x, y: row.score?.times(100.0), trust: row.trust, label: row.name(page) });
    let plain = |row: &Row, x: f64| Some((board.name.clone(), Paint(None), point(row, Measure::exact(x))?));

    let lineup = Lineup::of(page, data, Metric::Decode).map(|(_, lineup)| lineup);
    let rows = lineup.iter().flat_map(|lineup| lineup.rows.iter().rev());
    // A speculative pair's halves answer other prompts.
    let rows = rows.filter(|entry| entry.visit.series.settings.prompts.is_none());
    let fastest: HashMap<_, _> = rows.map(|entry| (&*entry.visit.series.variant_key, *entry)).collect();
    let by_speed = |row: &Row| {
        let entry = fastest.get(row.key())?;
        let (place, point) = (place_of(&entry.visit), point(row, Metric::Decode.of(entry)?)?);
        Some((
            page.place_name(place),
            page.paint(place),
            Point { trust: row.trust.max(Trust::of(entry)), ..point },
        ))
    };
    let test = lineup.as_ref().map(|lineup| lineup.test.to_string()).unwrap_or_default();
    let by_price = |row: &Row| plain(row, row.entry.visit.setup.price?.output);
    let by_launch = |row: &Row| {
        let day = row.entry.visit.setup.model.about.launch_date?;
        plain(row, TimeZone::UTC.to_timestamp(day.into()).ok()?.as_second() as f64)
    };
    html! {
        (chart(page.t("Against speed"), &page.tf("Each variant where it is fastest, at {0}.", &[&test]), (&Metric::Decode.axis(page), Scale::Amount), &by_speed))
        (chart(page.t("Against price"), "", (page.t("Output ($ a million tokens)"), Scale::Amount), &by_price))
        (chart(page.t("By launch date"), "", (page.t("Date"), Scale::Time), &by_launch))
    }
}
