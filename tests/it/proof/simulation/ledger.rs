//! What the judge has to remember, because the account no longer shows it.

use std::collections::BTreeMap;

use aws_sim::Parameter;

#[derive(Default)]
pub struct Ledger {
    /// The value of every version that the owner has written, by name and time.
    values: BTreeMap<(String, i64), String>,
    pub edits: Vec<Edit>,
    pub correctables: Vec<Correctable>,
    pub bucket_was_emptied: bool,
}

/// A change made outside CloudFormation.
#[derive(Debug)]
pub struct Edit {
    pub stack: String,
    pub id: String,
    /// Empty if the resource was deleted.
    pub path: &'static str,
    pub at: i64,
}

/// A pin that one of the function's updates kept, or gave a value not known to be the same.
pub struct Correctable {
    pub stack: String,
    pub name: String,
    /// The pin's time.
    pub time: i64,
    /// When the update began.
    pub at: i64,
    /// The value did change, and the function must have known.
    pub is_certain: bool,
}

impl Ledger {
    pub fn remember(&mut self, version: Parameter) {
        self.values.insert((version.name, version.modified), version.value);
    }

    pub fn value(&self, name: &str, time: i64) -> Option<&String> {
        self.values.get(&(name.to_owned(), time))
    }

    /// When the place was last edited, up to the time `by`.
    pub fn last_edit(&self, stack: &str, id: &str, path: &str, by: i64) -> Option<i64> {
        let mut edits = self.edits.iter().filter(|edit| edit.at <= by);
        let edit = edits.rfind(|edit| edit.stack == stack && edit.id == id && edit.path == path);
        edit.map(|edit| edit.at)
    }
}
