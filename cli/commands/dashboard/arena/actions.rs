//! What the arena's buttons do. Each ends on the page that shows it.

use super::form::Fields;
use super::launch::{Entry, Wish, apart};
use super::{Dashboard, Shown, change, report, schedule_named};
use crate::failure::bad_input;
use crate::tasks::load::arena::standard_schedule;
use anyhow::Result;
use axum::Form;
use axum::extract::State;
use axum::response::{Html, IntoResponse, Redirect, Response};
use llmfleet_analysis::status::SweepStatus;
use llmfleet_common::{ArenaChange, BoutId, Heat, Spot, SweepId};
use llmfleet_proto::Call;
use llmfleet_web::arena::{consent_page, spot_name};

fn go(path: &str) -> Response {
    Redirect::to(path).into_response()
}

fn go_to_bout(id: BoutId) -> Response {
    go(&format!("bout?id={id}"))
}

pub(super) async fn start(State(dashboard): State<Dashboard>, Form(fields): Form<Fields>) -> Shown {
    let work = async move || {
        let schedule = match fields.get("schedule") {
            Some(name) => Some(schedule_named(&dashboard, name).await?),
            None => None,
        };
        let mut bout = fields.bout(schedule)?;
        let mut wishes = (0..1 + usize::from(bout.is_round()))
            .map(|side| fields.wish(side))
            .collect::<Result<Vec<_>>>()?;
        if uuid::Uuid::new_v4().as_bytes()[0].is_multiple_of(2) {
            wishes.reverse();
        }
        let mut entries = Vec::new();
        for (side, wish) in wishes.iter().enumerate() {
            let batches = (0..bout.batches.len()).collect();
            let heat = Heat { sweep: SweepId::generate(), side, batches, restarts: None };
            let taken = bout.sides.first().map(|other| other.machine.as_str());
            let entry = Box::pin(Entry::plan(&dashboard, wish, (&bout, &heat), taken)).await?;
            bout.sides.push(entry.contender.clone());
            bout.heats.push(heat);
            entries.push(entry);
        }
        let id = bout.id;
        let asking =
            launch(&dashboard, entries, ArenaChange::Opened(Box::new(bout)), "start", &fields).await?;
        Ok(asking.unwrap_or_else(|| go_to_bout(id)))
    };
    Ok(apart(work).await?)
}

/// Restarts a slot, or resumes the batches that have no answers.
pub(super) async fn again(State(dashboard): State<Dashboard>, Form(fields): Form<Fields>) -> Shown {
    let work = async move || {
        let report = report(&dashboard, fields.id()?, true).await?;
        let (bout, restarted) = (&report.bout, fields.spot());
        let batches = match restarted {
            _ if bout.is_round() => return Err(bad_input("a round is not run again; start the next one")),
            Some(Spot { batch, slot, .. }) => match report.run(0, batch, slot) {
                Some(run) if run.result().is_some() => vec![batch],
                _ => return Err(bad_input("a slot can be restarted once its batch has ended")),
            },
            None if report.is_running() || report.unfinished().is_empty() => return Ok(go_to_bout(bout.id)),
            None => report.unfinished(),
        };
        let heat =
            Heat { sweep: SweepId::generate(), side: 0, batches, restarts: restarted.map(|spot| spot.slot) };
        let entry =
            Box::pin(Entry::plan(&dashboard, &Wish::from(&bout.sides[0]), (bout, &heat), None)).await?;
        let continued = ArenaChange::Continued { bout: bout.id, heat };
        Ok(launch(&dashboard, vec![entry], continued, "again", &fields)
            .await?
            .unwrap_or_else(|| go_to_bout(bout.id)))
    };
    Ok(apart(work).await?)
}

/// Where it would cost or download anything that was not agreed to, this gives the page that asks.
async fn launch(
    dashboard: &Dashboard,
    mut entries: Vec<Entry>,
    record: ArenaChange,
    path: &str,
    fields: &Fields,
) -> Result<Option<Response>> {
    let mut outlays: Vec<_> = entries.iter().flat_map(|entry| entry.outlays.clone()).collect();
    if !outlays.is_empty() && fields.get("agreed").is_none() {
        // Their order must not be that of the sides.
        outlays.sort();
        return Ok(Some(Html(consent_page(path, &fields.0, &outlays)).into_response()));
    }
    for entry in &mut entries {
        entry.hand_over(dashboard).await?;
    }
    change(dashboard, record).await?;
    for entry in entries {
        entry.start(dashboard).await?;
    }
    Ok(None)
}

pub(super) async fn vote(State(dashboard): State<Dashboard>, Form(fields): Form<Fields>) -> Shown {
    let report = report(&dashboard, fields.id()?, true).await?;
    let bout = report.bout.id;
    if report.bout.is_round() {
        let ballots = report.runs().map(|run| fields.ballot(run)).collect::<Result<Vec<_>>>()?;
        if ballots.iter().any(|ballot| ballot.vote.score().is_none()) {
            return Err(bad_input("vote on every check of both sides").into());
        }
        change(&dashboard, ArenaChange::Voted { bout, ballots }).await?;
        return Ok(go_to_bout(bout));
    }
    let run = super::run_in(&report, &fields)?;
    change(&dashboard, ArenaChange::Voted { bout, ballots: vec![fields.ballot(run)?] }).await?;
    let place = |spot: Spot| (spot.batch, spot.slot);
    let unrated = report.runs().filter(|other| other.is_answered() && other.score().is_none());
    Ok(match unrated.map(|other| other.spot).find(|&next| place(next) > place(run.spot)) {
        Some(next) => go(&format!("answer?id={bout}&at={}", spot_name(next))),
        None => go(&format!("bout?id={bout}#review")),
    })
}

pub(super) async fn reveal(State(dashboard): State<Dashboard>, Form(fields): Form<Fields>) -> Shown {
    let bout = fields.id()?;
    change(&dashboard, ArenaChange::Voted { bout, ballots: Vec::new() }).await?;
    Ok(go_to_bout(bout))
}

pub(super) async fn stop(State(dashboard): State<Dashboard>, Form(fields): Form<Fields>) -> Shown {
    let report = report(&dashboard, fields.id()?, false).await?;
    for (heat, _) in report.bout.heats.iter().zip(&report.heats).filter(|(_, heat)| heat.is_running()) {
        dashboard.desk.ask::<SweepStatus>(Call::Cancel(heat.sweep)).await?;
    }
    Ok(go_to_bout(report.bout.id))
}

pub(super) async fn delete(State(dashboard): State<Dashboard>, Form(fields): Form<Fields>) -> Shown {
    let bout = report(&dashboard, fields.id()?, false).await?.bout;
    change(&dashboard, ArenaChange::Deleted(bout.id)).await?;
    Ok(go(if bout.is_round() { "../arena" } else { "batches" }))
}

pub(super) async fn schedule(State(dashboard): State<Dashboard>, Form(fields): Form<Fields>) -> Shown {
    let schedule = fields.schedule()?;
    if schedule.name.eq_ignore_ascii_case(&standard_schedule()?.name) {
        return Err(bad_input("that is the built-in schedule's name; choose another").into());
    }
    change(&dashboard, ArenaChange::ScheduleSaved(schedule)).await?;
    Ok(go("batches"))
}

pub(super) async fn unschedule(State(dashboard): State<Dashboard>, Form(fields): Form<Fields>) -> Shown {
    change(&dashboard, ArenaChange::ScheduleDeleted(fields.get("saved").unwrap_or_default().into())).await?;
    Ok(go("batches"))
}
