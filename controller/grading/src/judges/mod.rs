//! Models that mark other models' answers.

mod bench;
mod duels;
mod method;
mod prompts;
mod rag;
mod reading;

pub(crate) use duels::duels;
pub(crate) use method::{Method, charges, has_standard};

use crate::scoring::is_empty;
use crate::{Exam, Model, Oracle};
use bench::{Bench, Finding, Miss};
use futures::future::join_all;
use llmfleet_common::{Item, Lack, Reply, Verdict};
use method::Charge;
use std::collections::BTreeMap;

/// What the judges made of one answer.
#[derive(Default)]
pub(crate) struct Hearing {
    /// Their weights are in checks, not yet in shares of the item's score.
    pub verdicts: Vec<Verdict>,
    pub parts: Vec<Part>,
    pub metrics: BTreeMap<String, f64>,
    pub lack: Option<Lack>,
}

/// One judged check's part in the item's score.
pub(crate) struct Part {
    pub score: f64,
    /// A plain check's is 1.
    pub weight: f64,
    /// `None` where it passed.
    pub complaint: Option<String>,
}

/// The judges that may mark the candidate: no model judges itself, nor another quantization of itself.
pub(crate) fn panel(exam: &Exam) -> Vec<&Model> {
    exam.judges.iter().filter(|judge| !is_same_model(judge, &exam.candidate)).collect()
}

fn is_same_model(one: &Model, other: &Model) -> bool {
    one.seat == other.seat || one.model_id.eq_ignore_ascii_case(&other.model_id)
}

pub(crate) async fn hear(exam: &Exam, item: &Item, reply: &Reply, oracle: &impl Oracle) -> Hearing {
    let (charges, panel) = (charges(item), panel(exam));
    if panel.is_empty() {
        let lack = charges.iter().any(|charge| charge.counts).then_some(Lack::NoJudge);
        return Hearing { lack, ..Hearing::default() };
    }
    let mut asked = Vec::new();
    for charge in &charges {
        let mut verdicts = Vec::new();
        for metric in charge.method.metrics() {
            for &judge in &panel {
                verdicts.push(verdict(Bench { oracle, judge }, exam, Case { item, charge, reply }, metric));
            }
        }
        asked.push(join_all(verdicts));
    }
    let heard = join_all(asked).await;
    sum_up(charges.iter().zip(heard).collect(), exam.run.judge_weight)
}

/// One answer, and what is asked about it.
#[derive(Clone, Copy)]
struct Case<'a> {
    item: &'a Item,
    charge: &'a Charge,
    reply: &'a Reply,
}

async fn verdict(bench: Bench<'_, impl Oracle>, exam: &Exam, case: Case<'_>, metric: &str) -> Verdict {
    let method = case.charge.method;
    let found = match method {
        _ if is_empty(case.reply) && !method.rates_retrieval() => {
            Ok(Finding { score: oriented(method, 0.0), rationale: Some("the reply is empty".into()) })
        }
        Method::Rubric => bench.mark(prompts::rubric(case), false).await,
        Method::GEval => bench.mark(prompts::g_eval(case, metric), true).await,
        Method::Faithfulness => rag::supported_share(&bench, case, &prompts::answer_text(case.reply)).await,
        Method::ContextRecall => {
            rag::supported_share(&bench, case, case.charge.reference.as_deref().unwrap_or_default()).await
        }
        Method::AnswerRelevancy => rag::answer_relevancy(&bench, case, exam.embedder.as_ref()).await,
        Method::ContextPrecision => rag::context_precision(&bench, case).await,
        Method::Hallucination => rag::hallucination(&bench, case).await,
    };
    let verdict = Verdict { judge: bench.judge.name.clone(), metric: metric.into(), ..Verdict::default() };
    match found {
        Ok(Finding { score, rationale }) => Verdict { score: Some(score), rationale, ..verdict },
        Err(Miss { cause, is_pending }) => Verdict { rationale: Some(cause), is_pending, ..verdict },
    }
}

/// Between a metric's own direction and that of a score. Less hallucination is better.
fn oriented(method: Method, value: f64) -> f64 {
    if method == Method::Hallucination { 1.0 - value } else { value }
}

fn sum_up(heard: Vec<(&Charge, Vec<Verdict>)>, judge_weight: Option<f64>) -> Hearing {
    let is_marked = |method| {
        let marked = |verdicts: &[Verdict]| verdicts.iter().any(|verdict| verdict.score.is_some());
        heard.iter().any(|(charge, verdicts)| charge.method == method && charge.counts && marked(verdicts))
    };
    let rubric_share = judge_weight.filter(|_| is_marked(Method::Rubric) && is_marked(Method::GEval));
    let mut hearing = Hearing::default();
    for (charge, mut verdicts) in heard {
        let method = charge.method;
        let weight = match (method, rubric_share) {
            _ if !charge.counts => 0.0,
            (Method::Rubric, Some(share)) => 2.0 * share,
            (Method::GEval, Some(share)) => 2.0 * (1.0 - share),
            _ => 1.0,
        };
        let mean = weigh(&mut verdicts, if method == Method::Hallucination { -weight } else { weight });
        if !matches!(method, Method::Rubric | Method::GEval) {
            hearing.metrics.extend(mean.map(|mean| (method.name().to_owned(), mean)));
        }
        match mean {
            Some(mean) if weight > 0.0 => {
                let score = oriented(method, mean);
                let complaint = (score < charge.threshold).then(|| complaint(method, mean, &verdicts));
                hearing.parts.push(Part { score, weight, complaint });
            }
            None if charge.counts => hearing.lack = Some(Lack::NoVerdict),
            _ => {}
        }
        hearing.verdicts.extend(verdicts);
    }
    hearing
}

/// Shares `weight` out among the verdicts, and gives the mean of each metric's mean over its judges.
fn weigh(verdicts: &mut [Verdict], weight: f64) -> Option<f64> {
    let mut judges = BTreeMap::<String, f64>::new();
    for verdict in verdicts.iter().filter(|verdict| verdict.score.is_some()) {
        *judges.entry(verdict.metric.clone()).or_default() += 1.0;
    }
    let mut mean = None;
    for verdict in verdicts {
        let Some(score) = verdict.score else { continue };
        let share = 1.0 / (judges[&verdict.metric] * judges.len() as f64);
        verdict.weight = weight * share;
        *mean.get_or_insert(0.0) += score * share;
    }
    mean
}

/// The figure, and the harshest judge's reason.
fn complaint(method: Method, mean: f64, verdicts: &[Verdict]) -> String {
    let figure = match method {
        Method::Rubric => format!("{:.1} of 5", 1.0 + 4.0 * mean),
        _ => format!("{mean:.2}"),
    };
    let reasons =
        verdicts.iter().filter_map(|one| Some((oriented(method, one.score?), one.rationale.as_ref()?)));
    let reason =
        reasons.min_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, reason)| format!(" ({reason})"));
    format!("{} {figure}{}", method.name(), reason.unwrap_or_default())
}
