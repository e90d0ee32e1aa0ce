//! Reading from CloudFormation.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{self, RegistryType, StackStatus, TemplateStage};
use aws_smithy_types::DateTime;

use super::parameters::copies_named;
use super::reasons::mismatched_pins;
use super::{Api, Aws, Error, millis};
use crate::model::{
    ChangeSets, History, Millis, Phase, Revision, Schema, Secret, Stack, StackEvent, StackId,
    StackParameter, Status, Token,
};

/// A history that has not reached the owner's last deploy by then is used as far as it goes.
const MAX_EVENT_PAGES: usize = 100;

pub struct StackPage {
    pub stacks: Vec<(StackId, Revision)>,
    pub next: Option<String>,
}

impl Aws {
    /// One page of the stacks that have a template.
    pub async fn stack_page(&self, token: Option<&str>) -> Result<StackPage, Error> {
        // Unfiltered, the list has every stack deleted in the last 90 days.
        let wanted = StackStatus::values().iter();
        let wanted = wanted.filter(|status| Status(status.to_string()).phase() != Phase::Absent);
        let request = self
            .cloudformation()
            .list_stacks()
            .set_stack_status_filter(Some(wanted.map(|status| (*status).into()).collect()))
            .set_next_token(token.map(String::from));
        let reply = self.call(Api::ListStacks, || request.clone().send()).await?;
        let stacks = reply.stack_summaries().iter().map(|summary| {
            let updated = summary.last_updated_time().or(summary.creation_time());
            let id = StackId::parse(summary.stack_id()?)?;
            Some((id, revision(summary.stack_status(), updated)?))
        });
        let stacks: Option<_> = stacks.collect();
        Ok(StackPage {
            stacks: stacks.ok_or_else(|| Error::malformed(Api::ListStacks, "stack"))?,
            next: reply.next_token.filter(|token| !token.is_empty()),
        })
    }

    /// Every page of them.
    pub async fn stacks(&self) -> Result<Vec<(StackId, Revision)>, Error> {
        let (mut stacks, mut token) = (Vec::new(), None);
        loop {
            let page = self.stack_page(token.as_deref()).await?;
            stacks.extend(page.stacks);
            token = page.next;
            if token.is_none() {
                return Ok(stacks);
            }
        }
    }

    /// `None` if there is no such stack. A deleted stack can still be described by its ID.
    pub async fn stack(&self, name_or_id: &str) -> Result<Option<Stack>, Error> {
        let described = self.describe(name_or_id).await?;
        let stack = described.map(|described| {
            stack(&described).ok_or_else(|| Error::malformed(Api::DescribeStacks, "stack"))
        });
        stack.transpose()
    }

    pub async fn phase(&self, name_or_id: &str) -> Result<Phase, Error> {
        let stack = self.stack(name_or_id).await?;
        Ok(stack.map_or(Phase::Absent, |stack| stack.phase()))
    }

