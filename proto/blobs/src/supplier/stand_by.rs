//! Gives the relay the files that it asks for and this machine has.

use super::Supplier;
use crate::pipe::Pipe;
use crate::wire::{Answer, Ask, Nothing, frame::Kind};
use crate::{Error, handover};
use llmfleet_common::{Progress, WeightFile};
use llmfleet_process::HostLock;
use std::convert::Infallible;
use std::time::Duration;
use tokio::task::JoinSet;

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

impl Supplier {
    /// Answers the relay until it is dropped, and reconnects by itself.
    pub async fn run(&self) {
        loop {
            let Err(error) = self.stand_by().await;
            tracing::debug!("not standing by for the relay: {error}");
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn stand_by(&self) -> Result<Infallible, Error> {
        let mut pipe = self.link.call(Kind::StandBy(Nothing {})).await?;
        let (mut gifts, unheard) = (JoinSet::new(), Progress::silent());
        loop {
            let answer = tokio::select! {
                word = pipe.next(&unheard) => {
                    let Kind::Ask(Ask { ticket, file }) = word? else { return Err(Error::Unexpected) };
                    // Without a hash, this would be a way to read any path.
                    let file = serde_json::from_str(&file).ok().filter(|file: &WeightFile| {
                        (file.sha256.is_some() || file.git_sha1.is_some()) && self.library.may_have(file)
                    });
                    let has = file.is_some();
                    if let Some(file) = file {
                        gifts.spawn(self.clone().offer(ticket, file));
                    }
                    Answer { ticket, has }
                }
                Some(ended) = gifts.join_next() => Answer { ticket: ended.map_err(Error::link)?, has: false },
            };
            pipe.send(Kind::Answer(answer)).await?;
        }
    }

    async fn offer(self, ticket: u64, file: WeightFile) -> u64 {
        if let Err(error) = self.give(ticket, &file).await {
            tracing::debug!("did not give {} to the relay: {error}", file.name);
        }
        ticket
    }

    async fn give(&self, ticket: u64, file: &WeightFile) -> Result<(), Error> {
        let _held = self.library.hold(std::slice::from_ref(file)).await?;
        let _lock = HostLock::shared_for_peer(|| ()).await?;
        let Some(copy) = &self.library.find(file, &Progress::silent()).await? else { return Ok(()) };
        // A relay in this home then needs no copy.
        self.library.link(copy)?;
        let give = |mut pipe: Pipe| async move {
            handover::give(&mut pipe, &self.library, file, copy, &Progress::silent()).await
        };
        self.link.transfer(&Kind::Give(ticket), give).await
    }
}
