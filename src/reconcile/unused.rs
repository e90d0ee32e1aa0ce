//! Finds the copies of kept values that no stack reads. Someone will delete them on our word, so a
//! doubt about any stack means that none is listed.

use std::collections::BTreeSet;

use super::{Engine, Error};
use crate::model::{Breakage, Name, OUR_PATH, Phase, Record, StackId, Status};
use crate::plan::{self, Policy};

pub enum UnusedCopies {
    These(Vec<Name>),
    /// This stack may yet go back to a template that cannot be seen.
    Unsettled(StackId, Status),
}

impl Engine {
    pub async fn unused_copies(&self) -> Result<UnusedCopies, Error> {
        // Before the stacks, so that a copy that is made meanwhile is not among them.
        let mut copies = self.aws.names_under(OUR_PATH).await?;
        copies.retain(|name| name.copied_from().is_some());
        if copies.is_empty() {
            return Ok(UnusedCopies::These(copies));
        }

        let stacks = self.aws.stacks().await?;
        let mut in_use = BTreeSet::new();
        for ((id, revision), record) in stacks.iter().zip(self.records(&stacks).await) {
            let (status, record) = match record {
                Some(record) => (revision.status.clone(), record),
                None => self.fresh_record(id).await?,
            };
            if may_roll_back(&status) {
                return Ok(UnusedCopies::Unsettled(id.clone(), status));
            }
            in_use.extend(record.reads);
        }
        copies.retain(|copy| !in_use.contains(&copy.hash()));
        Ok(UnusedCopies::These(copies))
    }

    async fn fresh_record(&self, id: &StackId) -> Result<(Status, Record), Error> {
        let read = |facts: &plan::Facts| {
            Ok((facts.stack.revision.status.clone(), plan::survey(facts)?.record))
        };
        let read = self.ask(id.as_str(), &Policy::operator(), read).await;
        read.map_err(|error| Error::Refused(format!("{}: {error}", id.name())))
    }
}

fn may_roll_back(status: &Status) -> bool {
    match status.breakage() {
        Some(Breakage::StuckInRollback | Breakage::HalfUpdated | Breakage::Other) => true,
        Some(Breakage::HalfCreated | Breakage::NeverCreated | Breakage::HalfDeleted) => false,
        None => status.phase() == Phase::Busy,
    }
}
