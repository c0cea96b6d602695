//! The static site and the one-file report, which are the dashboard's own pages written out.

use crate::language::code;
use crate::layout::{ASSETS, SCRIPT, SHAPES, STYLE};
use crate::page::{Page, is_page};
use crate::{Rendered, Translate};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use llmfleet_common::{Audience, Language, PageRequest, Publication, Route, Sha256};
use maud::{DOCTYPE, PreEscaped, html};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Lists the site's other files, so that the next export can remove those that it no longer has.
pub const MANIFEST: &str = "data/files.json";

pub const REPORT_FILE: &str = "report.html";

/// No file of the site: it answers with what the public sees in place of the name in its query.
const PUBLIC_NAMES: &str = "public-names";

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
    files.push(manifest(&files));
    Ok(files)
}

fn manifest(files: &[(String, Vec<u8>)]) -> (String, Vec<u8>) {
    let paths = Value::from_iter(files.iter().map(|(path, _)| path.as_str()));
    (MANIFEST.into(), format!("{paths:#}\n").into())
}

/// Adds the arena's export to a site, without what can name a host, and with its names as the pages show them.
pub async fn add_arena<Error, Asking: Future<Output = Result<Rendered, Error>>>(
    files: &mut Vec<(String, Vec<u8>)>,
    mut arena: Value,
    mut ask: impl FnMut(PageRequest) -> Asking,
) -> Result<(), Error> {
    let (mut names, mut public) = (Vec::new(), BTreeMap::<String, String>::new());
    strip(&mut arena, &mut names);
    for name in names {
        if !public.contains_key(name.as_str()) {
            let route = Route::to(PUBLIC_NAMES).with("name", &name);
            let audience = Audience::Site(Publication::default());
            let shown = ask(PageRequest { route, language: Language::English, audience }).await?.text;
            public.insert(name.clone(), shown);
        }
        *name = public[name.as_str()].clone();
    }
    files.retain(|(path, _)| path != MANIFEST);
    files.push(("data/arena.json".into(), format!("{arena:#}\n").into()));
    files.push(manifest(files));
    Ok(())
}

/// Takes out the fields that are never published, and gathers the names. Prompts and answers stay as written.
fn strip<'a>(value: &'a mut Value, names: &mut Vec<&'a mut String>) {
    match value {
        Value::String(name) => names.push(name),
        Value::Array(values) => values.iter_mut().for_each(|value| strip(value, names)),
        Value::Object(fields) => {
            fields.retain(|key, _| !["machine", "error", "figures"].contains(&key.as_str()));
            let is_prose = |key: &str| ["reply", "text", "checks", "id", "at"].contains(&key);
            fields.iter_mut().filter(|(key, _)| !is_prose(key)).for_each(|(_, value)| strip(value, names));
        }
        _ => {}
    }
}

pub(crate) fn public_name(page: &Page, route: &Route) -> Option<Rendered> {
    let name = route.query.get("name").filter(|_| route.name == PUBLIC_NAMES && !page.is_live())?;
    let (media_type, text) = ("text/plain".into(), page.shown(name).into_owned());
    Some(Rendered {
        status: 200,
        media_type,
        text,
        path: String::new(),
        is_empty: false,
        links: BTreeSet::new(),
    })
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
