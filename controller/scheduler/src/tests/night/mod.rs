//! Seeded nights in which everything breaks.

mod agent;
mod controller;
mod store;

use super::{Group, TaskId, at, setting, want, worker};
use crate::{Time, Want};
use agent::Agent;
use controller::Controller;
use fastrand::Rng;
use llmfleet_common::SweepEnd;
use std::collections::BTreeMap;

/// A heartbeat's period.
const STEP: Time = Time::from_secs(5);
/// The tasks of a group, in bundles of two.
const TASKS: usize = 6;
/// No fault begins after this, apart from lost messages and flawed work.
const CALM_FROM: Time = Time::from_secs(1200);
const MORNING: Time = Time::from_secs(10 * 3600);

struct Work {
    /// Without its tasks.
    want: Want<TaskId>,
    /// What each task takes, and what it is thought to take.
    seconds: f64,
    estimate: f64,
    flaw: Option<Flaw>,
}

#[derive(Clone, Copy)]
enum Flaw {
    DoesNotLoad,
    CrashesRuntime(TaskId),
    KillsAgent,
}

#[derive(Clone)]
struct Request {
    started: Time,
    groups: Vec<Group>,
    priority: i32,
    until: Option<Time>,
    preflight: bool,
}

type Counts = BTreeMap<String, usize>;

struct Night<'a> {
    rng: Rng,
    controller: Controller,
    down_until: Time,
    agents: Vec<Agent>,
    /// The chance of each fault in a step.
    trouble: f64,
    counts: &'a mut Counts,
}

impl<'a> Night<'a> {
    fn new(seed: u64, counts: &'a mut Counts) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (mut controller, mut profiles, mut machines) = (Controller::default(), Vec::new(), 0);
        for _ in 0..rng.usize(1..=2) {
            profiles.push(machines..machines + rng.usize(1..=3));
            machines = profiles[profiles.len() - 1].end;
        }
        for position in 0..rng.usize(1..=5) {
            let flaws = [Flaw::DoesNotLoad, Flaw::CrashesRuntime(rng.usize(..TASKS)), Flaw::KillsAgent];
            let (flaw, is_endpoint) = (flaws.get(rng.usize(..20)).copied(), rng.f64() < 0.25);
            let everywhere = 0..machines;
            for pool in if is_endpoint { std::slice::from_ref(&everywhere) } else { &profiles } {
                let want = Want {
                    files: (!is_endpoint).then(|| position.to_string()),
                    claim: is_endpoint.then(|| "host".into()),
                    position,
                    ..want(pool.clone(), &[])
                };
                let seconds = 2.0 + 28.0 * rng.f64();
                controller.work.push(Work {
                    want,
                    seconds,
                    estimate: seconds * 4f64.powf(rng.f64() * 2.0 - 1.0),
                    flaw,
                });
            }
        }
        controller.members = (0..machines).map(worker).collect();
        controller.restart();
        let agents = (0..machines).map(|number| Agent::new(worker(number), rng.f64() < 0.1)).collect();
        let trouble = [0.001, 0.004, 0.012][rng.usize(..3)];
        Self { rng, controller, down_until: Time::ZERO, agents, trouble, counts }
    }

    fn run(mut self) {
        let mut to_submit = self.rng.usize(1..=3);
        while to_submit > 0
            || !self.controller.active.is_empty()
            || !self.agents.iter().all(Agent::has_delivered)
        {
            self.controller.time += STEP;
            let now = self.controller.time;
            assert!(now < MORNING, "a sweep never ends");
            if now == self.down_until {
                self.controller.restart();
            }
            if now < CALM_FROM {
                (0..self.agents.len()).for_each(|agent| self.trouble_agent(agent, now));
            }
            if now >= self.down_until && to_submit > 0 && self.rng.f64() < 0.1 {
                to_submit -= 1;
                self.submit(now);
            }
            let is_up = now >= self.down_until;
            for agent in &mut self.agents {
                if now >= agent.still_until {
                    agent.work(&self.controller.work, now, &mut self.rng);
                }
                if is_up && now >= agent.still_until.max(agent.cut_until) {
                    agent.talk(&mut self.controller, self.trouble * 15.0, &mut self.rng);
                } else if is_up && self.rng.f64() < self.trouble * 10.0 {
                    // The controller notices a dead connection late, or never.
                    self.controller.leave(agent.worker);
                }
            }
            if is_up {
                self.operate(now);
            }
        }
        let store = std::mem::take(&mut self.controller.store);
        store.ended.values().for_each(|end| self.count(&format!("sweeps ended as `{end}`"), 1));
        self.count("cells completed", store.completed.len());
        self.count("cells failed", store.failed_at.len());
        let seats = self.controller.scheduler.seats.values();
        self.count("machines set aside", seats.filter(|seat| seat.is_set_aside()).count());
    }

