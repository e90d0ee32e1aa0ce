//! What a declaration leads one to expect of the live resource.

use std::collections::BTreeMap;

use serde_json::Value as Node;

use super::pattern::{Gap, Pattern};
use super::{Deployed, Expected, rewrites};
use crate::model::{Reference, Schema};
use crate::template::{Piece, Unit, Value};

/// The keys by which the items of a list are named.
pub(super) const NAME_KEYS: [&str; 2] = ["Name", "Key"];
/// Surrounds the number of a gap while a string is parsed as JSON.
const GAP: char = '\u{e000}';

pub(super) enum Declared<'a> {
    /// It cannot be evaluated, but there is something.
    Unknown,
    /// It is write-only, or depends on a condition that cannot be decided, so it may not be there.
    Optional,
    Text(Text<'a>),
    List(Vec<Self>),
    Map(BTreeMap<String, Self>),
    /// It is not declared, and an update would put it back to this.
    Default(Box<Self>),
}

pub(super) struct Text<'a> {
    pub pattern: Pattern<'a>,
    /// Its structure, if it is a JSON object or array.
    pub json: Option<Box<Declared<'a>>>,
    /// No value from Parameter Store can have gone into it.
    pub is_public: bool,
}

/// What tells an item from the others in its list, such as a tag's `Key`.
pub(super) struct ItemName<'d> {
    pub key: &'static str,
    pub text: &'d str,
    pub is_public: bool,
}

impl<'a> Declared<'a> {
    fn plain(pattern: Pattern<'a>) -> Self {
        Self::Text(Text { pattern, json: None, is_public: false })
    }

    pub fn name(&self) -> Option<ItemName<'_>> {
        let Self::Map(entries) = self else {
            return None;
        };
        NAME_KEYS.into_iter().find_map(|key| {
            let Self::Text(name) = entries.get(key)? else {
                return None;
            };
            let text = name.pattern.as_literal().filter(|text| !text.contains('?'))?;
            Some(ItemName { key, text, is_public: name.is_public })
        })
    }

    /// Every string in it. JSON text comes both whole and taken apart.
    pub fn patterns(&self) -> Vec<&Pattern<'a>> {
        match self {
            Self::Unknown | Self::Optional | Self::Default(_) => Vec::new(),
            Self::Text(text) => {
                let inner = text.json.iter().flat_map(|json| json.patterns());
                std::iter::once(&text.pattern).chain(inner).collect()
            }
            Self::List(items) => items.iter().flat_map(Self::patterns).collect(),
            Self::Map(entries) => entries.values().flat_map(Self::patterns).collect(),
        }
    }

    fn add_default(&mut self, path: &[&str], default: Self) {
        let (Self::Map(entries), [key, rest @ ..]) = (self, path) else {
            return;
        };
        let entry = entries.entry((*key).to_owned());
        if rest.is_empty() {
            entry.or_insert(Self::Default(default.into()));
        } else {
            entry.or_insert(Self::Map(BTreeMap::new())).add_default(rest, default);
        }
    }
}

pub(super) struct Declaration<'a> {
    pub properties: Declared<'a>,
    /// The strings with no place of their own in the live resource: keys, functions' arguments,
    /// write-only properties, and whatever is outside `Properties`.
    pub unplaced: Vec<Pattern<'a>>,
}

impl Declaration<'_> {
    /// An update of a function sends these settings whether or not they are declared.
    pub fn add_defaults(&mut self, kind: &str) {
        if kind != "AWS::Lambda::Function" {
            return;
        }
        let defaults: [(&[&str], _); 6] = [
            (&["Environment", "Variables"], Declared::Map(BTreeMap::new())),
            (&["Layers"], Declared::List(Vec::new())),
            (&["MemorySize"], Declared::plain(Pattern::literal("128"))),
            (&["Timeout"], Declared::plain(Pattern::literal("3"))),
            (&["VpcConfig", "SecurityGroupIds"], Declared::List(Vec::new())),
            (&["VpcConfig", "SubnetIds"], Declared::List(Vec::new())),
        ];
        for (path, default) in defaults {
            self.properties.add_default(path, default);
        }
    }
}

/// Turns an evaluated resource or Output into a [`Declaration`].
pub(super) struct Reader<'a, 's> {
    deployed: &'a dyn Deployed,
    sought: Option<&'s Reference>,
    /// The evaluator has put values from Parameter Store into the text, and left no trace of where.
    has_values: bool,
    unplaced: Vec<Pattern<'a>>,
}

impl<'a, 's> Reader<'a, 's> {
    pub fn new(deployed: &'a dyn Deployed, sought: Option<&'s Reference>) -> Self {
        Self { deployed, sought, has_values: false, unplaced: Vec::new() }
    }

