//! The command that a verdict tells a person to run next.

use std::collections::BTreeSet;

use super::repair::Repair;
use super::{Actor, Context, Keeping, Overwrites};
use crate::model::{Code, Hold, Name, Waiver};

const MAX_WAIVERS: usize = 20;

pub(super) fn explain(context: &Context) -> String {
    let stack = &context.facts.stack.id;
    context.policy.command("explain", stack.name(), stack, [])
}

/// The command that goes ahead, once whatever cannot be waived has been seen to. `holds` includes
/// those that this run waives, since the next run will not have its waivers. `--expect` ties the
/// waivers to the versions that they were worked out for.
pub(super) fn go_ahead(context: &Context, repair: &Repair, holds: &[Hold]) -> String {
    let has = |code| holds.iter().any(|hold| hold.code == code);
    if has(Code::StackState) {
        return explain(context);
    }
    // Putting these right writes a new version, which has to be judged afresh.
    if has(Code::MissingParameter) || has(Code::ParameterType) {
        return with_options(context, Vec::new());
    }

    let (mut waivers, mut needs_source) = (Vec::new(), false);
    for hold in holds.iter().filter(|hold| !context.declared.waives(hold)) {
        let is_operators_choice = context.policy.is_operator() && context.is_waived(hold);
        match hold.code {
            // Running the command is itself the go-ahead.
            Code::Backlog | Code::Unproven => {}
            // Pasted unread, this waiver would deploy `?` in place of the lost characters.
            Code::QuestionMark if !is_operators_choice => needs_source = true,
            _ => waivers.extend(hold.waiver()),
        }
    }
    waivers.dedup();
    // A command that nobody could read is no safer, and `--expect` bounds what these let through.
    if waivers.len() > MAX_WAIVERS {
        waivers = waivers.iter().map(Waiver::for_every_resource).collect();
        waivers.dedup();
    }

    let mut options = as_if_followed(context, repair);
    if needs_source {
        options.extend(["--source".to_owned(), "TEMPLATE".to_owned()]);
    }
    for waiver in &waivers {
        options.extend(["--allow".to_owned(), waiver.to_string()]);
    }
    if !waivers.is_empty() {
        options.extend(["--expect".to_owned(), repair.draft.targets.clone()]);
    }
    with_options(context, options)
}

/// The command follows nothing by itself, so it has to be asked for what the function follows.
fn as_if_followed(context: &Context, repair: &Repair) -> Vec<String> {
    let pinned = repair.pins.moves().map(|(pin, _)| &pin.name);
    let moving = pinned.chain(repair.inputs.overwritten.keys());
    let followed: BTreeSet<_> =
        moving.filter(|name| context.rules().follows(name)).cloned().collect();
    if context.policy.is_operator() || followed.is_empty() {
        Vec::new()
    } else if followed.iter().all(|name| context.facts.holds_no_value(name)) {
        latest(&followed)
    } else {
        latest(&BTreeSet::new())
    }
}

fn latest(names: &BTreeSet<Name>) -> Vec<String> {
    // With the slash, no name can be taken for an option.
    let named =
        names.iter().flat_map(|name| ["--parameter".to_owned(), format!("/{}", name.key())]);
    ["--latest".to_owned()].into_iter().chain(named).collect()
}

/// The command that unblocks the stack and changes nothing.
pub(super) fn keep(context: &Context) -> String {
    with_options(context, vec!["--keep".to_owned()])
}

/// With `more`, and the options of this run without which the next would plan something else.
pub(super) fn with_options(context: &Context, more: Vec<String>) -> String {
    let mut options = Vec::new();
    if let Overwrites::Latest(names) = &context.policy.overwrites {
        options.extend(latest(names));
    }
    if context.policy.keeping == Keeping::Always {
        options.push("--keep".to_owned());
    }
    if let Actor::Operator { source: Some((path, _)), .. } = &context.policy.actor
        && !more.iter().any(|option| option == "--source")
    {
        options.extend(["--source".to_owned(), path.clone()]);
    }
    options.extend(more);
    let stack = &context.facts.stack.id;
    context.policy.command("repair", stack.name(), stack, options)
}
