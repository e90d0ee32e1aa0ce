//! Creates the parameters that hold kept values. One is never overwritten, and never deleted.

use std::collections::BTreeMap;

use super::observe::Observation;
use super::{Engine, Error, Request};
use crate::aws::{self, Polling};
use crate::model::{Declaration, KeptCopy, Lookup, Parameter, Pin, RepairKind};
use crate::plan::{self, Occasion, Verdict};

const DESCRIPTION: &str = "A deployed value that ssm-pin has kept. Deleting or changing it blocks \
                           the stacks that still use it: see ssm-pin status.";

/// What the copies' names stand for now.
pub enum Copies {
    /// Each has the right value, in this version.
    InPlace(BTreeMap<Lookup, Pin>),
    /// Someone else has put another value under one's name.
    Taken,
}

impl Engine {
    pub async fn make_copies(&self, copies: &[KeptCopy]) -> Result<Copies, aws::Error> {
        let mut versions = BTreeMap::new();
        for copy in copies {
            let found = match self.aws.parameter(&copy.name).await? {
                Some(found) => found,
                None => self.create_copy(copy).await?,
            };
            if found.value != copy.value {
                return Ok(Copies::Taken);
            }
            versions.insert(Lookup::latest(&copy.name), found.pin);
        }
        Ok(Copies::InPlace(versions))
    }

    /// So that each sweep does not send the same update again. It is for a stack that is held after
    /// CloudFormation refused the keep that was planned on that `occasion`.
    pub(super) async fn remember_refused_keep(
        &self,
        request: &Request,
        occasion: &Occasion,
        observation: &mut Observation,
    ) -> Result<(), Error> {
        let Some(catalog) = self.own_catalog() else {
            return Ok(());
        };
        // The hold may instead come from something that has happened since, and will pass.
        let planning = |facts: &_| plan::plan(facts, &request.policy, occasion);
        if let Verdict::Ready(ready) = self.decide(observation, planning).await?
            && ready.update.kind == RepairKind::Keep
        {
            catalog.mark_copies_refused(&observation.facts.stack).await?;
        }
        Ok(())
    }

    /// Returns once a read shows it, since CloudFormation is about to make one.
    async fn create_copy(&self, copy: &KeptCopy) -> Result<Parameter, aws::Error> {
        let declared = Declaration::plain(copy.name.clone(), copy.value.clone(), DESCRIPTION);
        match self.aws.create_parameter(&declared).await {
            Err(error) if !error.is_existing_parameter() => return Err(error),
            _ => {}
        }
        let mut polling = Polling::new();
        while !polling.is_slowest() {
            if let Some(found) = self.aws.parameter(&copy.name).await? {
                return Ok(found);
            }
            polling.pause().await;
        }
        Err(aws::Error::passing(format!("{} was created, but cannot be read yet", copy.name)))
    }
}
