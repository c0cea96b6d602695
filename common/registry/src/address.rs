//! Checks of the names that say where weights and endpoints are. Each error is a sentence for the user, and
//! repeats nothing that could be a secret.

use url::Url;

/// A Hugging Face repository, `OWNER/NAME`.
pub fn check_repo(repo: &str) -> Result<String, String> {
    match repo.split_once('/') {
        Some((owner, name)) if is_plain_name(owner) && is_plain_name(name) => Ok(repo.to_owned()),
        _ if repo.contains("://") => Err("a repository is not a URL; write it as OWNER/NAME".into()),
        _ => Err(format!("`{repo}` is not a Hugging Face repository; write it as OWNER/NAME")),
    }
}

/// A commit, tag or branch.
pub fn check_revision(revision: &str) -> Result<String, String> {
    if revision.len() == 40 && revision.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        Ok(revision.to_ascii_lowercase())
    } else if revision.split('/').all(is_plain_name) {
        Ok(revision.to_owned())
    } else {
        Err(format!("`{revision}` is not a commit, tag or branch"))
    }
}

/// An Ollama model, with `:latest` where it has no tag.
pub fn ollama_tag(typed: &str) -> Result<String, String> {
    let (name, tag) = typed.split_once(':').unwrap_or((typed, "latest"));
    if name.split('/').count() <= 3 && name.split('/').chain([tag]).all(is_plain_name) {
        Ok(format!("{name}:{tag}"))
    } else {
        Err("this is not an Ollama model; write it as NAME:TAG, such as llama3.2:3b".into())
    }
}

fn is_plain_name(name: &str) -> bool {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    !name.is_empty() && name.chars().all(allowed) && !name.starts_with(['.', '-'])
}

/// The URL of a file to download.
pub fn download_url(typed: &str) -> Result<Url, String> {
    let url = Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("this is not a URL that starts with http:// or https://")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("the URL holds a user name or password, which results would show; remove it".into());
    }
    url.set_fragment(None);
    Ok(url)
}

/// The root of an OpenAI-compatible API. A bare host gets `/v1`, and a pasted route is cut off.
pub(crate) fn endpoint_url(typed: &str) -> Result<String, String> {
    let url = download_url(typed)?;
    if url.query().is_some() {
        return Err("the URL has a query, which results would show; remove `?` and what follows it".into());
    }
    let path = url.path().trim_end_matches('/');
    let routes = ["/chat/completions", "/completions"];
    let root = routes.iter().find_map(|route| path.strip_suffix(route)).unwrap_or(path);
    Ok(format!("{}{}", url.origin().ascii_serialization(), if root.is_empty() { "/v1" } else { root }))
}

/// As llm-bench reads `path`: `/v1` follows any root that names no version.
pub(crate) fn versioned_endpoint_url(typed: &str) -> Result<String, String> {
    let root = endpoint_url(typed)?;
    let is_version = |part: &str| matches!(part.as_bytes(), [b'v', b'0'..=b'9', ..]);
    Ok(if root.split('/').skip(3).any(is_version) { root } else { format!("{root}/v1") })
}

/// The name of the environment variable that holds a key.
pub(crate) fn check_key_env(typed: &str) -> Result<String, String> {
    let name = typed.strip_prefix('$').map_or(typed, |name| name.trim_matches(['{', '}']));
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    // Keys such as `hf_...` and `gsk_...` are valid names too, but end in a long unbroken run.
    if is_name && name.split('_').all(|word| word.len() < 24) {
        Ok(name.to_owned())
    } else {
        Err("give the name of the variable that holds the key, such as TOGETHER_API_KEY, never the key"
            .into())
    }
}
