//! One module a page.

mod answers;
pub(crate) mod coverage;
mod divergence;
mod fleet;
mod heatmap;
mod history;
mod judges;
mod load;
mod machine;
mod method;
mod model;
mod overview;
mod pairs;
mod quality;
mod result;
mod speed;
mod sweep;
mod tradeoffs;

use crate::language::Translate;
use crate::layout::Section;
use crate::page::{Content, Page};
use crate::source::Data;
use maud::{Markup, html};

pub(crate) use result::whole;

const FIRST_SWEEP: &str = "llmfleet sweep quick";

pub(crate) fn content<'a>(page: &Page<'a>, data: &Data<'a>) -> Option<Content> {
    let speed = [
        ("speed.html", page.t("Results")),
        ("pairs.html", page.t("Comparisons")),
        ("load.html", page.t("Under load")),
        ("history.html", page.t("History")),
    ];
    let quality = [
        ("quality.html", page.t("Leaderboard")),
        ("heatmap.html", page.t("Heat map")),
        ("judges.html", page.t("Judges")),
        ("answers.html", page.t("Answers")),
        ("divergence.html", page.t("Divergence")),
    ];
    let name = page.request.route.name.as_str();
    let tab = |section, title: &str, tabs: &[(&str, &str)], body: Markup| {
        let own = tabs.iter().find(|(own, _)| *own == name).map_or("", |(_, title)| title);
        Content { title: format!("{title} · {own}"), section, body: html! { (page.tabs(tabs)) (body) } }
    };
    let of_speed = |body| tab(Section::Speed, page.t("Speed"), &speed, body);
    let of_quality = |body| tab(Section::Quality, page.t("Quality"), &quality, body);
    Some(match name {
        "index.html" => overview::show(page, data),
        "speed.html" => of_speed(speed::show(page, data)),
        "pairs.html" => of_speed(pairs::show(page, data)),
        "load.html" => of_speed(load::show(page, data)),
        "history.html" => of_speed(history::show(page, data)),
        "quality.html" => of_quality(quality::show(page, data)),
        "heatmap.html" => of_quality(heatmap::show(page, data)),
        "judges.html" => of_quality(judges::show(page, data)),
        "answers.html" => of_quality(answers::show(page, data)),
        "divergence.html" => of_quality(divergence::show(page, data)),
        "coverage.html" => coverage::stored(page, data),
        "fleet.html" => fleet::show(page, data),
        "sweep.html" if page.is_live() => sweep::show(page, data)?,
        "model.html" => model::show(page, data)?,
        "machine.html" => machine::show(page, data)?,
        "result.html" => result::show(page, data)?,
        "method.html" => method::show(page),
        _ => return None,
    })
}
