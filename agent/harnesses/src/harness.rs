//! What differs between harnesses, beside their entries in the catalogue.

use crate::readers::{self, Reader};
use crate::{Error, Settings};
use llmfleet_common::{HarnessRun, ability};
use llmfleet_registry::{OwnData, catalogue};
use std::path::{Component, Path};

pub struct Harness {
    pub name: &'static str,
    /// Every package of its environment, each at one version.
    pub requirements: &'static str,
    pub(crate) driver: &'static str,
    pub(crate) grading: Grading,
    pub(crate) read: Reader,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grading {
    /// It runs nothing that a model wrote.
    AsItAnswers,
    /// In a second step.
    Sandbox,
    /// Its own.
    Containers,
}

macro_rules! harness {
    ($name:literal, $module:ident, $grading:ident) => {
        Harness {
            name: $name,
            requirements: include_str!(concat!("../python/requirements/", $name, ".txt")),
            driver: include_str!(concat!("../python/run_", stringify!($module), ".py")),
            grading: Grading::$grading,
            read: readers::$module::read,
        }
    };
}

static HARNESSES: [Harness; 8] = [
    harness!("lm-eval", lm_eval, AsItAnswers),
    harness!("evalplus", evalplus, Sandbox),
    harness!("bigcodebench", bigcodebench, Sandbox),
    harness!("livecodebench", livecodebench, Sandbox),
    harness!("bfcl", bfcl, Sandbox),
    harness!("livebench", livebench, Sandbox),
    harness!("terminal-bench", terminal_bench, Containers),
    harness!("programbench", programbench, Containers),
];

impl Harness {
    /// The name that a plan's own problems travel under.
    pub const DATA_FILE: &str = "data.jsonl";

    /// The harness of a task that this machine may run. Nothing in the task is taken on trust.
    pub fn for_run(run: &HarnessRun, settings: &Settings) -> Result<&'static Self, Error> {
        catalogue().check(run).map_err(Error::Refused)?;
        let harness = HARNESSES.iter().find(|one| one.name == run.harness).expect("the catalogue has it");
        let data = catalogue().harnesses[harness.name].data;
        let is_allowed = |name: &&String| match data {
            Some(OwnData::File) => *name == Self::DATA_FILE,
            Some(OwnData::Folder) => {
                Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
            }
            None => false,
        };
        if let Some(name) = run.files.keys().find(|name| !is_allowed(name)) {
            return Err(Error::Refused(format!("it takes no file named `{name}`")));
        }
        if data == Some(OwnData::Folder) && !run.files.is_empty() && !settings.trust_task_files {
            return Err(Error::Lacks(ability::TASK_FILES));
        }
        if harness.grading == Grading::Containers && settings.docker_host().is_none() {
            return Err(Error::Lacks(ability::DOCKER));
        }
        Ok(harness)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_common::Sha256;

    fn refusal(name: &str, change: impl FnOnce(&mut HarnessRun), settings: &Settings) -> String {
        let mut run = catalogue().run(name).unwrap();
        change(&mut run);
        Harness::for_run(&run, settings).err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn the_catalogue_and_the_pins_agree() {
        assert_eq!(catalogue().harnesses.len(), HARNESSES.len());
        for harness in &HARNESSES {
            let entry = &catalogue().harnesses[harness.name];
            let (package, commit) = (format!("=={}\n", entry.version), format!("\"{}", entry.version));
            assert!(
                harness.requirements.contains(&package) || harness.driver.contains(&commit),
                "{}",
                harness.name
            );
            assert!(harness.requirements.lines().all(|line| line.contains("==")), "{}", harness.name);
            let needs = |ability: &str| entry.needs.iter().any(|need| need == ability);
            assert_eq!(needs(ability::SANDBOX), harness.grading == Grading::Sandbox);
            assert_eq!(needs(ability::DOCKER), harness.grading == Grading::Containers);
        }
    }

    #[test]
    fn a_job_cannot_bring_paths_flags_or_code() {
        let (wary, trusting) =
            (Settings::default(), Settings { trust_task_files: true, ..Settings::default() });
        let file = |name: &'static str| {
            move |run: &mut HarnessRun| drop(run.files.insert(name.into(), Sha256::of("")))
        };
        let option = |name: &'static str, value: &'static str| {
            move |run: &mut HarnessRun| drop(run.options.insert(name.into(), value.into()))
        };
        assert_eq!(refusal("hellaswag", |_| (), &wary), "");
        assert_eq!(refusal("hellaswag", file("tasks/own.yaml"), &trusting), "");
        assert!(refusal("hellaswag", file("tasks/own.yaml"), &wary).contains("trust_task_files"));
        for name in ["../own.yaml", "/own.yaml"] {
            assert!(refusal("hellaswag", file(name), &trusting).contains("no file named"));
        }
        assert!(refusal("evalplus/mbpp", file("numpy.py"), &trusting).contains("no file named"));
        assert!(refusal("hellaswag", |run| run.task = "/own.yaml".into(), &wary).contains("not a name"));
        assert!(refusal("hellaswag", |run| run.version = "9".into(), &wary).contains("same llmfleet"));
        assert!(refusal("hellaswag", option("include_path", "x"), &wary).contains("unknown option"));
        assert!(refusal("programbench", option("run", "../other"), &wary).contains("not a name"));
        assert!(refusal("bfcl", option("categories", "multi_turn_base"), &wary).contains("unknown value"));
    }
}
