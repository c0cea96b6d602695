//! The operator's side: hands the relay the files that it cannot download.

use crate::pipe::Pipe;
use crate::wire::frame::Kind;
use crate::{Error, handover};
use llmfleet_artifacts::{Library, by_hash};
use llmfleet_common::{Origin, Progress, ProgressSink, Weights};
use llmfleet_process::HostLock;
use tonic::transport::Channel;

/// Sends those of the local files and Ollama blobs of `weights` that this machine has and the relay lacks.
/// A relay in the library's home gets links to them. The next call resumes one that was cut short.
pub async fn upload(
    channel: Channel,
    weights: &Weights,
    library: &Library,
    progress: &ProgressSink,
) -> Result<(), Error> {
    for file in &weights.files {
        if !matches!(file.origin, Origin::Local { .. } | Origin::Ollama { .. }) {
            continue;
        }
        let Some(copy) = library.find(file, progress).await? else { continue };
        library.link(&copy)?;
        let opening = Kind::Upload(serde_json::to_string(&by_hash(file))?);
        // Asking first spares a file that the relay has from waiting for a measurement here.
        let mut asking = Pipe::call(channel.clone(), opening.clone()).await?;
        if handover::offer(&mut asking, file, &copy, progress).await?.is_none() {
            continue;
        }
        drop(asking);
        let on_wait = || progress(Progress::step("waiting for a measurement on this machine"));
        let _lock = HostLock::shared_for_peer(on_wait).await?;
        handover::give(&mut Pipe::call(channel.clone(), opening).await?, library, file, &copy, progress)
            .await?;
    }
    Ok(())
}
