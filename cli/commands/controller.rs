//! `controller`: serves a fleet until it is stopped.

use crate::context::Context;
use crate::failure::bad_input;
use crate::signals::stop_signal;
use anyhow::Result;
use llmfleet_agent::FleetAgent;
use llmfleet_controller::{Controller, FleetOptions, Ports, Stopped};
use llmfleet_overnight::KeepAwake;
use llmfleet_process::FileLock;
use llmfleet_proto::identity::check_address;
use llmfleet_proto::{DEFAULT_PORT, HomeSocket};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

const DEFAULT_METRICS: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), DEFAULT_PORT + 1);
const CLAIM_TIME: Duration = Duration::from_secs(1);
const RETRY_PERIOD: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet controller --agent
  llmfleet controller --listen 0.0.0.0:9000 --advertise fleet.example.org:9000

Then `llmfleet fleet invite` prints the line that lets a machine join.")]
pub(crate) struct Args {
    /// Where agents connect, by TCP and UDP
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:7411", value_parser = listening)]
    listen: SocketAddr,
    /// The addresses that tokens name [default: this machine's own]
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', value_parser = check_address)]
    advertise: Vec<String>,
    /// Measure on this machine too
    #[arg(long)]
    agent: bool,
    /// Where /metrics and /healthz are served, to anyone who can reach it [default: 127.0.0.1:7412]
    #[arg(long, value_name = "ADDR", value_parser = listening)]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    pub env: super::EnvFile,
}

/// `HOST:PORT`, a host alone, or a port alone.
fn listening(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim().trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::UNSPECIFIED, port).into());
    }
    let found = check_address(text)?
        .to_socket_addrs()
        .ok()
        .and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| format!("`{text}` is not an address of this machine"))
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (stop, socket) = (stop_signal()?, HomeSocket::of(&context.home)?);
    let _only_one = claim(context).await?;
    allow_many_connections();
    let mut ports = Ports::bind(args.listen)?;
    match ports.bind_metrics(args.metrics.unwrap_or(DEFAULT_METRICS)) {
        Ok(address) => tracing::info!("metrics are at http://{address}/metrics"),
        Err(error) if args.metrics.is_none() => tracing::warn!("there are no metrics: {error}"),
        Err(error) => return Err(error.into()),
    }
    let runtimes = context.runtimes()?;
    let options = FleetOptions {
        ports,
        library: context.library(),
        advertised: args.advertise,
        chosen_versions: Arc::new(move || runtimes.moved_versions()),
    };
    let agent =
        if args.agent { Some(FleetAgent::claim(&context.home, stop.child_token()).await?) } else { None };

    // The agent goes first, so that it can still deliver the end of its job.
    let agent_has_ended = CancellationToken::new();
    let measure = async {
        let _ended = agent_has_ended.clone().drop_guard();
        let Some(agent) = &agent else { return Ok(()) };
        // The rest of the fleet goes on without it.
        if let Err(error) = agent.serve_beside_controller(socket.channel()).await {
            tracing::error!("this machine measures no more: {error}");
        }
        anyhow::Ok(())
    };
    let control = async {
        while let Some(controller) = stop.run_until_cancelled(start(&options, context)).await {
            let controller = controller?;
            tracing::info!("listening on {}; `llmfleet fleet invite` adds a machine", options.ports.address);
            let is_sweeping = controller.is_sweeping();
            let end = async {
                stop.run_until_cancelled(stay_awake(is_sweeping)).await;
                _ = tokio::join!(stop.cancelled(), agent_has_ended.cancelled());
            };
            if controller.run_until(end).await? == Stopped::ToRestore {
                tracing::info!("starting again from a backup");
            }
        }
        anyhow::Ok(())
    };
    tokio::try_join!(control, measure)?;
    Ok(ExitCode::SUCCESS)
}

/// Each agent takes a file handle, and a process starts with 256 on macOS and 1,024 on Linux.
fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    // macOS refuses more than 10,240 however high its maximum is.
    let mut higher = [65_536, 10_240, 4096]
        .into_iter()
        .filter(|&wanted| limit.current.is_some_and(|current| current < wanted));
    higher.any(|wanted| setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).is_ok());
}

async fn stay_awake(mut is_sweeping: watch::Receiver<bool>) {
    while is_sweeping.wait_for(|is_sweeping| *is_sweeping).await.is_ok() {
        let _awake = KeepAwake::start("llmfleet is running a sweep");
        is_sweeping.wait_for(|is_sweeping| !is_sweeping).await.ok();
    }
}

/// Waits for a command that holds the home to end.
async fn start(options: &FleetOptions, context: &Context) -> Result<Controller> {
    for attempt in 0.. {
        if let Some(controller) = Controller::start(&context.home, Some(options)).await? {
            return Ok(controller);
        }
        if attempt == 5 {
            tracing::info!("waiting for another llmfleet command in this home to end");
        }
        tokio::time::sleep(RETRY_PERIOD).await;
    }
    unreachable!("the attempts never end")
}

/// It tries for a moment, since other commands take the lock to see whether it is free.
async fn claim(context: &Context) -> Result<FileLock> {
    let taken = tokio::time::timeout(CLAIM_TIME, FileLock::take(context.home.fleet_lock())).await;
    let home = context.home.root().display();
    Ok(taken.map_err(|_| {
        bad_input(format!("a controller is already running in {home}; use that one, or another --home"))
    })??)
}
