//! Change sets, which resolve the stored template as well as the new one.

use serde_json::{Value, json};

use super::plan::Plan;
use super::{Change, ChangeKind, Submission, write};
use crate::account::Account;
use crate::clock::iso;
use crate::error::Result;
use crate::{AwsError, Call};

const NO_CHANGES: &str = "The submitted information didn't contain changes. Submit different \
                          information to create a change set.";

pub(crate) struct ChangeSet {
    pub id: String,
    pub name: String,
    pub created: i64,
    ready_at: i64,
    pub execution: &'static str,
    /// Why it failed, if it did.
    pub plan: Result<Plan, String>,
}

impl ChangeSet {
    /// An update leaves a waiting change set obsolete, and a failed one as it was.
    pub fn supersede(&mut self) {
        if self.execution == "AVAILABLE" {
            self.execution = "OBSOLETE";
        }
    }

    /// Its status and its execution status.
    pub fn statuses(&self, now: i64) -> (&'static str, &'static str) {
        match self.plan {
            _ if now < self.ready_at => ("CREATE_IN_PROGRESS", "UNAVAILABLE"),
            Ok(_) => ("CREATE_COMPLETE", self.execution),
            Err(_) => ("FAILED", "UNAVAILABLE"),
        }
    }
}

impl Account {
    /// Returns the change set's ID.
    pub fn add_change_set(
        &mut self,
        index: usize,
        name: &str,
        plan: Result<Plan, String>,
        takes_ms: i64,
    ) -> String {
        let resource = format!("changeSet/{name}/{}", self.uuid());
        let id = self.config.arn("cloudformation", &resource);
        self.cfn.change_sets.insert(id.clone(), index);
        self.cfn.stacks[index].change_sets.push(ChangeSet {
            id: id.clone(),
            name: name.into(),
            created: self.now,
            ready_at: self.now + takes_ms,
            execution: if plan.is_ok() { "AVAILABLE" } else { "UNAVAILABLE" },
            plan,
        });
        id
    }

    pub(super) fn create_change_set(&mut self, call: &Call) -> Result<Value> {
        let (stack, name) = (call.required("StackName")?, call.required("ChangeSetName")?);
        self.authorize_stack("CreateChangeSet", stack)?;
        let submission = self.submission(call)?;
        let create = |account: &mut Self, index: usize| {
            if account.cfn.stacks[index].change_sets.iter().any(|other| other.name == name) {
                return Err(AwsError::new(
                    400,
                    "AlreadyExistsException",
                    format!("ChangeSet [{name}] already exists"),
                ));
            }
            let plan = match account.plan(index, &submission) {
                Err(error) if error.code != "ValidationError" => return Err(error),
                Err(error) if error.is_no_updates() => Err(NO_CHANGES.into()),
                plan => plan.map_err(|error| error.message),
            };
            let id = account.add_change_set(index, name, plan, account.cfn.duration_ms / 6);
            Ok(json!({"Id": id, "StackId": account.cfn.stacks[index].id}))
        };
        if call.param("ChangeSetType") == Some("CREATE") {
            return match self.cfn.find(stack).filter(|index| self.cfn.stacks[*index].is_new()) {
                Some(index) => create(self, index),
                None => self.new_stack(stack, create),
            };
        }
        let index = self.addressed_stack(call)?;
        self.forbid(call, index);
        self.check_updatable(index)?;
        create(self, index)
    }

    /// The index of the stack, and of the change set within it.
    pub(super) fn addressed_change_set(&self, call: &Call) -> Result<(usize, usize)> {
        let name = call.required("ChangeSetName")?;
        let missing = || {
            AwsError::new(404, "ChangeSetNotFound", format!("ChangeSet [{name}] does not exist"))
        };
        let index = match self.cfn.change_sets.get(name) {
            Some(index) => *index,
            None if name.starts_with("arn:") => return Err(missing()),
            None => self.addressed_stack(call)?,
        };
        let stack = &self.cfn.stacks[index];
        self.authorize_stack(&call.action, &stack.id)?;
        let position = stack.change_sets.iter().position(|c| c.id == name || c.name == name);
        Ok((index, position.ok_or_else(missing)?))
    }

    fn summarize_change_set(&self, index: usize, change_set: &ChangeSet) -> Value {
        let stack = &self.cfn.stacks[index];
        let (status, execution) = change_set.statuses(self.now);
        json!({
            "StackId": stack.id,
            "StackName": stack.name,
            "ChangeSetId": change_set.id,
            "ChangeSetName": change_set.name,
            "Status": status,
            "ExecutionStatus": execution,
            "StatusReason": change_set.plan.as_ref().err().filter(|_| status == "FAILED"),
            "CreationTime": iso(change_set.created),
        })
    }

    pub(super) fn list_change_sets(&self, call: &Call) -> Result<Value> {
        let index = self.addressed_stack(call)?;
        let change_sets = self.cfn.stacks[index].change_sets.iter().enumerate();
        self.page(call, "Summaries", change_sets, |c| self.summarize_change_set(index, c))
    }

    pub(super) fn describe_change_set(&self, call: &Call) -> Result<Value> {
        let (index, position) = self.addressed_change_set(call)?;
        let change_set = &self.cfn.stacks[index].change_sets[position];
        let mut description = self.summarize_change_set(index, change_set);
        let changes = change_set.plan.iter().flat_map(|plan| &plan.changes);
        description["Changes"] = changes.map(describe_change).collect();
        Ok(description)
    }

    pub(super) fn execute_change_set(&mut self, call: &Call) -> Result<Value> {
        let (index, position) = self.addressed_change_set(call)?;
        self.forbid(call, index);
        let token = write::token(call)?;
        self.check_token(index, token.as_ref())?;
        let stack = &self.cfn.stacks[index];
        let change_set = &stack.change_sets[position];
        let plan = match (&change_set.plan, change_set.statuses(self.now)) {
            (Ok(plan), (_, "AVAILABLE")) => plan.clone(),
            (_, (status, execution)) => {
                let status = if status == "CREATE_COMPLETE" { execution } else { status };
                let message = format!(
                    "ChangeSet [{}] cannot be executed in its current status of [{status}]",
                    change_set.id
                );
                return Err(AwsError::new(400, "InvalidChangeSetStatus", message));
            }
        };
        if !stack.is_new() {
            self.check_updatable(index)?;
        }
        self.cfn.stacks[index].change_sets.clear();
        self.begin(index, plan, &Submission { token, ..Submission::default() });
        self.tick();
        Ok(json!({}))
    }

    pub(super) fn delete_change_set(&mut self, call: &Call) -> Result<Value> {
        match self.addressed_change_set(call) {
            Ok((index, position)) => {
                self.forbid(call, index);
                self.cfn.stacks[index].change_sets.remove(position);
            }
            Err(error) if error.code == "ChangeSetNotFound" => {}
            Err(error) => return Err(error),
        }
        Ok(json!({}))
    }
}

fn describe_change(change: &Change) -> Value {
    let (action, replacement) = match change.kind {
        ChangeKind::Add => ("Add", None),
        ChangeKind::Modify => ("Modify", Some("False")),
        ChangeKind::Replace => ("Modify", Some("True")),
        ChangeKind::Delete => ("Remove", None),
    };
    json!({"Type": "Resource", "ResourceChange": {
        "Action": action,
        "LogicalResourceId": change.logical_id,
        "ResourceType": change.resource_type,
        "Replacement": replacement,
    }})
}
