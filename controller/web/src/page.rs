//! The page that is being drawn: who reads it, what they asked for, and where its links go.

use crate::language::Translate;
use crate::layout::{Frame, Section};
use crate::places::Places;
use crate::{Rendered, veil};
use llmfleet_common::{Audience, Digest, Language, PageRequest, Publication, Route};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const LONGEST_SLUG: usize = 60;
pub(crate) const KOREAN_FOLDER: &str = "ko/";

pub(crate) struct Page<'a> {
    pub request: &'a PageRequest,
    pub places: Places<'a>,
    /// A large site has no page for each result.
    pub links_results: bool,
    pub is_empty: Cell<bool>,
    links: RefCell<BTreeSet<Route>>,
}

/// What a page has below the navigation.
pub(crate) struct Content {
    pub title: String,
    pub section: Section,
    pub body: Markup,
}

impl Translate for Page<'_> {
    fn language(&self) -> Language {
        self.request.language
    }
}

impl<'a> Page<'a> {
    pub(crate) fn new(request: &'a PageRequest, places: Places<'a>) -> Self {
        Self { request, places, links_results: true, is_empty: Cell::new(false), links: RefCell::default() }
    }

    pub(crate) fn publication(&self) -> Option<&'a Publication> {
        match &self.request.audience {
            Audience::Owner(_) => None,
            Audience::Site(publication) | Audience::Report(publication) => Some(publication),
        }
    }

    pub(crate) fn is_live(&self) -> bool {
        self.publication().is_none()
    }

    pub(crate) fn is_report(&self) -> bool {
        matches!(self.request.audience, Audience::Report(_))
    }

    pub(crate) fn asked(&self, key: &str) -> Option<&'a str> {
        self.request.route.query.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// This page with one filter changed, or taken off.
    pub(crate) fn here_with(&self, key: &str, value: Option<&str>) -> Route {
        let mut route = self.request.route.clone();
        route.query.remove(key);
        route.query.extend(value.map(|value| (key.to_owned(), value.to_owned())));
        route
    }

    /// Every name and sentence that comes from the store goes through this.
    pub(crate) fn shown<'b>(&self, text: &'b str) -> Cow<'b, str> {
        if self.is_live() { text.into() } else { veil::veiled(text, &self.places).into() }
    }

    /// `None` in the report, which has no other page to go to.
    pub(crate) fn href(&self, route: Route) -> Option<String> {
        let href = match self.request.audience {
            Audience::Owner(_) => return Some(url(&route, self.language())),
            Audience::Site(_) if is_page(&route) => Some(self.file_name(&route)),
            Audience::Site(_) => Some(format!("{}data/{}", self.root(), self.file_name(&route))),
            Audience::Report(_) => None,
        };
        self.links.borrow_mut().insert(route);
        href
    }

    pub(crate) fn link(&self, route: Route, text: &str) -> Markup {
        match self.href(route) {
            Some(href) => html! { a href=(href) { (text) } },
            None => html! { (text) },
        }
    }

    fn root(&self) -> &'static str {
        if !self.is_live() && self.language() == Language::Korean { "../" } else { "" }
    }

    /// The hash tells apart what the slug, or a disk that ignores letter case, would not.
    fn file_name(&self, route: &Route) -> String {
        let Some((stem, ending)) = route.name.split_once('.').filter(|_| !route.query.is_empty()) else {
            return route.name.clone();
        };
        let values = route.query.values().map(|value| self.shown(value)).collect::<Vec<_>>().join("-");
        let plain =
            |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '-' };
        let slug: String = values.chars().map(plain).take(LONGEST_SLUG).collect();
        format!("{stem}-{slug}-{}.{ending}", hex::encode(&Digest::of(route).as_bytes()[..4]))
    }

    pub(crate) fn finish(self, status: u16, Content { title, section, body }: Content) -> Rendered {
        let (route, language) = (&self.request.route, self.language());
        let main = html! { h1 { (title) } (body) };
        let (name, is_english) = (self.file_name(route), language == Language::English);
        let translation = match (self.is_live(), is_english) {
            (true, true) => url(route, Language::Korean),
            (true, false) => url(route, Language::English),
            (false, true) => format!("{KOREAN_FOLDER}{name}"),
            (false, false) => format!("../{name}"),
        };
        let frame = Frame {
            title: &title,
            section,
            language,
            root: self.root(),
            translation: Some(translation),
            is_published: !self.is_live(),
            ..Frame::default()
        };
        Rendered {
            status,
            media_type: "text/html; charset=utf-8".into(),
            text: if self.is_report() { main.into_string() } else { frame.around(&main) },
            path: if is_english { name } else { format!("{KOREAN_FOLDER}{name}") },
            is_empty: self.is_empty.get(),
            links: self.links.take(),
        }
    }

    pub(crate) fn file(&self, media_type: &str, content: &[u8]) -> Rendered {
        Rendered {
            status: 200,
            media_type: media_type.into(),
            text: String::from_utf8_lossy(content).into(),
            path: format!("data/{}", self.file_name(&self.request.route)),
            is_empty: false,
            links: BTreeSet::new(),
        }
    }
}

pub(crate) fn is_page(route: &Route) -> bool {
    route.name.ends_with(".html")
}

fn url(route: &Route, language: Language) -> String {
    let pairs = route.query.iter().filter(|(_, value)| !value.is_empty());
    let pairs = pairs.map(|(key, value)| (key.as_str(), value.as_str()));
    let mut url = utf8_percent_encode(&route.name, ESCAPED).to_string();
    for (number, (key, value)) in
        pairs.chain((language == Language::Korean).then_some(("lang", "ko"))).enumerate()
    {
        url.push(if number == 0 { '?' } else { '&' });
        url.extend(utf8_percent_encode(key, ESCAPED).chain(["="]).chain(utf8_percent_encode(value, ESCAPED)));
    }
    url
}
