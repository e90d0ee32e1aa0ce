//! Compares one resource's declaration with its live properties. No I/O.
//!
//! It answers four questions: whether an update would undo a change made outside CloudFormation,
//! what a reference's deployed value was, with a fingerprint and without, and what a `?` stood for.
//! Each takes bounded work, and past the bound gives the answer that holds a repair.

mod compare;
mod declared;
mod effort;
mod identifier;
mod lists;
mod pattern;
mod places;
mod recover;
mod rewrites;
mod spelling;

use serde_json::Value as Node;

use crate::model::{Properties, Reference, Schema, Secret};
use crate::template::{Path, Unit};
use compare::Comparer;
use declared::{Declaration, Reader};
use effort::Effort;
use pattern::Pattern;

pub use identifier::{arn, identifier};

/// What is known of the value that a reference was deployed with.
pub enum Expected<'a> {
    Value(&'a Secret),
    /// Only its fingerprint. Each call costs an HMAC.
    Recognised(Box<dyn Fn(&str) -> bool + 'a>),
    Unknown,
}

/// What the stack's last deploy filled in.
pub trait Deployed {
    fn value(&self, reference: &Reference) -> Expected<'_>;
    fn physical_id(&self, logical_id: &str) -> Option<&str>;
}

/// A resource as it was deployed, and as it is now.
pub struct Resource<'a> {
    pub unit: &'a Unit,
    pub schema: &'a Schema,
    pub properties: &'a Properties,
    pub deployed: &'a dyn Deployed,
}

impl Resource<'_> {
    /// Where an update would undo a change made outside CloudFormation. A resource that is too
    /// intricate to compare has drifted at `Properties`.
    pub fn drift(&self) -> Vec<Path> {
        let effort = Effort::new();
        let mut declaration = self.declaration(None);
        declaration.add_defaults(&self.unit.kind);
        let paths = Comparer::new(&effort).drift(&declaration.properties, self.properties.expose());
        if effort.is_spent() {
            return vec![Path::of(["Properties"])];
        }
        paths
    }

    /// The deployed value of a reference that has a fingerprint, from anywhere in the resource.
    pub fn recover(&self, reference: &Reference) -> Option<Secret> {
        let Expected::Recognised(is_it) = self.deployed.value(reference) else {
            return None;
        };
        let declaration = self.declaration(Some(reference));
        recover::search(&declaration, self.properties.expose(), &is_it).map(Secret::new)
    }

    /// The one text that every place which the reference reaches has. `None` if any place cannot be
    /// read, or can be read in two ways.
    pub fn agreed(&self, reference: &Reference) -> Option<Secret> {
        let declaration = self.declaration(Some(reference));
        agreed(&declaration, self.properties.expose(), uses(self.unit, reference))
    }

    /// `text`, one of this resource's strings as the template has it, with each `?` as it is live.
    /// `None` unless every place where the string may have landed can be read, and they agree.
    pub fn spelling(&self, text: &str) -> Option<String> {
        spelling::restore(text, &self.declaration(None), self.properties.expose())
    }

    fn declaration(&self, sought: Option<&Reference>) -> Declaration<'_> {
        Reader::new(self.deployed, sought).resource(self.unit, self.schema)
    }
}

/// As [`Resource::agreed`], for an Output whose deployed text DescribeStacks gave.
pub fn agreed_in_output(
    unit: &Unit,
    text: &Secret,
    reference: &Reference,
    deployed: &dyn Deployed,
) -> Option<Secret> {
    let declaration = Reader::new(deployed, Some(reference)).output(unit);
    let value = agreed(&declaration, &Node::from(text.expose()), uses(unit, reference))?;
    // DescribeStacks gives `?` for any non-ASCII character.
    (!value.expose().contains('?')).then_some(value)
}

fn uses(unit: &Unit, reference: &Reference) -> usize {
    unit.references().filter(|used| *used == reference).count()
}

fn agreed(declaration: &Declaration, live: &Node, uses: usize) -> Option<Secret> {
    let effort = Effort::new();
    let mut values = Vec::new();
    for place in places::find(declaration, live, &Pattern::has_sought, &effort)? {
        for value in place.pattern.sought_in(&place.text, &effort)? {
            // These may be escapes that parsing has undone, or members that AWS has added.
            let is_escaped = |c: char| !matches!(c, ' '..='~') || matches!(c, '"' | '\\');
            // AWS masks what it will not show, such as a nested stack's `NoEcho` parameters.
            let is_masked = value.len() > 1 && value.bytes().all(|byte| byte == b'*');
            if value.is_empty() || is_masked || (place.is_in_json && value.contains(is_escaped)) {
                return None;
            }
            values.push(Secret::new(value));
        }
    }
    // Counting shows that no use was overlooked, wherever in the declaration it is.
    let is_complete = values.len() == uses && !effort.is_spent();
    values.dedup();
    if is_complete && values.len() == 1 { values.pop() } else { None }
}
