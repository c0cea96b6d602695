//! One run of a harness, from its folder to its scores.

use crate::folder::RunFolder;
use crate::gateway::{Gateway, Rules};
use crate::harness::Grading;
use crate::{Error, Harness, Model, Settings, outcome, variables};
use jiff::SignedDuration;
use llmfleet_common::text::count;
use llmfleet_common::{Attachment, FileContext, HarnessRun, Home, Scores, Sha256};
use llmfleet_process::{Guarded, Spec, log_tail};
use llmfleet_sandbox::{Ending, Limits, Policy, Python};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const USUAL_DEADLINE: Duration = Duration::from_secs(24 * 3600);
/// With no request and no output. Building a container's image may rightly be silent for longer.
const LONGEST_SILENCE: Duration = Duration::from_secs(30 * 60);
const WATCH_PERIOD: Duration = Duration::from_secs(15);
/// EvalPlus gives each solution 4 GB, and BigCodeBench's libraries map more than that.
const GRADING_MEMORY_BYTES: u64 = 16 << 30;
const MOST_GRADERS: usize = 8;

pub struct Session<'a> {
    pub harness: &'static Harness,
    pub run: &'a HarnessRun,
    pub attachments: &'a BTreeMap<Sha256, Attachment>,
    /// Of the harness's environment.
    pub python: &'a Path,
    pub model: Model,
    pub variant_key: &'a str,
    pub settings: &'a Settings,
    pub home: &'a Home,
    /// The harness's own files are kept in a folder of the same name, under `harnesses` beside it.
    pub log: &'a Path,
    /// Is told how it goes.
    pub say: &'a (dyn Fn(&str) + Sync),
}

impl Session<'_> {
    /// Dropping the future ends the harness's processes.
    pub async fn run(&self) -> Result<Scores, Error> {
        // Before any answer is paid for.
        let grader = match self.harness.grading {
            Grading::Sandbox => {
                llmfleet_sandbox::check().await?;
                Some(Python::at(self.python).await?)
            }
            _ => None,
        };
        let name = self.log.file_stem().unwrap_or_default();
        let folder = RunFolder::create(self.home.logs().join("harnesses").join(name))?;
        folder.fill(self.harness, &self.job(), self.run, self.attachments)?;
        let nltk = variables::nltk_folder(&self.cache());
        fs::create_dir_all(&nltk).on_file("create", &nltk)?;
        let rules = Rules {
            max_tokens: self.run.options.get("max_tokens").and_then(|tokens| tokens.parse().ok()),
            thinking: self.run.thinking,
            is_agentic: self.harness.grading == Grading::Containers,
        };
        let gateway = Gateway::open(self.model.clone(), rules).await?;

        let steps = async {
            self.answer(&folder, &gateway).await?;
            let note = folder.note();
            if let Some(python) = &grader {
                self.grade(&folder, python).await?;
            }
            Ok::<_, Error>(note)
        };
        let late = |_| Error::Late(signed(self.deadline()));
        let note = tokio::time::timeout(self.deadline(), steps).await.map_err(late)??;
        let read = (self.harness.read)(&folder.output(), self.run)?;
        let mut scores = outcome::settle(read, self.run, &note, &gateway.ledger())?;
        scores.cost_usd = self.model.budget.as_ref().and_then(|budget| budget.price.of(scores.usage));
        scores.log_tail = Some(log_tail(self.log));
        Ok(scores)
    }

    fn deadline(&self) -> Duration {
        self.run.deadline_s.map_or(USUAL_DEADLINE, Duration::from_secs)
    }

    /// For data sets and sources that harnesses download.
    fn cache(&self) -> PathBuf {
        self.home.runtimes().join("harness-data")
    }

    /// What `kit.py` reads. Options reach a harness as data, and never through a shell.
    fn job(&self) -> serde_json::Value {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let folder = self.settings.folders.get(self.harness.name);
        serde_json::json!({
            "harness": self.harness.name,
            "task": self.run.task,
            "options": self.run.options,
            "limit": self.run.limit,
            "has_data": !self.run.files.is_empty(),
            "folder": folder.map(|folder| self.home.root().join(folder).to_string_lossy().into_owned()),
            "variant": self.variant_key,
            "slots": self.model.slots,
            "context": self.model.context,
            "tokenizes": self.model.tokenizes(),
            // With a core to spare for each, so that no solution is timed out for a busy machine.
            "graders": (cores / 2).clamp(1, MOST_GRADERS),
            "memory_bytes": GRADING_MEMORY_BYTES,
        })
    }

    async fn answer(&self, folder: &RunFolder, gateway: &Gateway) -> Result<(), Error> {
        let mut spec = Spec::new(self.python).arg(folder.driver()).arg("answer");
        spec.env.extend(variables::for_answering(self.harness, self.settings, gateway, &self.cache()));
        let mut process = Guarded::spawn(&spec.current_dir(folder.path()).log(self.log))?;
        let ended = tokio::select! {
            biased;
            error = gateway.halted() => Err(error),
            status = process.wait() => status.map_err(Error::from),
            Err(error) = self.watch(gateway) => Err(error),
        };
        process.stop().await;
        check_ending(ended?.into(), folder)
    }

    async fn watch(&self, gateway: &Gateway) -> Result<Infallible, Error> {
        let (mut seen, mut changed_at) = (None, Instant::now());
        loop {
            let (answered, is_waiting) = gateway.activity();
            let now = Some((answered, self.log.metadata().map(|log| log.len()).ok()));
            (self.say)(&format!("{} answered", count(answered as usize, "request")));
            if now != seen || is_waiting || self.harness.grading == Grading::Containers {
                (seen, changed_at) = (now, Instant::now());
            }
            if changed_at.elapsed() > LONGEST_SILENCE {
                return Err(Error::Hung(signed(LONGEST_SILENCE)));
            }
            tokio::time::sleep(WATCH_PERIOD).await;
        }
    }

    async fn grade(&self, folder: &RunFolder, python: &Python) -> Result<(), Error> {
        (self.say)("grading");
        let readable = [folder.path().into(), variables::nltk_folder(&self.cache())];
        let policy = Policy {
            readable: python.folders.iter().cloned().chain(readable).collect(),
            writable: vec![folder.output()],
            env: variables::for_grading(&self.cache()),
            multiprocessing: true,
            // Each harness has its own limits for one solution.
            limits: Limits {
                cpu: self.deadline(),
                wall: self.deadline(),
                memory_bytes: GRADING_MEMORY_BYTES,
                processes: 1024,
                disk_bytes: 4 << 30,
                output_bytes: 256 << 20,
            },
        };
        let arguments = [folder.driver().into_os_string(), "grade".into()];
        let finished = llmfleet_sandbox::run(&python.program, &arguments, b"", &policy).await?;
        let log = File::options().append(true).open(self.log);
        log.and_then(|mut log| write!(log, "{}{}", finished.stderr, finished.stdout))
            .on_file("write", self.log)?;
        check_ending(finished.ending, folder)
    }
}

fn check_ending(ending: Ending, folder: &RunFolder) -> Result<(), Error> {
    let note = folder.note();
    match note.failure {
        _ if ending == Ending::Exited(0) => Ok(()),
        Some(cause) if note.is_unsupported => Err(Error::Unsupported(cause)),
        Some(cause) => Err(Error::Refused(cause)),
        None => Err(Error::Crashed(ending.to_string())),
    }
}

fn signed(duration: Duration) -> SignedDuration {
    duration.try_into().unwrap_or(SignedDuration::MAX)
}
