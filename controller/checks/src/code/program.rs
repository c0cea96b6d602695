//! A user's own checker.

use crate::Mark;
use crate::params::Params;
use crate::text::quote;
use llmfleet_common::{FileContext, Item, Reply};
use llmfleet_process::Scratch;
use llmfleet_sandbox::{Ending, Limits, Policy, Python};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

#[derive(Clone, Serialize)]
pub(super) struct Program {
    source: String,
    /// The words of its `#!` line. Empty for Python.
    interpreter: Vec<String>,
    #[serde(skip)]
    answer: Option<Value>,
    #[serde(skip)]
    data: Option<Value>,
}

#[derive(Deserialize)]
struct Verdict {
    score: Value,
    detail: Option<String>,
    #[serde(default)]
    metrics: BTreeMap<String, f64>,
}

impl Program {
    pub(super) fn read(params: &Params) -> Result<Self, String> {
        let source = params.need("source", Params::text)?;
        let line = source
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("#!"))
            .filter(|line| !line.contains("python"));
        let interpreter = line.iter().flat_map(|line| line.split_whitespace()).map(String::from).collect();
        Ok(Self {
            source,
            interpreter,
            answer: params.raw("answer").cloned(),
            data: params.raw("data").cloned(),
        })
    }

    pub(super) async fn mark(
        &self,
        python: &Python,
        limits: Limits,
        response: String,
        item: &Item,
        reply: &Reply,
    ) -> Result<Mark, String> {
        let folder = Scratch::new().map_err(|error| error.to_string())?;
        let checker = folder.path().join("checker");
        std::fs::write(&checker, &self.source)
            .on_file("write", &checker)
            .map_err(|error| error.to_string())?;
        let (program, options) = match self.interpreter.split_first() {
            Some((program, options)) => (Path::new(program), options),
            None => (python.program.as_path(), &[][..]),
        };
        let args: Vec<OsString> = options.iter().map(Into::into).chain([checker.into()]).collect();
        let policy = Policy {
            readable: python.folders.iter().cloned().chain([folder.path().into()]).collect(),
            limits,
            ..Policy::default()
        };
        let case = json!({"response": response, "answer": self.answer, "data": self.data, "item": item, "reply": reply});
        let finished = llmfleet_sandbox::run(program, &args, format!("{case}\n").as_bytes(), &policy).await;
        let finished = finished.map_err(|error| error.to_string())?;
        if finished.ending != Ending::Exited(0) {
            return Err(format!("the checker broke: {}", finished.cause()));
        }
        let line = finished.stdout.trim_end().lines().next_back().unwrap_or_default();
        verdict(line)
            .ok_or_else(|| format!("the checker printed {}, which is no score from 0 to 1", quote(line)))
    }
}

fn verdict(line: &str) -> Option<Mark> {
    let Verdict { score, detail, metrics } = serde_json::from_str(line).ok().or_else(|| {
        // Python prints `True`.
        let score = serde_json::from_str(&line.to_lowercase()).ok()?;
        Some(Verdict { score, detail: None, metrics: BTreeMap::new() })
    })?;
    let score =
        score.as_bool().map(f64::from).or(score.as_f64()).filter(|score| (0.0..=1.0).contains(score))?;
    Some(Mark {
        metrics,
        ..Mark::share(score, || detail.unwrap_or_else(|| format!("the checker gave it {score}")))
    })
}
