//! The relay's two doors: a gRPC service and a QUIC endpoint.

use super::{Caller, Relay};
use crate::pipe::{Incoming, Outgoing, Pipe};
use crate::quic;
use crate::wire::Frame;
use crate::wire::blobs_server::{Blobs, BlobsServer};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use llmfleet_common::MachineId;
use rustls::pki_types::CertificateDer;
use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

/// In a request's extensions, says that it comes from the operator, who may [`upload`](crate::upload).
#[derive(Debug, Clone, Copy)]
pub struct Operator;

impl Relay {
    /// Refuses a request whose extensions hold neither a [`MachineId`] nor [`Operator`].
    pub fn service(&self) -> BlobsServer<Self> {
        BlobsServer::new(self.clone())
    }

    /// Serves until it is dropped, which closes every connection. `admit` names the holder of a certificate
    /// that `tls` has verified, with a token whose cancellation closes the connection.
    pub fn serve_quic<Admit>(
        &self,
        socket: UdpSocket,
        tls: rustls::ServerConfig,
        admit: Admit,
    ) -> impl Future<Output = io::Result<()>> + Send + use<Admit>
    where
        Admit: Fn(&CertificateDer) -> Option<(MachineId, CancellationToken)> + Send + Sync + 'static,
    {
        let (relay, admit) = (self.clone(), Arc::new(admit));
        async move {
            let endpoint = quic::listen(socket, tls)?;
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    incoming = endpoint.accept() => {
                        let Some(incoming) = incoming else { return Ok(()) };
                        connections.spawn(relay.clone().serve_connection(incoming, admit.clone()));
                    }
                    Some(_) = connections.join_next() => {}
                }
            }
        }
    }

    async fn serve_connection(
        self,
        incoming: quinn::Incoming,
        admit: Arc<impl Fn(&CertificateDer) -> Option<(MachineId, CancellationToken)>>,
    ) -> Option<()> {
        let connection = incoming.await.ok()?;
        let chain = connection.peer_identity()?.downcast::<Vec<CertificateDer>>().ok()?;
        let (machine, revoked) = admit(chain.first()?)?;
        let conversation = async {
            if let Ok(streams) = connection.accept_bi().await {
                self.converse(Caller { machine: Some(machine), is_operator: false }, quic::pipe(streams))
                    .await;
                // Closing first could lose the last frames.
                connection.closed().await;
            }
        };
        revoked.run_until_cancelled(conversation).await;
        connection.close(0u8.into(), b"this machine was removed from the fleet");
        Some(())
    }
}

#[tonic::async_trait]
impl Blobs for Relay {
    type ConverseStream = BoxStream<'static, Result<Frame, Status>>;

    async fn converse(
        &self,
        request: Request<Streaming<Frame>>,
    ) -> Result<Response<Self::ConverseStream>, Status> {
        let marks = request.extensions();
        let caller = Caller { machine: marks.get().copied(), is_operator: marks.get::<Operator>().is_some() };
        if caller.machine.is_none() && !caller.is_operator {
            return Err(Status::unauthenticated("the controller passes files only to machines of its fleet"));
        }
        let (relay, (outgoing, frames)) = (self.clone(), Outgoing::queue());
        let pipe = Pipe { outgoing, incoming: Incoming::of_grpc(request.into_inner()) };
        // A task of its own keeps its timers running while the caller reads nothing. It ends with the response.
        let mut task = JoinSet::new();
        task.spawn(async move { Relay::converse(&relay, caller, pipe).await });
        let frames = stream::unfold((frames, task), |(mut frames, task)| async move {
            Some((Ok(frames.next().await?), (frames, task)))
        });
        Ok(Response::new(frames.boxed()))
    }
}
