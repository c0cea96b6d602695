//! What a program is and what it can use, found by running it once.

use crate::described::{self, Container};
use crate::load_report::Gpu;
use crate::program::conda_package;
use crate::python::packages_beside;
use crate::{Error, Kind, llama_cpp, ollama};
use llmfleet_common::{FileContext, Hardware, Sha256};
use llmfleet_files::{hash_of, replace};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A first start may compile GPU kernels.
pub(crate) const PROBE_LIMIT: Duration = Duration::from_secs(90);
/// A GPU can be missing for a moment, as while its driver loads, and an image's tag can move.
const SHORT_LIFETIME: Duration = Duration::from_secs(600);
/// They change which GPUs a program finds.
const DEVICE_VARIABLES: [&str; 5] = [
    "CUDA_VISIBLE_DEVICES",
    "GGML_VK_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "LD_LIBRARY_PATH",
    "ROCR_VISIBLE_DEVICES",
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub version: Option<String>,
    /// The conda package, or else the commit and the hash of the program and its libraries.
    pub build: String,
    pub gpus: Vec<Gpu>,
    pub cpu_features: Option<Vec<String>>,
    /// Whether llama.cpp reports its devices and buffers only at log level 4. In builds that report them
    /// at level 3, level 4 logs every token.
    pub terse_log: bool,
    /// Whether llama.cpp leaves a draft model unused unless `--spec-type` names it.
    pub names_draft_type: bool,
}

impl Probe {
    /// Vulkan also finds integrated GPUs that are slower than the CPU, so it counts only on a machine that
    /// has a GPU worth using.
    pub(crate) fn uses_gpu_of(&self, hardware: &Hardware) -> bool {
        self.gpus.iter().any(|gpu| gpu.backend != "Vulkan" || hardware.inference_gpus().next().is_some())
    }
}

pub(crate) struct Probes {
    pub folder: PathBuf,
}

impl Probes {
    /// Runs the program only if it or the machine has changed. Failures are not remembered.
    pub(crate) async fn of(
        &self,
        kind: &Kind,
        program: &Path,
        container: Option<&Container>,
        hardware: &Hardware,
    ) -> Result<Probe, Error> {
        let unusable = |cause: Error| {
            let cause = match cause {
                Error::File(error) if error.path == program => error.cause.to_string(),
                other => other.to_string(),
            };
            Error::Unusable { kind: kind.to_string(), program: program.display().to_string(), cause }
        };
        let packages =
            kind.description().map(|own| packages_beside(program, &own.packages)).unwrap_or_default();
        let asked = (kind.name(), kind.description().map(|own| &own.version), container, &packages);
        let file = self.file(program, &format!("{asked:?}"), hardware).map_err(unusable)?;
        let may_change = |probe: &Probe| match kind {
            Kind::Described(_) => container.is_some(),
            _ => hardware.inference_gpus().next().is_some() && probe.gpus.is_empty(),
        };
        // What a script starts can change while the script does not.
        let is_wrapper = packages.is_empty() && container.is_none() && is_script(program);
        if let Some(known) = remembered(&file, may_change).filter(|_| !is_wrapper) {
            return Ok(known);
        }
        let probe = match container {
            Some(container) => container.probe(program).await,
            None => run_probe(kind, program, &packages).await,
        };
        let probe = probe.map_err(unusable)?;
        // A read-only home can still list its runtimes.
        let _ = replace(&file, serde_json::json!(probe).to_string());
        Ok(probe)
    }

    fn file(&self, program: &Path, asked: &str, hardware: &Hardware) -> Result<PathBuf, Error> {
        let identify = |path: &Path| {
            let file = path.metadata().on_file("start", path)?;
            Ok::<_, Error>((path.to_owned(), file.len(), file.mtime(), file.mtime_nsec(), file.ino()))
        };
        let identity: Vec<_> =
            parts_of(program).iter().map(|part| identify(part)).collect::<Result<_, _>>()?;
        let machine = (hardware, DEVICE_VARIABLES.map(std::env::var_os), env!("CARGO_PKG_VERSION"));
        Ok(self
            .folder
            .join(Sha256::of(format!("{identity:?} {asked} {machine:?}")).short())
            .with_extension("json"))
    }
}

fn remembered(file: &Path, may_change: impl Fn(&Probe) -> bool) -> Option<Probe> {
    let probe: Probe = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    let age = file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or(Duration::MAX);
    (!may_change(&probe) || age < SHORT_LIFETIME).then_some(probe)
}

async fn run_probe(kind: &Kind, program: &Path, packages: &[String]) -> Result<Probe, Error> {
    let mut probe = match kind {
        Kind::LlamaCpp => llama_cpp::probe(program).await?,
        Kind::Ollama => ollama::probe(program).await?,
        Kind::Described(description) => described::probe(description, program).await?,
    };
    if !packages.is_empty() {
        // The program is only a script that names its own folder.
        probe.build = packages.join(" ");
    } else if let Some((version, build)) = conda_package(kind, program) {
        probe.build = format!("conda {version} {build}");
        probe.version = Some(version);
    } else {
        // One commit can be built with many options.
        let hash = hash_of(&parts_of(program)).on_file("read", program)?;
        probe.build = format!("{} sha256:{}", probe.build, hash.short()).trim().to_owned();
    }
    Ok(probe)
}

/// The program, and the libraries beside it that hold most of a llama.cpp build.
fn parts_of(program: &Path) -> Vec<PathBuf> {
    let real = program.canonicalize().unwrap_or_else(|_| program.into());
    let folders =
        [real.with_file_name(""), real.with_file_name("../lib"), real.with_file_name("../lib/ollama")];
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    let is_part = |entry: &fs::DirEntry| {
        let is_named =
            ["libggml", "libllama"].iter().any(|stem| entry.file_name().to_string_lossy().starts_with(stem));
        is_named && entry.file_type().is_ok_and(|kind| kind.is_file())
    };
    let mut libraries: Vec<_> = entries.filter(is_part).map(|entry| entry.path()).collect();
    libraries.sort();
    [vec![program.to_owned()], libraries].concat()
}

fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}
