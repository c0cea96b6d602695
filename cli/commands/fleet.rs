//! `fleet`: the machines.

use super::agent::read_token;
use crate::connection::{Connection, await_fleet};
use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, local_time};
use crate::views::machines;
use anyhow::Result;
use llmfleet_analysis::status::{Invited, MachineStatus, Overview};
use llmfleet_common::text::{count, nearest};
use llmfleet_common::{MachineSelector, PassKind};
use llmfleet_proto::Call;
use llmfleet_proto::identity::{self, Dialer};
use serde::de::DeserializeOwned;
use serde_json::json;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet fleet invite
  llmfleet fleet list
  llmfleet fleet drain studio")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the machines, and what each is doing
    #[command(after_help = "Example:\n  llmfleet fleet list vendor=nvidia")]
    List {
        /// Names, profiles or selectors [default: all]
        #[arg(value_name = "MACHINE", value_delimiter = ',')]
        machines: Vec<String>,
    },
    /// Show all that is known of some machines
    #[command(after_help = "Example:\n  llmfleet fleet show studio")]
    Show(Machines),
    /// Print the line that lets a machine join
    #[command(
        after_help = "Examples:\n  llmfleet fleet invite\n  llmfleet fleet invite --uses 200 --expires 7d"
    )]
    Invite(Invite),
    /// Let machines finish their job, and give them no other
    #[command(after_help = "Example:\n  llmfleet fleet drain label=lab")]
    Drain(Machines),
    /// Give work again to machines that were drained or set aside
    #[command(after_help = "Example:\n  llmfleet fleet resume studio")]
    Resume(Machines),
    /// Cut machines or operators off at once; their results stay
    #[command(after_help = "Example:\n  llmfleet fleet remove old-laptop")]
    Remove(Machines),
    /// Make this home's commands use a controller on another machine
    #[command(
        after_help = "Example:\n  llmfleet fleet join llmf1-...    With the token of `llmfleet fleet invite --operator`"
    )]
    Join { token: String },
    /// Make this home's commands use its own store again
    #[command(after_help = "Example:\n  llmfleet fleet leave")]
    Leave,
}

#[derive(clap::Args)]
struct Machines {
    /// Names, profiles or selectors
    #[arg(value_name = "MACHINE", required = true, value_delimiter = ',')]
    machines: Vec<String>,
}

#[derive(clap::Args)]
struct Invite {
    /// How many machines may join with it
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    uses: u32,
    /// How long it works, such as 30min or 7d
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = seconds)]
    expires: u64,
    /// For using the CLI from another machine, not for an agent
    #[arg(long)]
    operator: bool,
    /// Make no token, and void every one that could still be used
    #[arg(long, conflicts_with_all = ["uses", "expires", "operator"])]
    revoke: bool,
}

fn seconds(text: &str) -> Result<u64, String> {
    llmfleet_registry::seconds("it", text.trim())
}

