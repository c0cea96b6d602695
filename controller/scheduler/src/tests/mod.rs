mod cost;
mod cross_check;
mod makespan;
mod night;
mod rules;

use crate::{Decision, Grant, Scheduler, Task, Time, Want};
use llmfleet_common::{LeaseId, SweepId, Worker};
use std::str::FromStr;

type Group = usize;
type TaskId = usize;
type Subject = Scheduler<Group, TaskId>;

/// Ids that are the same in each run, and sort by their number.
fn id<Id: FromStr>(number: usize) -> Id {
    format!("{number:032x}").parse().ok().unwrap()
}

fn number(id: &[u8; 16]) -> usize {
    u128::from_be_bytes(*id) as usize
}

fn worker(number: usize) -> Worker {
    Worker { machine: id(number), sweep: None }
}

fn sweep(number: usize) -> SweepId {
    id(number)
}

fn at(seconds: u64) -> Time {
    Time::from_secs(seconds)
}

fn lease_ids(last: &mut usize) -> impl FnMut() -> LeaseId {
    move || {
        *last += 1;
        id(*last)
    }
}

/// Each task is a bundle of its own.
fn want(workers: impl IntoIterator<Item = usize>, seconds: &[f64]) -> Want<TaskId> {
    let task = |(id, &seconds)| Task { id, bundle: id as u32, seconds };
    Want {
        tasks: seconds.iter().enumerate().map(task).collect(),
        setup_seconds: 5.0,
        workers: workers.into_iter().map(worker).collect(),
        files: None,
        claim: None,
        position: 0,
    }
}

fn grants(decisions: Vec<Decision<Group, TaskId>>) -> Vec<(LeaseId, Grant<Group, TaskId>)> {
    let grant =
        |decision| if let Decision::Grant(lease, grant) = decision { Some((lease, grant)) } else { None };
    decisions.into_iter().filter_map(grant).collect()
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
