//! The one write that ssm-pin makes to a stack.

use std::collections::{BTreeMap, BTreeSet};

use super::{Lookup, Name, Pin, RepairKind, Revision, Secret, StackId, Token};

/// The most that UpdateStack takes in the request itself.
pub const MAX_BODY_BYTES: usize = 51_200;
/// The most that it takes from S3.
pub const MAX_TEMPLATE_BYTES: usize = 1_000_000;

/// A parameter that holds a deployed value, so that a stack can go on reading it.
#[derive(Clone)]
pub struct KeptCopy {
    pub name: Name,
    pub value: Secret,
}

/// A complete UpdateStack request, and the state it was planned against. Only a plan with no
/// holds has one. It has no `Debug`, because templates can hold values.
pub struct Update {
    pub(crate) stack: StackId,
    pub(crate) template: String,
    /// Every one is sent with `UsePreviousValue`: an omitted one would revert to its default.
    pub(crate) parameters: Vec<String>,
    pub(crate) capabilities: Vec<String>,
    pub(crate) temporary_policy: String,
    pub(crate) token: Token,
    pub(crate) kind: RepairKind,
    /// Every resource that CloudFormation may report on, changed or not.
    pub(crate) touches: BTreeSet<String>,
    /// Others that it may touch, such as a function that was given the new value by hand.
    pub(crate) tolerated: BTreeSet<String>,
    /// The template reads these, so they must exist first.
    pub(crate) copies: Vec<KeptCopy>,
    /// The stack must still be at this revision,
    pub(crate) revision: Revision,
    /// its root must still be at rest,
    pub(crate) root: Option<StackId>,
    /// and what CloudFormation will look up with no pin to check must still be these versions.
    pub(crate) unpinned: BTreeMap<Lookup, Pin>,
    /// The copies that the stack refers to, and that the plan took to have been deleted.
    pub(crate) lost_copies: BTreeSet<Lookup>,
}
