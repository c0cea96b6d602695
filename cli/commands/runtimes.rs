//! `runtimes list|update`: which program serves each runtime, and the pinned versions.

use crate::context::Context;
use crate::failure::{bad_input, exit_code};
use crate::output::{self, Column, ProgressLine, Table};
use anyhow::Result;
use llmfleet_common::text::file_size;
use llmfleet_common::{LLAMA_CPP, OLLAMA, ProgramOrigin, RuntimeOffer};
use llmfleet_process::HostLock;
use llmfleet_runtimes::Runtimes;
use serde::Serialize;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmfleet runtimes list")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each runtime's build, where it comes from, and what hardware it leaves unused
    #[command(after_help = "Example:\n  llmfleet runtimes list --json")]
    List,
    /// Install another version and pin it in this home
    #[command(after_help = "Examples:\n  \
        llmfleet runtimes update                   The newest of each runtime\n  \
        llmfleet runtimes update llama.cpp 9222    One version, newer or older")]
    Update {
        /// llama.cpp, ollama, mlx or mtplx [default: the first two, and any other that is installed]
        runtime: Option<String>,
        /// [default: the newest]
        version: Option<String>,
    },
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    offer: RuntimeOffer,
    /// `None` until it is installed.
    program: Option<PathBuf>,
    pinned_version: Option<String>,
}

#[derive(Serialize)]
struct Updated {
    name: String,
    previous_version: Option<String>,
    pinned_version: Option<String>,
    error: Option<String>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let runtimes = context.runtimes()?;
    match args.action {
        Action::List => list(&runtimes, context.json).await,
        Action::Update { runtime, version } => {
            let names = match runtime {
                Some(name) => vec![runtimes.proper_name(&name).map_err(bad_input)?.to_owned()],
                None => {
                    let offers = runtimes.offers().await.into_iter();
                    let is_wanted = |offer: &RuntimeOffer| {
                        let is_usual = [LLAMA_CPP, OLLAMA].contains(&offer.name.as_str());
                        is_usual
                            || (offer.origin == ProgramOrigin::Pinned
                                && runtimes.program(&offer.name).is_some())
                    };
                    offers.filter(is_wanted).map(|offer| offer.name).collect()
                }
            };
            update(&runtimes, &names, version.as_deref(), context).await
        }
    }
}

async fn list(runtimes: &Runtimes, json: bool) -> Result<ExitCode> {
    let listed = runtimes.offers().await.into_iter().map(|offer| Listed {
        program: runtimes.program(&offer.name),
        pinned_version: runtimes.pinned_version(&offer.name),
        offer,
    });
    let listed: Vec<_> = listed.collect();
    if json {
        output::json(&listed)?;
    } else {
        print_list(&listed)?;
    }
    Ok(exit_code(listed.iter().all(|runtime| runtime.offer.problem.is_none())))
}

fn print_list(listed: &[Listed]) -> Result<()> {
    let mut table = Table::new(["runtime", "version", "from", "build", "state"].map(Column::text));
    for Listed { offer, .. } in listed {
        let origin = match offer.origin {
            ProgramOrigin::Configured => "agent.yaml",
            ProgramOrigin::Path => "PATH",
            ProgramOrigin::Pinned => "pinned",
        };
        let state = match (&offer.problem, offer.download_bytes) {
            (Some(_), _) => "unusable".to_owned(),
            (None, 0) => "ready".to_owned(),
            (None, bytes) => format!("{} to fetch", file_size(bytes)),
        };
        let version = offer.version.clone().unwrap_or_else(|| "-".into());
        table.row([offer.name.clone(), version, origin.into(), offer.build.clone(), state]);
    }
    output::print(table)?;
    let remarks = listed.iter().flat_map(|Listed { offer, .. }| {
        let marks =
            offer.shortfalls.iter().map(|shortfall| format!("{shortfall}, so its results are marked"));
        offer.problem.iter().cloned().chain(marks).map(|remark| (format!("{}:", offer.name), remark))
    });
    for (index, (label, remark)) in remarks.enumerate() {
        if index == 0 {
            output::print("")?;
        }
        output::note(&label, &remark)?;
    }
    output::next_step(
        "`llmfleet runtimes update` pins the newest builds. For a build of your own, put it on PATH or name it \
         in the home's agent.yaml.",
    )
}

async fn update(
    runtimes: &Runtimes,
    names: &[String],
    version: Option<&str>,
    context: &Context,
) -> Result<ExitCode> {
    let progress = ProgressLine::new();
    let _installing = HostLock::shared(|| progress.keep("Waiting for a speed measurement to end.")).await?;
    let mut updates = Vec::new();
    for name in names {
        let previous_version = runtimes.pinned_version(name);
        let error = match runtimes.update(name, version, &progress.sink()).await {
            Err(error) if error.is_bad_input() => return Err(bad_input(error)),
            outcome => outcome.err().map(|error| error.to_string()),
        };
        updates.push(Updated {
            name: name.clone(),
            previous_version,
            pinned_version: runtimes.pinned_version(name),
            error,
        });
    }
    progress.clear();
    updates.iter().filter_map(|update| update.error.as_ref()).for_each(output::error);
    if context.json {
        output::json(&updates)?;
    } else {
        print_updates(&updates, &runtimes.offers().await, context)?;
    }
    Ok(exit_code(updates.iter().all(|update| update.error.is_none())))
}

fn print_updates(updates: &[Updated], offers: &[RuntimeOffer], context: &Context) -> Result<()> {
    let mut in_use_moved = false;
    for Updated { name, previous_version, pinned_version, error } in updates {
        let (None, Some(version)) = (error, pinned_version) else { continue };
        let previous = previous_version.as_ref().filter(|&previous| previous != version);
        let change = previous.map_or("as before".into(), |previous| format!("in place of {previous}"));
        output::paragraph(&format!("{name} is installed and pinned at {version}, {change}."))?;
        if offers.iter().any(|offer| offer.name == *name && offer.origin != ProgramOrigin::Pinned) {
            output::warn(format_args!(
                "sweeps still use your own {name}; to use this one, write \
                 `runtimes: {{{name}: {{pinned: true}}}}` in {}",
                context.home.agent_config().display()
            ));
        } else {
            in_use_moved |= previous.is_some();
        }
    }
    if in_use_moved {
        output::next_step("`llmfleet sweep` measures again what the earlier build measured.")?;
    }
    Ok(())
}
