//! Which pins may move though they are not stale.
//!
//! An overwrite leaves a pin `behind` and its stack deployable, so moving it takes a reason. The
//! planner and the catalog's health check both find that reason here.

use super::pins::Checked;
use super::{Answer, Context, Parameters};
use crate::model::{DAY, Lookup, Millis, PinState};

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
    Stale,
    Asked,
    Followed,
    /// Parameters are often recreated with a wrong value and corrected soon after. So a changed
    /// value that ssm-pin rolled out or kept out follows overwrites for a day after the recreate.
    Correction,
}

impl ReasonToMove {
    /// Whether nobody asked for this move, and the stack can be deployed without it.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::Followed | Self::Correction)
    }
}

/// As far as Parameter Store alone can tell. [`reason_to_move`] has the last word.
pub(super) fn possible_reason(
    overwrites: &Overwrites,
    parameters: &Parameters,
    pin: &Checked,
    now: Millis,
) -> Answer<Option<ReasonToMove>> {
    match pin.state {
        PinState::Current | PinState::Missing => return Ok(None),
        PinState::Stale => return Ok(Some(ReasonToMove::Stale)),
        PinState::Behind if pin.latest.is_none() => return Ok(None),
        PinState::Behind => {}
    }
    if matches!(overwrites, Overwrites::All) {
        return Ok(Some(ReasonToMove::Asked));
    }
    let is_recent = |time: Millis| now - time < DAY;
    if (pin.is_kept() || pin.from.is_some_and(|from| is_recent(from.time)))
        && let Some(first) = parameters.get(&Lookup::version(&pin.name, 1))?
        && is_recent(first.pin.time)
    {
        return Ok(Some(ReasonToMove::Correction));
    }
    Ok(None)
}

pub(super) fn reason_to_move(context: &Context, pin: &Checked) -> Answer<Option<ReasonToMove>> {
    let facts = context.facts;
    let reason = possible_reason(&context.policy.overwrites, &facts.parameters, pin, facts.now)?;
    let (Some(reason), Some(from), Some(latest)) = (reason, pin.from, pin.latest) else {
        return Ok(reason);
    };
    if !reason.is_optional() || (reason == ReasonToMove::Followed && !pin.is_kept()) {
        return Ok(Some(reason));
    }

    let history = facts.history()?;
    let mut ours = history.our_deploys();
    let began = ours.find(|(token, _)| token.lists(&pin.name, from)).and_then(|(_, op)| op.began);
    let holds = match (reason, began) {
        // What was there at the keep has been judged already.
        (ReasonToMove::Correction, Some(began)) if pin.is_kept() => {
            latest.pin.time >= began && facts.now - began < DAY
        }
        (ReasonToMove::Correction, began) => began.is_some(),
        (_, began) => latest.pin.time >= began.unwrap_or(history.deployed_since()),
    };
    Ok(if holds { Some(reason) } else { None })
}
