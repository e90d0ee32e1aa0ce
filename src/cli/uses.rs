//! `uses`.

use serde::Serialize;

use super::args::Terms;
use super::page::{Page, Tone};
use super::session::Session;
use super::{Exit, Failure, render};
use crate::model::{Name, NoteCode, Outcome, Usage, Use};
use crate::reconcile::{Found, Goal};

#[derive(Serialize)]
pub(super) struct Users<'a> {
    format_version: u32,
    parameter: &'a Name,
    pub stacks: Vec<Usage>,
    /// False if some stack could not be read.
    pub complete: bool,
}

pub(super) async fn find<'a>(session: &Session, name: &'a Name) -> Result<Users<'a>, Failure> {
    let policy = session.policy(&Terms::default())?;
    let run = session.run(Goal::Usage, &policy, [name.clone()].into(), Vec::new()).await?;
    let report = run.report();
    let mut stacks = Vec::new();
    for visit in run.visits {
        if let Found::Usage(usage) = visit.found {
            stacks.push(usage);
        }
    }
    stacks.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Users {
        format_version: 1,
        parameter: name,
        stacks,
        complete: report.complete && report.count(Outcome::Error) == 0,
    })
}

pub(super) async fn show(session: &Session, name: &Name) -> Result<Exit, Failure> {
    let users = find(session, name).await?;
    session.show(&users, |page| {
        for stack in &users.stacks {
            user(page, stack);
            page.blank();
        }
        let stacks = render::counted(users.stacks.len(), "stack");
        page.line(0, Tone::Strong, &format!("{name}: {stacks}."));
    })?;
    let is_broken = |stack: &Usage| {
        stack.blocked || stack.notes.iter().any(|note| note.code == NoteCode::OwnedMissing)
    };
    Ok(match (users.complete, users.stacks.iter().any(is_broken)) {
        (false, _) => Exit::Error,
        (true, true) => Exit::Outstanding,
        (true, false) => Exit::Done,
    })
}

fn user(page: &mut Page, stack: &Usage) {
    let forms = stack.uses.iter().map(|usage| match usage {
        Use::Owner { resource } => format!("owns it, as {resource}"),
        Use::Pinned { pin } => format!("pins {}", pin.dated()),
        Use::Unpinned => "reads it with no pin".into(),
        Use::StackParameter { key } => format!("reads it through its parameter {key}"),
    });
    let forms: Vec<_> = forms.collect();
    page.line(0, Tone::Strong, &format!("{}: {}", stack.name, forms.join("; ")));
    render::notes(page, &stack.notes);
    if stack.blocked {
        page.line(2, Tone::Bad, "Its pin no longer matches, so it cannot be deployed.");
    }
    if stack.uses.iter().all(Use::is_owner) {
        return;
    }

    let pinned = stack.uses.iter().any(|usage| matches!(usage, Use::Pinned { .. }));
    let (blocks, update) = match pinned {
        true => ("Recreating it blocks deploys until a repair", "the repair"),
        false => ("Recreating it blocks nothing", "the next update"),
    };
    if stack.effects.is_empty() {
        page.line(2, Tone::Plain, &format!("{blocks}, and no resource uses its value."));
        return;
    }
    page.line(2, Tone::Plain, &format!("{blocks}."));
    page.line(2, Tone::Plain, &format!("With a new value, {update} does this:"));
    render::effects(page, 4, &stack.effects);
    let waivers = stack.reasons.iter().filter_map(|hold| hold.waiver());
    let waivers: Vec<_> = waivers.map(|waiver| waiver.to_string()).collect();
    if pinned && !waivers.is_empty() {
        page.line(2, Tone::Caution, &format!("It would be held for {}.", waivers.join(", ")));
    }
}
