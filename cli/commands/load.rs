//! `load`: a sweep of load levels, or of a batch schedule, and nothing else.

use super::endpoint_flags::EndpointFlags;
use super::sweep::{Launch, await_machines, retry_command};
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output;
use crate::tasks::Resolved;
use crate::tasks::load::{LoadSpec, built_in_schedule};
use anyhow::Result;
use llmfleet_common::{MachineSelector, Plan, Selection, SweepRequest, Variant};
use llmfleet_registry::runtime_name;
use std::path::Path;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet load --url http://localhost:8000/v1 --concurrency 1,4,16 --prompt 256 --gen 128
  llmfleet load --url http://localhost:8000/v1 --rate 2,8 --poisson --duration 2m
  llmfleet load --variant smollm2-135m-q8_0 --search --max-ttft 500ms --max-tpot 50ms
  llmfleet load --variant smollm2-135m-q8_0 --batches standard --gen 512")]
pub(crate) struct Args {
    /// These variants of the registry, in place of --url; `*` matches any text
    #[arg(long = "variant", value_name = "KEY", value_delimiter = ',')]
    variants: Vec<String>,
    /// What serves them: llama.cpp, ollama, mlx, vllm or another
    #[arg(long = "runtime", value_name = "NAME", value_delimiter = ',')]
    runtimes: Vec<String>,
    /// A name or profile, or label=, chip=, vendor=, memory>=; join conditions with +
    #[arg(long = "machine", value_name = "SELECTOR", value_delimiter = ',')]
    machines: Vec<String>,
    /// Measure on this machine, even where a fleet's controller is running; --url always does
    #[arg(long, conflicts_with = "detach")]
    here: bool,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten, next_help_heading = "Endpoint")]
    endpoint: EndpointFlags,
    #[command(flatten)]
    spec: LoadSpec,
    /// Run a batch schedule, from its first unfinished batch: `standard`, or a file
    #[arg(long, value_name = "NAME_OR_FILE", help_heading = "Batches")]
    batches: Option<String>,
    /// Run the schedule's finished batches again; levels always are
    #[arg(long, help_heading = "Batches")]
    rerun: bool,
    /// Print a built-in schedule, to edit into one of your own
    #[arg(long, value_name = "NAME", help_heading = "Batches")]
    print_schedule: Option<String>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if let Some(name) = &args.print_schedule {
        let text = built_in_schedule(name)?;
        if context.json {
            output::json(&text)?
        } else {
            output::write(text.as_bytes())?
        }
        return Ok(ExitCode::SUCCESS);
    }
    let mut resolved = Resolved::default();
    match args.batches.clone() {
        Some(schedule) => {
            args.spec.for_batches(schedule)?.resolve(Path::new(""), context, true, &mut resolved).await?
        }
        None => args.spec.resolve_flags(&mut resolved)?,
    }
    let selection = args.selection()?;
    let variants = args.variants(&selection, context).await?;
    let plan = Plan {
        name: Some("load".into()),
        selection: Selection { variants: Vec::new(), models: Vec::new(), ..selection },
        skips_speed: true,
        tasks: resolved.tasks,
        ..Plan::default()
    };
    let here = args.here || args.endpoint.are_given();
    Connection::with(context, async |connection| {
        let overview = await_machines(connection, !here).await?;
        let request = SweepRequest::new(plan, variants, args.rerun || args.batches.is_none());
        let again = retry_command(request.id);
        args.launch.attach(resolved.attachments, connection).await?;
        Box::pin(args.launch.start(request, here, &overview, &again, connection, context)).await
    })
    .await
}

impl Args {
    /// Without an endpoint, `--model` names a model of the registry.
    fn selection(&self) -> Result<Selection> {
        MachineSelector::parse_all(&self.machines).map_err(bad_input)?;
        let runtime = |name: &String| runtime_name(name.trim()).map(str::to_lowercase).map_err(bad_input);
        Ok(Selection {
            variants: self.variants.iter().map(|key| key.trim().to_owned()).collect(),
            models: self.endpoint.model.iter().cloned().collect(),
            runtimes: self.runtimes.iter().map(runtime).collect::<Result<_>>()?,
            machines: self.machines.clone(),
        })
    }

    async fn variants(&self, selection: &Selection, context: &Context) -> Result<Vec<Variant>> {
        if self.endpoint.are_given() && (!self.variants.is_empty() || self.launch.detaches()) {
            return Err(bad_input(
                "an endpoint's flags go with neither --variant nor --detach; `llmfleet models add` makes it a variant",
            ));
        }
        if let Some(variant) = self.endpoint.variant(context).await? {
            return Ok(vec![variant]);
        }
        if selection.variants.is_empty() && selection.models.is_empty() {
            return Err(bad_input("name a server with --url, or a model of the registry with --variant"));
        }
        let registry = context.registry()?.with_built_in();
        Ok(registry.select(selection).map_err(bad_input)?.into_iter().cloned().collect())
    }
}
