//! Conversations over QUIC. Each has a connection of its own, so nothing is sent between transfers.

use crate::Error;
use crate::pipe::{Incoming, Outgoing, Pipe};
use crate::wire::{Frame, frame::Kind};
use bytes::{Bytes, BytesMut};
use futures::{FutureExt, StreamExt, future, sink, stream};
use prost::Message;
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{
    Endpoint, EndpointConfig, MtuDiscoveryConfig, RecvStream, SendStream, TokioRuntime, TransportConfig,
};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncReadExt;

const ALPN: &[u8] = b"llmfleet-blobs/1";
/// After this much silence, gRPC takes over.
const SILENCE: Duration = Duration::from_secs(2);
const KEEP_ALIVE: Duration = Duration::from_millis(400);
/// Fills 10 Gbit/s at a round trip of 12 ms, and 1 Gbit/s at 130 ms.
const WINDOW_BYTES: u32 = 16 << 20;
/// Where the path has room: quinn hands the kernel ten packets at once, which must fit in 64 KB.
const LARGEST_PACKET: u16 = 6400;
const SOCKET_BUFFER_BYTES: usize = 4 << 20;
/// As for gRPC.
const MAX_FRAME_BYTES: u32 = 4 << 20;
/// Set in a frame's length where raw data follows, which saves encoding it.
const RAW: u32 = 1 << 31;

/// How an agent reaches the relay over QUIC.
#[derive(Clone)]
pub struct QuicRoute {
    /// `host:port`
    pub address: String,
    /// The name in the controller's certificate.
    pub server_name: String,
    pub tls: rustls::ClientConfig,
}

impl QuicRoute {
    /// Tries all of the host's addresses at once.
    pub(crate) async fn call(mut self, opening: Kind) -> Result<Pipe, Error> {
        self.tls.alpn_protocols = vec![ALPN.into()];
        let tls = QuicClientConfig::try_from(self.tls).map_err(Error::link)?;
        let mut config = quinn::ClientConfig::new(Arc::new(tls));
        config.transport_config(transport());
        let connecting = async {
            let addresses = tokio::net::lookup_host(&self.address).await?;
            let attempts: Vec<_> = addresses
                .map(|address| connect(config.clone(), address, &self.server_name).boxed())
                .collect();
            if attempts.is_empty() {
                return Err(io::Error::other("the host has no address"));
            }
            Ok(future::select_ok(attempts).await?.0)
        };
        let connected = tokio::time::timeout(SILENCE, connecting).await.map_err(Error::link)?;
        let mut pipe = pipe(connected.map_err(Error::link)?);
        pipe.send(opening).await?;
        Ok(pipe)
    }
}

async fn connect(
    config: quinn::ClientConfig,
    to: SocketAddr,
    name: &str,
) -> io::Result<(SendStream, RecvStream)> {
    let any: IpAddr = if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let endpoint = endpoint(UdpSocket::bind((any, 0))?, None)?;
    let connection = endpoint.connect_with(config, to, name).map_err(io::Error::other)?.await?;
    Ok(connection.open_bi().await?)
}

pub(crate) fn listen(socket: UdpSocket, mut tls: rustls::ServerConfig) -> io::Result<Endpoint> {
    tls.alpn_protocols = vec![ALPN.into()];
    let tls = QuicServerConfig::try_from(tls).map_err(io::Error::other)?;
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(tls));
    config.transport_config(transport());
    endpoint(socket, Some(config))
}

fn endpoint(socket: UdpSocket, server: Option<quinn::ServerConfig>) -> io::Result<Endpoint> {
    // The system may allow less, which costs only speed.
    let buffers = socket2::SockRef::from(&socket);
    let _ = (
        buffers.set_recv_buffer_size(SOCKET_BUFFER_BYTES),
        buffers.set_send_buffer_size(SOCKET_BUFFER_BYTES),
    );
    let mut config = EndpointConfig::default();
    config.max_udp_payload_size(LARGEST_PACKET).map_err(io::Error::other)?;
    Endpoint::new(config, server, socket, Arc::new(TokioRuntime))
}

fn transport() -> Arc<TransportConfig> {
    let mut discovery = MtuDiscoveryConfig::default();
    discovery.upper_bound(LARGEST_PACKET);
    let mut transport = TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(1u8.into())
        .max_concurrent_uni_streams(0u8.into())
        .datagram_receive_buffer_size(None)
        .stream_receive_window(WINDOW_BYTES.into())
        .send_window(WINDOW_BYTES.into())
        .initial_rtt(Duration::from_millis(100))
        .max_idle_timeout(SILENCE.try_into().ok())
        .keep_alive_interval(Some(KEEP_ALIVE))
        .mtu_discovery_config(Some(discovery));
    Arc::new(transport)
}

/// A frame is its length in four bytes, then its content.
pub(crate) fn pipe((send, receive): (SendStream, RecvStream)) -> Pipe {
    let outgoing = sink::unfold(send, |mut send: SendStream, frame: Frame| async move {
        let (flag, content) = match frame {
            Frame { kind: Some(Kind::Data(data)) } => (RAW, data),
            frame => (0, frame.encode_to_vec().into()),
        };
        let length = Bytes::copy_from_slice(&(content.len() as u32 | flag).to_be_bytes());
        send.write_all_chunks(&mut [length, content]).await.map_err(Error::link)?;
        Ok(send)
    });
    let incoming = stream::try_unfold(receive, |mut receive| async move {
        let frame = read_frame(&mut receive).await.map_err(Error::link)?;
        Ok(Some((frame, receive)))
    });
    Pipe { outgoing: Outgoing::new(outgoing), incoming: Incoming(incoming.boxed()) }
}

async fn read_frame(receive: &mut RecvStream) -> io::Result<Frame> {
    let header = receive.read_u32().await?;
    let length = header & !RAW;
    if length > MAX_FRAME_BYTES {
        return Err(io::Error::other("a frame is too long"));
    }
    let mut content = BytesMut::with_capacity(length as usize);
    let mut rest = receive.take(length.into());
    while rest.limit() > 0 {
        if rest.read_buf(&mut content).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    if header & RAW == 0 {
        return Ok(Frame::decode(content)?);
    }
    Ok(Frame { kind: Some(Kind::Data(content.freeze())) })
}
