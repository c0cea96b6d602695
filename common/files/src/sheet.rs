//! CSV, as spreadsheets save it.

use csv::{Reader, ReaderBuilder, StringRecord};
use std::io::{Cursor, Read};

/// Of two that give as many columns, the first.
const DELIMITERS: [u8; 4] = *b",;\t|";
const MOST_TITLE_ROWS: usize = 20;
/// A row that is put after the last.
const END: &str = "\u{3}";

pub struct Sheet<'a> {
    text: &'a str,
    pub delimiter: u8,
    pub header: StringRecord,
    /// The filled rows above the header.
    titles: usize,
}

impl<'a> Sheet<'a> {
    /// The header is the first row that has a known column, under the delimiter that makes it widest.
    pub fn find(text: &'a str, is_known: impl Fn(&str) -> bool) -> Option<Self> {
        let with = |delimiter| {
            let mut first = records(text, delimiter).take(MOST_TITLE_ROWS).enumerate();
            let (titles, (_, header)) = first.find(|(_, (_, record))| record.iter().any(&is_known))?;
            Some(Self { text, delimiter, header, titles })
        };
        DELIMITERS.into_iter().rev().filter_map(with).max_by_key(|sheet| sheet.header.len())
    }

    /// Each with its line. Empty rows and repeats of the header are left out.
    pub fn rows(&self) -> impl Iterator<Item = (u64, StringRecord)> {
        records(self.text, self.delimiter).skip(self.titles + 1).filter(|(_, record)| *record != self.header)
    }

    /// The same for a file that is too long to hold, in whose start this sheet was found.
    pub fn rows_of<File: Read>(
        &self,
        file: File,
        most_row_bytes: u64,
    ) -> impl Iterator<Item = (u64, Result<StringRecord, String>)> + use<File> {
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let mut reader = reader(file.chain(Cursor::new([line_end, END].concat())).take(0), self.delimiter);
        let records = std::iter::from_fn(move || {
            let (mut record, before) = (StringRecord::new(), reader.position().line());
            reader.get_mut().set_limit(most_row_bytes);
            let read = reader.read_record(&mut record);
            // The reader stops after an LF, and before that of a CRLF.
            let passed = record.as_slice().matches('\n').count() as u64 + u64::from(line_end == "\n");
            let line = reader.position().line().saturating_sub(passed).max(before);
            match read {
                _ if reader.get_ref().limit() == 0 => {
                    Some((before, Err(format!("this row is over {} MB", most_row_bytes >> 20))))
                }
                Ok(is_read) if !is_read || record.as_slice() == END => None,
                Ok(_) if record.as_slice().ends_with(END) => {
                    let line = reader.position().line() - record.as_slice().matches('\n').count() as u64;
                    Some((line, Err("a quote in this row is never closed".into())))
                }
                Ok(_) => Some((line, Ok(record))),
                Err(error) if error.is_io_error() => Some((line, Err(error.to_string()))),
                Err(_) => Some((line, Err("this is not UTF-8 text; save the file as UTF-8".into()))),
            }
        });
        let (header, filled) =
            (self.header.clone(), records.filter(|(_, record)| record.as_ref().map_or(true, is_filled)));
        filled.skip(self.titles + 1).filter(move |(_, record)| record.as_ref() != Ok(&header))
    }

    /// The line of a quote that is never closed. Such a cell swallows the rest, and so a row that is put after it.
    pub fn unclosed_quote(&self) -> Option<u64> {
        let (line, last) = records(&format!("{}\n{END}", self.text), self.delimiter).last()?;
        (last.get(0) != Some(END)).then_some(line)
    }
}

fn reader<Source: Read>(source: Source, delimiter: u8) -> Reader<Source> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(source)
}

fn is_filled(record: &StringRecord) -> bool {
    record.iter().any(|cell| !cell.trim().is_empty())
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    // Flexible records of valid text cannot fail.
    let filled = reader(text.as_bytes(), delimiter).into_records().flatten().filter(is_filled);
    filled.map(|record| {
        // A record's position is that of the blank lines before it.
        let (line, start) = record.position().map_or((1, 0), |at| (at.line(), at.byte() as usize));
        let blank = text.bytes().skip(start).take_while(|byte| matches!(byte, b'\r' | b'\n'));
        (line + blank.filter(|&byte| byte == b'\n').count() as u64, record)
    })
}
