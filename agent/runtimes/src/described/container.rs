//! Runs a described server in a container that ends when llmfleet does.
//!
//! A container belongs to its engine's daemon, and no signal to our process group reaches it. So its first
//! process reads the standard input of the engine's client, which is in our group. However the client ends,
//! the engine closes that input, and the container stops itself.

use super::version_in;
use crate::fault::checked;
use crate::probe::{PROBE_LIMIT, Probe};
use crate::server::Launch;
use crate::service::group_of;
use crate::{Error, Fault};
use llmfleet_common::{FileContext, Vendor};
use llmfleet_process::{Scratch, Spec, run};
use serde::Deserialize;
use std::env;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

const MOUNT: &str = "/model";
/// Gives the client an input that never ends while it lives.
const OUTER_SCRIPT: &str = r#"mkfifo "$0" && exec "$@" <> "$0""#;
const INNER_SCRIPT: &str =
    r#"trap 'kill -s KILL 0; exit 143' TERM; exec 3<&0; { read -r _ <&3; kill $$; } & "$@" & wait $!"#;
/// How the client finds its daemon.
const CLIENT_VARIABLES: [&str; 4] = ["DOCKER_CONFIG", "DOCKER_CONTEXT", "DOCKER_HOST", "XDG_RUNTIME_DIR"];
/// Passed in where the agent has them, so that the server sees the GPUs that the agent does.
const DEVICE_VARIABLES: [&str; 3] = ["CUDA_DEVICE_ORDER", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"];

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Container {
    image: String,
    #[serde(default = "docker")]
    pub engine: String,
    /// For `run`, before the image.
    #[serde(default)]
    pub args: Vec<String>,
}

fn docker() -> String {
    "docker".into()
}

/// One run of a container.
pub(super) struct Contained<'a> {
    container: &'a Container,
    launch: &'a Launch<'a>,
    name: String,
    mounts: Vec<String>,
    /// As the container sees it.
    pub model: PathBuf,
    scratch: Scratch,
}

impl Container {
    /// The build is the image's id, by which it then runs.
    pub(crate) async fn probe(&self, engine: &Path) -> Result<Probe, Error> {
        let id = self.ask(engine, &["image", "inspect", "--format", "{{.Id}}", &self.image]).await?;
        let tag = self.image.rsplit('/').next().and_then(|name| name.split_once(':'));
        let version = tag.and_then(|(_, tag)| version_in(tag)).map(str::to_owned);
        Ok(Probe {
            version,
            build: id.trim_start_matches("sha256:").chars().take(16).collect(),
            ..Probe::default()
        })
    }

    async fn ask(&self, engine: &Path, words: &[&str]) -> Result<String, Error> {
        let output = run(&for_client(Spec::new(engine).args(words)), PROBE_LIMIT).await?;
        Ok(checked(&self.engine, output)?.stdout.trim().to_owned())
    }

    /// Each file is mounted by itself, since it may be a link to anywhere.
    pub(super) fn prepare<'a>(&'a self, launch: &'a Launch, model: &Path) -> Result<Contained<'a>, Error> {
        let root = if model.is_dir() { model } else { model.parent().unwrap_or(model) };
        let inside = |path: &Path| {
            Path::new(MOUNT).join(path.strip_prefix(root).unwrap_or(path)).components().collect()
        };
        let field = |name: &str, path: PathBuf| {
            format!("\"{name}={}\"", path.display().to_string().replace('"', "\"\""))
        };
        let mut mounts = Vec::new();
        for file in &launch.weights.files {
            let source = field("source", file.canonicalize().on_file("read", file)?);
            mounts.push(format!("--mount=type=bind,{source},{},readonly", field("target", inside(file))));
        }
        let scratch = Scratch::new()?;
        let name = scratch.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Contained { container: self, launch, name, mounts, model: inside(model), scratch })
    }
}

impl Contained<'_> {
    /// Runs `program` inside, with the arguments and variables of `server`.
    pub(super) fn around(&self, server: Spec, program: &str, address: SocketAddr) -> Spec {
        let has = |vendor| self.launch.hardware.inference_gpus().any(|gpu| gpu.vendor == vendor);
        let is_podman = self.launch.program.ends_with("podman");
        let gpus: &[&str] = match () {
            () if has(Vendor::Nvidia) && is_podman => &["--device=nvidia.com/gpu=all"],
            () if has(Vendor::Nvidia) => &["--gpus=all"],
            () if has(Vendor::Amd) => &["--device=/dev/kfd", "--device=/dev/dri", "--group-add=video"],
            () => &[],
        };
        // By name alone, which keeps the values off the command line.
        let inherited = DEVICE_VARIABLES.into_iter().filter(|name| env::var_os(name).is_some());
        let names = server.env.keys().map(|name| name.to_string_lossy()).chain(inherited.map(Into::into));
        let spec = Spec::new("/bin/sh")
            .args(["-c", OUTER_SCRIPT])
            .arg(self.scratch.path().join("input"))
            .arg(self.launch.program)
            .args(["run", "--rm", "--interactive", "--pull=never", "--ipc=host", "--entrypoint=/bin/sh"])
            .args([format!("--name={}", self.name), format!("--publish={address}:{}", address.port())])
            .args(gpus)
            .args(&self.mounts)
            .args(names.map(|name| format!("--env={name}")))
            .args(&self.container.args)
            .args([&self.launch.probe.build, "-c", INNER_SCRIPT, "llmfleet", program])
            .args(server.args);
        for_client(Spec { env: server.env, ..spec })
    }

    /// As the host numbers it.
    pub(super) async fn process_group(&self) -> Result<u32, Error> {
        let words = ["container", "inspect", "--format", "{{.State.Pid}}", &self.name];
        let id = self.container.ask(self.launch.program, &words).await?;
        let gone = || Error::Runtime {
            fault: Fault::Crashed,
            sentence: format!("the container {} has ended", self.name),
            log_tail: String::new(),
        };
        id.parse().ok().filter(|&id| id > 0).map(group_of).ok_or_else(gone)
    }
}

fn for_client(spec: Spec) -> Spec {
    let set = CLIENT_VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
    set.fold(spec, |spec, (name, value)| spec.env(name, value))
}
