//! Walks the strings of a template, and says where each one is.

use crate::template::marks::Marked;
use crate::template::{Node, Path};

/// Far beyond the keys on any real path. Stopping here keeps the work for each string small.
const MAX_KEY_BYTES: usize = 2048;

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Item { index: usize, of: usize },
}

pub(super) struct Place<'a> {
    /// From the root of the template. The steps to a key end with that key.
    pub steps: Vec<Step<'a>>,
    pub is_key: bool,
}

impl<'a> Place<'a> {
    /// Such as `Resources`.
    pub fn section(&self) -> &'a str {
        self.key(0)
    }

    /// The logical ID or name of the section's entry.
    pub fn owner(&self) -> &'a str {
        self.key(1)
    }

    /// The key taken at `depth`, or an empty string.
    pub fn key(&self, depth: usize) -> &'a str {
        match self.steps.get(depth) {
            Some(Step::Key(key)) => key,
            _ => "",
        }
    }

    /// Where it is within its owner.
    pub fn path(&self) -> Path {
        Path::of(self.steps.iter().skip(2).map(|step| match step {
            Step::Key(key) => Marked::read(key).text,
            Step::Item { index, .. } => index.to_string(),
        }))
    }

    /// Whether `Fn::Join` may put other text before the string.
    pub fn is_joined(&self) -> bool {
        let nearest_key = self.steps.iter().rfind(|step| matches!(step, Step::Key(_)));
        matches!(nearest_key, Some(Step::Key("Fn::Join")))
    }
}

/// Calls `visit` with every key and string of `tree`.
pub(super) fn walk<'a>(tree: &'a Node, mut visit: impl FnMut(&Place<'a>, &'a str)) {
    descend(tree, &mut Place { steps: Vec::new(), is_key: false }, &mut visit);
}

fn descend<'a>(node: &'a Node, place: &mut Place<'a>, visit: &mut impl FnMut(&Place<'a>, &'a str)) {
    match node {
        Node::String(text) => visit(place, text),
        Node::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                place.steps.push(Step::Item { index, of: items.len() });
                descend(item, place, visit);
                place.steps.pop();
            }
        }
        Node::Object(_) => {
            for (key, item) in node.entries() {
                place.steps.push(Step::Key(&key[..key.floor_char_boundary(MAX_KEY_BYTES)]));
                place.is_key = true;
                visit(place, key);
                place.is_key = false;
                descend(item, place, visit);
                place.steps.pop();
            }
        }
        _ => {}
    }
}

/// What `steps` lead to in another tree. In a list of another length, the items may have shifted.
pub(super) fn follow<'a>(mut node: &'a Node, steps: &[Step]) -> Option<&'a Node> {
    let mut bytes_left = MAX_KEY_BYTES;
    for step in steps {
        node = match (*step, node) {
            (Step::Key(key), _) => {
                bytes_left = bytes_left.checked_sub(key.len())?;
                node.get(key)?
            }
            (Step::Item { index, of }, Node::Array(items)) if items.len() == of => &items[index],
            _ => return None,
        };
    }
    Some(node)
}
