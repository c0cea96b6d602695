//! Installs from a channel in a folder, and from the real one.

use super::*;
use llmfleet_process::{Spec, run};
use rattler_conda_types::Subdir;
use rattler_conda_types::compression_level::CompressionLevel;
use rattler_package_streaming::write::write_tar_bz2_package;
use serde_json::{Value, json};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tempfile::TempDir;

const SPEC: &str = "server=9=cpu*";

struct Fixture {
    folder: TempDir,
    conda: Conda,
}

impl Fixture {
    fn new() -> Self {
        Self::with_index_changed(|_| ())
    }

    fn with_index_changed(change: impl Fn(&mut Value)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let channel = folder.path().join("channel");
        let platform = channel.join(Subdir::current().unwrap().as_str());
        let mut packages = serde_json::Map::new();
        for (name, version, build, depends) in [
            ("library", "1", "0", json!([])),
            ("server", "9", "cpu_0", json!(["library"])),
            ("server", "10", "cpu_0", json!(["library"])),
            ("server", "11", "gpu_0", json!(["__glibc >=99"])),
        ] {
            let file = format!("{name}-{version}-{build}.tar.bz2");
            let index = json!({
                "name": name, "version": version, "build": build, "build_number": 0, "depends": depends,
                "subdir": Subdir::current(),
            });
            let mut entry = pack(index, &platform.join(&file));
            change(&mut entry);
            packages.insert(file, entry);
        }
        write(&platform.join("repodata.json"), json!({ "packages": packages }).to_string());
        write(&channel.join("noarch/repodata.json"), "{}");
        let conda = Conda {
            folder: folder.path().join("home"),
            channel: channel.display().to_string(),
            upstream: None,
        };
        Self { folder, conda }
    }

    async fn install(&self, spec: &str) -> Result<Prefix, CondaError> {
        self.conda.install(spec, &(Arc::new(|_| ()) as ProgressSink)).await
    }

    async fn failure(&self, spec: &str) -> String {
        let message = self.install(spec).await.unwrap_err().to_string();
        assert_eq!(self.conda.installed(spec), None);
        message
    }
}

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Writes a package whose one program holds its version, and returns its entry for the channel's index.
fn pack(mut index: Value, archive: &Path) -> Value {
    let source = tempfile::tempdir().unwrap();
    let program = format!("bin/{}", index["name"].as_str().unwrap());
    let listing = json!({ "paths_version": 1, "paths": [{ "_path": program, "path_type": "hardlink" }] });
    let files = [
        ("info/index.json", index.to_string()),
        ("info/paths.json", listing.to_string()),
        (&program, index["version"].as_str().unwrap().into()),
    ];
    let paths = files.map(|(name, content)| {
        write(&source.path().join(name), content);
        source.path().join(name)
    });
    let mut bytes = Vec::new();
    write_tar_bz2_package(&mut bytes, source.path(), &paths, CompressionLevel::Lowest, None, None).unwrap();
    write(archive, &bytes);
    index["sha256"] = json!(Sha256::of(&bytes));
    index["size"] = json!(bytes.len());
    index
}

#[tokio::test]
async fn a_spec_is_installed_once_with_its_dependencies() {
    let fixture = Fixture::new();
    assert_eq!(fixture.conda.installed(SPEC), None);
    let (first, second) = tokio::join!(fixture.install(SPEC), fixture.install(SPEC));
    let prefix = first.unwrap();
    assert_eq!(prefix, second.unwrap());
    assert_eq!((&*prefix.version, &*prefix.build), ("9", "cpu_0"));
    assert_eq!(fs::read_to_string(prefix.program("library")).unwrap(), "1");
    let server = &prefix.packages[1];
    let archive = fs::read(server.url.strip_prefix("file://").unwrap()).unwrap();
    assert_eq!(server.sha256, Some(Sha256::of(archive)));

    let newer = fixture.install("server=10=cpu*").await.unwrap();
    assert_eq!(fs::read_to_string(newer.program("server")).unwrap(), "10");
    fs::remove_dir_all(fixture.folder.path().join("channel")).unwrap();
    assert_eq!(fixture.install(SPEC).await.unwrap(), prefix);
    assert_eq!(fs::read_to_string(prefix.program("server")).unwrap(), "9");
}

#[tokio::test]
async fn an_unfinished_or_moved_install_is_redone() {
    let mut fixture = Fixture::new();
    let prefix = fixture.install(SPEC).await.unwrap();
    write(&prefix.path.join("llmfleet-installed.json"), "{\"pa");
    fs::remove_file(prefix.program("server")).unwrap();
    assert_eq!(fixture.conda.installed(SPEC), None);
    assert!(fixture.install(SPEC).await.unwrap().program("server").exists());

    let moved = fixture.folder.path().join("moved");
    fs::rename(&fixture.conda.folder, &moved).unwrap();
    fixture.conda.folder = moved.clone();
    assert_eq!(fixture.conda.installed(SPEC), None);
    assert!(fixture.install(SPEC).await.unwrap().path.starts_with(moved));
}

#[tokio::test]
async fn newest_compares_numbers_and_keeps_to_the_build() {
    let fixture = Fixture::new();
    assert_eq!(fixture.conda.newest("server=*=cpu*").await.unwrap(), "10");
    assert_eq!(fixture.conda.newest("server").await.unwrap(), "11");
}

#[tokio::test]
async fn a_spec_that_cannot_be_had_says_why() {
    let fixture = Fixture::new();
    assert!(fixture.failure("server=8=cpu*").await.contains("has no server=8=cpu* for"));
    assert!(fixture.failure("server=11").await.contains("__glibc >=99"));
    assert!(fixture.failure("server[").await.contains("is not a package spec"));
}

#[tokio::test]
async fn too_little_space_is_refused_before_any_download() {
    let fixture = Fixture::with_index_changed(|entry| entry["size"] = json!(1u64 << 56));
    assert!(fixture.failure(SPEC).await.ends_with("free some space and run the command again"));
    assert!(!fixture.conda.package_cache().exists());
}

#[tokio::test]
async fn a_dead_channel_is_one_sentence_without_its_secrets() {
    let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut fixture = Fixture::new();
    fixture.conda.channel = format!("http://me:secret@{}/t/secret/channel", hangs_up.local_addr().unwrap());
    std::thread::spawn(move || hangs_up.incoming().for_each(drop));
    let message = fixture.failure(SPEC).await;
    assert!(message.starts_with("cannot reach 127.0.0.1 to get server=9=cpu* ("), "{message}");
    assert!(!message.contains("secret") && !message.contains('\n'), "{message}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "downloads conda-forge's index and Ollama"]
async fn ollama_installs_and_runs() {
    let folder = tempfile::tempdir().unwrap();
    let latest = Arc::new(Mutex::new(None));
    let seen = latest.clone();
    let sink: ProgressSink = Arc::new(move |progress| *seen.lock().unwrap() = progress.bytes);
    let prefix = Conda::new(folder.path()).install("ollama=0.24.0=cpu*", &sink).await.unwrap();
    assert_eq!(prefix.version, "0.24.0");
    assert!(matches!(*latest.lock().unwrap(), Some((done, total)) if done == total && total > 10_000_000));
    let help =
        run(&Spec::new(prefix.program("ollama")).arg("--help"), Duration::from_secs(60)).await.unwrap();
    assert!(help.stdout.contains("serve"), "{}", help.tail());
}
