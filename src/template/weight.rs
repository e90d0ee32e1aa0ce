//! How much memory a template and its deployment hold, estimated on the high side.

use std::collections::BTreeMap;

use super::node::{Indexed, Mapping};
use super::{Deployment, Input, Node, Template, Unit, Value};

/// What the allocator may add to a block: a header, and rounding up.
const BLOCK_OVERHEAD: usize = 32;

impl Template {
    /// Its bytes in memory. An edit, or a search for doubts, briefly holds another tree or two.
    pub fn weight(&self) -> usize {
        string(&self.text) + node(&self.tree) + b_tree::<usize, ()>(self.real_marks.len())
    }
}

impl Deployment {
    /// Its bytes in memory.
    pub fn weight(&self) -> usize {
        let marked = self.marked.iter().map(string).sum::<usize>();
        units(&self.resources)
            + units(&self.outputs)
            + marked
            + b_tree::<String, ()>(self.marked.len())
    }
}

fn node(tree: &Node) -> usize {
    match tree {
        Node::Null => 0,
        Node::Literal(text) | Node::String(text) => block(text.len()),
        Node::Array(items) => block(size_of_val(&**items)) + items.iter().map(node).sum::<usize>(),
        Node::Object(mapping) => {
            let contents = tree.entries().map(|(key, item)| block(key.len()) + node(item));
            slots(mapping) + contents.sum::<usize>()
        }
    }
}

fn slots(mapping: &Mapping) -> usize {
    match mapping {
        Mapping::Short(entries) => block(size_of_val(&**entries)),
        // A list of entries with their hashes, and an index that may be under half full.
        Mapping::Long(indexed) => {
            block(size_of::<Indexed>())
                + block(indexed.len() * size_of::<(usize, Box<str>, Node)>())
                + block(3 * indexed.len() * size_of::<usize>())
        }
    }
}

fn unit(unit: &Unit) -> usize {
    let inputs = list(&unit.inputs, |(path, read)| list(&path.0, string) + input(read));
    let reads = unit.reads.iter().map(string).sum::<usize>();
    string(&unit.kind) + value(&unit.body) + inputs + reads + b_tree::<String, ()>(unit.reads.len())
}

fn input(input: &Input) -> usize {
    match input {
        Input::Reference(reference) => block(reference.name.as_str().len()),
        Input::Attribute { resource, name } => string(resource) + name.as_ref().map_or(0, string),
        Input::Unnamed | Input::Secret | Input::StackOutput => 0,
    }
}

fn value(evaluated: &Value) -> usize {
    match evaluated {
        Value::Absent => 0,
        Value::Text(text) | Value::Hidden { parameter: text, .. } => string(text),
        Value::Attribute { resource, name } => {
            block(resource.len()) + block(name.as_deref().map_or(0, str::len))
        }
        Value::List(parts) | Value::Concat(parts) => list(parts, value),
        Value::Call(name, parts) => block(name.len()) + list(parts, value),
        Value::Either(parts) => {
            block(size_of_val(&**parts)) + parts.iter().map(value).sum::<usize>()
        }
        Value::Map(entries) => {
            let slots = block(entries.iter().len() * size_of::<(String, Value)>());
            slots + entries.iter().map(|(key, item)| string(key) + value(item)).sum::<usize>()
        }
    }
}

fn block(bytes: usize) -> usize {
    if bytes == 0 { 0 } else { bytes + BLOCK_OVERHEAD }
}

fn string(text: &String) -> usize {
    block(text.capacity())
}

fn list<T>(items: &Vec<T>, weigh: impl Fn(&T) -> usize) -> usize {
    block(items.capacity() * size_of::<T>()) + items.iter().map(weigh).sum::<usize>()
}

fn units(entries: &BTreeMap<String, Unit>) -> usize {
    let contents = entries.iter().map(|(key, item)| string(key) + unit(item));
    b_tree::<String, Unit>(entries.len()) + contents.sum::<usize>()
}

/// The standard B-tree's nodes have room for eleven entries, and hold five or more once they split.
fn b_tree<K, V>(entries: usize) -> usize {
    const ROOM: usize = 11;
    let leaf = block(16 + ROOM * size_of::<(K, V)>());
    match entries {
        0 => 0,
        1..=ROOM => leaf,
        _ => (entries / 5 + 1) * (leaf + (ROOM + 1) * size_of::<usize>()),
    }
}
