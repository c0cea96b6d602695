//! A plan's `suites`, and `--suite`.

use super::{Resolved, Wishes, harnesses};
use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, ProgressLine};
use anyhow::Result;
use llmfleet_common::text::{nearest, shell_word};
use llmfleet_common::{Attachment, Pick, Suite, SuiteContent, SuiteRun, Task, Thinking};
use llmfleet_registry::Registry;
use llmfleet_suites::{Error, Kind, Loaded, Options, PlanSuites, Settings, parse};
use std::path::Path;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Quality")]
pub(crate) struct SuiteFlags {
    /// Score this suite in place of measuring speed: a name from `llmfleet suites list`, or a file
    #[arg(id = "suite", long, value_name = "NAME_OR_FILE", value_delimiter = ',')]
    pub names: Vec<String>,
    /// A seeded, stratified sample of this many items
    #[arg(long, value_name = "N", value_parser = parse::limit)]
    pub limit: Option<u32>,
    /// Only these items; `*` matches any text
    #[arg(long = "id", value_name = "ID", value_delimiter = ',')]
    pub ids: Vec<String>,
    /// Only the items of these categories
    #[arg(long = "category", value_name = "NAME", value_delimiter = ',')]
    pub categories: Vec<String>,
    /// Only the items of these difficulties
    #[arg(long = "difficulty", value_name = "NAME", value_delimiter = ',')]
    pub difficulties: Vec<String>,
    /// off, on, low, medium or high; token limits grow to allow for it [default: off]
    #[arg(long, value_name = "EFFORT")]
    pub thinking: Option<Thinking>,
    /// Variants that judge the answers
    #[arg(long = "judge", value_name = "KEY", value_delimiter = ',')]
    pub judges: Vec<String>,
    /// The variant that embeds texts, for answer relevancy and divergence
    #[arg(long, value_name = "KEY")]
    pub embedder: Option<String>,
    /// Judges also compare the variants' answers with each other
    #[arg(long)]
    pub pairwise: bool,
    /// Answers to each item, for pass@k and consistency [default: 1]
    #[arg(long, value_name = "N", value_parser = parse::repeats)]
    pub repeats: Option<u32>,
    /// From 0 to 2 [default: 0]
    #[arg(long, value_name = "T", value_parser = parse::temperature)]
    pub temperature: Option<f64>,
    /// The longest answer, in place of each item's own limit
    #[arg(long, value_name = "N", value_parser = parse::max_tokens)]
    pub max_tokens: Option<u32>,
    /// The rubric's share of the composite score; the rest is G-Eval's [default: 0.5]
    #[arg(long, value_name = "SHARE", value_parser = parse::share)]
    pub judge_weight: Option<f64>,
    /// Of a generated suite, and of sampling above temperature 0
    #[arg(long, value_name = "N", value_parser = parse::seed)]
    pub seed: Option<u32>,
}

impl SuiteFlags {
    /// The same flags again, each safe to paste into a shell.
    pub(crate) fn words(&self) -> Vec<String> {
        fn one(value: Option<impl ToString>) -> String {
            value.map(|value| value.to_string()).unwrap_or_default()
        }
        let flags = [
            ("suite", self.names.join(",")),
            ("limit", one(self.limit)),
            ("id", self.ids.join(",")),
            ("category", self.categories.join(",")),
            ("difficulty", self.difficulties.join(",")),
            ("thinking", one(self.thinking)),
            ("judge", self.judges.join(",")),
            ("embedder", one(self.embedder.as_ref())),
            ("repeats", one(self.repeats)),
            ("temperature", one(self.temperature)),
            ("max-tokens", one(self.max_tokens)),
            ("judge-weight", one(self.judge_weight)),
            ("seed", one(self.seed)),
        ];
        let given = flags.into_iter().filter(|(_, value)| !value.is_empty());
        let words = given.map(|(flag, value)| format!("--{flag} {}", shell_word(&value)));
        words.chain(self.pairwise.then(|| "--pairwise".into())).collect()
    }

    pub(crate) fn pick(&self) -> Pick {
        let Self { ids, categories, difficulties, limit, .. } = self.clone();
        Pick { ids, categories, difficulties, limit }
    }

    fn settings(&self, registry: &Registry) -> Result<Settings> {
        let key = |flag: &str, name: &String| {
            variant_key(registry, name).map_err(|cause| bad_input(format!("{flag}: {cause}")))
        };
        let judges: Vec<_> = self.judges.iter().map(|name| key("--judge", name)).collect::<Result<_>>()?;
        let Self { thinking, pairwise, repeats, temperature, max_tokens, judge_weight, seed, .. } = *self;
        Ok(Settings {
            pick: self.pick(),
            judges: Some(judges).filter(|judges| !judges.is_empty()),
            embedder: self.embedder.as_ref().map(|name| key("--embedder", name)).transpose()?,
            thinking,
            pairwise,
            repeats,
            temperature,
            max_tokens,
            judge_weight,
            seed,
        })
    }
}

pub(crate) fn variant_key(registry: &Registry, name: &str) -> Result<String, String> {
    registry.get(name.trim()).map(|variant| variant.key.clone()).ok_or_else(|| {
        let near = nearest(name, registry.variants().iter().map(|variant| variant.key.as_str()));
        format!("the registry has no variant `{name}`; did you mean `{}`?", near.unwrap_or_default())
    })
}

/// Whether `name` is that of a built-in suite, a file or a folder.
pub(crate) fn is_suite(name: &str) -> bool {
    llmfleet_suites::exists(name.trim(), Path::new(""))
}

