//! What an operator can ask of a controller.

use crate::wire::{self, control_client::ControlClient};
use crate::{PROTOCOL, from_json, to_json};
use llmfleet_common::{
    Amendment, ArenaCall, Attachment, Inquiry, PassKind, RoundId, SampleId, Selection, Sha256, SweepId,
    SweepRequest, TestKind,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tonic::{Status, Streaming, transport::Channel};

/// Each names its answer, a type of `llmfleet-analysis`. Asking twice does no more than asking once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// `Overview`.
    Overview,
    /// `Coverage`: where each cell of the request stands. Nothing starts.
    Coverage(Box<SweepRequest>),
    /// `Vec<SpeedResult>`: each cell's newest, or all that it ever had.
    Results { selection: Selection, history: bool },
    /// `Vec<TaskResult>`: the same for another kind of test.
    TaskResults { kind: TestKind, selection: Selection, history: bool },
    /// `Vec<(Test, RoundId)>`: those results by name alone.
    Rounds { kind: TestKind, selection: Selection, history: bool },
    /// `Vec<WholeResult>`.
    Whole { rounds: Vec<RoundId>, has_private_answers: bool },
    /// Each kind names its answer.
    Inquire(Box<Inquiry>),
    /// Each kind names its answer.
    Amend(Box<Amendment>),
    /// Each kind names its answer.
    Arena(ArenaCall),
    /// `llmfleet_web::Rendered`.
    Page(Box<llmfleet_common::PageRequest>),
    /// `Option<Evidence>`.
    Evidence(RoundId),
    /// `Vec<Option<Answer>>`.
    Answers(Vec<SampleId>),
    /// `()`: stores what a sweep's tasks name.
    Attach(Attachment),
    /// `Option<Attachment>`.
    Attachment(Sha256),
    /// `SweepStatus`.
    Submit(Box<SweepRequest>),
    /// `Vec<SweepStatus>`, oldest first. Of those with this id or plan's name, or else of all: the last so
    /// many, and any that still run.
    Sweeps { named: Option<String>, last: usize },
    /// `SweepReport`.
    SweepReport(SweepId),
    /// `SweepRequest`.
    SweepRequest(SweepId),
    /// `Vec<JobEntry>`.
    SweepJobs(SweepId),
    /// `SweepStatus`.
    Cancel(SweepId),
    /// `Vec<MachineStatus>`.
    Machines,
    /// `Vec<MachineStatus>`: those that the selectors pick.
    Drain { selectors: Vec<String>, drained: bool },
    /// `Vec<String>`: the names of the machines and operators that were cut off.
    Remove(Vec<String>),
    /// `Invited`. Each call makes another token.
    Invite { kind: PassKind, uses: u32, seconds: u64 },
    /// `usize`: how many tokens could still have been used.
    RevokeInvitations,
    /// `Vec<Pass>`.
    Operators,
    /// `Recurring`.
    Schedule(Box<SweepRequest>),
    /// `Vec<Recurring>`.
    Schedules,
    /// `Recurring`.
    Unschedule(String),
    /// `u64`: how much of the journal is durable.
    JournalEnd,
}

/// The CLI's end of a connection.
#[derive(Clone)]
pub struct Operator(ControlClient<Channel>);

impl Operator {
    pub fn new(channel: Channel) -> Self {
        Self(ControlClient::new(channel))
    }

    pub async fn ask<Answer: DeserializeOwned>(&mut self, call: &Call) -> Result<Answer, Status> {
        let question = wire::Question { protocol: PROTOCOL, json: to_json(call) };
        let mut pieces = self.0.ask(question).await?.into_inner();
        let mut json = Vec::new();
        while let Some(piece) = pieces.message().await? {
            json.extend(piece.json);
        }
        from_json(&json)
    }

    pub async fn watch(&mut self, sweep: SweepId) -> Result<Streaming<wire::Document>, Status> {
        Ok(self.0.watch(wire::SweepRef { sweep: sweep.to_string() }).await?.into_inner())
    }
}
