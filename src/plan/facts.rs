//! What is known of a stack so far.

use std::collections::{BTreeMap, BTreeSet};

use super::{Answer, Fact, Need, Parameters, Stop};
use crate::model::{Lookup, Millis, Name, Reference, Stack};
use crate::template::{self, Bindings, Deployment, Template};

pub struct Facts {
    pub stack: Stack,
    pub now: Millis,
    /// The Processed stage, which is the one that holds the pins.
    pub template: Template,
    pub parameters: Parameters,
    pub(super) bindings: Bindings,
    pub(super) deployment: Deployment,
    /// Every pin, and the references with a bare version that get deployed.
    pub(super) versioned: BTreeSet<Reference>,
    /// The names that the template or a stack parameter gives whole, which hold no value.
    pub(super) written_out: BTreeSet<Name>,
    pub(super) fetched: BTreeMap<Need, Fact>,
}

/// The references that the pin check covers, of those `written` out and those deployed.
pub(super) fn versioned(
    mut written: BTreeSet<Reference>,
    deployment: &Deployment,
) -> BTreeSet<Reference> {
    written.retain(|reference| reference.time.is_some());
    let deployed = deployment.references().filter(|reference| reference.version.is_some());
    written.extend(deployed.cloned());
    written
}

impl Facts {
    pub fn new(stack: Stack, template: Template, now: Millis) -> Result<Self, template::Error> {
        let bindings = Bindings::deployed(&template, &stack);
        let deployment = Deployment::new(&template, &bindings)?;
        let written = template.references()?;
        let typed = bindings.ssm.values().filter_map(|parameter| parameter.lookup.as_ref());
        let names = written.iter().map(|reference| &reference.name);
        Ok(Self {
            written_out: names.chain(typed.map(|lookup| &lookup.name)).cloned().collect(),
            versioned: versioned(written, &deployment),
            stack,
            now,
            template,
            bindings,
            deployment,
            parameters: Parameters::default(),
            fetched: BTreeMap::new(),
        })
    }

    pub fn learn(&mut self, need: Need, fact: Fact) {
        self.fetched.insert(need, fact);
    }

    pub fn knows(&self, need: &Need) -> bool {
        match need {
            Need::Parameter(lookup) => self.parameters.get(lookup).is_ok(),
            other => self.fetched.contains_key(other),
        }
    }

    /// Asks for many at once, so that they are fetched side by side.
    pub(super) fn require(&self, needs: impl IntoIterator<Item = Need>) -> Answer<()> {
        let needs: BTreeSet<_> = needs.into_iter().filter(|need| !self.knows(need)).collect();
        if needs.is_empty() { Ok(()) } else { Err(Stop::Needs(needs)) }
    }

    /// Everything that an update of the stack would look up with no pin to check it against.
    pub(super) fn unpinned_lookups(&self) -> impl Iterator<Item = Lookup> {
        let references = self.deployment.references().filter(|r| r.time.is_none());
        let typed = self.bindings.ssm.values().filter_map(|p| p.lookup.clone());
        references.map(Reference::lookup).chain(typed)
    }

    /// The names of all the parameters that the stack reads.
    pub(super) fn reads(&self) -> BTreeSet<Name> {
        let versioned = self.versioned.iter().map(|r| r.name.clone());
        let unpinned = self.unpinned_lookups().map(|lookup| lookup.name);
        versioned.chain(unpinned).collect()
    }
}
