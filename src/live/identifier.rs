//! The identifier by which Cloud Control knows a resource.

use super::Deployed;
use super::declared::Reader;
use crate::model::{Schema, StackId};
use crate::template::{Unit, Value};

/// The parts of the schema's `primaryIdentifier`, joined by a bar. `None` if one is not known.
pub fn identifier(
    unit: &Unit,
    physical_id: &str,
    schema: &Schema,
    deployed: &dyn Deployed,
) -> Option<String> {
    let pointers = &schema.primary_identifier;
    if physical_id.is_empty() {
        return None;
    }
    if pointers.len() <= 1 || physical_id.split('|').count() == pointers.len() {
        return Some(physical_id.to_owned());
    }
    let names = pointers.iter().map(|pointer| pointer.trim_start_matches("/properties/"));
    let mut parts: Vec<_> =
        names.map(|name| (name, part(unit, name, physical_id, deployed))).collect();

    // The physical ID is the one part that is the resource's own: an ID that AWS made, or a name.
    if !parts.iter().any(|(_, part)| part.as_deref() == Some(physical_id))
        && let Some((name, own)) = parts.iter_mut().find(|(_, part)| part.is_none())
        && (unit.property(name).is_none() || name.ends_with("Name"))
    {
        *own = Some(physical_id.to_owned());
    }
    let parts: Option<Vec<_>> = parts.into_iter().map(|(_, part)| part).collect();
    Some(parts?.join("|"))
}

/// For the types whose identifier is an ARN that the physical ID is only the end of.
pub fn arn(unit: &Unit, physical_id: &str, stack: &StackId) -> Option<String> {
    if unit.kind != "AWS::Events::Rule" || physical_id.starts_with("arn:") {
        return None;
    }
    // `NAME`, or `BUS|NAME`.
    let (partition, region, account) = (stack.partition(), stack.region(), stack.account());
    Some(format!(
        "arn:{partition}:events:{region}:{account}:rule/{}",
        physical_id.replace('|', "/")
    ))
}

fn part(unit: &Unit, name: &str, physical_id: &str, deployed: &dyn Deployed) -> Option<String> {
    let declared = |name: &str| {
        let pattern = Reader::new(deployed, None).pattern(unit.property(name)?);
        pattern.as_literal().map(String::from)
    };
    match (unit.kind.as_str(), name, unit.property(name)) {
        ("AWS::ECS::Service", "Cluster", cluster) => {
            // `service/CLUSTER/NAME`, but `service/NAME` for the oldest services.
            match physical_id.split('/').collect::<Vec<_>>().as_slice() {
                [_, cluster, _] => Some((*cluster).to_owned()),
                _ if cluster.is_none() => Some("default".to_owned()),
                _ => declared(name)?.rsplit('/').next().map(String::from),
            }
        }
        // A scalable target's ID is `RESOURCE|DIMENSION|NAMESPACE`.
        ("AWS::ApplicationAutoScaling::ScalingPolicy", "ScalableDimension", None) => {
            declared("ScalingTargetId")?.split('|').nth(1).map(String::from)
        }
        // Lambda takes a function's name wherever it takes its ARN.
        (_, "FunctionName", Some(Value::Attribute { resource, name: Some(attribute) }))
            if &**attribute == "Arn" =>
        {
            deployed.physical_id(resource).map(String::from)
        }
        _ => declared(name),
    }
}
