//! What every command starts from: the home, the registry and the kind of output.

use crate::failure::{agent_error, bad_input};
use anyhow::Result;
use llmfleet_agent::{Overrides, Station};
use llmfleet_artifacts::Library;
use llmfleet_common::{FileContext, Home};
use llmfleet_registry::{BUILT_IN_REGISTRY, Prices, Registry};
use llmfleet_runtimes::Runtimes;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct GlobalArgs {
    /// Where results, weights and runtimes are kept [default: the platform's data folder]
    #[arg(long, global = true, env = "LLMFLEET_HOME", hide_env_values = true, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The model registry [default: models/registry.yaml if there is one here, else the home's]
    #[arg(long, global = true, value_name = "FILE")]
    registry: Option<PathBuf>,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    json: bool,
}

pub(crate) struct Context {
    pub home: Home,
    /// Absolute. The home's own need not exist yet.
    pub registry_path: PathBuf,
    pub json: bool,
}

impl Context {
    pub(crate) fn new(args: GlobalArgs) -> Result<Self> {
        let root = args.home.or_else(|| Some(dirs::data_local_dir()?.join("llmfleet")));
        let root = root.ok_or_else(|| bad_input("this user has no data folder; name one with --home"))?;
        let home = Home::new(absolute(&root)?);
        let nearby = Some(PathBuf::from("models/registry.yaml")).filter(|path| path.is_file());
        let registry_path = absolute(&args.registry.or(nearby).unwrap_or_else(|| home.registry()))?;
        Ok(Self { home, registry_path, json: args.json })
    }

    /// The home's registry starts as the built-in one.
    fn has_built_in_registry(&self) -> bool {
        self.registry_path == self.home.registry() && !self.registry_path.exists()
    }

    pub(crate) fn registry_text(&self) -> Result<String> {
        if self.has_built_in_registry() {
            Ok(BUILT_IN_REGISTRY.to_owned())
        } else {
            read_input(&self.registry_path)
        }
    }

    pub(crate) fn registry(&self) -> Result<Registry> {
        let registry = if self.has_built_in_registry() {
            Registry::built_in()
        } else {
            let text = read_input(&self.registry_path)?;
            Registry::parse(&text, &self.registry_path, dirs::home_dir().as_deref()).map_err(bad_input)?
        };
        Ok(registry.with_prices(&self.prices()?))
    }

    /// The home's own, which override the built-in ones.
    pub(crate) fn prices(&self) -> Result<Prices> {
        let file = self.home.prices();
        if !file.exists() {
            return Ok(Prices::default());
        }
        Prices::parse(&read_input(&file)?, &file).map_err(bad_input)
    }

    /// While `agent.yaml` is wrong its limit is unknown, so nothing is evicted.
    pub(crate) fn library(&self) -> Library {
        llmfleet_agent::library(&self.home)
            .unwrap_or_else(|_| Library::new(&self.home).with_limit(Some(u64::MAX)))
    }

    pub(crate) async fn station(&self) -> Result<Station> {
        Station::survey(&self.home, &Overrides::default()).await.map_err(agent_error)
    }

    pub(crate) fn runtimes(&self) -> Result<Runtimes> {
        let library = llmfleet_agent::library(&self.home).map_err(agent_error)?;
        Runtimes::new(&self.home, llmfleet_hardware::detect(), library).map_err(bad_input)
    }
}

/// Reads a file that the user named.
pub(crate) fn read_input(path: &Path) -> Result<String> {
    llmfleet_files::read_text(path).map_err(bad_input)
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).on_file("find", path).map_err(bad_input)
}
