//! "Changes nothing" is enforced where it is least certain: the backstop denies any modification of
//! the resources named here.

use std::collections::{BTreeMap, BTreeSet};

use super::holds::lack_to_update;
use super::impact::Impact;
use super::pins::{Assessed, Course, Pins};
use super::resource_types::{
    NESTED_STACK, has_blocked_runtime, is_custom, is_identity, is_plain_configuration,
};
use super::running::{Reading, Running};
use super::{Answer, Context, Facts};
use crate::model::{Reference, RepairKind, Standing, ValueChange};
use crate::template::{Input, Unit};

#[derive(Default)]
pub(super) struct Guard<'a> {
    pub must_not_change: BTreeSet<&'a str>,
    /// Functions that CloudFormation may update to the value that they already have.
    may_change: BTreeSet<&'a str>,
    /// These might change, and denying that could fail a sound update. Any that has drifted holds it.
    pub unguarded: BTreeSet<&'a str>,
}

/// What to do about a resource that might change, though the plan says that it does not. In order,
/// from the weakest reason for care to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Caution {
    /// No repair in this account has yet shown that a new pin alone updates nothing.
    DenyIfDrifted,
    /// People paste a new key into a function by hand while they look for the fault. CloudFormation
    /// then sees a change that is none, and stopping it would turn a harmless update into a rollback.
    ExpectUnlessDrifted,
    Deny,
}

impl<'a> Guard<'a> {
    pub fn new(context: &Context<'a>, pins: &Pins, impact: &Impact) -> Answer<Self> {
        let (facts, resources) = (context.facts, &context.facts.deployment.resources);
        let lossy = may_lose_characters(facts);
        let is_updated = |id: &str| {
            impact.resources.contains_key(id)
                || lossy.contains(id)
                || resources.get(id).is_some_and(|unit| unit.kind == NESTED_STACK)
        };

        let (mut guard, mut to_read) = (Self::default(), Vec::new());
        guard.unguarded.extend(lossy.iter().filter(|id| !impact.resources.contains_key(*id)));
        let cautions = cautions(context, pins)?;
        for (&id, caution) in cautions.iter().filter(|(id, _)| !is_updated(id)) {
            let unit = &resources[id];
            // Whatever depends on an updated resource needs the stack policy's permission too.
            if unit.sources().any(is_updated) {
                guard.unguarded.insert(id);
            } else if *caution == Caution::Deny {
                guard.must_not_change.insert(id);
            } else {
                to_read.push((id, unit));
            }
        }
        if to_read.is_empty() {
            return Ok(guard);
        }

        let running = Running::new(facts, to_read.iter().map(|(_, unit)| *unit))?;
        for ((id, _), reading) in to_read.iter().zip(running.read_all(&to_read)?) {
            let is_expected = cautions[id] == Caution::ExpectUnlessDrifted;
            let may_have_drifted = match reading {
                Reading::Found(resource) => !resource.drift().is_empty(),
                Reading::NotFound | Reading::Unreadable => true,
                Reading::NoReadHandler => is_expected,
            };
            if may_have_drifted {
                guard.must_not_change.insert(id);
            } else if is_expected {
                guard.may_change.insert(id);
            }
        }
        Ok(guard)
    }

    /// The resources that the update is not expected to touch, but may.
    pub fn tolerated(&self) -> impl Iterator<Item = &'a str> {
        self.may_change.union(&self.unguarded).copied()
    }
}

/// The resources that would get a `?` in place of a lost character, if `question-mark` is waived.
fn may_lose_characters(facts: &Facts) -> BTreeSet<&str> {
    let doubts = facts.doubts();
    let with_their_own = doubts.iter().filter(|doubt| doubt.is_resource);
    let mut ids: BTreeSet<_> = with_their_own.map(|doubt| doubt.owner.as_str()).collect();
    if doubts.iter().any(|doubt| doubt.is_shared) {
        let marked = facts.deployment.resources.iter().filter(|(_, unit)| unit.body.has_marks());
        ids.extend(marked.map(|(id, _)| id.as_str()));
    }
    ids
}

/// By logical ID.
fn cautions<'a>(context: &Context<'a>, pins: &Pins) -> Answer<BTreeMap<&'a str, Caution>> {
    let (facts, form) = (context.facts, context.occasion.form);
    let mut cautions = BTreeMap::new();
    let mut note = |id, caution: Caution| {
        let noted = cautions.entry(id).or_insert(caution);
        *noted = caution.max(*noted);
    };

    let mut restamped = BTreeSet::new();
    for pin in pins.iter() {
        let Some(risk) = risk(context, pin) else {
            continue;
        };
        for (id, unit) in facts.holders(pin.reference) {
            match risk {
                Risk::Restamped => drop(restamped.insert(id)),
                Risk::OnlySeenLive if could_go_out_unasked(context, unit, pin.reference) => {
                    note(id, Caution::ExpectUnlessDrifted);
                }
                Risk::OnlySeenLive | Risk::Renamed => note(id, Caution::Deny),
            }
        }
    }

    // A marker is needed only where CloudFormation has just taken the new pins for no change at all.
    if !restamped.is_empty()
        && !form.marked
        && *facts.standing(RepairKind::Same)? != Standing::Proven
    {
        for id in with_their_dependents(facts, restamped) {
            note(id, Caution::DenyIfDrifted);
        }
    }
    Ok(cautions)
}

/// Why a reference's resources might change, though the plan says that its value does not.
#[derive(Clone, Copy)]
enum Risk {
    /// It names another parameter than it did.
    Renamed,
    /// No fingerprint shows the value to be the same.
    OnlySeenLive,
    /// It gets another pin, or is sent without the one that it has.
    Restamped,
}

fn risk(context: &Context, pin: &Assessed) -> Option<Risk> {
    match pin.course {
        Course::Keeps(_) => Some(Risk::Renamed),
        Course::Moves(movement) if movement.value != ValueChange::Unchanged => None,
        Course::Moves(_) if pin.is_kept() => Some(Risk::Renamed),
        Course::Moves(movement) if !movement.was_seen_healthy => Some(Risk::OnlySeenLive),
        Course::Moves(_) => Some(Risk::Restamped),
        Course::Stays if pin.loses_its_time(context.occasion.form) => Some(Risk::Restamped),
        Course::Stays => None,
    }
}

/// Adds whatever reads an attribute that an update in place can move, such as a launch template's
/// latest version. A replacement would move more, but the backstop denies that.
fn with_their_dependents<'a>(facts: &'a Facts, mut ids: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let resources = &facts.deployment.resources;
    let mut dependents = BTreeMap::<&str, Vec<&str>>::new();
    for (id, unit) in resources {
        for (_, input) in &unit.inputs {
            if let Input::Attribute { resource, name } = input
                && let Some(source) = resources.get(resource)
                && source.kind != NESTED_STACK
                && (is_custom(&source.kind)
                    || name.as_ref().is_some_and(|name| !is_identity(&source.kind, name)))
            {
                dependents.entry(resource).or_default().push(id);
            }
        }
    }

    let mut to_follow = Vec::from_iter(ids.iter().copied());
    while let Some(id) = to_follow.pop() {
        let reached = dependents.remove(id).unwrap_or_default();
        ids.extend(&reached);
        to_follow.extend(reached);
    }
    ids
}

fn could_go_out_unasked(context: &Context, unit: &Unit, reference: &Reference) -> bool {
    let mut places = unit.places_of(reference);
    places.all(|path| is_plain_configuration(unit, path))
        && !has_blocked_runtime(unit)
        && !unit.reads_a_secret()
        && lack_to_update(context, unit).is_none()
}
