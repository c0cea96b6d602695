//! CSV, as spreadsheets save it.

use csv::{ReaderBuilder, StringRecord};

/// Of two that give as many columns, the first.
const DELIMITERS: [u8; 4] = *b",;\t|";
const MOST_TITLE_ROWS: usize = 20;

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

    /// The line of a quote that is never closed. Such a cell swallows the rest, and so a row that is put after it.
    pub fn unclosed_quote(&self) -> Option<u64> {
        const END: &str = "\u{3}";
        let (line, last) = records(&format!("{}\n{END}", self.text), self.delimiter).last()?;
        (last.get(0) != Some(END)).then_some(line)
    }
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Flexible records of valid text cannot fail.
    let filled =
        reader.into_records().flatten().filter(|record| record.iter().any(|cell| !cell.trim().is_empty()));
    filled.map(|record| {
        // A record's position is that of the blank lines before it.
        let (line, start) = record.position().map_or((1, 0), |at| (at.line(), at.byte() as usize));
        let blank = text.bytes().skip(start).take_while(|byte| matches!(byte, b'\r' | b'\n'));
        (line + blank.filter(|&byte| byte == b'\n').count() as u64, record)
    })
}
