//! Python packages, each in an environment of its own that uv makes from a conda-forge Python.

use crate::Error;
use crate::pins::PythonPackage;
use llmfleet_common::{Progress, ProgressSink, Sha256};
use llmfleet_conda::Conda;
use llmfleet_files::replace;
use llmfleet_process::{FileLock, Spec, run};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

const UV: &str = "uv=0.12";
const PYTHON: &str = "python=3.12";
/// Holds the environment's path, since its scripts do not work from another.
const MARKER: &str = "llmfleet-installed";
const TIME_TO_INSTALL: Duration = Duration::from_secs(3600);
const MOST_WORDS_QUOTED: usize = 60;
/// How a machine reaches its package index.
const NETWORK_VARIABLES: [&str; 12] = [
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
];

pub(crate) struct Environment<'a> {
    package: &'a str,
    requirements: Vec<String>,
    /// Whether the requirements name every package, so that none is added for another's sake.
    is_locked: bool,
    folder: PathBuf,
    cache: PathBuf,
}

impl<'a> Environment<'a> {
    /// `root` holds all of a home's.
    pub(crate) fn new(root: &Path, python: &'a PythonPackage, version: &str) -> Self {
        let package = &python.package;
        let requirements = [&[format!("{package}=={version}")], &python.with[..]].concat();
        let name = format!("{package}-{version}-{}", Sha256::of(requirements.join(" ")).short());
        Self { package, requirements, is_locked: false, folder: root.join(name), cache: root.join("cache") }
    }

    /// Of exactly the packages in `lock`, one on each line.
    pub(crate) fn locked(root: &Path, package: &'a str, lock: &str) -> Self {
        let folder = root.join(format!("{package}-{}", Sha256::of(lock).short()));
        let requirements = lock.lines().map(str::to_owned).collect();
        Self { package, requirements, is_locked: true, folder, cache: root.join("cache") }
    }

    /// `None` until it is installed.
    pub(crate) fn program(&self, name: &str) -> Option<PathBuf> {
        let installed_at = fs::read_to_string(self.folder.join(MARKER)).ok()?;
        let is_in_place = Path::new(&installed_at).canonicalize().ok()? == self.folder.canonicalize().ok()?;
        is_in_place.then(|| self.folder.join("bin").join(name))
    }

    /// Returns the program. What a failed or cancelled install left is replaced.
    pub(crate) async fn install(
        &self,
        name: &str,
        conda: &Conda,
        progress: &ProgressSink,
    ) -> Result<PathBuf, Error> {
        if let Some(program) = self.program(name) {
            return Ok(program);
        }
        let (uv, python) = tools(conda, progress).await?;
        let _installing = FileLock::take(self.folder.with_added_extension("lock")).await?;
        if self.program(name).is_none() {
            progress(Progress::step(format!("installing {}", self.package)));
            let create = self.uv(&uv).args(["venv", "--clear", "--no-project", "--python"]).arg(python);
            self.run(&create.arg(&self.folder)).await?;
            // Some packages of a lock are published as source alone.
            let choices: &[&str] = if self.is_locked {
                &["--no-deps"]
            } else {
                &["--only-binary", ":all:", "--compile-bytecode"]
            };
            let install = self.uv(&uv).args(["pip", "install"]).args(choices);
            self.run(&install.arg("--python").arg(&self.folder).args(&self.requirements)).await?;
            replace(&self.folder.join(MARKER), self.folder.as_os_str().as_encoded_bytes())?;
        }
        Ok(self.folder.join("bin").join(name))
    }

