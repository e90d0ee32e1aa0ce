//! `AWS::SSM::Parameter::Value<>` stack parameters. Every update fetches them again, even with
//! `UsePreviousValue`.

use super::{Inputs, MovingValue, Why};
use crate::model::{Parameter, ParameterType, Secret, ValueChange};
use crate::plan::pins::Pins;
use crate::plan::{Answer, Context, Facts};
use crate::template::{Deployment, mask};

impl Inputs {
    pub(super) fn add_stack_parameters(&mut self, context: &Context, pins: &Pins) -> Answer<()> {
        let facts = context.facts;
        let (mut before, mut after) = (facts.bindings.clone(), facts.bindings.clone());
        for (key, parameter) in &facts.bindings.ssm {
            let label = format!("the stack parameter {key}");
            let Some(lookup) = &parameter.lookup else {
                // `NoEcho` hides which parameter it names, so it has to be taken to move.
                if parameter.fetches_value {
                    after.change(key, None);
                    self.stack_parameters
                        .insert(key.clone(), MovingValue { label, why: Why::Unrelated });
                }
                continue;
            };
            let takes = facts.takes(key);
            let Some(new) = self.look_up(facts, lookup.clone(), takes)? else {
                continue;
            };
            if !parameter.fetches_value || !takes.admits(new.kind) {
                continue;
            }

            match compare(facts, key, new)? {
                ValueChange::Unchanged => continue,
                ValueChange::Changed => {}
                ValueChange::Unknown => before.forget(key),
            }
            let is_known = !facts.parameters.is_supposed(&lookup.name);
            after.change(key, if is_known { Some(&new.value) } else { None });
            let why = self.note_moving(context, pins, lookup, new);
            self.stack_parameters.insert(key.clone(), MovingValue { label, why });
        }

        if !self.stack_parameters.is_empty() {
            let before = Deployment::new(&facts.template, &before)?;
            let after = Deployment::new(&facts.template, &after)?;
            self.reevaluated = Some((before, after));
        }
        Ok(())
    }
}

/// Sets the new value against `ResolvedValue`, which is all that CloudFormation tells of the old.
fn compare(facts: &Facts, key: &str, new: &Parameter) -> Answer<ValueChange> {
    let history = facts.history()?;
    let is_newer_than_deploy = new.pin.time >= history.deployed_since();
    // It dates from the last operation. If that was no deploy, it may show what never went out.
    if is_newer_than_deploy && !history.ends_with_a_deploy() {
        return Ok(ValueChange::Unknown);
    }
    let Some(resolved) = facts.stack.parameters.get(key).and_then(|given| given.resolved.as_ref())
    else {
        return Ok(ValueChange::Unknown);
    };

    // It has `?` for each non-ASCII character, and a list's items are trimmed.
    let as_resolved = |value: &Secret| match new.kind {
        ParameterType::StringList => {
            mask(&Vec::from_iter(value.expose().split(',').map(str::trim)).join(","))
        }
        _ => mask(value.expose()),
    };
    let may_hide_a_change = resolved.expose().contains('?') && !new.value.expose().is_ascii();
    Ok(if as_resolved(resolved) != as_resolved(&new.value) {
        ValueChange::Changed
    } else if may_hide_a_change && is_newer_than_deploy {
        ValueChange::Unknown
    } else {
        ValueChange::Unchanged
    })
}
