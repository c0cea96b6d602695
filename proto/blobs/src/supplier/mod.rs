//! The agent's side: gets a job's weights, from this machine if it can and else from the relay.

mod link;
mod packages;
mod stand_by;

pub use link::CurrentRoute;

use crate::pipe::Pipe;
use crate::wire::frame::Kind;
use crate::{Error, PrepareError, handover, product_file, suits};
use link::{Link, Retry};
use llmfleet_artifacts::{Hold, Library, LocalFile, LocalWeights, file_key};
use llmfleet_common::{FileContext, Progress, ProgressSink, WeightFile, Weights};
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::watch;
use tonic::transport::Channel;

#[derive(Clone)]
pub struct Supplier {
    link: Arc<Link>,
    library: Library,
    in_use: Arc<Mutex<Option<Hold>>>,
}

impl Supplier {
    /// `channel` should have HTTP/2 keep-alive, which is what notices a controller that vanishes during a wait.
    /// With no `quic`, everything goes over `channel`.
    pub fn new(channel: Channel, quic: Option<CurrentRoute>, library: Library) -> Self {
        Self { link: Arc::new(Link::new(channel, quic)), library, in_use: Arc::default() }
    }

    /// A supplier for a job's second model. What it prepares is safe while it lives, and releases nothing here.
    pub fn beside(&self) -> Self {
        Self { in_use: Arc::default(), ..self.clone() }
    }

    /// Checked weights on this machine, safe from eviction until the next call. The caller holds the shared
    /// host lock. `build` runs only if the fleet has no build yet, and finds the maker's files in the library.
    pub async fn prepare<Building, BuildError>(
        &self,
        weights: &Weights,
        progress: &ProgressSink,
        build: impl FnOnce() -> Building,
    ) -> Result<LocalWeights, PrepareError<BuildError>>
    where
        Building: Future<Output = Result<LocalWeights, BuildError>>,
    {
        if weights.build.is_none() {
            return Ok(self.gather(weights, progress).await?);
        }
        let as_built = |product| Weights { files: vec![product], build: None, ..weights.clone() };
        if let Some(product) = self.library.product(weights).filter(|product| suits(weights, product)) {
            self.keep(std::slice::from_ref(&product)).await?;
            if self.library.find(&product, progress).await.map_err(Error::from)?.is_some() {
                return Ok(self.gather(&as_built(product), progress).await?);
            }
        }
        let product = self.agree_on_product(weights, progress, build).await?;
        self.library.record_product(weights, &product).map_err(Error::from)?;
        let local = self.gather(&as_built(product), progress).await?;
        self.library.make_room(0).await.map_err(Error::from)?;
        Ok(local)
    }

    async fn keep(&self, files: &[WeightFile]) -> Result<(), Error> {
        let hold = self.library.hold(files).await?;
        *self.in_use.lock().unwrap_or_else(PoisonError::into_inner) = Some(hold);
        Ok(())
    }

    async fn gather(&self, weights: &Weights, progress: &ProgressSink) -> Result<LocalWeights, Error> {
        self.keep(&weights.files).await?;
        let ask = |_, file: &WeightFile| Ok(Kind::Get(file_key(file).to_string()));
        self.get_all(&self.library, weights, ask, progress).await
    }

    /// `ask` gives the frame that asks for a file, from its position and itself.
    async fn get_all(
        &self,
        library: &Library,
        weights: &Weights,
        ask: impl Fn(usize, &WeightFile) -> Result<Kind, Error>,
        progress: &ProgressSink,
    ) -> Result<LocalWeights, Error> {
        let mut before = 0;
        for (position, file) in weights.files.iter().enumerate() {
            if library.find(file, progress).await?.is_none() {
                let progress = as_part(progress, before, weights.file_bytes());
                self.get(library, file, ask(position, file)?, &progress).await?;
            }
            before += file.bytes;
        }
        Ok(library.fetch(weights, progress).await?)
    }

