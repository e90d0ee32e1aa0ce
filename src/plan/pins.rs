//! The state of each pin, and where a repair moves it.

use std::collections::BTreeSet;

use super::{Answer, Context, Facts, Need, Parameters, Stop};
use crate::model::{
    Fingerprint, Lookup, Parameter, Pin, PinReport, PinState, Reference, ValueChange,
};
use crate::template::Template;

/// A reference set against Parameter Store alone.
pub(super) struct Checked<'a> {
    pub reference: &'a Reference,
    pub state: PinState,
    pub latest: Option<&'a Parameter>,
    /// The version that the reference names, as it is now.
    pub named: Option<&'a Parameter>,
}

impl<'a> Checked<'a> {
    /// The version that the pin was taken from, if it is still there.
    pub fn intact(&self) -> Option<&'a Parameter> {
        self.named.filter(|p| Some(p.pin) == self.reference.pin())
    }
}

pub(super) fn check<'a>(
    references: &'a BTreeSet<Reference>,
    parameters: &'a Parameters,
) -> Answer<Vec<Checked<'a>>> {
    // Most pins name the latest version, so one lookup settles them.
    let latest = |reference: &Reference| parameters.get(&Lookup::latest(&reference.name));
    let is_older = |reference: &Reference, latest: &Parameter| {
        reference.version.is_some_and(|v| v < latest.pin.version)
    };
    parameters.require(references.iter().map(|r| Lookup::latest(&r.name)))?;
    let older = references.iter().filter(|r| matches!(latest(r), Ok(Some(p)) if is_older(r, p)));
    parameters.require(older.map(Reference::lookup))?;

    let checked = references.iter().map(|reference| {
        let latest = latest(reference)?;
        let named = match latest {
            Some(latest) if is_older(reference, latest) => parameters.get(&reference.lookup())?,
            _ => latest.filter(|latest| reference.version == Some(latest.pin.version)),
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
        Ok(Checked { reference, state, latest, named })
    });
    checked.collect()
}

/// Whether either read shows a moment before the pin was taken. Believing it would move a sound
/// pin, or take the stack back to a parameter that no longer exists.
fn lags(pin: Pin, named: Option<&Parameter>, latest: &Parameter) -> bool {
    const VERSIONS_KEPT: u64 = 100;
    let must_exist = (1..VERSIONS_KEPT).contains(&latest.pin.version.saturating_sub(pin.version));
    latest.pin.time < pin.time || named.map_or(must_exist, |named| named.pin.time < pin.time)
}

pub(super) struct Assessed<'a> {
    pub reference: &'a Reference,
    pub state: PinState,
    /// The author wrote the version, so it is not ours to change.
    pub authored: bool,
    /// The version that the update will read.
    pub target: Option<&'a Parameter>,
    /// Set if the repair moves the pin.
    pub value: Option<ValueChange>,
    /// False if it was stale before ssm-pin first saw it.
    pub seen_healthy: bool,
}

pub(super) struct Pins<'a>(Vec<Assessed<'a>>);

impl<'a> Pins<'a> {
    pub fn assess(context: &Context<'a>) -> Answer<Self> {
        let Context { facts, policy, occasion, .. } = *context;
        let mut checked = check(&facts.versioned, &facts.parameters)?;
        let mut moving = Vec::new();
        for pin in &mut checked {
            if let (PinState::Behind, Some(stamp)) = (pin.state, pin.reference.pin()) {
                let key = (pin.reference.name.clone(), stamp);
                if occasion.mismatched.contains(&key)
                    || facts.change_sets()?.mismatched.contains(&key)
                {
                    pin.state = PinState::Stale;
                }
            }
            moving.push(match (pin.state, pin.reference.pin()) {
                (PinState::Stale, _) => true,
                (PinState::Behind, Some(stamp)) => {
                    policy.overwrites.reason_to_move(facts, &pin.reference.name, stamp)?.is_some()
                }
                _ => false,
            });
        }

        let mut written = BTreeSet::new();
        if moving.contains(&true) {
            let gone = checked.iter().filter(|pin| pin.state == PinState::Stale);
            let prints = gone.filter_map(|Checked { reference, .. }| {
                Some(Need::Fingerprint(reference.name.clone(), reference.pin()?))
            });
            facts.require(prints.chain([Need::Original]))?;
            written = Template::authored_references(facts.original()?, &facts.stack)?;
        }
        let assessed = checked.into_iter().zip(moving).map(|(pin, moving)| {
            let authored = is_authored(facts, &pin, moving, &written)?;
            assess(facts, &pin, moving, authored)
        });
        assessed.collect::<Answer<_>>().map(Self)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Assessed<'a>> {
        self.0.iter()
    }

