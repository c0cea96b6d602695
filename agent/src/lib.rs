//! The agent: it asks a controller for jobs, does them one at a time, and reports each run.

mod bindings;
mod config;
mod fleet;
mod idle;
mod job;
mod link;
mod logs;
mod outbox;
mod pause;
mod rounds;
mod shift;
mod station;
mod worker;

pub use config::library;
pub use fleet::{FleetAgent, Joining};
pub use station::{Overrides, Station};

use llmfleet_common::{FileError, SweepId};
use outbox::Outbox;
use std::path::PathBuf;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use worker::Agent;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Config(#[from] llmfleet_registry::Invalid),
    #[error(transparent)]
    Runtimes(#[from] llmfleet_runtimes::Error),
    #[error(transparent)]
    Outbox(#[from] llmfleet_journal::Error),
    #[error(transparent)]
    Identity(#[from] llmfleet_proto::identity::Error),
    #[error("an agent is already running in {}; stop it, or give this one another --home", .0.display())]
    AlreadyRunning(PathBuf),
    #[error("this home has not joined a fleet; add --join with a token from `llmfleet fleet invite`")]
    NotJoined,
    /// In the controller's words.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// Whether the user must change something before another start is of any use.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Config(_) | Self::NotJoined | Self::Refused(_) => true,
            Self::Identity(error) => matches!(error, llmfleet_proto::identity::Error::Refused(_)),
            Self::Runtimes(error) => error.is_bad_input(),
            _ => false,
        }
    }
}

/// Does one sweep's jobs inside a command, with that command's keys and `localhost`, until `stop`.
/// `channel` must connect again by itself.
pub async fn serve_sweep(
    station: Station,
    sweep: SweepId,
    channel: Channel,
    stop: CancellationToken,
) -> Result<(), Error> {
    let agent = Agent::new(&station, Some(sweep), Outbox::in_memory(), None);
    let _awake = llmfleet_overnight::KeepAwake::start("llmfleet is measuring");
    let work = async {
        while let Some(duty) = stop.run_until_cancelled(agent.next_duty()).await {
            let outcome = agent.perform(&duty, &station, &stop).await;
            agent.conclude(duty.lease, outcome, &stop).await;
        }
        Ok(())
    };
    agent.connected(channel, None, work).await
}
