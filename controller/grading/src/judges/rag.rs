//! The metrics of retrieval-augmented answers, as RAGAS defines them.

use super::bench::{Bench, Finding, Miss, ask};
use super::prompts::{self, Prompt};
use super::{Case, reading};
use crate::{Model, Oracle};
use llmfleet_common::{Ask, Question, Reply, Role, cosine};

/// The share of the claims of `text` that the passages support. A text that claims nothing makes nothing up.
pub(super) async fn supported_share(
    bench: &Bench<'_, impl Oracle>,
    case: Case<'_>,
    text: &str,
) -> Result<Finding, Miss> {
    let read = |reply: &Reply| reading::texts(&reply.text, "claims");
    let claims = bench.read(prompts::claims(&question(case), text), None, read).await?;
    if claims.is_empty() {
        return Ok(Finding { score: 1.0, rationale: Some("it makes no claim".into()) });
    }
    let verdicts = poll(bench, prompts::support(&case.item.contexts, &claims), claims.len()).await?;
    let unsupported = claims.iter().zip(&verdicts).find(|(_, is_supported)| !**is_supported);
    let rationale = unsupported.map(|(claim, _)| reading::excerpt(&format!("no passage supports: {claim}")));
    Ok(Finding { score: share(&verdicts), rationale })
}

/// The mean cosine between the question and those that the judge guesses from the answer. With no embedder,
/// the judge marks it directly.
pub(super) async fn answer_relevancy(
    bench: &Bench<'_, impl Oracle>,
    case: Case<'_>,
    embedder: Option<&Model>,
) -> Result<Finding, Miss> {
    let Some(embedder) = embedder else { return bench.mark(prompts::relevancy(case), false).await };
    let read = |reply: &Reply| reading::texts(&reply.text, "questions").filter(|guesses| !guesses.is_empty());
    let guesses = bench.read(prompts::questions(&prompts::answer_text(case.reply)), None, read).await?;
    let rationale = Some(reading::excerpt(&format!("it seems to answer: {}", guesses[0])));
    let texts: Vec<_> = std::iter::once(question(case)).chain(guesses).collect();
    let count = texts.len();
    let reply = ask(bench.oracle, embedder, Question::new(Ask::Embeddings { texts }, 0)).await?;
    let cosines = reply.embeddings.split_first().filter(|_| reply.embeddings.len() == count);
    let cosines = cosines.and_then(|(asked, guesses)| guesses.iter().map(|one| cosine(asked, one)).sum());
    let unfit = || Miss { cause: format!("{} gave no usable embeddings", embedder.name), is_pending: false };
    let sum: f64 = cosines.ok_or_else(unfit)?;
    Ok(Finding { score: (sum / (count - 1) as f64).clamp(0.0, 1.0), rationale })
}

pub(super) async fn context_precision(
    bench: &Bench<'_, impl Oracle>,
    case: Case<'_>,
) -> Result<Finding, Miss> {
    let useful = poll(bench, prompts::usefulness(case, &question(case)), case.item.contexts.len()).await?;
    Ok(Finding { score: average_precision(&useful), rationale: passages("useful", &useful) })
}

/// The share of the passages that the answer contradicts.
pub(super) async fn hallucination(bench: &Bench<'_, impl Oracle>, case: Case<'_>) -> Result<Finding, Miss> {
    let contradicted = poll(bench, prompts::contradiction(case), case.item.contexts.len()).await?;
    Ok(Finding { score: share(&contradicted), rationale: passages("contradicted", &contradicted) })
}

async fn poll(bench: &Bench<'_, impl Oracle>, prompt: Prompt, count: usize) -> Result<Vec<bool>, Miss> {
    bench.read(prompt, None, move |reply: &Reply| reading::yes_or_no(&reply.text, count)).await
}

/// The user's last turn, without the passages that it carries.
fn question(Case { item, charge, .. }: Case) -> String {
    let opening = item.messages.iter().rfind(|message| message.role == Role::User).map(|one| &one.content);
    let turn = charge.question.as_ref().or(item.follow_ups.last()).or(opening).cloned().unwrap_or_default();
    item.contexts.iter().fold(turn, |turn, passage| turn.replace(passage.trim(), "")).trim().to_owned()
}

fn share(verdicts: &[bool]) -> f64 {
    verdicts.iter().filter(|&&verdict| verdict).count() as f64 / verdicts.len().max(1) as f64
}

/// The mean of the precision at the rank of each useful passage.
fn average_precision(useful: &[bool]) -> f64 {
    let ranks = (1..=useful.len()).filter(|rank| useful[rank - 1]);
    let precisions: Vec<f64> = ranks.map(|rank| share(&useful[..rank])).collect();
    precisions.iter().fold(0.0, |sum, precision| sum + precision) / precisions.len().max(1) as f64
}

fn passages(what: &str, verdicts: &[bool]) -> Option<String> {
    let numbers: Vec<_> =
        (1..).zip(verdicts).filter(|(_, is)| **is).map(|(n, _): (u32, _)| n.to_string()).collect();
    (!numbers.is_empty()).then(|| format!("{what} passages: {}", numbers.join(", ")))
}
