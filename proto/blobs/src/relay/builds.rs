//! Has one machine build a variant, and tells the others which file came of it.

use super::obtain::Shelf;
use super::{Relay, Reports, beside_others, reporter, reporting};
use crate::pipe::Pipe;
use crate::wire::{Nothing, frame::Kind, refusal::Reason};
use crate::{Error, handover, product_file};
use llmfleet_common::{Progress, ProgressSink, WeightFile, Weights};
use std::sync::Arc;

/// F32 from 8-bit tensors. The slack is for the vocabulary and metadata.
const MOST_GROWTH: u64 = 4;
const SLACK_BYTES: u64 = 1 << 30;

/// Where the machines that need the same build queue.
pub(super) struct Site {
    turn: tokio::sync::Mutex<()>,
    progress: ProgressSink,
    reports: Reports,
}

impl Relay {
    /// A builder that leaves or loses its job gives up its turn, and the next in line builds.
    pub(super) async fn arrange_build(&self, weights: &Weights, pipe: &mut Pipe) -> Result<(), Error> {
        let site = self.0.builds.join(weights.id.clone(), || {
            let (sink, reports) = reporter();
            let progress = Arc::new(move |build: Progress| {
                let activity = format!("waiting for another machine's build: {}", build.activity);
                sink(Progress { activity, ..build });
            });
            Site { turn: tokio::sync::Mutex::default(), progress, reports }
        });
        let _turn = reporting(pipe, site.reports.clone(), site.turn.lock()).await?;
        if let Some(product) = self.0.weights.product(weights)
            && crate::suits(weights, &product)
            && self.obtain(Shelf::Weights, &product, pipe).await?.is_some()
        {
            return pipe.send(Kind::Product(serde_json::to_string(&product)?)).await;
        }
        pipe.send(Kind::BuildIt(Nothing {})).await?;
        let Kind::Product(claim) = pipe.next(&site.progress).await? else { return Err(Error::Unexpected) };
        let WeightFile { bytes, sha256: Some(sha256), .. } = serde_json::from_str(&claim)? else {
            return Err(Error::Unexpected);
        };
        let product = product_file(weights, bytes, sha256);
        let most_bytes = weights.file_bytes().saturating_mul(MOST_GROWTH).saturating_add(SLACK_BYTES);
        if bytes > most_bytes || !crate::suits(weights, &product) {
            return Err(Error::refused(
                Reason::Final,
                "the built file has not the size or the SHA-256 that the registry implies",
            ));
        }
        let library = &self.0.weights;
        let _held = library.hold(std::slice::from_ref(&product)).await?;
        let announced = handover::ready(pipe, &site.progress).await?;
        let (progress, reports) = reporter();
        let _lock = reporting(pipe, reports, beside_others(&progress)).await??;
        if library.find(&product, &site.progress).await?.is_some() {
            handover::witness(pipe, &product, &site.progress).await?;
        } else {
            handover::take(pipe, library, &product, &announced, &site.progress).await?;
        }
        library.record_product(weights, &product)?;
        pipe.send(Kind::Done(Nothing {})).await
    }
}
