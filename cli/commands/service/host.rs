//! Talking to systemd and launchd.

use super::unit::{MARK, Manager, Role, Unit, log_name};
use crate::failure::bad_input;
use anyhow::{Result, anyhow, bail};
use llmfleet_common::FileContext;
use llmfleet_common::text::shell_word;
use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

const TIME_TO_UNLOAD: Duration = Duration::from_secs(30);

/// One place where this machine keeps services.
#[derive(Clone)]
pub(super) struct Host {
    pub manager: Manager,
    pub folder: PathBuf,
    pub search_path: OsString,
    pub is_root: bool,
}

#[derive(serde::Serialize)]
pub(super) struct State {
    pub role: Role,
    pub file: PathBuf,
    /// `None` unless it runs.
    pub pid: Option<u32>,
    pub exit_code: Option<i32>,
    /// The command that shows its log.
    pub log: String,
}

impl State {
    pub(super) fn runs(&self) -> bool {
        self.pid.is_some()
    }
}

impl Host {
    /// The first is where this user installs.
    pub(super) fn all() -> Result<Vec<Self>> {
        let (manager, folder) = match cfg!(target_os = "macos") {
            true => (Manager::Launchd, "/Library/LaunchDaemons"),
            false => (Manager::SystemdSystem, "/etc/systemd/system"),
        };
        let search_path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let mut system = Self { manager, folder: folder.into(), search_path, is_root: false };
        system.is_root = system.run("id", ["-u"])? == "0";
        if system.is_root || manager == Manager::Launchd {
            return Ok(vec![system]);
        }
        let settings =
            dirs::config_dir().ok_or_else(|| bad_input("this user has no home folder; set HOME"))?;
        let own =
            Self { manager: Manager::SystemdUser, folder: settings.join("systemd/user"), ..system.clone() };
        Ok(vec![own, system])
    }

    pub(super) fn file(&self, role: Role) -> PathBuf {
        let ending = if self.manager == Manager::Launchd { ".plist" } else { "" };
        self.folder.join(self.manager.name(role) + ending)
    }

    /// The installed unit, if there is one. One that we did not write is an error.
    pub(super) fn own_text(&self, role: Role) -> Result<Option<String>> {
        let file = self.file(role);
        if file.symlink_metadata().is_err() {
            return Ok(None);
        }
        let text = String::from_utf8_lossy(&std::fs::read(&file).on_file("read", &file)?).into_owned();
        if file.is_symlink() || !text.contains(MARK) {
            let file = file.display();
            return Err(bad_input(format!(
                "llmfleet did not write {file} and leaves it alone; remove it yourself"
            )));
        }
        Ok(Some(text))
    }

    /// Fails, before anything is written, where the manager does not run, as in a container.
    pub(super) fn check_reachable(&self) -> Result<()> {
        let advice = match self.manager {
            Manager::Launchd => return Ok(()),
            Manager::SystemdSystem => "without systemd, run `llmfleet controller` or `llmfleet agent` itself",
            Manager::SystemdUser => "log in as this user (not through su or sudo), or install as root",
        };
        self.systemctl(["show", "--property=Version"]).map(drop).map_err(|error| anyhow!("{error}; {advice}"))
    }

    /// Writes the unit and starts it afresh.
    pub(super) fn install(&self, unit: &Unit) -> Result<()> {
        let (file, name) = (self.file(unit.role), self.manager.name(unit.role));
        std::fs::create_dir_all(&self.folder).on_file("create", &self.folder)?;
        let mut draft = tempfile::NamedTempFile::new().on_file("write in", std::env::temp_dir())?;
        draft.write_all(unit.text(self.manager).as_bytes()).on_file("write", draft.path())?;
        self.administer("install", ["-m".as_ref(), "644".as_ref(), draft.path(), &file])?;
        if self.manager == Manager::Launchd {
            self.unload(unit.role)?;
            self.administer("launchctl", ["enable", &format!("system/{name}")])?;
            self.administer("launchctl", ["bootstrap".as_ref(), "system".as_ref(), file.as_path()])?;
        } else {
            self.systemctl(["daemon-reload"])?;
            self.systemctl(["enable", &name])?;
            self.systemctl(["restart", &name])?;
        }
        Ok(())
    }

