//! Reads a template, works out what it deploys, and edits its pins. No I/O.
//!
//! Templates are untrusted input, and can hold values: every limit here gives an [`Error`], and no
//! error quotes the template's text.

mod bindings;
mod budget;
mod deployment;
mod entries;
mod evaluate;
mod input;
mod lost;
mod marker;
mod marks;
mod node;
mod path;
mod piece;
mod producer;
mod reference;
mod splice;
mod value;
mod weight;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Reference, Stack};
use budget::Budget;
use node::Node;

pub use bindings::{Bindings, SsmParameter};
pub use deployment::{Deployment, Unit};
pub use entries::Entries;
pub use input::Input;
pub use lost::{Doubt, mask};
pub use path::Path;
pub use piece::Piece;
pub use producer::{has_transform, is_escaped};
pub use splice::{Moves, Stamp};
pub use value::Value;

/// Sixteen times what CloudFormation takes.
pub const MAX_BYTES: usize = 16_000_000;
/// Where serde_json stops, too.
const MAX_DEPTH: usize = 127;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the template is over the limit of {MAX_BYTES} bytes")]
    TooLarge,
    #[error("the template nests deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error(
        "the template's aliases or functions expand past the limit of 16 MB plus four times its \
         size, or copy over 16 times that"
    )]
    Expands,
    #[error("the template is not valid {0}")]
    Syntax(String),
    #[error("the template has no Resources section")]
    NoResources,
    #[error("the template has a malformed pin for {0}: expected NAME:VERSION:EPOCH_MS")]
    MalformedPin(String),
    #[error("the template has a reference cycle through {0}")]
    Cycle(String),
    #[error("the template cannot be edited safely: {0}")]
    Uneditable(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Json,
    Yaml,
}

impl Format {
    fn read(self, text: &str) -> Result<Node, Error> {
        let not_json = |error| Error::Syntax(format!("JSON: {error}"));
        match self {
            Self::Json => serde_json::from_str(text).map_err(not_json),
            Self::Yaml => yaml::read(text),
        }
    }
}

/// A template's text, and its tree with YAML's short tags written out as in JSON.
#[derive(Clone)]
pub struct Template {
    text: String,
    format: Format,
    tree: Node,
    /// The numbers of the marks in `text` that are known not to be lost characters.
    real_marks: BTreeSet<usize>,
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let text = without_byte_order_mark(text);
        let as_yaml = || Self::read(yaml::mend(text)?, Format::Yaml);
        if !text.trim_start().starts_with('{') {
            return as_yaml();
        }
        match Self::read(text.to_owned(), Format::Json) {
            // A YAML document can start with a brace too.
            Err(not_json @ Error::Syntax(_)) => match as_yaml() {
                Err(Error::Syntax(_)) => Err(not_json),
                read => read,
            },
            read => read,
        }
    }

    fn read(text: String, format: Format) -> Result<Self, Error> {
        let tree = format.read(&text)?;
        if !tree["Resources"].is_object() {
            return Err(Error::NoResources);
        }
        Ok(Self { text, format, tree, real_marks: BTreeSet::new() })
    }

    /// Reads an edit of this template's text. What was settled stays settled, unless marks came or
    /// went, which would number the rest differently.
    fn with_text(&self, text: String) -> Result<Self, Error> {
        let mut edited = Self::read(text, self.format)?;
        if edited.text.matches(marks::MARKS).eq(self.text.matches(marks::MARKS)) {
            edited.real_marks = self.real_marks.clone();
        }
        Ok(edited)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Every reference that is written out in full, deployed or not: CloudFormation checks the
    /// pins of the whole stored template.
    pub fn references(&self) -> Result<BTreeSet<Reference>, Error> {
        let mut found = Vec::new();
        visit_strings(&self.tree, &mut |text| found.extend(reference::scan(text)));
        let mut references = BTreeSet::new();
        for input in found {
            if let Input::Reference(reference) = input? {
                references.insert(reference);
            }
        }
        Ok(references)
    }

    /// The references in an Original template, each with the resources that hold it, if any might
    /// name a version. Most templates have none that does, and are not parsed.
    pub fn authored_references(
        text: &str,
        stack: &Stack,
    ) -> Result<BTreeMap<Reference, BTreeSet<String>>, Error> {
        let mut holders = BTreeMap::<_, BTreeSet<_>>::new();
        if !reference::may_choose_a_version(text) {
            return Ok(holders);
        }
        let original = Self::parse(text)?;
        let deployment = Deployment::new(&original, &Bindings::deployed(&original, stack))?;
        for reference in original.references()?.iter().chain(deployment.references()) {
            holders.entry(reference.clone()).or_default();
        }
        for (id, unit) in &deployment.resources {
            for reference in unit.references() {
                holders.entry(reference.clone()).or_default().insert(id.clone());
            }
        }
        Ok(holders)
    }

    fn section(&self, name: &str) -> impl Iterator<Item = (&str, &Node)> {
        self.tree[name].entries()
    }
}

/// GetTemplate returns one as `?`, like any other non-ASCII character.
fn without_byte_order_mark(text: &str) -> &str {
    let starts_with_a_yaml_key = text.starts_with("? ");
    match text.strip_prefix(['\u{feff}', '?']) {
        Some(rest) if !starts_with_a_yaml_key => rest,
        _ => text,
    }
}

/// Calls `visit` with every key and string under `node`.
fn visit_strings<'a>(node: &'a Node, visit: &mut impl FnMut(&'a str)) {
    match node {
        Node::String(text) => visit(text),
        Node::Array(items) => items.iter().for_each(|item| visit_strings(item, visit)),
        Node::Object(_) => node.entries().for_each(|(key, item)| {
            visit(key);
            visit_strings(item, visit);
        }),
        _ => {}
    }
}

/// Whether two trees have one shape, with each pair of keys or strings passing `agree`.
fn same_but(left: &Node, right: &Node, agree: &impl Fn(&str, &str) -> bool) -> bool {
    match (left, right) {
        (Node::String(left), Node::String(right)) => agree(left, right),
        (Node::Array(left), Node::Array(right)) => {
            let mut pairs = left.iter().zip(right);
            left.len() == right.len() && pairs.all(|(l, r)| same_but(l, r, agree))
        }
        (Node::Object(lefts), Node::Object(rights)) => {
            let mut pairs = left.entries().zip(right.entries());
            lefts.len() == rights.len()
                && pairs.all(|(l, r)| agree(l.0, r.0) && same_but(l.1, r.1, agree))
        }
        _ => left == right,
    }
}
