//! The tasks of a speculative pair. Each asks for a long answer, and fits [`PromptKind::TOKENS`].

use crate::prompt::unique_opening;
use llmfleet_common::PromptKind;

const PROSE: &str = "Write a long short story about a lighthouse keeper who finds a stranger's boat on the \
    rocks the morning after a storm. Describe the island, the weather and what the two say to each other, \
    and let the keeper learn something about her own past before the supply ship comes.";

const CODE: &str = "Write a Python module with a class LruCache that has a fixed capacity and the methods \
    get, put and remove. Entries expire after a given number of seconds. Use type hints and docstrings, \
    raise ValueError for a bad capacity, and add unit tests for eviction and expiry.";

const EDIT: &str = "Correct the spelling and grammar of this letter and write it out in full. Then list \
    your changes.\n\nDear neighbours, last tuesday the comittee met to talk about the garden behind are \
    building. The fence have been broken since march, and two of the apple trees needs to be cut back before \
    winter. We recieved three offers for the work, and the cheapest one are also the quickest. If nobody \
    objects by friday, the builders will began on the first of next month. Please move you're bicycles out \
    of the yard, and keep children away from the tools. Afterwards we hopes to plant herbs along the south \
    wall, and anyone who want to help is welcome.";

/// The same on both sides of a pair, but for the opening that keeps it out of every cache.
pub(crate) fn prompt(kind: PromptKind) -> String {
    let task = match kind {
        PromptKind::Prose => PROSE,
        PromptKind::Code => CODE,
        PromptKind::Edit => EDIT,
    };
    format!("{}\n\n{task}", unique_opening())
}
