//! The static site and the one-file report, which are the dashboard's own pages written out.

use crate::language::code;
use crate::layout::{ASSETS, SCRIPT, SHAPES, STYLE};
use crate::page::is_page;
use crate::{Rendered, Translate};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use llmfleet_common::{Audience, Language, PageRequest, Publication, Route, Sha256};
use maud::{DOCTYPE, PreEscaped, html};
use std::collections::{BTreeSet, VecDeque};

/// Lists the site's other files, so that the next export can remove those that it no longer has.
pub const MANIFEST: &str = "data/files.json";

pub const REPORT_FILE: &str = "report.html";

const SECTIONS: [&str; 6] =
    ["index.html", "speed.html", "quality.html", "coverage.html", "fleet.html", "method.html"];
/// Each with the one filter whose every value gets a part.
const REPORT: [(&str, &str); 11] = [
    ("index.html", ""),
    ("speed.html", ""),
    ("pairs.html", "by"),
    ("load.html", ""),
    ("heatmap.html", ""),
    ("quality.html", "suite"),
    ("judges.html", "suite"),
    ("divergence.html", ""),
    ("coverage.html", ""),
    ("fleet.html", ""),
    ("method.html", ""),
];

/// Each file's path and content. It holds whatever a link leads to, so none is dead.
pub async fn site<Error, Asking: Future<Output = Result<Rendered, Error>>>(
    publication: &Publication,
    mut ask: impl FnMut(PageRequest) -> Asking,
) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let mut files: Vec<_> =
        ASSETS.iter().map(|&(path, _, content)| (path.to_owned(), Vec::from(content))).collect();
    let mut waiting = VecDeque::from(SECTIONS.map(Route::to));
    let mut seen: BTreeSet<_> = waiting.iter().cloned().collect();
    while let Some(route) = waiting.pop_front() {
        for language in [Language::English].into_iter().chain(is_page(&route).then_some(Language::Korean)) {
            let audience = Audience::Site(publication.clone());
            let Rendered { path, text, links, .. } =
                ask(PageRequest { route: route.clone(), language, audience }).await?;
            waiting.extend(links.into_iter().filter(|link| seen.insert(link.clone())));
            files.push((path, text.into()));
        }
    }
    let paths = serde_json::Value::from_iter(files.iter().map(|(path, _)| path.as_str()));
    files.push((MANIFEST.into(), format!("{paths:#}\n").into()));
    Ok(files)
}

pub async fn report<Error, Asking: Future<Output = Result<Rendered, Error>>>(
    publication: &Publication,
    language: Language,
    mut ask: impl FnMut(PageRequest) -> Asking,
) -> Result<String, Error> {
    let mut parts = Vec::new();
    for (name, filter) in REPORT {
        let request =
            |route| PageRequest { route, language, audience: Audience::Report(publication.clone()) };
        let mut first = ask(request(Route::to(name))).await?;
        let links = std::mem::take(&mut first.links).into_iter();
        parts.push(first);
        for route in links.filter(|link| link.name == name && link.query.keys().eq([filter])) {
            parts.push(ask(request(route)).await?);
        }
    }
    let hash = |text: &str| BASE64.encode(hex::decode(Sha256::of(text).as_str()).expect("a hash is in hex"));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'",
        hash(STYLE),
        hash(SCRIPT)
    );
    let document = html! {
        (DOCTYPE)
        html lang=(code(language)) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
                title { (language.t("Report")) " · llmfleet" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header.top { p.brand { "llmfleet" } }
                main { @for part in parts.iter().filter(|part| !part.is_empty) { article { (PreEscaped(&part.text)) } } }
                (SHAPES)
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    Ok(document.into_string())
}
