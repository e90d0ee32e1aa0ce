//! The state of each pin, and what a repair does with it.

mod authored;
mod check;
mod memory;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use super::overwrites::{self, ReasonToMove};
use super::running::Running;
use super::{Answer, Context, Facts, Form, Need};
use crate::model::{KeptCopy, Parameter, Pin, PinReport, PinState, Reference, ValueChange};
use crate::template::{Stamp, Template};

pub(super) use check::{Checked, check};
pub(super) use memory::Memory;

#[derive(Clone)]
pub(super) struct Assessed<'a> {
    checked: Checked<'a>,
    /// The author wrote the version, so it is not ours to change.
    pub authored: bool,
    /// If so, the resources for which the author wrote the plain name, and which got the same pin.
    pub plain_holders: BTreeSet<String>,
    pub course: Course<'a>,
}

#[derive(Clone)]
pub(super) enum Course<'a> {
    Stays,
    Moves(Move<'a>),
    /// The reference is pointed at a copy of its deployed value.
    Keeps(KeptCopy),
}

#[derive(Clone, Copy)]
pub(super) struct Move<'a> {
    pub to: &'a Parameter,
    pub value: ValueChange,
    pub reason: ReasonToMove,
    /// False if it was stale before ssm-pin first saw it. Only live resources can then show that
    /// the value is unchanged.
    pub was_seen_healthy: bool,
}

impl<'a> Deref for Assessed<'a> {
    type Target = Checked<'a>;

    fn deref(&self) -> &Checked<'a> {
        &self.checked
    }
}

impl<'a> Assessed<'a> {
    /// Whether the stack cannot be deployed because of it.
    pub fn blocks(&self) -> bool {
        matches!(self.state, PinState::Stale | PinState::Missing)
    }

    pub fn movement(&self) -> Option<Move<'a>> {
        match self.course {
            Course::Moves(movement) => Some(movement),
            Course::Stays | Course::Keeps(_) => None,
        }
    }

    /// The version that the update will read, if it exists yet.
    pub fn target(&self) -> Option<&'a Parameter> {
        match &self.course {
            Course::Stays if self.state == PinState::Missing => None,
            Course::Stays => self.named,
            Course::Moves(movement) => Some(movement.to),
            Course::Keeps(_) => None,
        }
    }

    /// What follows the name in the update, for the version `to`.
    pub fn stamp(&self, to: Pin, form: Form) -> Stamp {
        let stays_behind = self.state == PinState::Behind && self.movement().is_none();
        match self.state {
            PinState::Missing => Stamp::Pin(to),
            // Sent as written, so that the next repair still sees it as the author's.
            _ if self.authored => Stamp::Version(to.version),
            _ if !form.untimed => Stamp::Pin(to),
            _ if stays_behind => Stamp::Version(to.version),
            _ => Stamp::Nothing,
        }
    }

    /// Whether it has a time, and is sent with none. CloudFormation may or may not put that back.
    pub fn loses_its_time(&self, form: Form) -> bool {
        self.reference.pin().is_some_and(|pin| self.stamp(pin, form) != Stamp::Pin(pin))
    }

    pub fn is_left_missing(&self) -> bool {
        self.state == PinState::Missing && matches!(self.course, Course::Stays)
    }

    pub fn needs_attention(&self) -> bool {
        self.blocks() || !matches!(self.course, Course::Stays)
    }

    fn report(&self, facts: &Facts) -> PinReport {
        let (movement, reference) = (self.movement(), self.reference);
        let kept = match &self.course {
            Course::Keeps(copy) => Some(&copy.name),
            Course::Stays if self.is_kept() => Some(&reference.name),
            _ => None,
        };
        PinReport {
            parameter: facts.label(&self.name),
            state: self.state,
            from: match self.from {
                Some(pin) => pin.to_string(),
                None => reference.version.unwrap_or_default().to_string(),
            },
            to: movement.map(|movement| movement.to.pin),
            value: movement.map(|movement| movement.value),
            kept: kept.map(ToString::to_string),
        }
    }
}

#[derive(Clone)]
pub(super) struct Pins<'a>(Vec<Assessed<'a>>);

