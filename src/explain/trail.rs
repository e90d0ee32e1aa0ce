//! Picks the failures that matter out of one operation's events. No I/O.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Stage;
use crate::model::{
    Attempt, Event, FailedChangeSet, History, Millis, Operation, OperationState, Reason, Rejection,
    Resource, Stack, StackId, Status, Symptom,
};

pub(super) type Window = RangeInclusive<Millis>;

/// When to look for a failure, newest first. A stack is often deleted because its creation failed,
/// so for a deleted one that goes back past the deletion.
pub(super) fn windows(stack: &Stack, history: &History) -> Vec<Window> {
    let operations: Vec<_> = if stack.revision.status.is_deleted() {
        history.failures().take(2).collect()
    } else {
        history.latest().into_iter().collect()
    };
    let unfinished =
        |op: &&Operation| matches!(op.state, OperationState::Running | OperationState::Failed);
    operations.into_iter().filter(unfinished).map(span).collect()
}

fn span(operation: &Operation) -> Window {
    let end = match operation.state {
        OperationState::Running => Millis::MAX,
        _ => operation.ended,
    };
    operation.began.unwrap_or(0)..=end
}

/// Whether one stack's last operation began after another's had ended.
pub(super) fn began_after(one: &History, other: &History) -> bool {
    let [one, other] = [one, other].map(|history| history.latest().map(span));
    one.is_some_and(|one| other.is_none_or(|other| one.start() > other.end()))
}

/// A failed change set stays listed after the update that cured it, and an empty one is no fault.
pub(super) fn is_news(set: &FailedChangeSet, history: &History) -> bool {
    !set.reason.is(Symptom::NoChanges)
        && history.latest().is_none_or(|op| set.created >= *span(op).start())
}

/// Something that failed, before anything has been made of it.
#[derive(Clone)]
pub(super) struct Failure {
    pub during: Stage,
    pub stack: StackId,
    pub resource: Option<Resource>,
    pub change_set: Option<String>,
    pub path: Option<String>,
    pub time: Millis,
    pub reason: Reason,
    pub attempt: Option<Attempt>,
    /// CloudFormation skips only a resource whose update failed during the rollback.
    pub can_be_skipped: bool,
}

impl Failure {
    fn of_event(during: Stage, (stack, event): Placed) -> Self {
        Self {
            during,
            stack: stack.clone(),
            resource: event.resource.clone(),
            change_set: None,
            path: None,
            time: event.time,
            reason: event.reason.clone(),
            attempt: event.attempt.clone(),
            can_be_skipped: during == Stage::Rollback && event.status.is_part_of_update(),
        }
    }

    pub fn of_change_set(set: FailedChangeSet) -> Self {
        Self {
            during: Stage::ChangeSet,
            stack: set.stack,
            resource: None,
            change_set: Some(set.name),
            path: None,
            time: set.created,
            reason: set.reason,
            attempt: set.attempt,
            can_be_skipped: false,
        }
    }

    /// Whether its reason only sums up what DescribeEvents has.
    pub fn is_summary(&self) -> bool {
        self.reason.is(Symptom::EarlyValidation)
            || (self.reason.is(Symptom::Hook) && self.during == Stage::ChangeSet)
    }

    pub fn in_detail(&self, Rejection { resource, path, reason }: Rejection) -> Self {
        Self { resource, path, reason, ..self.clone() }
    }

    /// The stack whose template is at fault. A nested stack that is refused has no events of its own.
    pub fn template_owner(&self) -> &StackId {
        self.resource.as_ref().and_then(|resource| resource.child.as_ref()).unwrap_or(&self.stack)
    }
}

/// One stack's events during the operation, oldest first.
pub(super) struct Log {
    stack: StackId,
    is_going_or_gone: bool,
    events: Vec<Event>,
}

impl Log {
    pub fn new(stack: &Stack, events: Vec<Event>) -> Self {
        Self {
            stack: stack.id.clone(),
            is_going_or_gone: stack.revision.status.is_part_of_deletion(),
            events,
        }
    }

    /// CloudFormation forgets a stack 90 days after its deletion.
    pub fn of_forgotten(stack: StackId) -> Self {
        Self { stack, is_going_or_gone: true, events: Vec::new() }
    }

