//! HTTP/1.1, spoken directly. A general client costs more CPU for each token than all the rest together.

mod body;
mod dial;
mod pool;
mod response;
mod tls;

pub(crate) use response::{End, Response};

use crate::{Error, Result};
use dial::Dialer;
use llmfleet_common::Endpoint;
use pool::Pool;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use url::Url;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}
type Socket = Box<dyn Stream>;

/// The way to one host.
pub(crate) struct Transport {
    dialer: Dialer,
    pool: Pool,
    is_secure: bool,
}

impl Transport {
    pub(crate) fn new(root: &Url, endpoint: Option<&Endpoint>) -> Result<Self> {
        let is_secure = root.scheme() == "https";
        Ok(Self { dialer: Dialer::new(root, endpoint)?, pool: Pool::new(is_secure), is_secure })
    }

    /// The request's first line, and the headers that the route needs.
    pub(crate) fn opening(&self, method: &str, url: &Url) -> String {
        self.dialer.opening(method, url)
    }

    pub(crate) async fn connect(&self, shown: &str) -> Result<()> {
        self.dialer.connect(shown).await.map(drop)
    }

    /// Sends a request once, and waits for the head of its response. Without `reuses_plain`, only a TLS
    /// connection is used twice. `shown` names the request in errors.
    pub(crate) async fn send(
        &self,
        request: Vec<u8>,
        reuses_plain: bool,
        shown: &str,
    ) -> Result<Response<'_>> {
        let pool = (self.is_secure || reuses_plain).then_some(&self.pool);
        let mut socket = match pool.and_then(Pool::take) {
            Some(socket) => socket,
            // Boxed, since a handshake's state would make every stream's future large.
            None => Box::pin(self.dialer.connect(shown)).await?,
        };
        // A server that refuses a long request may close before it is written, and still say why.
        if socket.write_all(&request).await.is_ok() {
            socket.flush().await.ok();
        }
        drop(request);
        Response::receive(socket, pool).await?.ok_or_else(|| Error::Hangup { url: shown.to_owned() })
    }
}
