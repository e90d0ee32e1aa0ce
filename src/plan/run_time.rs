//! Parameters that ECS tasks and CodeBuild builds read as they start. CloudFormation only passes the
//! name on, so they block no deploy.

use std::collections::BTreeMap;

use super::resource_types::TASK_DEFINITION;
use super::{Answer, Facts, owned};
use crate::model::{Lookup, Name, RunTimeRead, StackId};
use crate::template::{Unit, Value};

const BUILD_PROJECT: &str = "AWS::CodeBuild::Project";

pub(super) fn reads(facts: &Facts) -> Answer<Vec<(Name, RunTimeRead)>> {
    let owned = owned::declared(facts)?;
    let own_names: BTreeMap<_, _> = owned.iter().map(|it| (it.resource, &it.name)).collect();
    let own_name = |resource: &str| own_names.get(resource).map(|name| name.as_str());
    let mut reads = Vec::new();
    for (id, unit) in &facts.deployment.resources {
        for source in sources(unit) {
            if let Some(text) = owned::with_refs(source, &own_name)
                && let Some(name) = parameter_named(&text, &facts.stack.id)
            {
                reads.push((name, RunTimeRead { resource: id.clone(), kind: unit.kind.clone() }));
            }
        }
    }
    reads.sort();
    reads.dedup();
    Ok(reads)
}

/// The values that name a parameter, or for a task perhaps a secret.
fn sources(unit: &Unit) -> Vec<&Value> {
    let mut sources = Vec::new();
    if unit.kind == TASK_DEFINITION {
        for container in under(&unit.body, &["Properties", "ContainerDefinitions"]) {
            sources.extend(under(container, &["Secrets", "ValueFrom"]));
            sources.extend(under(container, &["LogConfiguration", "SecretOptions", "ValueFrom"]));
        }
    } else if unit.kind == BUILD_PROJECT {
        for variable in under(&unit.body, &["Properties", "Environment", "EnvironmentVariables"]) {
            if variable.get("Type").and_then(Value::as_text) == Some("PARAMETER_STORE") {
                sources.extend(under(variable, &["Value"]));
            }
        }
    }
    sources
}

/// What is at `keys`, through every item of a list and both branches of an undecided `Fn::If`.
fn under<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    match (value, keys) {
        (Value::List(items), _) => items.iter().flat_map(|item| under(item, keys)).collect(),
        (Value::Either(parts), _) => parts[1..].iter().flat_map(|part| under(part, keys)).collect(),
        (_, []) => vec![value],
        (_, [key, rest @ ..]) => value.get(key).map_or(Vec::new(), |inner| under(inner, rest)),
    }
}

/// A parameter of the stack's own account and region goes by its name, and any other by its ARN.
fn parameter_named(text: &str, stack: &StackId) -> Option<Name> {
    let (partition, region, account) = (stack.partition(), stack.region(), stack.account());
    let here = format!("arn:{partition}:ssm:{region}:{account}:parameter/");
    let lookup: Lookup = match text.strip_prefix(&here).map(|path| path.trim_start_matches('/')) {
        Some(path) if path.contains('/') => format!("/{path}").parse().ok()?,
        Some(name) => name.parse().ok()?,
        None if text.starts_with("arn:") && !text.contains(":parameter/") => return None,
        None => text.parse().ok()?,
    };
    Some(lookup.name)
}
