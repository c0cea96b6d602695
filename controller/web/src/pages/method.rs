//! What each figure means.

use crate::language::Translate;
use crate::layout::Section;
use crate::page::{Content, Page};
use crate::parts::chart::Paint;
use crate::parts::figures::{Measure, Trust};
use crate::parts::prose;
use llmfleet_common::Language;
use maud::html;

/// Each has headings after `#`, and a term and its meaning on every other line.
const ENGLISH: &str = include_str!("method.en.txt");
const KOREAN: &str = include_str!("method.ko.txt");

pub(super) fn show(page: &Page) -> Content {
    let clean = Trust::default();
    let looks = [
        (clean, page.t("Measured whole, on a machine that was not disturbed.")),
        (Trust { is_marked: true, ..clean }, page.t("The machine was throttled, busy or on battery, the runtime left hardware unused, the runs scattered, or the replies look like a fault of the setup.")),
        (Trust { is_partial: true, ..clean }, page.t("Only some of the task's items were asked or scored.")),
        (Trust { is_imported: true, ..clean }, page.t("Another tool measured it. Its page lists how its method differs.")),
        (Trust { is_predicted: true, ..clean }, page.t("An estimate from the hardware's bandwidth. Nothing was measured.")),
    ];
    let marks = html! { dl.facts.glossary { @for (trust, meaning) in looks {
        dt { (trust.styled("42.0")) " " @if trust == clean { (page.t("clean")) } (page.badges(trust)) (Paint(Some(0)).bar(Measure::around(42.0, Some(4.0)), 50.0, trust)) }
        dd { (meaning) }
    } } };
    let text = if page.language() == Language::Korean { KOREAN } else { ENGLISH };
    let body = html! {
        (page.card("How figures look", "", marks))
        @for (title, terms) in text.split("# ").filter_map(|part| part.split_once('\n')) {
            (page.card(title, "", html! { dl.facts.glossary {
                @for (term, meaning) in terms.lines().filter_map(|line| line.split_once(": ")) { dt { (term) } dd { (prose(meaning)) } }
            } }))
        }
    };
    Content { title: page.t("Method").into(), section: Section::Method, body }
}

#[test]
fn both_languages_have_every_term() {
    let shape = |text: &str| {
        text.lines().map(|line| (line.starts_with("# "), line.contains(": "))).collect::<Vec<_>>()
    };
    assert_eq!(shape(ENGLISH), shape(KOREAN));
}
