//! Everything that reaches the terminal. Answers go to stdout; progress, questions and errors to stderr.

mod progress;
mod table;

pub(crate) use llmfleet_common::text::{local_time, rough_duration};
pub(crate) use progress::ProgressLine;
pub(crate) use table::{Column, Table};

use crate::failure::bad_input;
use anyhow::Result;
use console::{Term, style};
use llmfleet_common::text::file_size;
use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};

/// A download above this asks first.
const UNASKED_DOWNLOAD_BYTES: u64 = 2_000_000_000;

const LOG_LINES: usize = 8;

/// The terminal's width, and 80 in a pipe.
pub(crate) fn width() -> usize {
    Term::stdout().size_checked().map_or(80, |(_, columns)| usize::from(columns).max(40))
}

/// Writes to stdout as it is. A reader that has left, as `head` does, is no error.
pub(crate) fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the output: {error}")
        }
        _ => Ok(()),
    }
}

/// Prints text that is already laid out, such as a [`Table`], and ends its line.
pub(crate) fn print(text: impl Display) -> Result<()> {
    write(format!("{text}\n").as_bytes())
}

pub(crate) fn json(document: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(document)?)
}

/// Prints prose, wrapped to the width.
pub(crate) fn paragraph(text: &str) -> Result<()> {
    print(wrap(&plain(text), width(), "").join("\n"))
}

/// Prints `label` and then `text`, whose further lines are indented.
pub(crate) fn note(label: &str, text: &str) -> Result<()> {
    print(wrap(&plain(&format!("{label} {text}")), width(), "  ").join("\n"))
}

/// Ends a table with what to do next.
pub(crate) fn next_step(text: &str) -> Result<()> {
    print("")?;
    note("Next:", text)
}

/// A command to paste, broken between its flags where it is too wide.
pub(crate) fn command(text: &str) -> Result<()> {
    let mut lines = vec![String::from(" ")];
    for part in plain(text).replace(" --", "\n--").lines() {
        match lines.last_mut().filter(|line| line.len() == 1 || line.len() + part.len() + 3 <= width()) {
            Some(line) => *line += &format!(" {part}"),
            None => lines.push(format!("    {part}")),
        }
    }
    print(lines.join(" \\\n"))
}

/// The last lines of a runtime's log.
pub(crate) fn log_tail(tail: &str) -> Result<()> {
    let lines = wrap(&plain(tail), width() - 4, "");
    lines[lines.len().saturating_sub(LOG_LINES)..]
        .iter()
        .try_for_each(|line| print(style(format!("  | {line}")).dim()))
}

pub(crate) fn clear_screen() -> Result<()> {
    let terminal = Term::stdout();
    if terminal.is_term() { Ok(terminal.clear_screen()?) } else { print("") }
}

/// Says something on stderr, beside the answer.
pub(crate) fn say(text: impl Display) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub(crate) fn warn(text: impl Display) {
    say(format_args!("{} {}", style("warning:").for_stderr().yellow(), plain(&text.to_string())));
}

pub(crate) fn error(text: impl Display) {
    say(format_args!("{} {}", style("error:").for_stderr().red(), plain(&text.to_string())));
}

/// States the size of a large download and asks. Without a terminal, only `--yes` agrees.
pub(crate) fn confirm_download(bytes: u64, yes: bool) -> Result<()> {
    if bytes <= UNASKED_DOWNLOAD_BYTES {
        return Ok(());
    }
    let size = file_size(bytes);
    confirm(&format!("download {size}"), &format!("This downloads {size}."), "nothing was downloaded", yes)
}

/// `action` completes "this would".
pub(crate) fn confirm(action: &str, statement: &str, refusal: &'static str, yes: bool) -> Result<()> {
    if yes {
        say(statement);
        return Ok(());
    }
    if !std::io::stdin().is_terminal() {
        return Err(bad_input(format!("this would {action}; add --yes to agree")));
    }
    write!(std::io::stderr(), "{statement} Go on? [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    anyhow::ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), refusal);
    Ok(())
}

/// Text from a file, a server or a model, without what a terminal would obey.
pub(crate) fn plain(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', " ")
}

fn wrap(text: &str, width: usize, indent: &str) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .subsequent_indent(indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}
