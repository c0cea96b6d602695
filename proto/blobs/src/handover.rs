//! One file from one machine to another: the same steps in either direction, over either transport.

use crate::Error;
use crate::pipe::{Outgoing, Pipe};
use crate::wire::{Nothing, frame::Kind, refusal::Reason};
use bytes::Bytes;
use llmfleet_artifacts::{Arrival, Library, LocalFile};
use llmfleet_common::{FileContext, FileError, Progress, ProgressSink, Sha256, Sha256Hasher, WeightFile};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::{Duration, Instant};
use tokio::time::timeout;

const CHUNK_BYTES: u64 = 512 << 10;
/// Applies only once bytes flow, when neither side waits for a lock any more.
const STALL: Duration = Duration::from_secs(60);
const REPORT_EVERY: Duration = Duration::from_millis(100);

/// Returns once the taker has checked the file.
pub(crate) async fn give(
    pipe: &mut Pipe,
    library: &Library,
    file: &WeightFile,
    copy: &LocalFile,
    progress: &ProgressSink,
) -> Result<(), Error> {
    match offer(pipe, file, copy, progress).await? {
        Some(offset) => give_from(pipe, library, file, copy, offset, progress).await,
        None => Ok(()),
    }
}

/// The first byte that the taker lacks, or `None` if it has the file.
pub(crate) async fn offer(
    pipe: &mut Pipe,
    file: &WeightFile,
    copy: &LocalFile,
    progress: &ProgressSink,
) -> Result<Option<u64>, Error> {
    pipe.send(Kind::Ready(copy.sha256.to_string())).await?;
    match pipe.next(progress).await? {
        Kind::From(offset) if offset <= file.bytes => Ok(Some(offset)),
        Kind::Done(_) => Ok(None),
        _ => Err(Error::Unexpected),
    }
}

async fn give_from(
    pipe: &mut Pipe,
    library: &Library,
    file: &WeightFile,
    copy: &LocalFile,
    offset: u64,
    progress: &ProgressSink,
) -> Result<(), Error> {
    match send_data(&mut pipe.outgoing, copy, Meter::start("sending", file, offset, progress)).await {
        // A taker that stopped listening may have said why.
        Err(broken @ Error::Link { .. }) => {
            return Err(timeout(Duration::from_secs(1), pipe.next(progress))
                .await
                .ok()
                .and_then(Result::err)
                .unwrap_or(broken));
        }
        sent => sent?,
    }
    match pipe.next(progress).await {
        Ok(Kind::Done(_)) => Ok(()),
        Ok(_) => Err(Error::Unexpected),
        Err(error) => {
            if error.reason() == Reason::Damaged {
                library.doubt(copy);
            }
            Err(error)
        }
    }
}

async fn send_data(outgoing: &mut Outgoing, copy: &LocalFile, mut meter: Meter<'_>) -> Result<(), Error> {
    let unreadable = |cause| FileError { action: "read", path: copy.path.clone(), cause };
    let mut source = File::open(&copy.path).on_file("read", &copy.path)?;
    source.seek(SeekFrom::Start(meter.done)).map_err(unreadable)?;
    while meter.left() > 0 {
        let length = meter.left().min(CHUNK_BYTES);
        let reading = tokio::task::spawn_blocking(move || {
            let mut chunk = vec![0; length as usize];
            source.read_exact(&mut chunk).map(|()| (source, chunk))
        });
        let chunk;
        (source, chunk) = reading.await.map_err(io::Error::from).flatten().map_err(unreadable)?;
        timeout(STALL, outgoing.send(Kind::Data(chunk.into()))).await.map_err(stalled)??;
        meter.advance(length);
    }
    Ok(())
}

/// Waits for the giver, and returns the hash that it announces.
pub(crate) async fn ready(pipe: &mut Pipe, progress: &ProgressSink) -> Result<Sha256, Error> {
    match pipe.next(progress).await? {
        Kind::Ready(sha256) => sha256.parse().map_err(|_| Error::Unexpected),
        _ => Err(Error::Unexpected),
    }
}

/// Comes after [`ready`]: a giver in the same home may need the file's lock until then.
pub(crate) async fn take(
    pipe: &mut Pipe,
    library: &Library,
    file: &WeightFile,
    announced: &Sha256,
    progress: &ProgressSink,
) -> Result<LocalFile, Error> {
    let mut incoming = match library.receive(file, progress).await? {
        Arrival::Held(copy) => return Ok(copy),
        Arrival::Awaited(incoming) => incoming,
    };
    let mut meter = Meter::start("receiving", file, incoming.offset, progress);
    pipe.send(Kind::From(incoming.offset)).await?;
    while let Some(chunk) = next_chunk(pipe, &mut meter).await? {
        if !incoming.write(chunk).await {
            break;
        }
    }
    Ok(incoming.finish(announced).await?)
}

/// Takes a file that is here already, and keeps nothing. It proves that the giver has more than its hash.
pub(crate) async fn witness(
    pipe: &mut Pipe,
    file: &WeightFile,
    progress: &ProgressSink,
) -> Result<(), Error> {
    let (mut meter, mut hasher) = (Meter::start("checking", file, 0, progress), Sha256Hasher::default());
    pipe.send(Kind::From(0)).await?;
    while let Some(chunk) = next_chunk(pipe, &mut meter).await? {
        hasher.update(&chunk);
    }
    if file.sha256 != Some(hasher.finish()) {
        return Err(Error::refused(Reason::Damaged, format!("{} arrived damaged; try again", file.name)));
    }
    Ok(())
}

/// The taker's last word. The outcome stands whether or not the giver hears it.
pub(crate) async fn conclude<T>(pipe: &mut Pipe, outcome: &Result<T, Error>) {
    let word =
        outcome.as_ref().map_or_else(|error| Kind::Refusal(error.refusal()), |_| Kind::Done(Nothing {}));
    let _ = timeout(STALL, pipe.send(word)).await;
}

async fn next_chunk(pipe: &mut Pipe, meter: &mut Meter<'_>) -> Result<Option<Bytes>, Error> {
    if meter.left() == 0 {
        return Ok(None);
    }
    match timeout(STALL, pipe.next(meter.progress)).await.map_err(stalled)?? {
        Kind::Data(chunk) if (1..=meter.left()).contains(&(chunk.len() as u64)) => {
            meter.advance(chunk.len() as u64);
            Ok(Some(chunk))
        }
        _ => Err(Error::Unexpected),
    }
}

fn stalled(_: tokio::time::error::Elapsed) -> Error {
    Error::link("nothing moved for a minute")
}

struct Meter<'a> {
    activity: String,
    done: u64,
    total: u64,
    reported: Instant,
    progress: &'a ProgressSink,
}

impl<'a> Meter<'a> {
    fn start(verb: &str, file: &WeightFile, done: u64, progress: &'a ProgressSink) -> Self {
        let activity = format!("{verb} {}", file.name);
        progress(Progress::transfer(&activity, done, file.bytes));
        Self { activity, done, total: file.bytes, reported: Instant::now(), progress }
    }

    fn left(&self) -> u64 {
        self.total.saturating_sub(self.done)
    }

    fn advance(&mut self, bytes: u64) {
        self.done += bytes;
        if self.reported.elapsed() >= REPORT_EVERY || self.left() == 0 {
            (self.progress)(Progress::transfer(&self.activity, self.done, self.total));
            self.reported = Instant::now();
        }
    }
}
