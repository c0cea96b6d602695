//! Files as rows of named values that know their line, whether they were CSV, JSON or JSON Lines.

use super::ImportError;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use llmfleet_common::FileContext;
use llmfleet_files::{Sheet, decoded};
use serde::de::{Deserialize, IgnoredAny};
use serde_json::{Map, Value, value::RawValue};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const MOST_FILE_BYTES: u64 = 4 << 30;
const MOST_NAME_BYTES: usize = 512;
/// They tell a header from the titles above it.
const TELLING_COLUMNS: [&str; 3] = ["run_idx", "run_id", "avg_ts"];

pub(super) struct Input {
    pub path: PathBuf,
    text: String,
}

/// One JSON value of a file.
#[derive(Clone, Copy)]
pub(super) struct Document<'a> {
    input: &'a Input,
    text: &'a str,
}

pub(super) struct Fields<'a> {
    input: &'a Input,
    pub values: Map<String, Value>,
    place: Place<'a>,
}

enum Place<'a> {
    Json(Document<'a>),
    Csv { line: u64, has_decimal_commas: bool },
}

impl Input {
    pub(super) fn read(path: &Path) -> Result<Self, ImportError> {
        let too_large = || ImportError::TooLarge { path: path.into(), gigabytes: MOST_FILE_BYTES >> 30 };
        let (size, mut bytes) = (path.metadata().on_file("read", path)?.len(), Vec::new());
        if size > MOST_FILE_BYTES {
            return Err(too_large());
        }
        let read = File::open(path).and_then(|file| {
            bytes.try_reserve_exact(size as usize)?;
            decoded(file).take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes)
        });
        // A pipe has no size.
        if read.on_file("read", path)? as u64 > MOST_FILE_BYTES {
            return Err(too_large());
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Self::new(path, text)),
            Err(error) => {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let cause = "this is not UTF-8 text".into();
                Err(ImportError::Damaged { path: path.into(), line: line_after(valid), cause })
            }
        }
    }

    pub(super) fn new(path: &Path, mut text: String) -> Self {
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        let mut input = Self { path: path.into(), text };
        if input.is_json() {
            null_non_numbers(&mut input.text);
        }
        input
    }

    pub(super) fn is_json(&self) -> bool {
        self.text.trim_start().starts_with(['{', '['])
    }

    pub(super) fn damaged(&self, line: u64, cause: impl ToString) -> ImportError {
        ImportError::Damaged { path: self.path.clone(), line, cause: cause.to_string() }
    }

    pub(super) fn last_line(&self) -> u64 {
        line_after(self.text.trim_end().as_bytes())
    }

    /// The elements of an array, or else the values that follow each other.
    pub(super) fn documents(&self) -> impl Iterator<Item = Result<Document<'_>, ImportError>> {
        let whole = Document { input: self, text: &self.text };
        serde_json::Deserializer::from_str(&self.text).into_iter::<&RawValue>().flat_map(move |value| {
            let document = |value: &'_ RawValue| whole.part(value);
            match value.map(document).map_err(|error| whole.misread(&error)) {
                Ok(array) if array.text.starts_with('[') => match array.parse::<Vec<&RawValue>>() {
                    Ok(elements) => elements.into_iter().map(|one| Ok(document(one))).collect(),
                    Err(error) => vec![Err(error)],
                },
                other => vec![other],
            }
        })
    }

    /// The names in the first object, or in the header.
    pub(super) fn names(&self) -> Result<Vec<String>, ImportError> {
        if !self.is_json() {
            return Ok(self.sheet().map(|(_, header)| header).unwrap_or_default());
        }
        let first = self.documents().next().transpose()?;
        let names = first.and_then(|first| first.parse::<BTreeMap<String, IgnoredAny>>().ok());
        Ok(names.unwrap_or_default().into_keys().collect())
    }

    pub(super) fn rows(&self) -> Result<Vec<Fields<'_>>, ImportError> {
        if self.is_json() {
            return self.documents().map(|document| document?.fields()).collect();
        }
        let Some((sheet, header)) = self.sheet() else { return Ok(Vec::new()) };
        let has_decimal_commas = sheet.delimiter != b','
            && sheet.rows().any(|(_, record)| record.iter().any(proves_decimal_commas));
        let mut rows = Vec::new();
        for (line, mut record) in sheet.rows() {
            record.trim();
            if record.len() < header.len() || record.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                let (has, needs) = (record.len(), header.len());
                return Err(self.damaged(line, format!("the row has {has} fields, and the header {needs}")));
            }
            let values = header.iter().cloned().zip(record.iter().map(Value::from)).collect();
            let place = Place::Csv { line, has_decimal_commas };
            rows.push(Fields { input: self, values, place });
        }
        Ok(rows)
    }

    fn sheet(&self) -> Option<(Sheet<'_>, Vec<String>)> {
        let is_telling =
            |name: &str| TELLING_COLUMNS.iter().any(|known| known.eq_ignore_ascii_case(name.trim()));
        let sheet = Sheet::find(&self.text, is_telling).or_else(|| Sheet::find(&self.text, |_| true))?;
        let header = sheet.header.iter().map(|name| name.trim().to_lowercase()).collect();
        Some((sheet, header))
    }
}

