//! This machine as a place to measure: its identity, hardware, runtimes and settings.

use crate::Error;
use crate::bindings::{Bindings, host_of};
use crate::config::Config;
use llmfleet_blobs::Supplier;
use llmfleet_common::{FileContext, FileError, Home, Machine, MachineId, RuntimeOffer};
use llmfleet_runtimes::Runtimes;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

pub struct Station {
    pub machine: Machine,
    pub runtimes: Runtimes,
    pub(crate) home: Home,
    pub(crate) harnesses: llmfleet_harnesses::Settings,
    pub(crate) overnight: llmfleet_overnight::Config,
    /// Gets weights through the fleet, in place of downloading them.
    pub(crate) supplier: Option<Supplier>,
    pub(crate) bindings: Bindings,
}

/// What a fleet has to say of a machine.
#[derive(Default)]
pub struct Overrides {
    pub id: Option<MachineId>,
    /// In place of the configured one and the host's.
    pub name: Option<String>,
    /// Beside the configured ones.
    pub labels: Vec<String>,
    pub fleet_versions: Option<BTreeMap<String, String>>,
    pub supplier: Option<Supplier>,
}

impl Station {
    /// Looks at the machine as it is now.
    pub async fn survey(home: &Home, overrides: &Overrides) -> Result<Self, Error> {
        let config = Config::read(home)?;
        let hardware = tokio::task::spawn_blocking(llmfleet_hardware::detect).await.unwrap_or_default();
        let mut runtimes = Runtimes::new(home, hardware.clone(), config.library(home))?;
        if let Some(supplier) = &overrides.supplier {
            runtimes = runtimes.with_conda(supplier.conda(home));
        }
        if let Some(versions) = &overrides.fleet_versions {
            runtimes = runtimes.for_fleet(versions);
        }
        let host_name = sysinfo::System::host_name().ok();
        let short_host_name = || Some(host_name.as_ref()?.split('.').next()?.to_owned());

        let is_set = |variable: &str| std::env::var(variable).is_ok_and(|value| !value.trim().is_empty());
        let bindings = Bindings::new(config.keys, config.hosts, is_set);

        // Installing a runtime does not make this another machine.
        let settled = |offer| RuntimeOffer { download_bytes: 0, ..offer };
        let machine = Machine {
            id: overrides.id.map_or_else(|| own_id(&home.agent().join("machine-id")), Ok)?,
            name: overrides
                .name
                .clone()
                .or(config.name)
                .or_else(short_host_name)
                .unwrap_or_else(|| "unnamed".into()),
            labels: config.labels.into_iter().chain(overrides.labels.iter().cloned()).collect(),
            hardware,
            runtimes: runtimes.offers().await.into_iter().map(settled).collect(),
            host_name,
            abilities: llmfleet_harnesses::abilities(&config.harnesses),
            local_endpoints: config.local_endpoints.iter().map(|address| host_of(address)).collect(),
            key_hosts: bindings.hosts_with_secrets().collect(),
        };
        Ok(Self {
            machine,
            runtimes,
            home: home.clone(),
            harnesses: config.harnesses,
            overnight: config.overnight,
            supplier: overrides.supplier.clone(),
            bindings,
        })
    }
}

/// Made once, by whichever command gets there first.
fn own_id(path: &Path) -> Result<MachineId, FileError> {
    if !path.exists() {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder).on_file("create", folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder).on_file("write", folder)?;
        writeln!(draft, "{}", MachineId::generate())
            .and_then(|()| draft.as_file().sync_all())
            .on_file("write", path)?;
        draft.persist_noclobber(path).ok();
    }
    let text = std::fs::read_to_string(path).on_file("read", path)?;
    text.trim()
        .parse()
        .map_err(|_| std::io::Error::other("it holds no id; delete it to get a new one"))
        .on_file("read", path)
}
