//! `import`: another tool's or another fleet's results.

use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, Column, Table, local_time};
use anyhow::Result;
use llmfleet_analysis::status::MachineStatus;
use llmfleet_common::text::count;
use llmfleet_common::{
    Amendment, Caveat, Evidence, Import, ImportId, Intake, Machine, MachineStamp, OutsideTool, Parcel,
    TestKind, WholeResult,
};
use llmfleet_exchange::import::{BenchPressPlace, Known, Reading, benchpress_ranking, chip_as_machine, read};
use llmfleet_proto::{Call, MAX_QUESTION_BYTES, to_json};
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// The controller does nothing else while it takes one call's parcels.
const CALL_BYTES: usize = 4 << 20;
const MOST_PARCEL_BYTES: usize = MAX_QUESTION_BYTES - (1 << 20);

#[derive(clap::Args)]
#[command(
    after_help = "Reads llm-bench, llama-bench, lm-eval, BenchPress, compare-llms, ProgramBench and llmfleet's own
exports, and tells them apart itself. Importing the same results again changes nothing.

Examples:
  llmfleet import ~/llm-bench/results --machine \"Apple M5 Max 128GB\"
  llmfleet import bench.json --machine studio --variant qwen3-8b-q4_k_m
  llmfleet import fleet.jsonl
  llmfleet import --list"
)]
pub(crate) struct Args {
    /// A file, or a folder of results
    #[arg(value_name = "PATH", required_unless_present = "list")]
    path: Option<PathBuf>,
    /// Where it ran: a machine of the fleet, `here`, or a chip such as "RTX 4090 24GB"
    #[arg(long, value_name = "NAME", value_parser = name)]
    machine: Option<String>,
    /// The variant that the files are about, where they hold one model
    #[arg(long, value_name = "KEY", value_parser = name)]
    variant: Option<String>,
    /// ProgramBench's folder of tasks, which says what tests to ignore
    #[arg(long, value_name = "DIR")]
    tasks: Option<PathBuf>,
    /// Read and check the files, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// List the imports so far
    #[arg(long, conflicts_with_all = ["path", "machine", "variant", "tasks", "dry_run"])]
    list: bool,
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_name = (1..=200).contains(&text.trim().len()) && !text.contains(char::is_control);
    is_name.then(|| text.trim().to_owned()).ok_or("give one line of 1 to 200 bytes")
}

#[derive(Serialize)]
struct Report {
    import: ImportId,
    tools: BTreeSet<OutsideTool>,
    machine: Option<String>,
    speed_results: usize,
    speed_runs: usize,
    quality_results: usize,
    load_results: usize,
    divergence_results: usize,
    /// `None` in a dry run.
    #[serde(flatten)]
    intake: Option<Intake>,
    notes: Vec<String>,
    benchpress: Vec<BenchPressPlace>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Some(path) = &args.path else {
        return list(context).await;
    };
    let mut notes = Vec::new();
    let machine = match &args.machine {
        Some(name) => Some(find_machine(name, context, &mut notes).await?),
        None => None,
    };
    let programbench = |folder: &Path| {
        llmfleet_harnesses::read_programbench(folder, args.tasks.as_deref(), None)
            .map_err(|error| error.to_string())
    };
    let known = Known {
        machine,
        variant: args.variant.as_deref(),
        registry: &context.registry()?.with_built_in(),
        programbench: &programbench,
    };
    let mut reading = read(path, &known).map_err(bad_input)?;
    notes.append(&mut reading.notes);
    let mut report = Report::of(&reading, known.machine, notes);
    let is_unplaced = |result: &WholeResult| {
        result.round.imported.iter().any(|one| one.limits.contains(&Caveat::UnknownMachine))
    };
    let has_unplaced = reading.results().any(is_unplaced);
    let calls = in_calls(reading.parcels)?;
    if !args.dry_run {
        let source = std::path::absolute(path)?.to_string_lossy().into();
        let import = Import {
            id: reading.id,
            source,
            tools: report.tools.clone(),
            at: Default::default(),
            results: 0,
        };
        report.intake =
            Some(Connection::with(context, async |connection| send(calls, import, connection).await).await?);
    }
    if has_unplaced && report.intake.is_none_or(|intake| intake.added > 0) {
        report.notes.push("The files do not say where they ran; import them again with `--machine`.".into());
    }
    if context.json { output::json(&report) } else { report.show() }?;
    Ok(ExitCode::SUCCESS)
}

async fn find_machine(name: &str, context: &Context, notes: &mut Vec<String>) -> Result<MachineStamp> {
    let fleet: Vec<MachineStatus> =
        Connection::with(context, async |connection| connection.ask(&Call::Machines).await).await?;
    let is_meant = |machine: &Machine| machine.name.eq_ignore_ascii_case(name);
    if let Some(status) = fleet.iter().find(|status| is_meant(&status.machine)) {
        return Ok(status.machine.stamp());
    }
    let here = context.station().await?.machine;
    if is_meant(&here) || name.eq_ignore_ascii_case("here") {
        return Ok(here.stamp());
    }
    notes.push(format!("No machine of the fleet is named `{name}`, so that is taken as a chip."));
    Ok(chip_as_machine(name))
}

fn in_calls(parcels: Vec<Parcel>) -> Result<Vec<Vec<Parcel>>> {
    let (mut calls, mut bytes) = (Vec::<Vec<Parcel>>::new(), 0);
    for parcel in parcels {
        let size = to_json(&parcel).len();
        if size > MOST_PARCEL_BYTES {
            let what = match &parcel {
                Parcel::Result(result) => {
                    format!("{}, {}", result.round.cell.series(), result.round.cell.test)
                }
                _ => "a suite with its answers".into(),
            };
            let (size, most) = (size >> 20, MOST_PARCEL_BYTES >> 20);
            return Err(bad_input(format!(
                "{what} takes {size} MB, and one result may take {most}; import it without its samples"
            )));
        }
        bytes += size;
        match calls.last_mut().filter(|_| bytes <= CALL_BYTES) {
            Some(call) => call.push(parcel),
            None => {
                calls.push(vec![parcel]);
                bytes = size;
            }
        }
    }
    Ok(calls)
}

