//! What is wrong with a file, and where.

use llmfleet_common::text::nearest;
use serde_saphyr::{Location, Spanned};
use std::fmt;
use std::path::{Path, PathBuf};

/// A scalar as it was written, so that `3.10` and an all-digit commit keep their digits.
pub(crate) type Text = Spanned<String>;

/// One error or warning, shown as `file:line:column: cause; fix`.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    pub file: PathBuf,
    pub line: u64,
    pub column: u64,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}: {}", self.file.display(), self.line, self.column, self.message)
    }
}

/// A file that cannot be used, with its errors in the file's order.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    pub problems: Vec<Problem>,
}

impl fmt::Display for Invalid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        let mut lines: Vec<String> = self.problems.iter().take(SHOWN).map(Problem::to_string).collect();
        if self.problems.len() > SHOWN {
            lines.push(format!("and {} more", self.problems.len() - SHOWN));
        }
        formatter.write_str(&lines.join("\n"))
    }
}

/// A [`Problem`] that does not know its file yet.
#[derive(Debug)]
pub(crate) struct Fault {
    line: u64,
    column: u64,
    message: String,
}

impl Fault {
    pub(crate) fn new(at: Location, message: impl fmt::Display) -> Self {
        // The message quotes the file, which must not be able to drive the terminal.
        let message = message.to_string().replace(char::is_control, "\u{fffd}");
        Self { line: at.line().max(1), column: at.column().max(1), message }
    }

    pub(crate) fn on_line(line: u64, message: &str) -> Self {
        Self { line, column: 1, message: message.to_owned() }
    }

    pub(crate) fn into_invalid(self, file: &Path) -> Invalid {
        Invalid { problems: in_file(vec![self], file) }
    }
}

pub(crate) trait Locate<T> {
    fn at(self, location: Location) -> Result<T, Fault>;
}

impl<T, E: fmt::Display> Locate<T> for Result<T, E> {
    fn at(self, location: Location) -> Result<T, Fault> {
        self.map_err(|cause| Fault::new(location, cause))
    }
}

/// Reads a field that may be absent, and blames its value for a failure.
pub(crate) fn optional<T, E: fmt::Display>(
    field: &Option<Text>,
    read: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Fault> {
    field.as_ref().map(|text| read(text.value.trim()).at(text.referenced)).transpose()
}

/// Everything found in one file, so that one run shows every error.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) errors: Vec<Fault>,
    pub(crate) warnings: Vec<Fault>,
}

impl Findings {
    pub(crate) fn keep<T>(&mut self, outcome: Result<T, Fault>) -> Option<T> {
        outcome.map_err(|fault| self.errors.push(fault)).ok()
    }

    /// Reads an entry only if `review` passes its field names: a misspelt field would be blamed again as missing.
    pub(crate) fn after<T>(
        &mut self,
        review: impl FnOnce(&mut Self),
        read: impl FnOnce(&mut Vec<Fault>) -> Result<T, Fault>,
    ) -> Option<T> {
        let errors_before = self.errors.len();
        review(self);
        let outcome = (self.errors.len() == errors_before).then(|| read(&mut self.warnings))?;
        self.keep(outcome)
    }

    /// The warnings, unless there are errors.
    pub(crate) fn finish(self, file: &Path) -> Result<Vec<Problem>, Invalid> {
        if self.errors.is_empty() {
            Ok(in_file(self.warnings, file))
        } else {
            Err(Invalid { problems: in_file(self.errors, file) })
        }
    }
}

fn in_file(faults: Vec<Fault>, file: &Path) -> Vec<Problem> {
    let place = |Fault { line, column, message }| Problem { file: file.to_owned(), line, column, message };
    let mut problems: Vec<Problem> = faults.into_iter().map(place).collect();
    problems.sort_by_key(|problem| (problem.line, problem.column));
    problems.dedup();
    problems
}

/// A name that is not among the valid ones.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct UnknownName {
    kind: &'static str,
    name: String,
    nearest: Option<String>,
    /// Every valid name, where they are few enough to show.
    choices: Vec<String>,
}

impl UnknownName {
    pub(crate) fn new<'a>(kind: &'static str, name: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        let name: String = name.chars().take(200).collect();
        let mut valid: Vec<&str> = valid.into_iter().collect();
        valid.dedup();
        let nearest = nearest(&name.replace('*', ""), valid.iter().copied()).map(str::to_owned);
        let few = (2..=8).contains(&valid.len());
        let choices = valid.into_iter().filter(|_| few).map(str::to_owned).collect();
        Self { kind, name, nearest, choices }
    }
}

impl fmt::Display for UnknownName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "unknown {} `{}`; ", self.kind, self.name)?;
        match &self.nearest {
            Some(nearest) => write!(formatter, "did you mean `{nearest}`?")?,
            None => formatter.write_str("none is defined")?,
        }
        if !self.choices.is_empty() {
            write!(formatter, " (valid: {})", self.choices.join(", "))?;
        }
        Ok(())
    }
}

/// Whether two spellings differ only in letter case and punctuation.
pub(crate) fn same_word(one: &str, other: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = char> {
        word.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

/// The valid name that `name` spells.
pub(crate) fn one_of(
    kind: &'static str,
    name: &str,
    valid: &[&'static str],
) -> Result<&'static str, UnknownName> {
    let found = valid.iter().copied().find(|valid| same_word(valid, name));
    found.ok_or_else(|| UnknownName::new(kind, name, valid.iter().copied()))
}
