//! What the journal holds.

use crate::{
    Answer, ArenaChange, Attachment, Cell, Digest, Evidence, Import, ImportId, Imported, Invitation,
    JobOutcome, Lease, LeaseId, Machine, MachineId, Pass, Price, RoundId, Sample, Stamp, SweepEnd, SweepId,
    SweepOutcome, SweepRequest, Tally, Variant, Withdrawal, WithdrawalId,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// Replaces what was known of a machine of the fleet.
    Machine(Box<Machine>),
    MachineLeft {
        machine: MachineId,
        at: Timestamp,
    },
    MachineDrained {
        machine: MachineId,
        drained: bool,
    },
    /// Its pass is revoked and it leaves the fleet. Its results stay.
    MachineRemoved {
        machine: MachineId,
    },
    /// Replaces what was known of the invitation.
    Invitation(Invitation),
    /// Replaces what was known of the pass.
    Pass(Pass),
    /// Takes the place of any recurring plan of that name. Its times count from the request's start.
    Scheduled {
        name: String,
        request: Box<SweepRequest>,
    },
    Unscheduled {
        name: String,
    },
    /// The recurring plan's turn at `due` has been started, or reported as missed.
    TurnTaken {
        name: String,
        due: Timestamp,
    },
    /// The sweep's webhook has been called, or given up on.
    SweepTold {
        sweep: SweepId,
    },
    SweepStarted(Box<SweepRequest>),
    SweepEnded {
        sweep: SweepId,
        at: Timestamp,
        end: SweepEnd,
        tally: Tally,
        #[serde(default)]
        outcome: Box<SweepOutcome>,
    },
    /// Takes its cells from any earlier lease, whose late results for them are then refused.
    Leased(Box<Lease>),
    JobEnded {
        lease: LeaseId,
        at: Timestamp,
        outcome: JobOutcome,
    },
    /// What a job has cost so far, apart from its answers. It replaces any earlier figure of the same `round`.
    Spent {
        lease: LeaseId,
        round: RoundId,
        usd: f64,
    },
    RoundOpened(Box<Round>),
    Sample(Box<Sample>),
    /// What a task's round holds in place of samples.
    Evidence {
        round: RoundId,
        evidence: Box<Evidence>,
    },
    RoundClosed {
        round: RoundId,
        at: Timestamp,
        ending: Ending,
    },
    Attachment(Attachment),
    /// Replaces what was known of the speaker.
    Speaker(Box<Speaker>),
    /// Each replaces any earlier answer of the speaker to its question.
    Answers {
        speaker: Digest,
        sweep: SweepId,
        answers: Vec<Answer>,
    },
    /// Opens a frame whose other records wait for [`Self::Imported`], so that an import of any size counts
    /// whole or not at all.
    Staged {
        upload: ImportId,
        import: ImportId,
    },
    Imported {
        upload: ImportId,
        import: Import,
    },
    /// The rounds stay in the journal, and count for nothing until it is undone.
    Withdrawn {
        withdrawal: Box<Withdrawal>,
        rounds: Vec<RoundId>,
    },
    Restored {
        withdrawal: WithdrawalId,
        at: Timestamp,
    },
    Arena(ArenaChange),
}

/// A model as it answers: its weights, and all else that can change what it says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Speaker {
    pub id: Digest,
    /// Of the last job that answered.
    pub stamp: Stamp,
    pub weight_bytes: Option<u64>,
}

/// One cell's samples under one stamp. Rounds never pool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub id: RoundId,
    pub sweep: SweepId,
    pub cell: Cell,
    pub model: ModelLabel,
    pub stamp: Stamp,
    pub opened_at: Timestamp,
    /// From starting the runtime until it could answer.
    pub load_ms: Option<f64>,
    /// The size of the files that were loaded.
    pub weight_bytes: Option<u64>,
    /// What an endpoint charged at the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
}

impl Round {
    pub fn new(sweep: SweepId, cell: Cell, variant: &Variant, stamp: Stamp) -> Self {
        Self {
            id: RoundId::generate(),
            sweep,
            cell,
            model: variant.into(),
            stamp,
            opened_at: Timestamp::now(),
            load_ms: None,
            weight_bytes: None,
            price: variant.price,
            imported: None,
        }
    }
}

/// How the registry described the variant, kept so that a result outlives its entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelLabel {
    pub model_id: String,
    pub format: crate::Format,
    pub quant: String,
    pub tier: String,
    #[serde(default)]
    pub about: About,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    pub family: Option<String>,
    pub company: Option<String>,
    pub launch_date: Option<jiff::civil::Date>,
    pub params_total_b: Option<f64>,
    pub params_active_b: Option<f64>,
}

impl From<&Variant> for ModelLabel {
    fn from(variant: &Variant) -> Self {
        let Variant { model_id, format, quant, tier, family, company, .. } = variant.clone();
        let Variant { launch_date, params_total_b, params_active_b, .. } = *variant;
        let about = About { family: Some(family), company, launch_date, params_total_b, params_active_b };
        Self { model_id, format, quant, tier, about }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    /// Trying again would change nothing.
    Unsupported {
        reason: String,
    },
    Failed(Failure),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// One sentence, with what to do where that is known.
    pub cause: String,
    /// The end of the runtime's log.
    pub log_tail: Option<String>,
}

impl Failure {
    pub fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), log_tail: None }
    }
}
