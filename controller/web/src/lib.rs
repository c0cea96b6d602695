//! The dashboard and the static site: HTML and SVG, as pure functions of what the store holds.

pub mod arena;
mod boards;
mod downloads;
mod language;
mod layout;
mod page;
mod pages;
mod parts;
mod places;
pub mod publish;
mod source;
mod veil;

pub use language::Translate;
pub use layout::{ASSETS, Frame, Section, notice};
pub use pages::coverage::Fix;
pub use source::Source;

use llmfleet_advice::Records;
use llmfleet_analysis::coverage::Coverage;
use llmfleet_common::{PageRequest, Publication, Route};
use page::{Content, Page};
use places::Places;
use serde::{Deserialize, Serialize};
use source::Data;
use std::collections::BTreeSet;

/// A site with more cells than this has no page for each.
const MOST_RESULT_PAGES: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rendered {
    /// HTTP's.
    pub status: u16,
    pub media_type: String,
    pub text: String,
    /// Where the site keeps it.
    pub path: String,
    /// Whether it only says how to fill it.
    pub is_empty: bool,
    /// The published pages and files that it leads to.
    pub links: BTreeSet<Route>,
}

/// The error is about a machine selector of the publication's.
pub fn render(records: &Records, source: &dyn Source, request: &PageRequest) -> Result<Rendered, String> {
    let (mut page, everything) = (Page::new(request, Places::of(records)), Publication::default());
    if let Some(name) = publish::public_name(&page, &request.route) {
        return Ok(name);
    }
    let publication = page.publication().unwrap_or(&everything);
    let view = records.ledger.select(&publication.selection, &records.members)?;
    let cells: usize = view.lines.iter().map(|line| line.speed.len() + line.tasks.len()).sum();
    page.links_results = page.is_live() || cells <= MOST_RESULT_PAGES;
    let data = Data { source, records, publication, view, place: None };
    if let Some(file) = downloads::file(&page, &data) {
        return Ok(file);
    }
    let (status, content) = match pages::content(&page, &data) {
        Some(content) => (200, content),
        None => (404, trouble(&page, page.t("Not found"), page.t("Nothing is stored under this address."))),
    };
    Ok(page.finish(status, content))
}

/// The dashboard's coverage, which takes the caller's registry and so is no page of the controller's.
pub fn render_coverage(coverage: &Coverage, fix: Fix, request: &PageRequest) -> Rendered {
    let page = Page::new(request, Places::default());
    let content = pages::coverage::planned(&page, coverage, fix);
    page.finish(200, content)
}

pub fn render_failure(status: u16, cause: &str, request: &PageRequest) -> Rendered {
    let page = Page::new(request, Places::default());
    let content = trouble(&page, page.t("That did not work"), cause);
    page.finish(status, content)
}

fn trouble(page: &Page, title: &str, cause: &str) -> Content {
    let body = maud::html! { p.alert { (parts::prose(&page.shown(cause))) } };
    Content { title: title.into(), section: Section::Overview, body }
}
