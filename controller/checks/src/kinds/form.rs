//! Checks of a reply's length and layout.

use super::{Parsed, Rule};
use crate::Mark;
use crate::extract::fences;
use crate::params::Params;
use crate::text::{indent, quote, sentences};
use llmfleet_common::Item;

const CODE_OPENINGS: [&str; 7] = ["def ", "async def ", "class ", "function ", "fn ", "func ", "#include"];
const SAME_LANGUAGES: [&[&str]; 6] = [
    &["python", "py", "python3"],
    &["javascript", "js"],
    &["typescript", "ts"],
    &["bash", "sh", "shell"],
    &["rust", "rs"],
    &["c++", "cpp"],
];

#[derive(Clone, Copy)]
struct Range {
    least: Option<usize>,
    most: Option<usize>,
}

impl Range {
    fn read(params: &Params) -> Result<Self, String> {
        let (least, most) = (params.count("min")?, params.count("max")?);
        if least.zip(most).is_some_and(|(least, most)| least > most) {
            return Err(params.fault("min", "is above its `max`"));
        }
        Ok(Self { least, most })
    }

    fn exactly(count: Option<usize>) -> Self {
        Self { least: count, most: count }
    }

    fn fault(self, count: usize, unit: &str) -> Option<String> {
        let wanted = match (self.least, self.most) {
            (Some(least), Some(most)) if least == most && count != least => format!("not {least}"),
            (Some(least), _) if count < least => format!("fewer than {least}"),
            (_, Some(most)) if count > most => format!("more than {most}"),
            _ => return None,
        };
        Some(format!("it has {count} {unit}, {wanted}"))
    }
}

/// A bullet or a dash is no word.
fn count_words(text: &str) -> usize {
    text.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count()
}

pub(super) fn length(params: &Params, _: &Item) -> Parsed {
    type Counter = fn(&str) -> usize;
    let counters: [(&'static str, Counter); 5] = [
        ("words", count_words),
        ("characters", |text| text.chars().count()),
        ("lines", |text| text.lines().filter(|line| !line.trim().is_empty()).count()),
        ("sentences", |text| {
            sentences(text).iter().filter(|one| one.contains(char::is_alphabetic)).count().max(1)
        }),
        ("paragraphs", |text| {
            let blanks: Vec<bool> = text.lines().map(|line| line.trim().is_empty()).collect();
            1 + blanks.windows(2).filter(|pair| pair[0] && !pair[1]).count()
        }),
    ];
    let (unit, count) =
        params.one_of("unit", &counters.map(|counter| (counter.0, counter)))?.unwrap_or(counters[0]);
    let range = Range::read(params)?;
    range.least.or(range.most).ok_or_else(|| params.lacks("`min` or `max`"))?;
    Rule::on_text(move |text| Mark::right_unless(range.fault(count(text.trim()), unit)))
}

pub(super) fn list(params: &Params, _: &Item) -> Parsed {
    let range = params.count("count")?.map_or(Range::read(params)?, |count| Range::exactly(Some(count)));
    let (most_words, wants_bare) = (params.count("max_words")?, params.is_on("bare")?);
    Rule::on_text(move |text| {
        let Some(outermost) = text.lines().filter(|line| list_item(line).is_some()).map(indent).min() else {
            return Mark::right_unless(Some("it has no list".into()));
        };
        let (mut lengths, mut other) = (Vec::new(), None);
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            // A list's numbers may be aligned on the right.
            match (list_item(line).filter(|_| indent(line) <= outermost + 1), lengths.last_mut()) {
                (Some(item), _) => lengths.push(count_words(item)),
                (None, Some(length)) if indent(line) > outermost => *length += count_words(line),
                (None, _) => other = other.or(Some(line)),
            }
        }
        let longest = lengths.iter().copied().max().unwrap_or_default();
        let fault = range.fault(lengths.len(), "list items");
        let fault =
            fault.or_else(|| Range { least: None, most: most_words }.fault(longest, "words in one item"));
        Mark::right_unless(fault.or_else(|| beside(other.filter(|_| wants_bare), "list")))
    })
}

fn beside(line: Option<&str>, what: &str) -> Option<String> {
    line.map(|line| format!("it has {} beside its {what}", quote(line)))
}

/// What follows the line's bullet or number.
fn list_item(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let numbered = line.trim_start_matches(['#', ' ']).trim_start_matches("**");
    let after_number = numbered.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let after_number = after_number.strip_prefix(['.', ')']).filter(|_| after_number.len() < numbered.len());
    let item =
        line.strip_prefix(['-', '*', '+', '•']).filter(|item| item.starts_with(' ')).or(after_number)?;
    let item = item.trim_start_matches("**").strip_prefix([' ', '\t'])?;
    item.contains(|letter: char| !" *-".contains(letter)).then_some(item)
}

pub(super) fn table(params: &Params, _: &Item) -> Parsed {
    let (columns, rows) = (Range::exactly(params.count("columns")?), Range::exactly(params.count("rows")?));
    let wants_bare = params.is_on("bare")?;
    Rule::on_text(move |text| {
        let lines: Vec<&str> = text.trim().lines().map(str::trim).collect();
        let is_rule = |line: &str| {
            line.contains('|') && line.contains('-') && line.chars().all(|letter| "|-: ".contains(letter))
        };
        let Some(header) = lines.windows(2).position(|pair| pair[0].contains('|') && is_rule(pair[1])) else {
            return Mark::right_unless(Some("it has no Markdown table".into()));
        };
        let body = lines[header + 2..].iter().take_while(|line| line.contains('|')).count();
        let (before, after) = (&lines[..header], &lines[header + 2 + body..]);
        let other = before
            .iter()
            .chain(after)
            .find(|line| wants_bare && !line.is_empty() && !line.starts_with("```"));
        let fault = lines[header..header + 2 + body]
            .iter()
            .find_map(|line| columns.fault(count_cells(line), "columns"));
        Mark::right_unless(
            fault.or_else(|| rows.fault(body, "rows")).or_else(|| beside(other.copied(), "table")),
        )
    })
}

fn count_cells(line: &str) -> usize {
    let line = line.replace("\\|", "");
    let line = line.strip_prefix('|').unwrap_or(&line);
    line.strip_suffix('|').unwrap_or(line).split('|').count()
}

pub(super) fn code(params: &Params, _: &Item) -> Parsed {
    let language = params.text("language")?.map(|language| language.trim().to_lowercase());
    Rule::on_text(move |text| {
        let is_same = |wanted: &str, tag: &str| {
            tag.is_empty()
                || wanted == tag
                || SAME_LANGUAGES.iter().any(|names| names.contains(&wanted) && names.contains(&tag))
        };
        let blocks = fences::blocks(text);
        let is_code = |line: &str| {
            CODE_OPENINGS.iter().any(|opening| line.starts_with(opening))
                && line.trim_end().ends_with([':', '{', '>'])
        };
        let has_code = match blocks.as_slice() {
            [] => text.lines().any(is_code),
            blocks => blocks
                .iter()
                .any(|block| language.as_ref().is_none_or(|wanted| is_same(wanted, &block.language))),
        };
        Mark::right_if(has_code, || {
            language.map_or("it has no code".into(), |language| format!("it has no {language} code"))
        })
    })
}
