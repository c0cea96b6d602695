//! Where one cell stands, given what is stored.

use super::{LEAST_CONTEXT, Line, Planned};
use jiff::{SignedDuration, Timestamp};
use llmfleet_analysis::coverage::{Remedy, Standing, Status};
use llmfleet_common::text::memory_gb;
use llmfleet_common::{
    Answer, Basis, ENDPOINT, Ending, Failure, Format, GpuLayers, Hardware, Pinned, Placement, ProgramOrigin,
    PromptKind, RuntimeOffer, Selection, Settings, Source, Tally, Test,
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
        if let Some(head) = cell.and_then(|cell| self.deciding_head(line, test, cell)) {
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
        // Speed drifts from night to night, and the answers of the same weights do not.
        let is_lasting =
            request.plan.schedule.is_some() && matches!(line.series.placement, Placement::Pooled { .. });
        let limits = [
            (request.rerun && !is_lasting).then_some(0),
            request.plan.max_age_s,
            (line.series.runtime == ENDPOINT).then_some(ENDPOINT_MAX_AGE_S),
        ];
        let age = limits.into_iter().flatten().min().and_then(|age| i64::try_from(age).ok());
        let oldest = age.and_then(|age| request.started_at.checked_sub(SignedDuration::from_secs(age)).ok());
        oldest.unwrap_or(Timestamp::MIN)
    }

    fn runs_of(&self, test: Test) -> u32 {
        test.scenario().map_or(0, |_| self.request.plan.speed.runs)
    }

    /// Whether a stored answer need not be asked for again. A failure is tried again by a later sweep, and a
    /// judge's verdict stands for good.
    pub(crate) fn counts(&self, line: &Line, answer: &Answer) -> bool {
        let oldest = match &answer.reply {
            _ if self.request.plan.rescores => Timestamp::MIN,
            Err(_) => self.request.started_at,
            Ok(_) if line.tests.is_empty() => Timestamp::MIN,
            Ok(_) => self.oldest_valid(line),
        };
        answer.at >= oldest
    }

    /// Why the line's model can answer nothing.
    pub(crate) fn why_mute(&self, line: &Line) -> Option<String> {
        let reason = self.obstacle(line, Test::Answering(0))?.0.reason?;
        Some(format!("{} cannot run: {reason}", line.series))
    }

    /// The longest context that the model has and that each machine of its pool can hold.
    pub(crate) fn most_context(&self, line: &Line) -> Option<u32> {
        let facts = &self.subject(line).weights()?.facts;
        let fitting = || {
            let room = room(
                &line.series.settings,
                line.pool.offer.as_ref()?,
                &line.pool.example.as_ref()?.hardware,
            )?;
            let spare = (room / 10 * 8).saturating_sub(facts.weight_bytes);
            let tokens = u32::try_from(spare.checked_div(facts.kv_bytes_per_token?)?).ok()?;
            Some(1 << tokens.max(LEAST_CONTEXT * 4).ilog2())
        };
        facts.context_length.into_iter().chain(fitting()).min()
    }

    /// What this sweep stored decides a cell whatever the clock does. An older failure is tried again.
    fn deciding_head<'a>(&self, line: &Line, test: Test, cell: &'a CellState) -> Option<&'a Head> {
        let oldest = self.oldest_valid(line);
        let is_own = |head: &Head| head.sweep == self.request.id;
        let is_current =
            |head: &Head| head.closed_at >= oldest && line.pool.accepts(&head.basis, line.model.as_deref());
        let covers = |head: &&Head| {
            is_own(head) || (is_current(head) && head.runs >= self.runs_of(test) && !head.has_gaps)
        };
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
        let only_embeds = self.subject(line).weights().is_some_and(|weights| weights.facts.only_embeds);
        // An embedder's own line has no tests.
        if only_embeds && !line.tests.is_empty() {
            return Some((unsupported("it only embeds, so name it as `--embedder`"), Action::None));
        }
        if let Some(reason) = self.wrong_runtime(line, test) {
            return Some((unsupported(&reason), Action::None));
        }
        if !line.pool.lacking.is_empty() {
            let lacking = line.pool.lacking.iter().map(|one| llmfleet_common::ability::lack(one));
            let reason = format!("no machine has {}", lacking.collect::<Vec<_>>().join(" and "));
            return Some((unsupported(&reason), Action::None));
        }
        let subject = self.subject(line);
        let hardware = &line.pool.example.as_ref().filter(|_| line.series.runtime != ENDPOINT)?.hardware;
        let offer = line.pool.offer.as_ref().filter(|offer| offer.formats.contains(&subject.variant.format));
        let Some(offer) = offer else {
            let runtime = &line.series.runtime;
            let reason = match line.pool.offer {
                Some(_) => format!("{runtime} does not serve {} weights", subject.variant.format),
                None => format!("{runtime} is not on this machine; put it on PATH or in agent.yaml"),
            };
            return Some((unsupported(&reason), Action::None));
        };
        for subject in [Some(subject), self.draft(line), self.reference(test)].into_iter().flatten() {
            if let Pinned::Failed(failure) = &subject.pinned {
                return failed(failure.clone());
            }
        }
        if let Some(problem) = &offer.problem {
            return failed(Failure::new(problem));
        }
        let Selection { variants, runtimes, .. } = &self.request.plan.selection;
        let is_named = || {
            !runtimes.is_empty() || variants.iter().any(|key| key.eq_ignore_ascii_case(&subject.variant.key))
        };
        let is_our_mlx = subject.variant.format == Format::Mlx && offer.origin == ProgramOrigin::Pinned;
        if is_our_mlx && !uses_gpu(offer, hardware) && !is_named() {
            let reason = "MLX is very slow without Apple Silicon; `--runtime mlx` measures it anyway";
            return Some((unsupported(reason), Action::None));
        }
        let settings = &line.series.settings;
        let refusal = settings.refusal(&offer.name, &offer.lacks, hardware, uses_gpu(offer, hardware));
        if let Some(reason) = refusal.or_else(|| self.misfit(line, test)) {
            return Some((unsupported(&reason), Action::None));
        }
        let weights = subject.weights();
        if weights.is_some_and(|weights| weights.is_split() && !offer.reads_split_files) {
            return Some((unsupported(&format!("{} does not read split files", offer.name)), Action::None));
        }
        if let Some(context) = self.context_length(line).filter(|&context| self.tokens(test).0 > context) {
            let reason = format!("beyond the model's context of {context} tokens");
            return Some((unsupported(&reason), Action::Record(Ending::Unsupported { reason })));
        }
        let (needed, room) = self.memory_needed(line, test).zip(room(settings, offer, hardware))?;
        let reason = || format!("needs {:.0} GB and has {:.0}", memory_gb(needed).ceil(), memory_gb(room));
        (needed > room).then(|| (unsupported(&reason()), Action::None))
    }

    /// The tokens that each test needs, among those that the model and the machine can hold. Largest first.
    pub(crate) fn depths(&self, line: &Line) -> Vec<u32> {
        let possible = line.tests.iter().filter(|&&test| self.obstacle(line, test).is_none());
        let mut depths: Vec<_> = possible.filter_map(|test| Some(test.scenario()?.tokens())).collect();
        depths.extend(depths.is_empty().then_some(LEAST_CONTEXT));
        depths.sort_by_key(|&depth| std::cmp::Reverse(depth));
        depths.dedup();
        depths
    }

    /// Why the settings do not suit the variant or the test.
    fn misfit(&self, line: &Line, test: Test) -> Option<String> {
        let settings = &line.series.settings;
        if settings.prompts.is_some()
            && test.scenario().is_some_and(|scenario| scenario.n_prompt != PromptKind::TOKENS)
        {
            return Some(format!(
                "a speculative pair is measured at a prompt length of {} only",
                PromptKind::TOKENS
            ));
        }
        let is_dense = self.subject(line).variant.architecture.as_deref() == Some("dense");
        if is_dense && settings.cpu_experts.is_some_and(|layers| layers != GpuLayers::Count(0)) {
            return Some("cpu_experts needs a model that has experts".into());
        }
        let absent = settings.draft.as_ref().filter(|_| self.draft(line).is_none());
        absent.map(|key| format!("the draft {key} is not among the sweep's variants; add it"))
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
            Some("q8_0" | "fp8") => 2,
            Some("q4_0") => 4,
            _ => 1,
        };
        let draft = self.draft(line).and_then(|draft| draft.weights());
        let for_draft = draft.map_or(0, |draft| draft.memory_needed(self.tokens(test).1));
        Some(weights.memory_needed(self.tokens(test).1 / kv_shrinks_by).saturating_add(for_draft))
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
        let imported = cell.and_then(|cell| cell.imported.last());
        let (status, reason) = match usable {
            Some(head) => self.why_not_covered(line, head),
            None if let Some(head) = imported => {
                return Standing { remedy: Some(Remedy::Sweep), ..head.standing.clone() };
            }
            None if cell.is_some_and(|cell| cell.open.is_some()) => (Status::Missing, "interrupted".into()),
            None if self.request.plan.rescores => (Status::Missing, "no answer is stored".into()),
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
        } else if head.closed_at >= self.oldest_valid(line) && head.has_gaps {
            (Status::Missing, head.standing.reason.clone().unwrap_or_default())
        } else if head.closed_at >= self.oldest_valid(line) {
            (Status::Missing, format!("{} of {} runs are stored", head.runs, self.request.plan.speed.runs))
        } else if self.request.rerun {
            (Status::Stale, "to be measured again".into())
        } else {
            (Status::Stale, format!("too old: measured on {}", head.closed_at.strftime("%F")))
        }
    }
}

