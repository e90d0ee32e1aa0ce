//! Planting events that the simulator would never write by itself.

use crate::cfn::StackEvent;
use crate::{Sim, ValidationError};

const CHANGE_SET_INVALID: &str = "The following hook(s)/validation failed: \
    [AWS::EarlyValidation::PropertyValidation]. To troubleshoot Early Validation errors, use the \
    DescribeEvents API for detailed failure information.";
const UPDATE_INVALID: &str = "Validation failed with 1 error(s). Call DescribeEvents to retrieve \
    the full list of issues with resource and property details, resolve each error, then retry \
    the operation.";

impl Sim {
    /// Leaves a failed change set, or an update that rolled back, whose reason says only to call
    /// DescribeEvents. Several errors can share a change set.
    pub fn fail_validation(&self, stack: &str, error: ValidationError) {
        match &error.change_set {
            Some(name) if self.stack(stack).change_sets.iter().any(|c| c.name == *name) => {}
            Some(name) => drop(self.add_failed_change_set(stack, name, CHANGE_SET_INVALID)),
            None => {
                self.force_status_because(stack, "UPDATE_IN_PROGRESS", "User Initiated");
                self.force_status_because(stack, "UPDATE_ROLLBACK_IN_PROGRESS", UPDATE_INVALID);
                self.force_status(stack, "UPDATE_ROLLBACK_COMPLETE");
            }
        }
        let mut account = self.account();
        let (index, now) = (account.existing(stack), account.now);
        let stack = &mut account.cfn.stacks[index];
        stack.validation_errors.push((stack.operations, now, error));
        account.tick();
    }

    /// Appends the event that holds a hook's own reason, then the resource's `UPDATE_FAILED`,
    /// which only names the hook. The stack's status stays as it is.
    pub fn add_hook_failure(
        &self,
        stack: &str,
        logical_id: &str,
        resource_type: &str,
        hook: &str,
        reason: &str,
    ) {
        self.add_event(stack, logical_id, resource_type, "UPDATE_IN_PROGRESS", "");
        let mut account = self.account();
        let index = account.existing(stack);
        let event = account.cfn.stacks[index].events.last_mut().expect("one was just added");
        event.hook = Some(Box::new([hook.into(), reason.into()]));
        drop(account);
        let failure = format!("The following hook(s) failed: [{hook}]");
        self.add_event(stack, logical_id, resource_type, "UPDATE_FAILED", &failure);
    }

    /// Lengthens the stack's latest operation by `count` events about its resources, in turn.
    pub fn add_resource_events(&self, stack: &str, count: usize) {
        let mut account = self.account();
        let index = account.existing(stack);
        let stack = &mut account.cfn.stacks[index];
        let latest = stack.events.partition_point(|event| event.operation < stack.operations);
        let first = stack.events[latest].clone();
        let resources = stack.deployed.resources.iter().cycle().take(count);
        let events = resources.map(|(id, resource)| StackEvent {
            resource: Some(Box::new(
                [id, &resource.resource_type, &resource.physical_id].map(String::clone),
            )),
            reason: None,
            ..first.clone()
        });
        stack.events.splice(latest + 1..latest + 1, events);
    }
}
