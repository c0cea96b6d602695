//! The model writes its notes, and then answers with them.

use crate::{Exam, Oracle, asking};
use futures::future::try_join_all;
use llmfleet_common::{Answer, Item, Message, Note, Question, Role};

/// The answer to the item, or to the first lesson that got no reply.
pub(super) async fn answer(
    exam: &Exam,
    item: &Item,
    notes: &[Note],
    repeat: u32,
    oracle: &impl Oracle,
) -> Answer {
    let ask = |messages| {
        oracle.ask(&exam.candidate, Question::chat(asking::chat(&exam.run, item, messages, repeat), repeat))
    };
    let mut writing = Vec::new();
    for note in notes {
        writing.push(async move {
            let mut text = "(empty)".to_owned();
            for lesson in &note.lessons {
                let answer = ask(vec![Message::new(Role::User, lesson.replace(Note::PLACE, &text))]).await;
                let Ok(reply) = &answer.reply else { return Err(Box::new(answer)) };
                text = reply.text.trim().into();
            }
            Ok(format!("{}{text}", note.title))
        });
    }
    let memory = match try_join_all(writing).await {
        Ok(notes) => notes.join("\n"),
        Err(unanswered) => return *unanswered,
    };
    let mut messages = item.messages.clone();
    messages.iter_mut().for_each(|message| message.content = message.content.replace(Note::PLACE, &memory));
    ask(messages).await
}
