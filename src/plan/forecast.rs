//! What recreating a parameter with a new value would do. The facts are made to show it recreated,
//! and the planner is asked as usual.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::choice::{self, Choice};
use super::pins::{self, Pins};
use super::proposal::Proposal;
use super::resource_types::FUNCTION;
use super::{
    Actor, Answer, Context, Fact, Facts, Findings, Keeping, Mode, Need, Occasion, Overwrites,
    Policy, Stop, lost, notes, tree, usage,
};
use crate::model::{
    Awaits, Code, Fate, Fingerprint, Forecast, Hold, Name, NoteCode, Parameter, ParameterType, Pin,
    RepairKind, Secret, Takes,
};

/// No parameter has it, it looks like no stand-in, and it is over no limit.
const UNKNOWN_VALUE: &str = "\0";

/// A parameter as it would be if it were deleted and created again.
pub struct Recreation {
    name: Name,
    new: Parameter,
    /// Of the pinned versions, which would be gone.
    fingerprints: Vec<(Pin, Fingerprint)>,
}

pub fn recreation(facts: &Facts, name: &Name) -> Answer<Recreation> {
    let latest = facts.parameters.latest(name)?;
    let (mut fingerprints, mut time) = (Vec::new(), facts.now.max(facts.stack.revision.updated));
    for pin in pins::check(&facts.versioned, &facts.parameters)? {
        time = time.max(pin.from.map_or(0, |from| from.time));
        if pin.reference.name == *name
            && let Some(intact) = pin.intact()
        {
            fingerprints.push((intact.pin, Fingerprint::of(&intact.as_version(name, intact.pin))));
        }
    }
    let new = Parameter {
        pin: Pin { version: 1, time: time + 1 },
        kind: latest.map_or_else(|| type_wanted(facts, name), |latest| latest.kind),
        value: Secret::new(UNKNOWN_VALUE),
    };
    Ok(Recreation { name: name.clone(), new, fingerprints })
}

/// One that is missing is taken to come back as the stack needs it.
fn type_wanted(facts: &Facts, name: &Name) -> ParameterType {
    let pinned = facts.versioned.iter().filter(|reference| reference.name == *name).map(Takes::of);
    let unpinned = facts.unpinned_inputs_from(name).into_iter().map(|input| input.takes);
    let readers: Vec<_> = pinned.chain(unpinned).collect();
    if readers.contains(&Takes::SecureString) {
        ParameterType::SecureString
    } else if readers.contains(&Takes::StringList) {
        ParameterType::StringList
    } else {
        ParameterType::String
    }
}

impl Facts {
    /// Until [`Self::stop_supposing`], the parameter reads as recreated.
    pub fn suppose(&mut self, Recreation { name, new, fingerprints }: Recreation) {
        for (pin, fingerprint) in fingerprints {
            self.learn(Need::Fingerprint(name.clone(), pin), Fact::Fingerprint(Some(fingerprint)));
        }
        self.parameters.supposed = Some((name, new));
    }

    pub fn stop_supposing(&mut self) {
        self.parameters.supposed = None;
    }
}

/// For facts that suppose `name` recreated. `operator` is the command's own policy.
pub fn forecast(facts: &Facts, operator: &Policy, name: &Name) -> Answer<Forecast> {
    if usage::ways_of_reading(facts, name).is_empty() {
        return Ok(Forecast::of(Fate::Deployable));
    }
    let needs_repair = usage::is_blocked_by_pin(facts, name)?;
    let lacks_input = !notes::of_inputs(facts, facts.unpinned_inputs_from(name))?.is_empty();
    let unaided = if needs_repair || lacks_input { Fate::Blocked } else { Fate::Deployable };
    let forecast = if needs_repair {
        of_repair(facts, &repairer(operator, name), name)
    } else {
        of_next_update(facts, operator, name, unaided)
    };
    // What stops the planner here would stop the repair.
    let obstacle = match forecast {
        Err(Stop::Refused(reason)) => reason,
        Err(Stop::Template(error)) => error.to_string(),
        other => return other,
    };
    Ok(Forecast { obstacle: Some(obstacle), ..Forecast::of(unaided) })
}

