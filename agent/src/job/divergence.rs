//! Running a divergence task: the reference reads the text, then the variant, one in memory at a time.

mod estimate;

use super::tasks::{Done, Source};
use super::{Flow, Work, failed, outcome_of};
use crate::rounds::Load;
use estimate::Likeliest;
use llmfleet_artifacts::LocalWeights;
use llmfleet_blobs::Supplier;
use llmfleet_common::{
    ChunkSums, Digest, DivergenceRun, DivergenceTest, Ending, Evidence, Failure, Settings, Subject,
};
use llmfleet_inference::Client;
use llmfleet_runtimes::{Capacity, Place, Predictions, vocabulary_mismatch};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;
use tokio::task::AbortHandle;

/// How long a reference's reading waits for the next variant.
const KEEPING_TIME: Duration = Duration::from_secs(30 * 60);
/// `llama-perplexity` refuses fewer, and an interval needs as many.
const LEAST_CHUNKS: u32 = 2;

/// The newest reference's reading. Its file has no name, so it goes with the process at the latest.
static KEPT: Mutex<Option<(Digest, Weak<Reading>, AbortHandle)>> = Mutex::new(None);

/// What a model made of the text.
enum Reading {
    Whole(Predictions),
    Likeliest(Likeliest),
}

/// One of the two models.
struct Side<'a> {
    subject: &'a Subject,
    files: &'a LocalWeights,
    settings: &'a Settings,
    /// The readings that are still to be saved, its own included.
    to_save: u64,
}

fn failure(cause: impl ToString) -> Ending {
    Ending::Failed(Failure::new(cause))
}

fn other_tokenizer(test: &DivergenceTest, how: &str) -> Ending {
    let reason = format!(
        "its tokenizer is not that of {} ({how}), so their token probabilities cannot be compared; \
         `--suite divergence` compares their answers",
        test.reference
    );
    Ending::Unsupported { reason }
}

impl Work<'_> {
    pub(super) async fn run_divergence(
        &self,
        test: &DivergenceTest,
        source: &Source<'_>,
    ) -> Flow<(Load, Done)> {
        let Source::Weights { files, .. } = *source else {
            return Err(failed("an endpoint gives no probabilities for a text"));
        };
        let subject = self.job.references.iter().find(|subject| subject.variant.key == test.reference);
        let subject =
            subject.ok_or_else(|| failed(format!("the job lacks its reference {}", test.reference)))?;
        let supplier = self.station.supplier.as_ref().map(Supplier::beside);
        let reference = self.until_stopped(Box::pin(self.obtain(subject, supplier.as_ref()))).await??;
        let unloaded = |ending| Ok((self.load_of(source, None), Err(ending)));
        if let Some(how) = vocabulary_mismatch(files, &reference).map_err(outcome_of)? {
            return unloaded(other_tokenizer(test, &how));
        }

        // The reference keeps a full KV cache, so that a quantized one's cost shows too.
        let settings = &Settings { kv_type: None, ..self.job.series.settings.clone() };
        let key = Digest::of(&(test, &reference.sha256, settings, &self.job.series.runtime));
        let base = match kept(key) {
            Some(base) => base,
            None => {
                let side = Side { subject, files: &reference, settings, to_save: 2 };
                match Box::pin(self.read_text(test, &side)).await? {
                    Ok((_, reading)) => Arc::new(reading),
                    Err(Ending::Failed(own)) => {
                        let cause = format!("its reference {} failed: {}", test.reference, own.cause);
                        return unloaded(Ending::Failed(Failure { cause, ..own }));
                    }
                    Err(ending) => return unloaded(ending),
                }
            }
        };
        let side =
            Side { subject: &self.job.subject, files, settings: &self.job.series.settings, to_save: 1 };
        keep(key, base.clone());
        let (load, own) = match Box::pin(self.read_text(test, &side)).await? {
            Ok(read) => read,
            Err(ending) => return unloaded(ending),
        };
        keep(key, base.clone());
        self.say(&format!("comparing with {}", test.reference));
        let (test, sha256) = (test.clone(), reference.sha256.clone());
        let comparing = tokio::task::spawn_blocking(move || {
            let (places, top_k) = compare(&test, &own, &base)?;
            let (chunks, kl_p99) =
                (places.chunks(test.compared_in_a_chunk()).map(sums).collect(), p99(&places));
            Ok(Evidence::Divergence(DivergenceRun { test, reference_sha256: sha256, top_k, chunks, kl_p99 }))
        });
        Ok((load, self.until_stopped(comparing).await?.map_err(failed)?))
    }

    /// A server loads first: it finds the settings that fit, and stamps them.
    async fn read_text(
        &self,
        test: &DivergenceTest,
        side: &Side<'_>,
    ) -> Flow<Result<(Load, Reading), Ending>> {
        let text = self.job.attachments.get(&test.text).ok_or_else(|| failed("the job lacks its text"))?;
        let Side { subject, files, settings, to_save } = *side;
        let starting = self.start_as(subject, settings, files, None, Capacity::of(test.context));
        let server = match Box::pin(starting).await? {
            Ok(server) => server,
            Err(too_large) => return Ok(Err(Ending::Failed(too_large))),
        };
        let (load, predictor) =
            (self.load_of(&Source::Weights { files, draft: None }, Some(&server)), server.predictor());
        self.say(&format!("{} reads the text", subject.variant.key));
        let reading = async {
            let client = Client::new(server.target()).map_err(failure)?;
            let mut tokens = client.tokenize(&text.0, true).await.map_err(failure)?;
            let chunks = test.chunks.min((tokens.len() / test.context as usize) as u32);
            if chunks < LEAST_CHUNKS {
                return Err(failure(format!(
                    "the text has {} tokens, too few for {LEAST_CHUNKS} chunks of {}; give a longer one or a \
                     smaller `context`",
                    tokens.len(),
                    test.context
                )));
            }
            let Some(predictor) = predictor else {
                tokens.truncate(chunks as usize * test.context as usize);
                let likeliest = Likeliest::read(&client, tokens, test).await;
                server.stop().await;
                return likeliest.map(Reading::Likeliest).map_err(failure);
            };
            server.stop().await;
            let whole =
                self.station.runtimes.predict(&predictor, files, test, &text.0, chunks, to_save).await;
            whole.map(Reading::Whole).map_err(|error| Ending::Failed(error.failure()))
        };
        Ok(self.until_stopped(Box::pin(reading)).await?.map(|reading| (load, reading)))
    }
}