    async fn describe(&self, name_or_id: &str) -> Result<Option<types::Stack>, Error> {
        let request = self.cloudformation().describe_stacks().stack_name(name_or_id);
        match self.call(Api::DescribeStacks, || request.clone().send()).await {
            Ok(reply) => Ok(reply.stacks.into_iter().flatten().next()),
            Err(error) if error.is_unknown_stack() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn processed_template(&self, id: &StackId) -> Result<String, Error> {
        self.template(id, TemplateStage::Processed).await
    }

    pub async fn original_template(&self, id: &StackId) -> Result<String, Error> {
        self.template(id, TemplateStage::Original).await
    }

    async fn template(&self, id: &StackId, stage: TemplateStage) -> Result<String, Error> {
        let request = self.cloudformation().get_template();
        let request = request.stack_name(id.as_str()).template_stage(stage);
        let reply = self.call(Api::GetTemplate, || request.clone().send()).await?;
        reply.template_body.ok_or_else(|| Error::malformed(Api::GetTemplate, "template"))
    }

    /// Reads further than usual if that is what it takes to find `expected`.
    pub async fn history(&self, id: &StackId, expected: Option<&Token>) -> Result<History, Error> {
        let (mut history, mut pages) = (History::seeking(expected), 0);
        self.read_events(id, |events| {
            for event in events {
                let token = event.client_request_token().and_then(Token::ours);
                if subject_stack(event).as_ref() != Some(id) {
                    if let (Some(token), Some(resource)) = (token, event.logical_resource_id()) {
                        history.push_touch(token, resource);
                    }
                } else if let Some((time, status)) = event.timestamp().zip(event.resource_status())
                {
                    let (time, status) = (millis(time), Status(status.to_string()));
                    history.push(StackEvent { time, status, token });
                }
            }
            pages += 1;
            !history.is_complete() && pages < MAX_EVENT_PAGES
        })
        .await?;
        Ok(history)
    }

    /// Hands over pages of events, newest first, for as long as `read` returns true.
    pub(super) async fn read_events(
        &self,
        id: &StackId,
        mut read: impl FnMut(&[types::StackEvent]) -> bool,
    ) -> Result<(), Error> {
        let request = self.cloudformation().describe_stack_events().stack_name(id.as_str());
        let send = |token| request.clone().set_next_token(token).send();
        self.pages(Api::DescribeStackEvents, send, |reply| {
            let wants_more = read(reply.stack_events());
            reply.next_token.filter(|_| wants_more)
        })
        .await
    }

    pub async fn stack_policy(&self, id: &StackId) -> Result<Option<String>, Error> {
        let request = self.cloudformation().get_stack_policy().stack_name(id.as_str());
        let reply = self.call(Api::GetStackPolicy, || request.clone().send()).await?;
        Ok(reply.stack_policy_body.filter(|body| !body.trim().is_empty()))
    }

    pub async fn change_sets(&self, id: &StackId) -> Result<ChangeSets, Error> {
        use types::ChangeSetStatus::{CreateInProgress, CreatePending};
        let mut sets = ChangeSets::default();
        for set in self.list_change_sets(id).await? {
            if set.execution_status() == Some(&types::ExecutionStatus::Available)
                || matches!(set.status(), Some(CreatePending | CreateInProgress))
            {
                sets.pending.extend(set.change_set_name.clone());
            }
            let reason = set.status_reason().unwrap_or_default();
            let created = set.creation_time().map_or(0, millis);
            let note = |latest: &mut Millis| *latest = created.max(*latest);
            for pin in mismatched_pins(reason) {
                note(sets.mismatched.entry(pin).or_default());
            }
            for copy in copies_named(reason) {
                note(sets.not_found.entry(copy).or_default());
            }
        }
        Ok(sets)
    }

    pub(super) async fn list_change_sets(
        &self,
        id: &StackId,
    ) -> Result<Vec<types::ChangeSetSummary>, Error> {
        let request = self.cloudformation().list_change_sets().stack_name(id.as_str());
        let send = |token| request.clone().set_next_token(token).send();
        let mut sets = Vec::new();
        self.pages(Api::ListChangeSets, send, |reply| {
            sets.extend(reply.summaries.into_iter().flatten());
            reply.next_token
        })
        .await?;
        Ok(sets)
    }

    /// The names of the stacks that import an export.
    pub async fn importers(&self, export: &str) -> Result<Vec<String>, Error> {
        let request = self.cloudformation().list_imports().export_name(export);
        let send = |token| request.clone().set_next_token(token).send();
        let mut importers = Vec::new();
        let read = self.pages(Api::ListImports, send, |reply| {
            importers.extend(reply.imports.into_iter().flatten());
            reply.next_token
        });
        match read.await {
            Err(error) if !error.is_unused_export() => Err(error),
            _ => Ok(importers),
        }
    }

    /// By logical ID, of the resources that exist.
    pub async fn physical_ids(&self, id: &StackId) -> Result<BTreeMap<String, String>, Error> {
        let request = self.cloudformation().list_stack_resources().stack_name(id.as_str());
        let send = |token| request.clone().set_next_token(token).send();
        let mut ids = BTreeMap::new();
        self.pages(Api::ListStackResources, send, |reply| {
            use types::ResourceStatus::{CreateFailed, DeleteComplete};
            let resources = reply.stack_resource_summaries.into_iter().flatten();
            let resources = resources
                .filter(|r| !matches!(r.resource_status, Some(CreateFailed | DeleteComplete)));
            ids.extend(resources.filter_map(|r| r.logical_resource_id.zip(r.physical_resource_id)));
            reply.next_token
        })
        .await?;
        Ok(ids)
    }

    /// `None` if the registry has no schema for the type that we can read.
    pub async fn schema(&self, kind: &str) -> Result<Option<Schema>, Error> {
        let request = self.cloudformation().describe_type();
        let request = request.r#type(RegistryType::Resource).type_name(kind);
        match self.call(Api::DescribeType, || request.clone().send()).await {
            Ok(reply) => Ok(reply.schema().and_then(|text| serde_json::from_str(text).ok())),
            Err(error) if error.is_unknown_type() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// The stack that an event is about, if it is about one.
fn subject_stack(event: &types::StackEvent) -> Option<StackId> {
    stack_behind(event.resource_type(), event.physical_resource_id())
}

/// Some custom resources take a stack's ID for their own.
pub(super) fn stack_behind(kind: Option<&str>, physical_id: Option<&str>) -> Option<StackId> {
    if kind == Some("AWS::CloudFormation::Stack") { StackId::parse(physical_id?) } else { None }
}

fn revision(status: Option<&StackStatus>, updated: Option<&DateTime>) -> Option<Revision> {
    Some(Revision { status: Status(status?.to_string()), updated: millis(updated?) })
}

fn stack(described: &types::Stack) -> Option<Stack> {
    let unmasked = |value: Option<&str>| value.filter(|value| *value != "****").map(Secret::new);
    let parameters = described.parameters().iter().map(|parameter| {
        let given = StackParameter {
            value: unmasked(parameter.parameter_value().or(Some(""))),
            resolved: unmasked(parameter.resolved_value()),
        };
        Some((parameter.parameter_key.clone()?, given))
    });
    let (outputs, exports) = (described.outputs().iter(), described.outputs().iter());
    let updated = described.last_updated_time().or(described.creation_time());
    Some(Stack {
        id: StackId::parse(described.stack_id()?)?,
        revision: revision(described.stack_status(), updated)?,
        parameters: parameters.collect::<Option<_>>()?,
        capabilities: described.capabilities().iter().map(ToString::to_string).collect(),
        tag_keys: described.tags().iter().filter_map(|tag| tag.key.clone()).collect(),
        outputs: outputs
            .filter_map(|o| o.output_key.clone().zip(o.output_value().map(Secret::new)))
            .collect(),
        exports: exports.filter_map(|o| o.output_key.clone().zip(o.export_name.clone())).collect(),
        has_service_role: described.role_arn().is_some_and(|role| !role.is_empty()),
        has_rollback_triggers: described
            .rollback_configuration()
            .is_some_and(|rollback| !rollback.rollback_triggers().is_empty()),
        root: described.root_id().and_then(StackId::parse),
    })
}
