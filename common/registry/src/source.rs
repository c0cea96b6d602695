//! Where a variant's weights are, from whichever fields its entry uses.

use crate::address::{
    check_key_env, check_repo, check_revision, download_url, endpoint_url, ollama_tag, versioned_endpoint_url,
};
use crate::endpoint::check_endpoint;
use crate::fields::Fields;
use crate::problem::{Fault, Locate, Text, UnknownName, one_of, optional};
use crate::providers::Provider;
use crate::schema::{EndpointEntry, VariantEntry};
use crate::values::whole;
use llmfleet_common::{Endpoint, Format, Source};
use serde_saphyr::Location;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What the paths of one registry are read against.
pub(crate) struct Places<'a> {
    pub(crate) defaults: &'a BTreeMap<String, Option<String>>,
    pub(crate) user_home: Option<&'a Path>,
    pub(crate) registry_file: &'a Path,
}

impl Places<'_> {
    /// Replaces each `{name}` that `defaults` defines.
    fn fill(&self, path: &str) -> Result<String, UnknownName> {
        let mut filled = String::new();
        let mut rest = path;
        while let Some((before, after)) = rest.split_once('{')
            && let Some((name, after)) = after.split_once('}')
        {
            let value = self.defaults.get(name).and_then(Option::as_deref);
            let defined =
                self.defaults.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name.as_str());
            filled += before;
            filled += value.ok_or_else(|| UnknownName::new("name under `defaults`", name, defined))?;
            rest = after;
        }
        Ok(filled + rest)
    }

    fn absolute(&self, path: &str) -> Result<PathBuf, String> {
        let path = match Path::new(path).strip_prefix("~") {
            Ok(below) => self
                .user_home
                .ok_or("`~` has no meaning while HOME is unset; write the path in full")?
                .join(below),
            Err(_) => self.registry_file.parent().unwrap_or(Path::new("")).join(path),
        };
        std::path::absolute(path).map_err(|cause| format!("this is not a usable path: {cause}"))
    }
}

pub(crate) struct SourceReader<'a> {
    pub(crate) entry: &'a Fields<VariantEntry>,
    pub(crate) model_id: &'a str,
    /// What `fmt` says, or else the runtime.
    pub(crate) format: Option<Format>,
    pub(crate) served_by_endpoint: bool,
    pub(crate) places: &'a Places<'a>,
}

