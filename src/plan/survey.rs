//! What the catalog keeps of a stack, and the health check that needs nothing more.

use std::collections::{BTreeMap, BTreeSet};

use super::overwrites::possible_reason;
use super::pins::check;
use super::{Answer, Facts, Parameters, Policy, owned};
use crate::model::{Lookup, Millis, Name, Parameter, Pin, PinState, Record};

pub struct Survey {
    pub record: Record,
    /// To be fingerprinted: those that its pins name, and those that a repair would move them to.
    pub versions: BTreeMap<(Name, Pin), Parameter>,
}

pub fn survey(facts: &Facts) -> Answer<Survey> {
    let mut versions = BTreeMap::new();
    for pin in check(&facts.versioned, &facts.parameters)? {
        // A copy's own fingerprint would serve nothing: its original's is what proves it.
        let named = if pin.is_kept() { None } else { pin.named };
        for found in named.into_iter().chain(pin.latest) {
            if pin.from.is_some() {
                versions.insert((pin.name.clone(), found.pin), found.clone());
            }
        }
    }
    let named = facts.versioned.iter().filter(|r| facts.holds_no_value(&r.name));
    let versioned: BTreeSet<_> = named.cloned().collect();
    Ok(Survey {
        versions,
        record: Record {
            stack: facts.stack.id.clone(),
            partial: versioned.len() < facts.versioned.len(),
            versioned,
            reads: facts.reads().iter().map(Name::hash).collect(),
            owns: owned::all(facts)?.into_iter().map(|o| o.name).collect(),
        },
    })
}

pub enum Health {
    /// A plan would find nothing to report.
    Healthy,
    /// Only a plan can tell.
    Suspect,
}

/// What to make of a pin that is behind, and has no reason to move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Thoroughness {
    /// Pass over it. Pins stay behind for months, and asking takes a second a stack.
    Quick,
    /// Look at the stack's change sets, in case CloudFormation objects to it.
    Thorough,
}

pub fn health(
    record: &Record,
    parameters: &Parameters,
    policy: &Policy,
    thoroughness: Thoroughness,
    now: Millis,
) -> Answer<Health> {
    // The command compares the values of owned parameters with the template.
    if record.partial || (policy.is_operator() && !record.owns.is_empty()) {
        return Ok(Health::Suspect);
    }
    let names = record.versioned.iter().map(|r| &r.name).chain(&record.owns);
    parameters.require(names.map(Lookup::latest))?;
    for name in &record.owns {
        if parameters.latest(name)?.is_none() {
            return Ok(Health::Suspect);
        }
    }
    for pin in check(&record.versioned, parameters)? {
        let is_quiet = match pin.state {
            PinState::Current => true,
            PinState::Behind => thoroughness == Thoroughness::Quick,
            PinState::Stale | PinState::Missing => false,
        };
        if !is_quiet || possible_reason(&policy.overwrites, parameters, &pin, now)?.is_some() {
            return Ok(Health::Suspect);
        }
    }
    Ok(Health::Healthy)
}
