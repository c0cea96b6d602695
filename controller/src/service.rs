//! The gRPC services: each call is decoded here, and done by the core.

use crate::core::{Core, Handle, store_failure};
use crate::fleet::Greeting;
use futures::stream::{self, BoxStream, StreamExt};
use jiff::Timestamp;
use llmfleet_common::Worker;
use llmfleet_proto::wire::control_server::{Control, ControlServer};
use llmfleet_proto::wire::work_server::{Work, WorkServer};
use llmfleet_proto::wire::{self, from_agent::Message};
use llmfleet_proto::{
    Call, MAX_AGENT_MESSAGE_BYTES, MAX_QUESTION_BYTES, check_protocol, from_json, parse_id, to_json,
};
use serde::Serialize;
use tokio::sync::mpsc;
use tokio_stream::wrappers::{ReceiverStream, WatchStream};
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

const PIECE_BYTES: usize = 1 << 20;
/// Messages that an agent may leave unread.
const SESSION_BACKLOG: usize = 64;

type Stream<Item> = BoxStream<'static, Result<Item, Status>>;
/// Written out by the call's own task, so that the core is free meanwhile.
type Answer = Box<dyn FnOnce() -> Vec<u8> + Send>;

#[derive(Clone)]
struct Service(Handle);

pub(crate) fn routes(core: &Handle) -> Routes {
    let service = Service(core.clone());
    Routes::new(ControlServer::new(service.clone()).max_decoding_message_size(MAX_QUESTION_BYTES))
        .add_service(WorkServer::new(service).max_decoding_message_size(MAX_AGENT_MESSAGE_BYTES))
}

fn answer(core: &mut Core, call: Call) -> Result<Answer, Status> {
    fn later(value: impl Serialize + Send + 'static) -> Answer {
        Box::new(move || to_json(&value))
    }
    Ok(match call {
        Call::Overview => later(core.overview()),
        Call::Coverage(request) => later(core.coverage(*request)?),
        Call::Results { selection, history } => later(core.results(&selection, history)?),
        Call::Samples(round) => later(core.store.samples(round).map_err(store_failure)?),
        Call::Submit(request) => later(core.submit(*request)?),
        Call::Sweeps => later(
            core.store
                .sweeps()
                .keys()
                .map(|sweep| core.sweep_status(*sweep))
                .collect::<Result<Vec<_>, _>>()?,
        ),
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
        let mut incoming = request.into_inner();
        let Some(Message::Hello(hello)) = incoming.message().await?.and_then(|first| first.message) else {
            return Err(Status::invalid_argument("an agent must say hello first"));
        };
        let greeting = read_hello(hello)?;
        let (sender, outgoing) = mpsc::channel(SESSION_BACKLOG);
        let session = sender.downgrade();
        let worker = self.0.call(move |core| core.greet(greeting, sender)).await?;
        tokio::spawn(listen(self.0.clone(), worker, session, incoming));
        Ok(Response::new(ReceiverStream::new(outgoing)))
    }

    async fn deliver(&self, request: Request<wire::Delivery>) -> Result<Response<wire::Receipt>, Status> {
        let delivery = request.into_inner();
        let machine = parse_id(&delivery.machine)?;
        let reports = delivery.json.iter().map(|json| from_json(json)).collect::<Result<_, _>>()?;
        self.0.call(move |core| core.deliver(machine, reports)).await?;
        Ok(Response::new(wire::Receipt {}))
    }
}

fn read_hello(hello: wire::Hello) -> Result<Greeting, Status> {
    check_protocol(hello.protocol)?;
    Ok(Greeting {
        machine: from_json(&hello.json)?,
        sweep: hello.sweep.as_deref().map(parse_id).transpose()?,
        lease: hello.lease.as_deref().map(parse_id).transpose()?,
        readiness: hello.heartbeat.unwrap_or_default().into(),
        version: hello.version,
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
