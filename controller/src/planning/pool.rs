//! The machines among which a series may be measured.

use super::estimate::guess;
use super::finding::room;
use jiff::Timestamp;
use llmfleet_common::{
    Basis, ENDPOINT, Endpoint, Machine, MachineStamp, Placement, RuntimeOffer, Series, Subject, SweepRequest,
    Worker,
};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A machine that cannot hold this much beside the weights is left out of a pool that answers.
const USUAL_CONTEXT: u32 = 2048;

pub(crate) struct Pool {
    pub placement: Placement,
    /// What a table calls it.
    pub place: String,
    pub workers: Arc<[Worker]>,
    /// One of its machines. A remote endpoint has none, and nor has a plan that picks no machine.
    pub example: Option<MachineStamp>,
    /// That machine's runtime.
    pub offer: Option<RuntimeOffer>,
    /// The abilities that the series needs and no machine has.
    pub lacking: Vec<String>,
    /// Those that its machines would measure on, each without its `model`.
    /// Where answers are pooled, the first is that of its workers.
    pub bases: Vec<Basis>,
}

impl Pool {
    pub(crate) fn accepts(&self, basis: &Basis, model: Option<&str>) -> bool {
        model == Some(&basis.model) && self.bases.iter().any(|own| own.is_alike_but_for_the_model(basis))
    }
}

pub(super) struct Pools<'a> {
    request: &'a SweepRequest,
    own_host: Option<&'a str>,
    places: BTreeMap<(String, Placement), Vec<&'a Machine>>,
    by_runtime: BTreeMap<String, Vec<Arc<Pool>>>,
}

impl<'a> Pools<'a> {
    pub(super) fn new(
        request: &'a SweepRequest,
        machines: &[&'a Machine],
        own_host: Option<&'a str>,
    ) -> Self {
        let mut places: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &machine in machines {
            let profile = machine.hardware.profile();
            let place = if request.plan.each_machine {
                (machine.name.clone(), Placement::Machine(machine.id))
            } else {
                (profile.clone(), Placement::Profile(profile))
            };
            places.entry(place).or_default().push(machine);
        }
        if places.is_empty() {
            places.insert(("no machine".into(), Placement::Profile(String::new())), Vec::new());
        }
        Self { request, own_host, places, by_runtime: BTreeMap::new() }
    }

    /// Those of one machine of each place.
    pub(super) fn offers(&self) -> impl Iterator<Item = &RuntimeOffer> {
        self.places.values().filter_map(|machines| machines.first()).flat_map(|machine| &machine.runtimes)
    }

    pub(super) fn for_runtime(&mut self, runtime: &str) -> Vec<Arc<Pool>> {
        if !self.by_runtime.contains_key(runtime) {
            let works =
                |machine: &Machine| machine.offer(runtime).is_some_and(|offer| offer.problem.is_none());
            let pools = self
                .places
                .iter()
                .map(|(place, machines)| Arc::new(self.pool(place, machines, runtime, works)));
            self.by_runtime.insert(runtime.to_owned(), pools.collect());
        }
        self.by_runtime[runtime].clone()
    }

    /// One for each place whose machines host the endpoint, or else one for all that can call it.
    pub(super) fn for_endpoint(&self, endpoint: &Endpoint) -> Vec<Arc<Pool>> {
        let (host, is_loopback) = (endpoint.host(), endpoint.is_loopback());
        let needs_key = endpoint.has_secrets();
        let is_here = self.request.here.is_some();
        let has_key = |machine: &Machine| is_here || !needs_key || machine.key_hosts.contains(&host);
        let hosting = self.places.iter().filter_map(|(place, machines)| {
            let hosts: Vec<_> =
                machines.iter().copied().filter(|one| one.local_endpoints.contains(&host)).collect();
            (!hosts.is_empty()).then(|| Arc::new(self.pool(place, &hosts, ENDPOINT, has_key)))
        });
        let hosting: Vec<_> = hosting.collect();
        if !hosting.is_empty() {
            return hosting;
        }
        let can_call = |machine: &&&Machine| {
            has_key(machine) && (is_here || !is_loopback || machine.host_name.as_deref() == self.own_host)
        };
        vec![Arc::new(Pool {
            placement: Placement::Once,
            place: "endpoint".into(),
            workers: self.workers(self.places.values().flatten().filter(can_call)),
            example: None,
            offer: None,
            lacking: Vec::new(),
            bases: vec![Basis::on(None, "", String::new())],
        })]
    }

    pub(super) fn machines(&self) -> impl Iterator<Item = &'a Machine> {
        self.places.values().flatten().copied()
    }