impl SourceReader<'_> {
    pub(crate) fn read(&self, warnings: &mut Vec<Fault>) -> Result<Source, Fault> {
        let entry = self.entry;
        self.check_one_source()?;
        if let Some(source) = self.endpoint()? {
            return Ok(Source::Endpoint(source));
        }
        if let Some(url) = optional(&entry.url, download_url)? {
            return Ok(Source::Url { url: url.into() });
        }
        if let Some(tag) = optional(&entry.ollama, ollama_tag)? {
            return Ok(Source::Ollama { tag });
        }
        if let Some(build) = &entry.build {
            let repo = required(&build.repo, check_repo, build.start(), "`build` needs a `repo`")?;
            return Ok(Source::Build { repo, revision: optional(&build.revision, check_revision)? });
        }
        self.hub_or_file(warnings)
    }

    fn check_one_source(&self) -> Result<(), Fault> {
        let entry = self.entry;
        let given = [
            ("path", entry.path.is_some() && entry.download.is_none()),
            ("download", entry.download.is_some()),
            ("url", entry.url.is_some()),
            ("ollama", entry.ollama.is_some()),
            ("build", entry.build.is_some()),
            ("endpoint", entry.endpoint.is_some()),
        ];
        let mut given = given.iter().filter(|(_, given)| *given).map(|(name, _)| name);
        let message = match (given.next(), given.next()) {
            (Some(_), None) => return Ok(()),
            (Some(one), Some(other)) => format!("the variant has both `{one}` and `{other}`; keep one"),
            (None, _) => {
                "the variant has no source; give it `path`, `download`, `url`, `ollama`, `build` or `endpoint`".into()
            }
        };
        Err(Fault::new(entry.start(), message))
    }

    fn artifact_type(&self) -> Result<Option<&'static str>, Fault> {
        let kinds = ["gguf_file", "hf_repo", "endpoint", "file"];
        optional(&self.entry.artifact_type, |kind| one_of("artifact type", kind, &kinds))
    }

    fn endpoint(&self) -> Result<Option<Endpoint>, Fault> {
        let entry = self.entry;
        let is_api = self.artifact_type()? == Some("endpoint") || self.served_by_endpoint;
        let mut endpoint = match &entry.endpoint {
            Some(fields) => self.written_endpoint(fields)?,
            None if is_api || self.format == Some(Format::Api) => {
                let versioned = |path: &str| {
                    versioned_endpoint_url(&self.places.fill(path).map_err(|unknown| unknown.to_string())?)
                };
                let url = optional(&entry.path, versioned)?.or(optional(&entry.url, endpoint_url)?);
                let missing = || Fault::new(entry.start(), "a hosted model needs `endpoint`, with its `url`");
                let key_env = optional(&entry.api_key_env, check_key_env)?;
                Endpoint { url: url.ok_or_else(missing)?, key_env, ..Endpoint::default() }
            }
            None => return Ok(None),
        };
        let model = entry.endpoint.as_ref().and_then(|fields| fields.model.as_ref());
        let model = model.or(entry.api_model.as_ref()).map(|model| model.value.trim());
        model.filter(|model| !model.is_empty()).unwrap_or(self.model_id).clone_into(&mut endpoint.model);
        Ok(Some(endpoint))
    }

    fn written_endpoint(&self, fields: &Fields<EndpointEntry>) -> Result<Endpoint, Fault> {
        let text = |field: &Option<Text>| field.as_ref().map(|text| text.value.trim().to_owned());
        let limit = |field, name| optional(field, |number| whole(name, number, 1..=u32::MAX));
        let key_env = optional(&fields.key_env, check_key_env)?;
        let provider = optional(&fields.provider, Provider::named)?;
        if provider.is_none() {
            required(&fields.url, endpoint_url, fields.start(), "`endpoint` needs a `url` or a `provider`")?;
        }
        let endpoint = Endpoint {
            url: text(&fields.url).unwrap_or_default(),
            model: String::new(),
            key_env: key_env.or(optional(&self.entry.api_key_env, check_key_env)?),
            provider: provider.map(|provider| provider.name.clone()),
            api_version: text(&fields.api_version),
            region: text(&fields.region),
            params: fields.params.clone().unwrap_or_default(),
            headers: fields.headers.clone().unwrap_or_default(),
            header_env: fields.header_env.clone().unwrap_or_default(),
            ca_file: optional(&fields.ca_file, |path| self.places.absolute(path))?,
            proxy: text(&fields.proxy),
            requests_per_minute: limit(&fields.requests_per_minute, "requests_per_minute")?,
            tokens_per_minute: limit(&fields.tokens_per_minute, "tokens_per_minute")?,
        };
        check_endpoint(endpoint).at(fields.start())
    }

    fn hub_or_file(&self, warnings: &mut Vec<Fault>) -> Result<Source, Fault> {
        let download = self.entry.download.as_ref();
        let mut repo = download
            .map(|fields| required(&fields.repo, check_repo, fields.start(), "`download` needs a `repo`"))
            .transpose()?;
        let mut path = None;
        if let Some(Text { value, referenced: at, .. }) = &self.entry.path {
            let filled = match self.places.fill(value.trim()) {
                Ok(filled) => filled,
                Err(unknown) if download.is_some() => {
                    warnings.push(Fault::new(*at, unknown));
                    value.clone()
                }
                Err(unknown) => return Err(Fault::new(*at, unknown)),
            };
            if filled.is_empty() || filled.contains("://") {
                return Err(Fault::new(
                    *at,
                    "`path` names no file; a download goes in `url`, a server in `endpoint`",
                ));
            }
            if self.names_a_repo(&filled)? {
                // llm-bench fetches the repository in `path`, whatever `download.repo` says.
                repo = Some(check_repo(&filled).at(*at)?);
            } else {
                path = Some(self.places.absolute(&filled).at(*at)?);
            }
        }
        let revision =
            download.map(|fields| optional(&fields.revision, check_revision)).transpose()?.flatten();
        let pattern =
            download.and_then(|fields| fields.pattern.as_ref()).map(|text| text.value.trim().to_owned());
        let source = match repo {
            Some(repo) => Some(Source::Hub { repo, revision, pattern, path }),
            None => path.map(|path| Source::File { path }),
        };
        source.ok_or_else(|| Fault::new(self.entry.start(), "the variant needs `path` or `download`"))
    }

    fn names_a_repo(&self, path: &str) -> Result<bool, Fault> {
        if path.starts_with(['/', '~', '.']) {
            return Ok(false);
        }
        Ok(match self.artifact_type()? {
            Some(kind) => kind == "hf_repo",
            None => self.format.is_some_and(Format::is_folder),
        })
    }
}

fn required<T>(
    field: &Option<Text>,
    read: impl FnOnce(&str) -> Result<T, String>,
    parent: Location,
    missing: &str,
) -> Result<T, Fault> {
    optional(field, read)?.ok_or_else(|| Fault::new(parent, missing))
}
