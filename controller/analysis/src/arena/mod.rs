//! The arena's answers, each with where it stands, and what the votes add up to.

mod standings;

pub use standings::{Pairing, Standings, TierTally};

use crate::load::LevelSummary;
use crate::status::SweepStatus;
use crate::tasks::TaskResult;
use llmfleet_common::{
    ArenaVote, BatchSlot, Bout, BoutPrompt, Ending, LiveLoad, LiveSlot, Reply, Spot, SweepEnd,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoutReport {
    pub bout: Bout,
    /// One for each of the bout's.
    pub heats: Vec<HeatReport>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HeatReport {
    /// `None` where its sweep never started.
    pub status: Option<SweepStatus>,
    pub results: Vec<BatchResult>,
    /// Why a batch has no result.
    pub gap: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BatchResult {
    /// Its place in the bout's.
    pub batch: usize,
    pub result: TaskResult,
    /// Empty where it failed.
    pub slots: Vec<BatchSlot>,
}

impl BatchResult {
    pub fn level(&self) -> Option<&LevelSummary> {
        self.result.load()?.headline()
    }
}

impl HeatReport {
    pub fn is_running(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.end.is_none())
    }

    /// The batch that is streaming. An agent on the same variant may be busy with another sweep's.
    pub fn live(&self) -> Option<(usize, &LiveLoad)> {
        let status = self.status.as_ref().filter(|_| self.is_running())?;
        status.activities.iter().find_map(|activity| {
            let load = activity.progress.load.as_deref()?;
            let (_, number) = load.arena.filter(|(sweep, _)| *sweep == status.id)?;
            Some((number.checked_sub(1)? as usize, load))
        })
    }

    pub fn result(&self, batch: usize) -> Option<&BatchResult> {
        self.results.iter().find(|result| result.batch == batch)
    }
}

/// One slot, as the last heat that asked it left it.
#[derive(Debug, Clone, Copy)]
pub struct Run<'a> {
    pub spot: Spot,
    pub prompt: &'a BoutPrompt,
    pub heat: &'a HeatReport,
    /// It ran alone, so it is no part of its batch's window.
    pub is_restart: bool,
    pub vote: Option<&'a ArenaVote>,
}

impl<'a> Run<'a> {
    fn place(self) -> usize {
        if self.is_restart { 0 } else { self.spot.slot }
    }

    pub fn result(self) -> Option<&'a BatchResult> {
        self.heat.result(self.spot.batch)
    }

    /// As far as it got.
    pub fn reply(self) -> Option<&'a Reply> {
        Some(&self.result()?.slots.get(self.place())?.reply)
    }

    pub fn live(self) -> Option<&'a LiveSlot> {
        self.heat.live().filter(|(batch, _)| *batch == self.spot.batch)?.1.slots.get(self.place())
    }

    pub fn is_pending(self) -> bool {
        self.heat.is_running() && self.result().is_none()
    }

    pub fn is_answered(self) -> bool {
        self.reply().is_some() && self.fault().is_none()
    }

    /// Why it has ended without a whole answer. The words may name its variant.
    pub fn fault(self) -> Option<String> {
        let Some(BatchResult { result, slots, .. }) = self.result() else {
            return match self.heat.status.as_ref().map(|status| status.end) {
                None => Some("it did not start".into()),
                Some(None) => None,
                Some(Some(SweepEnd::Cancelled)) => Some("it was stopped".into()),
                Some(Some(SweepEnd::Interrupted)) => Some("the dashboard was closed while it ran".into()),
                Some(Some(end)) => Some(self.heat.gap.clone().unwrap_or_else(|| end.to_string())),
            };
        };
        match &result.ending {
            Ending::Completed => slots.get(self.place())?.error.clone(),
            Ending::Unsupported { reason } => Some(reason.clone()),
            Ending::Failed(failure) => Some(failure.cause.clone()),
        }
    }

    pub fn score(self) -> Option<f64> {
        self.vote?.score()
    }

    /// Reasoning included.
    pub fn chars(self) -> Option<usize> {
        self.reply().map(|reply| reply.text.chars().chain(reply.reasoning.chars()).count())
    }

    pub fn seconds(self) -> Option<f64> {
        Some(self.reply()?.total_ms? / 1e3).filter(|&seconds| seconds > 0.0)
    }

    /// Tokens and characters a second over the whole request, its wait included.
    pub fn speeds(self) -> [Option<f64>; 2] {
        let tokens = self.reply().and_then(|reply| reply.usage.output_tokens).map(|tokens| tokens as f64);
        [tokens, self.chars().map(|chars| chars as f64)].map(|amount| Some(amount? / self.seconds()?))
    }
}

impl BoutReport {
    pub fn is_running(&self) -> bool {
        self.heats.iter().any(HeatReport::is_running)
    }

    pub fn run_at(&self, spot: Spot) -> Option<Run<'_>> {
        let asked = self.bout.heats.get(spot.heat)?;
        let run = Run {
            spot,
            prompt: self.bout.prompt(spot.batch, spot.slot)?,
            heat: self.heats.get(spot.heat)?,
            is_restart: asked.restarts.is_some(),
            vote: self.bout.vote(spot),
        };
        (asked.batches.contains(&spot.batch) && asked.restarts.is_none_or(|slot| slot == spot.slot))
            .then_some(run)
    }

    /// The slot's newest. A restart that was stopped, or gave nothing at all, leaves the earlier one in place.
    pub fn run(&self, side: usize, batch: usize, slot: usize) -> Option<Run<'_>> {
        let heats = self.bout.heats.iter().enumerate().rev().filter(|(_, heat)| heat.side == side);
        let mut runs = heats.filter_map(|(heat, _)| self.run_at(Spot { heat, batch, slot }));
        runs.find(|run| !run.is_restart || run.is_pending() || run.result().is_some())
    }

    /// Every slot of every side.
    pub fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        (0..self.bout.sides.len()).flat_map(move |side| {
            let batches = self.bout.batches.iter().enumerate();
            batches.flat_map(move |(batch, slots)| {
                (0..slots.len()).filter_map(move |slot| self.run(side, batch, slot))
            })
        })
    }

    /// The batch as all its slots ran together, whatever was restarted since.
    pub fn window(&self, batch: usize) -> Option<&BatchResult> {
        let whole = self.bout.heats.iter().zip(&self.heats).rev().filter(|(heat, _)| heat.restarts.is_none());
        whole.into_iter().find_map(|(_, heat)| heat.result(batch))
    }

    /// Those that gave no answer at all.
    pub fn unfinished(&self) -> Vec<usize> {
        let is_open = |batch: &usize| self.window(*batch).is_none_or(|result| result.slots.is_empty());
        (0..self.bout.batches.len()).filter(is_open).collect()
    }
}
