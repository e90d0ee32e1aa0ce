//! Stores fingerprints, and looks after the key that they are made with.

use std::collections::{BTreeMap, BTreeSet};

use super::{Catalog, Denied, all, keys};
use crate::aws::{Error, Object};
use crate::model::{
    Declaration, Fingerprint, FingerprintKey, Millis, Name, Parameter, Pin, Secret,
};

/// How long a key is used before it is read again, in case it has been replaced.
const KEY_LIFETIME: Millis = 5 * 60 * 1000;

impl Catalog {
    /// An operator who may not read the bucket or the key has no fingerprints, which is safe.
    pub async fn fingerprint(&self, name: &Name, pin: Pin) -> Result<Option<Fingerprint>, Error> {
        let text = self.fingerprint_text(name, pin).await;
        let Some(text) = self.unless_denied(Denied::Bucket, text).await? else {
            return Ok(None);
        };
        if let Some(first_format) = Fingerprint::unkeyed(&text) {
            return Ok(Some(first_format));
        }
        let key = self.key(IfAbsent::Leave).await;
        let key = self.unless_denied(Denied::FingerprintKey, key).await?;
        Ok(key.and_then(|key| Fingerprint::keyed(&text, &key)))
    }

    /// Replaces any that is of the first format, or was made with another key.
    pub(super) async fn store_fingerprints(
        &self,
        versions: &BTreeMap<(Name, Pin), Parameter>,
    ) -> Result<(), Error> {
        if versions.is_empty() {
            return Ok(());
        }
        let key = self.key(IfAbsent::Create).await?;
        let key = key.ok_or_else(|| Error::passing("the fingerprint key cannot be read yet"))?;
        let writes = versions.iter().map(async |((name, pin), found)| {
            let fingerprint = key.fingerprint(&found.as_version(name, *pin));
            if self.fingerprint_text(name, *pin).await?.as_ref() != Some(&fingerprint) {
                self.bucket.put(&keys::print(name, *pin), &fingerprint).await?;
            }
            Ok(())
        });
        all(writes).await.map(drop)
    }

    /// Those of `prints` that prove nothing, since the key that made them was lost or replaced.
    pub(super) async fn void_fingerprints(
        &self,
        prints: &[&Object],
    ) -> Result<BTreeSet<String>, Error> {
        let keyed = prints.iter().filter(|print| print.size == Fingerprint::KEYED_LENGTH);
        let Some(found) = self.bucket.aws().parameter(&Name::fingerprint_key()).await? else {
            return Ok(keyed.map(|print| print.key.clone()).collect());
        };
        // One may still have been made with the old key for as long as that was in use.
        let doubtful = keyed.filter(|print| print.written <= found.pin.time + KEY_LIFETIME);
        let key = FingerprintKey::new(&found.value);
        let void = all(doubtful.map(async |print| {
            let text = self.bucket.get(&print.key).await?.unwrap_or_default();
            let is_void = Fingerprint::keyed(&String::from_utf8_lossy(&text), &key).is_none();
            Ok(is_void.then(|| print.key.clone()))
        }));
        Ok(void.await?.into_iter().flatten().collect())
    }

    async fn fingerprint_text(&self, name: &Name, pin: Pin) -> Result<Option<String>, Error> {
        let body = self.bucket.get(&keys::print(name, pin)).await?;
        Ok(body.and_then(|body| String::from_utf8(body).ok()))
    }

    /// The lock is held during the calls, so that stacks which need the key share them.
    async fn key(&self, if_absent: IfAbsent) -> Result<Option<FingerprintKey>, Error> {
        let (mut cached, aws) = (self.key.lock().await, self.bucket.aws());
        if let Some((read_at, key)) = &*cached
            && aws.now() - read_at < KEY_LIFETIME
        {
            return Ok(Some(key.clone()));
        }
        let name = Name::fingerprint_key();
        let mut value = aws.parameter(&name).await?.map(|found| found.value);
        if value.is_none() && if_absent == IfAbsent::Create {
            let description = "ssm-pin's fingerprints are made with this. Do not change it.";
            let new = Declaration::plain(name.clone(), random_key()?, description);
            value = match aws.create_parameter(&new).await {
                Ok(()) => Some(new.value),
                // Another invocation got there first.
                Err(error) if error.is_existing_parameter() => {
                    aws.parameter(&name).await?.map(|found| found.value)
                }
                Err(error) => return Err(error),
            };
        }
        let key = value.as_ref().map(FingerprintKey::new);
        *cached = key.clone().map(|key| (aws.now(), key));
        Ok(key)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum IfAbsent {
    Create,
    Leave,
}

fn random_key() -> Result<Secret, Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::passing(format!("no randomness: {error}")))?;
    Ok(Secret::new(hex::encode(bytes)))
}
