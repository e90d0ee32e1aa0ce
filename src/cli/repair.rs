//! `plan` and `repair`.

use std::collections::BTreeSet;

use super::args::Repair;
use super::page::{Page, Tone};
use super::session::Session;
use super::{Exit, Failure, render};
use crate::model::{Awaits, Entry, Outcome, Phase, Report, StackId};
use crate::plan::{Overwrites, Policy};
use crate::reconcile::{Goal, Run, Target};

pub(super) async fn plan(session: &Session, options: &Repair) -> Result<Exit, Failure> {
    let report = first_pass(session, options, Goal::Plan).await?.0.report();
    show(session, &report, "Plan")?;
    if !options.terms.latest && !session.json {
        mention_overwrites(session, options, &report).await?;
    }
    Ok(Exit::of_plan(&report))
}

pub(super) async fn repair(session: &Session, options: &Repair) -> Result<Exit, Failure> {
    if options.yes {
        let (run, _) = first_pass(session, options, Goal::Repair).await?;
        return show(session, &run.report(), "Result");
    }
    let (plan, policy) = first_pass(session, options, Goal::Plan).await?;
    let mut report = plan.report();
    let mut targets = Vec::new();
    for visit in &plan.visits {
        if let Some(entry) = visit.entry().filter(|entry| can_go_ahead(entry)) {
            targets.push(Target { approved: Some(entry.effects.clone()), ..visit.target.clone() });
        }
    }
    if targets.is_empty() {
        return show(session, &report, "Plan");
    }

    let mut preview = if session.json { Page::aside() } else { Page::new() };
    render::report(&mut preview, &report, "Plan");
    match session.json {
        true => preview.eprint(),
        false => preview.print()?,
    }
    let confirmed = session.confirm(&question(&targets)).await;
    if !matches!(confirmed, Ok(true)) {
        session.show(&report, |page| _ = page.line(0, Tone::Plain, "Nothing was updated."))?;
        return confirmed.map(|_| Exit::of(&report));
    }

    let result = session.run(Goal::Repair, &policy, BTreeSet::new(), targets).await?.report();
    report.stacks.retain(|entry| !can_go_ahead(entry));
    report.absorb(result.clone());
    // People have just read about the rest.
    session.show(&report, |page| render::report(page, &result, "Result"))?;
    Ok(Exit::of(&report))
}

async fn first_pass(
    session: &Session,
    options: &Repair,
    goal: Goal,
) -> Result<(Run, Policy), Failure> {
    if options.terms.source.is_some() && options.stacks.len() != 1 {
        return Err(Failure::new("--source is one stack's template: name exactly one STACK"));
    }
    let mut policy = session.policy(&options.terms)?;
    let mut targets = Target::named(&options.stacks);
    if options.if_exists {
        targets = existing(session, targets).await?;
        // A run with no targets would take the whole account.
        if targets.is_empty() {
            return Ok((Run::default(), policy));
        }
    }
    let parameters: BTreeSet<_> = options.parameters.iter().cloned().collect();
    if let Overwrites::Latest(names) = &mut policy.overwrites {
        names.clone_from(&parameters);
    }
    let run = session.run(goal, &policy, parameters, targets).await?;
    Ok((run, policy))
}

async fn existing(session: &Session, named: Vec<Target>) -> Result<Vec<Target>, Failure> {
    let mut existing = Vec::new();
    for target in named {
        if session.engine.aws.phase(&target.stack).await? == Phase::Absent {
            let text = format!("There is no stack {} yet.", target.name());
            Page::aside().line(0, Tone::Plain, &text).eprint();
        } else {
            existing.push(target);
        }
    }
    Ok(existing)
}

fn question(targets: &[Target]) -> String {
    let what = match targets {
        [only] => only.name().to_owned(),
        several => format!("{} stacks", several.len()),
    };
    match targets.iter().find_map(|target| StackId::parse(&target.stack)) {
        Some(id) => format!("Update {what} in account {}, {}?", id.account(), id.region()),
        None => format!("Update {what}?"),
    }
}

/// Someone who has overwritten a parameter may wonder why its stacks are healthy.
async fn mention_overwrites(
    session: &Session,
    options: &Repair,
    report: &Report,
) -> Result<(), Failure> {
    let stays_behind = |entry: &&Entry| entry.pins.iter().any(|pin| !pin.needs_attention());
    let text = match report.behind + report.stacks.iter().filter(stays_behind).count() {
        0 => return Ok(()),
        1 => "1 stack is on an older version of a parameter".to_owned(),
        count => format!("{count} stacks are on older versions of parameters"),
    };
    let parameters = options.parameters.iter().map(|name| format!("/{}", name.key()));
    let parameters: Vec<_> = parameters.collect();
    let mut words = vec!["plan"];
    words.extend(options.stacks.iter().map(String::as_str));
    words.push("--latest");
    words.extend(parameters.iter().flat_map(|name| ["--parameter", name]));
    if options.if_exists {
        words.push("--if-exists");
    }
    let mut page = Page::new();
    page.blank().line(0, Tone::Plain, &format!("{text}, which blocks nothing."));
    page.command(0, "To see what the latest would change", &session.command(words).await).print()
}

fn can_go_ahead(entry: &Entry) -> bool {
    match entry.outcome {
        Outcome::Repairable | Outcome::Repairing => true,
        Outcome::Held => entry
            .reasons
            .iter()
            .all(|hold| matches!(hold.awaits, Some(Awaits::Operation | Awaits::Descendants))),
        _ => false,
    }
}

fn show(session: &Session, report: &Report, title: &str) -> Result<Exit, Failure> {
    session.show(report, |page| render::report(page, report, title))?;
    Ok(Exit::of(report))
}
