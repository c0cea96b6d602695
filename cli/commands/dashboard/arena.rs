//! The arena's pages and actions.

mod actions;
mod form;
mod launch;

use super::Dashboard;
use crate::failure::{bad_input, is_bad_input};
use crate::tasks::load::arena::{presets, standard_schedule};
use anyhow::Result;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use form::Fields;
use llmfleet_analysis::arena::{BoutReport, Run};
use llmfleet_analysis::status::Overview;
use llmfleet_common::{
    ArenaCall, ArenaChange, Bout, BoutId, BuiltInRuntime, ENDPOINT, PageSchedule, Variant,
};
use llmfleet_proto::Call;
use llmfleet_web::arena::{self as pages, Choices, Review, STAGE_HEADERS};
use std::collections::BTreeSet;

/// They are served behind the login, under a secret first folder, so every link must be relative.
pub(super) fn routes() -> Router<Dashboard> {
    Router::new()
        .route("/arena", get(lobby))
        .route("/arena/batches", get(batches))
        .route("/arena/schedule", get(editor).post(actions::schedule))
        .route("/arena/bout", get(bout))
        .route("/arena/live", get(live))
        .route("/arena/answer", get(answer))
        .route("/arena/frame", get(frame))
        .route("/arena/export", get(export))
        .route("/arena/start", post(actions::start))
        .route("/arena/again", post(actions::again))
        .route("/arena/vote", post(actions::vote))
        .route("/arena/reveal", post(actions::reveal))
        .route("/arena/stop", post(actions::stop))
        .route("/arena/delete", post(actions::delete))
        .route("/arena/unschedule", post(actions::unschedule))
}

/// An error as a page of the folder `arena/`.
struct Setback(anyhow::Error);

type Shown = Result<Response, Setback>;

impl From<anyhow::Error> for Setback {
    fn from(cause: anyhow::Error) -> Self {
        Self(cause)
    }
}

impl Setback {
    fn page(&self, root: &str) -> Response {
        let status =
            if is_bad_input(&self.0) { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR };
        (status, Html(pages::refusal_page(root, &self.0.to_string()))).into_response()
    }
}

impl IntoResponse for Setback {
    fn into_response(self) -> Response {
        self.page("../")
    }
}

fn shown(page: String) -> Shown {
    Ok(Html(page).into_response())
}

async fn change(dashboard: &Dashboard, change: ArenaChange) -> Result<()> {
    dashboard.desk.ask(Call::Arena(ArenaCall::Change(change))).await
}

async fn bouts(dashboard: &Dashboard) -> Result<Vec<Bout>> {
    dashboard.desk.ask(Call::Arena(ArenaCall::Bouts)).await
}

async fn report(dashboard: &Dashboard, bout: BoutId, answers: bool) -> Result<BoutReport> {
    dashboard.desk.ask(Call::Arena(ArenaCall::Report { bout, answers })).await
}

fn run_in<'a>(report: &'a BoutReport, fields: &Fields) -> Result<Run<'a>> {
    fields.spot().and_then(|spot| report.run_at(spot)).ok_or_else(|| bad_input("there is no such answer"))
}

/// The built-in one first.
async fn schedules(dashboard: &Dashboard) -> Result<Vec<PageSchedule>> {
    let saved: Vec<PageSchedule> = dashboard.desk.ask(Call::Arena(ArenaCall::Schedules)).await?;
    Ok([standard_schedule()?].into_iter().chain(saved).collect())
}

async fn schedule_named(dashboard: &Dashboard, name: &str) -> Result<PageSchedule> {
    let found = schedules(dashboard).await?.into_iter().find(|schedule| schedule.name == name);
    found.ok_or_else(|| bad_input(format!("there is no schedule `{name}`")))
}

