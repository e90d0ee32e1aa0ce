//! With no service role, CloudFormation makes an update, and rolls it back, with the caller's
//! rights. One that is denied part of the way can leave the stack stuck.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Code, Hold};
use crate::plan::need::together;
use crate::plan::repair::Repair;
use crate::plan::resource_types::{FUNCTION, is_custom};
use crate::plan::{Answer, Context, Facts};
use crate::template::{Deployment, Input, Unit, Value};

/// A function's properties whose handling takes more than the role's right to configure it.
const FEATURES_BEYOND_THE_ROLE: &[(&str, &str)] = &[
    ("CapacityProviderConfig", "pass its capacity provider"),
    ("CodeSigningConfigArn", "set its code signing"),
    ("FunctionScalingConfig", "set its scaling"),
    ("KmsKeyArn", "use its KMS key"),
    ("RecursiveLoop", "set its loop detection"),
    ("ReservedConcurrentExecutions", "set its concurrency"),
    ("RuntimeManagementConfig", "set its runtime management"),
];

pub(super) fn permissions(context: &Context, repair: &Repair) -> Answer<Vec<Hold>> {
    let facts = context.facts;
    if !context.policy.lends_own_role(&facts.stack) {
        return Ok(Vec::new());
    }
    let after = repair.inputs.after(facts);

    // One reason for each resource is enough.
    let mut lacks = BTreeMap::new();
    for id in read_with_a_customers_key(facts, after)? {
        lacks.insert(id, "use the KMS key that reading it takes".to_owned());
    }
    for id in &repair.draft.touches {
        let affected = repair.impact.resources.get(id.as_str());
        let Some(unit) = affected.map(|affected| affected.unit).or(after.resources.get(id)) else {
            continue;
        };
        if let Some(lack) = lack_to_update(context, unit) {
            lacks.insert(id, lack);
        } else if unit.kind == FUNCTION && affected.is_some_and(|it| it.touches_property("Code")) {
            lacks.insert(id, "change its code".to_owned());
        }
    }

    let holds = lacks.into_iter().map(|(id, lack)| {
        let message = format!(
            "{id}: the stack has no service role, and ssm-pin's own role cannot {lack}. Run the \
             command with your own credentials"
        );
        Hold::on(Code::Permissions, id, message)
    });
    Ok(holds.collect())
}

/// What the function's role would have to do to update this resource, and cannot.
pub(in crate::plan) fn lack_to_update(context: &Context, unit: &Unit) -> Option<String> {
    if !context.policy.lends_own_role(&context.facts.stack) {
        return None;
    }
    if !context.policy.role_covers(&unit.kind) {
        return Some(format!("update an {}", unit.kind));
    }
    if unit.reads_a_secret() {
        return Some("read the secret it refers to".to_owned());
    }
    let has = |property| unit.kind == FUNCTION && unit.property(property).is_some();
    let (_, lack) = FEATURES_BEYOND_THE_ROLE.iter().find(|(property, _)| has(property))?;
    Some((*lack).to_owned())
}

/// Every update resolves every `Fn::GetAtt`, by reading its resource. The role can read any type,
/// but is not granted the use of anyone's key.
fn read_with_a_customers_key<'a>(facts: &Facts, after: &'a Deployment) -> Answer<Vec<&'a String>> {
    let mut encrypted = BTreeSet::new();
    for (_, input) in after.units().flat_map(|(_, unit)| &unit.inputs) {
        if let Input::Attribute { resource, name: Some(_) } = input
            && let Some(unit) = after.resources.get(resource)
            && !is_custom(&unit.kind)
            && names_a_key(unit)
        {
            encrypted.insert((resource, &unit.kind));
        }
    }
    let schemas = together(encrypted.iter().map(|(_, kind)| facts.schema(*kind)))?;
    let mut ids = Vec::new();
    for ((id, _), schema) in encrypted.into_iter().zip(schemas) {
        if schema.as_ref().is_some_and(|schema| schema.read_needs("kms:Decrypt")) {
            ids.push(id);
        }
    }
    Ok(ids)
}

/// Types call it `KmsKeyArn`, `KMSMasterKeyId` and much else, at the top or one level down.
fn names_a_key(unit: &Unit) -> bool {
    fn has_key(value: &Value, depth: usize) -> bool {
        let Value::Map(entries) = value else {
            return false;
        };
        entries.iter().any(|(name, value)| {
            let name = name.to_ascii_lowercase();
            let is_awss_own = value.as_text().is_some_and(|key| key.starts_with("alias/aws/"));
            let is_key = name.contains("kms") && name.contains("key") && !name.ends_with("seconds");
            (is_key && *value != Value::Absent && !is_awss_own)
                || (depth > 0 && has_key(value, depth - 1))
        })
    }
    unit.body.get("Properties").is_some_and(|properties| has_key(properties, 1))
}
