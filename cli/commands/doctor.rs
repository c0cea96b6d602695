//! `doctor`: what would keep this machine from measuring, and how to fix it. It installs nothing.

use crate::connection::Connection;
use crate::context::Context;
use crate::failure::exit_code;
use crate::output::{self, rough_duration};
use anyhow::Result;
use jiff::Timestamp;
use llmfleet_analysis::status::Overview;
use llmfleet_common::text::{count, file_size};
use llmfleet_common::{Home, LLAMA_CPP, Machine, OLLAMA, ProgramOrigin, RuntimeOffer, Thermal};
use llmfleet_hardware::{Capture, Description, describe};
use llmfleet_proto::Call;
use llmfleet_proto::identity::Dialer;
use serde::Serialize;
use std::path::Path;
use std::process::ExitCode;

/// Room for a mid-sized model and a runtime.
const AMPLE_BYTES: u64 = 20_000_000_000;
const LEAST_BYTES: u64 = 1_000_000_000;
const NOTABLE_SKEW_S: u64 = 60;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  llmfleet doctor\n  llmfleet doctor --json")]
pub(crate) struct Args {}

#[derive(Serialize)]
struct Finding {
    check: String,
    verdict: Verdict,
    /// With the remedy, where there is something to put right.
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// Sweeps run, and some results would be marked or missing.
    Warning,
    Fault,
}

impl Verdict {
    fn of(self, check: &str, detail: impl ToString) -> Finding {
        Finding { check: check.into(), verdict: self, detail: detail.to_string() }
    }
}

fn finding(check: &str, outcome: Result<String, impl ToString>, otherwise: Verdict) -> Finding {
    outcome.map_or_else(|cause| otherwise.of(check, cause), |detail| Verdict::Ok.of(check, detail))
}

pub(crate) async fn run(_: Args, context: &Context) -> Result<ExitCode> {
    let home = &context.home;
    let description = describe(&tokio::task::spawn_blocking(Capture::of_this_machine).await?);
    let mut findings = hardware(&description);
    findings.push(disk(home));
    let variants = context.registry().map(|registry| count(registry.variants().len(), "variant"));
    findings.push(finding("registry", variants, Verdict::Fault));
    match context.station().await {
        Ok(station) => findings.extend(runtimes(&station.machine)),
        Err(error) => findings.push(Verdict::Fault.of("agent.yaml", error)),
    }
    let sandbox = llmfleet_sandbox::check().await.map(|()| "generated code can be graded here".into());
    findings.push(finding("sandbox", sandbox, Verdict::Warning));
    if !home.operator_membership().exists() {
        findings.push(finding("store", store(context).await, Verdict::Fault));
    }
    for membership in [home.agent_membership(), home.operator_membership()] {
        findings.extend(way_to_controller(&membership).await);
    }

    if context.json {
        output::json(&findings)?;
    } else {
        for Finding { check, verdict, detail } in &findings {
            let word = match verdict {
                Verdict::Ok => "ok     ",
                Verdict::Warning => "warning",
                Verdict::Fault => "FAULT  ",
            };
            output::note(word, &format!("{check}: {detail}"))?;
        }
    }
    Ok(exit_code(findings.iter().all(|finding| finding.verdict != Verdict::Fault)))
}

fn hardware(machine: &Description) -> Vec<Finding> {
    let mut findings = vec![Verdict::Ok.of("hardware", machine.hardware.profile())];
    findings.extend(machine.problems.iter().map(|problem| Verdict::Warning.of("hardware", problem)));
    findings.extend(machine.hardware.inference_gpus().map(|gpu| {
        match (&gpu.driver, gpu.memory_bytes) {
            (_, None) => Verdict::Warning.of(
                "driver",
                format!("the {} does not tell its memory; install its maker's driver", gpu.name),
            ),
            (driver, _) => Verdict::Ok
                .of("driver", format!("{}, {}", gpu.name, driver.as_deref().unwrap_or("part of the OS"))),
        }
    }));
    let now = &machine.conditions;
    let hindrances = [
        (now.power_source == Some("battery"), "it runs on its battery; plug it in"),
        (now.power_mode == Some("low"), "it is in a low-power mode; switch that off"),
        (now.thermal == Some(Thermal::Throttled), "it is throttling; let it cool, and check its fans"),
    ];
    let present = hindrances.into_iter().filter(|(is_so, _)| *is_so);
    findings.extend(present.map(|(_, detail)| Verdict::Warning.of("conditions", detail)));
    findings
}

