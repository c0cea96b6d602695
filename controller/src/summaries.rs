//! What a sweep leaves when it ends: a summary in the home, and a call to its webhook.

use crate::core::{Core, store_failure};
use jiff::tz::TimeZone;
use llmfleet_advice::changes::changes;
use llmfleet_analysis::coverage::Status as CellStatus;
use llmfleet_analysis::ledger::Entry;
use llmfleet_analysis::status::SweepStatus;
use llmfleet_common::text::{count, local_time};
use llmfleet_common::{ChangesInquiry, FileContext, Placement, Record, RoundId, SweepEnd, SweepId};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;
use tonic::Status;

const MOST_GAPS: usize = 20;
const MOST_CHANGES: usize = 20;
const CALL_TIME: Duration = Duration::from_secs(10);
/// The waits between a fleet's attempts. A command makes one.
const RETRY_SECONDS: [u64; 5] = [2, 10, 60, 300, 1800];

impl Core {
    /// Calls the webhooks that the last controller did not get to.
    pub(crate) fn tell_untold(&mut self) {
        let untold = self.store.sweeps().iter().filter(|(_, entry)| entry.is_untold && entry.ended.is_some());
        untold.map(|(sweep, _)| *sweep).collect::<Vec<_>>().into_iter().for_each(|sweep| self.tell(sweep));
    }

    pub(crate) fn tell(&mut self, sweep: SweepId) {
        let is_due = self
            .store
            .sweeps()
            .get(&sweep)
            .is_some_and(|entry| (entry.here.is_none() && !entry.is_arena) || entry.is_untold);
        if is_due && let Err(status) = self.try_to_tell(sweep) {
            tracing::warn!("sweep {} has no summary: {}", sweep.short(), status.message());
        }
    }

    fn try_to_tell(&mut self, sweep: SweepId) -> Result<(), Status> {
        let (status, request) = (self.sweep_status(sweep)?, self.stored_request(sweep)?);
        let mut lines = vec![headline(&status)];
        if status.end != Some(SweepEnd::Missed) {
            lines.extend(self.gap_lines(&status)?);
        }
        let inquiry = ChangesInquiry { sweep: Some(sweep.to_string()), ..ChangesInquiry::default() };
        let has_news = status.tally.measured + status.tally.failed > 0;
        let found = has_news.then(|| self.advise(|records| changes(records, &inquiry))).transpose()?;
        let found = found.filter(|found| found.cells > 0);
        if let Some(found) = &found {
            lines.push(found.headline.clone());
            lines.extend(found.lines(MOST_CHANGES).iter().map(|line| format!("- {line}")));
        }
        lines.push(format!("`llmfleet sweep show {}` has its results and every gap.\n", sweep.short()));
        let text = lines.join("\n");

        let day = status.started_at.to_zoned_datetime(TimeZone::system()).strftime("%F-%H%M").to_string();
        let path = self.home.summaries().join(format!("{day}-{}.txt", sweep.short()));
        let written =
            std::fs::create_dir_all(self.home.summaries()).and_then(|()| std::fs::write(&path, &text));
        written.on_file("write", path).unwrap_or_else(|error| tracing::warn!("{error}"));
        if let Some(wanted) = request.plan.publish.filter(|_| request.here.is_none()) {
            self.publish(request.plan.name.as_deref(), wanted);
        }
        if let Some(webhook) = request.plan.webhook {
            // Chat services read these three as markup, such as a mention of everyone.
            let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            let passes = found.map(|found| found.passes());
            self.call_webhook(
                sweep,
                webhook,
                json!({"text": text, "sweep": status, "no_regression": passes}),
            );
        }
        Ok(())
    }

