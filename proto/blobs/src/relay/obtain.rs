//! Gets a file onto the controller, once however many ask: from its store, a machine or the file's source.

use super::{Relay, Reports, beside_others, on_controller, reporter, reporting, without_path};
use crate::Error;
use crate::pipe::Pipe;
use crate::wire::{Refusal, refusal::Reason};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use llmfleet_artifacts::{Hold, LocalFile, file_key};
use llmfleet_common::{Origin, ProgressSink, WeightFile};
use std::sync::Arc;
use std::time::Duration;

/// After a start, the machine that has a file may not be back yet.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Shelf {
    Weights,
    Packages,
}

pub(super) struct Obtained {
    pub copy: LocalFile,
    _held: Hold,
}

/// Its waiters drive it, so it stops with the last of them. What has arrived by then is kept.
pub(super) struct Flight {
    outcome: Shared<BoxFuture<'static, Result<Option<Arc<Obtained>>, Refusal>>>,
    reports: Reports,
}

impl Relay {
    /// `None` for a file that has no source and that nobody has.
    pub(super) async fn obtain(
        &self,
        shelf: Shelf,
        file: &WeightFile,
        pipe: &mut Pipe,
    ) -> Result<Option<Arc<Obtained>>, Error> {
        let flight = self.0.flights.join((shelf, file_key(file)), || {
            let (relay, file, (progress, reports)) = (self.clone(), file.clone(), reporter());
            let outcome = async move {
                let found = relay.seek(shelf, &file, &progress).await;
                found.map(|found| found.map(Arc::new)).map_err(|error| {
                    let mut refusal = on_controller(&error).refusal();
                    // The source has other bytes than were pinned, which asking again does not change.
                    if refusal.reason() == Reason::Damaged {
                        refusal.set_reason(Reason::Final);
                    }
                    refusal
                })
            };
            Flight { outcome: outcome.boxed().shared(), reports }
        });
        reporting(pipe, flight.reports.clone(), flight.outcome.clone()).await?.map_err(Error::Refused)
    }

    async fn seek(
        &self,
        shelf: Shelf,
        file: &WeightFile,
        progress: &ProgressSink,
    ) -> Result<Option<Obtained>, Error> {
        let library = self.library(shelf);
        let held = library.hold(std::slice::from_ref(file)).await?;
        let has_no_source = shelf == Shelf::Weights && matches!(file.origin, Origin::Local { .. });
        let mut copy = None;
        if shelf == Shelf::Weights {
            let ours = without_path(file);
            if library.may_have(&ours) {
                let _lock = beside_others(progress).await?;
                copy = library.find(&ours, progress).await?;
            }
            if copy.is_none() {
                copy = self.0.peers.ask_around(file, progress).await?;
            }
            while copy.is_none() && has_no_source && self.0.started.elapsed() < TIME_TO_RECONNECT {
                tokio::time::sleep(TIME_TO_RECONNECT / 10).await;
                copy = self.0.peers.ask_around(file, progress).await?;
            }
        }
        let copy = match copy {
            Some(copy) => copy,
            None if has_no_source => return Ok(None),
            None => {
                let _lock = beside_others(progress).await?;
                library.fetch_file(file, progress).await?
            }
        };
        Ok(Some(Obtained { copy, _held: held }))
    }
}