    /// The highest version that the index has of the package.
    pub(crate) async fn newest(&self, conda: &Conda, progress: &ProgressSink) -> Result<String, Error> {
        let (uv, python) = tools(conda, progress).await?;
        let wanted = self.cache.with_file_name(format!("{}.in", self.package));
        replace(&wanted, self.package)?;
        let resolve =
            self.uv(&uv).args(["pip", "compile", "--no-deps", "--no-header", "--no-annotate", "--refresh"]);
        let resolved = self.run(&resolve.arg("--python").arg(python).arg(wanted)).await?;
        let version = resolved.split_once("==").map(|(_, version)| version.trim().to_owned());
        version.ok_or_else(|| self.failed("the index lists no version"))
    }

    /// From `/`, so that no project around the caller's folder has a say.
    fn uv(&self, program: &Path) -> Spec {
        let spec = Spec::new(program).current_dir("/").env("UV_CACHE_DIR", &self.cache);
        let set = NETWORK_VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
        set.fold(spec, |spec, (name, value)| spec.env(name, value))
    }

    async fn run(&self, spec: &Spec) -> Result<String, Error> {
        let output = run(spec, TIME_TO_INSTALL).await?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(self.explain(&output.stderr))
    }

    /// uv states what failed, and then each deeper cause.
    fn explain(&self, stderr: &str) -> Error {
        let starts_complaint = |line: &&str| line.trim_start().starts_with('×') || line.starts_with("error:");
        let complaint: Vec<_> = stderr.lines().skip_while(|line| !starts_complaint(line)).collect();
        let complaint = if complaint.is_empty() { stderr.into() } else { complaint.join(" ") };
        let words: Vec<_> = complaint.split_whitespace().collect();
        let story = words.join(" ");
        match story.split_once("error sending request for url (").and_then(|(_, url)| url.split('/').nth(2)) {
            Some(authority) => Error::NoPythonIndex {
                package: self.package.to_owned(),
                host: authority.rsplit('@').next().unwrap_or_default().to_owned(),
            },
            None => self.failed(&words[..words.len().min(MOST_WORDS_QUOTED)].join(" ")),
        }
    }

    fn failed(&self, cause: &str) -> Error {
        Error::PythonInstall { package: self.package.to_owned(), cause: cause.to_owned() }
    }
}

async fn tools(conda: &Conda, progress: &ProgressSink) -> Result<(PathBuf, PathBuf), Error> {
    let uv = conda.install(UV, progress).await?.program("uv");
    Ok((uv, conda.install(PYTHON, progress).await?.program("python3")))
}

/// Those of `names` that are in the environment of `program`, as `mlx-0.32.5`.
pub(crate) fn packages_beside(program: &Path, names: &[String]) -> Vec<String> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let libraries = program.canonicalize().ok().and_then(|real| Some(real.parent()?.with_file_name("lib")));
    let pythons = libraries.into_iter().filter(|_| !names.is_empty()).flat_map(entries);
    let pythons = pythons.filter(|entry| entry.file_name().to_string_lossy().starts_with("python3"));
    let records = pythons.flat_map(|python| entries(python.path().join("site-packages")));
    let wanted = records.filter_map(|record| {
        let package = record.file_name().to_str()?.strip_suffix(".dist-info")?.to_owned();
        let name = package.split('-').next()?;
        names.iter().any(|wanted| wanted.replace('-', "_") == name).then_some(package)
    });
    let mut packages: Vec<_> = wanted.collect();
    packages.sort();
    packages.dedup();
    packages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_out_of_reach_is_told_from_other_failures() {
        let environment = Environment::locked(Path::new("/"), "mlx-lm", "");
        let offline = "Using Python 3.12.2 environment at: /v
error: Request failed after 3 retries in 5.5s
  cause: error sending request for url (http://mirror:8080/simple/mlx-lm/)
  cause: tcp connect error";
        let message = environment.explain(offline).to_string();
        assert!(message.starts_with("this machine cannot reach mirror:8080 to install mlx-lm"), "{message}");
        let message = environment.explain("Using Python\n  × No solution\n  ╰─▶ none fits").to_string();
        assert!(message.starts_with("cannot install mlx-lm (× No solution ╰─▶ none fits)"), "{message}");
    }
}
