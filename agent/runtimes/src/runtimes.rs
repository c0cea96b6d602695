//! The runtimes of one machine: which program each is, and installing, updating and starting it.

use crate::choices::Choices;
use crate::pins::{Pin, Pins, plain_version};
use crate::probe::{Probe, Probes};
use crate::program::{Source, own_program};
use crate::server::Launch;
use crate::shortfalls::{GpuShare, shortfalls};
use crate::{AgentConfig, Error, Kind, Server, llama_cpp, ollama};
use llmfleet_artifacts::{Library, LocalWeights};
use llmfleet_common::{Format, Hardware, Home, ProgressSink, RuntimeOffer, Settings};
use llmfleet_conda::Conda;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct Runtimes {
    config: AgentConfig,
    hardware: Hardware,
    conda: Conda,
    pins: Pins,
    probes: Probes,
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
            library,
            built_weights: home.weights().join("built"),
        })
    }

    /// For a fleet, whose machines must run alike: PATH is ignored, and a pinned runtime takes the version
    /// that `versions` gives for its name. A configured program still wins.
    pub fn for_fleet(mut self, versions: &BTreeMap<String, String>) -> Self {
        self.pins.fleet = Some(versions.clone());
        self
    }

    pub fn with_conda(self, conda: Conda) -> Self {
        Self { conda, ..self }
    }

    /// What `runtimes update` has pinned in this home, by runtime.
    pub fn moved_versions(&self) -> BTreeMap<String, String> {
        let moved = |kind: Kind| Some((kind.to_string(), self.pins.moved(kind, &self.hardware).ok()??));
        Kind::ALL.into_iter().filter_map(moved).collect()
    }

    /// Uses no network and installs nothing.
    pub async fn offers(&self) -> Vec<RuntimeOffer> {
        let (llama_cpp, ollama) = tokio::join!(self.offer(Kind::LlamaCpp), self.offer(Kind::Ollama));
        vec![llama_cpp, ollama]
    }

    /// The server program; `None` until it is installed. llama.cpp's other tools are beside it.
    pub fn program(&self, runtime: &str) -> Option<PathBuf> {
        let kind = runtime.parse().ok()?;
        self.locate(kind, &self.source(kind).ok()?)
    }

    /// The version that this home installs, whether or not another program takes precedence.
    pub fn pinned_version(&self, runtime: &str) -> Option<String> {
        Some(self.pin(runtime.parse().ok()?).ok()?.version)
    }

    /// Does nothing where the runtime is configured, on PATH or installed.
    pub async fn install(&self, runtime: &str, progress: &ProgressSink) -> Result<(), Error> {
        let kind = runtime.parse()?;
        self.provide(kind, self.source(kind)?, progress).await.map(drop)
    }

    /// Installs `version`, or the newest, and pins it once it is known to start. Returns the version.
    pub async fn update(
        &self,
        runtime: &str,
        version: Option<&str>,
        progress: &ProgressSink,
    ) -> Result<String, Error> {
        let kind = runtime.parse()?;
        let pin = self.pin(kind)?;
        let pin = match version {
            Some(version) => pin.at_version(plain_version(version)?),
            None => pin.at_version(&self.conda.newest(&pin.at_version("*").conda_spec(kind)).await?),
        };
        let program = self.provide(kind, Source::Pinned(pin.clone()), progress).await?;
        self.probes.of(kind, &program, &self.hardware).await?;
        self.pins.keep(kind, &pin)?;
        Ok(pin.version)
    }

    /// Loads `weights` with room for `depth` tokens of prompt and answer. The runtime must be installed.
    pub async fn start(
        &self,
        runtime: &str,
        weights: &LocalWeights,
        settings: &Settings,
        depth: u32,
        log: &Path,
    ) -> Result<Server, Error> {
        let kind = runtime.parse()?;
        let program = self.locate(kind, &self.source(kind)?).ok_or(Error::NotInstalled { kind })?;
        let probe = self.probes.of(kind, &program, &self.hardware).await?;
        let choices = Choices::new(settings, &self.hardware, probe.uses_gpu_of(&self.hardware), depth)?;
        let launch = Launch { program: &program, probe: &probe, weights, choices: &choices, log };
        let loaded = match (kind, weights.files.as_slice()) {
            (_, []) => return Err(Error::Settings("the variant has no weights to load".into())),
            (Kind::LlamaCpp, [first, ..]) => llama_cpp::start(&launch, first).await?,
            (Kind::Ollama, [only]) => ollama::start(&launch, only).await?,
            (Kind::Ollama, _) => return Err(Error::NotForOllama("it is split into several files".into())),
        };
        Server::new(loaded, &launch, settings, &self.hardware)
    }

    pub(crate) fn pin(&self, kind: Kind) -> Result<Pin, Error> {
        self.pins.current(kind, &self.hardware)
    }

    pub(crate) fn source(&self, kind: Kind) -> Result<Source, Error> {
        own_program(kind, &self.config, self.pins.fleet.is_none())
            .map_or_else(|| self.pin(kind).map(Source::Pinned), Ok)
    }

    fn locate(&self, kind: Kind, source: &Source) -> Option<PathBuf> {
        match source {
            Source::Own(program, _) => Some(program.clone()),
            Source::Pinned(pin) => {
                Some(self.conda.installed(&pin.conda_spec(kind))?.program(kind.program_name()))
            }
        }
    }

    pub(crate) async fn provide(
        &self,
        kind: Kind,
        source: Source,
        progress: &ProgressSink,
    ) -> Result<PathBuf, Error> {
        Ok(match source {
            Source::Own(program, _) => program,
            Source::Pinned(pin) => {
                self.conda.install(&pin.conda_spec(kind), progress).await?.program(kind.program_name())
            }
        })
    }

    pub(crate) fn install_bytes(&self, kind: Kind, source: &Source) -> u64 {
        match source {
            Source::Pinned(pin) if self.locate(kind, source).is_none() => pin.download_mb * 1_000_000,
            _ => 0,
        }
    }

    async fn offer(&self, kind: Kind) -> RuntimeOffer {
        let mut offer = RuntimeOffer {
            name: kind.to_string(),
            default_version: Pin::for_machine(kind, &self.hardware).ok().map(|pin| pin.version.clone()),
            build: "unknown".into(),
            formats: vec![Format::Gguf],
            reads_split_files: kind == Kind::LlamaCpp,
            ..RuntimeOffer::default()
        };
        offer.problem = self.describe(kind, &mut offer).await.err().map(|error| error.to_string());
        offer
    }

    /// Fills in what is known, up to the first problem.
    async fn describe(&self, kind: Kind, offer: &mut RuntimeOffer) -> Result<(), Error> {
        let foreseen =
            |uses_gpu, features| shortfalls(&self.hardware, GpuShare::all_or_nothing(uses_gpu), features);
        let source = self.source(kind)?;
        match &source {
            Source::Own(_, origin) => offer.origin = *origin,
            Source::Pinned(pin) => {
                offer.version = Some(pin.version.clone());
                offer.build = format!("conda-forge {} {}", pin.version, pin.flavour());
                offer.download_bytes = self.install_bytes(kind, &source);
                offer.shortfalls = foreseen(pin.uses_gpu_of(&self.hardware), Some(&pin.cpu_features));
            }
        }
        let Some(program) = self.locate(kind, &source) else { return Ok(()) };
        let probe = self.probes.of(kind, &program, &self.hardware).await?;
        let Probe { version, build, cpu_features, .. } = &probe;
        let cpu_features = match &source {
            Source::Pinned(pin) => cpu_features.as_ref().or(Some(&pin.cpu_features)),
            Source::Own(..) => {
                (offer.version, offer.build) = (version.clone(), build.clone());
                cpu_features.as_ref()
            }
        };
        offer.shortfalls = foreseen(probe.uses_gpu_of(&self.hardware), cpu_features.map(Vec::as_slice));
        Ok(())
    }
}
