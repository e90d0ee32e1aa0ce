//! `Fn::FindInMap`.

use std::collections::BTreeSet;

use super::functions::may_be_read_alike;
use super::{Evaluator, pay_for};
use crate::template::reference::OPEN;
use crate::template::{Budget, Error, Node, Value, visit_strings};

/// A mapping's name, and its two levels of keys.
const KEYS: usize = 3;

/// A string in `Mappings` that holds a dynamic reference.
pub(super) struct MappedReference<'a> {
    keys: Vec<&'a str>,
    text: &'a str,
}

impl MappedReference<'_> {
    fn may_be_found_by(&self, lookup: &[Value]) -> bool {
        let mut pairs = self.keys.iter().zip(lookup);
        pairs.all(|(key, asked)| match asked.as_literal() {
            Some(asked) => may_be_read_alike(key, asked),
            None => true,
        })
    }
}

pub(super) fn references(mappings: &Node) -> Vec<MappedReference<'_>> {
    let mut found = Vec::new();
    collect_references(mappings, &mut Vec::new(), &mut found);
    found
}

fn collect_references<'a>(
    node: &'a Node,
    keys: &mut Vec<&'a str>,
    found: &mut Vec<MappedReference<'a>>,
) {
    if keys.len() == KEYS || !node.is_object() {
        return visit_strings(node, &mut |text| {
            if text.contains(OPEN) {
                found.push(MappedReference { keys: keys.clone(), text });
            }
        });
    }
    for (key, item) in node.entries() {
        keys.push(key);
        collect_references(item, keys, found);
        keys.pop();
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn find_in_map(&mut self, arguments: &'a [Node]) -> Result<Value, Error> {
        let arguments = self.values(arguments)?;
        self.mapped_value(arguments)
    }

    pub(super) fn mapped_value(&mut self, mut arguments: Vec<Value>) -> Result<Value, Error> {
        if let Some(node) = self.mapped_node(&arguments) {
            return self.copy_of_mapped(node);
        }
        self.searched_mappings = true;
        let references = self.references_within_reach(&arguments)?;
        arguments.push(references);
        Ok(Value::Call("Fn::FindInMap".into(), arguments))
    }

    pub(super) fn mapped_node(&mut self, keys: &[Value]) -> Option<&'a Node> {
        let mut node = &self.template.tree["Mappings"];
        for key in keys.iter().take(KEYS) {
            let (key, item) = node.entry(key.as_text()?)?;
            self.used(key);
            node = item;
        }
        Some(node)
    }

    pub(super) fn copy_of_mapped(&mut self, node: &'a Node) -> Result<Value, Error> {
        let value = self.value(node)?;
        pay_for(&value, &mut self.budget)?;
        Ok(value)
    }

    /// The references that a lookup which cannot be followed might give.
    fn references_within_reach(&mut self, lookup: &[Value]) -> Result<Value, Error> {
        let asked: usize = lookup.iter().filter_map(Value::as_text).map(str::len).sum();
        let mut texts = BTreeSet::new();
        for mapped in &self.mapped_references {
            let keys: usize = mapped.keys.iter().map(|key| key.len()).sum();
            self.budget.work(Budget::NODE + asked + keys + mapped.text.len())?;
            if mapped.may_be_found_by(lookup) {
                texts.insert(mapped.text);
            }
        }
        let references = texts.into_iter().map(|text| Value::Text(text.to_owned()));
        let references = Value::List(references.collect());
        pay_for(&references, &mut self.budget)?;
        Ok(references)
    }
}
