//! What is known of a stack so far.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::{Answer, Fact, Need, Parameters, Stop};
use crate::model::{Lookup, Millis, Name, Reference, Stack, Takes, UnpinnedInput};
use crate::template::{self, Bindings, Deployment, Doubt, Template, Unit};

pub struct Facts {
    pub stack: Stack,
    pub now: Millis,
    /// The Processed stage, which is the one that holds the pins.
    pub template: Template,
    pub parameters: Parameters,
    pub(super) bindings: Bindings,
    pub(super) deployment: Deployment,
    /// Every pin and kept copy, and the references with a bare version that get deployed.
    pub(super) versioned: BTreeSet<Reference>,
    /// The names that the template or a stack parameter gives whole, which hold no value.
    pub(super) written_out: BTreeSet<Name>,
    pub(super) fetched: BTreeMap<Need, Fact>,
    /// The evidence on lost characters has been used.
    pub(super) marks_are_settled: bool,
    doubts: OnceCell<Vec<Doubt>>,
}

/// The references that the pin check covers, of those `written` out and those deployed.
pub(super) fn versioned(
    mut written: BTreeSet<Reference>,
    deployment: &Deployment,
) -> BTreeSet<Reference> {
    written.retain(|reference| reference.time.is_some() || reference.name.copied_from().is_some());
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
        let mut written_out: BTreeSet<_> = typed.map(|lookup| lookup.name.clone()).collect();
        for Reference { name, .. } in &written {
            written_out.insert(name.clone());
            written_out.extend(name.copied_from().map(|(original, _)| original));
        }
        Ok(Self {
            written_out,
            versioned: versioned(written, &deployment),
            stack,
            now,
            template,
            bindings,
            deployment,
            parameters: Parameters::default(),
            fetched: BTreeMap::new(),
            marks_are_settled: false,
            doubts: OnceCell::new(),
        })
    }

    /// Takes the template of a [`Stop::Restored`].
    pub fn restore(&mut self, template: Template) -> Result<(), template::Error> {
        self.bindings = Bindings::deployed(&template, &self.stack);
        self.deployment = Deployment::new(&template, &self.bindings)?;
        self.template = template;
        self.marks_are_settled = true;
        self.doubts.take();
        Ok(())
    }

    /// The deployed strings that may have lost characters.
    pub(super) fn doubts(&self) -> &[Doubt] {
        self.doubts.get_or_init(|| self.template.doubts(&self.stack, &self.deployment))
    }

    /// The resources that hold a reference, as they were deployed.
    pub(super) fn holders(&self, reference: &Reference) -> Vec<(&str, &Unit)> {
        let resources = self.deployment.resources.iter();
        let holders = resources.filter(|(_, unit)| unit.references().any(|held| held == reference));
        holders.map(|(id, unit)| (id.as_str(), unit)).collect()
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

    /// The same, less what the pin check covers, and with the types that each reader takes.
    pub(super) fn unpinned_inputs(&self) -> BTreeSet<UnpinnedInput> {
        let mut inputs = BTreeSet::new();
        for reference in self.deployment.references().filter(|r| !self.versioned.contains(r)) {
            inputs
                .insert(UnpinnedInput { lookup: reference.lookup(), takes: Takes::of(reference) });
        }
        for (key, parameter) in &self.bindings.ssm {
            if let Some(lookup) = parameter.lookup.clone() {
                inputs.insert(UnpinnedInput { lookup, takes: self.takes(key) });
            }
        }
        inputs
    }

    pub(super) fn unpinned_inputs_from(&self, name: &Name) -> BTreeSet<UnpinnedInput> {
        self.unpinned_inputs().into_iter().filter(|input| input.lookup.name == *name).collect()
    }

    /// The types that a stack parameter which names a Parameter Store parameter takes.
    pub(super) fn takes(&self, key: &str) -> Takes {
        if !self.bindings.ssm.get(key).is_some_and(|parameter| parameter.fetches_value) {
            Takes::Anything
        } else if self.bindings.is_list(key) {
            Takes::StringList
        } else {
            Takes::String
        }
    }

    /// Roughly the bytes that it takes, with what is held beside it while a visit waits.
    pub fn weight(&self) -> usize {
        // The Processed and Original texts, and the update's with its request.
        const COPIES_OF_THE_TEXT: usize = 8;
        self.template.weight()
            + self.deployment.weight()
            + COPIES_OF_THE_TEXT * self.template.text().len()
    }

    /// The names of all the parameters that the stack reads.
    pub fn reads(&self) -> BTreeSet<Name> {
        let versioned = self.versioned.iter().map(|r| r.name.clone());
        let unpinned = self.unpinned_lookups().map(|lookup| lookup.name);
        let originals = self.versioned.iter().filter_map(|r| Some(r.name.copied_from()?.0));
        versioned.chain(unpinned).chain(originals).collect()
    }
}
