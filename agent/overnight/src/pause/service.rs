//! An entry of `pause`, as the shell commands that stop and restore it.

use super::shell::Shell;
use llmfleet_common::text::shell_word;
use serde::Deserialize;

/// What `launchctl` exits with for a missing domain, a missing job, and a domain with nobody logged in.
const NOT_LOADED: [i32; 3] = [112, 113, 125];
/// `launchctl bootout` exits with EINPROGRESS while the job is still on its way out.
const IN_PROGRESS: i32 = 36;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Entry")]
pub(crate) enum Service {
    Launchd(String),
    Systemd { unit: String, of_user: bool },
    Commands { name: Option<String>, stop: String, start: String, running: Option<String> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an entry such as `systemd: UNIT` or `launchd: LABEL`")]
struct Entry {
    launchd: Option<String>,
    systemd: Option<String>,
    systemd_user: Option<String>,
    name: Option<String>,
    stop: Option<String>,
    start: Option<String>,
    running: Option<String>,
}

impl TryFrom<Entry> for Service {
    type Error = String;

    fn try_from(entry: Entry) -> Result<Self, String> {
        let Entry { launchd, systemd, systemd_user, name, stop, start, running } = entry;
        let has_commands = [&name, &stop, &start, &running].iter().any(|field| field.is_some());
        // A pattern would stop units that it cannot start again.
        let single = |name: String| match name.is_empty() || name.contains(['*', '?', '[', ' ', '\n']) {
            true => Err(format!("`{name}` is not the name of one service; give each its own entry")),
            false => Ok(name),
        };
        match (launchd, systemd, systemd_user, has_commands) {
            (Some(label), None, None, false) => Ok(Self::Launchd(single(label)?)),
            (None, Some(unit), None, false) => Ok(Self::Systemd { unit: single(unit)?, of_user: false }),
            (None, None, Some(unit), false) => Ok(Self::Systemd { unit: single(unit)?, of_user: true }),
            (None, None, None, true) => match stop.zip(start) {
                Some((stop, start)) => Ok(Self::Commands { name, stop, start, running }),
                None => Err("a command entry needs both `stop` and `start`".into()),
            },
            _ => {
                Err("an entry takes one of `launchd`, `systemd`, `systemd_user`, or `stop` with `start`"
                    .into())
            }
        }
    }
}

pub(super) struct Scripts {
    pub stop: String,
    pub restore: String,
    /// Whether we can tell that it runs, so that `restore` does no harm when it does.
    pub is_checked: bool,
}

impl Service {
    /// A command may hold a key, so it never serves as a name.
    pub(super) fn name(&self, index: usize) -> String {
        match self {
            Self::Launchd(name)
            | Self::Systemd { unit: name, .. }
            | Self::Commands { name: Some(name), .. } => name.replace(char::is_control, " "),
            Self::Commands { name: None, .. } => format!("entry {} of `pause`", index + 1),
        }
    }

    /// `None` if it is not running.
    pub(super) async fn scripts(&self, shell: &Shell) -> Result<Option<Scripts>, String> {
        match self {
            Self::Launchd(label) => launchd(label, shell).await,
            Self::Systemd { unit, of_user } => systemd(unit, *of_user, shell).await,
            Self::Commands { stop, start, running: None, .. } => {
                Ok(Some(Scripts { stop: stop.clone(), restore: start.clone(), is_checked: false }))
            }
            Self::Commands { stop, start, running: Some(running), .. } => {
                let answer = shell.run(running, None).await?;
                // These two are the shell's own: it could not run the command.
                if matches!(answer.code, None | Some(126 | 127)) {
                    return Err(answer.failure());
                }
                let restore = format!("(\n{running}\n) >/dev/null 2>&1 && exit\n{start}");
                Ok((answer.code == Some(0)).then(|| Scripts {
                    stop: stop.clone(),
                    restore,
                    is_checked: true,
                }))
            }
        }
    }
}

async fn systemd(unit: &str, of_user: bool, shell: &Shell) -> Result<Option<Scripts>, String> {
    let scope = if of_user { "--user" } else { "--system" };
    let systemctl = |verb| format!("systemctl {scope} --no-ask-password {verb} -- {}", shell_word(unit));
    let facts = shell.run(&systemctl("show --property=LoadState,ActiveState"), None).await?.success()?;
    let says = |fact| facts.lines().any(|line| line == fact);
    if says("ActiveState=inactive") || says("ActiveState=failed") || says("ActiveState=deactivating") {
        if says("LoadState=not-found") {
            tracing::warn!("`systemctl {scope}` knows no unit {unit}; check `overnight.pause` in agent.yaml");
        }
        return Ok(None);
    }
    Ok(Some(Scripts { stop: systemctl("stop"), restore: systemctl("start"), is_checked: true }))
}

/// The job is unloaded, since launchd would start one that was merely stopped again.
async fn launchd(label: &str, shell: &Shell) -> Result<Option<Scripts>, String> {
    let user = rustix::process::getuid();
    let own_domain = if user.is_root() { "system".into() } else { format!("gui/{}", user.as_raw()) };
    let (domain, label) = label.rsplit_once('/').unwrap_or((&own_domain, label));
    let target = shell_word(&format!("{domain}/{label}"));
    let answer = shell.run(&format!("launchctl print {target}"), None).await?;
    if answer.code.is_some_and(|code| NOT_LOADED.contains(&code)) {
        tracing::info!("launchd has not loaded {domain}/{label}, so it is left alone");
        return Ok(None);
    }
    let facts = answer.success()?;
    let plist = facts.lines().find_map(|line| line.trim().strip_prefix("path = "));
    let plist = plist.filter(|path| path.starts_with('/'));
    let plist =
        plist.ok_or("it has no plist to load it from again, so it needs `stop` and `start` commands")?;
    let is_loaded = format!("launchctl print {target} >/dev/null 2>&1");
    Ok(Some(Scripts {
        stop: format!(
            "launchctl bootout {target} || [ $? = {IN_PROGRESS} ] || exit\nwhile {is_loaded}; do sleep 1; done"
        ),
        restore: format!("{is_loaded} || launchctl bootstrap {} {}", shell_word(domain), shell_word(plist)),
        is_checked: true,
    }))
}
