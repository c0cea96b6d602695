//! What pages are made of.

pub(crate) mod chart;
pub(crate) mod figures;
mod filters;
mod names;
pub(crate) mod table;

pub(crate) use filters::Choice;

use crate::language::Translate;
use crate::page::Page;
use llmfleet_common::Route;
use maud::{Markup, Render, html};

/// A list of names and values, without those that are unknown.
pub(crate) struct Facts<'a>(&'a Page<'a>, Vec<(String, Markup)>);

impl Facts<'_> {
    pub(crate) fn fact(mut self, name: &str, value: Option<impl Render>) -> Self {
        let value = value.map(|value| value.render()).filter(|value| !value.0.is_empty());
        self.1.extend(value.map(|value| (self.0.t(name).to_owned(), value)));
        self
    }

    /// For a text that comes from the store.
    pub(crate) fn stored(self, name: &str, text: Option<impl ToString>) -> Self {
        let text = text.map(|text| self.0.shown(&text.to_string()).into_owned());
        self.fact(name, text)
    }

    pub(crate) fn list(self) -> Markup {
        html! { @if !self.1.is_empty() { dl.facts { @for (name, value) in &self.1 { dt { (name) } dd { (value) } } } } }
    }

    pub(crate) fn tiles(self) -> Markup {
        html! { @if !self.1.is_empty() { dl.stats { @for (name, value) in &self.1 { div { dt { (name) } dd { (value) } } } } } }
    }
}

impl Page<'_> {
    pub(crate) fn facts(&self) -> Facts<'_> {
        Facts(self, Vec::new())
    }

    /// One with nothing in it is left out.
    pub(crate) fn card(&self, title: &str, hint: &str, body: Markup) -> Markup {
        html! { @if !body.0.is_empty() {
            section.card { h2 { (self.t(title)) } @if !hint.is_empty() { p.muted { (self.t(hint)) } } (body) }
        } }
    }

    /// Says which command fills the page.
    pub(crate) fn empty(&self, what: &str, command: &str) -> Markup {
        self.is_empty.set(true);
        html! { section.card.empty {
            p.lead { (self.t(what)) }
            p.muted { (self.t("This command fills the page:")) }
            pre { (command) }
        } }
    }

    /// The pages of one section. They keep the filters that they share.
    pub(crate) fn tabs(&self, tabs: &[(&str, &str)]) -> Markup {
        let route = |name: &str| {
            let shared = ["model", "variant", "machine"].into_iter().filter(|_| self.is_live());
            shared
                .filter_map(|key| Some((key, self.asked(key)?)))
                .fold(Route::to(name), |route, (key, value)| route.with(key, value))
        };
        html! { @if !self.is_report() { nav.tabs aria-label=(self.t("Views")) {
            @for &(name, title) in tabs {
                a href=[self.href(route(name))] aria-current=[(name == self.request.route.name).then_some("page")] { (title) }
            }
        } } }
    }

    /// The dashboard's files follow the page's filters, and the site's hold all that it publishes.
    pub(crate) fn downloads(&self, stem: &str) -> Markup {
        let query = if self.is_live() { self.request.route.query.clone() } else { Default::default() };
        let file = |ending: &str| self.href(Route { name: format!("{stem}.{ending}"), query: query.clone() });
        html! { @if !self.is_report() { p.muted {
            (self.t("Download:")) " " a download href=[file("csv")] { "CSV" } " · " a download href=[file("json")] { "JSON" }
        } } }
    }

    /// What `llmfleet-advice` adds to an answer. Its commands name machines, so the public gets none.
    pub(crate) fn advice(&self, notes: &[String], missing: &[llmfleet_advice::Missing]) -> Markup {
        html! { @if self.is_live() && !(notes.is_empty() && missing.is_empty()) { ul.notes.muted lang="en" {
            @for note in notes { li { (prose(note)) } }
            @for one in missing { li { (prose(&one.what)) " " code { (one.command) } } }
        } } }
    }
}

/// A sentence with its `commands` set as code.
pub(crate) fn prose(text: &str) -> Markup {
    html! { @for (number, piece) in text.split('`').enumerate() { @if number % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

pub(crate) fn badge(class: &str, text: &str) -> Markup {
    html! { span.badge.(class) { (text) } }
}

/// At most so many characters.
pub(crate) fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}
