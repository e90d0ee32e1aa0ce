//! One small function for each reason not to update a stack. `docs/holds.md` is their manual.

mod changes;
mod circumstances;
mod drift;
mod nested;
mod permissions;
mod placeholder;
mod would_fail;

use std::collections::BTreeSet;

use super::pins::Pins;
use super::repair::Repair;
use super::{Answer, Context, Facts};
use crate::model::{Awaits, Code, Hold, Lookup, Phase};

pub(super) use changes::of_resources;
pub(super) use permissions::lack_to_update;

/// The holds that clear by themselves, and that can be seen without working the repair out.
pub(super) fn waiting(context: &Context, pins: &Pins) -> Answer<Vec<Hold>> {
    let mut holds = Vec::new();
    for pin in pins.iter().filter(|pin| pin.is_left_missing()) {
        let reference = pin.reference;
        let lookup = if pin.authored { reference.lookup() } else { Lookup::latest(&pin.name) };
        holds.push(missing_parameter(context.facts, &lookup));
    }
    holds.dedup();
    holds.extend(busy(context.facts)?);
    holds.extend(settling(context)?);
    Ok(holds)
}

/// Every hold, waived or not.
pub(super) fn all(context: &Context, repair: &Repair) -> Answer<Vec<Hold>> {
    let facts = context.facts;
    let mut holds = waiting(context, repair.pins)?;
    holds.extend(repair.inputs.missing.iter().map(|lookup| missing_parameter(facts, lookup)));
    holds.extend(circumstances::stack_state(facts));
    holds.extend(circumstances::parameter_type(facts, repair));
    holds.extend(circumstances::too_large(context, repair));
    holds.extend(circumstances::question_mark(context, repair));
    holds.extend(circumstances::managed(facts));
    holds.extend(circumstances::pending_change_set(facts)?);
    holds.extend(circumstances::rollback_triggers(facts));
    holds.extend(circumstances::backlog(context, repair));
    holds.extend(circumstances::failed_before(facts, repair)?);
    holds.extend(changes::of_resources(&repair.impact));
    holds.extend(would_fail::would_fail(facts, repair)?);
    holds.extend(placeholder::placeholder(facts, repair)?);
    holds.extend(changes::side_effect(repair));
    holds.extend(changes::stack_policy(repair));
    holds.extend(changes::export_in_use(facts, repair)?);
    holds.extend(nested::as_child(facts, repair));
    holds.extend(nested::as_parent(context, repair)?);
    holds.extend(permissions::permissions(context, repair)?);

    // These two take calls that a repair which is held anyway can do without.
    let standing = holds.iter().filter(|hold| !context.is_waived(hold));
    let held_anyway: BTreeSet<_> = standing.filter_map(|hold| hold.resource.as_deref()).collect();
    holds.extend(drift::drifted(facts, repair, &held_anyway)?);
    if !context.policy.is_operator() && holds.iter().all(|hold| context.is_waived(hold)) {
        holds.extend(circumstances::slow_start(facts, repair)?);
    }
    holds.sort();
    holds.dedup();
    Ok(holds)
}

fn missing_parameter(facts: &Facts, lookup: &Lookup) -> Hold {
    let lookup = facts.label_lookup(lookup);
    let message = format!("{lookup} does not exist. Create it, and the repair can go ahead");
    Hold::new(Code::MissingParameter, message).until(Awaits::Parameter)
}

fn busy(facts: &Facts) -> Answer<Option<Hold>> {
    let stack = &facts.stack;
    let message = if stack.phase() == Phase::Busy {
        format!("the stack is {}", stack.revision.status)
    } else if let Some(root) = &stack.root
        && *facts.phase_of(root.clone())? == Phase::Busy
    {
        format!("its root, {}, has an operation in progress", root.name())
    } else {
        return Ok(None);
    };
    let message = format!("{message}. The repair can go ahead when that ends");
    Ok(Some(Hold::new(Code::Busy, message).until(Awaits::Operation)))
}

fn settling(context: &Context) -> Answer<Option<Hold>> {
    let (facts, quiet) = (context.facts, context.policy.quiet);
    if quiet == 0 {
        return Ok(None);
    }
    let names = facts.reads();
    facts.parameters.require(names.iter().map(Lookup::latest))?;
    for name in &names {
        let latest = facts.parameters.latest(name)?;
        if latest.is_some_and(|latest| facts.now - latest.pin.time < quiet) {
            let (name, seconds) = (facts.label(name), quiet / 1000);
            let message = format!("{name} changed under {seconds} s ago, and more may follow");
            return Ok(Some(Hold::new(Code::Settling, message).until(Awaits::Quiet)));
        }
    }
    Ok(None)
}
