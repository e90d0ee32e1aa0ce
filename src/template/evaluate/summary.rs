//! A small stand-in for an expression that cannot be worked out.
//!
//! Hundreds of resources can share one undecidable condition, and conditions share each other, so
//! whole copies would grow exponentially. Only two things are ever asked of such an expression:
//! whether it has changed, and what it reads.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::template::Value;
use crate::template::reference::OPEN;

/// A call with a hash of `arguments` in their place, then each distinct part that reads something.
pub(super) fn summarise(function: &str, arguments: &[Value]) -> Value {
    let mut hasher = DefaultHasher::new();
    arguments.hash(&mut hasher);
    let mut summary = Summary {
        parts: vec![Value::Text(format!("{:016x}", hasher.finish()))],
        seen: HashSet::new(),
    };
    arguments.iter().for_each(|argument| summary.add(argument));
    Value::Call(function.into(), summary.parts)
}

struct Summary<'a> {
    parts: Vec<Value>,
    seen: HashSet<&'a Value>,
}

impl<'a> Summary<'a> {
    fn add(&mut self, value: &'a Value) {
        if reads_something_itself(value) {
            if self.seen.insert(value) {
                self.parts.push(value.clone());
            }
            return;
        }
        match value {
            Value::List(parts) | Value::Concat(parts) | Value::Call(_, parts) => {
                parts.iter().for_each(|part| self.add(part));
            }
            Value::Either(parts) => parts.iter().for_each(|part| self.add(part)),
            Value::Map(entries) => entries.values().for_each(|part| self.add(part)),
            Value::Absent | Value::Text(_) | Value::Attribute { .. } | Value::Hidden { .. } => {}
        }
    }
}

/// Whether it gives an [`Input`](crate::template::Input) that its parts alone would not.
fn reads_something_itself(value: &Value) -> bool {
    match value {
        Value::Attribute { .. } => true,
        Value::Text(text) => text.contains(OPEN),
        Value::Concat(parts) => parts.iter().filter_map(Value::as_text).any(|t| t.contains(OPEN)),
        Value::Map(entries) => entries.keys().any(|key| key.contains(OPEN)),
        Value::Call(name, _) => &**name == "Fn::GetStackOutput",
        Value::Absent | Value::Hidden { .. } | Value::List(_) | Value::Either(_) => false,
    }
}
