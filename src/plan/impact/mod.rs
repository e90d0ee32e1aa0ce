//! What an update will change. CloudFormation cannot preview it, so this is the only preview there
//! is.
//!
//! Each moving input is followed to the places that read it. A resource that changes may move its
//! attributes, which are followed in turn, until the Outputs are reached.

mod affected;
mod order;

use std::collections::{BTreeMap, BTreeSet};

use super::inputs::{Inputs, MovingValue, Why};
use super::need::together;
use super::resource_types::{
    TASK_DEFINITION, is_container_environment, is_plain_configuration, takes_task_definition,
};
use super::{Answer, Facts};
use crate::model::{Change, Effects};
use crate::template::{Input, Path, Unit};

pub(super) use affected::Affected;

/// One moving value arriving at one place.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Touch {
    pub path: Path,
    pub value: MovingValue,
    /// The place is plain configuration.
    pub plain: bool,
}

impl Touch {
    fn new(unit: &Unit, path: &Path, value: MovingValue) -> Self {
        let plain = is_plain_configuration(unit, path)
            || (value.why == Why::Followed && is_container_environment(unit, path));
        Self { plain, path: path.clone(), value }
    }
}

#[derive(Default)]
pub(super) struct Impact<'a> {
    pub resources: BTreeMap<&'a str, Affected<'a>>,
    pub outputs: BTreeMap<&'a str, Vec<Touch>>,
}

/// A resource or Output on either side of the update. A condition can switch it on or off.
#[derive(Clone, Copy)]
enum Sides<'a> {
    Both { before: &'a Unit, after: &'a Unit },
    OnlyBefore(&'a Unit),
    OnlyAfter(&'a Unit),
}

impl<'a> Sides<'a> {
    fn pair(
        before: &'a BTreeMap<String, Unit>,
        after: &'a BTreeMap<String, Unit>,
    ) -> BTreeMap<&'a str, Self> {
        let mut pairs = BTreeMap::new();
        for (id, unit) in before {
            pairs.insert(id.as_str(), Self::OnlyBefore(unit));
        }
        for (id, after) in after {
            let sides = match before.get(id) {
                Some(before) => Self::Both { before, after },
                None => Self::OnlyAfter(after),
            };
            pairs.insert(id.as_str(), sides);
        }
        pairs
    }

    /// As it is last seen.
    fn unit(self) -> &'a Unit {
        match self {
            Self::Both { after: unit, .. } | Self::OnlyBefore(unit) | Self::OnlyAfter(unit) => unit,
        }
    }
}

impl<'a> Impact<'a> {
    pub fn trace(facts: &'a Facts, inputs: &'a Inputs) -> Answer<Self> {
        let (before, after) = (inputs.before(facts), inputs.after(facts));
        let resources = Sides::pair(&before.resources, &after.resources);
        let mut touched_by_inputs = BTreeMap::new();
        for (id, sides) in &resources {
            let touches = touches_by_inputs(id, *sides, inputs);
            if !touches.is_empty() {
                touched_by_inputs.insert(*id, touches);
            }
        }

        let mut impact = Self::default();
        for wave in order::waves(&resources, touched_by_inputs.keys().copied())? {
            let mut judgements = Vec::new();
            for id in wave {
                let mut touches = touched_by_inputs.remove(id).unwrap_or_default();
                touches.extend(impact.touches_by_attributes(resources[id].unit()));
                if !touches.is_empty() {
                    let affected = Affected::judge(facts, resources[id], touches);
                    judgements.push(affected.map(|affected| (id, affected)));
                }
            }
            impact.resources.extend(together(judgements)?);
        }

        for (id, sides) in Sides::pair(&before.outputs, &after.outputs) {
            let mut touches = touches_by_inputs(id, sides, inputs);
            touches.extend(impact.touches_by_attributes(sides.unit()));
            if !touches.is_empty() {
                impact.outputs.insert(id, touches);
            }
        }
        Ok(impact)
    }

    /// Where `unit` reads something that moves from a resource already found to change.
    fn touches_by_attributes(&self, unit: &Unit) -> Vec<Touch> {
        let mut touches = Vec::new();
        for (path, input) in &unit.inputs {
            if let Input::Attribute { resource, name } = input
                && let Some(source) = self.resources.get(resource.as_str())
                && source.moves(name.as_deref())
            {
                let label = match name {
                    Some(name) => format!("{resource}.{name}"),
                    None => resource.clone(),
                };
                let mut touch = Touch::new(unit, path, MovingValue::knock_on(label));
                let is_plain_revision = source.unit.kind == TASK_DEFINITION && source.is_plain();
                touch.plain |= is_plain_revision && takes_task_definition(unit, path);
                touches.push(touch);
            }
        }
        touches
    }

    pub fn touches(&self) -> impl Iterator<Item = &Touch> {
        let resources = self.resources.values().map(|affected| &affected.touches);
        resources.chain(self.outputs.values()).flatten()
    }

    /// Whether a value that the repair is about reaches anything.
    pub fn has_wanted_changes(&self) -> bool {
        self.touches().any(|touch| touch.value.why < Why::KnockOn)
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }

    pub fn effects(&self) -> Effects {
        let mut changes = Vec::new();
        for (id, affected) in &self.resources {
            let (mut properties, mut listed) = (Vec::new(), BTreeSet::new());
            for Touch { path, .. } in &affected.touches {
                if listed.insert(path) {
                    properties.push(path.to_string());
                }
            }
            let (resource, kind) = (id.to_string(), affected.unit.kind.clone());
            changes.push(Change { resource, kind, action: affected.action, properties });
        }
        Effects { changes, outputs: self.outputs.keys().map(ToString::to_string).collect() }
    }
}

/// Where a moving reference or stack parameter arrives in one resource or Output.
fn touches_by_inputs(id: &str, sides: Sides, inputs: &Inputs) -> Vec<Touch> {
    let unit = sides.unit();
    let mut touches = Vec::new();
    for (path, input) in &unit.inputs {
        if let Some(value) = inputs.movement_of(id, input) {
            touches.push(Touch::new(unit, path, value));
        }
    }
    if inputs.reevaluated.is_none() {
        return touches;
    }

    // A stack parameter's value is evaluated away, and shows only as a difference between the sides.
    let (differences, keys): (_, BTreeSet<_>) = match sides {
        Sides::Both { before, after } => {
            (before.differences(after), before.reads.union(&after.reads).collect())
        }
        _ => (vec![Path(vec!["Condition".into()])], unit.reads.iter().collect()),
    };
    let value = one_of(keys.into_iter().filter_map(|key| inputs.stack_parameters.get(key)));
    for path in &differences {
        touches.push(Touch::new(unit, path, value.clone()));
    }
    touches
}

/// Which of several moving stack parameters made which difference is not tracked.
fn one_of<'a>(values: impl Iterator<Item = &'a MovingValue>) -> MovingValue {
    const NAMED: usize = 3;
    let values: Vec<_> = values.collect();
    let labels: Vec<_> = values.iter().take(NAMED).map(|value| value.label.as_str()).collect();
    let least_wanted = values.iter().map(|value| value.why).max();
    MovingValue { label: labels.join(" or "), why: least_wanted.unwrap_or(Why::Unrelated) }
}
