//! A response, read against the clock.

use super::{Socket, body::Body, pool::Pool};
use crate::{Error, Result};
use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::pin::{Pin, pin};
use std::task::{Poll, ready};
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, ReadBuf};

const MAX_HEAD_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 256;
const READ_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Head {
    pub(crate) status: u16,
    pub(crate) location: Option<String>,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) should_retry: Option<bool>,
    length: Option<u64>,
    is_chunked: bool,
    closes: bool,
}

pub(crate) struct Response<'a> {
    pub(crate) head: Head,
    pub(super) socket: Socket,
    /// What came with the head.
    early: Vec<u8>,
    pool: Option<&'a Pool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Whole,
    Closed,
    Deadline,
}

impl Head {
    /// With its length, once it is whole.
    fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        let length = match response.parse(bytes) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) if bytes.len() < MAX_HEAD_BYTES => return Ok(None),
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                let kilobytes = MAX_HEAD_BYTES >> 10;
                return Err(Error::Malformed(format!(
                    "over {MAX_HEADERS} headers, or {kilobytes} kB of them"
                )));
            }
            Err(_) => return Err(Error::Malformed("something other than HTTP; it may want https://".into())),
        };
        let header = |name: &str| {
            let found = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
            str::from_utf8(found.value).ok().map(str::trim)
        };
        let says = |name, word| header(name).is_some_and(|value| value.to_ascii_lowercase().contains(word));
        let milliseconds = header("retry-after-ms").and_then(|text| Some(wait_in(text)? / 1000));
        let head = Self {
            status: response.code.unwrap_or_default(),
            location: header("location").map(str::to_owned),
            retry_after: milliseconds.or_else(|| wait_in(header("retry-after")?)),
            should_retry: header("x-should-retry").and_then(|text| text.parse().ok()),
            length: header("content-length").and_then(|text| text.parse().ok()),
            is_chunked: says("transfer-encoding", "chunked"),
            // llama-server keeps a connection after some responses, and closes it unannounced after others.
            closes: response.version == Some(0) || says("connection", "close") || says("server", "llama.cpp"),
        };
        Ok(Some((head, length)))
    }

    fn body(&self) -> Body {
        match self.length {
            _ if matches!(self.status, 204 | 304) => Body::ENDED,
            _ if self.is_chunked => Body::CHUNKED,
            Some(length) => Body::Sized(length),
            None => Body::UntilClose,
        }
    }
}

/// Seconds, or a date.
fn wait_in(text: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(text).ok()?;
        Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
    };
    Duration::try_from_secs_f64(text.parse().ok().or_else(until_date)?).ok()
}

impl<'a> Response<'a> {
    /// `None` if the connection closes first.
    pub(super) async fn receive(mut socket: Socket, pool: Option<&'a Pool>) -> Result<Option<Self>> {
        let mut early = Vec::new();
        loop {
            if let Some((head, length)) = Head::parse(&early)? {
                early.drain(..length);
                if head.status >= 200 {
                    return Ok(Some(Self { head, socket, early, pool }));
                }
                continue;
            }
            early.reserve(1024);
            if !matches!(socket.read_buf(&mut early).await, Ok(1..)) {
                return Ok(None);
            }
        }
    }

    /// Calls `on_data` with each part of the body and the time of its arrival, and takes the next deadline from it.
    pub(crate) async fn read(
        self,
        mut deadline: Instant,
        mut on_data: impl FnMut(&[u8], Instant) -> Result<Instant>,
    ) -> Result<End> {
        let Self { head, mut socket, early, pool } = self;
        let (mut body, mut is_reusable) = (head.body(), !head.closes);
        let mut take = |bytes: &[u8], deadline: &mut Instant| -> Result<Option<End>> {
            let now = Instant::now();
            is_reusable &= body.push(bytes, |data| on_data(data, now).map(|next| *deadline = next))? == 0;
            Ok(if body == Body::ENDED {
                Some(End::Whole)
            } else {
                (now > *deadline).then_some(End::Deadline)
            })
        };
        let mut ended = take(&early, &mut deadline)?;
        drop(early);
        // Setting a timer for each chunk is costly, so it is moved only when it rings or the deadline comes nearer.
        let mut rings_at = deadline;
        let mut alarm = pin!(tokio::time::sleep_until(rings_at.into()));
        let end = poll_fn(|context| -> Poll<Result<End>> {
            loop {
                if let Some(end) = ended {
                    return Poll::Ready(Ok(end));
                }
                // On the stack, all streams of a thread share one buffer.
                let mut space = [MaybeUninit::uninit(); READ_BYTES];
                let mut buffer = ReadBuf::uninit(&mut space);
                match Pin::new(&mut *socket).poll_read(context, &mut buffer) {
                    Poll::Ready(Ok(())) if !buffer.filled().is_empty() => {
                        ended = take(buffer.filled(), &mut deadline)?;
                    }
                    Poll::Ready(_) => ended = Some(End::Closed),
                    Poll::Pending => {
                        if deadline >= rings_at {
                            ready!(alarm.as_mut().poll(context));
                        }
                        ended = (deadline == rings_at).then_some(End::Deadline);
                        rings_at = deadline;
                        alarm.as_mut().reset(rings_at.into());
                    }
                }
            }
        })
        .await?;
        if let Some(pool) = pool.filter(|_| end == End::Whole && is_reusable) {
            pool.put(socket);
        }
        Ok(end)
    }

    /// As much as arrives in time, up to about `limit` bytes. A body that breaks off still explains a refusal,
    /// and does not parse as a reply.
    pub(crate) async fn read_up_to(self, limit: usize, deadline: Instant) -> Vec<u8> {
        let mut body = Vec::new();
        let collect = |data: &[u8], _| {
            body.extend_from_slice(data);
            if body.len() < limit { Ok(deadline) } else { Err(Error::Truncated) }
        };
        self.read(deadline, collect).await.ok();
        body
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_in_each_form() {
        let wait = |headers: &str| {
            Head::parse(format!("HTTP/1.1 429 x\r\n{headers}\r\n\r\n").as_bytes())
                .unwrap()
                .unwrap()
                .0
                .retry_after
        };
        assert_eq!(wait("Retry-After: 7"), Some(Duration::from_secs(7)));
        assert_eq!(wait("Retry-After: 7\r\nretry-after-ms: 250"), Some(Duration::from_millis(250)));
        assert_eq!(wait("Retry-After: Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert!(wait("Retry-After: Tue, 31 Dec 2999 23:59:59 GMT") > Some(Duration::from_secs(1 << 30)));
        for wrong in ["-1", "NaN", "1e400", "soon"] {
            assert_eq!(wait(&format!("Retry-After: {wrong}")), None);
        }
    }
}
