//! The stream to the controller, kept up for as long as the agent runs.

use crate::Error;
use crate::outbox::Outbox;
use jiff::Timestamp;
use llmfleet_common::{AgentRun, LeaseId, Machine, Progress, Readiness, SweepId, Test};
use llmfleet_proto::identity::Dialer;
use llmfleet_proto::wire::{self, FromAgent, from_agent, to_agent, work_client::WorkClient};
use llmfleet_proto::{MAX_QUESTION_BYTES, PROTOCOL, from_json, parse_id, to_json};
use std::convert::Infallible;
use std::error::Error as _;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, sleep_until, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, transport::Channel};

const HEARTBEAT_PERIOD: Duration = Duration::from_secs(5);
const ACTIVITY_PERIOD: Duration = Duration::from_millis(100);
const DELIVERY_TIME: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

/// What the link and the work tell each other.
pub(crate) struct Board {
    pub machine: watch::Sender<Machine>,
    /// From a job's arrival until the controller has acknowledged its end.
    pub duty: watch::Sender<Option<Duty>>,
    pub activity: watch::Sender<Option<Progress>>,
    pub readiness: watch::Sender<Readiness>,
    /// What the controller last said, while it is connected.
    pub pulse: watch::Sender<Option<wire::Pulse>>,
}

#[derive(Clone)]
pub(crate) struct Duty {
    pub lease: LeaseId,
    /// `None` for a job from before a restart, which only has reports left.
    pub grant: Option<wire::Grant>,
    /// The tests that are still this agent's, once the controller has narrowed the job.
    pub keep: Option<Vec<Test>>,
}

pub(crate) struct Link<'a> {
    pub board: &'a Board,
    pub outbox: &'a Outbox,
    pub channel: Channel,
    pub sweep: Option<SweepId>,
    /// `None` on the home's own socket.
    pub dialer: Option<&'a Dialer>,
    pub run: AgentRun,
}

impl Link<'_> {
    /// Runs until the controller refuses this agent for good.
    pub(crate) async fn keep_up(&self) -> Error {
        let (mut backoff, mut told) = (Backoff::default(), None);
        loop {
            // Once this agent is online, idle peers may take over the cells whose results it still holds.
            timeout(DELIVERY_TIME, self.outbox.emptied()).await.ok();
            let Err(status) = self
                .attend(|| {
                    tracing::info!("connected to the controller");
                    (backoff, told) = (Backoff::default(), None);
                })
                .await;
            self.board.pulse.send_replace(None);
            if is_refusal(&status, self.sweep.is_none()) {
                return Error::Refused(status.message().into());
            }
            let cause = llmfleet_proto::root_cause(&status);
            if self.dialer.is_some() && told.replace(cause.clone()).as_ref() != Some(&cause) {
                tracing::warn!("not connected, and trying again: {cause}");
            }
            backoff.wait().await;
        }
    }

    async fn attend(&self, on_connect: impl FnOnce()) -> Result<Infallible, Status> {
        use from_agent::Message::{Activity, Heartbeat, Ready};
        let board = self.board;
        let (mut machine, mut readiness) = (board.machine.subscribe(), board.readiness.subscribe());
        let (mut duty, mut activity) = (board.duty.subscribe(), board.activity.subscribe());
        let (sender, outgoing) = mpsc::channel(8);
        let closed = || Status::unavailable("the controller closed the connection");
        let send =
            async |message| sender.send(FromAgent { message: Some(message) }).await.map_err(|_| closed());

        send(self.hello()).await?;
        let mut client = WorkClient::new(self.channel.clone()).max_decoding_message_size(MAX_QUESTION_BYTES);
        let mut incoming = client.attend(ReceiverStream::new(outgoing)).await?.into_inner();
        on_connect();
        duty.mark_changed();
        activity.mark_changed();
        let mut heartbeats = interval_at(Instant::now() + HEARTBEAT_PERIOD, HEARTBEAT_PERIOD);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut next_activity = Instant::now();
        loop {
            let heartbeat = || Heartbeat(board.readiness.borrow().clone().into());
            let message = tokio::select! {
                // A refusal is read before a failed send hides it, and a change is told before `Ready`.
                biased;
                message = incoming.message() => self.take(message?.ok_or_else(closed)?.message).map(|()| None)?,
                _ = machine.changed() => Some(self.hello()),
                _ = readiness.changed() => Some(heartbeat()),
                _ = heartbeats.tick() => Some(heartbeat()),
                _ = duty.changed() => duty.borrow_and_update().is_none().then_some(Ready(wire::Ready {})),
                _ = async { sleep_until(next_activity).await; activity.changed().await } => {
                    next_activity = Instant::now() + ACTIVITY_PERIOD;
                    activity.borrow_and_update().clone().map(|progress| Activity(progress.into()))
                }
            };
            if let Some(message) = message {
                send(message).await?;
            }
        }
    }

    fn hello(&self) -> from_agent::Message {
        from_agent::Message::Hello(wire::Hello {
            protocol: PROTOCOL,
            version: env!("CARGO_PKG_VERSION").into(),
            json: to_json(&*self.board.machine.borrow()),
            sweep: self.sweep.map(|sweep| sweep.to_string()),
            lease: self.board.duty.borrow().as_ref().map(|duty| duty.lease.to_string()),
            clock_unix_ms: Timestamp::now().as_millisecond(),
            run_count: self.run.count,
            run_nonce: self.run.nonce,
            heartbeat: Some(self.board.readiness.borrow().clone().into()),
        })
    }

    fn take(&self, message: Option<to_agent::Message>) -> Result<(), Status> {
        match message {
            Some(to_agent::Message::Grant(grant)) => {
                let new = Duty { lease: parse_id(&grant.lease)?, grant: Some(grant), keep: None };
                self.board.duty.send_modify(|duty| _ = duty.get_or_insert(new));
            }
            Some(to_agent::Message::Narrow(narrow)) => {
                let (lease, keep) = (parse_id(&narrow.lease)?, from_json(&narrow.json)?);
                self.board.duty.send_if_modified(|duty| {
                    duty.as_mut()
                        .filter(|duty| duty.lease == lease)
                        .map(|duty| duty.keep = Some(keep))
                        .is_some()
                });
            }
            Some(to_agent::Message::Pulse(pulse)) => {
                if let Some(dialer) = self.dialer.filter(|_| !pulse.addresses.is_empty()) {
                    dialer.welcomed(&pulse.addresses).unwrap_or_else(|error| tracing::warn!("{error}"));
                }
                self.board.pulse.send_if_modified(|last| last.replace(pulse.clone()) != Some(pulse));
            }
            // A newer controller may say things that this agent does not know.
            None => {}
        }
        Ok(())
    }
}

/// Whether trying again is of no use. A fleet's agent outwaits a controller whose disk is full, and a command
/// tells its user.
pub(crate) fn is_refusal(status: &Status, is_patient: bool) -> bool {
    let is_from_controller = status.source().is_none();
    is_from_controller
        && match status.code() {
            Code::Aborted | Code::FailedPrecondition | Code::PermissionDenied | Code::Unauthenticated => true,
            Code::ResourceExhausted => !is_patient,
            _ => false,
        }
}

/// Waits longer each time, and not in step with other agents.
pub(crate) struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(Duration::from_millis(50))
    }
}

impl Backoff {
    pub(crate) async fn wait(&mut self) {
        sleep(self.0.mul_f64(0.5 + fastrand::f64())).await;
        self.0 = (self.0 * 2).min(LONGEST_BACKOFF);
    }
}
