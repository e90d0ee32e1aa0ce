//! Slow start: a kind of repair goes one at a time until one succeeds, and stops after two failures.

use aws_sim::{Sim, Update};

use super::State;
use super::aftermath::Accepted;
use super::truth::DAY;

/// `same`, `rollout` or `keep`.
fn kind(update: &Update) -> &str {
    update.token.as_deref().unwrap().split('-').nth(2).unwrap()
}

impl State {
    /// The function's updates of one kind so far.
    fn trials(&self, sim: &Sim, wanted: &str) -> Vec<(&Accepted, Update)> {
        let all = self.accepted.iter().map(|accepted| (accepted, self.update_of(sim, accepted)));
        all.filter(|(_, update)| kind(update) == wanted).collect()
    }

    /// Why slow start should have kept this update back.
    pub fn out_of_turn(&self, sim: &Sim, accepted: &Accepted, update: &Update) -> Option<String> {
        let trials = self.trials(sim, kind(update));
        let has_succeeded = |update: &Update| update.outcome.as_deref() == Some("UPDATE_COMPLETE");
        if self.ledger.bucket_was_emptied || trials.iter().any(|(_, it)| has_succeeded(it)) {
            return None;
        }
        if trials.iter().any(|(other, it)| other.stack != accepted.stack && it.outcome.is_none()) {
            return Some("it does not wait for the first repair of its kind".into());
        }
        let failed_today = trials.iter().any(|(_, it)| sim.now() - it.started_at < DAY);
        if trials.len() >= 2 && failed_today && !self.waives("unproven", None) {
            return Some("it goes past `unproven`".into());
        }
        None
    }

    /// Whether some kind has gone wrong twice, and never right.
    pub fn has_unproven_kind(&self, sim: &Sim) -> bool {
        ["same", "rollout", "keep"].into_iter().any(|kind| {
            let mut trials = self.trials(sim, kind);
            let went_right = |(accepted, update): &(&Accepted, Update)| {
                accepted.is_as_planned && update.failure.is_none()
            };
            // Such a success counts neither way.
            trials.retain(|it| kind == "rollout" || it.0.rewrites_a_property || !went_right(it));
            let successes = trials.iter().filter(|trial| went_right(trial)).count();
            trials.len() - successes >= 2 && (successes == 0 || self.ledger.bucket_was_emptied)
        })
    }
}
