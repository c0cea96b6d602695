//! Pages and the buttons on them.

use super::Dashboard;
use crate::commands::coverage;
use crate::failure::is_bad_input;
use crate::scope::Scope;
use crate::views;
use anyhow::Result;
use axum::Router;
use axum::extract::{Form, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use llmfleet_analysis::coverage::Standing;
use llmfleet_analysis::status::MachineStatus;
use llmfleet_common::{Audience, Language, Launcher, PageRequest, Route, SweepId};
use llmfleet_proto::Call;
use llmfleet_web::{Rendered, render_coverage, render_failure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;

type Filters = Query<BTreeMap<String, String>>;

#[derive(Deserialize)]
struct Pressed {
    id: String,
}

pub(super) fn routes() -> Router<Dashboard> {
    let drain = |drained| {
        post(async move |State(dashboard): State<Dashboard>, query: Filters, Form(Pressed { id })| {
            acted(query, drain(&dashboard, &id, drained).await)
        })
    };
    let cancel = async |State(dashboard): State<Dashboard>, query: Filters, Form(Pressed { id })| {
        let cancel = async {
            let sweep: SweepId = id.parse().map_err(crate::failure::bad_input)?;
            dashboard.desk.ask::<IgnoredAny>(Call::Cancel(sweep)).await.map(drop)
        };
        acted(query, cancel.await)
    };
    let start = async |State(dashboard): State<Dashboard>,
                       query: Filters,
                       Form(fields): Form<Vec<(String, String)>>| {
        acted(query, dashboard.launches.start(&fields, &dashboard.context))
    };
    Router::new()
        .route("/{name}", get(page))
        .route("/start", post(start))
        .route("/cancel", post(cancel))
        .route("/drain", drain(true))
        .route("/resume", drain(false))
}

pub(super) fn request(name: String, mut query: BTreeMap<String, String>) -> PageRequest {
    let language =
        if query.remove("lang").as_deref() == Some("ko") { Language::Korean } else { Language::English };
    PageRequest { route: Route { name, query }, language, audience: Audience::Owner(Launcher::default()) }
}

async fn page(
    State(dashboard): State<Dashboard>,
    Path(name): Path<String>,
    Query(query): Filters,
) -> Response {
    let request = request(name, query);
    let page = render(&dashboard, request.clone()).await;
    respond(page.unwrap_or_else(|error| failure(&error, &request)))
}

async fn render(dashboard: &Dashboard, mut request: PageRequest) -> Result<Rendered> {
    if request.route.name == "coverage.html" {
        let coverage = dashboard
            .desk
            .with(|connection, context| Box::pin(coverage::of_all(connection, context)))
            .await?;
        let command = |variants: &[&str]| Scope::default().sweep_command(variants);
        let fix = |standing: &Standing, variants: &[&str]| views::coverage::fix(standing, variants, &command);
        return Ok(render_coverage(&coverage, &fix, &request));
    }
    if request.route.name == "fleet.html" {
        request.audience = Audience::Owner(dashboard.launches.launcher(&dashboard.context)?);
    }
    dashboard.desk.ask(Call::Page(Box::new(request))).await
}

fn failure(error: &anyhow::Error, request: &PageRequest) -> Rendered {
    render_failure(if is_bad_input(error) { 400 } else { 500 }, &error.to_string(), request)
}

fn respond(page: Rendered) -> Response {
    let status = StatusCode::from_u16(page.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [(header::CONTENT_TYPE, page.media_type)], page.text).into_response()
}

fn acted(Query(query): Filters, outcome: Result<()>) -> Response {
    let request = request("fleet.html".into(), query);
    match outcome {
        Ok(()) if request.language == Language::Korean => Redirect::to("fleet.html?lang=ko").into_response(),
        Ok(()) => Redirect::to("fleet.html").into_response(),
        Err(error) => respond(failure(&error, &request)),
    }
}

async fn drain(dashboard: &Dashboard, id: &str, drained: bool) -> Result<()> {
    let machines: Vec<MachineStatus> = dashboard.desk.ask(Call::Machines).await?;
    let machine = machines.into_iter().map(|one| one.machine).find(|machine| machine.id.to_string() == id);
    let machine = machine.ok_or_else(|| crate::failure::bad_input("that machine has left the fleet"))?;
    let selectors = vec![format!("name={}", machine.name)];
    dashboard.desk.ask::<IgnoredAny>(Call::Drain { selectors, drained }).await.map(drop)
}
