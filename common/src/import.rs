//! Results that another program or another fleet measured, and the withdrawal of results.

use crate::{
    Answer, Attachment, Digest, Ending, Evidence, ImportId, MachineId, Round, RoundId, Sample, SampleId,
    Speaker, SweepId, WithdrawalId,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// Where a result came from, and how it is unlike ours.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    pub import: ImportId,
    pub tool: OutsideTool,
    pub method: OutsideMethod,
    /// How the tool was run, beyond what the cell says. Results with other options never replace each other.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
    #[serde(default)]
    pub limits: Vec<Caveat>,
    /// Names each run or file that it is made of, whatever its labels, so that none counts twice.
    #[serde(default)]
    pub origins: Vec<Digest>,
    /// Earlier imported results that this one holds whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<RoundId>,
    /// Earlier imports that brought some of its runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_from: Vec<ImportId>,
}

impl Imported {
    /// Whether another llmfleet measured it. Only such a result covers a cell, or compares with ours.
    pub fn is_like_ours(&self) -> bool {
        self.tool == OutsideTool::Llmfleet
    }

    pub fn is_partial(&self) -> bool {
        self.limits.contains(&Caveat::Partial)
    }

    /// Whether its decode speed is that of decoding alone, after the cell's prompt.
    pub fn has_true_decode(&self) -> bool {
        !self.limits.iter().any(|limit| {
            matches!(limit, Caveat::EmptyContext | Caveat::DecodeIncludesPrefill | Caveat::WholeRequestRates)
        })
    }

    /// Two results of one cell were measured alike if this is equal.
    pub fn lineage(&self) -> Digest {
        Digest::of(&(self.tool, self.method, &self.options))
    }
}

impl fmt::Display for Imported {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "imported from {}", self.tool)?;
        self.limits.iter().try_for_each(|limit| write!(formatter, "; {limit}"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutsideTool {
    Llmfleet,
    LlmBench,
    LlamaBench,
    LmEval,
    Benchpress,
    CompareLlms,
    Programbench,
}

impl fmt::Display for OutsideTool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Llmfleet => "another fleet",
            Self::LlmBench => "llm-bench",
            Self::LlamaBench => "llama-bench",
            Self::LmEval => "lm-eval",
            Self::Benchpress => "BenchPress",
            Self::CompareLlms => "compare-llms",
            Self::Programbench => "ProgramBench",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutsideMethod {
    Llmfleet,
    LlamaBench,
    MlxGenerate,
    Ds4Bench,
    MtplxAsk,
    TimedRequest,
    /// A runner of llm-bench that this llmfleet does not know.
    Unknown,
    Harness,
    Judges,
    Votes,
}

impl fmt::Display for OutsideMethod {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Llmfleet => "llmfleet's own method",
            Self::LlamaBench => "llama-bench's stopwatch on random tokens, with no server and no sampling",
            Self::MlxGenerate => "the rates that `mlx_lm generate` prints, in a new process each run",
            Self::Ds4Bench => "the rates that `ds4-bench` prints, in a new process each run",
            Self::MtplxAsk => "the rate that `mtplx ask` prints, in a new process each run",
            Self::TimedRequest => "one request that is not streamed, timed by the client",
            Self::Unknown => "a runner whose method llmfleet does not know",
            Self::Harness => "the tool's own prompts and scoring",
            Self::Judges => "model judges' marks from 1 to 5, and G-Eval",
            Self::Votes => "a person's pass or fail on each check of a page",
        })
    }
}

/// One way in which an imported figure does not mean what ours would.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caveat {
    EmptyContext,
    DecodeIncludesPrefill,
    WholeRequestRates,
    RepeatedPrompt,
    NominalPrompt,
    MemoryWithoutWeights,
    WallIncludesLoad,
    PrefillAtDepth { tokens: u32 },
    CombinedRate,
    MeanOnly,
    UnknownMachine,
    ChipOnly,
    NoSamples,
    Partial,
    UnknownSize,
    EmptyReplies { count: u32 },
    OwnJudgeLeftOut,
    NotBlind,
}

