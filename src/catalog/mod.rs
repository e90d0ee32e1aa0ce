//! What ssm-pin keeps in its bucket: who uses which parameter, fingerprints, and notices sent.
//!
//! It is a cache. Every object can be written twice, and one that cannot be understood counts as
//! absent. `docs/catalog.md` describes the format.

mod backup;
mod cache;
mod fingerprints;
mod following;
mod keys;
mod repairs;
mod tidy;
mod urgent;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use futures::{StreamExt, TryStreamExt, future, stream};
use tokio::sync::Mutex;

use crate::aws::{Bucket, Edition, Error, Kind, Written};
use crate::model::{
    FingerprintKey, Millis, Name, Parameter, Phase, Pin, Record, RepairKind, Revision, Stack,
    StackId, Trials,
};

pub use backup::{BackupError, Backups};
pub use cache::Cache;

const CALLS_AT_ONCE: usize = 32;

pub struct Catalog {
    bucket: Bucket,
    /// When the fingerprints' key was read, and what it was.
    key: Mutex<Option<(Millis, FingerprintKey)>>,
    denied: Mutex<BTreeSet<Denied>>,
}

/// What could not be read for lack of a right, and was done without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denied {
    Bucket,
    FingerprintKey,
}

fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Runs independent calls side by side, and keeps their order.
async fn all<T>(
    calls: impl IntoIterator<Item = impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    stream::iter(calls).buffered(CALLS_AT_ONCE).try_collect().await
}

/// A scan by an earlier release left out what only this one's records say.
fn scan_marker(scope: &str) -> String {
    format!("{scope} edition={}", Record::EDITION)
}

impl Catalog {
    pub fn new(bucket: Bucket) -> Self {
        Self { bucket, key: Mutex::default(), denied: Mutex::default() }
    }

    /// What has been denied since this was last asked.
    pub async fn take_denials(&self) -> BTreeSet<Denied> {
        std::mem::take(&mut *self.denied.lock().await)
    }

    /// For a read that it is safe to do without: a denial counts as finding nothing.
    async fn unless_denied<T>(
        &self,
        what: Denied,
        read: Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        match read {
            Err(error) if error.kind == Kind::Denied => {
                self.denied.lock().await.insert(what);
                Ok(None)
            }
            read => read,
        }
    }

    /// When the function last finished going through the account.
    pub async fn last_scan(&self) -> Result<Option<Millis>, Error> {
        let objects = self.bucket.list(keys::SCANNED).await?;
        Ok(objects.first().map(|marker| marker.written))
    }

    /// Whether a scan has catalogued every stack in `scope`.
    pub async fn is_complete(&self, scope: &str) -> Result<bool, Error> {
        let marker = self.bucket.get(keys::SCANNED).await?;
        Ok(marker.as_deref() == Some(scan_marker(scope).as_bytes()))
    }

    pub async fn mark_complete(&self, scope: &str) -> Result<(), Error> {
        self.bucket.put(keys::SCANNED, &scan_marker(scope)).await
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
            let record = self.unless_denied(Denied::Bucket, record).await;
            record.ok().flatten().filter(|record| record.vouches_for(id))
        });
        stream::iter(reads).buffered(CALLS_AT_ONCE).collect().await
    }

    /// The newest record of each stack, whatever revision the stack is at by now.
    pub async fn latest_records(&self, stacks: &[StackId]) -> Vec<Option<Record>> {
        let reads = stacks.iter().map(async |id| {
            let objects = self.bucket.list(&keys::records_of(id.uuid())).await.ok()?;
            let newest = objects.iter().max_by_key(|it| (keys::updated(&it.key), it.written))?;
            self.record(&newest.key).await.ok()?.filter(|record| record.vouches_for(id))
        });
        stream::iter(reads).buffered(CALLS_AT_ONCE).collect().await
    }

    async fn record(&self, key: &str) -> Result<Option<Record>, Error> {
        let body = self.bucket.get(key).await?;
        Ok(body.and_then(|body| serde_json::from_slice(&body).ok()))
    }

    /// Stores what has just been read of a stack.
    pub async fn store(
        &self,
        record: &Record,
        revision: &Revision,
        versions: &BTreeMap<(Name, Pin), Parameter>,
    ) -> Result<(), Error> {
        let key = keys::record(&record.stack, revision);
        let (_, known) =
            future::try_join(self.store_fingerprints(versions), self.record(&key)).await?;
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

    pub async fn trials(&self, kind: RepairKind) -> Result<(Trials, Edition), Error> {
        let (body, edition) = self.bucket.get_edition(&keys::trials(kind)).await?;
        let trials = body.and_then(|body| serde_json::from_slice(&body).ok());
        Ok((trials.unwrap_or_default(), edition))
    }

    pub async fn store_trials(
        &self,
        kind: RepairKind,
        trials: &Trials,
        old: Edition,
    ) -> Result<Written, Error> {
        let body = serde_json::to_string(trials).unwrap_or_default();
        self.bucket.replace(&keys::trials(kind), &body, old).await
    }

    /// Whether CloudFormation refused to keep this stack's values, and nothing has changed since.
    pub async fn copies_were_refused(&self, stack: &Stack) -> Result<bool, Error> {
        let marker = self.bucket.get(&keys::refusal(&stack.id, &stack.revision)).await;
        Ok(self.unless_denied(Denied::Bucket, marker).await?.is_some())
    }

    pub async fn mark_copies_refused(&self, stack: &Stack) -> Result<(), Error> {
        self.bucket.put(&keys::refusal(&stack.id, &stack.revision), "").await
    }

    /// When a notice was last sent, if it was. `subject` is a digest of what it says.
    pub async fn announced_at(&self, id: &StackId, subject: &str) -> Result<Option<Millis>, Error> {
        let Some(body) = self.bucket.get(&keys::notice(id, subject)).await? else {
            return Ok(None);
        };
        // The first release left it empty.
        Ok(Some(String::from_utf8_lossy(&body).parse().unwrap_or(0)))
    }

    pub async fn mark_announced(
        &self,
        id: &StackId,
        subject: &str,
        now: Millis,
    ) -> Result<(), Error> {
        self.bucket.put(&keys::notice(id, subject), &now.to_string()).await
    }
}
