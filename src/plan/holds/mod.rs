//! One small function for each reason not to update a stack. `docs/holds.md` is their manual.

mod changes;
mod circumstances;
mod drift;
mod nested;
mod permissions;
mod placeholder;
mod waiting;
mod would_fail;

use std::collections::BTreeSet;

use super::repair::Repair;
use super::{Answer, Context, need};
use crate::model::Hold;
use waiting::missing_parameter;

pub(super) use circumstances::stack_state;
pub(super) use permissions::lack_to_update;
pub(super) use waiting::waiting;

/// Every hold, waived or not.
pub(super) fn all(context: &Context, repair: &Repair) -> Answer<Vec<Hold>> {
    let facts = context.facts;
    let overwritten = Vec::from_iter(repair.inputs.overwritten.keys().cloned());
    let mut holds = waiting(context, repair.pins, &overwritten)?;
    holds.extend(repair.inputs.missing.iter().map(|lookup| missing_parameter(facts, lookup)));
    holds.extend(waiting::copy_may_not_show_yet(facts, repair.pins));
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
    holds.extend(changes::stack_policy(facts, repair));
    holds.extend(changes::export_in_use(facts, repair)?);
    holds.extend(nested::as_child(facts, repair));
    holds.extend(nested::as_parent(context, repair)?);
    holds.extend(permissions::permissions(context, repair)?);

    // These two take calls that a repair which is held anyway can do without.
    let standing = holds.iter().filter(|hold| !context.is_waived(hold));
    let held_anyway: BTreeSet<_> = standing.filter_map(|hold| hold.resource.as_deref()).collect();
    let could_go_ahead = |holds: &[Hold]| holds.iter().all(|hold| context.is_waived(hold));
    let mut turn = Ok(None);
    if !context.policy.is_operator() && could_go_ahead(&holds) {
        turn = circumstances::slow_start(facts, repair);
    }
    let (drifted, turn) = need::both(drift::drifted(facts, repair, &held_anyway), turn)?;
    holds.extend(drifted);
    if could_go_ahead(&holds) {
        holds.extend(turn);
    }
    holds.sort();
    holds.dedup();
    Ok(holds)
}
