//! Idle connections. A timed request is never sent twice, so only one that is sure to be open is used again.

use super::Socket;
use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::runtime::{Handle, Id};

/// Many servers close a connection after 5 idle seconds, and would race a request on it.
const LONGEST_IDLE: Duration = Duration::from_secs(4);
/// Some servers close a connection after a stream although they say keep-alive. One that stays open this long
/// shows that this server does not.
const PROVING_TIME: Duration = Duration::from_millis(100);
const MOST_UNPROVEN: usize = 4;

pub(super) struct Pool {
    needs_no_proof: bool,
    /// A socket is woken only by the runtime that opened it.
    by_runtime: Mutex<HashMap<Id, Idle>>,
}

#[derive(Default)]
struct Idle {
    /// Oldest first.
    sockets: VecDeque<(Instant, Socket)>,
    is_proven: bool,
}

impl Pool {
    pub(super) fn new(needs_no_proof: bool) -> Self {
        Self { needs_no_proof, by_runtime: Mutex::default() }
    }

    pub(super) fn take(&self) -> Option<Socket> {
        self.with_idle(|idle| {
            loop {
                let (_, mut socket) = match idle.is_proven {
                    true => idle.sockets.pop_back()?,
                    false => idle.sockets.pop_front_if(|(since, _)| since.elapsed() > PROVING_TIME)?,
                };
                let is_open = is_open(&mut socket);
                idle.is_proven = is_open || self.needs_no_proof;
                if is_open {
                    return Some(socket);
                }
            }
        })
    }

    pub(super) fn put(&self, socket: Socket) {
        self.with_idle(|idle| {
            if idle.is_proven || idle.sockets.len() < MOST_UNPROVEN {
                idle.sockets.push_back((Instant::now(), socket));
            }
        });
    }

    fn with_idle<T>(&self, work: impl FnOnce(&mut Idle) -> T) -> T {
        let mut by_runtime = self.by_runtime.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = by_runtime.entry(Handle::current().id()).or_default();
        idle.is_proven |= self.needs_no_proof;
        while idle.sockets.pop_front_if(|(since, _)| since.elapsed() > LONGEST_IDLE).is_some() {}
        work(idle)
    }
}

fn is_open(socket: &mut Socket) -> bool {
    let mut nobody = Context::from_waker(Waker::noop());
    Pin::new(socket).poll_read(&mut nobody, &mut ReadBuf::new(&mut [0])).is_pending()
}
