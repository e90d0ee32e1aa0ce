//! Builds a tree from CloudFormation's YAML.
//!
//! Scalars stay text. CloudFormation reads `0080` and `yes` by rules of its own, and nothing here
//! is ever written back from the tree.

mod libyaml;
mod mend;

use std::collections::HashMap;

use libyaml_safer::{EventData, ScalarStyle};

use super::node::Indexed;
use super::{Budget, Error, MAX_DEPTH, Node};
use libyaml::Events;

pub(super) use libyaml::{explicit_keys, scan};
pub(super) use mend::mend;

pub(super) fn read(text: &str) -> Result<Node, Error> {
    let mut reader =
        Reader { events: Events::new(text)?, anchors: HashMap::new(), budget: Budget::new(text) };
    loop {
        match reader.events.next()? {
            EventData::StreamStart { .. } | EventData::DocumentStart { .. } => {}
            EventData::StreamEnd => return Ok(Node::Null),
            event => {
                let tree = reader.node(event, 0)?;
                reader.finish()?;
                return Ok(tree);
            }
        }
    }
}

struct Reader {
    events: Events,
    anchors: HashMap<String, Node>,
    budget: Budget,
}

impl Reader {
    /// Refuses a second document: which of the two CloudFormation deployed would be a guess.
    fn finish(&mut self) -> Result<(), Error> {
        loop {
            match self.events.next()? {
                EventData::StreamEnd => return Ok(()),
                EventData::DocumentStart { .. } | EventData::DocumentEnd { .. } => {}
                EventData::Scalar { value, .. } if is_null(&value) => {}
                _ => return Err(syntax("it has several documents")),
            }
        }
    }

    fn node(&mut self, event: EventData, depth: usize) -> Result<Node, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        let (node, anchor, tag) = match event {
            EventData::Alias { anchor } => {
                let Some(target) = self.anchors.get(&anchor) else {
                    return Err(syntax("an alias is not defined, or is inside its own anchor"));
                };
                return copy(target, depth, &mut self.budget);
            }
            EventData::Scalar { value, style, anchor, tag, .. } => {
                let is_bare = style == ScalarStyle::Plain && tag.is_none();
                let node = if is_bare && is_null(&value) {
                    Node::Null
                } else {
                    Node::String(value.as_str().into())
                };
                (node, anchor, tag)
            }
            EventData::SequenceStart { anchor, tag, .. } => {
                (self.sequence(depth + 1)?, anchor, tag)
            }
            EventData::MappingStart { anchor, tag, .. } => (self.mapping(depth + 1)?, anchor, tag),
            _ => return Err(syntax("it ends early")),
        };
        let node = expand(tag.as_deref(), node);
        if let Some(anchor) = anchor {
            let kept = copy(&node, 0, &mut self.budget)?;
            self.anchors.insert(anchor, kept);
        }
        Ok(node)
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, Error> {
        let mut items = Vec::new();
        loop {
            match self.events.next()? {
                EventData::SequenceEnd => return Ok(Node::Array(items.into())),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Node, Error> {
        let mut entries = Indexed::new();
        loop {
            let key = match self.events.next()? {
                EventData::MappingEnd => return Ok(entries.into()),
                event => match self.node(event, depth)? {
                    Node::String(key) => key,
                    Node::Null => "null".into(),
                    _ => return Err(syntax("a key is not text")),
                },
            };
            let event = self.events.next()?;
            match self.node(event, depth)? {
                Node::Array(merged) if &*key == "<<" => merge(&mut entries, merged.into()),
                merged @ Node::Object(_) if &*key == "<<" => merge(&mut entries, vec![merged]),
                value => drop(entries.insert(key, value)),
            }
        }
    }
}

fn syntax(problem: &str) -> Error {
    Error::Syntax(format!("YAML: {problem}"))
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// `!Sub x` is short for `{"Fn::Sub": x}`.
fn expand(tag: Option<&str>, node: Node) -> Node {
    let function = match tag.and_then(|tag| tag.strip_prefix('!')) {
        None | Some("") => return node,
        Some(name @ ("Ref" | "Condition")) => name.to_owned(),
        Some(name) => format!("Fn::{name}"),
    };
    Indexed::from([(function.into(), node)]).into()
}

/// `<<` supplies the keys that a mapping does not have itself.
fn merge(entries: &mut Indexed, merged: Vec<Node>) {
    for node in merged {
        let Node::Object(defaults) = node else {
            continue;
        };
        for (key, value) in defaults.into_entries() {
            entries.entry(key).or_insert(value);
        }
    }
}

/// Clones a node that is to sit at `depth`, if the limits allow.
fn copy(node: &Node, depth: usize, budget: &mut Budget) -> Result<Node, Error> {
    fn weigh(node: &Node, depth: usize, budget: &mut Budget) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        budget.spend(Budget::NODE + node.as_str().map_or(0, str::len))?;
        match node {
            Node::Array(items) => items.iter().try_for_each(|i| weigh(i, depth + 1, budget)),
            Node::Object(_) => node.entries().try_for_each(|(key, item)| {
                budget.spend(Budget::NODE + key.len())?;
                weigh(item, depth + 1, budget)
            }),
            _ => Ok(()),
        }
    }
    weigh(node, depth, budget)?;
    Ok(node.clone())
}
