//! The `runtimes` of `agent.yaml`. The agent reads and checks the rest.

use crate::described::{Container, Description, Entry};
use crate::files::read_if_present;
use crate::{Error, Kind};
use llmfleet_common::text::nearest;
use llmfleet_common::{BuiltInRuntime, ENDPOINT, Home};
use llmfleet_registry::empty_if_null;
use llmfleet_registry::runtime_name;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

static SHIPPED: LazyLock<BTreeMap<String, Entry>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("../../../models/servers.yaml"))
        .expect("the built-in servers are valid")
});

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    #[serde(deserialize_with = "empty_if_null")]
    runtimes: BTreeMap<String, Option<Entry>>,
}

/// The built-in runtimes, then the machine's own.
pub(crate) struct AgentConfig {
    pub kinds: Vec<Kind>,
    /// By runtime.
    pub wishes: BTreeMap<String, Wish>,
}

/// Where the config says that a runtime's program is.
pub(crate) enum Wish {
    /// The program or its folder, absolute.
    Program(PathBuf),
    /// The pinned build, even where PATH has another.
    Pinned,
    Container(Container),
}

impl AgentConfig {
    /// A home without the file has the defaults.
    pub(crate) fn read(home: &Home) -> Result<Self, Error> {
        let path = home.agent_config();
        let text = read_if_present(&path)?.unwrap_or_default();
        let file: File =
            llmfleet_registry::parse_yaml(&text, &path).map_err(|error| Error::Config(error.to_string()))?;
        Self::of(file, home).map_err(|mistake| Error::Config(format!("{}: {mistake}", path.display())))
    }

    fn of(file: File, home: &Home) -> Result<Self, String> {
        let mut config = Self { kinds: vec![Kind::LlamaCpp, Kind::Ollama], wishes: BTreeMap::new() };
        let mut described = SHIPPED.clone();
        for (typed, entry) in file.runtimes {
            let name = runtime_name(&typed).map_err(|unknown| unknown.to_string())?.to_lowercase();
            let mut entry = entry.unwrap_or_default();
            let wishes = [
                entry.program.take().map(|program| Wish::Program(absolute(&program, home))),
                std::mem::take(&mut entry.pinned).then_some(Wish::Pinned),
                entry.container.take().map(Wish::Container),
            ];
            for wish in wishes.into_iter().flatten() {
                if config.wishes.insert(name.clone(), wish).is_some() {
                    return Err(format!(
                        "{name} has several of `program`, `pinned` and `container`; keep one"
                    ));
                }
            }
            let is_contained = matches!(config.wishes.get(&name), Some(Wish::Container(_)));
            if BuiltInRuntime::named(&name).is_some() && !SHIPPED.contains_key(&name) {
                if entry != Entry::default() || is_contained || name == ENDPOINT {
                    return Err(format!(
                        "{name} cannot be described anew; give your own command under another name"
                    ));
                }
                continue;
            }
            let like = entry.like.as_ref().map(|like| {
                SHIPPED.get(&like.to_lowercase()).ok_or_else(|| {
                    let nearest = nearest(like, SHIPPED.keys().map(String::as_str)).unwrap_or_default();
                    format!("{name} cannot be `like` {like}; did you mean `{nearest}`?")
                })
            });
            let base = like.transpose()?.or(SHIPPED.get(&name)).cloned().unwrap_or_default();
            described.insert(name, entry.over(base));
        }
        for (name, entry) in described {
            let description =
                Description::new(&name, entry).map_err(|mistake| format!("{name} {mistake}"))?;
            let program = Path::new(&description.command[0]);
            if program.components().count() > 1 {
                config.wishes.entry(name).or_insert_with(|| Wish::Program(absolute(program, home)));
            }
            config.kinds.push(Kind::Described(description.into()));
        }
        config.kinds.sort_by_key(|kind| {
            BuiltInRuntime::ALL.iter().position(|runtime| runtime.name == kind.name()).unwrap_or(usize::MAX)
        });
        Ok(config)
    }

    pub(crate) fn kind(&self, name: &str) -> Result<&Kind, Error> {
        let proper = runtime_name(name).unwrap_or(name);
        self.kinds.iter().find(|kind| kind.name().eq_ignore_ascii_case(proper)).ok_or_else(|| {
            let nearest = nearest(name, self.kinds.iter().map(Kind::name)).unwrap_or_default();
            Error::UnknownRuntime { name: name.to_owned(), nearest: nearest.to_owned() }
        })
    }
}

fn absolute(path: &Path, home: &Home) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(user_folder)) => user_folder.join(rest),
        _ => home.root().join(path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Home, Result<AgentConfig, Error>) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        std::fs::write(home.agent_config(), text).unwrap();
        let config = AgentConfig::read(&home);
        (home, config)
    }

    #[test]
    fn paths_count_from_the_home() {
        let text =
            "\u{feff}runtimes:\r\n  Llama.cpp: {program: bin/server}\r\n  ollama: {program: /opt/ollama}\r\n";
        let (home, config) = read(text);
        let program = |wish| if let Wish::Program(path) = wish { Some(path) } else { None };
        let programs: Vec<_> = config.unwrap().wishes.into_values().filter_map(program).collect();
        assert_eq!(programs, [home.root().join("bin/server"), "/opt/ollama".into()]);
    }

    #[test]
    fn an_empty_file_has_the_defaults() {
        for text in ["", "# nothing yet\n", "runtimes:\n"] {
            let config = read(text).1.unwrap();
            let names: Vec<_> = config.kinds.iter().map(Kind::name).collect();
            assert_eq!(names, ["llama.cpp", "ollama", "mlx", "vllm", "sglang", "ds4", "mtplx"], "{text:?}");
            assert!(config.wishes.is_empty());
        }
    }

    #[test]
    fn a_mistake_names_the_file_and_the_right_word() {
        for (text, hint) in [
            ("runtimes:\n  olama: {program: x}\n", "`ollama`"),
            ("runtimes:\n  ollama: {progam: x}\n", "program"),
            ("runtimes:\n  ollama: {program: x, pinned: true}\n", "keep one"),
            ("runtimes:\n  ollama: {container: {image: x}}\n", "another name"),
            ("runtimes:\n  own: {program: x}\n", "needs a `command`"),
            ("runtimes:\n  own: {like: vlm}\n", "`vllm`"),
            ("runtimes:\n  own: {command: [x, '{model}', '{port}']}\n", "`formats`"),
            ("runtimes:\n  vllm: {command: [x, '{model}']}\n", "{port}"),
            ("runtimes:\n  vllm: {extra_args: ['{contxt}']}\n", "`{context}`"),
            ("runtimes:\n  vllm: {options: {kv_typ: {f16: []}}}\n", "`kv_type`"),
            ("runtimes:\n  vllm: {options: {kv_type: {fp9: []}}}\n", "fp8"),
        ] {
            let error = read(text).1.err().unwrap();
            let message = error.to_string();
            assert!(
                error.is_bad_input() && message.contains("agent.yaml") && message.contains(hint),
                "{message}"
            );
        }
    }
}
