//! A template's tree, as it is written.
//!
//! A megabyte of text can hold a quarter of a million mappings, and checking an edit takes several
//! trees at once. In `serde_json::Value` each would be three times the size.

use std::fmt;
use std::ops::Index;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

#[derive(Clone, PartialEq)]
pub(super) enum Node {
    Null,
    /// One of JSON's numbers or booleans.
    Literal(Box<str>),
    String(Box<str>),
    Array(Box<[Node]>),
    Object(Mapping),
}

/// Distinct keys, in the order of the text.
#[derive(Clone, PartialEq)]
pub(super) enum Mapping {
    /// Searched from the start.
    Short(Box<[(Box<str>, Node)]>),
    Long(Box<Indexed>),
}

/// A repeated key keeps its first place and takes its last value.
pub(super) type Indexed = IndexMap<Box<str>, Node>;

impl Node {
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_string(&self) -> bool {
        matches!(self, Self::String(_))
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    /// Empty, unless it is a list.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) => items,
            _ => &[],
        }
    }

    /// Empty, unless it is a mapping.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        (0..).map_while(move |position| match self {
            Self::Object(mapping) => mapping.entry_at(position),
            _ => None,
        })
    }

    pub fn entry(&self, key: &str) -> Option<(&str, &Self)> {
        match self {
            Self::Object(mapping @ Mapping::Long(indexed)) => {
                mapping.entry_at(indexed.get_index_of(key)?)
            }
            _ => self.entries().find(|(known, _)| *known == key),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|(_, node)| node)
    }
}

/// What is not there is null.
impl Index<&str> for Node {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&Self::Null)
    }
}

impl Mapping {
    const LONGEST_SHORT: usize = 16;

    pub fn len(&self) -> usize {
        match self {
            Self::Short(entries) => entries.len(),
            Self::Long(indexed) => indexed.len(),
        }
    }

    pub fn into_entries(self) -> Vec<(Box<str>, Node)> {
        match self {
            Self::Short(entries) => entries.into(),
            Self::Long(indexed) => indexed.into_iter().collect(),
        }
    }

    fn entry_at(&self, position: usize) -> Option<(&str, &Node)> {
        match self {
            Self::Short(entries) => entries.get(position).map(|(key, node)| (&**key, node)),
            Self::Long(indexed) => indexed.get_index(position).map(|(key, node)| (&**key, node)),
        }
    }
}

impl From<Indexed> for Node {
    fn from(mut indexed: Indexed) -> Self {
        if indexed.len() > Mapping::LONGEST_SHORT {
            indexed.shrink_to_fit();
            return Self::Object(Mapping::Long(Box::new(indexed)));
        }
        let mut entries = Vec::with_capacity(indexed.len());
        entries.extend(indexed);
        Self::Object(Mapping::Short(entries.into()))
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyJson)
    }
}

struct AnyJson;

fn literal<E>(value: impl Into<serde_json::Value>) -> Result<Node, E> {
    Ok(Node::Literal(value.into().to_string().into()))
}

impl<'de> Visitor<'de> for AnyJson {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        literal(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        literal(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        literal(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        literal(value)
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::String(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Node::Array(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Node, A::Error> {
        let mut indexed = Indexed::new();
        while let Some((key, node)) = mapping.next_entry()? {
            indexed.insert(key, node);
        }
        Ok(indexed.into())
    }
}
