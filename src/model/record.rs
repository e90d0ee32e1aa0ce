use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Listing, Millis, Name, NameGlob, Pin, Reference, StackId, UnpinnedInput};

/// All that a scan needs to know of one revision of a stack, to tell without its template whether
/// it is healthy. This is a stored format: see `docs/catalog.md`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub stack: StackId,
    /// A record of an earlier edition lacks some of these fields, so its stack is read again.
    #[serde(default)]
    edition: u32,
    /// References that name a version, with or without a time, or a kept copy.
    pub versioned: BTreeSet<Reference>,
    /// The [`Name::hash`] of every parameter it reads, in any form.
    pub reads: BTreeSet<String>,
    /// The parameters that are its own resources.
    pub owns: BTreeSet<Name>,
    /// Versions of those that have the declared value. Only the command looks, and notes this.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub as_declared: BTreeMap<Name, Pin>,
    /// `versioned` leaves out a reference whose name was built from a parameter's value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// What every update looks up afresh.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unpinned: BTreeSet<UnpinnedInput>,
    /// `unpinned` leaves out such a name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hides_inputs: bool,
    /// When those were last deployed; 0 if its last operation was no deploy.
    #[serde(default)]
    pub deployed: Millis,
    /// The `Follow` of its `Custom::SsmPin`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follows: Vec<NameGlob>,
    /// The hashes of the names that `owns` leaves out, being built from a value.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub owns_hidden: BTreeSet<String>,
    /// What its tasks and builds read as they start. No event about these concerns the stack.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub run_time: BTreeSet<Name>,
    /// The hashes of the names that `run_time` leaves out.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub run_time_hidden: BTreeSet<String>,
}

impl Record {
    pub const EDITION: u32 = 2;

    pub fn new(stack: StackId) -> Self {
        Self {
            stack,
            edition: Self::EDITION,
            versioned: BTreeSet::new(),
            reads: BTreeSet::new(),
            owns: BTreeSet::new(),
            as_declared: BTreeMap::new(),
            partial: false,
            unpinned: BTreeSet::new(),
            hides_inputs: false,
            deployed: 0,
            follows: Vec::new(),
            owns_hidden: BTreeSet::new(),
            run_time: BTreeSet::new(),
            run_time_hidden: BTreeSet::new(),
        }
    }

    /// Whether it says all that a scan needs to know of this stack.
    pub fn vouches_for(&self, stack: &StackId) -> bool {
        self.stack == *stack && self.edition == Self::EDITION
    }

    /// The versions that it pins, copies apart.
    pub fn pins(&self) -> impl Iterator<Item = (&Name, Pin)> {
        let references = self.versioned.iter().filter(|r| r.name.copied_from().is_none());
        references.filter_map(|reference| Some((&reference.name, reference.pin()?)))
    }

    /// The versions that it reads copies of.
    pub fn kept_originals(&self) -> impl Iterator<Item = (Name, Pin)> {
        self.versioned.iter().filter_map(|reference| reference.name.copied_from())
    }

    pub fn mentions(&self, name: &Name) -> bool {
        let hash = name.hash();
        self.reads.contains(&hash) || self.owns.contains(name) || self.owns_hidden.contains(&hash)
    }

    /// Whether it has the name of a parameter that it reads, and not just the hash.
    pub fn spells_out(&self, name: &Name) -> bool {
        self.versioned.iter().any(|reference| reference.name == *name)
            || self.unpinned.iter().any(|input| input.lookup.name == *name)
    }

    pub fn reads_at_run_time(&self, name: &Name) -> bool {
        self.run_time.contains(name) || self.run_time_hidden.contains(&name.hash())
    }

    /// `None` if it leaves a name out. A kept copy counts as its original.
    pub fn listing(&self) -> Option<Listing> {
        let has_hashes = !self.owns_hidden.is_empty() || !self.run_time_hidden.is_empty();
        if self.partial || self.hides_inputs || has_hashes {
            return None;
        }
        let versioned = self.versioned.iter().map(|reference| &reference.name);
        let unpinned = self.unpinned.iter().map(|input| &input.lookup.name);
        let mut names = BTreeSet::new();
        for name in versioned.chain(unpinned).chain(&self.owns).chain(&self.run_time) {
            names.insert(name.copied_from().map_or_else(|| name.clone(), |(original, _)| original));
        }
        let parameters = names.iter().map(Name::to_string).collect();
        Some(Listing { stack: self.stack.clone(), parameters })
    }
}