impl fmt::Display for Caveat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::EmptyContext => "decode was measured on an empty context, not after the prompt",
            Self::DecodeIncludesPrefill => "the decode rate includes the time of the prefill",
            Self::WholeRequestRates => "both rates are tokens over the time of the whole request",
            Self::RepeatedPrompt => "every run sent the same prompt, so a cache may have served it",
            Self::NominalPrompt => "the prompt's tokens were not counted",
            Self::MemoryWithoutWeights => "its memory figure misses the weights, and is left out",
            Self::WallIncludesLoad => "wall time includes loading the model",
            Self::PrefillAtDepth { tokens } => {
                return write!(formatter, "the prefill began at a depth of {tokens} tokens");
            }
            Self::CombinedRate => "prefill and decode were timed as one, so neither has a rate",
            Self::MeanOnly => "the file has a mean and its deviation, and does not say of how many runs",
            Self::UnknownMachine => "the files do not say where it ran",
            Self::ChipOnly => "the machine is known only by the chips that the file names",
            Self::NoSamples => "it came without its runs' timings",
            Self::Partial => "only a part of the task ran",
            Self::UnknownSize => "the files do not say how many items ran",
            Self::EmptyReplies { count } => {
                return write!(formatter, "{count} of its replies were empty, and score 0 on G-Eval too");
            }
            Self::OwnJudgeLeftOut => "it was not its own judge, so its panel differs from the others'",
            Self::NotBlind => "the voter knew which model had answered",
        })
    }
}

/// Rates that came without their timings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportedSpeed {
    pub runs: Vec<ReportedRun>,
    /// In place of runs: the `figures` of another fleet's row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub figures: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportedRun {
    /// One of [`Imported::origins`], where the tool pools all runs of a cell, whenever they ran.
    pub origin: Option<Digest>,
    pub at: Option<Timestamp>,
    /// The tool's own, from 1.
    pub number: Option<u32>,
    pub prompt_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    pub pp_tps: Option<f64>,
    pub tg_tps: Option<f64>,
    /// Of its rate, where it stands for several runs.
    pub sd: Option<f64>,
    pub wall_s: Option<f64>,
    pub peak_mem_gb: Option<f64>,
    pub drafts: Option<crate::Drafts>,
}

/// One piece of an import, and one line of a fleet's export.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parcel {
    Result(Box<WholeResult>),
    Attachment(Attachment),
    Answers { speaker: Box<Speaker>, sweep: SweepId, answers: Vec<Answer> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WholeResult {
    pub round: Round,
    pub closed_at: Timestamp,
    pub ending: Ending,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Sample>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub id: ImportId,
    /// The path that the operator named. The controller only shows it.
    pub source: String,
    pub tools: BTreeSet<OutsideTool>,
    /// By the controller's clock.
    pub at: Timestamp,
    /// Those that it added.
    pub results: usize,
}

/// What became of the results that were sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intake {
    pub added: usize,
    /// They take the place of an earlier import's, with more runs, more detail or another machine.
    pub updated: usize,
    pub known: usize,
    /// They are stored and withdrawn, and stay so.
    pub withdrawn: usize,
}

/// What a withdrawal is about, as it stood at the time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Excluded {
    Sweep(SweepId),
    Import(ImportId),
    Result(RoundId),
    Machine { name: String, ids: BTreeSet<MachineId>, since: Option<Timestamp> },
}

impl fmt::Display for Excluded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sweep(id) => write!(formatter, "sweep {}", id.short()),
            Self::Import(id) => write!(formatter, "import {}", id.short()),
            Self::Result(id) => write!(formatter, "result {}", id.short()),
            Self::Machine { name, .. } => write!(formatter, "machine {name}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Withdrawal {
    pub id: WithdrawalId,
    pub at: Timestamp,
    pub what: Excluded,
    pub reason: String,
    pub results: usize,
    /// Those of a single result. The answers of a sweep, an import or a machine need no list.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub answers: BTreeSet<SampleId>,
}

/// The user's name for what to withdraw. An id may be cut to its start or its end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suspect {
    /// The id of a sweep, an import or a result.
    Any(String),
    /// An id, or `last`.
    Sweep(String),
    Import(String),
    Result(String),
    Machine {
        name: String,
        since: Option<Timestamp>,
    },
}

/// What changes the store's results without measuring. Each names its answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amendment {
    /// `Intake`: stores what is new, which counts for nothing until the upload is committed.
    Stage { upload: ImportId, import: ImportId, parcels: Vec<Parcel> },
    /// `()`.
    Commit { upload: ImportId, import: Import },
    /// `Vec<Import>`, oldest first.
    Imports,
    /// `Withdrawal`.
    Exclude { id: WithdrawalId, suspect: Suspect, reason: String },
    /// `()`.
    Restore(WithdrawalId),
    /// `Vec<Withdrawal>`, oldest first.
    Withdrawals,
}
