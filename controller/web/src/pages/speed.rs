//! Speed: the results at one test, and how they go with the prompt, the memory and the bandwidth.

use super::FIRST_SWEEP;
use crate::language::Translate;
use crate::page::Page;
use crate::parts::Choice;
use crate::parts::chart::{COLOURS, Chart, Paint, Point, Scale, Trace, some_of, thinned, traces};
use crate::parts::figures::{Measure, Trust};
use crate::parts::table::{Cell, Table};
use crate::source::{Data, place_of, tests_of};
use llmfleet_advice::peak_gb;
use llmfleet_analysis::ledger::SpeedEntry;
use llmfleet_common::Test;
use maud::{Markup, html};
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Metric {
    Decode,
    Prefill,
    FirstToken,
}

impl Metric {
    const ALL: [Self; 3] = [Self::Decode, Self::Prefill, Self::FirstToken];

    pub(super) fn of(self, entry: &SpeedEntry) -> Option<Measure> {
        let figures = &entry.figures;
        [figures.tg_tps, figures.pp_tps, figures.ttft_ms][self as usize].map(Measure::from)
    }

    /// Its name in a URL, its title and its unit.
    fn words(self, page: &Page) -> [&'static str; 3] {
        match self {
            Self::Decode => ["decode", page.t("Decode"), "tok/s"],
            Self::Prefill => ["prefill", page.t("Prefill"), "tok/s"],
            Self::FirstToken => ["ttft", page.t("First token"), "ms"],
        }
    }

    pub(super) fn axis(self, page: &Page) -> String {
        let [_, title, unit] = self.words(page);
        format!("{title} ({unit})")
    }

    pub(super) fn choose<'a>(page: &Page) -> (Choice<'a>, Self) {
        let options = Self::ALL.map(|metric| metric.words(page)).map(|[name, title, _]| (name, title));
        let (choice, picked) = page.choice("Figure", "figure", options);
        (choice, Self::ALL[picked])
    }
}

/// The results at one test, the most trusted first, and the fastest of those first.
pub(super) struct Lineup<'a> {
    pub all: Vec<&'a SpeedEntry>,
    pub test: Test,
    pub rows: Vec<&'a SpeedEntry>,
    metric: Metric,
}

impl<'a> Lineup<'a> {
    pub(super) fn of(page: &Page, data: &Data<'a>, metric: Metric) -> Option<(Choice<'static>, Self)> {
        let all = data.speeds();
        let tests = tests_of(&all);
        let (choice, picked) = page.choice("Test", "test", tests.iter().map(|test| (test, test)));
        let test = *tests.get(picked)?;
        let mut rows: Vec<_> = all.iter().copied().filter(|entry| entry.test() == test).collect();
        rows.sort_by_cached_key(|entry| {
            let bits = metric.of(entry).map(|measure| measure.value.to_bits());
            let merit = bits.map(|bits| if metric == Metric::FirstToken { bits } else { u64::MAX - bits });
            (merit.is_none(), Trust::of(entry), merit)
        });
        Some((choice, Self { all, test, rows, metric }))
    }

    pub(super) fn table(&self, page: &Page) -> Markup {
        let most =
            self.rows.iter().filter_map(|entry| self.metric.of(entry)).map(Measure::top).fold(0.0, f64::max);
        let variant = |entry: &&SpeedEntry| Some(page.variant(&entry.visit.series.variant_key));
        let machine = |entry: &&SpeedEntry| Some(page.machine(&entry.visit));
        let (table, is_one_variant) =
            (Table::new(page, "speeds", &self.rows), page.asked("variant").is_some());
        let mut table =
            if is_one_variant { table.text("Machine", machine) } else { table.text("Variant", variant) };
        // The main figure is second, where a phone shows it.
        for metric in
            [self.metric].into_iter().chain(Metric::ALL.into_iter().filter(|&other| other != self.metric))
        {
            let [_, title, unit] = metric.words(page);
            table = table.number(title, unit, move |entry| Some(metric.of(entry)?.cell(Trust::of(entry))));
            if metric == self.metric {
                table = table
                    .bars(move |entry| {
                        Some(page.paint(place_of(&entry.visit)).bar(
                            metric.of(entry)?,
                            most,
                            Trust::of(entry),
                        ))
                    })
                    .text("Machine", move |entry| machine(entry).filter(|_| !is_one_variant))
                    .text("Runtime", |entry| Some(Cell::text(page.shown(&entry.visit.series.serving()))));
            }
        }
        let table = table
            .number("Memory", "GB", |entry| peak_gb(entry).map(Cell::figure))
            .number("MBU", "%", |entry| {
                Some(Cell::written(entry.figures.mbu()? * 100.0, |share| format!("{share:.0}")))
            })
            .number("Energy", "tok/J", |entry| entry.figures.tokens_per_joule().map(Cell::figure))
            .text("Note", |entry| Some(page.standing(&entry.remarks.standing, Trust::of(entry))))
            .number("Result", "", |entry| Some(page.result(entry)));
        let scenario = self.test.scenario().unwrap_or_default();
        let title =
            page.tf("After a prompt of {0} tokens, generating {1}", &[&scenario.n_prompt, &scenario.n_gen]);
        let hint = page.t("Medians ± the standard deviation of the runs. Clean results come first.");
        page.card(&title, hint, table.show())
    }

