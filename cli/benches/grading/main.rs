//! llmfleet's grading beside lm-eval's and EvalPlus's, on the same stored answers. Run it on a quiet machine:
//!
//! `cargo bench --bench grading -- --python VENV/bin/python --data DIR [gsm8k] [ifeval] [humaneval]`

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const PEERS: &str = include_str!("peers.py");
const GSM8K_MODELS: [&str; 4] = ["6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification"];

#[derive(Parser)]
struct Args {
    /// Of an environment with `lm_eval[ifeval]`, NLTK's `punkt_tab` and `evalplus`
    #[arg(long)]
    python: PathBuf,
    /// Holds `gsm8k/`, `ifeval/` and `humaneval/`, as docs/checks.md lists them
    #[arg(long)]
    data: PathBuf,
    #[arg(long, default_value = env!("CARGO_BIN_EXE_llmfleet"))]
    llmfleet: PathBuf,
    /// How often the answers are replayed in one run
    #[arg(long, default_value_t = 5)]
    copies: usize,
    /// The median of this many runs counts
    #[arg(long, default_value_t = 3)]
    runs: usize,
    #[arg(default_values = ["gsm8k", "ifeval", "humaneval"], value_parser = ["gsm8k", "ifeval", "humaneval"])]
    tasks: Vec<String>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone)]
struct Case {
    name: String,
    /// The data set's own row.
    doc: Value,
    /// Our suite's line, without its id.
    item: Value,
    response: Value,
}

#[derive(Deserialize)]
struct Graded {
    seconds: f64,
    verdicts: Vec<bool>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    for task in &args.tasks {
        let (cases, peer, measure, target) = match task.as_str() {
            "gsm8k" => (gsm8k(&args.data)?, "lm-eval", "CPU", 0.1),
            "ifeval" => (ifeval(&args.data)?, "lm-eval", "CPU", 0.1),
            _ => (humaneval(&args.data)?, "EvalPlus", "wall time", 0.5),
        };
        let all: Vec<Case> = cases.iter().cycle().take(cases.len() * args.copies).cloned().collect();
        let (mut ours, mut theirs, mut start_ups) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..args.runs {
            start_ups.push(args.ours(task, &all[..1])?);
            ours.push(args.ours(task, &all)?);
            theirs.push(args.theirs(task, &all)?);
        }
        let (start_up, ours, theirs) = (median(start_ups)?.seconds, median(ours)?, median(theirs)?);
        let right = |graded: &Graded| {
            graded.verdicts.iter().filter(|&&is_right| is_right).count() as f64 / all.len() as f64
        };
        ensure!((0.3..=0.7).contains(&right(&ours)), "{task}: {:.2} of the answers are right", right(&ours));
        let our_ms = 1e3 * (ours.seconds - start_up) / (all.len() - 1) as f64;
        let their_ms = 1e3 * theirs.seconds / all.len() as f64;
        println!(
            "{task}: {} answers, {:.1}% right by llmfleet and {:.1}% by {peer}",
            all.len(),
            100.0 * right(&ours),
            100.0 * right(&theirs)
        );
        println!(
            "  {measure} for each: llmfleet {our_ms:.3} ms (start-up {:.0} ms), {peer} {their_ms:.3} ms",
            1e3 * start_up
        );
        println!("  llmfleet takes {:.3} of that; the target is at most {target}", our_ms / their_ms);
        let verdicts = all.iter().zip(ours.verdicts.iter().zip(&theirs.verdicts));
        let differing: BTreeSet<_> = verdicts
            .filter(|(_, (one, other))| one != other)
            .map(|(case, (one, _))| (&case.name, one))
            .collect();
        for (name, is_right) in differing {
            println!("  {name}: right only by {}", if *is_right { "llmfleet" } else { peer });
        }
    }
    Ok(())
}

fn median(mut runs: Vec<Graded>) -> Result<Graded> {
    runs.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
    let middle = runs.len() / 2;
    runs.into_iter().nth(middle).context("--runs must be 1 or more")
}

