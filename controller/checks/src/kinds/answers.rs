//! Checks against one known answer.

use super::{Parsed, Rule, share};
use crate::Mark;
use crate::extract::{choice, number, structure};
use crate::params::Params;
use crate::text::{fold, has_phrase, plain, quote, quote_all, words};
use llmfleet_common::Item;
use regex::RegexBuilder;
use unicode_normalization::UnicodeNormalization;

const DEFAULT_CHOICES: &str = "ABCDEFGHIJ";

pub(super) fn choice(params: &Params, _: &Item) -> Parsed {
    let choices = params.texts("choices")?.map_or(DEFAULT_CHOICES.into(), |texts| texts.concat());
    let choices = choices.replace([' ', ','], "").to_uppercase();
    let repeats_one = choices.char_indices().any(|(at, letter)| choices[..at].contains(letter));
    if repeats_one || !choices.bytes().all(|byte| byte.is_ascii_uppercase()) {
        return Err(params.fault("choices", "must be the valid letters, such as ABCD"));
    }
    let given = params.need("answer", Params::text)?;
    let not_a_choice =
        || params.fault("answer", format_args!("is {}, which is not one of {choices}", quote(&given)));
    let answer = choice::find(&given, &choices).ok_or_else(not_a_choice)?;
    let find = if params.is_on("last_letter")? { choice::find_or_last_letter } else { choice::find };
    Rule::on_text(move |text| match find(text, &choices) {
        Some(letter) => Mark::right_if(letter == answer, || format!("it answered {letter}, not {answer}")),
        None => Mark::unparsable(format!("it commits to none of {choices}")),
    })
}

pub(super) fn number(params: &Params, _: &Item) -> Parsed {
    let answer =
        number::find(&params.need("answer", Params::text)?).filter(|answer| answer.value.is_finite());
    let answer = answer.ok_or_else(|| params.fault("answer", "holds no number"))?;
    let relative = params.amount("relative_tolerance")?.unwrap_or(0.0) * answer.value.abs();
    let tolerance = params.amount("tolerance")?.unwrap_or(0.0).max(relative);
    Rule::on_text(move |text| match number::find(text) {
        Some(found) => Mark::right_if(found.is_within(tolerance, &answer), || {
            format!("it answered {found}, not {answer}")
        }),
        None => Mark::unparsable("it holds no number"),
    })
}

pub(super) fn exact(params: &Params, _: &Item) -> Parsed {
    let answers = params.need("answer", Params::literals)?;
    let (ignores_case, ignores_punctuation) =
        (params.is_on("ignore_case")?, params.is_on("ignore_punctuation")?);
    let normal = move |text: &str| {
        let mut text: String = text.trim().nfc().collect();
        if ignores_punctuation {
            // A sign or a point changes a number.
            let is_kept = |&(at, letter): &(usize, char)| {
                letter.is_alphanumeric()
                    || letter.is_whitespace()
                    || matches!(letter, '-' | '.')
                        && text[at + 1..].starts_with(|next: char| next.is_ascii_digit())
            };
            text = plain(&text.char_indices().filter(is_kept).map(|(_, letter)| letter).collect::<String>());
        }
        if ignores_case { text.to_lowercase() } else { text }
    };
    Rule::on_text(move |text| {
        let reply = normal(text);
        let is_right = answers.iter().any(|answer| normal(answer) == reply);
        Mark::right_if(is_right, || format!("it answered {}, not {}", quote(text), quote(&answers[0])))
    })
}

pub(super) fn contains(params: &Params, _: &Item) -> Parsed {
    let answers = params.need("answer", Params::literals)?;
    let normal = if params.flag("ignore_case")?.unwrap_or(true) { fold } else { plain };
    let wants_whole_words = params.flag("whole_words")?.unwrap_or(true);
    Rule::on_text(move |reply| {
        let text = normal(reply);
        let is_there = |answer: &&String| match normal(answer) {
            only_emphasis if only_emphasis.is_empty() => reply.contains(answer.as_str()),
            phrase if wants_whole_words => has_phrase(&text, &phrase),
            phrase => text.contains(&phrase),
        };
        let (found, missing): (Vec<_>, Vec<_>) = answers.iter().partition(is_there);
        Mark::share(share(found.len(), answers.len()), || format!("it lacks {}", quote_all(missing)))
    })
}

pub(super) fn regex(params: &Params, _: &Item) -> Parsed {
    let name = match (params.raw("pattern"), params.raw("answer")) {
        (Some(_), Some(_)) => return Err(params.lacks("`pattern` or `answer`, not both")),
        (None, Some(_)) => "answer",
        _ => "pattern",
    };
    let (ignores_case, forbids) = (params.is_on("ignore_case")?, params.is_on("forbid")?);
    let compile = |pattern: &String| {
        RegexBuilder::new(pattern).case_insensitive(ignores_case).build().map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
            params.fault(name, format_args!("has a bad regex, {}: {cause}", quote(pattern)))
        })
    };
    let regexes = params.need(name, Params::literals)?.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
    Rule::on_text(move |text| {
        let (met, unmet): (Vec<_>, Vec<_>) =
            regexes.iter().partition(|regex| regex.is_match(text.trim()) != forbids);
        let verb = if forbids { "matches" } else { "does not match" };
        let patterns = unmet.iter().map(|regex| regex.as_str());
        Mark::share(share(met.len(), regexes.len()), || format!("it {verb} {}", quote_all(patterns)))
    })
}

pub(super) fn consistency(params: &Params, _: &Item) -> Parsed {
    type Reading = fn(&str) -> Option<String>;
    let readings: [(&str, Reading); 4] = [
        ("text", |text| Some(words(text)).filter(|words| !words.is_empty())),
        ("choice", |text| choice::find(text, DEFAULT_CHOICES).map(String::from)),
        ("number", |text| number::find(text).map(|number| number.value.to_string())),
        ("json", |text| {
            let mut value = structure::json(text)?.value;
            value.sort_all_objects();
            Some(value.to_string())
        }),
    ];
    let read = params.one_of("by", &readings)?.unwrap_or(readings[0].1);
    Ok(Rule::Text(Box::new(move |seen| {
        let others = seen.repeats.len().saturating_sub(1);
        if others == 0 {
            return Mark::failed("`consistency` needs two repeats or more");
        }
        let Some(own) = read(&seen.text) else { return Mark::unparsable("it holds no answer to compare") };
        let alike =
            seen.repeats.iter().filter(|text| read(text).as_ref() == Some(&own)).count().saturating_sub(1);
        Mark::share(share(alike, others), || format!("{alike} of the other {others} repeats agree with it"))
    })))
}
