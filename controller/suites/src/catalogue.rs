//! The suites that ship in the program.

use crate::public::{self, PublicSet};
use crate::{Loaded, causal, divergence, formats, memory, needles};
use llmfleet_common::{Item, Suite};
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Written for llmfleet, and model-labelled.
    Own,
    /// Made from a seed, with computed answers.
    Generated,
    Public,
    /// Its authors ask that it is not passed on.
    Gated,
    /// The user's.
    File,
}

impl Kind {
    pub(crate) fn is_public(self) -> bool {
        !matches!(self, Self::Gated | Self::File)
    }
}

pub struct BuiltIn {
    pub name: &'static str,
    pub kind: Kind,
    pub items: u32,
    pub about: &'static str,
    pub(crate) source: Source,
}

pub(crate) enum Source {
    Yaml(&'static [&'static str]),
    Generated(fn(u32) -> Vec<Item>),
    Needles,
    Public(&'static PublicSet),
    Repository(&'static str),
}

macro_rules! data {
    ($name:literal) => {
        include_str!(concat!("../../../models/suites/", $name, ".yaml"))
    };
}

const fn entry(name: &'static str, kind: Kind, items: u32, about: &'static str, source: Source) -> BuiltIn {
    BuiltIn { name, kind, items, about, source }
}

const fn public(name: &'static str, about: &'static str, set: &'static PublicSet) -> BuiltIn {
    entry(name, set.kind, set.items, about, Source::Public(set))
}

const GENERAL: &[&str] = &[
    data!("general/coding"),
    data!("general/learning"),
    data!("general/reasoning"),
    data!("general/behavioural"),
    data!("general/writing"),
    data!("general/instruction_following"),
    data!("general/research"),
    data!("general/meta"),
];

static BUILT_INS: &[BuiltIn] = &[
    entry(
        "smoke",
        Kind::Own,
        12,
        "Quick, easy questions that show a setup works",
        Source::Yaml(&[data!("smoke")]),
    ),
    entry("general", Kind::Own, 120, "Everyday work in eight categories, with traps", Source::Yaml(GENERAL)),
    entry("rag", Kind::Own, 24, "Answers from retrieved passages", Source::Yaml(&[data!("rag")])),
    entry(
        "pages",
        Kind::Own,
        16,
        "One-page HTML tasks, for voting or judges",
        Source::Yaml(&[data!("pages")]),
    ),
    entry(
        "causal",
        Kind::Generated,
        100,
        "20 pitfalls of causal inference, each asked 5 ways",
        Source::Generated(causal::items),
    ),
    entry(
        "needles",
        Kind::Generated,
        20,
        "Recall and speed at 25, 50, 75 and 95% of the context",
        Source::Needles,
    ),
    entry(
        "memory-stability",
        Kind::Generated,
        64,
        "Whether a model's own notes keep what it learnt",
        Source::Generated(memory::items),
    ),
    entry(
        "divergence",
        Kind::Own,
        20,
        "How far greedy answers differ; it gives no score",
        Source::Generated(|_| divergence::items()),
    ),
    public("gsm8k", "Grade-school word problems", &public::GSM8K),
    public("humaneval", "Python functions from docstrings", &public::HUMANEVAL),
    public("mbpp", "Short Python problems", &public::MBPP),
    public("ifeval", "Instructions that a program can verify", &public::IFEVAL),
    public("mmlu-pro", "Knowledge and reasoning in 14 fields", &public::MMLU_PRO),
    public("gpqa", "Graduate-level science (Diamond)", &public::GPQA),
    public("kmmlu-pro", "Korean professional licence exams", &public::KMMLU_PRO),
    entry(
        "sourceqa",
        Kind::Public,
        8,
        "Questions on a pinned repository's files",
        Source::Repository(data!("sourceqa")),
    ),
];

pub fn built_ins() -> &'static [BuiltIn] {
    BUILT_INS
}

pub(crate) fn find(name: &str) -> Option<&'static BuiltIn> {
    let letters = |name: &str| name.trim().to_lowercase().replace(['-', '_'], "");
    BUILT_INS.iter().find(|suite| letters(suite.name) == letters(name))
}

/// The whole of a built-in suite that needs no download, such as `pages`.
pub fn built_in(name: &str) -> Option<Suite> {
    let built_in = find(name)?;
    Loaded::of(built_in.name, built_in.kind, built_in.source.items(0)?).suite
}

impl Source {
    /// `None` where it takes a download.
    pub(crate) fn items(&self, seed: u32) -> Option<Vec<Item>> {
        match self {
            Self::Yaml(texts) => Some(texts.iter().flat_map(|text| formats::built_in(text)).collect()),
            Self::Generated(generate) => Some(generate(seed)),
            Self::Needles => Some(needles::items(seed, None)),
            Self::Public(_) | Self::Repository(_) => None,
        }
    }
}
