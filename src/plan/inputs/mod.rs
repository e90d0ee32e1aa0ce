//! Everything that an update will read, and which of it has moved since it was deployed.
//!
//! An update moves more than the pins: it fetches every `AWS::SSM::Parameter::Value<>` again, and
//! resolves every reference that has no pin.

mod stack_parameters;

use std::collections::{BTreeMap, BTreeSet};

use super::pins::Pins;
use super::{Answer, Context, Facts, Stop};
use crate::model::{Lookup, Name, Parameter, Pin, Reference, Selector, Takes, ValueChange};
use crate::template::{Deployment, Input};

/// A value that will not be what is deployed, or may not be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MovingValue {
    /// Such as `/app/key` or `the stack parameter Ami`.
    pub label: String,
    pub why: Why,
}

/// In order, from the most wanted to the least. Of several reasons, the least wanted counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Why {
    /// It comes from a parameter whose changes the owner wants to reach the stack.
    Followed,
    /// It comes from a parameter that is being re-pinned.
    Repinned,
    /// It is an attribute of a resource that changes.
    KnockOn,
    /// It has nothing to do with the pins, and would go out only because the stack is updated.
    Unrelated,
}

impl MovingValue {
    pub fn knock_on(label: String) -> Self {
        Self { label, why: Why::KnockOn }
    }

    fn unrelated(label: &str) -> Self {
        Self { label: label.to_owned(), why: Why::Unrelated }
    }
}

#[derive(Default)]
pub(super) struct Inputs {
    /// The references that move.
    pub references: BTreeMap<Reference, MovingValue>,
    /// The resources that follow one of them, though elsewhere its version is the author's choice.
    followers: BTreeMap<Reference, BTreeSet<String>>,
    /// The `AWS::SSM::Parameter::Value<>` parameters that move, by key.
    pub stack_parameters: BTreeMap<String, MovingValue>,
    /// What is deployed before and after the update, if either is not simply the stack's deployment.
    pub reevaluated: Option<(Deployment, Deployment)>,
    pub missing: BTreeSet<Lookup>,
    /// Parameters of a type that their reader cannot take.
    pub mistyped: BTreeSet<(Name, Takes)>,
    /// The versions that the plan relies on, and that no pin has CloudFormation check.
    pub unpinned: BTreeMap<Lookup, Pin>,
    /// Those of them that may not be what is deployed.
    pub unpinned_versions_that_move: BTreeSet<Pin>,
    /// Those of them that call for a repair by themselves, being followed or asked for.
    pub overwritten: BTreeMap<Name, Pin>,
}

impl Inputs {
    pub fn gather(context: &Context, pins: &Pins) -> Answer<Self> {
        let facts = context.facts;
        facts.parameters.require(facts.unpinned_lookups())?;
        let mut inputs = Self::default();
        inputs.add_pins(context, pins);
        inputs.add_stack_parameters(context, pins)?;
        inputs.drop_uncreated_resources(facts)?;
        inputs.check_built_pins(facts, pins)?;
        // Last, because a stack parameter's new value can change which names are built.
        inputs.add_unpinned_references(context, pins)?;
        Ok(inputs)
    }

    /// The parameters read with no pin whose overwrites are to be rolled out. Most stacks have none
    /// that could be, and are spared the calls.
    pub fn overwritten(context: &Context, pins: &Pins) -> Answer<Vec<Name>> {
        let facts = context.facts;
        let keys: BTreeSet<_> =
            facts.deployment.units().flat_map(|(_, unit)| &unit.reads).collect();
        let typed = keys.into_iter().filter_map(|key| facts.bindings.ssm.get(key)?.lookup.clone());
        let built = facts.deployment.references().filter(|r| r.version.is_none());
        for lookup in typed.chain(built.map(Reference::lookup)) {
            if context.rules().follows(&lookup.name)
                && let Some(found) = facts.parameters.get(&lookup)?
                && context.rules().reason_to_take(&lookup.name, found.pin.time).is_some()
            {
                return Ok(Self::gather(context, pins)?.overwritten.into_keys().collect());
            }
        }
        Ok(Vec::new())
    }

