//! `AWS::SSM::Parameter::Value<>` stack parameters. Every update fetches them again, even with
//! `UsePreviousValue`.

use super::{Inputs, MovingValue, Takes, Why, why};
use crate::model::{Parameter, Secret};
use crate::plan::pins::Pins;
use crate::plan::{Answer, Facts};
use crate::template::Deployment;

impl Inputs {
    pub(super) fn add_stack_parameters(&mut self, facts: &Facts, pins: &Pins) -> Answer<()> {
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
            let takes = if parameter.fetches_value { Takes::Unencrypted } else { Takes::Anything };
            let Some(new) = self.look_up(facts, lookup.clone(), takes)? else {
                continue;
            };
            if !parameter.fetches_value || !takes.admits(new.kind) {
                continue;
            }

            match deployed_value(facts, key, new)? {
                Some(deployed) if *deployed == new.value => continue,
                Some(_) => {}
                None => before.forget(key),
            }
            after.change(key, Some(&new.value));
            let why = why(pins, &lookup.name);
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

/// `ResolvedValue` dates from the last operation. If that was no deploy, it may show a version that
/// never went out.
fn deployed_value<'a>(facts: &'a Facts, key: &str, new: &Parameter) -> Answer<Option<&'a Secret>> {
    let history = facts.history()?;
    let is_newer_than_deploy = new.pin.time >= history.deployed_since();
    if is_newer_than_deploy && !history.ends_with_a_deploy() {
        return Ok(None);
    }
    Ok(facts.stack.parameters.get(key).and_then(|given| given.resolved.as_ref()))
}
