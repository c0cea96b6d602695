//! What a server has refused, so that later requests go without it.

use llmfleet_common::Thinking;
use serde_json::Value;

/// Parts of a field's name that say nothing of which field it is.
const CONTAINERS: [&str; 4] = ["options", "generationConfig", "inferenceConfig", "type"];
/// How servers say that they do not know a field.
const OF_A_NAME: [&str; 9] = [
    "unsupported",
    "not support",
    "unrecognized",
    "unknown",
    "unexpected",
    "extra",
    "additional",
    "not allowed",
    "instead",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Concession {
    pub(crate) field: &'static str,
    /// The level of thinking at which it was refused, where that can matter.
    pub(crate) level: Option<Thinking>,
    /// How many of the field's values are given up.
    pub(crate) values: u8,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Concessions(Vec<Concession>);

impl Concessions {
    pub(crate) fn add(&mut self, concession: Concession) {
        if !self.0.contains(&concession) {
            self.0.push(concession);
        }
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|concession| self.add(*concession));
    }

    pub(crate) fn values_given_up(&self, field: &str, level: Option<Thinking>) -> usize {
        let own =
            self.0.iter().filter(|one| one.field == field && (one.level.is_none() || one.level == level));
        own.map(|one| one.values.into()).max().unwrap_or(0)
    }

    /// Those that are left out, and not just sent with another value.
    pub(crate) fn fields(&self) -> Vec<&'static str> {
        let mut fields = Vec::new();
        for one in &self.0 {
            if one.values == u8::MAX && !fields.contains(&one.field) {
                fields.push(one.field);
            }
        }
        fields
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// One of the API's own.
    Usual,
    /// One name of the token limit. A server may ignore the other, so a value that is too large is no reason
    /// to try that.
    Limit,
    /// One that only some servers know.
    Extra,
    Thinking {
        /// The value that is sent, and its place among the choices.
        value: &'static Value,
        index: u8,
        is_last: bool,
    },
}

/// A field of a request that it could do without.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Optional {
    pub(crate) field: &'static str,
    pub(crate) level: Option<Thinking>,
    pub(crate) kind: Kind,
}

/// What to give up of `sent`, for the refusal whose message this is.
pub(crate) fn concession_for(message: &str, sent: &[Optional]) -> Option<Concession> {
    let message = message.to_lowercase();
    let words: Vec<_> =
        message.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(plain).collect();
    let names = |part: &str| !CONTAINERS.contains(&part) && words.contains(&plain(part));
    let mentions = |any: &[&str]| any.iter().any(|word| message.contains(word));
    let thinks = |one: &&Optional| matches!(one.kind, Kind::Thinking { .. });
    let is_vague = !mentions(&["model", "key"]);
    let blamed = (sent.iter().find(|one| one.field.rsplit('.').take(1).any(names)))
        .or_else(|| sent.iter().find(|one| one.field.split('.').any(names)))
        .or_else(|| {
            sent.iter().rfind(thinks).filter(|_| mentions(&["think", "reasoning", "effort", "output_config"]))
        })
        .or_else(|| sent.iter().find(|one| is_vague && one.kind == Kind::Extra))
        .or_else(|| sent.iter().filter(thinks).find(|one| is_vague && one.level == Some(Thinking::Off)))?;
    if blamed.kind == Kind::Limit && !mentions(&OF_A_NAME) {
        return None;
    }
    let mut values = u8::MAX;
    if let Kind::Thinking { value, index, is_last } = blamed.kind {
        let is_about_value =
            value.as_str().is_none_or(|text| mentions(&[text, "value", "should be", "one of"]));
        if is_about_value && !is_last {
            values = index + 1;
        } else if blamed.level != Some(Thinking::Off)
            && (blamed.field == "thinking" || sent.iter().filter(thinks).count() == 1)
        {
            // An answer without thinking must not pass for one with it. Anthropic's effort alone turns none on.
            return None;
        }
    }
    Some(Concession { field: blamed.field, level: blamed.level, values })
}

/// `top_p` and `topP` are one name.
fn plain(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_of_a_field_gives_one_up() {
        let sent = [("temperature", Kind::Usual), ("p", Kind::Usual), ("ignore_eos", Kind::Extra)]
            .map(|(field, kind)| Optional { field, level: None, kind });
        let blamed = |message, sent| concession_for(message, sent).map(|concession| concession.field);
        assert_eq!(blamed("'temperature' is not supported with this model", &sent), Some("temperature"));
        assert_eq!(blamed("bad prompt", &sent), Some("ignore_eos"));
        assert_eq!(blamed("bad prompt", &sent[..2]), None);
        assert_eq!(blamed("no such model", &sent), None);
    }

    #[test]
    fn a_limit_that_is_too_large_keeps_its_name() {
        let sent = [Optional { field: "max_tokens", level: None, kind: Kind::Limit }];
        assert!(concession_for("Unsupported parameter: 'max_tokens'", &sent).is_some());
        assert_eq!(concession_for("Invalid max_tokens value, the valid range is [1, 8192]", &sent), None);
    }

    #[test]
    fn thinking_is_not_given_up_for_an_effort_alone() {
        let kind = Kind::Thinking { value: &Value::Null, index: 1, is_last: true };
        let sent = ["output_config.effort", "thinking"].map(|field| Optional {
            field,
            level: Some(Thinking::Low),
            kind,
        });
        assert_eq!(
            concession_for("Expected `thinking` or `redacted_thinking`, but found `tool_use`", &sent),
            None
        );
        assert!(concession_for("This model does not support the effort parameter", &sent).is_some());
    }
}
