//! Where the hub and other programs' stores are.

use std::path::PathBuf;
use std::time::Duration;

/// It has no `Debug`, since it holds a token.
#[derive(Clone)]
pub struct Environment {
    pub hub_url: String,
    pub token: Option<String>,
    /// Read when `token` is `None`.
    pub token_file: Option<PathBuf>,
    pub hub_cache: Option<PathBuf>,
    pub ollama_stores: Vec<PathBuf>,
    /// Serves the tags that name no host.
    pub ollama_registry: String,
    /// The most that one request asks for. The hub's CDN refuses to send a very large file whole.
    pub piece_bytes: u64,
    /// How long a connection may stay silent.
    pub stall_timeout: Duration,
    /// The pause before the first retry; each further one doubles it.
    pub retry_pause: Duration,
}

/// The public servers, with no token and none of the user's folders.
impl Default for Environment {
    fn default() -> Self {
        Self {
            hub_url: "https://huggingface.co".into(),
            token: None,
            token_file: None,
            hub_cache: None,
            ollama_stores: Vec::new(),
            ollama_registry: format!("https://{}", crate::ollama::DEFAULT_HOST),
            piece_bytes: 1 << 30,
            stall_timeout: Duration::from_secs(60),
            retry_pause: Duration::from_secs(1),
        }
    }
}

/// Where Ollama's Linux installer has its service keep models.
const OLLAMA_SERVICE_STORE: &str = "/usr/share/ollama/.ollama/models";

impl Environment {
    pub fn of_process() -> Self {
        Self::from_variables(|name| std::env::var(name).ok(), dirs::home_dir())
    }

    fn from_variables(lookup: impl Fn(&str) -> Option<String>, user_home: Option<PathBuf>) -> Self {
        let text = |name: &str| lookup(name).map(|value| value.trim().to_owned()).filter(|v| !v.is_empty());
        let under_home = |rest: &str| user_home.as_ref().map(|home| home.join(rest));
        let path = |name: &str| {
            let value = text(name)?;
            value.strip_prefix("~/").map_or_else(|| std::path::absolute(&value).ok(), under_home)
        };
        // The hub's client uses `~/.cache` on macOS too.
        let hub_home = path("HF_HOME")
            .or_else(|| Some(path("XDG_CACHE_HOME").or_else(|| under_home(".cache"))?.join("huggingface")));
        let under_hub_home = |rest: &str| hub_home.as_ref().map(|home| home.join(rest));
        let defaults = Self::default();
        Self {
            hub_url: text("HF_ENDPOINT").unwrap_or(defaults.hub_url),
            token: text("HF_TOKEN"),
            token_file: path("HF_TOKEN_PATH").or_else(|| under_hub_home("token")),
            hub_cache: path("HF_HUB_CACHE")
                .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
                .or_else(|| under_hub_home("hub")),
            ollama_stores: match path("OLLAMA_MODELS") {
                Some(store) => vec![store],
                None => {
                    under_home(".ollama/models").into_iter().chain([OLLAMA_SERVICE_STORE.into()]).collect()
                }
            },
            ..defaults
        }
    }

    pub fn read_token(&self) -> Option<String> {
        let saved = || std::fs::read_to_string(self.token_file.as_ref()?).ok();
        let token = self.token.clone().or_else(saved)?;
        Some(token.trim_start_matches('\u{feff}').trim().to_owned()).filter(|token| !token.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(variables: &[(&str, &str)]) -> Environment {
        let lookup = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, v)| v.to_string());
        Environment::from_variables(lookup, Some("/u".into()))
    }

    #[test]
    fn the_most_specific_variable_names_the_cache() {
        let cache = |variables: &[(&str, &str)]| environment(variables).hub_cache.unwrap();
        assert_eq!(cache(&[("HF_HOME", " ")]), PathBuf::from("/u/.cache/huggingface/hub"));
        assert_eq!(cache(&[("XDG_CACHE_HOME", "/x")]), PathBuf::from("/x/huggingface/hub"));
        assert_eq!(cache(&[("XDG_CACHE_HOME", "/x"), ("HF_HOME", "~/hf")]), PathBuf::from("/u/hf/hub"));
        assert_eq!(cache(&[("HF_HOME", "/h"), ("HF_HUB_CACHE", "/c")]), PathBuf::from("/c"));
        assert_eq!(environment(&[("OLLAMA_MODELS", "/o")]).ollama_stores, [PathBuf::from("/o")]);
    }

    #[test]
    fn the_variable_beats_the_token_file_which_may_have_a_bom_and_a_line_end() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("token"), "\u{feff}saved\r\n").unwrap();
        let home = ("HF_HOME", folder.path().to_str().unwrap());
        assert_eq!(environment(&[home, ("HF_TOKEN", "")]).read_token().as_deref(), Some("saved"));
        assert_eq!(environment(&[home, ("HF_TOKEN", "set")]).read_token().as_deref(), Some("set"));
    }
}
