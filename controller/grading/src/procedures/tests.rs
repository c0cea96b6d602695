use crate::{Exam, Model, Oracle, grade};
use futures::executor::block_on;
use futures::future::{join_all, poll_fn};
use llmfleet_checks::Checker;
use llmfleet_common::*;
use serde_json::json;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::task::Poll;

/// Answers each question once, after letting others run.
struct Scripted<Script> {
    script: Script,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    asked: Vec<Question>,
    answers: HashMap<Digest, Option<Answer>>,
}

impl<Script: Fn(&Ask) -> Result<Reply, Unanswered> + Sync> Oracle for Scripted<Script> {
    async fn ask(&self, _: &Model, question: Question) -> Answer {
        let key = question.key();
        if !self.log.lock().unwrap().answers.contains_key(&key) {
            {
                let mut log = self.log.lock().unwrap();
                log.asked.push(question.clone());
                log.answers.insert(key, None);
            }
            let_others_run().await;
            let (id, at, reply) = (SampleId::generate(), Default::default(), (self.script)(&question.ask));
            let answer = Answer { id, question: key, machine: Some(key.into()), at, reply, cost_usd: None };
            self.log.lock().unwrap().answers.insert(key, Some(answer));
        }
        loop {
            if let Some(answer) = self.log.lock().unwrap().answers[&key].clone() {
                return answer;
            }
            let_others_run().await;
        }
    }
}

