//! Operations over time. Each begins, takes effect or fails, and ends.

use std::sync::Arc;

use super::guards::Failure;
use super::plan::Plan;
use super::resources::change;
use super::{Change, ChangeKind, Deployment, Stack, Submission, Update};
use crate::account::Account;
use crate::error::Result;
use crate::{AwsError, HarmKind};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Create,
    Update,
    Delete,
}

pub(crate) struct Operation {
    kind: Kind,
    plan: Plan,
    pub token: Option<Arc<str>>,
    pub temporary_policy: Option<String>,
    next_step_at: i64,
    ends_at: i64,
    /// Whether the changes have been made, or have failed.
    landed: bool,
}

impl Operation {
    pub fn target(&self) -> Option<&Deployment> {
        (self.kind != Kind::Delete && !self.landed).then_some(&self.plan.next)
    }
}

impl Account {
    /// Takes every step that has fallen due, each at its own time.
    pub fn catch_up(&mut self) {
        let now = self.clock.now();
        while let Some(&(at, index)) = self.cfn.due.first().filter(|(at, _)| *at <= now) {
            self.now = at;
            self.step(index);
        }
        self.now = now;
    }

    /// Runs a stack's operation to its end at this instant.
    pub fn complete(&mut self, index: usize) {
        while self.cfn.stacks[index].operation.is_some() {
            self.step(index);
        }
    }

    pub fn running(&self) -> Vec<usize> {
        self.cfn.due.iter().map(|(_, index)| *index).collect()
    }

