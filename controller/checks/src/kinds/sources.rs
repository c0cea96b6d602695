//! Checks of a reply against the texts that it was given.

use super::{Parsed, Rule, share};
use crate::Mark;
use crate::params::{Params, texts};
use crate::text::{fold, has_phrase, quote_all, words};
use llmfleet_common::{Item, Role};

/// Each is looked for in the whole source.
const MOST_REFERENCES: usize = 1000;
const MOST_LABEL_BYTES: usize = 200;
const NUMBERED: [&str; 6] = ["context ", "doc ", "document ", "passage ", "source ", ""];

fn prompt(item: &Item) -> String {
    let given = item.messages.iter().filter(|message| message.role != Role::Assistant);
    given
        .map(|message| &message.content)
        .chain(&item.follow_ups)
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn citations(params: &Params, item: &Item) -> Parsed {
    let labels = |name| {
        Ok::<_, String>(
            params.texts(name)?.map(|all| all.iter().map(|label| words(label)).collect::<Vec<_>>()),
        )
    };
    let (sources, required) = (labels("sources")?, labels("required")?.unwrap_or_default());
    let (contexts, prompt) = (item.contexts.clone(), prompt(item));
    Rule::on_text(move |text| {
        let cited = labels_in(text);
        if cited.is_empty() {
            return Mark::unparsable("it cites nothing in square brackets");
        }
        let contexts: Vec<String> = contexts.iter().map(|context| words(context)).collect();
        let (prompt_words, in_prompt) = (words(&prompt), labels_in(&prompt));
        let is_valid = |label: &&&str| {
            let (parts, label) = (label.split(',').map(words), words(label));
            match (&sources, number_of(&label)) {
                (Some(sources), _) => sources.iter().any(|source| is_same_label(source, &label)),
                (None, Some(number)) if !contexts.is_empty() => (1..=contexts.len()).contains(&number),
                (None, Some(_)) if !label.contains(' ') => {
                    in_prompt.iter().any(|own| is_same_label(&words(own), &label))
                }
                (None, _) => {
                    let is_in = |context: &String| parts.clone().all(|part| has_phrase(context, &part));
                    has_phrase(&prompt_words, &label) || contexts.iter().any(is_in)
                }
            }
        };
        let (valid, invalid): (Vec<&str>, Vec<_>) = cited.iter().partition(is_valid);
        let is_cited = |wanted: &&String| cited.iter().any(|label| is_same_label(wanted, &words(label)));
        let (met, unmet): (Vec<_>, Vec<_>) = required.iter().partition(is_cited);
        Mark::share(share(valid.len(), cited.len()) * share(met.len(), required.len()), || {
            match invalid.is_empty() {
                true => format!("it does not cite {}", quote_all(unmet)),
                false => format!("it cites {}, which the sources lack", quote_all(invalid)),
            }
        })
    })
}

fn number_of(label: &str) -> Option<usize> {
    NUMBERED.iter().find_map(|word| label.strip_prefix(word)?.parse().ok())
}

fn is_same_label(one: &str, other: &str) -> bool {
    one == other || number_of(one).is_some_and(|number| number_of(other) == Some(number))
}

/// `[1, 2]` and `[a; b]` are two each, and a Markdown link is none.
fn labels_in(text: &str) -> Vec<&str> {
    let spans = text.split('[').skip(1).filter_map(|piece| piece.split_once(']'));
    let spans = spans.filter(|(span, after)| {
        span.len() <= MOST_LABEL_BYTES && !span.contains('\n') && !after.starts_with('(')
    });
    let labels = spans.flat_map(|(span, _)| {
        let is_numbers = span.split([',', ';']).all(|part| number_of(&words(part)).is_some());
        span.split(move |letter| letter == ';' || is_numbers && letter == ',')
    });
    labels
        .map(str::trim)
        .filter(|label| label.contains(char::is_alphanumeric))
        .take(MOST_REFERENCES)
        .collect()
}

pub(super) fn quotes(params: &Params, item: &Item) -> Parsed {
    let own = || if item.contexts.is_empty() { vec![prompt(item)] } else { item.contexts.clone() };
    let (sources, least) =
        (params.literals("source")?.unwrap_or_else(own), params.count("min_length")?.unwrap_or(10));
    Rule::on_text(move |text| {
        let mut quotes = quotations(text);
        quotes.retain(|quote| quote.chars().count() >= least && quote.contains(char::is_alphanumeric));
        quotes.truncate(MOST_REFERENCES);
        if quotes.is_empty() {
            return Mark::unparsable("it quotes nothing");
        }
        let normal = |text: &str| fold(text).replace('"', "'");
        let sources: Vec<String> = sources.iter().map(|source| normal(source)).collect();
        let is_verbatim = |quote: &&&str| {
            let quote = normal(quote);
            let pieces =
                quote.split("...").map(|piece| piece.trim_matches(|letter| " .,;:[]'".contains(letter)));
            sources.iter().any(|source| {
                pieces
                    .clone()
                    .try_fold(source.as_str(), |rest, piece| Some(rest.split_once(piece)?.1))
                    .is_some()
            })
        };
        let (found, invented): (Vec<&str>, Vec<_>) = quotes.iter().partition(is_verbatim);
        Mark::share(share(found.len(), quotes.len()), || format!("the source lacks {}", quote_all(invented)))
    })
}

/// What stands in double quotes within a paragraph, and block quotes that have none.
fn quotations(text: &str) -> Vec<&str> {
    const MARKS: [char; 5] = ['"', '“', '”', '«', '»'];
    let inline = text.split("\n\n").flat_map(|paragraph| {
        let pieces: Vec<&str> = paragraph.split(MARKS).collect();
        (1..pieces.len() - 1).step_by(2).map(move |index| pieces[index])
    });
    let blocks = text
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix('>'))
        .filter(|line| !line.contains(MARKS));
    inline.chain(blocks).map(str::trim).collect()
}

/// llm-bench's formula, with its plain substrings, so that the scores compare.
pub(super) fn source_qa(params: &Params, _: &Item) -> Parsed {
    let groups = params.need("required_any", Params::list)?.iter().map(texts).collect::<Option<Vec<_>>>();
    let groups = groups.ok_or_else(|| params.fault("required_any", "must be a list of lists of texts"))?;
    let forbidden = params.texts("forbidden")?.unwrap_or_default();
    let paths = params.texts("evidence_paths")?.unwrap_or_default();
    Rule::on_text(move |text| {
        let text = text.to_lowercase();
        let has = |term: &&String| text.contains(&term.to_lowercase());
        let missed: Vec<_> = groups.iter().filter(|group| !group.iter().any(|term| has(&term))).collect();
        let (cited, uncited): (Vec<_>, Vec<_>) = paths.iter().partition(has);
        let said: Vec<_> = forbidden.iter().filter(has).collect();
        let (required, evidence) =
            (share(groups.len() - missed.len(), groups.len()), share(cited.len(), paths.len()));
        let score =
            0.7 * required + 0.2 * evidence + if said.is_empty() { 0.1 } else { -0.25 * said.len() as f64 };
        let detail = || match said.is_empty() {
            true => format!(
                "it lacks {}",
                quote_all(missed.iter().filter_map(|group| group.first()).chain(uncited))
            ),
            false => format!("it says {}", quote_all(&said)),
        };
        Mark::share((score.max(0.0) * 1e4).round() / 1e4, detail).with([
            ("required_recall", required),
            ("evidence_recall", evidence),
            ("forbidden_violation_rate", f64::from(!said.is_empty())),
        ])
    })
}
