//! A machine's own say in what harnesses may use, and what it can therefore offer.

use llmfleet_common::ability;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::PathBuf;

/// Docker Engine, then Docker Desktop, Colima and OrbStack, which keep theirs in the user's folder.
const SYSTEM_SOCKET: &str = "/var/run/docker.sock";
const USER_SOCKETS: [&str; 3] =
    [".docker/run/docker.sock", ".colima/default/docker.sock", ".orbstack/run/docker.sock"];

/// The `harnesses` key of `agent.yaml`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A socket's path, or an address as `DOCKER_HOST` takes it.
    pub docker: Option<String>,
    /// Whether a plan may bring lm-eval tasks of its own, whose files can run any code on this machine.
    pub trust_task_files: bool,
    /// Folders of this machine by harness, for what no package holds. docs/harnesses.md lists them.
    pub folders: BTreeMap<String, PathBuf>,
}

impl Settings {
    /// As `DOCKER_HOST` takes it. `None` where no engine has its socket.
    pub(crate) fn docker_host(&self) -> Option<String> {
        let named = self.docker.clone().or_else(|| env::var("DOCKER_HOST").ok()).filter(|it| !it.is_empty());
        let sockets = match named {
            Some(address) if address.contains("://") && !address.starts_with("unix://") => {
                return Some(address);
            }
            Some(path) => vec![PathBuf::from(path.trim_start_matches("unix://"))],
            None => {
                let of_user = USER_SOCKETS.iter().filter_map(|socket| Some(env::home_dir()?.join(socket)));
                std::iter::once(SYSTEM_SOCKET.into()).chain(of_user).collect()
            }
        };
        let socket = sockets.into_iter().find(|socket| socket.exists())?;
        Some(format!("unix://{}", socket.display()))
    }
}

/// What this machine has of the things that tasks need. It starts nothing and connects to nothing.
pub fn abilities(settings: &Settings) -> BTreeSet<String> {
    let found = [
        (ability::DOCKER, settings.docker_host().is_some()),
        (ability::HUB_TOKEN, llmfleet_artifacts::Environment::of_process().read_token().is_some()),
        (ability::SANDBOX, has_sandbox()),
        (ability::SUBMISSIONS, settings.folders.contains_key("programbench")),
        (ability::TASK_FILES, settings.trust_task_files),
    ];
    found.into_iter().filter(|(_, has)| *has).map(|(name, _)| name.to_owned()).collect()
}

/// Whether the kernel has Landlock. A run tries the sandbox in earnest before it asks the model anything.
#[cfg(target_os = "linux")]
fn has_sandbox() -> bool {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag and no attributes, the call reads no memory and creates nothing.
    unsafe {
        libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0_usize, ASK_VERSION) > 0
    }
}

#[cfg(target_os = "macos")]
fn has_sandbox() -> bool {
    true
}