async fn ask<Answer: DeserializeOwned>(call: Call, context: &Context) -> Result<Answer> {
    Connection::with(context, async |connection| connection.ask(&call).await).await
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match args.action.unwrap_or(Action::List { machines: Vec::new() }) {
        Action::List { machines } => list(&machines, false, context).await?,
        Action::Show(Machines { machines }) => list(&machines, true, context).await?,
        Action::Invite(Invite { revoke: true, .. }) => {
            let revoked: usize = ask(Call::RevokeInvitations, context).await?;
            tell(context, &json!({"revoked": revoked}), &format!("Revoked {}.", count(revoked, "token")))?;
        }
        Action::Invite(Invite { uses, expires, operator, .. }) => {
            await_fleet(context).await;
            let kind = if operator { PassKind::Operator } else { PassKind::Agent };
            let invited = ask(Call::Invite { kind, uses, seconds: expires }, context).await?;
            show_invitation(&invited, kind, context.json)?;
        }
        Action::Drain(Machines { machines }) => {
            let drained: Vec<MachineStatus> =
                ask(Call::Drain { selectors: machines, drained: true }, context).await?;
            machines::show_list(
                &drained,
                "`llmfleet fleet resume NAME` gives a machine work again.",
                context.json,
            )?;
        }
        Action::Resume(Machines { machines }) => {
            let resumed: Vec<MachineStatus> =
                ask(Call::Drain { selectors: machines, drained: false }, context).await?;
            machines::show_list(
                &resumed,
                "`llmfleet coverage` shows what is left to measure.",
                context.json,
            )?;
        }
        Action::Remove(Machines { machines }) => {
            let names: Vec<String> = ask(Call::Remove(machines), context).await?;
            let text = format!(
                "Removed {}. If a token may have leaked too, run `llmfleet fleet invite --revoke`.",
                names.join(", ")
            );
            tell(context, &json!({"removed": names}), &text)?;
        }
        Action::Join { token } => join(&token, context).await?,
        Action::Leave => {
            let dialer = Dialer::open(&context.home.operator_membership())?;
            dialer
                .ok_or_else(|| bad_input("this home has not joined a controller as an operator"))?
                .forget()?;
            tell(context, &json!({"left": true}), "Commands use this home's own store again.")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn tell(context: &Context, document: &serde_json::Value, text: &str) -> Result<()> {
    if context.json { output::json(document) } else { output::paragraph(text) }
}

async fn list(selectors: &[String], in_full: bool, context: &Context) -> Result<()> {
    let picked = MachineSelector::parse_all(selectors).map_err(bad_input)?;
    let (all, operators, overview): (Vec<MachineStatus>, Vec<llmfleet_common::Pass>, Overview) =
        Connection::with(context, async |connection| {
            Ok((
                connection.ask(&Call::Machines).await?,
                connection.ask(&Call::Operators).await?,
                connection.ask(&Call::Overview).await?,
            ))
        })
        .await?;
    let is_picked = |MachineStatus { machine, .. }: &&MachineStatus| {
        MachineSelector::any_matches(&picked, &machine.name, &machine.labels, &machine.hardware)
    };
    let shown: Vec<MachineStatus> = all.iter().filter(is_picked).cloned().collect();
    if shown.is_empty()
        && let Some(text) = selectors.first()
    {
        let hint = nearest(text, all.iter().map(|status| status.machine.name.as_str()))
            .map(|name| format!("; did you mean `{name}`?"));
        return Err(bad_input(format!("no machine matches `{text}`{}", hint.unwrap_or_default())));
    }
    if in_full && !context.json {
        return machines::show_each(&shown);
    }
    let names: Vec<_> = operators.iter().map(|pass| pass.name.as_str()).collect();
    let operators =
        if names.is_empty() { String::new() } else { format!(" Operators elsewhere: {}.", names.join(", ")) };
    let next = match (overview.serves_fleet, shown.is_empty()) {
        (false, _) => "the fleet's controller is not running; start `llmfleet controller`.",
        (true, true) => "`llmfleet fleet invite` prints the line that lets a machine join.",
        (true, false) => "`llmfleet fleet show NAME` tells more, and `llmfleet sweep` puts them to work.",
    };
    machines::show_list(&shown, &format!("{next}{operators}"), context.json)
}

/// The line alone goes to stdout, and is never wrapped.
fn show_invitation(invited: &Invited, kind: PassKind, json: bool) -> Result<()> {
    let command = if kind == PassKind::Agent { "llmfleet agent --join" } else { "llmfleet fleet join" };
    let line = format!("{command} {}", invited.token);
    if json {
        let Invited { token, addresses, uses, expires_at } = invited;
        return output::json(
            &json!({"token": token, "command": line, "addresses": addresses, "uses": uses, "expires_at": expires_at}),
        );
    }
    let machines = count(invited.uses as usize, "machine");
    output::say(format_args!("Run this on {machines} before {}:\n", local_time(invited.expires_at)));
    output::print(line)?;
    output::say(format_args!("\nIt looks for the controller at {}.", invited.addresses.join(", ")));
    Ok(())
}

async fn join(token: &str, context: &Context) -> Result<()> {
    let token = read_token(token, PassKind::Operator)?;
    let name = format!("operator@{}", context.station().await?.machine.name);
    let dialer =
        Dialer::join(&context.home.operator_membership(), &token, &name).await.map_err(
            |error| match error {
                identity::Error::Refused(_) => bad_input(error),
                error => error.into(),
            },
        )?;
    let address = dialer.membership().addresses[0].clone();
    let text =
        format!("This home's commands now use the controller at {address}, until `llmfleet fleet leave`.");
    tell(context, &json!({"controller": address}), &text)
}
