//! A repair, worked out in full: where the pins go, what else moves, what that changes, and the
//! update that does it.

use super::impact::Impact;
use super::inputs::Inputs;
use super::pins::Pins;
use super::update::Draft;
use super::{Answer, Context, Facts, Need};
use crate::model::{Parameter, Reference};

pub(super) struct Repair<'a> {
    pub pins: &'a Pins<'a>,
    pub inputs: &'a Inputs,
    pub impact: Impact<'a>,
    pub draft: Draft,
}

impl<'a> Repair<'a> {
    /// What every repair needs, asked for together.
    pub const NEEDS: [Need; 3] = [Need::History, Need::StackPolicy, Need::ChangeSets];

    pub fn work_out(context: &'a Context, pins: &'a Pins<'a>, inputs: &'a Inputs) -> Answer<Self> {
        let impact = Impact::trace(context.facts, inputs)?;
        let draft = Draft::new(context, pins, inputs, &impact)?;
        Ok(Self { pins, inputs, impact, draft })
    }

    /// What a reference resolves to once the update has been made.
    pub fn version_after<'f>(
        &self,
        facts: &'f Facts,
        reference: &Reference,
    ) -> Answer<Option<&'f Parameter>>
    where
        'a: 'f,
    {
        match self.pins.get(reference) {
            Some(pin) => Ok(pin.target()),
            None => facts.parameters.get(&reference.lookup()),
        }
    }
}
