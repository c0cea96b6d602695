//! The way to the home's controller. Where none is running, this command becomes it.

use crate::context::Context;
use crate::failure::bad_input;
use anyhow::{Result, anyhow};
use llmfleet_common::Home;
use llmfleet_controller::{Controller, Role};
use llmfleet_proto::{Call, HomeSocket, Operator, root_cause};
use serde::de::DeserializeOwned;
use std::error::Error as _;
use std::time::{Duration, Instant};
use tonic::{Code, Status, transport::Channel};

/// How long the lock's holder may go without answering.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY_PERIOD: Duration = Duration::from_millis(20);

pub(crate) struct Connection {
    home: Home,
    socket: HomeSocket,
    pub operator: Operator,
    own: Option<Controller>,
}

impl Connection {
    /// Runs `work`, and then closes the store if it was this command's.
    pub(crate) async fn with<Value>(
        context: &Context,
        work: impl AsyncFnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let own = Controller::start(&context.home, Role::Command).await?;
        let socket = HomeSocket::of(&context.home)?;
        let mut connection =
            Self { home: context.home.clone(), operator: Operator::new(socket.channel()), socket, own };
        let outcome = work(&mut connection).await;
        // A failing store is the cause of whatever else went wrong.
        connection.stop_own().await.and(outcome)
    }

    pub(crate) async fn ask<Answer: DeserializeOwned>(&mut self, call: &Call) -> Result<Answer> {
        let started = Instant::now();
        loop {
            match self.operator.ask(call).await {
                Err(status) if is_lost(&status) && started.elapsed() < PATIENCE => self.take_over().await?,
                answer => return answer.map_err(explain),
            }
        }
    }

    /// Whether this command is the controller.
    pub(crate) fn is_own(&self) -> bool {
        self.own.is_some()
    }

    /// For an agent inside this command.
    pub(crate) fn channel(&self) -> Channel {
        self.socket.channel()
    }

    /// The controller has gone, most likely with the command that started it.
    pub(crate) async fn take_over(&mut self) -> Result<()> {
        self.stop_own().await?;
        self.own = Controller::start(&self.home, Role::Command).await?;
        if self.own.is_none() {
            tokio::time::sleep(RETRY_PERIOD).await;
        }
        self.operator = Operator::new(self.channel());
        Ok(())
    }

    async fn stop_own(&mut self) -> Result<()> {
        let Some(controller) = self.own.take() else { return Ok(()) };
        Ok(controller.stop().await?)
    }
}

/// Whether the call never got its answer, as opposed to a refusal.
pub(crate) fn is_lost(status: &Status) -> bool {
    status.source().is_some()
        || matches!(status.code(), Code::Unavailable | Code::Cancelled | Code::Unknown | Code::Internal)
}

pub(crate) fn explain(status: Status) -> anyhow::Error {
    match status.code() {
        _ if is_lost(&status) => anyhow!("the controller does not answer ({})", root_cause(&status)),
        Code::InvalidArgument | Code::NotFound => bad_input(status.message()),
        _ => anyhow!("{}", status.message()),
    }
}
