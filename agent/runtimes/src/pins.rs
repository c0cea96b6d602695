//! The builds of `models/runtimes.yaml`, and the versions that a home has moved them to.

use crate::Error;
use crate::files::read_if_present;
use llmfleet_common::{Hardware, Vendor};
use llmfleet_files::replace;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};
use std::path::PathBuf;
use std::sync::LazyLock;

static BUILT_IN: LazyLock<BTreeMap<String, Vec<Pin>>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../../../models/runtimes.yaml"))
        .expect("the built-in pins are valid")
});

/// `models/runtimes.yaml` describes the fields.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pin {
    platforms: Vec<String>,
    cuda_driver: Option<u32>,
    pub version: String,
    build: String,
    pub download_mb: u64,
    gpus: Vec<Vendor>,
    pub cpu_features: Option<Vec<String>>,
    pub python: Option<PythonPackage>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PythonPackage {
    pub package: String,
    pub with: Vec<String>,
}

impl Pin {
    fn built_in(kind: &str, platform: &str, hardware: &Hardware) -> Option<&'static Self> {
        let nvidia = hardware.inference_gpus().find(|gpu| gpu.vendor == Vendor::Nvidia);
        // Where the driver is unknown, conda's solver has the last word.
        let driver = nvidia.map(|gpu| gpu.driver.as_deref().and_then(major_version).unwrap_or(u32::MAX));
        let suits =
            |pin: &&Self| pin.platforms.iter().any(|own| own == platform) && driver >= pin.cuda_driver;
        BUILT_IN.get(kind)?.iter().find(suits)
    }

    pub(crate) fn for_machine(kind: &str, hardware: &Hardware) -> Result<&'static Self, Error> {
        let platform = format!("{OS}-{ARCH}");
        Self::built_in(kind, &platform, hardware).ok_or(Error::NoPinnedBuild { kind: kind.into(), platform })
    }

    pub(crate) fn conda_spec(&self, kind: &str) -> String {
        format!("{kind}={}={}", self.version, self.build)
    }

    /// Another version of a Python package chooses the versions of its companions itself.
    pub(crate) fn at_version(&self, version: &str) -> Self {
        let mut pin = Self { version: version.to_owned(), ..self.clone() };
        for companion in
            pin.python.iter_mut().flat_map(|python| &mut python.with).filter(|_| version != self.version)
        {
            companion.truncate(companion.find("==").unwrap_or(companion.len()));
        }
        pin
    }

    /// What a result says that it ran on.
    pub(crate) fn label(&self) -> String {
        match &self.python {
            Some(python) => {
                format!("{} {} {}", python.package, self.version, python.with.join(" ")).trim().into()
            }
            None => format!("conda-forge {} {}", self.version, self.flavour()),
        }
    }

    /// Such as `cpu_mkl`.
    pub(crate) fn flavour(&self) -> &str {
        self.build.trim_end_matches(['*', '_'])
    }

    pub(crate) fn uses_gpu_of(&self, hardware: &Hardware) -> bool {
        hardware.inference_gpus().any(|gpu| self.gpus.contains(&gpu.vendor))
    }
}

fn major_version(version: &str) -> Option<u32> {
    version.split('.').next()?.trim().parse().ok()
}

/// Takes a version as releases spell it: `9222`, `b9222` or `v0.24.0`.
pub(crate) fn plain_version(text: &str) -> Result<&str, Error> {
    let version = text.trim().trim_start_matches(['b', 'v', 'B', 'V']);
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    version.split('.').all(is_number).then_some(version).ok_or_else(|| Error::BadVersion(text.to_owned()))
}

/// One file for each flavour, since a version may exist for the CPU and not for CUDA.
pub(crate) struct Pins {
    pub folder: PathBuf,
    /// The versions of the fleet that this machine belongs to, by runtime.
    pub fleet: Option<BTreeMap<String, String>>,
}

impl Pins {
    pub(crate) fn current(&self, kind: &str, hardware: &Hardware) -> Result<Pin, Error> {
        let pin = Pin::for_machine(kind, hardware)?;
        Ok(match self.fleet.as_ref().and_then(|versions| versions.get(kind)) {
            Some(version) => pin.at_version(plain_version(version)?),
            None => pin.at_version(self.moved(kind, hardware)?.as_ref().unwrap_or(&pin.version)),
        })
    }

    pub(crate) fn moved(&self, kind: &str, hardware: &Hardware) -> Result<Option<String>, Error> {
        let text = read_if_present(&self.file(kind, Pin::for_machine(kind, hardware)?))?;
        text.map(|text| plain_version(&text).map(str::to_owned)).transpose()
    }

    pub(crate) fn keep(&self, kind: &str, pin: &Pin) -> Result<(), Error> {
        Ok(replace(&self.file(kind, pin), format!("{}\n", pin.version))?)
    }

    fn file(&self, kind: &str, pin: &Pin) -> PathBuf {
        self.folder.join(format!("{kind}-{}", pin.flavour()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cpu_machine, gpu_machine};
    use llmfleet_common::{LLAMA_CPP, OLLAMA};

    fn flavours(platform: &str, hardware: &Hardware) -> [Option<&'static str>; 2] {
        [LLAMA_CPP, OLLAMA].map(|kind| Pin::built_in(kind, platform, hardware).map(Pin::flavour))
    }

    #[test]
    fn a_cuda_build_needs_a_driver_that_can_run_it() {
        assert_eq!(flavours("linux-x86_64", &cpu_machine()), [Some("cpu_mkl"), Some("cpu")]);
        assert_eq!(flavours("linux-x86_64", &gpu_machine("580.65.06")), [Some("cuda129"), Some("cuda_130")]);
        assert_eq!(flavours("linux-x86_64", &gpu_machine("550.54")), [Some("cuda129"), Some("cpu")]);
        assert_eq!(flavours("linux-x86_64", &gpu_machine("470.1")), [Some("cpu_mkl"), Some("cpu")]);
    }

    #[test]
    fn every_supported_platform_has_both_runtimes() {
        for platform in ["linux-x86_64", "linux-aarch64", "macos-aarch64", "macos-x86_64"] {
            assert!(flavours(platform, &cpu_machine()).iter().all(Option::is_some), "{platform}");
        }
        assert_eq!(flavours("linux-riscv64", &cpu_machine()), [None, None]);
    }

    #[test]
    fn a_home_remembers_a_moved_version() {
        let folder = tempfile::tempdir().unwrap();
        let pins = Pins { folder: folder.path().join("pins"), fleet: None };
        let current = |kind| pins.current(kind, &cpu_machine()).unwrap();
        let llama_cpp = current(LLAMA_CPP);
        pins.keep(OLLAMA, &current(OLLAMA).at_version("9.9")).unwrap();
        assert_eq!(current(OLLAMA).conda_spec(OLLAMA), "ollama=9.9=cpu_*");
        assert_eq!(current(LLAMA_CPP), llama_cpp);
    }

    #[test]
    fn a_version_is_numbers_alone() {
        assert_eq!(["b9222", "v0.24.0"].map(|text| plain_version(text).unwrap()), ["9222", "0.24.0"]);
        for text in ["", "latest", "9*", "1..2", "1=cuda*"] {
            assert!(plain_version(text).is_err(), "{text}");
        }
    }
}