/// The function with its default settings if there is one, and otherwise the command.
fn repairer(operator: &Policy, name: &Name) -> Policy {
    if !operator.has_bucket {
        return operator.clone();
    }
    let resource_types = vec![WildMatch::new(FUNCTION)];
    Policy {
        actor: Actor::Function { mode: Mode::Repair, resource_types },
        overwrites: Overwrites::Followed { globs: Vec::new(), announced: [name.clone()].into() },
        keeping: Keeping::WhereHeld,
        ..operator.clone()
    }
}

/// Nothing has to move, so this is what `repair --latest` would meet.
fn of_next_update(facts: &Facts, operator: &Policy, name: &Name, fate: Fate) -> Answer<Forecast> {
    let overwrites = Overwrites::Latest(BTreeSet::from([name.clone()]));
    let (policy, occasion) = (Policy { overwrites, ..operator.clone() }, Occasion::default());
    let context = Context::new(facts, &policy, &occasion);
    let pins = Pins::assess(&context)?;
    lost::settle_question_marks(facts)?;
    let proposal = Proposal::new(&context, &pins, &Findings::default())?;
    Ok(Forecast { reasons: lasting(&proposal), effects: proposal.effects, ..Forecast::of(fate) })
}

fn of_repair(facts: &Facts, policy: &Policy, name: &Name) -> Answer<Forecast> {
    let occasion = Occasion::default();
    let context = Context::new(facts, policy, &occasion);
    let Some(chosen) = propose(&context)? else {
        return Ok(Forecast::of(Fate::Deployable));
    };
    let mut forecast = Forecast::of(Fate::Repaired);
    let mut rollout = None;
    if chosen.draft.kind == RepairKind::Keep {
        // A keep changes nothing. What matters is what it puts off, and why.
        forecast.after_recreate = Fate::Kept;
        let policy = Policy { keeping: Keeping::Never, ..policy.clone() };
        rollout = propose(&Context::new(facts, &policy, &occasion))?;
    }
    let rollout = rollout.as_ref().unwrap_or(&chosen);
    (forecast.effects, forecast.reasons) = (rollout.effects.clone(), lasting(rollout));

    if !lasting(&chosen).is_empty() {
        let not_kept = chosen.findings.notes.iter().find(|note| note.code == NoteCode::NotKept);
        forecast.obstacle = not_kept.map(|note| note.message.clone());
    } else if context.mode() != Mode::Repair {
        forecast.obstacle = Some("the Mode of its Custom::SsmPin leaves repairs to you".into());
    } else if let Some(hold) = nested_reader(&context, name)? {
        forecast.reasons.push(hold);
    } else {
        // Only writing the template shows that it can be written.
        chosen.draft.template(facts)?;
        return Ok(forecast);
    }
    Ok(Forecast { after_recreate: Fate::Blocked, ..forecast })
}

fn propose(context: &Context) -> Answer<Option<Box<Proposal>>> {
    Ok(match choice::choose(context, Pins::assess(context)?, &Findings::default())? {
        Choice::Repair(proposal) => Some(proposal),
        Choice::LeaveAlone => None,
    })
}

/// The holds that time alone does not clear.
fn lasting(proposal: &Proposal) -> Vec<Hold> {
    let lasts = |hold: &&Hold| matches!(hold.awaits, None | Some(Awaits::Parameter));
    proposal.holds.iter().filter(lasts).cloned().collect()
}

/// Nested stacks are read as they are now. One that reads the parameter too would hold its parent's
/// repair unless its own had rolled the value out, which cannot be seen from here.
fn nested_reader(context: &Context, name: &Name) -> Answer<Option<Hold>> {
    let children = tree::children(context.facts)?;
    if children.is_empty() {
        return Ok(None);
    }
    let mut descendants = context.facts.descendants(children)?.iter();
    let Some(reader) = descendants.find(|it| it.versions.keys().any(|read| read.name == *name))
    else {
        return Ok(None);
    };
    let message = format!(
        "its nested stack {} reads the parameter too, and holds this repair unless it has taken \
         the new value by then",
        reader.id.name()
    );
    let hold = Hold::new(Code::Nested, message);
    Ok(if context.is_waived(&hold) { None } else { Some(hold) })
}
