//! Tells from the catalog and Parameter Store alone which stacks need a visit, and which first.

use std::collections::{BTreeMap, BTreeSet};

use futures::future;

use super::{CATALOG_PATIENCE, Cause, Engine, Request, STACKS_AT_ONCE, Target};
use crate::model::{Listing, Lookup, Name, Record, Revision, StackId};
use crate::plan::{self, Health, Need, Parameters, Stop, Thoroughness};

/// How many calls may be refused in the search for the parameters that cannot be read.
const MAX_REFUSALS: usize = 24;

#[derive(Default)]
pub(super) struct Screened {
    /// The stacks that need a visit.
    pub suspects: BTreeMap<StackId, Health>,
    /// How many of the others are healthy. The rest do not use the request's parameters.
    pub healthy: usize,
    /// What the others use, if that is the question.
    pub listings: Vec<Listing>,
}

impl Engine {
    /// The stacks that read these parameters, if the catalog can be trusted to know them all.
    pub async fn dependents(&self, names: &BTreeSet<Name>) -> Option<Vec<StackId>> {
        let (catalog, scope) = (self.catalog.as_ref()?, self.scope.to_string());
        let read = future::try_join(catalog.is_complete(&scope), catalog.dependents(names));
        match tokio::time::timeout(CATALOG_PATIENCE, read).await {
            Ok(Ok((true, ids))) => {
                Some(ids.into_iter().filter(|id| self.scope.includes(id.name())).collect())
            }
            Ok(Ok((false, _))) | Err(_) => None,
            Ok(Err(error)) => {
                tracing::warn!(%error, "the catalog is unreadable");
                None
            }
        }
    }

    /// Those of the request's `dependents` that need a visit. An ordinary overwrite calls for none.
    pub async fn triage(&self, request: &Request, dependents: Vec<StackId>) -> Vec<Target> {
        let target = |id: &StackId, health| Target {
            is_blocked: health == Health::Blocked,
            ..Target::new(id.as_str(), Cause::Dependent)
        };
        // So few are visited sooner than they are screened.
        let (Some(catalog), true) = (&self.catalog, dependents.len() > STACKS_AT_ONCE) else {
            return dependents.iter().map(|id| target(id, Health::Blocked)).collect();
        };
        let screening = async {
            // A record may be behind its stack, but then that stack's status event is on the way.
            let mut records = catalog.latest_records(&dependents).await;
            for record in &mut records {
                record.take_if(|record| !request.is_about(record));
            }
            self.screen(request, dependents.iter().zip(records), Thoroughness::Quick).await
        };
        match tokio::time::timeout(CATALOG_PATIENCE, screening).await {
            Ok(screened) => {
                screened.suspects.iter().map(|(id, health)| target(id, *health)).collect()
            }
            Err(_) => dependents.iter().map(|id| target(id, Health::Suspect)).collect(),
        }
    }

    /// The record of each stack at its revision: the command's own, or else the catalog's.
    pub(super) async fn records(&self, stacks: &[(StackId, Revision)]) -> Vec<Option<Record>> {
        let (mut records, mut lacking) = (Vec::new(), Vec::new());
        for (id, revision) in stacks {
            let cached = self.cache.as_ref().and_then(|cache| cache.record(id, revision));
            if cached.is_none() {
                lacking.push((id.clone(), revision.clone()));
            }
            records.push(cached);
        }
        if let Some(catalog) = &self.catalog {
            let gaps = records.iter_mut().filter(|record| record.is_none());
            for (gap, record) in gaps.zip(catalog.records(&lacking).await) {
                *gap = record;
            }
        }
        records
    }

    pub(super) async fn screen(
        &self,
        request: &Request,
        stacks: impl IntoIterator<Item = (&StackId, Option<Record>)>,
        thoroughness: Thoroughness,
    ) -> Screened {
        let (mut screened, mut undecided) = (Screened::default(), Vec::new());
        for (id, record) in stacks {
            match record {
                Some(record) if !request.is_about(&record) => {}
                Some(record) if !request.goal.is_about_usage() => undecided.push(record),
                Some(record) => match record.listing() {
                    Some(listing) if request.lists_everything() => screened.listings.push(listing),
                    Some(listing) if listing.parameters.is_empty() => {}
                    _ => drop(screened.suspects.insert(id.clone(), Health::Suspect)),
                },
                None => drop(screened.suspects.insert(id.clone(), Health::Suspect)),
            }
        }

        // All the stacks ask for their parameters together, so that they share calls.
        let (mut parameters, mut asked) = (Parameters::default(), BTreeSet::new());
        let now = self.aws.now();
        while !undecided.is_empty() {
            let mut lookups = BTreeSet::new();
            for record in std::mem::take(&mut undecided) {
                match plan::health(&record, &parameters, &request.policy, thoroughness, now) {
                    Ok(Health::Healthy) => screened.healthy += 1,
                    Ok(health) => drop(screened.suspects.insert(record.stack, health)),
                    // One that was asked for before cannot be read. A visit will say why.
                    Err(Stop::Needs(needs)) if needs.is_disjoint(&asked) => {
                        lookups.extend(needs.iter().filter_map(Need::lookup).cloned());
                        undecided.push(record);
                    }
                    Err(_) => drop(screened.suspects.insert(record.stack, Health::Suspect)),
                }
            }
            asked.extend(lookups.iter().cloned().map(Need::Parameter));
            self.read_what_can_be(&Vec::from_iter(lookups), &mut parameters).await;
        }
        screened
    }

    /// One parameter that may not be read fails its whole call, so a refused list is halved.
    async fn read_what_can_be(&self, lookups: &[Lookup], parameters: &mut Parameters) {
        let (mut lists, mut refusals) = (vec![lookups], 0);
        while let Some(list) = lists.pop() {
            match self.aws.parameters(list).await {
                Ok(answers) => parameters.learn(answers),
                Err(error) if error.is_transient() || refusals == MAX_REFUSALS => return,
                Err(_) => {
                    refusals += 1;
                    if list.len() > 1 {
                        lists.extend(<[_; 2]>::from(list.split_at(list.len() / 2)));
                    }
                }
            }
        }
    }
}
