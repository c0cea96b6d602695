//! A plan's `divergence`, and `--divergence`.

use super::{Resolved, Wishes};
use crate::context::read_input;
use crate::failure::bad_input;
use anyhow::Result;
use llmfleet_common::text::shell_word;
use llmfleet_common::{Attachment, DivergenceTest, Effort, Sampling, SuiteRun, Task, rough_tokens};
use llmfleet_registry::{PlannedDivergence, parse_divergence};
use std::path::{Path, PathBuf};

const BUILT_IN_TEXT: &str = include_str!("../../models/texts/divergence.txt");
/// Short chunks are many, which narrows the intervals.
const DEFAULT_CONTEXT: u32 = 256;
const DEFAULT_CHUNKS: u32 = 64;
/// Of a long text, no more is kept than its chunks can hold.
const MOST_BYTES_A_TOKEN: usize = 16;
const MOST_TEXT_BYTES: usize = 8 << 20;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Divergence")]
pub(crate) struct DivergenceFlags {
    /// Measure KL divergence from this variant in place of speed
    #[arg(id = "divergence", long, value_name = "REFERENCE")]
    pub reference: Option<String>,
    /// The text that the models read [default: a built-in one]
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    /// The tokens of each chunk of the text [default: 256]
    #[arg(long, value_name = "N", value_parser = PlannedDivergence::context)]
    context: Option<u32>,
    /// At most this many chunks [default: 64]
    #[arg(long, value_name = "N", value_parser = PlannedDivergence::chunks)]
    chunks: Option<u32>,
}

impl DivergenceFlags {
    /// The same flags again, each safe to paste into a shell.
    pub(crate) fn words(&self) -> Vec<String> {
        let flags = [
            ("divergence", self.reference.clone()),
            ("text", self.text.as_ref().map(|path| path.to_string_lossy().into())),
            ("context", self.context.map(|tokens| tokens.to_string())),
            ("chunks", self.chunks.map(|chunks| chunks.to_string())),
        ];
        let word = |(flag, value): (_, Option<String>)| Some(format!("--{flag} {}", shell_word(&value?)));
        flags.into_iter().filter_map(word).collect()
    }
}

pub(super) fn resolve(wishes: &Wishes, resolved: &mut Resolved) -> Result<()> {
    let flags = &wishes.flags.divergence;
    let mut planned = match &wishes.plan {
        Some(plan) => parse_divergence(plan.text, plan.path, wishes.registry).map_err(bad_input)?,
        None => Vec::new(),
    };
    if let Some(name) = &flags.reference {
        let reference = PlannedDivergence::reference(name, wishes.registry)
            .map_err(|cause| bad_input(format!("--divergence: {cause}")))?;
        planned = vec![PlannedDivergence { reference, ..PlannedDivergence::default() }];
    }
    if let Some(word) = flags.words().first().filter(|_| planned.is_empty()) {
        return Err(bad_input(format!("`{word}` is about KL divergence; add `--divergence REFERENCE`")));
    }
    for PlannedDivergence { reference, text, context, chunks } in planned {
        let in_plan =
            wishes.plan.as_ref().zip(text).map(|(plan, text)| plan.path.with_file_name("").join(text));
        let path = flags.text.clone().or(in_plan);
        let context = flags.context.or(context).unwrap_or(DEFAULT_CONTEXT);
        let chunks = flags.chunks.or(chunks).unwrap_or(DEFAULT_CHUNKS);
        let most_tokens = context * chunks;
        let mut text =
            path.as_deref().map_or_else(|| Ok(BUILT_IN_TEXT.into()), |path| read_text(path, context))?;
        text.truncate(text.floor_char_boundary(most_tokens as usize * MOST_BYTES_A_TOKEN));
        if text.len() > MOST_TEXT_BYTES {
            return Err(bad_input(format!(
                "{chunks} chunks of {context} tokens could take more of the text than the limit of {} MB; \
                 shorten it, or ask for fewer chunks",
                MOST_TEXT_BYTES >> 20
            )));
        }
        // Both models read it.
        let prompt_tokens = 2 * u64::from(rough_tokens(&text).min(most_tokens));
        let attachment = Attachment(text);
        let task = Task::Divergence(DivergenceTest {
            reference,
            reference_weights: None,
            text: attachment.id(),
            text_name: path.and_then(|path| Some(path.file_name()?.to_string_lossy().into())),
            context,
            chunks,
            effort: Effort { requests: 1, prompt_tokens, output_tokens: 0 },
        });
        if !resolved.attachments.contains(&attachment) {
            resolved.attachments.push(attachment);
        }
        if !resolved.tasks.contains(&task) {
            resolved.tasks.push(task);
        }
    }
    Ok(())
}

fn read_text(path: &Path, context: u32) -> Result<String> {
    let text = read_input(path)?.replace("\r\n", "\n").replace('\r', "\n");
    let refuse = |cause: String| Err(bad_input(format!("{} {cause}", path.display())));
    if text.contains('\0') {
        return refuse("is not plain text; save it as UTF-8".into());
    }
    if text.trim().len() < 2 * context as usize {
        return refuse(format!("is too short for 2 chunks of {context} tokens; give a longer text"));
    }
    Ok(text)
}

/// Refuses what a comparison of greedy answers cannot obey. A plan's judges are meant for its other suites.
pub(super) fn for_greedy(run: &mut SuiteRun) -> Result<(), String> {
    let misfits = [
        ("temperature", run.sampling != Sampling::default()),
        ("repeats", run.repeats > 1),
        ("pairwise", run.pairwise),
    ];
    if let Some((name, _)) = misfits.into_iter().find(|(_, is_set)| *is_set) {
        return Err(format!("`{}` compares two greedy answers to each prompt; leave out `{name}`", run.name));
    }
    (run.judges, run.judge_weight) = (Vec::new(), None);
    Ok(())
}
