//! The order in which to follow a change through a template's resources.

use std::collections::{BTreeMap, BTreeSet};

use super::Sides;
use crate::template::Error;

/// The resources that a change to `changed` could reach through attributes, in waves. Each wave
/// reads only from earlier ones, so its schemas can be fetched together.
pub(super) fn waves<'a>(
    resources: &BTreeMap<&'a str, Sides<'a>>,
    changed: impl Iterator<Item = &'a str>,
) -> Result<Vec<Vec<&'a str>>, Error> {
    let mut readers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (id, sides) in resources {
        for source in sides.unit().sources() {
            readers.entry(source).or_default().insert(id);
        }
    }
    let readers_of = |id: &str| readers.get(id).into_iter().flatten().copied();

    // For each resource within reach, how many others within reach it reads.
    let mut to_explore: Vec<_> = changed.collect();
    let mut waits_for: BTreeMap<_, usize> = to_explore.iter().map(|id| (*id, 0)).collect();
    while let Some(id) = to_explore.pop() {
        for reader in readers_of(id) {
            if !waits_for.contains_key(reader) {
                to_explore.push(reader);
            }
            *waits_for.entry(reader).or_default() += 1;
        }
    }

    let mut waves = Vec::new();
    let mut wave: Vec<_> = waits_for.extract_if(.., |_, n| *n == 0).map(|(id, _)| id).collect();
    while !wave.is_empty() {
        let mut next = Vec::new();
        for reader in wave.iter().flat_map(|id| readers_of(id)) {
            let count = waits_for.entry(reader).or_insert(1);
            *count -= 1;
            if *count == 0 {
                waits_for.remove(reader);
                next.push(reader);
            }
        }
        waves.push(wave);
        wave = next;
    }
    match waits_for.keys().next() {
        Some(id) => Err(Error::Cycle(format!("or before the resource {id}"))),
        None => Ok(waves),
    }
}
