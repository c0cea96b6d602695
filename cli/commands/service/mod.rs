//! `service`: the controller or the agent under systemd or launchd.

mod host;
mod install;
mod keys;
#[cfg(test)]
mod tests;
mod unit;

use crate::context::Context;
use crate::failure::exit_code;
use crate::output;
use anyhow::Result;
use host::{Host, State};
use std::process::ExitCode;
use unit::Role;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet service install controller --agent
  llmfleet service install agent --join TOKEN
  llmfleet service status")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write and start a systemd unit or a launchd job, which survives logout and reboot
    Install(install::Args),
    /// Stop the service and remove its unit. The home stays
    #[command(after_help = "Example:\n  llmfleet service uninstall agent")]
    Uninstall {
        /// [default: both]
        role: Option<Role>,
    },
    /// Show whether the services run, and where their logs are
    #[command(after_help = "Example:\n  llmfleet service status --json")]
    Status,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let hosts = Host::all()?;
    match args.action.unwrap_or(Action::Status) {
        Action::Install(args) => install::run(args, &hosts, context),
        Action::Uninstall { role } => uninstall(role, &hosts, context.json),
        Action::Status => status(&hosts, context.json),
    }
}

fn installed(hosts: &[Host]) -> impl Iterator<Item = (&Host, Role)> {
    let places = hosts.iter().flat_map(|host| [Role::Controller, Role::Agent].map(|role| (host, role)));
    places.filter(|&(host, role)| host.file(role).symlink_metadata().is_ok())
}

fn uninstall(only: Option<Role>, hosts: &[Host], json: bool) -> Result<ExitCode> {
    let mut removed = Vec::new();
    for (host, role) in installed(hosts).filter(|&(_, role)| only.is_none_or(|only| only == role)) {
        host.uninstall(role)?;
        if !json {
            output::paragraph(&format!("Stopped the {role} and removed {}.", host.file(role).display()))?;
        }
        removed.push(role);
    }
    if json {
        output::json(&serde_json::json!({ "removed": removed }))?;
    } else if removed.is_empty() {
        output::paragraph("No such service is installed.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn status(hosts: &[Host], json: bool) -> Result<ExitCode> {
    let states: Vec<_> = installed(hosts).map(|(host, role)| host.state(role)).collect::<Result<_>>()?;
    if json {
        output::json(&states)?;
    } else if states.is_empty() {
        output::paragraph("No service is installed.")?;
        output::next_step("`llmfleet service install controller`, or `agent --join TOKEN`.")?;
    } else {
        states.iter().try_for_each(show)?;
    }
    Ok(exit_code(!states.is_empty() && states.iter().all(State::runs)))
}

fn show(state: &State) -> Result<()> {
    let verdict = match (state.pid, state.exit_code) {
        (Some(pid), _) => format!("runs, as process {pid}"),
        (None, Some(code)) if code != 0 => {
            format!("is not running: it exited with {code}, and its log says why")
        }
        (None, _) => "is not running".into(),
    };
    output::paragraph(&format!("The {} {verdict}.", state.role))?;
    output::print(format_args!("  Unit: {}", output::plain(&state.file.to_string_lossy())))?;
    output::print(format_args!("  Log:  {}", state.log))
}
