//! Connects the relay of weights and packages to the core, which knows whose job needs what.

use crate::access::{Caller, Gate};
use crate::core::{Core, Handle};
use futures::FutureExt;
use llmfleet_artifacts::Library;
use llmfleet_blobs::{Operator, Relay};
use llmfleet_common::{Home, MachineId, Weights, Worker};
use std::net::UdpSocket;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use tonic::Request;
use tonic::service::{Routes, interceptor::InterceptedService};

pub(crate) fn new(home: &Home, library: Library, core: &Handle) -> Relay {
    let core = core.clone();
    let allow = move |machine| {
        let core = core.clone();
        // A controller that is stopping must not be taken to say no.
        async move {
            match core.call(move |core| Ok(core.weights_of_job(machine))).await {
                Ok(weights) => weights.unwrap_or_default(),
                Err(_) => std::future::pending().await,
            }
        }
        .boxed()
    };
    Relay::new(home, library, Arc::new(allow))
}

pub(crate) fn add_service(routes: Routes, relay: &Relay, gate: Gate) -> Routes {
    let mark = move |mut request: Request<()>| {
        let caller = Caller::of(&request);
        let machine = match caller {
            Caller::Agent(machine) => Some(machine),
            Caller::Owner => gate.own_machine.get().copied(),
            Caller::Operator => None,
            Caller::Removed | Caller::Stranger => return Err(caller.refusal()),
        };
        machine.map(|machine| request.extensions_mut().insert(machine));
        caller.operates().then(|| request.extensions_mut().insert(Operator));
        Ok(request)
    };
    routes.add_service(InterceptedService::new(relay.service(), mark))
}

pub(crate) fn serve_quic(
    relay: &Relay,
    socket: UdpSocket,
    tls: rustls::ServerConfig,
    gate: Gate,
    serving: CancellationToken,
) {
    let server = relay.serve_quic(socket, tls, move |certificate| match gate.admit(certificate)? {
        (Caller::Agent(machine), end) => Some((machine, end)),
        _ => None,
    });
    tokio::spawn(async move {
        if let Some(Err(error)) = serving.run_until_cancelled(server).await {
            tracing::warn!("weights go over TCP, since QUIC failed: {error}");
        }
    });
}

impl Core {
    /// From the store, which still knows a lease that has expired or whose sweep gave up waiting.
    fn weights_of_job(&self, machine: MachineId) -> Option<Vec<Weights>> {
        let worker = Worker { machine, sweep: None };
        let lease = self.store.leases().values().rfind(|lease| lease.worker == worker)?;
        let of_series = |request: &llmfleet_common::SweepRequest| {
            let subjects = &request.subjects;
            let tasks = request.plan.tasks.iter().filter(|task| lease.tests.contains(&task.test()));
            let weights_of =
                |key: &String| subjects.iter().find(|subject| subject.variant.key == *key)?.weights();
            lease
                .series
                .variant_keys()
                .chain(tasks.flat_map(|task| task.assistants()))
                .filter_map(weights_of)
                .cloned()
                .collect()
        };
        Some(match self.sweeps.get(&lease.sweep) {
            Some(active) => of_series(&active.planned.request),
            None => of_series(&self.stored_request(lease.sweep).ok()?),
        })
    }
}
