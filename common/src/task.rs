//! The tests beyond the speed matrix. Each is one cell, whose result arrives whole.

use crate::{
    Digest, DivergenceRun, DivergenceTest, Effort, HarnessRun, LoadRun, LoadSource, LoadTest, ReportedSpeed,
    Scores, Sha256, SuiteRun, TaskId, Test,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Load(LoadTest),
    Suite(SuiteRun),
    Harness(HarnessRun),
    Divergence(DivergenceTest),
}

/// What a task must have to itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Solitude {
    /// It is not timed.
    None,
    /// It is one timed stream, which is no load on the machine that only reads it.
    OfItsModel,
    /// The machine that runs the model, and the one that asks.
    Whole,
}

impl Task {
    /// Any change to what is asked makes another cell.
    pub fn test(&self) -> Test {
        match self {
            Self::Load(load) if load.arena().is_some() => {
                Test::Arena(TaskId::new(load.label(), Digest::of(load)))
            }
            Self::Load(load) => Test::Load(TaskId::new(load.label(), Digest::of(load))),
            Self::Suite(run) => {
                let id = TaskId::new(run.label(), Digest::of(&SuiteRun { content: None, ..run.clone() }));
                if run.is_greedy { Test::Greedy(id) } else { Test::Suite(id) }
            }
            Self::Harness(run) => Test::Harness(TaskId::new(run.label(), Digest::of(&run.identity()))),
            Self::Divergence(test) => {
                Test::Divergence(TaskId::new(format!("kl:{}", test.reference), Digest::of(test)))
            }
        }
    }

    /// What a plan's `only` calls it.
    pub fn name(&self) -> String {
        match self {
            Self::Load(_) => "load".into(),
            Self::Suite(run) => run.name.clone(),
            Self::Harness(run) => format!("{}/{}", run.harness, run.task),
            Self::Divergence(_) => "divergence".into(),
        }
    }

    pub fn solitude(&self) -> Solitude {
        match self {
            // A side of the arena's round. Its schedules never send a prompt verbatim.
            Self::Load(LoadTest { source: LoadSource::Script(script), .. })
                if script.arena.is_some() && script.is_verbatim =>
            {
                Solitude::OfItsModel
            }
            Self::Load(_) => Solitude::Whole,
            Self::Suite(_) | Self::Harness(_) | Self::Divergence(_) => Solitude::None,
        }
    }

    pub fn effort(&self) -> Effort {
        match self {
            Self::Load(load) => load.effort(),
            Self::Suite(run) => run.content.as_ref().map(|content| content.candidate).unwrap_or_default(),
            Self::Harness(run) => run.effort,
            Self::Divergence(test) => test.effort,
        }
    }

    pub fn attachments(&self) -> Vec<&Sha256> {
        match self {
            Self::Load(load) => load.attachments(),
            Self::Suite(run) => run.content.iter().map(|content| &content.attachment).collect(),
            Self::Harness(run) => run.files.values().collect(),
            Self::Divergence(test) => vec![&test.text],
        }
    }

    /// The runtimes that can do it. Empty means any.
    pub fn runtimes(&self) -> Vec<String> {
        match self {
            Self::Harness(run) => run.runtimes.clone(),
            Self::Suite(SuiteRun { needs_likelihoods: true, .. }) | Self::Divergence(_) => {
                vec![crate::LLAMA_CPP.into()]
            }
            Self::Suite(_) | Self::Load(_) => Vec::new(),
        }
    }

    /// The keys of the variants that it needs beside the one under test.
    pub fn assistants(&self) -> Vec<&String> {
        match self {
            Self::Suite(run) => run.judges.iter().chain(&run.embedder).collect(),
            Self::Divergence(test) => vec![&test.reference],
            Self::Load(_) | Self::Harness(_) => Vec::new(),
        }
    }
}

/// A text that tasks name by its hash, since the controller opens no path of the operator's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment(pub String);

impl Attachment {
    /// What one job's attachments may come to.
    pub const MAX_BYTES: usize = 48 << 20;

    pub fn id(&self) -> Sha256 {
        Sha256::of(&self.0)
    }
}

/// All that a task's round holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "its items and levels, on the heap, are far larger")]
pub enum Evidence {
    Load(LoadRun),
    Scores(Scores),
    Divergence(DivergenceRun),
    ReportedSpeed(ReportedSpeed),
}
