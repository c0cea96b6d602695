//! Reads the machine's changing state, again and again. Each source has a thread of its own, so one that
//! hangs or panics costs only its own figures.

use crate::interpret::reading;
use crate::{Capture, Reading, read};
use llmfleet_common::Accelerator;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{env, thread};

/// Names a folder of saved output that is read in place of the machine's gauges.
const SENSORS_VARIABLE: &str = "LLMFLEET_SENSORS";
/// A driver may have to wake its GPU first.
const FIRST_DEADLINE: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_millis(500);

/// Whose work is expected, and where.
#[derive(Debug, Clone, Default)]
pub struct Workload {
    /// Its processes, like this one, are not foreign.
    pub process_group: Option<u32>,
    pub gpu: Option<Accelerator>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    Always,
    /// In between, its last answer stands.
    Every(Duration),
    /// Its figure cannot tell our work from that of others.
    #[cfg_attr(target_os = "linux", expect(dead_code, reason = "only a Mac needs a tool for it"))]
    WhenIdle,
}

pub(crate) struct Source {
    subject: &'static str,
    pace: Pace,
    ask: Sender<()>,
    answers: Receiver<Capture>,
    asked_at: Option<Instant>,
    is_answering: bool,
    last: Capture,
}

impl Source {
    pub(crate) fn new(
        subject: &'static str,
        pace: Pace,
        mut read: impl FnMut() -> Capture + Send + 'static,
    ) -> Self {
        let ((ask, questions), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || questions.iter().try_for_each(|()| answer.send(read())).is_ok());
        Self { subject, pace, ask, answers, asked_at: None, is_answering: false, last: Capture::default() }
    }

    /// Returns how long to wait for the answer, if it asked. One that is overdue is not waited for again.
    fn ask(&mut self, is_idle: bool) -> Option<Duration> {
        // A late answer describes another moment.
        self.is_answering &= self.answers.try_recv().is_err();
        let is_due = match self.pace {
            Pace::Always => true,
            Pace::Every(period) => self.asked_at.is_none_or(|at| at.elapsed() >= period),
            Pace::WhenIdle => {
                self.last = Capture::default();
                is_idle
            }
        };
        if self.is_answering || !is_due {
            return None;
        }
        self.is_answering = true;
        self.ask.send(()).ok();
        Some(if self.asked_at.replace(Instant::now()).is_none() { FIRST_DEADLINE } else { DEADLINE })
    }

    fn collect(&mut self, deadline: Instant) {
        let answer = self.answers.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        self.is_answering = answer.is_err();
        self.last = answer.unwrap_or_else(|cause| match cause {
            RecvTimeoutError::Timeout => {
                Capture::with_problem(format_args!("{} did not answer", self.subject))
            }
            RecvTimeoutError::Disconnected => {
                Capture::with_problem(format_args!("reading {} failed", self.subject))
            }
        });
    }
}

pub struct Gauges(Vec<Source>);

impl Gauges {
    /// Those of this machine, or of the folder that [`SENSORS_VARIABLE`] names.
    pub fn open(workload: &Workload) -> Self {
        match env::var_os(SENSORS_VARIABLE).filter(|folder| !folder.is_empty()) {
            Some(folder) => Self::saved_in(folder.into()),
            None => Self(read::gauges(workload)),
        }
    }

    /// The folder is read anew each time. Where it is empty or missing, nothing is known.
    pub fn saved_in(folder: PathBuf) -> Self {
        let read = move || Capture::load(&folder).unwrap_or_default();
        Self(vec![Source::new(SENSORS_VARIABLE, Pace::Always, read)])
    }

    /// For work that runs elsewhere.
    pub fn none() -> Self {
        Self(Vec::new())
    }

    /// `is_idle`: our own work is at rest, so whatever loads the GPU is foreign.
    pub fn read(&mut self, is_idle: bool) -> Reading {
        let start = Instant::now();
        let limits: Vec<_> = self.0.iter_mut().map(|source| source.ask(is_idle)).collect();
        let mut capture = Capture::default();
        for (source, limit) in self.0.iter_mut().zip(limits) {
            if let Some(limit) = limit {
                source.collect(start + limit);
            }
            capture.merge(source.last.clone());
        }
        reading::of(&capture, is_idle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Thermal;
    use crate::capture::THERMAL_PRESSURE;

    #[test]
    fn a_source_that_hangs_or_panics_gives_null_and_a_reason() {
        let mut calls = 0;
        let hangs_later = move || {
            calls += 1;
            if calls > 1 {
                thread::sleep(Duration::from_secs(3600));
            }
            Capture::with_output("pmset-batt.txt", "Now drawing from 'AC Power'")
        };
        let mut gauges = Gauges(vec![
            Source::new("a battery", Pace::Always, hangs_later),
            Source::new("a driver", Pace::Always, || panic!()),
            Source::new("a sensor", Pace::Every(Duration::MAX), || {
                Capture::with_output(THERMAL_PRESSURE, "1")
            }),
        ]);
        assert_eq!(gauges.read(false).state.power_source, Some("ac"));
        for _ in 0..2 {
            let reading = gauges.read(false);
            assert_eq!((reading.state.power_source, reading.state.thermal), (None, Some(Thermal::Warm)));
            assert_eq!(reading.problems, ["a battery did not answer", "reading a driver failed"]);
        }
    }

    #[test]
    fn this_machine_counts_its_cpu_time_and_memory() {
        let reading = Gauges(read::gauges(&Workload::default())).read(false);
        assert!(
            reading.cpu.is_some_and(|cpu| cpu.cpus > 0) && reading.available_bytes > Some(0),
            "{reading:?}"
        );
    }
}
