//! How long prompts and answers are.

use crate::SpeedMatrix;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// Tails end this many deviations out, so that a server's context can be sized.
const TAIL: f64 = 3.0;

/// In tokens. The mean and the deviation of a log-normal are those of the lengths, not of their logarithms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lengths {
    Fixed(u32),
    Uniform { least: u32, most: u32 },
    Normal { mean: u32, sd: u32 },
    LogNormal { mean: u32, sd: u32 },
}

impl Lengths {
    pub fn mean(self) -> f64 {
        match self {
            Self::Fixed(mean) | Self::Normal { mean, .. } | Self::LogNormal { mean, .. } => mean.into(),
            Self::Uniform { least, most } => f64::from(least).midpoint(most.into()),
        }
    }

    pub fn longest(self) -> u32 {
        if let Self::Uniform { most, .. } = self { most } else { self.at_deviations(TAIL) }
    }

    /// `uniform` gives numbers from 0 up to 1.
    pub fn draw(self, mut uniform: impl FnMut() -> f64) -> u32 {
        if let Self::Uniform { least, most } = self {
            return least + (uniform() * f64::from(most - least + 1)) as u32;
        }
        // Box and Muller's transform.
        let normal = (-2.0 * (1.0 - uniform()).ln()).sqrt() * (std::f64::consts::TAU * uniform()).cos();
        self.at_deviations(normal.clamp(-TAIL, TAIL))
    }

    fn at_deviations(self, deviations: f64) -> u32 {
        let length = match self {
            Self::Normal { sd, .. } => self.mean() + deviations * f64::from(sd),
            Self::LogNormal { sd, .. } => {
                let variance = (f64::from(sd) / self.mean()).powi(2).ln_1p();
                self.mean() * (deviations * variance.sqrt() - variance / 2.0).exp()
            }
            Self::Fixed(_) | Self::Uniform { .. } => self.mean(),
        };
        (length.round() as u32).max(1)
    }
}

impl fmt::Display for Lengths {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(tokens) => tokens.fmt(formatter),
            Self::Uniform { least, most } => write!(formatter, "{least}-{most}"),
            Self::Normal { mean, sd } => write!(formatter, "normal:{mean}:{sd}"),
            Self::LogNormal { mean, sd } => write!(formatter, "lognormal:{mean}:{sd}"),
        }
    }
}

impl FromStr for Lengths {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const MOST: u32 = SpeedMatrix::MAX_PROMPT;
        let number = |word: &str| word.trim().parse().ok().filter(|tokens| (1..=MOST).contains(tokens));
        let lower = text.trim().to_lowercase();
        let lengths = match lower.split([':', '-']).collect::<Vec<_>>()[..] {
            [tokens] => number(tokens).map(Self::Fixed),
            [least, most] if lower.contains('-') => {
                let range = number(least).zip(number(most)).filter(|(least, most)| least <= most);
                range.map(|(least, most)| Self::Uniform { least, most })
            }
            ["normal", mean, sd] => number(mean).zip(number(sd)).map(|(mean, sd)| Self::Normal { mean, sd }),
            ["lognormal", mean, sd] => {
                number(mean).zip(number(sd)).map(|(mean, sd)| Self::LogNormal { mean, sd })
            }
            _ => None,
        };
        lengths.filter(|lengths| lengths.longest() <= MOST).ok_or_else(|| {
            format!(
                "`{text}` is not a length of 1 to {MOST} tokens; write 256, 128-512, normal:MEAN:SD or \
                 lognormal:MEAN:SD"
            )
        })
    }
}