    pub fn get(&self, reference: &Reference) -> Option<&Assessed<'a>> {
        self.iter().find(|pin| pin.reference == reference)
    }

    pub fn moving(&self) -> impl Iterator<Item = &Assessed<'a>> {
        self.iter().filter(|pin| pin.value.is_some())
    }

    /// Those that move, or will once their parameter exists.
    pub fn needing_attention(&self) -> impl Iterator<Item = &Assessed<'a>> {
        self.iter().filter(|pin| pin.value.is_some() || pin.state == PinState::Missing)
    }

    pub fn need_attention(&self) -> bool {
        self.needing_attention().next().is_some()
    }

    pub fn report(&self, facts: &Facts) -> Vec<PinReport> {
        let pins = self.iter().filter(|pin| pin.state != PinState::Current);
        let reports = pins.map(|pin| PinReport {
            parameter: facts.label(&pin.reference.name),
            state: pin.state,
            from: match pin.reference.pin() {
                Some(stamp) => stamp.to_string(),
                None => pin.reference.version.unwrap_or_default().to_string(),
            },
            to: pin.value.and(pin.target).map(|target| target.pin),
            value: pin.value,
        });
        reports.collect()
    }
}

/// Whether the pin's version is its author's choice. `written` is what the Original template says.
fn is_authored(
    facts: &Facts,
    pin: &Checked,
    moving: bool,
    written: &BTreeSet<Reference>,
) -> Answer<bool> {
    let bare = Reference { time: None, ..pin.reference.clone() };
    if *pin.reference == bare {
        return Ok(true);
    }
    // A bare version that is still bare was not pinned, so no pin came from it.
    let authored = written.contains(&bare) && !facts.versioned.contains(&bare);
    // The same pin may also have come from a plain name, unless that has a pin of its own.
    let unchosen = |other: &Reference| {
        other.name == bare.name && !written.contains(&Reference { time: None, ..other.clone() })
    };
    let plain = Reference { version: None, ..bare.clone() };
    let also_versionless = written.contains(pin.reference)
        || (written.contains(&plain) && !facts.versioned.iter().any(unchosen));
    let diverge = pin.named.zip(pin.latest).is_some_and(|(a, b)| a.pin != b.pin);
    if authored && also_versionless && diverge && moving && pin.state == PinState::Stale {
        return Err(Stop::Refused(format!(
            "the template names {} both with a version and without, and the stored pins do not say \
             which is which. Update the stack directly, from its own source",
            facts.label(&bare.name)
        )));
    }
    Ok(authored)
}

fn assess<'a>(
    facts: &Facts,
    pin: &Checked<'a>,
    moving: bool,
    authored: bool,
) -> Answer<Assessed<'a>> {
    let moving = moving && !(authored && pin.state == PinState::Behind);
    let target = if moving && !authored { pin.latest } else { pin.named };
    let mut assessed = Assessed {
        reference: pin.reference,
        state: if target.is_some() { pin.state } else { PinState::Missing },
        authored,
        target,
        value: None,
        seen_healthy: true,
    };
    if let (true, Some(target), Some(from)) = (moving, target, pin.reference.pin()) {
        let name = &pin.reference.name;
        let deployed = match pin.intact() {
            Some(intact) => Some(Fingerprint::of(&intact.as_version(name, from))),
            None => facts.fingerprint(name.clone(), from)?.clone(),
        };
        assessed.seen_healthy = deployed.is_some();
        assessed.value = Some(match deployed {
            Some(deployed) if deployed.matches(&target.as_version(name, from)) => {
                ValueChange::Unchanged
            }
            // The same text encrypts differently each time.
            Some(_) if !target.is_secure() => ValueChange::Changed,
            _ => ValueChange::Unknown,
        });
    }
    Ok(assessed)
}
