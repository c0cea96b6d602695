//! The environment of a harness's processes.

use crate::gateway::Gateway;
use crate::harness::Grading;
use crate::{Harness, Settings};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// How this machine reaches data sets, and where its user keeps them.
const PASSED_ON: [&str; 13] = [
    "HF_ENDPOINT",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_HUB_DISABLE_XET",
    "HF_HUB_DOWNLOAD_TIMEOUT",
    "HF_HUB_OFFLINE",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

const FIXED: [(&str, &str); 8] = [
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONUTF8", "1"),
    ("PYTHONHASHSEED", "0"),
    // A `.env` in any folder above the home would replace the gateway's address and token.
    ("PYTHON_DOTENV_DISABLED", "1"),
    ("HF_HUB_DISABLE_TELEMETRY", "1"),
    ("HF_UPDATE_DOWNLOAD_COUNTS", "0"),
    ("OMP_NUM_THREADS", "1"),
    ("OPENBLAS_NUM_THREADS", "1"),
];

type Variables = Vec<(OsString, OsString)>;

/// Where NLTK's data is for both steps.
pub(crate) fn nltk_folder(cache: &Path) -> PathBuf {
    cache.join("nltk")
}

/// With no secret, since generated code can read them.
pub(crate) fn for_grading(cache: &Path) -> Variables {
    let fixed = FIXED.into_iter().map(|(name, value)| (name.into(), value.into()));
    fixed.chain([("NLTK_DATA".into(), nltk_folder(cache).into())]).collect()
}

pub(crate) fn for_answering(
    harness: &Harness,
    settings: &Settings,
    gateway: &Gateway,
    cache: &Path,
) -> Variables {
    let unproxied = ["NO_PROXY", "no_proxy"].into_iter().filter_map(|name| env::var(name).ok());
    let unproxied = unproxied.chain(["127.0.0.1".into()]).collect::<Vec<_>>().join(",");
    // A task's containers may be handed any variable.
    let has_containers = harness.grading == Grading::Containers;
    let own = [
        ("OPENAI_BASE_URL", Some(gateway.url.clone())),
        ("OPENAI_API_KEY", Some(gateway.token.clone())),
        ("NO_PROXY", Some(unproxied.clone())),
        ("no_proxy", Some(unproxied)),
        ("HF_TOKEN", llmfleet_artifacts::Environment::of_process().read_token().filter(|_| !has_containers)),
        ("DOCKER_HOST", settings.docker_host().filter(|_| has_containers)),
    ];
    let mut variables = for_grading(cache);
    variables.push(("XDG_CACHE_HOME".into(), cache.into()));
    variables.extend(PASSED_ON.into_iter().filter_map(|name| Some((name.into(), env::var_os(name)?))));
    variables.extend(own.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
    variables
}
