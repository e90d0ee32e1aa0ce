//! The parameters that are a stack's own `AWS::SSM::Parameter` resources.

use super::restoration::{self, Restorable};
use super::{Actor, Answer, Facts, Policy, need};
use crate::model::{Lookup, Name, Note, NoteCode, Phase, Secret};
use crate::template::{Unit, Value, mask};

pub(super) struct Owned<'a> {
    pub resource: &'a str,
    pub name: Name,
    /// False if a deploy that is running, or that failed, has not made it.
    pub is_created: bool,
    pub unit: &'a Unit,
}

/// Those whose names are known, whether or not the stack has got as far as creating them.
pub(super) fn declared(facts: &Facts) -> Answer<Vec<Owned<'_>>> {
    let is_stable = facts.stack.phase() == Phase::Stable;
    let mut owned = Vec::new();
    for (resource, unit) in facts.deployment.of_type("AWS::SSM::Parameter") {
        let mut written = None;
        if unit.body.get("Condition").is_none() {
            written = unit.property("Name").and_then(Value::as_literal);
        }
        // Only a stable stack is sure to have created what it declares.
        let created = match written {
            Some(name) if is_stable => Some(name),
            _ => facts.physical_ids()?.get(resource).map(String::as_str),
        };
        let created: Option<Name> = created.and_then(|name| name.parse().ok());
        let written: Option<Name> = written.and_then(|name| name.parse().ok());
        // In the middle of a renaming, the two differ.
        if let Some(name) = written.filter(|name| Some(name) != created.as_ref()) {
            owned.push(Owned { resource, name, is_created: false, unit });
        }
        if let Some(name) = created {
            owned.push(Owned { resource, name, is_created: true, unit });
        }
    }
    Ok(owned)
}

/// Those that ought to exist. While an operation runs, any of them may be coming or going.
pub(super) fn all(facts: &Facts) -> Answer<Vec<Owned<'_>>> {
    if facts.stack.phase() == Phase::Busy {
        return Ok(Vec::new());
    }
    Ok(declared(facts)?.into_iter().filter(|owned| owned.is_created).collect())
}

pub(super) fn notes(facts: &Facts, policy: &Policy) -> Answer<Vec<Note>> {
    let owned = all(facts)?;
    facts.parameters.require(owned.iter().map(|owned| Lookup::latest(&owned.name)))?;
    let notes = need::together(owned.iter().map(|owned| note(facts, policy, owned)))?;
    Ok(notes.into_iter().flatten().collect())
}

pub(super) fn note(facts: &Facts, policy: &Policy, owned: &Owned) -> Answer<Option<Note>> {
    if !owned.is_created || facts.stack.phase() == Phase::Busy {
        return Ok(None);
    }
    let Some(live) = facts.parameters.latest(&owned.name)? else {
        return missing(facts, policy, owned).map(Some);
    };
    let declared = owned.unit.property("Value").and_then(Value::as_literal);
    // After a failed deploy, the stored template may not be what was deployed.
    let is_comparable = policy.is_operator() && facts.stack.phase() == Phase::Stable;
    if !is_comparable || !declared.is_some_and(|declared| differs(declared, &live.value)) {
        return Ok(None);
    }
    let (resource, label) = (owned.resource, facts.label_in(owned.resource, &owned.name));
    let message = format!(
        "{resource}: its parameter {label} no longer has the value that the template declares"
    );
    Ok(Some(Note::on(NoteCode::OwnedEdited, resource, message)))
}

fn missing(facts: &Facts, policy: &Policy, owned: &Owned) -> Answer<Note> {
    let (resource, label) = (owned.resource, facts.label_in(owned.resource, &owned.name));
    let mut message = format!(
        "{resource}: its parameter {label} was deleted outside CloudFormation, and a deploy will \
         not bring it back"
    );
    let mut command = None;
    match restoration::restorable(facts, owned)? {
        Restorable::No(doubt) => message += &format!(". Its {doubt}"),
        Restorable::As(_) if label != owned.name.as_str() => {
            message += ". To put it back, give `ssm-pin restore` its full name";
        }
        Restorable::As(_) => command = Some(restore_command(facts, policy, &owned.name)),
    }
    Ok(Note { command, ..Note::on(NoteCode::OwnedMissing, resource, message) })
}

fn restore_command(facts: &Facts, policy: &Policy, name: &Name) -> String {
    // With the slash, no name can be taken for an option.
    let (name, id) = (format!("/{}", name.key()), &facts.stack.id);
    let mut options = vec!["--stack".to_owned(), id.name().to_owned()];
    if let Actor::Operator { source: Some((path, _)), .. } = &policy.actor {
        options.extend(["--source".to_owned(), path.clone()]);
    }
    policy.command("restore", &name, id, options)
}

/// The declared text has `?` for each non-ASCII character.
fn differs(declared: &str, live: &Secret) -> bool {
    mask(declared) != mask(live.expose())
}

/// The text that gets deployed, if all that is unknown in it is a `Ref` that `id_of` can answer.
pub(super) fn with_refs<'a>(
    value: &Value,
    id_of: &impl Fn(&str) -> Option<&'a str>,
) -> Option<String> {
    match value {
        Value::Attribute { resource, name: None } => id_of(resource).map(String::from),
        Value::Concat(parts) => parts.iter().map(|part| with_refs(part, id_of)).collect(),
        _ => value.as_literal().map(String::from),
    }
}
