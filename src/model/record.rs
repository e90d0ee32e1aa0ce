use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Name, Pin, Reference, StackId};

/// All that a scan needs to know of one revision of a stack, to tell without its template whether
/// it is healthy. This is a stored format: see `docs/catalog.md`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub stack: StackId,
    /// References that name a version, with or without a time, or a kept copy.
    pub versioned: BTreeSet<Reference>,
    /// The [`Name::hash`] of every parameter it reads, in any form.
    pub reads: BTreeSet<String>,
    /// The parameters that are its own resources.
    pub owns: BTreeSet<Name>,
    /// `versioned` leaves out a reference whose name was built from a parameter's value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl Record {
    /// The parameters whose change could call for a repair, or clear the way for one.
    pub fn watches(&self) -> impl Iterator<Item = &String> {
        let has_pins = self.partial || !self.versioned.is_empty();
        self.reads.iter().take(if has_pins { usize::MAX } else { 0 })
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
        self.reads.contains(&name.hash()) || self.owns.contains(name)
    }
}
