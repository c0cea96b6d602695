//! Filters. The dashboard has a form for them, and the site a page for each value of the main ones.

use crate::language::{Translate, code};
use crate::page::Page;
use crate::source::{Data, place_of};
use llmfleet_common::Language;
use maud::{Markup, html};
use std::collections::BTreeSet;

pub(crate) struct Choice<'a> {
    key: &'a str,
    title: &'a str,
    /// Each value with its label. The first holds where none is asked for.
    options: Vec<(String, String)>,
    is_published: bool,
}

impl Choice<'_> {
    /// Keeps the site from having a page for each of its values.
    pub(crate) fn only_live(self) -> Self {
        Self { is_published: false, ..self }
    }
}

impl Page<'_> {
    /// Also gives the place of the option that was picked.
    pub(crate) fn choice<'a>(
        &self,
        title: &'a str,
        key: &'a str,
        options: impl IntoIterator<Item = (impl ToString, impl ToString)>,
    ) -> (Choice<'a>, usize) {
        let options: Vec<_> =
            options.into_iter().map(|(value, label)| (value.to_string(), label.to_string())).collect();
        let picked =
            options.iter().position(|(value, _)| Some(value.as_str()) == self.asked(key)).unwrap_or(0);
        (Choice { key, title: self.t(title), options, is_published: true }, picked)
    }

    /// Those that [`Data::filtered`] reads.
    pub(crate) fn narrowing<'a>(&self, data: &Data, keys: &[&'a str]) -> Vec<Choice<'a>> {
        let lines = || data.view.lines.iter();
        let choice = |&key: &&'a str| {
            let (title, mut values): (_, BTreeSet<&str>) = match key {
                "model" => (
                    self.t("Model"),
                    lines().filter_map(|line| Some(&*line.setup()?.model.model_id)).collect(),
                ),
                "variant" => (self.t("Variant"), lines().map(|line| &*line.series.variant_key).collect()),
                "runtime" => (self.t("Runtime"), lines().map(|line| &*line.series.runtime).collect()),
                _ => (
                    self.t("Machine"),
                    lines().filter_map(|line| Some(place_of(line.visits().next()?.1))).collect(),
                ),
            };
            values.extend(self.asked(key));
            let label =
                |value: &str| if key == "machine" { self.place_name(value) } else { value.to_owned() };
            let options = values.into_iter().map(|value| (value.to_owned(), label(value)));
            let options = [(String::new(), self.t("All").to_owned())].into_iter().chain(options).collect();
            Choice { key, title, options, is_published: false }
        };
        keys.iter().filter(|_| self.is_live()).map(choice).collect()
    }

    pub(crate) fn filters<'a>(&self, choices: impl IntoIterator<Item = Choice<'a>>) -> Markup {
        self.filters_keeping("", choices)
    }

    /// `subject` is the part of the query that says what the page is of.
    pub(crate) fn filters_keeping<'a>(
        &self,
        subject: &str,
        choices: impl IntoIterator<Item = Choice<'a>>,
    ) -> Markup {
        let is_offered =
            |choice: &Choice| choice.options.len() > 1 && (self.is_live() || choice.is_published);
        let choices: Vec<_> = choices.into_iter().filter(is_offered).collect();
        if !self.is_live() {
            return html! { @for choice in &choices { (self.chips(choice)) } };
        }
        html! { @if !choices.is_empty() { form.filters {
            @for Choice { key, title, options, is_published } in &choices {
                label { (title) select.long[*is_published && options.iter().any(|(_, label)| label.len() > 16)] name=(key) {
                    @for (value, label) in options {
                        option value=(value) selected[Some(value.as_str()) == self.asked(key)] { (label) }
                    }
                } }
            }
            @if let Some(value) = self.asked(subject) { input type="hidden" name=(subject) value=(value); }
            @if self.language() != Language::English { input type="hidden" name="lang" value=(code(self.language())); }
            button { (self.t("Apply")) }
        } } }
    }

    fn chips(&self, Choice { key, title, options, .. }: &Choice) -> Markup {
        let chips = options.iter().enumerate().map(|(number, (value, label))| {
            let value = (number > 0).then_some(value.as_str());
            (self.href(self.here_with(key, value)), value == self.asked(key), self.shown(label))
        });
        let chips: Vec<_> = chips.collect();
        html! { @if !self.is_report() { nav.tabs aria-label=(title) {
            small { (title) }
            @for (href, is_current, label) in chips { a href=[href] aria-current=[is_current.then_some("true")] { (label) } }
        } } }
    }
}
