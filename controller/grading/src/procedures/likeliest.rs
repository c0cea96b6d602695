//! A choice by likelihood, as lm-eval makes it.

use crate::{Exam, Oracle, scoring};
use llmfleet_common::{Ask, Item, ItemScore, Outcome, Question, Unanswered};

pub(super) async fn score(
    exam: &Exam,
    item: &Item,
    context: &str,
    continuations: &[String],
    right: usize,
    oracle: &impl Oracle,
) -> ItemScore {
    let ask = Ask::Likelihoods { context: context.into(), continuations: continuations.into() };
    let answer = oracle.ask(&exam.candidate, Question::new(ask, 0)).await;
    let likelihoods = match &answer.reply {
        Ok(reply) if reply.likelihoods.len() == continuations.len() => &reply.likelihoods,
        Ok(_) => {
            let why = Unanswered::Failed("the server gave no likelihood for an option".into());
            return scoring::unanswered(item, 0, &why);
        }
        Err(why) => return scoring::unanswered(item, 0, why),
    };
    let best = |divisor: fn(&str) -> usize| {
        let values =
            likelihoods.iter().zip(continuations).map(|(one, text)| one.logprob / divisor(text) as f64);
        // Of equals, the first.
        values.enumerate().min_by(|one, other| other.1.total_cmp(&one.1)).map(|(index, _)| index)
    };
    let (chosen, by_character) = (best(|_| 1), best(|text| text.trim_start().chars().count().max(1)));
    let mark = |choice| f64::from(u8::from(choice == Some(right)));
    let wrong = chosen.filter(|chosen| *chosen != right);
    ItemScore {
        outcome: if wrong.is_some() { Outcome::Wrong } else { Outcome::Right },
        score: Some(mark(chosen)),
        answer: Some(answer.id),
        detail: wrong.map(|chosen| format!("it finds `{}` likeliest", continuations[chosen].trim())),
        metrics: [("acc_norm".to_owned(), mark(by_character))].into(),
        ..scoring::blank(item, 0)
    }
}