fn disk(home: &Home) -> Finding {
    let root = home.root();
    let written = std::fs::create_dir_all(root).and_then(|()| tempfile::tempfile_in(root));
    let space = written.and_then(|_| Ok(rustix::fs::statvfs(root)?));
    let space = match llmfleet_common::FileContext::on_file(space, "write", root) {
        Ok(space) if space.f_blocks == 0 => return Verdict::Ok.of("disk", "it does not tell its free space"),
        Ok(space) => space.f_bavail.saturating_mul(space.f_frsize),
        Err(error) => return Verdict::Fault.of("disk", error),
    };
    let free = format!("{} free in {}", file_size(space), root.display());
    match space {
        AMPLE_BYTES.. => Verdict::Ok.of("disk", free),
        LEAST_BYTES.. => {
            Verdict::Warning.of("disk", format!("{free}; larger models need a --home on a larger disk"))
        }
        _ => Verdict::Fault.of("disk", format!("{free}; free some space, or choose another --home")),
    }
}

/// The two usual ones, and any other that the user has set up.
fn runtimes(machine: &Machine) -> impl Iterator<Item = Finding> {
    let matters = |offer: &&RuntimeOffer| {
        [LLAMA_CPP, OLLAMA].contains(&offer.name.as_str()) || offer.origin != ProgramOrigin::Pinned
    };
    machine.runtimes.iter().filter(matters).map(|offer| match (&offer.problem, offer.shortfalls.first()) {
        (Some(problem), _) => Verdict::Fault.of(&offer.name, problem),
        (None, Some(shortfall)) => Verdict::Warning
            .of(&offer.name, format!("{shortfall}, so its speeds are marked; put a build that does on PATH")),
        (None, None) if offer.origin == ProgramOrigin::Pinned => {
            Verdict::Ok.of(&offer.name, format!("{}, which a sweep installs when it needs it", offer.build))
        }
        (None, None) => Verdict::Ok.of(&offer.name, &offer.build),
    })
}

async fn store(context: &Context) -> Result<String> {
    let overview: Overview =
        Connection::with(context, async |connection| connection.ask(&Call::Overview).await).await?;
    let fleet = match (overview.machines, overview.serves_fleet) {
        (0, _) => String::new(),
        (machines, true) => format!("; its controller serves {}", count(machines, "machine")),
        (_, false) => "; its fleet's controller is not running".into(),
    };
    Ok(format!("it opens, with results of {}{fleet}", count(overview.variants_with_results.len(), "variant")))
}

/// Nothing where the home has not joined a fleet.
async fn way_to_controller(membership: &Path) -> Vec<Finding> {
    let knocked = match Dialer::open(membership) {
        Ok(None) => return Vec::new(),
        Ok(Some(dialer)) => dialer.knock().await.map(|time| (dialer.membership().addresses, time)),
        Err(error) => Err(error),
    };
    let (addresses, time) = match knocked {
        Ok(answer) => answer,
        Err(error) => return vec![Verdict::Fault.of("controller", error)],
    };
    let clock = time.map(|time| match Timestamp::now().duration_since(time).as_secs().unsigned_abs() {
        ..NOTABLE_SKEW_S => Verdict::Ok.of("clock", "it agrees with the controller's"),
        skew => Verdict::Warning.of(
            "clock",
            format!("it is {} off the controller's; switch on network time on both", rough_duration(skew)),
        ),
    });
    let answers = format!("it answers at {}", addresses.first().map_or("", String::as_str));
    [Verdict::Ok.of("controller", answers)].into_iter().chain(clock).collect()
}
