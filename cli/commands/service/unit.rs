//! The text of a systemd unit or a launchd job.

use std::fmt;

/// A file without this sentence is someone else's.
pub(super) const MARK: &str =
    "Written by `llmfleet service install`, which replaces only a file with this line.";
/// A controller holds a connection for each agent, and both managers start with 1,024 files or fewer.
const OPEN_FILES: u32 = 10_240;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Controller,
    Agent,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Controller => "controller",
            Self::Agent => "agent",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Manager {
    SystemdSystem,
    SystemdUser,
    /// Always a daemon: a LaunchAgent ends at logout, and macOS 15 can deny it the local network.
    Launchd,
}

impl Manager {
    pub(super) fn name(self, role: Role) -> String {
        if self == Self::Launchd { format!("llmfleet.{role}") } else { format!("llmfleet-{role}.service") }
    }

    /// `text` as it stands in a unit.
    pub(super) fn spell(self, text: &str) -> String {
        if self == Self::Launchd { plist_string(text) } else { systemd_argument(text) }
    }
}

/// No field holds a control character.
pub(super) struct Unit {
    pub role: Role,
    pub program: String,
    pub home: String,
    pub flags: Vec<String>,
    pub user: String,
    pub search_path: String,
}

impl Unit {
    pub(super) fn text(&self, manager: Manager) -> String {
        if manager == Manager::Launchd { self.launchd() } else { self.systemd(manager) }
    }

    fn arguments(&self) -> impl Iterator<Item = String> {
        [self.role.to_string(), "--home".into(), self.home.clone()].into_iter().chain(self.flags.clone())
    }

    fn systemd(&self, manager: Manager) -> String {
        let role = self.role;
        let program = systemd_word(&self.program);
        let arguments: Vec<_> = self.arguments().map(|argument| systemd_argument(&argument)).collect();
        let arguments = arguments.join(" ");
        let path = systemd_word(&format!("PATH={}", self.search_path));
        let (order, user, target) = match manager {
            Manager::SystemdSystem => (
                "Wants=network-online.target\nAfter=network-online.target remote-fs.target\n",
                format!("User={}\n", self.user.replace('%', "%%")),
                "multi-user",
            ),
            _ => ("", String::new(), "default"),
        };
        format!(
            "# {MARK}
[Unit]
Description=llmfleet {role}
{order}StartLimitIntervalSec=0

[Service]
Type=exec
{user}Environment={path}
ExecStart={program} {arguments}
Restart=on-failure
RestartSec=10
# A bad token or setting, or a removed machine.
RestartPreventExitStatus=2
# llmfleet ends its own runtimes. The guard that restores paused services has to outlive it.
KillMode=process
# A model that is too large fails its job, not the service.
OOMPolicy=continue
LimitNOFILE={OPEN_FILES}
LimitMEMLOCK=infinity
# No Nice, CPU or memory limits: they would be measured. No PrivateTmp: the host's lock is in /tmp.

[Install]
WantedBy={target}.target
"
        )
    }

    fn launchd(&self) -> String {
        let label = Manager::Launchd.name(self.role);
        let words = [self.program.clone()].into_iter().chain(self.arguments());
        let arguments: Vec<_> = words.map(|word| plist_string(&word)).collect();
        let arguments = arguments.join("\n    ");
        let log = format!("{}/logs/{}", self.home, log_name(self.role));
        let [user, path, log] = [&self.user, &self.search_path, &log].map(|text| plist_string(text));
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {MARK} -->
<plist version="1.0">
<dict>
  <key>Label</key>
  <string>{label}</string>
  <key>UserName</key>
  {user}
  <key>ProgramArguments</key>
  <array>
    {arguments}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    <key>PATH</key>
    {path}
  </dict>
  <key>RunAtLoad</key>
  <true/>
  <key>KeepAlive</key>
  <dict>
    <key>SuccessfulExit</key>
    <false/>
  </dict>
  <key>ThrottleInterval</key>
  <integer>30</integer>
  <!-- Time to stop a runtime and report its job, before SIGKILL. The default is the system's to choose. -->
  <key>ExitTimeOut</key>
  <integer>25</integer>
  <!-- launchd throttles the CPU and I/O of any other type, and that would be measured. -->
  <key>ProcessType</key>
  <string>Interactive</string>
  <key>SoftResourceLimits</key>
  <dict>
    <key>NumberOfFiles</key>
    <integer>{OPEN_FILES}</integer>
  </dict>
  <key>StandardOutPath</key>
  {log}
  <key>StandardErrorPath</key>
  {log}
</dict>
</plist>
"#
        )
    }
}

pub(super) fn log_name(role: Role) -> String {
    format!("{role}-service.log")
}

/// systemd expands `$` in a command's arguments, but not in its program or in `Environment`.
fn systemd_argument(text: &str) -> String {
    systemd_word(&text.replace('$', "$$"))
}

fn systemd_word(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

fn plist_string(text: &str) -> String {
    format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}
