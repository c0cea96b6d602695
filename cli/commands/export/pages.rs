//! The static site and the one-file report.

use super::refusal;
use crate::connection::Connection;
use crate::context::Context;
use crate::output;
use anyhow::{Result, ensure};
use llmfleet_analysis::arena::BoutReport;
use llmfleet_common::{
    ArenaCall, Audience, Bout, FileContext, Home, Language, PageRequest, Publication, Publish, Route,
};
use llmfleet_exchange::export::{is_own, write_own};
use llmfleet_proto::Call;
use llmfleet_web::{Rendered, publish};
use std::path::{Component, Path};
use tokio::sync::Mutex;

/// Each with its path in a folder.
pub(super) type Files = Vec<(String, Vec<u8>)>;

/// Between them they show every kind of result.
const TELLING_PAGES: [&str; 3] = ["coverage.html", "load.html", "divergence.html"];

/// Every round and run, with its answers.
pub(super) async fn arena(connection: &mut Connection) -> Result<Vec<BoutReport>> {
    let mut reports = Vec::new();
    for bout in connection.ask::<Vec<Bout>>(&Call::Arena(ArenaCall::Bouts)).await? {
        let call = Call::Arena(ArenaCall::Report { bout: bout.id, answers: true });
        reports.push(connection.ask::<BoutReport>(&call).await?);
    }
    Ok(reports)
}

/// The report in one language, or else the site, with `arena` if there is one.
pub(super) async fn files(
    report: Option<Language>,
    publication: &Publication,
    arena: Option<&[BoutReport]>,
    connection: &mut Connection,
) -> Result<Files> {
    let connection = &Mutex::new(connection);
    let ask = |request| async move {
        connection.lock().await.ask::<Rendered>(&Call::Page(Box::new(request))).await
    };
    let mut is_empty = arena.is_none_or(<[_]>::is_empty);
    for route in TELLING_PAGES.map(Route::to) {
        let audience = Audience::Report(publication.clone());
        is_empty =
            is_empty && ask(PageRequest { route, language: Language::English, audience }).await?.is_empty;
    }
    ensure!(!is_empty, "no stored result matches, so nothing was written; see `llmfleet results`");
    match report {
        Some(language) => {
            Ok(vec![(publish::REPORT_FILE.into(), publish::report(publication, language, ask).await?.into())])
        }
        None => {
            let mut files = publish::site(publication, ask).await?;
            if let Some(reports) = arena {
                publish::add_arena(&mut files, llmfleet_web::arena::export(reports), ask).await?;
            }
            Ok(files)
        }
    }
}

/// Pages of the last export that this one lacks go, since they may hold what is no longer meant to be public.
pub(super) fn write_site(files: &Files, folder: &Path, home: &Home) -> Result<()> {
    let listed = std::fs::read(folder.join(publish::MANIFEST)).unwrap_or_default();
    let is_inside =
        |name: &String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    let placed: Vec<_> = files.iter().map(|(name, content)| (folder.join(name), &content[..])).collect();
    write_own(&placed, home).map_err(refusal)?;
    for name in serde_json::from_slice::<Vec<String>>(&listed).unwrap_or_default() {
        let path = folder.join(&name);
        if !is_inside(&name) || !path.exists() || files.iter().any(|(kept, _)| *kept == name) {
            continue;
        }
        if is_own(&path, home) {
            std::fs::remove_file(&path).on_file("remove", &path)?;
        } else {
            output::warn(format_args!(
                "{} is no longer part of the site, and stays because it was edited",
                path.display()
            ));
        }
    }
    Ok(())
}

/// What a plan's `publish` asks for.
pub(crate) async fn publish(wanted: &Publish, connection: &mut Connection, context: &Context) -> Result<()> {
    let everything = Publication::default();
    if let Some(folder) = &wanted.site {
        write_site(&files(None, &everything, None, connection).await?, Path::new(folder), &context.home)?;
        output::say(format_args!("Wrote the site to {folder}."));
    }
    if let Some(file) = &wanted.html {
        let report = files(Some(Language::English), &everything, None, connection).await?;
        write_own(&[(file.into(), &report[0].1)], &context.home).map_err(refusal)?;
        output::say(format_args!("Wrote the report to {file}."));
    }
    Ok(())
}
