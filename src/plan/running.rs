//! Puts questions to the stack's live resources. The template says what was deployed; only they say
//! what is running.

use std::collections::BTreeMap;

use super::need::together;
use super::pins::check;
use super::{Answer, Facts, Need};
use crate::live::{self, Deployed, Expected};
use crate::model::{Fingerprint, Live, Name, ParameterType, Pin, Reference, Secret, Version};
use crate::plan::resource_types::is_custom;
use crate::template::Unit;

/// What came of trying to read one resource.
pub(super) enum Reading<'a> {
    Found(live::Resource<'a>),
    /// It was deleted, or goes by an identifier that ssm-pin did not guess.
    NotFound,
    /// It may not be read, or cannot be identified.
    Unreadable,
    /// No resource of its type can be read.
    NoReadHandler,
}

/// What is known of the value that a reference was deployed with.
enum Memory<'a> {
    Value(&'a Secret),
    Fingerprint(&'a Name, Pin, &'a Fingerprint),
}

pub(super) struct Running<'a> {
    facts: &'a Facts,
    physical_ids: &'a BTreeMap<String, String>,
    memories: BTreeMap<&'a Reference, Memory<'a>>,
}

impl<'a> Running<'a> {
    /// `units` are the resources that will be read, whose schemas are fetched at the same time.
    pub fn new<'u>(facts: &'a Facts, units: impl IntoIterator<Item = &'u Unit>) -> Answer<Self> {
        let kinds = units.into_iter().map(|unit| &unit.kind).filter(|kind| !is_custom(kind));
        let schemas = kinds.map(|kind| Need::Schema(kind.clone()));
        facts.require(schemas.chain([Need::PhysicalIds, Need::History]))?;

        let mut memories = BTreeMap::new();
        for pin in check(&facts.versioned, &facts.parameters)? {
            let reference = pin.reference;
            if let Some(intact) = pin.intact() {
                memories.insert(reference, Memory::Value(&intact.value));
            } else if let Some(stamp) = reference.pin()
                && let Some(fingerprint) = facts.fingerprint(reference.name.clone(), stamp)?
            {
                let memory = Memory::Fingerprint(&reference.name, stamp, fingerprint);
                memories.insert(reference, memory);
            }
        }

        let deployed_since = facts.history()?.deployed_since();
        facts.parameters.require(facts.unpinned_lookups())?;
        for reference in facts.deployment.references().filter(|r| r.time.is_none()) {
            if let Some(found) = facts.parameters.get(&reference.lookup())?
                && found.pin.time < deployed_since
            {
                memories.insert(reference, Memory::Value(&found.value));
            }
        }
        // An encrypted value is never read.
        memories.retain(|reference, _| !reference.secure);
        Ok(Self { facts, physical_ids: facts.physical_ids()?, memories })
    }

    /// Reads the resources side by side. Each unit is as it was deployed.
    pub fn read_all<'s>(&'s self, units: &[(&str, &'s Unit)]) -> Answer<Vec<Reading<'s>>> {
        together(units.iter().map(|(id, unit)| self.read(id, unit)))
    }

    pub fn read<'s>(&'s self, id: &str, unit: &'s Unit) -> Answer<Reading<'s>> {
        if is_custom(&unit.kind) {
            return Ok(Reading::NoReadHandler);
        }
        let schema = match self.facts.schema(&unit.kind)? {
            Some(schema) if schema.can_be_read() => schema,
            _ => return Ok(Reading::NoReadHandler),
        };
        let Some(physical_id) = self.physical_ids.get(id) else {
            return Ok(Reading::NotFound);
        };
        let Some(identifier) = live::identifier(unit, physical_id, schema, self) else {
            return Ok(Reading::Unreadable);
        };
        Ok(match self.facts.live(&unit.kind, identifier)? {
            Live::Found(properties) => {
                Reading::Found(live::Resource { unit, schema, properties, deployed: self })
            }
            Live::NotFound => Reading::NotFound,
            Live::Unreadable => Reading::Unreadable,
            Live::NoReadHandler => Reading::NoReadHandler,
        })
    }

    /// The resources that hold a reference, as they were deployed.
    pub fn holders(facts: &'a Facts, reference: &Reference) -> Vec<(&'a str, &'a Unit)> {
        let resources = facts.deployment.resources.iter();
        let holders = resources.filter(|(_, unit)| unit.references().any(|held| held == reference));
        holders.map(|(id, unit)| (id.as_str(), unit)).collect()
    }

    /// The value that a reference was deployed with, where there is proof of it.
    pub fn proven_value(&self, reference: &Reference) -> Answer<Option<Secret>> {
        match self.memories.get(reference) {
            Some(Memory::Value(value)) => return Ok(Some((*value).clone())),
            Some(Memory::Fingerprint(..)) => {}
            None => return Ok(None),
        }
        // One at a time, since the first nearly always has it.
        for (id, unit) in Self::holders(self.facts, reference) {
            if let Reading::Found(resource) = self.read(id, unit)?
                && let Some(value) = resource.recover(reference)
            {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }
}

impl Deployed for Running<'_> {
    fn value(&self, reference: &Reference) -> Expected<'_> {
        match self.memories.get(reference) {
            Some(Memory::Value(value)) => Expected::Value(value),
            Some(&Memory::Fingerprint(name, pin, fingerprint)) => {
                Expected::Recognised(Box::new(move |value| {
                    let kinds = [ParameterType::String, ParameterType::StringList];
                    kinds
                        .into_iter()
                        .any(|kind| fingerprint.matches(&Version { name, pin, kind, value }))
                }))
            }
            None => Expected::Unknown,
        }
    }

    fn physical_id(&self, logical_id: &str) -> Option<&str> {
        self.physical_ids.get(logical_id).map(String::as_str)
    }
}
