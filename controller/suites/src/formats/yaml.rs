//! YAML.

use crate::node::{Node, Shape};
use llmfleet_registry::{Invalid, parse_yaml};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;
use std::path::Path;

enum Yaml {
    Scalar(Value),
    List(Vec<Spanned<Yaml>>),
    Map(Vec<(Spanned<String>, Spanned<Yaml>)>),
}

pub(crate) fn read(text: &str, file: &Path) -> Result<Node, Invalid> {
    let text = text.trim_start_matches('\u{feff}');
    let root = parse_yaml(text, file)?;
    Ok(node(root, 1, None, &text.chars().collect::<Vec<_>>()))
}

/// `source` is the whole file, and `spelling` this value's part of it.
fn node(yaml: Yaml, line: u64, spelling: Option<&[char]>, source: &[char]) -> Node {
    let inner = |spanned: Spanned<Yaml>, line| {
        let span = spanned.defined.span();
        let spelling = source.get(span.offset() as usize..(span.offset() + span.len()) as usize);
        node(spanned.value, line, spelling, source)
    };
    match yaml {
        Yaml::List(items) => {
            let nodes = items.into_iter().map(|item| (item.referenced.line(), item));
            Node::of_shape(line, Shape::List(nodes.map(|(line, item)| inner(item, line)).collect()))
        }
        Yaml::Map(entries) => {
            let entries =
                entries.into_iter().map(|(key, value)| (key.value, inner(value, key.referenced.line())));
            Node::of_shape(line, Shape::Map(entries.collect()))
        }
        Yaml::Scalar(value @ (Value::Number(_) | Value::Bool(_))) => {
            let written = spelling.map_or_else(|| value.to_string(), String::from_iter);
            Node { line, written: Some(written), shape: Shape::Scalar(value) }
        }
        Yaml::Scalar(value) => Node::of_value(line, value),
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! scalars {
    ($($method:ident($kind:ty)),*) => {
        $(fn $method<E>(self, value: $kind) -> Result<Yaml, E> {
            Ok(Yaml::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Yaml;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Yaml::Map)
    }
}
