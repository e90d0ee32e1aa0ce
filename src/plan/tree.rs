//! Nested stacks. Updating a parent deploys every descendant again from its `TemplateURL`, so it is
//! harmless only if that would change nothing in any of them.

use std::collections::BTreeMap;

use super::impact::Impact;
use super::inputs::Inputs;
use super::pins::Pins;
use super::resource_types::NESTED_STACK;
use super::{Answer, Context, Facts, Occasion, Policy};
use crate::model::{Lookup, Phase, Pin, PinState, StackId};
use crate::template::{self, Deployment, Value};

/// What an update of an ancestor would meet in one nested stack.
pub struct Descendant {
    pub id: StackId,
    pub obstacle: Option<Obstacle>,
    /// The versions that it would read, which must not change before the update.
    pub versions: BTreeMap<Lookup, Pin>,
}

pub enum Obstacle {
    /// It has a pin to repair first, or an operation to finish.
    NotReady,
    /// What is wrong, as the rest of a sentence about the stack.
    Other(String),
}

impl Descendant {
    pub fn unreadable(id: StackId, problem: &str) -> Self {
        let obstacle = Obstacle::Other(format!("cannot be checked: {problem}"));
        Self { id, obstacle: Some(obstacle), versions: BTreeMap::new() }
    }
}

/// The nested stacks that a stack has created.
pub fn children(facts: &Facts) -> Answer<Vec<StackId>> {
    let mut children = Vec::new();
    for (id, _) in facts.deployment.of_type(NESTED_STACK) {
        children.extend(facts.physical_ids()?.get(id).and_then(|arn| StackId::parse(arn)));
    }
    Ok(children)
}

pub fn as_descendant(facts: &Facts) -> Answer<Descendant> {
    let mut versions = BTreeMap::new();
    let obstacle = obstacle(facts, &mut versions)?;
    Ok(Descendant { id: facts.stack.id.clone(), obstacle, versions })
}

fn obstacle(facts: &Facts, versions: &mut BTreeMap<Lookup, Pin>) -> Answer<Option<Obstacle>> {
    let other = |problem: String| Ok(Some(Obstacle::Other(problem)));
    match facts.stack.phase() {
        Phase::Stable => {}
        Phase::Busy => return Ok(Some(Obstacle::NotReady)),
        Phase::Broken | Phase::Absent => {
            return other(format!("is {}", facts.stack.revision.status));
        }
    }
    let (policy, occasion) = (Policy::operator(), Occasion::default());
    let context = Context::new(facts, &policy, &occasion);
    let pins = Pins::assess(&context)?;
    if pins.block_deploys() {
        return Ok(Some(Obstacle::NotReady));
    }

    let history = facts.history()?;
    if history.our_deploys().any(|(token, _)| token.changed_nested_outputs()) {
        return other(
            "has an Output that a repair changed, and its readers would take that".into(),
        );
    }
    let sender = history.sender_of_template();
    for pin in pins.iter() {
        // A repair may have written a bare version that the child's own template does not have.
        let may_be_unversioned = pin.reference.time.is_some() || sender.is_some();
        let is_latest = pin.named.zip(pin.latest).is_some_and(|(a, b)| a.pin == b.pin);
        if pin.state == PinState::Behind || (may_be_unversioned && !is_latest) {
            return other(format!("would take a newer value of {}", facts.label(&pin.name)));
        }
        versions.extend(pin.latest.map(|latest| (Lookup::latest(&pin.name), latest.pin)));
    }

    let inputs = Inputs::gather(&context, &pins)?;
    if !inputs.missing.is_empty() || !inputs.mistyped.is_empty() {
        return Ok(Some(Obstacle::NotReady));
    }
    if let Some(touch) = Impact::trace(facts, &inputs)?.touches().next() {
        return other(format!("would take {}, which may have changed", touch.value.label));
    }
    versions.extend(inputs.unpinned);

    if has_transform(facts)? {
        return other("has a transform, which would run again and may give another result".into());
    }
    if let Some(id) = unhashed_children(&facts.deployment).first() {
        return other(format!("has a child, {id}, whose TemplateURL may hold anything by now"));
    }
    Ok(None)
}

/// Whether the owner's template has one. A repair's template, which replaces it, never does.
pub(super) fn has_transform(facts: &Facts) -> Answer<bool> {
    Ok(match facts.history()?.sender_of_template() {
        Some(token) => !token.replaced_untransformed_template(),
        None => template::has_transform(facts.original()?),
    })
}

/// SAM and the CDK name a child's template after a hash of it, so it cannot have changed.
pub(super) fn unhashed_children(deployment: &Deployment) -> Vec<&str> {
    const SHORTEST_HASH: usize = 32;
    let mut unhashed = Vec::new();
    for (id, unit) in deployment.of_type(NESTED_STACK) {
        let ending = match unit.property("TemplateURL") {
            Some(Value::Concat(parts)) => parts.last().and_then(Value::as_literal),
            url => url.and_then(Value::as_literal),
        };
        let file = ending.unwrap_or_default().rsplit('/').next().unwrap_or_default();
        if !file.split(|c: char| !c.is_ascii_hexdigit()).any(|run| run.len() >= SHORTEST_HASH) {
            unhashed.push(id.as_str());
        }
    }
    unhashed
}