    /// Machines that would answer alike: those that answered last, or else the fastest group.
    pub(super) fn for_answers(
        &self,
        subject: &Subject,
        series: &Series,
        last_answered: impl Fn(&Basis) -> Option<Timestamp>,
    ) -> Pool {
        let Placement::Pooled { needs, machine: only } = &series.placement else {
            unreachable!("it is pooled")
        };
        let (runtime, endpoint) = (&series.runtime, subject.variant.endpoint());
        let callers = endpoint.map(|endpoint| self.for_endpoint(endpoint));
        let serves = |machine: &&Machine| match &callers {
            Some(pools) => {
                pools.iter().flat_map(|pool| &*pool.workers).any(|worker| worker.machine == machine.id)
            }
            None => machine.offer(runtime).is_some_and(|offer| offer.problem.is_none()),
        };
        let holds = |machine: &&Machine| {
            let room =
                machine.offer(runtime).and_then(|offer| room(&series.settings, offer, &machine.hardware));
            subject
                .weights()
                .zip(room)
                .is_none_or(|(weights, room)| weights.memory_needed(USUAL_CONTEXT) <= room)
        };
        let is_able = |machine: &&Machine| needs.iter().all(|need| machine.abilities.contains(need));
        let picked: Vec<_> =
            self.machines().filter(|machine| only.is_none_or(|id| id == machine.id)).collect();
        let mut groups: Vec<(Basis, Vec<&Machine>)> = Vec::new();
        for machine in picked.iter().copied().filter(serves).filter(holds).filter(is_able) {
            let basis = Basis::of_answers(Some(machine), runtime, String::new());
            match groups.iter_mut().find(|(known, _)| *known == basis) {
                Some((_, alike)) => alike.push(machine),
                None => groups.push((basis, vec![machine])),
            }
        }
        groups.sort_by_cached_key(|(basis, alike)| {
            let speed: f32 = alike.iter().map(|machine| guess(&machine.hardware).token_seconds.recip()).sum();
            std::cmp::Reverse((last_answered(basis), speed as u64))
        });
        let chosen = groups.first().map_or(&[][..], |(_, alike)| alike);
        // The smallest bounds the context. With none, the largest tells what is lacking.
        let memory = |machine: &&&Machine| machine.hardware.model_memory_bytes();
        let nearest =
            || picked.iter().max_by_key(|machine| (serves(machine), is_able(machine), memory(machine)));
        let example = chosen.iter().min_by_key(memory).or_else(nearest).copied();
        let mut bases: Vec<_> = groups.iter().map(|(basis, _)| basis.clone()).collect();
        bases.extend(bases.is_empty().then(|| Basis::of_answers(example, runtime, String::new())));
        let lacking = needs.iter().filter(|need| example.is_some_and(|one| !one.abilities.contains(*need)));
        Pool {
            placement: series.placement.clone(),
            place: example
                .filter(|_| only.is_some())
                .map_or("any machine".into(), |machine| machine.name.clone()),
            workers: self.workers(chosen.iter()),
            example: example.filter(|_| endpoint.is_none()).map(Machine::stamp),
            offer: example.and_then(|machine| machine.offer(runtime)).cloned(),
            lacking: lacking.cloned().collect(),
            bases,
        }
    }

    fn pool(
        &self,
        (place, placement): &(String, Placement),
        machines: &[&Machine],
        runtime: &str,
        works: impl Fn(&Machine) -> bool,
    ) -> Pool {
        let able: Vec<&Machine> = machines.iter().copied().filter(|machine| works(machine)).collect();
        let example = able.first().or(machines.first());
        let mut bases = Vec::new();
        for machine in able.iter().chain(example) {
            let basis = Basis::on(Some(machine), runtime, String::new());
            if !bases.contains(&basis) {
                bases.push(basis);
            }
        }
        Pool {
            placement: placement.clone(),
            place: place.clone(),
            workers: self.workers(able.iter()),
            example: example.map(|machine| machine.stamp()),
            offer: example.and_then(|machine| machine.offer(runtime)).cloned(),
            lacking: Vec::new(),
            bases,
        }
    }

    fn workers<'m>(&self, machines: impl Iterator<Item = &'m &'m Machine>) -> Arc<[Worker]> {
        let sweep = self.request.here.as_ref().map(|_| self.request.id);
        let mut workers: Vec<_> = machines.map(|machine| Worker { machine: machine.id, sweep }).collect();
        workers.sort();
        workers.into()
    }
}
