//! Updates that cannot succeed, whoever sends them.

use serde_json::Value;

use super::guards::Failure;
use super::plan::Plan;
use super::references::{Reference, Resolver};
use super::resources::FUNCTION_TYPE;
use super::{Change, ChangeKind, Stack};
use crate::account::Account;
use crate::template::text;

/// Runtimes on which Lambda has long refused to update a function.
const BLOCKED_RUNTIMES: [&str; 14] = [
    "dotnetcore1.0",
    "dotnetcore2.0",
    "dotnetcore2.1",
    "dotnetcore3.1",
    "nodejs",
    "nodejs4.3",
    "nodejs4.3-edge",
    "nodejs6.10",
    "nodejs8.10",
    "nodejs10.x",
    "nodejs12.x",
    "python2.7",
    "python3.6",
    "ruby2.5",
];

/// The state of an alarm that a stack has as a rollback trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alarm {
    Quiet,
    Firing,
    Missing,
}

impl Account {
    pub(super) fn trigger_failure(&self, plan: &Plan) -> Option<Failure> {
        let reason = plan.next.alarms.iter().find_map(|arn| match self.cfn.alarms.get(arn)? {
            Alarm::Quiet => None,
            Alarm::Firing => {
                Some(format!("The following CloudWatch Alarm(s) were in ALARM state: [{arn}]"))
            }
            Alarm::Missing => {
                Some(format!("The following CloudWatch Alarm(s) were not found: [{arn}]"))
            }
        });
        reason.map(Failure::of_stack)
    }

    /// Every update answers `Fn::GetAtt` by reading the resource, changed or not.
    pub(super) fn attribute_failure(&self, stack: &Stack, plan: &Plan) -> Option<Failure> {
        plan.next.attributes_read.iter().find_map(|(id, attribute)| {
            let resource = &plan.next.resources[id];
            let kind = &resource.resource_type;
            let is_replaced = |c: &Change| c.logical_id == *id && c.kind == ChangeKind::Replace;
            if !stack.deployed.resources.contains_key(id)
                || plan.changes.iter().any(is_replaced)
                || !self.cfn.schema(kind)?.is_readable()
            {
                return None;
            }
            let cause = if self.actual_properties(stack, id).is_none() {
                format!("{} was not found", resource.physical_id)
            } else if plan.next.role.is_none() {
                self.authorize_read(resource).err()?.message
            } else {
                return None;
            };
            Some(Failure::of_stack(format!(
                "Unable to retrieve {attribute} attribute for {kind}, with error message {cause}"
            )))
        })
    }

    /// Why an existing resource cannot take this change.
    pub(super) fn resource_failure(
        &self,
        stack: &Stack,
        plan: &Plan,
        change: &Change,
    ) -> Option<Failure> {
        let id = &change.logical_id;
        let (old, new) = (stack.deployed.resources.get(id)?, plan.next.resources.get(id)?);
        let for_good = |reason| Some(Failure { sticks: true, ..Failure::of(change, reason) });

        let resolver = Resolver { account: self, role: plan.next.role.as_deref() };
        let is_gone =
            |secret: &&Reference| self.parameters.get(&secret.name, secret.version).is_none();
        if let Some(secret) = old.secrets.iter().find(is_gone) {
            return for_good(resolver.check(std::slice::from_ref(secret)).err()?);
        }
        let in_place = change.kind == ChangeKind::Modify;
        if in_place && stack.drift.get(id).is_some_and(|drift| drift.deleted) {
            let (kind, name) = (&old.resource_type, &old.physical_id);
            let message =
                format!("Resource of type '{kind}' with identifier '{name}' was not found.");
            return for_good(handler_error(&message, "NotFound"));
        }
        if new.resource_type != FUNCTION_TYPE {
            return None;
        }
        let runtime = text(&new.properties["Runtime"]);
        if BLOCKED_RUNTIMES.contains(&runtime.as_str()) {
            let message = format!(
                "The runtime parameter of {runtime} is no longer supported for creating or \
                 updating AWS Lambda functions."
            );
            let sticks = in_place && old.properties["Runtime"] == new.properties["Runtime"];
            let reason = handler_error(&message, "InvalidRequest");
            return Some(Failure { sticks, ..Failure::of(change, reason) });
        }
        let message = broken_lambda_limit(&new.properties)?;
        Some(Failure::of(change, handler_error(&message, "InvalidRequest")))
    }
}

pub(super) fn handler_error(message: &str, code: &str) -> String {
    format!("Resource handler returned message: \"{message}\" (HandlerErrorCode: {code})")
}

fn broken_lambda_limit(function: &Value) -> Option<String> {
    let variables = function["Environment"]["Variables"].to_string();
    if variables.len() > 4096 {
        // Lambda does quote the values, which is why no client may pass the message on.
        return Some(format!(
            "Lambda was unable to configure your environment variables because the environment \
             variables you have provided exceeded the 4KB limit. String measured: {variables}"
        ));
    }
    let number = |name: &str| text(&function[name]).parse::<i64>().ok();
    let layers = function["Layers"].as_array().map(|layers| layers.len() as i64);
    let description = text(&function["Description"]).chars().count() as i64;
    for (field, size, allowed) in [
        ("description", Some(description), 0..=256),
        ("layers", layers, 0..=5),
        ("memorySize", number("MemorySize"), 128..=10_240),
        ("timeout", number("Timeout"), 1..=900),
    ] {
        if size.is_some_and(|size| !allowed.contains(&size)) {
            return Some(format!(
                "1 validation error detected: Value at '{field}' failed to satisfy constraint: \
                 Member must be between {} and {}",
                allowed.start(),
                allowed.end()
            ));
        }
    }
    None
}