    /// Without lingering, a user's units stop at logout and do not start at boot.
    pub(super) fn outlast_logout(&self, user: &str) -> Result<()> {
        let lingers = || self.run("loginctl", ["show-user", user, "--property=Linger"]);
        if self.manager != Manager::SystemdUser || lingers().is_ok_and(|answer| answer == "Linger=yes") {
            return Ok(());
        }
        self.run("loginctl", ["enable-linger", user]).map(drop).map_err(|error| {
            anyhow!(
                "the service stops when you log out, since {error}; run `sudo loginctl enable-linger {user}`"
            )
        })
    }

    pub(super) fn uninstall(&self, role: Role) -> Result<()> {
        self.own_text(role)?;
        let file = self.file(role);
        if self.manager == Manager::SystemdSystem && !self.is_root {
            bail!("{} belongs to the system; run this command as root", file.display());
        }
        if self.manager == Manager::Launchd {
            self.unload(role)?;
            return self.administer("rm", [file]).map(drop);
        }
        self.systemctl(["disable", "--now", &self.manager.name(role)])?;
        std::fs::remove_file(&file).on_file("delete", &file)?;
        self.systemctl(["daemon-reload"]).map(drop)
    }

    pub(super) fn state(&self, role: Role) -> Result<State> {
        let name = self.manager.name(role);
        let (facts, keys) = match self.manager {
            Manager::Launchd => (self.loaded_job(role).unwrap_or_default(), ["pid = ", "last exit code = "]),
            _ => (
                self.systemctl(["show", "--property=MainPID,ExecMainStatus", &name])?,
                ["MainPID=", "ExecMainStatus="],
            ),
        };
        let fact = |key| facts.lines().find_map(|line| line.trim().strip_prefix(key));
        // launchd may add a name, as in `78: EX_CONFIG`.
        let [pid, exit_code] = keys.map(|key| fact(key)?.split(':').next()?.parse::<i32>().ok());
        let pid = pid.filter(|&pid| pid > 0).map(i32::cast_unsigned);
        let log = match self.manager {
            Manager::SystemdSystem => format!("journalctl --unit {name}"),
            Manager::SystemdUser => format!("journalctl --user-unit {name}"),
            Manager::Launchd => match fact("stderr path = ") {
                Some(path) => format!("tail {}", shell_word(path)),
                None => format!("tail logs/{}", log_name(role)),
            },
        };
        Ok(State { role, file: self.file(role), pid, exit_code: exit_code.filter(|_| pid.is_none()), log })
    }

    fn loaded_job(&self, role: Role) -> Option<String> {
        self.run("launchctl", ["print", &format!("system/{}", self.manager.name(role))]).ok()
    }

    /// `bootout` can return, even with an error, while the job is still on its way out.
    fn unload(&self, role: Role) -> Result<()> {
        if self.loaded_job(role).is_none() {
            return Ok(());
        }
        let name = self.manager.name(role);
        let answer = self.administer("launchctl", ["bootout", &format!("system/{name}")]);
        let began = Instant::now();
        while self.loaded_job(role).is_some() {
            if began.elapsed() > TIME_TO_UNLOAD {
                answer?;
                bail!("launchd has not stopped {name} within {TIME_TO_UNLOAD:?}; run the command again");
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }

    fn systemctl<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Result<String> {
        let scope = if self.manager == Manager::SystemdUser { "--user" } else { "--system" };
        self.run("systemctl", [scope].into_iter().chain(args))
    }

    /// On macOS only these steps run under sudo, so that the home, PATH and keys that we see are the user's.
    fn administer(&self, program: &str, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        if self.manager != Manager::Launchd || self.is_root {
            return self.run(program, args);
        }
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned());
        self.run("sudo", [program.into()].into_iter().chain(args))
    }

    /// What it printed.
    pub(super) fn run(
        &self,
        program: &str,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        let mut command = Command::new(program);
        let output = match command.args(args).env("PATH", &self.search_path).output() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => bail!("`{program}` is not on PATH"),
            output => output.on_file("start", program)?,
        };
        if !output.status.success() {
            let args: Vec<_> = command.get_args().map(OsStr::to_string_lossy).collect();
            let said =
                String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
            bail!("`{program} {}` failed ({said})", args.join(" "));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}
