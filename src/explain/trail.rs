//! Picks the failures that matter out of one operation's events. No I/O.

use std::ops::RangeInclusive;

use crate::model::{
    Event, FailedChangeSet, History, Millis, Operation, OperationState, Stack, StackId, Symptom,
};

pub(super) type Window = RangeInclusive<Millis>;

/// When to look for a failure, newest first. A stack is often deleted because its creation failed,
/// so for a deleted one that goes back past the deletion.
pub(super) fn windows(stack: &Stack, history: &History) -> Vec<Window> {
    let operations: Vec<_> = match is_deleted(stack) {
        true => history.failures().take(2).collect(),
        false => history.latest().into_iter().collect(),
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

pub(super) fn is_deleted(stack: &Stack) -> bool {
    stack.revision.status.as_str() == "DELETE_COMPLETE"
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
            is_going_or_gone: stack.revision.status.as_str().starts_with("DELETE_"),
            events,
        }
    }

    /// CloudFormation forgets a stack 90 days after its deletion.
    pub fn of_forgotten(stack: StackId) -> Self {
        Self { stack, is_going_or_gone: true, events: Vec::new() }
    }

    pub fn failed_children(&self) -> impl Iterator<Item = &StackId> {
        let failed = self.events.iter().filter(|event| has_failed(event));
        failed.filter_map(|event| event.resource.as_ref()?.child.as_ref())
    }

    /// The events from the start of the rollback on.
    fn rollback(&self) -> &[Event] {
        let starts = |event: &Event| {
            event.resource.is_none() && event.status.as_str().ends_with("ROLLBACK_IN_PROGRESS")
        };
        let start = self.events.iter().position(starts);
        start.map_or(&[], |start| &self.events[start + 1..])
    }

    /// The resources whose rollback failed, and has not succeeded or been skipped since.
    fn stuck(&self) -> impl Iterator<Item = &Event> {
        let rollback = self.rollback();
        let logical_id = |event: &Event| Some(event.resource.as_ref()?.logical_id.clone());
        let last_words = rollback.iter().enumerate().filter(move |(at, event)| {
            let mut later = rollback[at + 1..].iter();
            event.resource.is_some()
                && has_failed(event)
                && !event.reason.is(Symptom::Cancelled)
                && later.all(|later| logical_id(later) != logical_id(event))
        });
        last_words.map(|(_, event)| event)
    }
}

fn has_failed(event: &Event) -> bool {
    event.status.as_str().ends_with("_FAILED")
}

/// A fault that no one resource has, such as an export in use, is the reason for a stack's status.
fn tells_of_failure(event: &Event) -> bool {
    let of_stack = event.resource.is_none() && !event.reason.text.is_empty();
    let turned_back = event.status.as_str().contains("ROLLBACK");
    let recognised = event.reason.symptom.is_some_and(|symptom| symptom != Symptom::Echo);
    !event.reason.is(Symptom::Cancelled)
        && (has_failed(event) || (of_stack && (turned_back || recognised)))
}

/// The logs of a stack, first, and of the nested stacks that failed with it.
#[derive(Default)]
pub(super) struct Trail(pub Vec<Log>);

pub(super) type Placed<'a> = (&'a StackId, &'a Event);

impl Trail {
    pub fn log(&self, stack: &StackId) -> Option<&Log> {
        self.0.iter().find(|log| log.stack == *stack)
    }

    /// An event that only passes a failure on counts if there is nothing better.
    pub fn first_failure(&self) -> Option<Placed<'_>> {
        let events = self.0.iter().flat_map(|log| log.events.iter().map(|e| (&log.stack, e)));
        events
            .filter(|(_, event)| tells_of_failure(event))
            .min_by_key(|(_, event)| (says_little(event), event.time))
    }

    /// What stops the rollback. A nested stack stands for its own resources, unless it is gone.
    pub fn stuck(&self) -> Vec<Placed<'_>> {
        let is_itself_stuck = |event: &&Event| {
            let child = event.resource.as_ref().and_then(|r| r.child.as_ref());
            child.is_none_or(|child| self.log(child).is_some_and(|log| log.is_going_or_gone))
        };
        let logs = self.0.iter().filter(|log| !log.is_going_or_gone);
        let stuck = logs.flat_map(|log| {
            let events = log.stuck().filter(is_itself_stuck);
            events.map(|event| (&log.stack, event))
        });
        let mut stuck: Vec<_> = stuck.collect();
        stuck.sort_by_key(|(_, event)| event.time);
        stuck
    }

    /// The reason that the stack itself gives for a rollback that no resource is stuck on.
    pub fn last_word(&self) -> Option<Placed<'_>> {
        let log = self.0.first()?;
        let last = log.rollback().last().filter(|event| has_failed(event))?;
        (!says_little(last)).then_some((&log.stack, last))
    }
}

fn says_little(event: &Event) -> bool {
    event.reason.is(Symptom::Echo) || event.reason.text.is_empty()
}
