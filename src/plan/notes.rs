//! What is worth knowing about a stack or its repair, though it holds nothing.

use std::collections::BTreeSet;

use super::repair::Repair;
use super::resource_types::FUNCTION;
use super::{Answer, Facts};
use crate::model::{Action, Change, Effects, Note, NoteCode, UnpinnedInput};
use crate::template::Input;

/// Parameters that the stack reads with no pin, and that would fail any deploy that still does.
pub(super) fn of_missing_inputs(facts: &Facts) -> Answer<Vec<Note>> {
    of_inputs(facts, facts.unpinned_inputs())
}

pub(super) fn of_inputs(facts: &Facts, inputs: BTreeSet<UnpinnedInput>) -> Answer<Vec<Note>> {
    facts.parameters.require(inputs.iter().map(|input| input.lookup.clone()))?;
    let mut notes = Vec::new();
    for UnpinnedInput { lookup, takes } in &inputs {
        let problem = match facts.parameters.get(lookup)? {
            None => "does not exist".to_owned(),
            Some(found) if !takes.admits(found.kind) => {
                format!("is a {}, not a {takes}", found.kind)
            }
            Some(_) => continue,
        };
        let message = format!(
            "the stack reads {}, which {problem}. It cannot be deployed until that is put right, \
             or it no longer reads the parameter",
            facts.label_lookup(lookup)
        );
        notes.push(Note::new(NoteCode::InputMissing, message));
    }
    Ok(notes)
}

/// Whoever asks for the latest values may expect a rotated secret among them.
pub(super) fn of_unmoved_secrets(facts: &Facts) -> Option<Note> {
    let mut inputs = facts.deployment.units().flat_map(|(_, unit)| &unit.inputs);
    if !inputs.any(|(_, input)| *input == Input::Secret) {
        return None;
    }
    let message = "--latest leaves Secrets Manager references alone: CloudFormation reads a secret \
                   again only when its resource changes";
    Some(Note::new(NoteCode::SecretsUnmoved, message))
}

pub(super) fn of_repair(facts: &Facts, repair: &Repair) -> Vec<Note> {
    let published = snapshotted_by(facts, repair, "AWS::Lambda::Version");
    let staged = snapshotted_by(facts, repair, "AWS::ApiGateway::Deployment");
    let mut notes = Vec::new();
    for (id, affected) in &repair.impact.resources {
        let mut note =
            |code, message: &str| notes.push(Note::on(code, id, format!("{id}: {message}")));
        if affected.unit.kind == FUNCTION && published.contains(id) {
            note(
                NoteCode::NotLive,
                "its published version, and any alias of it, still serves the old value. Deploy a \
                 change of its code or of VersionDescription to publish a new one: a plain \
                 redeploy publishes none",
            );
        }
        let is_part_of_staged_api = affected.unit.kind.starts_with("AWS::ApiGateway::")
            && !affected.unit.kind.ends_with("::Stage")
            && (staged.contains(id) || affected.unit.sources().any(|api| staged.contains(api)));
        if is_part_of_staged_api {
            note(
                NoteCode::NotLive,
                "the API's stages still serve the old value. Create a new deployment of the API \
                 (aws apigateway create-deployment) to make it live",
            );
        }
        if affected.unit.reads_a_secret() {
            note(
                NoteCode::SecretReread,
                "the update also reads the current value of each secret it refers to",
            );
        }
    }
    notes
}

/// The resources that one of this type is a snapshot of, where that snapshot is not taken again.
fn snapshotted_by<'a>(facts: &'a Facts, repair: &Repair, kind: &'a str) -> BTreeSet<&'a str> {
    let snapshots = facts.deployment.of_type(kind);
    let stale = snapshots.filter(|(id, _)| !repair.impact.resources.contains_key(id.as_str()));
    stale.flat_map(|(_, unit)| unit.sources()).collect()
}

/// `deferred` is what the new values would have changed.
pub(super) fn of_keep(facts: &Facts, deferred: &Effects, unproven: &[String]) -> Vec<Note> {
    const SHOWN: usize = 10;
    let mut notes = Vec::new();
    let mut changes = Vec::from_iter(&deferred.changes);
    // What would be lost comes first, so that it is never among those left out.
    changes.sort_by_key(|change| !matches!(change.action, Action::Replace | Action::Delete));
    for change in changes.into_iter().take(SHOWN) {
        let message = format!("the next deploy takes the new value, and {}", in_words(change));
        notes.push(Note::on(NoteCode::NextDeploy, &change.resource, message));
    }
    for output in deferred.outputs.iter().take(SHOWN) {
        let message =
            format!("the next deploy takes the new value, and changes the Output {output}");
        notes.push(Note::on(NoteCode::NextDeploy, output, message));
    }
    let unlisted =
        deferred.changes.len().saturating_sub(SHOWN) + deferred.outputs.len().saturating_sub(SHOWN);
    if unlisted > 0 {
        let message = format!("the next deploy makes {unlisted} more changes");
        notes.push(Note::new(NoteCode::NextDeploy, message));
    }
    for name in unproven {
        let message = format!(
            "{name} has no fingerprint, so its copy is of what the live resources agree on. AWS \
             rewrites some values, so the copy may differ from what was deployed"
        );
        notes.push(Note::new(NoteCode::KeptUnproven, message));
    }
    if !facts.stack.has_service_role {
        let message = "the stack has no service role, so whoever deploys it next needs \
                       ssm:GetParameters on /kept-by-ssm-pin/*";
        notes.push(Note::new(NoteCode::CopyAccess, message));
    }
    notes
}

fn in_words(change: &Change) -> String {
    let (resource, property) = (&change.resource, change.properties.first());
    match (change.action, property) {
        (Action::Add, _) => format!("adds {resource}"),
        (Action::Delete, _) => format!("may DELETE {resource}"),
        (Action::Replace, Some(property)) => format!("may REPLACE {resource}, for its {property}"),
        (Action::Replace, None) => format!("may REPLACE {resource}"),
        (Action::Update, Some(property)) => match change.properties.len() - 1 {
            0 => format!("changes {property} of {resource}"),
            more => format!("changes {property} and {more} more of {resource}"),
        },
        (Action::Update, None) => format!("changes {resource}"),
    }
}

pub(super) fn not_kept(why: &str) -> Note {
    Note::new(NoteCode::NotKept, format!("the deployed values could not be kept: {why}"))
}
