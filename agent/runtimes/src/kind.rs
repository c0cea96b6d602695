//! The runtimes that an agent can start.

use crate::Error;
use llmfleet_common::{LLAMA_CPP, OLLAMA, text::nearest};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub enum Kind {
    LlamaCpp,
    Ollama,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::LlamaCpp, Self::Ollama];

    /// Also the name of its conda package.
    pub fn name(self) -> &'static str {
        match self {
            Self::LlamaCpp => LLAMA_CPP,
            Self::Ollama => OLLAMA,
        }
    }

    pub(crate) fn program_name(self) -> &'static str {
        match self {
            Self::LlamaCpp => "llama-server",
            Self::Ollama => "ollama",
        }
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| Error::UnknownRuntime {
            name: name.to_owned(),
            nearest: nearest(name, Self::ALL.map(Self::name)).unwrap_or(LLAMA_CPP),
        })
    }
}

impl TryFrom<String> for Kind {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<Kind> for &str {
    fn from(kind: Kind) -> Self {
        kind.name()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
