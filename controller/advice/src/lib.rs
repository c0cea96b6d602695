//! The morning's answers, as pure functions of the ledger. `docs/decisions.md` has the methods.
//!
//! Each answer opens with a `headline` that answers its question in plain sentences, and ends with `notes` and
//! with what is `missing`.

pub mod changes;
pub mod compare;
mod differences;
pub mod evaluate;
mod noise;
pub mod predict;
mod readings;
pub mod recommend;
mod scope;
mod scorebook;
mod speed;
mod words;

pub use differences::Difference;
pub use scope::Missing;
pub use scorebook::Gap;
pub use speed::{Ratio, Speed, Verdict, peak_gb};

use jiff::Timestamp;
use llmfleet_analysis::ledger::Ledger;
use llmfleet_common::{Machine, RoundId, Scores, Subject, SweepId};
use std::collections::{BTreeMap, BTreeSet};

/// What the answers are drawn from.
pub struct Records<'a> {
    pub ledger: &'a Ledger,
    pub members: Vec<&'a Machine>,
    /// Oldest first.
    pub sweeps: Vec<SweepNote>,
    /// Each variant as a sweep last pinned it.
    pub pinned: &'a BTreeMap<String, Subject>,
    /// A quality result's items.
    pub scores: &'a (dyn Fn(RoundId) -> Option<Scores> + Sync),
}

#[derive(Debug, Clone)]
pub struct SweepNote {
    pub id: SweepId,
    pub name: Option<String>,
    pub started_at: Timestamp,
}

/// What is wrong with a question.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("unknown {kind} `{name}`; {}", words::suggestion(nearest))]
    Unknown { kind: &'static str, name: String, nearest: Vec<String> },
    #[error("no variant of {names} is {asked}; its tiers are {tiers}")]
    NoSuchTier { names: String, asked: String, tiers: String },
    #[error("{0}")]
    Selector(String),
    #[error("name two different sweeps, the earlier first; `llmfleet sweep list` has their ids")]
    NotTwoSweeps,
    #[error("{0} is hosted, so no machine of yours decides its speed; measure it with `llmfleet sweep`")]
    Hosted(String),
}

impl Error {
    const MOST_SUGGESTIONS: usize = 3;

    pub fn unknown<'a>(kind: &'static str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let mut known: BTreeSet<&str> = known.into_iter().collect();
        let wrong: String = name.chars().take(200).collect();
        let next = || {
            let nearest = llmfleet_common::text::nearest(&wrong.replace('*', ""), known.iter().copied())?;
            known.take(nearest).map(str::to_owned)
        };
        let nearest = std::iter::from_fn(next).take(Self::MOST_SUGGESTIONS).collect();
        Self::Unknown { kind, name: wrong, nearest }
    }
}