/// The memory that the model would have. Layers that a card cannot hold stay in RAM, where the runtime can
/// do that and the plan does not forbid it.
pub(super) fn room(settings: &Settings, offer: &RuntimeOffer, hardware: &Hardware) -> Option<u64> {
    if !uses_gpu(offer, hardware) || settings.gpu_layers == Some(GpuLayers::Count(0)) {
        return hardware.memory_bytes;
    }
    let gpus = || settings.gpus_of(hardware);
    let on_gpus: u64 = gpus().map(|gpu| gpu.memory_bytes).sum::<Option<_>>()?;
    let cards: u64 = gpus().filter(|gpu| !gpu.unified).filter_map(|gpu| gpu.memory_bytes).sum();
    let uses_ram = match settings.gpu_layers {
        _ if settings.cpu_experts.is_some_and(|layers| layers != GpuLayers::Count(0)) => true,
        Some(layers) => layers != GpuLayers::All,
        None => offer.offloads && cards > 0,
    };
    Some(if uses_ram { on_gpus.max(hardware.memory_bytes? + cards) } else { on_gpus })
}

fn uses_gpu(offer: &RuntimeOffer, hardware: &Hardware) -> bool {
    hardware.inference_gpus().next().is_some() && !offer.leaves_gpu_idle()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn ram_counts_where_layers_may_stay_in_it() {
        let card =
            json!({"name": "card", "vendor": "nvidia", "unified": false, "memory_bytes": 24_u64 << 30});
        let machine = json!({"memory_bytes": 64_u64 << 30, "accelerators": [card, card]});
        let hardware = serde_json::from_value(machine).unwrap();
        let gigabytes = |offloads, settings| {
            let offer = RuntimeOffer { offloads, ..RuntimeOffer::default() };
            room(&serde_json::from_value(settings).unwrap(), &offer, &hardware).unwrap() >> 30
        };
        assert_eq!(gigabytes(true, json!({})), 112);
        assert_eq!(gigabytes(false, json!({})), 48);
        assert_eq!(gigabytes(true, json!({"gpu_layers": "all", "gpus": [1]})), 24);
        assert_eq!(gigabytes(true, json!({"gpu_layers": "all", "cpu_experts": "all"})), 112);
        assert_eq!(gigabytes(true, json!({"gpu_layers": {"count": 0}})), 64);
    }
}
