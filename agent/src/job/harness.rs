//! Running a harness task. Whatever goes wrong with the harness ends that task alone.

use super::tasks::{Done, Served};
use super::{Flow, Work};
use llmfleet_common::{Budget, Digest, Ending, Evidence, Failure, HarnessRun, JobOutcome, Progress, Scores};
use llmfleet_harnesses::{Error, Harness, Model, Session};
use llmfleet_process::log_tail;
use std::path::Path;

impl Work<'_> {
    pub(super) async fn run_harness(
        &self,
        run: &HarnessRun,
        served: &Served<'_>,
        budget: Option<&Budget>,
    ) -> Flow<Done> {
        let (station, subject, label) = (self.station, &self.job.subject, run.label());
        let failure = |cause: &dyn std::fmt::Display| Failure::new(format!("{label}: {cause}"));
        let harness = match Harness::for_run(run, &station.harnesses) {
            Ok(harness) => harness,
            Err(error) => return Ok(Err(Ending::Failed(failure(&error)))),
        };
        let installing = station.runtimes.python_with(harness.name, harness.requirements, &self.progress);
        let python = match self.until_stopped(Box::pin(installing)).await? {
            Ok(python) => python,
            Err(error) => return Ok(Err(Ending::Failed(failure(&error)))),
        };

        let longest = subject.weights().and_then(|weights| weights.facts.context_length);
        let log = self.log.with_extension(format!("{}-{:.8}.log", run.harness, Digest::of(run).to_string()));
        let (progress, series) = (&self.progress, &self.job.series);
        let session = Session {
            harness,
            run,
            attachments: &self.job.attachments,
            python: &python,
            model: Model {
                target: served.target.clone(),
                slots: served.slots,
                context: run.context.min(longest.unwrap_or(u32::MAX)),
                budget: budget.cloned(),
            },
            variant_key: &subject.variant.key,
            settings: &station.harnesses,
            home: &station.home,
            log: &log,
            say: &|doing| progress(Progress::step(format!("{series}: {label}, {doing}"))),
        };
        Ok(match self.until_stopped(Box::pin(session.run())).await? {
            Ok(scores) => {
                let machines = served.load.stamp.machine.iter().map(|machine| machine.name.clone()).collect();
                Ok(Evidence::Scores(Scores { machines, ..scores }))
            }
            Err(Error::Unsupported(why)) => Err(Ending::Unsupported { reason: failure(&why).cause }),
            Err(Error::OverBudget) => return Err(JobOutcome::OverBudget),
            Err(error @ Error::Requests(_)) => {
                Err(Ending::Failed(super::measure::explain(failure(&error).cause, served.server).await?))
            }
            Err(error) => Err(Ending::Failed(with_log(failure(&error), &log))),
        })
    }
}

fn with_log(failure: Failure, log: &Path) -> Failure {
    let tail = log.exists().then(|| format!("{}\n(all of it is in {})", log_tail(log), log.display()));
    Failure { log_tail: tail, ..failure }
}
