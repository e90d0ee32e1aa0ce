//! What ssm-pin keeps in its bucket: who uses which parameter, fingerprints, and notices sent.
//!
//! It is a cache. Every object can be written twice, none is read in order to be rewritten, and one
//! that cannot be understood counts as absent. `docs/catalog.md` describes the format.

mod backup;
mod keys;
mod tidy;

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, future, stream};

use crate::aws::{Bucket, Error, Kind};
use crate::model::{Fingerprint, Name, Phase, Pin, Record, Revision, StackId};

pub use backup::{BackupError, Backups};

const CALLS_AT_ONCE: usize = 32;

pub struct Catalog {
    bucket: Bucket,
}

/// Runs independent calls side by side, and keeps their order.
async fn all<T>(
    calls: impl IntoIterator<Item = impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    stream::iter(calls).buffered(CALLS_AT_ONCE).try_collect().await
}

impl Catalog {
    pub fn new(bucket: Bucket) -> Self {
        Self { bucket }
    }

    /// Whether a scan has catalogued every stack in `scope`.
    pub async fn is_complete(&self, scope: &str) -> Result<bool, Error> {
        let marker = self.bucket.get(keys::SCANNED).await?;
        Ok(marker.as_deref() == Some(scope.as_bytes()))
    }

    pub async fn mark_complete(&self, scope: &str) -> Result<(), Error> {
        self.bucket.put(keys::SCANNED, scope).await
    }

    /// The stacks that a change to any of these parameters could concern.
    pub async fn dependents(&self, names: &BTreeSet<Name>) -> Result<BTreeSet<StackId>, Error> {
        let prefixes: Vec<_> = names.iter().map(keys::uses_of).collect();
        let lists = all(prefixes.iter().map(|prefix| self.bucket.list(prefix))).await?;
        let objects = lists.iter().flatten();
        Ok(objects.filter_map(|object| keys::user(&object.key)).collect())
    }

    /// The record of each stack at the given revision. One that cannot be read counts as absent.
    pub async fn records(&self, stacks: &[(StackId, Revision)]) -> Vec<Option<Record>> {
        let reads = stacks.iter().map(async |(id, revision)| {
            let record = self.record(&keys::record(id, revision)).await;
            record.ok().flatten().filter(|record| record.stack == *id)
        });
        stream::iter(reads).buffered(CALLS_AT_ONCE).collect().await
    }

    async fn record(&self, key: &str) -> Result<Option<Record>, Error> {
        let body = self.bucket.get(key).await?;
        Ok(body.and_then(|body| serde_json::from_slice(&body).ok()))
    }

    /// An operator who may not read the bucket has no fingerprints, which is safe.
    pub async fn fingerprint(&self, name: &Name, pin: Pin) -> Result<Option<Fingerprint>, Error> {
        let body = match self.bucket.get(&keys::print(name, pin)).await {
            Err(error) if error.kind == Kind::Denied => None,
            read => read?,
        };
        Ok(body.and_then(|body| Fingerprint::parse(String::from_utf8(body).ok()?)))
    }

    /// Stores what has just been read of a stack.
    pub async fn store(
        &self,
        record: &Record,
        revision: &Revision,
        fingerprints: &BTreeMap<(Name, Pin), Fingerprint>,
    ) -> Result<(), Error> {
        let key = keys::record(&record.stack, revision);
        let prints = fingerprints.iter().map(async |((name, pin), fingerprint)| {
            match self.fingerprint(name, *pin).await? {
                Some(_) => Ok(()),
                None => self.bucket.put(&keys::print(name, *pin), fingerprint.as_str()).await,
            }
        });
        let (_, known) = future::try_join(all(prints), self.record(&key)).await?;
        if known.as_ref() == Some(record) {
            return Ok(());
        }

        let uses: BTreeSet<_> = keys::uses(record).collect();
        all(uses.iter().map(|key| self.bucket.put(key, ""))).await?;
        match revision.status.phase() {
            // The template may yet be rolled back.
            Phase::Busy | Phase::Absent => return Ok(()),
            Phase::Broken => {}
            Phase::Stable => self.drop_superseded(&record.stack, revision, &uses).await?,
        }
        // Last, because a scan skips a stack that has one.
        let body = serde_json::to_string(record).unwrap_or_default();
        self.bucket.put(&key, &body).await
    }

    async fn drop_superseded(
        &self,
        id: &StackId,
        revision: &Revision,
        in_use: &BTreeSet<String>,
    ) -> Result<(), Error> {
        let objects = self.bucket.list(&keys::records_of(id.uuid())).await?;
        let mut records: Vec<_> = objects.into_iter().map(|object| object.key).collect();
        // A slow invocation may be writing after a newer revision has been catalogued.
        if records.iter().any(|key| keys::updated(key) > Some(revision.updated)) {
            return Ok(());
        }
        records.retain(|key| *key != keys::record(id, revision));
        self.drop_records(records, in_use).await
    }

    async fn drop_records(
        &self,
        records: Vec<String>,
        in_use: &BTreeSet<String>,
    ) -> Result<(), Error> {
        let contents = all(records.iter().map(|key| self.record(key))).await?;
        let uses = contents.iter().flatten().flat_map(keys::uses);
        let unused: BTreeSet<_> = uses.filter(|key| !in_use.contains(key)).collect();
        let keys: Vec<_> = unused.into_iter().chain(records).collect();
        self.bucket.delete(&keys).await
    }

    /// Drops a deleted stack. Its fingerprints may serve others, and are left to the tidying.
    pub async fn forget(&self, id: &StackId) -> Result<(), Error> {
        let prefixes = [keys::records_of(id.uuid()), keys::notices_of(id.uuid())];
        let lists = all(prefixes.iter().map(|prefix| self.bucket.list(prefix))).await?;
        let keys = lists.into_iter().flatten().map(|object| object.key);
        self.drop_records(keys.collect(), &BTreeSet::new()).await
    }

    /// `subject` is a digest of what the notice says.
    pub async fn was_announced(&self, id: &StackId, subject: &str) -> Result<bool, Error> {
        Ok(self.bucket.get(&keys::notice(id, subject)).await?.is_some())
    }

    pub async fn mark_announced(&self, id: &StackId, subject: &str) -> Result<(), Error> {
        self.bucket.put(&keys::notice(id, subject), "").await
    }
}