impl<'a> Document<'a> {
    /// `value` must have been parsed from this document.
    pub(super) fn part(self, value: &RawValue) -> Self {
        let start = self.offset_of(value.get());
        Self { text: &self.input.text[start..start + value.get().len()], ..self }
    }

    pub(super) fn parse<Parsed: Deserialize<'a>>(self) -> Result<Parsed, ImportError> {
        serde_json::from_str(self.text).map_err(|error| self.misread(&error))
    }

    pub(super) fn fields(self) -> Result<Fields<'a>, ImportError> {
        Ok(Fields { input: self.input, values: self.parse()?, place: Place::Json(self) })
    }

    pub(super) fn damaged(self, cause: impl ToString) -> ImportError {
        self.input.damaged(self.line_at(0), cause)
    }

    fn offset_of(self, part: &str) -> usize {
        part.as_ptr().addr() - self.input.text.as_ptr().addr()
    }

    fn line_at(self, offset: usize) -> u64 {
        line_after(&self.input.text.as_bytes()[..self.offset_of(self.text) + offset])
    }

    /// The parser's words can quote a text of the file, which may be a secret.
    fn misread(self, error: &serde_json::Error) -> ImportError {
        let said = error.to_string();
        let said = said.rsplit_once(" at line ").map_or(&*said, |(cause, _)| cause);
        let cause = match said.split_once('"').zip(said.rsplit_once('"')) {
            _ if error.is_eof() => "the file is cut off".to_owned(),
            Some(((before, _), (_, after))) => format!("{}{after}", before.trim_end()),
            None => said.to_owned(),
        };
        let line = self.line_at(0) + error.line().saturating_sub(1) as u64;
        self.input.damaged(line.min(self.input.last_line()), cause)
    }
}

impl Fields<'_> {
    pub(super) fn wrong(&self, name: &str, problem: &str) -> ImportError {
        let line = match self.place {
            Place::Json(document) => {
                document.line_at(document.text.find(&format!("\"{name}\"")).unwrap_or(0))
            }
            Place::Csv { line, .. } => line,
        };
        self.input.damaged(line, format!("`{name}` {problem}"))
    }

    /// `None` where it is absent or empty.
    pub(super) fn text(&self, name: &str) -> Option<String> {
        match self.values.get(name)? {
            Value::Null => None,
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            other => Some(other.to_string()),
        }
    }

    pub(super) fn needed<Found>(&self, name: &str, value: Option<Found>) -> Result<Found, ImportError> {
        value.ok_or_else(|| self.wrong(name, "is missing"))
    }

    pub(super) fn name(&self, name: &str) -> Result<String, ImportError> {
        let text = self.needed(name, self.text(name))?;
        if text.len() > MOST_NAME_BYTES { Err(self.wrong(name, "is too long for a name")) } else { Ok(text) }
    }

    pub(super) fn number(&self, name: &str) -> Result<Option<f64>, ImportError> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let commas = matches!(self.place, Place::Csv { has_decimal_commas: true, .. });
        let number = if commas { text.replace(',', ".").parse() } else { text.parse::<f64>() };
        match number {
            Ok(number) => Ok(Some(number).filter(|number| number.is_finite())),
            Err(_) if text.eq_ignore_ascii_case("n/a") => Ok(None),
            Err(_) if text.replace(',', "").parse::<f64>().is_ok() => Err(self.wrong(
                name,
                &format!(
                    "is `{text:.40}`, whose comma could group digits or start decimals; write it as 1234.5"
                ),
            )),
            Err(_) => Err(self.wrong(name, &format!("is `{text:.40}`, which is not a number"))),
        }
    }

    /// A tool writes 0 for what it did not measure.
    pub(super) fn measured(&self, name: &str) -> Result<Option<f64>, ImportError> {
        match self.number(name)? {
            Some(..0.0) => Err(self.wrong(name, "is negative")),
            number => Ok(number.filter(|&number| number > 0.0)),
        }
    }

    pub(super) fn whole(&self, name: &str) -> Result<Option<u32>, ImportError> {
        // `1.000` may be a thousand.
        let is_grouped = self.text(name).is_some_and(|text| text.ends_with(".000") || text.ends_with(",000"));
        let whole = |number: f64| {
            let is_whole = f64::from(number as u32) == number && !is_grouped;
            is_whole.then_some(number as u32).ok_or_else(|| self.wrong(name, "is not a whole number from 0"))
        };
        self.number(name)?.map(whole).transpose()
    }

    pub(super) fn time(&self, name: &str) -> Result<Timestamp, ImportError> {
        let text = self.name(name)?;
        time(&text).ok_or_else(|| self.wrong(name, "is not a time such as 2026-04-28T03:55:34+00:00"))
    }
}