async fn let_others_run() {
    let mut has_waited = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

fn sit(
    items: Vec<Item>,
    context: Option<u32>,
    script: impl Fn(&Ask) -> Result<Reply, Unanswered> + Sync,
) -> (Vec<ItemScore>, Log) {
    let exam = Exam {
        run: SuiteRun::default(),
        suite: Arc::new(Suite { items, ..Suite::default() }),
        candidate: Model { seat: 0, name: "m".into(), model_id: "m".into(), context },
        rivals: Vec::new(),
        judges: Vec::new(),
        embedder: None,
    };
    let (oracle, checker) = (Scripted { script, log: Mutex::default() }, Checker::new(&Home::new("/unused")));
    let scores =
        block_on(join_all(exam.suite.items.iter().map(|item| grade(&exam, item, &oracle, &checker))));
    (scores.concat(), oracle.log.into_inner().unwrap())
}

fn item(id: &str, prompt: &str, answer: &str, procedure: Procedure) -> Item {
    let check = serde_json::from_value(json!({"kind": "contains", "params": {"answer": answer}})).unwrap();
    let messages = vec![Message::new(Role::User, prompt)];
    Item {
        id: id.into(),
        messages,
        checks: vec![check],
        max_tokens: Some(48),
        procedure: Some(procedure),
        ..Item::default()
    }
}

fn chat_of(ask: &Ask) -> &Chat {
    let Ask::Chat { chat, .. } = ask else { panic!("{ask:?}") };
    chat
}

fn needles() -> Vec<Item> {
    let needle = |fill_percent| {
        let fact = "The code is 481516.".into();
        let needle = Needle {
            fact,
            seed: u64::from(fill_percent),
            fill_percent,
            depth_percent: 25,
            ..Needle::default()
        };
        item(&fill_percent.to_string(), "What is the code?", "481516", Procedure::Needle(needle))
    };
    [25, 50, 75, 95].map(needle).into()
}

/// A tokenizer with a token for each word and a template of 30, which reads at most `most` tokens.
fn reader(most: u64) -> impl Fn(&Ask) -> Result<Reply, Unanswered> {
    move |ask| {
        let tokens = 30 + chat_of(ask).messages[0].content.split_whitespace().count() as u64;
        let usage =
            Usage { prompt_tokens: Some(tokens.min(most)), output_tokens: Some(6), ..Usage::default() };
        Ok(Reply {
            text: "481516".into(),
            usage,
            ttft_ms: Some(2000.0),
            total_ms: Some(2100.0),
            ..Reply::default()
        })
    }
}

#[test]
fn needles_fill_their_share_of_any_context_and_are_timed_in_one_load() {
    for context in [2048, 8192, 131_072] {
        let (scores, log) = sit(needles(), Some(context), reader(u64::MAX));
        assert_eq!(Vec::from_iter(log.asked.iter().map(|one| one.timed_in)), [Some(context); 2 + 4]);
        for (score, question) in scores.iter().zip(&log.asked[2..]) {
            let figure = |name: &str| score.metrics[&format!("{name}@{}%", score.id)];
            let (read, chat) = (figure("prompt_tokens"), chat_of(&question.ask));
            assert!(
                (100.0 * read / f64::from(context) - score.id.parse::<f64>().unwrap()).abs() < 2.0,
                "{read}"
            );
            assert!(read + f64::from(chat.max_tokens) < f64::from(context) && chat.max_tokens == 48);
            assert_eq!(
                (score.outcome, figure("pp_tps"), figure("tg_tps")),
                (Outcome::Right, read / 2.0, 50.0)
            );
            let text = &chat.messages[0].content;
            assert!((text.find("481516").unwrap() as f64 / text.len() as f64 - 0.25).abs() < 0.04);
        }
    }
}

#[test]
fn a_disturbed_answer_and_one_of_several_machines_keep_their_score_and_have_no_times() {
    let untimed = |ask: &Ask| Ok(Reply { ttft_ms: None, total_ms: None, ..reader(u64::MAX)(ask)? });
    let disturbed = sit(needles(), Some(2048), untimed).0.remove(0);
    let mut shared = sit(needles(), Some(2048), reader(u64::MAX)).0.remove(0);
    crate::forget_times(&mut shared);
    for (score, share) in [(disturbed, 1.0), (shared, 0.0)] {
        assert_eq!(Vec::from_iter(score.metrics.keys()), ["disturbed@25%", "prompt_tokens@25%"]);
        assert_eq!((score.score, score.metrics["disturbed@25%"]), (Some(1.0), share));
    }
}

#[test]
fn a_cut_prompt_and_an_unknown_context_give_no_score() {
    let (scores, _) = sit(needles(), Some(16_384), reader(8192));
    assert_eq!(
        scores.iter().map(|score| score.score).collect::<Vec<_>>(),
        [Some(1.0), Some(1.0), None, None]
    );
    let (scores, log) = sit(needles(), None, reader(u64::MAX));
    assert!(log.asked.is_empty() && scores[0].detail.as_ref().unwrap().contains("needles=32768"));
}

#[test]
fn each_lesson_sees_the_last_note_and_is_asked_once() {
    let lessons = ["one {memory}", "two {memory}"].map(String::from).into();
    let memory = Procedure::Memory { notes: vec![Note { title: "Note: ".into(), lessons }] };
    let items =
        vec![item("a", "a {memory}", "empty", memory.clone()), item("b", "b {memory}", "lost", memory)];
    let echo = |ask: &Ask| Ok(Reply { text: chat_of(ask).messages[0].content.clone(), ..Reply::default() });
    let (scores, log) = sit(items.clone(), None, echo);
    assert_eq!(log.asked.len(), 4);
    assert!(
        log.asked.iter().any(|asked| chat_of(&asked.ask).messages[0].content == "a Note: two one (empty)")
    );
    assert_eq!([scores[0].outcome, scores[1].outcome], [Outcome::Right, Outcome::Wrong]);

    let (scores, log) = sit(items, None, |_| Err(Unanswered::Failed("it crashed".into())));
    assert_eq!((log.asked.len(), scores[1].outcome, scores[1].score), (1, Outcome::Failed, None));
}

#[test]
fn the_likeliest_option_wins_and_acc_norm_divides_by_length() {
    let continuations = [" no", " certainly"].map(String::from).into();
    let procedure = Procedure::Likeliest { context: "Sure?".into(), continuations, right: 1 };
    let likelihoods = [-4.0, -9.0].map(|logprob| Likelihood { logprob, tokens: 1, is_greedy: false });
    let script = |_: &Ask| Ok(Reply { likelihoods: likelihoods.into(), ..Reply::default() });
    let (scores, _) = sit(vec![item("a", "Sure?", "-", procedure)], None, script);
    assert_eq!(
        (scores[0].outcome, scores[0].score, scores[0].metrics["acc_norm"]),
        (Outcome::Wrong, Some(0.0), 1.0)
    );
}
