//! The words of llmfleet as types, shared by the controller, the agent and the CLI. No I/O happens here.
//!
//! Whatever a [`Record`] holds is stored data: add fields with a default, and never rename or remove one.

mod access;
mod cell;
mod clock;
pub mod exit;
mod file_error;
mod hardware;
mod home;
mod id;
mod job;
mod machine;
mod plan;
mod progress;
mod record;
mod runtime;
mod sample;
mod sha256;
mod stamp;
pub mod stats;
mod sweep;
pub mod text;
mod variant;
mod weights;

pub use access::{AgentRun, Invitation, Pass, PassKind};
pub use cell::*;
pub use clock::next_time_of_day;
pub use file_error::{FileContext, FileError};
pub use hardware::*;
pub use home::Home;
pub use id::{LeaseId, MachineId, RoundId, SampleId, SweepId};
pub use job::{Job, JobOutcome, Lease, News, OpenRound, Order, Report, RoundNews, Worker};
pub use machine::{Machine, MachineSelector, Readiness};
pub use plan::*;
pub use progress::{Progress, ProgressSink};
pub use record::{Ending, Failure, ModelLabel, Record, Round};
pub use runtime::*;
pub use sample::*;
pub use sha256::{Sha256, Sha256Hasher};
pub use stamp::*;
pub use sweep::{Gap, Pinned, Subject, SweepEnd, SweepOutcome, SweepRequest, Tally};
pub use variant::*;
pub use weights::*;
