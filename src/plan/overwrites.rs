//! Which pins may move though they are not stale.
//!
//! An overwrite leaves a pin `behind` and its stack deployable, so moving it takes a reason. The
//! planner and the catalog's health check both find that reason here.

use super::{Answer, Facts, Parameters};
use crate::model::{DAY, Lookup, Millis, Name, Pin};

/// The overwrites that a run has been asked to roll out.
#[derive(Clone, Default)]
pub enum Overwrites {
    #[default]
    None,
    /// `--latest`.
    All,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReasonToMove {
    Asked,
    /// Parameters are often recreated with a wrong value and corrected soon after. So a changed
    /// value that ssm-pin rolled out follows overwrites for a day after the recreate.
    Correction,
}

impl Overwrites {
    /// As far as Parameter Store alone can tell. [`Self::reason_to_move`] has the last word.
    pub(super) fn possible_reason(
        &self,
        parameters: &Parameters,
        name: &Name,
        pin: Pin,
        now: Millis,
    ) -> Answer<Option<ReasonToMove>> {
        if matches!(self, Self::All) {
            return Ok(Some(ReasonToMove::Asked));
        }
        let is_recent = |pin: Pin| now - pin.time < DAY;
        if is_recent(pin)
            && let Some(first) = parameters.get(&Lookup::version(name, 1))?
            && is_recent(first.pin)
        {
            return Ok(Some(ReasonToMove::Correction));
        }
        Ok(None)
    }

    pub(super) fn reason_to_move(
        &self,
        facts: &Facts,
        name: &Name,
        pin: Pin,
    ) -> Answer<Option<ReasonToMove>> {
        match self.possible_reason(&facts.parameters, name, pin, facts.now)? {
            Some(ReasonToMove::Correction) if !we_rolled_out(facts, name, pin)? => Ok(None),
            reason => Ok(reason),
        }
    }
}

fn we_rolled_out(facts: &Facts, name: &Name, pin: Pin) -> Answer<bool> {
    Ok(facts.history()?.our_deploys().any(|(token, _)| token.lists(name, pin)))
}
