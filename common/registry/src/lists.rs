//! Lists as people write them in YAML.

use crate::problem::Text;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_saphyr::{Location, Spanned};
use std::{fmt, marker::PhantomData};

/// For `deserialize_with`: a list, its only item, or nothing where all items are commented out.
pub fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(yaml: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::<OneOrMany<T>>::deserialize(yaml)?.map(OneOrMany::into_items).unwrap_or_default())
}

/// As [`one_or_many`], and also `a,b` as in a flag.
pub fn comma_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(yaml: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::<OneOrMany<T, true>>::deserialize(yaml)?.map(OneOrMany::into_items).unwrap_or_default())
}

/// A list, which may be written as its only item.
pub(crate) enum OneOrMany<T, const SPLITS_AT_COMMAS: bool = false> {
    One(T),
    Many(Vec<T>),
}

impl<T, const SPLITS: bool> OneOrMany<T, SPLITS> {
    fn into_items(self) -> Vec<T> {
        match self {
            Self::One(item) => vec![item],
            Self::Many(items) => items,
        }
    }

    pub(crate) fn items(&self) -> &[T] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

pub(crate) type Values = Spanned<OneOrMany<Text>>;

/// Each value with its place. A lone value has lost its own, which is that of the whole.
pub(crate) fn located(values: &Values) -> impl Iterator<Item = (&str, Location)> {
    let lone = matches!(values.value, OneOrMany::One(_));
    let items = values.value.items().iter();
    items.map(move |item| (item.value.trim(), if lone { values.referenced } else { item.referenced }))
}

impl<'de, T: Deserialize<'de>, const SPLITS: bool> Deserialize<'de> for OneOrMany<T, SPLITS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrManyVisitor(PhantomData))
    }
}

struct OneOrManyVisitor<T, const SPLITS: bool>(PhantomData<T>);

impl<'de, T: Deserialize<'de>, const SPLITS: bool> Visitor<'de> for OneOrManyVisitor<T, SPLITS> {
    type Value = OneOrMany<T, SPLITS>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value or a list")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(OneOrMany::Many)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(OneOrMany::One)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        let item = |text: &str| T::deserialize(serde_json::Value::from(text)).map_err(E::custom);
        if SPLITS {
            text.split(',').map(str::trim).map(item).collect::<Result<_, _>>().map(OneOrMany::Many)
        } else {
            item(text).map(OneOrMany::One)
        }
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self::Value, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self::Value, E> {
        self.visit_str(&format!("{value:?}"))
    }
}
