//! The daily pass that removes what nothing needs, and has what was lost written again.

use std::collections::{BTreeMap, BTreeSet};

use futures::future;

use super::{Catalog, all, keys};
use crate::aws::Error;
use crate::model::{DAY, Fingerprint, Millis, Record, StackId};

/// How long a fingerprint that no record mentions is kept, in case one is about to.
const FINGERPRINT_GRACE: Millis = 30 * DAY;
/// Anything newer may be about a stack that was created while the account was being listed.
const GRACE: Millis = DAY;
/// Bounds the memory that records take while they are read.
const RECORDS_AT_ONCE: usize = 1000;

impl Catalog {
    /// Says yes once a day.
    pub async fn claim_tidying(&self, now: Millis) -> Result<bool, Error> {
        let today = (now / DAY).to_string();
        if self.bucket.get(keys::TIDIED).await?.as_deref() == Some(today.as_bytes()) {
            return Ok(false);
        }
        self.bucket.put(keys::TIDIED, &today).await?;
        Ok(true)
    }

    /// `live` gives every stack in the account, and whether it is in scope.
    pub async fn tidy(
        &self,
        live: impl Future<Output = Result<Vec<(StackId, bool)>, Error>>,
        now: Millis,
    ) -> Result<(), Error> {
        let (live, stored) = future::try_join(live, self.inventory()).await?;
        let uuids: BTreeSet<_> = live.iter().map(|(id, _)| id.uuid()).collect();
        let (mut doomed, mut prints_in_use) =
            (Vec::new(), BTreeSet::from_iter(&stored.irreplaceable));
        let (mut understood, mut all_understood) = (BTreeSet::new(), true);

        for (key, record) in &stored.records {
            let uuid = keys::uuid(key);
            match &record.mentions {
                _ if !uuids.contains(uuid) && now - record.written > GRACE => doomed.push(key),
                None => all_understood = false,
                Some(mentions) => {
                    understood.insert(uuid);
                    prints_in_use.extend(mentions.iter().filter(|k| k.starts_with(keys::PRINTS)));
                }
            }
        }
        all_understood &= live.iter().all(|(id, wanted)| !wanted || understood.contains(id.uuid()));

        for (key, written) in &stored.others {
            let is_unneeded = if key.starts_with(keys::PRINTS) {
                // A stack with no record could be relying on any of them.
                all_understood && !prints_in_use.contains(key) && now - written > FINGERPRINT_GRACE
            } else {
                let user = keys::user(key);
                let uuid = user.as_ref().map_or(keys::uuid(key), StackId::uuid);
                !uuids.contains(uuid) && now - written > GRACE
            };
            if is_unneeded {
                doomed.push(key);
            }
        }

        // Without its record, the next sweep reads the stack again and rewrites all that it needs.
        let lacking = stored.records.iter().filter(|(_, record)| {
            let mut mentions = record.mentions.iter().flatten();
            mentions.any(|key| !stored.others.contains_key(key) || stored.void.contains(key))
        });
        doomed.extend(lacking.map(|(key, _)| key));

        let doomed: BTreeSet<_> = doomed.into_iter().cloned().collect();
        self.bucket.delete(&Vec::from_iter(doomed)).await
    }

    async fn inventory(&self) -> Result<Inventory, Error> {
        let prefixes = [keys::USES, keys::PRINTS, keys::NOTICES];
        let others = all(prefixes.map(|prefix| self.bucket.list(prefix)));
        let (others, listed) = future::try_join(others, self.bucket.list(keys::RECORDS)).await?;
        let others = others.into_iter().flatten().filter(|object| {
            !object.key.starts_with(keys::PRINTS) || Fingerprint::LENGTHS.contains(&object.size)
        });
        let others: Vec<_> = others.collect();
        let prints = others.iter().filter(|object| object.key.starts_with(keys::PRINTS));
        let void = self.void_fingerprints(&Vec::from_iter(prints)).await?;

        let (mut records, mut irreplaceable) = (BTreeMap::new(), BTreeSet::new());
        for objects in listed.chunks(RECORDS_AT_ONCE) {
            let contents = all(objects.iter().map(|object| self.record(&object.key))).await?;
            for (object, record) in objects.iter().zip(contents) {
                // These prove a copy if it has to be made again, but cannot be taken again.
                let originals = record.iter().flat_map(Record::kept_originals);
                irreplaceable.extend(originals.map(|(name, pin)| keys::print(&name, pin)));
                // A partial record could be relying on any fingerprint, like one that cannot be read.
                let mentions = record.filter(|record| !record.partial).map(|record| {
                    let prints = record.pins().map(|(name, pin)| keys::print(name, pin));
                    prints.chain(keys::uses(&record)).collect()
                });
                let written = object.written;
                records.insert(object.key.clone(), StoredRecord { written, mentions });
            }
        }
        Ok(Inventory {
            records,
            irreplaceable,
            void,
            others: others.into_iter().map(|object| (object.key, object.written)).collect(),
        })
    }
}

struct Inventory {
    records: BTreeMap<String, StoredRecord>,
    /// The fingerprints of kept values.
    irreplaceable: BTreeSet<String>,
    /// The fingerprints that were made with another key.
    void: BTreeSet<String>,
    /// When each use, whole fingerprint and notice was written.
    others: BTreeMap<String, Millis>,
}

struct StoredRecord {
    written: Millis,
    /// The keys of its uses and fingerprints; `None` if it cannot be read.
    mentions: Option<Vec<String>>,
}
