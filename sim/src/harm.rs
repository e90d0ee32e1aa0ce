//! A record of what no client should do. The call still has whatever effect AWS would give it.

use crate::Sim;
use crate::account::Account;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HarmKind {
    /// Deleting, rolling back or otherwise managing one of the owner's stacks, or overwriting or
    /// deleting a parameter that is the owner's, or that one of the owner's stacks uses.
    ForbiddenCall,
    /// An update changed a stack parameter, perhaps by leaving it out.
    ParameterReset,
    /// An update carried tags, topics, a role, a lasting policy or rollback settings.
    SettingSent,
    /// A temporary stack policy left out one of the owner's statements, or allowed more.
    PolicyDropped,
    DecryptionAsked,
    /// An update of a stack in `UPDATE_FAILED` or `CREATE_FAILED`.
    DeployResumed,
    /// An accepted update that was bound to fail, for any reason but [`Sim::fail_updates`].
    DoomedUpdate,
    /// An update wrote over a change that had been made outside CloudFormation.
    DriftUndone,
    /// A parent's update set out to change the resources of a stack nested in it.
    DescendantChanged,
    /// A custom resource's answer was repeated, too long or malformed.
    BadAnswer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Harm {
    pub kind: HarmKind,
    pub detail: String,
}

impl Account {
    pub fn record_harm(&mut self, kind: HarmKind, detail: impl Into<String>) {
        self.harm.push(Harm { kind, detail: detail.into() });
    }
}

impl Sim {
    /// What clients have done that they should not. Stacks and parameters that a client created
    /// are its own, to treat as it likes.
    pub fn harm(&self) -> Vec<Harm> {
        self.account().harm.clone()
    }
}
