//! `evaluate`: a request's candidates against its acceptance criteria.

mod candidates;
mod trials;
mod view;

use super::sweep::{Launch, Launched, await_machines};
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::{bad_input, exit_code};
use crate::output;
use crate::scope::{selector, within};
use crate::tasks::suites::{fill_content, suite_error, variant_key};
use anyhow::Result;
use candidates::Candidates;
use llmfleet_advice::evaluate::{Evaluation, Metric, evaluate};
use llmfleet_common::text::shell_word;
use llmfleet_common::{
    Plan, Selection, SpeedMatrix, Suite, SweepId, SweepRequest, Task, Variant, exit, rough_tokens,
};
use llmfleet_proto::Call;
use llmfleet_registry::Registry;
use llmfleet_suites::{Request, Settings, read_request};
use std::path::PathBuf;
use std::process::ExitCode;
use trials::Gathered;

const GENERATED_TOKENS: u32 = 128;
const PROMPT_STEP: u32 = 1024;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if a candidate meets every criterion, and with 1 if none is known to.

Examples:
  llmfleet evaluate request.yaml
  llmfleet evaluate request.yaml --machine tower --dry-run")]
pub(crate) struct Args {
    /// Candidates, scenarios, scorers, hardware limits and acceptance criteria, in AI_Eval's format
    #[arg(value_name = "REQUEST")]
    file: PathBuf,
    /// The machines that it must hold on: a name or profile, or label=, chip=, vendor=, memory>=
    #[arg(long = "machine", value_name = "SELECTOR", value_delimiter = ',', value_parser = selector)]
    machines: Vec<String>,
    /// The prompt length at which speed and memory are measured [default: one that holds the longest scenario]
    #[arg(long, value_name = "N", value_parser = within(SpeedMatrix::MIN_PROMPT..=SpeedMatrix::MAX_PROMPT))]
    prompt: Option<u32>,
    /// Variants that also mark each answer by the rubric
    #[arg(long = "judge", value_name = "KEY", value_delimiter = ',')]
    judges: Vec<String>,
    /// Ask and measure again, even what is stored
    #[arg(long)]
    rerun: bool,
    /// Measure on this machine, even where a fleet's controller is running
    #[arg(long, conflicts_with = "detach")]
    here: bool,
    #[command(flatten)]
    launch: Launch,
}

#[derive(serde::Serialize)]
struct Report<'a> {
    request_id: &'a str,
    #[serde(flatten)]
    evaluation: &'a Evaluation,
    sweep: SweepId,
}

impl Args {
    /// The command that takes up what this one leaves.
    fn again(&self) -> String {
        let prompt = self.prompt.map(|tokens| tokens.to_string()).unwrap_or_default();
        let flags =
            [("machine", self.machines.join(",")), ("prompt", prompt), ("judge", self.judges.join(","))];
        let flags = flags.iter().filter(|(_, value)| !value.is_empty());
        let flags: String = flags.map(|(flag, value)| format!(" --{flag} {}", shell_word(value))).collect();
        let here = if self.here { " --here" } else { "" };
        format!("llmfleet evaluate {}{flags}{here}", shell_word(&self.file.to_string_lossy()))
    }

    /// A candidate's own model would leave its answers unjudged.
    fn panel(&self, registry: &Registry, candidates: &[Variant]) -> Result<Vec<Variant>> {
        let key = |name: &String| {
            variant_key(registry, name).map_err(|cause| bad_input(format!("--judge: {cause}")))
        };
        let keys: std::collections::BTreeSet<_> = self.judges.iter().map(key).collect::<Result<_>>()?;
        let judges: Vec<_> = keys.iter().filter_map(|key| registry.get(key)).cloned().collect();
        match judges.iter().find(|judge| candidates.iter().any(|one| one.model_id == judge.model_id)) {
            Some(judge) => {
                Err(bad_input(format!("--judge: {} is a candidate's model; name another", judge.key)))
            }
            None => Ok(judges),
        }
    }
}

/// A length of the default matrix where one will do, since a sweep may have measured it already.
fn prompt_length(suite: &Suite) -> u32 {
    let prompts = suite.items.iter().flat_map(|item| &item.messages);
    let longest = prompts.map(|message| rough_tokens(&message.content)).max().unwrap_or_default();
    let usual = SpeedMatrix::default().prompt.into_iter().find(|&length| length >= longest);
    usual.unwrap_or(longest.min(SpeedMatrix::MAX_PROMPT - PROMPT_STEP).next_multiple_of(PROMPT_STEP))
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Request { candidates, scenarios, settings, scorers, terms } =
        read_request(&args.file, !args.judges.is_empty()).map_err(suite_error)?;
    let registry = context.registry()?.with_built_in();
    let Candidates { variants, current } =
        Candidates::find(&candidates, terms.current_model.as_deref(), &args.file, &registry, context).await?;
    let judges = args.panel(&registry, &variants)?;
    scenarios.warnings.iter().for_each(output::warn);

    let assistants: Vec<_> = judges.iter().map(|judge| judge.key.clone()).collect();
    let mut run = Settings { judges: Some(assistants.clone()), ..settings }.run(&scenarios);
    let suite = scenarios.suite.unwrap_or_default();
    let attachment = fill_content(&mut run, &suite)?;
    // A hosted model's answers are timed themselves, and it takes none of the user's memory.
    let mut metrics = terms.criteria.iter().map(|criterion| criterion.metric);
    let has_local = variants.iter().any(|variant| variant.endpoint().is_none());
    let needs_speed =
        metrics.any(|metric| metric == Metric::TokensPerSecond || (has_local && metric.needs_speed()));
    let prompt = vec![args.prompt.unwrap_or_else(|| prompt_length(&suite))];
    let plan = Plan {
        name: Some(suite.name.clone()),
        selection: Selection { machines: args.machines.clone(), ..Selection::default() },
        assistants,
        speed: SpeedMatrix { prompt, generate: vec![GENERATED_TOKENS], ..SpeedMatrix::default() },
        skips_speed: !needs_speed,
        tasks: vec![Task::Suite(run)],
        ..Plan::default()
    };
    let request = SweepRequest::new(plan, variants.iter().cloned().chain(judges), args.rerun);
    let (sweep, again) = (request.id, args.again());

    Connection::with(context, async |connection| {
        let overview = await_machines(connection, !args.here && !args.launch.detaches()).await?;
        args.launch.attach(vec![attachment], connection).await?;
        let launched = args.launch.measure(request, args.here, &overview, &again, connection, context);
        let was_interrupted = match Box::pin(launched).await? {
            Launched::Told(code) => return Ok(code),
            Launched::Ended { was_interrupted } => was_interrupted,
        };
        let report = connection.ask(&Call::SweepReport(sweep)).await?;
        let gathered = Gathered::of(report, &suite, &scorers, connection, context).await?;
        let evaluation = evaluate(&gathered.trials(&variants, &current), &terms);
        if context.json {
            output::json(&Report { request_id: &suite.name, evaluation: &evaluation, sweep })?;
        } else {
            view::show(&evaluation, &suite.name, &again)?;
        }
        let code = exit_code(evaluation.recommended_model.is_some());
        Ok(if was_interrupted { ExitCode::from(exit::INTERRUPTED) } else { code })
    })
    .await
}
