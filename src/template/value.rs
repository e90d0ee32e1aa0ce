//! What is left of an expression once everything that can be known has been worked out.

use super::marks::MARKS;
use super::{Budget, Entries};
use crate::model::Reference;

/// It has no `Debug`, because parameters' values flow into it. A dense template has half a million
/// of these, so the largest variants box their names.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Value {
    /// `AWS::NoValue`, or null.
    Absent,
    /// Any scalar. Dynamic references stay in it as text: CloudFormation resolves them last.
    Text(String),
    List(Vec<Value>),
    Map(Entries),
    /// A resource's attribute, or with no name its `Ref`.
    Attribute {
        resource: Box<str>,
        name: Option<Box<str>>,
    },
    /// A parameter whose value we cannot see. With `moved`, it is no longer what was deployed.
    Hidden {
        parameter: String,
        moved: bool,
    },
    /// Text with parts that are not known.
    Concat(Vec<Value>),
    /// An `Fn::If` that cannot be decided: the condition, then the two branches.
    Either(Box<[Value; 3]>),
    /// Any other function that cannot be worked out, and all that its result depends on. For a
    /// condition or `Fn::Select`, a hash stands for the parts that read nothing.
    Call(Box<str>, Vec<Value>),
}

impl Value {
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Text with no dynamic reference in it: exactly what gets deployed.
    pub fn as_literal(&self) -> Option<&str> {
        self.as_text().filter(|text| !text.contains(super::reference::OPEN))
    }

    /// The entry under `key`, unless it is absent.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(entries) => entries.get(key).filter(|value| **value != Self::Absent),
            _ => None,
        }
    }

    /// How long the deployed text is at least, given the length of each reference's value.
    pub fn least_length(&self, length: &impl Fn(&Reference) -> usize) -> usize {
        match self {
            Self::Text(text) => super::reference::resolved_length(text, length),
            Self::Concat(parts) => parts.iter().map(|part| part.least_length(length)).sum(),
            _ => 0,
        }
    }

    /// Whether any of its text has a character that may stand for a lost one.
    pub fn has_marks(&self) -> bool {
        match self {
            Self::Absent | Self::Attribute { .. } | Self::Hidden { .. } => false,
            Self::Text(text) => text.contains(MARKS),
            Self::List(parts) | Self::Concat(parts) | Self::Call(_, parts) => {
                parts.iter().any(Self::has_marks)
            }
            Self::Either(parts) => parts.iter().any(Self::has_marks),
            Self::Map(entries) => {
                entries.iter().any(|(key, item)| key.contains(MARKS) || item.has_marks())
            }
        }
    }

    pub(super) fn truth(known: bool) -> Self {
        Self::Text(known.to_string())
    }

    pub(super) fn as_truth(&self) -> Option<bool> {
        self.as_text()?.parse().ok()
    }

    /// Its size in memory, roughly, and its depth.
    pub(super) fn measure(&self) -> (usize, usize) {
        fn sum<'a>(own: usize, parts: impl IntoIterator<Item = &'a Value>) -> (usize, usize) {
            let measures = parts.into_iter().map(Value::measure);
            measures.fold((Budget::NODE + own, 1), |(size, depth), part| {
                (size + part.0, depth.max(part.1 + 1))
            })
        }
        match self {
            Self::Absent => sum(0, []),
            Self::Text(text) => sum(text.len(), []),
            Self::Hidden { parameter, .. } => sum(parameter.len(), []),
            Self::Attribute { resource, name } => {
                sum(resource.len() + name.as_deref().map_or(0, str::len), [])
            }
            Self::List(parts) | Self::Concat(parts) => sum(0, parts),
            Self::Call(name, parts) => sum(name.len(), parts),
            Self::Either(parts) => sum(0, parts.iter()),
            Self::Map(entries) => sum(entries.keys().map(String::len).sum(), entries.values()),
        }
    }
}

/// Puts text together, as far as its parts are known.
#[derive(Default)]
pub(super) struct Joiner {
    parts: Vec<Value>,
    /// The text since the last part that is not known.
    text: String,
}

impl Joiner {
    pub fn push_text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub fn push(&mut self, part: Value) {
        match part {
            Value::Text(text) => self.push_text(&text),
            Value::Concat(parts) => parts.into_iter().for_each(|part| self.push(part)),
            unknown => self.parts.extend([Value::Text(std::mem::take(&mut self.text)), unknown]),
        }
    }

    pub fn finish(mut self) -> Value {
        self.text.shrink_to_fit();
        if self.parts.is_empty() {
            return Value::Text(self.text);
        }
        self.parts.push(Value::Text(self.text));
        self.parts.shrink_to_fit();
        Value::Concat(self.parts)
    }
}
