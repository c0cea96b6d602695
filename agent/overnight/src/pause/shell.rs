//! Runs the commands of `pause`. Unlike a runtime, what they start must outlive us.

use llmfleet_common::FileContext;
use llmfleet_process::text_tail;
use rustix::process::{Pid, Signal, kill_process_group};
use std::ffi::OsString;
use std::fs::File;
use std::io::{PipeWriter, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use tokio::process::Command;

pub(super) const SHELL: &str = "/bin/sh";
/// Above systemd's own 90 s for a start or a stop.
const LIMIT: Duration = Duration::from_secs(180);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// The agent's keys are not for the services that it starts.
const INHERITED: [&str; 10] = [
    "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_HOST",
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "TMPDIR",
    "TZ",
    "USER",
    "XDG_RUNTIME_DIR",
];

#[derive(Debug, Clone)]
pub(super) struct Shell {
    pub variables: Vec<(&'static str, OsString)>,
    /// A file, since a pipe would break under a service that keeps writing after we have gone.
    pub log: PathBuf,
    pub limit: Duration,
}

pub(super) struct Answer {
    pub code: Option<i32>,
    output: String,
}

impl Answer {
    pub(super) fn success(self) -> Result<String, String> {
        if self.code == Some(0) { Ok(self.output) } else { Err(self.failure()) }
    }

    pub(super) fn failure(&self) -> String {
        let ending = self.code.map_or("was killed".into(), |code| format!("exited with {code}"));
        let said = text_tail(&self.output).split_whitespace().collect::<Vec<_>>().join(" ");
        if said.is_empty() {
            format!("its command {ending}")
        } else {
            format!("its command {ending} ({said})")
        }
    }
}

impl Shell {
    pub(super) fn new(log: PathBuf) -> Self {
        let variables = INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        Self { variables: variables.collect(), log, limit: LIMIT }
    }

    /// In a group of its own, which Ctrl-C does not reach.
    pub(super) fn command(&self, script: &str) -> Command {
        let mut command = Command::new(SHELL);
        command.args(["-c", script, "llmfleet-pause"]).env_clear().envs(self.variables.iter().cloned());
        command.current_dir("/").process_group(0).stdin(Stdio::null());
        command
    }

    /// `guard` stays open until the script ends, so that no restore overtakes a stop when we are killed.
    pub(super) async fn run(&self, script: &str, guard: Option<&PipeWriter>) -> Result<Answer, String> {
        let start = || {
            let mut log = File::options().read(true).append(true).create(true).open(&self.log)?;
            let offset = log.seek(SeekFrom::End(0))?;
            let mut command = self.command(&format!("{SHELL} -c \"$1\" </dev/null; exit"));
            command.arg(script).stdout(log.try_clone()?).stderr(log.try_clone()?);
            if let Some(guard) = guard {
                command.stdin(guard.try_clone()?);
            }
            Ok((command.spawn()?, log, offset))
        };
        let (mut child, mut log, offset) =
            start().on_file("run a command that writes to", &self.log).map_err(|error| error.to_string())?;
        let Ok(status) = tokio::time::timeout(self.limit, child.wait()).await else {
            if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                // This fails only when nothing is left to signal.
                let _ = kill_process_group(group, Signal::KILL);
            }
            return Err(format!(
                "its command did not return within {:.0?} (a server needs a final `&`)",
                self.limit
            ));
        };
        let mut output = Vec::new();
        let read = log
            .seek(SeekFrom::Start(offset))
            .and_then(|_| log.take(MAX_OUTPUT_BYTES).read_to_end(&mut output));
        read.on_file("read", &self.log).map_err(|error| error.to_string())?;
        let code = status.ok().and_then(|status| status.code());
        Ok(Answer { code, output: String::from_utf8_lossy(&output).into_owned() })
    }
}