impl<'a> Pins<'a> {
    pub fn assess(context: &Context<'a>) -> Answer<Self> {
        let facts = context.facts;
        let mut pins = Vec::new();
        for mut pin in check(&facts.versioned, &facts.parameters)? {
            if pin.state == PinState::Behind && cloudformation_objects(context, &pin)? {
                pin.state = if pin.latest.is_some() { PinState::Stale } else { PinState::Missing };
            }
            let reason = overwrites::reason_to_move(context, &pin)?;
            pins.push((pin, reason));
        }

        // Most stacks have nothing to move, and are spared these calls.
        let mut written = BTreeMap::new();
        let moving: Vec<_> = pins.iter().filter(|(_, reason)| reason.is_some()).collect();
        if !moving.is_empty() {
            let fingerprints = moving.iter().filter_map(|(pin, _)| pin.fingerprint_need());
            facts.require(fingerprints.chain([Need::Original]))?;
            written = Template::authored_references(facts.original()?, &facts.stack)?;
        }

        let mut assessed = Vec::new();
        for (mut checked, reason) in pins {
            let authored = authored::is_authored(facts, &checked, &written)?;
            if authored && checked.named.is_none() {
                checked.state = PinState::Missing;
            }
            let course = course(facts, &checked, reason, authored)?;
            let plain_holders = authored::plain_holders(checked.reference, &written);
            assessed.push(Assessed { checked, authored, plain_holders, course });
        }
        Ok(Self(assessed))
    }

    /// Where no fingerprint says whether a value is the same, asks the resources that hold it.
    pub fn consult_live_resources(&mut self, facts: &'a Facts) -> Answer<()> {
        for pin in &mut self.0 {
            if let Course::Moves(movement) = &mut pin.course
                && movement.value == ValueChange::Unknown
                && !movement.to.is_secure()
                && Running::all_have(facts, pin.checked.reference, &movement.to.value)?
            {
                movement.value = ValueChange::Unchanged;
            }
        }
        Ok(())
    }

    /// The same pins, with no move that the stack could be deployed without, if `drops` says so.
    pub fn without(&self, drops: impl Fn(&Assessed, Move) -> bool) -> Self {
        let mut pins = self.clone();
        for pin in &mut pins.0 {
            if !pin.blocks() && pin.movement().is_some_and(|movement| drops(pin, movement)) {
                pin.course = Course::Stays;
            }
        }
        pins
    }

    pub fn keep(&mut self, reference: &Reference, copy: KeptCopy) {
        if let Some(pin) = self.0.iter_mut().find(|pin| pin.reference == reference) {
            pin.course = Course::Keeps(copy);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Assessed<'a>> {
        self.0.iter()
    }

    pub fn get(&self, reference: &Reference) -> Option<&Assessed<'a>> {
        let index = self.0.binary_search_by_key(&reference, |pin| pin.reference);
        index.ok().map(|index| &self.0[index])
    }

    pub fn moves(&self) -> impl Iterator<Item = (&Assessed<'a>, Move<'a>)> {
        self.iter().filter_map(|pin| Some((pin, pin.movement()?)))
    }

    pub fn copies(&self) -> impl Iterator<Item = (&Assessed<'a>, &KeptCopy)> {
        self.iter().filter_map(|pin| match &pin.course {
            Course::Keeps(copy) => Some((pin, copy)),
            Course::Stays | Course::Moves(_) => None,
        })
    }

    pub fn block_deploys(&self) -> bool {
        self.iter().any(Assessed::blocks)
    }

    pub fn need_attention(&self) -> bool {
        self.iter().any(Assessed::needs_attention)
    }

    pub fn report(&self, facts: &Facts) -> Vec<PinReport> {
        let pins = self.iter().filter(|pin| pin.state != PinState::Current);
        pins.map(|pin| pin.report(facts)).collect()
    }
}

/// Whether CloudFormation has refused a pin that looks sound.
fn cloudformation_objects(context: &Context, pin: &Checked) -> Answer<bool> {
    if context.has_just_been_updated()? {
        return Ok(false);
    }
    let change_sets = context.facts.change_sets()?;
    let name = &pin.reference.name;
    if pin.is_kept() && pin.named.is_some_and(|copy| change_sets.could_not_read(name, copy.pin)) {
        return Ok(true);
    }
    let Some(stamp) = pin.reference.pin() else {
        return Ok(false);
    };
    let key = (name.clone(), stamp);
    if context.occasion.mismatched.contains(&key) {
        return Ok(true);
    }
    // A failed change set stays listed, but a deploy since then has had the pin accepted.
    match change_sets.mismatched.get(&key) {
        Some(refused) => Ok(*refused >= context.facts.history()?.deployed_since()),
        None => Ok(false),
    }
}

fn course<'a>(
    facts: &'a Facts,
    pin: &Checked<'a>,
    reason: Option<ReasonToMove>,
    authored: bool,
) -> Answer<Course<'a>> {
    let to = if authored { pin.named } else { pin.latest };
    let (Some(reason), Some(to)) = (reason, to) else {
        return Ok(Course::Stays);
    };
    if authored && reason != ReasonToMove::Stale {
        return Ok(Course::Stays);
    }
    let memory = pin.memory(facts)?;
    let value = pin.compare(&memory, to);
    if value == ValueChange::Unchanged && reason.is_optional() {
        return Ok(Course::Stays);
    }
    let was_seen_healthy = !matches!(memory, Memory::Nothing);
    Ok(Course::Moves(Move { to, value, reason, was_seen_healthy }))
}
