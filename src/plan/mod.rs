//! Facts in, verdict out. No I/O: a step that lacks a fact stops and says which it needs.

mod command;
mod declared;
mod facts;
mod holds;
mod impact;
mod inputs;
mod label;
mod need;
mod notes;
mod overwrites;
mod owned;
mod pins;
mod policy;
mod repair;
mod resource_types;
mod running;
mod stack_policy;
mod survey;
mod update;
mod usage;
mod verdict;

use crate::model::{Hold, Operation, OperationState, Phase, Token};
use declared::Declared;
use inputs::Inputs;
use pins::Pins;
use repair::Repair;

pub use facts::Facts;
pub use need::{Answer, Fact, Need, Parameters, Stop};
pub use overwrites::Overwrites;
pub use owned::restoration;
pub use policy::{Actor, Form, Mode, Occasion, Policy};
pub use survey::{Health, Survey, Thoroughness, health, survey};
pub use usage::usage;
pub use verdict::{Findings, Held, OurOperation, Ready, Verdict, Waiting};

/// What every step of one plan goes by.
struct Context<'a> {
    facts: &'a Facts,
    policy: &'a Policy,
    occasion: &'a Occasion,
    declared: Declared,
}

impl Context<'_> {
    fn mode(&self) -> Mode {
        self.policy.mode_for(self.declared.mode)
    }

    fn is_waived(&self, hold: &Hold) -> bool {
        self.declared.waives(hold) || self.policy.allow.iter().any(|waiver| waiver.covers(hold))
    }
}

/// Decides what to do about one stack.
pub fn plan(facts: &Facts, policy: &Policy, occasion: &Occasion) -> Answer<Verdict> {
    let context = &Context { facts, policy, occasion, declared: Declared::read(&facts.deployment) };
    if context.mode() == Mode::Off {
        return Ok(Verdict::Off);
    }

    let ours = our_operation(context)?;
    match ours {
        Some((token, operation)) if operation.state == OperationState::Running => {
            return Ok(Verdict::OurOperation(OurOperation::Running(token.clone())));
        }
        Some((token, operation)) if operation.state == OperationState::Failed => {
            let (token, command) = (token.clone(), command::explain(context));
            return Ok(Verdict::OurOperation(OurOperation::Failed { token, command }));
        }
        _ => {}
    }

    let pins = Pins::assess(context)?;
    let findings = Findings { pins: pins.report(facts), notes: owned::notes(facts, policy)? };
    if !pins.need_attention() {
        return Ok(match ours {
            Some((token, operation)) => {
                let (token, ended) = (token.clone(), operation.ended);
                Verdict::OurOperation(OurOperation::Verified { token, ended, findings })
            }
            None => Verdict::Healthy(findings),
        });
    }

    // Queued work comes back to a stack that is only waiting, and would waste the scarcest calls
    // on a verdict that is about to be out of date.
    let waiting = holds::waiting(context, &pins)?;
    if occasion.will_return && !waiting.is_empty() {
        let command = command::repair(context, Vec::new());
        return Ok(Verdict::Waiting(Waiting { findings, holds: waiting, command }));
    }
    judge(context, &pins, findings)
}

/// Works the repair out, and finds it held or ready.
fn judge(context: &Context, pins: &Pins, mut findings: Findings) -> Answer<Verdict> {
    let facts = context.facts;
    facts.require(Repair::NEEDS)?;
    let inputs = Inputs::gather(facts, pins)?;
    let repair = Repair::work_out(context, pins, &inputs)?;
    if let Some(expected) = &context.policy.expected
        && *expected != repair.draft.targets
    {
        let reason = "the parameters have changed since this command was printed, so its waivers \
                      may not fit. Run it without --expect and --allow to see the present plan";
        return Err(Stop::Refused(reason.into()));
    }
    findings.notes.extend(notes::of_repair(facts, &repair.impact));
    let effects = repair.impact.effects();

    let mut holds = holds::all(context, &repair)?;
    let command = command::go_ahead(context, &holds, &repair.draft.targets);
    holds.retain(|hold| !context.is_waived(hold));
    if !holds.is_empty() {
        let held = Held { findings, effects, holds, command, draft: repair.draft };
        return Ok(Verdict::Held(Box::new(held)));
    }

    if let Some(approved) = &context.occasion.approved
        && !effects.are_within(approved)
    {
        let reason = "the repair would now change more than was confirmed; run it again";
        return Err(Stop::Refused(reason.into()));
    }
    let (update, may_be_sent) = (repair.draft.finish(facts)?, context.mode() == Mode::Repair);
    Ok(Verdict::Ready(Box::new(Ready { findings, effects, command, update, may_be_sent })))
}

/// Our update, if it is running or if the occasion asks how it ended.
fn our_operation<'a>(context: &Context<'a>) -> Answer<Option<(&'a Token, &'a Operation)>> {
    let expected = context.occasion.operation.as_ref();
    if context.facts.stack.phase() != Phase::Busy && expected.is_none() {
        return Ok(None);
    }
    let history = context.facts.history()?;
    if let Some(latest) = history.latest()
        && let (OperationState::Running, Some(token)) = (latest.state, &latest.token)
    {
        return Ok(Some((token, latest)));
    }
    let Some(token) = expected else {
        return Ok(None);
    };
    match history.find(token) {
        // A failure that a later deploy has made good is no longer news.
        Some(found) if found.state == OperationState::Deployed || history.still_fails(token) => {
            Ok(Some((token, found)))
        }
        _ => Ok(None),
    }
}
