//! `results exclude` and `results restore`.

use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, Column, Table, local_time};
use crate::scope::moment;
use anyhow::Result;
use jiff::Timestamp;
use llmfleet_common::text::count;
use llmfleet_common::{Amendment, Excluded, Suspect, Withdrawal, WithdrawalId};
use llmfleet_proto::Call;
use serde_json::{Value, json};
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum Action {
    /// Withdraw a sweep's, a machine's or an import's results, or one; with none named, list what is withdrawn
    #[command(after_help = "Examples:
  llmfleet results exclude --sweep last --reason \"a backup ran all night\"
  llmfleet results exclude --machine tower --since 2027-03-01 --reason \"a fan failed\"
  llmfleet results exclude --list")]
    Exclude {
        #[command(flatten)]
        named: Named,
        /// Only what the machine measured since a date or time, or in the last 12h or 3d
        #[arg(long, value_name = "TIME", requires = "machine", conflicts_with_all = ["id", "sweep", "import", "result"], value_parser = moment)]
        since: Option<Timestamp>,
        /// Why, for whoever reads the list later
        #[arg(long, value_name = "TEXT", requires = "Named")]
        reason: Option<String>,
        /// List what is withdrawn
        #[arg(long, conflicts_with = "Named")]
        list: bool,
    },
    /// Undo a withdrawal, named by its id or as it was excluded
    #[command(after_help = "Examples:
  llmfleet results restore 5f3a9c21
  llmfleet results restore --machine tower")]
    Restore {
        #[command(flatten)]
        named: Named,
    },
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct Named {
    /// The id of a sweep, an import or a result; to restore, also that of a withdrawal
    #[arg(value_name = "ID")]
    id: Option<String>,
    /// An id from `sweep list`, a plan's name, or `last`
    #[arg(long, value_name = "SWEEP")]
    sweep: Option<String>,
    /// A machine's name
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// An id from `import --list`, or `last`
    #[arg(long, value_name = "ID")]
    import: Option<String>,
    /// The `round` of a row of `results --json`
    #[arg(long, value_name = "ID")]
    result: Option<String>,
}

impl Named {
    fn suspect(self, since: Option<Timestamp>) -> Option<Suspect> {
        let machine = self.machine.map(|name| Suspect::Machine { name, since });
        let by_id =
            [self.id.map(Suspect::Any), self.sweep.map(Suspect::Sweep), self.import.map(Suspect::Import)];
        by_id.into_iter().flatten().next().or(self.result.map(Suspect::Result)).or(machine)
    }
}

async fn ask<Answer: serde::de::DeserializeOwned>(
    amendment: Amendment,
    connection: &mut Connection,
) -> Result<Answer> {
    connection.ask(&Call::Amend(Box::new(amendment))).await
}

pub(crate) async fn run(action: Action, context: &Context) -> Result<ExitCode> {
    Connection::with(context, async |connection| match action {
        Action::Exclude { named, since, reason, .. } => match named.suspect(since) {
            Some(suspect) => exclude(suspect, reason, connection, context).await,
            None => list(&ask::<Vec<_>>(Amendment::Withdrawals, connection).await?, context),
        },
        Action::Restore { named } => {
            let unnamed = || bad_input("name what to restore; `llmfleet results exclude --list` has the ids");
            restore(named.suspect(None).ok_or_else(unnamed)?, connection, context).await
        }
    })
    .await?;
    Ok(ExitCode::SUCCESS)
}

async fn exclude(
    suspect: Suspect,
    reason: Option<String>,
    connection: &mut Connection,
    context: &Context,
) -> Result<()> {
    let (id, reason) =
        (WithdrawalId::generate(), reason.ok_or_else(|| bad_input("say why, with --reason TEXT"))?);
    let done: Withdrawal = ask(Amendment::Exclude { id, suspect, reason }, connection).await?;
    if context.json {
        return output::json(&row(&done));
    }
    output::paragraph(&match done.id == id {
        true => format!("Withdrew {} of {}.", count(done.results, "result"), what(&done)),
        false => format!("Nothing changed: {} was withdrawn at {}.", what(&done), local_time(done.at)),
    })?;
    output::next_step(&format!(
        "`llmfleet coverage` shows what is open again, and `llmfleet results restore {}` undoes this.",
        done.id.short()
    ))
}

async fn restore(suspect: Suspect, connection: &mut Connection, context: &Context) -> Result<()> {
    let all: Vec<Withdrawal> = ask(Amendment::Withdrawals, connection).await?;
    let (Suspect::Any(text)
    | Suspect::Sweep(text)
    | Suspect::Import(text)
    | Suspect::Result(text)
    | Suspect::Machine { name: text, .. }) = &suspect;
    let text = text.trim().to_lowercase();
    let mut of_kind = all.iter().filter(|one| {
        matches!(
            (&suspect, &one.what),
            (Suspect::Any(_), _)
                | (Suspect::Sweep(_), Excluded::Sweep(_))
                | (Suspect::Import(_), Excluded::Import(_))
                | (Suspect::Result(_), Excluded::Result(_))
                | (Suspect::Machine { .. }, Excluded::Machine { .. })
        )
    });
    let is_meant = |one: &&Withdrawal| {
        let names = [one.id.to_string(), target(&one.what).1.to_lowercase()];
        names
            .iter()
            .any(|name| *name == text || (text.len() == one.id.short().len() && name.ends_with(&text)))
    };
    let mut meant: Vec<_> = of_kind.clone().filter(is_meant).collect();
    meant.extend(of_kind.next_back().filter(|_| text == "last" && meant.is_empty()));
    if meant.is_empty() {
        return Err(bad_input(format!("`{text}` is not withdrawn; see `llmfleet results exclude --list`")));
    }
    for withdrawal in &meant {
        ask::<()>(Amendment::Restore(withdrawal.id), connection).await?;
    }
    if context.json {
        return output::json(&meant.into_iter().map(row).collect::<Vec<_>>());
    }
    meant.into_iter().try_for_each(|one| {
        output::paragraph(&format!("Restored {}, which had {}.", what(one), count(one.results, "result")))
    })
}

fn list(withdrawals: &[Withdrawal], context: &Context) -> Result<()> {
    if context.json {
        return output::json(&withdrawals.iter().map(row).collect::<Vec<_>>());
    }
    if withdrawals.is_empty() {
        return output::paragraph("Nothing is withdrawn.");
    }
    let titles = ["id", "at", "withdrawn"].map(Column::text);
    let mut table = Table::new(titles.into_iter().chain([Column::number("results"), Column::text("reason")]));
    for one in withdrawals {
        table.row([
            one.id.short(),
            local_time(one.at),
            what(one),
            one.results.to_string(),
            one.reason.clone(),
        ]);
    }
    output::print(table)?;
    output::next_step("`llmfleet results restore ID` undoes one.")
}

fn what(withdrawal: &Withdrawal) -> String {
    let since = target(&withdrawal.what).2.map(|since| format!(" since {}", local_time(since)));
    format!("{}{}", withdrawal.what, since.unwrap_or_default())
}

/// Its kind, its id or name, and from when.
fn target(what: &Excluded) -> (&'static str, String, Option<Timestamp>) {
    match what {
        Excluded::Sweep(id) => ("sweep", id.to_string(), None),
        Excluded::Import(id) => ("import", id.to_string(), None),
        Excluded::Result(id) => ("result", id.to_string(), None),
        Excluded::Machine { name, since, .. } => ("machine", name.clone(), *since),
    }
}

fn row(Withdrawal { id, at, what, reason, results, .. }: &Withdrawal) -> Value {
    let (kind, target, since) = target(what);
    json!({"id": id, "at": at, "kind": kind, "target": target, "since": since, "results": results, "reason": reason})
}
