//! Turns a batch's jobs into one slice's work, with everything that is asked twice asked once.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;

use super::Function;
use super::queue::Job;
use crate::model::Name;
use crate::reconcile::{Request, Scan, Target};

#[derive(Default)]
pub(super) struct Work {
    /// The stacks to visit, each once: the blocked ones, then the others in the order asked for.
    pub targets: Vec<Target>,
    /// Each with the parameters whose dependents it is looking for; a sweep has none.
    pub scans: Vec<(Scan, BTreeSet<Name>)>,
    pub tidy: bool,
    /// The catalog knows of stacks that read a parameter which changed.
    pub has_dependents: bool,
}

impl Function {
    /// The request is about the parameters that changed.
    pub(super) async fn gather(&self, jobs: Vec<Job>, deadline: Instant) -> (Work, Request) {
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
        let changed = searches.iter().flat_map(|(_, names)| names.clone()).collect();
        let request = self.request(changed, deadline).await;

        // Once any scan has completed the catalog, no search is needed, not even one under way.
        if !searches.is_empty() {
            match self.engine.dependents(&request.parameters).await {
                Some(dependents) => {
                    work.has_dependents = !dependents.is_empty();
                    work.targets.extend(self.engine.triage(&request, dependents).await);
                }
                None => work.scans = searches,
            }
        }
        sweeps.dedup();
        work.scans.extend(sweeps);
        work.targets = each_once(work.targets);
        work.targets.sort_by_key(|target| !target.is_blocked);
        (work, request)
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
