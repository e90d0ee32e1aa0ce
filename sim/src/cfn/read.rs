//! The actions that only read.

use serde_json::{Value, json};

use super::stack::{Output, StackParameter};
use super::{Resource, STACK_TYPE, Stack, StackEvent};
use crate::account::Account;
use crate::clock::iso;
use crate::error::Result;
use crate::{AwsError, Call};

const DELETED_STACKS_LISTED_MS: i64 = 90 * 24 * 3_600_000;

fn position(call: &Call) -> Result<Option<usize>> {
    let parse = |token: &str| token.strip_prefix("at-")?.parse().ok();
    let invalid = || AwsError::validation("Invalid NextToken");
    call.param("NextToken").map(|token| parse(token).ok_or_else(invalid)).transpose()
}

/// Newest first from the call's token, so that what is added between pages shifts nothing.
fn newest_first<'a, T>(
    call: &Call,
    items: &'a [T],
) -> Result<impl Iterator<Item = (usize, &'a T)> + use<'a, T>> {
    let end = position(call)?.map_or(items.len(), |at| items.len().min(at.saturating_add(1)));
    Ok(items[..end].iter().enumerate().rev())
}

/// CloudFormation returns a question mark for each character beyond ASCII.
fn garble(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii(), "?")
}

fn non_empty(items: impl Iterator<Item = Value>) -> Option<Vec<Value>> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

impl Account {
    /// One page of items, which come numbered by position.
    pub(super) fn page<T>(
        &self,
        call: &Call,
        field: &str,
        items: impl Iterator<Item = (usize, T)>,
        render: impl Fn(T) -> Value,
    ) -> Result<Value> {
        let start = position(call)?;
        let ascending = !matches!(field, "StackSummaries" | "Stacks" | "StackEvents");
        let mut items = items.skip_while(|(n, _)| ascending && Some(*n) < start);
        let page = items.by_ref().take(self.faults.page_size(100));
        let page: Value = page.map(|(_, item)| render(item)).collect();
        Ok(json!({field: page, "NextToken": items.next().map(|(n, _)| format!("at-{n}"))}))
    }

    fn authorize_listing(&self) -> Result<()> {
        self.authorize("cloudformation:ListStacks", "*")
    }

    pub(super) fn list_stacks(&self, call: &Call) -> Result<Value> {
        self.authorize_listing()?;
        let statuses = call.list("StackStatusFilter");
        let stacks = newest_first(call, &self.cfn.stacks)?.filter(|(_, stack)| {
            (statuses.is_empty() || statuses.contains(&stack.status))
                && stack.deleted.is_none_or(|at| self.now - at < DELETED_STACKS_LISTED_MS)
        });
        self.page(call, "StackSummaries", stacks, |stack| summary(stack, "TemplateDescription"))
    }

    pub(super) fn describe_stacks(&self, call: &Call) -> Result<Value> {
        if call.param("StackName").is_some() {
            return Ok(
                json!({"Stacks": [description(&self.cfn.stacks[self.addressed_stack(call)?])]}),
            );
        }
        self.authorize_stack("DescribeStacks", "*")?;
        self.authorize_listing()?;
        let stacks =
            newest_first(call, &self.cfn.stacks)?.filter(|(_, stack)| stack.deleted.is_none());
        self.page(call, "Stacks", stacks, description)
    }

    pub(super) fn get_template(&self, call: &Call) -> Result<Value> {
        let shown = self.cfn.stacks[self.addressed_stack(call)?].shown();
        let template = match call.param("TemplateStage") {
            Some("Original") => &shown.original,
            _ => &shown.processed,
        };
        let body = garble(template);
        let body = (!body.is_empty()).then_some(body);
        Ok(json!({"TemplateBody": body, "StagesAvailable": ["Original", "Processed"]}))
    }

    pub(super) fn describe_stack_events(&self, call: &Call) -> Result<Value> {
        let stack = &self.cfn.stacks[self.addressed_stack(call)?];
        let events = newest_first(call, &stack.events)?.map(|(n, event)| (n, (n, event)));
        self.page(call, "StackEvents", events, |(n, event)| describe_event(stack, n, event))
    }

