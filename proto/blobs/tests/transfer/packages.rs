//! Runtime packages through the relay.

use crate::fleet::{channel_folder, quiet};
use crate::*;
use llmfleet_conda::{Archive, Upstream};
use rattler_conda_types::Subdir;
use rattler_conda_types::compression_level::CompressionLevel;
use rattler_package_streaming::write::write_tar_bz2_package;
use serde_json::json;

const ARCHIVE: &str = "server-9-cpu_0.tar.bz2";

/// Returns the archive's path.
fn publish_server(source: &Path) -> PathBuf {
    let platform = Subdir::current().unwrap();
    let mut index =
        json!({"name": "server", "version": "9", "build": "cpu_0", "build_number": 0, "subdir": platform});
    let paths = json!({"paths_version": 1, "paths": [{"_path": "bin/server", "path_type": "hardlink"}]});
    let files = [
        ("info/index.json", index.to_string()),
        ("info/paths.json", paths.to_string()),
        ("bin/server", "9".into()),
    ];
    let (files, mut bytes) = (files.map(|(name, content)| write(source.join(name), content)), Vec::new());
    write_tar_bz2_package(&mut bytes, source, &files, CompressionLevel::Lowest, None, None).unwrap();
    (index["sha256"], index["size"]) = (json!(Sha256::of(&bytes)), json!(bytes.len()));
    let folder = channel_folder().join(platform.as_str());
    write(folder.join("repodata.json"), json!({"packages": {ARCHIVE: index}}).to_string());
    write(channel_folder().join("noarch/repodata.json"), "{}");
    write(folder.join(ARCHIVE), bytes)
}

#[tokio::test]
async fn an_agent_installs_from_the_controllers_channel() {
    let (_, fleet) = world().await;
    let (archive, agent) = (publish_server(&fleet.folder.path().join("source")), fleet.agent("a"));
    let (progress, received) = watch_for("receiving server-9", || ());
    let prefix = agent.supplier.conda(&agent.home).install("server=9=cpu*", &progress).await.unwrap();
    assert_eq!(fs::read_to_string(prefix.program("server")).unwrap(), "9");
    assert_eq!(received.lock().unwrap().last(), Some(&archive.metadata().unwrap().len()));
    assert!(!agent.home.runtimes().join("index").exists());
    assert!(!prefix.path.with_added_extension("archives").exists());
}

#[tokio::test]
async fn a_package_leads_to_nothing_outside_the_channel() {
    let (hub, fleet) = world().await;
    let (weights, agent) = (hub.publish("m.gguf", b"model"), fleet.agent("a"));
    fleet.agent("b").get(&weights, &quiet()).await.unwrap();
    let conda = agent.supplier.conda(&agent.home);
    for spec in [format!("{}/channel::server", hub.url), format!("{}/noarch/{ARCHIVE}", hub.url)] {
        let error = conda.install(&spec, &quiet()).await.unwrap_err().to_string();
        assert!(error.contains("only packages of its own channel"), "{error}");
    }
    for (platform, name, cause) in [
        ("noarch", "m.gguf", "not a package of the controller's channel"),
        ("..", "m-1-0.conda", "not a package of the controller's channel"),
        ("noarch", "../m-1-0.conda", "not a package of the controller's channel"),
        ("noarch", "m-1-0.conda", "no such file"),
    ] {
        let archive =
            Archive { platform: platform.into(), name: name.into(), bytes: 5, sha256: weights.id.clone() };
        let error =
            agent.supplier.fetch(&[archive], agent.home.root(), &quiet()).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(hub.requests(), 1);
}