impl Args {
    /// The whole command: reading the suite and the responses, grading, the statistics and the report.
    fn ours(&self, task: &str, cases: &[Case]) -> Result<Graded> {
        let folder = tempfile::tempdir()?;
        let item = |(id, case): (usize, &Case)| {
            let mut item = case.item.clone();
            item["id"] = id.to_string().into();
            item
        };
        let response = |(id, case): (usize, &Case)| json!({"id": id.to_string(), "response": case.response});
        write_lines(&folder.path().join("suite.jsonl"), cases.iter().enumerate().map(item))?;
        write_lines(&folder.path().join("responses.jsonl"), cases.iter().enumerate().map(response))?;
        let mut command = Command::new(std::path::absolute(&self.llmfleet)?);
        command.args("score --suite suite.jsonl --responses responses.jsonl --json --home home".split(' '));
        // Both run the code in one Python.
        command.current_dir(&folder).env("PATH", std::path::absolute(&self.python)?.with_file_name(""));
        let (started, cpu_before) = (Instant::now(), children_cpu_s());
        let output = command.output()?;
        let seconds =
            if task == "humaneval" { started.elapsed().as_secs_f64() } else { children_cpu_s() - cpu_before };
        ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        let report: Value = serde_json::from_slice(&output.stdout)?;
        let items = report["items"].as_array().context("the report has no items")?;
        Ok(Graded { seconds, verdicts: items.iter().map(|item| item["score"] == 1.0).collect() })
    }

    fn theirs(&self, task: &str, cases: &[Case]) -> Result<Graded> {
        let folder = tempfile::tempdir()?;
        let [script, input, output] =
            ["peers.py", "cases.jsonl", "out.json"].map(|name| folder.path().join(name));
        fs::write(&script, PEERS)?;
        write_lines(
            &input,
            cases.iter().map(|case| json!({"id": case.name, "doc": case.doc, "response": case.response})),
        )?;
        let mut command = Command::new(&self.python);
        command.arg(&script).arg(task).args([&input, &output]).env("HF_HUB_OFFLINE", "1");
        let ran = command.env("HF_HOME", folder.path()).env("XDG_CACHE_HOME", folder.path()).output()?;
        ensure!(ran.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&ran.stderr));
        Ok(serde_json::from_slice(&fs::read(output)?)?)
    }
}

fn children_cpu_s() -> f64 {
    // SAFETY: zeroes are valid for all its fields, and the call only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

fn write_lines(path: &Path, rows: impl Iterator<Item = Value>) -> Result<()> {
    Ok(fs::write(path, rows.map(|row| format!("{row}\n")).collect::<String>())?)
}

fn read_lines(data: &Path, name: &str) -> Result<Vec<Value>> {
    let text = fs::read_to_string(data.join(name))
        .with_context(|| format!("cannot read {name} in {}", data.display()))?;
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// The four solutions to each problem that GSM8K's authors published.
fn gsm8k(data: &Path) -> Result<Vec<Case>> {
    let (problems, solutions) = (
        read_lines(data, "gsm8k/test-first300.jsonl")?,
        read_lines(data, "gsm8k/model-solutions-first300.jsonl")?,
    );
    let cases = problems.iter().zip(&solutions).enumerate().flat_map(|(number, (doc, solutions))| {
        GSM8K_MODELS.map(|model| Case {
            name: format!("{number} {model}"),
            doc: doc.clone(),
            item: json!({"prompt": doc["question"], "check": "number", "answer": doc["answer"]}),
            response: solutions[model]["solution"].clone(),
        })
    });
    Ok(cases.collect())
}

/// GPT-4's responses are too often right, so every third prompt gets the next one's.
fn ifeval(data: &Path) -> Result<Vec<Case>> {
    let (docs, responses) =
        (read_lines(data, "ifeval/input_data.jsonl")?, read_lines(data, "ifeval/gpt4-responses.jsonl")?);
    let docs: HashMap<_, _> = docs.iter().map(|doc| (&doc["prompt"], doc)).collect();
    let cases = responses.iter().enumerate().filter_map(|(number, own)| {
        let doc = *docs.get(&own["prompt"])?;
        let is_swapped = number % 3 == 0;
        Some(Case {
            name: format!("{}{}", doc["key"], if is_swapped { " swapped" } else { "" }),
            doc: doc.clone(),
            item: json!({"prompt": doc["prompt"], "check": "ifeval", "instructions": doc["instruction_id_list"], "kwargs": doc["kwargs"]}),
            response: responses.get(number + usize::from(is_swapped))?["response"].clone(),
        })
    });
    Ok(cases.collect())
}

/// Each problem's canonical solution, and a body that returns nothing.
fn humaneval(data: &Path) -> Result<Vec<Case>> {
    let cases = read_lines(data, "humaneval/HumanEval.jsonl")?.into_iter().flat_map(|doc| {
        [doc["canonical_solution"].clone(), json!("    return None\n")].map(|response| Case {
            name: doc["task_id"].as_str().unwrap_or_default().into(),
            doc: doc.clone(),
            item: json!({"prompt": doc["prompt"], "check": "python", "stub": doc["prompt"], "entry_point": doc["entry_point"], "tests": doc["test"]}),
            response,
        })
    });
    Ok(cases.collect())
}