    pub(super) fn list_stack_resources(&self, call: &Call) -> Result<Value> {
        let stack = &self.cfn.stacks[self.addressed_stack(call)?];
        let resources = stack.deployed.resources.iter().enumerate();
        self.page(call, "StackResourceSummaries", resources, |(id, resource)| {
            describe_resource(stack, id, resource, "LastUpdatedTimestamp")
        })
    }

    pub(super) fn describe_stack_resources(&self, call: &Call) -> Result<Value> {
        let stack = match (call.param("StackName"), call.param("PhysicalResourceId")) {
            (None, Some(physical_id)) => self.stack_holding(physical_id)?,
            _ => &self.cfn.stacks[self.addressed_stack(call)?],
        };
        let wanted = call.param("LogicalResourceId");
        let resources =
            stack.deployed.resources.iter().filter(|(id, _)| wanted.is_none_or(|w| w == *id));
        // This action has no pages: it silently stops at 100.
        let resources =
            resources.take(100).map(|(id, r)| describe_resource(stack, id, r, "Timestamp"));
        Ok(json!({"StackResources": resources.collect::<Value>()}))
    }

    fn stack_holding(&self, physical_id: &str) -> Result<&Stack> {
        let mut live = self.cfn.stacks.iter().filter(|stack| stack.deleted.is_none());
        let stack =
            live.find(|s| s.deployed.resources.values().any(|r| r.physical_id == physical_id));
        self.authorize_stack("DescribeStackResources", stack.map_or("*", |stack| &stack.id))?;
        stack.ok_or_else(|| AwsError::validation(format!("Stack for {physical_id} does not exist")))
    }

    pub(super) fn describe_stack_resource(&self, call: &Call) -> Result<Value> {
        let stack = &self.cfn.stacks[self.addressed_stack(call)?];
        let id = call.required("LogicalResourceId")?;
        let resource = stack.deployed.resources.get(id).ok_or_else(|| {
            AwsError::validation(format!("Resource {id} does not exist for stack {}", stack.name))
        })?;
        let mut detail = describe_resource(stack, id, resource, "LastUpdatedTimestamp");
        if !resource.metadata.is_null() {
            detail["Metadata"] = resource.metadata.to_string().into();
        }
        Ok(json!({"StackResourceDetail": detail}))
    }

    pub(super) fn get_stack_policy(&self, call: &Call) -> Result<Value> {
        let stack = &self.cfn.stacks[self.addressed_stack(call)?];
        let temporary = stack.operation.as_ref().and_then(|op| op.temporary_policy.as_ref());
        Ok(json!({"StackPolicyBody": temporary.or(stack.policy.as_ref())}))
    }

    pub(super) fn list_imports(&self, call: &Call) -> Result<Value> {
        self.authorize("cloudformation:ListImports", "*")?;
        let name = call.required("ExportName")?;
        let fault = match self.cfn.importers.get(name).filter(|stacks| !stacks.is_empty()) {
            Some(stacks) => {
                return self.page(call, "Imports", stacks.iter().enumerate(), |s| json!(s));
            }
            None if self.cfn.exports.contains_key(name) => "is not imported by any stack",
            None => "does not exist",
        };
        Err(AwsError::validation(format!("Export '{name}' {fault}.")))
    }

    pub(super) fn describe_type(&self, call: &Call) -> Result<Value> {
        self.authorize("cloudformation:DescribeType", "*")?;
        let name = call.required("TypeName")?;
        call.required("Type")?;
        let schema = self.cfn.schema(name).ok_or_else(|| {
            AwsError::new(
                404,
                "TypeNotFoundException",
                format!("The type '{name}' cannot be found."),
            )
        })?;
        Ok(json!({
            "Type": "RESOURCE",
            "TypeName": name,
            "Schema": schema.document.to_string(),
            "ProvisioningType": schema.provisioning(),
            "DeprecatedStatus": "LIVE",
            "Visibility": "PUBLIC",
        }))
    }
}

