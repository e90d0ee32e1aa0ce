//! Changing a stack's resources outside CloudFormation.

use serde_json::Value;

use crate::Sim;
use crate::account::Account;
use crate::cfn::{Drift, PARAMETER_TYPE};

impl Account {
    #[track_caller]
    fn drift(&mut self, stack: &str, logical_id: &str) -> &mut Drift {
        let index = self.existing(stack);
        let stack = &mut self.cfn.stacks[index];
        let exists = stack.deployed.resources.contains_key(logical_id);
        assert!(exists, "the stack {} has no resource {logical_id}", stack.name);
        stack.drift.entry(logical_id.into()).or_default()
    }
}

impl Sim {
    /// Sets or adds a live property, by its dotted path in the template's order:
    /// `Environment.Variables.KEY`. An index past a list's end appends to it.
    #[track_caller]
    pub fn edit_resource(
        &self,
        stack: &str,
        logical_id: &str,
        path: &str,
        value: impl Into<Value>,
    ) {
        self.account().drift(stack, logical_id).edits.push((path.into(), value.into()));
    }

    #[track_caller]
    pub fn remove_property(&self, stack: &str, logical_id: &str, path: &str) {
        self.edit_resource(stack, logical_id, path, Value::Null);
    }

    /// Sets an Auto Scaling group's `DesiredCapacity`, or anything else's `DesiredCount`.
    #[track_caller]
    pub fn scale(&self, stack: &str, logical_id: &str, count: u32) {
        let path = match self.stack(stack).resources[logical_id].resource_type.as_str() {
            "AWS::AutoScaling::AutoScalingGroup" => "DesiredCapacity",
            _ => "DesiredCount",
        };
        self.edit_resource(stack, logical_id, path, count);
    }

    /// The stack goes on listing it.
    #[track_caller]
    pub fn delete_resource(&self, stack: &str, logical_id: &str) {
        let resource = &self.stack(stack).resources[logical_id];
        if resource.resource_type == PARAMETER_TYPE {
            self.delete(&resource.physical_id);
        } else {
            self.account().drift(stack, logical_id).deleted = true;
        }
    }

    /// Puts a resource back as its template declares it, even if it was deleted. A parameter is
    /// put back with [`Sim::put`].
    #[track_caller]
    pub fn revert_resource(&self, stack: &str, logical_id: &str) {
        *self.account().drift(stack, logical_id) = Drift::default();
    }

    /// The properties that Cloud Control would return. None if the resource has been deleted.
    #[track_caller]
    pub fn live(&self, stack: &str, logical_id: &str) -> Option<Value> {
        let account = self.account();
        account.live_properties(&account.cfn.stacks[account.existing(stack)], logical_id)
    }
}
