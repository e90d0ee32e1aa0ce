//! The ways in which AWS gives back something other than what it was given.

use std::borrow::Cow;

use serde_json::Value as Node;

/// How the names of properties end whose values AWS stores in lower or upper case.
const CASELESS: [&str; 7] =
    ["Name", "Identifier", "Protocol", "Family", "Engine", "Headers", "Window"];
/// How the names of lists end to which AWS adds items of its own. An update leaves those alone.
const ADDED_TO: [&str; 4] = ["Tags", "Attributes", "Schema", "Parameters"];

/// A string, number or boolean as text.
pub(super) fn scalar(node: &Node) -> Option<Cow<'_, str>> {
    match node {
        Node::String(text) => Some(text.into()),
        Node::Number(_) | Node::Bool(_) => Some(node.to_string().into()),
        _ => None,
    }
}

/// The object or array that `text` spells.
pub(super) fn parse_json(text: &str) -> Option<Node> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    serde_json::from_str(text).ok()
}

/// Shorter texts that AWS may have expanded to `text`: an ARN's name, `family:revision` or account,
/// and a domain name without its final dot.
pub(super) fn short_forms(text: &str) -> Vec<&str> {
    if !text.starts_with("arn:") {
        return text.strip_suffix('.').filter(|name| !name.contains(' ')).into_iter().collect();
    }
    let mut fields = text.splitn(6, ':').skip(4);
    match (fields.next(), fields.next()) {
        (Some(account), Some("root")) => vec![account],
        // A policy's `*` is not short for `arn:aws:s3:::bucket/*`.
        (_, Some(resource)) if !resource.contains('*') => {
            let untyped = resource.split_once([':', '/']).map(|(_, name)| name);
            let last = resource.rsplit_once('/').map(|(_, name)| name);
            [Some(resource), untyped, last].into_iter().flatten().collect()
        }
        _ => Vec::new(),
    }
}

/// Whether AWS may have made `live` of the text declared for `property`.
pub(super) fn is_rewritten(property: &str, declared: &str, live: &Node) -> bool {
    match live {
        Node::Number(number) => declared.parse().ok() == number.as_f64(),
        Node::Bool(truth) => declared.eq_ignore_ascii_case(&truth.to_string()),
        Node::String(live) => {
            let is_caseless = CASELESS.iter().any(|end| property.ends_with(end));
            (is_caseless && declared.eq_ignore_ascii_case(live))
                || short_forms(declared).contains(&live.as_str())
        }
        _ => false,
    }
}

pub(super) fn is_added_to(list: &str) -> bool {
    ADDED_TO.iter().any(|end| list.ends_with(end))
}
