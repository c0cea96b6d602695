//! One kind of machine: its hardware, what to run on it, and all that it has measured.

use super::speed::{Lineup, Metric};
use super::{FIRST_SWEEP, fleet, history, overview};
use crate::layout::Section;
use crate::page::{Content, Page};
use crate::parts::figures::figure;
use crate::parts::table::Table;
use crate::source::Data;
use llmfleet_common::Hardware;
use llmfleet_common::text::memory_gb;
use maud::{Markup, html};

const MOST_CHOICES: usize = 8;

pub(super) fn gpus(hardware: &Hardware) -> String {
    let named = hardware.accelerators.iter().map(|gpu| match gpu.memory_bytes {
        Some(bytes) => format!("{} ({:.0} GB)", gpu.name, memory_gb(bytes)),
        None => gpu.name.clone(),
    });
    named.collect::<Vec<_>>().join(", ")
}

/// Of the memory that a model runs from.
pub(super) fn bandwidth(hardware: &Hardware) -> Option<f64> {
    hardware.inference_gpus().next().map_or(hardware.memory_bandwidth_gbps, |gpu| gpu.bandwidth_gbps)
}

pub(super) fn hardware(page: &Page, hardware: &Hardware) -> Markup {
    let facts = page
        .facts()
        .stored("Chip", hardware.chip.as_ref())
        .fact("CPU cores", hardware.cpu_limit.or(hardware.cpu_cores))
        .fact("GPU cores", hardware.gpu_cores)
        .stored("GPUs", Some(gpus(hardware)))
        .fact("Memory", hardware.memory_bytes.map(|bytes| format!("{} GB", figure(memory_gb(bytes)))))
        .fact("Bandwidth", bandwidth(hardware).map(|gbps| format!("{} GB/s", figure(gbps))))
        .stored("Vector instructions", Some(hardware.cpu_features.join(" ")))
        .stored("OS", hardware.os.as_ref())
        .stored("Driver", hardware.inference_gpus().find_map(|gpu| gpu.driver.as_ref()))
        .stored("Power mode", hardware.power_mode.as_ref());
    page.card("Hardware", "", facts.list())
}

pub(super) fn show<'a>(page: &Page<'a>, data: &Data<'a>) -> Option<Content> {
    let profile = page.places.profile(page.asked("machine")?)?;
    let mut members = if page.is_live() { data.source.machines() } else { Vec::new() };
    members.retain(|one| profile.names.contains(&&*one.machine.name));
    let choices = overview::recommendation(page, data).map(|choices| {
        let picks = choices.picks.iter();
        let rows: Vec<_> = picks
            .flat_map(|pick| pick.winner.iter().chain(&pick.runner_up).chain(&pick.others))
            .take(MOST_CHOICES)
            .collect();
        let most =
            rows.iter().map(|one| one.speed.tg_tps + one.speed.tg_sd.unwrap_or(0.0)).fold(0.0, f64::max);
        let table = overview::candidates(page, Table::new(page, "choices", &rows), |row| row, most)
            .prose("Why not", |one| {
                Some(html! { span lang="en" { (page.shown(one.lost_because.as_ref()?)) } })
            });
        page.card("What to run on it", &overview::rule(page, &choices), table.show())
    });
    let body = html! {
        (hardware(page, profile.hardware))
        (fleet::members(page, &members))
        (choices.unwrap_or_default())
        @if let Some((test, lineup)) = Lineup::of(page, &data.filtered(page), Metric::Decode) {
            @if page.is_live() { (page.filters_keeping("machine", [test])) }
            (lineup.table(page))
            div.grid { (lineup.against_prompt(page)) (lineup.against_limits(page)) (history::chart(page, data, &lineup, Metric::Decode)) }
            (page.downloads("speed"))
        } @else { (page.empty("No speed result matches.", FIRST_SWEEP)) }
    };
    Some(Content { title: page.place_name(&profile.id), section: Section::Fleet, body })
}
