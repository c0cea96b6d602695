//! The runtimes that an agent can start.

use crate::described::Description;
use llmfleet_common::{Format, LLAMA_CPP, OLLAMA, Settings};
use std::{fmt, sync::Arc};

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    LlamaCpp,
    Ollama,
    Described(Arc<Description>),
}

impl Kind {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::LlamaCpp => LLAMA_CPP,
            Self::Ollama => OLLAMA,
            Self::Described(description) => &description.name,
        }
    }

    pub(crate) fn program_name(&self) -> &str {
        match self {
            Self::LlamaCpp => "llama-server",
            Self::Ollama => "ollama",
            Self::Described(description) => &description.command[0],
        }
    }

    pub(crate) fn description(&self) -> Option<&Description> {
        if let Self::Described(description) = self { Some(description) } else { None }
    }

    pub(crate) fn formats(&self) -> Vec<Format> {
        self.description().map_or(vec![Format::Gguf], |description| description.formats.clone())
    }

    /// The settings that it cannot honour, each as `name` or `name=value`.
    pub(crate) fn lacks(&self) -> Vec<String> {
        let lacked: &[&str] = match self {
            Self::LlamaCpp => &["kv_type=fp8", "mtp", "fans"],
            Self::Ollama => &["kv_type=fp8", "cpu_experts", "draft", "mtp", "fans"],
            Self::Described(description) => {
                let lacked = |(name, values)| description.lacks(name, values);
                return Settings::DIMENSIONS.into_iter().flat_map(lacked).collect();
            }
        };
        lacked.iter().map(|&setting| setting.to_owned()).collect()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
