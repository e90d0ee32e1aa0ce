//! Adds a key to one resource's `Metadata`: the documented way to make CloudFormation take an
//! update in which it sees no change.

use super::{Error, Node, Template};

const KEY: &str = "SsmPinRepair";
/// A logical ID can also be a key elsewhere. Each guess, at it and at a key in it, costs a parse.
const MAX_GUESSES: usize = 8;

/// What a resource has already.
#[derive(Clone, Copy)]
enum Existing<'a> {
    Nothing,
    Metadata,
    Marker(&'a str),
}

impl Template {
    /// `mark` must be letters and digits. Each guess at the place is checked against the tree.
    pub fn mark(&self, resource: &str, mark: &str) -> Result<Self, Error> {
        let refused = Error::Uneditable("no place was found for a marker in Metadata");
        let declared = &self.tree["Resources"][resource];
        if !declared.is_object() {
            return Err(refused);
        }
        let existing = match declared.get("Metadata") {
            None => Existing::Nothing,
            Some(metadata) if !metadata.is_object() => return Err(refused),
            Some(metadata) => metadata[KEY].as_str().map_or(Existing::Metadata, Existing::Marker),
        };
        let path = ["Resources", resource, "Metadata", KEY];
        for at in likely_places(&self.text, resource, existing) {
            if let Some(text) = write_marker(&self.text, at, existing, mark)
                && let Ok(marked) = self.with_text(text)
                && is_only_change(&self.tree, &marked.tree, &path, mark)
            {
                return Ok(marked);
            }
        }
        Err(refused)
    }
}

/// Whether `new` is `old` with `mark` at `path`.
fn is_only_change(old: &Node, new: &Node, path: &[&str], mark: &str) -> bool {
    let Some((&step, rest)) = path.split_first() else {
        return new.as_str() == Some(mark);
    };
    let beside = |node| Node::entries(node).filter(|(key, _)| *key != step);
    beside(old).eq(beside(new)) && is_only_change(&old[step], &new[step], rest, mark)
}

/// Where the value to edit may start. A comment or a property can hold the same key.
fn likely_places(text: &str, resource: &str, existing: Existing) -> Vec<usize> {
    let resources = values_of(text, 0, resource).take(MAX_GUESSES);
    let key = match existing {
        Existing::Nothing => return resources.collect(),
        Existing::Metadata => "Metadata",
        Existing::Marker(_) => KEY,
    };
    resources.flat_map(|at| values_of(text, at, key).take(MAX_GUESSES)).collect()
}

fn write_marker(text: &str, at: usize, existing: Existing, mark: &str) -> Option<String> {
    let entry = format!("\"{KEY}\": \"{mark}\"");
    match existing {
        Existing::Nothing => insert(text, at, &format!("\"Metadata\": {{{entry}}}")),
        Existing::Metadata => insert(text, at, &entry),
        Existing::Marker(old) => Some(text[..at].to_owned() + &text[at..].replacen(old, mark, 1)),
    }
}

/// The positions, from `start` on, just after the colon of each `key:` or `"key":`.
fn values_of<'a>(text: &'a str, start: usize, key: &'a str) -> impl Iterator<Item = usize> + 'a {
    text[start..].match_indices(key).filter_map(move |(at, _)| {
        let (before, after) = (&text[..start + at], &text[start + at + key.len()..]);
        let value = after.trim_start_matches(['"', '\'']).trim_start();
        let value = value.strip_prefix(':')?;
        // The end of a longer key, or part of a type such as `AWS::Main::Thing`.
        if before.ends_with(|c: char| c.is_alphanumeric() || c == ':') || value.starts_with(':') {
            return None;
        }
        Some(text.len() - value.len())
    })
}

/// Makes `entry` the first of the mapping that starts at `at`.
fn insert(text: &str, at: usize, entry: &str) -> Option<String> {
    let rest = &text[at..];
    if let Some(inside) = rest.trim_start().strip_prefix('{') {
        let empty = inside.trim_start().starts_with('}');
        let (head, comma) = (&text[..text.len() - inside.len()], if empty { "" } else { ", " });
        return Some(format!("{head}{entry}{comma}{inside}"));
    }
    let (line, below) = rest.split_once('\n')?;
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with('#');
    let first = below.lines().find(is_content)?;
    let indent = &first[..first.len() - first.trim_start().len()];
    let newline = if line.ends_with('\r') { "\r\n" } else { "\n" };
    let head = &text[..text.len() - below.len()];
    Some(format!("{head}{indent}{entry}{newline}{below}"))
}
