//! The parameters that are a stack's own `AWS::SSM::Parameter` resources.

use std::collections::BTreeMap;

use super::{Answer, Facts, Policy, Stop};
use crate::model::{Declaration, Lookup, Name, Note, NoteCode, Phase, Secret};
use crate::template::{Unit, Value, mask};

pub(super) struct Owned<'a> {
    pub resource: &'a str,
    pub name: Name,
    unit: &'a Unit,
}

/// Only a stable stack is sure to have created what it declares.
pub(super) fn all(facts: &Facts) -> Answer<Vec<Owned<'_>>> {
    let mut owned = Vec::new();
    if facts.stack.phase() != Phase::Stable {
        return Ok(owned);
    }
    for (resource, unit) in facts.deployment.of_type("AWS::SSM::Parameter") {
        let declared = unit.property("Name").and_then(Value::as_literal);
        let name = match declared.filter(|_| unit.body.get("Condition").is_none()) {
            Some(name) => Some(name),
            None => facts.physical_ids()?.get(resource).map(String::as_str),
        };
        if let Some(Ok(name)) = name.map(str::parse) {
            owned.push(Owned { resource, name, unit });
        }
    }
    Ok(owned)
}

pub(super) fn notes(facts: &Facts, policy: &Policy) -> Answer<Vec<Note>> {
    let owned = all(facts)?;
    facts.parameters.require(owned.iter().map(|owned| Lookup::latest(&owned.name)))?;
    let mut notes = Vec::new();
    for Owned { resource, name, unit } in owned {
        let declared = unit.property("Value").and_then(Value::as_literal);
        let (code, what, command) = match facts.parameters.get(&Lookup::latest(&name))? {
            None => (
                NoteCode::OwnedMissing,
                "was deleted outside CloudFormation, and a deploy will not bring it back",
                Some(restore_command(facts, policy, &name)),
            ),
            Some(live)
                if policy.is_operator() && declared.is_some_and(|d| differs(d, &live.value)) =>
            {
                (NoteCode::OwnedEdited, "no longer has the value that the template declares", None)
            }
            Some(_) => continue,
        };
        let message = format!("{resource}: its parameter {name} {what}");
        notes.push(Note { command, ..Note::on(code, resource, message) });
    }
    Ok(notes)
}

fn restore_command(facts: &Facts, policy: &Policy, name: &Name) -> String {
    // With the slash, no name can be taken for an option.
    let (name, id) = (format!("/{}", name.key()), &facts.stack.id);
    policy.command("restore", &name, id, ["--stack", id.name()].map(String::from))
}

/// The declared text has `?` for each non-ASCII character.
fn differs(declared: &str, live: &Secret) -> bool {
    mask(declared) != mask(live.expose())
}

/// The parameter `name` as this stack declares it, if every part of it is known for certain.
pub fn restoration(facts: &Facts, name: &Name) -> Answer<Declaration> {
    let stack = facts.stack.id.name();
    let Some(owned) = all(facts)?.into_iter().find(|owned| owned.name == *name) else {
        return Err(Stop::Refused(format!("{stack} does not declare {name}")));
    };
    let resource = owned.resource;
    // Text from a mapping or a parameter's default can flow into the resource too.
    let doubts = facts.doubts();
    let unknown = |property: &str| {
        Stop::Refused(format!(
            "the {property} of {resource} in {stack} cannot be evaluated from the template. \
             Create the parameter by hand"
        ))
    };
    let literal = |property: &str, value: &Value| {
        let text = value.as_literal().ok_or_else(|| unknown(property))?;
        if text.contains(['?', char::REPLACEMENT_CHARACTER])
            && doubts.iter().any(|doubt| doubt.owner == resource || !doubt.is_resource)
        {
            return Err(Stop::Refused(format!(
                "the {property} of {resource} in {stack} has a `?` that may be a lost non-ASCII \
                 character. Pass the stack's own template with --source"
            )));
        }
        Ok(text.to_owned())
    };
    let optional = |property: &str| {
        let value = owned.unit.property(property);
        value.map(|value| literal(property, value)).transpose()
    };
    let required = |property: &str| optional(property)?.ok_or_else(|| unknown(property));
    let tags = match owned.unit.property("Tags") {
        None => BTreeMap::new(),
        Some(Value::Map(tags)) => tags
            .iter()
            .filter(|(_, value)| **value != Value::Absent)
            .map(|(key, value)| {
                let key = literal("Tags", &Value::Text(key.clone()))?;
                Ok((key, literal("Tags", value)?))
            })
            .collect::<Answer<_>>()?,
        Some(_) => return Err(unknown("Tags")),
    };
    Ok(Declaration {
        value: Secret::new(required("Value")?),
        kind: required("Type")?.parse().map_err(|_| unknown("Type"))?,
        tier: optional("Tier")?,
        description: optional("Description")?,
        allowed_pattern: optional("AllowedPattern")?,
        data_type: optional("DataType")?,
        policies: optional("Policies")?,
        tags,
        name: owned.name.clone(),
    })
}
