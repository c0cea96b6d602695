//! A runtime's process, and the loopback port on which it answers.

use crate::fault::diagnose;
use crate::{Error, Fault};
use llmfleet_process::{Guarded, Spec, log_tail};
use rustix::process::{Pid, getpgid};
use serde_json::Value;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::time::sleep;

const SHORTEST_POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_millis(250);
/// A broken connection shows before the exit that broke it.
const TIME_TO_SEE_AN_EXIT: Duration = Duration::from_millis(300);
const MOST_LOG_BYTES: u64 = 4 << 20;

pub(crate) struct Service {
    pub kind: String,
    pub url: String,
    pub started: Instant,
    limit: Duration,
    process: Mutex<Guarded>,
    process_group: u32,
    log: PathBuf,
    /// Where the part of the log begins that can explain a failure.
    log_start: u64,
    http: reqwest::Client,
}

impl Service {
    /// `spec` gets the address to listen on. Every wait ends `limit` after the start.
    pub(crate) fn spawn(
        kind: &str,
        spec: impl FnOnce(SocketAddr) -> Spec,
        log: &Path,
        limit: Duration,
    ) -> Result<Self, Error> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build();
        let http = http.map_err(|cause| Error::Loopback(cause.to_string()))?;
        // Connecting shows a loopback interface that is down, on which binding still works.
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .and_then(|listener| std::net::TcpStream::connect(listener.local_addr()?)?.peer_addr());
        let address = address.map_err(|cause| Error::Loopback(cause.to_string()))?;
        let started = Instant::now();
        let process = Guarded::spawn(&spec(address).log(log))?;
        let (process_group, process) = (process.id().map_or(0, group_of), Mutex::new(process));
        let url = format!("http://{address}");
        Ok(Self {
            kind: kind.to_owned(),
            url,
            started,
            limit,
            process,
            process_group,
            log: log.to_owned(),
            log_start: 0,
            http,
        })
    }

    /// Waits until `route` answers with success.
    pub(crate) async fn ready(&self, route: &str) -> Result<(), Error> {
        self.answers(route, |status| status.is_success()).await
    }

    /// Waits until `route` answers at all.
    pub(crate) async fn listens(&self, route: &str) -> Result<(), Error> {
        self.answers(route, |_| true).await
    }

    async fn answers(&self, route: &str, will_do: fn(reqwest::StatusCode) -> bool) -> Result<(), Error> {
        let answers = async || {
            let reply = self.http.get(format!("{}{route}", self.url)).send().await;
            reply.is_ok_and(|reply| will_do(reply.status()))
        };
        self.watch(async {
            while !answers().await {
                self.pause().await;
            }
        })
        .await
    }

    pub(crate) async fn get(&self, route: &str) -> Result<Value, Error> {
        self.call(self.http.get(format!("{}{route}", self.url))).await
    }

    pub(crate) async fn post(&self, route: &str, body: &Value) -> Result<Value, Error> {
        self.call(self.http.post(format!("{}{route}", self.url)).json(body)).await
    }

    async fn call(&self, request: reqwest::RequestBuilder) -> Result<Value, Error> {
        let exchange = async {
            let reply = request.send().await?;
            reqwest::Result::Ok((reply.status(), reply.json::<Value>().await?))
        };
        let complaint = match self.watch(exchange).await? {
            Ok((status, body)) if status.is_success() && body.get("error").is_none() => return Ok(body),
            Ok((_, body)) => body["error"].as_str().map_or_else(|| body.to_string(), str::to_owned),
            Err(cause) => cause.without_url().to_string(),
        };
        sleep(TIME_TO_SEE_AN_EXIT).await;
        Err(self.failure(&complaint))
    }

    /// Gives up on `work` as soon as the process exits or its time is over.
    async fn watch<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        let trouble = async {
            while self.exit_status().is_none() {
                if self.started.elapsed() > self.limit {
                    let (kind, minutes) = (&self.kind, self.limit.as_secs().div_ceil(60));
                    return self.error(Fault::Other, format!("{kind} was not ready after {minutes} minutes"));
                }
                self.pause().await;
            }
            self.failure("")
        };
        tokio::select! {
            done = work => Ok(done),
            error = trouble => Err(error),
        }
    }

    /// Short enough to time a load to 1%.
    async fn pause(&self) {
        sleep((self.started.elapsed() / 100).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
    }

    /// Explains a failure from the log, the exit status and what the server replied.
    pub(crate) fn failure(&self, complaint: &str) -> Error {
        let (fault, sentence) =
            diagnose(&self.kind, &format!("{}\n{complaint}", self.log_text()), self.exit_status());
        self.error(fault, sentence)
    }

    pub(crate) fn error(&self, fault: Fault, sentence: String) -> Error {
        Error::Runtime { fault, sentence, log_tail: self.log_tail() }
    }

    pub(crate) fn exit_status(&self) -> Option<ExitStatus> {
        self.process().exited()
    }

    pub(crate) fn process_group(&self) -> u32 {
        self.process_group
    }

    pub(crate) fn peak_rss(&self) -> Option<u64> {
        self.process().peak_rss()
    }

    pub(crate) fn log_tail(&self) -> String {
        log_tail(&self.log)
    }

    /// The log since the start or [`forget_log`](Self::forget_log); empty if it cannot be read.
    pub(crate) fn log_text(&self) -> String {
        let read = || -> io::Result<Vec<u8>> {
            let mut file = File::open(&self.log)?;
            let start = file.metadata()?.len().saturating_sub(MOST_LOG_BYTES).max(self.log_start);
            file.seek(SeekFrom::Start(start))?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        String::from_utf8_lossy(&read().unwrap_or_default()).into_owned()
    }

    /// The warnings of a load that succeeded explain no later failure.
    pub(crate) fn forget_log(&mut self) {
        self.log_start = self.log.metadata().map_or(0, |file| file.len());
    }

    pub(crate) async fn stop(self) {
        self.process.into_inner().unwrap_or_else(PoisonError::into_inner).stop().await;
    }

    fn process(&self) -> MutexGuard<'_, Guarded> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A process that is gone stands for itself.
pub(crate) fn group_of(process: u32) -> u32 {
    let group = Pid::from_raw(process.cast_signed()).and_then(|process| getpgid(Some(process)).ok());
    group.map_or(process, |group| group.as_raw_pid().cast_unsigned())
}
