//! Being asked to stop.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Cancelled by Ctrl-C or SIGTERM. A second Ctrl-C ends the process at once, which loses nothing stored.
pub(crate) fn stop_signal() -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let asked = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => if asked.is_cancelled() {
                    std::process::exit(llmfleet_common::exit::INTERRUPTED.into());
                },
                _ = terminate.recv() => {}
            }
            asked.cancel();
        }
    });
    Ok(stop)
}

/// SIGUSR1 is what a cluster manager sends some minutes before a time limit.
pub(crate) fn drain_on_signal(drain: CancellationToken) -> std::io::Result<()> {
    let mut warning = signal(SignalKind::user_defined1())?;
    tokio::spawn(async move {
        warning.recv().await;
        tracing::info!("draining: this agent exits once it has no job");
        drain.cancel();
    });
    Ok(())
}
