//! `agent`: works for a fleet until it is stopped.

use crate::context::{Context, read_input};
use crate::failure::{agent_error, bad_input};
use crate::signals::{drain_on_signal, stop_signal};
use anyhow::Result;
use llmfleet_agent::{FleetAgent, Joining};
use llmfleet_common::PassKind;
use llmfleet_proto::identity::{Token, check_address};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet agent --join llmf1-...    The first time, with the line from `llmfleet fleet invite`
  llmfleet agent                     From then on

SIGTERM and Ctrl-C stop the job and keep what it has measured. SIGUSR1 lets the job end first.")]
pub(crate) struct Args {
    /// A token from `llmfleet fleet invite`. One that this home has joined with is not used again [env: LLMFLEET_JOIN]
    #[arg(long, value_name = "TOKEN")]
    join: Option<String>,
    /// A file that holds the token, which keeps it off the command line
    #[arg(long, value_name = "FILE")]
    join_file: Option<PathBuf>,
    /// What results and tables call this machine; remembered [default: the host's name]
    #[arg(long, value_parser = word)]
    name: Option<String>,
    /// For `--machine label=LABEL`; remembered
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',', value_parser = word)]
    labels: Vec<String>,
    /// Where the controller is now, if not where the token says; remembered
    #[arg(long, value_name = "HOST:PORT", value_parser = check_address)]
    controller: Option<String>,
    /// Exit once no sweep has work left for this machine
    #[arg(long)]
    exit_when_idle: bool,
    #[command(flatten)]
    pub env: super::EnvFile,
}

/// Selectors give some characters a meaning.
fn word(text: &str) -> Result<String, String> {
    let text = text.trim();
    let is_plain = |letter: char| !letter.is_control() && !",+*<>".contains(letter);
    let fits = (1..=64).contains(&text.chars().count()) && text.chars().all(is_plain);
    fits.then(|| text.to_owned()).ok_or_else(|| "use 1 to 64 characters, and none of , + * < >".into())
}

/// It is parsed here and not by clap, which would print a mistyped token.
pub(crate) fn read_token(text: &str, kind: PassKind) -> Result<Token> {
    let token: Token = text.parse().map_err(bad_input)?;
    match token.kind {
        _ if token.kind == kind => Ok(token),
        PassKind::Agent => {
            Err(bad_input("that token is for an agent; make one with `llmfleet fleet invite --operator`"))
        }
        PassKind::Operator => {
            Err(bad_input("that token is for an operator; use it with `llmfleet fleet join`"))
        }
    }
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let text = args.join_file.as_deref().map(read_input).transpose()?.or(args.join);
    // Read here, since it may come from the env file.
    let text = text.or_else(|| std::env::var("LLMFLEET_JOIN").ok().filter(|text| !text.is_empty()));
    let token = text.map(|text| read_token(&text, PassKind::Agent)).transpose()?;
    let mut agent = FleetAgent::claim(&context.home, stop_signal()?).await?;
    agent.exits_when_idle = args.exit_when_idle;
    drain_on_signal(agent.drain.clone())?;
    let joining = Joining { token, name: args.name, labels: args.labels, controller: args.controller };
    agent.join_and_serve(joining).await.map_err(agent_error)?;
    Ok(ExitCode::SUCCESS)
}
