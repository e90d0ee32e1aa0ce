//! Where to put the marker that makes CloudFormation take an update in which it sees no change.

use std::collections::BTreeSet;

use super::holds::lack_to_update;
use super::resource_types::{FUNCTION, has_blocked_runtime, is_custom, is_stateful};
use super::running::{Reading, Running};
use super::stack_policy::StackPolicy;
use super::{Answer, Context};
use crate::model::{Token, digest};
use crate::template::{Error, Template, Unit};

/// More than a marker adds to a template.
pub(super) const MAX_BYTES: usize = 200;
const NO_CARRIER: Error =
    Error::Uneditable("CloudFormation sees no change, and no resource can carry a marker");

/// The resources that a change of `Metadata` can matter to least, best first.
pub(super) fn carriers(
    context: &Context,
    owners: &StackPolicy,
    guarded: &BTreeSet<&str>,
) -> Answer<Vec<String>> {
    const TRIES: usize = 3;
    let resources = &context.facts.deployment.resources;
    // Whatever depends on an updated resource needs the stack policy's permission too.
    let guarded_units = guarded.iter().filter_map(|id| resources.get(*id));
    let relied_on: BTreeSet<_> = guarded_units.flat_map(Unit::sources).collect();

    let mut candidates = Vec::new();
    for (id, unit) in resources {
        let is_free = !guarded.contains(id.as_str()) && !relied_on.contains(id.as_str());
        if is_free
            && is_indifferent(context, unit)
            && owners.allows("Update:Modify", id, &unit.kind)
        {
            candidates.push((id.as_str(), unit));
        }
    }
    let may_update = |unit: &Unit| lack_to_update(context, unit).is_none();
    if candidates.iter().any(|(_, unit)| may_update(unit)) {
        candidates.retain(|(_, unit)| may_update(unit));
    }
    if candidates.is_empty() {
        return Err(NO_CARRIER.into());
    }
    candidates.sort_by_key(|(_, unit)| {
        (unit.reads_a_secret(), is_stateful(&unit.kind), unit.kind != FUNCTION)
    });
    candidates.truncate(2 * TRIES);

    // Should the marker have its resource updated, that would undo what was changed by hand.
    let running = Running::new(context.facts, candidates.iter().map(|(_, unit)| *unit))?;
    let mut read = Vec::from_iter(candidates.iter().zip(running.read_all(&candidates)?));
    read.sort_by_cached_key(|(_, reading)| match reading {
        Reading::Found(resource) => !resource.drift().is_empty(),
        Reading::NotFound => true,
        Reading::Unreadable | Reading::NoReadHandler => false,
    });
    Ok(read.iter().take(TRIES).map(|((id, _), _)| id.to_string()).collect())
}

/// New `Metadata` would be sent to a custom resource's provider, would update a nested stack, would
/// set off `cfn-hup`, and might have a secret read again.
fn is_indifferent(context: &Context, unit: &Unit) -> bool {
    let metadata = unit.body.get("Metadata");
    let may_reread_secrets = unit.kind == FUNCTION && context.facts.stack.has_service_role;
    !is_custom(&unit.kind)
        && !unit.kind.starts_with("AWS::CloudFormation::")
        && unit.body.get("Condition").is_none()
        && metadata.is_none_or(|metadata| metadata.get("AWS::CloudFormation::Init").is_none())
        && (!unit.reads_a_secret() || may_reread_secrets)
        && !has_blocked_runtime(unit)
}

/// Marks the first of `carriers` in whose text a place can be found.
pub(super) fn mark(template: &Template, carriers: &[String], token: &Token) -> Answer<Template> {
    let mark = format!("r{}", &digest([token.as_str()])[..16]);
    let mut attempts = carriers.iter().flat_map(|id| template.mark(id, &mark));
    Ok(attempts.next().ok_or(NO_CARRIER)?)
}
