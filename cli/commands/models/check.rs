//! `models check`: validates without touching the network.

use crate::context::{Context, read_input};
use crate::failure::bad_input;
use crate::output;
use anyhow::Result;
use llmfleet_common::{Source, text::count};
use llmfleet_registry::{Invalid, Problem, Registry, parse_plan};
use serde_json::json;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet models check
  llmfleet models check night.yaml --registry lab.yaml")]
pub(super) struct Args {
    /// Plan files to check against the registry
    #[arg(value_name = "PLAN")]
    plans: Vec<PathBuf>,
}

pub(super) fn run(args: &Args, context: &Context) -> Result<ExitCode> {
    let file = &context.registry_path;
    let (registry, mut errors) =
        match Registry::parse(&context.registry_text()?, file, dirs::home_dir().as_deref()) {
            Ok(registry) => (registry, Vec::new()),
            Err(invalid) => (Registry::default(), invalid.problems),
        };
    if errors.is_empty() {
        errors = plan_errors(&args.plans, &registry.clone().with_built_in())?;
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
        output::print(format_args!("{} is valid, with {}.", file.display(), count(variants, "variant")))?;
        args.plans.iter().try_for_each(|plan| output::print(format_args!("{} is valid.", plan.display())))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn plan_errors(plans: &[PathBuf], registry: &Registry) -> Result<Vec<Problem>> {
    let mut errors = Vec::new();
    for plan in plans {
        if let Err(invalid) = parse_plan(&read_input(plan)?, plan, registry) {
            errors.extend(invalid.problems);
        }
    }
    Ok(errors)
}

/// These are no errors: the file may be on a disk that is not mounted just now.
fn absent_files(registry: &Registry) -> Vec<(&String, &PathBuf)> {
    let absent = registry.variants().iter().filter_map(|variant| match &variant.source {
        Source::File { path } if !path.exists() => Some((&variant.key, path)),
        _ => None,
    });
    absent.collect()
}
