//! The numbers, switches and lists of a plan.

use crate::lists::{Values, located};
use crate::problem::{Fault, Findings, Locate};
use std::{fmt::Display, ops::RangeInclusive};

pub const MAX_VALUES: usize = 256;

pub(crate) fn read_values<T: PartialEq, E: Display>(
    values: &Option<Values>,
    read: impl Fn(&str) -> Result<T, E>,
    findings: &mut Findings,
) -> Option<Vec<T>> {
    let values = values.as_ref()?;
    if !(1..=MAX_VALUES).contains(&values.value.items().len()) {
        let message = format!("the list needs 1 to {MAX_VALUES} values; leave the field out for the default");
        findings.errors.push(Fault::new(values.referenced, message));
        return None;
    }
    Some(once_each(located(values).filter_map(|(text, at)| findings.keep(read(text).at(at))).collect()))
}

pub(crate) fn once_each<T: PartialEq>(items: Vec<T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

pub(crate) fn whole(field: &str, text: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
    // YAML reads `[32,064]` as two numbers, and only the leading zero betrays it.
    let is_padded = text.len() > 1 && text.starts_with('0');
    match text.replace('_', "").parse() {
        Ok(number) if range.contains(&number) && !is_padded => Ok(number),
        parsed => {
            let (least, most) = range.into_inner();
            let fix = if parsed.is_err() || is_padded {
                "; write plain digits, and a list as [256, 1024]"
            } else {
                ""
            };
            Err(format!("{field} takes whole numbers from {least} to {most}, not `{text}`{fix}"))
        }
    }
}

pub fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "1" => Ok(true),
        "false" | "off" | "no" | "0" => Ok(false),
        _ => Err(format!("this takes `true` or `false`, not `{text}`")),
    }
}