    pub fn failed_children(&self) -> impl Iterator<Item = &StackId> {
        let failed = self.events.iter().filter(|event| event.status.is_failure());
        failed.filter_map(|event| event.resource.as_ref()?.child.as_ref())
    }

    /// The events from the start of the rollback on.
    fn rollback(&self) -> &[Event] {
        let starts = |event: &Event| event.resource.is_none() && event.status.begins_rollback();
        let start = self.events.iter().position(starts);
        start.map_or(&[], |start| &self.events[start + 1..])
    }

    /// The resources whose rollback failed, and has not succeeded or been skipped since.
    fn stuck(&self) -> Vec<&Event> {
        let (mut seen, mut stuck) = (BTreeSet::new(), Vec::new());
        for event in self.rollback().iter().rev() {
            let is_last_word = event.logical_id().is_some_and(|id| seen.insert(id));
            if is_last_word && event.status.is_failure() && !event.reason.is(Symptom::Cancelled) {
                stuck.push(event);
            }
        }
        stuck.reverse();
        stuck
    }
}

/// A fault that no one resource has, such as an export in use, is the reason for a stack's status.
fn tells_of_failure(event: &Event) -> bool {
    let of_stack = event.resource.is_none() && !event.reason.text.is_empty();
    let turned_back = event.status.is_part_of_rollback();
    let recognised = event.reason.symptom.is_some_and(|symptom| symptom != Symptom::Echo);
    !event.reason.is(Symptom::Cancelled)
        && (event.status.is_failure() || (of_stack && (turned_back || recognised)))
}

/// The logs of a stack, first, and of the nested stacks that failed with it.
#[derive(Default)]
pub(super) struct Trail(pub Vec<Log>);

type Placed<'a> = (&'a StackId, &'a Event);

impl Trail {
    pub fn log(&self, stack: &StackId) -> Option<&Log> {
        self.0.iter().find(|log| log.stack == *stack)
    }

    /// The first failure and, if `status` says that the rollback failed too, what stopped it.
    pub fn failures(&self, status: &Status) -> Vec<Failure> {
        let mut stuck = Vec::new();
        if status.is_part_of_rollback() && status.is_failure() {
            stuck = self.stuck();
            if stuck.is_empty() {
                stuck.extend(self.last_word());
            }
        }
        let mut failures = Vec::new();
        if let Some(first) = self.first_failure()
            && !stuck.iter().any(|(_, event)| std::ptr::eq(*event, first.1))
        {
            failures.push(Failure::of_event(Stage::Operation, first));
        }
        failures.extend(stuck.into_iter().map(|it| Failure::of_event(Stage::Rollback, it)));
        failures
    }

    /// An event that only passes a failure on counts if there is nothing better.
    fn first_failure(&self) -> Option<Placed<'_>> {
        let events = self.0.iter().flat_map(|log| log.events.iter().map(|e| (&log.stack, e)));
        events
            .filter(|(_, event)| tells_of_failure(event))
            .min_by_key(|(_, event)| (says_little(event), event.time))
    }

    /// What stops the rollback. A nested stack stands for its own resources, unless it is gone.
    fn stuck(&self) -> Vec<Placed<'_>> {
        let is_itself_stuck = |event: &&Event| {
            let child = event.resource.as_ref().and_then(|r| r.child.as_ref());
            child.is_none_or(|child| self.log(child).is_some_and(|log| log.is_going_or_gone))
        };
        let logs = self.0.iter().filter(|log| !log.is_going_or_gone);
        let stuck = logs.flat_map(|log| {
            let events = log.stuck().into_iter().filter(is_itself_stuck);
            events.map(|event| (&log.stack, event))
        });
        let mut stuck: Vec<_> = stuck.collect();
        stuck.sort_by_key(|(_, event)| event.time);
        stuck
    }

    /// The reason that the stack itself gives for a rollback that no resource is stuck on.
    fn last_word(&self) -> Option<Placed<'_>> {
        let log = self.0.first()?;
        let last = log.rollback().last().filter(|event| event.status.is_failure())?;
        (!says_little(last)).then_some((&log.stack, last))
    }
}

fn says_little(event: &Event) -> bool {
    event.reason.is(Symptom::Echo) || event.reason.text.is_empty()
}
