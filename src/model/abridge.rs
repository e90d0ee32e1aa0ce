//! Shortens a report that Lambda would refuse as a response.

use std::collections::BTreeSet;

use super::{Entry, Report};

const KEPT_OF_EACH_LIST: usize = 20;

impl Entry {
    /// How many changes, reasons and notes it lists.
    pub fn details(&self) -> usize {
        let properties = self.effects.changes.iter().map(|change| change.properties.len().max(1));
        properties.sum::<usize>()
            + self.effects.outputs.len()
            + self.reasons.len()
            + self.notes.len()
    }

    /// Leaves the first few of each list, and one of each code.
    pub fn abridge(&mut self) {
        let before = self.details();
        self.effects.changes.truncate(KEPT_OF_EACH_LIST);
        for change in &mut self.effects.changes {
            change.properties.truncate(KEPT_OF_EACH_LIST);
        }
        self.effects.outputs.truncate(KEPT_OF_EACH_LIST);
        keep_first_and_each_code(&mut self.reasons, |hold| hold.code);
        keep_first_and_each_code(&mut self.notes, |note| note.code);
        self.effects.changes.shrink_to_fit();
        self.abridged |= self.details() < before;
    }
}

fn keep_first_and_each_code<T, Code: Ord>(items: &mut Vec<T>, code: impl Fn(&T) -> Code) {
    let (mut seen, mut count) = (BTreeSet::new(), 0);
    items.retain(|item| {
        count += 1;
        seen.insert(code(item)) || count <= KEPT_OF_EACH_LIST
    });
    items.shrink_to_fit();
}

impl Report {
    /// Abridges entries, and then leaves the last ones out, until its JSON is within `bytes`.
    pub fn fit(&mut self, bytes: usize) {
        let size = |entry: &Entry| serde_json::to_vec(entry).map_or(0, |json| json.len() + 1);
        if self.stacks.iter().map(size).sum::<usize>() <= bytes {
            return;
        }
        let (count, mut total) = (self.stacks.len(), 0);
        self.stacks.retain_mut(|entry| {
            entry.abridge();
            total += size(entry);
            total <= bytes
        });
        self.complete &= self.stacks.len() == count;
    }
}
