//! Turns a batch's jobs into one slice's work, with everything that is asked twice asked once.

use std::collections::{BTreeMap, BTreeSet};

use super::Function;
use super::queue::Job;
use crate::model::Name;
use crate::reconcile::{Scan, Target};

#[derive(Default)]
pub(super) struct Work {
    /// The parameters that changed.
    pub changed: BTreeSet<Name>,
    /// The stacks to visit, each once, in the order in which they were asked for.
    pub targets: Vec<Target>,
    /// Each with the parameters whose dependents it is looking for; a sweep has none.
    pub scans: Vec<(Scan, BTreeSet<Name>)>,
    pub tidy: bool,
}

impl Function {
    pub(super) async fn gather(&self, jobs: Vec<Job>) -> Work {
        let mut work = Work::default();
        let (mut just_changed, mut searches, mut sweeps) =
            (BTreeSet::new(), Vec::new(), Vec::new());
        for job in jobs {
            match job {
                Job::Parameters { names } => just_changed.extend(names),
                Job::Stacks { targets } => work.targets.extend(targets),
                Job::Scan { scan, names } if names.is_empty() => sweeps.push((scan, names)),
                Job::Scan { scan, names } => searches.push((scan, names)),
                Job::Tidy => work.tidy = true,
            }
        }
        if !just_changed.is_empty() {
            searches.push((Scan::default(), just_changed));
        }
        work.changed = searches.iter().flat_map(|(_, names)| names.clone()).collect();

        // Once any scan has completed the catalog, no search is needed, not even one under way.
        if !searches.is_empty() {
            match self.engine.dependents(&work.changed).await {
                Some(dependents) => work.targets.extend(dependents),
                None => work.scans = searches,
            }
        }
        sweeps.dedup();
        work.scans.extend(sweeps);
        work.targets = each_once(work.targets);
        work
    }
}

fn each_once(listed: Vec<Target>) -> Vec<Target> {
    let mut targets: Vec<Target> = Vec::new();
    let mut places: BTreeMap<String, usize> = BTreeMap::new();
    for target in listed {
        match places.get(&target.stack) {
            Some(place) => targets[*place].merge(target),
            None => {
                places.insert(target.stack.clone(), targets.len());
                targets.push(target);
            }
        }
    }
    targets
}
