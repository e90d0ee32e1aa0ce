//! Chooses among the ways of repairing a stack. The best repair changes nothing. So, in order:
//! re-pin an unchanged value; roll a changed one out where that is harmless; keep the deployed
//! value; hold.

use super::keep::{self, Keepable, Keeping};
use super::overwrites::ReasonToMove;
use super::pins::{Assessed, Move, Pins};
use super::proposal::Proposal;
use super::repair::Repair;
use super::{Answer, Context, Findings, Stop, command, lost, notes};
use crate::model::Code;
use crate::template;

pub(super) enum Choice {
    Repair(Box<Proposal>),
    /// The stack can be deployed as it is, and there turns out to be nothing to roll out.
    LeaveAlone,
}

pub(super) fn choose<'a>(
    context: &Context<'a>,
    mut pins: Pins<'a>,
    standing: &Findings,
) -> Answer<Choice> {
    let facts = context.facts;
    facts.require(Repair::NEEDS)?;
    lost::settle_question_marks(facts)?;
    pins.consult_live_resources(facts)?;
    let mut proposal = Proposal::new(context, &pins, standing)?;
    check_expectation(context, &proposal)?;

    if !pins.block_deploys() {
        // A kept value whose correction cannot go out either simply stays kept.
        let corrects_a_keep = |pin: &Assessed, movement: Move| {
            pin.is_kept() && movement.reason == ReasonToMove::Correction
        };
        if !proposal.needs_nobody() && pins.moves().any(|(pin, it)| corrects_a_keep(pin, it)) {
            pins = pins.without(corrects_a_keep);
            proposal = Proposal::new(context, &pins, standing)?;
        }
        let rolls_an_input_out = proposal.rolls_out && !proposal.findings.inputs.is_empty();
        if !pins.need_attention() && !rolls_an_input_out {
            return Ok(Choice::LeaveAlone);
        }
        return Ok(Choice::Repair(Box::new(proposal)));
    }

    // Unblocking the stack comes before the overwrites that could have gone out with it.
    if !proposal.needs_nobody() && pins.moves().any(|(_, m)| m.reason.is_optional()) {
        pins = pins.without(|_, movement| movement.reason.is_optional());
        proposal = Proposal::new(context, &pins, standing)?;
    }

    let is_held_by_values = proposal.holds.iter().any(|hold| hold.code.can_come_from_a_value());
    if is_held_by_values || context.policy.keeping == Keeping::Always {
        proposal = consider_keeping(context, &pins, standing, proposal)?;
    }
    Ok(Choice::Repair(Box::new(proposal)))
}

fn check_expectation(context: &Context, proposal: &Proposal) -> Answer<()> {
    match &context.policy.expected {
        Some(expected) if *expected != proposal.draft.targets => {
            let reason = "the parameters have changed since this command was printed, so its \
                          waivers may not fit. Run it without --expect and --allow to see the plan";
            Err(Stop::Refused(reason.into()))
        }
        _ => Ok(()),
    }
}

/// Returns the keep if this run is to make it, or else `rollout` with what there is to say of keeping.
fn consider_keeping<'a>(
    context: &Context<'a>,
    pins: &Pins<'a>,
    standing: &Findings,
    mut rollout: Proposal,
) -> Answer<Proposal> {
    let (facts, keeping) = (context.facts, context.policy.keeping);
    let (mut keep, unproven) = match propose_keeping(context, pins, standing)? {
        Keep::Possible { proposal, unproven } => (*proposal, unproven),
        Keep::Pointless => return Ok(rollout),
        Keep::Impossible { why } => {
            if keeping != Keeping::Never {
                rollout.findings.notes.push(notes::not_kept(&why));
            }
            return Ok(rollout);
        }
    };

    // A replacement or a deletion may be just what is wanted, which only a person can say.
    let is_for_a_person = rollout.destroys || rollout.is_held_for(Code::MissingParameter);
    let is_ours_to_make = keeping == Keeping::WhereHeld && unproven.is_empty() && !is_for_a_person;
    if keeping == Keeping::Always || (is_ours_to_make && keep.needs_nobody()) {
        keep.findings.notes.extend(notes::of_keep(facts, &rollout.effects, &unproven));
        if keeping == Keeping::WhereHeld {
            keep.command = command::keep(context);
        }
        return Ok(keep);
    }

    let holds_the_command =
        |code| !matches!(code, Code::Backlog | Code::Permissions | Code::Unproven);
    if keep.holds.iter().all(|hold| hold.awaits.is_some() || !holds_the_command(hold.code)) {
        rollout.keep_command = Some(command::keep(context));
    }
    if is_ours_to_make {
        rollout.holds.extend(keep.holds.into_iter().filter(|hold| hold.code == Code::Unproven));
    }
    Ok(rollout)
}

enum Keep {
    /// `unproven` names the parameters whose deployed value has no fingerprint to confirm it.
    Possible {
        proposal: Box<Proposal>,
        unproven: Vec<String>,
    },
    Pointless,
    Impossible {
        why: String,
    },
}

fn propose_keeping<'a>(
    context: &Context<'a>,
    pins: &Pins<'a>,
    standing: &Findings,
) -> Answer<Keep> {
    let (pins, unproven) = match keep::keepable(context, pins)? {
        Keepable::All { pins, unproven } => (pins, unproven),
        Keepable::NothingToKeep => return Ok(Keep::Pointless),
        Keepable::No { why } => return Ok(Keep::Impossible { why }),
    };
    match Proposal::new(context, &pins, standing) {
        Ok(proposal) if proposal.rolls_out => {
            let why = "the stack also reads a new value with no pin, and that cannot be kept";
            Ok(Keep::Impossible { why: why.into() })
        }
        Ok(proposal) => Ok(Keep::Possible { proposal: Box::new(proposal), unproven }),
        Err(Stop::Template(error @ template::Error::Uneditable(_))) => {
            Ok(Keep::Impossible { why: error.to_string() })
        }
        Err(stop) => Err(stop),
    }
}
