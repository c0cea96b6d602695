//! The way to the relay: QUIC where it works, else gRPC, and patience while the controller is away.

use crate::pipe::Pipe;
use crate::wire::{frame::Kind, refusal::Reason};
use crate::{Error, QuicRoute};
use llmfleet_common::{Progress, ProgressSink};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::time::Instant;
use tonic::transport::Channel;

const AVOID_QUIC_FOR: Duration = Duration::from_secs(600);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const WAIT_FOR_CONTROLLER: Duration = Duration::from_secs(900);
/// After a restart, the controller knows a machine's job again once that machine has reconnected.
const WAIT_FOR_JOB: Duration = Duration::from_secs(60);
/// An attempt that lasted this long was no part of the outage before it.
const FRESH_START: Duration = Duration::from_secs(60);
const MOST_DAMAGED: u32 = 2;

/// Called for each transfer, so that a renewed certificate or a new address takes effect.
pub type CurrentRoute = Arc<dyn Fn() -> Option<QuicRoute> + Send + Sync>;

pub(super) struct Link {
    channel: Channel,
    quic: Option<CurrentRoute>,
    /// The address at which QUIC failed while gRPC worked, and when.
    blocked: Mutex<Option<(String, Instant)>>,
}

impl Link {
    pub(super) fn new(channel: Channel, quic: Option<CurrentRoute>) -> Self {
        Self { channel, quic, blocked: Mutex::default() }
    }

    pub(super) async fn call(&self, opening: Kind) -> Result<Pipe, Error> {
        Pipe::call(self.channel.clone(), opening).await
    }

    /// Has `talk` over QUIC and, if that link fails at any point, again over gRPC.
    pub(super) async fn transfer<Talk>(
        &self,
        opening: &Kind,
        talk: impl Fn(Pipe) -> Talk,
    ) -> Result<(), Error>
    where
        Talk: Future<Output = Result<(), Error>>,
    {
        let route = self.quic.as_ref().and_then(|route| route()).filter(|route| !self.is_blocked(route));
        let address = route.as_ref().map(|route| route.address.clone());
        if let Some(route) = route {
            match async { talk(route.call(opening.clone()).await?).await }.await {
                Err(Error::Link { cause }) => tracing::debug!("QUIC failed: {cause}"),
                outcome => return outcome,
            }
        }
        let pipe = self.call(opening.clone()).await?;
        if let Some(address) = address {
            tracing::info!("no QUIC link to {address}, so files travel over gRPC for now");
            *self.blocked() = Some((address, Instant::now()));
        }
        talk(pipe).await
    }

    fn is_blocked(&self, route: &QuicRoute) -> bool {
        let blocked = self.blocked();
        blocked
            .as_ref()
            .is_some_and(|(address, since)| *address == route.address && since.elapsed() < AVOID_QUIC_FOR)
    }

    fn blocked(&self) -> MutexGuard<'_, Option<(String, Instant)>> {
        self.blocked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Retry<'a> {
    progress: &'a ProgressSink,
    attempt_began: Instant,
    waited: Duration,
    waited_for_job: Duration,
    damaged: u32,
}

impl<'a> Retry<'a> {
    pub(super) fn new(progress: &'a ProgressSink) -> Self {
        let zero = Duration::ZERO;
        Self { progress, attempt_began: Instant::now(), waited: zero, waited_for_job: zero, damaged: 0 }
    }

    /// Pauses if another attempt is worth making, and else returns `error`.
    pub(super) async fn after(&mut self, error: Error) -> Result<(), Error> {
        if self.attempt_began.elapsed() > FRESH_START {
            (self.waited, self.waited_for_job) = (Duration::ZERO, Duration::ZERO);
        }
        let pause = self.waited.clamp(FIRST_PAUSE, LONGEST_PAUSE);
        match (&error, error.reason()) {
            (_, Reason::Damaged) if self.damaged < MOST_DAMAGED => self.damaged += 1,
            (_, Reason::NoJob) if self.waited_for_job < WAIT_FOR_JOB => self.waited_for_job += pause,
            (Error::Link { .. }, _) if self.waited < WAIT_FOR_CONTROLLER => {
                (self.progress)(Progress::step("waiting for the controller"));
            }
            _ => return Err(error),
        }
        tracing::debug!("trying again: {error}");
        tokio::time::sleep(pause).await;
        (self.waited, self.attempt_began) = (self.waited + pause, Instant::now());
        Ok(())
    }
}
