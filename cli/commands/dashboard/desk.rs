//! The handlers' one way to the home's controller.

use crate::connection::{Connection, is_fleet_claimed};
use crate::context::Context;
use anyhow::{Result, anyhow};
use futures::future::LocalBoxFuture;
use llmfleet_proto::Call;
use serde::de::DeserializeOwned;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

/// How soon a fleet's controller that wants the home gets it.
const LOOK_PERIOD: Duration = Duration::from_millis(500);

type Errand = Box<dyn for<'a> FnOnce(&'a mut Connection, &'a Context) -> LocalBoxFuture<'a, ()> + Send>;

#[derive(Clone)]
pub(super) struct Desk(mpsc::UnboundedSender<Errand>);

pub(super) struct Clerk(mpsc::UnboundedReceiver<Errand>);

impl Desk {
    pub(super) fn new() -> (Self, Clerk) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), Clerk(receiver))
    }

    pub(super) async fn ask<Answer: DeserializeOwned + Send + 'static>(&self, call: Call) -> Result<Answer> {
        self.with(|connection, _| Box::pin(async move { connection.ask(&call).await })).await
    }

    /// Errands take turns, so one that lasts holds up every page.
    pub(super) async fn with<Answer: Send + 'static>(
        &self,
        work: impl for<'a> FnOnce(&'a mut Connection, &'a Context) -> LocalBoxFuture<'a, Result<Answer>>
        + Send
        + 'static,
    ) -> Result<Answer> {
        let (sender, answer) = oneshot::channel();
        let errand: Errand = Box::new(|connection, context| {
            Box::pin(async move { drop(sender.send(work(connection, context).await)) })
        });
        drop(self.0.send(errand));
        answer.await.map_err(|_| anyhow!("the dashboard is stopping"))?
    }
}

impl Clerk {
    /// Keeps the store open, so that pages are quick, until a fleet's controller asks for it.
    pub(super) async fn work(mut self, context: &Context, stop: &CancellationToken) -> Result<()> {
        while !stop.is_cancelled() {
            let shift = async |connection: &mut Connection| {
                let errands = async {
                    while !(connection.is_own() && is_fleet_claimed(&context.home)) {
                        if let Ok(Some(errand)) = tokio::time::timeout(LOOK_PERIOD, self.0.recv()).await {
                            errand(connection, context).await;
                        }
                    }
                };
                stop.run_until_cancelled(errands).await;
                Ok(())
            };
            Connection::with(context, shift).await.inspect_err(|_| stop.cancel())?;
        }
        Ok(())
    }
}
