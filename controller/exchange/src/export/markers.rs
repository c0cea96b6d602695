//! Replacing the lines between markers in a user's own file. Every other byte stays as it is.

use super::Error;
use llmfleet_common::FileContext;
use std::path::Path;

const OWNERS: [&str; 2] = ["llmfleet", "ai_eval"];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// `section` gives the text for a name, or `None` to leave that section. Returns the names that were filled,
/// or `None` where the file has no markers.
pub fn fill_markers(
    path: &Path,
    section: impl Fn(&str) -> Option<String>,
) -> Result<Option<Vec<String>>, Error> {
    let old = std::fs::read(path).on_file("read", path)?;
    let spliced =
        splice(&old, section).map_err(|(line, cause)| Error::Markers { path: path.into(), line, cause })?;
    let Some(Spliced { bytes, filled }) = spliced else { return Ok(None) };
    if bytes != old {
        llmfleet_files::save(path, &bytes)?;
    }
    Ok(Some(filled))
}

#[derive(Debug, PartialEq)]
struct Spliced {
    bytes: Vec<u8>,
    filled: Vec<String>,
}

#[derive(PartialEq)]
struct Marker {
    owner: String,
    name: String,
}

/// Whether the line begins a section or ends one, and which.
fn marker(line: &str) -> Option<(bool, Marker)> {
    let inside = line.strip_prefix("<!--")?.strip_suffix("-->")?.trim().to_lowercase();
    let (owner, rest) = inside.split_once(':').filter(|(owner, _)| OWNERS.contains(owner))?;
    let (word, name) = rest.trim().split_once(char::is_whitespace).unwrap_or((rest.trim(), ""));
    let begins = ["end", "begin"].iter().position(|known| *known == word)? == 1;
    Some((begins, Marker { owner: owner.into(), name: name.trim().into() }))
}

/// The sign and the length of a code fence, and whether the line has nothing else.
fn fence(line: &str) -> Option<(char, usize, bool)> {
    let sign = line.chars().next().filter(|sign| matches!(sign, '`' | '~'))?;
    let rest = line.trim_start_matches(sign);
    (line.len() - rest.len() >= 3 && !rest.contains('`')).then_some((
        sign,
        line.len() - rest.len(),
        rest.is_empty(),
    ))
}

fn splice(old: &[u8], section: impl Fn(&str) -> Option<String>) -> Result<Option<Spliced>, (usize, String)> {
    let (mut bytes, mut filled, mut has_markers) = (Vec::new(), Vec::new(), false);
    // A section that is open: its marker, that one's line, and where its text starts in `bytes`.
    let mut open: Option<(Marker, usize, usize)> = None;
    let mut in_code = None;
    for (number, line) in (1..).zip(old.split_inclusive(|&byte| byte == b'\n')) {
        let text = String::from_utf8_lossy(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line));
        let text = text.trim();
        // A marker in a code block is an example of one.
        if open.is_none() {
            in_code = match (in_code, fence(text)) {
                (None, Some((sign, length, _))) => Some((sign, length)),
                (Some((own, least)), Some((sign, length, true))) if sign == own && length >= least => None,
                (unchanged, _) => unchanged,
            };
        }
        match (marker(text).filter(|_| in_code.is_none()), &open) {
            (None, _) => {}
            (Some((true, marker)), None) => open = Some((marker, number, bytes.len() + line.len())),
            (Some((false, _)), None) => return Err((number, "this END marker has no BEGIN".into())),
            (Some((false, marker)), &Some((ref begun, _, start))) if marker == *begun => {
                if let Some(new) = section(&marker.name) {
                    bytes.truncate(start);
                    let ending = if bytes.ends_with(b"\r\n") { "\r\n" } else { "\n" };
                    bytes.extend(format!("\n{new}\n").replace('\n', ending).bytes());
                    filled.push(marker.name);
                }
                (open, has_markers) = (None, true);
            }
            (Some(_), Some((_, begun, _))) => {
                return Err((number, format!("this is not the END of the marker on line {begun}")));
            }
        }
        bytes.extend(line);
    }
    match open {
        Some((_, begun, _)) => Err((begun, "this BEGIN marker has no END".into())),
        None => Ok(has_markers.then_some(Spliced { bytes, filled })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    fn new(name: &str) -> Option<String> {
        (name != "kept").then(|| "one\ntwo\n".into())
    }

    #[test]
    fn line_endings_follow_the_marker_and_examples_are_left() {
        let example = "````md\n```\n<!-- llmfleet:BEGIN -->\n````\n<!-- AI_EVAL:BEGIN kept -->\nold\n<!-- AI_EVAL:END kept -->";
        let old = format!("\u{feff}<!--llmfleet:begin a-->\r\nold\r\n <!-- LLMFLEET:END a --> \r\n{example}");
        let bytes = old.replacen("old\r\n", "\r\none\r\ntwo\r\n\r\n", 1).into_bytes();
        assert_eq!(splice(old.as_bytes(), new), Ok(Some(Spliced { bytes, filled: vec!["a".into()] })));
        assert_eq!(splice(b"Write `<!-- llmfleet:BEGIN -->` there.\n", new), Ok(None));
    }

    #[test]
    fn unbalanced_markers_are_refused_with_their_line() {
        for markers in [
            "x\n<!-- llmfleet:BEGIN -->\n",
            "x\n<!-- llmfleet:END -->\n",
            "<!-- llmfleet:BEGIN a -->\n<!-- llmfleet:END b -->\n",
            "<!-- llmfleet:BEGIN -->\n<!-- AI_EVAL:END -->\n",
            "<!-- llmfleet:BEGIN -->\n<!-- llmfleet:BEGIN -->\n<!-- llmfleet:END -->\n",
        ] {
            assert_eq!(splice(markers.as_bytes(), new).unwrap_err().0, 2, "{markers}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_bytes_around_a_section_stay(parts in vec(vec(any::<u8>(), 0..40), 3)) {
            let file = |middle: &[u8]| {
                [&parts[0][..], b"\n<!-- llmfleet:BEGIN -->\n", middle, b"\n<!-- llmfleet:END -->\n", &parts[2]].concat()
            };
            let once = splice(&file(&parts[1]), new).unwrap().unwrap().bytes;
            prop_assert_eq!(&once, &file(b"\none\ntwo\n"));
            prop_assert_eq!(splice(&once, new).unwrap().unwrap().bytes, once);
        }
    }
}
