//! Nested stacks. A parent's update deploys each child again, from the owner's last source.

use super::guards::Failure;
use super::plan::Plan;
use super::{Resource, STACK_TYPE, Submission};
use crate::HarmKind;
use crate::account::Account;
use crate::template::{entries, text};

/// What a parent's update does to one of its children.
#[derive(Clone)]
pub(crate) struct Child {
    pub logical_id: String,
    pub index: usize,
    /// Why CloudFormation refuses to deploy it, if it does.
    pub plan: Result<Plan, String>,
}

impl Plan {
    /// Every child or, if the parent is to fail, only the one that fails it.
    pub(super) fn children_to_start(&self) -> impl Iterator<Item = (usize, &Plan)> {
        let planned = self.children.iter().filter_map(|c| Some((c.index, c.plan.as_ref().ok()?)));
        planned.filter(|(_, plan)| plan.failure.is_some() == self.failure.is_some())
    }
}

impl Account {
    /// None if no stack stands behind the resource.
    pub(super) fn plan_child(
        &self,
        logical_id: &str,
        resource: &Resource,
        role: Option<&str>,
        by_change_set: bool,
        seed: u64,
    ) -> Option<Child> {
        let index = self.cfn.find(&resource.physical_id)?;
        let stack = &self.cfn.stacks[index];
        let kept = stack.deployed.parameters.iter().map(|parameter| (parameter.key.clone(), None));
        let passed = entries(&resource.properties["Parameters"])
            .map(|(key, value)| (key.clone(), Some(text(value))));
        let submission = Submission {
            template: stack.source.clone(),
            parameters: kept.chain(passed).collect(),
            role: role.map(Into::into),
            by_change_set,
            ..Submission::default()
        };
        let plan = self
            .check_stored_pins(stack)
            .and_then(|()| self.draft(stack, &submission, seed).map_err(|error| error.message));
        Some(Child { logical_id: logical_id.into(), index, plan })
    }

    /// Judges each child in turn, up to the first that fails its parent.
    pub(super) fn judge_children(&mut self, children: &mut [Child]) -> Option<Failure> {
        for child in children {
            if let Err(error) = self.check_updatable(child.index) {
                child.plan = Err(error.message);
            }
            let failure = match &mut child.plan {
                Err(reason) => Some(Failure::of_stack(reason.clone())),
                Ok(plan) => {
                    self.judge(child.index, plan, None);
                    plan.failure.clone().map(|failure| Failure {
                        reason: format!(
                            "Embedded stack {} was not successfully updated. Currently in \
                             UPDATE_ROLLBACK_IN_PROGRESS with reason: {}",
                            self.cfn.stacks[child.index].id, failure.reason
                        ),
                        ..failure
                    })
                }
            };
            if let Some(failure) = failure {
                return Some(Failure { logical_id: Some(child.logical_id.clone()), ..failure });
            }
        }
        None
    }

    pub(super) fn start_children(&mut self, parent: &Plan) {
        for (index, plan) in parent.children_to_start() {
            let changed = plan
                .changes
                .iter()
                .filter(|c| !c.properties.is_empty() || c.resource_type != STACK_TYPE);
            let changed: Vec<&str> = changed.map(|change| change.logical_id.as_str()).collect();
            if !changed.is_empty() {
                self.blame(index, HarmKind::DescendantChanged, &changed.join(", "));
            }
            self.start(index, plan.clone(), &Submission::default());
        }
    }
}
