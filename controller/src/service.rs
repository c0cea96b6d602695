//! The gRPC services: each call is decoded here, and done by the core.

use crate::access::{Caller, only};
use crate::core::{Core, Handle, store_failure};
use crate::fleet::Greeting;
use futures::stream::{self, BoxStream, StreamExt};
use jiff::Timestamp;
use llmfleet_common::{AgentRun, MachineId, TestKind, Worker};
use llmfleet_proto::identity::Authority;
use llmfleet_proto::wire::control_server::{Control, ControlServer};
use llmfleet_proto::wire::door_server::{Door, DoorServer};
use llmfleet_proto::wire::work_server::{Work, WorkServer};
use llmfleet_proto::wire::{self, from_agent::Message};
use llmfleet_proto::{
    Call, MAX_AGENT_MESSAGE_BYTES, MAX_QUESTION_BYTES, check_protocol, from_json, parse_id, to_json,
};
use serde::Serialize;
use std::sync::Arc;
use tokio::sync::mpsc;
use tokio_stream::wrappers::{ReceiverStream, WatchStream};
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status, Streaming};

const MAX_APPLICATION_BYTES: usize = 16 << 10;
const MAX_MACHINE_BYTES: usize = 256 << 10;
const PIECE_BYTES: usize = 1 << 20;
/// Messages that an agent may leave unread.
const SESSION_BACKLOG: usize = 64;

type Stream<Item> = BoxStream<'static, Result<Item, Status>>;
/// Written out by the call's own task, so that the core is free meanwhile.
pub(crate) type Answer = Box<dyn FnOnce() -> Vec<u8> + Send>;

#[derive(Clone)]
struct Service(Handle);

pub(crate) fn routes(core: &Handle) -> Routes {
    let service = Service(core.clone());
    let control = ControlServer::new(service.clone()).max_decoding_message_size(MAX_QUESTION_BYTES);
    let work = WorkServer::new(service).max_decoding_message_size(MAX_AGENT_MESSAGE_BYTES);
    Routes::new(InterceptedService::new(control, only(Caller::operates)))
        .add_service(InterceptedService::new(work, only(Caller::is_member)))
}

pub(crate) struct Doorman {
    core: Handle,
    authority: Arc<Authority>,
}

pub(crate) fn door(core: &Handle, authority: Arc<Authority>) -> DoorServer<Doorman> {
    DoorServer::new(Doorman { core: core.clone(), authority })
        .max_decoding_message_size(MAX_APPLICATION_BYTES)
}

#[tonic::async_trait]
impl Door for Doorman {
    async fn enrol(&self, request: Request<wire::Application>) -> Result<Response<wire::Admission>, Status> {
        let wire::Application { protocol, certificate_request, secret, name } = request.into_inner();
        check_protocol(protocol)?;
        let issued = self
            .authority
            .issue(&certificate_request)
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        let pass = self.core.call(move |core| core.enrol(issued.key, secret.as_deref(), &name)).await?;
        Ok(Response::new(wire::Admission {
            certificate: issued.certificate.to_vec(),
            machine: pass.machine.to_string(),
            name: pass.name,
            renew_after_s: issued.renew_after_s,
        }))
    }
}

/// An agent speaks for its own machine, and an operator for the agent inside a command.
fn check_speaks_for(caller: Caller, machine: MachineId, is_in_command: bool) -> Result<(), Status> {
    match caller {
        Caller::Owner => Ok(()),
        Caller::Operator if is_in_command => Ok(()),
        Caller::Agent(own) if own == machine && !is_in_command => Ok(()),
        _ => Err(caller.refusal()),
    }
}

pub(crate) fn later(value: impl Serialize + Send + 'static) -> Answer {
    Box::new(move || to_json(&value))
}

