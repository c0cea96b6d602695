//! An agent that stays: it joins a fleet, and works whenever its own settings allow.

use crate::outbox::Outbox;
use crate::shift::Shift;
use crate::worker::Agent;
use crate::{Error, Overrides, Station};
use llmfleet_blobs::{CurrentRoute, QuicRoute, Supplier};
use llmfleet_common::{Home, JobOutcome};
use llmfleet_files::write_secret;
use llmfleet_overnight::{cluster_labels, restore_leftovers};
use llmfleet_process::FileLock;
use llmfleet_proto::identity::{Dialer, SERVER_NAME, Token};
use llmfleet_proto::{COPIED_HOME, to_json};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

/// How often an idle agent looks for a new driver, runtime or setting.
const SURVEY_PERIOD: Duration = Duration::from_secs(300);
const SETTLING_TIME: Duration = Duration::from_secs(1);
const RENEWAL_LOOK_PERIOD: Duration = Duration::from_secs(60);
/// A sweep that is submitted just after its agents start still finds them.
const IDLE_TIME_BEFORE_EXIT: Duration = Duration::from_secs(10);

/// What the command line says. All but the token is remembered.
#[derive(Default)]
pub struct Joining {
    pub token: Option<Token>,
    pub name: Option<String>,
    pub labels: Vec<String>,
    pub controller: Option<String>,
}

pub struct FleetAgent {
    home: Home,
    /// Stops the job at once. What it has measured is kept.
    pub stop: CancellationToken,
    /// Lets the job end, and then stops.
    pub drain: CancellationToken,
    pub exits_when_idle: bool,
    _lock: FileLock,
}

impl FleetAgent {
    /// A home has one. It first starts the services that an earlier one left stopped.
    pub async fn claim(home: &Home, stop: CancellationToken) -> Result<Self, Error> {
        let lock = FileLock::try_take(home.agent().join("lock"))?;
        let lock = lock.ok_or_else(|| Error::AlreadyRunning(home.root().into()))?;
        restore_leftovers(home).await.unwrap_or_else(|error| tracing::error!("{error}"));
        Ok(Self {
            home: home.clone(),
            stop,
            drain: CancellationToken::new(),
            exits_when_idle: false,
            _lock: lock,
        })
    }

    /// On the controller's own machine, through the home's socket.
    pub async fn serve_beside_controller(&self, channel: Channel) -> Result<(), Error> {
        self.serve(channel, None, Overrides::default()).await
    }

    pub async fn join_and_serve(&self, joining: Joining) -> Result<(), Error> {
        loop {
            let Some(dialer) = self.stop.run_until_cancelled(self.join(&joining)).await.transpose()? else {
                return Ok(());
            };
            let membership = dialer.membership();
            let overrides = Overrides {
                id: membership.machine,
                name: membership.name,
                labels: membership.labels,
                ..Overrides::default()
            };
            match self.serve(dialer.channel(), Some(&dialer), overrides).await {
                Err(Error::Refused(why)) if why == COPIED_HOME => {
                    dialer.forget()?;
                    // The clones of one image can share a token for several machines.
                    joining.token.as_ref().ok_or(Error::Refused(why))?;
                }
                outcome => return outcome,
            }
        }
    }

    async fn join(&self, joining: &Joining) -> Result<Dialer, Error> {
        let path = self.home.agent_membership();
        let known = Dialer::open(&path)?;
        let dialer = match joining.token.clone() {
            Some(mut token) => {
                token.addresses.splice(..0, joining.controller.clone());
                let overrides = Overrides { name: joining.name.clone(), ..Overrides::default() };
                Dialer::join(&path, &token, &Station::survey(&self.home, &overrides).await?.machine.name)
                    .await?
            }
            None => known.ok_or(Error::NotJoined)?,
        };
        joining.controller.iter().try_for_each(|address| dialer.prefer(address))?;
        dialer.change(|membership| {
            // The controller adds a number to a name that is taken.
            let is_numbered = |name: &String| {
                membership
                    .name
                    .as_ref()
                    .and_then(|given| given.rsplit_once('-'))
                    .is_some_and(|(stem, number)| stem == name && number.parse::<u32>().is_ok())
            };
            if let Some(name) = joining.name.as_ref().filter(|name| !is_numbered(name)) {
                membership.name = Some(name.clone());
            }
            if !joining.labels.is_empty() {
                membership.labels = joining.labels.clone();
            }
        })?;
        Ok(dialer)
    }

