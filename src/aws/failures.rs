//! Reading events and change sets with their reasons.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use aws_sdk_cloudformation::operation::describe_change_set::DescribeChangeSetOutput;
use aws_sdk_cloudformation::types::{
    self, ChangeSetStatus, EventFilter, HookFailureMode, HookStatus,
};

use super::reasons::{nested_change_set, reason};
use super::stacks::stack_behind;
use super::{Api, Aws, Error, millis};
use crate::model::{
    Attempt, Event, FailedChangeSet, Millis, Reason, Rejection, Resource, StackId, Status, Symptom,
};

/// Deeper than stacks are nested in practice.
const MAX_NESTING: usize = 16;

impl Aws {
    /// Oldest first.
    pub async fn events(
        &self,
        id: &StackId,
        during: &RangeInclusive<Millis>,
    ) -> Result<Vec<Event>, Error> {
        let mut log: Vec<types::StackEvent> = Vec::new();
        let time = |event: &types::StackEvent| event.timestamp().map_or(0, millis);
        self.read_events(id, |page| {
            log.extend(page.iter().filter(|event| during.contains(&time(event))).cloned());
            page.last().is_none_or(|oldest| time(oldest) >= *during.start())
        })
        .await?;

        // A hook gives its reason in an event of its own. The failure that follows only names it.
        let mut objections: BTreeMap<Option<&str>, String> = BTreeMap::new();
        let mut events = Vec::new();
        for found in log.iter().rev() {
            let subject = found.logical_resource_id();
            if stops_deploy(found.hook_status(), found.hook_failure_mode()) {
                let objection = objection(found.hook_type(), found.hook_status_reason());
                *objections.entry(subject).or_default() += &format!(" {objection}");
            }
            let Some(mut event) = event(id, found) else {
                continue;
            };
            if event.reason.is(Symptom::Hook) {
                event.reason.text += &objections.remove(&subject).unwrap_or_default();
            }
            events.push(event);
        }
        Ok(events)
    }

    /// What early validation or a hook held against an attempt. Warnings are left out.
    pub async fn rejections(
        &self,
        id: &StackId,
        attempt: &Attempt,
    ) -> Result<Vec<Rejection>, Error> {
        let request = self.cloudformation().describe_events().stack_name(id.as_str());
        let request = request.filters(EventFilter::builder().failed_events(true).build());
        let request = match attempt {
            Attempt::Operation(operation) => request.operation_id(operation),
            Attempt::ChangeSet(arn) => request.change_set_name(arn),
        };
        let send = |token| request.clone().set_next_token(token).send();
        let mut rejections = Vec::new();
        self.pages(Api::DescribeEvents, send, |reply| {
            rejections.extend(reply.operation_events().iter().filter_map(|e| rejection(id, e)));
            reply.next_token
        })
        .await?;
        rejections.reverse();
        Ok(rejections)
    }

    /// The resources that a stack has now.
    pub async fn resources(&self, id: &StackId) -> Result<Vec<Resource>, Error> {
        let request = self.cloudformation().list_stack_resources().stack_name(id.as_str());
        let send = |token| request.clone().set_next_token(token).send();
        let mut resources = Vec::new();
        self.pages(Api::ListStackResources, send, |reply| {
            resources.extend(reply.stack_resource_summaries().iter().filter_map(|r| {
                resource(id, r.logical_resource_id(), r.resource_type(), r.physical_resource_id())
            }));
            reply.next_token
        })
        .await?;
        Ok(resources)
    }

    /// The stack's newest change set if that failed, or the nested one that made it fail.
    pub async fn failed_change_set(&self, id: &StackId) -> Result<Option<FailedChangeSet>, Error> {
        let sets = self.list_change_sets(id).await?;
        let newest = sets.into_iter().max_by_key(|set| set.creation_time);
        let Some(set) = newest.filter(|set| set.status == Some(ChangeSetStatus::Failed)) else {
            return Ok(None);
        };
        let mut failed = FailedChangeSet {
            stack: id.clone(),
            created: set.creation_time().map_or(0, millis),
            reason: reason(set.status_reason(), None),
            attempt: set.change_set_id.map(Attempt::ChangeSet),
            name: set.change_set_name.unwrap_or_default(),
        };
        for _ in 0..MAX_NESTING {
            let Some(arn) = nested_change_set(&failed.reason.text) else {
                break;
            };
            // If it is gone or may not be read, its parent's reason still names it.
            let Ok(nested) = self.change_set(arn).await else {
                break;
            };
            failed.attempt = Some(Attempt::ChangeSet(arn.to_owned()));
            failed.reason = reason(nested.status_reason(), None);
            failed.stack = nested.stack_id().and_then(StackId::parse).unwrap_or(failed.stack);
        }
        Ok(Some(failed))
    }

    pub(super) async fn change_set(&self, arn: &str) -> Result<DescribeChangeSetOutput, Error> {
        let request = self.cloudformation().describe_change_set();
        let request = request.change_set_name(arn);
        self.call(Api::DescribeChangeSet, || request.clone().send()).await
    }
}

fn event(id: &StackId, found: &types::StackEvent) -> Option<Event> {
    let kind = found.resource_type();
    Some(Event {
        time: millis(found.timestamp()?),
        status: Status(found.resource_status()?.to_string()),
        reason: reason(found.resource_status_reason(), kind),
        resource: resource(id, found.logical_resource_id(), kind, found.physical_resource_id()),
        attempt: found.operation_id.clone().map(Attempt::Operation),
    })
}

fn rejection(id: &StackId, found: &types::OperationEvent) -> Option<Rejection> {
    let kind = found.resource_type();
    let reason = if stops_deploy(found.hook_status(), found.hook_failure_mode()) {
        let text = objection(found.hook_type(), found.hook_status_reason());
        Reason { symptom: Some(Symptom::Hook), ..reason(Some(&text), None) }
    } else if found.validation_failure_mode() != Some(&HookFailureMode::Warn) {
        let reason = reason(Some(found.validation_status_reason()?), kind);
        Reason { symptom: reason.symptom.or(Some(Symptom::InvalidResource)), ..reason }
    } else {
        return None;
    };
    let resource = resource(id, found.logical_resource_id(), kind, found.physical_resource_id());
    Some(Rejection { resource, path: found.validation_path.clone(), reason })
}

/// `None` for the stack `id` itself.
fn resource(
    id: &StackId,
    logical_id: Option<&str>,
    kind: Option<&str>,
    physical_id: Option<&str>,
) -> Option<Resource> {
    let child = stack_behind(kind, physical_id);
    if child.as_ref() == Some(id) {
        return None;
    }
    Some(Resource {
        logical_id: logical_id?.to_owned(),
        kind: kind?.to_owned(),
        physical_id: physical_id.map(String::from),
        child,
    })
}

fn stops_deploy(status: Option<&HookStatus>, mode: Option<&HookFailureMode>) -> bool {
    matches!(status, Some(HookStatus::HookCompleteFailed | HookStatus::HookFailed))
        && mode != Some(&HookFailureMode::Warn)
}

fn objection(hook: Option<&str>, reason: Option<&str>) -> String {
    format!("{} says: {}", hook.unwrap_or("The hook"), reason.unwrap_or("nothing").trim())
}
