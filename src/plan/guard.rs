//! "Changes nothing" is enforced where it is least certain: the backstop denies any modification of
//! the resources named here.

use std::collections::{BTreeMap, BTreeSet};

use super::holds::lack_to_update;
use super::impact::Impact;
use super::pins::{Assessed, Course, Pins};
use super::resource_types::{NESTED_STACK, has_blocked_runtime, is_plain_configuration};
use super::running::{Reading, Running};
use super::{Answer, Context};
use crate::model::{Reference, RepairKind, Standing, ValueChange};
use crate::template::{Input, Unit};

#[derive(Default)]
pub(super) struct Guard<'a> {
    pub must_not_change: BTreeSet<&'a str>,
    /// Functions that CloudFormation may update to the value that they already have.
    pub may_change: BTreeSet<&'a str>,
}

impl<'a> Guard<'a> {
    pub fn new(context: &Context<'a>, pins: &Pins, impact: &Impact) -> Answer<Self> {
        let facts = context.facts;
        // Something else in the plan may change a holder, or what it depends on.
        let is_changed = |id: &str| impact.resources.contains_key(id);
        let is_still = |(id, unit): &(&str, &Unit)| {
            !is_changed(id) && !unit.sources().any(is_changed) && unit.kind != NESTED_STACK
        };

        let (mut guard, mut to_read) = (Self::default(), BTreeMap::new());
        for pin in pins.iter() {
            let Some(doubt) = doubt(context, pin)? else {
                continue;
            };
            for (id, unit) in facts.holders(pin.reference).into_iter().filter(is_still) {
                match doubt {
                    Doubt::Untried => drop(to_read.insert(id, unit)),
                    // People paste a new key into a function by hand while they look for the fault.
                    // CloudFormation then sees a change that is none, and stopping it would turn a
                    // harmless update into a rollback.
                    Doubt::OnlySeenLive if could_go_out_unasked(context, unit, pin.reference) => {
                        guard.may_change.insert(id);
                        to_read.insert(id, unit);
                    }
                    Doubt::OnlySeenLive | Doubt::Renamed => drop(guard.must_not_change.insert(id)),
                }
            }
        }

        if !to_read.is_empty() {
            let to_read = Vec::from_iter(to_read);
            let running = Running::new(facts, to_read.iter().map(|(_, unit)| *unit))?;
            for ((id, _), reading) in to_read.iter().zip(running.read_all(&to_read)?) {
                let is_at_risk = match reading {
                    Reading::Found(resource) => !resource.drift().is_empty(),
                    _ => guard.may_change.contains(id),
                };
                if is_at_risk {
                    guard.must_not_change.insert(id);
                }
            }
        }
        guard.may_change = &guard.may_change - &guard.must_not_change;
        Ok(guard)
    }
}

/// Why a resource might change, though the plan says that the pin's value does not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Doubt {
    /// The reference names another parameter than it did.
    Renamed,
    /// No fingerprint shows the value to be the same.
    OnlySeenLive,
    /// No repair in this account has yet shown that a new pin alone updates nothing.
    Untried,
}

fn doubt(context: &Context, pin: &Assessed) -> Answer<Option<Doubt>> {
    // A marker is needed only where CloudFormation has just taken a new pin for no change at all.
    let (facts, is_marked) = (context.facts, context.occasion.form.marked);
    Ok(match pin.course {
        Course::Keeps(_) => Some(Doubt::Renamed),
        Course::Moves(movement) if movement.value == ValueChange::Unchanged => {
            if pin.is_kept() {
                Some(Doubt::Renamed)
            } else if !movement.was_seen_healthy {
                Some(Doubt::OnlySeenLive)
            } else if !is_marked && *facts.standing(RepairKind::Same)? != Standing::Proven {
                Some(Doubt::Untried)
            } else {
                None
            }
        }
        Course::Moves(_) | Course::Stays => None,
    })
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
