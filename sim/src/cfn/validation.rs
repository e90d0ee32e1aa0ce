//! DescribeEvents, the one action that says why early validation failed.

use serde_json::{Value, json};

use super::read::describe_event;
use super::{Stack, StackEvent};
use crate::Call;
use crate::account::Account;
use crate::clock::iso;
use crate::error::Result;

/// A fault that early validation finds in a template.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ValidationError {
    /// The name of the change set that it fails. None if it fails a direct update.
    pub change_set: Option<String>,
    pub logical_id: String,
    pub resource_type: String,
    /// Such as `/Resources/Queue/Properties/Colour`.
    pub path: String,
    pub reason: String,
}

impl Account {
    pub(super) fn describe_events(&self, call: &Call) -> Result<Value> {
        let (index, change_set) = if call.param("ChangeSetName").is_some() {
            let (index, position) = self.addressed_change_set(call)?;
            (index, Some(&self.cfn.stacks[index].change_sets[position].name))
        } else {
            (self.addressed_stack(call)?, None)
        };
        let stack = &self.cfn.stacks[index];
        let mut events = Vec::new();
        for (n, (operation, at, error)) in stack.validation_errors.iter().enumerate() {
            if change_set.is_none() || error.change_set.as_ref() == change_set {
                events.push((*at, describe_error(stack, n, *operation, *at, error)));
            }
        }
        let failed_only = call.param("Filters.FailedEvents") == Some("true");
        for (n, event) in stack.events.iter().enumerate() {
            let has_failed = event.hook.is_some() || event.status.ends_with("_FAILED");
            if change_set.is_none() && (has_failed || !failed_only) {
                let mut fields = describe_event(stack, n, event);
                fields["EventType"] = event_type(event).into();
                events.push((event.at, fields));
            }
        }
        if let Some(operation) = call.param("OperationId") {
            events.retain(|(_, event)| event["OperationId"] == operation);
        }
        events.sort_by_key(|(at, _)| *at);
        self.page(call, "OperationEvents", events.into_iter().rev().enumerate(), |(_, event)| event)
    }
}

fn event_type(event: &StackEvent) -> &'static str {
    if event.hook.is_some() {
        "HOOK_INVOCATION_ERROR"
    } else if event.resource.is_none() {
        "STACK_EVENT"
    } else if event.status.ends_with("_FAILED") {
        "PROVISIONING_ERROR"
    } else {
        "PROGRESS_EVENT"
    }
}

fn describe_error(
    stack: &Stack,
    n: usize,
    operation: u32,
    at: i64,
    error: &ValidationError,
) -> Value {
    let (kind, operation_id) = match &error.change_set {
        Some(name) => ("CREATE_CHANGESET", format!("{}-{name}", stack.operation_id(operation))),
        None => ("UPDATE_STACK", stack.operation_id(operation)),
    };
    json!({
        "EventId": format!("validation-{n}"),
        "EventType": "VALIDATION_ERROR",
        "StackId": stack.id,
        "OperationId": operation_id,
        "OperationType": kind,
        "LogicalResourceId": error.logical_id,
        "ResourceType": error.resource_type,
        "Timestamp": iso(at),
        "ValidationFailureMode": "FAIL",
        "ValidationName": "PROPERTY_VALIDATION",
        "ValidationStatus": "FAILED",
        "ValidationStatusReason": error.reason,
        "ValidationPath": error.path,
    })
}
