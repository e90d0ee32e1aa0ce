//! A stack's status and its events.

use std::sync::Arc;

use super::{Resource, StackEvent};
use crate::account::Account;
use crate::events::Event;

impl Account {
    pub fn set_status(&mut self, index: usize, status: &str, reason: Option<String>) {
        if matches!(status, "CREATE_IN_PROGRESS" | "UPDATE_IN_PROGRESS" | "DELETE_IN_PROGRESS") {
            self.cfn.stacks[index].operations += 1;
        }
        let token = self.log_event(index, None, status, reason.clone());
        let stack = &mut self.cfn.stacks[index];
        (stack.status, stack.reason) = (status.into(), reason.clone());
        if status == "DELETE_COMPLETE" {
            stack.deleted = Some(self.now);
            self.cfn.index.remove(&stack.name);
        }
        self.outbox.push(Event::Stack {
            at: self.now,
            stack: index,
            status: status.into(),
            reason,
            token,
        });
    }

    pub(super) fn log_resource(
        &mut self,
        index: usize,
        id: &str,
        resource: &Resource,
        status: &str,
        reason: Option<String>,
    ) {
        let names = [id.into(), resource.resource_type.clone(), resource.physical_id.clone()];
        self.log_event(index, Some(names), status, reason);
    }

    /// Returns the token that the event was stamped with.
    pub fn log_event(
        &mut self,
        index: usize,
        resource: Option<[String; 3]>,
        status: &str,
        reason: Option<String>,
    ) -> Option<Arc<str>> {
        let stack = &mut self.cfn.stacks[index];
        let token = stack.operation.as_ref().and_then(|operation| operation.token.clone());
        let resource = resource.map(Box::new);
        stack.events.push(StackEvent {
            at: self.now,
            resource,
            status: status.into(),
            reason,
            token: token.clone(),
            operation: stack.operations,
            hook: None,
        });
        token
    }
}
