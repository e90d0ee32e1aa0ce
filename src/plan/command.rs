//! The command that a verdict tells a person to run next.

use super::repair::Repair;
use super::{Actor, Context, Keeping, Overwrites};
use crate::model::{Code, Hold};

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

    let mut options = Vec::new();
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

/// The command that unblocks the stack and changes nothing.
pub(super) fn keep(context: &Context) -> String {
    with_options(context, vec!["--keep".to_owned()])
}

/// With `more`, and the options of this run without which the next would plan something else.
pub(super) fn with_options(context: &Context, more: Vec<String>) -> String {
    let mut options = Vec::new();
    if matches!(context.policy.overwrites, Overwrites::All) {
        options.push("--latest".to_owned());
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
