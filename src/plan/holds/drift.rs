//! An update sets a resource to what its template says, over whatever was changed by hand, by a
//! pipeline or by scaling.

use std::collections::BTreeSet;

use crate::model::{Action, Code, Hold, Phase};
use crate::plan::impact::Affected;
use crate::plan::repair::Repair;
use crate::plan::running::{Reading, Running};
use crate::plan::{Answer, Facts};
use crate::template::Path;

/// `held_anyway` are the resources that need not be read.
pub(super) fn drifted(
    facts: &Facts,
    repair: &Repair,
    held_anyway: &BTreeSet<&str>,
) -> Answer<Vec<Hold>> {
    let deployed = &repair.inputs.before(facts).resources;
    let affected = repair.impact.resources.iter();
    let in_place = affected.filter(|(_, it)| it.action == Action::Update || !it.is_certain);
    let unguarded = repair.draft.unguarded.iter().map(String::as_str);
    let mut updated = Vec::new();
    for id in in_place.map(|(id, _)| *id).chain(unguarded) {
        if let Some(unit) = deployed.get(id)
            && !held_anyway.contains(id)
        {
            updated.push((id, unit));
        }
    }
    // Part of the way through an operation, resources differ from the template as a matter of course.
    if updated.is_empty() || facts.stack.phase() != Phase::Stable {
        return Ok(Vec::new());
    }

    let running = Running::new(facts, updated.iter().map(|(_, unit)| *unit))?;
    let mut holds = Vec::new();
    for ((id, unit), reading) in updated.iter().zip(running.read_all(&updated)?) {
        // One that a condition on a hidden value left out was never there.
        if unit.body.get("Condition").is_some() && !facts.physical_ids()?.contains_key(*id) {
            continue;
        }
        let affected = repair.impact.resources.get(id);
        let would = if affected.is_some() { "would" } else { "might" };
        let message = match reading {
            Reading::Found(resource) => match resource.drift().as_slice() {
                [] => continue,
                paths => format!(
                    "{id}: {} changed outside CloudFormation, and the repair {would} undo that. \
                     Put the change in the template first, or allow this",
                    listed(paths)
                ),
            },
            // The plan does not change it, so only what is seen counts against the repair.
            _ if affected.is_none() => continue,
            Reading::NotFound => format!(
                "{id} was not found, and may have been deleted outside CloudFormation. Allow this \
                 only if it is there: otherwise the update fails"
            ),
            // Plain configuration goes out unasked only because it can be looked at first.
            Reading::NoReadHandler if !affected.is_some_and(Affected::is_plain) => continue,
            Reading::Unreadable | Reading::NoReadHandler => format!(
                "{id} could not be read through Cloud Control, so the repair might undo a change \
                 made outside CloudFormation. Grant cloudformation:GetResource and the right to \
                 describe it, or allow this"
            ),
        };
        holds.push(Hold::on(Code::Drifted, id, message));
    }
    Ok(holds)
}

fn listed(paths: &[Path]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = paths.iter().take(SHOWN).map(Path::to_string).collect();
    match paths.len() {
        1 => format!("{} was", shown[0]),
        count if count > SHOWN => format!("{} and {} more were", shown.join(", "), count - SHOWN),
        _ => format!("{} were", shown.join(", ")),
    }
}
