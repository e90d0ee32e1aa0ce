//! Keeping the deployed value: the reference is pointed at a copy of it, so that the stack can be
//! deployed, nothing changes, and the owner's next deploy takes the new value.

use super::pins::{Assessed, Memory, Pins};
use super::running::Running;
use super::{Answer, Context, Facts};
use crate::model::{KeptCopy, Name, Parameter, ParameterType, Secret, ValueChange};

/// When a run keeps values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keeping {
    /// It only says where keeping would work.
    #[default]
    Never,
    /// Where a new value cannot go out unasked, the old one is proven, and nobody has to decide.
    WhereHeld,
    /// `--keep`.
    Always,
}

pub(super) enum Keepable<'a> {
    /// No blocking pin has a changed value.
    NothingToKeep,
    /// It is all of a stack's changed values or none, since related values must move together.
    All {
        pins: Pins<'a>,
        unproven: Vec<String>,
    },
    No {
        why: String,
    },
}

/// How one value came to be known.
enum ReadBack {
    Proven(Secret),
    /// Every live place has it, but no fingerprint confirms it.
    Agreed(Secret),
    Failed(&'static str),
}

pub(super) fn keepable<'a>(context: &Context<'a>, pins: &Pins<'a>) -> Answer<Keepable<'a>> {
    let facts = context.facts;
    let is_unchanged =
        |pin: &Assessed| pin.movement().is_some_and(|m| m.value == ValueChange::Unchanged);
    let changed: Vec<_> = pins.iter().filter(|pin| pin.blocks() && !is_unchanged(pin)).collect();
    if changed.is_empty() {
        return Ok(Keepable::NothingToKeep);
    }
    if context.occasion.copies_were_refused
        || (!context.policy.is_operator() && *facts.copies_were_refused()?)
    {
        let why = "CloudFormation refused the update that kept the deployed values. Most often the \
                   stack's role may not read /kept-by-ssm-pin/*";
        return Ok(Keepable::No { why: why.into() });
    }

    let (mut kept, mut unproven) = (pins.without(|_, _| true), Vec::new());
    for pin in changed {
        let label = facts.label(&pin.name);
        let no = |why: &str| Keepable::No { why: format!("{label} {why}") };
        let Some(name) = pin.from.and_then(|from| pin.name.copy_at(from)) else {
            return Ok(no("has no pin, or too long a name, to name a copy after"));
        };
        let existing = facts.parameters.latest(&name)?;
        if let Some(why) = obstacle(facts, pin, &name, existing)? {
            return Ok(no(why));
        }
        let value = match read_back(facts, pin, existing)? {
            ReadBack::Proven(value) => value,
            ReadBack::Agreed(value) => {
                unproven.push(label.clone());
                value
            }
            ReadBack::Failed(why) => return Ok(no(why)),
        };
        if existing.is_some_and(|it| it.value != value || it.kind != ParameterType::String) {
            return Ok(no("has a parameter with another value where its copy would go"));
        }
        kept.keep(pin.reference, KeptCopy { name, value });
    }
    Ok(Keepable::All { pins: kept, unproven })
}

fn obstacle(
    facts: &Facts,
    pin: &Assessed,
    copy: &Name,
    existing: Option<&Parameter>,
) -> Answer<Option<&'static str>> {
    let change_sets = facts.change_sets()?;
    Ok(if pin.reference.secure || pin.latest.is_some_and(Parameter::is_secure) {
        Some("is a SecureString, which is never copied")
    } else if pin.authored {
        // A copy's name would not say so, and a later overwrite would move it to the latest.
        Some("has a version that the template's author chose")
    } else if !facts.written_out.contains(&pin.reference.name) {
        Some("has a name that the template builds from pieces")
    } else if existing.is_some_and(|existing| change_sets.could_not_read(copy, existing.pin)) {
        Some(
            "has a copy that whoever deploys may not read: grant ssm:GetParameters on /kept-by-ssm-pin/*",
        )
    } else {
        None
    })
}

fn read_back(facts: &Facts, pin: &Assessed, existing: Option<&Parameter>) -> Answer<ReadBack> {
    let memory = pin.memory(facts)?;
    // Another stack may have made the copy already.
    if let Some(copy) = existing
        && pin.recognises(&memory, copy.value.expose())
    {
        return Ok(ReadBack::Proven(copy.value.clone()));
    }
    let found = match memory {
        Memory::Nothing => Running::agreed_value(facts, pin.reference)?.map(ReadBack::Agreed),
        _ => Running::proven_value(facts, pin)?.map(ReadBack::Proven),
    };
    Ok(match found {
        // Parameter Store takes neither.
        Some(ReadBack::Agreed(value))
            if value.expose().is_empty() || value.expose().contains("{{") =>
        {
            ReadBack::Failed("has a live value that no parameter could have had")
        }
        Some(found) => found,
        None => {
            ReadBack::Failed("has a deployed value that cannot be read back from the resources")
        }
    })
}
