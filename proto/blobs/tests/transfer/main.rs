//! The relay and its agents over real QUIC and gRPC on loopback.

mod builds;
mod fleet;
mod network;
mod packages;
mod sources;
mod transports;

use fleet::{Agent, Fleet};
use llmfleet_artifacts::LocalWeights;
use llmfleet_common::{Home, Progress, ProgressSink, Sha256};
use network::Hub;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

const MIB: usize = 1 << 20;

async fn world() -> (Hub, Fleet) {
    let hub = Hub::start().await;
    let fleet = Fleet::start(&hub.url);
    (hub, fleet)
}

impl Fleet {
    fn agent(&self, name: &str) -> Agent {
        self.agent_at(name, self.grpc, Some(self.quic))
    }
}

/// Its period divides no chunk size, so bytes at a wrong offset show.
fn content(seed: u8, bytes: usize) -> Vec<u8> {
    let mut content = (0..251).map(|byte: u8| byte ^ seed).collect::<Vec<_>>().repeat(bytes / 251 + 1);
    content.truncate(bytes);
    content
}

fn write(path: PathBuf, content: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

fn stored(home: &Home, folder: &str, sha256: &Sha256) -> PathBuf {
    home.weights().join(folder).join(sha256.as_str())
}

fn count(folder: impl AsRef<Path>) -> usize {
    fs::read_dir(folder).map_or(0, Iterator::count)
}

#[track_caller]
fn assert_is(local: &LocalWeights, content: &[u8]) {
    assert!(fs::read(&local.files[0]).unwrap() == content);
    assert_eq!(local.sha256, Sha256::of(content));
}

/// A sink, and the bytes done in each report whose activity starts with `verb`.
fn watch_for(
    verb: &'static str,
    on_first: impl Fn() + Send + Sync + 'static,
) -> (ProgressSink, Arc<Mutex<Vec<u64>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let sink = move |progress: Progress| {
        if progress.activity.starts_with(verb) {
            let mut noted = noted.lock().unwrap();
            if noted.is_empty() {
                on_first();
            }
            noted.push(progress.bytes.map_or(0, |(done, _)| done));
        }
    };
    (Arc::new(sink), seen)
}
