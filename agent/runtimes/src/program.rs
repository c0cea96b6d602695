//! Where a runtime's program comes from.

use crate::Kind;
use crate::config::Wish;
use crate::pins::Pin;
use llmfleet_common::ProgramOrigin;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub(crate) enum Source {
    /// For a container, the program is its engine.
    Own(PathBuf, ProgramOrigin),
    Pinned(Pin),
}

/// The configured program, else the one on PATH.
pub(crate) fn own_program(kind: &Kind, wish: Option<&Wish>, may_use_path: bool) -> Option<Source> {
    let configured = match wish {
        Some(Wish::Program(path)) if path.is_dir() => path.join(kind.program_name()),
        Some(Wish::Program(path)) => path.clone(),
        Some(Wish::Container(container)) => {
            on_path(&container.engine).unwrap_or_else(|| (&container.engine).into())
        }
        None if may_use_path => return Some(Source::Own(on_path(kind.program_name())?, ProgramOrigin::Path)),
        None | Some(Wish::Pinned) => return None,
    };
    Some(Source::Own(configured, ProgramOrigin::Configured))
}

fn on_path(name: &str) -> Option<PathBuf> {
    // A relative entry would make the runtime depend on where a command is typed.
    env::split_paths(&env::var_os("PATH")?)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A tool of the same build. The program may be a link into the build's folder.
pub(crate) fn tool_beside(program: &Path, name: &str) -> Option<PathBuf> {
    Some(program.canonicalize().ok()?.with_file_name(name)).filter(|tool| is_executable(tool))
}

/// The version and build string of the conda package that `program` belongs to. conda-forge's llama.cpp
/// reports the version of its recipe, not its own.
pub(crate) fn conda_package(kind: &Kind, program: &Path) -> Option<(String, String)> {
    let program = program.canonicalize().ok()?;
    let records = fs::read_dir(program.parent()?.with_file_name("conda-meta")).ok()?;
    records.flatten().find_map(|record| {
        let name = record.file_name().into_string().ok()?;
        let mut parts = name.strip_suffix(".json")?.rsplitn(3, '-');
        let (build, version, package) = (parts.next()?, parts.next()?, parts.next()?);
        (package == kind.name()).then(|| (version.to_owned(), build.to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_files::replace;

    #[test]
    fn a_link_into_a_conda_prefix_gives_its_package() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        for name in ["env/bin/ollama", "env/conda-meta/ollama-python-0.5-py_0.json"] {
            replace(&at(name), "").unwrap();
        }
        std::os::unix::fs::symlink(at("env/bin/ollama"), at("link")).unwrap();
        assert_eq!(conda_package(&Kind::Ollama, &at("link")), None);
        replace(&at("env/conda-meta/ollama-0.24.0-cpu_hacd46da_0.json"), "").unwrap();
        assert_eq!(
            conda_package(&Kind::Ollama, &at("link")),
            Some(("0.24.0".into(), "cpu_hacd46da_0".into()))
        );
    }
}