async fn send(calls: Vec<Vec<Parcel>>, import: Import, connection: &mut Connection) -> Result<Intake> {
    let (upload, mut total) = (ImportId::generate(), Intake::default());
    for parcels in calls {
        let stage = Call::Amend(Box::new(Amendment::Stage { upload, import: import.id, parcels }));
        let Intake { added, updated, known, withdrawn } = connection.ask(&stage).await?;
        total.added += added;
        total.updated += updated;
        total.known += known;
        total.withdrawn += withdrawn;
    }
    connection.ask::<()>(&Call::Amend(Box::new(Amendment::Commit { upload, import }))).await?;
    Ok(total)
}

impl Report {
    fn of(reading: &Reading, machine: Option<MachineStamp>, notes: Vec<String>) -> Self {
        let of_kind = |kind| reading.results().filter(|result| result.round.cell.test.kind() == kind).count();
        let runs = |result: &WholeResult| match &result.evidence {
            Some(Evidence::ReportedSpeed(speed)) => speed.runs.len(),
            _ => result.samples.len(),
        };
        let origins = || reading.results().flat_map(|result| &result.round.imported);
        Self {
            import: reading.id,
            tools: origins().map(|imported| imported.tool).collect(),
            machine: machine.map(|machine| machine.name),
            speed_results: of_kind(TestKind::Speed),
            speed_runs: reading.results().map(runs).sum(),
            quality_results: of_kind(TestKind::Quality),
            load_results: of_kind(TestKind::Load),
            divergence_results: of_kind(TestKind::Divergence),
            intake: None,
            notes,
            benchpress: benchpress_ranking(reading.results()),
        }
    }

    fn show(&self) -> Result<()> {
        let counted = |parts: &[(usize, &str)], word: fn(usize, &str) -> String| {
            let some =
                parts.iter().filter(|(number, _)| *number > 0).map(|(number, what)| word(*number, what));
            some.collect::<Vec<_>>().join(", ")
        };
        let found = [
            (self.speed_runs, "speed run"),
            (self.speed_results, "speed result"),
            (self.quality_results, "score"),
            (self.load_results, "load result"),
            (self.divergence_results, "divergence result"),
        ];
        let found = counted(&found, count).replacen("runs, ", "runs in ", 1).replacen("run, ", "run in ", 1);
        output::paragraph(&format!("Read {found} from {}.", tools(&self.tools)))?;
        output::paragraph(&match self.intake {
            None => "Nothing was stored, since this is a dry run.".into(),
            Some(Intake { added, updated, known, withdrawn }) => {
                let parts = [
                    (added, "new"),
                    (updated, "in place of an earlier import's"),
                    (known, "already stored"),
                    (withdrawn, "withdrawn, which `llmfleet results restore` undoes"),
                ];
                let head = if added + updated > 0 {
                    format!("Import {}", self.import.short())
                } else {
                    "Nothing changed".into()
                };
                format!("{head}: {}.", counted(&parts, |number, what| format!("{number} {what}")))
            }
        })?;
        self.notes.iter().try_for_each(|note| output::note("note:", note))?;
        show_ranking(&self.benchpress)?;
        if self.intake.is_none() {
            return Ok(());
        }
        output::next_step(match (self.speed_results, self.quality_results) {
            (_, 0) => "`llmfleet results` shows them.",
            (0, _) => "`llmfleet results --suite` shows the scores.",
            _ => "`llmfleet results` shows the speeds, and `llmfleet results --suite` the scores.",
        })
    }
}

fn tools(tools: &BTreeSet<OutsideTool>) -> String {
    tools.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn show_ranking(ranking: &[BenchPressPlace]) -> Result<()> {
    if ranking.len() < 2 {
        return Ok(());
    }
    let figures = ["BenchPress's\ncomposite", "every reply\ncounted", "rank with\nties"].map(Column::number);
    let mut table =
        Table::new([Column::number("BenchPress's\nrank"), Column::text("model")].into_iter().chain(figures));
    for row in ranking {
        let (shown, score) = (format!("{:.4}", row.benchpress_composite), format!("{:.4}", row.score));
        table.row([
            row.benchpress_rank.to_string(),
            row.variant_key.clone(),
            shown,
            score,
            row.place.to_string(),
        ]);
    }
    output::print(format_args!("\n{table}\n"))?;
    output::paragraph(
        "A rank with ties counts only the models that paired tests show to be better; = marks a tie.",
    )
}

async fn list(context: &Context) -> Result<ExitCode> {
    let call = Call::Amend(Box::new(Amendment::Imports));
    let imports: Vec<Import> =
        Connection::with(context, async |connection| connection.ask(&call).await).await?;
    if context.json {
        output::json(&imports)?;
    } else if imports.is_empty() {
        output::paragraph("Nothing has been imported.")?;
    } else {
        let titles = ["import", "at", "from"].map(Column::text);
        let mut table =
            Table::new(titles.into_iter().chain([Column::number("results"), Column::text("path")]));
        for Import { id, source, tools: from, at, results } in imports {
            table.row([id.short(), local_time(at), tools(&from), results.to_string(), source]);
        }
        output::print(table)?;
        output::next_step("`llmfleet results exclude --import ID --reason TEXT` withdraws one.")?;
    }
    Ok(ExitCode::SUCCESS)
}
