//! Finds an interpreter, and the folders that it needs.

use crate::SandboxError;
use llmfleet_common::{Home, Progress};
use llmfleet_conda::Conda;
use llmfleet_process::Spec;
use std::path::{Path, PathBuf};
use std::time::Duration;

const PACKAGE: &str = "python=3.12";
const PROBING_TIME: Duration = Duration::from_secs(120);
/// Prints the real program behind a shim, then its folders. Not a whole prefix, which may be a project or a home.
const PROBE: &str = "
import _sqlite3, os, sys
assert sys.version_info >= (3, 10), 'it is older than 3.10'
print(sys.executable, os.path.realpath(sys.executable), sep='\\n')
for prefix in {sys.prefix, sys.base_prefix}:
    for part in ['bin', 'lib', 'lib64', 'pyvenv.cfg', 'Python', 'Python3', 'Resources']:
        print(os.path.join(prefix, part))
";

/// An interpreter that works in the sandbox.
#[derive(Debug, Clone)]
pub struct Python {
    pub program: PathBuf,
    /// What it must read, for [`Policy::readable`](crate::Policy::readable).
    pub folders: Vec<PathBuf>,
}

impl Python {
    /// The one on `PATH`, or else one that it installs into the home.
    pub async fn find(home: &Home) -> Result<Self, SandboxError> {
        if let Ok(python) = Self::at(Path::new("python3")).await {
            return Ok(python);
        }
        let conda = Conda::new(home.runtimes());
        if conda.installed(PACKAGE).is_none() {
            tracing::warn!("there is no Python 3.10 or later on PATH, so one is installed into the home");
        }
        let prefix = Box::pin(conda.install(PACKAGE, &Progress::silent())).await;
        Self::at(&prefix.map_err(|cause| SandboxError::NoPython(cause.to_string()))?.program("python3")).await
    }

    /// A given one, such as a virtual environment's.
    pub async fn at(program: &Path) -> Result<Self, SandboxError> {
        let broken = |cause: String| SandboxError::Broken { program: program.to_owned(), cause };
        let output = llmfleet_process::run(&Spec::new(program).args(["-I", "-c", PROBE]), PROBING_TIME).await;
        let output = output.map_err(|cause| broken(cause.to_string()))?;
        let mut paths = output.stdout.lines().map(PathBuf::from);
        match paths.next().filter(|_| output.status.success()) {
            Some(program) => Ok(Self { program, folders: paths.filter(|path| path.exists()).collect() }),
            None => Err(broken(output.tail().lines().next_back().unwrap_or("it printed nothing").into())),
        }
    }
}
