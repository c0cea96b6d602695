//! The names of variants, machines and results, as links.

use super::chart::Paint;
use super::table::Cell;
use crate::language::Translate;
use crate::page::Page;
use crate::source::place_of;
use llmfleet_analysis::ledger::{Entry, Visit};
use llmfleet_common::{Placement, RoundId, Route};
use maud::{Markup, html};

impl Page<'_> {
    pub(crate) fn variant(&self, key: &str) -> Cell {
        let name = self.shown(key);
        Cell::text(&name).showing(self.link(Route::to("model.html").with("variant", key), &name))
    }

    /// The task comes before its tool, since a narrow column shows only the start.
    pub(crate) fn task_name(&self, label: &str) -> String {
        let label = self.shown(label);
        label.split_once('/').map_or(label.to_string(), |(tool, task)| format!("{task} · {tool}"))
    }

    /// Of a profile or a machine. The owner knows a profile that has one machine by that one's name.
    pub(crate) fn place_name(&self, place: &str) -> String {
        match self.places.profile(place) {
            Some(profile) if self.is_live() && profile.names.len() == 1 => profile.names[0].to_owned(),
            Some(profile) if profile.id == place => place.to_owned(),
            _ => self.shown(self.t(place)).into_owned(),
        }
    }

    pub(crate) fn paint(&self, place: &str) -> Paint {
        Paint(self.places.number(place))
    }

    pub(crate) fn place(&self, place: &str) -> Cell {
        self.place_called(place, &self.place_name(place))
    }

    pub(crate) fn place_called(&self, place: &str, name: &str) -> Cell {
        let route =
            self.places.profile(place).map(|profile| Route::to("machine.html").with("machine", &profile.id));
        Cell::text(name).showing(html! {
            (self.paint(place).key()) @if let Some(route) = route { (self.link(route, name)) } @else { (name) }
        })
    }

    pub(crate) fn machine_name(&self, visit: &Visit) -> String {
        match (&visit.series.placement, &visit.machine) {
            (Placement::Machine(_), Some(machine)) => self.shown(&machine.name).into_owned(),
            _ => self.place_name(place_of(visit)),
        }
    }

    pub(crate) fn machine(&self, visit: &Visit) -> Cell {
        self.place_called(place_of(visit), &self.machine_name(visit))
    }

    pub(crate) fn result_link(&self, round: RoundId, text: &str) -> Markup {
        if self.links_results {
            self.link(Route::to("result.html").with("id", round), text)
        } else {
            html! { (text) }
        }
    }

    /// Its date, which leads to all that is known of it.
    pub(crate) fn result<Figures>(&self, entry: &Entry<Figures>) -> Cell {
        Cell::keyed(entry.at.as_second() as f64, self.result_link(entry.round, &self.day(entry.at)))
    }
}