async fn choices(dashboard: &Dashboard) -> Result<Choices> {
    let overview: Overview = dashboard.desk.ask(Call::Overview).await?;
    let machines = launch::machines(dashboard).await?;
    let (registry, library) = (dashboard.context.registry()?.with_built_in(), dashboard.context.library());
    let is_own = |variant: &&Variant| {
        let key = &variant.key;
        !registry.is_built_in(key) || overview.variants_with_results.contains(key) || library.holds(variant)
    };
    let (own, catalogue): (Vec<_>, Vec<_>) = registry.variants().iter().partition(is_own);
    let keys = |variants: Vec<&Variant>| variants.into_iter().map(|variant| variant.key.clone()).collect();
    let offered = machines.iter().flat_map(|one| &one.machine.runtimes).map(|offer| offer.name.as_str());
    let runtimes: BTreeSet<_> =
        BuiltInRuntime::ALL.iter().map(|runtime| runtime.name).chain(offered).collect();
    Ok(Choices {
        own: keys(own),
        catalogue: keys(catalogue),
        runtimes: runtimes.into_iter().filter(|name| *name != ENDPOINT).map(str::to_owned).collect(),
        machines: machines.iter().map(|one| one.machine.name.clone()).collect(),
        presets: presets(),
    })
}

async fn lobby(State(dashboard): State<Dashboard>, Query(fields): Query<Fields>) -> Response {
    match tokio::try_join!(choices(&dashboard), bouts(&dashboard)) {
        Ok((choices, bouts)) => {
            Html(pages::lobby_page(&choices, &bouts, fields.place("page"))).into_response()
        }
        Err(cause) => Setback(cause).page(""),
    }
}

async fn batches(State(dashboard): State<Dashboard>) -> Shown {
    let (choices, schedules, bouts) =
        tokio::try_join!(choices(&dashboard), schedules(&dashboard), bouts(&dashboard))?;
    shown(pages::schedules_page(&choices, &schedules, &bouts))
}

async fn editor(State(dashboard): State<Dashboard>, Query(fields): Query<Fields>) -> Shown {
    let standard = standard_schedule()?;
    let schedule = schedule_named(&dashboard, fields.get("name").unwrap_or(&standard.name)).await?;
    shown(pages::editor_page(&presets(), &schedule, schedule == standard))
}

async fn bout(
    State(dashboard): State<Dashboard>,
    Query(fields): Query<Fields>,
    Query(review): Query<Review>,
) -> Shown {
    let report = report(&dashboard, fields.id()?, true).await?;
    shown(if report.bout.is_round() { pages::round_page(&report) } else { pages::run_page(&report, &review) })
}

async fn live(State(dashboard): State<Dashboard>, Query(fields): Query<Fields>) -> Shown {
    Ok(Json(pages::live(&report(&dashboard, fields.id()?, false).await?)).into_response())
}

async fn answer(State(dashboard): State<Dashboard>, Query(fields): Query<Fields>) -> Shown {
    let report = report(&dashboard, fields.id()?, true).await?;
    if report.bout.is_round() {
        return shown(pages::round_page(&report));
    }
    shown(pages::answer_page(&report, run_in(&report, &fields)?))
}

async fn frame(State(dashboard): State<Dashboard>, Query(fields): Query<Fields>) -> Shown {
    let report = report(&dashboard, fields.id()?, true).await?;
    let text = run_in(&report, &fields)?.reply().map_or("", |reply| &reply.text);
    Ok((STAGE_HEADERS, pages::stage(text, fields.place("margin"))).into_response())
}

/// One bout, or all of them.
async fn export(State(dashboard): State<Dashboard>, Query(fields): Query<Fields>) -> Shown {
    let ids = match fields.get("id") {
        Some(_) => vec![fields.id()?],
        None => bouts(&dashboard).await?.iter().map(|bout| bout.id).collect(),
    };
    let mut reports = Vec::new();
    for id in ids {
        reports.push(report(&dashboard, id, true).await?);
    }
    let download = [(header::CONTENT_DISPOSITION, "attachment; filename=\"arena.json\"")];
    Ok((download, Json(pages::export(&reports))).into_response())
}
