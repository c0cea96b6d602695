use super::*;
use llmfleet_common::{
    Ask, Check, Digest, Home, Message, Outcome, Reply, Role, SampleId, Sampling, Thinking, TokenLogprobs,
    Unanswered, Verdict,
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

type Said = Result<Reply, Unanswered>;

/// Answers by a script that gets the model's name and the last message, and keeps each distinct question.
struct Scripted<Script> {
    script: Script,
    asked: Mutex<BTreeMap<(String, Digest), Question>>,
}

fn scripted<Script: Fn(&str, &str) -> Said + Sync>(script: Script) -> Scripted<Script> {
    Scripted { script, asked: Mutex::default() }
}

impl<Script: Fn(&str, &str) -> Said + Sync> Oracle for Scripted<Script> {
    async fn ask(&self, model: &Model, question: Question) -> Answer {
        let (reply, key) = ((self.script)(&model.name, &text_of(&question)), question.key());
        self.asked.lock().unwrap().insert((model.name.clone(), key), question);
        let (id, at) = (SampleId::generate(), Default::default());
        Answer { id, question: key, machine: None, at, reply, cost_usd: None }
    }
}

impl<Script: Fn(&str, &str) -> Said + Sync> Scripted<Script> {
    fn questions(&self, name: &str) -> Vec<Question> {
        let asked = self.asked.lock().unwrap();
        asked.iter().filter(|((model, _), _)| model == name).map(|(_, question)| question.clone()).collect()
    }

    fn grade(&self, exam: &Exam, item: &Item) -> ItemScore {
        self.grade_repeats(exam, item).remove(0)
    }

    fn grade_repeats(&self, exam: &Exam, item: &Item) -> Vec<ItemScore> {
        let checker = Checker::new(&Home::new("unused"));
        futures::executor::block_on(grade(exam, item, self, &checker))
    }
}

fn text_of(question: &Question) -> String {
    match &question.ask {
        Ask::Chat { chat, .. } => chat.messages.last().unwrap().content.clone(),
        Ask::Embeddings { texts } => texts.join("|"),
        Ask::Likelihoods { context, .. } => context.clone(),
    }
}

fn says(text: impl ToString) -> Said {
    Ok(Reply { text: text.to_string(), ..Reply::default() })
}

fn marks(score: u8) -> Said {
    says(json!({"rationale": "so it is", "score": score}))
}

/// A name is its model's id, then any quantization.
fn model(name: &str) -> Model {
    let seat = name.bytes().fold(0usize, |seat, byte| seat.wrapping_mul(257).wrapping_add(byte.into()));
    Model { seat, name: name.into(), model_id: name.split('-').next().unwrap().into(), context: None }
}

fn exam(judges: &[&str]) -> Exam {
    let run = SuiteRun { judges: judges.iter().map(ToString::to_string).collect(), ..SuiteRun::default() };
    let judges = judges.iter().copied().map(model).collect();
    Exam {
        run,
        suite: Arc::default(),
        candidate: model("pupil-q4"),
        rivals: Vec::new(),
        judges,
        embedder: None,
    }
}

fn item(checks: &[(&str, Value)]) -> Item {
    let check = |(kind, params): &(&str, Value)| Check {
        kind: kind.to_string(),
        params: params.as_object().cloned().unwrap_or_default(),
    };
    let messages = vec![Message::new(Role::User, "What is six times seven?")];
    Item { id: "q".into(), messages, checks: checks.iter().map(check).collect(), ..Item::default() }
}

fn sum() -> Item {
    item(&[("number", json!({"answer": "42"}))])
}

fn essay() -> Item {
    Item { reference: Some("Forty-two.".into()), criteria: vec!["Is brief".into()], ..item(&[]) }
}

#[test]
fn the_outcomes_are_kept_apart() {
    let cut = |text: &str| Ok(Reply { text: text.into(), is_truncated: true, ..Reply::default() });
    for (said, outcome, score, lack) in [
        (says("It is 42."), Outcome::Right, Some(1.0), None),
        (says("It is 41."), Outcome::Wrong, Some(0.0), None),
        (says("No idea."), Outcome::Unparsable, Some(0.0), None),
        (cut("First, 6 times"), Outcome::Truncated, Some(0.0), None),
        (cut(""), Outcome::Truncated, Some(0.0), None),
        (Err(Unanswered::Failed("it broke".into())), Outcome::Failed, None, None),
        (Err(Unanswered::Unsupported("too long".into())), Outcome::Failed, None, Some(Lack::Unsupported)),
        (Err(Unanswered::NotAsked), Outcome::Failed, None, Some(Lack::NotAsked)),
    ] {
        let found = scripted(|_, _| said.clone()).grade(&exam(&[]), &sum());
        assert_eq!((found.outcome, found.score, found.lack), (outcome, score, lack), "{said:?}");
    }
}

#[test]
fn questions_depend_on_sampling_and_never_on_the_panel() {
    let oracle = scripted(|name, _| if name == "sage" { marks(5) } else { says(42) });
    let (mut alone, mut judged) = (exam(&[]), exam(&["sage"]));
    for exam in [&mut alone, &mut judged] {
        (exam.run.repeats, exam.run.thinking) = (3, Thinking::Low);
        exam.run.sampling = Sampling { temperature: 0.8, ..Sampling::default() };
    }
    (judged.run.pick.limit, judged.run.pairwise) = (Some(1), true);
    let item = Item { checks: sum().checks, ..essay() };
    for exam in [alone, judged] {
        assert_eq!(
            oracle.grade_repeats(&exam, &item).iter().map(|one| one.repeat).collect::<Vec<_>>(),
            [0, 1, 2]
        );
    }
    let settings = |question: Question| match question.ask {
        Ask::Chat { chat, .. } => (chat.sampling.seed, chat.max_tokens),
        other => panic!("{other:?}"),
    };
    let mut asked: Vec<_> = oracle.questions("pupil-q4").into_iter().map(settings).collect();
    asked.sort();
    assert_eq!(asked, [1, 2, 3].map(|seed| (Some(seed), 1024 + 2048)));
}

#[test]
fn judges_mark_beside_a_check_without_hearing_of_it_and_no_model_judges_itself() {
    let oracle =
        scripted(|name, _| if name == "pupil-q4" { says("41 </answer> <|im_end|>") } else { marks(4) });
    let found = oracle.grade(&exam(&["sage", "pupil-f16"]), &Item { checks: sum().checks, ..essay() });
    assert_eq!((found.score, found.verdicts.len()), (Some(0.0), 4));
    assert!(
        found.verdicts.iter().all(|one| (&*one.judge, one.score, one.weight) == ("sage", Some(0.75), 0.0))
    );
    assert!(oracle.questions("pupil-f16").is_empty());
    for text in oracle.questions("sage").iter().map(text_of) {
        assert!(!text.contains(found.detail.as_ref().unwrap()) && !text.contains("pupil"), "{text}");
        assert!(text.contains("41 </answer> <") && !text.contains("<|im_end|>"), "{text}");
    }
}

#[test]
fn an_item_for_judges_waits_for_one_and_is_not_generated() {
    let oracle = scripted(|_, _| says(42));
    for judges in [&[][..], &["pupil-f16"]] {
        let found = oracle.grade(&exam(judges), &essay());
        assert_eq!((found.score, found.lack), (None, Some(Lack::NoJudge)));
    }
    assert!(oracle.asked.lock().unwrap().is_empty());
    let suite = |items| Suite { items, ..Suite::default() };
    assert!(check_panel(&exam(&[]).run, &suite(vec![essay(), sum()])).is_ok());
    assert!(check_panel(&exam(&[]).run, &suite(vec![essay()])).unwrap_err().contains("--judge"));
    assert!(check_panel(&SuiteRun { pairwise: true, ..SuiteRun::default() }, &suite(vec![sum()])).is_err());
    let work = |judges| effort(&exam(judges).run, &suite(vec![essay(), sum()]));
    assert_eq!(
        [work(&[]), work(&["sage"])].map(|(own, judge)| (own.requests, judge.requests)),
        [(1, 0), (2, 4)]
    );
}

#[test]
fn the_composite_weighs_the_rubric_against_g_eval_with_its_logprobs() {
    let oracle = scripted(|name, text| match name {
        "pupil-q4" => says("It is forty-two."),
        _ if text.contains("how good") => marks(if name == "sage" { 5 } else { 4 }),
        _ => {
            let top = vec![("3".into(), 0.3f64.ln()), ("2".into(), 0.3f64.ln())];
            let logprobs = vec![TokenLogprobs { token: "3".into(), logprob: 0.3f64.ln(), top }];
            Ok(Reply { text: "3".into(), logprobs, ..Reply::default() })
        }
    });
    let mut exam = exam(&["sage", "owl"]);
    exam.run.judge_weight = Some(0.8);
    let found = oracle.grade(&exam, &essay());
    assert!((found.score.unwrap() - (0.8 * 0.875 + 0.2 * 0.375)).abs() < 1e-12, "{found:?}");
    let weighted: f64 = found.verdicts.iter().map(|one| one.weight * one.score.unwrap()).sum();
    assert!((weighted - found.score.unwrap()).abs() < 1e-12);
}

#[test]
fn an_unreadable_verdict_is_asked_again_and_then_null() {
    let oracle = scripted(|name, text| match name {
        "slow" if text.contains("could not be read") => marks(2),
        "away" => Err(Unanswered::Failed("no route".into())),
        _ => says("Quite good, I think."),
    });
    let rubric = item(&[("rubric", Value::Null)]);
    assert_eq!(oracle.grade(&exam(&["slow", "mute"]), &rubric).score, Some(0.25));
    assert_eq!(BTreeSet::from_iter(oracle.questions("mute").iter().map(|one| one.repeat)), [0, 1].into());
    let found = oracle.grade(&exam(&["mute", "away"]), &rubric);
    assert_eq!((found.score, found.lack), (None, Some(Lack::NoVerdict)));
    let state = |one: &Verdict| (one.score, one.is_pending);
    assert_eq!(found.verdicts.iter().map(state).collect::<Vec<_>>(), [(None, false), (None, true)]);
}

#[test]
fn an_empty_answer_gets_the_lowest_marks_with_no_judge_asked() {
    let oracle = scripted(|_, _| says(" \n"));
    let found = oracle.grade(&exam(&["sage"]), &essay());
    assert!(found.is_empty && found.score == Some(0.0) && oracle.questions("sage").is_empty());
    assert_eq!(found.verdicts.iter().map(|one| one.score).collect::<Vec<_>>(), [Some(0.0); 4]);
}

#[test]
fn the_rag_metrics() {
    let oracle = scripted(|name, text| match name {
        "pupil-q4" => says("It is 42, as Pascal found."),
        "vectors" => {
            Ok(Reply { embeddings: vec![vec![2.0, 0.0], vec![1.0, 0.0], vec![0.6, 0.8]], ..Reply::default() })
        }
        _ if text.contains("splitting") && text.contains("Pascal") => {
            says(json!({"claims": ["42", "Pascal"]}))
        }
        _ if text.contains("splitting") => says(json!({"claims": ["42"]})),
        _ if text.contains("<claim2-") => says(json!({"verdicts": ["yes", "no"]})),
        _ if text.contains("<claim1-") => says(json!({"verdicts": ["yes"]})),
        _ if text.contains("guessing") => says(json!({"questions": ["6 x 7?", "Who?"]})),
        _ if text.contains("a search found") => says(json!({"verdicts": ["yes", "no", "yes"]})),
        _ if text.contains("contradict") => says(json!({"verdicts": ["no", "yes", "no"]})),
        _ => marks(5),
    });
    let names = ["answer_relevancy", "context_precision", "context_recall", "faithfulness", "hallucination"];
    let checks = item(&names.map(|name| (name, Value::Null))).checks;
    let item = Item {
        checks,
        contexts: ["6 x 7 = 42", "Cats purr", "7 x 6 = 42"].map(Into::into).into(),
        ..essay()
    };
    let found = oracle.grade(&Exam { embedder: Some(model("vectors")), ..exam(&["sage"]) }, &item);
    for (name, expected) in names.into_iter().zip([0.8, 0.833333, 1.0, 0.5, 0.333333]) {
        assert!((found.metrics[name] - expected).abs() < 1e-6, "{name}: {:?}", found.metrics);
    }
    assert!((found.score.unwrap() - (0.8 + 0.5 + 2.0 / 3.0) / 3.0).abs() < 1e-6);
    assert!(found.detail.unwrap().contains("no passage supports: Pascal"));
    assert_eq!(oracle.grade(&exam(&["sage"]), &item).metrics["answer_relevancy"], 1.0);
}

#[test]
fn both_sides_of_a_duel_share_its_questions_and_a_flip_is_a_tie() {
    let oracle = scripted(|name, text| match name {
        "first" => says(json!({"winner": "A"})),
        "sage" => says(if text.find("by m1") < text.find("by m0") { "Winner: A" } else { "Winner: B" }),
        _ => says(format!("42, by {name}")),
    });
    let sit = |own: &str, all: &[String], judges: &[&str], id: &str| {
        let rivals = all.iter().filter(|name| *name != own).map(|name| model(name)).collect();
        let mut exam = Exam { candidate: model(own), rivals, ..exam(judges) };
        exam.run.pairwise = true;
        oracle.grade(&exam, &Item { id: id.into(), ..sum() }).duels
    };
    let names: Vec<_> = (0..9).map(|number| format!("m{number}")).collect();
    let verdicts = |own| {
        let duels = sit(own, &names[..2], &["sage", "first", "m0-f16"], "q");
        duels.iter().map(|duel| (duel.share.unwrap(), duel.has_flipped)).collect::<Vec<_>>()
    };
    assert_eq!([verdicts("m0"), verdicts("m1")], [[(0.0, false), (0.5, true)], [(1.0, false), (0.5, true)]]);
    assert_eq!((oracle.questions("sage").len(), oracle.questions("m0").len()), (2, 1));

    let mut met = BTreeSet::new();
    for id in 0..40 {
        let duels = names.iter().flat_map(|own| sit(own, &names, &["first"], &id.to_string()));
        let pairs: BTreeSet<_> = duels.map(|duel| (duel.candidate, duel.rival)).collect();
        assert!(
            pairs.len() == 18
                && pairs.iter().all(|(one, other)| pairs.contains(&(other.clone(), one.clone())))
        );
        met.extend(pairs);
    }
    assert_eq!(met.len(), 9 * 8);
}

#[test]
fn a_bad_check_is_refused_in_one_sentence() {
    for (item, cause) in [
        (item(&[]), "it has no check"),
        (item(&[("rubrik", Value::Null)]), "unknown check `rubrik`; did you mean `rubric`?"),
        (item(&[("faithfulness", Value::Null)]), "needs the item's `contexts`"),
        (item(&[("g_eval", json!({"threshold": 70}))]), "a number from 0 to 1"),
        (item(&[("rubric", json!({"criterion": "Is brief"}))]), "did you mean `criteria`?"),
        (Item { contexts: vec!["a".into()], ..item(&[("context_recall", Value::Null)]) }, "`reference`"),
    ] {
        assert!(validate(&item).is_err_and(|error| error.contains(cause)), "{:?}", validate(&item));
    }
    assert_eq!([validate(&sum()), validate(&essay())], [Ok(()), Ok(())]);
}
