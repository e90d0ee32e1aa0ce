//! Which parameters a stack depends on, and how.

use std::collections::{BTreeMap, BTreeSet};

use super::pins::{self, Checked};
use super::{Answer, Facts, Policy, notes, owned, run_time};
use crate::model::{Name, PinState, Usage, Use};

/// Every parameter that the stack uses, each with a label that holds no value. A kept copy counts
/// as its original.
pub fn used_parameters(facts: &Facts) -> Answer<BTreeMap<Name, String>> {
    let mut used = BTreeMap::new();
    for (name, read) in run_time::reads(facts)? {
        let label = facts.label_in(&read.resource, &name);
        used.insert(name, label);
    }
    for owned in owned::declared(facts)? {
        let label = facts.label_in(owned.resource, &owned.name);
        used.insert(owned.name, label);
    }
    for name in facts.reads().into_iter().filter(|name| name.copied_from().is_none()) {
        let label = facts.label(&name);
        used.insert(name, label);
    }
    Ok(used)
}

/// As things are now, with no forecast. `None` if the stack does not use the parameter.
pub fn usage(facts: &Facts, policy: &Policy, name: &Name) -> Answer<Option<Usage>> {
    let (mut uses, mut notes) = (ways_of_reading(facts, name), Vec::new());
    for owned in owned::declared(facts)?.iter().filter(|owned| owned.name == *name) {
        uses.insert(Use::Owner { resource: owned.resource.to_owned(), created: owned.is_created });
        notes.extend(owned::note(facts, policy, owned)?);
    }
    let reads = run_time::reads(facts)?.into_iter().filter(|(read, _)| read == name);
    let run_time: Vec<_> = reads.map(|(_, read)| read).collect();
    if uses.is_empty() && run_time.is_empty() {
        return Ok(None);
    }

    notes.extend(notes::of_inputs(facts, facts.unpinned_inputs_from(name))?);
    Ok(Some(Usage {
        parameter: name.to_string(),
        name: facts.stack.id.name().to_owned(),
        id: facts.stack.id.clone(),
        status: facts.stack.revision.status.clone(),
        uses: uses.into_iter().collect(),
        run_time,
        blocked: is_blocked_by_pin(facts, name)?,
        forecast: None,
        notes,
    }))
}

pub(super) fn ways_of_reading(facts: &Facts, name: &Name) -> BTreeSet<Use> {
    let mut uses = BTreeSet::new();
    for reference in facts.versioned.iter().chain(facts.deployment.references()) {
        if reference.name == *name {
            uses.insert(match reference.pin() {
                Some(pin) => Use::Pinned { pin, kept: None },
                None => Use::Unpinned,
            });
        } else if let Some((original, pin)) = reference.name.copied_from()
            && original == *name
        {
            uses.insert(Use::Pinned { pin, kept: Some(reference.name.clone()) });
        }
    }
    for (key, parameter) in &facts.bindings.ssm {
        if parameter.lookup.as_ref().is_some_and(|lookup| lookup.name == *name) {
            uses.insert(Use::StackParameter { key: key.clone() });
        }
    }
    uses
}

pub(super) fn is_blocked_by_pin(facts: &Facts, name: &Name) -> Answer<bool> {
    let blocks = |pin: &Checked| {
        (pin.name == *name || pin.reference.name == *name)
            && matches!(pin.state, PinState::Stale | PinState::Missing)
    };
    Ok(pins::check(&facts.versioned, &facts.parameters)?.iter().any(blocks))
}
