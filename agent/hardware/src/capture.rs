//! What a machine's files and tools said, as text. A live machine and a saved folder both become one.

use llmfleet_common::text::name_matches;
use llmfleet_common::{FileContext, FileError};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Maps the absolute path of each system file to its content.
const SYSTEM_FILES: &str = "fs.json";
pub(crate) const PROBLEMS: &str = "problems.txt";
pub(crate) const STATED_PEAK: &str = "stated-peak-gbps.txt";
pub(crate) const SYSCTL: &str = "sysctl.txt";
pub(crate) const SW_VERS: &str = "sw_vers.txt";
pub(crate) const METAL_LIMIT: &str = "metal-limit-bytes.txt";
pub(crate) const THERMAL_PRESSURE: &str = "thermal-pressure.txt";
pub(crate) const MACH_COUNTERS: &str = "mach-counters.txt";
pub(crate) const NVML_GAUGES: &str = "nvml-gauges.json";
pub(crate) const PAGE_BYTES: &str = "page-bytes.txt";
pub(crate) const SMC_WATTS: &str = "smc-watts.txt";
pub(crate) const IOREG: &str = "ioreg*.txt";
pub(crate) const PMSET: &str = "pmset*.txt";
pub(crate) const PROFILER_JSON: &str = "system_profiler*.json";
pub(crate) const PROFILER_TEXT: &str = "system_profiler*.txt";
pub(crate) const NVIDIA_CSV: &str = "nvidia-smi-query-gpu.csv";
pub(crate) const NVIDIA_LIST: &str = "nvidia-smi-L.txt";
pub(crate) const NVIDIA_XML: &str = "nvidia-smi-q.xml";
pub(crate) const ROCM_SMI: &str = "rocm-smi.json";
pub(crate) const LLAMA_BENCH_JSON: &str = "llama-bench*.json*";
pub(crate) const LLAMA_BENCH_CSV: &str = "llama-bench*.csv";

const KNOWN_FILES: [&str; 21] = [
    SYSTEM_FILES,
    PROBLEMS,
    STATED_PEAK,
    SYSCTL,
    SW_VERS,
    METAL_LIMIT,
    THERMAL_PRESSURE,
    MACH_COUNTERS,
    NVML_GAUGES,
    PAGE_BYTES,
    SMC_WATTS,
    IOREG,
    PMSET,
    PROFILER_JSON,
    PROFILER_TEXT,
    NVIDIA_CSV,
    NVIDIA_LIST,
    NVIDIA_XML,
    ROCM_SMI,
    LLAMA_BENCH_JSON,
    LLAMA_BENCH_CSV,
];
/// For a whole folder. A machine with 1,000 threads gives about 3 MB.
const MOST_BYTES: u64 = 64_000_000;

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "{} holds no saved hardware output, such as {SYSTEM_FILES}, {SYSCTL} or {NVIDIA_CSV}; \
         `llmfleet hardware --save DIR` writes some", .0.display()
    )]
    Empty(PathBuf),
    #[error("{} takes the saved output past {} MB; remove or shorten it", .0.display(), MOST_BYTES / 1_000_000)]
    TooLarge(PathBuf),
    #[error("{} is not the JSON that was expected: {cause}", path.display())]
    Malformed { path: PathBuf, cause: serde_json::Error },
    #[error("{} is not empty; name a new folder", .0.display())]
    Occupied(PathBuf),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Capture {
    pub(crate) system_files: BTreeMap<String, String>,
    /// What each tool printed, by the name of the file that it is saved in.
    pub(crate) outputs: BTreeMap<String, String>,
}

impl Capture {
    /// Reads the files that it knows in `folder`, and no others.
    pub fn load(folder: &Path) -> Result<Self, CaptureError> {
        let mut capture = Self::default();
        let mut room = MOST_BYTES;
        for entry in fs::read_dir(folder).on_file("read", folder)? {
            let entry = entry.on_file("read", folder)?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if !KNOWN_FILES.iter().any(|known| name_matches(known, &name)) || !path.is_file() {
                continue;
            }
            let mut bytes = Vec::new();
            let read = File::open(&path).and_then(|file| file.take(room + 1).read_to_end(&mut bytes));
            let size = read.on_file("read", &path)? as u64;
            room = room.checked_sub(size).ok_or_else(|| CaptureError::TooLarge(path.clone()))?;
            capture
                .add_saved(name, decode(&bytes))
                .map_err(|cause| CaptureError::Malformed { path, cause })?;
        }
        if capture == Self::default() {
            return Err(CaptureError::Empty(folder.into()));
        }
        Ok(capture)
    }

