//! Reads the live machine. Whatever can hang runs on a thread of its own, against one deadline.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod linux_gauges;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
mod macos_gauges;
#[cfg(target_os = "linux")]
mod nvidia;
#[cfg(target_os = "linux")]
mod nvml_child;

#[cfg(target_os = "linux")]
pub(crate) use linux::power_source;
#[cfg(target_os = "linux")]
use linux::readers;
#[cfg(target_os = "linux")]
pub(crate) use linux_gauges::gauges;
#[cfg(target_os = "macos")]
pub(crate) use macos::power_source;
#[cfg(target_os = "macos")]
use macos::readers;
#[cfg(target_os = "macos")]
pub(crate) use macos_gauges::gauges;
#[cfg(target_os = "linux")]
pub use nvml_child::serve_nvml;

use crate::capture::STATED_PEAK;
use crate::{Capture, PEAK_VARIABLE};
use llmfleet_process::{Output, Spec, run};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

/// NVIDIA's driver takes seconds to wake each GPU of a server that has no persistence mode.
const DEADLINE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sensors {
    Read,
    Skip,
}

/// What it reads, for a message, and how.
type Reader = (&'static str, fn() -> Capture);

pub(crate) fn this_machine(sensors: Sensors) -> Capture {
    let mut capture = read_all(readers(sensors), DEADLINE);
    if let Some(stated) = env::var(PEAK_VARIABLE).ok().filter(|stated| !stated.is_empty()) {
        capture.merge(Capture::with_output(STATED_PEAK, stated));
    }
    capture
}

fn read_all(readers: Vec<Reader>, limit: Duration) -> Capture {
    let deadline = Instant::now() + limit;
    let start = |(subject, reader): Reader| {
        let (sender, answer) = mpsc::channel();
        thread::spawn(move || sender.send(reader()).is_ok());
        (subject, answer)
    };
    let mut capture = Capture::default();
    for (subject, answer) in readers.into_iter().map(start).collect::<Vec<_>>() {
        capture.merge(match answer.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(part) => part,
            Err(RecvTimeoutError::Timeout) => {
                Capture::with_problem(format_args!("{subject} did not answer within {limit:.0?}"))
            }
            Err(RecvTimeoutError::Disconnected) => {
                Capture::with_problem(format_args!("reading {subject} failed"))
            }
        });
    }
    capture
}

fn run_tool(program: &str, args: &[&str]) -> Result<Output, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| format!("cannot start {program}: {cause}"))?;
    runtime.block_on(run(&Spec::new(program).args(args), DEADLINE)).map_err(|cause| cause.to_string())
}

fn lines_where(text: &str, keep: impl Fn(&str) -> bool) -> String {
    text.split_inclusive('\n').filter(|line| keep(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::PROBLEMS;

    #[test]
    fn a_reader_that_hangs_or_panics_costs_only_its_own_facts() {
        let hangs = || loop {
            thread::park();
        };
        let readers: Vec<Reader> = vec![
            ("a sensor", hangs),
            ("a driver", || panic!()),
            ("a tool", || Capture::with_output("ok", "1")),
        ];
        let capture = read_all(readers, Duration::from_secs(2));
        assert_eq!(capture.output("ok"), "1");
        assert_eq!(capture.output(PROBLEMS), "a sensor did not answer within 2s\nreading a driver failed\n");
    }
}