    /// Adds a stack with no template. If `fill` fails, it never existed.
    pub fn new_stack<T>(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut Self, usize) -> Result<T>,
    ) -> Result<T> {
        let legal = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if !legal || name.len() > 128 {
            return Err(AwsError::validation(format!(
                "1 validation error detected: Value '{name}' at 'stackName' failed to \
                 satisfy constraint: Member must satisfy regular expression pattern: \
                 [a-zA-Z][-a-zA-Z0-9]*"
            )));
        }
        if self.cfn.find(name).is_some() {
            return Err(AwsError::new(
                400,
                "AlreadyExistsException",
                format!("Stack [{name}] already exists"),
            ));
        }
        let resource = format!("stack/{name}/{}", self.uuid());
        let (id, index) = (self.config.arn("cloudformation", &resource), self.cfn.stacks.len());
        self.cfn.stacks.push(Stack {
            id: id.clone(),
            name: name.into(),
            status: "REVIEW_IN_PROGRESS".into(),
            created: self.now,
            made_by_client: self.caller.is_some(),
            ..Stack::default()
        });
        let filled = fill(self, index);
        match filled {
            Ok(_) => self.cfn.index.extend([(id, index), (name.into(), index)]),
            Err(_) => drop(self.cfn.stacks.pop()),
        }
        filled
    }

    pub fn check_updatable(&self, index: usize) -> Result<()> {
        let stack @ Stack { id, status, .. } = &self.cfn.stacks[index];
        if stack.is_stable() || stack.is_half_done() {
            return Ok(());
        }
        Err(AwsError::validation(format!(
            "Stack:{id} is in {status} state and can not be updated."
        )))
    }

    /// Starts to create or update a stack.
    pub fn begin(&mut self, index: usize, mut plan: Plan, submission: &Submission) {
        self.judge(index, &mut plan, submission.temporary_policy.as_deref());
        if let Some(failure) = plan.failure.as_ref().filter(|failure| failure.foreseeable) {
            self.blame(index, HarmKind::DoomedUpdate, &failure.reason);
        }
        self.start(index, plan, submission);
    }

    /// Decides whether the plan will fail.
    pub(super) fn judge(&mut self, index: usize, plan: &mut Plan, temporary_policy: Option<&str>) {
        let policy = temporary_policy.or(self.cfn.stacks[index].policy.as_deref());
        plan.failure = self.foresee(index, plan, policy);
        if let Some((left @ 1.., reason)) = &mut self.cfn.stacks[index].sabotage {
            *left -= 1;
            let changed = plan.changes.iter().find(|change| change.kind != ChangeKind::Delete);
            plan.failure.get_or_insert(Failure {
                logical_id: changed.map(|change| change.logical_id.clone()),
                foreseeable: false,
                ..Failure::of_stack(reason.clone())
            });
        }
        if plan.failure.is_none() {
            plan.failure = self.judge_children(&mut plan.children);
        }
    }

    pub(super) fn start(&mut self, index: usize, plan: Plan, submission: &Submission) {
        self.start_children(&plan);
        let stack = &mut self.cfn.stacks[index];
        let kind = if stack.is_new() { Kind::Create } else { Kind::Update };
        if submission.policy.is_some() {
            stack.policy = submission.policy.clone();
        }
        stack.change_sets.iter_mut().for_each(|change_set| change_set.supersede());
        if kind == Kind::Update {
            stack.updated = Some(self.now);
            stack.updates.push(Update {
                token: submission.token.as_deref().map(Into::into),
                access_key: self.caller.as_deref().map(Into::into),
                started_at: self.now,
                outcome: None,
                failure: None,
                template: plan.next.original.clone(),
                temporary_policy: submission.temporary_policy.clone(),
                attempted: plan.changes.clone(),
                changes: Vec::new(),
                undone: Vec::new(),
                metadata_changed: plan.metadata_changed.clone(),
                outputs_changed: plan.outputs_changed.clone(),
            });
        }
        self.launch(index, kind, plan, submission);
    }

    pub fn begin_delete(&mut self, index: usize, token: Option<Arc<str>>) {
        self.abandon(index);
        let failure = self.export_in_use(index).map(Failure::of_stack);
        let mut plan = Plan { failure, ..Plan::default() };
        for (id, old) in &self.cfn.stacks[index].deployed.resources {
            let change = change(id, old, ChangeKind::Delete);
            plan.changes.push(Change { retained: old.retained_on_delete, ..change });
        }
        self.launch(index, Kind::Delete, plan, &Submission { token, ..Submission::default() });
    }

    /// Forgets a stack's running operation, leaving its status.
    pub fn abandon(&mut self, index: usize) {
        if let Some(operation) = self.cfn.stacks[index].operation.take() {
            self.cfn.due.remove(&(operation.next_step_at, index));
        }
    }

    fn launch(&mut self, index: usize, kind: Kind, plan: Plan, submission: &Submission) {
        let (duration, token) = (self.cfn.duration_ms, submission.token.clone());
        let next_step_at = self.now + duration * 2 / 3;
        let stack = &mut self.cfn.stacks[index];
        stack.tokens.extend(token.clone());
        stack.operation = Some(Box::new(Operation {
            kind,
            plan,
            token,
            temporary_policy: submission.temporary_policy.clone(),
            next_step_at,
            ends_at: self.now + duration,
            landed: false,
        }));
        self.cfn.due.insert((next_step_at, index));
        let status = match kind {
            Kind::Create => "CREATE_IN_PROGRESS",
            Kind::Update => "UPDATE_IN_PROGRESS",
            Kind::Delete => "DELETE_IN_PROGRESS",
        };
        self.set_status(index, status, Some("User Initiated".into()));
    }

    fn step(&mut self, index: usize) {
        let Some(operation) = &mut self.cfn.stacks[index].operation else {
            return;
        };
        self.cfn.due.remove(&(operation.next_step_at, index));
        let (kind, failure) = (operation.kind, operation.plan.failure.clone());
        if operation.landed {
            self.end(index, kind, failure);
            self.cfn.stacks[index].operation = None;
            return;
        }
        (operation.landed, operation.next_step_at) = (true, operation.ends_at);
        self.cfn.due.insert((operation.ends_at, index));
        let plan = operation.plan.clone();
        // A parent waits for its children.
        for (child, _) in plan.children_to_start() {
            self.complete(child);
        }
        match failure {
            Some(failure) => self.fail(index, kind, &plan, failure),
            None => self.apply(index, kind, plan),
        }
    }

    fn fail(&mut self, index: usize, kind: Kind, plan: &Plan, failure: Failure) {
        let (verb, status) = match kind {
            Kind::Create => ("create", "ROLLBACK_IN_PROGRESS"),
            Kind::Update => ("update", "UPDATE_ROLLBACK_IN_PROGRESS"),
            Kind::Delete => return,
        };
        let stack = &mut self.cfn.stacks[index];
        if let Some(update) = stack.updates.last_mut() {
            update.failure = Some(failure.reason.clone());
        }
        let old = stack.deployed.clone();
        if kind == Kind::Create {
            // A stack that never came to be still shows the template it was given.
            let (original, processed) = (plan.next.original.clone(), plan.next.processed.clone());
            stack.deployed = Arc::new(Deployment { original, processed, ..Deployment::default() });
        }
        let Some(id) = failure.logical_id else {
            return self.set_status(index, status, Some(failure.reason));
        };
        if let Some(resource) = old.resources.get(&id).or(plan.next.resources.get(&id)) {
            let failed = format!("{}_FAILED", verb.to_uppercase());
            self.log_resource(index, &id, resource, &failed, Some(failure.reason));
        }
        self.set_status(
            index,
            status,
            Some(format!("The following resource(s) failed to {verb}: [{id}]. ")),
        );
    }

    fn end(&mut self, index: usize, kind: Kind, failure: Option<Failure>) {
        let (status, reason) = match (kind, failure) {
            (Kind::Create, None) => ("CREATE_COMPLETE", None),
            (Kind::Create, Some(_)) => ("ROLLBACK_COMPLETE", None),
            (Kind::Delete, None) => ("DELETE_COMPLETE", None),
            (Kind::Delete, Some(failure)) => ("DELETE_FAILED", Some(failure.reason)),
            (Kind::Update, None) => ("UPDATE_COMPLETE", None),
            (Kind::Update, Some(failure)) => self.roll_back(index, failure),
        };
        if let (Kind::Update, Some(update)) = (kind, self.cfn.stacks[index].updates.last_mut()) {
            update.outcome = Some(status.into());
        }
        self.set_status(index, status, reason);
    }

    fn roll_back(&mut self, index: usize, failure: Failure) -> (&'static str, Option<String>) {
        let stack = &self.cfn.stacks[index];
        if let (true, Some(id)) = (failure.sticks, &failure.logical_id) {
            let resource = stack.deployed.resources[id].clone();
            self.log_resource(index, id, &resource, "UPDATE_FAILED", Some(failure.reason));
            let reason = format!("The following resource(s) failed to update: [{id}]. ");
            return ("UPDATE_ROLLBACK_FAILED", Some(reason));
        }
        if self.config.dialect.rollback_needs_old_pins
            && let Err(reason) = self.check_stored_pins(stack)
        {
            return ("UPDATE_ROLLBACK_FAILED", Some(reason));
        }
        self.set_status(index, "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", None);
        ("UPDATE_ROLLBACK_COMPLETE", None)
    }
}
