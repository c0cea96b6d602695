//! The `runtimes` of `agent.yaml`. The agent reads and checks the rest.

use crate::files::read_if_present;
use crate::{Error, Kind};
use llmfleet_common::Home;
use serde::{Deserialize, Deserializer};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct AgentConfig {
    #[serde(deserialize_with = "empty_if_null")]
    pub runtimes: BTreeMap<Kind, RuntimeConfig>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeConfig {
    /// The server program, or its folder. Absolute once read.
    pub program: Option<PathBuf>,
    /// Use the pinned build even where PATH has another.
    pub pinned: bool,
}

impl AgentConfig {
    /// A home without the file has the defaults.
    pub fn read(home: &Home) -> Result<Self, Error> {
        let file = home.agent_config();
        let Some(text) = read_if_present(&file)? else { return Ok(Self::default()) };
        let mut config: Self =
            llmfleet_registry::parse_yaml(&text, &file).map_err(|error| Error::Config(error.to_string()))?;
        for (kind, runtime) in &mut config.runtimes {
            if runtime.pinned && runtime.program.is_some() {
                let file = file.display();
                return Err(Error::Config(format!(
                    "{file}: {kind} has both `program` and `pinned`; keep one"
                )));
            }
            runtime.program = runtime.program.as_deref().map(|program| absolute(program, home));
        }
        Ok(config)
    }
}

/// A key whose entries are all commented out has no value.
fn empty_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(yaml: D) -> Result<T, D::Error> {
    Option::deserialize(yaml).map(Option::unwrap_or_default)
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
        let programs: Vec<_> = config.unwrap().runtimes.into_values().filter_map(|own| own.program).collect();
        assert_eq!(programs, [home.root().join("bin/server"), "/opt/ollama".into()]);
    }

    #[test]
    fn an_empty_file_has_the_defaults() {
        for text in ["", "# nothing yet\n", "runtimes:\n"] {
            assert_eq!(read(text).1.unwrap(), AgentConfig::default(), "{text:?}");
        }
    }

    #[test]
    fn a_mistake_names_the_file_and_the_right_word() {
        for (text, hint) in [
            ("runtimes:\n  olama: {program: x}\n", "`ollama`"),
            ("runtimes:\n  ollama: {progam: x}\n", "program"),
            ("runtimes:\n  ollama: {program: x, pinned: true}\n", "keep one"),
        ] {
            let error = read(text).1.unwrap_err();
            let message = error.to_string();
            assert!(
                error.is_bad_input() && message.contains("agent.yaml") && message.contains(hint),
                "{message}"
            );
        }
    }
}
