//! Sends a planned update. It decides nothing, but checks that the plan's premises still hold.

use std::collections::{BTreeMap, BTreeSet};

use futures::future;

use super::observe::Observation;
use super::{Activity, Copies, Engine, Error};
use crate::aws::{self, Refusal, Sent};
use crate::model::{Entry, Lookup, Phase, Pin, Update};

impl Engine {
    pub(super) async fn apply(
        &self,
        observation: &mut Observation,
        update: &Update,
        entry: &mut Entry,
    ) -> Result<Sent, Error> {
        let original = self.decide(observation, |facts| facts.original().cloned()).await?;
        let saving = self.backups.save(update, &original, &observation.processed);
        let (staging, leaving) =
            (self.backups.stage(update), self.backups.leave_entry(update, entry));
        let (backup, url, ()) = future::join3(saving, staging, leaving).await;
        let url = url?;
        entry.backup = backup?;
        entry.operation = Some(update.token.clone());
        let sent = self.send(update, url.as_deref()).await;
        sent.map_err(|error| Error::redacted(error, &observation.facts, &[]))
    }

    /// UpdateStack has no "only if unchanged". So this waits for its slot first, and leaves nothing
    /// between the last look and the call: an owner's deploy in that gap would be reverted.
    async fn send(&self, update: &Update, url: Option<&str>) -> Result<Sent, aws::Error> {
        let Copies::InPlace(mut versions) = self.make_copies(&update.copies).await? else {
            return Ok(Sent::Refused(Refusal::Overtaken));
        };
        versions.extend(update.unpinned.clone());
        let slot = self.aws.update_slot().await;
        if !self.premises_hold(update, &versions).await? {
            return Ok(Sent::Refused(Refusal::Overtaken));
        }
        let stack = &update.stack;
        (self.on_activity)(Activity::Updating(stack.name()));
        let sent = slot.send(update, url).await;
        match &sent {
            Ok(Sent::Started) => {
                tracing::info!(stack = stack.as_str(), token = %update.token, "update started");
            }
            // It may be running.
            Err(error) if error.is_transient() => {}
            _ => (self.on_activity)(Activity::Settled(stack.name())),
        }
        sent
    }

    async fn premises_hold(
        &self,
        update: &Update,
        versions: &BTreeMap<Lookup, Pin>,
    ) -> Result<bool, aws::Error> {
        let lookups: BTreeSet<_> = versions.keys().chain(&update.lost_copies).cloned().collect();
        let found = self.aws.parameters(&Vec::from_iter(lookups)).await?;
        let live = |lookup| Some(found.get(lookup)?.as_ref()?.pin);
        if versions.iter().any(|(lookup, planned)| live(lookup) != Some(*planned)) {
            return Ok(false);
        }
        // A copy may have been made again for another stack. One that this update makes is there by
        // now, but if it is older than the stack's last update, only a lagging read made it look lost.
        let is_not_lost = |copy| {
            let is_ours = versions.contains_key(copy);
            live(copy).is_some_and(|it| !is_ours || it.time < update.revision.updated)
        };
        if update.lost_copies.iter().any(is_not_lost) {
            return Ok(false);
        }
        if let Some(root) = &update.root
            && self.aws.phase(root.as_str()).await? == Phase::Busy
        {
            return Ok(false);
        }
        let stack = self.aws.stack(update.stack.as_str()).await?;
        Ok(stack.is_some_and(|stack| stack.revision == update.revision))
    }
}