fn kept(key: Digest) -> Option<Arc<Reading>> {
    let kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    kept.as_ref().filter(|(own, ..)| *own == key)?.1.upgrade()
}

fn keep(key: Digest, reading: Arc<Reading>) {
    let weak = Arc::downgrade(&reading);
    let keeper = tokio::spawn(async move {
        tokio::time::sleep(KEEPING_TIME).await;
        drop(reading);
    });
    let before =
        KEPT.lock().unwrap_or_else(PoisonError::into_inner).replace((key, weak, keeper.abort_handle()));
    if let Some((.., keeper)) = before {
        keeper.abort();
    }
}

/// With the number of tokens that an estimate saw.
fn compare(
    test: &DivergenceTest,
    own: &Reading,
    base: &Reading,
) -> Result<(Vec<Place>, Option<u32>), Ending> {
    match (own, base) {
        (Reading::Whole(own), Reading::Whole(base)) if own.has_tokens_of(base) => {
            let places = own.against(base);
            Ok((
                places
                    .map_err(|error| failure(format!("cannot compare the token probabilities: {error}")))?,
                None,
            ))
        }
        (Reading::Likeliest(own), Reading::Likeliest(base)) if own.tokens == base.tokens => {
            Ok((own.against(base), Some(estimate::TOP_K.into())))
        }
        (Reading::Whole(_), Reading::Whole(_)) | (Reading::Likeliest(_), Reading::Likeliest(_)) => {
            Err(other_tokenizer(test, "they split the text differently"))
        }
        _ => Err(failure("llama.cpp changed after the reference had read the text; start the agent again")),
    }
}

fn sums(places: &[Place]) -> ChunkSums {
    let sum = |of: fn(&Place) -> f64| places.iter().map(of).sum();
    ChunkSums {
        tokens: places.len() as u32,
        kl: sum(|place| place.kl),
        same_top: places.iter().filter(|place| place.has_same_top).count() as u32,
        logprob: sum(|place| place.logprob),
        reference_logprob: sum(|place| place.reference_logprob),
    }
}

fn p99(places: &[Place]) -> Option<f64> {
    let mut kls: Vec<f64> = places.iter().map(|place| place.kl).collect();
    kls.sort_unstable_by(f64::total_cmp);
    kls.get(kls.len() * 99 / 100).copied()
}
