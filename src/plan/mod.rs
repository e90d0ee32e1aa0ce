//! Facts in, verdict out. No I/O: a step that lacks a fact stops and says which it needs.

mod choice;
mod command;
mod declared;
mod facts;
mod guard;
mod holds;
mod impact;
mod inputs;
mod keep;
mod label;
mod lost;
mod marker;
mod need;
mod notes;
mod overwrites;
mod owned;
mod pins;
mod policy;
mod proposal;
mod repair;
mod resource_types;
mod running;
mod stack_policy;
mod survey;
mod tree;
mod update;
mod usage;
mod verdict;

use crate::model::{Hold, Operation, OperationState, Phase, Token};
use choice::Choice;
use declared::Declared;
use pins::Pins;

pub use facts::Facts;
pub use keep::Keeping;
pub use need::{Answer, Fact, Need, Parameters, Stop};
pub use overwrites::Overwrites;
pub use owned::restoration;
pub use policy::{Actor, Form, Mode, Occasion, Policy};
pub use survey::{Health, Survey, Thoroughness, health, survey};
pub use tree::{Descendant, as_descendant, children};
pub use usage::usage;
pub use verdict::{Corrected, Findings, Held, OurOperation, Ready, Verdict, Waiting};

/// What every step of one plan goes by.
struct Context<'a> {
    facts: &'a Facts,
    policy: &'a Policy,
    occasion: &'a Occasion,
    declared: Declared,
}

impl<'a> Context<'a> {
    fn new(facts: &'a Facts, policy: &'a Policy, occasion: &'a Occasion) -> Self {
        Self { facts, policy, occasion, declared: Declared::read(&facts.deployment) }
    }

    fn mode(&self) -> Mode {
        self.policy.mode_for(self.declared.mode)
    }

    fn is_waived(&self, hold: &Hold) -> bool {
        self.declared.waives(hold) || self.policy.allow.iter().any(|waiver| waiver.covers(hold))
    }
}

/// Decides what to do about one stack.
pub fn plan(facts: &Facts, policy: &Policy, occasion: &Occasion) -> Answer<Verdict> {
    let context = &Context::new(facts, policy, occasion);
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
    let mut findings = Findings { pins: pins.report(facts), notes: owned::notes(facts, policy)? };
    if pins.need_attention() {
        // Queued work comes back to a stack that is only waiting, and would waste the scarcest
        // calls on a verdict that is about to be out of date.
        let holds = holds::waiting(context, &pins)?;
        if occasion.will_return && !holds.is_empty() {
            let command = command::with_options(context, Vec::new());
            return Ok(Verdict::Waiting(Waiting { findings, holds, command }));
        }
        match choice::choose(context, pins.clone(), &findings)? {
            Choice::Repair(proposal) => return proposal.into_verdict(context),
            Choice::LeaveAlone => findings.pins = pins.without(|_, _| true).report(facts),
        }
    }

    Ok(match ours {
        Some((token, operation)) => {
            let (token, ended) = (token.clone(), operation.ended);
            Verdict::OurOperation(OurOperation::Verified { token, ended, findings })
        }
        None => Verdict::Healthy(findings),
    })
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
