//! Deploying and deleting stacks.

use std::sync::Arc;

use crate::Sim;
use crate::account::Account;
use crate::cfn::{Change, Submission, Template};
use crate::error::Result;
use crate::policy::Policy;

/// A deploy by the owner: through a change set and finished at once, unless told otherwise.
/// As with `sam deploy`, parameters and settings that are not given keep their values.
#[derive(Clone, Debug)]
pub struct Deploy {
    stack: String,
    original: Arc<str>,
    submission: Submission,
    parent: Option<(String, String)>,
    role_reads: Option<Vec<String>>,
    in_background: bool,
}

impl Deploy {
    pub fn new(stack: &str, template: impl AsRef<str>) -> Self {
        let original: Arc<str> = template.as_ref().into();
        let template = Template::Body(original.clone());
        let submission = Submission { template, by_change_set: true, ..Submission::default() };
        Self {
            stack: stack.into(),
            original,
            submission,
            parent: None,
            role_reads: None,
            in_background: false,
        }
    }

    /// By UpdateStack, which does not resolve the stored template.
    pub fn direct(mut self) -> Self {
        self.submission.by_change_set = false;
        self
    }

    /// Returns with the operation still in progress.
    pub fn in_background(self) -> Self {
        Self { in_background: true, ..self }
    }

    /// What the template's transforms turn it into. It may hold pins under any dialect.
    pub fn processed(mut self, template: impl AsRef<str>) -> Self {
        self.submission.template =
            Template::Transformed(self.original.clone(), template.as_ref().into());
        self
    }

    pub fn parameter(mut self, key: &str, value: &str) -> Self {
        self.submission.parameters.insert(key.into(), Some(value.into()));
        self
    }

    /// Without any, the stack gets those that its template needs.
    pub fn capability(mut self, capability: &str) -> Self {
        self.submission.capabilities.get_or_insert_default().push(capability.into());
        self
    }

    /// A service role, which may do anything.
    pub fn role(mut self, arn: &str) -> Self {
        self.submission.role = Some(arn.into());
        self
    }

    /// A service role that may read only the parameters whose names match these globs. The limit
    /// belongs to the role, in every stack, until it is given again.
    pub fn role_reading(self, arn: &str, globs: &[&str]) -> Self {
        let role_reads = Some(globs.iter().map(|glob| glob.to_string()).collect());
        Self { role_reads, ..self.role(arn) }
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.submission.tags.get_or_insert_default().insert(key.into(), value.into());
        self
    }

    pub fn topic(mut self, arn: &str) -> Self {
        self.submission.topics.get_or_insert_default().push(arn.into());
        self
    }

    /// An alarm that rolls back this and later updates, if [`Sim::set_alarm`] makes it fire.
    pub fn rollback_trigger(mut self, alarm_arn: &str) -> Self {
        self.submission.alarms.get_or_insert_default().push(alarm_arn.into());
        self
    }

    /// The stack policy from this deploy on, as JSON.
    pub fn policy(mut self, policy: impl ToString) -> Self {
        let policy = policy.to_string();
        Policy::parse(&policy).unwrap_or_else(|e| panic!("bad stack policy: {e}"));
        self.submission.policy = Some(policy);
        self
    }

    pub fn token(mut self, token: &str) -> Self {
        self.submission.token = Some(token.into());
        self
    }

    /// Makes this a child of an existing stack, and the physical resource behind that stack's
    /// `logical_id`, if it declares one. The parent's updates deploy this template again, or
    /// whichever the owner has since deployed to the child.
    pub fn nested_in(self, parent: &str, logical_id: &str) -> Self {
        Self { parent: Some((parent.into(), logical_id.into())), ..self }
    }
}

/// What a deploy would do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preview {
    pub changes: Vec<Change>,
    pub outputs_changed: Vec<String>,
}

impl Account {
    /// False if there was nothing to change.
    fn start_deploy(&mut self, index: usize, deploy: &Deploy) -> Result<bool> {
        let submission = &deploy.submission;
        let is_new = self.cfn.stacks[index].is_new();
        if !is_new {
            self.check_updatable(index)?;
        }
        let plan = match self.plan(index, submission) {
            Ok(plan) => plan,
            Err(error) if error.is_no_updates() => {
                let stack = &mut self.cfn.stacks[index];
                stack.policy = submission.policy.clone().or(stack.policy.take());
                return Ok(false);
            }
            Err(error) => {
                if submission.by_change_set && !is_new {
                    self.add_change_set(
                        index,
                        &format!("deploy-{}", self.now),
                        Err(error.message.clone()),
                        0,
                    );
                }
                return Err(error);
            }
        };
        if submission.by_change_set {
            // Executing a change set deletes all the others.
            self.cfn.stacks[index].change_sets.clear();
        }
        self.begin(index, plan, submission);
        Ok(true)
    }

