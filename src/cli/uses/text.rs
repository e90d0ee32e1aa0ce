//! What `uses` says to people.

use super::{Listed, Repairer, Users, is_broken, would_block};
use crate::cli::page::{Page, Tone};
use crate::cli::render::{self, counted};
use crate::model::{Code, Fate, Forecast, Phase, Usage, Use};

pub(super) fn listing(page: &mut Page, parameters: &[Users<Listed>]) {
    for users in parameters {
        let stacks: Vec<_> = users.stacks.iter().map(|stack| stack.name.as_str()).collect();
        page.line(0, Tone::Plain, &format!("{}: {}", users.parameter, stacks.join(", ")));
    }
    if !parameters.is_empty() {
        page.blank();
    }
    page.line(0, Tone::Strong, &format!("Stacks use {}.", counted(parameters.len(), "parameter")));
}

pub(super) fn forecasts(page: &mut Page, parameters: &[Users<Usage>], repairer: Repairer) {
    for (index, users) in parameters.iter().enumerate() {
        if index > 0 {
            page.blank();
        }
        if parameters.len() > 1 && !users.stacks.is_empty() {
            page.line(0, Tone::Strong, &format!("== {} ==", users.parameter));
        }
        for stack in &users.stacks {
            user(page, stack, repairer);
            page.blank();
        }
        summary(page, users);
    }
}

/// For a whole account, only what fails the check.
pub(super) fn risks(page: &mut Page, parameters: &[Users<Usage>], repairer: Repairer) {
    let fails = |stack: &&Usage| is_broken(stack) || would_block(stack);
    let mut failing = 0;
    for users in parameters.iter().filter(|users| users.stacks.iter().any(|it| fails(&it))) {
        failing += 1;
        page.line(0, Tone::Strong, &format!("== {} ==", users.parameter));
        for stack in users.stacks.iter().filter(fails) {
            user(page, stack, repairer);
            page.blank();
        }
    }
    let (checked, safe) = (counted(parameters.len(), "parameter"), parameters.len() - failing);
    let summary = format!("Checked {checked}: {safe} safe to recreate, {failing} not.");
    page.line(0, Tone::Strong, &summary);
}

pub(super) fn gaps(page: &mut Page, complete: bool) {
    if !complete {
        page.line(0, Tone::Bad, "Not every stack could be read, so there may be more.");
    }
}

fn summary(page: &mut Page, users: &Users<Usage>) {
    let stacks = counted(users.stacks.len(), "stack");
    page.line(0, Tone::Strong, &format!("{}: {stacks}.", users.parameter));
    if users.exists == Some(false) {
        let hint = if users.stacks.is_empty() { " Check the name: case matters." } else { "" };
        let absent = format!("It does not exist in this account and region.{hint}");
        page.line(0, Tone::Caution, &absent);
    }
    let blocked = users.stacks.iter().filter(|stack| would_block(stack)).count();
    if blocked > 0 {
        let blocked = counted(blocked, "stack");
        let warning = format!("Recreating it with a new value would leave {blocked} blocked.");
        page.line(0, Tone::Bad, &warning);
    } else if users.stacks.iter().any(|stack| !stack.uses.iter().all(Use::is_owner)) {
        page.line(
            0,
            Tone::Faint,
            "If it comes back as a type that a stack cannot read, that stack stays blocked.",
        );
    }
}

fn user(page: &mut Page, stack: &Usage, repairer: Repairer) {
    let mut forms: Vec<_> = stack.uses.iter().map(form).collect();
    if !stack.run_time.is_empty() {
        let readers: Vec<_> = stack.run_time.iter().map(|read| read.resource.as_str()).collect();
        forms.push(format!("reads it at run time, in {}", readers.join(", ")));
    }
    page.line(0, Tone::Strong, &format!("{}: {}", stack.name, forms.join("; ")));
    if stack.status.phase() == Phase::Busy {
        let caveat = format!("The stack is {}, so this may be about to change.", stack.status);
        page.line(2, Tone::Caution, &caveat);
    }
    render::notes(page, &stack.notes);
    if stack.blocked {
        page.line(2, Tone::Bad, "Its pin no longer matches, so it cannot be deployed now.");
    }
    if !stack.run_time.is_empty() {
        let effect = "A task or build that starts while it is absent fails. Those that start \
                      later take the new value, with no deploy.";
        page.line(2, Tone::Plain, effect);
    }
    if let Some(forecast) = &stack.forecast
        && !stack.uses.iter().all(Use::is_owner)
    {
        fate(page, stack, forecast, repairer);
        consequences(page, forecast);
    }
}

fn form(usage: &Use) -> String {
    match usage {
        Use::Owner { resource, created: true } => format!("owns it, as {resource}"),
        Use::Owner { resource, .. } => format!("declares it as {resource}, but does not have it"),
        Use::Pinned { pin, kept: None } => format!("pins {}", pin.dated()),
        Use::Pinned { pin, .. } => format!("pins {}, through a kept copy", pin.dated()),
        Use::Unpinned => "reads it with no pin".into(),
        Use::StackParameter { key } => format!("reads it through its parameter {key}"),
    }
}

fn fate(page: &mut Page, stack: &Usage, forecast: &Forecast, repairer: Repairer) {
    let (tone, until) = match (forecast.after_recreate, repairer) {
        (Fate::Deployable, _) if !stack.uses.iter().any(is_looked_up_afresh) => {
            (Tone::Plain, "it is back: the next deploy from source reads it, not the copy")
        }
        (Fate::Deployable, _) => (Tone::Plain, "it is back, with the same type"),
        (Fate::Repaired, Repairer::Function) => (Tone::Plain, "ssm-pin has repaired it by itself"),
        (Fate::Repaired, Repairer::Command) => (Tone::Plain, "you run `ssm-pin repair`"),
        (Fate::Kept, _) => {
            (Tone::Plain, "ssm-pin has, by itself, pointed it at a copy of the deployed value")
        }
        (Fate::Blocked, _) => (Tone::Bad, "a person acts"),
    };
    page.line(2, tone, &format!("Recreating it blocks deploys until {until}."));
}

fn is_looked_up_afresh(usage: &Use) -> bool {
    matches!(usage, Use::Unpinned | Use::StackParameter { .. })
}

fn consequences(page: &mut Page, forecast: &Forecast) {
    let fate = forecast.after_recreate;
    if !forecast.effects.is_empty() {
        let update = match fate {
            Fate::Deployable | Fate::Kept => "the next deploy",
            Fate::Repaired | Fate::Blocked => "the repair",
        };
        page.line(2, Tone::Plain, &format!("With a new value, {update} does this:"));
        render::effects(page, 4, &forecast.effects);
    } else if fate != Fate::Blocked && forecast.obstacle.is_none() {
        page.line(2, Tone::Faint, "A new value changes no resource.");
    }

    if fate != Fate::Deployable && !forecast.reasons.is_empty() {
        let heading = match fate {
            Fate::Kept => "Why ssm-pin would not roll it out:",
            _ => "The repair would be held:",
        };
        page.line(2, Tone::Caution, heading);
        for hold in &forecast.reasons {
            page.line(4, Tone::Plain, &format!("[{}] {}.", hold.code, hold.message));
        }
        if forecast.reasons.iter().any(|hold| hold.code == Code::MissingParameter) {
            page.line(4, Tone::Faint, "A recreated parameter has only version 1, and no labels.");
        }
    }
    if let Some(obstacle) = &forecast.obstacle {
        page.line(2, Tone::Caution, &format!("Note: {obstacle}."));
    }
}
