//! The command that a verdict tells a person to run next.

use super::{Actor, Context, Overwrites};
use crate::model::{Code, Hold};

pub(super) fn explain(context: &Context) -> String {
    let stack = &context.facts.stack.id;
    context.policy.command("explain", stack.name(), stack, [])
}

/// The command that goes ahead, once whatever cannot be waived has been seen to. `holds` includes
/// those that this run waives, since the next run will not have its waivers.
pub(super) fn go_ahead(context: &Context, holds: &[Hold]) -> String {
    if holds.iter().any(|hold| hold.code == Code::StackState) {
        return explain(context);
    }
    let mut options = repeated_options(context);
    let mut waivers = Vec::new();
    for hold in holds {
        // Running the command is itself the go-ahead for a backlog.
        if hold.code != Code::Backlog && !context.declared.waives(hold) {
            waivers.extend(hold.waiver());
        }
    }
    waivers.dedup();
    for waiver in waivers {
        options.extend(["--allow".to_owned(), waiver.to_string()]);
    }
    let stack = &context.facts.stack.id;
    context.policy.command("repair", stack.name(), stack, options)
}

/// The options of this run without which the next would plan something else.
fn repeated_options(context: &Context) -> Vec<String> {
    let mut options = Vec::new();
    if matches!(context.policy.overwrites, Overwrites::All) {
        options.push("--latest".to_owned());
    }
    if let Actor::Operator { source: Some((path, _)), .. } = &context.policy.actor {
        options.extend(["--source".to_owned(), path.clone()]);
    }
    options
}
