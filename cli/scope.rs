//! The arguments that say which cells a command is about.

use crate::context::{Context, read_input};
use crate::failure::bad_input;
use crate::tasks::{PlanText, Resolved, TaskFlags, Wishes};
use anyhow::Result;
use clap::value_parser;
use jiff::{Span, Timestamp, ZonedDateTime, civil::DateTime};
use llmfleet_common::text::{nearest, shell_word};
use llmfleet_common::{Attachment, MachineSelector, Plan, Selection, SpeedMatrix, Task, Variant};
use llmfleet_registry::{MAX_VALUES, Registry, built_in_plan, built_in_plan_names, parse_plan, runtime_name};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct Filters {
    /// Only these variants; `*` matches any text
    #[arg(long = "variant", value_name = "KEY", value_delimiter = ',', value_parser = trimmed)]
    pub variants: Vec<String>,
    /// Only the variants of these models
    #[arg(long = "model", value_name = "ID", value_delimiter = ',', value_parser = trimmed)]
    pub models: Vec<String>,
    /// What serves them: llama.cpp, ollama, mlx, vllm, endpoint, or another of `llmfleet runtimes list`
    #[arg(long = "runtime", value_name = "NAME", value_delimiter = ',', value_parser = runtime)]
    runtimes: Vec<String>,
    /// A name or profile, or label=, chip=, vendor=, memory>=; join conditions with +
    #[arg(long = "machine", value_name = "SELECTOR", value_delimiter = ',', value_parser = selector)]
    machines: Vec<String>,
    /// Prompt lengths in tokens [a sweep's default: 256,1024,4096,8192]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = within(SpeedMatrix::MIN_PROMPT..=SpeedMatrix::MAX_PROMPT))]
    pub prompt: Vec<u32>,
    /// Generated tokens [a sweep's default: 128,512]
    #[arg(long = "gen", value_name = "N", value_delimiter = ',', value_parser = within(SpeedMatrix::MIN_GENERATE..=SpeedMatrix::MAX_GENERATE))]
    pub generate: Vec<u32>,
}

fn trimmed(text: &str) -> Result<String, String> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or_else(|| "the name is empty".into())
}

fn runtime(text: &str) -> Result<String, String> {
    runtime_name(text.trim()).map(str::to_lowercase).map_err(|error| error.to_string())
}

pub(crate) fn selector(text: &str) -> Result<String, String> {
    text.parse::<MachineSelector>().and_then(|_| trimmed(text))
}

fn sustained(text: &str) -> Result<u32, String> {
    let seconds = llmfleet_registry::seconds("it", text.trim()).ok().and_then(|all| u32::try_from(all).ok());
    seconds
        .filter(|seconds| (1..=SpeedMatrix::MAX_SUSTAINED_S).contains(seconds))
        .ok_or_else(|| "give a time from 1s to 24h, such as 90s or 10m".into())
}

/// A date, a time, or how long ago.
pub(crate) fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let (text, now) = (text.trim(), ZonedDateTime::now());
    let local = || now.time_zone().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let ago = || Some(now.checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp());
    text.parse()
        .ok()
        .or_else(local)
        .or_else(ago)
        .ok_or("give a date or a time such as 2027-03-01, or 12h or 7d")
}

pub(crate) fn within(range: RangeInclusive<u32>) -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(i64::from(*range.start())..=i64::from(*range.end()))
}

impl Filters {
    pub(crate) fn selection(&self) -> Selection {
        let Self { variants, models, runtimes, machines, .. } = self.clone();
        Selection { variants, models, runtimes, machines }
    }
}

#[derive(Clone, Default, clap::Args)]
pub(crate) struct Scope {
    /// A plan file, or quick, speculative, divergence, smoke, full, long or preflight [default: your own variants, on the
    /// default matrix]
    #[arg(value_name = "PLAN")]
    plan: Option<PathBuf>,
    /// Exactly this many runs of each scenario [default: 3, and a few more where they scatter]
    #[arg(long, value_name = "N", value_parser = within(1..=SpeedMatrix::MAX_RUNS))]
    runs: Option<u32>,
    /// Add runs up to this many, until decode speed is known within 5%
    #[arg(long, value_name = "N", value_parser = within(1..=SpeedMatrix::MAX_RUNS))]
    max_runs: Option<u32>,
    /// Also measure how speed holds up over this time, such as 10m
    #[arg(long, value_name = "TIME", value_parser = sustained)]
    sustained: Option<u32>,
    /// Every machine, not one for each hardware profile
    #[arg(long)]
    each_machine: bool,
    #[command(flatten)]
    filters: Filters,

