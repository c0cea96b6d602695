//! Pairwise comparison, in both orders. The two candidates of a duel form the very same questions, so each is
//! asked once.

use super::bench::Bench;
use super::method::{Charge, Method};
use super::{is_same_model, panel, prompts, reading};
use crate::scoring::is_empty;
use crate::{Exam, Model, Oracle, asking};
use futures::future::{join, join_all};
use llmfleet_common::{Digest, Duel, Item, Reply};

/// With more rivals than this, an item has only two for each candidate.
const MOST_FOR_ALL_PAIRS: usize = 3;

/// `own` is the candidate's first answer to the item.
pub(crate) async fn duels(exam: &Exam, item: &Item, own: &Reply, oracle: &impl Oracle) -> Vec<Duel> {
    let mut duels = Vec::new();
    for rival in opponents(exam, item) {
        duels.push(against(exam, item, own, rival, oracle));
    }
    join_all(duels).await.concat()
}

/// The candidate's neighbours on a ring that each item shuffles anew. A ring is connected, over many items all
/// pairs meet, and a new variant parts only one pair of each.
fn opponents<'a>(exam: &'a Exam, item: &Item) -> Vec<&'a Model> {
    let mut ring: Vec<&Model> = exam.rivals.iter().collect();
    if ring.len() <= MOST_FOR_ALL_PAIRS {
        return ring;
    }
    let place = |model: &Model| Digest::of(&(&item.id, &model.name));
    ring.sort_by_cached_key(|rival| place(rival));
    let own = place(&exam.candidate);
    let next = ring.partition_point(|rival| place(rival) < own);
    vec![ring[(next + ring.len() - 1) % ring.len()], ring[next % ring.len()]]
}

/// A rival that has no answer yet holds the duel in its own result, once it has one.
async fn against(exam: &Exam, item: &Item, own: &Reply, rival: &Model, oracle: &impl Oracle) -> Vec<Duel> {
    let mut judges = panel(exam);
    judges.retain(|judge| !is_same_model(judge, rival));
    if judges.is_empty() {
        return Vec::new();
    }
    let Ok(other) = oracle.ask(rival, asking::question(&exam.run, item, 0)).await.reply else {
        return Vec::new();
    };
    let mut duels = Vec::new();
    for judge in judges {
        let (candidate, rival) = (exam.candidate.name.clone(), rival.name.clone());
        let duel = Duel { candidate, rival, judge: judge.name.clone(), ..Duel::default() };
        duels.push(decide(Bench { oracle, judge }, item, own, &other, duel));
    }
    join_all(duels).await
}

async fn decide(bench: Bench<'_, impl Oracle>, item: &Item, own: &Reply, other: &Reply, duel: Duel) -> Duel {
    let is_same = prompts::answer_text(own).trim() == prompts::answer_text(other).trim();
    if is_same || is_empty(own) || is_empty(other) {
        return Duel { share: Some(if is_same { 0.5 } else { f64::from(is_empty(other)) }), ..duel };
    }
    let rubric = item.checks.iter().find(|check| check.kind == Method::Rubric.name());
    let charge = Charge::new(Method::Rubric, item, rubric);
    let read = |reply: &Reply| reading::winner(&reply.text);
    let ahead = bench.read(prompts::duel(item, &charge, own, other), None, read);
    let behind = bench.read(prompts::duel(item, &charge, other, own), None, read);
    match join(ahead, behind).await {
        (Ok(ahead), Ok(behind)) => {
            let has_flipped = ahead != 1.0 - behind;
            Duel { share: Some(if has_flipped { 0.5 } else { ahead }), has_flipped, ..duel }
        }
        (ahead, behind) => Duel {
            is_pending: [ahead, behind].iter().any(|one| one.as_ref().is_err_and(|miss| miss.is_pending)),
            ..duel
        },
    }
}
