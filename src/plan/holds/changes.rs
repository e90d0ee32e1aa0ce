//! Holds that come from what the repair would change.

use crate::model::{Action, Code, Hold};
use crate::plan::impact::{Affected, Impact, Touch};
use crate::plan::inputs::Why;
use crate::plan::repair::Repair;
use crate::plan::resource_types::{NESTED_STACK, is_stateful};
use crate::plan::stack_policy::permission;
use crate::plan::{Answer, Facts, Need};

/// `replacement`, `stateful`, both, or else `changed-value`, for each resource that changes in more
/// than plain configuration.
pub(super) fn of_resources(impact: &Impact) -> Vec<Hold> {
    let mut holds = Vec::new();
    for (id, affected) in impact.resources.iter().filter(|(_, a)| !a.is_plain()) {
        let Touch { path, value, .. } = affected.deciding_touch();
        let (kind, cause) = (&affected.unit.kind, &value.label);
        let destroys = affected.is_destroyed();
        let stateful = is_stateful(kind) && affected.action != Action::Add;
        if destroys {
            let message =
                format!("{id}: {cause} would change its {path}, which {}", destruction(affected));
            holds.push(Hold::on(Code::Replacement, id, message));
        }
        if stateful {
            let message = format!(
                "{id}: its {path} would change, and it holds data ({kind}). Check the new value, then \
                 allow it"
            );
            holds.push(Hold::on(Code::Stateful, id, message));
        }
        if !destroys && !stateful {
            let message = format!(
                "{id}: {cause} would change its {path}, which ssm-pin does not do unasked. Check \
                 the new value, then allow it"
            );
            holds.push(Hold::on(Code::ChangedValue, id, message));
        }
    }
    holds
}

fn destruction(affected: &Affected) -> String {
    let (effect, policy) = match (affected.action, !affected.is_certain) {
        (Action::Replace, false) => ("forces replacement", "UpdateReplacePolicy"),
        (Action::Replace, true) => ("may force replacement", "UpdateReplacePolicy"),
        (_, false) => ("switches it off", "DeletionPolicy"),
        (_, true) => ("may switch it off", "DeletionPolicy"),
    };
    let fate = match affected.unit.body.get(policy).map(|policy| policy.as_text()) {
        Some(Some("Retain" | "RetainExceptOnCreate")) => format!("{policy} keeps the old one"),
        Some(Some("Snapshot")) => format!("{policy} keeps only a snapshot of the old one"),
        Some(None) => format!("{policy} cannot be evaluated, so the old one may be deleted"),
        _ => format!("no {policy} keeps the old one, so it would be deleted"),
    };
    format!("{effect}; {fate}. Allow it only if that is intended")
}

pub(super) fn side_effect(repair: &Repair) -> Vec<Hold> {
    let resources = repair.impact.resources.iter().map(|(id, a)| (id, &a.touches));
    let holds = resources.chain(&repair.impact.outputs).filter_map(|(id, touches)| {
        let Touch { path, value, .. } = touches.iter().find(|t| t.value.why == Why::Unrelated)?;
        let message = format!(
            "{id}: the repair would also give its {path} the present value of {}, which may have \
             changed since the last deploy. Allow it if that is wanted",
            value.label
        );
        Some(Hold::on(Code::SideEffect, id, message))
    });
    holds.collect()
}

pub(super) fn stack_policy(facts: &Facts, repair: &Repair) -> Vec<Hold> {
    let denials = repair.impact.resources.iter().filter_map(|(id, affected)| {
        // A replacement that is only possible may turn out to be a modification.
        let otherwise = (!affected.is_certain).then_some(Action::Update);
        let mut needed = [affected.action].into_iter().chain(otherwise).filter_map(permission);
        let policy = &repair.draft.owners_policy;
        let denied = needed.find(|needed| !policy.allows(needed, id, &affected.unit.kind))?;
        let message = format!(
            "{id}: changing {} needs {denied}, which the stack policy denies. Change the policy, \
             or put the old value back",
            affected.deciding_touch().path
        );
        Some(Hold::on(Code::StackPolicy, id, message))
    });
    // These need the policy's permission too, though nothing in them changes.
    let is_changed = |id: &str| repair.impact.resources.contains_key(id);
    let visited = facts.deployment.resources.iter().filter(|(id, unit)| {
        !is_changed(id) && (unit.kind == NESTED_STACK || unit.sources().any(is_changed))
    });
    let in_passing = visited.filter_map(|(id, unit)| {
        if repair.draft.owners_policy.allows("Update:Modify", id, &unit.kind) {
            return None;
        }
        let why = if unit.kind == NESTED_STACK {
            "any update visits this nested stack"
        } else {
            "it refers to a resource that would change"
        };
        let message = format!(
            "{id}: {why}, so it needs Update:Modify, which the stack policy denies. Change the policy"
        );
        Some(Hold::on(Code::StackPolicy, id, message))
    });
    let no_room = repair.draft.backstop.is_none().then(|| {
        let message = "the stack policy leaves no room for the statements that guard a repair. \
                       Shorten it";
        Hold::new(Code::StackPolicy, message)
    });
    denials.chain(in_passing).chain(no_room).collect()
}

pub(super) fn export_in_use(facts: &Facts, repair: &Repair) -> Answer<Vec<Hold>> {
    let outputs = repair.impact.outputs.keys();
    let exported: Vec<_> =
        outputs.filter_map(|id| facts.stack.exports.get_key_value(*id)).collect();
    facts.require(exported.iter().map(|(_, export)| Need::Importers(export.to_string())))?;
    let mut holds = Vec::new();
    for (id, export) in exported {
        let importers = facts.importers(export)?;
        if !importers.is_empty() {
            let message = format!(
                "{id}: this Output would change, but is imported by {}. Put the old value back, \
                 or remove the import first",
                importers.join(", ")
            );
            holds.push(Hold::on(Code::ExportInUse, id, message));
        }
    }
    Ok(holds)
}