    fn nest(&mut self, child: usize, parent: &str, logical_id: &str) {
        let (child_id, index) = (self.cfn.stacks[child].id.clone(), self.existing(parent));
        let parent = &mut self.cfn.stacks[index];
        let before = parent.deployed.clone();
        if let Some(resource) = Arc::make_mut(&mut parent.deployed).resources.get_mut(logical_id) {
            resource.physical_id = child_id.clone();
        }
        let names = parent.events.iter_mut().filter_map(|event| event.resource.as_mut());
        names.filter(|names| names[0] == logical_id).for_each(|names| names[2] = child_id.clone());
        let (parent_id, root_id) = (parent.id.clone(), parent.root_id.clone());
        let after = parent.deployed.clone();
        self.relist(index, &before, &after);
        let child = &mut self.cfn.stacks[child];
        child.root_id = root_id.or(Some(parent_id.clone()));
        child.parent_id = Some(parent_id);
    }

    /// Finishes a stack's operation, and returns its first failure.
    fn conclude(&mut self, index: usize) -> Result<(), String> {
        let seen = self.cfn.stacks[index].events.len();
        self.complete(index);
        let mut events = self.cfn.stacks[index].events[seen..].iter();
        match events
            .find(|event| event.status.contains("FAILED") || event.status.contains("ROLLBACK"))
        {
            Some(event) => Err(event.reason.clone().unwrap_or_default()),
            None => Ok(()),
        }
    }
}

impl Sim {
    /// Creates or updates a stack. Returns its ID, or CloudFormation's reason for refusing or
    /// rolling back. A refused change set stays on an existing stack, as `FAILED`. Having nothing
    /// to change is not an error.
    pub fn deploy(&self, deploy: Deploy) -> Result<String, String> {
        let mut account = self.account();
        if let (Some(role), Some(globs)) = (&deploy.submission.role, &deploy.role_reads) {
            account.cfn.role_reads.insert(role.clone(), globs.clone());
        }
        let start =
            |account: &mut Account, index| Ok((index, account.start_deploy(index, &deploy)?));
        let started = match account.cfn.find(&deploy.stack) {
            Some(index) => start(&mut account, index),
            None => account.new_stack(&deploy.stack, start),
        };
        let deployed = started.map_err(|error| error.message).and_then(|(index, running)| {
            if let Some((parent, logical_id)) = &deploy.parent {
                account.nest(index, parent, logical_id);
            }
            account.cfn.stacks[index].source = deploy.submission.template.clone();
            if running && !deploy.in_background {
                account.conclude(index)?;
            }
            Ok(account.cfn.stacks[index].id.clone())
        });
        account.tick();
        deployed
    }

    /// What a deploy to an existing stack would set out to change, whatever the stack's status.
    /// Nothing is changed. CloudFormation has no such preview for a stack with a broken pin.
    pub fn preview(&self, deploy: &Deploy) -> Result<Preview, String> {
        let mut account = self.account();
        let index = account.existing(&deploy.stack);
        match account.plan(index, &deploy.submission) {
            Ok(plan) => {
                Ok(Preview { changes: plan.changes, outputs_changed: plan.outputs_changed })
            }
            Err(error) if error.is_no_updates() => Ok(Preview::default()),
            Err(error) => Err(error.message),
        }
    }

    /// Deletes a stack at once, unless another imports from it.
    pub fn delete_stack(&self, stack: &str) -> Result<(), String> {
        let mut account = self.account();
        let index = account.existing(stack);
        if let Some(reason) = account.export_in_use(index) {
            return Err(reason);
        }
        account.begin_delete(index, None);
        let deleted = account.conclude(index);
        account.tick();
        deleted
    }

    /// Runs every operation in progress to its end, without waiting.
    pub fn finish_operations(&self) {
        let mut account = self.account();
        for index in account.running() {
            account.complete(index);
        }
        account.tick();
    }
}
