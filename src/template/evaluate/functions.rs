//! The functions that need nothing but their arguments.

use crate::template::Value;
use crate::template::value::Joiner;

/// `Resource` or `Resource.Attribute`.
pub(super) fn attribute(dotted: &str) -> Value {
    let (resource, name) = match dotted.split_once('.') {
        Some((resource, name)) => (resource.into(), Some(name.into())),
        None => (dotted.into(), None),
    };
    Value::Attribute { resource, name }
}

pub(super) fn join(separator: &str, items: Vec<Value>) -> Value {
    let mut joined = Joiner::default();
    for (index, item) in items.into_iter().filter(|item| *item != Value::Absent).enumerate() {
        joined.push_text(if index == 0 { "" } else { separator });
        joined.push(item);
    }
    joined.finish()
}

/// `None` also where the answer depends on how CloudFormation reads a scalar: `True` and `true`.
pub(super) fn equals(left: &Value, right: &Value) -> Option<bool> {
    let (left, right) = (left.as_literal()?, right.as_literal()?);
    if left == right {
        return Some(true);
    }
    if may_be_read_alike(left, right) { None } else { Some(false) }
}

pub(super) fn may_be_read_alike(left: &str, right: &str) -> bool {
    left == right || reading(left).is_some_and(|left| reading(right) == Some(left))
}

/// What YAML 1.1 makes of a scalar that is not quoted.
#[derive(PartialEq)]
enum Reading {
    Truth(bool),
    Number(f64),
}

fn reading(text: &str) -> Option<Reading> {
    let text = text.to_ascii_lowercase().replace('_', "");
    let with_prefix = |prefix: &str, radix| {
        let digits = text.strip_prefix(prefix)?;
        u32::from_str_radix(digits, radix).ok().map(f64::from)
    };
    match text.as_str() {
        "true" | "yes" | "on" => Some(Reading::Truth(true)),
        "false" | "no" | "off" => Some(Reading::Truth(false)),
        _ => {
            with_prefix("0x", 16).or(with_prefix("0", 8)).or(text.parse().ok()).map(Reading::Number)
        }
    }
}

/// `Fn::And`, `Fn::Or` and `Fn::Not`, where an operand may be unknown.
pub(super) fn logic(name: &str, operands: Vec<Value>) -> Value {
    let truths: Vec<_> = operands.iter().map(Value::as_truth).collect();
    let is_all_known = !truths.contains(&None);
    match (name, truths.as_slice()) {
        ("Fn::Not", [Some(known)]) => Value::truth(!known),
        ("Fn::And", _) if truths.contains(&Some(false)) => Value::truth(false),
        ("Fn::And", _) if is_all_known => Value::truth(true),
        ("Fn::Or", _) if truths.contains(&Some(true)) => Value::truth(true),
        ("Fn::Or", _) if is_all_known => Value::truth(false),
        _ => {
            let unknown = operands.into_iter().filter(|operand| operand.as_truth().is_none());
            Value::Call(name.into(), unknown.collect())
        }
    }
}
