//! Puts questions to the stack's live resources. The template says what was deployed; only they say
//! what is running.

use std::collections::BTreeMap;

use super::need::together;
use super::pins::{Checked, Memory, check};
use super::resource_types::is_custom;
use super::{Answer, Facts, Need};
use crate::live::{self, Deployed, Expected};
use crate::model::{Live, Reference, Secret};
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

pub(super) struct Running<'a> {
    facts: &'a Facts,
    physical_ids: &'a BTreeMap<String, String>,
    /// What each pin was deployed with, as far as that is known without a live read.
    pins: BTreeMap<&'a Reference, (Checked<'a>, Memory<'a>)>,
    /// The values of the other references that have not been written since they were deployed.
    unmoved: BTreeMap<&'a Reference, &'a Secret>,
}

impl<'a> Running<'a> {
    /// `units` are the resources that will be read, whose schemas are fetched at the same time.
    pub fn new<'u>(facts: &'a Facts, units: impl IntoIterator<Item = &'u Unit>) -> Answer<Self> {
        let checked = check(&facts.versioned, &facts.parameters)?;
        let mut needs = vec![Need::PhysicalIds, Need::History];
        needs.extend(checked.iter().filter_map(Checked::fingerprint_need));
        needs.extend(facts.unpinned_lookups().map(Need::Parameter));
        for unit in units.into_iter().filter(|unit| !is_custom(&unit.kind)) {
            needs.push(Need::Schema(unit.kind.clone()));
        }
        facts.require(needs)?;

        // An encrypted value is never read.
        let mut pins = BTreeMap::new();
        for pin in checked.into_iter().filter(|pin| !pin.reference.secure) {
            let memory = pin.memory(facts)?;
            pins.insert(pin.reference, (pin, memory));
        }
        let (mut unmoved, deployed_since) = (BTreeMap::new(), facts.history()?.deployed_since());
        for reference in facts.deployment.references().filter(|r| r.time.is_none() && !r.secure) {
            if let Some(found) = facts.parameters.get(&reference.lookup())?
                && found.pin.time < deployed_since
            {
                unmoved.insert(reference, &found.value);
            }
        }
        Ok(Self { facts, physical_ids: facts.physical_ids()?, pins, unmoved })
    }

    /// Reads the resources side by side. Each unit is as it was deployed.
    pub fn read_all<'s>(&'s self, units: &[(&str, &'s Unit)]) -> Answer<Vec<Reading<'s>>> {
        together(units.iter().map(|(id, unit)| self.read(id, unit)))
    }

    fn read<'s>(&'s self, id: &str, unit: &'s Unit) -> Answer<Reading<'s>> {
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
        let mut found = self.facts.live(&unit.kind, identifier)?;
        if matches!(found, Live::NotFound | Live::Unreadable)
            && let Some(arn) = live::arn(unit, physical_id, &self.facts.stack.id)
        {
            found = self.facts.live(&unit.kind, arn)?;
        }
        Ok(match found {
            Live::Found(properties) => {
                Reading::Found(live::Resource { unit, schema, properties, deployed: self })
            }
            Live::NotFound => Reading::NotFound,
            Live::Unreadable => Reading::Unreadable,
            Live::NoReadHandler => Reading::NoReadHandler,
        })
    }

    /// The value that a pin was deployed with, where there is proof of it: its version is still
    /// there, or a live text matches its fingerprint.
    pub fn proven_value(facts: &Facts, pin: &Checked) -> Answer<Option<Secret>> {
        match pin.memory(facts)? {
            Memory::Value(value) => return Ok(Some(value.clone())),
            Memory::Fingerprint(..) => {}
            Memory::Nothing => return Ok(None),
        }
        let holders = facts.holders(pin.reference);
        let running = Running::new(facts, holders.first().map(|(_, unit)| *unit))?;
        for batch in first_then_rest(&holders) {
            for reading in running.read_all(batch)? {
                if let Reading::Found(resource) = reading
                    && let Some(value) = resource.recover(pin.reference)
                {
                    return Ok(Some(value));
                }
            }
        }
        let mut in_outputs = running.in_outputs(pin.reference).into_iter().flatten();
        let memory = pin.memory(facts)?;
        Ok(in_outputs.find(|value| pin.recognises(&memory, value.expose())))
    }

    /// Whether every place that the reference reaches can be read, and already has `value`.
    pub fn all_have(facts: &Facts, reference: &Reference, value: &Secret) -> Answer<bool> {
        Ok(Running::agreement(facts, reference, Some(value))?.is_some())
    }

    /// The value that every place agrees on. That is no proof: AWS rewrites some values.
    pub fn agreed_value(facts: &Facts, reference: &Reference) -> Answer<Option<Secret>> {
        Running::agreement(facts, reference, None)
    }

    fn agreement(
        facts: &Facts,
        reference: &Reference,
        wanted: Option<&Secret>,
    ) -> Answer<Option<Secret>> {
        let holders = facts.holders(reference);
        let is_reached = facts.deployment.references().any(|reached| reached == reference);
        if !is_reached || holders.iter().any(|(_, unit)| is_custom(&unit.kind)) {
            return Ok(None);
        }
        let running = Running::new(facts, holders.first().map(|(_, unit)| *unit))?;
        let mut agreed = wanted.cloned();
        let mut agrees = |found: Option<Secret>| match found {
            Some(found) => *agreed.get_or_insert_with(|| found.clone()) == found,
            None => false,
        };
        if !running.in_outputs(reference).into_iter().all(&mut agrees) {
            return Ok(None);
        }
        for batch in first_then_rest(&holders) {
            for reading in running.read_all(batch)? {
                let Reading::Found(resource) = reading else {
                    return Ok(None);
                };
                if !agrees(resource.agreed(reference)) {
                    return Ok(None);
                }
            }
        }
        Ok(agreed)
    }

    /// What each Output that holds the reference shows of its value.
    fn in_outputs(&self, reference: &Reference) -> Vec<Option<Secret>> {
        let mut values = Vec::new();
        for (id, unit) in &self.facts.deployment.outputs {
            if unit.references().any(|held| held == reference) {
                let text = self.facts.stack.outputs.get(id);
                values.push(
                    text.and_then(|text| live::agreed_in_output(unit, text, reference, self)),
                );
            }
        }
        values
    }
}

/// The first resource usually settles a question, and saves reading the others.
fn first_then_rest<T>(items: &[T]) -> [&[T]; 2] {
    let (first, rest) = items.split_at(items.len().min(1));
    [first, rest]
}

impl Deployed for Running<'_> {
    fn value(&self, reference: &Reference) -> Expected<'_> {
        match self.pins.get(reference) {
            Some((_, Memory::Value(value))) => Expected::Value(value),
            Some((pin, memory @ Memory::Fingerprint(..))) => {
                Expected::Recognised(Box::new(|value| pin.recognises(memory, value)))
            }
            Some((_, Memory::Nothing)) => Expected::Unknown,
            None => self.unmoved.get(reference).map_or(Expected::Unknown, |v| Expected::Value(v)),
        }
    }

    fn physical_id(&self, logical_id: &str) -> Option<&str> {
        self.physical_ids.get(logical_id).map(String::as_str)
    }
}
