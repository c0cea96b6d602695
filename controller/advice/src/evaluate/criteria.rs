//! What a request demands of a candidate, and whether a figure meets it.

use crate::words::{figure, percent};
use serde::Serialize;

/// A mean of scores that equals the threshold may miss it by a rounding.
const ROUNDING: f64 = 1e-9;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    OverallScore,
    PassRate,
    JsonValidity,
    PatternAccuracy,
    CitationAccuracy,
    VerbatimQuote,
    /// The mean seconds of an answer.
    Latency,
    /// 1 for an answer within the request's `max_seconds`, falling to 0 at twice that.
    LatencyScore,
    TokensPerSecond,
    MemoryGb,
}

impl Metric {
    /// Whether it runs from 0 to 1.
    pub fn is_share(self) -> bool {
        !matches!(self, Self::Latency | Self::TokensPerSecond | Self::MemoryGb)
    }

    /// Whether it depends on the machine, and so takes a speed measurement.
    pub fn needs_speed(self) -> bool {
        !self.is_share() || self == Self::LatencyScore
    }

    /// With its unit.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Latency if value < 1.0 => figure(value * 1e3) + " ms",
            Self::Latency => figure(value) + " s",
            Self::TokensPerSecond => figure(value) + " tok/s",
            Self::MemoryGb => figure(value) + " GB",
            _ => percent(value),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Operator {
    AtLeast,
    AtMost,
    Above,
    Below,
    Equal,
}

impl From<Operator> for &str {
    fn from(operator: Operator) -> Self {
        match operator {
            Operator::AtLeast => ">=",
            Operator::AtMost => "<=",
            Operator::Above => ">",
            Operator::Below => "<",
            Operator::Equal => "==",
        }
    }
}

impl Operator {
    pub const ALL: [Self; 5] = [Self::AtLeast, Self::AtMost, Self::Above, Self::Below, Self::Equal];
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Criterion {
    pub name: String,
    pub metric: Metric,
    pub operator: Operator,
    pub threshold: f64,
}

impl Criterion {
    pub(super) fn is_met_by(&self, value: f64) -> bool {
        let excess = value - self.threshold;
        match self.operator {
            Operator::AtLeast => excess >= -ROUNDING,
            Operator::AtMost => excess <= ROUNDING,
            Operator::Above => excess > ROUNDING,
            Operator::Below => excess < -ROUNDING,
            Operator::Equal => excess.abs() <= ROUNDING,
        }
    }

    /// Whether every value in the interval has the same verdict.
    pub(super) fn is_settled_by(&self, [low, high]: [f64; 2]) -> bool {
        let verdicts = [low, self.threshold.max(low).min(high), high].map(|value| self.is_met_by(value));
        verdicts.iter().all(|verdict| *verdict == verdicts[0])
    }

    /// Such as `>= 90.0%`.
    pub fn demand(&self) -> String {
        format!("{} {}", <&str>::from(self.operator), self.metric.show(self.threshold))
    }
}
