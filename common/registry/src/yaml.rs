//! YAML to a type, with errors in our words. No error quotes a line of the file, which may hold a secret.

use crate::problem::{Fault, Invalid, UnknownName};
use serde::de::{Deserialize, DeserializeOwned, Deserializer, value::MapDeserializer};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Location, MessageFormatter, UserMessageFormatter};
use std::{borrow::Cow, path::Path};

/// Room for about 20,000 variants.
const MAX_BYTES: usize = 8 << 20;

/// For `deserialize_with`: a key whose entries are all commented out has no value.
pub fn empty_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    yaml: D,
) -> Result<T, D::Error> {
    Option::deserialize(yaml).map(Option::unwrap_or_default)
}

/// Reads a YAML file whose top level is a mapping. An empty file is an empty mapping.
pub fn parse_yaml<T: DeserializeOwned>(text: &str, file: &Path) -> Result<T, Invalid> {
    let invalid = |message: String| Fault::new(Location::UNKNOWN, message).into_invalid(file);
    if text.len() > MAX_BYTES {
        return Err(invalid(format!("the file is larger than the limit of {} MB", MAX_BYTES >> 20)));
    }
    let options = serde_saphyr::options! { with_snippet: false, emit_comments: false };
    let text: String = without_bom(text).split_inclusive('\n').map(with_plain_spaces).collect();
    match serde_saphyr::from_str_with_options(&text, options) {
        Ok(Some(value)) => Ok(value),
        Ok(None) => T::deserialize(MapDeserializer::new(std::iter::empty::<((), ())>()))
            .map_err(|cause: serde::de::value::Error| invalid(format!("the file is empty: {cause}"))),
        Err(error) => {
            let at = error.location().unwrap_or(Location::UNKNOWN);
            let fault = Fault::new(at, explain(error.original_error()));
            Err(tab_behind(&error, at, &text).unwrap_or(fault).into_invalid(file))
        }
    }
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Text pasted from a web page may have no-break spaces for its layout. Those inside a value stay.
fn with_plain_spaces(line: &str) -> Cow<'_, str> {
    const NO_BREAK_SPACE: char = '\u{a0}';
    if !line.contains(NO_BREAK_SPACE) {
        return line.into();
    }
    let content = line.trim_start_matches([' ', '-', NO_BREAK_SPACE]);
    let after_key =
        content.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_');
    let value =
        after_key.strip_prefix(':').map_or(content, |rest| rest.trim_start_matches([' ', NO_BREAK_SPACE]));
    (line[..line.len() - value.len()].replace(NO_BREAK_SPACE, " ") + value).into()
}

/// The parser blames a tab on the value above it.
fn tab_behind(error: &Error, at: Location, text: &str) -> Option<Fault> {
    let is_about_a_tab = matches!(error, Error::ExternalMessage { msg, .. } if msg.contains("tab"));
    let mut lines = (1..).zip(text.lines()).filter(|(number, _)| is_about_a_tab && *number >= at.line());
    let (number, _) = lines.find(|(_, line)| line.trim_start_matches(' ').starts_with('\t'))?;
    Some(Fault::on_line(number, "the line is indented with a tab; indent with spaces"))
}

fn explain(error: &Error) -> String {
    match error {
        Error::SerdeUnknownField { field, expected, .. } => {
            UnknownName::new("field", field, expected.iter().copied()).to_string()
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            UnknownName::new("value", variant, expected.iter().copied()).to_string()
        }
        Error::DuplicateMappingKey { key: Some(key), .. } => {
            format!("`{key}` appears twice; remove one, or start the next entry with `- `")
        }
        Error::Unexpected { expected, .. } if expected.contains("mapping") => {
            "expected `name: value` fields here; check the indentation and the space after `:`".into()
        }
        Error::Unexpected { expected, .. } if expected.contains("sequence") => {
            "expected a list here; start each entry with `- `".into()
        }
        Error::Unexpected { expected, .. } if expected.contains("scalar") => {
            "expected a single value here; put it in quotes if it starts with `{` or `[`".into()
        }
        Error::Budget { breach: BudgetBreach::Depth { depth }, .. } => {
            format!("it is nested deeper than the limit of {} levels", depth - 1)
        }
        Error::InvalidScalar { ty, .. } if ty.starts_with('u') => {
            "expected a whole number here, without a sign, quotes or a unit".into()
        }
        Error::UnknownAnchor { .. } => "unknown alias; put a value that starts with `*` in quotes".into(),
        Error::ExternalMessage { msg, .. } if msg.contains("``'") => {
            "YAML has no backticks; remove the ``` lines that were copied with it".into()
        }
        Error::ExternalMessage { .. } => {
            let cause = UserMessageFormatter.format_message(error);
            format!(
                "not valid YAML ({cause}); indent with spaces, and quote values that hold `: `, `*` or `{{`"
            )
        }
        _ => UserMessageFormatter.format_message(error).into_owned(),
    }
}
