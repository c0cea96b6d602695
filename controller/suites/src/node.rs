//! What JSON, YAML, CSV and Parquet are all read into: values that know their line and their spelling.

use crate::error::Fault;
use llmfleet_common::text::nearest;
use serde_json::Value;

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub line: u64,
    /// As it stands in the file, so that `3.10`, `007` and `no` stay what they were where text is meant.
    pub written: Option<String>,
    pub shape: Shape,
}

#[derive(Debug, Clone)]
pub(crate) enum Shape {
    Null,
    /// It is what is written.
    Text,
    /// A number or a truth value.
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) fn of_text(line: u64, text: impl Into<String>) -> Self {
        Self { line, written: Some(text.into()), shape: Shape::Text }
    }

    pub(crate) fn of_shape(line: u64, shape: Shape) -> Self {
        Self { line, written: None, shape }
    }

    pub(crate) fn of_value(line: u64, value: Value) -> Self {
        let node = |value| Self::of_value(line, value);
        match value {
            Value::Null => Self::of_shape(line, Shape::Null),
            Value::String(text) => Self::of_text(line, text),
            Value::Array(values) => Self::of_shape(line, Shape::List(values.into_iter().map(node).collect())),
            Value::Object(fields) => {
                let entries = fields.into_iter().map(|(key, value)| (key, node(value)));
                Self::of_shape(line, Shape::Map(entries.collect()))
            }
            scalar => Self { line, written: Some(scalar.to_string()), shape: Shape::Scalar(scalar) },
        }
    }

    pub(crate) fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.line, message)
    }

    pub(crate) fn value(self) -> Value {
        match self.shape {
            Shape::Null => Value::Null,
            Shape::Text => self.written.into(),
            Shape::Scalar(value) => value,
            Shape::List(nodes) => nodes.into_iter().map(Self::part).collect(),
            Shape::Map(entries) => entries.into_iter().map(|(key, node)| (key, node.part())).collect(),
        }
    }

    /// Inside data, YAML's `no`, `on` and `y` are words.
    fn part(self) -> Value {
        match (&self.shape, &self.written) {
            (Shape::Scalar(Value::Bool(truth)), Some(word))
                if !word.eq_ignore_ascii_case(&truth.to_string()) =>
            {
                self.written.into()
            }
            _ => self.value(),
        }
    }

    /// The value, with every number and truth value in it as it was written.
    pub(crate) fn value_as_text(self) -> Value {
        // A cell such as `[1, 2]` is one text, and `["a", "b"]` a list of two.
        let are_texts = |nodes: &[Node]| nodes.iter().all(|node| matches!(node.shape, Shape::Text));
        match (self.shape, self.written) {
            (Shape::List(nodes), written) if written.is_none() || are_texts(&nodes) => {
                nodes.into_iter().map(Self::value_as_text).collect()
            }
            (_, Some(written)) => written.into(),
            (shape, None) => Self::of_shape(self.line, shape).value(),
        }
    }

    pub(crate) fn text(self, key: &str) -> Result<String, Fault> {
        let message = || format!("`{key}` takes one text; put it in quotes if it starts with `{{` or `[`");
        self.written.ok_or_else(|| Fault::new(self.line, message()))
    }

    /// One value is a list of one.
    pub(crate) fn list(self) -> Vec<Node> {
        match self.shape {
            Shape::List(nodes) => nodes,
            _ => vec![self],
        }
    }

    pub(crate) fn fields(self, what: &str) -> Result<Fields, Fault> {
        let Shape::Map(written) = self.shape else {
            return Err(self.fault(format!("{what} must have named fields")));
        };
        let mut entries: Vec<(String, Node)> = Vec::new();
        for (key, node) in written.into_iter().filter(|(_, node)| !matches!(node.shape, Shape::Null)) {
            let key = plain_name(&key);
            if entries.len() == Fields::MOST {
                return Err(node.fault(format!("{what} has more than {} fields", Fields::MOST)));
            } else if entries.iter().any(|(earlier, _)| *earlier == key) {
                return Err(node.fault(format!("`{key}` appears twice; remove one")));
            }
            entries.push((key, node));
        }
        Ok(Fields { line: self.line, entries })
    }
}

/// `Max Tokens` and `max-tokens` are `max_tokens`.
pub(crate) fn plain_name(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-', '\u{a0}'], "_")
}

/// A mapping whose fields are taken out one by one. A field with no value is absent.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fields {
    pub line: u64,
    pub entries: Vec<(String, Node)>,
}

impl Fields {
    const MOST: usize = 1000;

    pub(crate) fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.line, message)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entries.iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<Node> {
        let place = self.entries.iter().position(|(name, _)| name == key)?;
        Some(self.entries.remove(place).1)
    }

    pub(crate) fn discard(&mut self, keys: &[&str]) {
        self.entries.retain(|(name, _)| !keys.contains(&name.as_str()));
    }

    /// Gives the first of `others` the name `key`, unless that is there.
    pub(crate) fn alias(&mut self, key: &str, others: &[&str]) {
        if !self.has(key)
            && let Some((name, _)) = self.entries.iter_mut().find(|(name, _)| others.contains(&name.as_str()))
        {
            *name = key.into();
        }
    }

    pub(crate) fn add_missing(&mut self, defaults: &Self) {
        for (key, node) in &defaults.entries {
            if !self.has(key) {
                self.entries.push((key.clone(), node.clone()));
            }
        }
    }

    /// `None` for a blank one.
    pub(crate) fn text(&mut self, key: &str) -> Result<Option<String>, Fault> {
        let text = self.take(key).map(|node| node.text(key)).transpose()?;
        Ok(text.filter(|text| !text.trim().is_empty()))
    }

    pub(crate) fn word(&mut self, key: &str) -> Result<Option<String>, Fault> {
        Ok(self.text(key)?.map(|text| text.trim().to_owned()))
    }

    pub(crate) fn required(&mut self, key: &str) -> Result<String, Fault> {
        self.text(key)?.ok_or_else(|| self.fault(format!("`{key}` is missing")))
    }

    pub(crate) fn texts(&mut self, key: &str) -> Result<Vec<String>, Fault> {
        self.list(key).into_iter().map(|node| node.text(key)).collect()
    }

    pub(crate) fn list(&mut self, key: &str) -> Vec<Node> {
        self.take(key).map(Node::list).unwrap_or_default()
    }

    pub(crate) fn parsed<T>(
        &mut self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Fault> {
        let Some(node) = self.take(key) else { return Ok(None) };
        let line = node.line;
        parse(node.text(key)?.trim()).map(Some).map_err(|cause| Fault::new(line, format!("`{key}`: {cause}")))
    }

    /// Refuses any field that was not taken.
    pub(crate) fn finish(self, known: &[&str]) -> Result<(), Fault> {
        let Some((key, node)) = self.entries.first() else { return Ok(()) };
        let near = nearest(key, known.iter().copied()).unwrap_or_default();
        Err(node.fault(format!("unknown field `{key}`; did you mean `{near}`?")))
    }
}