    #[command(flatten)]
    pub tasks: TaskFlags,
}

/// A plan with the flags applied, and the variants that it may be about.
pub(crate) struct Chosen {
    pub plan: Plan,
    pub attachments: Vec<Attachment>,
    pub registry: Registry,
    /// Why some of the plan's suites are not among its tasks.
    pub left_out: Vec<String>,
    keys: Vec<String>,
    /// Whether the user named variants or models, which brings the catalogue in.
    is_named: bool,
}

impl Scope {
    /// Finds every mistake in the registry, the plan, its files and the names. Only with `may_fetch` does it
    /// download the data of public suites.
    pub(crate) async fn choose(&self, context: &Context, may_fetch: bool) -> Result<Chosen> {
        let registry = context.registry()?.with_built_in();
        let (mut plan, text) = match &self.plan {
            Some(path) => read_plan(path, &registry).map(|(plan, text)| (plan, Some(text)))?,
            None => Default::default(),
        };
        let written = text.as_deref().zip(self.plan.as_deref()).map(|(text, path)| PlanText { text, path });
        let wishes = Wishes { context, registry: &registry, plan: written, flags: &self.tasks, may_fetch };
        let resolved = wishes.resolve().await?;
        if !self.tasks.name_tests() {
            resolved.check_only(&plan)?;
        }
        let Resolved { tasks, attachments, left_out } = resolved;
        if tasks.is_empty() && plan.skips_speed && !left_out.is_empty() {
            anyhow::bail!(left_out.join("\n"));
        }
        plan.skips_speed |= self.tasks.name_tests();
        plan.tasks = tasks;
        let flags = self.filters.selection();
        let flagged = registry.select(&flags).map_err(bad_input)?;
        let mut variants = registry.select(&plan.selection).map_err(bad_input)?;
        variants.retain(|variant| flagged.iter().any(|other| other.key == variant.key));
        let names = |selection: &Selection| !selection.variants.is_empty() || !selection.models.is_empty();
        let is_named = names(&flags) || names(&plan.selection);
        if variants.is_empty() && is_named {
            return Err(bad_input(
                "none of the plan's variants passes the filters; leave out the plan or the filters",
            ));
        }

        if self.filters.prompt.len().max(self.filters.generate.len()) > MAX_VALUES {
            return Err(bad_input(format!("--prompt and --gen take at most {MAX_VALUES} lengths each")));
        }
        let replace = |own: &mut Vec<u32>, flagged: &[u32]| {
            if !flagged.is_empty() {
                *own = flagged.into();
            }
        };
        replace(&mut plan.speed.prompt, &self.filters.prompt);
        replace(&mut plan.speed.generate, &self.filters.generate);
        plan.speed.runs = self.runs.unwrap_or(plan.speed.runs);
        plan.speed.max_runs = self.max_runs.or(self.runs).or(plan.speed.max_runs);
        if let Some(most) = self.max_runs.filter(|&most| most < plan.speed.runs) {
            let runs = plan.speed.runs;
            return Err(bad_input(format!(
                "--max-runs {most} is below the {runs} runs of each scenario; lower --runs too"
            )));
        }
        plan.speed.sustained_s = self.sustained.or(plan.speed.sustained_s);
        plan.each_machine |= self.each_machine;
        if !flags.variants.is_empty() {
            plan.selection.variants = flags.variants;
        }
        if !flags.runtimes.is_empty() {
            plan.selection.runtimes = flags.runtimes;
        }
        plan.selection.machines = both(plan.selection.machines, flags.machines);
        let mut keys: Vec<_> = variants.iter().map(|variant| variant.key.clone()).collect();
        let drafts = plan.settings.iter().filter_map(|settings| settings.draft.as_ref());
        let assistants: BTreeSet<_> =
            drafts.chain(plan.tasks.iter().flat_map(Task::assistants)).cloned().collect();
        let embeds = |key: &String| {
            plan.tasks
                .iter()
                .any(|task| matches!(task, Task::Suite(run) if run.embedder.as_ref() == Some(key)))
        };
        let is_selected =
            |key: &String| keys.contains(key) && (is_named || !(registry.is_built_in(key) || embeds(key)));
        plan.assistants = assistants.into_iter().filter(|key| !is_selected(key)).collect();
        keys.retain(|key| !plan.assistants.contains(key));
        Ok(Chosen { plan, attachments, registry, left_out, keys, is_named })
    }

