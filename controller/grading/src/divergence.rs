//! Greedy answers beside each other: the candidate's two, and its first with each rival's.

use crate::scoring::{blank, unanswered};
use crate::{Exam, Model, Oracle, asking};
use futures::future::{join, join_all};
use llmfleet_common::{
    Answer, Ask, Chat, Comparison, Item, ItemScore, Likeness, Outcome, Question, Reply, Unanswered, cosine,
};

/// The second answer shows how far a model is from itself.
pub(crate) const ASKINGS: u32 = 2;
/// Pairs grow with the square of a fleet, so a larger one is compared with its first few by name.
const MOST_RIVALS: usize = 15;

/// One entry for each asking, with no score. The first holds the comparisons.
pub(crate) async fn compare(exam: &Exam, item: &Item, oracle: &impl Oracle) -> Vec<ItemScore> {
    let mut rivals: Vec<&Model> = exam.rivals.iter().collect();
    rivals.sort_by_key(|rival| &rival.name);
    rivals.truncate(MOST_RIVALS);
    let mut asked = vec![(&exam.candidate, 0), (&exam.candidate, 1)];
    asked.extend(rivals.into_iter().map(|rival| (rival, 0)));
    let mut answers = Vec::new();
    for &(model, repeat) in &asked {
        // Logprobs tell where each token ends.
        let chat =
            Chat { top_logprobs: Some(0), ..asking::chat(&exam.run, item, item.messages.clone(), repeat) };
        answers.push(oracle.ask(model, Question::chat(chat, repeat)));
    }
    let answers = join_all(answers).await;
    let entry = |(repeat, answer): (u32, &Answer)| match &answer.reply {
        Ok(_) => ItemScore { answer: Some(answer.id), outcome: Outcome::Right, ..blank(item, repeat) },
        Err(why) => unanswered(item, repeat, why),
    };
    let mut entries: Vec<ItemScore> = (0..ASKINGS).zip(&answers).map(entry).collect();
    let Ok(own) = &answers[0].reply else { return entries };

    // A rival that has no answer yet holds the pair in its own result, once it has one.
    let mut others = Vec::new();
    for ((model, _), answer) in asked.iter().zip(&answers).skip(1) {
        if let Ok(other) = &answer.reply {
            others.push(async move { (model, answer.id, other, embed(exam, other, oracle).await) });
        }
    }
    let (own_vector, others) = join(embed(exam, own, oracle), join_all(others)).await;
    let failure = own_vector.as_ref().err().or(others.iter().find_map(|(.., vector)| vector.as_ref().err()));
    if let Some(why) = failure {
        let detail = Some(format!("the embedder gave none: {why}"));
        entries[0] = ItemScore { answer: entries[0].answer, detail, ..unanswered(item, 0, why) };
    }
    for (model, answer, other, vector) in others {
        let cos_sim = own_vector.as_ref().ok().zip(vector.ok()).and_then(|(one, other)| cosine(one, &other));
        entries[0].comparisons.push(Comparison {
            candidate: exam.candidate.name.clone(),
            rival: model.name.clone(),
            answer,
            likeness: Likeness { cos_sim, ..Likeness::of(own, other) },
        });
    }
    entries
}

/// Empty without an embedder or a text. Each text is a question of its own, so that all pairs share it.
async fn embed(exam: &Exam, reply: &Reply, oracle: &impl Oracle) -> Result<Vec<f32>, Unanswered> {
    let text = Likeness::compared_text(reply);
    let Some(embedder) = exam.embedder.as_ref().filter(|_| !text.is_empty()) else { return Ok(Vec::new()) };
    let question = Question::new(Ask::Embeddings { texts: vec![text.into()] }, 0);
    Ok(oracle.ask(embedder, question).await.reply?.embeddings.pop().unwrap_or_default())
}
