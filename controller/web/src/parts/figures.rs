//! Numbers, times, and how far a figure can be trusted.

use super::badge;
use super::table::Cell;
use crate::language::Translate;
use crate::page::Page;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use llmfleet_analysis::coverage::{Standing, Status};
use llmfleet_analysis::ledger::{Entry, Figure, TaskEntry};
use llmfleet_analysis::tasks::TaskSummary;
use llmfleet_common::text::plus_minus;
pub(crate) use llmfleet_common::text::{figure, percent};
use maud::{Markup, html};

pub(crate) fn interval([low, high]: [f64; 2]) -> String {
    format!("{:.1}–{:.1}", low * 100.0, high * 100.0)
}

/// A value with the ends of its error bar.
#[derive(Clone, Copy)]
pub(crate) struct Measure {
    pub value: f64,
    pub range: Option<[f64; 2]>,
}

impl Measure {
    pub(crate) fn exact(value: f64) -> Self {
        Self { value, range: None }
    }

    pub(crate) fn around(value: f64, sd: Option<f64>) -> Self {
        Self { value, range: sd.map(|sd| [(value - sd).max(0.0), value + sd]) }
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, range: self.range.map(|ends| ends.map(|end| end * factor)) }
    }

    pub(crate) fn top(self) -> f64 {
        self.range.map_or(self.value, |[_, high]| high)
    }

    /// As `12.3 ±4%`.
    pub(crate) fn cell(self, trust: Trust) -> Cell {
        let sd = self.range.and_then(|[_, top]| plus_minus(self.value, top - self.value));
        Cell::keyed(
            self.value,
            html! { (trust.styled(&figure(self.value))) @if let Some(sd) = sd { small { (sd) } } },
        )
    }

    /// As `61.0% 55.2–66.5`.
    pub(crate) fn share_cell(self, trust: Trust) -> Cell {
        let range = self.range.map(interval);
        Cell::keyed(
            self.value,
            html! { (trust.styled(&percent(self.value))) @if let Some(range) = range { " " small { (range) } } },
        )
    }
}

impl From<Figure> for Measure {
    fn from(figure: Figure) -> Self {
        Self::around(figure.median(), figure.sd())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Trust {
    pub is_predicted: bool,
    pub is_partial: bool,
    pub is_imported: bool,
    pub is_marked: bool,
}

impl Trust {
    pub(crate) fn of_status(status: Status) -> Self {
        Self {
            is_imported: status == Status::Imported,
            is_marked: status == Status::Marked,
            ..Self::default()
        }
    }

    pub(crate) fn of<Figures>(entry: &Entry<Figures>) -> Self {
        let imported = entry.visit.setup.foreign();
        Self {
            is_imported: imported.is_some(),
            is_partial: imported.is_some_and(|one| one.is_partial()),
            ..Self::of_status(entry.status())
        }
    }

    pub(crate) fn of_task(entry: &TaskEntry) -> Self {
        let (trust, Some(TaskSummary::Quality(summary))) = (Self::of(entry), &entry.figures) else {
            return Self::of(entry);
        };
        Self {
            is_partial: trust.is_partial || summary.is_partial(),
            is_marked: !summary.suspicions().is_empty(),
            ..trust
        }
    }

    /// Each is a class of the stylesheet too.
    pub(crate) fn words(self) -> impl Iterator<Item = &'static str> {
        let flags = [self.is_imported, self.is_partial, self.is_marked, self.is_predicted];
        ["imported", "partial", "marked", "predicted"]
            .into_iter()
            .zip(flags)
            .filter_map(|(word, is)| is.then_some(word))
    }

    pub(crate) fn class(self) -> String {
        self.words().collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn styled(self, text: &str) -> Markup {
        html! { @if self == Self::default() { (text) } @else { span.(self.class()) { (text) } } }
    }
}

impl Page<'_> {
    /// The public is not told the owner's time zone.
    fn written(&self, at: Timestamp, format: &str) -> String {
        let zone = if self.is_live() { TimeZone::system() } else { TimeZone::UTC };
        zone.to_datetime(at).strftime(format).to_string()
    }

    pub(crate) fn day(&self, at: Timestamp) -> String {
        self.written(at, "%F")
    }

    pub(crate) fn time(&self, at: Timestamp) -> String {
        self.written(at, if self.is_live() { "%F %H:%M" } else { "%F %H:%M UTC" })
    }

    pub(crate) fn badges(&self, trust: Trust) -> Markup {
        html! { @for word in trust.words() { (badge(word, self.t(word))) } }
    }

    /// Why a result is not clean. The cause of a failure may quote a server, so only the owner reads it.
    pub(crate) fn reason(&self, standing: &Standing) -> Option<String> {
        let reason = standing.reason.as_ref().filter(|_| self.is_live() || standing.status.has_figures());
        reason.map(|reason| self.shown(reason).into_owned())
    }

    /// Empty for a clean result.
    pub(crate) fn standing(&self, standing: &Standing, trust: Trust) -> Cell {
        let status = standing.status.to_string();
        let badges = match standing.status {
            Status::Failed => badge("bad", self.t(&status)),
            Status::Unsupported => badge("idle", self.t(&status)),
            // Another llmfleet measures as we do, so only this tells its results apart.
            _ if trust == Trust::default() && standing.reason.is_some() => {
                badge("imported", self.t("other fleet"))
            }
            _ if trust == Trust::default() => return Cell::default(),
            _ => self.badges(trust),
        };
        let reason = self.reason(standing).map(|reason| super::clipped(&reason, 160));
        Cell::text(&status).showing(html! { span title=[reason] { (badges) } })
    }
}
