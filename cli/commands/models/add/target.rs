//! What the typed source is: a file, a repository, an Ollama tag, a download or an endpoint.

use super::hub::Wanted;
use llmfleet_artifacts::Environment;
use llmfleet_common::Source;
use llmfleet_registry::{Provider, check_repo, check_revision, download_url, ollama_tag, quant_in};
use std::path::{Path, PathBuf};

const HUB_HOSTS: [&str; 3] = ["huggingface.co", "www.huggingface.co", "hf.co"];
const OLLAMA_HOSTS: [&str; 3] = ["ollama.com", "www.ollama.com", "registry.ollama.ai"];

#[derive(Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a command has one")]
pub(super) enum Target {
    Hub(Wanted),
    /// A file, a URL or an Ollama tag.
    Weights(Source),
}

impl Target {
    pub(super) fn parse(typed: &str) -> Result<Self, String> {
        let first_part = typed.split('/').next().unwrap_or_default();
        if let Some(path) = typed.strip_prefix("file://") {
            file(path)
        } else if let Some(rest) = typed.strip_prefix("hf://") {
            in_repository(rest)
        } else if let Some(tag) = typed.strip_prefix("ollama://").or(typed.strip_prefix("ollama:")) {
            ollama(tag)
        } else if typed.contains("://") {
            web_address(typed)
        } else if HUB_HOSTS.iter().chain(&OLLAMA_HOSTS).any(|host| first_part.eq_ignore_ascii_case(host)) {
            web_address(&format!("https://{typed}"))
        } else if is_path(typed, first_part) {
            file(typed)
        } else if !typed.contains('/') || typed.split_once(':').is_some_and(|(_, tag)| !picks_a_file(tag)) {
            ollama(typed)
        } else {
            in_repository(typed)
        }
    }
}

/// A bare host, a hosted API, or an address with an API's version in it.
pub(super) fn is_endpoint(typed: &str) -> bool {
    let Ok(url) = download_url(typed) else { return false };
    let (host, path) = (url.host_str().unwrap_or_default(), url.path().trim_matches('/'));
    let is_hub =
        HUB_HOSTS.contains(&host) || typed.starts_with(&format!("{}/", Environment::of_process().hub_url));
    if OLLAMA_HOSTS.contains(&host) {
        return path.starts_with("v1");
    }
    let is_versioned = path.split('/').any(|part| part == "v1");
    !is_hub && !is_gguf(path) && (path.is_empty() || is_versioned || Provider::at(host).is_some())
}

fn is_gguf(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".gguf")
}

/// `OWNER/NAME:Q8_0` is on the hub, and `USER/NAME:8b` is Ollama's.
fn picks_a_file(tag: &str) -> bool {
    is_gguf(tag) || quant_in(tag).is_some_and(|quant| quant.eq_ignore_ascii_case(tag))
}

/// `OWNER/NAME/FILE.gguf` is on the hub unless there is a folder `OWNER` here.
fn is_path(typed: &str, first_part: &str) -> bool {
    let is_local_name = typed.matches('/').count() < 2 || Path::new(first_part).is_dir();
    typed.starts_with(['/', '.', '~'])
        || Path::new(typed).is_file()
        || (is_gguf(typed) && !typed.contains(':') && is_local_name)
}

fn file(typed: &str) -> Result<Target, String> {
    let in_user_home = typed.strip_prefix("~/").and_then(|below| Some(dirs::home_dir()?.join(below)));
    let path = in_user_home.unwrap_or_else(|| PathBuf::from(typed));
    if path.is_dir() {
        return Err(format!("{typed} is a folder; name the GGUF file in it"));
    }
    // Only the folder is resolved: a link in the hub's cache leads to a file that is named by its hash.
    let folder = std::path::absolute(&path).ok().and_then(|path| path.parent()?.canonicalize().ok());
    let path =
        folder.zip(path.file_name()).map(|(folder, name)| folder.join(name)).filter(|path| path.exists());
    let path = path.ok_or_else(|| format!("there is no file {typed}; check the path"))?;
    Ok(Target::Weights(Source::File { path }))
}

fn ollama(tag: &str) -> Result<Target, String> {
    Ok(Target::Weights(Source::Ollama { tag: ollama_tag(tag.strip_prefix("library/").unwrap_or(tag))? }))
}

