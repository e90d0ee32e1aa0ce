//! Recognises a value after its parameter is gone, without storing it. `docs/catalog.md` has the
//! two stored formats.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{Name, ParameterType, Pin, Secret, digest};

/// What a fingerprint is taken of.
pub struct Version<'a> {
    pub name: &'a Name,
    pub pin: Pin,
    pub kind: ParameterType,
    pub value: &'a str,
}

impl Version<'_> {
    fn digest(&self) -> String {
        digest([self.name.key(), &self.pin.to_string(), &self.kind.to_string(), self.value])
    }
}

/// It is kept outside the bucket, so that the bucket alone cannot confirm a guess at a value.
#[derive(Clone)]
pub struct FingerprintKey {
    mac: Hmac<Sha256>,
    /// How the fingerprints made with it start.
    prefix: String,
}

impl FingerprintKey {
    pub fn new(key: &Secret) -> Self {
        let mac = Hmac::new_from_slice(key.expose().as_bytes());
        Self {
            mac: mac.expect("HMAC takes a key of any length"),
            prefix: format!("hmac:{}:", &digest(["key", key.expose()])[..16]),
        }
    }

    /// The text to store.
    pub fn fingerprint(&self, version: &Version) -> String {
        let mac = self.mac.clone().chain_update(version.digest()).finalize();
        format!("{}{}", self.prefix, hex::encode(mac.into_bytes()))
    }
}

#[derive(Clone)]
pub struct Fingerprint {
    text: String,
    /// `None` for the first format, which is a plain digest.
    key: Option<Box<FingerprintKey>>,
}

impl Fingerprint {
    const DIGITS: usize = 64;
    pub const KEYED_LENGTH: usize = "hmac::".len() + 16 + Self::DIGITS;
    /// Of the text in each format.
    pub const LENGTHS: [usize; 2] = [Self::DIGITS, Self::KEYED_LENGTH];

    pub fn unkeyed(text: &str) -> Option<Self> {
        is_digest(text).then(|| Self { text: text.to_owned(), key: None })
    }

    /// `None` also for one that was made with another key.
    pub fn keyed(text: &str, key: &FingerprintKey) -> Option<Self> {
        let is_valid = text.strip_prefix(&key.prefix).is_some_and(is_digest);
        is_valid.then(|| Self { text: text.to_owned(), key: Some(Box::new(key.clone())) })
    }

    /// For a version that can still be read, which needs no key.
    pub fn of(version: &Version) -> Self {
        Self { text: version.digest(), key: None }
    }

    pub fn matches(&self, version: &Version) -> bool {
        match &self.key {
            Some(key) => self.text == key.fingerprint(version),
            None => self.text == version.digest(),
        }
    }
}

fn is_digest(text: &str) -> bool {
    text.len() == Fingerprint::DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