    /// Whether a plan or `--suite` says which tests it is about.
    pub(crate) fn names_tests(&self) -> bool {
        self.plan.is_some() || self.tasks.name_tests()
    }

    /// The `sweep` command for the same cells, or for those of `variants` alone.
    pub(crate) fn sweep_command(&self, variants: &[&str]) -> String {
        let numbers = |numbers: &[u32]| numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let filters = &self.filters;
        let flags = [
            ("--variant", if variants.is_empty() { filters.variants.join(",") } else { variants.join(",") }),
            ("--model", if variants.is_empty() { filters.models.join(",") } else { String::new() }),
            ("--runtime", filters.runtimes.join(",")),
            ("--machine", filters.machines.join(",")),
            ("--prompt", numbers(&filters.prompt)),
            ("--gen", numbers(&filters.generate)),
            ("--runs", numbers(self.runs.as_slice())),
            ("--max-runs", numbers(self.max_runs.as_slice())),
            ("--sustained", self.sustained.map(|seconds| format!("{seconds}s")).unwrap_or_default()),
        ];
        let mut words = vec!["llmfleet sweep".to_owned()];
        words.extend(self.plan.as_ref().map(|plan| shell_word(&plan.to_string_lossy())));
        words.extend(
            flags
                .iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(flag, value)| format!("{flag} {}", shell_word(value))),
        );
        words.extend(self.tasks.suites.words());
        words.extend(self.tasks.divergence.words());
        words.extend(self.each_machine.then(|| "--each-machine".into()));
        words.join(" ")
    }
}

impl Chosen {
    /// Whether the filters let the variant's results through. It need not be in the registry any more.
    pub(crate) fn is_about(&self, key: &String) -> bool {
        !self.is_named || self.keys.contains(key)
    }

    /// Unless they were named, a catalogue's variants count only once they are held or measured. Those that
    /// only assist come last.
    pub(crate) fn variants(&self, context: &Context, measured: &BTreeSet<String>) -> Vec<Variant> {
        let library = context.library();
        let only_embeds =
            |variant: &Variant| library.pinned(variant).is_some_and(|weights| weights.facts.only_embeds);
        let is_own = |variant: &&Variant| {
            let key = &variant.key;
            let is_at_hand =
                || !self.registry.is_built_in(key) || measured.contains(key) || library.holds(variant);
            self.is_named || (is_at_hand() && !only_embeds(variant))
        };
        let own: Vec<_> = self.keys.iter().filter_map(|key| self.registry.get(key)).filter(is_own).collect();
        let drafts = self.plan.assistants.iter().filter(|_| !own.is_empty());
        own.iter().copied().chain(drafts.filter_map(|key| self.registry.get(key))).cloned().collect()
    }
}

/// A file of that name comes before a built-in plan.
fn read_plan(path: &Path, registry: &Registry) -> Result<(Plan, String)> {
    let name = path.to_string_lossy();
    let text = match built_in_plan(&name) {
        Some(text) if !path.is_file() => text.to_owned(),
        _ if path.extension().is_none() && path.components().count() == 1 && !path.exists() => {
            let hint = match registry.get(&name) {
                _ if path.with_extension("yaml").is_file() => format!("{name}.yaml"),
                Some(variant) => format!("--variant {}", variant.key),
                None => nearest(&name, built_in_plan_names()).unwrap_or_default().into(),
            };
            return Err(bad_input(format!(
                "`{name}` is neither a plan file nor a built-in plan; did you mean `{hint}`?"
            )));
        }
        _ => read_input(path)?,
    };
    let mut plan = parse_plan(&text, path, registry).map_err(bad_input)?;
    plan.name = plan.name.or_else(|| Some(path.file_stem()?.to_string_lossy().into()));
    Ok((plan, text))
}

/// Selectors that pick the machines which both lists pick.
fn both(planned: Vec<String>, flagged: Vec<String>) -> Vec<String> {
    if planned.is_empty() || flagged.is_empty() {
        return [planned, flagged].concat();
    }
    planned.iter().flat_map(|one| flagged.iter().map(move |other| format!("{one}+{other}"))).collect()
}
