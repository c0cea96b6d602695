//! The machines and their work. The public sees only the hardware.

use super::{FIRST_SWEEP, machine, sweep};
use crate::language::{Translate, code};
use crate::layout::Section;
use crate::page::{Content, Page};
use crate::parts::table::{Cell, Table};
use crate::parts::{badge, clipped, prose};
use crate::source::{Data, place_of};
use llmfleet_analysis::status::{MachineState, MachineStatus};
use llmfleet_common::text::memory_gb;
use llmfleet_common::{Audience, Launcher};
use maud::{Markup, html};
use std::collections::HashSet;

const MOST_SWEEPS: usize = 200;

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Content {
    let Audience::Owner(launcher) = &page.request.audience else {
        let body = Some(hardware(page, data)).filter(|card| !card.0.is_empty());
        let body = body.unwrap_or_else(|| page.empty("No machine has measured anything yet.", FIRST_SWEEP));
        return Content { title: page.t("Machines").into(), section: Section::Fleet, body };
    };
    let notes = data.records.sweeps.iter().rev().take(MOST_SWEEPS);
    let sweeps: Vec<_> = notes.filter_map(|note| data.source.sweep(note.id)).collect();
    let (running, ended): (Vec<_>, Vec<_>) = sweeps.iter().partition(|one| one.end.is_none());
    let past = Table::new(page, "sweeps", &ended)
        .text("Sweep", |one| {
            Some(
                Cell::text(sweep::name(page, one))
                    .showing(page.link(sweep::route(one.id), &sweep::name(page, one))),
            )
        })
        .text("Began", |one| Some(Cell::text(page.time(one.started_at))))
        .number("Took", "", |one| Some(sweep::took(one.started_at, one.ended_at?)))
        .text("State", |one| Some(Cell::text(sweep::state(page, one))))
        .number("Measured", "", |one| Some(Cell::count(one.tally.measured)))
        .number("Failed", "", |one| Some(Cell::count(one.tally.failed)))
        .number("Left over", "", |one| Some(Cell::count(one.tally.left)));
    let schedules = data.source.schedules();
    let schedules = Table::new(page, "schedules", &schedules)
        .text("Plan", |one| Some(Cell::text(&one.name)))
        .text("Schedule", |one| {
            Some(Cell::text(format!("{} ({})", one.schedule.cron, one.schedule.timezone)))
        })
        .text("Next turn", |one| Some(Cell::text(page.time(one.next?))));
    let machines = data.source.machines();
    let body = html! {
        (stale(page))
        div #running data-live {
            @for one in running { (sweep::progress(page, one)) }
            (launches(page, launcher))
        }
        div #members data-live {
            @if machines.is_empty() { section.card {
                h2 { (page.t("Machines")) }
                p { (page.t("There is no fleet yet, so sweeps run on this machine. These commands start one:")) }
                pre { "llmfleet controller --agent\nllmfleet fleet invite" }
            } } @else { (members(page, &machines)) }
        }
        (start(page, launcher))
        (hardware(page, data))
        (page.card("Recurring plans", "", schedules.show()))
        div #past data-live { (page.card("Sweeps", "", past.show())) }
    };
    Content { title: page.t("Fleet").into(), section: Section::Fleet, body }
}

