//! Tells a version that the template's author chose from one that CloudFormation pinned.

use std::collections::{BTreeMap, BTreeSet};

use super::Checked;
use crate::model::{PinState, Reference};
use crate::plan::{Answer, Facts, Stop};

/// The references in the Original template, each with the resources that hold it.
type Written = BTreeMap<Reference, BTreeSet<String>>;

pub(super) fn is_authored(facts: &Facts, pin: &Checked, written: &Written) -> Answer<bool> {
    if pin.is_kept() {
        return Ok(false);
    }
    let untimed = |reference: &Reference| Reference { time: None, ..reference.clone() };
    let chosen = untimed(pin.reference);
    if *pin.reference == chosen {
        return Ok(true);
    }
    // A bare version that is still bare was not pinned, so no pin came from it.
    if !written.contains_key(&chosen) || facts.versioned.contains(&chosen) {
        return Ok(false);
    }

    // The same pin may also have come from a plain name, unless that has a pin of its own.
    let plain = Reference { version: None, ..chosen.clone() };
    let mut namesakes = facts.versioned.iter().filter(|other| other.name == chosen.name);
    let plain_has_own_pin = namesakes.any(|other| !written.contains_key(&untimed(other)));
    let is_also_plain =
        written.contains_key(pin.reference) || (written.contains_key(&plain) && !plain_has_own_pin);
    let would_part = pin.named.zip(pin.latest).is_some_and(|(a, b)| a.pin != b.pin);
    if is_also_plain && would_part && pin.state == PinState::Stale {
        return Err(Stop::Refused(format!(
            "the template names {} both with a version and without, and the stored pins do not say \
             which is which. Update the stack directly, from its own source",
            facts.label(&chosen.name)
        )));
    }
    Ok(true)
}

/// The resources that name the reference's parameter, but never with its version.
pub(super) fn plain_holders(reference: &Reference, written: &Written) -> BTreeSet<String> {
    let chosen = Reference { time: None, ..reference.clone() };
    let plain = Reference { version: None, ..chosen.clone() };
    let Some(by_version) = written.get(&chosen) else {
        return BTreeSet::new();
    };
    // After a repair the Original is ours, and has a whole pin where the plain name was.
    let holders = [&plain, reference].into_iter().filter_map(|it| written.get(it)).flatten();
    holders.filter(|id| !by_version.contains(*id)).cloned().collect()
}
