//! A mapping that remembers where its keys are.

use crate::problem::{Fault, Text, UnknownName, same_word};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, IntoDeserializer, MapAccess, Visitor};
use serde_saphyr::Location;
use std::{fmt, marker::PhantomData, ops::Deref};

/// The struct `T`, read with its field names in any letter case, and with unknown keys set aside.
pub(crate) struct Fields<T> {
    known: T,
    names: &'static [&'static str],
    keys: Vec<Text>,
}

impl<T> Fields<T> {
    /// Where the mapping starts.
    pub(crate) fn start(&self) -> Location {
        self.keys.first().map_or(Location::UNKNOWN, |key| key.referenced)
    }

    pub(crate) fn keys(&self) -> &[Text] {
        &self.keys
    }

    pub(crate) fn names(&self) -> &'static [&'static str] {
        self.names
    }

    pub(crate) fn unknown(&self) -> impl Iterator<Item = &Text> {
        self.keys.iter().filter(|key| field_named(self.names, &key.value).is_none())
    }

    /// Why `key` is refused: its entry among `hints`, else the nearest field.
    pub(crate) fn refuse(&self, key: &Text, hints: Hints) -> Fault {
        let name = &key.value;
        match hint_for(hints, name) {
            Some(hint) => Fault::new(key.referenced, format!("unknown field `{name}`; {hint}")),
            None => Fault::new(key.referenced, UnknownName::new("field", name, self.names.iter().copied())),
        }
    }

    pub(crate) fn refuse_unknown(&self, hints: Hints) -> impl Iterator<Item = Fault> {
        self.unknown().map(move |key| self.refuse(key, hints))
    }
}

/// Field names that people reach for or misplace, and what to write.
pub(crate) type Hints = &'static [(&'static [&'static str], &'static str)];

pub(crate) fn hint_for(hints: Hints, name: &str) -> Option<&'static str> {
    hints.iter().find(|(names, _)| field_named(names, name).is_some()).map(|(_, hint)| *hint)
}

fn field_named(names: &[&'static str], key: &str) -> Option<&'static str> {
    let exact = names.iter().find(|name| **name == key);
    exact.or_else(|| names.iter().find(|name| same_word(name, key))).copied()
}

impl<T> Deref for Fields<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.known
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Fields<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor(PhantomData))
    }
}

struct FieldsVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for FieldsVisitor<T> {
    type Value = Fields<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("`name: value` fields")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Fields<T>, A::Error> {
        let mut sieve = Sieve { map, names: &[], keys: Vec::new() };
        let known = T::deserialize(&mut sieve)?;
        Ok(Fields { known, names: sieve.names, keys: sieve.keys })
    }
}

/// Passes a struct the keys that it knows, under their proper names.
struct Sieve<A> {
    map: A,
    names: &'static [&'static str],
    keys: Vec<Text>,
}

impl<'de, A: MapAccess<'de>> Deserializer<'de> for &mut Sieve<A> {
    type Error = A::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.names = names;
        visitor.visit_map(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Sieve<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key::<Text>()? {
            let name = field_named(self.names, &key.value);
            self.keys.push(key);
            match name {
                Some(name) => return seed.deserialize(name.into_deserializer()).map(Some),
                None => self.map.next_value::<IgnoredAny>()?,
            };
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
