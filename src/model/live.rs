//! What a resource is running with, as opposed to what its template says.

use std::fmt;

use serde_json::Value as Node;

/// What came of asking Cloud Control for a resource.
pub enum Live {
    Found(Properties),
    NotFound,
    /// It may not be read, or the request made no sense for it.
    Unreadable,
    NoReadHandler,
}

/// A resource's properties from Cloud Control. They are as secret as parameters' values, so there
/// is no `Display` or `Serialize`.
#[derive(Clone)]
pub struct Properties {
    tree: Node,
    weight: usize,
}

impl Properties {
    /// `None` unless `text` is a JSON object. There is no error, because one could quote the text.
    pub fn parse(text: &str) -> Option<Self> {
        let tree = serde_json::from_str(text).ok().filter(Node::is_object)?;
        Some(Self { weight: weigh(&tree), tree })
    }

    /// Roughly how many bytes of memory it takes.
    pub fn weight(&self) -> usize {
        self.weight
    }

    pub(crate) fn expose(&self) -> &Node {
        &self.tree
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<properties>")
    }
}

fn weigh(node: &Node) -> usize {
    let contents = match node {
        Node::String(text) => text.len(),
        Node::Array(items) => items.iter().map(weigh).sum(),
        Node::Object(entries) => entries.iter().map(|(key, item)| key.len() + weigh(item)).sum(),
        _ => 0,
    };
    size_of::<Node>() + contents
}