pub(super) fn stale(page: &Page) -> Markup {
    html! { p #stale .alert role="alert" hidden { (page.t("The dashboard does not answer, so this may be out of date.")) } }
}

/// A button that posts one value.
pub(super) fn action(page: &Page, action: &str, id: impl ToString, text: &str, subject: &str) -> Markup {
    html! { form method="post" action={ (action) "?lang=" (code(page.language())) } {
        button name="id" value=(id.to_string()) { (text) span.unseen { " " (subject) } }
    } }
}

pub(super) fn members(page: &Page, machines: &[MachineStatus]) -> Markup {
    let table = Table::new(page, "machines", machines)
        .text("Machine", |one| Some(Cell::text(&one.machine.name)))
        .text("State", |one| {
            let class = match one.state {
                MachineState::Idle | MachineState::Busy => "good",
                MachineState::Resting | MachineState::Draining | MachineState::Drained => "warn",
                MachineState::SetAside | MachineState::Suspect | MachineState::Offline => "bad",
            };
            let state = one.state.to_string().replace('_', " ");
            Some(Cell::text(&state).showing(badge(class, page.t(&state))))
        })
        .text("Hardware", |one| {
            let profile = one.machine.hardware.profile();
            Some(page.place_called(&profile, &profile))
        })
        .prose("Doing", |one| {
            let (job, detail) = (
                one.job.as_ref().map(ToString::to_string),
                one.detail.as_ref().map(|detail| clipped(detail, 300)),
            );
            Some(prose(&job.into_iter().chain(detail).collect::<Vec<_>>().join(": ")))
        })
        .text("Conditions", |one| {
            let conditions = one.conditions.as_ref()?;
            let heat = conditions.temperature_c.map(|degrees| format!("{degrees:.0} °C"));
            let power = conditions.decode_power.as_ref().map(|power| format!("{:.0} W", power.watts));
            let spoilers = conditions.spoilers.iter().map(ToString::to_string);
            let clean = conditions.spoilers.is_empty().then(|| page.t("clean").to_string());
            Some(Cell::text(
                heat.into_iter().chain(power).chain(spoilers).chain(clean).collect::<Vec<_>>().join(", "),
            ))
        })
        .text("Power mode", |one| one.machine.hardware.power_mode.as_ref().map(Cell::text))
        .text("Last heard", |one| Some(Cell::text(page.time(one.last_contact?))))
        .text("Action", |one| {
            let is_drained = matches!(one.state, MachineState::Draining | MachineState::Drained);
            let (name, text) =
                if is_drained { ("resume", page.t("Resume")) } else { ("drain", page.t("Drain")) };
            Some(Cell::text(name).showing(action(page, name, one.machine.id, text, &one.machine.name)))
        });
    page.card("Machines", "", table.show())
}

fn hardware(page: &Page, data: &Data) -> Markup {
    let shown = data.view.speed().filter_map(|history| Some(place_of(&history.last()?.visit)));
    let measured: Option<HashSet<_>> = (!page.is_live()).then(|| shown.collect());
    let profiles =
        page.places.profiles.iter().filter(|one| measured.as_ref().is_none_or(|all| all.contains(&*one.id)));
    let profiles: Vec<_> = profiles.collect();
    let table = Table::new(page, "hardware", &profiles)
        .text("Profile", |one| Some(page.place_called(&one.id, &one.id)))
        .text("Chip", |one| one.hardware.chip.as_ref().map(Cell::text))
        .text("GPUs", |one| Some(Cell::text(machine::gpus(one.hardware))))
        .number("Memory", "GB", |one| {
            Some(Cell::written(memory_gb(one.hardware.memory_bytes?), |gb| format!("{gb:.0}")))
        })
        .number("Bandwidth", "GB/s", |one| machine::bandwidth(one.hardware).map(Cell::figure))
        .number("Machines", "", |one| Some(Cell::count(one.names.len())));
    page.card("Hardware", "", table.show())
}

fn launches(page: &Page, launcher: &Launcher) -> Markup {
    let list = html! { @for one in launcher.launches.iter().rev() {
        p { code { (one.command) } " " (match one.has_succeeded {
            None => badge("idle", page.t("running")),
            Some(true) => badge("good", page.t("done")),
            Some(false) => badge("bad", page.t("incomplete")),
        }) }
        @if one.has_succeeded != Some(true) && !one.said.is_empty() { pre { (one.said) } }
    } };
    page.card("Started from here", "", list)
}

fn start(page: &Page, launcher: &Launcher) -> Markup {
    let many = |title: &str, name: &str, values: &[String]| {
        html! { label { (title) select name=(name) multiple size="5" { @for value in values { option value=(value) { (value) } } } } }
    };
    let form = html! { form.filters method="post" action={ "start?lang=" (code(page.language())) } {
        label { (page.t("Plan")) select name="plan" {
            option value="" { (page.t("None")) }
            @for plan in &launcher.plans { option { (plan) } }
        } }
        (many(page.t("Variants"), "variant", &launcher.variants))
        (many(page.t("Suites"), "suite", &launcher.suites))
        label.check { input type="checkbox" name="rerun"; (page.t("Measure again what is stored")) }
        label.check { input type="checkbox" name="yes"; (page.t("Agree to a download of more than 2 GB, and to a cost of more than $1")) }
        button.primary { (page.t("Start")) }
    } };
    page.card(
        "Start a sweep",
        page.t("With nothing chosen, it measures the speed of your own variants."),
        form,
    )
}
