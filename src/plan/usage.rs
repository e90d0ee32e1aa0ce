//! How a stack depends on one parameter, and what recreating it with a new value would do.

use std::collections::BTreeSet;

use super::impact::Impact;
use super::inputs::{Inputs, MovingValue};
use super::{Answer, Facts, Policy, holds, owned, pins};
use crate::model::{Name, PinState, Usage, Use};
use crate::template::Deployment;

pub fn usage(facts: &Facts, policy: &Policy, name: &Name) -> Answer<Usage> {
    let owners = owned::all(facts)?.into_iter().filter(|o| o.name == *name);
    let owners = owners.map(|owned| Use::Owner { resource: owned.resource.to_owned() });
    let mut uses: BTreeSet<_> = owners.collect();
    let mut notes = owned::notes(facts, policy)?;
    notes.retain(|note| {
        note.resource.clone().is_some_and(|resource| uses.contains(&Use::Owner { resource }))
    });
    let checked = pins::check(&facts.versioned, &facts.parameters)?;
    let blocked = checked
        .iter()
        .any(|pin| pin.name == *name && matches!(pin.state, PinState::Stale | PinState::Missing));

    let mut inputs = Inputs::default();
    let references = facts.versioned.iter().chain(facts.deployment.references());
    for reference in references {
        let (read, pin) = match reference.name.copied_from() {
            Some((original, pin)) => (original, Some(pin)),
            None => (reference.name.clone(), reference.pin()),
        };
        if read != *name {
            continue;
        }
        uses.insert(pin.map_or(Use::Unpinned, |pin| Use::Pinned { pin }));
        inputs.references.insert(reference.clone(), MovingValue::repinned(name.to_string()));
    }
    let mut after = facts.bindings.clone();
    for (key, parameter) in &facts.bindings.ssm {
        if parameter.lookup.iter().any(|lookup| lookup.name == *name) {
            uses.insert(Use::StackParameter { key: key.clone() });
            if parameter.fetches_value {
                after.change(key, None);
                inputs
                    .stack_parameters
                    .insert(key.clone(), MovingValue::repinned(name.to_string()));
            }
        }
    }
    if !inputs.stack_parameters.is_empty() {
        let evaluate = |bindings| Deployment::new(&facts.template, bindings);
        inputs.reevaluated = Some((evaluate(&facts.bindings)?, evaluate(&after)?));
    }

    let impact = Impact::trace(facts, &inputs)?;
    Ok(Usage {
        name: facts.stack.id.name().to_owned(),
        id: facts.stack.id.clone(),
        uses: uses.into_iter().collect(),
        blocked,
        effects: impact.effects(),
        reasons: holds::of_resources(&impact),
        notes,
    })
}