fn web_address(typed: &str) -> Result<Target, String> {
    let url = download_url(typed)?;
    let (host, path) = (url.host_str().unwrap_or_default(), url.path().trim_matches('/'));
    let mirror =
        download_url(&Environment::of_process().hub_url).ok().filter(|hub| hub.origin() == url.origin());
    let on_mirror = mirror.and_then(|hub| url.path().strip_prefix(hub.path()));
    if let Some(path) = on_mirror.or(HUB_HOSTS.contains(&host).then_some(path)) {
        let shown_file =
            url.query_pairs().find(|(name, _)| name == "show_file_info").map(|(_, file)| file.into_owned());
        let mut wanted = page_of_repository(path.trim_matches('/'))?;
        wanted.file = wanted.file.or(shown_file);
        Ok(Target::Hub(wanted))
    } else if OLLAMA_HOSTS.contains(&host) {
        ollama(path)
    } else {
        Ok(Target::Weights(Source::Url { url: url.into() }))
    }
}

/// `OWNER/NAME`, or a page below it such as `OWNER/NAME/blob/REVISION/FILE`.
fn page_of_repository(path: &str) -> Result<Wanted, String> {
    let parts: Vec<&str> = path.splitn(5, '/').collect();
    let [owner, name, "blob" | "resolve" | "tree", revision, below @ ..] = parts.as_slice() else {
        return repository(path);
    };
    let mut wanted = repository(&[&[*owner, *name], below].concat().join("/"))?;
    let revision = check_revision(&revision.replace("%2F", "/"))?;
    wanted.revision = (revision != "main").then_some(revision);
    Ok(wanted)
}

fn in_repository(typed: &str) -> Result<Target, String> {
    repository(typed).map(Target::Hub)
}

/// `OWNER/NAME`, with a quantization or a file after `:` or `/`.
fn repository(typed: &str) -> Result<Wanted, String> {
    let end = typed.find(':').or_else(|| typed.match_indices('/').nth(1).map(|(at, _)| at));
    let (repo, choice) = end.map_or((typed, ""), |end| (&typed[..end], typed[end + 1..].trim_matches('/')));
    let file = is_gguf(choice).then(|| choice.to_owned());
    let quant = if file.is_some() { None } else { quant_in(choice) };
    Ok(Wanted { repo: check_repo(repo)?, revision: None, quant, file })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hub(revision: Option<&str>, quant: Option<&str>, file: Option<&str>) -> Target {
        let [revision, quant, file] = [revision, quant, file].map(|text| text.map(String::from));
        Target::Hub(Wanted { repo: "o/r".into(), revision, quant, file })
    }

    #[test]
    fn a_repository_may_be_typed_or_pasted() {
        for (typed, meant) in [
            ("o/r", hub(None, None, None)),
            ("o/r:ud-q4_k_xl", hub(None, Some("UD-Q4_K_XL"), None)),
            ("hf.co/o/r:Q8_0", hub(None, Some("Q8_0"), None)),
            ("o/r:a.gguf", hub(None, None, Some("a.gguf"))),
            ("hf://o/r/big/a.gguf", hub(None, None, Some("big/a.gguf"))),
            ("https://huggingface.co/o/r/", hub(None, None, None)),
            ("https://huggingface.co/o/r/tree/main/Q4_0", hub(None, Some("Q4_0"), None)),
            ("https://huggingface.co/o/r?show_file_info=a.gguf", hub(None, None, Some("a.gguf"))),
            (
                "https://huggingface.co/o/r/resolve/v2/q/a.gguf?download=true",
                hub(Some("v2"), None, Some("q/a.gguf")),
            ),
        ] {
            assert_eq!((Target::parse(typed), is_endpoint(typed)), (Ok(meant), false), "{typed}");
        }
        assert!(
            ["http://box:8000/v1", "http://box:8000", "https://api.cohere.com/v2"]
                .into_iter()
                .all(is_endpoint)
        );
    }

    #[test]
    fn other_sources_are_told_apart() {
        let tag = |tag: &str| Target::Weights(Source::Ollama { tag: tag.into() });
        for (typed, meant) in [
            ("llama3.2", tag("llama3.2:latest")),
            ("qwen3:8b-q8_0", tag("qwen3:8b-q8_0")),
            ("user/model:8b", tag("user/model:8b")),
            ("ollama:user/model:q8_0", tag("user/model:q8_0")),
            ("https://ollama.com/library/gemma3:4b", tag("gemma3:4b")),
            ("http://box/v1/a.gguf", Target::Weights(Source::Url { url: "http://box/v1/a.gguf".into() })),
        ] {
            assert_eq!(Target::parse(typed), Ok(meant), "{typed}");
        }
        assert!(Target::parse("weights/absent.gguf").unwrap_err().contains("there is no file"));
    }
}
