//! The way to the home's controller. Where none is running, this command becomes it.

use crate::context::Context;
use crate::failure::bad_input;
use anyhow::{Result, anyhow};
use llmfleet_common::Home;
use llmfleet_controller::Controller;
use llmfleet_proto::identity::Dialer;
use llmfleet_proto::{Call, HomeSocket, Operator, root_cause};
use serde::de::DeserializeOwned;
use std::error::Error as _;
use std::time::{Duration, Instant};
use tonic::{Code, Status, transport::Channel};

/// How long the lock's holder may go without answering.
const PATIENCE: Duration = Duration::from_secs(15);
const START_TIME: Duration = Duration::from_secs(2);
const RETRY_PERIOD: Duration = Duration::from_millis(20);

enum Way {
    Local(HomeSocket),
    /// This home has joined a controller elsewhere as an operator.
    Remote(Dialer),
}

impl Way {
    fn channel(&self) -> Channel {
        match self {
            Self::Local(socket) => socket.channel(),
            Self::Remote(dialer) => dialer.channel(),
        }
    }
}

pub(crate) struct Connection {
    home: Home,
    way: Way,
    pub operator: Operator,
    own: Option<Controller>,
}

impl Connection {
    /// Runs `work`, and then closes the store if it was this command's.
    pub(crate) async fn with<Value>(
        context: &Context,
        work: impl AsyncFnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        Self::after(context, async { Ok(()) }, async |(), connection| work(connection).await).await
    }

    /// As [`Self::with`], and the store opens on another thread while `preparing` runs on this one.
    pub(crate) async fn after<Prepared, Value>(
        context: &Context,
        preparing: impl Future<Output = Result<Prepared>>,
        work: impl AsyncFnOnce(Prepared, &mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let (connection, prepared) = tokio::join!(biased; Self::open(context.home.clone()), preparing);
        let mut connection = connection?;
        let outcome = match prepared {
            Ok(prepared) => work(prepared, &mut connection).await,
            Err(error) => Err(error),
        };
        // A failing store is the cause of whatever else went wrong.
        connection.stop_own().await.and(outcome)
    }

    async fn open(home: Home) -> Result<Self> {
        let way = match Dialer::open(&home.operator_membership())? {
            Some(dialer) => dialer.renew_if_due().await.map(|()| Way::Remote(dialer))?,
            None => Way::Local(HomeSocket::of(&home)?),
        };
        let mut connection = Self { home, operator: Operator::new(way.channel()), way, own: None };
        if !connection.is_remote() {
            connection.attach().await?;
        }
        Ok(connection)
    }

    pub(crate) async fn ask<Answer: DeserializeOwned>(&mut self, call: &Call) -> Result<Answer> {
        let started = Instant::now();
        loop {
            match self.operator.ask(call).await {
                Err(status) if is_lost(&status) && !self.is_remote() && started.elapsed() < PATIENCE => {
                    self.take_over().await?
                }
                answer => return answer.map_err(explain),
            }
        }
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.way, Way::Remote(_))
    }

    /// Whether this command is the controller.
    pub(crate) fn is_own(&self) -> bool {
        self.own.is_some()
    }

    /// For an agent inside this command.
    pub(crate) fn channel(&self) -> Channel {
        self.way.channel()
    }

    /// The controller has gone, most likely with the command that started it.
    async fn take_over(&mut self) -> Result<()> {
        self.stop_own().await?;
        self.attach().await?;
        if self.own.is_none() {
            tokio::time::sleep(RETRY_PERIOD).await;
        }
        Ok(())
    }

    /// Becomes the controller, unless there is one.
    async fn attach(&mut self) -> Result<()> {
        self.own = start_own(&self.home).await?;
        if let Some(stand_in) = self.own.as_ref().map(Controller::home).filter(|own| **own != self.home) {
            self.way = Way::Local(HomeSocket::of(stand_in)?);
        }
        self.operator = Operator::new(self.channel());
        Ok(())
    }

    async fn stop_own(&mut self) -> Result<()> {
        let Some(controller) = self.own.take() else { return Ok(()) };
        Ok(controller.stop().await?)
    }
}

/// `None` where another command is the controller, or the fleet's is starting.
pub(crate) async fn start_own(home: &Home) -> Result<Option<Controller>> {
    if is_fleet_claimed(home) { Ok(None) } else { Ok(Controller::start(home, None).await?) }
}

pub(crate) fn is_fleet_claimed(home: &Home) -> bool {
    let lock = std::fs::File::open(home.fleet_lock());
    lock.is_ok_and(|file| matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
}

/// Gives a controller that a script has just put in the background the time to appear.
pub(crate) async fn await_fleet(context: &Context) {
    let started = Instant::now();
    while !context.home.operator_membership().exists()
        && !is_fleet_claimed(&context.home)
        && started.elapsed() < START_TIME
    {
        tokio::time::sleep(RETRY_PERIOD).await;
    }
}

/// Whether the call never got its answer, as opposed to a refusal.
pub(crate) fn is_lost(status: &Status) -> bool {
    status.source().is_some()
        || matches!(status.code(), Code::Unavailable | Code::Cancelled | Code::Unknown | Code::Internal)
}

pub(crate) fn explain(status: Status) -> anyhow::Error {
    match status.code() {
        _ if is_lost(&status) => anyhow!("the controller does not answer: {}", root_cause(&status)),
        Code::InvalidArgument | Code::NotFound => bad_input(status.message()),
        _ => anyhow!("{}", status.message()),
    }
}
