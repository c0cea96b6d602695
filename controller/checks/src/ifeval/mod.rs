//! IFEval (Zhou et al. 2023): instructions that a program can verify, strictly and loosely.

mod instructions;
mod language;

use crate::Mark;
use crate::kinds::{Parsed, Rule};
use crate::params::Params;
use llmfleet_common::Item;
use serde_json::{Map, Value};
use std::cell::LazyCell;

pub(crate) fn parse(params: &Params, _: &Item) -> Parsed {
    let ids = params.need("instructions", Params::texts)?;
    let kwargs = params.list("kwargs")?.unwrap_or_else(|| vec![Map::new().into(); ids.len()]);
    let kwargs: Option<Vec<_>> = kwargs.iter().map(Value::as_object).collect();
    let kwargs = kwargs.filter(|kwargs| kwargs.len() == ids.len());
    let kwargs = kwargs.ok_or_else(|| params.fault("kwargs", "must hold one object for each instruction"))?;
    let tests = ids.iter().zip(kwargs).map(|(id, kwargs)| instructions::parse(id, kwargs));
    let tests = tests.collect::<Result<Vec<_>, _>>()?;
    Rule::on_text(move |text| {
        let variants = LazyCell::new(|| loose_variants(text));
        let (mut broken, mut loose) = (Vec::new(), 0_u32);
        for (id, test) in ids.iter().zip(&tests) {
            let is_followed = |text: &str| !text.trim().is_empty() && test(text);
            let is_strict = is_followed(text);
            broken.extend((!is_strict).then_some(id.as_str()));
            loose += u32::from(is_strict || variants.iter().any(|variant| is_followed(variant)));
        }
        let (all, strict) = (ids.len() as f64, (ids.len() - broken.len()) as f64);
        Mark::right_if(broken.is_empty(), || format!("it breaks {}", broken.join(", "))).with([
            ("prompt_level_strict", f64::from(strict == all)),
            ("prompt_level_loose", f64::from(f64::from(loose) == all)),
            ("inst_level_strict", strict / all),
            ("inst_level_loose", f64::from(loose) / all),
            ("instructions", all),
        ])
    })
}

/// Without the first line, the last or both, and each of those and the whole without `*`.
fn loose_variants(text: &str) -> Vec<String> {
    fn without_last(text: &str) -> &str {
        text.rsplit_once('\n').map_or("", |(rest, _)| rest)
    }
    let without_first = text.split_once('\n').map_or("", |(_, rest)| rest);
    let cut = [without_first, without_last(text), without_last(without_first)].map(str::trim);
    let starless =
        cut.iter().chain([&text]).filter(|text| text.contains('*')).map(|text| text.replace('*', ""));
    starless.chain(cut.map(String::from)).collect()
}