    async fn get(
        &self,
        library: &Library,
        file: &WeightFile,
        ask: Kind,
        progress: &ProgressSink,
    ) -> Result<(), Error> {
        let take = |mut pipe: Pipe| async move {
            let announced = handover::ready(&mut pipe, progress).await?;
            let taken = handover::take(&mut pipe, library, file, &announced, progress).await;
            if !matches!(taken, Err(Error::Link { .. })) {
                handover::conclude(&mut pipe, &taken).await;
                pipe.hear_out().await;
            }
            taken.map(drop)
        };
        let mut retry = Retry::new(progress);
        while let Err(error) = self.link.transfer(&ask, take).await {
            retry.after(error).await?;
        }
        Ok(())
    }

    /// What this machine built is used only once the relay has accepted it, so all run the same bytes.
    async fn agree_on_product<Building, BuildError>(
        &self,
        weights: &Weights,
        progress: &ProgressSink,
        build: impl FnOnce() -> Building,
    ) -> Result<WeightFile, PrepareError<BuildError>>
    where
        Building: Future<Output = Result<LocalWeights, BuildError>>,
    {
        let (mut build, mut built, mut retry) = (Some(build), None, Retry::new(progress));
        loop {
            let mut pipe = match self.claim(weights, progress).await {
                Ok(Claim::Built(product)) => return Ok(product),
                Ok(Claim::Ours(pipe)) => pipe,
                Err(error) => {
                    retry.after(error).await?;
                    continue;
                }
            };
            if let Some(build) = build.take() {
                let (newest, reports) = watch::channel(Progress::step("starting"));
                let outer = progress.clone();
                let shared: ProgressSink = Arc::new(move |step: Progress| {
                    newest.send_replace(step.clone());
                    outer(step);
                });
                let building = async {
                    self.gather(&Weights { required_sha256: None, ..weights.clone() }, &shared).await?;
                    shared(Progress::step("converting"));
                    let local = build().await.map_err(PrepareError::Build)?;
                    Ok::<_, PrepareError<BuildError>>(self.adopt(weights, local).await?)
                };
                built = Some(tokio::select! {
                    built = building => built?,
                    never = tell(&mut pipe, reports) => match never {},
                });
            }
            let (product, copy) = built.as_ref().ok_or(Error::Unexpected)?;
            let hand_in = async {
                pipe.send(Kind::Product(serde_json::to_string(product)?)).await?;
                handover::give(&mut pipe, &self.library, product, copy, progress).await
            };
            let handed_in = hand_in.await;
            drop(pipe);
            match handed_in {
                Ok(()) => return Ok(product.clone()),
                Err(error) => retry.after(error).await?,
            }
        }
    }

    /// Over gRPC, whose connection rides out a silence that would end one over QUIC, and with it the claim.
    async fn claim(&self, weights: &Weights, progress: &ProgressSink) -> Result<Claim, Error> {
        let mut pipe = self.link.call(Kind::Build(weights.id.to_string())).await?;
        match pipe.next(progress).await? {
            Kind::Product(product) => Ok(Claim::Built(serde_json::from_str(&product)?)),
            Kind::BuildIt(_) => Ok(Claim::Ours(pipe)),
            _ => Err(Error::Unexpected),
        }
    }

    async fn adopt(&self, weights: &Weights, local: LocalWeights) -> Result<(WeightFile, LocalFile), Error> {
        let [path] = local.files.try_into().map_err(|_| Error::Unexpected)?;
        let copy = LocalFile { path, sha256: local.sha256 };
        let bytes = copy.path.metadata().on_file("read", &copy.path)?.len();
        let product = product_file(weights, bytes, copy.sha256.clone());
        self.library.link(&copy)?;
        self.keep(std::slice::from_ref(&product)).await?;
        Ok((product, copy))
    }
}

enum Claim {
    Built(WeightFile),
    Ours(Pipe),
}

/// Lets the machines that wait for a build see its progress. The build goes on if the link breaks.
async fn tell(pipe: &mut Pipe, mut reports: watch::Receiver<Progress>) -> std::convert::Infallible {
    while reports.changed().await.is_ok() {
        let newest = reports.borrow_and_update().clone();
        let _ = pipe.outgoing.report(&newest).await;
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    std::future::pending().await
}

/// Counts one file's bytes as part of the whole.
fn as_part(progress: &ProgressSink, before: u64, total: u64) -> ProgressSink {
    let progress = progress.clone();
    Arc::new(move |part: Progress| {
        progress(Progress { bytes: part.bytes.map(|(done, _)| (before + done, total)), ..part });
    })
}
