//! Since when each of the installation's `Follow` globs has been followed.

use super::{Catalog, keys};
use crate::aws::Error;
use crate::model::{Millis, NameGlob};

impl Catalog {
    /// A glob that is new is followed from `now`, and one that has gone is forgotten.
    pub async fn following(
        &self,
        globs: &[NameGlob],
        now: Millis,
    ) -> Result<Vec<(NameGlob, Millis)>, Error> {
        let body = self.bucket.get(keys::FOLLOWING).await?;
        let stored: Vec<(NameGlob, Millis)> =
            body.and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default();
        let mut following = Vec::new();
        for glob in globs {
            let earlier = stored.iter().find(|(stored, _)| stored == glob);
            following.push((glob.clone(), earlier.map_or(now, |(_, since)| *since)));
        }
        if following != stored {
            let body = serde_json::to_string(&following).unwrap_or_default();
            self.bucket.put(keys::FOLLOWING, &body).await?;
        }
        Ok(following)
    }
}
