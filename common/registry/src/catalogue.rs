//! The quality tasks that coverage tracks, and the outside programs that score them: `models/catalogue.yaml`.

use crate::parse_yaml;
use crate::problem::{UnknownName, same_word};
use crate::values::{switch, whole};
use llmfleet_common::{Effort, HarnessRun, LLAMA_CPP};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

const USUAL_CONTEXT: u32 = 16_384;
/// For the estimates of a task that the catalogue does not know.
const USUAL_ITEMS: u32 = 1000;
const USUAL_TOKENS: [u32; 2] = [300, 100];
const LONGEST_NAME: usize = 128;
const LONGEST_TEXT: usize = 4000;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    pub harnesses: BTreeMap<String, CatalogueHarness>,
    /// Most valuable first.
    pub tasks: Vec<CatalogueTask>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogueHarness {
    pub version: String,
    /// Whether it has tasks beyond the catalogue's.
    pub any_task: bool,
    pub needs: Vec<String>,
    /// What a plan may bring in place of its own data.
    pub data: Option<OwnData>,
    /// The part to which it applies a limit, where that is not the whole task.
    pub limits: Option<String>,
    options: BTreeMap<String, OptionKind>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OwnData {
    /// Problems as JSON Lines. Any code in them runs in the sandbox.
    File,
    /// Task definitions, which can run any code.
    Folder,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OptionKind {
    /// From 1.
    Count,
    /// From 0.
    Number,
    Switch,
    Date,
    /// Safe as a file's name.
    Name,
    /// They may hold a `/`, and are only ever compared.
    Names,
    Text,
    OneOf(Vec<String>),
    SomeOf(Vec<String>),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogueTask {
    /// As llm-bench calls it.
    pub name: String,
    pub dimension: String,
    /// `None` for a task that coverage does not ask for.
    pub lane: Option<Lane>,
    /// Its score shows a direction, and is too coarse to rank by.
    pub directional: bool,
    /// The built-in suite that scores it by default.
    pub suite: Option<String>,
    pub harness: Option<String>,
    /// The headline, as `metric` or `metric,filter`.
    pub metric: String,
    /// Whether its harness asks how likely a text is.
    pub likelihoods: bool,
    pub needs: Vec<String>,
    /// What runs unless more or less is asked for.
    pub limit: Option<u32>,
    pub items: Option<u32>,
    subtasks: Option<u32>,
    tokens: Option<[u32; 2]>,
    context: Option<u32>,
    options: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Primary,
    Optional,
    Diagnostic,
}

impl std::fmt::Display for Lane {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

pub fn catalogue() -> &'static Catalogue {
    static PARSED: LazyLock<Catalogue> = LazyLock::new(|| {
        parse_yaml(include_str!("../../../models/catalogue.yaml"), Path::new("catalogue.yaml"))
            .expect("a test reads the built-in catalogue")
    });
    &PARSED
}

impl Catalogue {
    /// By its own name or its suite's, whatever the letter case and punctuation.
    pub fn task(&self, name: &str) -> Option<&CatalogueTask> {
        let is_named = |task: &&CatalogueTask| {
            std::iter::once(&task.name).chain(&task.suite).any(|own| same_word(own, name))
        };
        self.tasks.iter().find(is_named)
    }

    /// The entry of a task as this very harness runs it.
    pub fn task_of(&self, run: &HarnessRun) -> Option<&CatalogueTask> {
        self.tasks.iter().find(|task| task.name == run.task && task.harness.as_ref() == Some(&run.harness))
    }

    fn harness(&self, name: &str) -> Result<(&String, &CatalogueHarness), String> {
        let found = self.harnesses.iter().find(|(own, _)| same_word(own, name));
        let names = self.harnesses.keys().map(String::as_str);
        found.ok_or_else(|| UnknownName::new("harness", name, names).to_string())
    }

    /// Whether `name` is a task of the catalogue, a harness, or `HARNESS/TASK`.
    pub fn knows(&self, name: &str) -> bool {
        let harness = name.split('/').next().unwrap_or(name);
        self.harness(harness).is_ok() || (!name.contains('/') && self.task(name).is_some())
    }

    /// The run that `name` stands for, with its default options and limit.
    pub fn run(&self, name: &str) -> Result<HarnessRun, String> {
        let (harness, task) = self.harness_and_task(name)?;
        let about = &self.harnesses[harness];
        let mut run = HarnessRun {
            harness: harness.clone(),
            version: about.version.clone(),
            task,
            needs: about.needs.clone(),
            context: USUAL_CONTEXT,
            ..HarnessRun::default()
        };
        match self.task_of(&run) {
            Some(task) => {
                run.needs.extend(task.needs.iter().cloned());
                run.runtimes.extend(task.likelihoods.then(|| LLAMA_CPP.into()));
                run.context = task.context.unwrap_or(run.context);
                (run.options, run.limit) = (task.options.clone(), task.limit);
            }
            None => run.may_need_likelihoods = true,
        }
        Ok(run)
    }

    fn harness_and_task(&self, name: &str) -> Result<(&String, String), String> {
        let tasks_of = |harness: &String| {
            let own = self.tasks.iter().filter(|task| task.harness.as_ref() == Some(harness));
            own.map(|task| task.name.as_str()).collect::<Vec<_>>()
        };
        if let Some((harness, task)) = name.split_once('/') {
            let (harness, about) = self.harness(harness)?;
            let known = tasks_of(harness);
            return match known.iter().find(|own| same_word(own, task)) {
                _ if about.any_task => Ok((harness, plain_name(task)?)),
                Some(own) => Ok((harness, (*own).into())),
                None => Err(UnknownName::new("task", task, known).to_string()),
            };
        }
        if let Some(task) = self.task(name) {
            let suite = task.suite.as_deref().unwrap_or_default();
            let only_native = || format!("no harness scores `{name}`; list `{suite}` under `suites`");
            return Ok((task.harness.as_ref().ok_or_else(only_native)?, task.name.clone()));
        }
        let Ok((harness, _)) = self.harness(name) else {
            let unknown = UnknownName::new("task", name, self.tasks.iter().map(|task| task.name.as_str()));
            return Err(format!("{unknown} Any other task of lm-eval is written `lm-eval/TASK`"));
        };
        match tasks_of(harness)[..] {
            [only] => Ok((harness, only.into())),
            ref several => {
                Err(format!("{harness} has several tasks; name one, as in `{harness}/{}`", several[0]))
            }
        }
    }

    /// A guess, for times and costs that are shown as estimates.
    pub fn effort(&self, run: &HarnessRun) -> Effort {
        let task = self.task_of(run);
        let subtasks = task.and_then(|task| task.subtasks).unwrap_or(1);
        let ids = run.options.get("ids").map(|ids| ids.split(',').count() as u32);
        let all = ids.or(task.and_then(|task| task.items)).unwrap_or(USUAL_ITEMS);
        let requests = u64::from(run.limit.map_or(all, |limit| limit.saturating_mul(subtasks).min(all)));
        let [prompt, output] = task.and_then(|task| task.tokens).unwrap_or(USUAL_TOKENS).map(u64::from);
        let reasoning = u64::from(run.thinking.allowance() / 4);
        Effort { requests, prompt_tokens: requests * prompt, output_tokens: requests * (output + reasoning) }
    }

    /// An agent trusts no controller to have kept to the types of a task's name and options.
    pub fn check(&self, run: &HarnessRun) -> Result<(), String> {
        let usual = self.run(&format!("{}/{}", run.harness, run.task))?;
        if (&usual.harness, &usual.task, &usual.version) != (&run.harness, &run.task, &run.version) {
            let (harness, asked, pinned) = (&run.harness, &run.version, &usual.version);
            return Err(format!(
                "the sweep asks for {harness} {asked} and this agent pins {pinned}; run the same llmfleet on both"
            ));
        }
        let harness = &self.harnesses[&run.harness];
        run.options.iter().try_for_each(|(name, value)| match harness.option(name, value)? == *value {
            true => Ok(()),
            false => Err(format!("`{name}` cannot be `{value}`")),
        })
    }
}

impl CatalogueHarness {
    pub fn option_names(&self) -> impl Iterator<Item = &str> {
        self.options.keys().map(String::as_str)
    }

    /// The value in the one spelling that a task holds. A list is joined by commas.
    pub fn option(&self, name: &str, value: &str) -> Result<String, String> {
        let unknown = || UnknownName::new("option", name, self.option_names()).to_string();
        let (field, value) = (format!("`{name}`"), value.trim());
        let choose = |choices: &[String], value: &str| {
            let unknown = || UnknownName::new("value", value, choices.iter().map(String::as_str)).to_string();
            choices.iter().find(|choice| same_word(choice, value)).cloned().ok_or_else(unknown)
        };
        let each = |read: &dyn Fn(&str) -> Result<String, String>| {
            let values = value.split(',').map(|one| read(one.trim())).collect::<Result<Vec<_>, _>>()?;
            Ok(crate::values::once_each(values).join(","))
        };
        match self.options.get(name).ok_or_else(unknown)? {
            OptionKind::Count => whole(&field, value, 1..=1_000_000).map(|number| number.to_string()),
            OptionKind::Number => whole(&field, value, 0..=1_000_000).map(|number| number.to_string()),
            OptionKind::Switch => switch(value).map(|is_on| is_on.to_string()),
            OptionKind::Date => (value.parse::<jiff::civil::Date>().map(|date| date.to_string()))
                .map_err(|_| format!("{field} takes a date such as 2025-01-31, not `{value}`")),
            OptionKind::Name => plain_name(value),
            OptionKind::Names => each(&|id| plain_name(&id.replace('/', "_")).map(|_| id.into())),
            OptionKind::Text if (1..=LONGEST_TEXT).contains(&value.len()) => Ok(value.into()),
            OptionKind::Text => Err(format!("{field} takes a text of 1 to {LONGEST_TEXT} bytes")),
            OptionKind::OneOf(choices) => choose(choices, value),
            OptionKind::SomeOf(choices) => each(&|one| choose(choices, one)),
        }
    }
}

/// No program takes it for a flag, a path or a pattern.
fn plain_name(text: &str) -> Result<String, String> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-+".contains(letter);
    if text.starts_with(char::is_alphanumeric) && text.len() <= LONGEST_NAME && text.chars().all(is_plain) {
        return Ok(text.into());
    }
    Err(format!("`{text}` is not a name; start with a letter or a digit, and add only `.`, `_`, `-` or `+`"))
}
