//! The file of `NAME=value` lines from which a service takes its keys. No error shows any of its text.

use llmfleet_common::{FileContext, FileError, Home};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{} holds keys but is open to other users; run `chmod 600` on it", .0.display())]
    Exposed(PathBuf),
    #[error("{} is not UTF-8 text of at most 1 MB; save it as plain `NAME=value` lines", .0.display())]
    NotText(PathBuf),
    #[error("{}:{line}: {problem}", file.display())]
    Line { file: PathBuf, line: usize, problem: &'static str },
}

/// The file that `service install` gives to a home's services.
pub fn of(home: &Home) -> PathBuf {
    home.root().join("env")
}

/// In the file's order, each name once with its last value. Nothing is expanded or run.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<(String, String)>, Error> {
    let path = path.as_ref();
    let file = File::open(path).on_file("read", path)?;
    let mut bytes = Vec::new();
    (&file).take(MAX_BYTES + 1).read_to_end(&mut bytes).on_file("read", path)?;
    if file.metadata().on_file("read", path)?.permissions().mode() & 0o066 != 0 {
        return Err(Error::Exposed(path.into()));
    }
    let is_text = |text: &String| text.len() as u64 <= MAX_BYTES && !text.contains('\0');
    let text = String::from_utf8(bytes).ok().filter(is_text).ok_or_else(|| Error::NotText(path.into()))?;
    parse(&text).map_err(|(line, problem)| Error::Line { file: path.into(), line, problem })
}

fn parse(text: &str) -> Result<Vec<(String, String)>, (usize, &'static str)> {
    let mut variables: Vec<(String, String)> = Vec::new();
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1..).zip(lines.map(str::trim)) {
        if !line.is_empty() && !line.starts_with('#') {
            let (name, value) = assignment(line).map_err(|problem| (number, problem))?;
            variables.push((name.into(), value));
        }
    }
    let mut seen = std::collections::HashSet::new();
    variables.reverse();
    variables.retain(|(name, _)| seen.insert(name.clone()));
    variables.reverse();
    Ok(variables)
}

fn assignment(line: &str) -> Result<(&str, String), &'static str> {
    let line = line.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t'])).unwrap_or(line);
    let (name, value) = line.split_once('=').ok_or("the line has no `=`; write NAME=value")?;
    let name = name.trim();
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if !is_name {
        return Err("the text before `=` is no variable's name; use letters, digits and `_`");
    }
    let value = match value.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => quoted(&value.trim_start()[1..], quote)?,
        Some('“' | '‘') => return Err("the value is in curly quotes; use straight ones, or none"),
        _ => bare(value)?,
    };
    Ok((name, value))
}

fn bare(text: &str) -> Result<String, &'static str> {
    let comment = text.match_indices('#').find(|&(at, _)| text[..at].ends_with([' ', '\t']));
    let value = text[..comment.map_or(text.len(), |(at, _)| at)].trim();
    value.match_indices('$').try_for_each(|(at, _)| refuse_expansion(&value[at + 1..]))?;
    Ok(value.into())
}

/// `text` begins after the opening quote.
fn quoted(text: &str, quote: char) -> Result<String, &'static str> {
    let (mut value, mut letters) = (String::new(), text.chars());
    loop {
        match letters.next().ok_or("the quote is not closed on its line; close it")? {
            letter if letter == quote => break,
            '\\' if quote == '"' && letters.as_str().starts_with(['"', '\\', '$', '`']) => {
                value.extend(letters.next());
            }
            letter => {
                if letter == '$' && quote == '"' {
                    refuse_expansion(letters.as_str())?;
                }
                value.push(letter);
            }
        }
    }
    let rest = letters.as_str().trim_start();
    let ends = rest.is_empty() || rest.starts_with('#');
    if ends {
        Ok(value)
    } else {
        Err("text follows the closing quote; put the whole value in one pair of quotes")
    }
}

/// A shell would replace it, so taking it as written would send a wrong key.
fn refuse_expansion(after_dollar: &str) -> Result<(), &'static str> {
    if after_dollar.starts_with(|next: char| next.is_ascii_alphabetic() || "_{(".contains(next)) {
        return Err("`$` is not expanded here; write the value itself, in single quotes if it holds a `$`");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn lines_read_as_people_write_them() {
        let text = "\u{feff}# keys\r\nA=old\r\n\r\nexport B = 'x # $y' # mine\r\n  C=\"a\\\"b\\n\"\r\n\
                    D=a#b== # padded\r\nE= # none\r\nexported=1\rA=new";
        let variables = parse(text).unwrap();
        let lines: Vec<_> = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(lines, ["B=x # $y", "C=a\"b\\n", "D=a#b==", "E=", "exported=1", "A=new"]);
    }

    #[test]
    fn errors_name_the_line_and_show_none_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("env");
        let error = |line: &str, mode| {
            std::fs::write(&file, format!("A=1\n{line}\n")).unwrap();
            std::fs::set_permissions(&file, PermissionsExt::from_mode(mode)).unwrap();
            read(&file).unwrap_err().to_string()
        };
        for line in
            ["s3cret", "sk-s3cret==", "=s3cret", "K='s3cret", "K='a's3cret", "K=$(s3cret)", "K=\"$s3cret\""]
        {
            let message = error(line, 0o600);
            assert!(message.contains("env:2: ") && !message.contains("s3cret"), "{message}");
        }
        assert!(error("K=1", 0o640).contains("chmod 600"));
        assert!(error("K=\0", 0o600).contains("UTF-8"));
        assert!(error(&"#".repeat(1 << 20), 0o600).contains("1 MB"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_value_survives_double_quotes(value in "([\"'\\\\$# =]|\\PC){0,16}") {
            let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
            let _ = parse(&format!("K={value}\n{value}"));
            prop_assert_eq!(parse(&format!("K=\"{escaped}\" # note")), Ok(vec![("K".into(), value)]));
        }
    }
}