    async fn serve(
        &self,
        channel: Channel,
        dialer: Option<&Dialer>,
        mut overrides: Overrides,
    ) -> Result<(), Error> {
        // Remembered, so that a restart does not offer other builds until the controller has spoken.
        let remembered =
            std::fs::read(self.versions_file()).ok().and_then(|json| serde_json::from_slice(&json).ok());
        overrides.fleet_versions = Some(remembered.unwrap_or_default());
        overrides.labels.extend(cluster_labels());
        let supplier = Supplier::new(channel.clone(), dialer.map(quic_route), crate::library(&self.home)?);
        overrides.supplier = Some(supplier.clone());
        let station = Station::survey(&self.home, &overrides).await?;
        tracing::info!("this is {} ({})", station.machine.name, station.machine.hardware.profile());
        let (outbox, last_job) = Outbox::on_disk(&self.home.agent().join("outbox"))?;
        let agent = Agent::new(&station, None, outbox, last_job);
        let shift = Shift::new(&self.home, station.overnight.clone());
        agent.board.readiness.send_replace(shift.readiness(false));
        let work = async {
            tokio::select! {
                () = self.work(&agent, &shift, station, overrides) => {}
                () = supplier.run() => {}
                never = renew(dialer) => match never {},
                never = shift.keep(&agent.board, &self.drain) => match never {},
            }
            Ok(())
        };
        let outcome = agent.connected(channel, dialer, work).await;
        shift.restore_services().await;
        outcome
    }

    async fn work(&self, agent: &Agent, shift: &Shift, mut station: Station, mut overrides: Overrides) {
        let mut pulses = agent.board.pulse.subscribe();
        while !self.stop.is_cancelled() {
            let versions_of = |pulse: &llmfleet_proto::wire::Pulse| {
                pulse.runtime_versions.clone().into_iter().collect::<BTreeMap<_, _>>()
            };
            let has_new_versions = |pulse: &Option<_>| {
                pulse.as_ref().is_some_and(|pulse| Some(versions_of(pulse)) != overrides.fleet_versions)
            };
            let duty = tokio::select! {
                biased;
                duty = agent.next_duty() => Some(duty),
                () = self.stop.cancelled() => return,
                () = self.drain.cancelled() => return,
                () = stays_without_work(agent), if self.exits_when_idle => return tracing::info!("no work is left"),
                _ = pulses.wait_for(has_new_versions) => None,
                () = async {
                    sleep(SETTLING_TIME).await;
                    crate::idle::shed_unused_code();
                    sleep(SURVEY_PERIOD).await;
                } => None,
            };
            let versions = pulses.borrow().as_ref().map(versions_of);
            if let Some(versions) =
                versions.filter(|versions| Some(versions) != overrides.fleet_versions.as_ref())
            {
                write_secret(&self.versions_file(), &to_json(&versions))
                    .unwrap_or_else(|error| tracing::warn!("{error}"));
                overrides.fleet_versions = Some(versions);
            }
            // It runs for months, and must not stamp results with what it saw at its start.
            match Station::survey(&self.home, &overrides).await {
                Ok(fresh) => station = fresh,
                Err(error) => shift.rest_for_a_while(&error),
            }
            agent
                .board
                .machine
                .send_if_modified(|told| std::mem::replace(told, station.machine.clone()) != station.machine);
            shift.config.replace(station.overnight.clone());
            let Some(duty) = duty else { continue };
            let outcome = match duty.grant {
                None => None,
                Some(_) => {
                    let (_services, interrupt) = shift.begin_job(&self.stop).await;
                    agent.perform(&duty, &station, &interrupt).await
                }
            };
            // Told before the next job is asked for, or a machine that must rest would get one.
            let readiness = shift.readiness(self.drain.is_cancelled());
            // A job that fails as the disk fills is not at fault.
            let is_excused = |outcome: &JobOutcome| {
                outcome.failure().is_some() && shift.readiness(false).resting.is_some()
            };
            let outcome =
                outcome.map(|outcome| if is_excused(&outcome) { JobOutcome::Stopped } else { outcome });
            agent.board.readiness.send_replace(readiness);
            agent.conclude(duty.lease, outcome, &self.stop).await;
        }
    }

    fn versions_file(&self) -> PathBuf {
        self.home.agent().join("runtime-versions.json")
    }
}

fn quic_route(dialer: &Dialer) -> CurrentRoute {
    let dialer = dialer.clone();
    Arc::new(move || {
        let address = dialer.membership().addresses.first()?.clone();
        Some(QuicRoute { address, server_name: SERVER_NAME.into(), tls: dialer.client_config().ok()? })
    })
}

async fn stays_without_work(agent: &Agent) {
    let mut pulses = agent.board.pulse.subscribe();
    loop {
        pulses.wait_for(|pulse| pulse.as_ref().is_some_and(|pulse| !pulse.has_work)).await.ok();
        let work_comes = pulses.wait_for(|pulse| pulse.as_ref().is_none_or(|pulse| pulse.has_work));
        if tokio::time::timeout(IDLE_TIME_BEFORE_EXIT, work_comes).await.is_err() {
            return;
        }
    }
}

async fn renew(dialer: Option<&Dialer>) -> Infallible {
    let Some(dialer) = dialer else { return std::future::pending().await };
    loop {
        // The link tells of an unreachable controller, and of a removal.
        dialer.renew_if_due().await.unwrap_or_else(|error| tracing::debug!("{error}"));
        sleep(RENEWAL_LOOK_PERIOD).await;
    }
}