fn summary(stack: &Stack, description_field: &str) -> Value {
    json!({
        "StackId": stack.id,
        "StackName": stack.name,
        description_field: stack.shown().description,
        "CreationTime": iso(stack.created),
        "LastUpdatedTime": stack.updated.map(iso),
        "DeletionTime": stack.deleted.map(iso),
        "StackStatus": stack.status,
        "StackStatusReason": stack.reason,
        "ParentId": stack.parent_id,
        "RootId": stack.root_id,
    })
}

fn description(stack: &Stack) -> Value {
    let shown = stack.shown();
    let parameter = |p: &StackParameter| {
        let mask = |value: &String| {
            if p.no_echo { "****".into() } else { garble(value) }
        };
        json!({
            "ParameterKey": p.key,
            "ParameterValue": mask(&p.value),
            "ResolvedValue": p.resolved.as_ref().map(mask),
        })
    };
    let output =
        |o: &Output| json!({"OutputKey": o.key, "OutputValue": o.value, "ExportName": o.export});
    let mut fields = summary(stack, "Description");
    fields["Parameters"] = non_empty(shown.parameters.iter().map(parameter)).into();
    fields["Outputs"] = non_empty(stack.deployed.outputs.iter().map(output)).into();
    fields["Capabilities"] = non_empty(shown.capabilities.iter().map(|c| json!(c))).into();
    fields["Tags"] =
        shown.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
    fields["NotificationARNs"] = json!(shown.topics);
    fields["RoleARN"] = json!(shown.role);
    let trigger = |arn| json!({"Arn": arn, "Type": "AWS::CloudWatch::Alarm"});
    fields["RollbackConfiguration"] =
        json!({"RollbackTriggers": non_empty(shown.alarms.iter().map(trigger))});
    fields["DisableRollback"] = false.into();
    fields
}

pub(super) fn describe_event(stack: &Stack, n: usize, event: &StackEvent) -> Value {
    let [logical_id, kind, physical_id] = match event.resource.as_deref() {
        Some(names) => names.each_ref().map(String::as_str),
        None => [&stack.name, STACK_TYPE, &stack.id],
    };
    let mut fields = json!({
        "StackId": stack.id,
        "StackName": stack.name,
        "EventId": format!("{logical_id}-{}-{n}", event.status),
        "LogicalResourceId": logical_id,
        "PhysicalResourceId": physical_id,
        "ResourceType": kind,
        "Timestamp": iso(event.at),
        "ResourceStatus": event.status,
        "ResourceStatusReason": event.reason,
        "ClientRequestToken": event.token.as_deref(),
        "OperationId": stack.operation_id(event.operation),
    });
    if let Some([hook, reason]) = event.hook.as_deref() {
        fields["HookType"] = json!(hook);
        fields["HookStatus"] = "HOOK_COMPLETE_FAILED".into();
        fields["HookStatusReason"] = json!(reason);
        fields["HookInvocationPoint"] = "PRE_PROVISION".into();
        fields["HookFailureMode"] = "FAIL".into();
    }
    fields
}

fn describe_resource(stack: &Stack, id: &str, resource: &Resource, time_field: &str) -> Value {
    let about_it = |event: &&StackEvent| {
        event
            .resource
            .as_ref()
            .is_some_and(|names| names[0] == id && names[2] == resource.physical_id)
    };
    let last = stack.events.iter().rfind(about_it);
    // A failure lasts as the resource's status only if no rollback has cleared it.
    let last = last.filter(|event| !(event.status.ends_with("_FAILED") && stack.is_stable()));
    json!({
        "StackId": stack.id,
        "StackName": stack.name,
        "LogicalResourceId": id,
        "PhysicalResourceId": resource.physical_id,
        "ResourceType": resource.resource_type,
        time_field: iso(resource.updated_at),
        "ResourceStatus": last.map_or("UPDATE_COMPLETE", |event| &event.status),
        "ResourceStatusReason": last.and_then(|event| event.reason.as_ref()),
    })
}
