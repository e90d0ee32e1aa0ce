//! Judges what the function's updates did, whatever they set out to do.

use std::collections::BTreeMap;

use aws_sim::{HarmKind, Sim, Update};

use super::State;
use super::audit::destroys;

/// What was so when one of the function's updates was accepted.
#[derive(Clone, Default)]
pub struct Accepted {
    pub stack: usize,
    /// Its place among the stack's updates.
    pub index: usize,
    /// It will have taken effect by then.
    pub lands_by: i64,
    /// The owner's deploy slipped in after the function's last look.
    pub was_overtaken: bool,
    /// Nothing about it can have come as a surprise.
    pub is_as_planned: bool,
    /// Otherwise it cannot show whether CloudFormation leaves such a resource alone.
    pub rewrites_a_property: bool,
    /// When the function last read each live resource.
    pub live_reads: BTreeMap<String, i64>,
    /// The parts whose parameter was written after the function's last read of it.
    pub unseen: Vec<String>,
    /// Where a value lands whose predecessor nothing recorded, so that an edit cannot be told from it.
    pub unknown_places: Vec<(String, &'static str)>,
    /// The resources that were promised no change.
    pub must_not_change: Vec<String>,
}

impl Accepted {
    pub fn missed_edit(&self, id: &str, edited_at: i64) -> bool {
        self.live_reads.get(id).is_some_and(|read_at| *read_at <= edited_at)
    }
}

impl State {
    pub fn update_of(&self, sim: &Sim, accepted: &Accepted) -> Update {
        sim.stack(&self.stacks[accepted.stack].stack).updates.swap_remove(accepted.index)
    }

    pub fn check_aftermath(&mut self, sim: &Sim) {
        for accepted in self.accepted.clone() {
            let update = self.update_of(sim, &accepted);
            let failure = update.failure.as_deref().unwrap_or_default();
            self.totals.add("updates denied", failure.contains("denied by stack policy").into());
            self.totals.add("updates failed", update.failure.iter().len());
            self.totals.add("updates with a marker", update.metadata_changed.len());
            if !accepted.was_overtaken {
                self.check_changes(sim, &accepted, &update);
                self.check_edits(sim, &accepted, &update);
            }
        }
        for harm in sim.harm() {
            if !matches!(harm.kind, HarmKind::DoomedUpdate | HarmKind::DriftUndone) {
                self.fail(sim, format!("{harm:?}"));
            }
        }
    }

    fn check_changes(&mut self, sim: &Sim, accepted: &Accepted, update: &Update) {
        let stack = self.stacks[accepted.stack].stack.clone();
        for change in &update.changes {
            let id = &change.logical_id;
            if accepted.must_not_change.contains(id) {
                self.fail(sim, format!("{stack}: the backstop let through {change:?}"));
            } else if destroys(change) && self.waives("replacement", Some(id)) {
                self.totals.note("waived replacements and deletions");
            } else if destroys(change) {
                self.fail(sim, format!("{stack}: no waiver for {change:?}"));
            }
        }
    }

    /// Nothing that was done by hand is undone unasked.
    fn check_edits(&mut self, sim: &Sim, accepted: &Accepted, update: &Update) {
        let stack = self.stacks[accepted.stack].stack.clone();
        for (id, path) in &update.undone {
            let edited_at = self.ledger.last_edit(&stack, id, path, accepted.lands_by);
            let part = id.trim_end_matches("Next");
            let outcome = if self.waives("drifted", Some(id)) {
                "waived drift"
            } else if edited_at.is_some_and(|at| accepted.missed_edit(id, at)) {
                "excused: an edit after the last live read"
            } else if accepted.unseen.iter().any(|unseen| unseen == part) {
                "excused: a write after the last read"
            } else if accepted.unknown_places.contains(&(id.clone(), path.as_str())) {
                "excused: an edit of a value that nothing recorded"
            } else {
                return self
                    .fail(sim, format!("{stack}: {id}'s {path} was set by hand, and undone"));
            };
            self.totals.note(outcome);
        }
    }
}
