//! `uses`. `docs/uses.md` is its manual.

mod text;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::args::{Terms, Uses};
use super::session::Session;
use super::{Exit, Failure};
use crate::aws::Kind;
use crate::model::{Fate, Lookup, Name, NoteCode, Outcome, StackId, Usage};
use crate::reconcile::{Found, Goal, Run};

#[derive(Serialize)]
struct Document<'a, S> {
    format_version: u32,
    /// The only one that was named.
    #[serde(flatten)]
    only: Option<&'a Users<S>>,
    parameters: &'a [Users<S>],
    #[serde(skip_serializing_if = "Option::is_none")]
    repairer: Option<Repairer>,
    /// False if some stack could not be read.
    complete: bool,
}

/// Whose repair is predicted.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Repairer {
    Function,
    Command,
}

#[derive(Serialize)]
struct Users<S> {
    parameter: String,
    /// Only a parameter that was named is looked up.
    #[serde(skip_serializing_if = "Option::is_none")]
    exists: Option<bool>,
    stacks: Vec<S>,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    id: StackId,
}

pub(super) async fn show(session: &Session, options: &Uses) -> Result<Exit, Failure> {
    let names: BTreeSet<_> = options.names.iter().cloned().collect();
    if names.is_empty() && !options.check {
        return list(session).await;
    }
    let policy = session.policy(&Terms::default())?;
    let repairer = if policy.has_bucket { Repairer::Function } else { Repairer::Command };
    let run = session.run(Goal::Forecast, &policy, names.clone(), Vec::new()).await?;
    let complete = is_complete(&run);

    let found = usages(run).into_iter().map(|usage| (usage.parameter.clone(), usage));
    let parameters = by_parameter(look_up(session, &names).await?, found);
    let only = if options.names.len() == 1 { parameters.first() } else { None };
    let document = Document {
        format_version: 1,
        only,
        parameters: &parameters,
        repairer: Some(repairer),
        complete,
    };
    session.show(&document, |page| {
        if names.is_empty() {
            text::risks(page, &parameters, repairer);
        } else {
            text::forecasts(page, &parameters, repairer);
        }
        text::gaps(page, complete);
    })?;

    let mut stacks = parameters.iter().flat_map(|users| &users.stacks);
    Ok(if !complete {
        Exit::Error
    } else if stacks.any(|stack| is_broken(stack) || (options.check && would_block(stack))) {
        Exit::Outstanding
    } else {
        Exit::Done
    })
}

async fn list(session: &Session) -> Result<Exit, Failure> {
    let policy = session.policy(&Terms::default())?;
    let run = session.run(Goal::Usage, &policy, BTreeSet::new(), Vec::new()).await?;
    let (complete, mut listings) = (is_complete(&run), run.listings);
    for visit in run.visits {
        if let Found::Listing(listing) = visit.found {
            listings.push(listing);
        }
    }
    listings.sort_by(|a, b| a.stack.name().cmp(b.stack.name()));

    let mut found = Vec::new();
    for listing in listings {
        for parameter in listing.parameters {
            let id = listing.stack.clone();
            found.push((parameter, Listed { name: id.name().to_owned(), id }));
        }
    }
    let parameters = &by_parameter(Vec::new(), found);
    let document = Document { format_version: 1, only: None, parameters, repairer: None, complete };
    session.show(&document, |page| {
        text::listing(page, parameters);
        text::gaps(page, complete);
    })?;
    Ok(if complete { Exit::Done } else { Exit::Error })
}

/// The named parameters, with no stacks yet. Who uses one can be told without the right to read it.
async fn look_up(session: &Session, names: &BTreeSet<Name>) -> Result<Vec<Users<Usage>>, Failure> {
    let lookups: Vec<_> = names.iter().map(Lookup::latest).collect();
    let answers = match session.engine.aws.parameters(&lookups).await {
        Err(error) if error.kind == Kind::Denied => BTreeMap::new(),
        answers => answers?,
    };
    let named = lookups.iter().map(|lookup| Users {
        parameter: lookup.name.to_string(),
        exists: answers.get(lookup).map(Option::is_some),
        stacks: Vec::new(),
    });
    Ok(named.collect())
}

fn by_parameter<S>(
    named: Vec<Users<S>>,
    found: impl IntoIterator<Item = (String, S)>,
) -> Vec<Users<S>> {
    // A leading slash is only spelling.
    let key = |parameter: &str| parameter.trim_start_matches('/').to_owned();
    let mut all: BTreeMap<_, _> = named.into_iter().map(|it| (key(&it.parameter), it)).collect();
    for (parameter, stack) in found {
        let entry = all.entry(key(&parameter));
        entry.or_insert(Users { parameter, exists: None, stacks: Vec::new() }).stacks.push(stack);
    }
    all.into_values().collect()
}

pub(super) fn is_complete(run: &Run) -> bool {
    let report = run.report();
    report.complete && report.count(Outcome::Error) == 0
}

/// In the order of the stacks' names.
pub(super) fn usages(run: Run) -> Vec<Usage> {
    let mut all = Vec::new();
    for visit in run.visits {
        if let Found::Usage(usages) = visit.found {
            all.extend(usages);
        }
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

/// Whether something is wrong with the parameter already.
fn is_broken(stack: &Usage) -> bool {
    let mut codes = stack.notes.iter().map(|note| note.code);
    stack.blocked
        || codes.any(|code| matches!(code, NoteCode::OwnedMissing | NoteCode::InputMissing))
}

fn would_block(stack: &Usage) -> bool {
    stack.forecast.as_ref().is_some_and(|forecast| forecast.after_recreate == Fate::Blocked)
}
