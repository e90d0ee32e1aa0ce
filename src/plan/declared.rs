//! What a stack says about its own repair, in its `Custom::SsmPin` resources. It is read from the
//! stored template, so only someone who can deploy the stack can set it.

use super::Mode;
use crate::model::{Hold, NameGlob, Waiver};
use crate::template::{Deployment, Value};

pub(super) struct Declared {
    pub mode: Option<Mode>,
    pub follow: Vec<NameGlob>,
    /// One list for each resource that has an `Allow`.
    allow: Vec<Vec<Waiver>>,
}

impl Declared {
    /// What cannot be evaluated, or may be switched off, permits nothing.
    pub fn read(deployment: &Deployment) -> Self {
        let (mut modes, mut allow, mut follow) = (Vec::new(), Vec::new(), Vec::new());
        for (_, unit) in deployment.of_type("Custom::SsmPin") {
            let may_be_off = unit.body.get("Condition").is_some();
            if let Some(mode) = unit.property("Mode") {
                modes.push(match mode.as_text().map(Mode::of_stack) {
                    Some(Ok(Mode::Repair)) if may_be_off => Mode::Report,
                    Some(Ok(mode)) => mode,
                    _ => Mode::Report,
                });
            }
            if let Some(Value::List(items)) = unit.property("Follow")
                && !may_be_off
            {
                follow.extend(items.iter().filter_map(Value::as_literal).flat_map(str::parse));
            }
            match unit.property("Allow") {
                Some(Value::List(items)) if !may_be_off => {
                    let texts = items.iter().filter_map(Value::as_text);
                    allow.push(texts.flat_map(Waiver::unattended).collect());
                }
                Some(_) => allow.push(Vec::new()),
                None => {}
            }
        }
        Self { mode: modes.into_iter().min(), follow, allow }
    }

    /// The strictest of several lists wins.
    pub fn waives(&self, hold: &Hold) -> bool {
        let covers = |list: &Vec<Waiver>| list.iter().any(|waiver| waiver.covers(hold));
        !self.allow.is_empty() && self.allow.iter().all(covers)
    }
}
