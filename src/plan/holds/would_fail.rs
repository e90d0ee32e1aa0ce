//! Updates that are certain to fail, and so to roll back to the broken template. Nothing waives them.

use crate::model::{Action, Code, Hold, Reference};
use crate::plan::impact::Affected;
use crate::plan::repair::Repair;
use crate::plan::resource_types::{FUNCTION, has_blocked_runtime};
use crate::plan::{Answer, Facts, owned, pins};
use crate::template::{Input, Unit, Value};

pub(super) fn would_fail(facts: &Facts, repair: &Repair) -> Answer<Vec<Hold>> {
    let mut holds = attributes_of_deleted_parameters(facts, repair)?;
    for (id, affected) in &repair.impact.resources {
        let mut problems = Vec::new();
        if affected.unit.kind == FUNCTION && affected.action != Action::Delete {
            problems.extend(over_lambdas_limits(facts, repair, affected.unit)?);
            problems.extend(blocked_runtime(affected.unit));
        }
        problems.extend(custom_name(affected));
        if affected.action != Action::Add {
            problems.extend(lost_secure_version(facts, affected.unit)?);
        }
        for problem in problems {
            holds.push(Hold::on(Code::WouldFail, id, format!("{id}: {problem}")));
        }
    }
    Ok(holds)
}

fn over_lambdas_limits(facts: &Facts, repair: &Repair, function: &Unit) -> Answer<Option<String>> {
    const MAX_DESCRIPTION: usize = 256;
    const MAX_ENVIRONMENT: usize = 4096;
    /// The quotes, colon and comma that Lambda counts with each variable.
    const PER_VARIABLE: usize = 6;

    let mut values = Vec::new();
    for reference in function.references().filter(|reference| !reference.secure) {
        if let Some(found) = repair.version_after(facts, reference)? {
            values.push((reference, found.value.expose()));
        }
    }
    let value_of = |reference: &Reference| {
        values.iter().find(|(held, _)| *held == reference).map_or("", |(_, value)| value)
    };

    let characters = |reference: &Reference| value_of(reference).chars().count();
    let description = function.property("Description").map_or(0, |d| d.least_length(&characters));
    let mut environment = 0;
    if let Some(Value::Map(variables)) =
        function.property("Environment").and_then(|e| e.get("Variables"))
    {
        for (key, value) in variables.iter() {
            if matches!(value, Value::Text(_) | Value::Concat(_)) {
                let bytes = value.least_length(&|reference| value_of(reference).len());
                environment += key.len() + bytes + PER_VARIABLE;
            }
        }
    }

    let excess = if description > MAX_DESCRIPTION {
        format!("its Description would be over Lambda's limit of {MAX_DESCRIPTION} characters")
    } else if environment > MAX_ENVIRONMENT {
        format!("its Environment would be over Lambda's limit of {MAX_ENVIRONMENT} bytes")
    } else {
        return Ok(None);
    };
    Ok(Some(format!("{excess}, so the update would fail. Shorten the value")))
}

fn blocked_runtime(function: &Unit) -> Option<String> {
    let problem = "Lambda no longer updates functions on its runtime, so the update would fail. Put \
                   the old value back, then deploy a newer runtime";
    has_blocked_runtime(function).then(|| problem.to_owned())
}

fn custom_name(affected: &Affected) -> Option<String> {
    if affected.action != Action::Replace || !affected.is_certain {
        return None;
    }
    let name = affected.schema()?.custom_name_property()?;
    let is_named = matches!(affected.unit.property(name)?, Value::Text(_) | Value::Concat(_));
    if !is_named || affected.touches_property(name) {
        return None;
    }
    Some(format!(
        "changing {} replaces it, which CloudFormation cannot do while its {name} stays the same. \
         Put the old value back, then rename it in a deploy",
        affected.deciding_touch().path
    ))
}

/// CloudFormation resolves a changing resource's old `ssm-secure` references too.
fn lost_secure_version(facts: &Facts, unit: &Unit) -> Answer<Option<String>> {
    if !unit.references().any(|reference| reference.secure) {
        return Ok(None);
    }
    for pin in pins::check(&facts.versioned, &facts.parameters)? {
        let reference = pin.reference;
        let is_lost = reference.secure && reference.time.is_some() && pin.intact().is_none();
        if is_lost && unit.references().any(|held| held == reference) {
            return Ok(Some(format!(
                "it was deployed with a version of {} that is gone. CloudFormation reads that \
                 version to change it, so the update and its rollback would both fail. AWS Support \
                 may have to help",
                facts.label(&reference.name)
            )));
        }
    }
    Ok(None)
}

/// Every update resolves every `Fn::GetAtt`, by reading its resource.
fn attributes_of_deleted_parameters(facts: &Facts, repair: &Repair) -> Answer<Vec<Hold>> {
    let mut holds = Vec::new();
    for owned in owned::all(facts)? {
        if facts.parameters.latest(&owned.name)?.is_some() {
            continue;
        }
        let mut inputs = repair.inputs.after(facts).units().flat_map(|(_, unit)| &unit.inputs);
        let is_read = inputs.any(|(_, input)| {
            matches!(input, Input::Attribute { resource, name: Some(_) } if resource == owned.resource)
        });
        if is_read {
            let message = format!(
                "{}: the template reads it with Fn::GetAtt, but its parameter {} was deleted, so \
                 any update would fail. Restore the parameter first",
                owned.resource,
                facts.label_in(owned.resource, &owned.name)
            );
            holds.push(Hold::on(Code::WouldFail, owned.resource, message));
        }
    }
    Ok(holds)
}
