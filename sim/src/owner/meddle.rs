//! Putting stacks into states that would be tedious or impossible to deploy into.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::cfn::{Plan, STACK_TYPE, Schema};
use crate::clock::millis;
use crate::policy::Policy;
use crate::template::text;
use crate::{Alarm, Sim};

impl Sim {
    /// How long operations take from now on; 6 seconds by default.
    pub fn set_update_duration(&self, duration: Duration) {
        self.account().cfn.duration_ms = millis(duration);
    }

    /// Fails the stack's next `times` updates, whoever sends them. Zero stops that.
    pub fn fail_updates(&self, stack: &str, times: usize, reason: &str) {
        let mut account = self.account();
        let index = account.existing(stack);
        account.cfn.stacks[index].sabotage = Some((times, reason.into()));
    }

    /// One that is firing or missing rolls back each operation that has it as a trigger.
    pub fn set_alarm(&self, arn: &str, state: Alarm) {
        self.account().cfn.alarms.insert(arn.into(), state);
    }

    /// Abandons any running operation and sets the status, which stays until something changes it.
    pub fn force_status(&self, stack: &str, status: &str) {
        self.force_status_because(stack, status, "");
    }

    pub fn force_status_because(&self, stack: &str, status: &str, reason: &str) {
        let mut account = self.account();
        let index = account.existing(stack);
        account.abandon(index);
        if status == "UPDATE_IN_PROGRESS" {
            account.cfn.stacks[index].updated = Some(account.now);
        }
        account.set_status(index, status, non_empty(reason));
        account.tick();
    }

    /// Appends an event about a resource, which need not be declared, or about the stack if
    /// `logical_id` is its name. The stack's status stays as it is.
    pub fn add_event(
        &self,
        stack: &str,
        logical_id: &str,
        resource_type: &str,
        status: &str,
        reason: &str,
    ) {
        let mut account = self.account();
        let index = account.existing(stack);
        let stack = &account.cfn.stacks[index];
        let physical_id = stack.deployed.resources.get(logical_id).map(|r| r.physical_id.clone());
        let is_stack = logical_id == stack.name && resource_type == STACK_TYPE;
        let names = [logical_id.into(), resource_type.into(), physical_id.unwrap_or_default()];
        account.log_event(index, (!is_stack).then_some(names), status, non_empty(reason));
        account.tick();
    }

    /// Adds a change set that is waiting to be executed, and returns its ID.
    pub fn add_pending_change_set(&self, stack: &str, name: &str) -> String {
        let mut account = self.account();
        let index = account.existing(stack);
        let plan = Plan { next: account.cfn.stacks[index].deployed.clone(), ..Plan::default() };
        account.add_change_set(index, name, Ok(plan), 0)
    }

    /// Adds a change set that failed for this reason, and returns its ID.
    pub fn add_failed_change_set(&self, stack: &str, name: &str, reason: &str) -> String {
        let mut account = self.account();
        let index = account.existing(stack);
        account.add_change_set(index, name, Err(reason.into()), 0)
    }

    pub fn clear_change_sets(&self, stack: &str) {
        let mut account = self.account();
        let index = account.existing(stack);
        account.cfn.stacks[index].change_sets.clear();
    }

    pub fn set_stack_policy(&self, stack: &str, policy: impl ToString) {
        let policy = policy.to_string();
        Policy::parse(&policy).unwrap_or_else(|e| panic!("bad stack policy: {e}"));
        let mut account = self.account();
        let index = account.existing(stack);
        account.cfn.stacks[index].policy = Some(policy);
    }

    /// Makes GetTemplate return any text at all for both stages. Nothing else changes.
    pub fn overwrite_template(&self, stack: &str, template: &str) {
        let mut account = self.account();
        let index = account.existing(stack);
        let deployed = Arc::make_mut(&mut account.cfn.stacks[index].deployed);
        (deployed.original, deployed.processed) = (template.into(), template.into());
    }

    /// Adds or replaces a resource type, given its schema in the registry's format. Cloud
    /// Control finds only the resources deployed afterwards.
    pub fn add_schema(&self, schema: Value) {
        let name = text(&schema["typeName"]);
        self.account().cfn.added_schemas.insert(name, Arc::new(Schema::new(schema)));
    }
}

fn non_empty(reason: &str) -> Option<String> {
    (!reason.is_empty()).then(|| reason.into())
}
