//! What became of a result's answers.

use llmfleet_common::{ItemScore, Lack, Outcome};
use serde::{Deserialize, Serialize};

/// Counts of answers, so an item counts once for each repeat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcomes {
    pub right: u32,
    pub wrong: u32,
    pub unparsable: u32,
    pub truncated: u32,
    /// This and the next four have no score.
    pub failed: u32,
    pub unsupported: u32,
    pub not_asked: u32,
    pub no_judge: u32,
    pub no_verdict: u32,
    /// Of the scored ones: those whose checks ran and whose judges gave no mark.
    pub half_scored: u32,
    /// Of the scored ones: those with neither text nor a tool call.
    pub empty: u32,
}

/// The first four are shares of the scored answers, and add up to 1. `failed` is a share of all.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shares {
    pub right: f64,
    pub wrong: f64,
    pub unparsable: f64,
    pub truncated: f64,
    pub failed: f64,
}

impl Outcomes {
    pub fn of(answers: &[ItemScore]) -> Self {
        let mut counts = Self::default();
        for answer in answers {
            *match (answer.score, answer.lack, answer.outcome) {
                (None, Some(Lack::Unsupported), _) => &mut counts.unsupported,
                (None, Some(Lack::NotAsked), _) => &mut counts.not_asked,
                (None, Some(Lack::NoJudge), _) => &mut counts.no_judge,
                (None, None, Outcome::Failed) => &mut counts.failed,
                (None, ..) => &mut counts.no_verdict,
                (_, _, Outcome::Right) => &mut counts.right,
                (_, _, Outcome::Unparsable) => &mut counts.unparsable,
                (_, _, Outcome::Truncated) => &mut counts.truncated,
                (_, _, Outcome::Wrong | Outcome::Failed) => &mut counts.wrong,
            } += 1;
            counts.half_scored += u32::from(answer.score.is_some() && answer.lack.is_some());
            counts.empty += u32::from(answer.score.is_some() && is_empty(answer));
        }
        counts
    }

    pub fn scored(&self) -> u32 {
        self.right + self.wrong + self.unparsable + self.truncated
    }

    pub fn total(&self) -> u32 {
        self.scored() + self.failed + self.unsupported + self.not_asked + self.no_judge + self.no_verdict
    }

    pub fn shares(&self) -> Option<Shares> {
        let share = |count| f64::from(count) / f64::from(self.scored());
        (self.scored() > 0).then(|| Shares {
            right: share(self.right),
            wrong: share(self.wrong),
            unparsable: share(self.unparsable),
            truncated: share(self.truncated),
            failed: f64::from(self.failed) / f64::from(self.total()),
        })
    }

    /// Why the score is not that of all that was asked for.
    pub(super) fn shortfalls(&self) -> impl Iterator<Item = String> {
        let causes = [
            (self.failed, "failed"),
            (self.not_asked, "not asked yet"),
            (self.unsupported, "beyond its context or runtime"),
            (self.no_judge, "left out for lack of a judge"),
            (self.no_verdict, "left without a judge's verdict"),
            (self.half_scored, "checked but not judged"),
        ];
        let total = self.total();
        causes
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(move |(count, why)| format!("{count} of {total} {why}"))
    }
}

/// Whether the model said nothing.
pub fn is_empty(answer: &ItemScore) -> bool {
    answer.is_empty || answer.response.as_ref().is_some_and(|text| text.trim().is_empty())
}