    /// The failures first, and then what was left, as they stood at the sweep's end.
    fn gap_lines(&self, status: &SweepStatus) -> Result<Vec<String>, Status> {
        let outcome = self.outcome(status.id)?;
        let mut gaps: BTreeMap<_, (usize, BTreeSet<&str>)> = BTreeMap::new();
        let mut add = |key, cells: usize, variant| {
            let (all, variants) = gaps.entry(key).or_default();
            *all += cells;
            variants.insert(variant);
        };
        for gap in outcome.gaps.iter().filter(|gap| !gap.is_unsupported) {
            add(
                (true, gap.place.clone(), gap.reason.clone()),
                gap.tests.len(),
                gap.series.variant_key.as_str(),
            );
        }
        if status.tally.failed > 0 {
            let rounds: HashSet<_> = outcome.results.iter().copied().collect();
            for line in self.store.ledger().map_err(store_failure)?.lines() {
                for (place, reason) in failures(&line.speed, &rounds).chain(failures(&line.tasks, &rounds)) {
                    add((false, place, reason), 1, line.series.variant_key.as_str());
                }
            }
        }
        let line =
            |((_, place, reason), (cells, variants)): ((bool, String, String), (usize, BTreeSet<&str>))| {
                let named = if variants.len() > 3 {
                    count(variants.len(), "variant")
                } else {
                    Vec::from_iter(variants).join(", ")
                };
                format!("- {} of {named} on {place}: {reason}", count(cells, "cell"))
            };
        Ok(gaps.into_iter().take(MOST_GAPS).map(line).collect())
    }

    fn call_webhook(&mut self, sweep: SweepId, webhook: String, body: Value) {
        let (core, retries) =
            (self.handle.clone(), if self.fleet.is_some() { &RETRY_SECONDS[..] } else { &[] });
        self.open_calls += 1;
        self.after_sync.push(Box::new(move || {
            tokio::spawn(async move {
                let mut waits = retries.iter();
                while let Err(cause) = post(&webhook, &body).await {
                    tracing::warn!("the webhook of sweep {} failed: {cause}", sweep.short());
                    let Some(&seconds) = waits.next() else { break };
                    tokio::time::sleep(Duration::from_secs(seconds)).await;
                }
                let told = core.call(move |core| {
                    core.open_calls -= 1;
                    core.record(vec![Record::SweepTold { sweep }])
                });
                told.await.ok();
            });
        }));
    }
}

/// The place and the cause of each of the rounds that failed.
fn failures<Figures>(
    cells: &[Vec<Entry<Figures>>],
    rounds: &HashSet<RoundId>,
) -> impl Iterator<Item = (String, String)> {
    let failed = cells
        .iter()
        .flatten()
        .filter(|entry| entry.status() == CellStatus::Failed && rounds.contains(&entry.round));
    failed.map(|entry| {
        let place = match (&entry.visit.series.placement, &entry.visit.machine) {
            (Placement::Profile(profile), _) => profile,
            (Placement::Once, _) => "endpoint",
            (Placement::Pooled { machine: None, .. }, _) | (_, None) => "any machine",
            (_, Some(machine)) => &machine.name,
        };
        (
            place.to_owned(),
            format!("failed: {}", entry.remarks.standing.reason.as_deref().unwrap_or_default()),
        )
    })
}

fn headline(status: &SweepStatus) -> String {
    let name = status.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let started = local_time(status.started_at);
    let sweep = format!("Sweep {}{name} of {started}", status.id.short());
    match status.end {
        Some(SweepEnd::Missed) => format!("{sweep} was missed, since the controller was off or asleep."),
        end => format!("{sweep}, {}: {}.", end.unwrap_or(SweepEnd::Finished), status.tally),
    }
}

/// The URL may be a secret, so no error has it.
async fn post(webhook: &str, body: &Value) -> Result<(), String> {
    let url = match webhook.strip_prefix("env:") {
        Some(variable) => {
            std::env::var(variable).map_err(|_| format!("{variable} is not set for the controller"))?
        }
        None => webhook.to_owned(),
    };
    let send = async {
        let client = reqwest::Client::builder()
            .timeout(CALL_TIME)
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        client.post(url.trim()).json(body).send().await
    };
    let status = send.await.map_err(|error| error.without_url().to_string())?.status();
    if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
}
