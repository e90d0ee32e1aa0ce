//! What the catalog keeps of a stack, and the health check that needs nothing more.

use std::collections::BTreeMap;

use super::declared::Declared;
use super::overwrites::Rules;
use super::pins::check;
use super::{Answer, Facts, Parameters, Policy, owned, run_time};
use crate::model::{Lookup, Millis, Name, OperationState, Parameter, Pin, PinState, Record};

pub struct Survey {
    pub record: Record,
    /// To be fingerprinted: those that its pins name, and those that a repair would move them to.
    pub versions: BTreeMap<(Name, Pin), Parameter>,
}

pub fn survey(facts: &Facts) -> Answer<Survey> {
    let mut versions = BTreeMap::new();
    for pin in check(&facts.versioned, &facts.parameters)? {
        if pin.from.is_none() {
            continue;
        }
        // A copy's own fingerprint would serve nothing: its original's is what proves it.
        let named = if pin.is_kept() { None } else { pin.named };
        for found in named.into_iter().chain(pin.latest) {
            versions.insert((pin.name.clone(), found.pin), found.clone());
        }
    }

    let revision = &facts.stack.revision;
    let mut record = Record::new(facts.stack.id.clone());
    record.reads = facts.reads().iter().map(Name::hash).collect();
    record.follows = Declared::read(&facts.deployment).follow;
    if revision.status.operation_state() == OperationState::Deployed {
        record.deployed = revision.updated;
    }
    // A name that was built from a value is not stored.
    for reference in &facts.versioned {
        if facts.holds_no_value(&reference.name) {
            record.versioned.insert(reference.clone());
        } else {
            record.partial = true;
        }
    }
    for input in facts.unpinned_inputs() {
        if facts.holds_no_value(&input.lookup.name) {
            record.unpinned.insert(input);
        } else {
            record.hides_inputs = true;
        }
    }
    for owned in owned::declared(facts)? {
        if facts.holds_no_value_in(owned.resource, &owned.name) {
            record.owns.insert(owned.name);
        } else {
            record.owns_hidden.insert(owned.name.hash());
        }
    }
    for (name, read) in run_time::reads(facts)? {
        if facts.holds_no_value_in(&read.resource, &name) {
            record.run_time.insert(name);
        } else {
            record.run_time_hidden.insert(name.hash());
        }
    }
    Ok(Survey { record, versions })
}

/// The versions of the stack's own parameters, if there is nothing to say about any of them.
pub fn owned_as_declared(facts: &Facts) -> Answer<BTreeMap<Name, Pin>> {
    let mut versions = BTreeMap::new();
    if owned::notes(facts, &Policy::operator())?.is_empty() {
        for owned in owned::all(facts)? {
            if let Some(found) = facts.parameters.latest(&owned.name)? {
                versions.insert(owned.name, found.pin);
            }
        }
    }
    Ok(versions)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    /// A pin is stale or missing.
    Blocked,
    /// Only a plan can tell.
    Suspect,
    /// A plan would find nothing to report.
    Healthy,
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
    let names = record.versioned.iter().map(|reference| &reference.name).chain(&record.owns);
    let unpinned = record.unpinned.iter().map(|input| input.lookup.clone());
    parameters.require(names.map(Lookup::latest).chain(unpinned))?;
    let pins = check(&record.versioned, parameters)?;
    if pins.iter().any(|pin| matches!(pin.state, PinState::Stale | PinState::Missing)) {
        return Ok(Health::Blocked);
    }

    let rules = Rules { overwrites: &policy.overwrites, declared: &record.follows };
    let mut is_suspect = record.partial
        || !record.owns_hidden.is_empty()
        || (record.hides_inputs && (rules.follows_any() || thoroughness == Thoroughness::Thorough));
    for name in &record.owns {
        is_suspect |= match parameters.latest(name)? {
            // The command compares the values of owned parameters with the template.
            Some(found) => policy.is_operator() && record.as_declared.get(name) != Some(&found.pin),
            None => true,
        };
    }
    for pin in &pins {
        is_suspect |= pin.state == PinState::Behind && thoroughness == Thoroughness::Thorough;
        is_suspect |= rules.possible_reason(parameters, pin, now)?.is_some();
    }
    for input in &record.unpinned {
        is_suspect |= match parameters.get(&input.lookup)? {
            Some(found) if input.takes.admits(found.kind) => {
                let written = found.pin.time;
                written >= record.deployed
                    && rules.reason_to_take(&input.lookup.name, written).is_some()
            }
            _ => true,
        };
    }
    Ok(if is_suspect { Health::Suspect } else { Health::Healthy })
}
