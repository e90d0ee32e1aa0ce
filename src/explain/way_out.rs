//! How to get a stack out of a state in which it cannot be deployed.

use super::evidence::Evidence;
use super::{Case, Skip, WayOut};
use crate::model::{Breakage, Phase};

const CONTINUE: &str = "continue-update-rollback";
const DELETE: &str = "delete-stack";

const COST_OF_SKIPPING: &str = "A skipped resource is marked UPDATE_COMPLETE but left as it is, so \
    it no longer matches the template. Make the two agree before the next update, or that may fail \
    and leave the stack beyond recovery. Skip as few as you can.";

pub(super) fn way_out(case: &Case) -> Option<WayOut> {
    let stack = &case.evidence.stack;
    if stack.phase() == Phase::Busy {
        let advice = "It is still in progress: let it end.";
        return Some(WayOut { advice, command: None, skip: None });
    }
    let (advice, action) = match stack.revision.status.breakage()? {
        _ if stack.root.is_some() => (
            "This nested stack failed by itself, and CloudFormation recovers a nested stack only \
             through its root. Deploy the root; if that is refused, ask AWS Support.",
            None,
        ),
        Breakage::StuckInRollback => (
            "The stack cannot be deployed until its rollback ends. Fix what stopped it, if you \
             can, then continue it.",
            Some(CONTINUE),
        ),
        Breakage::HalfCreated => (
            "Rollback was switched off, so the stack is half created. Fix the cause and deploy \
             again. Or run this, which deletes the stack and all that it has created.",
            Some(DELETE),
        ),
        Breakage::HalfUpdated => (
            "Rollback was switched off, so the deploy is half done. Fix the cause and deploy \
             again. Or run this, which undoes the half that is done.",
            Some("rollback-stack"),
        ),
        Breakage::NeverCreated => (
            "The stack's first deploy failed, and it cannot be updated. Delete it with whatever is \
             left in it, then deploy again.",
            Some(DELETE),
        ),
        Breakage::HalfDeleted => (
            "The stack is half deleted, and can only be deleted. Fix the cause, then run this, \
             which deletes the rest. To leave a resource behind, add --retain-resources and its \
             logical ID.",
            Some(DELETE),
        ),
        Breakage::Other => ("No update can start from this state. Ask AWS Support.", None),
    };
    Some(WayOut {
        advice,
        command: action.map(|action| case.aws_command(action, &stack.id, &[])),
        skip: if action == Some(CONTINUE) { skip(case) } else { None },
    })
}

fn skip(case: &Case) -> Option<Skip> {
    let resources = skippable(case.evidence);
    if resources.is_empty() {
        return None;
    }
    let mut options = vec!["--resources-to-skip"];
    options.extend(resources.iter().map(String::as_str));
    let command = case.aws_command(CONTINUE, &case.evidence.stack.id, &options);
    Some(Skip { resources, command, cost: COST_OF_SKIPPING })
}

/// A resource of a nested stack goes by that stack's name, not its logical ID, at any depth.
fn skippable(evidence: &Evidence) -> Vec<String> {
    let mut names = Vec::new();
    for failure in evidence.failures.iter().filter(|failure| failure.can_be_skipped) {
        match &failure.resource {
            Some(it) if failure.stack == evidence.stack.id => names.push(it.logical_id.clone()),
            Some(it) => names.push(format!("{}.{}", failure.stack.name(), it.logical_id)),
            None => {}
        }
    }
    names
}
