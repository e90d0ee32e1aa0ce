//! `explain`.

use std::collections::BTreeSet;

use super::args::Terms;
use super::page::{Page, Tone};
use super::session::Session;
use super::{Exit, Failure};
use crate::explain::{self, Blocked, Explanation, Finding, Stage, WayOut};
use crate::model::Phase;

/// One missing permission can stop a hundred resources.
const MAX_SHOWN: usize = 4;

pub(super) async fn show(session: &Session, stack: &str) -> Result<Exit, Failure> {
    let (policy, profile) = (session.policy(&Terms::default())?, session.profile.as_deref());
    session.progress.say("Reading events and pins");
    let explanation = explain::explain(&session.engine, stack, &policy, profile).await;
    session.progress.clear();
    let explanation = explanation?;
    session.show(&explanation, |page| render(page, &explanation))?;
    Ok(Exit::Done)
}

fn render(page: &mut Page, explanation: &Explanation) {
    let Explanation { name, status, .. } = explanation;
    page.line(0, Tone::Strong, &format!("{name}: {status}"));
    if explanation.failures.is_empty() && explanation.blocked.is_empty() {
        page.line(2, Tone::Plain, no_failure(explanation));
    }
    failures(page, explanation);
    for stack in &explanation.blocked {
        blocked(page.blank(), stack, explanation);
    }
    for stack in &explanation.unchecked {
        let heading = format!("The pins of {} could not be checked", stack.stack);
        page.blank().line(0, Tone::Caution, &heading).line(2, Tone::Plain, &stack.error);
    }
    if let Some(way) = &explanation.way_out {
        way_out(page.blank(), way);
    }
    if let Some(retry) = &explanation.retry {
        page.blank().line(0, Tone::Strong, "To try the repair again");
        page.line(2, Tone::Plain, retry.advice).command(2, "Then", &retry.command);
    }
}

fn no_failure(explanation: &Explanation) -> &'static str {
    match explanation.status.phase() {
        Phase::Busy => "Nothing has failed so far.",
        Phase::Broken => "Its events do not say what failed.",
        Phase::Absent => "It has no resources, and no failure is on record.",
        Phase::Stable if explanation.status.is_part_of_rollback() => {
            "Its last operation was rolled back, but its events do not say why."
        }
        Phase::Stable if !explanation.unchecked.is_empty() => {
            "Its last operation completed, and no change set has failed since."
        }
        Phase::Stable => {
            "Its last operation completed, no change set has failed since, and no pin is stale. A \
             deploy that CloudFormation refuses at once leaves no record here: look in the output of \
             the tool that sent it."
        }
    }
}

fn failures(page: &mut Page, explanation: &Explanation) {
    let (failures, mut advised) = (&explanation.failures, BTreeSet::new());
    let mut last_reason = None;
    for failure in failures.iter().take(MAX_SHOWN) {
        page.blank().line(0, Tone::Bad, &heading(&explanation.name, failure));
        if let Some(path) = &failure.path {
            page.line(2, Tone::Plain, &format!("At {path}"));
        }
        let reason = match failure.reason.as_str() {
            "" => "AWS gives no reason.".into(),
            reason if last_reason == Some(reason) => "The same reason.".into(),
            reason => format!("AWS says: {reason}"),
        };
        last_reason = Some(&failure.reason);
        page.line(2, Tone::Plain, &reason);
        if let Some(advice) = &failure.advice
            && advised.insert(advice)
        {
            page.line(2, Tone::Caution, advice);
        }
        // A blocked stack's command comes with its pins.
        if let Some(command) = &failure.command
            && explanation.blocked.iter().all(|stack| stack.command != failure.command)
        {
            page.command(2, "Run", command);
        }
    }
    if let more @ 1.. = failures.len().saturating_sub(MAX_SHOWN) {
        let text = format!("And {more} more, which --json lists.");
        page.blank().line(0, Tone::Plain, &text);
    }
}

fn heading(top: &str, failure: &Finding) -> String {
    let nested =
        if failure.stack == top { String::new() } else { format!(" in {}", failure.stack) };
    let subject = match (&failure.subject, &failure.kind) {
        (Some(resource), Some(kind)) => format!("{resource} ({kind}){nested}"),
        (Some(change_set), None) => format!("Change set {change_set}{nested}"),
        (None, _) if failure.stack == top => "The stack".into(),
        (None, _) => format!("The stack {}", failure.stack),
    };
    let verb = match (failure.during, &failure.kind, &failure.change_set) {
        (Stage::Rollback, ..) => "could not roll back".into(),
        (_, Some(_), Some(change_set)) => format!("in change set {change_set} failed"),
        _ => "failed".into(),
    };
    let time = failure.time.map(|time| time.strftime(" at %F %R UTC").to_string());
    format!("{subject} {verb}{}", time.unwrap_or_default())
}

fn blocked(page: &mut Page, stack: &Blocked, explanation: &Explanation) {
    page.line(0, Tone::Bad, &format!("{} cannot be deployed as it is", stack.stack));
    for pin in &stack.pins {
        page.line(2, Tone::Plain, &pin.to_string());
    }
    for note in &stack.notes {
        page.line(2, Tone::Plain, &format!("{}.", note.message));
    }
    // After a failed repair, the command comes last.
    let is_retried = explanation.retry.is_some() && stack.stack == explanation.name;
    if let Some(command) = &stack.command
        && !is_retried
    {
        page.command(2, "Run", command);
    }
}

fn way_out(page: &mut Page, way: &WayOut) {
    page.line(0, Tone::Strong, "The way out");
    page.line(2, Tone::Plain, way.advice);
    if let Some(command) = &way.command {
        page.command(2, "Run", command);
    }
    if let Some(skip) = &way.skip {
        page.command(2, "Or, to skip what is stuck", &skip.command);
        page.line(2, Tone::Caution, skip.cost);
    }
}