    fn add_pins(&mut self, context: &Context, pins: &Pins) {
        for pin in pins.iter() {
            let takes = Takes::of(pin.reference);
            if pin.target().is_some_and(|target| !takes.admits(target.kind)) {
                self.mistyped.insert((pin.name.clone(), takes));
            }
            if pin.movement().is_some_and(|movement| movement.value != ValueChange::Unchanged) {
                let label = context.facts.label(&pin.name);
                // A version that the author chose follows nothing.
                let why = if pin.authored { Why::Repinned } else { why(context, pins, &pin.name) };
                self.references.insert(pin.reference.clone(), MovingValue { label, why });
                if pin.authored && context.rules().follows(&pin.name) {
                    self.followers.insert(pin.reference.clone(), pin.plain_holders.clone());
                }
            }
        }
    }

    /// A pin stays in the text when a stack parameter's new value builds another name in front of it.
    fn check_built_pins(&self, facts: &Facts, pins: &Pins) -> Answer<()> {
        let mut rebuilt = Vec::from_iter(self.after(facts).references());
        rebuilt.retain(|reference| reference.time.is_some() && pins.get(reference).is_none());
        facts.parameters.require(rebuilt.iter().map(|reference| reference.lookup()))?;
        for reference in rebuilt {
            if facts.parameters.get(&reference.lookup())?.map(|it| it.pin) != reference.pin() {
                return Err(Stop::Refused(
                    "a stack parameter has a new value, and the name that the template builds with \
                     it has a pin that does not fit. Update the stack directly, from its own source"
                        .into(),
                ));
            }
        }
        Ok(())
    }

    fn add_unpinned_references(&mut self, context: &Context, pins: &Pins) -> Answer<()> {
        let facts = context.facts;
        let references = self.after(facts).references().filter(|r| r.time.is_none());
        // A kept copy has no time either, but where it has to move, the pins see to it.
        let is_seen_to =
            |r: &Reference| pins.get(r).is_some_and(|pin| pin.is_kept() && pin.needs_attention());
        let references: BTreeSet<_> = references.filter(|r| !is_seen_to(r)).cloned().collect();
        facts.parameters.require(references.iter().map(Reference::lookup))?;
        for reference in references {
            let found = self.look_up(facts, reference.lookup(), Takes::of(&reference))?;
            if let Some(found) = found
                && !is_the_kept_value(facts, pins, &reference, found)?
                && self.may_differ_from_deployed(facts, &reference, found)?
            {
                let why = self.note_moving(context, pins, &reference.lookup(), found);
                let label = facts.label(&reference.name);
                self.references.insert(reference, MovingValue { label, why });
            }
        }
        Ok(())
    }