    fn add_saved(&mut self, name: String, mut text: String) -> serde_json::Result<()> {
        if name_matches(SYSTEM_FILES, &name) {
            self.system_files = serde_json::from_str(&text)?;
            return Ok(());
        }
        if name_matches(PROFILER_JSON, &name) || name_matches(ROCM_SMI, &name) {
            // Both tools may print a log line first.
            text.drain(..text.find('{').unwrap_or(0));
            serde_json::from_str::<serde_json::Value>(&text)?;
        }
        self.outputs.insert(name, text);
        Ok(())
    }

    /// `folder` must be new or empty, so that nothing is overwritten and no two machines are mixed.
    pub fn save(&self, folder: &Path) -> Result<(), CaptureError> {
        fs::create_dir_all(folder).on_file("create", folder)?;
        if fs::read_dir(folder).on_file("read", folder)?.next().is_some() {
            return Err(CaptureError::Occupied(folder.into()));
        }
        let system_files = serde_json::to_string_pretty(&self.system_files).map_err(io::Error::from);
        let system_files = system_files.on_file("write", folder)?;
        let outputs = self.outputs.iter().map(|(name, text)| (name.as_str(), text));
        for (name, text) in outputs.chain([(SYSTEM_FILES, &system_files)]) {
            let path = folder.join(name);
            fs::write(&path, text).on_file("write", &path)?;
        }
        Ok(())
    }

    pub(crate) fn with_output(name: &str, text: impl Into<String>) -> Self {
        Self { outputs: [(name.into(), text.into())].into(), ..Self::default() }
    }

    pub(crate) fn with_problem(problem: impl std::fmt::Display) -> Self {
        Self::with_output(PROBLEMS, format!("{problem}\n"))
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.system_files.extend(other.system_files);
        for (name, text) in other.outputs {
            self.outputs.entry(name).or_default().push_str(&text);
        }
    }

    /// The outputs whose names fit `pattern`.
    pub(crate) fn outputs(&self, pattern: &'static str) -> impl Iterator<Item = &str> {
        self.outputs
            .iter()
            .filter(move |(name, _)| name_matches(pattern, name))
            .map(|(_, text)| text.as_str())
    }

    /// The first output that fits `pattern`, or nothing.
    pub(crate) fn output(&self, pattern: &'static str) -> &str {
        self.outputs(pattern).next().unwrap_or_default()
    }

    /// A system file that has content, trimmed.
    pub(crate) fn file(&self, path: impl AsRef<str>) -> Option<&str> {
        let text = self.system_files.get(path.as_ref())?;
        Some(text.trim_matches(|letter: char| letter.is_whitespace() || letter == '\0'))
            .filter(|text| !text.is_empty())
    }

    /// The full paths of what is directly in `folder`.
    pub(crate) fn children(&self, folder: &str) -> Vec<&str> {
        let prefix = format!("{folder}/");
        let below = self.system_files.range(prefix.clone()..).map(|(path, _)| path);
        let mut children: Vec<_> = below
            .take_while(|path| path.starts_with(&prefix))
            .map(|path| &path[..path[prefix.len()..].find('/').map_or(path.len(), |end| prefix.len() + end)])
            .collect();
        children.dedup();
        children
    }
}

/// PowerShell saves output as UTF-16.
fn decode(bytes: &[u8]) -> String {
    let text = match bytes.strip_prefix(b"\xff\xfe") {
        Some(wide) => {
            let units: Vec<_> = wide.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect();
            String::from_utf16_lossy(&units)
        }
        None => String::from_utf8_lossy(bytes).into_owned(),
    };
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
