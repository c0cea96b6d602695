//! Where each public set is, and how its rows become items. All are asked zero-shot, in a chat.

use super::{Host, PublicSet};
use crate::draft::{LETTERS, REASON_THEN_CHOOSE, check, choice, dice, item, letter, lettered};
use crate::error::Fault;
use crate::node::{Fields, Node};
use crate::{Kind, parse};
use llmfleet_common::Item;
use serde_json::{Value, json};

const GITHUB: Host = Host::Plain("https://raw.githubusercontent.com");

pub(crate) const GSM8K: PublicSet = PublicSet {
    kind: Kind::Public,
    items: 1319,
    host: GITHUB,
    repo: "openai/grade-school-math",
    commit: "3101c7d5072418e28b9008a6636bde82a006892c",
    file: "grade_school_math/data/test.jsonl",
    sha256: Some("3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14"),
    unpacked_sha256: None,
    recognises: |row| row.has("question") && written(row, "answer").contains("\n#### "),
    is_scored: |_| true,
    item: gsm8k,
};

pub(crate) const HUMANEVAL: PublicSet = PublicSet {
    items: 164,
    repo: "openai/human-eval",
    commit: "6d43fb980f9fee3c892a914eda09951f772ad10d",
    file: "data/HumanEval.jsonl.gz",
    sha256: Some("b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef"),
    unpacked_sha256: Some("1d49078ba3e2b196b9344535bef34a43021f038fad9561d6ee7c53450609a6a2"),
    recognises: |row| row.has("task_id") && row.has("entry_point") && row.has("test"),
    item: humaneval,
    ..GSM8K
};

pub(crate) const MBPP: PublicSet = PublicSet {
    items: 500,
    repo: "google-research/google-research",
    commit: "f82046ba5aabbbb427dbfd38a254d26bff08b533",
    file: "mbpp/mbpp.jsonl",
    sha256: Some("ccf64ceae9c5403bf50a044cb6d505bfd2a2963ee58338ba268fd65beab92a9f"),
    recognises: |row| row.has("task_id") && row.has("test_list"),
    // The rest are for prompting and training.
    is_scored: |row| written(row, "task_id").parse().ok().is_none_or(|id: u32| (11..=510).contains(&id)),
    item: mbpp,
    ..GSM8K
};

pub(crate) const IFEVAL: PublicSet = PublicSet {
    items: 541,
    repo: "google-research/google-research",
    commit: "26d8ccdab6fec61b5c83ad6327ea8bda9e580288",
    file: "instruction_following_eval/data/input_data.jsonl",
    sha256: Some("67ffeee0fcb87c317c5b08a2de85557b4a7e96ada6178aa645b4954fe4b53d49"),
    recognises: |row| row.has("instruction_id_list"),
    item: ifeval,
    ..GSM8K
};

pub(crate) const MMLU_PRO: PublicSet = PublicSet {
    items: 12_032,
    host: Host::Hub,
    repo: "TIGER-Lab/MMLU-Pro",
    commit: "b189ec765aa7ed75c8acfea42df31fdae71f97be",
    file: "data/test-00000-of-00001.parquet",
    sha256: Some("0e24a191921c2f453518a537a8b2117bd137e7714d4ef1565e9ba06c1ecb9ad8"),
    recognises: |row| row.has("question_id") && row.has("options") && row.has("answer_index"),
    item: mmlu_pro,
    ..GSM8K
};

pub(crate) const GPQA: PublicSet = PublicSet {
    kind: Kind::Gated,
    items: 198,
    repo: "Idavidrein/gpqa",
    commit: "633f5ee89ab8ad4522a9f850766b73f62147ffdd",
    file: "gpqa_diamond.csv",
    sha256: Some("41d1213cd7a4998605a26c2798500652572007161b3a92817ba46b35befcd305"),
    recognises: |row| row.has("correct_answer") && row.has("incorrect_answer_3"),
    item: gpqa,
    ..MMLU_PRO
};

pub(crate) const KMMLU_PRO: PublicSet = PublicSet {
    items: 2822,
    repo: "LGAI-EXAONE/KMMLU-Pro",
    commit: "e1567939724a369e428e66f15472562c55a5d181",
    file: "data/kmmlu_pro.jsonl",
    sha256: None,
    recognises: |row| row.has("license_name") && row.has("solution"),
    item: kmmlu_pro,
    ..GPQA
};

fn written<'a>(row: &'a Fields, key: &str) -> &'a str {
    row.get(key).and_then(|node| node.written.as_deref()).unwrap_or_default()
}

fn gsm8k(number: usize, mut row: Fields) -> Result<Item, Fault> {
    let (question, solution) = (row.required("question")?, row.required("answer")?);
    let prompt =
        format!("{question}\n\nSolve it step by step, then end with a line of the form \"Answer: NUMBER\".");
    let answer = solution.rsplit("####").next().unwrap_or_default().trim();
    Ok(item(number.to_string(), prompt, check("number", json!({"answer": answer})), 1024))
}