fn answer(core: &mut Core, call: Call) -> Result<Answer, Status> {
    Ok(match call {
        Call::Overview => later(core.overview()),
        Call::Coverage(request) => later(core.coverage(*request)?),
        Call::Results { selection, history } => core.results(TestKind::Speed, &selection, history)?,
        Call::TaskResults { kind, selection, history } => core.results(kind, &selection, history)?,
        Call::Rounds { kind, selection, history } => later(core.rounds(kind, &selection, history)?),
        Call::Whole { rounds, has_private_answers } => later(core.whole(&rounds, has_private_answers)?),
        Call::Page(request) => later(core.page(&request)?),
        Call::Inquire(inquiry) => core.inquire(*inquiry)?,
        Call::Amend(amendment) => core.amend(*amendment)?,
        Call::Arena(call) => core.arena(call)?,
        Call::Evidence(round) => later(core.store.evidence(round).map_err(store_failure)?),
        Call::Answers(ids) => later(core.store.answers(&ids).map_err(store_failure)?),
        Call::Attach(attachment) => later(core.attach(attachment)?),
        Call::Attachment(id) => later(core.store.attachment(&id).map_err(store_failure)?),
        Call::Submit(request) => later(core.submit(*request)?),
        Call::Sweeps { named, last } => later(core.sweep_statuses(named.as_deref(), last)?),
        Call::SweepReport(sweep) => later(core.sweep_report(sweep)?),
        Call::SweepRequest(sweep) => later(core.stored_request(sweep)?),
        Call::SweepJobs(sweep) => later(
            core.store
                .jobs(sweep)
                .map_err(store_failure)?
                .into_iter()
                .map(|(_, job)| job)
                .collect::<Vec<_>>(),
        ),
        Call::Cancel(sweep) => later(core.cancel(sweep)?),
        Call::Remove(selectors) => later(core.remove(&selectors)?),
        Call::Invite { kind, uses, seconds } => later(core.invite(kind, uses, seconds)?),
        Call::RevokeInvitations => later(core.revoke_invitations()?),
        Call::Operators => later(core.operators()),
        Call::Schedule(request) => later(core.schedule(*request)?),
        Call::Schedules => later(core.schedules()),
        Call::Unschedule(name) => later(core.unschedule(&name)?),
        Call::JournalEnd => later(core.store.journal_bytes()),
        Call::Machines => later(core.machines()),
        Call::Drain { selectors, drained } => later(core.drain(&selectors, drained)?),
    })
}

#[tonic::async_trait]
impl Control for Service {
    type AskStream = Stream<wire::Document>;
    type WatchStream = Stream<wire::Document>;

    async fn ask(&self, request: Request<wire::Question>) -> Result<Response<Self::AskStream>, Status> {
        let question = request.into_inner();
        check_protocol(question.protocol)?;
        let call = from_json(&question.json)?;
        let json = self.0.call(move |core| answer(core, call)).await?();
        let starts = (0..json.len()).step_by(PIECE_BYTES);
        let pieces = starts.map(move |start| {
            Ok(wire::Document { json: json[start..json.len().min(start + PIECE_BYTES)].into() })
        });
        Ok(Response::new(stream::iter(pieces).boxed()))
    }

    async fn watch(&self, request: Request<wire::SweepRef>) -> Result<Response<Self::WatchStream>, Status> {
        let sweep = parse_id(&request.into_inner().sweep)?;
        let statuses = WatchStream::new(self.0.call(move |core| core.watch(sweep)).await?);
        let documents =
            statuses.filter_map(async |status| Some(Ok(wire::Document { json: to_json(&status?) })));
        Ok(Response::new(documents.boxed()))
    }
}

#[tonic::async_trait]
impl Work for Service {
    type AttendStream = ReceiverStream<Result<wire::ToAgent, Status>>;

    async fn attend(
        &self,
        request: Request<Streaming<wire::FromAgent>>,
    ) -> Result<Response<Self::AttendStream>, Status> {
        let (caller, mut incoming) = (Caller::of(&request), request.into_inner());
        let Some(Message::Hello(hello)) = incoming.message().await?.and_then(|first| first.message) else {
            return Err(Status::invalid_argument("an agent must say hello first"));
        };
        let mut greeting = read_hello(hello)?;
        check_speaks_for(caller, greeting.machine.id, greeting.sweep.is_some())?;
        greeting.run.take_if(|_| caller == Caller::Owner);
        let (sender, outgoing) = mpsc::channel(SESSION_BACKLOG);
        let session = sender.downgrade();
        let worker = self.0.call(move |core| core.greet(greeting, sender)).await?;
        tokio::spawn(listen(self.0.clone(), worker, session, incoming));
        Ok(Response::new(ReceiverStream::new(outgoing)))
    }

