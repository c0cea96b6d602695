//! Stopping the machine's own services for the work, and starting them again whatever happens to us.
//!
//! How to restore a service is on disk before it is stopped. Three parties act on that: [`Paused::restore`],
//! a guard process that wakes when we are gone, and [`restore_leftovers`] after a reboot.

mod ledger;
mod service;
mod shell;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use service::Service;

use crate::{Config, Error, Result};
use ledger::{Ledger, scripts_in};
use llmfleet_common::{FileContext, Home};
use shell::{SHELL, Shell};
use std::io::{PipeWriter, Write};
use std::path::PathBuf;
use std::time::Duration;
use tokio::process::Child;

/// A line on stdin dismisses it, and the end of stdin wakes it. Stdout is the ledger's lock. Signals are
/// ignored only while it waits, since the services would inherit that. The first pause lets a killed agent's
/// runtime give up the GPU.
const GUARD_SCRIPT: &str = r#"trap : HUP INT TERM
(trap '' HUP INT TERM; read -r _) && exit
for pause in 1 5 20; do
    sleep $pause
    failed=
    for script in "$1"/*.sh; do
        [ -e "$script" ] || continue
        /bin/sh "$script" </dev/null >>"$2" 2>&1 && rm "$script" || failed=yes
    done
    [ "$failed" ] || exit 0
done"#;
const RETRY_PERIOD: Duration = Duration::from_secs(60);

/// Dropping it restores the services in the background; [`restore`](Self::restore) waits and reports.
#[derive(Debug)]
#[must_use]
pub struct Paused(Option<Watched>);

#[derive(Debug)]
struct Watched {
    place: Place,
    ledger: Ledger,
    guard: Child,
    to_guard: PipeWriter,
}

#[derive(Debug, Clone)]
struct Place {
    folder: PathBuf,
    shell: Shell,
    retry_period: Duration,
}

impl Paused {
    /// Stops those of `pause` that run, in order. If one cannot be stopped, the others are restored.
    pub async fn stop(config: &Config, home: &Home) -> Result<Self> {
        Self::stop_in(&config.pause, Place::of(home)).await
    }

    async fn stop_in(services: &[Service], place: Place) -> Result<Self> {
        if services.is_empty() {
            return Ok(Self(None));
        }
        let watched = Watched::start(place).await?;
        for (index, service) in services.iter().enumerate() {
            if let Err(error) = watched.stop(service, &service.name(index)).await {
                watched.restore().await.unwrap_or_else(|also| tracing::warn!("{also}"));
                return Err(error);
            }
        }
        Ok(Self(Some(watched)))
    }

    /// Starts them in reverse order. One that fails is tried again every minute, in the background.
    pub async fn restore(self) -> Result<()> {
        match self.0 {
            Some(watched) => watched.restore().await,
            None => Ok(()),
        }
    }
}

/// Starts what an earlier agent stopped and could not restore. Failures are tried again as in
/// [`Paused::restore`].
pub async fn restore_leftovers(home: &Home) -> Result<()> {
    let place = Place::of(home);
    place.restore_leftovers().await.inspect_err(|_| place.keep_trying())
}

impl Watched {
    async fn start(place: Place) -> Result<Self> {
        let ledger = Ledger::open(&place.folder, place.shell.limit).await?;
        let start = || {
            let (from_us, to_guard) = std::io::pipe()?;
            let mut command = place.shell.command(GUARD_SCRIPT);
            command.arg(&place.folder).arg(&place.shell.log);
            command.stdin(from_us).stdout(ledger.lock.try_clone()?).stderr(std::process::Stdio::null());
            Ok((command.spawn()?, to_guard))
        };
        let (guard, to_guard) = start().on_file("start", SHELL)?;
        Ok(Self { place, ledger, guard, to_guard })
    }

    async fn stop(&self, service: &Service, name: &str) -> Result<()> {
        let failed = |cause| Error::Stop { service: name.into(), cause };
        let shell = &self.place.shell;
        let Some(scripts) = service.scripts(shell).await.map_err(failed)? else { return Ok(()) };
        let is_owed = self.ledger.debts()?.iter().any(|debt| debt.script == scripts.restore);
        let record = if is_owed { None } else { Some(self.ledger.add(name, &scripts.restore)?) };
        let answer = shell.run(&scripts.stop, Some(&self.to_guard)).await.map_err(failed)?;
        match (answer.success(), record) {
            (Ok(_), _) => tracing::info!("stopped {name}"),
            // Its last start failed, so there may have been nothing to stop.
            (Err(_), None) if !scripts.is_checked => {}
            (Err(cause), record) => {
                // A refused stop leaves nothing to restore, and a second start could run it twice.
                let still_runs = !matches!(service.scripts(shell).await, Ok(None));
                record.filter(|_| still_runs).map_or(Ok(()), |record| self.ledger.remove(&record))?;
                return Err(failed(cause));
            }
        }
        Ok(())
    }

    async fn restore(mut self) -> Result<()> {
        let outcome = self.place.settle(&self.ledger, Some(&self.to_guard)).await;
        // Either fails only if the guard has gone already.
        let _ = writeln!(self.to_guard);
        let _ = self.guard.wait().await;
        outcome.inspect_err(|_| self.place.keep_trying())
    }
}

impl Place {
    fn of(home: &Home) -> Self {
        let folder = home.root().join("paused");
        Self { shell: Shell::new(folder.join("log")), folder, retry_period: RETRY_PERIOD }
    }

    async fn restore_leftovers(&self) -> Result<()> {
        if scripts_in(&self.folder).is_empty() {
            return Ok(());
        }
        self.settle(&Ledger::open(&self.folder, self.shell.limit).await?, None).await
    }

    /// Tries every service, and returns the first failure.
    async fn settle(&self, ledger: &Ledger, guard: Option<&PipeWriter>) -> Result<()> {
        let mut outcome = Ok(());
        for debt in ledger.debts()? {
            let settled = match self.shell.run(&debt.script, guard).await.and_then(shell::Answer::success) {
                Ok(_) => {
                    ledger.remove(&debt.file).inspect(|()| tracing::info!("started {} again", debt.service))
                }
                Err(cause) => Err(Error::Restore { service: debt.service, cause, record: debt.file }),
            };
            match (&outcome, settled) {
                (Err(_), Err(also)) => tracing::warn!("{also}"),
                (_, settled) => outcome = outcome.and(settled),
            }
        }
        outcome
    }

    fn keep_trying(&self) {
        let place = self.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(place.retry_period).await;
                // Whoever holds the ledger now, such as the next pause, takes over its debts.
                let Ok(ledger) = Ledger::open(&place.folder, place.retry_period).await else { return };
                match place.settle(&ledger, None).await {
                    Ok(()) => return,
                    Err(error) => tracing::warn!("{error}"),
                }
            }
        });
    }
}
