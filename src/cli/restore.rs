//! `restore`.

use serde_json::json;

use super::args::{Restore, Terms};
use super::page::Tone;
use super::session::Session;
use super::{Exit, Failure, uses};
use crate::model::{Name, Usage, Use};
use crate::plan::{self, Facts};
use crate::reconcile::Goal;

pub(super) async fn restore(session: &Session, options: &Restore) -> Result<Exit, Failure> {
    let (name, aws) = (&options.name, &session.engine.aws);
    let result = |outcome| json!({"format_version": 1, "parameter": name, "outcome": outcome});
    if aws.parameter(name).await?.is_some() {
        session.show(&result("exists"), |page| {
            page.line(0, Tone::Good, &format!("{name} exists, and was left as it is."));
        })?;
        return Ok(Exit::Done);
    }

    let policy = session.policy(&Terms { source: options.source.clone(), ..Terms::default() })?;
    let owner = match &options.stack {
        Some(stack) => stack.clone(),
        None => owner(session, name).await?,
    };
    let question = |facts: &Facts| Ok((plan::restoration(facts, name)?, facts.stack.id.clone()));
    let (declared, id) = session.engine.ask(&owner, &policy, question).await?;

    let what = format!("{} as {} declares it", declared.name, id.name());
    if !options.yes && !session.confirm(&format!("Create {what}?")).await? {
        session.show(&result("missing"), |_| {})?;
        return Ok(Exit::Outstanding);
    }
    aws.create_parameter(&declared).await?;
    session.show(&result("restored"), |page| {
        let repair = policy.command("repair", &format!("--parameter={name}"), &id, []);
        page.line(0, Tone::Good, &format!("Restored {what}."));
        page.command(0, "To re-pin the stacks that use it", &repair);
    })?;
    Ok(Exit::Done)
}

/// The ARN of the one stack that declares the parameter.
async fn owner(session: &Session, name: &Name) -> Result<String, Failure> {
    let policy = session.policy(&Terms::default())?;
    let run = session.run(Goal::Usage, &policy, [name.clone()].into(), Vec::new()).await?;
    let is_complete = uses::is_complete(&run);
    let mut owners = uses::usages(run);
    owners.retain(|stack| stack.uses.iter().any(Use::is_owner));
    // Another stack may have failed precisely because the name was taken.
    let has_it = |it: &Usage| it.uses.iter().any(|u| matches!(u, Use::Owner { created: true, .. }));
    if owners.iter().any(has_it) {
        owners.retain(has_it);
    }
    let problem = match owners.as_slice() {
        _ if !is_complete => "not every stack could be read".into(),
        [owner] => return Ok(owner.id.to_string()),
        [] => {
            return Err(Failure(format!(
                "no stack in this account and region declares {name}, so there is nothing to \
                 restore it from. Check the name, or have whatever made it create it again"
            )));
        }
        several => {
            let names: Vec<_> = several.iter().map(|owner| owner.name.as_str()).collect();
            format!("{name} is declared by {}", names.join(" and "))
        }
    };
    Err(Failure(format!("{problem}: name its owner with --stack")))
}
