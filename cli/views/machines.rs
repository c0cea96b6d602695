//! The fleet's machines.

use crate::output::{self, Column, Table, local_time, rough_duration};
use anyhow::Result;
use jiff::Timestamp;
use llmfleet_analysis::status::{MachineState, MachineStatus};
use llmfleet_common::text::memory_gb;
use serde_json::{Value, json};

/// Less is no news.
const NOTABLE_SKEW_S: u64 = 30;

fn as_json(status: &MachineStatus) -> Value {
    let MachineStatus { machine, state, detail, job, last_contact, version, clock_skew_s, conditions } =
        status;
    json!({
        "name": machine.name, "id": machine.id, "state": state, "detail": detail, "chip": machine.hardware.chip,
        "profile": machine.hardware.profile(), "labels": machine.labels, "job": job, "last_contact": last_contact,
        "version": version, "clock_skew_s": clock_skew_s, "conditions": conditions,
        "hardware": machine.hardware, "runtimes": machine.runtimes,
    })
}

fn last_contact(status: &MachineStatus) -> String {
    let ago = |at: Timestamp| Timestamp::now().duration_since(at).as_secs().max(0).unsigned_abs();
    match status.last_contact {
        Some(at) if ago(at) < 24 * 3600 => format!("{} ago", rough_duration(ago(at))),
        Some(at) => local_time(at),
        None => "-".into(),
    }
}

fn clock(status: &MachineStatus) -> Option<String> {
    let skew = status.clock_skew_s.filter(|skew| skew.unsigned_abs() >= NOTABLE_SKEW_S)?;
    Some(format!(
        "its clock is {} {}",
        rough_duration(skew.unsigned_abs()),
        if skew > 0 { "ahead" } else { "behind" }
    ))
}

pub(crate) fn show_list(machines: &[MachineStatus], next: &str, json: bool) -> Result<()> {
    if json {
        return output::json(&machines.iter().map(as_json).collect::<Vec<_>>());
    }
    let has_labels = machines.iter().any(|status| !status.machine.labels.is_empty());
    let titles = ["name", "state", "profile", "job", "last contact", "labels"];
    let mut table = Table::new(titles.into_iter().take(5 + usize::from(has_labels)).map(Column::text));
    for status in machines {
        let job = status.job.as_ref().map_or("-".into(), |series| series.variant_key.clone());
        let machine = &status.machine;
        let labels = has_labels.then(|| machine.labels.join(" "));
        table.row(
            [
                machine.name.clone(),
                status.state.to_string(),
                machine.hardware.profile(),
                job,
                last_contact(status),
            ]
            .into_iter()
            .chain(labels),
        );
    }
    if machines.is_empty() {
        output::paragraph("The fleet has no machine yet.")
    } else {
        output::print(table)
    }?;
    for status in machines {
        let needs_telling =
            matches!(status.state, MachineState::Resting | MachineState::SetAside | MachineState::Suspect);
        let version = status.version.as_ref().filter(|version| *version != env!("CARGO_PKG_VERSION"));
        let remarks = [
            status.detail.clone().filter(|_| needs_telling),
            clock(status),
            version.map(|version| format!("it runs llmfleet {version}")),
        ];
        for remark in remarks.into_iter().flatten() {
            output::note(&format!("{}:", status.machine.name), &remark)?;
        }
    }
    output::next_step(next)
}

pub(crate) fn show_each(machines: &[MachineStatus]) -> Result<()> {
    for status in machines {
        let (machine, hardware) = (&status.machine, &status.machine.hardware);
        let size = |bytes: Option<u64>| {
            bytes.map(|bytes| format!(", {:.0} GB", memory_gb(bytes))).unwrap_or_default()
        };
        let state = status
            .detail
            .as_ref()
            .map_or(status.state.to_string(), |detail| format!("{}: {detail}", status.state));
        let mut facts = vec![
            ("state", Some(state)),
            ("job", status.job.as_ref().map(ToString::to_string)),
            ("last contact", Some(last_contact(status))),
            ("clock", clock(status)),
            ("labels", Some(machine.labels.join(", "))),
            ("profile", Some(hardware.profile())),
            ("chip", hardware.chip.clone().map(|chip| chip + &size(hardware.memory_bytes))),
        ];
        facts.extend(
            hardware
                .accelerators
                .iter()
                .map(|gpu| ("GPU", Some(format!("{}{}", gpu.name, size(gpu.memory_bytes))))),
        );
        facts.extend([("OS", hardware.os.clone()), ("llmfleet", status.version.clone())]);
        facts.extend(machine.runtimes.iter().map(|offer| {
            let remarks =
                offer.problem.iter().cloned().chain(offer.shortfalls.iter().map(ToString::to_string));
            (
                offer.name.as_str(),
                Some([offer.build.clone()].into_iter().chain(remarks).collect::<Vec<_>>().join("; ")),
            )
        }));
        facts.push(("keys for", Some(machine.key_hosts.iter().cloned().collect::<Vec<_>>().join(", "))));
        let mut table = Table::new([Column::text("name"), Column::text(output::plain(&machine.name))]);
        for (name, value) in facts
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)))
        {
            table.row([name.into(), value]);
        }
        output::print(format_args!("{table}\n"))?;
    }
    output::note("Next:", "`llmfleet results --machine NAME` shows what a machine has measured.")
}
