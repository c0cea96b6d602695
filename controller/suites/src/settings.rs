//! How a suite is to be run, as flags or a plan say it.

use crate::{Kind, Loaded};
use llmfleet_common::{Pick, Sampling, SuiteRun, Thinking};

/// What is not set is `None` or empty.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    pub pick: Pick,
    pub thinking: Option<Thinking>,
    pub judges: Option<Vec<String>>,
    pub embedder: Option<String>,
    pub pairwise: bool,
    pub repeats: Option<u32>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    pub judge_weight: Option<f64>,
    pub seed: Option<u32>,
}

impl Settings {
    /// These, with those of `below` where these say nothing. Of two limits the lower holds.
    pub fn over(self, below: Self) -> Self {
        let either = |own: Vec<String>, other| if own.is_empty() { other } else { own };
        Self {
            pick: Pick {
                ids: either(self.pick.ids, below.pick.ids),
                categories: either(self.pick.categories, below.pick.categories),
                difficulties: either(self.pick.difficulties, below.pick.difficulties),
                limit: self.pick.limit.into_iter().chain(below.pick.limit).min(),
            },
            thinking: self.thinking.or(below.thinking),
            judges: self.judges.or(below.judges),
            embedder: self.embedder.or(below.embedder),
            pairwise: self.pairwise || below.pairwise,
            repeats: self.repeats.or(below.repeats),
            temperature: self.temperature.or(below.temperature),
            max_tokens: self.max_tokens.or(below.max_tokens),
            judge_weight: self.judge_weight.or(below.judge_weight),
            seed: self.seed.or(below.seed),
        }
    }

    /// Without its content. Two ways to ask for the same thing give the same run, and so one cell.
    pub fn run(self, loaded: &Loaded) -> SuiteRun {
        let tidy = |names: Vec<String>| {
            let mut names: Vec<_> = names.iter().map(|name| name.trim().to_lowercase()).collect();
            names.sort();
            names.dedup();
            names
        };
        let mut judges = self.judges.unwrap_or_default();
        judges.sort();
        judges.dedup();
        let temperature = self.temperature.unwrap_or_default();
        SuiteRun {
            name: loaded.name.clone(),
            version: loaded.version.clone(),
            needs_likelihoods: loaded.needs_likelihoods,
            is_greedy: loaded
                .suite
                .iter()
                .flat_map(|suite| &suite.items)
                .any(|item| item.procedure == Some(llmfleet_common::Procedure::Greedy)),
            company: None,
            grader: llmfleet_grading::VERSION,
            seed: self.seed.filter(|seed| *seed != 0 && loaded.kind == Kind::Generated),
            pick: Pick {
                ids: tidy(self.pick.ids),
                categories: tidy(self.pick.categories),
                difficulties: tidy(self.pick.difficulties),
                limit: self.pick.limit.filter(|limit| *limit < loaded.total),
            },
            thinking: self.thinking.unwrap_or_default(),
            sampling: Sampling {
                temperature,
                seed: self.seed.filter(|_| temperature > 0.0),
                ..Sampling::default()
            },
            max_tokens: self.max_tokens,
            repeats: self.repeats.filter(|repeats| *repeats > 1).unwrap_or_default(),
            judge_weight: self.judge_weight.filter(|_| !judges.is_empty()),
            judges,
            embedder: self.embedder,
            pairwise: self.pairwise,
            content: None,
        }
    }
}

/// The values that flags and files share.
pub mod parse {
    use std::fmt::Display;
    use std::ops::RangeInclusive;
    use std::str::FromStr;

    fn within<T: FromStr + PartialOrd + Display>(
        text: &str,
        what: &str,
        range: RangeInclusive<T>,
    ) -> Result<T, String> {
        // A spreadsheet writes a whole number as 3.0.
        let digits = text.trim().strip_suffix(".0").unwrap_or(text.trim());
        let number = digits.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("`{text}` is not {what} from {} to {}", range.start(), range.end()))
    }

    pub fn limit(text: &str) -> Result<u32, String> {
        within(text, "a whole number", 1..=1_000_000)
    }

    pub fn repeats(text: &str) -> Result<u32, String> {
        within(text, "a whole number", 1..=1000)
    }

    pub fn max_tokens(text: &str) -> Result<u32, String> {
        within(text, "a whole number", 1..=1_000_000)
    }

    pub fn seed(text: &str) -> Result<u32, String> {
        within(text, "a whole number", 0..=i32::MAX as u32)
    }

    pub fn temperature(text: &str) -> Result<f64, String> {
        within(text, "a number", 0.0..=2.0).map(f64::abs)
    }

    pub fn share(text: &str) -> Result<f64, String> {
        within(text, "a number", 0.0..=1.0)
    }

    pub(crate) fn weight(text: &str) -> Result<f64, String> {
        within(text, "a number", 0.001..=1e6)
    }

    pub(crate) fn context(text: &str) -> Result<u32, String> {
        within(text, "a number of tokens", 1024..=4_194_304)
    }
}
