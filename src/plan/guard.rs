//! "Changes nothing" is enforced where it is least certain: the backstop denies any modification of
//! the resources named here.

use std::collections::BTreeSet;

use super::holds::lack_to_update;
use super::impact::Impact;
use super::pins::{Assessed, Course, Pins};
use super::resource_types::{NESTED_STACK, has_blocked_runtime, is_plain_configuration};
use super::running::{Reading, Running};
use super::{Answer, Context};
use crate::model::{Reference, ValueChange};
use crate::template::{Input, Unit};

pub(super) fn must_not_change<'a>(
    context: &Context<'a>,
    pins: &Pins,
    impact: &Impact,
) -> Answer<BTreeSet<&'a str>> {
    let facts = context.facts;
    // Something else in the plan may change a holder, or what it depends on.
    let is_changed = |id: &str| impact.resources.contains_key(id);
    let is_still = |(id, unit): &(&str, &Unit)| {
        !is_changed(id) && !unit.sources().any(is_changed) && unit.kind != NESTED_STACK
    };

    let (mut guarded, mut could_take_it) = (BTreeSet::new(), Vec::new());
    for pin in pins.iter() {
        let Some(doubt) = doubt(pin) else {
            continue;
        };
        for (id, unit) in facts.holders(pin.reference).into_iter().filter(is_still) {
            if doubt == Doubt::OnlySeenLive && could_go_out_unasked(context, unit, pin.reference) {
                could_take_it.push((id, unit));
            } else {
                guarded.insert(id);
            }
        }
    }

    // People paste a new key into a function by hand while they look for the fault. CloudFormation
    // then sees a change that is none, and stopping it would turn a harmless update into a rollback.
    if !could_take_it.is_empty() {
        let running = Running::new(facts, [])?;
        for ((id, _), reading) in could_take_it.iter().zip(running.read_all(&could_take_it)?) {
            if !matches!(reading, Reading::Found(function) if function.drift().is_empty()) {
                guarded.insert(*id);
            }
        }
    }
    Ok(guarded)
}

/// Why a resource might change, though the plan says that the pin's value does not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Doubt {
    /// The reference names another parameter than it did.
    Renamed,
    /// No fingerprint shows the value to be the same.
    OnlySeenLive,
}

fn doubt(pin: &Assessed) -> Option<Doubt> {
    match pin.course {
        Course::Keeps(_) => Some(Doubt::Renamed),
        Course::Moves(movement) if movement.value == ValueChange::Unchanged => {
            if pin.is_kept() {
                Some(Doubt::Renamed)
            } else if !movement.was_seen_healthy {
                Some(Doubt::OnlySeenLive)
            } else {
                None
            }
        }
        Course::Moves(_) | Course::Stays => None,
    }
}

fn could_go_out_unasked(context: &Context, unit: &Unit, reference: &Reference) -> bool {
    let mut places = unit
        .inputs
        .iter()
        .filter(|(_, input)| matches!(input, Input::Reference(held) if held == reference));
    places.all(|(path, _)| is_plain_configuration(unit, path))
        && !has_blocked_runtime(unit)
        && !unit.reads_a_secret()
        && lack_to_update(context, unit).is_none()
}
