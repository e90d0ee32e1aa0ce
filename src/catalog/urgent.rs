//! Notes of deleted parameters that stacks depend on, for a worker that is busy with other things.

use std::collections::BTreeSet;

use super::{Catalog, all, keys};
use crate::aws::Error;
use crate::model::{Name, StackId};

/// The most that a worker watches. The others are still in the queue.
const MAX_WATCHED: usize = 100;
/// So that a deletion costs the same however many stacks it concerns.
const MAX_ASKED: usize = 4;

impl Catalog {
    /// Notes only a name that a record has too. Any other may have been built from a value.
    pub async fn note_deleted(&self, name: &Name, dependents: &[StackId]) -> Result<(), Error> {
        let records = self.latest_records(&dependents[..dependents.len().min(MAX_ASKED)]).await;
        if records.iter().flatten().any(|record| record.spells_out(name)) {
            self.bucket.put(&keys::urgent(name), name.as_str()).await?;
        }
        Ok(())
    }

    /// The newest. Those already `known` are not read again.
    pub async fn deleted(&self, known: &BTreeSet<Name>) -> Result<BTreeSet<Name>, Error> {
        let mut notes = self.bucket.list(keys::URGENT).await?;
        notes.sort_by_key(|note| std::cmp::Reverse(note.written));
        let reads = notes.iter().take(MAX_WATCHED).map(async |note| {
            if let Some(name) = known.iter().find(|name| keys::urgent(name) == note.key) {
                return Ok(Some(name.clone()));
            }
            let body = self.bucket.get(&note.key).await?;
            Ok(body.and_then(|body| String::from_utf8(body).ok()?.parse().ok()))
        });
        Ok(all(reads).await?.into_iter().flatten().collect())
    }

    pub async fn forget_deleted(&self, names: &BTreeSet<Name>) -> Result<(), Error> {
        self.bucket.delete(&Vec::from_iter(names.iter().map(keys::urgent))).await
    }
}