    /// Nothing records what a reference with no pin resolved to. But if the parameter's history
    /// reaches back to the last deploy with no other value in it, then it resolved to this one.
    fn may_differ_from_deployed(
        &mut self,
        facts: &Facts,
        reference: &Reference,
        new: &Parameter,
    ) -> Answer<bool> {
        const VERSIONS_READ: usize = 10;
        let deployed_since = facts.history()?.deployed_since();
        if new.pin.time < deployed_since {
            return Ok(false);
        }
        if reference.version.is_some() || new.is_secure() {
            return Ok(true);
        }
        let earlier = (1..new.pin.version).rev().take(VERSIONS_READ);
        let earlier: Vec<_> =
            earlier.map(|version| Lookup::version(&reference.name, version)).collect();
        facts.parameters.require(earlier.iter().cloned())?;
        for lookup in earlier {
            let Some(old) = facts.parameters.get(&lookup)?.filter(|old| old.value == new.value)
            else {
                break;
            };
            if old.pin.time < deployed_since {
                // A read that lags may have shown this version of a parameter that has since been
                // deleted. So it is read again before the update, together with the latest.
                self.unpinned.insert(lookup, old.pin);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Notes a version that goes out with no pin, and returns why it does.
    fn note_moving(
        &mut self,
        context: &Context,
        pins: &Pins,
        lookup: &Lookup,
        new: &Parameter,
    ) -> Why {
        self.unpinned_versions_that_move.insert(new.pin);
        // A version or a label that the author chose follows nothing.
        if lookup.selector != Selector::Latest {
            return why_unless_followed(pins, &lookup.name);
        }
        if context.rules().reason_to_take(&lookup.name, new.pin.time).is_some() {
            self.overwritten.insert(lookup.name.clone(), new.pin);
        }
        why(context, pins, &lookup.name)
    }

    /// A condition on a masked value cannot be evaluated, but the stack shows how it came out.
    fn drop_uncreated_resources(&mut self, facts: &Facts) -> Answer<()> {
        let mut uncreated = Vec::new();
        for (id, unit) in &facts.deployment.resources {
            let is_undecided = unit.body.get("Condition").is_some();
            let may_flip = unit.reads.iter().any(|key| self.stack_parameters.contains_key(key))
                || unit.inputs.iter().any(|(path, _)| path.is_under(&["Condition"]));
            if is_undecided && !may_flip && !facts.physical_ids()?.contains_key(id) {
                uncreated.push(id);
            }
        }
        for id in uncreated {
            let unchanged = || (facts.deployment.clone(), facts.deployment.clone());
            let (before, after) = self.reevaluated.get_or_insert_with(unchanged);
            before.resources.remove(id);
            after.resources.remove(id);
        }
        Ok(())
    }

    /// Makes a lookup that the update will make, and notes if it would fail.
    fn look_up<'a>(
        &mut self,
        facts: &'a Facts,
        lookup: Lookup,
        takes: Takes,
    ) -> Answer<Option<&'a Parameter>> {
        let Some(found) = facts.parameters.get(&lookup)? else {
            self.missing.insert(lookup);
            return Ok(None);
        };
        if !takes.admits(found.kind) {
            self.mistyped.insert((lookup.name.clone(), takes));
        }
        self.unpinned.insert(lookup, found.pin);
        Ok(Some(found))
    }

    pub fn before<'a>(&'a self, facts: &'a Facts) -> &'a Deployment {
        match &self.reevaluated {
            Some((before, _)) => before,
            None => &facts.deployment,
        }
    }

    pub fn after<'a>(&'a self, facts: &'a Facts) -> &'a Deployment {
        match &self.reevaluated {
            Some((_, after)) => after,
            None => &facts.deployment,
        }
    }

    /// `None` if this input of `id` stays. Attributes are the business of [`super::impact`].
    pub fn movement_of(&self, id: &str, input: &Input) -> Option<MovingValue> {
        match input {
            Input::Reference(reference) => {
                let mut value = self.references.get(reference)?.clone();
                if self.followers.get(reference).is_some_and(|ids| ids.contains(id)) {
                    value.why = Why::Followed;
                }
                Some(value)
            }
            // What cannot be looked up is taken to have moved.
            Input::Unnamed => {
                Some(MovingValue::unrelated("a parameter whose name cannot be evaluated"))
            }
            Input::StackOutput => Some(MovingValue::unrelated("another stack's Output")),
            _ => None,
        }
    }
}

/// A deleted copy may have been made again for another stack. Its original's fingerprint proves it.
fn is_the_kept_value(
    facts: &Facts,
    pins: &Pins,
    reference: &Reference,
    copy: &Parameter,
) -> Answer<bool> {
    match pins.get(reference) {
        Some(pin) if pin.is_kept() => Ok(pin.recognises(&pin.memory(facts)?, copy.value.expose())),
        _ => Ok(false),
    }
}

fn why(context: &Context, pins: &Pins, name: &Name) -> Why {
    if context.rules().follows(name) { Why::Followed } else { why_unless_followed(pins, name) }
}

fn why_unless_followed(pins: &Pins, name: &Name) -> Why {
    if pins.iter().any(|pin| pin.needs_attention() && pin.name == *name) {
        Why::Repinned
    } else {
        Why::Unrelated
    }
}
