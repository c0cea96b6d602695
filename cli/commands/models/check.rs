//! `models check`: validates without touching the network.

use crate::context::{Context, read_input};
use crate::failure::bad_input;
use crate::output;
use crate::tasks::{PlanText, TaskFlags, Wishes};
use anyhow::Result;
use llmfleet_common::{Source, text::count};
use llmfleet_registry::{Invalid, Problem, Registry, parse_plan};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet models check
  llmfleet models check night.yaml --registry lab.yaml")]
pub(super) struct Args {
    /// Plan files to check, with the suites and schedules that they name
    #[arg(value_name = "PLAN")]
    plans: Vec<PathBuf>,
}

pub(super) async fn run(args: &Args, context: &Context) -> Result<ExitCode> {
    let file = &context.registry_path;
    let (registry, mut errors) =
        match Registry::parse(&context.registry_text()?, file, dirs::home_dir().as_deref()) {
            Ok(registry) => (registry, Vec::new()),
            Err(invalid) => (Registry::default(), invalid.problems),
        };
    if errors.is_empty() {
        errors = plan_errors(&args.plans, &registry.clone().with_built_in(), context).await?;
    }
    let absent = absent_files(&registry);
    let variants = registry.variants().len();
    if context.json {
        output::json(&json!({
            "registry": file.to_string_lossy(),
            "valid": errors.is_empty(),
            "variants": variants,
            "errors": errors,
            "warnings": registry.warnings(),
            "absent_files": absent.iter().map(|(key, _)| key).collect::<Vec<_>>(),
        }))?;
    }
    registry.warnings().iter().for_each(output::warn);
    for (key, path) in &absent {
        output::warn(format_args!("`{key}` names {}, which is not on this machine", path.display()));
    }
    if !errors.is_empty() {
        return Err(bad_input(Invalid { problems: errors }));
    }
    if !context.json {
        let name = if file.exists() { file.display().to_string() } else { "The built-in registry".into() };
        output::print(format_args!("{name} is valid, with {}.", count(variants, "variant")))?;
        args.plans.iter().try_for_each(|plan| output::print(format_args!("{} is valid.", plan.display())))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn plan_errors(plans: &[PathBuf], registry: &Registry, context: &Context) -> Result<Vec<Problem>> {
    let mut errors = Vec::new();
    for path in plans {
        let text = read_input(path)?;
        let parsed = match parse_plan(&text, path, registry) {
            Ok(plan) => plan,
            Err(invalid) => {
                let as_registry = Registry::parse(&text, path, dirs::home_dir().as_deref());
                if as_registry.is_ok_and(|own| !own.variants().is_empty()) {
                    let file = path.display();
                    return Err(bad_input(format!(
                        "{file} is a registry, not a plan; check it with `--registry {file}`"
                    )));
                }
                errors.extend(invalid.problems);
                continue;
            }
        };
        let (plan, flags) = (Some(PlanText { text: &text, path }), &TaskFlags::default());
        let resolved = (Wishes { context, registry, plan, flags, may_fetch: false }).resolve().await;
        if let Err(error) = resolved.and_then(|resolved| resolved.check_only(&parsed)) {
            errors.extend(error.to_string().lines().map(|line| problem(line, path)));
        }
    }
    Ok(errors)
}

/// A task's error starts with its place where it has one, which may be in a file that the plan names.
fn problem(text: &str, plan: &Path) -> Problem {
    let placed = || {
        let (place, message) = text.split_once(": ")?;
        let mut parts = place.rsplitn(3, ':');
        let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        Some(Problem { file: parts.next()?.into(), line, column, message: message.into() })
    };
    placed().unwrap_or_else(|| Problem { file: plan.into(), line: 1, column: 1, message: text.into() })
}

/// These are no errors: the file may be on a disk that is not mounted just now.
fn absent_files(registry: &Registry) -> Vec<(&String, &PathBuf)> {
    let absent = registry.variants().iter().filter_map(|variant| match &variant.source {
        Source::File { path } if !path.exists() => Some((&variant.key, path)),
        _ => None,
    });
    absent.collect()
}