    async fn deliver(&self, request: Request<wire::Delivery>) -> Result<Response<wire::Receipt>, Status> {
        let (caller, delivery) = (Caller::of(&request), request.into_inner());
        let worker = worker_of(caller, &delivery.machine, delivery.sweep.as_deref())?;
        let reports = delivery.json.iter().map(|json| from_json(json)).collect::<Result<_, _>>()?;
        self.0.call(move |core| core.deliver(worker, reports)).await?;
        Ok(Response::new(wire::Receipt {}))
    }

    async fn fetch(&self, request: Request<wire::Wanted>) -> Result<Response<wire::Document>, Status> {
        let (caller, wanted) = (Caller::of(&request), request.into_inner());
        let worker = worker_of(caller, &wanted.machine, wanted.sweep.as_deref())?;
        let (lease, loaded) = (parse_id(&wanted.lease)?, from_json(&wanted.json)?);
        let page =
            self.0.call(move |core| Ok(core.hand_out(worker, lease, loaded, wanted.count as usize))).await?;
        Ok(Response::new(wire::Document {
            json: to_json(&page.iter().map(|question| &**question).collect::<Vec<_>>()),
        }))
    }
}

fn worker_of(caller: Caller, machine: &str, sweep: Option<&str>) -> Result<Worker, Status> {
    let worker = Worker { machine: parse_id(machine)?, sweep: sweep.map(parse_id).transpose()? };
    check_speaks_for(caller, worker.machine, worker.sweep.is_some()).map(|()| worker)
}

fn read_hello(hello: wire::Hello) -> Result<Greeting, Status> {
    check_protocol(hello.protocol)?;
    if hello.json.len() > MAX_MACHINE_BYTES {
        return Err(Status::failed_precondition(
            "this machine's description is over 256 kB; shorten agent.yaml",
        ));
    }
    Ok(Greeting {
        machine: from_json(&hello.json)?,
        sweep: hello.sweep.as_deref().map(parse_id).transpose()?,
        lease: hello.lease.as_deref().map(parse_id).transpose()?,
        readiness: hello.heartbeat.unwrap_or_default().into(),
        version: hello.version,
        run: Some(AgentRun { count: hello.run_count, nonce: hello.run_nonce }),
        clock_skew_s: hello.clock_unix_ms.saturating_sub(Timestamp::now().as_millisecond()) / 1000,
    })
}

/// Passes on what an agent says, until its stream or its session ends.
async fn listen(
    core: Handle,
    worker: Worker,
    session: mpsc::WeakSender<Result<wire::ToAgent, Status>>,
    mut incoming: Streaming<wire::FromAgent>,
) {
    loop {
        let (next, session) = (incoming.message().await.ok().flatten(), session.clone());
        let goes_on = core.call(move |core| {
            match next.map(|next| next.message) {
                _ if !core.is_session(worker, &session) => {}
                None => core.leave(worker),
                Some(Some(Message::Heartbeat(heartbeat))) => core.heartbeat(worker, heartbeat.into()),
                Some(Some(Message::Ready(_))) => core.ready(worker),
                Some(Some(Message::Activity(activity))) => core.show_activity(worker, activity.into()),
                Some(Some(Message::Hello(hello))) => {
                    let machine = read_hello(hello).ok().map(|greeting| greeting.machine);
                    let own = machine.filter(|machine| worker == Worker { machine: machine.id, sweep: None });
                    if let Some(Err(status)) = own.map(|machine| core.enlist(machine)) {
                        core.dismiss(worker, status);
                    }
                }
                // A newer agent may say things that this controller does not know.
                Some(None) => {}
            }
            Ok(core.is_session(worker, &session))
        });
        if !goes_on.await.unwrap_or(false) {
            return;
        }
    }
}
