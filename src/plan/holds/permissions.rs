//! With no service role, CloudFormation makes an update, and rolls it back, with the caller's
//! rights. One that is denied part of the way can leave the stack stuck.

use std::collections::BTreeMap;

use crate::model::{Code, Hold};
use crate::plan::Context;
use crate::plan::repair::Repair;
use crate::plan::resource_types::{FUNCTION, NESTED_STACK, is_readable};
use crate::template::{Input, Unit};

pub(super) fn permissions(context: &Context, repair: &Repair) -> Vec<Hold> {
    let stack = &context.facts.stack;
    if context.policy.is_operator() || stack.has_service_role {
        return Vec::new();
    }
    let may_update = |unit: &Unit| context.policy.may_update(stack, &unit.kind);
    let after = repair.inputs.after(context.facts);

    let changed = repair.impact.resources.iter().map(|(id, affected)| (*id, affected.unit));
    let children = after.of_type(NESTED_STACK).map(|(id, unit)| (id.as_str(), unit));
    let marked = repair.draft.carriers.iter().filter_map(|id| after.resources.get_key_value(id));
    let touched = changed.chain(children).chain(marked.map(|(id, unit)| (id.as_str(), unit)));
    let updates = touched.filter_map(|(id, unit)| {
        let lack = if !may_update(unit) {
            format!("update an {}", unit.kind)
        } else if unit.reads_a_secret() {
            "read the secret it refers to".into()
        } else if unit.kind == FUNCTION && unit.property("KmsKeyArn").is_some() {
            "use its KMS key".into()
        } else {
            return None;
        };
        Some((id, lack))
    });

    // Any update resolves every `Fn::GetAtt`, by reading its resource.
    let inputs = after.units().flat_map(|(_, unit)| &unit.inputs);
    let reads = inputs.filter_map(|(_, input)| {
        let Input::Attribute { resource, name: Some(_) } = input else {
            return None;
        };
        let unit = after.resources.get(resource)?;
        let is_covered = is_readable(&unit.kind) || may_update(unit);
        (!is_covered)
            .then(|| (resource.as_str(), format!("read the attributes of an {}", unit.kind)))
    });

    // One reason for each resource is enough.
    let lacks: BTreeMap<_, _> = reads.chain(updates).collect();
    let holds = lacks.into_iter().map(|(id, lack)| {
        let message = format!(
            "{id}: the stack has no service role, and ssm-pin's own role cannot {lack}. Run the \
             command with your own credentials"
        );
        Hold::on(Code::Permissions, id, message)
    });
    holds.collect()
}
