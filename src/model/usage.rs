use serde::Serialize;

use super::{Effects, Hold, Note, Pin, StackId};

/// How one stack depends on a parameter, and what recreating it with a new value would do.
#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    pub name: String,
    pub id: StackId,
    pub uses: Vec<Use>,
    /// Its pin of the parameter is stale or missing already.
    pub blocked: bool,
    #[serde(flatten)]
    pub effects: Effects,
    /// The holds that those changes would bring.
    pub reasons: Vec<Hold>,
    pub notes: Vec<Note>,
}

/// One way in which a stack depends on a parameter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "form", rename_all = "kebab-case")]
pub enum Use {
    /// The parameter is one of its resources.
    Owner { resource: String },
    /// Recreating the parameter blocks the stack's deploys.
    Pinned { pin: Pin },
    /// A reference with no time, which the next update resolves again.
    Unpinned,
    /// An `AWS::SSM::Parameter::Value<>`, which the next update fetches again.
    StackParameter { key: String },
}

impl Use {
    pub fn is_owner(&self) -> bool {
        matches!(self, Self::Owner { .. })
    }
}
