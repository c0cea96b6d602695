//! A plan as it was read from a file or from flags.

use crate::{Scenario, Settings, Task, Test};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub name: Option<String>,
    pub selection: Selection,
    /// Each is measured apart. Empty means our defaults alone.
    pub settings: Vec<Settings>,
    /// Variants that are in the sweep only to draft, judge, embed or be a reference for others.
    #[serde(default, rename = "only_drafts")]
    pub assistants: Vec<String>,
    pub speed: SpeedMatrix,
    /// Whether the tasks run in place of the speed matrix.
    #[serde(default)]
    pub skips_speed: bool,
    #[serde(default)]
    pub tasks: Vec<Task>,
    /// The variants that a test is kept to, by its [name](Task::name) or [`Plan::SPEED`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub only: BTreeMap<String, Vec<String>>,
    /// Scores stored answers again, and asks no model anything.
    #[serde(default)]
    pub rescores: bool,
    /// The sweep ends before it would spend more.
    #[serde(default)]
    pub budget_usd: Option<f64>,
    /// Results older than this are measured again.
    pub max_age_s: Option<u64>,
    /// Measures on every machine, and not once for each profile.
    pub each_machine: bool,
    /// A higher one goes first where sweeps share a machine.
    pub priority: i32,
    #[serde(default)]
    pub schedule: Option<Schedule>,
    /// The time of day by which a sweep of it must end, in the schedule's zone or else the caller's.
    #[serde(default)]
    pub until: Option<jiff::civil::Time>,
    /// Called when a sweep of it ends: a URL, or `env:NAME` for one in the controller's environment.
    #[serde(default)]
    pub webhook: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub publish: Option<crate::Publish>,
}

impl Plan {
    /// The name of the speed matrix.
    pub const SPEED: &str = "speed";

    /// Whether the test of that name is for the variant.
    pub fn asks(&self, name: &str, key: &str) -> bool {
        let is_listed = |keys: &Vec<String>| keys.iter().any(|own| crate::text::name_matches(own, key));
        self.only.get(&name.to_lowercase()).is_none_or(is_listed)
    }

    pub fn is_arena(&self) -> bool {
        self.tasks.iter().any(|task| matches!(task, Task::Load(test) if test.arena().is_some()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub cron: String,
    /// An IANA name.
    pub timezone: String,
}

/// An empty list does not narrow anything. `*` in a name matches any text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub variants: Vec<String>,
    pub models: Vec<String>,
    pub runtimes: Vec<String>,
    pub machines: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpeedMatrix {
    pub prompt: Vec<u32>,
    pub generate: Vec<u32>,
    pub runs: u32,
    /// Runs are added up to this many while a result is noisy. `None` leaves the limit to the agent.
    #[serde(default)]
    pub max_runs: Option<u32>,
    /// Adds a test of how speed holds up over this many seconds.
    #[serde(default)]
    pub sustained_s: Option<u32>,
}

impl SpeedMatrix {
    /// The shortest prompt that holds a chat template, a unique opening and a request.
    pub const MIN_PROMPT: u32 = 16;
    /// Decode speed needs two tokens.
    pub const MIN_GENERATE: u32 = 2;
    pub const MAX_PROMPT: u32 = 2_000_000;
    pub const MAX_GENERATE: u32 = 131_072;
    pub const MAX_RUNS: u32 = 1000;
    pub const MAX_SUSTAINED_S: u32 = 24 * 3600;

    /// Each test once, shortest first. The sustained test is last, since it leaves the machine hot.
    pub fn tests(&self) -> Vec<Test> {
        let scenarios = |&n_prompt| self.generate.iter().map(move |&n_gen| Scenario { n_prompt, n_gen });
        let mut tests: Vec<Test> = self.prompt.iter().flat_map(scenarios).map(Test::Speed).collect();
        tests.sort();
        tests.dedup();
        let lengths = self.prompt.iter().min().zip(self.generate.iter().max());
        let sustained = |((&n_prompt, &n_gen), seconds)| Test::Sustained {
            scenario: Scenario { n_prompt, n_gen },
            seconds,
        };
        tests.extend(lengths.zip(self.sustained_s).map(sustained));
        tests
    }
}

impl Default for SpeedMatrix {
    fn default() -> Self {
        Self {
            prompt: vec![256, 1024, 4096, 8192],
            generate: vec![128, 512],
            runs: 3,
            max_runs: None,
            sustained_s: None,
        }
    }
}