    pub fn resource(self, unit: &Unit, schema: &Schema) -> Declaration<'a> {
        let pointers = schema.write_only_properties.iter();
        let write_only: Vec<_> = pointers.filter_map(|p| p.strip_prefix("/properties/")).collect();
        self.section(unit, "Properties", &write_only)
    }

    pub fn output(self, unit: &Unit) -> Declaration<'a> {
        self.section(unit, "Value", &[])
    }

    fn section(mut self, unit: &Unit, name: &str, write_only: &[&str]) -> Declaration<'a> {
        self.has_values = !unit.reads.is_empty();
        let mut properties = Declared::Map(BTreeMap::new());
        if let Value::Map(sections) = &unit.body {
            for (key, value) in sections {
                if key == name && *value != Value::Absent {
                    properties = self.read(value, write_only);
                } else {
                    self.set_aside(value);
                }
            }
        }
        Declaration { properties, unplaced: self.unplaced }
    }

    /// `write_only` holds pointers that start at `value`.
    fn read(&mut self, value: &Value, write_only: &[&str]) -> Declared<'a> {
        if write_only.contains(&"") {
            self.set_aside(value);
            return Declared::Optional;
        }
        match value {
            Value::List(items) => {
                let write_only = below(write_only, "*");
                let items = items.iter().filter(|item| **item != Value::Absent);
                Declared::List(items.map(|item| self.read(item, &write_only)).collect())
            }
            Value::Map(entries) => {
                let mut declared = BTreeMap::new();
                for (key, item) in entries.iter().filter(|(_, item)| **item != Value::Absent) {
                    self.set_aside(&Value::Text(key.clone()));
                    declared.insert(key.clone(), self.read(item, &below(write_only, key)));
                }
                Declared::Map(declared)
            }
            Value::Either(_) => {
                self.set_aside(value);
                Declared::Optional
            }
            _ => self.text(value),
        }
    }

    fn text(&mut self, value: &Value) -> Declared<'a> {
        let pattern = self.pattern(value);
        let pieces = value.pieces();
        let says_something = |piece: &Piece| match piece {
            Piece::Literal(_) => true,
            Piece::Reference(reference) => !reference.secure,
            Piece::OtherReference | Piece::Unevaluated(_) => false,
        };
        if pattern.as_literal().is_none() && !pieces.iter().any(says_something) {
            return Declared::Unknown;
        }
        let is_public = !self.has_values && value.as_literal().is_some();
        Declared::Text(Text { json: as_json(&pattern).map(Box::new), pattern, is_public })
    }

    pub fn pattern(&mut self, value: &Value) -> Pattern<'a> {
        let mut pattern = Pattern::literal("");
        for piece in value.pieces() {
            match piece {
                Piece::Literal(text) => pattern.push_text(text),
                Piece::Reference(reference) => self.fill_in(&reference, &mut pattern),
                Piece::OtherReference => pattern.push_gap(Gap::Any),
                Piece::Unevaluated(Value::Attribute { resource, name: None })
                    if let Some(id) = self.deployed.physical_id(resource) =>
                {
                    pattern.push_text(id);
                }
                Piece::Unevaluated(unknown) => {
                    self.set_aside(unknown);
                    pattern.push_gap(Gap::Any);
                }
            }
        }
        pattern
    }

    fn fill_in(&self, reference: &Reference, pattern: &mut Pattern<'a>) {
        if reference.secure {
            return pattern.push_gap(Gap::Any);
        }
        if self.sought == Some(reference) {
            return pattern.push_gap(Gap::Sought);
        }
        match self.deployed.value(reference) {
            Expected::Value(value) => pattern.push_text(value.expose()),
            Expected::Recognised(is_it) => pattern.push_gap(Gap::Recognised(is_it.into())),
            Expected::Unknown => pattern.push_gap(Gap::Any),
        }
    }

    fn set_aside(&mut self, value: &Value) {
        match value {
            Value::Text(_) | Value::Concat(_) => {
                let pattern = self.pattern(value);
                self.unplaced.push(pattern);
            }
            Value::List(parts) | Value::Call(_, parts) => {
                parts.iter().for_each(|part| self.set_aside(part));
            }
            Value::Either(parts) => parts.iter().for_each(|part| self.set_aside(part)),
            Value::Map(entries) => {
                for (key, item) in entries {
                    self.set_aside(&Value::Text(key.clone()));
                    self.set_aside(item);
                }
            }
            Value::Absent | Value::Attribute { .. } | Value::Hidden { .. } => {}
        }
    }
}

/// What is left of the pointers that go through `step`.
fn below<'p>(pointers: &[&'p str], step: &str) -> Vec<&'p str> {
    let split = pointers.iter().map(|pointer| pointer.split_once('/').unwrap_or((pointer, "")));
    split.filter(|(first, _)| *first == step).map(|(_, rest)| rest).collect()
}

/// The structure of JSON text whose gaps are all inside its strings.
fn as_json<'a>(pattern: &Pattern<'a>) -> Option<Declared<'a>> {
    let (head, rest) = pattern.literals().split_first()?;
    let mut text = head.clone();
    for (number, literal) in rest.iter().enumerate() {
        text.push_str(&format!("{GAP}{number}{GAP}{literal}"));
    }
    from_json(&rewrites::parse_json(&text)?, pattern.gaps())
}

fn from_json<'a>(node: &Node, gaps: &[Gap<'a>]) -> Option<Declared<'a>> {
    Some(match node {
        Node::Null => Declared::Optional,
        Node::Array(items) => {
            Declared::List(items.iter().map(|item| from_json(item, gaps)).collect::<Option<_>>()?)
        }
        Node::Object(entries) => {
            let mut declared = BTreeMap::new();
            for (key, item) in entries {
                if key.contains([GAP, '?']) {
                    return None;
                }
                declared.insert(key.clone(), from_json(item, gaps)?);
            }
            Declared::Map(declared)
        }
        scalar => {
            let mut pattern = Pattern::literal("");
            for (index, part) in rewrites::scalar(scalar)?.split(GAP).enumerate() {
                if index % 2 == 0 {
                    pattern.push_text(part);
                } else {
                    pattern.push_gap(gaps.get(part.parse::<usize>().ok()?)?.clone());
                }
            }
            Declared::plain(pattern)
        }
    })
}
