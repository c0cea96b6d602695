//! One conversation's frames, in both directions, whatever carries them.

use crate::Error;
use crate::wire::blobs_client::BlobsClient;
use crate::wire::{Frame, frame::Kind};
use futures::channel::mpsc;
use futures::stream::BoxStream;
use futures::{Sink, SinkExt, StreamExt};
use llmfleet_common::{Progress, ProgressSink};
use std::pin::Pin;
use tonic::Streaming;
use tonic::transport::Channel;

/// Both halves are cancel-safe.
pub(crate) struct Pipe {
    pub outgoing: Outgoing,
    pub incoming: Incoming,
}

/// `None` after a failure, since a sink may panic if it is used again.
pub(crate) struct Outgoing(Option<Pin<Box<dyn Sink<Frame, Error = Error> + Send>>>);

pub(crate) struct Incoming(pub BoxStream<'static, Result<Frame, Error>>);

impl Pipe {
    /// Starts a conversation over gRPC.
    pub(crate) async fn call(channel: Channel, opening: Kind) -> Result<Self, Error> {
        let (mut outgoing, frames) = Outgoing::queue();
        outgoing.send(opening).await?;
        let answers = BlobsClient::new(channel).converse(frames).await?.into_inner();
        Ok(Self { outgoing, incoming: Incoming::of_grpc(answers) })
    }

    pub(crate) async fn send(&mut self, kind: Kind) -> Result<(), Error> {
        self.outgoing.send(kind).await
    }

    pub(crate) async fn next(&mut self, progress: &ProgressSink) -> Result<Kind, Error> {
        self.incoming.next(progress).await
    }

    /// Waits a moment for the relay to end the conversation, since hanging up could lose our last frame.
    pub(crate) async fn hear_out(&mut self) {
        let end = async { while let Some(Ok(_)) = self.incoming.0.next().await {} };
        let _ = tokio::time::timeout(std::time::Duration::from_secs(1), end).await;
    }
}

impl Outgoing {
    pub(crate) fn new(sink: impl Sink<Frame, Error = Error> + Send + 'static) -> Self {
        Self(Some(Box::pin(sink)))
    }

    /// With the stream that gRPC sends.
    pub(crate) fn queue() -> (Self, mpsc::Receiver<Frame>) {
        let (queue, queued) = mpsc::channel(2);
        (Self::new(queue.sink_map_err(|_| closed())), queued)
    }

    pub(crate) async fn send(&mut self, kind: Kind) -> Result<(), Error> {
        let sent = self.0.as_mut().ok_or_else(closed)?.send(Frame { kind: Some(kind) }).await;
        sent.inspect_err(|_| self.0 = None)
    }

    pub(crate) async fn report(&mut self, progress: &Progress) -> Result<(), Error> {
        self.send(Kind::Progress(serde_json::to_string(progress)?)).await
    }
}

impl Incoming {
    pub(crate) fn of_grpc(frames: Streaming<Frame>) -> Self {
        Self(frames.map(|frame| Ok(frame?)).boxed())
    }

    /// The next frame that is not progress. A refusal is an error, and so is the end.
    pub(crate) async fn next(&mut self, progress: &ProgressSink) -> Result<Kind, Error> {
        loop {
            match self.0.next().await.ok_or_else(closed)??.kind {
                Some(Kind::Progress(json)) => progress(serde_json::from_str(&json)?),
                Some(Kind::Refusal(refusal)) => return Err(Error::Refused(refusal)),
                Some(kind) => return Ok(kind),
                None => return Err(Error::Unexpected),
            }
        }
    }
}

fn closed() -> Error {
    Error::link("the connection was closed")
}