    /// A trace for each of the leading rows. Its colour is its machine's unless they share one.
    pub(super) fn traces(
        &self,
        page: &Page,
        points: impl Fn(&'a SpeedEntry) -> Vec<Point>,
    ) -> (Vec<Trace>, Markup) {
        let rows: Vec<_> = self.rows.iter().filter(|entry| self.metric.of(entry).is_some()).collect();
        let leading = &rows[..rows.len().min(COLOURS)];
        let parts = |entry: &SpeedEntry| {
            let series = &entry.visit.series;
            [
                page.shown(&series.variant_key).into_owned(),
                page.machine_name(&entry.visit),
                page.shown(&series.serving()).into_owned(),
            ]
        };
        let differs = [0, 1, 2].map(|part| {
            leading.iter().map(|entry| parts(entry)[part].clone()).collect::<BTreeSet<_>>().len() > 1
        });
        let trace = |(number, entry): (usize, &&&'a SpeedEntry)| {
            let told = parts(entry)
                .into_iter()
                .enumerate()
                .filter(|&(part, _)| differs[part] || (part == 0 && !differs[1]));
            let place = place_of(&entry.visit);
            let earlier = leading[..number].iter().filter(|other| place_of(&other.visit) == place).count();
            let paint = if differs[1] {
                page.paint(place).reshaped(earlier)
            } else {
                Paint(Some(number)).reshaped(number)
            };
            Trace {
                name: told.map(|(_, text)| text).collect::<Vec<_>>().join(" · "),
                paint,
                points: points(entry),
            }
        };
        (leading.iter().enumerate().map(trace).collect(), some_of(page, leading.len(), rows.len()))
    }

    pub(super) fn against_prompt(&self, page: &Page) -> Markup {
        let generated =
            |test: Test| if let Test::Speed(scenario) = test { Some(scenario.n_gen) } else { None };
        let (traces, note) = self.traces(page, |own| {
            let alike = self.all.iter().filter(|entry| {
                std::sync::Arc::ptr_eq(&entry.visit.series, &own.visit.series)
                    && entry.visit.setup.lineage == own.visit.setup.lineage
                    && generated(entry.test()) == generated(self.test)
            });
            let point = |entry: &&SpeedEntry| {
                let tokens = Some(entry.test().scenario()?.n_prompt).filter(|&tokens| tokens > 0)?;
                Some(Point {
                    x: Measure::exact(tokens.into()),
                    y: self.metric.of(entry)?,
                    trust: Trust::of(entry),
                    label: entry.test().to_string(),
                })
            };
            alike.filter_map(point).collect()
        });
        if traces.iter().all(|trace| trace.points.len() < 2) {
            return Markup::default();
        }
        let (x, y) = ((page.t("Prompt (tokens)"), Scale::Steps), &self.metric.axis(page));
        let chart = Chart { x, y, traces, is_joined: true, diagonal: None }.show(page);
        let is_flat =
            |entry: &&SpeedEntry| entry.visit.setup.foreign().is_some_and(|one| !one.has_true_decode());
        let hint = match self.metric == Metric::Decode && self.rows.iter().take(COLOURS).any(is_flat) {
            true => page.t(
                "Some imported results did not time decoding alone, after the prompt. Their pages say how.",
            ),
            false => "",
        };
        page.card("Against prompt length", hint, html! { (chart) (note) })
    }

    fn scatter(
        &self,
        page: &Page,
        metric: Metric,
        x: &str,
        across: fn(&SpeedEntry) -> Option<f64>,
        diagonal: Option<&str>,
    ) -> Markup {
        let known = self.rows.iter().filter_map(|&entry| Some((entry, across(entry)?, metric.of(entry)?)));
        let (rows, note) = thinned(page, known.collect());
        let places: BTreeSet<_> = rows.iter().map(|(entry, ..)| place_of(&entry.visit)).collect();
        let names_each = places.len() == 1 && rows.len() <= COLOURS;
        let traces = traces(rows.into_iter().enumerate().map(|(number, (entry, x, y))| {
            let (place, series) = (place_of(&entry.visit), &entry.visit.series);
            let name = format!("{} · {}", page.shown(&series.variant_key), page.shown(&series.serving()));
            let point = |label| Point { x: Measure::exact(x), y, trust: Trust::of(entry), label };
            match names_each {
                true => (name, Paint(Some(number)).reshaped(number), point(String::new())),
                false => (page.place_name(place), page.paint(place), point(name)),
            }
        }));
        let chart =
            Chart { x: (x, Scale::Amount), y: &metric.axis(page), traces, is_joined: false, diagonal }
                .show(page);
        html! { (chart) (note) }
    }

    pub(super) fn against_limits(&self, page: &Page) -> Markup {
        let limit = |entry: &SpeedEntry| Some(entry.figures.tg_tps?.median() / entry.figures.mbu()?);
        html! {
            (page.card("Against memory", "", self.scatter(page, self.metric, page.t("Peak memory (GB)"), peak_gb, None)))
            (page.card(
                "Against the bandwidth limit",
                page.t("A token reads the active weights once, which sets the limit."),
                self.scatter(page, Metric::Decode, page.t("Limit (tok/s)"), limit, Some(page.t("the limit"))),
            ))
        }
    }
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Markup {
    let narrowing = page.narrowing(data, &["model", "variant", "machine", "runtime"]);
    let (figure, metric) = Metric::choose(page);
    let Some((test, lineup)) = Lineup::of(page, &data.filtered(page), metric) else {
        return html! { (page.filters(narrowing)) (page.empty("No speed result matches.", FIRST_SWEEP)) };
    };
    html! {
        (page.filters(narrowing.into_iter().chain([test, figure])))
        (lineup.table(page))
        div.grid { (lineup.against_prompt(page)) (lineup.against_limits(page)) }
        (page.downloads("speed"))
    }
}
