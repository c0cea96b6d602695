//! A check's parameters. A CSV file holds only text, so any value may be written as one.

use llmfleet_common::text::nearest;
use serde_json::{Map, Value};
use std::borrow::Cow;

pub(crate) struct Params<'a> {
    /// Whose they are, for errors.
    owner: &'a str,
    map: &'a Map<String, Value>,
}

pub(crate) type Read<T> = Result<Option<T>, String>;

impl<'a> Params<'a> {
    pub(crate) fn new(owner: &'a str, map: &'a Map<String, Value>) -> Self {
        Self { owner, map }
    }

    pub(crate) fn allow_only(&self, known: &[&str]) -> Result<(), String> {
        let Some((name, _)) =
            self.map.iter().find(|(name, value)| !value.is_null() && !known.contains(&name.as_str()))
        else {
            return Ok(());
        };
        let hint = match nearest(name, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "it takes none".into(),
        };
        Err(format!("`{}` has no parameter `{name}`; {hint}", self.owner))
    }

    pub(crate) fn fault(&self, name: &str, cause: impl std::fmt::Display) -> String {
        format!("the `{name}` of `{}` {cause}", self.owner)
    }

    pub(crate) fn lacks(&self, what: &str) -> String {
        format!("`{}` needs {what}", self.owner)
    }

    /// As in `params.need("answer", Params::text)`.
    pub(crate) fn need<T>(&self, name: &str, read: impl Fn(&Self, &str) -> Read<T>) -> Result<T, String> {
        read(self, name)?.ok_or_else(|| self.lacks(&format!("`{name}`")))
    }

    /// An empty cell is no value.
    pub(crate) fn raw(&self, name: &str) -> Option<&'a Value> {
        let is_blank =
            |value: &Value| value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        self.map.get(name).filter(|value| !is_blank(value))
    }

    /// A text that holds a JSON array or object is read as one.
    pub(crate) fn value(&self, name: &str) -> Option<Cow<'a, Value>> {
        let value = self.raw(name)?;
        let nested = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']));
        Some(nested.and_then(|text| serde_json::from_str(text).ok()).map_or(Cow::Borrowed(value), Cow::Owned))
    }

    fn read<T>(&self, name: &str, expected: &str, read: impl Fn(&Value) -> Option<T>) -> Read<T> {
        let read = |value| read(value).ok_or_else(|| self.fault(name, format_args!("must be {expected}")));
        self.raw(name).map(read).transpose()
    }

    pub(crate) fn text(&self, name: &str) -> Read<String> {
        self.read(name, "a text", scalar)
    }

    /// For what a reply is compared with, where a text is one entry even if it looks like a list.
    pub(crate) fn literals(&self, name: &str) -> Read<Vec<String>> {
        Ok(self.read(name, "a text or a list of texts, none empty", texts)?.filter(|texts| !texts.is_empty()))
    }

    /// `None` for an empty list.
    pub(crate) fn texts(&self, name: &str) -> Read<Vec<String>> {
        let nested =
            self.raw(name).and_then(|value| serde_json::from_str::<Vec<String>>(value.as_str()?).ok());
        match nested.and_then(|nested| texts(&nested.into())) {
            Some(nested) => Ok(Some(nested).filter(|nested| !nested.is_empty())),
            None => self.literals(name),
        }
    }

    pub(crate) fn flag(&self, name: &str) -> Read<bool> {
        self.read(name, "true or false", |value| match scalar(value)?.trim().to_lowercase().as_str() {
            "true" | "yes" | "1" => Some(true),
            "false" | "no" | "0" => Some(false),
            _ => None,
        })
    }

    pub(crate) fn is_on(&self, name: &str) -> Result<bool, String> {
        Ok(self.flag(name)?.unwrap_or(false))
    }

    pub(crate) fn amount(&self, name: &str) -> Read<f64> {
        self.read(name, "a number, 0 or more", amount)
    }

    pub(crate) fn count(&self, name: &str) -> Read<usize> {
        let whole = |value: &Value| amount(value).filter(|amount| amount.fract() == 0.0);
        self.read(name, "a whole number, 0 or more", |value| Some(whole(value)? as usize))
    }

    pub(crate) fn one_of<T: Copy>(&self, name: &str, options: &[(&str, T)]) -> Read<T> {
        let words: Vec<_> = options.iter().map(|(word, _)| format!("`{word}`")).collect();
        self.read(name, &format!("one of {}", words.join(", ")), |value| {
            let given = value.as_str()?.trim();
            options.iter().find(|(word, _)| word.eq_ignore_ascii_case(given)).map(|(_, option)| *option)
        })
    }

    pub(crate) fn list(&self, name: &str) -> Read<Vec<Value>> {
        let list = |value: Cow<Value>| match value.into_owned() {
            Value::Array(entries) => Ok(entries),
            _ => Err(self.fault(name, "must be a list")),
        };
        self.value(name).map(list).transpose()
    }

    pub(crate) fn object(&self, name: &str) -> Read<Map<String, Value>> {
        let object = |value: Cow<Value>| match value.into_owned() {
            Value::Object(fields) => Ok(fields),
            _ => Err(self.fault(name, "must be an object")),
        };
        self.value(name).map(object).transpose()
    }
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.replace("\r\n", "\n")),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(crate) fn texts(value: &Value) -> Option<Vec<String>> {
    let texts = match value {
        Value::Array(entries) => entries.iter().map(scalar).collect::<Option<_>>()?,
        _ => vec![scalar(value)?],
    };
    texts.iter().all(|text: &String| !text.trim().is_empty()).then_some(texts)
}

fn amount(value: &Value) -> Option<f64> {
    scalar(value)?.trim().parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
}
