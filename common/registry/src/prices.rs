//! What hosted models charge, from the built-in table and the user's.

use crate::fields::Fields;
use crate::problem::{Fault, Findings, Invalid, Text, optional};
use crate::values::whole;
use crate::yaml::parse_yaml;
use llmfleet_common::{LongPrompt, Price, Variant};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

static BUILT_IN: LazyLock<Prices> = LazyLock::new(|| {
    Prices::parse(include_str!("../../../models/prices.yaml"), Path::new("prices.yaml"))
        .expect("the built-in table of prices is valid")
});

#[derive(Deserialize)]
pub(crate) struct PriceEntry {
    input: Option<Text>,
    output: Option<Text>,
    cached_input: Option<Text>,
    cache_write: Option<Text>,
    long_prompt: Option<Fields<LongPromptEntry>>,
}

#[derive(Deserialize)]
struct LongPromptEntry {
    above: Option<Text>,
    input: Option<Text>,
    output: Option<Text>,
}

pub(crate) fn read_price(entry: &Fields<PriceEntry>) -> Result<Price, Fault> {
    entry.refuse_unknown(&[]).next().map_or(Ok(()), Err)?;
    let dollars = |text: &str| {
        let number = text.trim_start_matches('$').parse::<f64>().ok();
        (number.filter(|number| number.is_finite() && *number >= 0.0))
            .ok_or_else(|| format!("`{text}` is not US dollars for a million tokens, such as 0.15"))
    };
    let missing = || Fault::new(entry.start(), "a price needs `input` and `output`");
    let long_prompt = |long: &Fields<LongPromptEntry>| {
        long.refuse_unknown(&[]).next().map_or(Ok(()), Err)?;
        let missing = || Fault::new(long.start(), "`long_prompt` needs `above`, `input` and `output`");
        Ok(LongPrompt {
            above: optional(&long.above, |text| whole("above", text, 1..=u32::MAX))?
                .ok_or_else(missing)?
                .into(),
            input: optional(&long.input, dollars)?.ok_or_else(missing)?,
            output: optional(&long.output, dollars)?.ok_or_else(missing)?,
        })
    };
    Ok(Price {
        input: optional(&entry.input, dollars)?.ok_or_else(missing)?,
        output: optional(&entry.output, dollars)?.ok_or_else(missing)?,
        cached_input: optional(&entry.cached_input, dollars)?,
        cache_write: optional(&entry.cache_write, dollars)?,
        long_prompt: entry.long_prompt.as_ref().map(long_prompt).transpose()?,
    })
}

/// By a variant's key, `HOST/MODEL` or `MODEL`, in lower case.
#[derive(Debug, Default)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    pub fn parse(text: &str, file: &Path) -> Result<Self, Invalid> {
        let written: BTreeMap<String, Fields<PriceEntry>> = parse_yaml(text, file)?;
        let mut findings = Findings::default();
        let read =
            |(name, entry): (&String, _)| Some((name.to_lowercase(), findings.keep(read_price(entry))?));
        let prices = written.iter().filter_map(read).collect();
        findings.finish(file)?;
        Ok(Self(prices))
    }

    /// An endpoint's own price, else this table's, else the built-in one.
    pub fn of(&self, variant: &Variant) -> Option<Price> {
        let endpoint = variant.endpoint()?;
        let is_date = |text: &str| text.len() == 8 && text.bytes().all(|digit| digit.is_ascii_digit());
        let (host, model) = (endpoint.host(), endpoint.model.as_str());
        let undated =
            model.rsplit_once('-').filter(|(_, last)| is_date(last)).map_or(model, |(name, _)| name);
        let names = [&variant.key, &format!("{host}/{model}"), &format!("{host}/{undated}"), model, undated];
        let find = |table: &Self| names.iter().find_map(|name| table.0.get(&name.to_lowercase())).copied();
        variant.price.or_else(|| find(self)).or_else(|| find(&BUILT_IN))
    }
}
