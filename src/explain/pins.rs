//! What the planner says of each stack now. A deploy that is refused at once leaves no event, so the
//! events alone would call a blocked stack sound.

use super::evidence::Evidence;
use super::{Blocked, Case, Retry, Unchecked};
use crate::model::{Code, Entry, NoteCode, Outcome, Phase, PinState, StackId};

impl Evidence {
    /// `None` if the stack has no template, or could not be planned.
    pub fn plan(&self, stack: &StackId) -> Option<&Entry> {
        self.tree.get(stack)?.plan.as_ref().ok()
    }
}

pub(super) fn blocked(case: &Case, stack: &StackId) -> Option<Blocked> {
    let entry = case.evidence.plan(stack)?;
    let (mut pins, mut notes) = (entry.pins.clone(), entry.notes.clone());
    pins.retain(|pin| matches!(pin.state, PinState::Stale | PinState::Missing));
    notes.retain(|note| note.code == NoteCode::InputMissing);
    if pins.is_empty() && notes.is_empty() {
        return None;
    }
    let command = match entry.outcome {
        // No repair can run until the stack is out of that state.
        _ if case.evidence.stack.phase() == Phase::Broken => None,
        Outcome::Repairable => Some(case.command("repair", stack)),
        _ => Some(case.command("plan", stack)),
    };
    Some(Blocked { stack: stack.name().to_owned(), pins, notes, command })
}

pub(super) fn unchecked(evidence: &Evidence) -> Vec<Unchecked> {
    let mut unchecked = Vec::new();
    for (id, member) in &evidence.tree {
        if let Err(error) = &member.plan {
            unchecked.push(Unchecked { stack: id.name().to_owned(), error: error.clone() });
        }
    }
    unchecked
}

pub(super) fn retry(case: &Case) -> Option<Retry> {
    let Evidence { stack, repair_failed: true, .. } = case.evidence else {
        return None;
    };
    let entry = case.evidence.plan(&stack.id)?;
    let has_hold = |code| entry.reasons.iter().any(|hold| hold.code == code);
    let (advice, command) = match &entry.command {
        // The planner's command has the digest of the versions that its waiver is for.
        Some(command) if has_hold(Code::FailedBefore) && entry.reasons.len() == 1 => (
            "The update that failed was a repair by ssm-pin, which will not try again by itself. \
             Fix the cause first.",
            command.clone(),
        ),
        _ if has_hold(Code::FailedBefore) => (
            "The update that failed was a repair by ssm-pin. Another try needs --allow \
             failed-before, but something else holds it too. See to what is above; the plan then \
             gives the whole command.",
            case.command("plan", &stack.id),
        ),
        _ if entry.pins.iter().any(|pin| pin.state == PinState::Behind) => (
            "The update that failed was ssm-pin's, to take a newer version of a parameter. No pin \
             is stale. Another try needs --allow failed-before, and the plan has the whole command.",
            format!("{} --latest", case.command("plan", &stack.id)),
        ),
        _ => return None,
    };
    Some(Retry { advice, command })
}
