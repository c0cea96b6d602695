//! The runtimes of one machine: which program each is, and installing and updating it.

use crate::config::Wish;
use crate::described::Container;
use crate::pins::{Pin, Pins, plain_version};
use crate::probe::{Probe, Probes};
use crate::program::{Source, own_program};
use crate::python::Environment;
use crate::shortfalls::{GpuShare, shortfalls};
use crate::{AgentConfig, Error, Kind};
use llmfleet_artifacts::Library;
use llmfleet_common::{BuiltInRuntime, Hardware, Home, ProgressSink, RuntimeOffer};
use llmfleet_conda::Conda;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct Runtimes {
    pub(crate) config: AgentConfig,
    pub(crate) hardware: Hardware,
    conda: Conda,
    pins: Pins,
    probes: Probes,
    python_environments: PathBuf,
    pub(crate) library: Library,
    pub(crate) built_weights: PathBuf,
}

impl Runtimes {
    /// Reads the home's `agent.yaml` and changes nothing.
    pub fn new(home: &Home, hardware: Hardware, library: Library) -> Result<Self, Error> {
        Ok(Self {
            config: AgentConfig::read(home)?,
            hardware,
            conda: Conda::new(home.runtimes()),
            pins: Pins { folder: home.runtimes().join("pins"), fleet: None },
            probes: Probes { folder: home.runtimes().join("probes") },
            python_environments: home.runtimes().join("python"),
            library,
            built_weights: home.weights().join("built"),
        })
    }

    /// For a fleet, whose machines must run alike: a runtime that has a pin passes over PATH, and takes
    /// the version that `versions` gives for its name. A configured program still wins.
    pub fn for_fleet(mut self, versions: &BTreeMap<String, String>) -> Self {
        self.pins.fleet = Some(versions.clone());
        self
    }

    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    pub fn with_conda(self, conda: Conda) -> Self {
        Self { conda, ..self }
    }

    /// What `runtimes update` has pinned in this home, by runtime.
    pub fn moved_versions(&self) -> BTreeMap<String, String> {
        let moved =
            |kind: &Kind| Some((kind.to_string(), self.pins.moved(kind.name(), &self.hardware).ok()??));
        self.config.kinds.iter().filter_map(moved).collect()
    }

    /// The runtimes that this machine has, can install or describes. Uses no network and installs nothing.
    pub async fn offers(&self) -> Vec<RuntimeOffer> {
        let is_optional =
            |kind: &Kind| kind.description().is_some() && BuiltInRuntime::named(kind.name()).is_some();
        let is_absent =
            |kind: &Kind| is_optional(kind) && matches!(self.source(kind), Err(Error::Absent { .. }));
        let offers: Vec<_> =
            self.config.kinds.iter().filter(|kind| !is_absent(kind)).map(|kind| self.offer(kind)).collect();
        futures::future::join_all(offers).await
    }

    /// The name that offers have for `typed`.
    pub fn proper_name(&self, typed: &str) -> Result<&str, Error> {
        self.config.kind(typed).map(Kind::name)
    }

    /// The server program; `None` until it is installed. llama.cpp's other tools are beside it.
    pub fn program(&self, runtime: &str) -> Option<PathBuf> {
        let kind = self.config.kind(runtime).ok()?;
        self.locate(kind, &self.source(kind).ok()?)
    }

    /// The version that this home installs, whether or not another program takes precedence.
    pub fn pinned_version(&self, runtime: &str) -> Option<String> {
        Some(self.pin(self.config.kind(runtime).ok()?).ok()?.version)
    }

    /// Does nothing where the runtime is configured, on PATH or installed.
    pub async fn install(&self, runtime: &str, progress: &ProgressSink) -> Result<(), Error> {
        let kind = self.config.kind(runtime)?;
        self.provide(kind, self.source(kind)?, progress).await.map(drop)
    }

    /// Installs `version`, or the newest, and pins it once it is known to start. Returns the version.
    pub async fn update(
        &self,
        runtime: &str,
        version: Option<&str>,
        progress: &ProgressSink,
    ) -> Result<String, Error> {
        let kind = self.config.kind(runtime)?;
        let pin = Pin::for_machine(kind.name(), &self.hardware)?;
        let version = match (version, self.environment(pin)) {
            (Some(version), _) => version.to_owned(),
            (None, Some(environment)) => environment.newest(&self.conda, progress).await?,
            (None, None) => self.conda.newest(&pin.at_version("*").conda_spec(kind.name())).await?,
        };
        let pin = pin.at_version(plain_version(&version)?);
        let program = self.provide(kind, Source::Pinned(pin.clone()), progress).await?;
        self.probes.of(kind, &program, None, &self.hardware).await?;
        self.pins.keep(kind.name(), &pin)?;
        Ok(pin.version)
    }

    pub(crate) fn pin(&self, kind: &Kind) -> Result<Pin, Error> {
        self.pins.current(kind.name(), &self.hardware)
    }

