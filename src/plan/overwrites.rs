//! Which overwrites are rolled out.
//!
//! An overwrite leaves a stack deployable, so taking the new value needs a reason. The planner and
//! the catalog's health check both find that reason here.

use std::collections::BTreeSet;

use super::pins::Checked;
use super::{Answer, Context, Parameters};
use crate::model::{DAY, Lookup, Millis, Name, NameGlob, PinState};

/// The overwrites that a run is to roll out.
#[derive(Clone, Default)]
pub enum Overwrites {
    /// The command's default.
    #[default]
    None,
    /// `--latest`: of these parameters, or with none named of all.
    Latest(BTreeSet<Name>),
    /// The function's: of the parameters that the installation or the stack follows.
    Followed {
        /// The installation's, each with the time since when it has been followed.
        globs: Vec<(NameGlob, Millis)>,
        /// The parameters that the trigger is about, whose overwrites are news whatever the time.
        announced: BTreeSet<Name>,
    },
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

/// A run's [`Overwrites`] as they apply to one stack.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub overwrites: &'a Overwrites,
    /// The stack's own `Follow`. The deploy that set it took every value, so it has no start.
    pub declared: &'a [NameGlob],
}

impl Rules<'_> {
    /// Whether the owner has said that this parameter's changes are to reach the stack.
    pub fn follows(self, name: &Name) -> bool {
        self.reason_to_take(name, Millis::MAX).is_some()
            || self.declared.iter().any(|glob| glob.matches(name))
    }

    pub fn follows_any(self) -> bool {
        match self.overwrites {
            Overwrites::None => false,
            Overwrites::Latest(_) => true,
            Overwrites::Followed { globs, .. } => !globs.is_empty() || !self.declared.is_empty(),
        }
    }

    /// Why a version that was `written` at that time is to be rolled out, if it is.
    pub fn reason_to_take(self, name: &Name, written: Millis) -> Option<ReasonToMove> {
        // A copy is not the owner's parameter, whatever glob its name fits.
        if name.copied_from().is_some() {
            return None;
        }
        match self.overwrites {
            Overwrites::Latest(names) if names.is_empty() || names.contains(name) => {
                Some(ReasonToMove::Asked)
            }
            Overwrites::None | Overwrites::Latest(_) => None,
            Overwrites::Followed { globs, announced } => {
                // Switching it on deploys nothing.
                let is_news = |since: Millis| written >= since || announced.contains(name);
                let is_followed =
                    globs.iter().any(|(glob, since)| glob.matches(name) && is_news(*since))
                        || self.declared.iter().any(|glob| glob.matches(name));
                if is_followed { Some(ReasonToMove::Followed) } else { None }
            }
        }
    }

    /// As far as Parameter Store alone can tell. [`reason_to_move`] has the last word.
    pub fn possible_reason(
        self,
        parameters: &Parameters,
        pin: &Checked,
        now: Millis,
    ) -> Answer<Option<ReasonToMove>> {
        let latest = match (pin.state, pin.latest) {
            (PinState::Stale, _) => return Ok(Some(ReasonToMove::Stale)),
            (PinState::Behind, Some(latest)) => latest,
            _ => return Ok(None),
        };
        if let Some(reason) = self.reason_to_take(&pin.name, latest.pin.time) {
            return Ok(Some(reason));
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
}

pub(super) fn reason_to_move(context: &Context, pin: &Checked) -> Answer<Option<ReasonToMove>> {
    let facts = context.facts;
    let reason = context.rules().possible_reason(&facts.parameters, pin, facts.now)?;
    let (Some(reason), Some(from), Some(latest)) = (reason, pin.from, pin.latest) else {
        return Ok(reason);
    };
    if !reason.is_optional() || (reason == ReasonToMove::Followed && !pin.is_kept()) {
        return Ok(Some(reason));
    }

    let history = facts.history()?;
    let ours = history.our_deploys().find(|(token, _)| token.lists(&pin.name, from));
    let rolled_out_or_kept = ours.and_then(|(_, operation)| operation.began);
    // A keep has already judged the version that was there at the time.
    let stands = match (reason, rolled_out_or_kept) {
        (ReasonToMove::Correction, Some(kept)) if pin.is_kept() => {
            latest.pin.time >= kept && facts.now - kept < DAY
        }
        (ReasonToMove::Correction, rolled_out) => rolled_out.is_some(),
        (_, kept) => latest.pin.time >= kept.unwrap_or(history.deployed_since()),
    };
    Ok(if stands { Some(reason) } else { None })
}
