//! The end of a program's output, fit to store and to print.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

const READ_BYTES: u64 = 64 << 10;
const LINES: usize = 20;
const LINE_LETTERS: usize = 400;

/// The [`text_tail`] of a file; empty if it cannot be read.
pub fn log_tail(path: impl AsRef<Path>) -> String {
    let read_end = || -> io::Result<Vec<u8>> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(READ_BYTES)))?;
        let mut end = Vec::new();
        file.take(READ_BYTES).read_to_end(&mut end)?;
        Ok(end)
    };
    text_tail(&String::from_utf8_lossy(&read_end().unwrap_or_default()))
}

/// The last lines that say anything, shortened, without colours or other control characters.
pub fn text_tail(text: &str) -> String {
    let said = text.rsplit(['\n', '\r']).map(printable).filter(|line| !line.is_empty());
    let mut lines: Vec<_> = said.take(LINES).collect();
    lines.reverse();
    lines.join("\n")
}

fn printable(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let start = pieces.next();
    let ends_a_sequence = |letter| ('@'..='~').contains(&letter);
    let after_sequences = pieces.filter_map(|piece| Some(piece.split_once(ends_a_sequence)?.1));
    let letters = start.into_iter().chain(after_sequences).flat_map(str::chars);
    let letters = letters.map(|letter| if letter == '\t' { ' ' } else { letter });
    let kept: String = letters.filter(|letter| !letter.is_control()).take(LINE_LETTERS).collect();
    kept.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_control_characters_are_removed() {
        let text = "\x1b[1;31merror\x1b[0m:\tout of\x07 memory\r\n\n\x1b[?25l\x1b[K\n\u{9b}größe\x1b";
        assert_eq!(text_tail(text), "error: out of memory\ngröße");
    }

    #[test]
    fn a_long_log_gives_its_last_lines() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        assert_eq!(log_tail(&path), "");
        let lines: String = (0..50_000).map(|number| format!("line {number}\n")).collect();
        std::fs::write(&path, [lines.as_bytes(), &[0xff; 5000]].concat()).unwrap();
        let tail = log_tail(&path);
        assert!(tail.starts_with("line 49981\n"));
        assert_eq!(tail.lines().last().unwrap().chars().count(), LINE_LETTERS);
    }
}
