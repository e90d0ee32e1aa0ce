//! `plan` and `repair`.

use std::collections::BTreeSet;

use super::args::Repair;
use super::page::Page;
use super::session::Session;
use super::{Exit, Failure, render};
use crate::model::{Awaits, Entry, Outcome, Report};
use crate::plan::{Overwrites, Policy};
use crate::reconcile::{Goal, Run, Target};

pub(super) async fn plan(session: &Session, options: &Repair) -> Result<Exit, Failure> {
    let (run, _) = first_pass(session, options, Goal::Plan).await?;
    show(session, &run.report(), "Plan")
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
    let question = match targets.as_slice() {
        [only] => format!("Update {}?", only.name()),
        several => format!("Update {} stacks?", several.len()),
    };
    let confirmed = session.confirm(&question).await;
    if !matches!(confirmed, Ok(true)) {
        session.show(&report, |_| {})?;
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
    let targets = Target::named(&options.stacks);
    let parameters: BTreeSet<_> = options.parameters.iter().cloned().collect();
    if let Overwrites::Latest(names) = &mut policy.overwrites {
        names.clone_from(&parameters);
    }
    let run = session.run(goal, &policy, parameters, targets).await?;
    Ok((run, policy))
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
