//! What surrounds every page. All links are relative, so the pages work under any path.

use crate::language::{Translate, code};
use llmfleet_common::Language;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub(crate) const STYLE: &str = include_str!("../assets/style.css");
pub(crate) const SCRIPT: &str = include_str!("../assets/app.js");
const ICON: &str = include_str!("../assets/icon.svg");

/// Each file's path, media type and content.
pub const ASSETS: [(&str, &str, &str); 3] = [
    ("assets/style.css", "text/css; charset=utf-8", STYLE),
    ("assets/app.js", "text/javascript; charset=utf-8", SCRIPT),
    ("assets/icon.svg", "image/svg+xml", ICON),
];

/// A static host sends no policy of its own.
const SITE_POLICY: &str = "default-src 'none'; style-src 'self' file:; script-src 'self' file:; \
                           img-src 'self' file:; base-uri 'none'; form-action 'none'";

/// The shapes that tell series apart once the colours repeat.
pub(crate) const SHAPES: PreEscaped<&str> = PreEscaped(
    r#"<svg class="defs" aria-hidden="true"><defs><circle id="s0" r="4.5"/><path id="s1" d="M-4-4h8v8h-8z"/><path id="s2" d="M0-5.5l5.5 9.5h-11z"/><path id="s3" d="M0-6l6 6-6 6-6-6z"/></defs></svg>"#,
);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Section {
    #[default]
    Overview,
    Speed,
    Quality,
    Coverage,
    Fleet,
    Arena,
    Method,
}

impl Section {
    const ALL: [Self; 7] =
        [Self::Overview, Self::Speed, Self::Quality, Self::Coverage, Self::Fleet, Self::Arena, Self::Method];

    fn entry(self, language: Language, is_published: bool) -> Option<(&'static str, &'static str)> {
        Some(match self {
            Self::Overview => ("index.html", language.t("Overview")),
            Self::Speed => ("speed.html", language.t("Speed")),
            Self::Quality => ("quality.html", language.t("Quality")),
            Self::Coverage => ("coverage.html", language.t("Coverage")),
            Self::Fleet if is_published => ("fleet.html", language.t("Machines")),
            Self::Fleet => ("fleet.html", language.t("Fleet")),
            Self::Arena if is_published => return None,
            Self::Arena => ("arena", language.t("Arena")),
            Self::Method => ("method.html", language.t("Method")),
        })
    }
}

#[derive(Default)]
pub struct Frame<'a> {
    pub title: &'a str,
    pub section: Section,
    pub language: Language,
    /// The way up to the top folder: empty, or `../` for each folder in the page's path.
    pub root: &'a str,
    /// The page's own stylesheets and scripts.
    pub head: Markup,
    /// Where this page is in the other language.
    pub translation: Option<String>,
    pub is_published: bool,
}

impl Frame<'_> {
    /// The whole document. `main` brings its own `h1`.
    pub fn around(&self, main: &Markup) -> String {
        let &Self { language, root, is_published, .. } = self;
        // The site keeps each language in a folder, and the dashboard in the query.
        let (folder, query) = match language {
            _ if is_published => ("", ""),
            Language::English => (root, ""),
            Language::Korean => (root, "?lang=ko"),
        };
        let (other, other_name) = match language {
            Language::English => (Language::Korean, "한국어"),
            Language::Korean => (Language::English, "English"),
        };
        let page = html! {
            (DOCTYPE)
            html lang=(code(language)) {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    @if is_published { meta http-equiv="Content-Security-Policy" content=(SITE_POLICY); }
                    title { (self.title) " · llmfleet" }
                    link rel="icon" href={ (root) "assets/icon.svg" };
                    link rel="stylesheet" href={ (root) "assets/style.css" };
                    script defer src={ (root) "assets/app.js" } {}
                    (self.head)
                }
                body {
                    a.skip href="#main" { (language.t("Skip to the content")) }
                    header.top {
                        a.brand href={ (folder) "index.html" (query) } { "llmfleet" }
                        nav aria-label=(language.t("Sections")) {
                            @for section in Section::ALL {
                                @if let Some((path, name)) = section.entry(language, is_published) {
                                    a href={ (folder) (path) (query) }
                                        aria-current=[(section == self.section).then_some("true")] { (name) }
                                }
                            }
                        }
                        @if let Some(href) = &self.translation {
                            a.language href=(href) lang=(code(other)) hreflang=(code(other)) { (other_name) }
                        }
                    }
                    main #main { (main) }
                    (SHAPES)
                }
            }
        };
        page.into_string()
    }
}

/// A page for someone who may not be logged in, which therefore names no other. `next` follows at once.
pub fn notice(title: &str, text: &str, next: Option<&str>) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                @if let Some(next) = next { meta http-equiv="refresh" content={ "0;url=" (next) }; }
                title { (title) " · llmfleet" }
            }
            body { main { h1 { (title) } p { @if let Some(next) = next { a href=(next) { (text) } } @else { (text) } } } }
        }
    };
    page.into_string()
}