fn humaneval(_: usize, mut row: Fields) -> Result<Item, Fault> {
    let (stub, entry_point) = (row.required("prompt")?, row.required("entry_point")?);
    let tests = format!("{}\n\ncheck({entry_point})\n", row.required("test")?);
    let prompt = format!(
        "Complete this Python function. Reply with the whole function in one code block.\n\n```python\n{}\n```",
        stub.trim_matches('\n')
    );
    let python = check("python", json!({"entry_point": entry_point, "stub": stub, "tests": tests}));
    Ok(item(row.required("task_id")?, prompt, python, 1024))
}

/// Its tests are in the prompt, as its authors had them, since only they give the function's name.
fn mbpp(_: usize, mut row: Fields) -> Result<Item, Fault> {
    row.alias("text", &["prompt"]);
    let (task, asserts) = (row.required("text")?, row.texts("test_list")?.join("\n"));
    let code = row.text("code")?.unwrap_or_default();
    let mut defined =
        code.lines().filter_map(|line| Some(line.strip_prefix("def ")?.split('(').next()?.trim()));
    let is_called = |name: &&str| {
        let mut words = asserts.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.any(|word| word == *name)
    };
    let entry_point = defined.rfind(is_called);
    let setup = [row.texts("test_imports")?, row.texts("test_setup_code")?].concat().join("\n");
    let tests = format!("{}\n{asserts}", setup.replace("\r\n", "\n")).trim().to_owned();
    let prompt = format!(
        "{}\n\nYour code must pass these tests:\n\n```python\n{tests}\n```\n\nReply with the code in one code block.",
        task.trim()
    );
    let mut python = check("python", json!({"tests": tests}));
    python.params.extend(entry_point.map(|name| ("entry_point".to_owned(), name.into())));
    Ok(item(row.required("task_id")?, prompt, python, 1024))
}

fn ifeval(_: usize, mut row: Fields) -> Result<Item, Fault> {
    let instructions = row.texts("instruction_id_list")?;
    let mut kwargs: Vec<Value> = row.list("kwargs").into_iter().map(Node::value).collect();
    // The hub's copy gives every instruction every key.
    kwargs
        .iter_mut()
        .filter_map(Value::as_object_mut)
        .for_each(|keys| keys.retain(|_, value| !value.is_null()));
    let ifeval = check("ifeval", json!({"instructions": instructions, "kwargs": kwargs}));
    Ok(item(row.required("key")?, row.required("prompt")?, ifeval, 1280))
}

fn multiple_choice(id: String, question: &str, options: &[String], right: usize, request: &str) -> Item {
    let prompt = format!("{}\n\n{}\n\n{request}", question.trim(), lettered(options));
    item(id, prompt, choice(right, options.len()), 2048)
}

/// The options, and which of them the field `key` names. Its numbers start at `first`.
fn options_and_right(row: &mut Fields, key: &str, first: usize) -> Result<(Vec<String>, usize), Fault> {
    let (options, right) = (row.texts("options")?, row.required(key)?);
    let index = right.trim().parse::<usize>().ok().and_then(|number| number.checked_sub(first));
    match index.filter(|index| *index < options.len() && options.len() <= LETTERS.len()) {
        Some(index) => Ok((options, index)),
        None => {
            Err(row.fault(format!("`{key}` is `{right}`, which is none of the {} options", options.len())))
        }
    }
}

fn mmlu_pro(_: usize, mut row: Fields) -> Result<Item, Fault> {
    let (mut options, by_index) = options_and_right(&mut row, "answer_index", 0)?;
    let answer = row.word("answer")?;
    let right =
        (0..options.len()).find(|&index| answer.as_deref() == Some(letter(index))).unwrap_or(by_index);
    while options.len() > right + 1 && options.pop_if(|option| option == "N/A").is_some() {}
    let (id, question) = (row.required("question_id")?, row.required("question")?);
    let mut item = multiple_choice(id, &question, &options, right, REASON_THEN_CHOOSE);
    item.tags.category = row.word("category")?;
    Ok(item)
}

/// The file has the right answer first, so each question's options are shuffled, always alike.
fn gpqa(number: usize, mut row: Fields) -> Result<Item, Fault> {
    let id = row.word("record_id")?.unwrap_or_else(|| number.to_string());
    let wrong = (1..=3).map(|number| row.required(&format!("incorrect_answer_{number}")));
    let (mut options, mut dice) = (wrong.collect::<Result<Vec<_>, _>>()?, dice(0, &id));
    dice.shuffle(&mut options);
    let right = dice.u8(..4).into();
    options.insert(right, row.required("correct_answer")?);
    let mut item = multiple_choice(id, &row.required("question")?, &options, right, REASON_THEN_CHOOSE);
    item.tags.category = row.word("high_level_domain")?.map(|domain| domain.to_lowercase());
    Ok(item)
}

/// Each question weighs the points that it had in its exam.
fn kmmlu_pro(number: usize, mut row: Fields) -> Result<Item, Fault> {
    let (options, right) = options_and_right(&mut row, "solution", 1)?;
    let request = "차근차근 생각한 뒤, 마지막 줄에 \"정답: 알파벳\" 형식으로 답을 하나만 쓰세요.";
    let mut item = multiple_choice(number.to_string(), &row.required("question")?, &options, right, request);
    item.weight = row.parsed("score", parse::weight)?;
    item.tags.category = row.word("license_name")?;
    Ok(item)
}
