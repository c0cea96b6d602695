//! Sweeps that the dashboard starts. Each is `llmfleet sweep` itself, so it asks and measures as that does.

use crate::context::Context;
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_common::text::shell_word;
use llmfleet_common::{Launched, Launcher};
use llmfleet_registry::built_in_plan_names;
use rustix::process::{Pid, Signal, kill_process};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

const MOST_LISTED: usize = 3;
const LAST_LINES: usize = 6;

#[derive(Clone)]
pub(super) struct Launches {
    all: Arc<Mutex<Vec<Launched>>>,
    stop: CancellationToken,
    /// Each command holds a receiver for as long as it runs.
    running: tokio::sync::watch::Sender<()>,
}

impl Launches {
    /// `stop` ends the commands. The fleet goes on with a sweep that it has been handed.
    pub(super) fn new(stop: CancellationToken) -> Self {
        Self { all: Arc::default(), stop, running: tokio::sync::watch::Sender::new(()) }
    }

    pub(super) async fn ended(&self) {
        self.running.closed().await;
    }

    fn all(&self) -> MutexGuard<'_, Vec<Launched>> {
        self.all.lock().expect("no holder panics")
    }

    pub(super) fn launcher(&self, context: &Context) -> Result<Launcher> {
        let registry = context.registry()?.with_built_in();
        let mut variants: Vec<_> = registry.variants().iter().map(|variant| variant.key.clone()).collect();
        variants.sort_by_key(|key| registry.is_built_in(key));
        let all = self.all();
        Ok(Launcher {
            plans: built_in_plan_names().into_iter().map(Into::into).collect(),
            variants,
            suites: llmfleet_suites::built_ins().iter().map(|suite| suite.name.into()).collect(),
            launches: all[all.len().saturating_sub(MOST_LISTED)..].into(),
        })
    }

    /// Only what the form offers is taken, so a request names no file and no flag.
    pub(super) fn start(&self, fields: &[(String, String)], context: &Context) -> Result<()> {
        let offered = self.launcher(context)?;
        let word = |(name, value): &(String, String)| match name.as_str() {
            "plan" if offered.plans.contains(value) => Ok(value.clone()),
            "variant" if offered.variants.contains(value) => Ok(format!("--variant={value}")),
            "suite" if offered.suites.contains(value) => Ok(format!("--suite={value}")),
            "rerun" | "yes" => Ok(format!("--{name}")),
            _ => Err(bad_input(format!("`{value}` is no {name} that the dashboard can start"))),
        };
        let words =
            fields.iter().filter(|(_, value)| !value.is_empty()).map(word).collect::<Result<Vec<_>>>()?;
        // In a folder of its own, no file can stand in for a built-in plan or suite.
        let folder = tempfile::tempdir()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--home").arg(context.home.root()).arg("--registry").arg(&context.registry_path);
        command.arg("sweep").args(&words).current_dir(folder.path());
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;

        let words = ["llmfleet sweep".into()].into_iter().chain(words.iter().map(|word| shell_word(word)));
        let launched = Launched {
            command: words.collect::<Vec<_>>().join(" "),
            has_succeeded: None,
            said: String::new(),
        };
        let number = {
            let mut all = self.all();
            all.push(launched);
            all.len() - 1
        };
        let (launches, running) = (self.clone(), self.running.subscribe());
        let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        tokio::spawn(async move {
            let (mut lines, mut last) =
                (BufReader::new(child.stderr.take().expect("it is piped")).lines(), Vec::new());
            let follow = async {
                while let Ok(Some(line)) = lines.next_line().await {
                    last.push(line);
                    last.drain(..last.len().saturating_sub(LAST_LINES));
                    launches.all()[number].said = last.join("\n");
                }
                child.wait().await.is_ok_and(|status| status.success())
            };
            let end = async {
                launches.stop.cancelled().await;
                id.map(|id| kill_process(id, Signal::TERM));
                std::future::pending().await
            };
            let has_succeeded = tokio::select! { biased; outcome = follow => outcome, never = end => never };
            launches.all()[number].has_succeeded = Some(has_succeeded);
            drop((folder, running));
        });
        Ok(())
    }
}
