//! Holds that come from a stack's place in a tree of nested stacks.

use crate::model::{Awaits, Code, Hold};
use crate::plan::repair::Repair;
use crate::plan::resource_types::NESTED_STACK;
use crate::plan::tree::{self, Obstacle};
use crate::plan::{Answer, Context, Facts};

/// A child whose Outputs stay is repaired like any stack.
pub(super) fn as_child(facts: &Facts, repair: &Repair) -> Option<Hold> {
    let (root, output) = (facts.stack.root.as_ref()?, repair.impact.outputs.keys().next()?);
    let message = format!(
        "its Output {output} would change, and {}, which it is nested in, would not learn of that. \
         Allow this, then deploy the root",
        root.name()
    );
    Some(Hold::new(Code::Nested, message))
}

pub(super) fn as_parent(context: &Context, repair: &Repair) -> Answer<Vec<Hold>> {
    let facts = context.facts;
    let after = repair.inputs.after(facts);
    let mut holds = Vec::new();
    let mut hold = |child: &str, problem: &str| {
        let message = format!(
            "{child}: the repair would deploy this nested stack again, and {problem}. Allow it if \
             that is acceptable"
        );
        holds.push(Hold::on(Code::Nested, child, message));
    };
    for child in tree::unhashed_children(after) {
        hold(child, "its TemplateURL is not named by a hash, so it may hold anything by now");
    }
    for (child, _) in after.of_type(NESTED_STACK) {
        if !facts.stack.has_service_role {
            hold(child, "with no service role, that would take the caller's own rights");
        }
        if let Some(affected) = repair.impact.resources.get(child.as_str()) {
            let path = &affected.deciding_touch().path;
            hold(child, &format!("ssm-pin does not predict what a new {path} does inside it"));
        }
    }
    let has_children = facts.deployment.of_type(NESTED_STACK).next().is_some();
    if !has_children || holds.iter().any(|hold| !context.is_waived(hold)) {
        return Ok(holds);
    }

    for descendant in facts.descendants(tree::children(facts)?)? {
        let name = descendant.id.name();
        match &descendant.obstacle {
            None => {}
            Some(Obstacle::NotReady) => {
                let message = format!(
                    "its nested stack {name} cannot be deployed yet, and an update of this stack \
                     would fail on it. This repair follows that one's"
                );
                holds.push(Hold::new(Code::Nested, message).until(Awaits::Descendants));
            }
            Some(Obstacle::Other(problem)) => {
                let message = format!(
                    "the repair would deploy its nested stack {name} again, which {problem}. Allow \
                     it if that is acceptable"
                );
                holds.push(Hold::new(Code::Nested, message));
            }
        }
    }
    Ok(holds)
}
