//! Names parameters in messages. A template can build one's name from another's value, and no value
//! may be shown.

use std::collections::BTreeMap;

use super::Facts;
use crate::model::{Lookup, Name};

impl Facts {
    /// The name, with any part that came from a stack parameter's value written as in `Fn::Sub`.
    pub fn label(&self, name: &Name) -> String {
        if self.written_out.contains(name) {
            return name.to_string();
        }
        let mut values: Vec<_> = self.values_within(name.as_str()).into_iter().collect();
        values.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));

        let (mut label, mut rest) = (String::new(), name.as_str());
        while let Some(next) = rest.chars().next() {
            match values.iter().find(|(value, _)| rest.starts_with(value)) {
                Some((value, key)) => {
                    label += &format!("${{{key}}}");
                    rest = &rest[value.len()..];
                }
                None => {
                    label.push(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        label
    }

    pub(super) fn label_lookup(&self, lookup: &Lookup) -> String {
        format!("{}{}", self.label(&lookup.name), lookup.selector)
    }

    /// Whether the name can be shown and stored as it is.
    pub(super) fn holds_no_value(&self, name: &Name) -> bool {
        self.written_out.contains(name) || self.values_within(name.as_str()).is_empty()
    }

    /// For a name in a resource's properties. Only a resource that reads a value can put one there.
    pub(super) fn holds_no_value_in(&self, resource: &str, name: &Name) -> bool {
        let unit = self.deployment.resources.get(resource);
        unit.is_some_and(|unit| unit.reads.is_empty()) || self.holds_no_value(name)
    }

    pub(super) fn label_in(&self, resource: &str, name: &Name) -> String {
        if self.holds_no_value_in(resource, name) { name.to_string() } else { self.label(name) }
    }

    /// A message from AWS, with labels for the parameters that have been read or were `asked` for.
    pub fn redact(&self, message: &str, asked: &[Lookup]) -> String {
        let mut message = message.to_owned();
        for Lookup { name, .. } in self.parameters.lookups().chain(asked) {
            if message.contains(name.key()) {
                message = message.replace(name.key(), self.label(name).trim_start_matches('/'));
            }
        }
        message
    }

    /// Each value or list item, deployed or new, that occurs in `text`, and whose it is.
    fn values_within(&self, text: &str) -> BTreeMap<&str, &str> {
        let mut found = BTreeMap::new();
        for (key, parameter) in &self.bindings.ssm {
            let deployed = self.stack.parameters.get(key).and_then(|given| given.resolved.as_ref());
            // A value that has not been fetched cannot have gone into a name.
            let new = parameter.lookup.as_ref().and_then(|l| self.parameters.get(l).ok()?);
            for value in deployed.into_iter().chain(new.map(|new| &new.value)) {
                for item in value.expose().split(',').map(str::trim) {
                    if !item.is_empty() && text.contains(item) {
                        found.entry(item).or_insert(key.as_str());
                    }
                }
            }
        }
        found
    }
}