pub(crate) fn suite_error(error: Error) -> anyhow::Error {
    if error.is_bad_input() { bad_input(error) } else { error.into() }
}

/// Relative paths count from `folder`.
pub(crate) async fn read(
    name: &str,
    folder: &Path,
    seed: Option<u32>,
    may_fetch: bool,
    context: &Context,
) -> Result<Loaded, Error> {
    let (library, progress) = (context.library(), may_fetch.then(|| ProgressLine::new().sink()));
    let options = Options { folder, library: &library, download: progress.as_ref(), seed };
    let loaded = Box::pin(llmfleet_suites::load(name.trim(), &options)).await?;
    loaded.warnings.iter().for_each(output::warn);
    Ok(loaded)
}

fn picked(loaded: Loaded, settings: Settings) -> Result<(SuiteRun, Option<Suite>), Error> {
    let run = settings.run(&loaded);
    let suite = loaded.suite.map(|suite| llmfleet_suites::pick(suite, &run.pick)).transpose()?;
    Ok((run, suite))
}

pub(crate) fn fill_content(run: &mut SuiteRun, suite: &Suite) -> Result<Attachment> {
    let attachment = Attachment(serde_json::to_string(suite)?);
    let (candidate, judge) = llmfleet_grading::effort(run, suite);
    let fills = llmfleet_grading::fills(run, suite);
    run.content = Some(SuiteContent { attachment: attachment.id(), candidate, judge, fills });
    Ok(attachment)
}

/// One suite that the flags or the plan name.
struct Wanted<'a> {
    name: String,
    folder: &'a Path,
    settings: Settings,
    /// What an error starts with.
    place: String,
}

pub(super) async fn resolve(wishes: &Wishes<'_>, resolved: &mut Resolved) -> Result<()> {
    let flags = &wishes.flags.suites;
    let flagged = flags.settings(wishes.registry)?;
    let find_variant = |name: &str| variant_key(wishes.registry, name);
    let planned =
        wishes.plan.as_ref().map(|plan| llmfleet_suites::read_plan(plan.text, plan.path, &find_variant));
    let PlanSuites { suites, shared, has_harnesses } =
        planned.transpose().map_err(bad_input)?.unwrap_or_default();
    let mut wanted = Vec::new();
    if !flags.names.is_empty() {
        let own = flags.names.iter().filter(|name| is_suite(name) || !harnesses::knows(name));
        let (folder, place) = (Path::new(""), String::new());
        wanted.extend(own.map(|name| Wanted {
            name: name.clone(),
            folder,
            settings: flagged.clone(),
            place: place.clone(),
        }));
    } else if let Some(plan) = wishes.plan.as_ref().filter(|_| !suites.is_empty() || has_harnesses) {
        wanted.extend(suites.into_iter().map(|planned| Wanted {
            name: planned.name,
            folder: plan.path.parent().unwrap_or(plan.path),
            settings: flagged.clone().over(planned.settings),
            place: format!("{}:{}:1: ", plan.path.display(), planned.line),
        }));
    } else if let Some(word) = flags.words().first() {
        return Err(bad_input(format!(
            "`{word}` is about quality; add `--suite NAME`, or a plan that has `suites`"
        )));
    }
    for wanted in wanted {
        add(wanted, &shared, wishes, resolved).await?;
    }
    Ok(())
}

async fn add(
    wanted: Wanted<'_>,
    shared: &Settings,
    wishes: &Wishes<'_>,
    resolved: &mut Resolved,
) -> Result<()> {
    let Wanted { name, folder, settings, place } = wanted;
    let located = |error| match error {
        Error::Refused(_) | Error::Unreadable(_) => bad_input(format!("{place}{error}")),
        other => suite_error(other),
    };
    let is_gated = llmfleet_suites::built_ins().iter().any(|one| one.name == name && one.kind == Kind::Gated);
    let loaded = match read(&name, folder, settings.seed, wishes.may_fetch, wishes.context).await {
        // The rest of a plan does not wait for a licence.
        Err(Error::Download { cause, .. }) if is_gated && wishes.flags.suites.names.is_empty() => {
            resolved.left_out.push(format!("{name} is left out: {cause}"));
            return Ok(());
        }
        other => other.map_err(located)?,
    };
    // A plan's judges would only load for nothing, and make a new cell of a suite that they never mark.
    let has_use_for_judges = settings.pairwise || matches!(loaded.kind, Kind::Own | Kind::File);
    let shared = if has_use_for_judges {
        shared.clone()
    } else {
        Settings { thinking: shared.thinking, ..Settings::default() }
    };
    let (mut run, suite) = picked(loaded, settings.over(shared)).map_err(located)?;
    if run.is_greedy {
        super::divergence::for_greedy(&mut run).map_err(|cause| located(Error::Refused(cause)))?;
    }
    if let Some(suite) = suite {
        llmfleet_grading::check_panel(&run, &suite).map_err(|cause| located(Error::Refused(cause)))?;
        let attachment = fill_content(&mut run, &suite)?;
        if !resolved.attachments.contains(&attachment) {
            resolved.attachments.push(attachment);
        }
    }
    let is_namesake = |task: &Task| matches!(task, Task::Suite(other) if other.name == run.name && other.version != run.version && other.seed == run.seed);
    if resolved.tasks.iter().any(is_namesake) {
        return Err(located(Error::Refused(format!(
            "two different suites are called `{}`; rename one file",
            run.name
        ))));
    }
    let task = Task::Suite(run);
    if !resolved.tasks.contains(&task) {
        resolved.tasks.push(task);
    }
    Ok(())
}
