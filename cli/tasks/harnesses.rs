//! A plan's `harnesses`, and the names of `--suite` that are no suites of ours.

use super::suites::{SuiteFlags, is_suite};
use super::{Resolved, TaskFlags, Wishes};
use crate::context::read_input;
use crate::failure::bad_input;
use crate::output;
use anyhow::Result;
use llmfleet_common::{Attachment, FileContext, HarnessRun, Task, ability};
use llmfleet_harnesses::Harness;
use llmfleet_registry::{OwnData, PlannedHarness, catalogue, parse_harnesses};
use std::path::{Path, PathBuf};

const MOST_FILES: usize = 2000;

/// Whether `--suite` takes the name as a task of the catalogue, or as `HARNESS/TASK`.
pub(crate) fn knows(name: &str) -> bool {
    catalogue().knows(name)
}

/// With our own suite's name for each task of the catalogue that we score ourselves.
pub(super) fn with_native_names(flags: &TaskFlags) -> TaskFlags {
    let mut flags = flags.clone();
    for name in flags.suites.names.iter_mut().filter(|name| !is_suite(name) && !name.contains('/')) {
        let Some((task, suite)) = catalogue().task(name).and_then(|task| Some((task, task.suite.as_ref()?)))
        else {
            continue;
        };
        let outside =
            task.harness.as_ref().map(|harness| format!("; `{harness}/{}` runs {harness}'s", task.name));
        output::say(format_args!(
            "{name} is scored by llmfleet's own suite `{suite}`{}.",
            outside.unwrap_or_default()
        ));
        *name = suite.clone();
    }
    flags
}

pub(super) fn resolve(wishes: &Wishes, resolved: &mut Resolved) -> Result<()> {
    let flags = &wishes.flags.suites;
    let mut runs = Vec::new();
    if let Some(plan) = &wishes.plan {
        for PlannedHarness { mut run, data } in parse_harnesses(plan.text, plan.path).map_err(bad_input)? {
            if let Some((kind, path)) = data {
                attach(&mut run, kind, &plan.path.with_file_name("").join(path), &mut resolved.attachments)?;
            }
            runs.push(run);
        }
    }
    for name in flags.names.iter().filter(|name| !is_suite(name) && knows(name)) {
        runs.push(catalogue().run(name).map_err(bad_input)?);
    }
    let has_suites = resolved.tasks.iter().any(|task| matches!(task, Task::Suite(_)));
    let mut told = Vec::new();
    for mut run in runs {
        let mut notes = Vec::new();
        for flag in apply(flags, &mut run).map_err(bad_input)? {
            let sentence = format!("{} cannot obey `{flag}`", run.harness);
            if !has_suites {
                return Err(bad_input(format!("{sentence}; leave it out")));
            }
            notes.push(format!("{sentence}, so only the suites do."));
        }
        if let Some(part) =
            catalogue().harnesses[&run.harness].limits.as_ref().filter(|_| flags.limit.is_some())
        {
            notes.push(format!("{} applies the limit to each {part} of a task.", run.harness));
        }
        notes.retain(|note| wishes.may_fetch && !told.contains(note));
        notes.iter().for_each(output::say);
        told.extend(notes);
        run.needs.sort();
        let own = resolved.attachments.iter().filter(|file| {
            let id = file.id();
            run.files.values().any(|own| *own == id)
        });
        // A guess at the items of the plan's own data.
        let own_lines = own.map(|file| file.0.lines().count() as u32).max();
        let limit = run.limit.into_iter().chain(own_lines).min();
        run.effort = catalogue().effort(&HarnessRun { limit, ..run.clone() });
        let task = Task::Harness(run);
        if !resolved.tasks.iter().any(|other| other.test() == task.test()) {
            resolved.tasks.push(task);
        }
    }
    Ok(())
}

/// Returns the flags that the harness has nothing for.
fn apply(flags: &SuiteFlags, run: &mut HarnessRun) -> Result<Vec<&'static str>, String> {
    run.limit = flags.limit.or(run.limit);
    run.thinking = flags.thinking.unwrap_or(run.thinking);
    let harness = &catalogue().harnesses[&run.harness];
    let given = [
        ("--max-tokens", "max_tokens", flags.max_tokens.map(|tokens| tokens.to_string()).unwrap_or_default()),
        ("--id", "ids", flags.ids.join(",")),
        ("--category", "categories", flags.categories.join(",")),
    ];
    let foreign = [
        ("--difficulty", !flags.difficulties.is_empty()),
        ("--judge", !flags.judges.is_empty()),
        ("--pairwise", flags.pairwise),
        ("--repeats", flags.repeats.is_some()),
        ("--temperature", flags.temperature.is_some()),
        ("--seed", flags.seed.is_some()),
    ];
    let mut unheeded: Vec<_> =
        foreign.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag).collect();
    for (flag, option, value) in given.into_iter().filter(|(.., value)| !value.is_empty()) {
        if harness.option_names().any(|name| name == option) {
            run.options.insert(option.into(), harness.option(option, &value)?);
        } else {
            unheeded.push(flag);
        }
    }
    Ok(unheeded)
}

/// A folder's files keep its name in their paths, as lm-eval's `--include_path` would find them.
fn attach(run: &mut HarnessRun, kind: OwnData, path: &Path, attachments: &mut Vec<Attachment>) -> Result<()> {
    let files = match kind {
        OwnData::File => vec![(Harness::DATA_FILE.into(), path.to_owned())],
        OwnData::Folder => {
            run.needs.push(ability::TASK_FILES.into());
            files_in(path)?
        }
    };
    let mut bytes = 0;
    for (name, file) in files {
        let attachment = Attachment(read_input(&file)?);
        bytes += attachment.0.len();
        if bytes > Attachment::MAX_BYTES {
            let most = Attachment::MAX_BYTES >> 20;
            return Err(bad_input(format!("{} holds more than {most} MB; split it", path.display())));
        }
        if kind == OwnData::File {
            check_lines(&attachment.0, &file)?;
        }
        run.files.insert(name, attachment.id());
        if !attachments.contains(&attachment) {
            attachments.push(attachment);
        }
    }
    Ok(())
}

fn check_lines(text: &str, file: &Path) -> Result<()> {
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let is_object = |line: &str| line.trim_start().starts_with('{') && line.trim_end().ends_with('}');
    match lines
        .clone()
        .find(|(_, line)| !is_object(line))
        .map(|(number, _)| number)
        .or(lines.count().eq(&0).then_some(1))
    {
        Some(number) => Err(bad_input(format!(
            "{}:{number}: this is not JSON Lines; write each problem as one object on one line",
            file.display()
        ))),
        None => Ok(()),
    }
}

/// Without hidden files and Python's caches.
fn files_in(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let folder = folder.canonicalize().on_file("read", folder).map_err(bad_input)?;
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "__pycache__")
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(&folder).follow_links(true).into_iter().filter_entry(is_wanted) {
        let path = entry.map_err(bad_input)?.into_path();
        let name = path.strip_prefix(folder.parent().unwrap_or(&folder))?.to_string_lossy().into_owned();
        files.extend(path.is_file().then_some((name, path)));
        if files.len() > MOST_FILES {
            let folder = folder.display();
            return Err(bad_input(format!(
                "{folder} holds over {MOST_FILES} files; give the tasks' own folder"
            )));
        }
    }
    if !files.iter().any(|(name, _)| name.ends_with(".yaml")) {
        return Err(bad_input(format!(
            "{} holds no task's `.yaml` file; give a folder that does",
            folder.display()
        )));
    }
    Ok(files)
}
