//! Creates the parameters that hold kept values. One is never overwritten, and never deleted.

use std::collections::BTreeMap;

use super::Engine;
use super::observe::Observation;
use crate::aws::{Error, Polling};
use crate::model::{Declaration, KeptCopy, Lookup, Parameter, Pin};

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
    pub async fn make_copies(&self, copies: &[KeptCopy]) -> Result<Copies, Error> {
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

    /// So that each sweep does not send the same update again.
    pub(super) async fn remember_refused_keep(
        &self,
        observation: &Observation,
    ) -> Result<(), Error> {
        match self.own_catalog() {
            Some(catalog) => catalog.mark_copies_refused(&observation.facts.stack).await,
            None => Ok(()),
        }
    }

    /// Returns once a read shows it, since CloudFormation is about to make one.
    async fn create_copy(&self, copy: &KeptCopy) -> Result<Parameter, Error> {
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
        Err(Error::passing(format!("{} was created, but cannot be read yet", copy.name)))
    }
}
