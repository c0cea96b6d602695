//! Where everything lives under the home folder.

use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    /// `root` must be absolute, since runtimes are started in other folders.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self(root.into())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn registry(&self) -> PathBuf {
        self.0.join("registry.yaml")
    }

    pub fn prices(&self) -> PathBuf {
        self.0.join("prices.yaml")
    }

    pub fn fitness_profiles(&self) -> PathBuf {
        self.0.join("fitness.yaml")
    }

    /// This machine's own settings, such as the programs to run.
    pub fn agent_config(&self) -> PathBuf {
        self.0.join("agent.yaml")
    }

    /// The agent's identity.
    pub fn agent(&self) -> PathBuf {
        self.0.join("agent")
    }

    /// The controller's lock, socket, journal and index.
    pub fn controller(&self) -> PathBuf {
        self.0.join("controller")
    }

    /// Held by `llmfleet controller` from its first moment, so that no command takes its place meanwhile.
    pub fn fleet_lock(&self) -> PathBuf {
        self.0.join("fleet.lock")
    }

    /// Downloaded and built weights, with the pins and hashes that describe them.
    pub fn weights(&self) -> PathBuf {
        self.0.join("weights")
    }

    /// Installed runtimes, their package cache and their scratch folders.
    pub fn runtimes(&self) -> PathBuf {
        self.0.join("runtimes")
    }

    /// The hash of each file that `export` wrote.
    pub fn exports(&self) -> PathBuf {
        self.0.join("exports")
    }

    /// What lets this home's agent into its fleet.
    pub fn agent_membership(&self) -> PathBuf {
        self.agent().join("membership.json")
    }

    /// What lets this home's commands use a controller on another machine.
    pub fn operator_membership(&self) -> PathBuf {
        self.0.join("operator.json")
    }

    /// One file for each sweep of the fleet that has ended.
    pub fn summaries(&self) -> PathBuf {
        self.0.join("summaries")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }
}