    fn count(&mut self, what: &str, times: usize) {
        *self.counts.entry(what.into()).or_default() += times;
    }

    fn happens(&mut self, what: &str, weight: f64) -> bool {
        let happens = self.rng.f64() < self.trouble * weight;
        if happens {
            self.count(what, 1);
        }
        happens
    }

    /// Lengths on both sides of the suspect's, the lease's and the sweep's limits.
    fn soon(&mut self, now: Time) -> Time {
        let longest = [3, 14, 14, 40, 40, 40, 40, 220][self.rng.usize(..8)];
        now + STEP * self.rng.u32(1..=longest)
    }

    fn trouble_agent(&mut self, agent: usize, now: Time) {
        let until = self.soon(now);
        if now < self.agents[agent].still_until {
        } else if self.happens("agent crashes", 1.0) {
            self.agents[agent].crash(until);
        } else if self.happens("machines lost for good", 0.1) {
            self.agents[agent].crash(Time::MAX);
        } else if self.happens("sleeps", 0.5) {
            self.agents[agent].sleep(until);
        } else if self.happens("partitions", 1.0) {
            self.agents[agent].cut_until = until;
        } else if self.happens("rests", 0.3) {
            self.agents[agent].rests_until = until;
        } else if self.happens("ends of hours", 0.3) {
            self.agents[agent].stops_at = Some(until);
        }
    }

    fn submit(&mut self, now: Time) {
        let rng = &mut self.rng;
        self.controller.submit(Request {
            started: now,
            groups: (0..self.controller.work.len()).filter(|_| rng.f64() < 0.7).collect(),
            priority: rng.i32(0..2),
            until: (rng.f64() < 0.3).then(|| now + at(rng.u64(10..900))),
            preflight: rng.bool(),
        });
    }

    fn operate(&mut self, now: Time) {
        if self.happens("drains and resumes", 1.0) {
            let worker = worker(self.rng.usize(..self.agents.len()));
            self.controller.drain(worker, !self.controller.store.drained.contains(&worker));
        }
        if self.happens("changed estimates", 3.0) {
            let group = self.rng.usize(..self.controller.work.len());
            self.controller.work[group].estimate = self.controller.work[group].seconds;
            self.controller.update(group);
        }
        if let Some(&sweep) = self.controller.active.last()
            && self.happens("cancels", 0.1)
        {
            self.controller.scheduler.stop_sweep(sweep, SweepEnd::Cancelled);
        }
        self.controller.settle();
        // After the sync, so that grants are stored and never sent.
        if now < CALM_FROM && self.happens("controller restarts", 1.0) {
            self.down_until = self.soon(now);
        }
    }
}

#[test]
fn no_night_loses_a_cell_or_counts_one_twice() {
    let nights = setting("LLMFLEET_NIGHTS").unwrap_or(300);
    let seeds = setting("LLMFLEET_SEED").map_or(0..nights, |seed| seed..seed + 1);
    let mut counts = Counts::new();
    for seed in seeds.clone() {
        let night = std::panic::AssertUnwindSafe(|| Night::new(seed, &mut counts).run());
        assert!(std::panic::catch_unwind(night).is_ok(), "replay this night with LLMFLEET_SEED={seed}");
    }
    println!("{counts:#?}");
    if seeds.count() >= 300 {
        assert_eq!(counts.values().filter(|&&times| times > 0).count(), 17, "something never happened");
    }
}
