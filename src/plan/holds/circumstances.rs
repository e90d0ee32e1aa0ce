//! Holds that come from the state of the stack, whatever the repair would change.

use crate::model::{
    Awaits, Code, Hold, MAX_BODY_BYTES, MAX_TEMPLATE_BYTES, Phase, Secret, Standing,
};
use crate::plan::repair::Repair;
use crate::plan::{Answer, Context, Facts};

/// Each service, the start of its stacks' names, and the start of its tags' keys. These are only
/// conventions: CloudFormation does not say who owns a stack.
const MANAGERS: &[(&str, &str, &str)] = &[
    ("Control Tower", "StackSet-AWSControlTower", "aws:controltower:"),
    ("Control Tower", "AWSControlTower", "aws-control-tower"),
    ("a StackSet", "StackSet-", "aws:cloudformation:stackset"),
    ("Service Catalog", "SC-", "aws:servicecatalog:"),
    ("Elastic Beanstalk", "awseb-", "elasticbeanstalk:"),
    ("Amplify", "amplify-", "amplify:"),
];

pub(in crate::plan) fn stack_state(facts: &Facts) -> Option<Hold> {
    if matches!(facts.stack.phase(), Phase::Stable | Phase::Busy) {
        return None;
    }
    let status = &facts.stack.revision.status;
    let what = if status.blocks_deploys() { "deployed" } else { "repaired" };
    let message = format!("the stack is {status}, and cannot be {what} while it stays so");
    Some(Hold::new(Code::StackState, message))
}

pub(super) fn parameter_type(facts: &Facts, repair: &Repair) -> Vec<Hold> {
    let mut holds = Vec::new();
    for (name, takes) in &repair.inputs.mistyped {
        let name = facts.label(name);
        let message =
            format!("{name} is of a type the stack cannot read. Recreate it as a {takes}");
        holds.push(Hold::new(Code::ParameterType, message));
    }
    holds
}

pub(super) fn too_large(context: &Context, repair: &Repair) -> Option<Hold> {
    let size = repair.draft.size;
    let (limit, advice) = if size > MAX_TEMPLATE_BYTES {
        (MAX_TEMPLATE_BYTES, "Update the stack directly, from its own source")
    } else if size > MAX_BODY_BYTES && !context.policy.has_bucket {
        (MAX_BODY_BYTES, "Give ssm-pin a bucket, with --bucket or SSM_PIN_BUCKET")
    } else {
        return None;
    };
    let message = format!("the template is {size} bytes, over the limit of {limit}. {advice}");
    Some(Hold::new(Code::TooLarge, message))
}

pub(super) fn question_mark(context: &Context, repair: &Repair) -> Vec<Hold> {
    let facts = context.facts;
    let remedy = match context.policy.source() {
        Some(_) => "The --source file does not have this text: pass the version that was deployed",
        None => "Give --source the template file that was deployed",
    };
    let doubts = match &repair.inputs.reevaluated {
        Some((_, after)) => &facts.template.doubts(&facts.stack, after)[..],
        None => facts.doubts(),
    };
    let mut holds = Vec::new();
    for of_one_owner in doubts.chunk_by(|a, b| a.owner == b.owner) {
        let doubt = &of_one_owner[0];
        let message = format!(
            "{}: a `?` in {} may be a non-ASCII character that CloudFormation did not return. \
             {remedy}",
            doubt.owner, doubt.path
        );
        let excerpt = Some(Secret::new(doubt.context()));
        holds.push(Hold { excerpt, ..Hold::on(Code::QuestionMark, &doubt.owner, message) });
    }
    holds
}

pub(super) fn managed(facts: &Facts) -> Option<Hold> {
    let stack = &facts.stack;
    let (service, ..) = MANAGERS.iter().find(|(_, name, tag)| {
        stack.id.name().starts_with(name) || stack.tag_keys.iter().any(|key| key.starts_with(tag))
    })?;
    let message = format!(
        "{service} appears to own this stack, and would not know of a direct update. Allow it if \
         that is acceptable"
    );
    Some(Hold::new(Code::Managed, message))
}

pub(super) fn pending_change_set(facts: &Facts) -> Answer<Option<Hold>> {
    let pending = &facts.change_sets()?.pending;
    if pending.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "an update would void the change set {}. Execute or delete it, or allow this",
        pending.join(", ")
    );
    Ok(Some(Hold::new(Code::PendingChangeSet, message)))
}

pub(super) fn rollback_triggers(facts: &Facts) -> Option<Hold> {
    if !facts.stack.has_rollback_triggers {
        return None;
    }
    let message = "the stack has rollback alarms, and one that is firing or deleted would roll the \
                   repair back. Check that they are all OK, then allow this";
    Some(Hold::new(Code::RollbackTriggers, message))
}

/// Repairs of a kind that has not yet succeeded here go one at a time, and stop if they fail.
pub(super) fn slow_start(facts: &Facts, repair: &Repair) -> Answer<Option<Hold>> {
    let kind = repair.draft.kind;
    Ok(match facts.standing(kind)? {
        Standing::Trying(stack) if *stack != facts.stack.id => {
            let message = format!(
                "ssm-pin is trying its first repair of this kind on {}. This one follows when that \
                 has succeeded",
                stack.name()
            );
            Some(Hold::new(Code::Busy, message).until(Awaits::Turn(kind)))
        }
        Standing::Failing => {
            let mut message = "repairs of this kind have failed twice here and never succeeded, so \
                               ssm-pin tries only one a day. Run `ssm-pin selftest`, then the command"
                .to_owned();
            if !repair.draft.token.is_vacuous() {
                message.push_str(": its success lets the rest follow");
            }
            Some(Hold::new(Code::Unproven, message))
        }
        Standing::Proven | Standing::Open | Standing::Trying(_) => None,
    })
}

pub(super) fn backlog(context: &Context, repair: &Repair) -> Option<Hold> {
    if !context.occasion.unprompted || repair.pins.moves().all(|(_, m)| m.was_seen_healthy) {
        return None;
    }
    let message = "a pin was already stale when ssm-pin first saw it, and old faults are not \
                   repaired unasked. Run the command, or invoke the function for this stack";
    Some(Hold::new(Code::Backlog, message))
}

pub(super) fn failed_before(facts: &Facts, repair: &Repair) -> Answer<Option<Hold>> {
    let history = facts.history()?;
    if history.failures().any(|operation| operation.token.is_some()) {
        let message = "an earlier repair failed, and nothing has been deployed since. `ssm-pin \
                       explain` shows why; allow this once the cause is fixed";
        return Ok(Some(Hold::new(Code::FailedBefore, message)));
    }
    // Otherwise each completion's status event would start the same update again, for ever.
    let last = history.last_deploy().and_then(|deploy| deploy.token.as_ref());
    if last.is_some_and(|token| token.makes_the_same_moves(&repair.draft.token)) {
        let message = "this same repair has completed once, yet the stored pins did not change. \
                       Run `ssm-pin selftest` to see what CloudFormation does here";
        return Ok(Some(Hold::new(Code::FailedBefore, message)));
    }
    Ok(None)
}
