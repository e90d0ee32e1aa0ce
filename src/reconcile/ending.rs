//! How a visit to one stack ends. The worker, the wait and the notices go by this alone.

use super::{Cause, Error, Target};
use crate::aws::Kind;
use crate::model::{Awaits, Entry, Hold, Listing, Outcome, Revision, StackId, Usage};
use crate::plan::{OurOperation, Verdict};

pub struct Visit {
    /// As it should be looked at next time.
    pub target: Target,
    pub found: Found,
    pub next: Next,
    pub coverage: Coverage,
    /// The stacks nested in it, if naming it named them.
    pub(super) children: Vec<StackId>,
}

pub enum Found {
    /// The stack is gone, switched off, or not concerned.
    Nothing,
    Verdict(Entry),
    /// In place of a verdict, when that is the goal.
    Usage(Vec<Usage>),
    Listing(Listing),
    Error(Entry, Kind),
}

/// What has to happen before there is anything more to do about the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Done,
    /// Someone has to decide or mend something.
    NeedsPerson,
    /// A fault has to pass.
    TryAgain,
    /// Our update has to end. If it has only just been sent, the stack may still show `replaces`.
    AwaitOurUpdate {
        replaces: Option<Revision>,
    },
    /// A hold has to clear by itself.
    Await(Awaits),
}

/// Whether the catalog now knows what the stack reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// It does, or there is nothing for it to know.
    Covered,
    /// A passing fault got in the way.
    Interrupted,
    /// The stack may not be read.
    Unreadable,
    /// The stack was read, but the catalog may not be written.
    Unwritable,
}

impl Next {
    pub(super) fn after(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Off | Verdict::Healthy(_) => Self::Done,
            Verdict::OurOperation(OurOperation::Verified { .. }) => Self::Done,
            Verdict::OurOperation(OurOperation::Running(_)) => {
                Self::AwaitOurUpdate { replaces: None }
            }
            Verdict::OurOperation(OurOperation::Failed { .. }) => Self::NeedsPerson,
            Verdict::Waiting(stopped) | Verdict::Broken(stopped) => Self::when_held(&stopped.holds),
            Verdict::Held(held) => Self::when_held(&held.holds),
            // One that was only planned, or that the mode says only to report.
            Verdict::Ready(_) => Self::NeedsPerson,
        }
    }

    /// What clears by itself comes first, since the other holds may be different afterwards.
    fn when_held(holds: &[Hold]) -> Self {
        match holds.iter().filter_map(|hold| hold.awaits).min() {
            Some(awaits) => Self::Await(awaits),
            None => Self::NeedsPerson,
        }
    }
}

impl Coverage {
    /// Whether it keeps the catalog from being trusted. A stack that may not be read does not: it
    /// could not be repaired anyway, it gets a notice, and each sweep tries it again.
    pub(super) fn leaves_a_gap(self) -> bool {
        matches!(self, Self::Interrupted | Self::Unwritable)
    }

    /// Of a stack whose reading ended in `error`.
    pub(super) fn after(error: &Error) -> Self {
        match error {
            // Reading a template that makes no sense once more would add nothing.
            Error::Template(_) | Error::Panicked => Self::Covered,
            _ if error.kind() == Kind::Transient => Self::Interrupted,
            _ => Self::Unreadable,
        }
    }
}

impl Visit {
    /// `planned` is as much of an entry as there was before the error.
    pub(super) fn failed(
        target: Target,
        planned: Option<Entry>,
        error: &Error,
        coverage: Coverage,
    ) -> Self {
        let mut entry = planned.unwrap_or_else(|| Entry::new(&target.stack, Outcome::Error));
        entry.outcome = Outcome::Error;
        entry.error = Some(error.to_string());
        let next = if error.kind() == Kind::Transient { Next::TryAgain } else { Next::NeedsPerson };
        Self {
            target,
            found: Found::Error(entry, error.kind()),
            next,
            coverage,
            children: Vec::new(),
        }
    }

    pub fn entry(&self) -> Option<&Entry> {
        match &self.found {
            Found::Verdict(entry) | Found::Error(entry, _) => Some(entry),
            Found::Nothing | Found::Usage(_) | Found::Listing(_) => None,
        }
    }

    /// The stack's next look, if one shortly may end differently and no event will prompt it.
    pub fn follow_up(&self) -> Option<Target> {
        match self.next {
            // However long that takes: the wait costs no call about this stack.
            Next::Await(Awaits::Turn(kind)) => {
                Some(Target { turn: Some(kind), ..self.target.clone() })
            }
            Next::TryAgain
            | Next::Await(Awaits::Operation | Awaits::Quiet | Awaits::Descendants) => {
                self.target.again()
            }
            _ if self.coverage == Coverage::Interrupted => self.target.again(),
            Next::Done | Next::NeedsPerson => None,
            Next::AwaitOurUpdate { .. } | Next::Await(Awaits::Parameter) => None,
        }
    }

    /// Whether there is nothing to say or do about it, beyond counting it.
    pub(super) fn is_uneventful(&self) -> bool {
        let is_silent = match &self.found {
            Found::Nothing => true,
            Found::Verdict(entry) => {
                entry.outcome == Outcome::Healthy
                    && entry.notes.is_empty()
                    && self.target.cause != Cause::Named
            }
            Found::Usage(_) | Found::Listing(_) | Found::Error(..) => false,
        };
        is_silent && self.next == Next::Done && self.coverage == Coverage::Covered
    }
}
