//! Sets each pin against Parameter Store. The catalog's health check needs no more than this.

use std::collections::BTreeSet;

use crate::model::{Lookup, Name, Parameter, Pin, PinState, Reference};
use crate::plan::{Answer, Parameters, Stop};

#[derive(Clone)]
pub(in crate::plan) struct Checked<'a> {
    pub reference: &'a Reference,
    /// The parameter. For a reference to a kept copy, it is the one that was copied.
    pub name: Name,
    /// The version of it that is deployed, unless the reference has no time.
    pub from: Option<Pin>,
    pub state: PinState,
    pub latest: Option<&'a Parameter>,
    /// What the reference's name and version stand for now.
    pub named: Option<&'a Parameter>,
}

impl<'a> Checked<'a> {
    pub fn is_kept(&self) -> bool {
        self.name != self.reference.name
    }

    /// The version that the reference's own pin was taken from, if it is still there.
    pub fn intact(&self) -> Option<&'a Parameter> {
        self.named.filter(|named| Some(named.pin) == self.reference.pin())
    }
}

pub(in crate::plan) fn check<'a>(
    references: &'a BTreeSet<Reference>,
    parameters: &'a Parameters,
) -> Answer<Vec<Checked<'a>>> {
    // Most pins name the latest version, so one lookup settles them.
    let mut lookups = Vec::new();
    for reference in references {
        lookups.push(Lookup::latest(&reference.name));
        lookups.extend(reference.name.copied_from().map(|(name, _)| Lookup::latest(&name)));
    }
    parameters.require(lookups)?;

    let mut older = Vec::new();
    for reference in references {
        if parameters.latest(&reference.name)?.is_some_and(|latest| is_older(reference, latest)) {
            older.push(reference.lookup());
        }
    }
    parameters.require(older)?;

    let mut checked = Vec::new();
    for reference in references {
        let own = check_one(reference, parameters)?;
        checked.push(match reference.name.copied_from() {
            Some((name, from)) => as_pin_of_original(own, name, from, parameters)?,
            None => own,
        });
    }
    Ok(checked)
}

fn is_older(reference: &Reference, latest: &Parameter) -> bool {
    reference.version.is_some_and(|version| version < latest.pin.version)
}

fn check_one<'a>(reference: &'a Reference, parameters: &'a Parameters) -> Answer<Checked<'a>> {
    let latest = parameters.latest(&reference.name)?;
    let named = match latest {
        Some(latest) if is_older(reference, latest) => parameters.get(&reference.lookup())?,
        Some(latest) if reference.version.is_none_or(|v| v == latest.pin.version) => Some(latest),
        _ => None,
    };
    let state = match (latest, named, reference.pin()) {
        (None, ..) | (_, None, None) => PinState::Missing,
        (_, Some(_), None) => PinState::Current,
        (Some(latest), _, Some(pin)) if latest.pin == pin => PinState::Current,
        (Some(latest), _, Some(pin)) if lags(pin, named, latest) => {
            return Err(Stop::Lagging(reference.name.clone()));
        }
        (_, Some(named), Some(pin)) if named.pin == pin => PinState::Behind,
        _ => PinState::Stale,
    };
    let (name, from) = (reference.name.clone(), reference.pin());
    Ok(Checked { reference, name, from, state, latest, named })
}

/// A kept pin is behind for as long as its copy can be read, even if the original is retired.
fn as_pin_of_original<'a>(
    copy: Checked<'a>,
    name: Name,
    from: Pin,
    parameters: &'a Parameters,
) -> Answer<Checked<'a>> {
    let latest = parameters.latest(&name)?;
    if latest.is_some_and(|latest| latest.pin.time < from.time) {
        return Err(Stop::Lagging(name));
    }
    let state = match (copy.state, latest) {
        (PinState::Current | PinState::Behind, _) => PinState::Behind,
        (PinState::Stale | PinState::Missing, Some(_)) => PinState::Stale,
        (PinState::Stale | PinState::Missing, None) => PinState::Missing,
    };
    Ok(Checked { name, from: Some(from), state, latest, ..copy })
}

/// Whether either read shows a moment before the pin was taken. Believing it would move a sound
/// pin, or take the stack back to a parameter that no longer exists.
fn lags(pin: Pin, named: Option<&Parameter>, latest: &Parameter) -> bool {
    const VERSIONS_KEPT: u64 = 100;
    let must_exist = (1..VERSIONS_KEPT).contains(&latest.pin.version.saturating_sub(pin.version));
    latest.pin.time < pin.time || named.map_or(must_exist, |named| named.pin.time < pin.time)
}
