//! The library against a mock server on loopback.

mod downloads;
mod pins;
mod server;
mod stores;

use llmfleet_artifacts::gguf::TinyGguf;
use llmfleet_artifacts::{Environment, Error, Library, LocalWeights};
use llmfleet_common::{Format, Home, Progress, ProgressSink, Source, Variant};
use server::{REPO, Server};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const FILE: &str = "model-Q8_0.gguf";
const CONFIG: &[u8] = br#"{"model_type": "llama", "max_position_embeddings": 8192}"#;

/// A server, and a machine with an empty home that knows no other server.
struct World {
    server: Server,
    folder: tempfile::TempDir,
    environment: Environment,
}

impl World {
    async fn new(files: &[(&str, &[u8])]) -> Self {
        let (server, folder) = (Server::start(files).await, tempfile::tempdir().unwrap());
        let environment = Environment {
            hub_url: format!("{}/", server.url),
            hub_cache: Some(folder.path().join("cache")),
            ollama_registry: server.url.clone(),
            ollama_stores: vec![folder.path().join("ollama")],
            retry_pause: Duration::from_millis(1),
            ..Environment::default()
        };
        Self { server, folder, environment }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// New each time, as in a new process.
    fn library(&self) -> Library {
        Library::with_environment(&Home::new(self.path("home")), self.environment.clone())
    }

    async fn pull(&self, variant: &Variant) -> Result<LocalWeights, Error> {
        let library = self.library();
        library.fetch(&library.pin(variant).await?, &recorder().0).await
    }

    async fn refusal(&self, variant: &Variant) -> String {
        self.pull(variant).await.unwrap_err().to_string()
    }

    fn own_blobs(&self) -> usize {
        std::fs::read_dir(self.path("home/weights/blobs")).map_or(0, Iterator::count)
    }

    /// Points at a port that is held but not listened on, for as long as the result lives.
    fn go_offline(&mut self) -> tokio::net::TcpSocket {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        self.environment.hub_url = format!("http://{}", socket.local_addr().unwrap());
        socket
    }
}

fn model(tensor_bytes: u64) -> Vec<u8> {
    TinyGguf::default().with_tensor_bytes(tensor_bytes).bytes()
}

fn shard(number: u64) -> Vec<u8> {
    TinyGguf::default().with_integer("split.count", 2).with_integer("split.no", number).bytes()
}

fn variant(source: Source) -> Variant {
    Variant {
        key: "tiny".into(),
        model_id: "tiny".into(),
        family: "tiny".into(),
        architecture: None,
        params_total_b: None,
        params_active_b: None,
        format: Format::Gguf,
        runtime: None,
        quant: "Q8_0".into(),
        tier: "8bit".into(),
        approx_size_gb: None,
        notes: None,
        source,
        sha256: None,
        company: None,
        launch_date: None,
        price: None,
    }
}

fn on_hub(pattern: Option<&str>) -> Variant {
    variant(Source::Hub { repo: REPO.into(), revision: None, pattern: pattern.map(Into::into), path: None })
}

fn built(repo: &str, revision: Option<&str>) -> Variant {
    variant(Source::Build { repo: repo.into(), revision: revision.map(Into::into) })
}

fn recorder() -> (ProgressSink, Arc<Mutex<Vec<Progress>>>) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let recorded = events.clone();
    (Arc::new(move |event| events.lock().unwrap().push(event)), recorded)
}

fn read(path: impl AsRef<Path>) -> Vec<u8> {
    std::fs::read(path).unwrap()
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[tokio::test]
#[ignore = "needs the Hugging Face hub"]
async fn the_real_hub_pins_a_model_and_serves_its_small_files() {
    const COMMIT: &str = "12fd25f77366fa6b3b4b768ec3050bf629380bac";
    let folder = tempfile::tempdir().unwrap();
    let environment = Environment { hub_cache: None, ..Environment::of_process() };
    let library = Library::with_environment(&Home::new(folder.path()), environment);
    let mut weights = library.pin(&built("HuggingFaceTB/SmolLM2-135M-Instruct", Some(COMMIT))).await.unwrap();
    assert_eq!((weights.facts.context_length, weights.facts.kv_bytes_per_token), (Some(8192), Some(23_040)));
    let tensors = weights.files.iter().find(|file| file.name == "model.safetensors").unwrap();
    assert_eq!((tensors.bytes, tensors.sha256.as_ref().unwrap().short()), (269_060_552, "5af571cbf074"));

    weights.files.retain(|file| file.name == "tokenizer.json");
    let local = library.fetch(&weights, &recorder().0).await.unwrap();
    assert_eq!(server::git_sha1(&read(&local.files[0])), "f922b1797f0c88e71addc8393787831f2477a4bd");
}
