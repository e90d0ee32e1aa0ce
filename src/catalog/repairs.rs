//! The log of repairs, for `ssm-pin status`. The bucket expires it.

use std::cmp::Reverse;

use super::{Catalog, all, keys};
use crate::aws::Error;
use crate::model::{Entry, Millis, StackId};

impl Catalog {
    /// For an update that has ended, well or not.
    pub async fn log_repair(&self, id: &StackId, entry: &Entry) -> Result<(), Error> {
        let Some(token) = &entry.operation else {
            return Ok(());
        };
        let mut entry = entry.clone();
        entry.abridge();
        let body = serde_json::to_string(&entry).unwrap_or_default();
        self.bucket.put(&keys::repair(id, token), &body).await
    }

    /// The newest first, each with the time at which it was logged.
    pub async fn recent_repairs(&self, count: usize) -> Result<Vec<(Millis, Entry)>, Error> {
        let mut objects = self.bucket.list(keys::REPAIRS).await?;
        objects.sort_by_key(|object| Reverse(object.written));
        let reads = objects.iter().take(count).map(async |object| {
            let body = self.bucket.get(&object.key).await?;
            Ok(body.and_then(|body| Some((object.written, serde_json::from_slice(&body).ok()?))))
        });
        Ok(all(reads).await?.into_iter().flatten().collect())
    }
}