    pub(crate) fn source(&self, kind: &Kind) -> Result<Source, Error> {
        let wish = self.config.wishes.get(kind.name());
        let has_pin = Pin::for_machine(kind.name(), &self.hardware).is_ok();
        match own_program(kind, wish, self.pins.fleet.is_none() || !has_pin) {
            Some(own) => Ok(own),
            None if !has_pin && wish.is_none() && kind.description().is_some() => {
                Err(Error::Absent { kind: kind.to_string(), program: kind.program_name().into() })
            }
            None => self.pin(kind).map(Source::Pinned),
        }
    }

    pub(crate) fn container(&self, kind: &Kind) -> Option<&Container> {
        if let Wish::Container(container) = self.config.wishes.get(kind.name())? {
            Some(container)
        } else {
            None
        }
    }

    /// The Python of an environment that holds exactly the packages in `lock`. It is installed if need be.
    pub async fn python_with(
        &self,
        name: &str,
        lock: &str,
        progress: &ProgressSink,
    ) -> Result<PathBuf, Error> {
        Environment::locked(&self.python_environments, name, lock)
            .install("python", &self.conda, progress)
            .await
    }

    fn environment<'a>(&self, pin: &'a Pin) -> Option<Environment<'a>> {
        Some(Environment::new(&self.python_environments, pin.python.as_ref()?, &pin.version))
    }

    pub(crate) fn locate(&self, kind: &Kind, source: &Source) -> Option<PathBuf> {
        match source {
            Source::Own(program, _) => Some(program.clone()),
            Source::Pinned(pin) => match self.environment(pin) {
                Some(environment) => environment.program(kind.program_name()),
                None => {
                    Some(self.conda.installed(&pin.conda_spec(kind.name()))?.program(kind.program_name()))
                }
            },
        }
    }

    pub(crate) async fn provide(
        &self,
        kind: &Kind,
        source: Source,
        progress: &ProgressSink,
    ) -> Result<PathBuf, Error> {
        let pin = match source {
            Source::Own(program, _) => return Ok(program),
            Source::Pinned(pin) => pin,
        };
        match self.environment(&pin) {
            Some(environment) => environment.install(kind.program_name(), &self.conda, progress).await,
            None => Ok(self
                .conda
                .install(&pin.conda_spec(kind.name()), progress)
                .await?
                .program(kind.program_name())),
        }
    }

    pub(crate) fn install_bytes(&self, kind: &Kind, source: &Source) -> u64 {
        match source {
            Source::Pinned(pin) if self.locate(kind, source).is_none() => pin.download_mb * 1_000_000,
            _ => 0,
        }
    }

    pub(crate) async fn probe(&self, kind: &Kind, program: &Path) -> Result<Probe, Error> {
        self.probes.of(kind, program, self.container(kind), &self.hardware).await
    }

    pub(crate) fn uses_gpu(&self, kind: &Kind, probe: &Probe) -> bool {
        kind.description()
            .map_or_else(|| probe.uses_gpu_of(&self.hardware), |own| own.uses_gpu_of(&self.hardware))
    }

    async fn offer(&self, kind: &Kind) -> RuntimeOffer {
        let mut offer = RuntimeOffer {
            name: kind.to_string(),
            default_version: Pin::for_machine(kind.name(), &self.hardware)
                .ok()
                .map(|pin| pin.version.clone()),
            build: "unknown".into(),
            formats: kind.formats(),
            reads_split_files: !matches!(kind, Kind::Ollama),
            lacks: kind.lacks(),
            offloads: kind.description().is_none(),
            ..RuntimeOffer::default()
        };
        offer.problem = self.describe(kind, &mut offer).await.err().map(|error| error.to_string());
        if let Some(description) = kind.description() {
            offer.build = format!("{} args:{}", offer.build, description.fingerprint(self.container(kind)));
        }
        offer
    }

    /// Fills in what is known, up to the first problem.
    async fn describe(&self, kind: &Kind, offer: &mut RuntimeOffer) -> Result<(), Error> {
        let foreseen =
            |uses_gpu, features| shortfalls(&self.hardware, GpuShare::all_or_nothing(uses_gpu), features);
        let source = self.source(kind)?;
        match &source {
            Source::Own(_, origin) => offer.origin = *origin,
            Source::Pinned(pin) => {
                offer.version = Some(pin.version.clone());
                offer.build = pin.label();
                offer.download_bytes = self.install_bytes(kind, &source);
                offer.shortfalls = foreseen(pin.uses_gpu_of(&self.hardware), pin.cpu_features.as_deref());
            }
        }
        let Some(program) = self.locate(kind, &source) else { return Ok(()) };
        let probe = self.probe(kind, &program).await?;
        let Probe { version, build, cpu_features, .. } = &probe;
        let cpu_features = match &source {
            Source::Pinned(pin) => cpu_features.as_ref().or(pin.cpu_features.as_ref()),
            Source::Own(..) => {
                (offer.version, offer.build) = (version.clone(), build.clone());
                cpu_features.as_ref()
            }
        };
        offer.shortfalls = foreseen(self.uses_gpu(kind, &probe), cpu_features.map(Vec::as_slice));
        Ok(())
    }
}
