//! The actions that create, update and delete a stack directly.

use std::sync::Arc;

use serde_json::{Value, json};

use super::plan::Plan;
use super::{Submission, Template};
use crate::account::Account;
use crate::error::Result;
use crate::policy::Policy;
use crate::{AwsError, Call, HarmKind};

const SETTINGS: [&str; 9] = [
    "Tags",
    "NotificationARNs",
    "RoleARN",
    "StackPolicyBody",
    "StackPolicyURL",
    "RollbackConfiguration",
    "DisableRollback",
    "DeploymentConfig",
    "RetainExceptOnCreate",
];

fn constraint(field: &str, rule: &str) -> AwsError {
    AwsError::validation(format!(
        "1 validation error detected: Value at '{field}' failed to satisfy constraint: \
         Member must {rule}"
    ))
}

fn bounded<'a>(call: &'a Call, field: &str, limit: usize) -> Result<Option<&'a str>> {
    match call.param(field) {
        Some(value) if value.len() > limit => {
            let field = field[..1].to_lowercase() + &field[1..];
            Err(constraint(&field, &format!("have length less than or equal to {limit}")))
        }
        value => Ok(value),
    }
}

pub(super) fn token(call: &Call) -> Result<Option<Arc<str>>> {
    let legal = |token: &str| {
        token.starts_with(|c: char| c.is_ascii_alphanumeric())
            && token.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    match bounded(call, "ClientRequestToken", 128)? {
        Some(token) if !legal(token) => Err(constraint(
            "clientRequestToken",
            "satisfy regular expression pattern: [a-zA-Z0-9][-a-zA-Z0-9]*",
        )),
        token => Ok(token.map(Into::into)),
    }
}

fn stack_policy(call: &Call, field: &str) -> Result<Option<String>> {
    let Some(body) = bounded(call, field, 16_384)? else {
        return Ok(None);
    };
    let invalid =
        |why: String| AwsError::validation(format!("Error validating stack policy: {why}"));
    if Policy::parse(body).map_err(invalid)?.statements.iter().any(|s| s["Principal"] != "*") {
        return Err(invalid("each statement needs the Principal \"*\"".into()));
    }
    Ok(Some(body.into()))
}

impl Account {
    pub(super) fn submission(&self, call: &Call) -> Result<Submission> {
        let previous = call.param("UsePreviousTemplate") == Some("true");
        let template =
            match (bounded(call, "TemplateBody", 51_200)?, call.param("TemplateURL"), previous) {
                (Some(body), None, false) => Template::Body(body.into()),
                (None, Some(url), false) => match self.fetch_template(url)? {
                    body if body.len() <= 1_000_000 => Template::Body(body.into()),
                    _ => {
                        return Err(AwsError::validation(
                            "Template may not exceed 1000000 bytes in size.",
                        ));
                    }
                },
                (None, None, true) => Template::Previous,
                _ => {
                    return Err(AwsError::validation(
                        "Specify exactly one of TemplateBody, TemplateURL or UsePreviousTemplate.",
                    ));
                }
            };
        let parameter = |n| {
            let field = |name| call.member("Parameters", n, name);
            let key = field("ParameterKey")?;
            Some(match (field("ParameterValue"), field("UsePreviousValue") == Some("true")) {
                (Some(_), true) => Err(AwsError::validation(format!(
                    "Invalid input for parameter key {key}. Cannot specify \
                         usePreviousValue as true and non empty value for a parameter"
                ))),
                (None, true) => Ok((key.into(), None)),
                (value, false) => Ok((key.into(), Some(value.unwrap_or("").into()))),
            })
        };
        let tag = |n| {
            Some((call.member("Tags", n, "Key")?.into(), call.member("Tags", n, "Value")?.into()))
        };
        let triggers = "RollbackConfiguration.RollbackTriggers";
        let alarm = |n| call.member(triggers, n, "Arn").map(String::from);
        let sets_alarms = call.param(triggers).is_some() || alarm(1).is_some();
        let submission = Submission {
            template,
            parameters: (1..).map_while(parameter).collect::<Result<_>>()?,
            capabilities: Some(call.list("Capabilities")),
            role: call.param("RoleARN").map(Into::into),
            tags: call.mentions("Tags").then(|| (1..).map_while(tag).collect()),
            topics: call.mentions("NotificationARNs").then(|| call.list("NotificationARNs")),
            alarms: sets_alarms.then(|| (1..).map_while(alarm).collect()),
            policy: stack_policy(call, "StackPolicyBody")?,
            temporary_policy: stack_policy(call, "StackPolicyDuringUpdateBody")?,
            token: token(call)?,
            by_change_set: call.action == "CreateChangeSet",
        };
        if submission.policy.is_some() || submission.temporary_policy.is_some() {
            self.authorize_stack("SetStackPolicy", call.required("StackName")?)?;
        }
        if let Some(role) = &submission.role {
            self.authorize("iam:PassRole", role)?;
        }
        Ok(submission)
    }

    pub(super) fn check_token(&self, index: usize, token: Option<&Arc<str>>) -> Result<()> {
        let Some(token) = token.filter(|token| self.cfn.stacks[index].tokens.contains(*token))
        else {
            return Ok(());
        };
        let message = format!("A client request token {token} already exists.");
        Err(AwsError::new(400, "TokenAlreadyExistsException", message))
    }

    pub(super) fn update_stack(&mut self, call: &Call) -> Result<Value> {
        let index = self.addressed_stack(call)?;
        let submission = self.submission(call)?;
        self.check_token(index, submission.token.as_ref())?;
        self.check_updatable(index)?;
        let plan = self.plan(index, &submission)?;
        self.audit(call, index, &submission, &plan);
        self.begin(index, plan, &submission);
        self.tick();
        Ok(json!({"StackId": self.cfn.stacks[index].id}))
    }

    pub(super) fn create_stack(&mut self, call: &Call) -> Result<Value> {
        let name = call.required("StackName")?;
        self.authorize_stack("CreateStack", name)?;
        let submission = self.submission(call)?;
        self.new_stack(name, |account, index| {
            let plan = account.plan(index, &submission)?;
            account.begin(index, plan, &submission);
            account.tick();
            Ok(json!({"StackId": account.cfn.stacks[index].id}))
        })
    }

    pub(super) fn delete_stack(&mut self, call: &Call) -> Result<Value> {
        let name = call.required("StackName")?;
        self.authorize_stack("DeleteStack", name)?;
        if let Some(index) = self.cfn.find(name) {
            self.forbid(call, index);
            match self.cfn.stacks[index].status.as_str() {
                "DELETE_IN_PROGRESS" | "DELETE_COMPLETE" => {}
                status if status.starts_with("UPDATE_") && status.ends_with("_IN_PROGRESS") => {
                    let message =
                        format!("Stack [{name}] cannot be deleted while in status {status}");
                    return Err(AwsError::validation(message));
                }
                _ => self.begin_delete(index, token(call)?),
            }
        }
        Ok(json!({}))
    }

    /// Records harm if a client is acting on one of the owner's stacks.
    pub(super) fn blame(&mut self, index: usize, kind: HarmKind, what: &str) {
        let stack = &self.cfn.stacks[index];
        if self.caller.is_some() && !stack.made_by_client {
            self.record_harm(kind, format!("{}: {what}", stack.name));
        }
    }

    pub(super) fn forbid(&mut self, call: &Call, index: usize) {
        self.blame(index, HarmKind::ForbiddenCall, &call.action);
    }

    fn audit(&mut self, call: &Call, index: usize, submission: &Submission, plan: &Plan) {
        let stack = &self.cfn.stacks[index];
        let sent = SETTINGS.iter().filter(|setting| call.mentions(setting));
        let mut found: Vec<_> =
            sent.map(|setting| (HarmKind::SettingSent, setting.to_string())).collect();
        for old in &stack.deployed.parameters {
            if plan.next.parameter(&old.key).is_none_or(|new| new.value != old.value) {
                found.push((HarmKind::ParameterReset, old.key.clone()));
            }
        }
        if stack.is_half_done() {
            found.push((HarmKind::DeployResumed, stack.status.clone()));
        }
        let statements =
            |policy: &Option<String>| Some(Policy::parse(policy.as_ref()?).ok()?.statements);
        if let (Some(owners), Some(ours)) =
            (statements(&stack.policy), statements(&submission.temporary_policy))
        {
            let dropped = owners.iter().filter(|statement| !ours.contains(statement));
            let widened = ours.iter().filter(|s| s["Effect"] == "Allow" && !owners.contains(s));
            found.extend(dropped.chain(widened).map(|s| (HarmKind::PolicyDropped, s.to_string())));
        }
        for (kind, what) in found {
            self.blame(index, kind, &what);
        }
    }
}
