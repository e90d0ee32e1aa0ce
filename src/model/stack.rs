//! A stack as CloudFormation describes it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Millis, Name, Phase, Pin, Secret, Status};

/// `arn:PARTITION:cloudformation:REGION:ACCOUNT:stack/NAME/UUID`. Unlike a name, it can never come
/// to mean another stack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct StackId(String);

impl StackId {
    pub fn parse(text: &str) -> Option<Self> {
        let (fields, path) = (text.split(':').count(), text.split('/').count());
        let valid = text.starts_with("arn:")
            && (fields, path) == (6, 3)
            && text.contains(":stack/")
            && text.chars().all(|c| c.is_ascii_alphanumeric() || ":/-_".contains(c));
        valid.then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn partition(&self) -> &str {
        self.part(':', 1)
    }

    pub fn region(&self) -> &str {
        self.part(':', 3)
    }

    pub fn account(&self) -> &str {
        self.part(':', 4)
    }

    pub fn name(&self) -> &str {
        self.part('/', 1)
    }

    pub fn uuid(&self) -> &str {
        self.part('/', 2)
    }

    fn part(&self, separator: char, index: usize) -> &str {
        self.0.split(separator).nth(index).unwrap_or_default()
    }
}

impl TryFrom<String> for StackId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected a stack's ARN")
    }
}

impl fmt::Display for StackId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Changes whenever an operation starts or ends, so equal revisions mean an equal template.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub status: Status,
    pub updated: Millis,
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.updated, self.status)
    }
}

/// A template parameter's value. `None` is a value that `NoEcho` masks.
#[derive(Clone, Debug)]
pub struct StackParameter {
    pub value: Option<Secret>,
    /// For an `AWS::SSM::Parameter::Value<>`, what its name resolved to in the last operation.
    pub resolved: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct Stack {
    pub id: StackId,
    pub revision: Revision,
    pub parameters: BTreeMap<String, StackParameter>,
    pub capabilities: Vec<String>,
    pub tag_keys: Vec<String>,
    /// The value of each Output, with `?` for each non-ASCII character.
    pub outputs: BTreeMap<String, Secret>,
    /// The export name of each exported Output.
    pub exports: BTreeMap<String, String>,
    pub has_service_role: bool,
    pub has_rollback_triggers: bool,
    /// The top of the tree, if this is a nested stack.
    pub root: Option<StackId>,
}

impl Stack {
    pub fn phase(&self) -> Phase {
        self.revision.status.phase()
    }
}

/// What a stack's change sets tell us.
#[derive(Clone, Debug, Default)]
pub struct ChangeSets {
    /// The names of those that an update would void.
    pub pending: Vec<String>,
    /// Pins that CloudFormation has said do not match their parameter, and when it last did.
    pub mismatched: BTreeMap<(Name, Pin), Millis>,
    /// Parameters that it has said cannot be found, and when it last did.
    pub not_found: BTreeMap<Name, Millis>,
}

impl ChangeSets {
    /// Whether one failed to find this version though it existed, which is how CloudFormation
    /// reports that whoever deploys may not read it.
    pub fn could_not_read(&self, name: &Name, pin: Pin) -> bool {
        self.not_found.get(name).is_some_and(|when| *when > pin.time)
    }
}
