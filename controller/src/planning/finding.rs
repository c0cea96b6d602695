//! Where one cell stands, given what is stored.

use super::{Line, Planned};
use jiff::{SignedDuration, Timestamp};
use llmfleet_analysis::coverage::{Remedy, Standing, Status};
use llmfleet_common::text::memory_gb;
use llmfleet_common::{
    Basis, Ending, Failure, GpuLayers, Pinned, Placement, RuntimeOffer, Source, Tally, Test,
};
use llmfleet_store::{CellState, Head, SeriesState};

/// An endpoint can change behind its name, and has no hash that would tell.
const ENDPOINT_MAX_AGE_S: u64 = 7 * 24 * 3600;

pub(crate) struct Finding<'a> {
    pub standing: Standing,
    /// The stored result that decides the cell.
    pub head: Option<&'a Head>,
    pub action: Action,
}

#[derive(PartialEq)]
pub(crate) enum Action {
    None,
    Measure,
    /// Known without running anything, and worth storing.
    Record(Ending),
}

impl Planned {
    pub(crate) fn find<'a>(&self, line: &Line, stored: Option<&'a SeriesState>, test: Test) -> Finding<'a> {
        let cell = stored.and_then(|stored| stored.cell(test));
        if let Some(head) = cell.and_then(|cell| self.deciding_head(line, cell)) {
            let remedy = (head.standing.status == Status::Failed).then_some(Remedy::Sweep);
            let standing = Standing { remedy, ..head.standing.clone() };
            return Finding { standing, head: Some(head), action: Action::None };
        }
        let (standing, action) =
            self.obstacle(line, test).unwrap_or_else(|| (self.gap(line, cell), Action::Measure));
        Finding { standing, head: None, action }
    }

    pub(crate) fn tally(&self, finding: &Finding) -> Tally {
        let is_own = |head: &Head| head.sweep == self.request.id || head.closed_at >= self.request.started_at;
        let mut tally = Tally::default();
        *match finding.standing.status {
            _ if finding.action == Action::Measure => &mut tally.left,
            Status::Failed => &mut tally.failed,
            Status::Unsupported => &mut tally.unsupported,
            _ if finding.head.is_some_and(is_own) => &mut tally.measured,
            _ => &mut tally.reused,
        } += 1;
        tally
    }

    /// Results from before this do not count.
    pub(crate) fn oldest_valid(&self, line: &Line) -> Timestamp {
        let request = &self.request;
        let limits = [
            request.rerun.then_some(0),
            request.plan.max_age_s,
            (line.series.placement == Placement::Once).then_some(ENDPOINT_MAX_AGE_S),
        ];
        let age = limits.into_iter().flatten().min().and_then(|age| i64::try_from(age).ok());
        let oldest = age.and_then(|age| request.started_at.checked_sub(SignedDuration::from_secs(age)).ok());
        oldest.unwrap_or(Timestamp::MIN)
    }

    /// What this sweep stored decides a cell whatever the clock does. An older failure is tried again.
    fn deciding_head<'a>(&self, line: &Line, cell: &'a CellState) -> Option<&'a Head> {
        let oldest = self.oldest_valid(line);
        let is_own = |head: &Head| head.sweep == self.request.id;
        let is_current =
            |head: &Head| head.closed_at >= oldest && line.pool.accepts(&head.basis, line.model.as_deref());
        let covers =
            |head: &&Head| is_own(head) || (is_current(head) && head.runs >= self.request.plan.speed.runs);
        let is_final = |head: &&Head| {
            let would_repeat =
                head.standing.status == Status::Unsupported || head.closed_at >= self.request.started_at;
            is_own(head) || (is_current(head) && would_repeat)
        };
        cell.usable.as_ref().filter(covers).or_else(|| cell.problem.as_ref().filter(is_final))
    }

    fn obstacle(&self, line: &Line, test: Test) -> Option<(Standing, Action)> {
        let unsupported = |reason: &str| Standing {
            status: Status::Unsupported,
            reason: Some(reason.into()),
            remedy: None,
        };
        let failed = |failure: Failure| {
            let standing = Standing {
                status: Status::Failed,
                remedy: Some(Remedy::Sweep),
                ..unsupported(&failure.cause)
            };
            Some((standing, Action::Record(Ending::Failed(failure))))
        };
        let subject = self.subject(line);
        line.pool.example.as_ref()?;
        let offer = line.pool.offer.as_ref().filter(|offer| offer.formats.contains(&subject.variant.format));
        let Some(offer) = offer else {
            let reason = format!(
                "no runtime here serves {} weights with {}",
                subject.variant.format, line.series.runtime
            );
            return Some((unsupported(&reason), Action::None));
        };
        if let Pinned::Failed(failure) = &subject.pinned {
            return failed(failure.clone());
        }
        if let Some(problem) = &offer.problem {
            return failed(Failure::new(problem));
        }
        let weights = subject.weights();
        if weights.is_some_and(|weights| weights.is_split() && !offer.reads_split_files) {
            return Some((unsupported(&format!("{} does not read split files", offer.name)), Action::None));
        }
        if let Some(context) = self.context_length(line).filter(|&context| test.tokens() > context) {
            let reason = format!("beyond the model's context of {context} tokens");
            return Some((unsupported(&reason), Action::Record(Ending::Unsupported { reason })));
        }
        let (needed, room) = self.memory_needed(line, test).zip(room(line, offer))?;
        let reason = || format!("needs {:.0} GB and has {:.0}", memory_gb(needed).ceil(), memory_gb(room));
        (needed > room).then(|| (unsupported(&reason()), Action::None))
    }

    /// The tokens that each test needs, among those that the model and the machine can hold. Largest first.
    pub(crate) fn depths(&self, line: &Line) -> Vec<u32> {
        let possible = self.tests.iter().filter(|&&test| self.obstacle(line, test).is_none());
        let mut depths: Vec<_> = possible.map(|test| test.tokens()).collect();
        depths.sort_by_key(|&depth| std::cmp::Reverse(depth));
        depths.dedup();
        depths
    }

    fn context_length(&self, line: &Line) -> Option<u32> {
        self.subject(line).weights()?.facts.context_length
    }

    fn memory_needed(&self, line: &Line, test: Test) -> Option<u64> {
        let subject = self.subject(line);
        let Some(weights) = subject.weights() else {
            return subject.variant.approx_size_gb.map(|gigabytes| (gigabytes * 1e9) as u64);
        };
        let kv_shrinks_by = match line.series.settings.kv_type.as_deref() {
            Some("q8_0") => 2,
            Some("q4_0") => 4,
            _ => 1,
        };
        Some(weights.memory_needed(test.tokens() / kv_shrinks_by))
    }

    fn gap(&self, line: &Line, cell: Option<&CellState>) -> Standing {
        let standing =
            |status, reason: String, remedy| Standing { status, reason: Some(reason), remedy: Some(remedy) };
        if line.pool.workers.is_empty() {
            return match &self.subject(line).variant.source {
                Source::Endpoint(endpoint) => {
                    let host = endpoint.host();
                    standing(
                        Status::Missing,
                        format!("no agent can call {host}"),
                        Remedy::AllowEndpoint { host },
                    )
                }
                _ => standing(Status::Missing, "no machine suits the plan".into(), Remedy::Invite),
            };
        }
        let (usable, problem) =
            cell.map_or((None, None), |cell| (cell.usable.as_ref(), cell.problem.as_ref()));
        let still_applies =
            |head: &&Head| line.model.is_none() || line.pool.accepts(&head.basis, line.model.as_deref());
        if let Some(head) =
            problem.filter(|head| head.standing.status == Status::Failed).filter(still_applies)
        {
            return Standing { remedy: Some(Remedy::Sweep), ..head.standing.clone() };
        }
        let (status, reason) = match usable {
            Some(head) => self.why_not_covered(line, head),
            None if cell.is_some_and(|cell| cell.open.is_some()) => (Status::Missing, "interrupted".into()),
            None => (Status::Missing, "not measured yet".into()),
        };
        standing(status, reason, Remedy::Sweep)
    }

    fn why_not_covered(&self, line: &Line, head: &Head) -> (Status, String) {
        let model = line.model.clone().unwrap_or_default();
        let bases = line.pool.bases.iter().map(|basis| Basis { model: model.clone(), ..basis.clone() });
        let changes = bases.map(|now| head.basis.changes(&now)).min_by_key(Vec::len).unwrap_or_default();
        if !changes.is_empty() {
            (Status::Stale, format!("{} changed", changes.join(" and ")))
        } else if head.closed_at >= self.oldest_valid(line) {
            (Status::Missing, format!("{} of {} runs are stored", head.runs, self.request.plan.speed.runs))
        } else if self.request.rerun {
            (Status::Stale, "to be measured again".into())
        } else {
            (Status::Stale, format!("too old: measured on {}", head.closed_at.strftime("%F")))
        }
    }
}

/// The memory that the model would have on the pool's machines.
fn room(line: &Line, offer: &RuntimeOffer) -> Option<u64> {
    let hardware = &line.pool.example.as_ref()?.hardware;
    let cards = hardware.inference_gpus().filter(|gpu| !gpu.unified).filter_map(|gpu| gpu.memory_bytes);
    match line.series.settings.gpu_layers {
        _ if offer.leaves_gpu_idle() => hardware.memory_bytes,
        Some(GpuLayers::Count(0)) => hardware.memory_bytes,
        Some(GpuLayers::Count(_)) => Some(hardware.memory_bytes? + cards.sum::<u64>()),
        Some(GpuLayers::All) | None => hardware.model_memory_bytes(),
    }
}
