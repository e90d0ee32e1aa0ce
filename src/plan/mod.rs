//! Facts in, verdict out. No I/O: a step that lacks a fact stops and says which it needs.

mod choice;
mod command;
mod declared;
mod facts;
mod forecast;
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
mod restoration;
mod run_time;
mod running;
mod stack_policy;
mod survey;
mod tree;
mod update;
mod usage;
mod verdict;

use crate::model::{Hold, Operation, OperationState, Parameter, Phase, Token};
use choice::Choice;
use declared::Declared;
use inputs::Inputs;
use overwrites::Rules;
use pins::Pins;

pub use facts::Facts;
pub use forecast::{Recreation, forecast, recreation};
pub use keep::Keeping;
pub use need::{Answer, Fact, Need, Parameters, Stop};
pub use overwrites::Overwrites;
pub use policy::{Actor, Form, Mode, Occasion, Policy};
pub use restoration::restoration;
pub use survey::{Health, Survey, Thoroughness, health, owned_as_declared, survey};
pub use tree::{Descendant, as_descendant, children};
pub use usage::{usage, used_parameters};
pub use verdict::{Corrected, Findings, Held, OurOperation, Ready, Stopped, Verdict};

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

    fn rules(&self) -> Rules<'_> {
        Rules { overwrites: &self.policy.overwrites, declared: &self.declared.follow }
    }

    fn is_settling(&self, version: &Parameter) -> bool {
        self.policy.quiet > 0 && self.facts.now - version.pin.time < self.policy.quiet
    }

    /// Whether the update that this look is to verify is the stack's last, and has completed.
    fn has_just_been_updated(&self) -> Answer<bool> {
        let Some(token) = &self.occasion.operation else {
            return Ok(false);
        };
        let last = self.facts.history()?.latest();
        Ok(last.is_some_and(|last| {
            last.state == OperationState::Deployed && last.token.as_ref() == Some(token)
        }))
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

    let mut pins = Pins::assess(context)?;
    if pins.block_deploys() {
        // An overwrite that has not settled does not keep the stack blocked. It can follow later.
        pins = pins.without(|_, it| it.reason.is_optional() && context.is_settling(it.to));
    }
    let mut findings = findings(context, &pins)?;
    let overwritten = Inputs::overwritten(context, &pins)?;
    if pins.need_attention() || !overwritten.is_empty() {
        // Queued work comes back to a stack that is only waiting, and would waste the scarcest
        // calls on a verdict that is about to be out of date.
        let holds = holds::waiting(context, &pins, &overwritten)?;
        if occasion.will_return && !holds.is_empty() {
            let command = command::with_options(context, Vec::new());
            return Ok(Verdict::Waiting(Stopped { findings, holds, command }));
        }
        match choice::choose(context, pins.clone(), &findings)? {
            Choice::Repair(proposal) => return proposal.into_verdict(context),
            Choice::LeaveAlone => findings.pins = pins.without(|_, _| true).report(facts),
        }
    }

    if occasion.is_named && facts.stack.revision.status.blocks_deploys() {
        let (holds, command) =
            (Vec::from_iter(holds::stack_state(facts)), command::explain(context));
        return Ok(Verdict::Broken(Stopped { findings, holds, command }));
    }
    Ok(match ours {
        Some((token, operation)) => {
            let (token, ended) = (token.clone(), operation.ended);
            Verdict::OurOperation(OurOperation::Verified { token, ended, findings })
        }
        None => Verdict::Healthy(findings),
    })
}

fn findings(context: &Context, pins: &Pins) -> Answer<Findings> {
    let facts = context.facts;
    let asked = [owned::notes(facts, context.policy), notes::of_missing_inputs(facts)];
    let mut notes = need::together(asked)?.concat();
    if matches!(context.policy.overwrites, Overwrites::Latest(_)) {
        notes.extend(notes::of_unmoved_secrets(facts));
    }
    Ok(Findings { pins: pins.report(facts), inputs: Vec::new(), notes })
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
