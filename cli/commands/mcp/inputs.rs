//! The tools' arguments. Each field is the flag of its name, and its comment is what the assistant reads.

use crate::failure::bad_input;
use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::Path;

const USUAL_ROWS: u16 = 20;
const MOST_ROWS: u16 = 500;
/// Where the command line also takes a file.
const FILE_FIELDS: [&str; 3] = ["profile", "suite", "plan"];

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(super) struct Shared {
    /// Only these variants, by key; `*` matches any text.
    variant: Vec<String>,
    /// Only the variants of these models, by id.
    model: Vec<String>,
    /// Only these machines: a name or profile, or label=, chip=, vendor=, memory>=; join conditions with +.
    machine: Vec<String>,
    /// Only these runtimes, such as llama.cpp, ollama, mlx, vllm or endpoint.
    runtime: Vec<String>,
    /// Only speeds at these prompt lengths, in tokens.
    prompt: Vec<u32>,
    /// Only speeds at these numbers of generated tokens.
    r#gen: Vec<u32>,
    /// Only the quality of these suites, by name, such as gsm8k.
    suite: Vec<String>,
    /// The most rows in each list of the answer. The default is 20.
    #[schemars(range(min = 1, max = 500))]
    #[serde(skip_serializing)]
    max_rows: Option<u16>,
}

impl Shared {
    pub(super) fn rows(&self) -> usize {
        self.max_rows.unwrap_or(USUAL_ROWS).clamp(1, MOST_ROWS).into()
    }
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Recommend {
    /// Find the best machine for these variants or models. Leave it out to get the best variant for each machine.
    names: Vec<String>,
    /// What wins within the limits. The default is quality.
    goal: Option<Goal>,
    /// Weigh quality for a use: general, code-assistant, chat-application, rag-knowledge-engine,
    /// document-processor, data-pipeline, or one of the user's own.
    profile: Option<String>,
    /// Only the variants of these widths, such as 4bit.
    tier: Vec<String>,
    /// The most memory that the model may take, in GB.
    max_memory: Option<f64>,
    /// The least decode speed, in tokens a second.
    min_speed: Option<f64>,
    /// The longest wait for the first token, in milliseconds.
    max_ttft: Option<f64>,
    /// The least score, from 0 to 1.
    min_quality: Option<f64>,
    /// The tokens of context that it must hold.
    context: Option<u32>,
    /// The most that a million generated tokens may cost, in dollars.
    max_cost: Option<f64>,
    /// What a machine costs to buy, as USD or MACHINE=USD.
    price: Vec<String>,
    /// What a machine draws while it decodes, as WATTS or MACHINE=WATTS, where it has no meter.
    watts: Vec<String>,
    /// Break even against this hosted variant, or this price of a million generated tokens.
    api: Option<String>,
    #[serde(flatten)]
    pub shared: Shared,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Goal {
    Quality,
    Speed,
    Cost,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Compare {
    /// One variant compares machines, one model its quantizations, and several compare with each other.
    names: Vec<String>,
    /// What the sides are, where the names do not say.
    by: Option<By>,
    /// The side that the others are held against.
    baseline: Option<String>,
    /// Only the variants of these widths, such as 4bit. With one model, each machine on its best runtime.
    tier: Vec<String>,
    /// Two sweeps' ids or plans' names, the earlier first.
    sweeps: Vec<String>,
    #[serde(flatten)]
    pub shared: Shared,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum By {
    Machine,
    Quant,
    Runtime,
    Model,
    Speculation,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Results {
    /// The kind of result. The default is speed, or quality where `suite` is given.
    #[serde(skip_serializing)]
    kind: Option<Kind>,
    /// Every result that a cell has had, newest first.
    history: bool,
    /// Also each figure's spread, each category's score and the stamp of what it ran on. It is long.
    pub detail: bool,
    #[serde(flatten)]
    pub shared: Shared,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Kind {
    Speed,
    Quality,
    Load,
    Divergence,
}

impl Results {
    pub(super) fn command(&self) -> Result<&'static str> {
        Ok(match (self.kind, self.shared.suite.is_empty()) {
            (None, _) | (Some(Kind::Speed), true) | (Some(Kind::Quality), false) => "results",
            (Some(Kind::Quality), true) => "results --suite",
            (Some(Kind::Load), true) => "results --load",
            (Some(Kind::Divergence), true) => "results --divergence",
            (Some(_), false) => {
                return Err(bad_input("`suite` is about quality; leave out `suite` or `kind`"));
            }
        })
    }
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Coverage {
    /// A built-in plan: quick, speculative, smoke, full, long or preflight. The default is the user's variants.
    plan: Option<String>,
    /// Only the cells in these states: measured, marked, imported, missing, stale, queued, running, failed or
    /// unsupported.
    status: Vec<String>,
    #[serde(flatten)]
    pub shared: Shared,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Changes {
    /// Only these variants or models.
    names: Vec<String>,
    /// A date, a time, or a span such as 12h or 7d. The default is the last sweep.
    since: Option<String>,
    /// A sweep's id or a plan's name, in place of `since`.
    sweep: Option<String>,
    #[serde(flatten)]
    pub shared: Shared,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Predict {
    /// Variants or models; `*` matches any text.
    names: Vec<String>,
    /// GPUs or Apple chips, such as RTX 5090 or M4 Max. The default is the user's machines.
    #[serde(default)]
    chip: Vec<String>,
    /// The memory that the chip is sold with, in GB.
    memory: Option<f64>,
    /// The peak bandwidth of a chip that is not listed, in GB/s.
    bandwidth: Option<f64>,
    #[serde(flatten)]
    pub shared: Shared,
}

/// The command line that asks the same. No value can become a flag of its own, or name a file.
pub(super) fn words(command: &str, input: &impl Serialize) -> Result<Vec<String>> {
    let (mut flags, mut names): (Vec<_>, _) = (command.split(' ').map(String::from).collect(), Vec::new());
    for (field, given) in serde_json::to_value(input)?.as_object().into_iter().flatten() {
        let flag = field.replace('_', "-");
        for value in given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice) {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            if value.is_string() && FILE_FIELDS.contains(&field.as_str()) {
                text.split(',').chain([&*text]).try_for_each(|name| check_is_no_file(field, name))?;
            }
            match (value, field.as_str()) {
                (Value::Null | Value::Bool(false), _) => {}
                (Value::Bool(true), _) => flags.push(format!("--{flag}")),
                (_, "names" | "plan") => names.push(text),
                _ => flags.push(format!("--{flag}={text}")),
            }
        }
    }
    Ok([flags, vec!["--".into()], names].concat())
}

/// A built-in suite comes before a folder of its name, and `NAME=FILE` reads a file.
fn check_is_no_file(field: &str, written: &str) -> Result<()> {
    let name = written.trim();
    let is_here = |name: &str| {
        let path = Path::new(name);
        let is_built_in = llmfleet_suites::built_ins().iter().any(|suite| suite.name == name);
        path.is_file() || (path.exists() && field == "suite" && !is_built_in)
    };
    let is_path = name.starts_with(['/', '.', '~']) || name.contains("..") || name.contains('=');
    if is_path || is_here(name) || is_here(written) {
        return Err(bad_input(format!(
            "`{field}` takes a name, and `{name}` is a path; these tools read no files, so use the command line"
        )));
    }
    Ok(())
}
