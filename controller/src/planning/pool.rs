//! The machines among which a series may be measured.

use llmfleet_common::{
    Basis, ENDPOINT, Endpoint, Machine, MachineStamp, Placement, RuntimeOffer, SweepRequest, Worker,
};
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) struct Pool {
    pub placement: Placement,
    /// What a table calls it.
    pub place: String,
    pub workers: Arc<[Worker]>,
    /// One of its machines. A remote endpoint has none, and nor has a plan that picks no machine.
    pub example: Option<MachineStamp>,
    /// That machine's runtime.
    pub offer: Option<RuntimeOffer>,
    /// Those that its machines would measure on, each without its `model`.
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
        let needs_key = endpoint.key_variable().is_some();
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
            bases: vec![Basis::on(None, "", String::new())],
        })]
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
