//! "Changes nothing" is enforced where it is least certain: the backstop denies any modification of
//! the resources named here.

use std::collections::{BTreeMap, BTreeSet};

use super::holds::lack_to_update;
use super::impact::Impact;
use super::inputs::Inputs;
use super::pins::{Assessed, Course, Pins};
use super::resource_types::{NESTED_STACK, has_blocked_runtime, is_plain_configuration};
use super::running::{Reading, Running};
use super::{Answer, Context, Facts};
use crate::model::{Action, Reference, RepairKind, Standing, ValueChange};
use crate::template::Unit;

#[derive(Default)]
pub(super) struct Guard {
    pub must_not_change: BTreeSet<String>,
    /// Functions that CloudFormation may update to the value that they already have.
    may_change: BTreeSet<String>,
    /// These might change, and denying that could fail a sound update. Any that has drifted holds it.
    pub unguarded: BTreeSet<String>,
}

/// What to do about a resource that might change, though the plan says that it does not. Of two,
/// the later counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Caution {
    /// No repair in this account has yet shown that a new pin alone updates nothing.
    DenyIfDrifted,
    /// People paste a new key into a function by hand while they look for the fault. CloudFormation
    /// then sees a change that is none, and stopping it would turn a harmless update into a rollback.
    ExpectUnlessDrifted,
    Deny,
}

impl Guard {
    pub fn new(context: &Context, pins: &Pins, impact: &Impact) -> Answer<Self> {
        let facts = context.facts;
        let is_changed = |id: &str| impact.resources.contains_key(id);
        let (mut guard, mut to_read) = (Self::default(), Vec::new());
        let cautions = cautions(context, pins)?;
        // A waived `?` goes out in place of whatever character was lost.
        let (own_doubts, shared_doubts): (Vec<_>, Vec<_>) =
            facts.doubts().iter().partition(|doubt| doubt.is_resource);
        let with_doubts = own_doubts.iter().map(|doubt| &doubt.owner);
        guard.unguarded.extend(with_doubts.filter(|id| !is_changed(id)).cloned());

        for (id, caution) in &cautions {
            let unit = &facts.deployment.resources[id];
            if is_changed(id) || unit.kind == NESTED_STACK || guard.unguarded.contains(id) {
                continue;
            }
            // Whatever depends on an updated resource needs the stack policy's permission too.
            if unit.sources().any(is_changed) || !shared_doubts.is_empty() {
                guard.unguarded.insert(id.clone());
            } else if *caution == Caution::Deny {
                guard.must_not_change.insert(id.clone());
            } else {
                to_read.push((id.as_str(), unit));
            }
        }
        if to_read.is_empty() {
            return Ok(guard);
        }

        let running = Running::new(facts, to_read.iter().map(|(_, unit)| *unit))?;
        for ((id, _), reading) in to_read.iter().zip(running.read_all(&to_read)?) {
            let is_expected = cautions[*id] == Caution::ExpectUnlessDrifted;
            let may_have_drifted = match reading {
                Reading::Found(resource) => !resource.drift().is_empty(),
                Reading::NotFound | Reading::Unreadable => true,
                Reading::NoReadHandler => is_expected,
            };
            if may_have_drifted {
                guard.must_not_change.insert(id.to_string());
            } else if is_expected {
                guard.may_change.insert(id.to_string());
            }
        }
        Ok(guard)
    }

    /// The resources that the update is not expected to touch, but may.
    pub fn tolerated(&self) -> impl Iterator<Item = &String> {
        self.may_change.union(&self.unguarded)
    }
}

/// By logical ID.
fn cautions(context: &Context, pins: &Pins) -> Answer<BTreeMap<String, Caution>> {
    let (facts, form) = (context.facts, context.occasion.form);
    let mut cautions = BTreeMap::new();
    let mut note = |id: &str, caution: Caution| {
        let noted = cautions.entry(id.to_owned()).or_insert(caution);
        *noted = caution.max(*noted);
    };

    let mut restamped = Vec::new();
    for pin in pins.iter() {
        match doubt(context, pin) {
            None => {}
            Some(Doubt::Restamped) => restamped.push(pin.reference),
            Some(doubt) => {
                for (id, unit) in facts.holders(pin.reference) {
                    let is_harmless = doubt == Doubt::OnlySeenLive
                        && could_go_out_unasked(context, unit, pin.reference);
                    note(
                        id,
                        if is_harmless { Caution::ExpectUnlessDrifted } else { Caution::Deny },
                    );
                }
            }
        }
    }

    // A marker is needed only where CloudFormation has just taken the new pins for no change at all.
    if !restamped.is_empty()
        && !form.marked
        && *facts.standing(RepairKind::Same)? != Standing::Proven
    {
        for id in modified_if_pins_count(facts, &restamped)? {
            note(&id, Caution::DenyIfDrifted);
        }
    }
    Ok(cautions)
}

/// Why a reference's resources might change, though the plan says that its value does not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Doubt {
    /// It names another parameter than it did.
    Renamed,
    /// No fingerprint shows the value to be the same.
    OnlySeenLive,
    /// It gets another pin, or is sent without the one that it has.
    Restamped,
}

fn doubt(context: &Context, pin: &Assessed) -> Option<Doubt> {
    match pin.course {
        Course::Keeps(_) => Some(Doubt::Renamed),
        Course::Moves(movement) if movement.value != ValueChange::Unchanged => None,
        Course::Moves(_) if pin.is_kept() => Some(Doubt::Renamed),
        Course::Moves(movement) if !movement.was_seen_healthy => Some(Doubt::OnlySeenLive),
        Course::Moves(_) => Some(Doubt::Restamped),
        Course::Stays if pin.loses_its_time(context.occasion.form) => Some(Doubt::Restamped),
        Course::Stays => None,
    }
}

/// The resources that hold these references, and those that their attributes reach. Any replacement
/// is denied as it is.
fn modified_if_pins_count(facts: &Facts, references: &[&Reference]) -> Answer<Vec<String>> {
    let inputs = Inputs::supposing(references);
    let mut resources = Impact::trace(facts, &inputs)?.resources;
    resources.retain(|_, affected| affected.action == Action::Update || !affected.is_certain);
    Ok(resources.into_keys().map(String::from).collect())
}

fn could_go_out_unasked(context: &Context, unit: &Unit, reference: &Reference) -> bool {
    let mut places = unit.places_of(reference);
    places.all(|path| is_plain_configuration(unit, path))
        && !has_blocked_runtime(unit)
        && !unit.reads_a_secret()
        && lack_to_update(context, unit).is_none()
}
