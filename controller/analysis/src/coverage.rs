//! Which cells have a result, and why each of the others has none.

use llmfleet_common::{Ending, Imported, Series, Test};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub lines: Vec<Line>,
    /// How long closing the gaps should take, downloads aside.
    pub seconds: u64,
    /// The variants with gaps whose weights no machine is known to hold.
    pub unfetched: Vec<String>,
    /// What closing the gaps should cost, judging included.
    #[serde(default)]
    pub cost_usd: f64,
    /// The hosted variants that would be called and have no price.
    #[serde(default)]
    pub unpriced: std::collections::BTreeSet<String>,
    /// Imported results of series that the plan does not have.
    #[serde(default)]
    pub imported: Vec<Line>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub series: Series,
    /// A profile, a machine's name, or `endpoint`.
    pub place: String,
    pub verdicts: Vec<Verdict>,
}

/// What holds for some of a line's tests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub standing: Standing,
    /// False for a stored result that the plan does not ask for.
    pub required: bool,
    pub tests: Vec<Test>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Standing {
    pub status: Status,
    pub reason: Option<String>,
    /// `None` where there is no gap, or nothing to close it with.
    pub remedy: Option<Remedy>,
}

impl Standing {
    pub fn of(ending: &Ending, marks: &[String]) -> Self {
        let (status, reason) = match ending {
            Ending::Completed if marks.is_empty() => (Status::Measured, None),
            Ending::Completed => (Status::Marked, Some(marks.join("; "))),
            Ending::Unsupported { reason } => (Status::Unsupported, Some(reason.clone())),
            Ending::Failed(failure) => (Status::Failed, Some(failure.cause.clone())),
        };
        Self { status, reason, remedy: None }
    }

    /// Another fleet's result keeps its status, since it was measured as ours are.
    #[must_use]
    pub fn with_origin(self, imported: Option<&Imported>) -> Self {
        let Some(imported) = imported.filter(|_| self.status.is_covered()) else { return self };
        let status = if imported.is_like_ours() { self.status } else { Status::Imported };
        let marks = self.reason.map(|marks| format!("; {marks}")).unwrap_or_default();
        Self { status, reason: Some(format!("{imported}{marks}")), ..self }
    }
}

/// Most pressing first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Failed,
    Running,
    Queued,
    Stale,
    Missing,
    /// Another tool measured it, by a method of its own. A sweep still measures the cell.
    Imported,
    /// Usable, but never ranked as clean.
    Marked,
    Measured,
    Unsupported,
}

impl Status {
    pub fn is_covered(self) -> bool {
        matches!(self, Self::Measured | Self::Marked)
    }

    pub fn has_figures(self) -> bool {
        self.is_covered() || self == Self::Imported
    }

    /// Whether a result could be had and is not.
    pub fn is_gap(self) -> bool {
        !self.is_covered() && self != Self::Unsupported
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Sweep,
    Wait,
    Invite,
    StartAgent { machine: String },
    Resume { machine: String },
    AllowEndpoint { host: String },
}

impl Coverage {
    pub fn verdicts(&self) -> impl Iterator<Item = (&Line, &Verdict)> {
        self.lines.iter().flat_map(|line| line.verdicts.iter().map(move |verdict| (line, verdict)))
    }

    pub fn required_gaps(&self) -> impl Iterator<Item = (&Line, &Verdict)> {
        self.verdicts().filter(|(_, verdict)| verdict.required && verdict.standing.status.is_gap())
    }
}

impl Line {
    /// Adds the test to the verdict that says the same, if there is one.
    pub fn add(&mut self, test: Test, standing: Standing, required: bool) {
        let is_same = |verdict: &&mut Verdict| verdict.standing == standing && verdict.required == required;
        match self.verdicts.iter_mut().find(is_same) {
            Some(verdict) => verdict.tests.push(test),
            None => self.verdicts.push(Verdict { standing, required, tests: vec![test] }),
        }
    }
}
