//! What is known of the value that a pin was deployed with, short of reading live resources.

use super::Checked;
use crate::model::{Fingerprint, Parameter, ParameterType, Pin, Secret, ValueChange, Version};
use crate::plan::{Answer, Facts, Need};

pub(in crate::plan) enum Memory<'a> {
    /// The version can still be read.
    Value(&'a Secret),
    /// It is gone, but the catalog saw it.
    Fingerprint(&'a Fingerprint, Pin),
    Nothing,
}

impl<'a> Checked<'a> {
    /// What [`Self::memory`] may ask for.
    pub fn fingerprint_need(&self) -> Option<Need> {
        match self.intact() {
            Some(_) => None,
            None => Some(Need::Fingerprint(self.name.clone(), self.from?)),
        }
    }

    pub fn memory(&self, facts: &'a Facts) -> Answer<Memory<'a>> {
        if let Some(intact) = self.intact() {
            return Ok(Memory::Value(&intact.value));
        }
        // With no time to go by, a version is the deployed one if it is older than the deploy.
        if let (None, Some(named)) = (self.reference.time, self.named)
            && named.pin.time < facts.history()?.deployed_since()
        {
            return Ok(Memory::Value(&named.value));
        }
        let Some(from) = self.from else {
            return Ok(Memory::Nothing);
        };
        Ok(match facts.fingerprint(self.name.clone(), from)? {
            Some(fingerprint) => Memory::Fingerprint(fingerprint, from),
            None => Memory::Nothing,
        })
    }

    /// Whether `value` is what was deployed. A reference reads a `StringList` as its text.
    pub fn recognises(&self, memory: &Memory, value: &str) -> bool {
        match *memory {
            Memory::Value(deployed) => deployed.expose() == value,
            Memory::Fingerprint(fingerprint, pin) => {
                let mut kinds = [ParameterType::String, ParameterType::StringList].into_iter();
                kinds.any(|kind| {
                    fingerprint.matches(&Version { name: &self.name, pin, kind, value })
                })
            }
            Memory::Nothing => false,
        }
    }

    pub(super) fn compare(&self, memory: &Memory, new: &Parameter) -> ValueChange {
        // The same text encrypts differently each time.
        if new.is_secure() || matches!(memory, Memory::Nothing) {
            ValueChange::Unknown
        } else if self.recognises(memory, new.value.expose()) {
            ValueChange::Unchanged
        } else {
            ValueChange::Changed
        }
    }
}
