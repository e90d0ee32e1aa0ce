//! What `uses` reports. `docs/uses.md` describes the JSON.

use serde::Serialize;

use super::{Effects, Hold, Name, Note, Pin, StackId, Status};

/// The parameters that one stack uses in any way, with no value in their names.
#[derive(Clone, Debug)]
pub struct Listing {
    pub stack: StackId,
    pub parameters: Vec<String>,
}

/// How one stack depends on a parameter.
#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    /// As it was asked for, or else with no value in it.
    #[serde(skip)]
    pub parameter: String,
    pub name: String,
    pub id: StackId,
    pub status: Status,
    pub uses: Vec<Use>,
    /// Apart from `uses`, whose forms programs take to be fixed.
    pub run_time: Vec<RunTimeRead>,
    /// Its pin of the parameter is stale or missing already.
    pub blocked: bool,
    #[serde(flatten)]
    pub forecast: Option<Forecast>,
    pub notes: Vec<Note>,
}

/// One way in which a stack's deploys depend on a parameter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "form", rename_all = "kebab-case")]
pub enum Use {
    /// The parameter is one of its resources. An unfinished or failed deploy may not have created it.
    Owner { resource: String, created: bool },
    /// Recreating the parameter blocks the stack's deploys, unless it reads a `kept` copy.
    Pinned {
        pin: Pin,
        #[serde(skip_serializing_if = "Option::is_none")]
        kept: Option<Name>,
    },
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

/// A variable that a task or a build fills from the parameter each time it starts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct RunTimeRead {
    pub resource: String,
    #[serde(rename = "type")]
    pub kind: String,
}

/// What recreating a parameter with a new value would do to one stack.
#[derive(Clone, Debug, Serialize)]
pub struct Forecast {
    pub after_recreate: Fate,
    /// What the new value changes, whenever it goes out.
    #[serde(flatten)]
    pub effects: Effects,
    /// What would hold a repair that rolled it out.
    pub reasons: Vec<Hold>,
    /// What else would leave the stack blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// Once the parameter is back, the stack needs no repair.
    Deployable,
    /// A repair rolls the new value out, and nothing holds it.
    Repaired,
    /// The function keeps the deployed value.
    Kept,
    /// It cannot be deployed until a person acts.
    Blocked,
}

impl Forecast {
    pub fn of(fate: Fate) -> Self {
        let effects = Effects::default();
        Self { after_recreate: fate, effects, reasons: Vec::new(), obstacle: None }
    }
}
