//! Tells from the catalog and Parameter Store alone which stacks need no visit.

use std::collections::BTreeSet;

use super::{Engine, Goal, Request};
use crate::model::{Record, StackId};
use crate::plan::{self, Health, Need, Parameters, Stop, Thoroughness};

#[derive(Default)]
pub(super) struct Screened {
    /// The stacks that need a visit.
    pub suspects: BTreeSet<StackId>,
    /// How many of the others are healthy. The rest do not use the request's parameters.
    pub healthy: usize,
}

impl Engine {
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
                Some(record) if request.goal != Goal::Usage => undecided.push(record),
                _ => drop(screened.suspects.insert(id.clone())),
            }
        }

        // All the stacks ask for their parameters together, so that they share calls.
        let (mut parameters, now) = (Parameters::default(), self.aws.now());
        while !undecided.is_empty() {
            let mut lookups = BTreeSet::new();
            for record in std::mem::take(&mut undecided) {
                match plan::health(&record, &parameters, &request.policy, thoroughness, now) {
                    Ok(Health::Healthy) => screened.healthy += 1,
                    Err(Stop::Needs(needs)) => {
                        lookups.extend(needs.iter().filter_map(Need::lookup).cloned());
                        undecided.push(record);
                    }
                    Ok(Health::Suspect) | Err(_) => drop(screened.suspects.insert(record.stack)),
                }
            }
            match self.aws.parameters(&Vec::from_iter(lookups)).await {
                Ok(answers) => parameters.learn(answers),
                // One unreadable parameter fails its whole batch. Visits find whose it is.
                Err(_) => screened.suspects.extend(undecided.drain(..).map(|record| record.stack)),
            }
        }
        screened
    }
}