/// A time without a zone is taken as UTC, so that it is the same on every machine.
pub(super) fn time(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

fn line_after(bytes: &[u8]) -> u64 {
    1 + bytes.iter().filter(|&&byte| byte == b'\n').count() as u64
}

/// Python writes `NaN` and `Infinity`, which JSON does not have.
fn null_non_numbers(text: &mut String) {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return;
    }
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text.as_str());
    while !rest.is_empty() {
        let (outside, quoted) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        plain += &outside.replace("-Infinity", "null").replace("Infinity", "null").replace("NaN", "null");
        let mut is_escaped = true;
        let end = quoted.bytes().position(|byte| {
            let is_end = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_end
        });
        let (string, after) = quoted.split_at(end.map_or(quoted.len(), |end| end + 1));
        plain += string;
        rest = after;
    }
    *text = plain;
}

/// `1,5` and `0,275` do. `1,275` could be a thousand and more.
fn proves_decimal_commas(cell: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    cell.trim().trim_start_matches('-').split_once(',').is_some_and(|(whole, part)| {
        is_digits(whole) && is_digits(part) && (part.len() != 3 || whole.len() > 3 || whole == "0")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn input(text: &str) -> Input {
        Input::new(Path::new("file"), text.into())
    }

    fn numbers(text: &str) -> Result<Vec<Option<f64>>, String> {
        let input = input(text);
        let read = || input.rows()?.iter().map(|row| row.number("b")).collect::<Result<_, _>>();
        read().map_err(|error| error.to_string())
    }

    #[test]
    fn every_form_gives_the_same_rows() {
        for text in [
            "a,b\nx,1.5\ny,\n",
            "\u{feff}A; B\r\nx;1,5\r\n;\r\n\r\ny;\r\n",
            "[{\"b\": 1.5},\n{\"a\": \"NaN\", \"b\": NaN}]",
            "{\"b\": \"1.5\"}\r\n\r\n{\"b\": -Infinity}\r\n",
        ] {
            assert_eq!(numbers(text), Ok(vec![Some(1.5), None]), "{text}");
        }
    }

    #[test]
    fn a_header_is_found_under_titles_and_a_grouped_count_is_no_count() {
        assert_eq!(numbers("sep=;\nMy runs\n\nrun_idx;b\n1;1,5\n"), Ok(vec![Some(1.5)]));
        assert!(input("a\tb\n1\t1,000\n").rows().unwrap()[0].whole("b").is_err());
    }

    #[test]
    fn a_comma_before_three_digits_is_a_decimal_one_only_where_another_number_shows_that() {
        assert_eq!(numbers("a;b\nx;1,275\ny;0,5\n"), Ok(vec![Some(1.275), Some(0.5)]));
        let error = input("a\tb\n0.5\t1,275\n").rows().unwrap()[0].number("b").unwrap_err();
        assert!(error.to_string().contains("could group digits"), "{error}");
    }

    #[test]
    fn a_fault_has_its_line() {
        for text in [
            "a,b\n1,2\n\n1,x\n",
            "a,b\r\n1,2\r\n\r\n1,x\r\n",
            "a,b\n\"1\n\",2\n1",
            "[{\"b\": 1},\n{\n\"a\": 1,\n\"b\": \"x\"}]",
            "{}\n{}\n{}\n{\"b\": \n",
            "[\n{},\n{},\n7]",
        ] {
            assert!(numbers(text).unwrap_err().starts_with("file:4: "), "{:?}", numbers(text));
        }
        assert!(!numbers("[\"sk-secret\"]").unwrap_err().contains("secret"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn strings_are_left_as_they_are(text in "(NaN|Infinity|[\"\\\\é ]){0,12}") {
            let input = input(&format!("{{\"a\": {}, \"b\": NaN}}", Value::from(text.as_str())));
            let rows = input.rows().unwrap();
            prop_assert_eq!((&rows[0].values["a"], &rows[0].values["b"]), (&Value::from(text), &Value::Null));
        }

        #[test]
        fn no_text_panics(text in "(NaN|[\\[\\]{}\",;:\\\\bé1 \r\n]){0,24}") {
            let _ = (input(&text).names(), numbers(&text));
        }
    }
}
